"""This module finds which columns an expression names, and whether it may use them."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from mlrlang.data.column import Field
from mlrlang.errors import MlrError, Span, closest
from mlrlang.expressions.catalog import is_lag, look_up, operands
from mlrlang.expressions.elsewhere import column_hint
from mlrlang.expressions.evaluate import CONSTANTS, lag_column
from mlrlang.syntax import quote_text
from mlrlang.syntax.nodes import Call, Chain, Name, Node, Number, Text, map_children
from mlrlang.wording import either, listed, quote_name

Described = TypeVar("Described")
"""It is what is known of a column: its `Field`, or before a script runs, perhaps nothing."""


def matching(name: str, columns: Collection[str]) -> list[str]:
    """List the column of this very name, or else those that differ from the name in letter case alone."""
    return (
        [name] if name in columns else [column for column in columns if column.casefold() == name.casefold()]
    )


def column_named(name: str, columns: Collection[str], span: Span | None = None) -> str:
    """Find the one column that a typed name stands for, or raise an error with a hint."""
    found = matching(name, columns)
    if len(found) == 1:
        return found[0]
    if found:
        hint = f"type it exactly: {either(map(quote_name, found))}"
        raise MlrError("ambiguous-column", f"{quote_name(name)} could mean several columns", hint, span)
    begun = [column for column in columns if column.startswith(name) and quote_name(column) != column]
    guess = begun[0] if len(begun) == 1 else closest(name, columns)
    hint = (
        f"did you mean {quote_name(guess)}?"
        if guess
        else f"the columns are {listed(map(quote_name, columns), 12)}"
    )
    hint = column_hint(name, lambda bare: next(map(quote_name, matching(bare, columns)), None)) or hint
    raise MlrError("unknown-column", f"no column named {quote_name(name)}", hint, span)


def kept(fields: Mapping[str, Described], columns: Iterable[Name]) -> dict[str, Described]:
    """Return the fields that some typed names mean, in the order typed."""
    spelled = (column_named(name.name, fields, name.span) for name in columns)
    return {name: fields[name] for name in spelled}


def dropped(fields: Mapping[str, Described], columns: Iterable[Name]) -> dict[str, Described]:
    """Return the fields without those that some typed names mean, and refuse to leave none."""
    gone = kept(fields, columns)
    if len(gone) == len(fields):
        raise MlrError("no-columns", "this would drop every column", "to start again, load a table")
    return {name: field for name, field in fields.items() if name not in gone}


def to_rename(new: Name, old: Name, columns: Collection[str]) -> str:
    """Find the column that `rename new = old` means, and refuse a new name that another column has."""
    if not matching(old.name, columns) and new.name in columns:
        hint = f"the new name comes first: rename {quote_name(old.name)} = {quote_name(new.name)}"
        raise MlrError("unknown-column", f"no column named {quote_name(old.name)}", hint, old.span)
    former = column_named(old.name, columns, old.span)
    if new.name in columns and new.name != former:
        message = f"there is already a column named {quote_name(new.name)}"
        raise MlrError("duplicate-column", message, "drop it first, or choose another name", new.span)
    return former


def renamed(fields: Mapping[str, Described], new: str, old: str) -> dict[str, Described]:
    """Return the fields with one under a new name, in the same place."""
    return {new if name == old else name: field for name, field in fields.items()}


def resolve(node: Node, columns: Collection[str]) -> Node:
    """Spell each column in an expression as the table does. An unknown name or function is an error."""
    if isinstance(node, Name):
        if node.name in columns or node.name in CONSTANTS:
            return node
        return Name(column_named(node.name, columns, node.span), span=node.span)
    if isinstance(node, Chain) and node.operators[0] in ("==", "!="):
        _refuse_bare_level(node.operands[-1], columns)
    if isinstance(node, Chain) and node.operators[0] in ("==", "!=", "%in%"):
        node = replace(node, operands=tuple(map(with_every_digit, node.operands)))
    expressions = set(map(id, operands(node)))
    return map_children(node, lambda child: resolve(child, columns) if id(child) in expressions else child)


def with_every_digit(node: Node) -> Node:
    """Turn keys too long for a double into text, which a column of numbers reads as numbers again."""
    if isinstance(node, Call) and node.function == "c":
        return replace(node, arguments=tuple(map(with_every_digit, node.arguments)))
    if isinstance(node, Number) and node.value >= 1e15 and node.span and node.span.text.isdecimal():
        return Text(node.span.text, span=node.span)
    return node


def _refuse_bare_level(node: Node, columns: Collection[str]) -> None:
    """Refuse the unknown name in `city == Izmir` as a level without quotes, if no column is like it."""
    if not isinstance(node, Name) or node.name in columns or node.name in CONSTANTS:
        return
    if not closest(node.name, columns):
        hint = f"text goes in quotes: {quote_text(node.name)}"
        raise MlrError("unknown-column", f"no column named {quote_name(node.name)}", hint, node.span)


def inputs(nodes: Iterable[Node], fields: Mapping[str, Field]) -> tuple[str, ...]:
    """Return the columns that resolved expressions read, in order. One that cannot be used is an error."""
    found: dict[str, None] = {}
    for node in nodes:
        for name, as_text in _uses(node, fields, False):
            if not (field := fields.get(name.name)):
                if name.name not in CONSTANTS:
                    column_named(name.name, fields, name.span)
                continue
            if (fault := field.fault) and not (as_text and field.kind == "mixed"):
                raise MlrError(fault.code, fault.message, fault.hint, name.span)
            found[name.name] = None
    return tuple(found)


def _uses(node: Node, columns: Container[str], as_text: bool) -> Iterator[tuple[Name, bool]]:
    """Yield each name in an expression, and whether it stands where text may."""
    if isinstance(node, Name):
        yield node, as_text
        return
    if isinstance(node, Call) and is_lag(node):
        yield Name(lag_column(node, columns), span=node.span), as_text
        return
    if isinstance(node, Call):
        as_text = look_up(node).reads_text
    else:
        as_text = isinstance(node, Chain) and node.operators[0] in ("==", "!=", "%in%") and _has_text(node)
    for child in operands(node):
        yield from _uses(child, columns, as_text)


def _has_text(node: Node) -> bool:
    return isinstance(node, Text) or any(map(_has_text, node.children))

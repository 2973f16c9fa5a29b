"""This module finds the columns, functions and files that a call mentions, and the mistakes among them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from mlrlang.commands import shapes
from mlrlang.commands.declaration import CommandCall
from mlrlang.commands.outline import Outline
from mlrlang.errors import MlrError
from mlrlang.formula import column_names
from mlrlang.syntax import options
from mlrlang.syntax.nodes import Name, Node

if TYPE_CHECKING:
    from mlrlang.data.column import Field


def expressions(call: CommandCall) -> Iterator[Node]:
    """Yield a call's expressions that read columns, but not the names that `let` and `rename` make."""
    shape = call.command.takes
    if isinstance(shape, shapes.Assignments):
        yield from (expression for _, expression in call.argument)
    elif "columns" in shape.offers:
        yield from _nodes(call.argument)
    yield from _nodes(call.where)
    for name, value in call.given.items():
        if not isinstance(call.command.option_by_name[name], options.Value | options.OtherColumns):
            yield from _nodes(value)


def _nodes(value: Any) -> Iterator[Node]:
    if isinstance(value, Node):
        yield value
    elif isinstance(value, tuple):
        for part in value:
            yield from _nodes(part)


def conditions(call: CommandCall) -> list[Node]:
    """List the expressions by which a call chooses rows."""
    is_filter = isinstance(call.command.takes, shapes.Condition) and "columns" in call.command.takes.offers
    return [call.argument] if is_filter else list(_nodes(call.where))


def mistakes_in(call: CommandCall, outline: Outline) -> Iterator[MlrError]:
    """Yield an error for each unknown column and misused function of a call."""
    shape = call.command.takes
    tables = [outline.current_table] if outline.current_table else []
    if call.command.needs != "table" and outline.current_model:
        tables.append(outline.model.table)
    known: dict[str, None] | None = {name: None for table in tables for name in table.fields or ()}
    # The columns that predict copies through belong to the new rows.
    if not tables or any(table.fields is None for table in tables) or isinstance(shape, shapes.NewRows):
        known = None
    made = [name.name for name, _ in call.argument] if isinstance(shape, shapes.Assignments) else []
    for node, name in zip_longest(expressions(call), made):
        yield from mistakes(node, known)
        if known is not None and name:
            known[name] = None


def mistakes(node: Node, columns: Collection[str] | None) -> Iterator[MlrError]:
    """Yield an error for each unknown column and misused function. With no `columns`, any name passes."""
    from mlrlang.expressions import catalog, names

    try:
        if isinstance(node, Name) and columns is not None:
            names.resolve(node, columns)
        operands = catalog.operands(node)
    except MlrError as error:
        yield error
        operands = getattr(node, "arguments", ())[:1]
    for operand in operands:
        yield from mistakes(operand, columns)


def field_of(node: Node, outline: Outline, fields: Mapping[str, Field | None] | None) -> Field | None:
    """Find an expression's type by evaluating it on no rows. Return None where that cannot tell it."""
    if outline.purpose == "run" or fields is None:  # The rows themselves are about to tell.
        return None
    import numpy as np

    from mlrlang.data.column import Column, Field
    from mlrlang.data.table import Block
    from mlrlang.expressions.evaluate import Evaluator
    from mlrlang.expressions.learn import learning_calls

    columns = {}
    for name in column_names(node):
        if (field := fields.get(name.name)) is None or field.kind == "mixed":
            return None
        columns[name.name] = Column(field.kind, np.empty(0, np.intp if field.kind == "factor" else float))
    if any(learning_calls([node])):
        return None
    try:
        value = Evaluator().columns(node, Block(columns, np.empty(0, np.intp)))
    except MlrError as error:
        if error.code == "wrong-type":
            raise
        return None
    return Field(value.kind) if isinstance(value, Column) else None


def file_named(call: CommandCall) -> str | None:
    """Return the name of the file that a call reads or writes, if there is one."""
    match call.command.takes, call.argument:
        case (shapes.File(), name) | (shapes.WordAndFile(), (_, name)):
            return name
        case (shapes.FileOrExample() | shapes.NewRows(), ("file", name)):
            return name
    paths = (
        value
        for key, value in call.given.items()
        if isinstance(call.command.option_by_name[key], options.Path)
    )
    return next(paths, None)

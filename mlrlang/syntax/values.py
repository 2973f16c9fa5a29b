"""This module converts between nodes and plain Python values."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from numbers import Real
from typing import Any

from mlrlang.errors import MlrError
from mlrlang.syntax import parse_expression, unparse
from mlrlang.syntax.nodes import Call, Name, Node, Number, Text, Unary


@dataclass(frozen=True, eq=False)
class Held(Node):
    """A `Held` carries a Python object that no script could spell, such as a table."""

    value: Any


def to_node(value: Any) -> Node:
    """Return the node that a script would hold for a Python value."""
    if getattr(value, "ndim", None) == 0:  # A NumPy scalar. Its finest dates would give whole numbers.
        value = (value.astype("datetime64[us]") if value.dtype.kind == "M" else value).item()
    match value:
        case Node():
            return value
        case bool():
            return Name("TRUE" if value else "FALSE")
        case str() | os.PathLike():
            return Text(os.fspath(value))
        case datetime():
            return Text(value.replace(tzinfo=None).isoformat())
        case date():
            return Text(value.isoformat())
        case Real():
            return Number(float(value))
        case list() | tuple():
            return Call("c", tuple(map(to_node, value)))
    return Held(value)


def items(node: Node) -> tuple[Node, ...]:
    """Return what `c(...)` lists, or else the node alone."""
    is_list = isinstance(node, Call) and node.function == "c" and not node.keywords
    return node.children if is_list else (node,)


def flattened(values: Iterable[Any]) -> list[Node]:
    """Return the nodes for some Python values, with each list among them opened."""
    return [item for value in values for item in items(to_node(value))]


def number_of(node: Node) -> float | None:
    """Return the number that a node is, with its sign, or None for any other node."""
    match node:
        case Number(value):
            return value
        case Unary("-" | "+" as sign, Number(value)):
            return -value if sign == "-" else value
    return None


def spelled(node: Node) -> str:
    """Return a value's text, whether or not it was in quotes: `utf-8` and `"utf-8"` are the same."""
    match node:
        case Text(value) | Name(value):
            return value
        case Held(value):
            return f"a {type(value).__name__}"
    try:
        return node.span.text if node.span and "$" not in node.span.text else unparse(node)
    except TypeError:
        return "a list of objects"


def unquoted_expression(node: Node) -> Node:
    """Read text where an expression is due as one, or failing that as a column's name."""
    if not isinstance(node, Text):
        return node
    if node.span and node.span.text[0] not in "\"'":  # A parameter's value is never more than a name.
        return Name(node.value, span=node.span)
    try:
        return parse_expression(node.value)
    except MlrError:
        return Name(node.value, span=node.span)

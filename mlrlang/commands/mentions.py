"""The columns, functions and files that a call mentions, and the mistakes among them."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from mlrlang.commands import options, shapes
from mlrlang.commands.declaration import Call
from mlrlang.errors import MlrError
from mlrlang.expressions import names
from mlrlang.syntax.nodes import Name, Node


def expressions(call: Call) -> Iterator[Node]:
    """Those that read columns. The names that `let` and `rename` make are not among them."""
    shape = call.command.takes
    if isinstance(shape, shapes.Assignments):
        yield from (expression for _, expression in call.argument)
    elif "columns" in shape.offers:
        yield from _nodes(call.argument)
    yield from _nodes(call.where)
    for name, value in call.given.items():
        if not isinstance(call.command.option_by_name[name], options.Value):
            yield from _nodes(value)


def _nodes(value: Any) -> Iterator[Node]:
    if isinstance(value, Node):
        yield value
    elif isinstance(value, tuple):
        for part in value:
            yield from _nodes(part)


def new_columns(call: Call) -> list[str]:
    is_assigning = isinstance(call.command.takes, shapes.Assignments)
    return [name.name for name, _ in call.argument] if is_assigning else []


def mistakes(node: Node, columns: Collection[str] | None) -> Iterator[MlrError]:
    """Every unknown column and misused function. Where `columns` is None any name may be one."""
    try:
        if isinstance(node, Name) and columns is not None:
            names.resolve(node, columns)
        operands = names.operands(node)
    except MlrError as error:
        yield error
        operands = getattr(node, "arguments", ())[:1]
    for operand in operands:
        yield from mistakes(operand, columns)


def file_named(call: Call) -> str | None:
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

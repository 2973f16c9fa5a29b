"""This module lets expressions call the functions of an embedding program, with NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from mlrlang.errors import MlrError
from mlrlang.expressions.catalog import HOSTED, Function, Parameter
from mlrlang.expressions.values import Basis, Value, as_constants, number
from mlrlang.syntax.nodes import Call, Node

Functions = Mapping[str, Callable[..., Any]]


class _HostFunction(Function):
    """A `_HostFunction` takes any arguments, and leaves it to the host's code to refuse wrong ones."""

    def bind(self, call: Call) -> list[tuple[Parameter, Node]]:
        given = [(Parameter("", "Value", None, gathers=True), node) for node in call.arguments]
        return given + [(Parameter(name, "Value", None, gathers=False), node) for name, node in call.keywords]


@contextmanager
def hosting(functions: Functions | None) -> Iterator[None]:
    """Let expressions call the host's functions, within this context and on the threads that it starts."""
    declared = {name: _declared(name, body) for name, body in (functions or {}).items()}
    token = HOSTED.set(declared)
    try:
        yield
    finally:
        HOSTED.reset(token)


def _declared(name: str, body: Callable[..., Any]) -> Function:
    def called(*given: Value, rows: np.ndarray, **named: Value) -> Value:
        try:
            return _call(name, body, given, named, len(rows))
        except MlrError:
            if len(rows):
                raise
            return number([])  # We ask for a type with no rows, which the function may not expect.

    return _HostFunction(name, f"{name}(...)", "", "", called, reads_text=True, may_be_missing=True)


def _call(
    name: str, body: Callable[..., Any], given: Sequence[Value], named: Mapping[str, Value], rows: int
) -> Value:
    """Call a host's function, and read what it returns as a column or a basis."""
    from mlrlang.data.cells.profile import KnownType
    from mlrlang.data.frames import from_frame
    from mlrlang.data.options import Reading

    try:
        result = body(
            *map(_argument, given), **{keyword: _argument(value) for keyword, value in named.items()}
        )
    except Exception as error:
        raise MlrError("function-failed", f"{name}() failed: {error}", "check its arguments") from error
    shape = np.shape(result)
    if len(shape) not in (1, 2) or shape[0] != rows:
        message = f"{name}() gave values of shape {shape} for {rows} rows"
        raise MlrError("function-failed", message, "return one value, or one row of numbers, for each row")
    if len(shape) == 2:
        return Basis(np.asarray(result, float).T)
    # Text stays text, since each block could otherwise be read as another type.
    table = from_frame({name: result}, Reading(columns={name: KnownType("factor", True)}).record())
    return next(table.map(lambda block: block.columns[name], [name], block_rows=max(rows, 1)))


def _argument(value: Value) -> Any:
    """Convert a value to the array, list or scalar that a host's function gets."""
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, Basis):
        return value.values.T
    if value.kind == "logical" and not value.missing().any():
        return value.values.astype(bool)[()]
    if value.values.ndim:
        return value.cells().copy()
    constant = as_constants(value)[0]
    return int(constant) if isinstance(constant, float) and constant % 1 == 0 else constant

"""This module applies arithmetic, comparisons and three-valued logic to columns."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from mlrlang.data.column import Column
from mlrlang.errors import MlrError
from mlrlang.expressions import values
from mlrlang.expressions.values import Constants, Value, as_column, as_constants, as_numbers, logical, number

ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": operator.pow, "%%": np.mod,
}  # fmt: skip
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
    ">": operator.gt, ">=": operator.ge,
}  # fmt: skip


def unary(sign: str, operand: Value) -> Column:
    """Apply `-`, `+` or `!` to a value."""
    numbers = as_numbers(operand)
    if sign == "!":
        return logical(numbers == 0, np.isnan(numbers))
    return number(-numbers if sign == "-" else numbers)


def binary(sign: str, left: Value, right: Value) -> Column:
    """Apply an arithmetic, comparing or logical operator to two values."""
    if sign == "%in%":
        return _among(as_column(left), as_constants(right))
    if sign in COMPARISONS:
        return _compare(COMPARISONS[sign], as_column(left), as_column(right))
    if sign in ("&", "|"):
        a, b = as_numbers(left), as_numbers(right)
        unknown = np.isnan(a) | np.isnan(b)
        if sign == "&":
            is_false = (a == 0) | (b == 0)
            return logical(~is_false, unknown & ~is_false)
        is_true = (np.abs(a) > 0) | (np.abs(b) > 0)
        return logical(is_true, unknown & ~is_true)
    if sign not in ARITHMETIC:
        raise MlrError(
            "wrong-operator", f"{sign} joins the terms of a formula, and is no arithmetic", "multiply with *"
        )
    first, second = as_column(left), as_column(right)
    first, second = _beside_date(first, second), _beside_date(second, first)
    dates = first.kind == "date", second.kind == "date"
    still_date = dates[0] != dates[1] and (sign == "+" or (sign == "-" and dates[0]))
    result = np.asarray(ARITHMETIC[sign](as_numbers(first), as_numbers(second)))
    return Column("date" if still_date else "number", result)


def _beside_date(column: Column, other: Column) -> Column:
    """Read quoted text as a date if the other operand is one."""
    if other.kind == "date" and column.coded and not column.values.ndim:
        return Column("date", np.asarray(values.read_date(str(as_constants(column)[0]))))
    return column


def as_held_by(constant: float | str, column: Column) -> float | str:
    """Convert a fixed value to the text or number that a column would hold for it."""
    if column.coded:
        return values.label(constant)
    if not isinstance(constant, str):
        return constant
    if column.kind == "date":
        return values.read_date(constant)
    if column.kind == "logical" and constant.upper() in values.LOGICAL_LEVELS:
        return float(constant.upper() == "TRUE")
    if np.isnan(read := values.read_number(constant)):
        raise MlrError(
            "wrong-type", f'the text "{constant}" is compared with numbers', "compare with a number"
        )
    return read


def _compare(compare: Callable[[Any, Any], Any], left: Column, right: Column) -> Column:
    if any(not side.values.ndim and side.missing() for side in (left, right)):
        raise MlrError("wrong-type", "comparing with NA gives NA for every row", "test for it with is.na(x)")
    if left.coded != right.coded:
        if left.values.ndim and right.values.ndim:
            raise MlrError(
                "wrong-type", "text is compared with numbers", "read numbers out of text with as.numeric()"
            )
        column, fixed = (left, right) if left.values.ndim else (right, left)
        if column.coded and compare not in (operator.eq, operator.ne):
            as_numbers(column)
        constant = as_held_by(as_constants(fixed)[0], column)
        fixed = values.text(constant) if isinstance(constant, str) else number(constant)
        left, right = (column, fixed) if column is left else (fixed, column)
    if left.coded:
        levels = _sorted_together(left.levels, right.levels)
        left, right = values.recoded(left, levels), values.recoded(right, levels)
    return logical(compare(left.values, right.values), left.missing() | right.missing())


@lru_cache(maxsize=64)
def _sorted_together(first: Sequence[str], second: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted({*first, *second}))


def _among(column: Column, constants: Constants) -> Column:
    """Apply `%in%`. As in R, a missing value is simply not among the constants, unless NA is listed."""
    present = tuple(as_held_by(constant, column) for constant in constants if constant == constant)
    found = (
        values.places(column.levels, present)[column.values] >= 0
        if column.coded
        else np.isin(column.values, present)
    )
    return logical(found | column.missing() if len(present) < len(constants) else found)

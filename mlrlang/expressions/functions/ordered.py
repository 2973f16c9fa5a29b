"""This module declares the functions that read other rows, along the index or else in file order."""

from __future__ import annotations

from typing import Any

from mlrlang.data.column import Column
from mlrlang.errors import MlrError
from mlrlang.expressions.catalog import Numbers, function
from mlrlang.expressions.order import RowOrder
from mlrlang.expressions.values import number

_ALONG = " It goes along the index's time within its groups, or else in file order."


def _along(signature: str, help: str, example: str) -> Any:
    return function(signature, help + _ALONG, example, along=True, stands_apart=True, may_be_missing=True)


def _steps(k: int, opposite: str) -> int:
    """Check a number of steps, and cap it at what the arrays of ranks can hold."""
    if k < 0:
        raise MlrError(
            "bad-argument", "k must not be negative", f"to go the other way, use {opposite}(x, {-k})"
        )
    return min(k, 2**31 - 1)


@_along("lag(x, k=1)", "x, k steps earlier; missing where there is no such row.", "fit profit ~ lag(rd)")
def lag(x: Column, k: int = 1, *, order: RowOrder) -> Column:
    """Take each row's value from k steps before."""
    return order.shifted(x, _steps(k, "lead"))


@_along("lead(x, k=1)", "x, k steps later; missing where there is no such row.", "let next = lead(profit)")
def lead(x: Column, k: int = 1, *, order: RowOrder) -> Column:
    """Take each row's value from k steps after."""
    return order.shifted(x, -_steps(k, "lag"))


@_along("diff(x, k=1)", "The change in x over k steps: x - lag(x, k).", "fit diff(profit) ~ diff(rd)")
def diff(x: Numbers, k: int = 1, *, order: RowOrder) -> Column:
    """Take from each row's value the one k steps before."""
    return number(x - order.shifted(number(x), _steps(k, "lead")).values)


@_along("cumsum(x)", "The running total, which is missing from the first gap on.", "let spent = cumsum(rd)")
def cumsum(x: Numbers, *, order: RowOrder) -> Column:
    """Add up the values as far as each row."""
    return number(order.running_totals(x))

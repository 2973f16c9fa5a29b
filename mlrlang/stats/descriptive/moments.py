"""This module finds the count, mean, spread and quantiles of values that come a block at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from math import inf, nan, sqrt
from operator import add
from typing import Protocol

import numpy as np

from mlrlang.parallel import Answer
from mlrlang.stats.descriptive import order


class Values(Protocol):
    """A `Values` is a pass that calls `task(values)` on each block of some numbers, none of them missing."""

    def __call__(self, task: Callable[[np.ndarray], Answer], /) -> Iterator[Answer]:
        """Yield the task's answer for each block, in order."""


@dataclass(frozen=True, eq=False)
class Moments:
    """A `Moments` holds the count, mean, sum of squares and range of some numbers. Those of blocks add."""

    n: int = 0
    mean: float = nan
    squares: float = nan
    """This sum of squares is taken about the mean."""
    low: float = inf
    high: float = -inf

    @classmethod
    def of(cls, values: np.ndarray) -> Moments:
        """Summarise one block of numbers."""
        if not len(values):
            return cls()
        n = len(values)
        rough = float(values.sum()) / n
        deviations = values - rough
        rest = float(deviations.sum()) / n
        squares = max(float(deviations @ deviations) - n * rest * rest, 0.0)
        return cls(n, rough + rest, squares, float(values.min()), float(values.max()))

    def __add__(self, other: Moments) -> Moments:
        if not self.n or not other.n:
            return self if self.n else other
        n, gap = self.n + other.n, other.mean - self.mean
        squares = self.squares + other.squares + gap * gap * self.n * other.n / n
        return Moments(
            n, self.mean + gap * other.n / n, squares, min(self.low, other.low), max(self.high, other.high)
        )

    @property
    def sd(self) -> float:
        """Return the standard deviation, with the divisor n - 1."""
        return sqrt(self.squares / (self.n - 1)) if self.n > 1 else nan


def moments(values: Values) -> Moments:
    """Summarise all the blocks of a column in one pass."""
    return reduce(add, values(Moments.of))


def quantiles(values: Values, shares: Sequence[float]) -> list[float]:
    """Return R's default quantiles (type 7), exactly, in memory that does not grow with the values."""
    with np.errstate(invalid="ignore"):
        known = moments(values)
    if not known.n:
        return [nan] * len(shares)
    bracket = order.Bracket(0, order.quantile_ranks(known.n, shares), known.n, known.low, known.high)
    (ranked,) = order.order_statistics(lambda task: values(lambda block: task([block])), [bracket])
    return order.interpolated(ranked, known.n, shares).tolist()

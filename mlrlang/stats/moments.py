"""Counts, means, spreads and quantiles of values that come a block at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from math import inf, nan, sqrt
from operator import add
from typing import Protocol, TypeVar

import numpy as np

Answer = TypeVar("Answer")

_HELD = 4_000_000
"""The most values that are gathered to be sorted."""
_BINS = 65_536


class Values(Protocol):
    """A pass over some finite numbers: `task(values)` for each block of them."""

    def __call__(self, task: Callable[[np.ndarray], Answer], /) -> Iterator[Answer]: ...


@dataclass(frozen=True)
class Moments:
    n: int = 0
    mean: float = nan
    squares: float = nan
    """About the mean."""
    low: float = inf
    high: float = -inf

    @classmethod
    def of(cls, values: np.ndarray) -> Moments:
        if not len(values):
            return cls()
        rough = values.mean()
        deviations = values - rough
        rest = deviations.mean()
        squares = max(float(deviations @ deviations - len(values) * rest**2), 0.0)
        return cls(len(values), float(rough + rest), squares, float(values.min()), float(values.max()))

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
        return sqrt(self.squares / (self.n - 1)) if self.n > 1 else nan


def moments(values: Values) -> Moments:
    return reduce(add, values(Moments.of))


def quantiles(values: Values, shares: Sequence[float], known: Moments | None = None) -> list[float]:
    """R's default quantiles (type 7), exactly, in memory that does not grow with the number of values."""
    known = known or moments(values)
    if not known.n:
        return [nan] * len(shares)
    places = np.asarray(shares, float) * (known.n - 1)
    ranks = np.concatenate([np.floor(places), np.ceil(places)]).astype(np.int64)
    lower, upper = _ranked(values, ranks, known.n, known.low, known.high).reshape(2, -1)
    part = places - np.floor(places)
    return np.where(upper > lower, (1 - part) * lower + part * upper, lower).tolist()


def _ranked(values: Values, ranks: np.ndarray, count: int, low: float, high: float) -> np.ndarray:
    """The order statistics `ranks` of the `count` values from `low` to `high`, narrowed by histograms."""

    def inside(block: np.ndarray) -> np.ndarray:
        return block[(block >= low) & (block <= high)]

    def histogram(block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        block = np.sort(inside(block))
        bins = ((block / 2 - low / 2) / (high / 2 - low / 2) * (_BINS - 1)).astype(np.intp)
        present, starts, counts = np.unique(bins, return_index=True, return_counts=True)
        return present, counts, block[starts], block[starts + counts - 1]

    if low == high:
        return np.full(len(ranks), low)
    if count <= _HELD:
        gathered = np.concatenate(list(values(inside)))
        gathered.sort()
        return gathered[ranks]
    totals, lows, highs = np.zeros(_BINS, np.int64), np.full(_BINS, inf), np.full(_BINS, -inf)
    for present, counts, firsts, lasts in values(histogram):
        totals[present] += counts
        lows[present], highs[present] = np.minimum(lows[present], firsts), np.maximum(highs[present], lasts)
    ends = totals.cumsum()
    holding = np.searchsorted(ends, ranks, side="right")
    found = np.empty(len(ranks))
    for at in np.unique(holding):
        within = ranks[holding == at] - (ends[at] - totals[at])
        found[holding == at] = _ranked(values, within, totals[at], lows[at], highs[at])
    return found

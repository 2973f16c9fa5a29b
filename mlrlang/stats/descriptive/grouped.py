"""This module finds counts, sums, spreads and quantiles within groups, a block of values at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Protocol

import numpy as np

from mlrlang.parallel import Answer, added
from mlrlang.stats.descriptive import order
from mlrlang.stats.descriptive.moments import quantiles

GROUPED_BLOCK_ROWS = 262_144
"""A pass by group takes long blocks, since each block's answer has a figure for every group."""


class GroupedValues(Protocol):
    """A `GroupedValues` is a pass that calls `task(values, codes)` on each block of some numbers.

    No value is missing, and `codes` gives the group of each.
    """

    def __call__(self, task: Callable[[np.ndarray, np.ndarray], Answer], /) -> Iterator[Answer]:
        """Yield the task's answer for each block, in order."""


@dataclass(frozen=True, eq=False)
class GroupStatistics:
    """A `GroupStatistics` finds each figure for all the groups, when it is first asked for.

    A group without values gets NaN.
    """

    scan: GroupedValues
    n_groups: int

    @cached_property
    def _totals(self) -> Sequence[np.ndarray]:
        size = self.n_groups
        return added(
            self.scan(lambda x, codes: (np.bincount(codes, None, size), np.bincount(codes, x, size)))
        )

    @property
    def count(self) -> np.ndarray:
        """Return the number of values in each group."""
        return self._totals[0]

    @property
    def sum(self) -> np.ndarray:
        """Return the total of each group, which is 0 without values."""
        return self._totals[1]

    @cached_property
    def mean(self) -> np.ndarray:
        """Return the mean of each group."""
        return self.sum / np.where(self.count > 0, self.count, np.nan)

    @cached_property
    def sd(self) -> np.ndarray:
        """Return the standard deviation of each group, from a second pass about the means."""
        size, means = self.n_groups, self.mean

        def task(x: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            with np.errstate(all="ignore"):
                deviations = x - means[codes]
                return np.bincount(codes, deviations, size), np.bincount(codes, deviations**2, size)

        rounding, squares = added(self.scan(task))
        count = np.where(self.count > 1, self.count, np.nan)
        with np.errstate(all="ignore"):
            return np.sqrt(np.maximum(squares - rounding**2 / count, 0) / (count - 1))

    @cached_property
    def min(self) -> np.ndarray:
        """Return the smallest value in each group."""
        return self._extreme(np.minimum, np.inf)

    @cached_property
    def max(self) -> np.ndarray:
        """Return the largest value in each group."""
        return self._extreme(np.maximum, -np.inf)

    @property
    def median(self) -> np.ndarray:
        """Return the median of each group."""
        return self.quantiles([0.5])[0]

    def quantiles(self, shares: Sequence[float]) -> np.ndarray:
        """Return R's default quantiles (type 7), with a row for each share and a column for each group.

        Each pass gathers and sorts as many whole groups as can be held.
        """
        found = np.full((len(shares), self.n_groups), np.nan)
        ends, first = self.count.cumsum(), 0
        while first < self.n_groups:
            before = ends[first] - self.count[first]
            stop = int(np.searchsorted(ends, before + order.MOST_GATHERED, side="right"))
            if stop > first:
                found[:, first:stop] = self._sorted_quantiles(first, stop, shares)
            else:
                found[:, first] = self._quantiles_of_large(first, shares)
            first = max(stop, first + 1)
        return found

    def _extreme(self, choose: np.ufunc, neutral: float) -> np.ndarray:
        size = self.n_groups

        def task(x: np.ndarray, codes: np.ndarray) -> np.ndarray:
            found = np.full(size, neutral)
            choose.at(found, codes, x)
            return found

        return np.where(self.count > 0, reduce(choose, self.scan(task)), np.nan)

    def _quantiles_of_large(self, group: int, shares: Sequence[float]) -> list[float]:
        """Return the quantiles of one group that has too many values to gather."""
        return quantiles(lambda task: self.scan(lambda x, codes: task(x[codes == group])), shares)

    def _sorted_quantiles(self, first: int, stop: int, shares: Sequence[float]) -> np.ndarray:
        """Return the quantiles of the groups from `first` up to `stop`, by sorting their values."""

        def task(x: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            wanted = (codes >= first) & (codes < stop)
            return x[wanted], codes[wanted]

        values, codes = map(np.concatenate, zip(*self.scan(task), strict=True))
        if not len(values):
            return np.array(np.nan)
        ascending = np.argsort(values)
        ordered = values[ascending[by_group(codes[ascending])]]
        count = self.count[first:stop]
        ranked = ordered.take(count.cumsum() - count + order.quantile_ranks(count, shares), mode="clip")
        return np.where(count > 0, order.interpolated(ranked, count, shares), np.nan)


def by_group(codes: np.ndarray) -> np.ndarray:
    """Return the positions that put rows in the order of their groups, keeping their order within each.

    This is a stable `argsort`, done as one plain sort of whole numbers, which is several times quicker.
    """
    numbered = (codes.astype(np.int64) << 32) + np.arange(len(codes))
    numbered.sort()
    return numbered & 0xFFFFFFFF


def distinct(numbers: np.ndarray) -> np.ndarray:
    """Return the distinct numbers in ascending order.

    `np.unique` hashes whole numbers, and then takes ten times as long where many differ.
    """
    ordered = np.sort(numbers, axis=None)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])] if len(ordered) else ordered

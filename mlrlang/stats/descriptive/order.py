"""This module finds exact order statistics in memory that does not grow with the number of rows.

Values that are few enough are gathered and sorted. Otherwise one pass makes a histogram, which shows the bin
that holds each wanted rank, and the next pass looks only inside those bins. Many columns share each pass.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from mlrlang.parallel import Answer

MOST_GATHERED = 4_000_000
"""One pass gathers at most so many values to be sorted, which take 32 MB."""
_BINS = 2_048


class ColumnScan(Protocol):
    """A `ColumnScan` is a pass over some columns of numbers, which calls `task(columns)` on each block."""

    def __call__(self, task: Callable[[Sequence[np.ndarray]], Answer], /) -> Iterator[Answer]:
        """Yield the task's answer for each block, in order."""


@dataclass(frozen=True, eq=False)
class Bracket:
    """A `Bracket` holds the `count` values of a column that lie from `low` to `high`."""

    column: int
    ranks: np.ndarray
    """These are the ranks that are wanted among those values, counted from 0."""
    count: int
    low: float
    high: float


class _Histogram(NamedTuple):
    """A `_Histogram` has the number of values in each bin, and the least and the greatest of them."""

    counts: np.ndarray
    lows: np.ndarray
    highs: np.ndarray

    @classmethod
    def of(cls, ordered: np.ndarray, edges: np.ndarray) -> _Histogram:
        starts = np.searchsorted(ordered, edges)
        stops = np.append(starts[1:], np.searchsorted(ordered, edges[-1], side="right"))
        filled = stops > starts
        lows, highs = np.full(len(edges), np.inf), np.full(len(edges), -np.inf)
        lows[filled], highs[filled] = ordered[starts[filled]], ordered[stops[filled] - 1]
        return cls(stops - starts, lows, highs)

    def merged(self, other: _Histogram) -> _Histogram:
        lows, highs = np.minimum(self.lows, other.lows), np.maximum(self.highs, other.highs)
        return _Histogram(self.counts + other.counts, lows, highs)


def order_statistics(scan: ColumnScan, brackets: Sequence[Bracket]) -> list[np.ndarray]:
    """Return the values at each bracket's ranks."""
    found = [np.full(len(bracket.ranks), bracket.low) for bracket in brackets]
    pending = [at for at, bracket in enumerate(brackets) if bracket.low < bracket.high]
    if not pending:
        return found
    pending.sort(key=lambda at: brackets[at].count)
    held = int(np.searchsorted(np.cumsum([brackets[at].count for at in pending]), MOST_GATHERED, "right"))
    small, large = pending[:held], pending[held:]
    pieces, histograms = _gather_and_count(scan, brackets, small, large)
    for at in small:
        values = np.concatenate(pieces.pop(at))
        values.sort()
        found[at] = values[brackets[at].ranks]

    narrower, targets = [], []
    for at, (counts, lows, highs) in histograms.items():
        bracket, ends = brackets[at], counts.cumsum()
        bin_of_rank = np.searchsorted(ends, bracket.ranks, side="right")
        for cell in np.unique(bin_of_rank):
            ranks = bracket.ranks[bin_of_rank == cell] - (ends[cell] - counts[cell])
            narrower.append(Bracket(bracket.column, ranks, int(counts[cell]), lows[cell], highs[cell]))
            targets.append((at, bin_of_rank == cell))
    for (at, places), values in zip(targets, order_statistics(scan, narrower), strict=True):
        found[at][places] = values
    return found


def quantile_ranks(count: int | np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Return the rank just below each quantile of `count` values, and then the rank just above each.

    If there is a count for each of several groups, the groups lie along a second axis.
    """
    places = np.multiply.outer(shares, count - 1)
    return np.concatenate([np.floor(places), np.ceil(places)]).astype(np.int64)


def interpolated(ranked: np.ndarray, count: int | np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Return R's default quantiles (type 7), given the values at their `quantile_ranks`."""
    lower, upper = np.split(ranked, 2)
    part = np.multiply.outer(shares, count - 1) % 1
    with np.errstate(invalid="ignore"):
        return np.where(upper > lower, (1 - part) * lower + part * upper, lower)


def _gather_and_count(
    scan: ColumnScan, brackets: Sequence[Bracket], small: Sequence[int], large: Sequence[int]
) -> tuple[dict[int, list[np.ndarray]], dict[int, _Histogram]]:
    """Make one pass, which gathers the `small` brackets' values and makes a histogram of each `large` one."""
    edges: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
    for at in large:
        edges[brackets[at].column][at] = _edges(brackets[at].low, brackets[at].high)

    def task(columns: Sequence[np.ndarray]) -> tuple[dict[int, np.ndarray], dict[int, _Histogram]]:
        gathered, counted = {}, dict[int, _Histogram]()
        for at in small:
            values = columns[brackets[at].column]
            gathered[at] = values[(values >= brackets[at].low) & (values <= brackets[at].high)]
        for column, own in edges.items():
            ordered = np.sort(columns[column])
            counted |= {at: _Histogram.of(ordered, cuts) for at, cuts in own.items()}
        return gathered, counted

    pieces: dict[int, list[np.ndarray]] = defaultdict(list)
    histograms: dict[int, _Histogram] = {}
    for gathered, counted in scan(task):
        for at, values in gathered.items():
            pieces[at].append(values)
        for at, histogram in counted.items():
            histograms[at] = histograms[at].merged(histogram) if at in histograms else histogram
    return pieces, histograms


def _edges(low: float, high: float) -> np.ndarray:
    """Return each bin's lower end.

    The last bin holds `high` alone, so every pass narrows a bracket. An infinite end has a bin of its own.
    """
    steps = np.linspace(0, 1, _BINS)
    first, last = np.nan_to_num([low, high])
    return np.unique([low, *np.clip(first * (1 - steps) + last * steps, first, last), high])

"""This module measures how each two columns go together, over the rows where both have a value."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple, Protocol

import numpy as np

from mlrlang.parallel import Answer, added
from mlrlang.stats.descriptive.counts import CrossTable
from mlrlang.stats.descriptive.moments import Moments
from mlrlang.stats.distributions import f_p

CACHED_ROWS = 16_384
"""A block of so many rows stays in the processor's cache."""
_CANCELLED = 1e-4
"""A centred sum of squares that is a smaller share than this of the raw one has lost digits."""


class PairBlock(NamedTuple):
    """A `PairBlock` holds some rows of the columns to pair. Missing numbers are NaN, and missing codes -1."""

    numbers: Sequence[np.ndarray]
    codes: Sequence[np.ndarray] = ()
    weights: np.ndarray | None = None


class PairScan(Protocol):
    """A `PairScan` is a pass that runs a task on each `PairBlock` of some columns."""

    def __call__(self, task: Callable[[PairBlock], Answer], /) -> Iterator[Answer]:
        """Yield the task's answer for each block, in order."""


@dataclass(frozen=True, eq=False)
class PairwiseMoments:
    """A `PairwiseMoments` holds square arrays, where [a, b] is of column a on the rows shared with b."""

    n: np.ndarray
    means: np.ndarray
    lengths: np.ndarray
    """Each is the root of the sum of squares about that mean."""
    r: np.ndarray


def correlation_p(r: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Return the two-sided p-value of each correlation `r` among `n` pairs."""
    with np.errstate(all="ignore"):
        df = np.where(n > 2, n - 2, np.nan)
        return f_p(df * r**2 / ((1 - r) * (1 + r)), 1, df)


def pearson(scan: PairScan, moments: Sequence[Moments], rows: int) -> PairwiseMoments:
    """Return Pearson's correlation of each two columns of finite numbers, with the sums behind it.

    `moments` are those of each whole column, and `rows` is the number of rows in the table.
    """
    gappy, flag_of = _presence_flags(moments, rows)
    centres, scales = _centres_and_scales(moments)

    def task(block: PairBlock) -> list[np.ndarray]:
        values, present = _standardised(block.numbers, centres, scales, gappy)
        weighted = present if block.weights is None else present * block.weights
        rooted = values if block.weights is None else values * np.sqrt(block.weights)
        products = rooted @ rooted.T
        squares = np.square(values) @ weighted.T if len(gappy) else products.diagonal()[:, None]
        return [present @ present.T, present @ weighted.T, values @ weighted.T, squares, products]

    n, weight, sums, raw, products = added(scan(task))
    # From here on, [a, b] is of column a on the rows where column b has a value.
    n, weight = n[flag_of][:, flag_of], weight[flag_of][:, flag_of]
    sums, raw = sums[:, flag_of], raw[:, flag_of]
    with np.errstate(all="ignore"):
        means = sums / weight
        squares, products = raw - sums * means, products - sums * means.T
        cancelled = (squares < _CANCELLED * raw) & (n > 1)
        if len(suspects := np.argwhere(np.triu(cancelled | cancelled.T))):
            recentred = _recentred_pairs(scan, suspects, centres, scales)
            for (a, b), again in zip(suspects, recentred, strict=True):
                means[a, b], means[b, a] = again.means
                squares[a, b], squares[b, a] = again.cross.diagonal()
                products[a, b] = products[b, a] = again.cross[0, 1]
        lengths = np.sqrt(np.where(n > 1, squares, 0.0))
        r = np.where(lengths * lengths.T > 0, np.clip(products / (lengths * lengths.T), -1, 1), np.nan)
        r[np.abs(r) > 1 - 4e-16] = np.sign(r[np.abs(r) > 1 - 4e-16])
        return PairwiseMoments(
            n.astype(np.int64), centres[:, None] + means * scales[:, None], lengths * scales[:, None], r
        )


@dataclass(frozen=True, eq=False)
class FactorAssociations:
    """A `FactorAssociations` says how closely each factor goes with each number and each factor."""

    explained: np.ndarray
    """This is the R² of each number (column) on each factor (row), or NaN if it barely varies."""
    lengths: np.ndarray
    """Each is the root of the number's centred sum of squares, on the rows that it shares with the factor."""
    cramers_v: np.ndarray


def factor_associations(
    scan: PairScan, moments: Sequence[Moments], rows: int, levels: Sequence[int]
) -> FactorAssociations:
    """Measure how factors of so many `levels` go with the numbers and with each other.

    `moments` and `rows` are as for `pearson`.
    """
    gappy, flag_of = _presence_flags(moments, rows)
    centres, scales = _centres_and_scales(moments)
    couples = list(combinations(range(len(levels)), 2))

    def task(block: PairBlock) -> list[Any]:
        values, present = _standardised(block.numbers, centres, scales, gappy)
        squares = np.square(values)
        if block.weights is not None:
            values, present, squares = (part * block.weights for part in (values, present, squares))
        found: list[Any] = [np.array([squares @ (codes >= 0) for codes in block.codes])]
        for codes, count in zip(block.codes, levels, strict=True):
            places = codes + np.intp(1)
            found.append(np.array([np.bincount(places, row, count + 1)[1:] for row in (*values, *present)]))
        return found + [
            CrossTable.of(block.codes[a], block.codes[b], (levels[a], levels[b]), block.weights)
            for a, b in couples
        ]

    raw, *totals = added(scan(task))
    explained, lengths = np.empty((2, len(levels), len(moments)))
    with np.errstate(all="ignore"):
        for at, by_level in enumerate(totals[: len(levels)]):
            sums, weights = by_level[: len(moments)], by_level[len(moments) :][flag_of]
            mean = sums.sum(1) / weights.sum(1)
            between = np.nansum(weights * (sums / weights - mean[:, None]) ** 2, axis=1)
            squares = raw[at] - mean * sums.sum(1)
            explained[at] = np.where(squares > _CANCELLED * raw[at], np.minimum(between / squares, 1), np.nan)
            lengths[at] = np.sqrt(squares) * scales
    association = np.eye(len(levels))
    for (a, b), table in zip(couples, totals[len(levels) :], strict=True):
        association[a, b] = association[b, a] = table.cramers_v()
    return FactorAssociations(explained, lengths, association)


def _presence_flags(moments: Sequence[Moments], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns that have gaps, and each column's row among the flags of presence.

    Multiplying by a column's flags restricts a sum to its rows. All complete columns share the last row.
    """
    gappy = np.flatnonzero([column.n < rows for column in moments])
    flag_of = np.full(len(moments), len(gappy))
    flag_of[gappy] = np.arange(len(gappy))
    return gappy, flag_of


def _centres_and_scales(moments: Sequence[Moments]) -> tuple[np.ndarray, np.ndarray]:
    """Return a centre for each column, and a power of two that keeps its squares within a double's range."""
    centres = np.array([min(max(m.mean, m.low), m.high) if np.isfinite(m.mean) else 0.0 for m in moments])
    spreads = np.array([m.high / 2 - m.low / 2 if m.n else 1.0 for m in moments])
    exponents = np.frexp(spreads)[1]
    return centres, np.ldexp(1.0, np.where(np.abs(exponents) > 100, exponents - 1, 0))


def _standardised(
    numbers: Sequence[np.ndarray], centres: np.ndarray, scales: np.ndarray, gappy: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centred and scaled numbers with zeros in their gaps, and the flags of presence.

    The flags have a row for each `gappy` column, and last a row of ones.
    """
    values = np.empty((len(numbers), len(numbers[0])))
    for row, column, centre, scale in zip(values, numbers, centres, scales, strict=True):
        if scale == 1:
            np.subtract(column, centre, out=row)
        else:
            np.subtract(column / scale, centre / scale, out=row)
    present = np.ones((len(gappy) + 1, values.shape[1]))
    for flags, at in zip(present, gappy, strict=False):
        gaps = np.isnan(values[at])
        values[at, gaps], flags[gaps] = 0.0, 0.0
    return values, present


@dataclass(frozen=True, eq=False)
class _PairMoments:
    """A `_PairMoments` holds the weight, means and centred cross-products of two columns.

    Those of blocks add.
    """

    weight: float
    means: np.ndarray
    cross: np.ndarray

    @classmethod
    def of(cls, both: np.ndarray, weights: np.ndarray) -> _PairMoments:
        if not len(weights):
            return cls(0.0, np.zeros(2), np.zeros((2, 2)))
        # Taking off a value that occurs leaves a constant column exactly zero.
        first = both[:, 0]
        rest = (both - first[:, None]) @ weights / weights.sum()
        centred = both - first[:, None] - rest[:, None]
        return cls(weights.sum(), first + rest, centred * weights @ centred.T)

    def __add__(self, other: _PairMoments) -> _PairMoments:
        if not self.weight or not other.weight:
            return self if self.weight else other
        share, gap = other.weight / (self.weight + other.weight), other.means - self.means
        cross = self.cross + other.cross + np.outer(gap, gap) * self.weight * share
        return _PairMoments(self.weight + other.weight, self.means + gap * share, cross)


def _recentred_pairs(
    scan: PairScan, pairs: np.ndarray, centres: np.ndarray, scales: np.ndarray
) -> list[_PairMoments]:
    """Sum some pairs again about their own means, since their shared rows lie far from a column's centre."""

    def task(block: PairBlock) -> list[_PairMoments]:
        found = []
        for pair in pairs:
            both = np.array([block.numbers[at] / scales[at] for at in pair])
            shared = ~np.isnan(both).any(axis=0)
            weights = np.ones(np.count_nonzero(shared)) if block.weights is None else block.weights[shared]
            found.append(_PairMoments.of(both[:, shared], weights))
        return found

    return [
        _PairMoments(found.weight, found.means - centres[pair] / scales[pair], found.cross)
        for pair, found in zip(pairs, added(scan(task)), strict=True)
    ]

"""This module runs forward and stepwise searches on many samples without forming their cross-products.

It serves `stability` on wide designs, which it makes over three times quicker at 1,800 columns. A search that
starts small reads only the cross-products of the few columns that enter. So each move makes one pass over the
rows, which serves every sample with one matrix product.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from operator import add

import numpy as np

from mlrlang import progress
from mlrlang.stats import aliasing
from mlrlang.stats.matrix import Matrix
from mlrlang.stats.search.lockstep import LockstepSearch, Moves, MoveTable
from mlrlang.stats.search.problem import Candidates
from mlrlang.stats.search.rule import SearchRule
from mlrlang.stats.search.sweep import SweepStack

_LEAST_COLUMNS = 300
"""From about this many columns, it is quicker than forming each sample's cross-products."""
_WIDEST_TERM = 20
"""A term with more columns would need too many of its cross-products tracked."""
_STRIP = 512
"""So many products of pairs of columns are formed at a time."""


SampleScan = Callable[[Callable[[Matrix, np.ndarray], np.ndarray], np.ndarray], Iterator[np.ndarray]]
"""Given the counts, it runs a task on each block's centred [X y] and its rows' weights in each sample."""


def can_search_samples(candidates: Candidates, rule: SearchRule) -> bool:
    """Say whether `search_samples` can run a search, and is the quicker way."""
    widths = [len(columns) for columns in candidates.columns]
    if candidates.recode or sum(widths) < _LEAST_COLUMNS or min(widths) == 0 or max(widths) > _WIDEST_TERM:
        return False
    return rule.runs_in_lockstep and not rule.starts_full and rule.by != "cp"


def search_samples(
    scan: SampleScan, width: int, counts: np.ndarray, candidates: Candidates, rule: SearchRule
) -> list[set[int] | None]:
    """Return the terms chosen in each sample, or None where that needs the orthogonal search.

    `counts` is how often each sample holds each row, as (rows, samples). [X y] has `width` columns.
    """
    n = counts.sum(axis=0, dtype=np.intp)
    with np.errstate(all="ignore"):  # NaN marks a sample as unsound.
        search = _SampleSearch(_SampleProducts(scan, width, counts), n, candidates, rule)
        search.run()
    pairs = zip(search.inside, search.alive, strict=True)
    return [set(np.flatnonzero(inside).tolist()) if alive else None for inside, alive in pairs]


class _SampleProducts:
    """`_SampleProducts` work out each sample's cross-products from the rows, as they are asked for."""

    def __init__(self, scan: SampleScan, width: int, counts: np.ndarray) -> None:
        self._scan, self.width, self._counts = scan, width, counts
        every = np.arange(self.width)
        squares = self._unscaled(every, every)
        self._lengths = np.sqrt(np.where(squares > 0, squares, np.inf))

    def _summed(self, task: Callable[[Matrix, np.ndarray], np.ndarray]) -> np.ndarray:
        return reduce(add, self._scan(task, self._counts))

    def _unscaled(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        def task(matrix: Matrix, weights: np.ndarray) -> np.ndarray:
            spread, strips = matrix.spread(), (slice(at, at + _STRIP) for at in range(0, len(rows), _STRIP))
            return np.hstack([weights @ (spread[rows[at]] * spread[columns[at]]).T for at in strips])

        return self._summed(task)

    def entries(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self._unscaled(rows, columns) / (self._lengths[:, rows] * self._lengths[:, columns])

    def rows(self, which: np.ndarray, columns: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(columns, return_inverse=True)
        sums = self._summed(
            lambda matrix, weights: matrix.sums(weights[which] * _dense_columns(matrix, distinct)[places])
        )
        return sums / (self._lengths[which] * self._lengths[which, columns][:, None])


def _dense_columns(matrix: Matrix, columns: np.ndarray) -> np.ndarray:
    """Write out a few columns, without touching the others where all are dense."""
    return matrix.spread(columns) if matrix.groups else matrix.dense[columns]


class _SampleSearch(LockstepSearch):
    """A `_SampleSearch` has a sweep for each sample. A single column that is aliased never enters."""

    def __init__(
        self, products: _SampleProducts, n: np.ndarray, candidates: Candidates, rule: SearchRule
    ) -> None:
        super().__init__(candidates, rule, n)
        self._widths = np.array([len(columns) for columns in candidates.columns])
        self._sweeps = SweepStack(products, products.width, candidates.columns, [])
        start, self._steps = candidates.model_columns(rule.keep), 0
        for column in start:
            self._sweeps.sweep(np.arange(len(n)), np.full(len(n), column))
        self._sweeps.check_soundness()  # A sample may lack a level of a kept factor.
        self._k = np.full(len(n), len(start))

    def move_table(self, regressions: np.ndarray) -> MoveTable:
        self._steps += 1
        progress.report(f"resampling: step {self._steps:,} in {len(self.n):,} samples")
        squares, pivots = self._sweeps.changes(regressions)
        # An aliased single column just has no df. A wider term near aliasing would need its rank found.
        aliased = aliasing.vanishes_in_cross_products(pivots, 1.0) & (self._widths == 1)
        is_clear = pivots > 1 / aliasing.MAX_SWEPT_INFLATION
        doubtful = ~is_clear & (self._widths > 1) & self.movable(regressions, adds=True)
        self.alive[regressions] &= self._sweeps.sound[regressions] & ~doubtful.any(axis=1)
        df = np.where(aliased, 0, self._widths)
        return MoveTable(self._k[regressions], self._sweeps.sse[regressions], df, squares)

    def refit(self, moves: Moves, adds: bool) -> None:
        self._k[moves.regressions] += moves.df if adds else -moves.df
        self._sweeps.flip(moves.regressions, moves.term)
        self.alive &= self._sweeps.sound

    def close_call(self, regressions: np.ndarray) -> None:
        """Ignore it: copies of a column are settled by their order, and other ties are too rare to count."""

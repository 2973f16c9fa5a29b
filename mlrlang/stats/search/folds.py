"""Each fold's problem, from one pass that summarises every fold."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import accumulate
from typing import Protocol, TypeVar

import numpy as np

from mlrlang.stats import triangular
from mlrlang.stats.matrix import Matrix, Scan
from mlrlang.stats.search.problem import Problem, pose
from mlrlang.stats.summary import Summary, summarise, total

Answer = TypeVar("Answer")

_HELD_CELLS = 4_000_000
"""Numbers in all the folds' summaries. Past this, each fold takes a pass of its own instead."""


class LabelledScan(Protocol):
    """A pass over some rows: `task([X y], weights, labels)` for each block of them."""

    def __call__(
        self, task: Callable[[Matrix, np.ndarray | None, np.ndarray], Answer], /
    ) -> Iterator[Answer]: ...


def by_fold(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each fold that has rows in a block, with their positions."""
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    ends = np.cumsum(sizes)
    for fold in np.flatnonzero(sizes).tolist():
        yield fold, order[ends[fold] - sizes[fold] : ends[fold]]


def _part(matrix: Matrix, weights: np.ndarray | None, rows: np.ndarray) -> tuple[Matrix, np.ndarray | None]:
    return matrix.take(rows), None if weights is None else weights[rows]


class Folds:
    """The rows of `whole`, dealt into `count` folds."""

    def __init__(self, whole: Problem, scan: LabelledScan, count: int) -> None:
        self._whole, self._scan, self._count = whole, scan, count
        self._summarise = partial(
            summarise, intercept=whole.candidates.intercept, absorb=whole.absorbed is not None
        )
        self.summaries: list[Summary] | None = None
        if count * (whole.summary.cross.size + whole.summary.border.size) <= _HELD_CELLS:
            self.summaries = self._summarise_each()

    def problems(self) -> Iterator[Problem]:
        """For each fold, the problem on all the other rows."""
        for fold, summary in enumerate(self._others()):
            by_rows = partial(self._factor, fold, summary.shift) if self.summaries else None
            yield pose(self._whole.candidates, summary, self._without(fold), self._whole, by_rows)

    def _summarise_each(self) -> list[Summary]:
        summarise = self._summarise

        def task(matrix: Matrix, weights: np.ndarray | None, labels: np.ndarray) -> dict[int, Summary]:
            return {fold: summarise(*_part(matrix, weights, rows)) for fold, rows in by_fold(labels)}

        sums: dict[int, Summary] = {}
        for block in self._scan(task):
            for fold, summary in block.items():
                sums[fold] = sums[fold] + summary if fold in sums else summary
        return [sums[fold] for fold in range(self._count)]

    def _others(self) -> Iterator[Summary]:
        # Always by adding: taking a fold from the total would lose every digit to one large value in it.
        if not self.summaries:
            yield from (total(self._without(fold)(self._summarise)) for fold in range(self._count))
            return
        later = list(accumulate(reversed(self.summaries[1:])))
        yield later.pop()
        for earlier in accumulate(self.summaries[:-1]):
            yield earlier + later.pop() if later else earlier

    def _without(self, fold: int) -> Scan:
        def scan(task: Callable[[Matrix, np.ndarray | None], Answer]) -> Iterator[Answer]:
            def on_others(matrix: Matrix, weights: np.ndarray | None, labels: np.ndarray) -> Answer:
                return task(*_part(matrix, weights, np.flatnonzero(labels != fold)))

            return self._scan(on_others)

        return scan

    @cached_property
    def _factors(self) -> list[np.ndarray]:
        """Each fold's own triangular factor, about its own shift."""
        shifts = [summary.shift for summary in self.summaries or ()]

        def task(matrix: Matrix, weights: np.ndarray | None, labels: np.ndarray) -> dict[int, np.ndarray]:
            scales = np.ones(len(labels)) if weights is None else np.sqrt(weights)
            return {
                fold: _reduced(matrix.take(rows).shifted(shifts[fold]).spread() * scales[rows])
                for fold, rows in by_fold(labels)
            }

        factors = [np.empty((0, len(shift))) for shift in shifts]
        for block in self._scan(task):
            for fold, factor in block.items():
                factors[fold] = _reduced(np.vstack([factors[fold], factor]).T)
        return factors

    def _factor(self, fold: int, shift: np.ndarray) -> np.ndarray:
        """The factor of all the other folds, about `shift`. Where there is a shift, column 0 is all ones."""
        pairs = enumerate(zip(self._factors, self.summaries or (), strict=True))
        moved = [
            rows + np.outer(rows[:, 0], own.shift - shift) for other, (rows, own) in pairs if other != fold
        ]
        return _reduced(np.vstack(moved).T)


def _reduced(columns: np.ndarray) -> np.ndarray:
    """Rows with the same cross-products as these (columns, rows), and no more of them than columns."""
    return columns.T if columns.shape[1] <= len(columns) else triangular.reduce_rows(columns)

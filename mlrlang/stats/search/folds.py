"""This module gives the cross-products and the search problem of each fold of a cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import Protocol

import numpy as np

from mlrlang.parallel import Answer
from mlrlang.stats import triangular
from mlrlang.stats.crossproducts import CrossProducts, cross_products, total
from mlrlang.stats.matrix import Matrix, Scan
from mlrlang.stats.search.problem import SearchProblem

_HELD_CELLS = 12_000_000
"""If all the folds' cross-products hold more numbers than this, they are made again as needed."""


class FoldedRows(Protocol):
    """`FoldedRows` are labelled with the fold that holds them out, from 0 to `count` - 1."""

    @property
    def count(self) -> int:
        """Return the number of folds."""

    @property
    def is_forward(self) -> bool:
        """Say whether each fold is predicted from earlier ones and from the first rows, labelled `count`."""

    def training_labels(self, fold: int) -> list[int]:
        """Return the labels of the rows that a fold's model is fitted to."""

    def scan(
        self, task: Callable[[int, Matrix, np.ndarray | None], Answer], /
    ) -> Iterator[tuple[int, Answer]]:
        """Make one pass, giving each label with `task(label, [X y], weights)` for its rows in a block."""

    def among(self, labels: Sequence[int]) -> Scan:
        """Return a pass over the rows that have some labels."""


class FoldCrossProducts:
    """`FoldCrossProducts` sum each fold's own rows and its training rows, in one pass if memory allows.

    There are `n` rows in all, and their cross-products have `inner` columns beside `outer` absorbed ones.
    """

    def __init__(self, rows: FoldedRows, n: int, inner: int, outer: int, intercept: bool) -> None:
        self._rows, self._is_tall = rows, n > inner
        self._summarise = summarise = partial(cross_products, intercept=intercept, absorb=outer > 0)
        self.by_label: dict[int, CrossProducts] = {}
        """It is empty if they are too large to hold."""
        if rows.count * inner * (inner + outer) <= _HELD_CELLS:
            sums = self.by_label
            for label, gram in rows.scan(lambda _, matrix, weights: summarise(matrix, weights)):
                sums[label] = sums[label] + gram if label in sums else gram

    def held_out(self, label: int) -> CrossProducts:
        """Return the cross-products of the rows that have a label."""
        return self.by_label[label] if self.by_label else self._of([label])

    def training(self) -> Iterator[CrossProducts]:
        """Yield for each fold in turn the cross-products of the rows that its model is fitted to."""
        rows, folds = self._rows, range(self._rows.count)
        if rows.is_forward:
            return accumulate(map(self.held_out, rows.training_labels(folds[-1])))
        if self.by_label:
            return _sums_of_others([self.by_label[fold] for fold in folds])
        if self._is_tall:
            return self._by_halves(folds)
        # With so few rows, reading them again is quicker than adding, and holds only one large matrix.
        return (self._of(rows.training_labels(fold)) for fold in folds)

    def _of(self, labels: Sequence[int]) -> CrossProducts:
        return total(self._rows.among(labels)(self._summarise))

    def _by_halves(self, folds: range, outside: CrossProducts | None = None) -> Iterator[CrossProducts]:
        """Yield what `_sums_of_others` does, holding log2(folds) sums and reading each row as many times.

        `outside` is the sum of all the rows that are not in these `folds`. From about 100 folds, this makes
        a cross-validation twice as quick as summing each fold's training rows afresh.
        """
        if outside and len(folds) == 1:
            yield outside
            return
        halves = folds[: len(folds) // 2], folds[len(folds) // 2 :]
        for own, other in (halves, halves[::-1]):
            yield from self._by_halves(own, outside + self._of(other) if outside else self._of(other))


class FoldProblems:
    """`FoldProblems` yield the candidates of `whole` on each fold's training rows, as a search problem."""

    def __init__(self, whole: SearchProblem, rows: FoldedRows) -> None:
        self._whole, self._rows = whole, rows
        inner, outer = whole.gram.border.shape
        self.sums = FoldCrossProducts(rows, whole.n, inner, outer, whole.candidates.intercept)

    def __iter__(self) -> Iterator[SearchProblem]:
        for fold, gram in enumerate(self.sums.training()):
            by_rows = partial(self._training_factor, fold, gram.shift) if self.sums.by_label else None
            yield self._whole.part(gram, partial(self._scan_training, fold), by_rows)

    def _scan_training(
        self, fold: int, task: Callable[[Matrix, np.ndarray | None], Answer]
    ) -> Iterator[Answer]:
        return self._rows.among(self._rows.training_labels(fold))(task)

    @cached_property
    def _factors(self) -> dict[int, np.ndarray]:
        """Return the triangular factor of each label's rows, about their own shift."""
        shifts = {label: gram.shift for label, gram in self.sums.by_label.items()}

        def task(label: int, matrix: Matrix, weights: np.ndarray | None) -> np.ndarray:
            columns = matrix.shifted(shifts[label]).spread()
            return _fewest_rows(columns if weights is None else columns * np.sqrt(weights))

        factors = {label: np.empty((0, len(shift))) for label, shift in shifts.items()}
        for label, factor in self._rows.scan(task):
            factors[label] = _fewest_rows(np.vstack([factors[label], factor]).T)
        return factors

    def _training_factor(self, fold: int, shift: np.ndarray) -> np.ndarray:
        """Return the factor of a fold's training rows about `shift`. With a shift, column 0 is all ones."""
        moved = []
        for label in self._rows.training_labels(fold):
            factor = self._factors[label]
            moved.append(factor + np.outer(factor[:, 0], self.sums.by_label[label].shift - shift))
        return _fewest_rows(np.vstack(moved).T)


def _sums_of_others(grams: Sequence[CrossProducts]) -> Iterator[CrossProducts]:
    """Yield for each of some cross-products the sum of the others.

    Taking it from the total would lose every digit to one large value.
    """
    later = list(accumulate(reversed(grams[1:])))
    yield later.pop()
    for earlier in accumulate(grams[:-1]):
        yield earlier + later.pop() if later else earlier


def _fewest_rows(columns: np.ndarray) -> np.ndarray:
    """Return rows with the same cross-products as these (columns, rows), and no more of them than columns."""
    return columns.T if columns.shape[1] <= len(columns) else triangular.reduce_rows(columns)

"""This module chooses a penalty, from the path of a penalised regression on all its rows and in each fold."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from mlrlang import progress
from mlrlang.design.design import Design
from mlrlang.design.folded import FoldedDesign
from mlrlang.expressions.holdout import FoldAssignment, aligned
from mlrlang.parallel import CORES, ordered_map
from mlrlang.stats.crossproducts import CrossProducts, total
from mlrlang.stats.matrix import Matrix
from mlrlang.stats.penalised.path import chosen_penalty, exact, is_compiled, path, penalties
from mlrlang.stats.penalised.problem import ColumnRoles, FromCrossProducts, FromRows, StandardForm
from mlrlang.stats.search.folds import FoldCrossProducts

_MOST_ERRORS = 10_000
"""Intervals come from the held-out errors of about this many rows at most, evenly spaced."""
_TIE_RIDGE = 1e-8
"""A fold's lasso gets this much ridge, so that rounding error does not share an effect among aliased columns.

Columns that only its training rows alias predict its held-out rows differently.
"""

Score = Callable[[np.ndarray], tuple[np.ndarray, float]]
"""For each row of coefficients this gives the weighted SSE of some rows. It also gives their weight."""


@dataclass(frozen=True, eq=False)
class _FoldPaths:
    """This holds each fold's coefficients and held-out errors at each penalty.

    The folds are the first axis.
    """

    coefficients: Sequence[np.ndarray]
    squares: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class TunedFit:
    """A `TunedFit` holds the coefficients at the chosen penalty, and the path that it was chosen from."""

    penalty: float
    coefficients: np.ndarray
    sse: float
    tss: float
    errors: np.ndarray
    """These are the errors of held-out rows at that penalty, each times the root of its weight."""
    grid: np.ndarray
    cv_rmse: np.ndarray
    path: np.ndarray
    """This has a row of standard-form coefficients for each penalty of the `grid`."""


def tune(
    design: Design, folds: FoldAssignment, roles: ColumnRoles, mix: float, wanted: str | float
) -> TunedFit:
    """Fit at the `wanted` penalty: a number, `min` or `1se`. The design has an intercept, used or not."""
    rows = _TuningRows(design, folds, roles)
    lambdas = grid = penalties(rows.whole, mix, rows.is_wide)
    if not isinstance(wanted, str):
        lambdas = np.union1d(grid, [wanted])[::-1]
    found, held_out = rows.paths(lambdas, mix)
    if isinstance(wanted, str):
        at = chosen_penalty(held_out.squares, held_out.weights, wanted == "1se")
    else:
        at = int(np.flatnonzero(lambdas == wanted)[0])
    found[at] = exact(rows.whole, lambdas[at], mix, found[at])

    coefficients = rows.whole.coefficients(found[[at]])[0]
    no_slopes = np.append(rows.whole.centre, np.zeros(len(coefficients) - 1))
    sse, tss = rows.score(np.array([coefficients, no_slopes]))[0].tolist()
    errors, cv_rmse = np.empty(0), np.full(len(lambdas), np.nan)
    if folds.count:
        errors = rows.held_out_errors(np.array([own[at] for own in held_out.coefficients]))
        cv_rmse = np.sqrt(held_out.squares.sum(axis=0) / held_out.weights.sum())
    shown = np.isin(lambdas, grid)
    return TunedFit(float(lambdas[at]), coefficients, sse, tss, errors, grid, cv_rmse[shown], found[shown])


class _TuningRows:
    """This holds a design's rows as cross-products by fold, or whole if the columns outnumber them."""

    def __init__(self, design: Design, folds: FoldAssignment, roles: ColumnRoles) -> None:
        self._design, self._folds, self._roles = design, folds, roles
        self.is_wide = design.spec.width - 1 > design.rows.n_rows
        if self.is_wide:
            parts = design.scan(_written_out, folds.labels)
            self._columns, self._weights, self._labels = (
                np.hstack(part) for part in zip(*parts, strict=True)
            )
            self.whole: StandardForm = self._from_rows(slice(None))
            self.score: Score = partial(self._score_rows, slice(None))
            return
        sums = FoldCrossProducts(
            FoldedDesign(design, folds), design.rows.n_rows, design.spec.width + 1, 0, True
        )
        gram = total(sums.by_label.values()) if sums.by_label else design.gram(absorb=False)
        self._sums, self.whole, self.score = sums, FromCrossProducts(gram, roles), partial(_score_gram, gram)

    def _from_rows(self, rows: np.ndarray | slice) -> FromRows:
        chosen = np.arange(len(self._weights))[rows]
        return FromRows(self._columns.take(chosen, axis=1), self._weights[chosen], self._roles)

    def _score_rows(self, rows: np.ndarray | slice, coefficients: np.ndarray) -> tuple[np.ndarray, float]:
        used, weights = np.flatnonzero(coefficients.any(axis=0)), self._weights[rows]
        errors = self._columns[-1, rows] - coefficients[:, used] @ self._columns[used][:, rows]
        return errors**2 @ weights, float(weights.sum())

    def _each_fold(self) -> Iterator[tuple[Callable[[], StandardForm], Score]]:
        """Yield each fold's two functions: one builds its training problem, and one scores its own rows."""
        if not self._folds.count:
            return
        if self.is_wide:
            for fold in range(self._folds.count):
                training = np.isin(self._labels, self._folds.training_labels(fold))
                yield partial(self._from_rows, training), partial(self._score_rows, self._labels == fold)
        else:
            for fold, gram in enumerate(self._sums.training()):
                held_out = self._sums.held_out(fold)
                yield partial(FromCrossProducts, gram, self._roles), partial(_score_gram, held_out)

    def paths(self, lambdas: np.ndarray, mix: float) -> tuple[np.ndarray, _FoldPaths]:
        """Return the standard-form path of all the rows, and what each fold makes of the same penalties."""

        def run(job: tuple[Callable[[], StandardForm], Score | None]) -> tuple[np.ndarray, np.ndarray, float]:
            problem, score = job[0](), job[1]
            if score is None:
                return path(problem, lambdas, mix), np.empty(0), 0.0
            coefficients = problem.coefficients(path(problem, lambdas, mix, _TIE_RIDGE))
            return coefficients, *score(coefficients)

        jobs, count = chain([(lambda: self.whole, None)], self._each_fold()), self._folds.count
        results = []
        progress.report("tuning the penalty", 0)
        for result in ordered_map(run, jobs, CORES if is_compiled(len(self.whole.c), mix) else 1):
            results.append(result)
            progress.report(
                f"tuning the penalty: path {len(results)} of {count + 1}", len(results) / (count + 1)
            )
        coefficients, squares, weights = zip(*results, strict=True)
        return coefficients[0], _FoldPaths(coefficients[1:], np.array(squares[1:]), np.array(weights[1:]))

    def held_out_errors(self, coefficients: np.ndarray) -> np.ndarray:
        """Return rows' errors under their own fold's `coefficients`, each times the root of its weight."""
        combinations = np.column_stack([-coefficients, np.ones(len(coefficients))])

        def errors(matrix: Matrix, weights: np.ndarray | None, labels: np.ndarray) -> np.ndarray:
            found = matrix.combine(combinations)[labels, np.arange(len(labels))]
            return found if weights is None else found * np.sqrt(weights)

        held, rows = self._folds.labels != self._folds.count, self._design.rows
        if self.is_wide:
            own = self._labels != self._folds.count
            return errors(Matrix.of(self._columns), self._weights, np.where(own, self._labels, 0))[own]
        rows = rows.only(held)
        design, read, stride = self._design, self._design.read, -(-rows.n_rows // _MOST_ERRORS)
        parts = rows.only(aligned(rows, np.arange(rows.n_rows) % stride == 0)).map(
            lambda block, labels: errors(*read(block), labels),
            design.columns,
            self._folds.labels,
            block_rows=design.block_rows * min(stride, 16),
        )
        return np.concatenate(list(parts))


def _written_out(matrix: Matrix, weights: np.ndarray | None, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    return matrix.spread(), np.ones(len(matrix)) if weights is None else weights, labels


def _score_gram(gram: CrossProducts, coefficients: np.ndarray) -> tuple[np.ndarray, float]:
    errors = np.column_stack([-coefficients, np.ones(len(coefficients))])
    errors[:, 0] += errors @ gram.shift
    return np.maximum(np.vecdot(errors @ gram.cross, errors), 0), float(gram.cross[0, 0])

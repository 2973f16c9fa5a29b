"""This module reduces a search's model to what it takes to score rows that the search never saw."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlrlang.stats.crossproducts import CrossProducts
from mlrlang.stats.estimability import NullSpace, in_rounding_units
from mlrlang.stats.matrix import Matrix
from mlrlang.stats.search.factor import GramFactor
from mlrlang.stats.search.problem import SearchProblem
from mlrlang.stats.search.qr_update import UpdatedQR

_MOST_NULL_VECTORS = 8
"""More null vectors than this, as a design of more columns than rows has, are mixed into so many."""


@dataclass(frozen=True, eq=False)
class Predictor:
    """A `Predictor` is a fitted submodel. Its arrays have an entry for each column of [X y]."""

    shift: np.ndarray
    residual: np.ndarray
    """These weights on the columns less their `shift` give y - Xb."""
    null_space: NullSpace

    def residuals(self, matrix: Matrix) -> np.ndarray:
        """Return y - Xb for a block of [X y], with zero for the coefficients of aliased columns."""
        return matrix.shifted(self.shift).combine(self.residual[None])[0]

    def errors(self, matrix: Matrix) -> np.ndarray:
        """Return y - Xb for a block of [X y], with NaN for the rows that are not estimable."""
        return np.where(self.null_space.estimable_rows(matrix), self.residuals(matrix), np.nan)

    @property
    def reads(self) -> np.ndarray:
        """Say whether it makes any use of each column."""
        return (self.residual != 0) | self.null_space.vectors.any(axis=0) | self.null_space.empty

    def of_columns(self, columns: np.ndarray) -> Predictor:
        """Return the predictor for a matrix of only some columns, which include all that it `reads`."""
        shift, null = self.shift[columns], self.null_space
        return Predictor(
            shift, self.residual[columns], NullSpace(shift, null.vectors[:, columns], null.empty[columns])
        )

    def sse(self, gram: CrossProducts) -> float | None:
        """Return the SSE of the rows behind some cross-products, or None if it would lose too many digits."""
        residual = self.residual.copy()
        residual[0] += (gram.shift - self.shift) @ self.residual  # The intercept makes up for other means.
        return gram.squares(residual)


def predictor(problem: SearchProblem, factor: GramFactor, qr: UpdatedQR) -> Predictor:
    """Return the `Predictor` of the model that `qr` holds, which is a regression within `factor`."""
    gram, columns = problem.gram, [*qr.aliased, -1]
    # Each row is a column's residual on the model: a null vector for an aliased column, and last y - Xb.
    residuals = np.zeros((len(columns), len(gram.inner)))
    residuals[:, :-1] = -qr.slopes(columns).T
    residuals[np.arange(len(columns)), columns] = 1

    weight = gram.cross[0, 0] if problem.candidates.intercept else gram.n
    epsilon = None if problem.epsilon is None else np.append(problem.epsilon, 0)[gram.inner]
    null = in_rounding_units(residuals[:-1], problem.lengths, gram.norms(), weight, epsilon)
    if len(null) > _MOST_NULL_VECTORS:
        # A row that violates any null vector violates a random mixture of them too, all but surely.
        null = np.random.default_rng(0).normal(size=(_MOST_NULL_VECTORS, len(null))) @ null

    inner = np.vstack([null, residuals[-1]])
    whole, empty = np.zeros((len(inner), len(gram.shift))), np.zeros(len(gram.shift), bool)
    whole[:, gram.inner] = inner
    if factor.slopes is not None:
        whole[:, gram.outer], empty[gram.outer] = -inner @ factor.slopes, gram.diagonal == 0
    return Predictor(gram.shift, whole[-1], NullSpace(gram.shift, whole[:-1], empty))

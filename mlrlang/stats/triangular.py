"""This module finds triangular factors in column order, and passes over the columns that are aliased.

It works from cross-products or from rows. The rule for passing over a column is in `aliasing`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlrlang.stats import aliasing
from mlrlang.stats.estimability import INVOLVED

_SCIPY_FROM = 400
"""From this many columns up, SciPy's triangular routines repay their import.

They make `validate` on 1,800 columns 1.7 times as quick as NumPy's general inverse does.
"""


@dataclass(frozen=True, eq=False)
class Triangle:
    """A `Triangle` marks the columns `kept`, and holds the inverse of their triangular factor.

    The inverse has zero rows for the other columns. Each row of `null` belongs to one of those: it is 1
    there, and minus its combination of the kept columns elsewhere.
    """

    kept: np.ndarray
    inverse: np.ndarray
    null: np.ndarray

    @property
    def passed(self) -> np.ndarray:
        """Return the positions of the columns that were passed over as aliased."""
        return np.flatnonzero(~self.kept)


def invert(upper: np.ndarray) -> np.ndarray:
    """Return the inverse of an upper triangular matrix. Raises LinAlgError if it has none."""
    if len(upper) < _SCIPY_FROM:
        return np.linalg.inv(upper)  # LU finds nothing to pivot, so this is back substitution.
    from scipy.linalg.lapack import dtrtri

    inverse, status = dtrtri(upper.T, lower=True)
    if status:
        raise np.linalg.LinAlgError
    return inverse.T


def reduce_rows(columns: np.ndarray) -> np.ndarray:
    """Return the square factor R of Householder's QR of a matrix given as (columns, rows)."""
    width, rows = columns.shape
    upper: Any = np.linalg.qr(columns.T, mode="r") if rows else np.empty((0, width))
    return upper if rows >= width else np.vstack([upper, np.zeros((width - rows, width))])


def merge(factors: Iterable[np.ndarray]) -> np.ndarray:
    """Return the triangular factor of several blocks of rows together, from the factor of each."""
    stack: list[np.ndarray] = []
    for factor in factors:
        stack.append(factor)
        if len(stack) * len(factor) > 4_096 and len(stack) > 1:
            stack = [reduce_rows(np.vstack(stack).T)]
    return stack[0] if len(stack) == 1 else reduce_rows(np.vstack(stack).T)


def from_cross_products(cross: np.ndarray, lengths: np.ndarray, noise: np.ndarray) -> Triangle:
    """Factorise by Cholesky, passing over the columns that may be aliased.

    Only the rows can tell if they are. `lengths` are the shifted columns', which set the rounding error of
    `cross`.
    """
    bounds = aliasing.cross_product_noise(lengths, noise)
    try:
        if whole := _keeping_all(np.linalg.cholesky(cross).T, bounds):
            return whole
    except np.linalg.LinAlgError:
        pass
    found = _Growing(len(cross))
    for column in range(len(cross)):
        along = found.inverse_rows(column) @ cross[column, :column]
        length = np.sqrt(max(cross[column, column] - along @ along, 0.0))
        found.offer(column, along, length, bounds)
    return found.triangle()


def from_factor(upper: np.ndarray, noise: np.ndarray | None = None) -> tuple[Triangle, np.ndarray]:
    """Return the triangle of X without its aliased columns, and Q'y, from any R with R'R = [X y]'[X y].

    `noise` is that of each column of X. By default it follows from their lengths in R.
    """
    bounds = aliasing.column_noise(np.linalg.norm(upper[:, :-1], axis=0)) if noise is None else noise
    width = upper.shape[1] - 1
    if whole := _keeping_all(upper[:width, :width], bounds):
        return whole, upper[:width, width]
    found = _Growing(width)
    basis = np.empty((width, len(upper)))
    for column in range(width):
        earlier = basis[: found.rank]
        along = earlier @ upper[:, column]
        residual = upper[:, column] - along @ earlier
        again = earlier @ residual  # Gram-Schmidt twice is as good as Householder.
        residual -= again @ earlier
        length = np.sqrt(residual @ residual)
        if found.offer(column, along + again, length, bounds):
            basis[found.rank - 1] = residual / length
    return found.triangle(), basis[: found.rank] @ upper[:, width]


def last_independent(null: np.ndarray) -> np.ndarray:
    """Return the columns that earlier ones span, from null vectors on columns of like length."""
    null = null.copy()
    found = []
    while len(null):
        null /= np.abs(null).max(axis=1, keepdims=True)
        column = np.flatnonzero((np.abs(null) > INVOLVED).any(axis=0))[-1]
        pivot = null[row := np.abs(null[:, column]).argmax()]
        null = np.delete(null - np.outer(null[:, column] / pivot[column], pivot), row, axis=0)
        found.append(column)
    return np.sort(found)


def within_levels(null: np.ndarray, factors: Sequence[slice], empty: np.ndarray) -> np.ndarray:
    """Mark the columns that say nothing within the levels of the factors, from null vectors as above.

    Those are the other columns that the intercept and the factors span together, and the columns of a
    factor that one with more levels spans.
    """
    involved = (np.abs(null) > INVOLVED * np.abs(null).max(axis=1, keepdims=True)).any(axis=0)
    factors = [factor for factor in factors if involved[factor].any()]
    if not factors:
        return np.zeros(len(empty), bool)
    basis = np.linalg.qr(null[:, involved].T)[0].T
    nested = _spanned(basis, involved, factors)
    for finer in factors:
        coarser = [factor for factor in factors if factor.stop - factor.start < finer.stop - finer.start]
        if coarser:
            spanned = _spanned(basis, involved, [finer]) | empty
            for factor in coarser:
                nested[factor] |= spanned[factor].all()
    return nested


def _spanned(basis: np.ndarray, involved: np.ndarray, factors: Sequence[slice]) -> np.ndarray:
    """Mark the columns that the intercept and the `factors` span, from orthonormal null vectors.

    A column is such a combination if some null vector involves only it and those.
    """
    others = involved.copy()
    for columns in (slice(1), *factors):
        others[columns] = False
    _, sizes, directions = np.linalg.svd(basis[:, others[involved]], full_matrices=False)
    spanned = np.zeros(len(involved), bool)
    spanned[others] = (directions[sizes > INVOLVED] ** 2).sum(axis=0) > 1 - 1e-10
    return spanned


def _keeping_all(upper: np.ndarray, bounds: np.ndarray) -> Triangle | None:
    """Return the triangle that keeps every column, or None if one is within its `bounds` of the earlier."""
    if aliasing.is_aliased(np.abs(upper.diagonal()), bounds).any():
        return None
    inverse = invert(upper)
    if aliasing.aliased_in_order(inverse, bounds).any():
        return None
    return Triangle(np.ones(len(upper), bool), inverse, np.empty((0, len(upper))))


class _Growing:
    """This builds the inverse of a triangular factor a column at a time, passing over the aliased ones."""

    def __init__(self, width: int) -> None:
        self.rank = 0
        self.kept = np.zeros(width, bool)
        self.rows = np.zeros((width, width))
        self.null: list[np.ndarray] = []

    def inverse_rows(self, column: int) -> np.ndarray:
        return self.rows[: self.rank, :column]

    def offer(self, column: int, along: np.ndarray, length: float, bounds: np.ndarray) -> bool:
        """Keep the column if the `length` of its residual is more than rounding could leave."""
        combination = np.zeros(len(self.kept))
        combination[:column] = -along @ self.inverse_rows(column)
        combination[column] = 1
        if aliasing.is_aliased(length, aliasing.combined_noise(combination, bounds)):
            self.null.append(combination)
            return False
        self.rows[self.rank] = combination / length
        self.kept[column] = True
        self.rank += 1
        return True

    def triangle(self) -> Triangle:
        return Triangle(
            self.kept, self.rows[: self.rank].T, np.reshape(self.null, (len(self.null), len(self.kept)))
        )

"""This module solves least squares, by Cholesky where that is safe and else by QR, and refines the answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlrlang.stats import aliasing, triangular
from mlrlang.stats.covariance import Covariance
from mlrlang.stats.crossproducts import CrossProducts
from mlrlang.stats.estimability import NullSpace, in_rounding_units
from mlrlang.stats.matrix import Matrix, Scan
from mlrlang.stats.precise import Pair, residual_products
from mlrlang.stats.triangular import Triangle

EPSILON = float(np.finfo(float).eps)
_EXACT = 16 * EPSILON
"""Residuals are rounding error if they are under this share of the size of the terms that made them."""
_SMALL_WORK = 2e7
"""With fewer rows times columns squared than this, QR costs next to nothing."""
_INFLATION_SMALL = 1e3
"""Cross-products cost the standard errors as many digits as the largest variance inflation has."""


@dataclass(frozen=True, eq=False)
class Solution:
    """A `Solution` is the least-squares fit of one response on some columns."""

    coefficients: np.ndarray
    """They are zero for the columns that are not `kept`, but aliased."""
    kept: np.ndarray
    inverse: Covariance
    """This is (X'WX)^-1 over the kept columns."""
    sse: float
    tss: float
    """This is the total sum of squares: about the mean if there is an intercept, else about zero."""
    exact: bool
    """This says that the residuals are no more than rounding error."""
    null_space: NullSpace

    @property
    def rank(self) -> int:
        """Return the number of columns kept."""
        return int(np.count_nonzero(self.kept))


def solve(
    gram: CrossProducts,
    scan: Scan,
    intercept: bool,
    factors: Sequence[slice] = (),
    refine: bool = True,
    epsilon: np.ndarray | None = None,
) -> Solution:
    """Regress the last column on the others. `scan` passes over the rows that `gram` describes.

    Of collinear columns the last is aliased, but a column that is constant within the levels of the
    `factors`, which are the columns of main effects, gives way to them wherever it stands. An iteration
    that corrects its own errors need not `refine`, which spares a pass and leaves `sse` unknown.
    `epsilon` is the relative rounding error of each column of X, if some were stored in single precision.
    """
    squares = np.empty(len(gram.shift))
    squares[gram.inner], squares[gram.outer] = gram.cross.diagonal(), gram.diagonal
    empty = ((squares == 0) & (gram.shift == 0))[:-1]
    lengths = np.sqrt(squares[:-1])

    found = System(gram, scan, ~empty, epsilon).factorise()
    null = found.null
    if len(null):  # Decide which column of each dependency gives way, and factorise again if that is another.
        scaled = null * np.where(lengths > 0, lengths, 1)
        if epsilon is not None:  # Other columns take part in a dependence only by its rounding.
            scaled[np.abs(scaled) < 30 * (np.abs(scaled) @ epsilon)[:, None]] = 0
        nested = np.zeros(len(empty), bool)
        if intercept and np.count_nonzero(found.kept) < gram.n:
            nested = triangular.within_levels(scaled, factors, empty)
        if len(gram.outer) or (nested & found.kept).any():
            # An absorbed group went first in the factorisation, but it has no such rank in the formula.
            order = np.argsort(nested, kind="stable")
            aliased = order[triangular.last_independent(scaled[:, order])]
            if found.kept[aliased].any():
                wanted = ~empty
                wanted[aliased] = False
                found = System(gram, scan, wanted, epsilon).factorise()

    norms = np.zeros(len(gram.shift))
    norms[gram.inner] = gram.norms()
    coefficients, sse = found.inverse.unshifted(found.start), np.nan
    if refine:
        coefficients, sse = _refine(found, scan, lengths, float(np.sqrt(squares[-1])))
    # A coefficient that is zero in exact arithmetic comes out as what the refinement could not see.
    coefficients[np.abs(coefficients) * np.maximum(norms[:-1], lengths) < 1e-20 * norms[-1]] = 0
    rank = np.count_nonzero(found.kept)
    exact = rank == gram.n or is_exact(sse, coefficients, norms)
    tss = squares[-1] - gram.cross[0, -1] ** 2 / gram.cross[0, 0] if intercept else squares[-1]
    null = in_rounding_units(null, lengths, norms[:-1], gram.cross[0, 0] if intercept else gram.n, epsilon)
    tss = float(tss) if np.sqrt(max(tss, 0)) > _EXACT * norms[-1] else 0.0
    null_space = NullSpace(found.inverse.shift, null, empty)
    return Solution(
        coefficients, found.kept, found.inverse, 0.0 if exact else sse, tss, bool(exact), null_space
    )


def is_exact(sse: np.ndarray | float, coefficients: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """Say whether the residuals of a fit, or of each in a stack, are rounding error. `norms` are of [X y]."""
    return np.sqrt(sse) <= _EXACT * (norms[..., -1] + np.vecdot(np.abs(coefficients), norms[..., :-1]))


@dataclass(frozen=True, eq=False)
class _Factorised:
    """This holds a factorised `System`, in terms of all the columns of X.

    Each row of `null` is a null vector.
    """

    kept: np.ndarray
    inverse: Covariance
    null: np.ndarray
    start: np.ndarray
    """These are the shifted coefficients, before refinement."""
    contraction: float
    """A step of refinement leaves about this share of the error."""
    slices: int
    """Refinement cuts each number into so many slices, as `precise` describes."""


class System:
    """A `System` holds the normal equations of the `wanted` columns, less any absorbed group's part."""

    def __init__(
        self, gram: CrossProducts, scan: Scan, wanted: np.ndarray, epsilon: np.ndarray | None = None
    ) -> None:
        self.gram, self.scan, self.width = gram, scan, len(wanted)
        self.columns, self.cross = gram.inner, gram.cross
        inner_epsilon = None if epsilon is None else np.append(epsilon, 0)[gram.inner]
        self.noise = aliasing.column_noise(gram.norms(), inner_epsilon)
        border = gram.border
        if not wanted.all():
            places = np.flatnonzero(np.append(wanted, True)[gram.inner])
            self.columns, self.noise, border = gram.inner[places], self.noise[places], border[places]
            self.cross = self.cross[places[:, None], places]
        self.lengths = np.sqrt(self.cross.diagonal()[:-1])
        self.diagonal: np.ndarray | None = None
        if len(gram.outer):
            self.absorbed = gram.outer[wanted[gram.outer]]
            self.diagonal = np.zeros(self.width)
            self.diagonal[self.absorbed] = 1 / gram.diagonal[wanted[gram.outer]]
            self.slopes = border * self.diagonal[gram.outer]
            self.cross = self.cross - self.slopes @ border.T

    def factorise(self) -> _Factorised:
        """Factorise by Cholesky where that is accurate enough, and otherwise by QR of the rows."""
        small = self.gram.n * len(self.columns) ** 2 < _SMALL_WORK
        triangle = triangular.from_cross_products(self.cross[:-1, :-1], self.lengths, self.noise[:-1])
        inflation = self._inflation(triangle)
        if inflation < (_INFLATION_SMALL if small else aliasing.MAX_INFLATION):
            found = self._finish(
                triangle, self.cross[-1, :-1] @ triangle.inverse, 10 * EPSILON * inflation, 2
            )
            if not len(found.null) or (not small and self._confirm(triangle, found)):
                return found
        triangle, rotated = triangular.from_factor(self.factor_rows(), self.noise[:-1])
        inflation = self._inflation(triangle)
        return self._finish(triangle, rotated, 10 * EPSILON * np.sqrt(inflation), 3 if inflation > 1e3 else 2)

    def factor_rows(self) -> np.ndarray:
        """Give the triangular factor of Householder's QR of the rows, in one pass."""
        shift, columns, outer = self.gram.shift, self.columns, self.gram.outer
        slopes = self.slopes if len(outer) else None

        def task(matrix: Matrix, weights: np.ndarray | None) -> np.ndarray:
            rows = matrix.shifted(shift).spread(columns)
            if slopes is not None:
                rows -= next(group for group in matrix.groups if group.at[0] == outer[0]).combine(slopes)
            if weights is not None:
                rows *= np.sqrt(weights)
            return triangular.reduce_rows(rows)

        return triangular.merge(self.scan(task))

    def _inflation(self, triangle: Triangle) -> float:
        """Return the largest variance inflation factor of the kept columns."""
        inverse = triangle.inverse
        return float((np.einsum("ij,ij->i", inverse, inverse) * self.lengths**2).max(initial=1.0))

    def _lifted(self, combinations: np.ndarray) -> np.ndarray:
        """Restate combinations of this system's columns, given as rows, in terms of all the columns of X."""
        if combinations.shape[1] == self.width:
            return combinations
        lifted = np.zeros((len(combinations), self.width))
        lifted[:, self.columns[:-1]] = combinations
        if self.diagonal is not None:
            lifted[:, self.gram.outer] = -combinations @ self.slopes[:-1]
        return lifted

    def _finish(
        self, triangle: Triangle, rotated: np.ndarray, contraction: float, slices: int
    ) -> _Factorised:
        """Put the absorbed group back into a triangle of the other columns. `rotated` is Q'y."""
        factor = self._lifted(triangle.inverse.T).T
        kept = np.zeros(self.width, bool)
        kept[self.columns[:-1]] = triangle.kept
        start = factor @ rotated
        if self.diagonal is not None:
            kept[self.absorbed] = True
            start[self.gram.outer] += self.slopes[-1]
        if self.gram.shift[-1]:
            start[0] += self.gram.shift[-1]
        inverse = Covariance(self.gram.shift[:-1], factor, diagonal=self.diagonal)
        return _Factorised(kept, inverse, self._lifted(triangle.null), start, contraction, slices)

    def _confirm(self, triangle: Triangle, found: _Factorised) -> bool:
        """Say whether the rows show every suspect column to be aliased, refining `found.null` on the way."""
        null, inverse = found.null, found.inverse
        earlier = np.flatnonzero(triangle.kept) < triangle.passed[:, None]
        bounds = aliasing.combined_noise(triangle.null, self.noise[:-1])

        def task(matrix: Matrix, weights: np.ndarray | None) -> np.ndarray:
            shifted = matrix.without_response().shifted(inverse.shift)
            residuals = shifted.combine(null)
            weighted = residuals if weights is None else residuals * weights
            return np.column_stack([shifted.sums(weighted), np.einsum("ij,ij->i", weighted, residuals)])

        for _ in range(2):
            sums = np.asarray(sum(self.scan(task)))
            if aliasing.is_aliased(np.sqrt(sums[:, -1]), bounds).all():
                return True
            null -= (sums[:, :-1] @ inverse.factor * earlier) @ inverse.factor.T
            if inverse.diagonal is not None:
                null -= sums[:, :-1] * inverse.diagonal
        return False


def _refine(found: _Factorised, scan: Scan, lengths: np.ndarray, size: float) -> tuple[np.ndarray, float]:
    """Correct the coefficients by the normal equations of their residuals, until no digit would change."""
    inverse, shift, slices = found.inverse, found.inverse.shift, found.slices
    coefficients, previous = Pair(inverse.unshifted(found.start), np.zeros(len(shift))), np.inf
    while True:
        sse, products = _residual_pass(scan, coefficients, slices)
        products -= shift * products[:1]
        step = inverse.solve(products)
        coefficients = coefficients.plus(inverse.unshifted(step))
        change = np.abs(step * lengths).max(initial=0.0)
        if not previous / 2 > change > 1e-3 * EPSILON * size / found.contraction:
            return coefficients.high + coefficients.low, max(sse - float(step @ products), 0.0)
        previous = change


def _residual_pass(scan: Scan, coefficients: Pair, slices: int) -> tuple[float, np.ndarray]:
    """Pass over the rows for r'Wr and X'Wr in extended precision, where r holds the residuals."""
    blocks = scan(lambda matrix, weights: residual_products(matrix, weights, coefficients, slices))
    sse, products = next(blocks)
    for squares, more in blocks:
        sse += squares
        products = Pair(products.high, products.low + more.low).plus(more.high)
    return sse, (products.high + products.low)[:-1]

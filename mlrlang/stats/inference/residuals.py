"""This module tests for a curve in the residuals (RESET) and for unequal spread (Breusch-Pagan).

Each test judges an auxiliary regression. For least squares, those are fitted here from sums that add over
blocks of rows, and from the factor that the model already has. Beside fixed effects that factor is of
demeaned columns, so it cannot serve: the powers must be demeaned too, and the spread is set against the terms
as they stand.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import inf, nan, sqrt
from typing import NamedTuple

import numpy as np

from mlrlang.stats import triangular
from mlrlang.stats.covariance import Covariance
from mlrlang.stats.distributions import f_p
from mlrlang.stats.matrix import Matrix, Scan
from mlrlang.stats.solve import Solution

_NEGLIGIBLE = 1e-7
"""R's lm takes a column as aliased when so little of its length is left."""


class Departure(NamedTuple):
    """A `Departure` is a test's result, with a `size` of what it found that does not grow with the rows."""

    statistic: float = nan
    p: float = nan
    size: float = nan


class AuxiliaryFit(NamedTuple):
    """An `AuxiliaryFit` splits a sum of squares into what `df` columns explain and what they leave."""

    explained: float = 0.0
    left: float = 0.0
    df: int = 0

    @classmethod
    def of(cls, upper: np.ndarray, bounds: np.ndarray | None = None, given: int = 0) -> AuxiliaryFit:
        """Regress the last column of a triangular factor on the others, after the first `given` of them.

        A column is aliased if no more than its entry in `bounds` is left of it.
        """
        _, rotated = triangular.from_factor(upper, bounds)
        explained, left = float(rotated[given:] @ rotated[given:]), float(upper[-1, -1]) ** 2
        if len(rotated) < len(upper) - 1:
            left = float(upper[given:, -1] @ upper[given:, -1]) - explained
        return cls(explained, left, len(rotated) - given)


def reset_test(fit: AuxiliaryFit, residual_df: int) -> Departure:
    """Make Ramsey's test from the regression of a model's residuals on the `reset_powers`.

    `residual_df` is the model's own. The size is the share of the residual variance that the powers take up,
    beyond chance.
    """
    if fit.df < 1 or residual_df <= fit.df:
        return Departure()
    variance = fit.left / (residual_df - fit.df)
    f = fit.explained / fit.df / variance if variance > 0 else inf
    size = max(fit.explained - fit.df * variance, 0) / (fit.explained + fit.left)
    return Departure(f, float(f_p(f, fit.df, residual_df - fit.df)), size)


def reset_powers(fitted: np.ndarray) -> np.ndarray:
    """Return the square and the cube of some fitted values, as two rows."""
    squares = fitted * fitted
    return np.array([squares, squares * fitted])


def breusch_pagan_test(fit: AuxiliaryFit, n: int) -> Departure:
    """Make Koenker's studentised test from the regression of the squared residuals, in units of their mean.

    The size is the coefficient of variation of the fitted variances, beyond chance.
    """
    total = fit.explained + fit.left
    if fit.df < 1 or total < _NEGLIGIBLE**2 * n:
        return Departure()
    statistic = n * fit.explained / total
    p = float(f_p(statistic / fit.df, fit.df, inf))
    return Departure(statistic, p, sqrt(max(statistic - fit.df, 0) * total) / n)


@dataclass(frozen=True, eq=False)
class WeightedRows:
    """`WeightedRows` are a block's shifted design and residuals, each row times the root of its weight."""

    design: Matrix
    residual: np.ndarray
    fitted: np.ndarray
    """The fitted values are not weighted, since their powers must be taken first."""
    roots: np.ndarray | float

    @classmethod
    def of(cls, solution: Solution, matrix: Matrix, weights: np.ndarray | None) -> WeightedRows:
        """Weight a block of [X y], and take its residuals under a solution."""
        design = matrix.without_response()
        fitted = design.combine(solution.coefficients[None])[0]
        design, residual = design.shifted(solution.inverse.shift), matrix.dense[-1] - fitted
        if weights is None:
            return cls(design, residual, fitted, 1.0)
        roots = np.sqrt(weights)
        return cls(design.scaled(roots), residual * roots, fitted, roots)


def _rotated(inverse: Covariance, products: np.ndarray) -> np.ndarray:
    """Return V Q for some vectors V and the design's orthonormal columns Q, given their products V X."""
    inner = products @ inverse.factor
    return inner if inverse.diagonal is None else np.hstack([inner, products * np.sqrt(inverse.diagonal)])


@dataclass(frozen=True, eq=False)
class ResetRegression:
    """A `ResetRegression` adds the square and cube of the fitted values to a fit, as lmtest::resettest does.

    The powers are those of the unweighted fitted values, and enter a weighted fit like any other columns.
    Where the design holds a constant, a `centre` near their mean changes nothing but the rounding error.
    """

    solution: Solution
    n: int
    centre: float

    def sums(self, rows: WeightedRows) -> np.ndarray:
        """Return one block's products of the powers with the design and with themselves."""
        powers = self._powers(rows)
        return np.column_stack([rows.design.sums(powers), np.einsum("ij,ij->i", powers, powers)])

    def fit(self, sums: np.ndarray, scan: Scan) -> AuxiliaryFit:
        """Finish the regression from all the blocks' `sums`, with one more pass over the rows."""
        solution = self.solution
        if solution.tss - solution.sse <= _NEGLIGIBLE**2 * solution.tss:
            return AuxiliaryFit()
        slopes = np.array([solution.inverse.solve(products) for products in sums[:, :-1]])

        # Little of the powers may lie outside the design, so that part is taken from the rows.
        def task(matrix: Matrix, weights: np.ndarray | None) -> np.ndarray:
            rows = WeightedRows.of(solution, matrix, weights)
            outside = self._powers(rows) - rows.design.combine(slopes)
            return triangular.reduce_rows(np.vstack([outside, rows.residual]))

        return AuxiliaryFit.of(triangular.merge(scan(task)), np.sqrt(sums[:, -1]) * _NEGLIGIBLE)

    def _powers(self, rows: WeightedRows) -> np.ndarray:
        fitted = (rows.fitted - self.centre) / sqrt(self.solution.tss / self.n or 1.0)
        return reset_powers(fitted) * rows.roots


@dataclass(frozen=True, eq=False)
class VarianceRegression:
    """A `VarianceRegression` regresses the squared residuals on the design, as lmtest::bptest does."""

    solution: Solution
    n: int

    def sums(self, rows: WeightedRows) -> np.ndarray:
        """Return one block's products of the squared residuals, and of a constant, with the design."""
        excess = rows.residual**2 / (self.solution.sse / self.n) - 1
        vectors = np.array([excess, np.ones(len(excess))])
        return np.column_stack([rows.design.sums(vectors), vectors @ excess])

    def fit(self, sums: np.ndarray) -> AuxiliaryFit:
        """Finish the regression from all the blocks' `sums`."""
        excess, ones = _rotated(self.solution.inverse, sums[:, :-1])
        explained, total, df = float(excess @ excess), float(sums[0, -1]), self.solution.rank - 1
        if not df and (outside := self.n - ones @ ones) > _NEGLIGIBLE * self.n:
            # R refuses a lone column, though with a constant beside it there is a trend to test.
            explained, df = explained + float((excess @ ones) ** 2 / outside), 1
        return AuxiliaryFit(explained, total - explained, df)


def curvature_t(solution: Solution, n: int, scan: Scan, columns: np.ndarray) -> np.ndarray:
    """Return about the t value that the square of each of some dense columns would have if it were added.

    A square that adds nothing to its own column, as that of a dummy, gets 0.
    """
    shift = solution.inverse.shift[columns, None]

    def task(matrix: Matrix, weights: np.ndarray | None) -> np.ndarray:
        values = matrix.dense[np.searchsorted(matrix.at, columns)] - shift
        weights = np.ones(len(matrix)) if weights is None else weights
        residual = -matrix.combine(np.append(solution.coefficients, -1)[None])[0]
        squares = values * values
        powers = (np.ones_like(values), values, squares, squares * values, squares**2)
        return np.array([*(power @ weights for power in powers), squares @ (residual * weights)])

    with np.errstate(all="ignore"):
        m0, m1, m2, m3, m4, score = np.asarray(sum(scan(task)))
        curved = m4 - m2**2 / m0 - (m3 - m1 * m2 / m0) ** 2 / (m2 - m1**2 / m0)
        return np.where(curved > _NEGLIGIBLE * m4, score / np.sqrt(curved * solution.sse / n), 0.0)

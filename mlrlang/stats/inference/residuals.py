"""Tests for a curve in the residuals and for unequal spread, from sums that add over blocks of rows."""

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
from mlrlang.stats.special import special

_NEGLIGIBLE = 1e-7
"""R's lm takes a column as aliased when so little of its length is left."""


class Departure(NamedTuple):
    """A test's result, and the `size` of what it found in terms that do not grow with the rows."""

    statistic: float = nan
    p: float = nan
    size: float = nan


@dataclass(frozen=True, eq=False)
class Scaled:
    """A block's shifted design and residuals, each row times the root of its weight."""

    design: Matrix
    residual: np.ndarray
    fitted: np.ndarray
    """The fitted values are not scaled, since their powers must be taken first."""
    roots: np.ndarray | float

    @classmethod
    def of(cls, solution: Solution, matrix: Matrix, weights: np.ndarray | None) -> Scaled:
        """Scale a block of [X y]."""
        design = matrix.without_response()
        fitted = design.combine(solution.coefficients[None])[0]
        design, residual = design.shifted(solution.inverse.shift), matrix.dense[-1] - fitted
        if weights is None:
            return cls(design, residual, fitted, 1.0)
        roots = np.sqrt(weights)
        return cls(design.scaled(roots), residual * roots, fitted, roots)


def effects(inverse: Covariance, products: np.ndarray) -> np.ndarray:
    """V Q for the orthonormal columns Q, from the (m, columns) products V X."""
    inner = products @ inverse.factor
    return inner if inverse.diagonal is None else np.hstack([inner, products * np.sqrt(inverse.diagonal)])


@dataclass(frozen=True, eq=False)
class Reset:
    """Ramsey's test with the square and cube of the fitted values, as lmtest::resettest.

    The powers are those of the unweighted fitted values, and enter a weighted fit like any other columns.
    Where the design holds a constant, a `centre` near their mean changes nothing but the rounding error.
    """

    solution: Solution
    n: int
    centre: float

    def sums(self, rows: Scaled) -> np.ndarray:
        """A block's part of the sums that the test needs."""
        powers = self._powers(rows)
        return np.column_stack([rows.design.sums(powers), np.einsum("ij,ij->i", powers, powers)])

    def test(self, sums: np.ndarray, scan: Scan) -> Departure:
        """The size is the share of the residual variance that the powers take up, beyond chance."""
        solution = self.solution
        if solution.tss - solution.sse <= _NEGLIGIBLE**2 * solution.tss:
            return Departure()
        slopes = np.array([solution.inverse.solve(products) for products in sums[:, :-1]])

        # Little of the powers may lie outside the design, so that part is taken from the rows.
        def task(matrix: Matrix, weights: np.ndarray | None) -> np.ndarray:
            rows = Scaled.of(solution, matrix, weights)
            outside = self._powers(rows) - rows.design.combine(slopes)
            return triangular.reduce_rows(np.vstack([outside, rows.residual]))

        upper = triangular.merge(scan(task))
        _, taken = triangular.from_factor(upper, np.sqrt(sums[:, -1]) * _NEGLIGIBLE)
        df, residual_df = len(taken), self.n - solution.rank - len(taken)
        if not df or residual_df < 1:
            return Departure()
        gain = float(taken @ taken)
        rest = float(upper[:, -1] @ upper[:, -1]) - gain if df < 2 else float(upper[-1, -1]) ** 2
        f = gain / df / (rest / residual_df) if rest > 0 else inf
        return Departure(
            f, float(f_p(f, df, residual_df)), max((gain - df * rest / residual_df) / solution.sse, 0)
        )

    def _powers(self, rows: Scaled) -> np.ndarray:
        fitted = (rows.fitted - self.centre) / sqrt(self.solution.tss / self.n or 1.0)
        squares = fitted * fitted
        return np.array([squares, squares * fitted]) * rows.roots


@dataclass(frozen=True, eq=False)
class BreuschPagan:
    """Koenker's studentised test of the squared residuals on the design, as lmtest::bptest."""

    solution: Solution
    n: int

    def sums(self, rows: Scaled) -> np.ndarray:
        """A block's part of the sums that the test needs."""
        excess = rows.residual**2 / (self.solution.sse / self.n) - 1
        vectors = np.array([excess, np.ones(len(excess))])
        return np.column_stack([rows.design.sums(vectors), vectors @ excess])

    def test(self, sums: np.ndarray) -> Departure:
        """The size is the coefficient of variation of the fitted variances, beyond chance."""
        excess, ones = effects(self.solution.inverse, sums[:, :-1])
        explained, total, df = float(excess @ excess), float(sums[0, -1]), self.solution.rank - 1
        if not df and (outside := self.n - ones @ ones) > _NEGLIGIBLE * self.n:
            # R refuses a lone column, though with a constant beside it there is a trend to test.
            explained, df = explained + float((excess @ ones) ** 2 / outside), 1
        if df < 1 or total < _NEGLIGIBLE**2 * self.n:
            return Departure()
        statistic = self.n * explained / total
        return Departure(
            statistic, float(special("chdtrc")(df, statistic)), sqrt(max(statistic - df, 0) * total) / self.n
        )


def bends(solution: Solution, n: int, scan: Scan, columns: np.ndarray) -> np.ndarray:
    """About the t value that each dense column's square would have, or 0 if that is nothing new."""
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

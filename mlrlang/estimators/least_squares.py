"""This module fits ordinary and weighted least squares."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import nan
from typing import Any

from mlrlang import limits
from mlrlang.design.design import Design
from mlrlang.estimators.base import Estimator, Fit
from mlrlang.estimators.options import Options
from mlrlang.stats.crossproducts import CrossProducts
from mlrlang.stats.figures import fit_figures
from mlrlang.stats.saturated import solve_saturated
from mlrlang.stats.solve import EPSILON, Solution, solve

_WIDE = 1_000
"""With more columns than this, a square matrix of them is worth avoiding where the rows are few."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LeastSquaresFit(Fit):
    """A `LeastSquaresFit` is the fit from which analyses of variance, diagnostics and searches start."""

    tss: float

    @cached_property
    def solution(self) -> Solution:
        """Return the fit as the `Solution` that the routines of `stats` take."""
        assert self.bread is not None
        sse = self.figures["sse"]
        return Solution(self.coefficients, self.kept, self.bread, sse, self.tss, self.exact, self.null_space)

    def classical_f(self, df: int) -> float:
        """Return the F statistic of the analysis of variance."""
        return max(self.tss - self.figures["sse"], 0.0) / df / self.dispersion

    def details(self) -> dict[str, Any]:
        """Put the total sum of squares in the model file."""
        return {"tss": self.tss}


class LeastSquares(Estimator):
    """This estimator fits `method=ols`."""

    def fit(self, design: Design, options: Options) -> Fit:
        """Solve the design's cross-products, or the rows themselves if the columns far outnumber them."""
        spec, n = design.spec, design.rows.n_rows
        if spec.width - spec.largest_group > max(_WIDE, 4 * n) and n * spec.width < limits.SUMMARY_CELLS // 4:
            solution = solve_saturated(design.scan, spec.formula.intercept)
            if solution:
                return _as_fit(design, solution, None)
        return from_cross_products(design, design.gram())

    def fit_from(self, design: Design, options: Options, gram: CrossProducts) -> Fit:
        """Solve the cross-products that are at hand, which spares a pass."""
        return from_cross_products(design, gram)

    def restored(self, common: Mapping[str, Any], details: Mapping[str, Any]) -> Fit:
        """Rebuild a fit from a model file."""
        return LeastSquaresFit(**common, tss=float(details["tss"]))


def from_cross_products(design: Design, gram: CrossProducts) -> LeastSquaresFit:
    """Fit a design whose cross-products are at hand."""
    spec = design.spec
    solution = solve(gram, design.scan, spec.formula.intercept, spec.factor_slices, epsilon=design.epsilon)
    return _as_fit(design, solution, gram)


def _as_fit(design: Design, solution: Solution, gram: CrossProducts | None) -> LeastSquaresFit:
    n, intercept = design.rows.n_rows, design.spec.formula.intercept
    residual_df = n - solution.rank
    return LeastSquaresFit(
        coefficients=solution.coefficients,
        kept=solution.kept,
        null_space=solution.null_space,
        residual_df=residual_df,
        dispersion=solution.sse / residual_df if residual_df > 0 else nan,
        figures=fit_figures(solution.sse, solution.tss, n, solution.rank, intercept, design.log_weights),
        bread=solution.inverse,
        exact=solution.exact,
        rounding=4 * EPSILON * float(gram.norms()[-1]) if gram else 0.0,
        tss=solution.tss,
        gram=gram,
    )


ESTIMATOR = LeastSquares()

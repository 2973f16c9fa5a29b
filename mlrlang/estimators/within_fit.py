"""This module turns a regression among demeaned columns into a `Fit`, for fixed effects and instruments."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from math import nan
from typing import Any

import numpy as np

from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.design.spec import Spec
from mlrlang.errors import MlrError
from mlrlang.estimators import effects
from mlrlang.estimators.base import Fit, Uncertainty
from mlrlang.estimators.effects import FixedEffects
from mlrlang.estimators.least_squares import LeastSquaresFit
from mlrlang.estimators.standard_errors import Sandwich
from mlrlang.estimators.within import Within, within
from mlrlang.result import Grid, Note
from mlrlang.stats import aliasing, triangular
from mlrlang.stats.covariance import Covariance
from mlrlang.stats.crossproducts import cross_products
from mlrlang.stats.estimability import NullSpace, in_rounding_units
from mlrlang.stats.figures import fit_figures
from mlrlang.stats.matrix import Matrix
from mlrlang.stats.sandwich import Scores
from mlrlang.stats.solve import EPSILON
from mlrlang.wording import counted, listed


@dataclass(frozen=True, eq=False)
class Regression:
    """A `Regression` is fitted among the columns of a `Within`. Each regressor is a combination of those."""

    regressors: np.ndarray
    """Each row gives one regressor as a combination of the columns of the `Within`."""
    triangle: triangular.Triangle
    coefficients: np.ndarray
    sse: float

    @classmethod
    def of(
        cls, data: Within, regressors: np.ndarray, response: np.ndarray, order: np.ndarray | None = None
    ) -> Regression:
        """Regress one combination of the columns on others.

        Of collinear ones, the last in `order` is aliased.
        """
        order = np.arange(len(regressors)) if order is None else order
        rows = np.vstack([regressors[order], response]) @ data.upper.T
        noise = aliasing.combined_noise(regressors[order], data.tolerance * data.norms)
        found, rotated = triangular.from_factor(triangular.reduce_rows(rows), noise)
        residual = rows[-1] - found.inverse @ rotated @ rows[:-1]
        back = np.argsort(order)
        triangle = triangular.Triangle(found.kept[back], found.inverse[back], found.null[:, back])
        return cls(regressors, triangle, triangle.inverse @ rotated, float(residual @ residual))

    @property
    def rank(self) -> int:
        """Return the number of regressors that are not aliased."""
        return int(self.triangle.kept.sum())


@dataclass(frozen=True, eq=False, kw_only=True)
class WithinFit(Fit):
    """A `WithinFit` is a linear fit with fixed effects, instruments or both.

    Its own fields serve the covariance and the checks, and a model file keeps none of them.
    """

    data: Within | None = None
    regressors: np.ndarray | None = None
    """The residuals are orthogonal to these combinations of the columns of `data`."""
    residual: np.ndarray | None = None
    """This combination of those columns is the residual."""

    clips_eigenvalues = True

    def linear_predictor(self, matrix: Matrix, block: Block) -> np.ndarray:
        """Predict from the terms and the effects. An unknown level gets the average effect."""
        terms = super().linear_predictor(matrix, block)
        return terms + self.effects.total(matrix) if self.effects else terms

    def estimable_rows(self, matrix: Matrix) -> np.ndarray:
        """Say whether the fit links each row's levels, and its absorbed terms agree with those levels."""
        if not self.effects:
            return super().estimable_rows(matrix)
        estimable = self.effects.linked(matrix)
        if not self.null_space.is_trivial:
            estimable &= super().estimable_rows(self.effects.demeaned(matrix))
        return estimable | (np.min(matrix.keys, axis=0) < 0)

    def leverage(self, matrix: Matrix) -> np.ndarray:
        """Give the leverage of the terms, which leaves out that of the effects."""
        return super().leverage(self.effects.demeaned(matrix) if self.effects else matrix)

    def hat_values(self, matrix: Matrix, weights: np.ndarray | None) -> np.ndarray:
        """Give the diagonal of the hat matrix, with the effects' part added to that of the terms."""
        terms = super().hat_values(matrix, weights)
        return terms + self.effects.hat_values(matrix, weights) if self.effects else terms

    def uncertainty(self, matrix: Matrix, covariance: Covariance | None, df: float) -> Uncertainty:
        """Add the variance of the estimated effects to that of the terms."""
        if not self.effects:
            return super().uncertainty(matrix, covariance, df)
        terms = replace(self, effects=None).uncertainty(self.effects.demeaned(matrix), covariance, df)
        of_effects = self.dispersion * self.effects.leverage(matrix) + self.effects.unknown_variance(matrix)
        return replace(terms, of_mean=terms.of_mean + of_effects)

    def score_reader(self, design: Design) -> Callable[[Block], Scores]:
        """Score the demeaned columns, with the first stage's fitted values for any endogenous ones."""
        read, data, regressors, residual = design.read, self.data, self.regressors, self.residual
        assert data is not None and regressors is not None and residual is not None

        def scores(block: Block) -> Scores:
            matrix, weights = read(block)
            columns = data.columns(block, matrix)
            errors = residual @ columns if weights is None else residual @ columns * weights
            return Scores(Matrix.of(regressors @ columns), errors, weights)

        return scores

    def linearised(self, design: Design, overdispersed: bool = False) -> tuple[Design, Fit]:
        """Return the regression without dummies that has the same coefficients, bread and residuals.

        Its X is demeaned, and holds the first stage's fitted values in place of any endogenous columns.
        """
        data, regressors = self.data, self.regressors
        assert data is not None and regressors is not None and self.residual is not None
        combinations = np.vstack([regressors, self.coefficients @ regressors + self.residual])
        combinations[:, absorbed(data)] = 0  # All that is left of such a column is rounding error.
        gram = cross_products(Matrix.of(combinations @ data.upper.T), None, intercept=False)
        common = {each.name: getattr(self, each.name) for each in fields(Fit)}
        common |= {"effects": None, "gram": replace(gram, n=design.rows.n_rows)}
        fit = LeastSquaresFit(**common, tss=float(gram.cross[-1, -1]))
        return _DemeanedDesign.of(design, data=data, combinations=combinations), fit

    def cluster_corrections(self, design: Design, kind: Sandwich, counts: Sequence[int]) -> list[float]:
        """Follow fixest: every clustering takes the factor of the coarsest, and nested effects are free."""
        residual_df = self.residual_df + effects.nested_parameters(design)
        return [kind.of_clusters(design.rows.n_rows, residual_df, min(counts))] * len(counts)

    def summary_tables(self, spec: Spec) -> Mapping[str, Grid]:
        """Add the table of the effects, which is there for export."""
        return {**self.tables, "absorbed": self.effects.table(spec)} if self.effects else self.tables

    def remarks(self, spec: Spec) -> list[str]:
        """Name the effects under the coefficients."""
        return [effects.described(spec)] if self.effects else []

    def details(self) -> dict[str, Any]:
        """Put the effects in the model file."""
        return {"effects": self.effects and self.effects.plain()}


@dataclass(frozen=True, eq=False, kw_only=True)
class _DemeanedDesign(Design):
    """This design's [X y] is some combinations of the columns that the effects were taken out of."""

    data: Within
    combinations: np.ndarray

    @property
    def read(self) -> Callable[[Block], tuple[Matrix, np.ndarray | None]]:
        as_given, data, combinations = super().read, self.data, self.combinations

        def read(block: Block) -> tuple[Matrix, np.ndarray | None]:
            matrix, weights = as_given(block)
            return Matrix.of(combinations @ data.columns(block, matrix)), weights

        return read


def regression_fit(design: Design, data: Within, found: Regression, residual: np.ndarray) -> WithinFit:
    """Return as much of a fit as a covariance needs. Its errors are the combination `residual`."""
    n, kept, width = design.rows.n_rows, found.triangle.kept, len(found.coefficients)
    residual_df = n - found.rank - effects.absorbed_parameters(design.spec)
    if residual_df <= 0 and design.spec.keys:
        message = f"the fixed effects and the terms take all the degrees of freedom of {counted(n, 'row')}"
        raise MlrError("absorbed", message, "leave out an effect or some terms, or use a coarser key")
    sse, scale = float(np.sum((data.upper @ residual) ** 2)), float(np.abs(residual) @ data.norms)
    exact = residual_df == 0 or np.sqrt(sse) <= 100 * EPSILON * scale
    sse = 0.0 if exact else sse

    lengths, norms = np.abs(found.regressors) @ data.lengths, np.abs(found.regressors) @ data.norms
    null = found.triangle.null[found.triangle.null[:, norms > 0].any(axis=1)]
    null = in_rounding_units(null, lengths, norms, data.total_weight, data.tolerance)
    return WithinFit(
        coefficients=found.coefficients,
        kept=kept,
        null_space=NullSpace(np.zeros(width), null, norms == 0),
        residual_df=residual_df,
        dispersion=sse / residual_df if residual_df else nan,
        figures={"sse": sse},
        bread=Covariance(np.zeros(width), found.triangle.inverse),
        exact=bool(exact),
        rounding=4 * EPSILON * scale,
        data=data,
        regressors=found.regressors,
        residual=residual,
    )


def model_fit(design: Design, data: Within, found: Regression, columns: np.ndarray) -> WithinFit:
    """Return the whole fit, with figures and effects, of a design whose X is these `columns` of `data`."""
    spec, n = design.spec, design.rows.n_rows
    residual = np.zeros(len(data.norms))
    residual[columns], residual[-1] = -found.coefficients, 1
    fit = regression_fit(design, data, found, residual)
    sse, within_tss = fit.figures["sse"], float(np.sum(data.upper[:, -1] ** 2))
    has_constant = spec.formula.intercept or bool(spec.keys)
    tss = data.tss if has_constant else within_tss
    figures = fit_figures(sse, tss, n, n - fit.residual_df, has_constant, design.log_weights)
    if not spec.keys:
        return replace(fit, figures=figures)
    estimates = [residual @ effect for effect in data.explained]
    explained = [effect[columns] for effect in data.explained]
    return replace(
        fit,
        figures={**figures, "within_r2": 1 - sse / within_tss, "singletons": design.singletons},
        effects=FixedEffects.of(spec, estimates, explained, data.level_weights, data.free),
        notes=[*effects.singleton_notes(design), *_aliased_notes(spec, fit.kept, absorbed(data)[columns])],
    )


def absorbed(data: Within) -> np.ndarray:
    """Say whether the effects explain all of each column, though it is not zero."""
    return ~data.upper.any(axis=0) & (data.norms > 0)


def require_variation(spec: Spec, data: Within) -> None:
    """Refuse a design in which the effects leave nothing of the response."""
    if not data.upper[:, -1].any():
        keys = listed(map(str, spec.formula.fixed))
        message = f"the fixed effects of {keys} explain all of the response, which leaves nothing to fit"
        hint = f"{spec.formula.response} must vary within their levels: use a coarser key, or none"
        raise MlrError("absorbed", message, hint, spec.formula.fixed[0].span)


def _aliased_notes(spec: Spec, kept: np.ndarray, absorbed: np.ndarray) -> Iterator[Note]:
    for lost, holders in ((absorbed, "fixed effects"), (~kept & ~absorbed, "fixed effects and other terms")):
        if lost.any():
            which = listed((spec.names[at] for at in np.flatnonzero(lost)), total=int(lost.sum()))
            yield Note(
                "aliased", f"No estimate for {which}: the {holders} already hold the same information."
            )


def within_regression(
    design: Design, wanted: np.ndarray | None = None, free: Sequence[np.ndarray] = ()
) -> WithinFit:
    """Regress the demeaned response on the demeaned columns: all of them, or those that are `wanted`.

    For `free`, see `within`.
    """
    width = design.spec.width
    data = within(design, lambda _, matrix: matrix.spread(), width + 1, free)
    require_variation(design.spec, data)
    each = np.eye(width + 1) if wanted is None else np.diag(np.append(wanted, 1.0))
    return model_fit(design, data, Regression.of(data, each[:-1], each[-1]), np.arange(width))

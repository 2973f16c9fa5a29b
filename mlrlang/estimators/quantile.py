"""This module fits the median, or any other quantile, of the response given the terms."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import nan
from typing import Any

import numpy as np

from mlrlang.design.design import Design
from mlrlang.estimators.base import Estimator, Fit
from mlrlang.estimators.family import Family
from mlrlang.estimators.iteration import converging
from mlrlang.estimators.options import Options
from mlrlang.estimators.resistant import ResistantFit, bread_and_middle, orthonormal, responses
from mlrlang.result import Note
from mlrlang.stats.covariance import Covariance
from mlrlang.stats.resistant import quantile
from mlrlang.stats.resistant.orthonormal import Orthonormal
from mlrlang.wording import counted

MEDIAN = 0.5
_MOST_GUESSED = 0.2
"""If a larger share of the rows than this has no estimate of its density, there are no standard errors."""
_FEW_BEYOND = 5
"""With fewer rows a coefficient beyond the quantile, its errors cannot be trusted."""


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantileFit(ResistantFit):
    """A `QuantileFit` holds the coefficients that minimise the check loss at one quantile."""

    weight_power = 1.0
    sparsity: float
    """This is the inverse of the rows' mean density at the quantile.

    The bread's weights were scaled by it.
    """

    def psi(self, residuals: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
        """Return each row's score, which depends only on the side of the fit that the row lies on."""
        return (self.figures["tau"] - (residuals * weights < -self.rounding)) * weights * self.sparsity

    def row_interval(
        self, linear: np.ndarray, of_mean: np.ndarray, of_row: np.ndarray, critical: np.ndarray, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give NaNs, since one quantile says nothing of how far a new row may lie from it."""
        return np.full(len(linear), nan), np.full(len(linear), nan)


class QuantileRegression(Estimator):
    """This estimator fits `method=quantile`."""

    def family_under(self, options: Options) -> Family:
        """Name the fitted quantile in the family, so that predictions are scored by its check loss."""
        tau = float(options.setting("tau"))
        return replace(self.family, centre="median" if tau == MEDIAN else f"{tau:g} quantile", tau=tau)

    def restored(self, common: Mapping[str, Any], details: Mapping[str, Any]) -> Fit:
        """Rebuild a fit from a model file, which needs no scores."""
        return QuantileFit(**common, sparsity=nan)

    def fit(self, design: Design, options: Options) -> Fit:
        """Minimise the check loss, and estimate the errors as Hendricks and Koenker do."""
        tau, n = float(options.setting("tau")), design.rows.n_rows
        h = quantile.bandwidth(tau, n)
        with converging(options):
            problem, start = orthonormal(design, options, QuantileFit.weight_power)
            found, below, above = quantile.estimate(problem, (tau, tau - h, tau + h))
            errors = _Errors.of(problem, tau, h, above.coefficients - below.coefficients, found.unit)
            loss = float(quantile.check_loss(problem.residuals(found.coefficients), tau).sum())
        null_loss, weight = _null_loss(design, tau)
        return QuantileFit(
            coefficients=problem.coefficients(found.coefficients, 1e-4 * quantile.ZERO * found.unit),
            kept=start.kept,
            null_space=start.null_space,
            residual_df=n - start.rank,
            dispersion=tau * (1 - tau) * errors.sparsity**2,
            figures={
                "tau": tau,
                "check_loss": loss / weight,
                "pseudo_r2": max(1 - loss / null_loss, 0.0) if null_loss else nan,
            },
            bread=errors.bread,
            rounding=quantile.ZERO * found.unit,
            notes=_notes(found.unique, errors, tau, n / start.rank),
            middle=errors.middle,
            sparsity=errors.sparsity,
        )


@dataclass(frozen=True, eq=False)
class _Errors:
    """This holds the sandwich of a regression quantile, if it has one."""

    bread: Covariance | None
    middle: np.ndarray | None
    sparsity: float
    guessed: int
    """So many rows were given the mean density, since some coefficient rests on them alone."""

    @classmethod
    def of(cls, problem: Orthonormal, tau: float, h: float, spread: np.ndarray, unit: float) -> _Errors:
        """Estimate the sandwich from `spread`, the difference between the fits at `tau + h` and `tau - h`."""

        def task(q: np.ndarray, _: np.ndarray) -> tuple:
            densities = quantile.densities(spread @ q, h, unit)
            unknown = q[:, densities == 0]
            return (q * densities) @ q.T, densities.sum(), unknown @ unknown.T, unknown.shape[1]

        hessian, density, of_unknown, unknown = problem.summed(task)
        sparsity = (problem.n - unknown) / density if density else unit
        meat = tau * (1 - tau) * sparsity**2 * problem.gram
        bread, middle = bread_and_middle(problem, sparsity * hessian, meat)
        if bread is not None or unknown > _MOST_GUESSED * problem.n:
            return cls(bread, middle, sparsity, 0)
        bread, middle = bread_and_middle(problem, sparsity * hessian + of_unknown, meat)
        return cls(bread, middle, sparsity, unknown)


def _null_loss(design: Design, tau: float) -> tuple[float, float]:
    """Return the check loss of the intercept alone, if there is one, and the rows' total weight."""
    y, weights = responses(design)
    if design.spec.formula.intercept:
        y = y - np.quantile(y, tau, method="inverted_cdf", weights=weights)
    losses = quantile.check_loss(y, tau)
    if weights is None:
        return float(losses.sum()), len(y)
    return float(weights @ losses), float(weights.sum())


def _notes(unique: bool, errors: _Errors, tau: float, rows_a_coefficient: float) -> list[Note]:
    notes = []
    if not unique:
        message = "Other estimates fit exactly as well, as any value between two middle rows is a median."
        notes.append(Note("not-unique", f"{message} These lie among them."))
    if errors.bread is None:
        message = "The quantiles either side coincide, as with many ties or few rows beyond them"
        hint = "for counts or ratings, use method=poisson or method=ols"
        notes.append(Note("undefined", f"{message}, so there are no standard errors.", hint))
    elif errors.guessed:
        message = (
            f"For {counted(errors.guessed, 'row')}, as in a rare level, the errors take the usual spread."
        )
        notes.append(Note("rare-levels", message, "merge rare levels with lump()"))
    elif tau != MEDIAN and min(tau, 1 - tau) * rows_a_coefficient < _FEW_BEYOND:
        message = f"Few rows lie beyond the {tau:g} quantile, so its standard errors are rough."
        notes.append(Note("extreme-quantile", message, "use a tau nearer 0.5, or fewer terms"))
    return notes


ESTIMATOR = QuantileRegression()

"""This module fits robust regression by the MM estimate, which gives wild rows no weight."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mlrlang.design.design import Design
from mlrlang.estimators.base import Estimator, Fit
from mlrlang.estimators.family import GAUSSIAN
from mlrlang.estimators.glm import bad_response
from mlrlang.estimators.iteration import converging
from mlrlang.estimators.options import Options
from mlrlang.estimators.resistant import ResistantFit, bread_and_middle, orthonormal, responses
from mlrlang.result import Note
from mlrlang.stats.resistant import mm
from mlrlang.wording import counted

WEIGHED_DOWN = 0.1
"""A row with a smaller robustness weight, 3.9 scales or more from the fit, counts as an outlier."""


@dataclass(frozen=True, eq=False, kw_only=True)
class RobustFit(ResistantFit):
    """A `RobustFit` is an MM estimate. Its dispersion is the square of the robust scale."""

    weight_power = 0.5

    def robustness(self, weighted_residuals: np.ndarray) -> np.ndarray:
        """Give the robustness weights of rows with these residuals, each times the root of its weight."""
        return robustness(weighted_residuals, self.figures["sigma"], self.rounding)

    def psi(self, residuals: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
        """Return each residual times its row's prior weight and robustness weight."""
        return residuals * weights * self.robustness(residuals * np.sqrt(weights))


def robustness(residuals: np.ndarray, scale: float, rounding: float) -> np.ndarray:
    """Give the bisquare weights. At a scale of 0, only the rows that are fitted exactly have any."""
    return mm.weight(residuals / scale) if scale else 1.0 * (np.abs(residuals) <= rounding)


class Robust(Estimator):
    """This estimator fits `method=robust`."""

    family = replace(GAUSSIAN, centre="typical value")

    def fit(self, design: Design, options: Options) -> Fit:
        """Find the MM estimate and its covariance."""
        y, weights = responses(design)
        with converging(options):
            problem, start = orthonormal(design, options, RobustFit.weight_power)
            _require_many_values(design, y)
            found = mm.estimate(problem)
            bread, middle = None, None
            if found.scale:
                bread, middle = bread_and_middle(problem, *mm.sandwich(problem, found))
            residuals = problem.residuals(found.coefficients)
        kept_weight = robustness(residuals, found.scale, found.rounding)
        outliers, residual_df = int(np.count_nonzero(kept_weight < WEIGHED_DOWN)), problem.n - start.rank

        weights = kept_weight if weights is None else kept_weight * weights
        intercept = design.spec.formula.intercept
        centre = np.average(y, weights=weights) if intercept else 0.0
        r2 = mm.r_squared(float(weights @ (y - centre) ** 2), float(kept_weight @ residuals**2))
        if start.rank == intercept:
            r2 = 0.0
        return RobustFit(
            coefficients=problem.coefficients(found.coefficients, found.rounding / 100),
            kept=start.kept,
            null_space=start.null_space,
            residual_df=residual_df,
            dispersion=found.scale**2,
            figures={"sigma": found.scale, "robust_r2": r2, "weighed_down": outliers},
            bread=bread,
            rounding=found.rounding,
            notes=_notes(found.scale, bread is not None, outliers, problem.n),
            middle=middle,
        )


def _require_many_values(design: Design, y: np.ndarray) -> None:
    """Refuse a response of two values. Many fits then have a scale of 0, and nothing chooses among them."""
    low, high = y.min(), y.max()
    if low < high and ((y == low) | (y == high)).all():
        message = (
            f"{design.spec.formula.response} has only two values, so method=robust is not defined: it would "
            "fit half the rows exactly, in any of several ways, and take the others for outliers"
        )
        raise bad_response(design, message, "for yes or no, use method=logistic")


def _notes(scale: float, has_errors: bool, outliers: int, n: int) -> list[Note]:
    if not scale:
        message = f"The fit passes exactly through {n - outliers:,} of {n:,} rows and ignores any others."
        hint = "for a response with many ties, such as zeros, use method=poisson or method=ols"
        return [Note("exact-fit", f"{message} Its scale is 0, so there are no tests.", hint)]
    notes = []
    if not has_errors:
        message = (
            "The rows that kept any weight leave some coefficient free, so there are no standard errors."
        )
        notes.append(Note("undefined", message, "merge rare levels with lump(), or use fewer terms"))
    if outliers:
        message = f"The fit all but ignores {counted(outliers, 'row')} of {n:,}, far from the rest."
        notes.append(Note("weighed-down", message, "to list them: outliers"))
    return notes


ESTIMATOR = Robust()

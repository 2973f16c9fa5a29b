"""This module fits the lasso, ridge regression and the elastic net, and tunes their penalty."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import nan, sqrt
from typing import Any

import numpy as np

from mlrlang import limits
from mlrlang.design.design import Design
from mlrlang.design.spec import Spec
from mlrlang.errors import MlrError, did_you_mean
from mlrlang.estimators.base import Estimator, Fit
from mlrlang.estimators.options import Options
from mlrlang.estimators.tuning import TunedFit, tune
from mlrlang.expressions.holdout import FoldAssignment, assign_folds, choose_holdout
from mlrlang.formula import parse_formula
from mlrlang.result import Grid, Note
from mlrlang.stats.convergence import NotConverged
from mlrlang.stats.distributions import t_critical
from mlrlang.stats.estimability import NullSpace
from mlrlang.stats.penalised.problem import ColumnRoles
from mlrlang.wording import counted, listed

_MIXES = {"lasso": 1.0, "ridge": 0.0}
_QUANTILES = 400
"""A model keeps at most this many quantiles of the held-out errors, for its intervals."""
_TRACED = 6
"""`plot path` follows this many coefficients."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PenalisedFit(Fit):
    """A `PenalisedFit` has shrunk coefficients, so it has no tests.

    Its intervals come from held-out errors.
    """

    coverages: np.ndarray
    margins: np.ndarray
    """Intervals of these half-widths cover the shares `coverages` of the held-out rows, at a weight of 1."""
    tuning: str
    """This sentence says how the penalty was chosen."""
    traced: np.ndarray
    traces: np.ndarray
    """Each row holds the standardised coefficient of one of the columns `traced`, along the path."""

    def row_interval(
        self, linear: np.ndarray, of_mean: np.ndarray, of_row: np.ndarray, critical: np.ndarray, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Use a quantile of the absolute held-out errors. Past the largest, widen as a normal's would."""
        margin = nan
        if len(self.margins):
            margin = float(np.interp(level, self.coverages, self.margins))
            margin *= max(t_critical(level, np.inf) / t_critical(float(self.coverages[-1]), np.inf), 1)
        margins = margin * np.sqrt(of_row / self.dispersion) if self.dispersion else margin
        return linear - margins, linear + margins

    def remarks(self, spec: Spec) -> list[str]:
        """Say how the penalty was chosen, and why there are no tests."""
        return [self.tuning, "Shrunk estimates have no tests. For the error on new rows: validate."]

    def details(self) -> dict[str, Any]:
        """Put what the intervals and `plot path` need in the model file."""
        return {name: getattr(self, name) for name in ("coverages", "margins", "tuning", "traced", "traces")}


class Penalised(Estimator):
    """This estimator fits `method=lasso`, `ridge` and `elastic`."""

    def prepare(self, design: Design, options: Options) -> Design:
        """Give every level an indicator, so that no choice of reference changes the fit."""
        spec, n = replace(design.spec, every_level=True), design.rows.n_rows
        if any(variable.levels is not None for variable in spec.used):
            spec = spec.recoded(spec.formula.terms)
        if min(spec.width, n) * spec.width > limits.PENALISED_CELLS:
            widest = max(spec.terms, key=lambda term: term.width)
            message = (
                f"{spec.width:,} columns on {counted(n, 'row')} are too many for method={options.method}"
            )
            hint = f"use fewer terms, or merge rare levels with lump(); the widest term is {widest.term}"
            raise MlrError("limit", message, hint, widest.term.span)
        return replace(design, spec=spec)

    def fit(self, design: Design, options: Options) -> Fit:
        """Follow the path on all the rows and in each fold, and solve exactly at the chosen penalty."""
        spec, n = design.spec, design.rows.n_rows
        mix = _MIXES[options.method] if options.method in _MIXES else options.setting("mix")
        wanted = options.setting("lambda")
        folds, first = _folds(design, options), 0 if spec.formula.intercept else 1
        with_ones = replace(spec, formula=replace(spec.formula, intercept=True))
        roles = _roles(with_ones, spec.formula.intercept, options.setting("keep"))
        try:
            found = tune(replace(design, spec=with_ones), folds, roles, mix, wanted)
        except NotConverged:
            hint = "give a larger lambda=, or use method=elastic, which suits columns that are nearly alike"
            raise MlrError("no-convergence", f"method={options.method} did not converge", hint) from None

        errors, nonzero = np.sort(abs(found.errors)), int(np.count_nonzero(found.coefficients[1:]))
        figures = {"lambda": found.penalty, "nonzero": nonzero}
        if options.method == "elastic":
            figures["mix"] = mix
        figures |= {"r2": 1 - found.sse / found.tss if found.tss else nan, "rmse": sqrt(found.sse / n)}
        along = np.count_nonzero(found.path, axis=1) + len(roles.unpenalised)
        table = {"lambda": found.grid, "nonzero": along, "cv_rmse": found.cv_rmse}
        traced = _largest_columns(found)
        places = np.unique(np.linspace(0, len(errors) - 1, min(len(errors), _QUANTILES)).round()).astype(int)
        return PenalisedFit(
            coefficients=found.coefficients[first:],
            kept=np.ones(spec.width, bool),
            null_space=NullSpace.none(spec.width),
            residual_df=max(n - nonzero - spec.formula.intercept, 0),
            dispersion=float(np.mean(errors**2)) if len(errors) else nan,
            figures=figures,
            notes=_notes(found, mix, spec.width > n) if isinstance(wanted, str) else (),
            tables={"path": Grid(table, "The path of the penalty", shown=False)},
            coverages=(places + 1) / (len(errors) + 1),
            margins=errors[places],
            tuning=_tuning_sentence(wanted, folds),
            traced=np.flatnonzero(roles.penalised)[traced] - first,
            traces=found.path[:, traced].T,
        )

    def restored(self, common: Mapping[str, Any], details: Mapping[str, Any]) -> Fit:
        """Rebuild a fit from a model file."""
        coverages, margins = np.array([details["coverages"], details["margins"]], float)
        path = common["tables"]["path"].columns
        penalties = np.array([*path["lambda"], common["figures"]["lambda"]])
        if set(path) != {"lambda", "nonzero", "cv_rmse"} or not (penalties > 0).all():
            raise ValueError("its path of penalties cannot be")
        traced = np.arange(len(common["kept"]))[np.array([*map(int, details["traced"])], np.intp)]
        traces = np.array(details["traces"], float).reshape(len(traced), len(path["lambda"]))
        return PenalisedFit(
            **common,
            coverages=coverages,
            margins=margins,
            tuning=str(details["tuning"]),
            traced=traced,
            traces=traces,
        )


def _largest_columns(found: TunedFit) -> np.ndarray:
    """Pick the columns of the path that are largest at the chosen penalty, and then at the smallest one."""
    nearest = np.argmin(abs(np.log(found.grid / found.penalty)))
    sizes = abs(found.path[nearest]) + 1e-6 * abs(found.path[-1])
    return np.argsort(-sizes, kind="stable")[: min(_TRACED, np.count_nonzero(sizes))]


def _folds(design: Design, options: Options) -> FoldAssignment:
    """Assign the rows to the folds that tune the penalty, as `validate` would."""
    rows = design.rows
    holdout = choose_holdout(rows, design.spec.variables, options.cluster)
    folds = assign_folds(rows, holdout, options.setting("folds"), options.setting("seed"))
    if not folds.count and isinstance(options.setting("lambda"), str):
        message = (
            f"{counted(holdout.count(rows), holdout.noun)} cannot be parted into folds to tune the penalty"
        )
        raise MlrError("no-rows", message, "give the penalty yourself, as in lambda=0.1")
    return folds


def _roles(spec: Spec, intercept: bool, keep: str | None) -> ColumnRoles:
    """Mark the columns to standardise, and those to penalise.

    Mere indicators are not standardised, and the terms to `keep` have no penalty.
    """
    places = {frozenset(term.term.expressions): at for term, at in zip(spec.terms, spec.slices, strict=True)}
    numeric = [any(variable.levels is None for variable in term.variables) for term in spec.terms]
    standardised = np.repeat([False, *numeric], [1, *(term.width for term in spec.terms)])
    penalised = np.arange(spec.width) > 0
    for term in parse_formula(keep).terms if keep else ():
        if (parts := frozenset(term.expressions)) not in places:
            hint = f"its terms are {listed(spec.formula.terms, 8)}"
            hint = did_you_mean(str(term), map(str, spec.formula.terms)) or hint
            raise MlrError("unknown-term", f"{term} is not in the formula, so it cannot be kept", hint)
        penalised[places[parts]] = False
    return ColumnRoles(intercept, standardised, penalised)


def _tuning_sentence(wanted: str | float, folds: FoldAssignment) -> str:
    holdout = folds.holdout
    units = {"rows": "", "groups": f" of whole groups by {holdout.by}", "time": " in time order"}
    where = counted(folds.count, "fold") + units[holdout.kind]
    if wanted == "min":
        return f"Lambda has the least error in {where}."
    if wanted == "1se":
        return f"Lambda is the largest within a standard error of the best in {where}."
    return "Lambda was given."


def _notes(found: TunedFit, mix: float, wide: bool) -> list[Note]:
    """Return a note if the tuned penalty lies at either end of those that were tried."""
    if not found.path.any():
        return []
    if found.penalty == found.grid[0]:
        message = (
            "The largest penalty was chosen: the terms predict held-out rows little better than none do."
        )
        return [Note("no-signal", message)]
    if found.penalty == found.grid[-1]:
        hint = "to fit without one: update . ~ . method=ols"
        if wide:
            hint = "a smaller lambda= may do better still" if mix else "try method=lasso"
        return [Note("least-penalty", "The smallest penalty that was tried is the best.", hint)]
    return []


ESTIMATOR = Penalised()

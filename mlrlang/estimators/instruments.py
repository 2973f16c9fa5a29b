"""This module fits two-stage least squares, `y ~ x | d ~ z`, with any fixed effects, as fixest does."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, isfinite, nan
from typing import NamedTuple

import numpy as np

from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.digits import significant
from mlrlang.errors import MlrError
from mlrlang.estimators.base import Fit
from mlrlang.estimators.fixed_effects import FixedEffectsEstimator
from mlrlang.estimators.options import Options
from mlrlang.estimators.vcov import Vcov, vcov
from mlrlang.estimators.within import Within, within
from mlrlang.estimators.within_fit import (
    Regression,
    WithinFit,
    absorbed,
    model_fit,
    regression_fit,
    require_variation,
)
from mlrlang.result import Grid, Note
from mlrlang.stats.anderson_rubin import accepted
from mlrlang.stats.covariance import selecting
from mlrlang.stats.distributions import f_p
from mlrlang.stats.matrix import Matrix
from mlrlang.stats.special import special
from mlrlang.wording import counted, listed

WEAK_F = 10
"""By Staiger and Stock's rule of thumb, instruments are weak if the first stage's F is below this."""


class _ReducedForm(NamedTuple):
    """This holds the regression of some response on all the instruments, with the model's kind of errors."""

    slopes: np.ndarray
    """These are the coefficients of the excluded instruments."""
    errors: Vcov
    exact: bool


@dataclass(frozen=True, eq=False)
class _Stages:
    """This holds the columns of both stages, with any effects taken out.

    They come in this order: the exogenous, the excluded instruments, the endogenous, and y. A regressor or a
    response is given as a combination of them.
    """

    design: Design
    data: Within
    names: list[str]
    exogenous: int
    """This is the number of exogenous columns."""
    instruments: int
    """This is the number of columns of the first stage, the exogenous ones included."""

    @classmethod
    def of(cls, design: Design) -> _Stages:
        spec, first = design.spec, design.spec.first_stage
        shared = set(spec.names) & set(first.names)
        from_first = np.argsort([name not in shared for name in first.names], kind="stable")
        from_second = np.flatnonzero([*(name not in shared for name in spec.names), True])
        names = [*(first.names[at] for at in from_first), *(spec.names[at] for at in from_second[:-1])]

        def read(block: Block, matrix: Matrix) -> np.ndarray:
            instruments = first.assemble(first.encode(block), len(block))
            return np.vstack([instruments.spread(from_first), matrix.spread(from_second)])

        return cls(design, within(design, read, len(names) + 1), names, len(shared), first.width)

    @cached_property
    def unit(self) -> np.ndarray:
        """Return the combinations that each pick one column, which make the identity matrix."""
        return np.eye(len(self.names) + 1)

    @cached_property
    def columns(self) -> np.ndarray:
        """Return the place of each column of X among these columns."""
        places = {name: at for at, name in enumerate(self.names)}
        return np.array([places[name] for name in self.design.spec.names])

    @property
    def endogenous(self) -> range:
        return range(self.instruments, len(self.names))

    def on_instruments(self, response: np.ndarray) -> Regression:
        return Regression.of(self.data, self.unit[: self.instruments], response)

    @cached_property
    def first(self) -> list[Regression]:
        """Return the first stage of each endogenous column."""
        return [self.on_instruments(self.unit[at]) for at in self.endogenous]

    @cached_property
    def excluded(self) -> np.ndarray:
        """Return the places of the excluded instruments that add something to the exogenous columns."""
        kept = self.on_instruments(self.unit[-1]).triangle.kept
        return self.exogenous + np.flatnonzero(kept[self.exogenous :])

    @cached_property
    def fitted(self) -> np.ndarray:
        """Return `unit`, with the endogenous columns replaced by their first stage's fitted values."""
        fitted = self.unit.copy()
        for at, stage in zip(self.endogenous, self.first, strict=True):
            fitted[at] = stage.coefficients @ stage.regressors
        return fitted

    def on_terms(self, columns: np.ndarray) -> Regression:
        """Regress y on X, whose columns are given by `unit` or `fitted`.

        Of collinear columns, an endogenous one is aliased first.
        """
        return Regression.of(self.data, columns[self.columns], self.unit[-1], np.argsort(self.columns))

    def reduced_form(self, response: np.ndarray, options: Options) -> _ReducedForm:
        """Regress a response on all the instruments, under the model's kind of errors."""
        found = self.on_instruments(response)
        fit = regression_fit(self.design, self.data, found, response - found.coefficients @ found.regressors)
        errors = vcov(fit, self.design, options)
        assert errors is not None
        return _ReducedForm(found.coefficients[self.excluded], errors, fit.exact)


class TwoStage(FixedEffectsEstimator):
    """This estimator fits a formula with instruments."""

    def fit(self, design: Design, options: Options) -> Fit:
        """Regress y on the first stage's fitted values, and test the instruments."""
        stages = _Stages.of(design)
        if design.spec.keys:
            require_variation(design.spec, stages.data)
        second = stages.on_terms(stages.fitted)
        _require_identification(stages, second)
        fit = model_fit(design, stages.data, second, stages.columns)
        if options.along_time and (errors := vcov(fit, design, options)):
            options = replace(options, lags=errors.lags)

        first = [stages.reduced_form(stages.unit[at], options) for at in stages.endogenous]
        strength = _first_stage_table(stages, first)
        figures = {**_likelihood_free(stages, fit), **_hausman(stages, fit), **_sargan(stages, fit)}
        notes = [*fit.notes, *_idle_instruments(stages)]
        intervals = None
        if len(first) == 1:
            intervals = _anderson_rubin(stages, fit, first[0], options)
            ends = (intervals[0][0], intervals[-1][1]) if intervals else (nan, nan)
            figures |= {"ar_lower": ends[0], "ar_upper": ends[1]}
        notes += _doubts(stages, strength, intervals)
        if options.se != "classical":
            strength = replace(strength, footer="Hausman's and Sargan's tests assume classical errors.")
        return replace(fit, figures=figures, notes=notes, tables={"first_stage": strength})


def _require_identification(stages: _Stages, second: Regression) -> None:
    """Refuse a model whose instruments do not determine every endogenous coefficient, and say why not."""
    formula, endogenous = stages.design.spec.formula, stages.columns >= stages.instruments
    span, plain = formula.endogenous[0].span, stages.on_terms(stages.unit)
    if not endogenous.any():
        message = "every endogenous column is among the instruments, so nothing is instrumented"
        raise MlrError("formula", message, "write: y ~ x | endogenous ~ instruments", span)
    if len(lost := stages.columns[endogenous & ~plain.triangle.kept]):
        cause = "the fixed effects" if absorbed(stages.data)[lost[0]] else "the other terms"
        message = f"nothing is left of {stages.names[lost[0]]} to instrument: {cause} explain all of it"
        raise MlrError("absorbed", message, "an endogenous term must vary apart from the rest", span)
    wanted, usable = len(stages.endogenous), len(stages.excluded)
    if usable < wanted:
        message = (
            f"too few instruments: {counted(usable, 'usable one')} for "
            f"{counted(wanted, 'endogenous column')} ({listed(stages.names[stages.instruments :])})"
        )
        causes = "".join(f". {note.message[:-1]}" for note in _idle_instruments(stages))
        hint = f"each endogenous column needs an instrument of its own, after the last ~{causes}"
        raise MlrError("too-few-instruments", message, hint, formula.instruments[0].span)
    if len(lost := stages.columns[endogenous & ~second.triangle.kept]):
        message = f"the instruments say nothing about {stages.names[lost[0]]} that the other terms do not"
        raise MlrError("too-few-instruments", message, "add an instrument that is related to it", span)


def _idle_instruments(stages: _Stages) -> Iterator[Note]:
    idle = np.setdiff1d(np.arange(stages.exogenous, stages.instruments), stages.excluded)
    if len(idle):
        others = "the fixed effects and other columns" if stages.design.spec.keys else "other columns"
        which = listed((stages.names[at] for at in idle), total=len(idle))
        yield Note("idle-instrument", f"No use as an instrument: {which}, which {others} already determine.")


def _first_stage_table(stages: _Stages, first: list[_ReducedForm]) -> Grid:
    tested, rows = selecting(stages.excluded, stages.instruments), []
    for at, (slopes, errors, exact) in zip(stages.endogenous, first, strict=True):
        f = inf if exact else errors.covariance.wald(tested, slopes)
        rows.append({"term": stages.names[at], "f": f, "p": float(f_p(f, len(slopes), errors.df))})
    return Grid.of_rows(("term", "f", "p"), rows, "First stage: the test of the instruments")


def _likelihood_free(stages: _Stages, fit: WithinFit) -> dict[str, float]:
    """Return the figures of a two-stage fit, which maximises no likelihood and may have an R² below 0."""
    figures = {name: value for name, value in fit.figures.items() if name not in ("loglik", "aic", "bic")}
    spec, data = stages.design.spec, stages.data
    has_constant = spec.formula.intercept or bool(spec.keys)
    tss = data.tss if has_constant else data.norms[-1] ** 2
    if tss > 0 and fit.residual_df:
        unexplained, n = figures["sse"] / tss, stages.design.rows.n_rows
        figures |= {"r2": 1 - unexplained, "adj_r2": 1 - unexplained * (n - has_constant) / fit.residual_df}
    return figures


def _hausman(stages: _Stages, fit: WithinFit) -> dict[str, float]:
    """Test by Wu and Hausman's F whether the first stage's fitted values add to plain least squares."""
    plain, df = stages.on_terms(stages.unit), len(stages.endogenous)
    regressors = np.vstack([plain.regressors, stages.fitted[stages.endogenous]])
    wider = Regression.of(stages.data, regressors, stages.unit[-1])
    if fit.exact or wider.rank < plain.rank + df or fit.residual_df <= df or not wider.sse:
        return {"hausman_p": nan}
    f = max(plain.sse - wider.sse, 0) / df / (wider.sse / (fit.residual_df - df))
    return {"hausman_p": float(f_p(f, df, fit.residual_df - df))}


def _sargan(stages: _Stages, fit: WithinFit) -> dict[str, float]:
    """Test by Sargan's statistic whether the instruments explain the residuals. It needs one to spare."""
    spare = len(stages.excluded) - len(stages.endogenous)
    if not spare or fit.exact or fit.residual is None:
        return {"sargan_p": nan}
    explained = max(1 - stages.on_instruments(fit.residual).sse / fit.figures["sse"], 0)
    return {"sargan_p": float(special("chdtrc")(spare, stages.design.rows.n_rows * explained))}


def _anderson_rubin(
    stages: _Stages, fit: WithinFit, first: _ReducedForm, options: Options
) -> list[tuple[float, float]] | None:
    """Return the values b of the one endogenous coefficient for which the instruments do not explain y - b d.

    They come as intervals, of which there may be none. None means that the test cannot be made.
    """
    if fit.exact:
        return None
    column = int(np.argmax(stages.columns))
    estimate, endogenous = fit.coefficients[column], stages.unit[stages.instruments]
    scale = np.sqrt(fit.own_covariance().variances()[column])
    rest = stages.unit[-1] - estimate * endogenous
    at_estimate, both = (stages.reduced_form(y, options) for y in (rest, rest + scale * endogenous))
    tested, forms = selecting(stages.excluded, stages.instruments), (at_estimate, first, both)
    of_rest, of_first, of_both = (form.errors.covariance.of(tested) for form in forms)
    # A covariance that had to be repaired, or that is singular, supports no test.
    if any(
        exact or errors.notes or np.isnan(errors.covariance.wald(tested, slopes))
        for slopes, errors, exact in forms
    ):
        return None
    critical = float(special("fdtri")(len(tested), first.errors.df, options.level))
    covariances = of_rest, scale**2 * of_first, of_both
    found = accepted(at_estimate.slopes, scale * first.slopes, covariances, critical)
    return [(float(estimate + scale * low), float(estimate + scale * high)) for low, high in found]


def _doubts(stages: _Stages, strength: Grid, intervals: list[tuple[float, float]] | None) -> Iterator[Note]:
    """Yield the notes on weak instruments, and on an Anderson-Rubin set that is empty or unbounded."""
    pairs = zip(strength.columns["term"], strength.columns["f"], strict=True)
    if weak := [f"{term} ({significant(f, 3)})" for term, f in pairs if f < WEAK_F]:
        message = (
            f"The instruments are weak: the first-stage F is under {WEAK_F} for {listed(weak)}. "
            "The estimates lean towards those of least squares, and their tests and intervals do not hold."
        )
        yield Note("weak-instruments", message, "the Anderson-Rubin set still does" if intervals else None)
    name = stages.names[-1]
    if intervals == []:
        message = (
            f"The Anderson-Rubin set is empty: no coefficient of {name} agrees with all the instruments."
        )
        yield Note("empty-set", message, "one of them may affect the response directly; try each alone")
    elif intervals and (len(intervals) > 1 or not isfinite(intervals[0][0])):
        pieces = listed(map(_spelled, intervals))
        yield Note(
            "unbounded-set", f"The Anderson-Rubin set for {name} is no bounded interval: it is {pieces}."
        )


def _spelled(interval: tuple[float, float]) -> str:
    low, high = interval
    if isfinite(low):
        return f"from {significant(low)} {f'to {significant(high)}' if isfinite(high) else 'up'}"
    return f"up to {significant(high)}" if isfinite(high) else "every value"


ESTIMATOR = TwoStage()

"""This module makes the checks that are particular to a method, or to instruments."""

from __future__ import annotations

from dataclasses import replace
from math import isnan, nan

import numpy as np

from mlrlang.analysis.inference import verdicts
from mlrlang.analysis.inference.common import robust_errors
from mlrlang.analysis.inference.evidence import Evidence, Extreme, Order, least_squares_evidence
from mlrlang.analysis.inference.verdicts import GRADES, HINT_P, Check, grade_of, untested
from mlrlang.digits import fixed
from mlrlang.estimators.glm import ResponseTally, offset_scan, response_tally, without_unbounded
from mlrlang.estimators.instruments import WEAK_F
from mlrlang.model.linearised import linearised
from mlrlang.model.model import Model
from mlrlang.model.observations import observe
from mlrlang.stats.distributions import f_p
from mlrlang.stats.likelihoods import BINOMIAL
from mlrlang.wording import counted

DISPERSION = 1.2, 2.0
"""From these ratios of the variance to that which the family allows, the check warns and fails."""
EVENTS_A_PREDICTOR = 10
"""This is Peduzzi's rule of thumb for logistic regression."""


def method_checks(model: Model) -> dict[str, Check]:
    """Return the checks that replace those of least squares under another method."""
    checks = {"normality": untested("not assumed by this method")}
    fit = model.fit
    if model.family.link != "identity":
        checks.update(variance=_dispersion(model), separation=_separation(model))
        if model.family.name == "binomial":
            response = response_tally(BINOMIAL, offset_scan(model.trained("diagnose").design, hold=False))
            checks["size"] = _events(model, response)
            if response.whole:
                checks["variance"] = untested("yes or no has a fixed spread")
        if model.formula.fixed:
            checks["linearity"] = checks["influence"] = untested("not beside fixed effects", "plot residuals")
        return checks
    checks["variance"] = untested("the errors allow for any spread", "plot residuals")
    if "weighed_down" in fit.figures:
        finding = f"{counted(int(fit.figures['weighed_down']), 'row')} weighed down"
        checks["influence"] = Check("ok", finding, "Wild rows get no weight in this fit.", "outliers")
    elif model.family.tau:
        checks["influence"] = untested("a wild response cannot move it", "update . ~ . method=robust")
    return checks


def evidence_under_link(model: Model, order: Order | None) -> Evidence:
    """Gather the evidence on a logistic or Poisson model, with the Cook's distances that `outliers` gives.

    Overdispersion grows with the mean, and would pass for a curve unless the rows were weighted for it.
    """
    evidence = least_squares_evidence(linearised(model, "diagnose", overdispersed=True), order)
    return replace(evidence, cooks=max(observe(model, lambda found, *_: Extreme.of(found.cooks, found.rows))))


def overdispersion(model: Model) -> tuple[int, float]:
    """Return the grade of a logistic or Poisson model's dispersion, and its p-value by Pearson's test."""
    ratio = model.figures["dispersion"]
    p = float(f_p(ratio, model.residual_df, np.inf))
    return grade_of(ratio, DISPERSION, p), p


def _dispersion(model: Model) -> Check:
    """Judge whether the response varies more than its family allows."""
    ratio = model.figures["dispersion"]
    if isnan(ratio):
        return untested("too few rows")
    grade, p = overdispersion(model)
    meaning = (
        f"The response varies {fixed(ratio, 2)} times as much as the {model.family.name} distribution allows."
    )
    if not grade:
        return Check("ok", "no sign of overdispersion", meaning, "plot residuals", ratio, p, ratio)
    if errors := robust_errors(model):
        meaning += f" The standard errors ({errors}) allow for that, but likelihood ratios and AIC do not."
        return Check("ok", "overdispersed; errors allow for it", meaning, "plot residuals", ratio, p, ratio)
    meaning += (
        f" The estimates stand, but their standard errors are about {fixed(ratio**0.5, 1)} times too small."
    )
    return Check(GRADES[grade], "overdispersed", meaning, "update . ~ . se=HC0", ratio, p, ratio)


def _separation(model: Model) -> Check:
    """Judge whether any estimate is infinite."""
    unbounded = model.fit.kept & ~np.isfinite(model.fit.estimates)
    if not unbounded.any():
        return Check("ok", "every estimate is finite", "No rows are predicted perfectly.", "summary")
    meaning = (
        "The terms predict some rows perfectly, so some estimates are infinite, and like rows are predicted "
        "with a certainty that the data cannot give."
    )
    remedy, statement = (
        "Merge the levels concerned, or leave the terms out.",
        without_unbounded(model.spec, unbounded),
    )
    return Check("fail", "some estimates are infinite", meaning, statement, remedy=remedy)


def _events(model: Model, response: ResponseTally) -> Check:
    """Judge whether a logistic model has enough rows of the rarer outcome for its predictors."""
    predictors = model.rank - model.formula.intercept
    if not predictors:
        return verdicts.size(model)
    rarer, wanted = min(response.total, response.weight - response.total), EVENTS_A_PREDICTOR * predictors
    if response.whole:  # Weights on yes or no add no information.
        rarer *= model.n / response.weight
    ratio, finding = rarer / wanted, f"{fixed(rarer, 0)} of the rarer outcome; {wanted:,} wanted"
    meaning = (
        f"A rule of thumb asks for {wanted:,} of the rarer outcome for {counted(predictors, 'predictor')}"
    )
    if ratio >= 1:
        return Check("ok", finding, f"{meaning}, and there are enough.", "validate", ratio, nan, ratio)
    meaning += f". With {fixed(rarer, 0)}, the estimates tend to be too large, and the fit follows noise."
    return verdicts.too_few(ratio, finding, meaning, "select backward by=bic")


def instrument_checks(model: Model) -> dict[str, Check]:
    """Judge whether the instruments are strong, and as far as can be tested, whether they are valid."""
    table = model.fit.tables["first_stage"].columns
    strengths, sargan = np.array(table["f"], float), model.figures["sargan_p"]
    strength = untested("these errors give no first-stage test")
    if not np.isnan(strengths).all():
        weakest = int(np.nanargmin(strengths))
        f, term = float(strengths[weakest]), table["term"][weakest]
        strength = Check(
            "ok", "the instruments are strong", f"They move {term} clearly.", "summary", f, nan, f
        )
        if f < WEAK_F:
            meaning = (
                f"The instruments say little about {term}, so the estimates lean towards those of "
                "least squares, and their tests do not hold."
            )
            remedy = "Go by the Anderson-Rubin set, or find stronger instruments."
            strength = Check("fail", "the instruments are weak", meaning, "summary", f, nan, f, remedy)
    validity = untested("no instrument to spare")
    if sargan >= HINT_P:
        meaning = "The instruments agree with each other, though all could be wrong in the same way."
        validity = Check("ok", "the instruments agree", meaning, "summary", p=sargan)
    elif sargan < HINT_P:
        meaning = "The instruments disagree, so one may affect the response directly. Try each alone."
        validity = Check("warn", "the instruments disagree", meaning, "summary", p=sargan)
    return {
        "linearity": untested("RESET needs exogenous terms", "plot residuals"),
        "influence": untested("not measured with instruments", "plot residuals"),
        "strength": strength,
        "validity": validity,
    }

"""This module tests each term where there are no sums of squares, by likelihood ratio or Wald's statistic."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import isinf, nan

import numpy as np

from mlrlang.analysis.inference.common import robust_errors, term_columns, tester
from mlrlang.analysis.inference.conditions import conditional_notes
from mlrlang.analysis.inference.hypotheses import MEANINGS, containing_columns, missing_tests, tests_of_terms
from mlrlang.analysis.inference.method_verdicts import overdispersion
from mlrlang.analysis.inference.type3 import depends_on_coding, sum_coded
from mlrlang.digits import fixed
from mlrlang.estimators.base import estimator_of
from mlrlang.estimators.methods import refusal
from mlrlang.model.linearised import linearised
from mlrlang.model.model import Model
from mlrlang.result import Grid, Note, Result
from mlrlang.stats.distributions import f_p
from mlrlang.stats.inference.hypotheses import TermTest


def term_tests(model: Model, kind: int) -> Result:
    """Test each term of a model that is not ordinary least squares, by hypotheses of type 1, 2 or 3."""
    if model.vcov is None:
        raise refusal(model.method, "anova", "covariance")
    has_link, names = model.family.link != "identity", [str(term) for term in model.formula.terms]
    notes = list(conditional_notes(model.spec, range(len(names)), type3=True)) if kind == 3 else []
    interacting = any(len(term.variables) > 1 for term in model.spec.terms)
    if kind == 3 and interacting and (has_link or depends_on_coding(model.spec)):
        model = sum_coded(model)
    errors, footer, title = robust_errors(model), MEANINGS[kind], "Wald tests"

    # Errors that were asked for say that the likelihood is not to be trusted.
    if has_link and (not errors or (model.options.default_errors and not model.clusters)):
        tests = list(_likelihood_ratios(model, kind))
        cells = _columns(tests, np.inf)
        title = "Likelihood-ratio tests"
        if errors:
            cells["p_robust"] = _columns(_wald(model, kind), model.test_df)["p"]
            notes += _overdispersed(model)
            footer += f" The last column is Wald's test, with {errors} errors."
    else:
        tests = _wald(model, kind)
        cells = _columns(tests, model.test_df)
        footer += f" The tests use the model's errors ({errors or 'classical'})."
    notes += missing_tests(model, names, tests)
    grid = Grid(
        {"term": names, **cells}, headings={"p_robust": "p (robust)"}, styles={"p_robust": "p"}, footer=footer
    )
    return Result(
        {"type": kind, "df_residual": model.residual_df if isinf(model.test_df) else model.test_df},
        {"anova": grid},
        notes,
        [] if names else ["This model has no terms to test."],
        title=f"{title} of the terms for {model.formula.response}, type {kind}",
        figures=(),
    )


def _columns(tests: list[TermTest], residual_df: float) -> dict[str, list[float]]:
    """Return the columns `df`, `f` and `p`, with `chisq` for `f` where the residual df are infinite."""
    cells: dict[str, list[float]] = {"df": [each.df for each in tests]}
    if isinf(residual_df):
        cells["chisq"] = [each.f * each.df for each in tests]
    else:
        cells["f"] = [each.f for each in tests]
    return {**cells, "p": [float(f_p(each.f, each.df, residual_df)) for each in tests]}


def _likelihood_ratios(model: Model, kind: int) -> Iterator[TermTest]:
    """Test each term as car::Anova does, or for type 1 as R's anova does.

    Each test's `f` is the fall in deviance over its df.
    """
    fit = estimator_of(model.method).submodels(model.trained("anova").design, model.options)
    width, known = model.spec.width, {b"": (model.figures["deviance"], model.rank)}

    def without(columns: np.ndarray) -> tuple[float, int]:
        if (key := np.sort(columns).tobytes()) not in known:
            known[key] = fit(~np.isin(np.arange(width), columns))
        return known[key]

    for tested, span, containing in zip(
        term_columns(model), model.spec.slices, containing_columns(model), strict=True
    ):
        absent = {1: np.arange(span.stop, width), 2: containing, 3: tested[:0]}[kind]
        (lower, larger), (higher, smaller) = without(absent), without(np.append(absent, tested))
        df = larger - smaller
        yield TermTest(df, f=max(higher - lower, 0.0) / df if df else nan)


def _wald(model: Model, kind: int) -> list[TermTest]:
    """Test each term under the model's own covariance, with the hypotheses of its linearised form."""
    working = tester(linearised(model, "anova"), "anova")
    solution = replace(working.solution, coefficients=model.fit.coefficients)
    tests = tests_of_terms(model, replace(working, solution=solution, covariance=model.covariance), kind)
    tests = tests[len(tests) - len(model.formula.terms) :]
    limits = np.isinf(model.fit.estimates)  # Wald's test says nothing of an infinite estimate.
    return [
        TermTest(max(each.df, 1)) if limits[columns].any() else each
        for each, columns in zip(tests, model.spec.slices, strict=True)
    ]


def _overdispersed(model: Model) -> Iterator[Note]:
    dispersion, (grade, _) = model.figures["dispersion"], overdispersion(model)
    if grade:
        message = (
            f"The response varies {fixed(dispersion, 1)} times as much as a Poisson count, so the likelihood "
            "ratios overstate the evidence. Go by the robust p."
        )
        yield Note("overdispersed", message)

"""This module makes the table of `anova`, with one test for each term."""

from __future__ import annotations

from dataclasses import replace
from math import nan

import numpy as np

from mlrlang.analysis.inference.common import (
    blanked,
    doubts,
    robust_errors,
    tester,
)
from mlrlang.analysis.inference.conditions import conditional_notes
from mlrlang.analysis.inference.hypotheses import MEANINGS, missing_tests, tests_of_terms
from mlrlang.analysis.inference.term_tests import term_tests
from mlrlang.analysis.inference.type3 import depends_on_coding, sum_coded
from mlrlang.design.spec import INTERCEPT
from mlrlang.model.linearised import linearised
from mlrlang.model.model import Model
from mlrlang.result import Grid, Note, Result
from mlrlang.stats.distributions import f_p
from mlrlang.stats.inference.hypotheses import TermTest


def anova(model: Model, kind: int = 2) -> Result:
    """Test each term under the hypotheses of type 1, 2 or 3."""
    if not model.method.minimises_squares or model.formula.instruments:
        result = term_tests(model, kind)
    else:
        result = _by_sums_of_squares(model, kind)
    return replace(result, notes=[*result.notes, *doubts(model, of_tests=True)])


def _by_sums_of_squares(model: Model, kind: int) -> Result:
    """Test each term of a least-squares model, and give its partial eta squared."""
    notes = []
    if kind == 3 and depends_on_coding(model.spec):
        model = sum_coded(model)
        message = "An interaction lacks a term that it contains, so sum-to-zero coding gives another fit."
        notes.append(
            Note("recoded", f"{message} These tests are of that fit.", "for the model as it is: anova")
        )
    model = linearised(model, "anova")
    testing, names = tester(model, "anova"), [str(term) for term in model.formula.terms]
    tests = tests_of_terms(model, testing, kind)
    if kind == 3:
        notes += conditional_notes(model.spec, range(len(names)), type3=True)
        if model.formula.intercept:
            names.insert(0, INTERCEPT)

    df, ss, f = zip(*tests, TermTest(model.residual_df, model.sse), strict=True)
    p = f_p(np.array(f), np.array(df), model.test_df)
    footer = MEANINGS[kind]
    if model.formula.fixed:
        footer += " The fixed effects are taken out first."
    if errors := robust_errors(model):
        footer += f" F is Wald's, with errors {errors}, on {model.test_df:,} denominator df."
    cells = {"term": [*names, "Residuals"], "df": list(df), "ss": list(ss), "f": list(f), "p": p.tolist()}
    cells["eta2"] = [
        nan if name == INTERCEPT or not test.ss + model.sse else test.ss / (test.ss + model.sse)
        for name, test in zip(names, tests, strict=True)
    ] + [nan]
    grid = Grid(
        cells,
        headings={"eta2": "Partial η²"},
        styles={"eta2": "ratio"},
        rules=[len(names)] if names else (),
        footer=footer,
    )
    return Result(
        {"type": kind, "df_residual": model.test_df},
        {"anova": replace(grid, printed=blanked(grid, "f", "p", "eta2"))},
        [*notes, *missing_tests(model, names, tests)],
        title=f"Analysis of variance of {model.formula.response}, type {kind}",
        figures=(),
    )

"""This module decides what each term is tested after, under the three types of analysis of variance."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import isnan

import numpy as np

from mlrlang.analysis.inference.common import no_residuals, no_robust_test, term_columns
from mlrlang.analysis.inference.type3 import type3_tests
from mlrlang.model.model import Model
from mlrlang.result import Note
from mlrlang.stats.inference.hypotheses import TermTest, Tester
from mlrlang.wording import listed

MEANINGS = {
    1: "Each term is tested after those above it.",
    2: "Each term is tested after all the others that do not contain it.",
    3: "Each term is tested after all the others, with factors coded to sum to zero.",
}


def tests_of_terms(model: Model, testing: Tester, kind: int) -> list[TermTest]:
    """Test each term. Type 3 first tests the intercept, if there is one."""
    if kind == 1:
        return list(testing.sequential(term_columns(model)))
    if kind == 2:
        return list(map(testing.dropping, term_columns(model), containing_columns(model)))
    return list(type3_tests(model.spec, testing))


def containing_columns(model: Model) -> Iterator[np.ndarray]:
    """Yield, for each term, the columns of the interactions that contain it."""
    columns = term_columns(model)
    sets = [set(term.expressions) for term in model.formula.terms]
    interactions = [(each, at) for each, at in zip(sets, columns, strict=True) if len(each) > 1]
    for own, tested in zip(sets, columns, strict=True):
        yield np.concatenate([tested[:0], *(at for each, at in interactions if own < each)])


def missing_tests(model: Model, names: Sequence[str], tests: Sequence[TermTest]) -> Iterator[Note]:
    """Yield notes on why any of the terms so named have no test."""
    if spent := [name for name, test in zip(names, tests, strict=True) if not test.df]:
        yield Note("aliased", f"No test of {listed(spent)}: other terms already hold the same information.")
    elif model.rank < model.spec.width:
        yield Note("aliased", "Some columns are aliased, so df counts only what a term adds to the others.")
    if not model.testable:
        yield no_residuals(model, "there are no tests")
    elif failed := [name for name, test in zip(names, tests, strict=True) if test.df and isnan(test.f)]:
        yield no_robust_test(model, listed(failed))

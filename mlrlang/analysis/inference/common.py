"""This module holds what the tests and checks of a model share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import isnan

import numpy as np

from mlrlang.design.spec import CodedTerm, Spec
from mlrlang.digits import percent_as_typed
from mlrlang.formula import Term
from mlrlang.model.fit import MOST_TESTED
from mlrlang.model.model import Model
from mlrlang.result import Grid, Note
from mlrlang.stats.inference.hypotheses import Tester
from mlrlang.syntax import unparse


def term_columns(model: Model) -> list[np.ndarray]:
    """Return the positions of each term's columns in the design."""
    return [np.arange(columns.start, columns.stop) for columns in model.spec.slices]


def terms_with_intercept(spec: Spec) -> list[tuple[CodedTerm, slice]]:
    """Return each term with its columns, after any intercept as a term of no variables."""
    terms = list(zip(spec.terms, spec.slices, strict=True))
    return [(CodedTerm(Term(()), (), ()), slice(0, 1)), *terms] if spec.formula.intercept else terms


def most_tested(model: Model) -> int:
    """Say how many restrictions a robust test can take at once.

    G clusters give a covariance of rank G - 1.
    """
    return MOST_TESTED if model.clusters is None else min(MOST_TESTED, model.clusters - 1)


def tester(model: Model, command: str) -> Tester:
    """Make the tester of sets of a model's columns, for a command that needs its rows."""
    training = model.trained(command)
    return Tester(training.gram, training.design.scan, model.solution, model.covariance, most_tested(model))


def robust_errors(model: Model) -> str | None:
    """Name a model's standard errors, as 'HC3' or 'clustered by firm'. Classical errors give None."""
    options = model.options
    if options.cluster:
        return f"clustered by {unparse(options.cluster)}"
    return None if options.se == "classical" else options.se


def blanked(grid: Grid, *fields: str) -> Grid:
    """Copy a table for printing, with nothing rather than NA where these fields do not apply."""
    cells = {
        field: ["" if cell is None or isnan(cell) else cell for cell in grid.columns[field]]
        for field in fields
    }
    return replace(grid, columns={**grid.columns, **cells})


def no_residuals(model: Model, consequence: str) -> Note:
    """Return the note on a model that is not `testable`, which ends with the `consequence`."""
    if model.residual_df:
        return Note("exact-fit", f"The fit is exact, so {consequence}.")
    message = f"With as many coefficients as rows no residual is left, so {consequence}."
    return Note("saturated", message, "use fewer terms, or let a search pick some: select forward")


def doubts(model: Model, of_tests: bool = False) -> Iterator[Note]:
    """Yield notes on why a model's usual intervals are too narrow, or the p-values of its tests too small."""
    if not model.testable:
        return
    figures, fault = ("p-values", "small") if of_tests else ("intervals", "narrow")
    # A saved model has no history, and `test` must say the same of it, so tests go by what a file keeps.
    trimmed = any(note.code == "outliers-removed" for note in model.notes)
    has_history = model.training and model.training.lineage.history and not of_tests
    if has_history or trimmed or model.scores or "p_search" in model.adjusted_p:
        message = (
            f"The terms or rows of this model were chosen by looking at the same data, so the {figures} are "
            f"too {fault} and the effects may be overstated."
        )
        yield Note("selected", message, "for an honest measure of the fit: validate")
    yield from (note for note in model.notes if note.code == "weak-instruments")
    if "p_wild" in model.adjusted_p:
        message = f"With only {model.clusters} clusters the {figures} may be too {fault}."
        hint = f"go by p_wild{' in summary' if of_tests else ''}, which holds with few"
        yield Note("few-clusters", message, hint)


def confidence_labels(level: float) -> dict[str, str]:
    """Label the values `lower` and `upper` of a result with their confidence level."""
    return {side: f"{side.title()} {percent_as_typed(level)}" for side in ("lower", "upper")}


def no_robust_test(model: Model, what: str) -> Note:
    """Return the note on a test that robust or clustered errors cannot make."""
    if model.clusters and model.clusters <= MOST_TESTED:
        cause = f"{model.clusters:,} clusters say too little about so many coefficients at once"
    else:
        cause = f"these errors are singular there, or more than {MOST_TESTED:,} coefficients are involved"
    return Note("undefined", f"No test of {what}: {cause}.", "test fewer coefficients at a time with: test")

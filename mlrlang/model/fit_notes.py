"""This module writes the notes that tell a user what to know about a fit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import isclose, isnan

import numpy as np

from mlrlang.data.column import Field
from mlrlang.design.design import Design
from mlrlang.estimators.wild import TOO_FEW_CLUSTERS
from mlrlang.expressions.lags import lag_calls
from mlrlang.expressions.steps import plan
from mlrlang.model.model import Model
from mlrlang.result import Note
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Call, Name, Node
from mlrlang.wording import counted, listed, quote_name

_MANY_LEVELS = 100
_FILL_ALL = {"number": "fill . with=median", "factor": 'fill . with="none"'}


def rows_wanted(predictors: int) -> int:
    """Return the number of rows that the rule of thumb 5(p + 2) asks for."""
    return 5 * (predictors + 2)


def notes(model: Model) -> Iterator[Note]:
    """Yield the notes on a model that has just been fitted."""
    training = model.trained("fit")
    if model.omitted:
        yield _omitted_from(model)
    yield from _filled(model)
    if removed := len(training.lineage.removed):
        yield Note("outliers-removed", f"Fitted without {counted(removed, 'outlier')} removed earlier.")
    if model.rank < model.spec.width and not any(note.code == "aliased" for note in model.fit.notes):
        yield _aliased(model)
    yield from model.fit.notes
    yield from _large_factors(model)
    if _is_yes_or_no(model):
        message = f"{model.formula.response} is 0 or 1, so this fits its probability by a straight line."
        yield Note("binary-response", message, "to keep it between 0 and 1: update . ~ . method=logistic")
    if model.vcov:
        yield from _on_the_tests(model)
        yield from model.vcov.notes


def _large_factors(model: Model) -> Iterator[Note]:
    """Suggest fixed effects for a factor of many levels beside other terms, which is likely a control."""
    formula = model.formula
    if not model.method.takes_fixed_effects or not model.rank:
        return
    large = {
        term.term: len(variable.levels or ())
        for term in model.spec.terms
        for variable in term.variables
        if len(variable.levels or ()) >= _MANY_LEVELS and term.term not in formula.endogenous
        if [other for other in model.spec.terms if variable in other.variables] == [term]
        if len(term.variables) == 1
    }
    if not large or len(large) == len(formula.terms):
        return
    sizes = listed(f"{term} has {count:,} levels" for term, count in large.items())
    keys = " + ".join([*map(str, formula.fixed), *(unparse(_uncoded(term.node)) for term in large)])
    statement = f"update . ~ . - {' - '.join(map(str, large))} | {keys}"
    yield Note("large-factor", f"{sizes}. Fixed effects are quicker, and print nothing.", statement)


def _uncoded(factor: Node) -> Node:
    """Strip a plain factor() from a column or a call, since a key needs none."""
    is_plain = isinstance(factor, Call) and factor.function in ("factor", "as.factor") and not factor.keywords
    return factor.children[0] if is_plain and isinstance(factor.children[0], Name | Call) else factor


def _is_yes_or_no(model: Model) -> bool:
    """Say whether least squares was given a response of 0 and 1, from its mean and its sum of squares."""
    gram = model.fit.gram
    if gram is None or not model.formula.intercept or not model.formula.terms or model.formula.offsets:
        return False
    mean = gram.shift[-1] + gram.cross[0, -1] / gram.cross[0, 0]
    return 0 < mean < 1 and isclose(model.solution.tss / gram.cross[0, 0], mean * (1 - mean), rel_tol=1e-10)


def _on_the_tests(model: Model) -> Iterator[Note]:
    """Yield the notes on why a model's tests are missing, or are not to be trusted."""
    predictors = model.rank - model.formula.intercept
    if not model.residual_df:
        message = f"With as many coefficients as rows ({model.n:,}), nothing is left to test."
        yield Note("saturated", message, "use fewer terms, or let a search pick some: select forward")
    elif model.fit.exact:
        constant = model.method.is_least_squares and not model.solution.tss
        cause = "The response never varies" if constant else "The terms give the response exactly"
        yield Note(
            "exact-fit", f"{cause}, so there are no tests.", "check that no term is made from the response"
        )
    elif predictors and model.n < rows_wanted(predictors):
        message = (
            f"{model.n:,} rows are few for {counted(predictors, 'predictor')}; a rule of thumb asks for "
        )
        yield Note("small-sample", f"{message}{rows_wanted(predictors):,}.")
    finite = np.isfinite(model.fit.estimates)
    if model.testable and (lost := np.flatnonzero(finite & np.isnan(model.standard_errors))).size:
        yield _no_variance(model, lost)
    elif model.testable and predictors and isnan(model.f) and finite.sum() == model.rank:
        cause = f"too many coefficients for the {'clusters' if model.clusters else 'rows'}"
        yield Note(
            "undefined", f"With these errors there is no overall F test: {cause}.", "test a few with: test"
        )
    if model.clusters and model.clusters < TOO_FEW_CLUSTERS:
        message = f"With only {model.clusters} clusters, the standard errors tend to be too small."
        yield Note("few-clusters", message, "where there is a p (wild), go by that")


def _no_variance(model: Model, columns: np.ndarray) -> Note:
    """Say why the coefficients of some columns have no robust standard error."""
    which = listed((model.spec.names[at] for at in columns), total=len(columns))
    if model.vcov and len(model.vcov.clusters) > 1:
        cause = "its multi-way variance is not above zero, as can happen with few clusters"
        hint = "cluster by one key"
    elif model.clusters:
        cause = "the terms fit each cluster's sum exactly, which leaves no variation between clusters"
        hint = "a term needs several clusters at each of its values; cluster by a finer key"
    else:
        cause = "the rows that it rests on are fitted exactly, so they show nothing of its variance"
        hint = "merge levels of one row, or use se=classical"
    return Note("undefined", f"No standard error or test for {which}: {cause}.", hint)


def _filled(model: Model) -> Iterator[Note]:
    """Yield the notes that count the fitted values which `fill` made up."""
    design, response = model.trained("fit").design, model.spec.response_inputs
    counts = model.trained("fit").lineage.dataset.filled(design.rows, design.columns)
    in_response = {step.name for step in plan(design.rows.steps, response)[0]}
    if own := [name for name in counts if name in in_response]:
        gaps = counted(sum(counts.pop(name) for name in own), "filled value")
        message = f"The response counts {gaps} in {listed(map(quote_name, own))} as if observed."
        yield Note("filled-response", message, "leave it out of the fill")
    if counts:
        where = [f"{quote_name(name)} ({count:,})" for name, count in counts.most_common()]
        where = where if len(where) > 1 else list(map(quote_name, counts))
        message = (
            f"The fit uses {counted(counts.total(), 'filled value')}, in {listed(where, 4)}. They count as "
            "if observed, so it overstates its precision."
        )
        yield Note("filled", message)


def _omitted_from(model: Model) -> Note:
    """Return the note on a model's omitted rows, with the update that would bring them back.

    A search keeps the rows of the full fit, so some may be out for terms that it has dropped.
    """
    design = model.trained("fit").design
    note, reads = omitted(design, model.omitted), design.spec.reads
    costliest = max(design.missing, key=design.missing.__getitem__, default=None)
    if costliest is None or set(reads[costliest]) <= set(design.columns):
        return replace(note, hint=note.hint and f"{note.hint}; update . ~ .")
    return replace(note, hint="to fit on every row that these terms allow: update . ~ .")


def omitted(design: Design, count: int) -> Note:
    """Return the note on so many omitted rows, which names the columns that cost the most."""
    spec, fields = design.spec, design.rows.fields
    costs: dict[str, int] = {}
    fillable = []
    unfillable = {*spec.response_inputs, *(step.name for step in design.rows.steps if step.is_lag)}
    for node, rows in sorted(design.missing.items(), key=lambda item: -item[1]):
        gappy = [name for name in spec.reads[node] if fields[name].missing]
        by_name = len(gappy) == 1 and not any(lag_calls([node]))
        costs.setdefault(quote_name(gappy[0]) if by_name else unparse(node), rows)
        fillable += [name for name in gappy if name in spec.inputs and name not in unfillable]
    causes = [f"{name} ({rows:,})" for name, rows in costs.items()]
    reasons = [f"missing values in {listed(causes, 4)}"] if causes else []
    if design.zero_weights:
        reasons.append(f"a weight of 0 ({design.zero_weights:,})")
    fills = [filling(name, fields[name]) for name in fillable[:1]]
    if len(set(fillable)) > 2:
        kinds = {fields[name].kind for name in fillable}
        fills = [fill for kind, fill in _FILL_ALL.items() if kind in kinds] or fills
    hint = f"filling keeps them, but overstates precision: {'; '.join(fills)}" if fills else None
    if len(causes) + bool(design.zero_weights) == 1:  # Its count is the total.
        reasons = [reasons[0].rpartition(" (")[0]]
    return Note(
        "omitted",
        f"{counted(count, 'row')} of {count + design.rows.n_rows:,} left out, for {listed(reasons)}.",
        hint,
    )


def filling(name: str, field: Field) -> str:
    """Write a statement that would fill a column's gaps."""
    value = "median" if field.kind in ("number", "date") else '"none"'
    return f"fill {quote_name(name)} with={value}"


def _aliased(model: Model) -> Note:
    kept, empty, names = model.fit.kept, model.fit.null_space.empty, model.spec.names
    parts = []
    for columns, cause in (
        (~kept & ~empty, "other columns already hold the same information"),
        (empty, "zero in every row used"),
    ):
        if count := int(columns.sum()):
            which = listed((names[at] for at in np.flatnonzero(columns)), total=count)
            parts.append(f"No estimate for {which}: {cause}.")
    return Note("aliased", " ".join(parts))

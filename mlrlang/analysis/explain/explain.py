"""This module gathers what a model says into the result of `explain`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mlrlang.analysis.explain.effects import InputEffects, effects_of
from mlrlang.analysis.explain.importance import ranked, shares_grid, shares_of, weights_without_shares
from mlrlang.analysis.explain.response import ResponseWording, titled
from mlrlang.analysis.explain.scales import InputScale, scales_of
from mlrlang.analysis.explain.sentences import ParagraphWriter, change_words
from mlrlang.analysis.explain.standardised import standardised
from mlrlang.analysis.explain.support import with_remote
from mlrlang.analysis.inference.common import doubts, robust_errors
from mlrlang.analysis.inference.squares import stored_square
from mlrlang.analysis.margins.cells import inputs_reading
from mlrlang.analysis.margins.inputs import Inputs, inputs_of
from mlrlang.digits import percent
from mlrlang.errors import MlrError
from mlrlang.expressions import names
from mlrlang.model.model import Model
from mlrlang.result import Grid, Note, Result
from mlrlang.stats.distributions import t_tests
from mlrlang.syntax import label_of
from mlrlang.syntax.nodes import Name, Node
from mlrlang.wording import counted, listed, quote_name


def explain(
    model: Model, wanted: Sequence[Name] = (), top: int = 10, samples: int | None = None, seed: int = 0
) -> Result:
    """Write sentences for the inputs that read the `wanted` columns, or else for the `top` weightiest."""
    design = model.trained("explain").design
    inputs = inputs_of(model.spec, design.rows)
    if not inputs.of_terms:
        raise MlrError("no-terms", "the model has no inputs to explain", "add some, as in update . ~ . + x")
    chosen = _reading(model, inputs, wanted)
    betas, scales, response = standardised(model, inputs), scales_of(model, inputs), ResponseWording.of(model)
    shares = shares_of(model, seed, samples) if model.method.is_least_squares else None
    weights = np.nan_to_num(shares.r2) if shares else weights_without_shares(model, betas)
    effects = effects_of(model, inputs, scales, weights)

    told = ranked(model, effects, weights)
    told = [each for each in told if each.input.node in chosen] if wanted else told[:top]
    others = len(scales) > 1 or bool(model.formula.offsets or model.formula.fixed)
    bounded = any(note.code == "p-bounded" for note in model.notes)
    writer = ParagraphWriter(
        response, scales, model.test_df, model.options.level, others, tuple(model.adjusted_p), bounded
    )
    text = [_opening(model), *(writer.paragraph(with_remote(each, design, scales)) for each in told)]
    if not wanted and (rest := len(effects) - len(told)):
        text.append(
            f"That leaves {counted(rest, 'more input')}. To hear of any, name it after "
            f'explain; for all, type explain top={len(effects)} or export effects "effects.csv".'
        )
    tables = {"effects": _effects(model, effects, response, scales), "standardised": betas}
    if shares:
        tables = {"shares": shares_grid(model, shares, betas, effects, seed), **tables}
    values = {"r2": model.figures.get("r2"), "n": model.n, "level": model.options.level}
    return Result(
        {**values, "orderings": shares.orders if shares else None},
        tables,
        [*doubts(model), *_notes(model, effects)],
        text,
        title=f"What the model says about {response.name}",
        figures=(),
        closing=[" ".join(_caveats(model, response))],
    )


def _reading(model: Model, inputs: Inputs, wanted: Sequence[Name]) -> set[Node]:
    """Return the inputs that read some columns, or that a derived column among them follows."""
    fields = model.trained("explain").design.rows.fields
    own, chosen = {each.node for each in inputs.of_terms}, set[Node]()
    for name in wanted:
        column = names.column_named(name.name, fields, name.span)
        sources = [
            column,
            *(source for step in inputs.steps if step.name == column for source in step.inputs),
        ]
        found = own & {node for source in sources for node in inputs_reading(model, inputs, source)}
        if not found:
            hint = f"its inputs are {listed(map(quote_name, model.spec.inputs), 12)}"
            if any(column in model.spec.reads[key.node] for key in model.spec.keys):
                hint = (
                    f"it is a fixed effect; to explain it, write it as a term: factor({quote_name(column)})"
                )
            raise MlrError("unknown-term", f"the model has no term in {quote_name(column)}", hint, name.span)
        chosen |= found
    return chosen


def _opening(model: Model) -> str:
    """Write the first sentence, on the rows fitted and on how much the model accounts for."""
    figures, formula = model.figures, model.formula
    assert formula.response_node is not None
    response = titled(model, formula.response_node)
    weighted = f", weighted by {label_of(model.options.weights)}" if model.options.weights else ""
    start = f"In the {counted(model.n, 'row')} fitted{weighted}"
    if formula.instruments or not figures.keys() & {"r2", "deviance_explained"}:
        return f"{model.method.title}, on {counted(model.n, 'row')}{weighted}."
    if "within_r2" in figures and "deviance_explained" not in figures:
        share, what = figures["within_r2"], f"the variation in {response} that the fixed effects leave"
    elif "deviance_explained" in figures:
        share, what = figures["deviance_explained"], f"the deviance of {response}"
    else:
        share, what = figures["r2"], f"the variation in {response}"
        if not formula.intercept:
            what = f"the sum of squares of {response} about zero"
        if formula.offsets:
            what += " that the offset leaves"
    if np.isnan(share):
        return f"{start}, {response} never varies, so there is nothing to account for."
    amount = "over 99.9%" if 0.999 < share < 1 else percent(share)
    return f"{start}, the model accounts for {amount} of {what}."


def _caveats(model: Model, response: ResponseWording) -> Iterator[str]:
    """Yield the closing sentences, on what the effects do not show and how their intervals were made."""
    formula = model.formula
    if formula.instruments:
        yield (
            f"The effect of {listed(formula.endogenous)} shows cause only if the instruments reach the "
            "outcome in no other way, which the data cannot confirm. The rest are associations."
        )
    else:
        yield (
            "These are associations, and do not show cause: changing an input need not change the outcome, "
            "since something outside the model may drive both."
        )
    if formula.fixed:
        yield f"Rows are compared within the same {listed(formula.fixed)}."
    if response.caveat:
        yield response.caveat
    if formula.offsets:
        yield f"The offset, {' + '.join(map(label_of, formula.offsets))}, is assumed and not estimated."
    if model.vcov is None:
        yield "This fit has no standard errors, so there are no intervals."
    elif not model.testable:
        yield "The fit is exact, so there are no intervals."
    elif errors := robust_errors(model):
        kind = f"errors {errors}" if model.clusters else f"robust errors ({errors})"
        yield f"The intervals use {kind}."


def _notes(model: Model, effects: Sequence[InputEffects]) -> Iterator[Note]:
    if square := stored_square(model):
        yield square
    if unknown := [each for each in effects if np.isnan(each.estimate).any()]:
        terms = zip(model.formula.terms, model.spec.slices, strict=True)
        needless = [str(term) for term, columns in terms if not model.fit.kept[columns].any()]
        message = f"Some comparisons of {listed(each.scale.name for each in unknown)} cannot be estimated."
        hint = f"to leave out what adds nothing: update . ~ . - {' - '.join(needless[:10])}"
        yield Note("not-estimable", message, hint if needless else None)


def _effects(
    model: Model,
    effects: Sequence[InputEffects],
    response: ResponseWording,
    scales: Mapping[Node, InputScale],
) -> Grid:
    """Make the table `effects`, with a row for each change of each input at each setting."""
    labels = [
        (each.scale.name, change_words(each, change), at)
        for each in effects
        for at in (
            ", ".join(f"{scales[node].name} at {scales[node].word(value)}" for node, value in setting.items())
            for setting in each.settings
        )
        for change in each.changes
    ]
    estimate, se, p_adjusted = (
        np.concatenate([getattr(each, name).ravel() for each in effects])
        for name in ("estimate", "se", "p_adjusted")
    )
    tests = t_tests(estimate, se, model.test_df, model.options.level)
    columns = {
        **{field: [row[at] for row in labels] for at, field in enumerate(("input", "change", "at"))},
        **{field: response.converted(tests[field]) for field in ("estimate", "lower", "upper")},
        "unit": [response.unit or response.name] * len(labels),
        "p": tests["p"],
        "p_adjusted": p_adjusted,
    }
    return Grid(columns, styles={"p_adjusted": "p"}, headings={"p_adjusted": "Adjusted p"}, shown=False)

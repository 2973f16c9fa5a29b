"""This module writes what is said beside means or slopes: how they were averaged, and why any are missing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from mlrlang.analysis.inference.common import doubts, no_residuals, robust_errors
from mlrlang.analysis.margins.cells import Setting
from mlrlang.analysis.margins.inputs import name_of
from mlrlang.analysis.margins.margins import Margins
from mlrlang.analysis.margins.nested import combinations_seen
from mlrlang.analysis.margins.supposing import part_of
from mlrlang.model.prediction.units import response_transform
from mlrlang.model.typical import Distribution
from mlrlang.result import Note
from mlrlang.syntax.nodes import Node
from mlrlang.wording import listed


def background(found: Margins) -> str:
    """Say what was done with the inputs that are not set, and which errors were used."""
    model, sentences = found.model, list[str]()
    others = [node for node in found.inputs.read_by(model.spec) if node not in found.cells.given]
    if not found.by_rows:
        sentences += _balance(found, others)
    elif others:
        sentences.append(f"Averaged over the {model.n:,} fitted rows.")
    if errors := robust_errors(model):
        sentences.append(f"With errors {errors}.")
    return " ".join(sentences)


def _balance(found: Margins, others: Sequence[Node]) -> Iterator[str]:
    """Yield the sentences that describe a balanced grid of the `others`."""
    if factors := [name_of(node) for node in others if node in found.factors]:
        yield f"The levels of {listed(factors)} count alike."
    for nest in found.nests:
        yield f"The data nest {' within '.join(map(name_of, nest.columns))}."
    if numbers := [found.distributions[node] for node in others if node not in found.factors]:
        yield f"At the mean of {listed(map(_with_mean, numbers), 4)}."
    if fixed := found.model.formula.fixed:
        yield f"With the average effect of {listed(fixed)}."


def _with_mean(number: Distribution) -> str:
    (mean,) = Setting(number, [number.profile.moments.mean]).rounded_to_days.words
    return f"{name_of(number.node)} ({mean})"


def notes_on(found: Margins) -> Iterator[Note]:
    """Yield notes on why any estimates or errors are missing, and on what else to be careful of."""
    noun, model = "slope" if found.along else "mean", found.model
    if (missing := np.isnan(found.estimates.values)).any():
        cells = (found.cells.words[at] for at in np.flatnonzero(missing))
        which = f" for {listed(cells)}" if found.cells.settings else ""
        cause, hint = _why_missing(found, missing)
        yield Note("not-estimable", f"The {noun}{which} cannot be estimated: {cause}.", hint)
    if not model.testable:
        yield no_residuals(model, "there are no standard errors")
    elif (np.isnan(found.table["se"]) & np.isfinite(found.estimates.values)).any():
        message = f"Some {noun}s have no standard error: under these errors theirs is only rounding."
        yield Note("undefined", message, "such a level lies within one cluster, or has one row")
    for setting in found.cells.settings:
        if not setting.input.has_levels:
            yield from _extrapolation(setting)
    yield from doubts(model)
    if found.scale.undo and response_transform(model):
        message = "These undo the transformation of the response, and so concern its median and not its mean."
        if model.family.tau:
            message = "These undo the transformation of the response, whose quantiles carry over exactly."
        yield Note("back-transformed", message, f"for {model.formula.response} itself: scale=model")


def _extrapolation(setting: Setting) -> Iterator[Note]:
    moments, pairs = setting.input.profile.moments, zip(setting.values, setting.words, strict=True)
    if beyond := [word for value, word in pairs if not moments.low <= value <= moments.high]:
        low, high = Setting(setting.input, [moments.low, moments.high]).words
        message = f"No fitted row has {name_of(setting.input.node)} as far out as {listed(beyond)}"
        yield Note("extrapolation", f"{message}; it runs from {low} to {high}.", "choose values with at=")


def _why_missing(found: Margins, missing: np.ndarray) -> tuple[str, str | None]:
    """Return the cause of the `missing` estimates, and what to type about it."""
    model, spec, linear = found.model, found.model.spec, found.linear.take(missing)
    if np.isnan(linear.values).all():
        if found.nests:
            return "those levels never occur together", None
        return "a term has no finite value there", "choose other values with at="
    if any(note.code == "separation" for note in model.notes) and model.fit.kept.all():
        return "separation leaves a coefficient infinite", "summary shows which"
    # An average of undone predictions needs every row's, and so can fail where the linear one does not.
    aliased = [at for at, columns in enumerate(spec.slices) if not model.fit.kept[columns].all()]
    obstacles = found.obstacles(linear) or aliased
    for at in obstacles:
        factors = [node for node in found.inputs.read_by(part_of(spec, (at,))) if node in found.factors]
        if len(factors) > 1 and (empty := _empty_cells(found, factors)):
            return (
                f"no fitted row has {empty}",
                f"without that interaction: update . ~ . - {spec.terms[at].term}",
            )
    if not obstacles:
        return "the fitted rows hold no such combination of values", None
    terms = [str(spec.terms[at].term) for at in obstacles]
    causes = [*terms, "the fixed effects"] if model.formula.fixed else terms
    cause = f"the data cannot separate {listed(causes)}" if causes[1:] else f"{terms[0]} varies too little"
    involved = {node for at in obstacles for node in found.inputs.of_term(at)}
    if not found.by_rows and found.cells.given.keys().isdisjoint(involved):
        return cause, "to average over the combinations that occur: average=rows"
    return cause, f"leave out what adds nothing: update . ~ . - {terms[-1]}"


def _empty_cells(found: Margins, factors: Sequence[Node]) -> str:
    """Name the first few combinations of some factors' levels that have no rows."""
    settings = [found.factors[node] for node in factors]
    (seen,) = combinations_seen(found.model.trained("means").design, found.level_columns, [factors])
    empty = np.ones([len(setting.values) for setting in settings], bool)
    empty[tuple(seen)] = False
    cells = []
    for cell in np.argwhere(empty)[:3]:
        pairs = zip(settings, cell, strict=True)
        cells.append(" with ".join(f"{name_of(each.input.node)} = {each.words[at]}" for each, at in pairs))
    if empty.sum() > 3:
        cells.append(f"{empty.sum() - 3:,} more such combinations")
    return ", or ".join(cells)

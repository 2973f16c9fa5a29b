"""This module gives average slopes and the differences between them, as R's marginaleffects does."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from math import nan

import numpy as np

from mlrlang.analysis.margins.cells import (
    ReferenceGrid,
    Setting,
    for_reading,
    key_parts,
    levels_of,
    named_inputs,
    settings_of,
)
from mlrlang.analysis.margins.estimates import Estimates, estimable
from mlrlang.analysis.margins.inputs import name_of, uncoded
from mlrlang.analysis.margins.margins import MarginRequest, Margins
from mlrlang.analysis.margins.pairs import LevelPairs
from mlrlang.analysis.margins.remarks import background, notes_on
from mlrlang.digits import percent_as_typed
from mlrlang.errors import MlrError
from mlrlang.model.model import Model
from mlrlang.model.typical import distributions
from mlrlang.result import Grid, Note, Result
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Node
from mlrlang.wording import listed


def average_slopes(model: Model, typed: Node, request: MarginRequest) -> Margins:
    """Return the slopes along an input. Values `at` without a `by` are the input's own."""
    by = key_parts(request.by or (typed if request.at else None))
    inputs, (along, *nodes) = named_inputs(model, [typed, *by], "slopes")
    known = distributions(model.trained("slopes").design, list(dict.fromkeys([along, *nodes])))
    numbers = [*(each.node for each in model.spec.used if each.levels is None), *model.formula.offsets]
    if known[along].has_levels or not any(along in inputs.parts[node] for node in numbers):
        message = f"the model reads {name_of(along)} only as levels, so it has no slope"
        raise MlrError("wrong-type", message, f"compare them: means {unparse(uncoded(along))}", typed.span)
    cells = ReferenceGrid(settings_of(model, nodes, known, request.at))
    cells.check_size(model, "slopes")
    return Margins(model, inputs, known, cells, replace(request, average="rows"), along)


def slopes(model: Model, typed: Node, request: MarginRequest) -> Result:
    """Make the tables `slopes` and `pairs`, and for a numeric `by` find the Johnson-Neyman range."""
    found = average_slopes(model, typed, request)
    assert found.along is not None
    cells, name = found.cells, name_of(found.along)
    if request.against is not None and not cells.settings:
        raise MlrError("bad-option", "against= names a level of by=, and there is none", "add by=KEY")
    pairs = LevelPairs.of(cells, ReferenceGrid(()), request.adjust, request.against)
    values = {"level": found.level, "df": model.test_df, "adjust": pairs.adjust}
    closing = []
    if len(cells.settings) == 1 and levels_of(model, cells.settings[0].input) is None and model.testable:
        bounds, sentence = _johnson_neyman(found)
        values["jn_lower"], values["jn_upper"] = bounds
        closing.append(sentence)
    unit = "day" if found.known[found.along].profile.kind == "date" else "unit"
    footer = f"The change in {found.scale.in_words} per {unit} of {name}. {background(found)}"
    table = Grid(
        {"by": cells.labels, **found.table},
        headings={"by": cells.name},
        hidden=() if cells.settings else ("by",),
        footer=footer.rstrip(),
    )
    return Result(
        values,
        {"slopes": for_reading(table, {"by": cells}), "pairs": found.compared(pairs)},
        [*notes_on(found), *pairs.notes, *_notes(found)],
        title=f"Slope of {found.scale.in_words} along {name}",
        figures=(),
        closing=[sentence for sentence in closing if sentence],
    )


def _notes(found: Margins) -> list[Note]:
    assert found.along is not None
    spec, parts, name = found.model.spec, found.inputs.parts, name_of(found.along)
    notes = []
    if jumps := [v.label for v in spec.used if v.levels is not None and found.along in parts[v.node]]:
        message = f"A slope leaves out the jumps that {listed(jumps)} makes."
        hint = f"to count them, compare means: means {unparse(found.along)} at=c(...)"
        notes.append(Note("jumps", message, hint))
    if found.cells.settings and not found.scale.undo and not np.ptp(found.linear.gradient, axis=0).any():
        message = f"The model gives {name} one slope, whatever {found.cells.name} is."
        others = [each.input.node for each in found.cells.settings if each.input.node != found.along]
        term = ":".join(map(unparse, [found.along, *others])) if others else f"I({unparse(found.along)}^2)"
        hint = f"to let it differ: update . ~ . + {term}"
        notes.append(Note("no-interaction", message, hint))
    return notes


def _johnson_neyman(found: Margins) -> tuple[tuple[float, float], str]:
    """Return the two values of a numeric `by` at which the slope's interval touches zero, and a sentence.

    They solve a quadratic, where the slope on the model's scale is a straight line in `by`.
    """
    assert found.along is not None
    model, by = found.model, found.cells.settings[0].input
    moments = by.profile.moments
    # The ends of the range fix the line, and three uneven spots between them show whether it is one.
    between = moments.low + np.array([0.13, 0.71, 0.93]) * (moments.high - moments.low)
    spots = np.array([moments.low, moments.high, *between])
    linear = replace(found, cells=ReferenceGrid([Setting(by, spots.tolist())])).linear
    shares = (spots[:, None] - moments.low) / (moments.high - moments.low or nan)
    start, rise = linear.gradient[0], linear.gradient[1] - linear.gradient[0]
    if not rise.any() or np.isnan(estimable(model, linear).values).any():
        return (nan, nan), ""
    sizes = np.abs(linear.gradient).max(axis=0)
    if (np.abs(start + shares * rise - linear.gradient) > 1e-9 * sizes).any():
        return (nan, nan), f"The slope bends with {name_of(by.node)}: plot slopes shows where it is clear."

    line = Estimates(np.zeros(2), np.array([start, rise]), linear.columns)
    first, step = linear.values[0], linear.values[1] - linear.values[0]
    # At a share s of the range, slope² - t² variance is (1, s) form (1, s)', and is positive if clear.
    form = np.outer([first, step], [first, step])
    form -= model.critical_t(found.level) ** 2 * model.covariance.of(line.spread(model.spec.width))
    if np.isnan(form).any():
        return (nan, nan), ""
    roots = np.sort(np.roots([form[1, 1], 2 * form[0, 1], form[0, 0]]))
    if len(roots) < 2 or np.iscomplexobj(roots):
        roots = np.full(2, nan)
    edges = np.array([0, *(root for root in roots if 0 < root < 1), 1])
    middles = (edges[1:] + edges[:-1]) / 2
    clear = form[0, 0] + 2 * form[0, 1] * middles + form[1, 1] * middles**2 > 0
    lower, upper = (moments.low + roots * (moments.high - moments.low)).tolist()
    ends = moments.low + edges * (moments.high - moments.low)
    words = Setting(by, ends.tolist()).rounded_to_days.words
    signs = np.where(clear, np.where(first + step * middles > 0, "positive", "negative"), "unclear")
    stretches = [f"{sign} from {a} to {b}" for sign, (a, b) in zip(signs, pairwise(words), strict=True)]
    scale = " on the model's scale" if found.scale.undo else ""
    return (lower, upper), (
        f"Over the fitted range of {name_of(by.node)}, the slope{scale} is {listed(stretches)} "
        f"(Johnson-Neyman, {percent_as_typed(found.level)})."
    )

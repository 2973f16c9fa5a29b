"""This module finds effects, as differences between the fitted means of rows that differ in one input.

Each is a combination of the coefficients, found from both rows of the design matrix. So it comes out the same
under any coding, and its interval follows from the model's own covariance.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import log1p, prod
from typing import Literal

import numpy as np

from mlrlang.analysis.explain.peaks import notable
from mlrlang.analysis.explain.scales import InputScale
from mlrlang.analysis.inference.common import most_tested
from mlrlang.analysis.margins.averages import Crossed, InputValues, mean_rows
from mlrlang.analysis.margins.estimates import (
    Estimates,
    estimable,
    standard_errors,
    tied_terms,
    wild_p_values,
)
from mlrlang.analysis.margins.inputs import Input, Inputs
from mlrlang.analysis.margins.supposing import Supposed, columns_of, part_of
from mlrlang.model.model import Model
from mlrlang.stats.distributions import f_p, t_tests
from mlrlang.syntax.nodes import Node

ChangeKind = Literal["none", "step", "percent", "pair", "curve", "levels"]
"""An input is constant, rises by a step or a percentage, or has two values, a curve, or several levels."""
Held = Mapping[Node, float]
"""An input's partners are held at these values."""

MOST_LEVELS = 50
"""Of a factor with more, the commonest are compared, and those that a sentence names."""
_CROSSED_LEVELS, _CROSSED_SETTINGS = 12, 3
"""So many levels of an input that interacts are compared, at so many values of its partner."""
_ROUNDING = 1e-9
"""A gradient that changes by a smaller share than this between settings does not change."""
NAMED, _NAMED_CROSSED = 6, 4
"""One sentence names at most so many levels: alone, and for each value of another input."""


@dataclass(frozen=True, eq=False)
class InputEffects:
    """`InputEffects` are the effects of one input, on the model's scale.

    The arrays are (settings, changes).
    """

    input: Input
    scale: InputScale
    kind: ChangeKind
    changes: Sequence[tuple[float, float]] = ()
    """Each goes from one value of the input to another."""
    settings: Sequence[Held] = ({},)
    varied: Sequence[Node | None] = (None,)
    """This is the partner that each setting moves from its typical value."""
    named: Sequence[Sequence[int]] = ()
    """These are the levels of a factor that each setting's sentence should name."""
    spread: Sequence[tuple[int, float]] = ()
    """These are the lowest and the highest of all a factor's levels, each with its estimate."""
    estimate: np.ndarray = field(default_factory=lambda: np.empty((1, 0)))
    """It is NaN where the data cannot tell."""
    se: np.ndarray = field(default_factory=lambda: np.empty((1, 0)))
    p_adjusted: np.ndarray = field(default_factory=lambda: np.empty((1, 0)))
    """It allows for the input's other comparisons, and rests on `p_search` or `p_wild` where those exist."""
    p_interaction: float = np.nan
    """This is the p-value of Wald's test that the effects are the same at every setting."""
    tied_to: Sequence[str] = ()
    """These other terms cannot stay fixed while it changes."""
    remote: frozenset[tuple[int, int]] = frozenset()
    """These pairs of a setting and a change lie far from every fitted row."""

    @property
    def comparisons(self) -> int:
        """Count its comparisons. Every level counts, since those named are picked by their size."""
        changes = len(self.scale.profile.present) - 1 if self.kind == "levels" else len(self.changes)
        return max(changes * len(self.settings) - int(np.isnan(self.estimate).sum()), 1)


def effects_of(
    model: Model, inputs: Inputs, scales: Mapping[Node, InputScale], weights: np.ndarray
) -> list[InputEffects]:
    """Work out the effects of every input. `weights` say how much each term matters."""
    drafts, differences = [], []
    for each in inputs.of_terms:
        draft = _planned(each, scales, weights)
        if draft.kind == "levels":
            draft = _with_notable_levels(model, inputs, draft, scales)
        found = _differences(model, inputs, draft, scales)
        if len(draft.settings) > 1 and _same_at_all(found, len(draft.settings)):
            draft = replace(draft, settings=({},), varied=(None,))
            found = found.take(slice(len(draft.changes)))
        drafts.append(draft)
        differences.append(estimable(model, found))

    effects, errors = [], standard_errors(model, differences)
    wild = wild_p_values(model, differences, errors)
    for draft, found, se, own in zip(drafts, differences, errors, wild, strict=True):
        shape = len(draft.settings), len(draft.changes)
        draft = replace(draft, estimate=found.values.reshape(shape), se=se.reshape(shape))
        if np.isnan(found.values).any():
            draft = replace(draft, spread=(), tied_to=_tied_to(model, draft.input, found))
        p = np.minimum(_honest_p(model, found, se, own) * draft.comparisons, 1)
        effects.append(
            replace(draft, p_adjusted=p.reshape(shape), p_interaction=_p_interaction(model, draft, found))
        )
    return effects


def _planned(each: Input, scales: Mapping[Node, InputScale], weights: np.ndarray) -> InputEffects:
    """Choose an input's changes, and the settings of its partners at which each will be estimated."""
    scale = scales[each.node]
    kind, changes = _changes(each, scale)
    draft = InputEffects(each, scale, kind, changes)
    if not each.partners or not changes:
        return draft

    # The partners of its weightiest interactions are varied, one at a time.
    ranking = dict.fromkeys(
        partner
        for at in sorted(each.terms, key=lambda at: -weights[at])
        for partner in each.terms[at]
        if not scales[partner].profile.constant
    )
    typical = {partner: scales[partner].held for partner in each.partners}
    settings, varied = [], []
    for partner in list(ranking)[: 2 if len(changes) == 1 else 1]:
        values = scales[partner].values(MOST_LEVELS if len(changes) == 1 else _CROSSED_SETTINGS)
        if len(changes) > 1 and not scales[partner].has_levels:
            values = sorted({*values[:1], *values[-1:]})
        settings += [{**typical, partner: value} for value in values]
        varied += [partner] * len(values)
    return replace(draft, settings=settings or [typical], varied=varied or [None])


def _changes(each: Input, scale: InputScale) -> tuple[ChangeKind, list[tuple[float, float]]]:
    """Choose the pairs of an input's values to compare, by its type and by how the model depends on it."""
    profile, moments = scale.profile, scale.profile.moments
    if scale.has_levels:
        if len(profile.present) < 2:
            return "none", []
        first = scale.reference
        others = [at for at in scale.values(_CROSSED_LEVELS if each.partners else MOST_LEVELS) if at != first]
        return "pair" if len(profile.present) == 2 else "levels", [(first, other) for other in others]
    if not moments.low < moments.high:
        return "none", []
    if scale.two_valued:
        return "pair", [(moments.low, moments.high)]
    if each.shape == "line" and scale.lagged_log:
        rise = log1p(scale.percent / 100) / scale.lagged_log.log_base
        return "percent", [(moments.mean, moments.mean + rise)]
    if each.shape == "line":
        start = round(moments.mean / scale.step) * scale.step
        return "step", [(start, start + scale.step)]
    if each.shape == "log" and moments.low > 0 and not scale.lagged_log:
        return "percent", [(moments.mean, moments.mean * (1 + scale.percent / 100))]
    return "curve", list(pairwise(scale.marks))


def _cells(draft: InputEffects, scales: Mapping[Node, InputScale], values: Sequence[float]) -> InputValues:
    """Set the input to some values, for each setting of its partners in turn."""
    cells = {draft.input.node: draft.scale.column(np.tile(values, len(draft.settings)))}
    for partner in draft.input.partners:
        held = [setting.get(partner, scales[partner].held) for setting in draft.settings]
        cells[partner] = scales[partner].column(np.repeat(held, len(values)))
    return cells


def _with_notable_levels(
    model: Model, inputs: Inputs, draft: InputEffects, scales: Mapping[Node, InputScale]
) -> InputEffects:
    """Add the levels that stand out, from the predictions at all of them, of which there may be very many."""
    each, levels, first = draft.input, draft.scale.profile.present, int(draft.changes[0][0])
    supposed = Supposed(inputs, _cells(draft, scales, levels.tolist()), len(levels) * len(draft.settings))
    columns = columns_of(model.spec, each.terms)
    rows = supposed.rows(part_of(model.spec, tuple(each.terms), each.offsets))
    heights = rows.combine(model.fit.coefficients[columns]).reshape(len(draft.settings), -1)
    with np.errstate(invalid="ignore"):
        heights = heights - heights[:, levels == first]
    most = NAMED if len(draft.settings) == 1 else _NAMED_CROSSED
    named = [notable(draft.scale, row, first, most) for row in heights]
    spread = []
    if not each.partners and np.isfinite(heights).all():
        spread = [(int(levels[at]), float(heights[0, at])) for at in (heights.argmin(), heights.argmax())]
    wanted = {*(int(end) for _, end in draft.changes), *np.concatenate(named).tolist(), *dict(spread)}
    changes = [(first, level) for level in sorted(wanted - {first})]
    return replace(draft, changes=changes, named=named, spread=spread)


def _differences(
    model: Model, inputs: Inputs, draft: InputEffects, scales: Mapping[Node, InputScale]
) -> Estimates:
    """Return the effect of each change at each setting, as a function of the coefficients."""
    if not draft.changes:
        return Estimates(np.empty(0), np.empty((0, 0)), np.arange(0))
    cells = _cells(draft, scales, [value for change in draft.changes for value in change])
    ends = mean_rows(model, inputs, cells, Crossed({}), draft.input)
    starts = np.arange(0, len(ends), 2)
    return ends.differences(starts + 1, starts)


def _same_at_all(found: Estimates, settings: int) -> bool:
    """Say whether the effects are the same at every setting, as those of a in log(a/b) are at any b."""
    gradients, values = found.gradient.reshape(settings, -1), found.values.reshape(settings, -1)
    return all(
        np.abs(part - part[0]).max(initial=0) <= tolerance * np.abs(part).max(initial=0)
        for part, tolerance in ((gradients, 1e-12), (values, 1e-9))
    )


def _p_interaction(model: Model, draft: InputEffects, found: Estimates) -> float:
    """Test that each change has the same effect at every setting as at the first.

    There is no test where those few comparisons miss a part of the interaction, such as a three-way term or
    a rare level, since a large p would then deny a dependence that the data may show plainly.
    """
    changes = len(draft.changes)
    later = np.arange(changes, len(found))
    if not len(later) or not model.testable or np.isnan(found.values).any():
        return np.nan
    gaps = found.differences(later, later % changes)
    # Effects at three values of a number lie on one line, so only independent combinations are tested.
    sizes = np.abs(gaps.gradient).max(axis=0, initial=0)
    moving = sizes > _ROUNDING * np.abs(found.gradient[:, np.isin(found.columns, gaps.columns)]).max(axis=0)
    left, singular, _ = np.linalg.svd(gaps.gradient[:, moving] / sizes[moving], full_matrices=False)
    basis = left[:, singular > _ROUNDING * singular.max(initial=0)].T
    interaction_df = sum(
        prod(variable.columns(full=False) for variable in model.spec.terms[at].variables)
        for at, partners in draft.input.terms.items()
        if any(partner in draft.varied for partner in partners)
    )
    if not max(interaction_df, 1) <= len(basis) <= most_tested(model):
        return np.nan
    f = model.covariance.wald(basis @ gaps.spread(model.spec.width), basis @ gaps.values)
    return float(f_p(f, len(basis), model.test_df))


def _honest_p(model: Model, found: Estimates, se: np.ndarray, wild: np.ndarray) -> np.ndarray:
    """Return the p-value of each difference, which is its `wild` one where it has that.

    `p_search` exists only for coefficients, so a difference that rests on one takes its value. One that rests
    on several keeps its own, unless the search accounts for all that looked clear among them.
    """
    p = t_tests(found.values, se, model.test_df, model.options.level)["p"]
    p = np.where(np.isnan(wild), p, wild)
    if "p_search" not in model.adjusted_p:
        return p
    usual, honest = model.coefficients["p"][found.columns], model.honest_p[found.columns]
    for at in np.flatnonzero(~np.isnan(p)):
        involved = (found.gradient[at] != 0) & ~np.isnan(honest)
        if np.count_nonzero(involved) == 1:
            p[at] = honest[involved][0]
        elif (usual[involved] < 1 - model.options.level).any():
            p[at] = max(p[at], honest[involved].min())
    return p


def _tied_to(model: Model, each: Input, found: Estimates) -> list[str]:
    """Name the other terms that make an input's effects inestimable."""
    # A tie to the parts of its own interactions only means that some combination has no rows.
    terms = model.formula.terms
    own = {node for at in each.terms for node in terms[at].expressions}
    tied = tied_terms(model, found)
    others = [str(terms[at]) for at in tied if not own.issuperset(terms[at].expressions)]
    return [*others, "the fixed effects"] if tied and model.formula.fixed else others

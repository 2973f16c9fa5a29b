"""This module plots each input's effect on the prediction, only where the fitted rows give it support."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from mlrlang.analysis.explain.scales import InputScale, scales_of
from mlrlang.analysis.explain.support import far_from_levels
from mlrlang.analysis.margins.averages import Crossed, mean_rows
from mlrlang.analysis.margins.backtransform import ResponseScale
from mlrlang.analysis.margins.cells import ReferenceGrid, Setting, levels_of
from mlrlang.analysis.margins.estimates import Estimates, estimable
from mlrlang.analysis.margins.inputs import Input, Inputs, name_of
from mlrlang.analysis.plots.cloud import evenly, finite
from mlrlang.analysis.plots.marks import MOST_LEVELS, MOST_SERIES, Axis, Intervals, Line, Panel, Plot
from mlrlang.data.table import Block
from mlrlang.digits import percent_as_typed
from mlrlang.expressions.profile import ExpressionColumns
from mlrlang.model.model import Model
from mlrlang.model.typical import Distribution
from mlrlang.stats.descriptive.moments import Moments
from mlrlang.stats.descriptive.pairs import PairBlock, pearson
from mlrlang.syntax.nodes import Node

_SAMPLE = 20_000
"""About so many of the fitted rows decide how far each line runs."""
_STEPS = 200
_NEAR = 0.15
"""This share of the rows, on either side of a number's value, counts as near it."""
_BOUND = 0.5
"""From this correlation, an input that is held fixed bounds the values that another can take."""


@dataclass(frozen=True, eq=False)
class _EffectPanels:
    """`_EffectPanels` draws one input at a time, and keeps what all the panels need to know of the rows."""

    model: Model
    inputs: Inputs
    scales: Mapping[Node, InputScale]
    response: ResponseScale
    level: float

    @cached_property
    def sample(self) -> dict[Node, np.ndarray]:
        """Return the values of every input in an even sample of the fitted rows."""
        design = self.model.trained("plot effects").design
        expressions = ExpressionColumns(design.rows, list(self.scales), design.spec.evaluator)
        share, nodes, evaluator = _SAMPLE / design.rows.n_rows, expressions.nodes, expressions.evaluator

        def task(block: Block) -> list[np.ndarray]:
            block = block.take(np.flatnonzero(evenly(block.rows) < share))
            return [evaluator.column(node, block).values for node in nodes]

        blocks = zip(*design.rows.map(task, expressions.columns), strict=True)
        return {node: np.concatenate(parts) for node, parts in zip(nodes, blocks, strict=True)}

    @cached_property
    def correlated(self) -> dict[Node, set[Node]]:
        """Return, for each number, the numbers with which it is strongly correlated in the sample."""
        nodes = [node for node, own in self.scales.items() if not own.has_levels]
        numbers = [np.where(np.isfinite(self.sample[node]), self.sample[node], np.nan) for node in nodes]
        moments = [Moments.of(*finite(values)) for values in numbers]
        found = pearson(lambda task: iter([task(PairBlock(numbers))]), moments, len(numbers[0]))
        strong = (found.n > 2) & (np.abs(found.r) >= _BOUND)
        return {node: set(compress(nodes, row)) for node, row in zip(nodes, strong, strict=True)}

    @cached_property
    def is_typical(self) -> bool:
        """Say whether there is a prediction at the typical values. Aliased inputs' medians may conflict."""
        typical = {node: own.typical for node, own in self.scales.items()}
        return not np.isnan(self._linear([], typical).values[0])

    @cached_property
    def held(self) -> dict[Node, float]:
        """Return where inputs are held: at their typical values, or else at the nearest fitted row's."""
        typical = {node: own.typical for node, own in self.scales.items()}
        if self.is_typical:
            return typical
        distances = sum(
            self.sample[node] != typical[node]
            if own.has_levels
            else np.abs(self.sample[node] - typical[node]) / (own.profile.moments.sd or 1)
            for node, own in self.scales.items()
        )
        nearest = np.argmin(np.nan_to_num(distances, nan=np.inf))
        return {node: values[nearest] for node, values in self.sample.items()}

    def levels(self, node: Node, most: int) -> list[float] | None:
        """Return the commonest levels of an input, or None if it is a number."""
        if (levels := levels_of(self.model, self.scales[node])) is None:
            return None
        return list(self.scales[node].values(most) if self.scales[node].has_levels else levels[:most])

    def _linear(self, settings: Sequence[Setting], held: Mapping[Node, float]) -> Estimates:
        """Return the linear predictor at each combination of some settings, with the others `held`."""
        background = Crossed({node: self.scales[node].column([value]) for node, value in held.items()})
        cells = ReferenceGrid(settings).given
        return estimable(self.model, mean_rows(self.model, self.inputs, cells, background))

    def predicted(self, settings: Sequence[Setting]) -> np.ndarray:
        """Return the prediction and the ends of its interval, which has no width if there are no errors."""
        linear = self._linear(settings, self.held)
        fit = (self.response.undo.of(linear) if self.response.undo else linear).values
        lower, upper = self.response.interval(self.model, linear, self.level)
        return np.array([fit, fit, fit] if np.isnan(lower).all() else [fit, lower, upper])

    def panel(self, each: Input) -> Panel:
        """Draw one input's effect, in a series for each of a few values of its first partner."""
        scale = self.scales[each.node]
        series: list[tuple[str | None, list[Setting]]] = [(None, [])]
        if each.partners:
            partner = self.scales[each.partners[0]]
            several = Setting(partner, self.levels(partner.node, MOST_SERIES) or partner.marks)
            series = [
                (f"{partner.name} = {word}", [replace(several, values=[value])])
                for value, word in zip(several.values, several.words, strict=True)
            ]
        if (levels := self.levels(each.node, MOST_LEVELS)) is None:
            lines = [self._line(scale, name, held) for name, held in series]
            return Panel(axis_of(scale), Axis(self.response.name), lines)
        swept, marks = Setting(scale, levels), []
        for at, (name, held) in enumerate(series):
            fit, lower, upper = np.where(self._remote(swept, held), np.nan, self.predicted([swept, *held]))
            dodge = (at - (len(series) - 1) / 2) / (len(series) + 1)
            marks.append(
                Intervals(fit, np.arange(len(fit)) + dodge, lower, upper, series=name, horizontal=True)
            )
        return Panel(Axis(self.response.name), Axis(scale.name, swept.words), marks)

    def _remote(self, swept: Setting, held: Sequence[Setting]) -> np.ndarray | bool:
        """Say which of a factor's levels have no rows near the value at which its partner is held."""
        scale = self.scales[swept.input.node]
        if not held or not scale.has_levels or held[0].input.has_levels:
            return False
        design = self.model.trained("plot effects").design
        (far,) = far_from_levels(design, scale, held[0].input.node, held[0].values)
        return far[np.array(swept.values, int)]

    def _line(self, scale: InputScale, name: str | None, held: Sequence[Setting]) -> Line:
        low, high = self._support(scale, {setting.input.node: setting.values[0] for setting in held})
        sweep = np.linspace(low, high, _STEPS)
        fit, lower, upper = self.predicted([Setting(scale, sweep.tolist()), *held])
        return Line(sweep, fit, lower=lower, upper=upper, series=name)

    def _support(self, scale: InputScale, held: Mapping[Node, float]) -> tuple[float, float]:
        """Return the range of a number among rows like those supposed, since summer has no line at −15°.

        Its partner bounds it, and so does any other number with which it is strongly correlated.
        """
        own, moments = self.sample[scale.node], scale.profile.moments
        low, high = moments.low, moments.high
        for node, values in self.sample.items():
            if node == scale.node or not (node in held or node in self.correlated[scale.node]):
                continue
            value = held.get(node, self.held[node])
            near = values == value if self.levels(node, 1) is not None else _near(values, value)
            if (near := near & np.isfinite(own)).any() and own[near].min() < high and own[near].max() > low:
                low, high = max(low, own[near].min()), min(high, own[near].max())
        return low, high


def axis_of(number: Distribution) -> Axis:
    """Return the axis along which a number or a date runs."""
    return Axis(name_of(number.node), kind="date" if number.profile.kind == "date" else "number")


def _near(values: np.ndarray, value: float) -> np.ndarray:
    """Mark the values whose rank is close to that of one value."""
    rank = ((values < value).mean() + (values <= value).mean()) / 2
    low, high = np.nanquantile(values, np.clip([rank - _NEAR, rank + _NEAR], 0, 1))
    return (values >= low) & (values <= high)


def effect_plot(model: Model, inputs: Inputs, shown: Sequence[Input], scale: str, level: float) -> Plot:
    """Draw a panel for each of the inputs `shown`, all on one scale of the response."""
    scales = scales_of(model, inputs, all_marked=True)
    effects = _EffectPanels(model, inputs, scales, ResponseScale.of(model, scale), level)
    panels = [effects.panel(each) for each in shown]
    marks = [mark for panel in panels for mark in panel.marks if isinstance(mark, Line | Intervals)]
    fits = np.concatenate([mark.y if isinstance(mark, Line) else mark.x for mark in marks])
    response = Axis(effects.response.name, covers=fits.tolist())
    panels = [
        replace(panel, x=response) if panel.y.levels else replace(panel, y=response) for panel in panels
    ]

    caption = "The prediction"
    if any(
        mark.upper is not None and mark.lower is not None and (mark.upper > mark.lower).any()
        for mark in marks
    ):
        caption += f" with its {percent_as_typed(level)} confidence interval"
    if len(scales) > 1:
        where = "their median or commonest level" if effects.is_typical else "those of a typical row"
        caption += f", the other inputs held at {where}. Each line spans only the values that such rows have"
    caption += "."
    if not np.isfinite(fits).all():
        caption += " Nothing is drawn where the data cannot tell."
    if any(len(panel.y.levels) == MOST_LEVELS for panel in panels):
        caption += f" Only {MOST_LEVELS} levels of a factor are drawn."
    subject = scales[shown[0].node].name if len(shown) == 1 else "each input"
    return Plot(f"How {effects.response.in_words} moves with {subject}", panels, caption)

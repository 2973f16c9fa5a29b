"""The plot of each input's effect on the prediction, drawn only where the fitted rows give it support."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlrlang.analysis.explain.scales import Scale, scales_of
from mlrlang.analysis.explain.support import far_from_levels
from mlrlang.analysis.margins.averages import Crossed, mean_rows
from mlrlang.analysis.margins.backtransform import ResponseScale
from mlrlang.analysis.margins.cells import Cells, Setting, levels_of
from mlrlang.analysis.margins.estimates import estimable, standard_errors
from mlrlang.analysis.margins.inputs import Input, Inputs, name_of
from mlrlang.analysis.plots.cloud import evenly
from mlrlang.analysis.plots.columns import MOST_LEVELS, MOST_SERIES
from mlrlang.analysis.plots.marks import Axis, Intervals, Line, Panel, Plot
from mlrlang.data.table import Block
from mlrlang.expressions.profile import ExpressionColumns
from mlrlang.model.model import Model
from mlrlang.model.typical import Distribution
from mlrlang.syntax.nodes import Node

SAMPLE = 20_000
STEPS = 200
_NEAR = 0.15
"""The share of the rows, either side of a number's value, that count as near it."""
_BOUND = 0.5
"""The correlation from which an input that is held fixed bounds the values that another can take."""


@dataclass(frozen=True, eq=False)
class _Effects:
    """A model with what is known of its inputs."""

    model: Model
    inputs: Inputs
    scales: Mapping[Node, Scale]
    response: ResponseScale
    level: float

    @cached_property
    def sample(self) -> dict[Node, np.ndarray]:
        """The values of every input in an even sample of the fitted rows."""
        design = self.model.trained("plot effects").design
        expressions = ExpressionColumns(design.rows, list(self.scales), design.spec.evaluator)
        share, nodes, evaluator = SAMPLE / design.rows.n_rows, expressions.nodes, expressions.evaluator

        def task(block: Block) -> list[np.ndarray]:
            block = block.take(np.flatnonzero(evenly(block.rows) < share))
            return [evaluator.column(node, block).values for node in nodes]

        blocks = zip(*design.rows.map(task, expressions.columns), strict=True)
        return {node: np.concatenate(parts) for node, parts in zip(nodes, blocks, strict=True)}

    @cached_property
    def is_typical(self) -> bool:
        """Whether there is a prediction at the typical values. Aliased inputs' medians may conflict."""
        typical = {node: own.column([own.typical]) for node, own in self.scales.items()}
        return not np.isnan(
            estimable(self.model, mean_rows(self.model, self.inputs, {}, Crossed(typical))).values[0]
        )

    @cached_property
    def held(self) -> dict[Node, float]:
        """Where the inputs are held: at their typical values, or failing that at the nearest fitted row's."""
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
        """The commonest levels of an input, or None if it is a number."""
        if (levels := levels_of(self.model, self.scales[node])) is None:
            return None
        return list(self.scales[node].values(most) if self.scales[node].has_levels else levels[:most])

    def predicted(self, settings: Sequence[Setting]) -> np.ndarray:
        """The prediction and the ends of its interval, with the other inputs held."""
        model, held = self.model, {node: self.scales[node].column([at]) for node, at in self.held.items()}
        linear = estimable(model, mean_rows(model, self.inputs, Cells(settings).given, Crossed(held)))
        (se,) = standard_errors(model, [linear])
        fit = (self.response.undo.of(linear) if self.response.undo else linear).values
        if np.isnan(se).all():
            return np.array([fit, fit, fit])
        return np.array([fit, *self.response.interval(linear.values, model.critical_t(self.level) * se)])

    def panel(self, each: Input) -> Panel:
        """One input's effect, in a series for each of a few values of its first partner."""
        scale = self.scales[each.node]
        series: list[tuple[str | None, list[Setting]]] = [(None, [])]
        for partner in each.partners[:1]:
            several = Setting(
                self.scales[partner], self.levels(partner, MOST_SERIES) or self.scales[partner].marks
            )
            series = [
                (f"{self.scales[partner].name} = {word}", [replace(several, values=[value])])
                for value, word in zip(several.values, several.words, strict=True)
            ]
        if (levels := self.levels(each.node, MOST_LEVELS)) is None:
            lines = [self._line(scale, name, held) for name, held in series]
            return Panel(axis_of(scale), Axis(self.response.name), lines)
        swept, ranges = Setting(scale, levels), []
        for at, (name, held) in enumerate(series):
            fit, lower, upper = np.where(self._remote(swept, held), np.nan, self.predicted([swept, *held]))
            dodge = (at - (len(series) - 1) / 2) / (len(series) + 1)
            ranges.append(
                Intervals(fit, np.arange(len(fit)) + dodge, lower, upper, series=name, horizontal=True)
            )
        return Panel(Axis(self.response.name), Axis(scale.name, swept.words), ranges)

    def _remote(self, swept: Setting, held: Sequence[Setting]) -> np.ndarray | bool:
        scale = self.scales[swept.input.node]
        if not held or not scale.has_levels or held[0].input.has_levels:
            return False
        design = self.model.trained("plot effects").design
        return far_from_levels(design, scale, held[0].input.node, held[0].values)[
            0, np.array(swept.values, int)
        ]

    def _line(self, scale: Scale, name: str | None, held: Sequence[Setting]) -> Line:
        low, high = self._support(scale, {setting.input.node: setting.values[0] for setting in held})
        sweep = np.linspace(low, high, STEPS)
        fit, lower, upper = self.predicted([Setting(scale, sweep.tolist()), *held])
        return Line(sweep, fit, lower=lower, upper=upper, series=name)

    def _support(self, scale: Scale, held: Mapping[Node, float]) -> tuple[float, float]:
        """The range of a number among rows like those supposed, since summer has no line at −15°.

        Its partner bounds it, and so does any other number with which it is strongly correlated.
        """
        own, moments = self.sample[scale.node], scale.profile.moments
        low, high = moments.low, moments.high
        for node, other in self.scales.items():
            values = self.sample[node]
            if node == scale.node or not (node in held or (not other.has_levels and _bound(own, values))):
                continue
            value = held.get(node, self.held[node])
            near = values == value if self.levels(node, 1) is not None else _near(values, value)
            if (near := near & np.isfinite(own)).any() and own[near].min() < high and own[near].max() > low:
                low, high = max(low, own[near].min()), min(high, own[near].max())
        return low, high


def axis_of(number: Distribution) -> Axis:
    """The axis along which a number or a date runs."""
    return Axis(name_of(number.node), kind="date" if number.profile.kind == "date" else "number")


def _bound(first: np.ndarray, second: np.ndarray) -> bool:
    known = np.isfinite(first) & np.isfinite(second)
    with np.errstate(all="ignore"):
        return known.sum() > 2 and abs(np.corrcoef(first[known], second[known])[0, 1]) >= _BOUND


def _near(values: np.ndarray, value: float) -> np.ndarray:
    rank = ((values < value).mean() + (values <= value).mean()) / 2
    low, high = np.nanquantile(values, np.clip([rank - _NEAR, rank + _NEAR], 0, 1))
    return (values >= low) & (values <= high)


def effect_plot(model: Model, inputs: Inputs, shown: Sequence[Input], scale: str, level: float) -> Plot:
    """Draw a panel for each of the inputs `shown`, all on one scale of the response."""
    scales = scales_of(model, inputs, all_marked=True)
    effects = _Effects(model, inputs, scales, ResponseScale.of(model, scale), level)
    panels = [effects.panel(each) for each in shown]
    marks = [mark for panel in panels for mark in panel.marks if isinstance(mark, Line | Intervals)]
    fits = np.concatenate([mark.y if isinstance(mark, Line) else mark.x for mark in marks])
    finite = fits[np.isfinite(fits)]
    response = Axis(effects.response.name, covers=(finite.min(), finite.max()) if len(finite) else ())
    panels = [
        replace(panel, x=response) if panel.y.levels else replace(panel, y=response) for panel in panels
    ]

    caption = "The prediction"
    if any(
        mark.upper is not None and mark.lower is not None and (mark.upper > mark.lower).any()
        for mark in marks
    ):
        caption += f" with its {100 * level:g}% confidence interval"
    if len(scales) > 1:
        where = "their median or commonest level" if effects.is_typical else "those of a typical row"
        caption += f", the other inputs held at {where}. Each line spans only the values that such rows have"
    caption += "."
    if len(finite) < len(fits):
        caption += " Nothing is drawn where the data cannot tell."
    if any(len(panel.y.levels) == MOST_LEVELS for panel in panels):
        caption += f" Only {MOST_LEVELS} levels of a factor are drawn."
    subject = scales[shown[0].node].name if len(shown) == 1 else "each input"
    return Plot(f"How {effects.response.in_words} moves with {subject}", panels, caption)

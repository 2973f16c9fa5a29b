"""This module chooses the values at which each input is looked at, and the size of step that suits it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite, isnan, log
from typing import NamedTuple

import numpy as np

from mlrlang.analysis.explain.response import titled
from mlrlang.analysis.margins.cells import Setting
from mlrlang.analysis.margins.inputs import Inputs, name_of
from mlrlang.digits import decimal_place, in_full
from mlrlang.model.model import Model
from mlrlang.model.prediction.units import transform_of
from mlrlang.model.typical import Distribution, distributions
from mlrlang.syntax.nodes import Call, Name, Node, walk

_FEW_LEVELS, _RARE = 6, 0.2
"""Among more levels, the first is no reference if it has under this share of the commonest one's rows."""
_DAYS = (365, 30, 7, 1, 1 / 24)
"""A date's step is one of these: a year, a month, a week, a day or an hour."""


class LaggedLog(NamedTuple):
    """A `LaggedLog` describes an input such as `lag(log(x))`, whose changes are told in percent of x."""

    title: str
    """Sentences call the lag of x this."""
    log_base: float


@dataclass(frozen=True, eq=False)
class InputScale(Distribution):
    """An `InputScale` is an input's distribution on the fitted rows, with round values to speak of."""

    exact: bool = False
    """This says that it has a meaning only at values that occur, so that none may be rounded."""
    title: str = ""
    """Sentences call it this."""
    lagged_log: LaggedLog | None = None

    @property
    def name(self) -> str:
        """Return what tables and axes call it."""
        return name_of(self.node)

    @cached_property
    def marks(self) -> Sequence[float]:
        """Return a low, a middle and a high value of a number, as far as they differ."""
        marks = list(self.quantiles)
        if marks and marks[0] == marks[-1]:
            marks[0], marks[-1] = self.profile.moments.low, self.profile.moments.high
        return sorted({self._rounded(mark) for mark in marks})

    @property
    def held(self) -> float:
        """Return the value at which it is held while a partner changes: its typical one, rounded."""
        return self._rounded(self.typical) if self.quantiles else self.typical

    @property
    def reference(self) -> int:
        """Return the level that the others are compared with.

        That is the first, as in the coefficients. But among many, a rare one would blur every comparison, and
        the commonest takes its place unless relevel() chose it.
        """
        counts, present = self.profile.counts, self.profile.present
        assert counts is not None
        chosen = any(isinstance(node, Call) and node.function == "relevel" for node in walk(self.node))
        rare = len(present) > _FEW_LEVELS and counts[present[0]] < _RARE * counts.max()
        return int(counts.argmax() if rare and not chosen else present[0])

    @property
    def step(self) -> float:
        """Return a round difference that two rows often show."""
        usual, least = 2 * self.profile.moments.sd, 1 if self.profile.whole else 0
        if self.profile.kind == "date":
            return max(next((days for days in _DAYS if days <= usual), _DAYS[-1]), least)
        return max(10.0 ** -decimal_place(usual, 1), least)

    @property
    def percent(self) -> int:
        """Return the step in percent, for an input of which the model takes the logarithm."""
        moments = self.profile.moments
        variation = moments.sd * self.lagged_log.log_base if self.lagged_log else moments.sd / moments.mean
        return 10 if variation > 0.05 else 1

    def values(self, most: int) -> Sequence[float]:
        """Return the marks of a number, or the `most` commonest levels in their own order."""
        return np.sort(self.profile.commonest(most)).tolist() if self.has_levels else self.marks

    def word(self, value: float) -> str:
        """Write one of its values for a sentence."""
        if isnan(value):
            return "missing"
        return in_full(value) if self.profile.kind == "number" else Setting(self, [value]).words[0]

    def _rounded(self, value: float) -> float:
        """Round a value to two digits of the spread.

        A small amount of something positive keeps two of its own.
        """
        low, high = self.profile.moments.low, self.profile.moments.high
        spread = self.quantiles[-1] - self.quantiles[0] or high - low
        if self.exact or not isfinite(spread) or not spread:
            return value
        short = round(value, decimal_place(value if 0 <= low < value < spread else spread, 2))
        return short if low <= short <= high else value


def scales_of(model: Model, inputs: Inputs, all_marked: bool = False) -> dict[Node, InputScale]:
    """Describe all the inputs. Only curves and partners get marks, unless they are `all_marked`."""
    spec, design = model.spec, model.trained("explain").design
    nodes = inputs.read_by(spec)
    marked = {partner for each in inputs.of_terms for partner in each.partners}
    for each in inputs.of_terms:
        positive = isinstance(each.node, Name) and design.ranges.get(each.node.name, (0, 0))[0] > 0
        if each.shape == "curve" or (each.shape == "log" and not positive):
            marked.add(each.node)
    as_levels = {part for variable in spec.used if variable.levels for part in inputs.parts[variable.node]}
    return {
        node: InputScale(
            node,
            found.profile,
            found.quantiles,
            found.profile.kind == "date" or node in as_levels,
            titled(model, node),
            _lagged_log(model, node),
        )
        for node, found in distributions(design, nodes, set(nodes) if all_marked else marked).items()
    }


def _lagged_log(model: Model, node: Node) -> LaggedLog | None:
    if not isinstance(node, Call) or node.function != "lag" or not node.arguments:
        return None
    transform = transform_of(node.arguments[0])
    if not transform or not transform.base or transform.added:
        return None
    unlogged = replace(node, arguments=(transform.inner, *node.arguments[1:]))
    return LaggedLog(titled(model, unlogged), log(transform.base))

"""This module finds comparisons of a factor's levels at values that those levels never come near."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mlrlang.analysis.explain.effects import InputEffects
from mlrlang.analysis.explain.scales import InputScale
from mlrlang.data.column import Column
from mlrlang.design.design import Design
from mlrlang.expressions.profile import ExpressionColumns
from mlrlang.parallel import Answer
from mlrlang.stats.descriptive.grouped import GroupStatistics
from mlrlang.syntax.nodes import Node

_MARGIN = 0.5
"""A value is too far from a level if it lies past the level's range by more than this share of it."""


def with_remote(effects: InputEffects, design: Design, scales: Mapping[Node, InputScale]) -> InputEffects:
    """Mark the remote comparisons: in `temp * season`, summer is not to be set against autumn at −4°."""
    partner = effects.varied[0]
    if partner is None or not effects.scale.has_levels or scales[partner].has_levels:
        return effects
    far = far_from_levels(design, effects.scale, partner, [setting[partner] for setting in effects.settings])
    remote = far[:, np.array(effects.changes, np.intp)].any(axis=2)
    remote &= np.array([[varied == partner] for varied in effects.varied])
    return replace(effects, remote=frozenset((row, at) for row, at in np.argwhere(remote).tolist()))


def far_from_levels(design: Design, factor: InputScale, number: Node, values: Sequence[float]) -> np.ndarray:
    """Say whether each of some values of a number lies far from each level's rows, as (values, levels)."""
    expressions = ExpressionColumns(design.rows, [factor.node, number], design.spec.evaluator)

    def scan(task: Callable[[np.ndarray, np.ndarray], Answer]) -> Iterator[Answer]:
        def run(columns: list[Column]) -> Answer:
            known = ~(columns[0].missing() | columns[1].missing())
            return task(columns[1].values[known], columns[0].values[known].astype(np.intp))

        return expressions.map(run)

    within = GroupStatistics(scan, len(factor.profile.levels))
    margin, wanted = _MARGIN * (within.max - within.min), np.array(values)[:, None]
    return (wanted < within.min - margin) | (wanted > within.max + margin)

"""This module averages the design's rows over a background of values, with some inputs set.

The linear predictor is a sum of terms, so each term is averaged over just the inputs that it reads. No grid
of all the factors' levels is built, and a factor that the set inputs do not meet costs one row a level.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import prod
from operator import mul

import numpy as np

from mlrlang import limits, progress
from mlrlang.analysis.margins.estimates import Estimates, with_average_effect
from mlrlang.analysis.margins.inputs import Input, Inputs
from mlrlang.analysis.margins.supposing import Supposed, columns_of, part_of
from mlrlang.data.column import Column
from mlrlang.design.design import Design
from mlrlang.design.spec import Spec
from mlrlang.errors import MlrError
from mlrlang.expressions.profile import ExpressionColumns
from mlrlang.model.model import Model
from mlrlang.syntax import label_of
from mlrlang.syntax.nodes import Node
from mlrlang.wording import listed

InputValues = Mapping[Node, Column]
"""These are equally long columns of values for some inputs."""

_ROWS_AT_ONCE = 65_536
"""Cells are crossed with the background about so many rows at a time, which bounds the memory."""


@dataclass(frozen=True, eq=False)
class AverageTask:
    """An `AverageTask` is something to average over the values of the `free` inputs.

    `total` takes some rows of them and the rows' weights, and gives an array of weighted sums.
    """

    free: tuple[Node, ...]
    total: Callable[[InputValues, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Crossed:
    """A `Crossed` background is every combination of some `values` of each input, weighted alike."""

    values: InputValues

    def means(self, tasks: Sequence[AverageTask]) -> list[np.ndarray]:
        """Return the average that each task asks for."""
        return [self._mean(task) for task in tasks]

    def _mean(self, task: AverageTask) -> np.ndarray:
        sizes = [len(self.values[node].values) for node in task.free]
        if (count := prod(sizes)) > limits.DESIGN_COLUMNS:
            message = (
                f"the levels of {listed(map(label_of, task.free))} have {count:,} combinations to average"
            )
            raise MlrError("limit", message, "average over the fitted rows instead: average=rows")
        places = combinations(sizes)
        given = {node: self.values[node].take(at) for node, at in zip(task.free, places, strict=True)}
        return task.total(given, np.ones(count)) / count


@dataclass(frozen=True, eq=False)
class FittedRows:
    """`FittedRows` are the background of the rows that the model was fitted to, weighted alike."""

    design: Design

    def means(self, tasks: Sequence[AverageTask]) -> list[np.ndarray]:
        """Return the average that each task asks for, all from one pass."""
        totals = [0.0 if task.free else task.total({}, np.ones(1)) for task in tasks]
        reading = {at: task for at, task in enumerate(tasks) if task.free}
        nodes = list(dict.fromkeys(node for task in tasks for node in task.free))

        def on_block(columns: list[Column]) -> tuple[int, dict[int, np.ndarray]]:
            given, ones = dict(zip(nodes, columns, strict=True)), np.ones(len(columns[0].values))
            if not len(ones):
                return 0, {}
            return len(ones), {
                at: task.total({node: given[node] for node in task.free}, ones)
                for at, task in reading.items()
            }

        rows, done = self.design.rows, 0
        blocks = ExpressionColumns(rows, nodes, self.design.spec.evaluator).map(on_block) if nodes else ()
        for count, sums in blocks:
            for at, found in sums.items():
                totals[at] = totals[at] + found / rows.n_rows
            done += count
            progress.report("averaging over the rows", done / rows.n_rows)
        return [np.asarray(total) for total in totals]


Background = Crossed | FittedRows
"""A background gives the values that the inputs which are not set run through."""


def mean_rows(
    model: Model,
    inputs: Inputs,
    cells: InputValues,
    background: Background,
    only: Input | None = None,
    along: Node | None = None,
) -> Estimates:
    """Return the mean linear predictor in each of the `cells`, or its derivative `along` an input.

    With `only`, just the terms and offsets that depend on that input count.
    """
    spec, count = inputs.spec, count_of(cells)
    chosen = list(only.terms if only else range(len(spec.terms)))
    offsets = only.offsets if only else spec.formula.offsets
    # Terms whose inputs are all held need one row between them, which matters when there are hundreds.
    values = background.values if isinstance(background, Crossed) else {}
    held = {node for node, column in values.items() if len(column.values) == 1} - cells.keys()
    still = tuple(at for at in chosen if inputs.of_term(at) <= held)
    groups: list[tuple[int, ...]] = [(at,) for at in chosen if not inputs.of_term(at) <= held]
    if still:
        groups.append(still)
    parts = [
        *(part_of(spec, group) for group in groups),
        *(part_of(spec, offsets=(node,)) for node in offsets),
    ]
    planned = [_task(inputs, part, cells, along) for part in parts]
    means = background.means([task for task, _ in planned])

    columns, weights, constants = [np.arange(0)], [np.empty((count, 0))], np.zeros(count)
    if not only and spec.formula.intercept:
        columns.append(np.arange(1))
        weights.append(np.full((count, 1), float(along is None)))
    for group, mean, (_, places) in zip(groups, means, planned, strict=False):
        nonzero = np.flatnonzero(mean[:, :-1].any(axis=0))
        columns.append(columns_of(spec, group)[nonzero])
        weights.append(mean[:, nonzero][places])
    for mean, (_, places) in zip(means, planned, strict=True):
        constants += mean[places, -1]
    used, gradient = np.concatenate(columns), np.hstack(weights)
    linear = Estimates(gradient @ model.fit.coefficients[used] + constants, gradient, used)
    if only or along:
        return linear
    unset = [at for at in chosen if inputs.of_term(at).isdisjoint(cells)]
    return with_average_effect(model, linear, unset)


def combinations(sizes: Sequence[int]) -> list[np.ndarray]:
    """Return the position along each of some axes in every combination, with the first changing fastest."""
    every, strides = np.arange(prod(sizes)), accumulate(sizes, mul, initial=1)
    return [every // stride % size for size, stride in zip(sizes, strides, strict=False)]


def count_of(cells: InputValues) -> int:
    """Return the number of cells. Setting nothing leaves one."""
    return next((len(column.values) for column in cells.values()), 1)


def _task(
    inputs: Inputs, part: Spec, cells: InputValues, along: Node | None
) -> tuple[AverageTask, np.ndarray]:
    """Plan the average of some terms' columns, followed by their offset, in each cell that differs for them.

    The position of each of the `cells` among those distinct ones is returned too.
    """
    read = inputs.read_by(part)
    held = [node for node in read if node in cells]
    keys = np.array([np.zeros(count_of(cells)), *(cells[node].values for node in held)])
    _, distinct, places = np.unique(keys, axis=1, return_index=True, return_inverse=True)
    fixed = {node: cells[node].take(distinct) for node in held}
    count, width = len(distinct), part.width

    def total(given: InputValues, weights: np.ndarray) -> np.ndarray:
        size, sums = len(weights), np.zeros((count, width + 1))
        step = max(_ROWS_AT_ONCE // size, 1)
        for start in range(0, count, step):
            some = np.arange(start, min(start + step, count))
            supposed = Supposed(inputs, crossed_with(fixed, some, given, size), len(some) * size)
            rows = supposed.rows(part, along)
            sums[some, -1] = rows.offset.reshape(-1, size) @ weights
            for matrix in rows.matrices:
                sums[some[:, None], matrix.at] += (matrix.dense.reshape(-1, len(some), size) @ weights).T
                for group in matrix.groups:
                    slots = len(group.at) + 1
                    codes = np.repeat(np.arange(len(some)) * slots, size) + group.codes
                    found = np.bincount(codes, group.times(np.tile(weights, len(some))), len(some) * slots)
                    sums[some[:, None], group.at] += found.reshape(-1, slots)[:, :-1]
        return sums

    return AverageTask(tuple(node for node in read if node not in cells), total), places.ravel()


def crossed_with(cells: InputValues, chosen: np.ndarray, given: InputValues, size: int) -> dict[Node, Column]:
    """Repeat the `size` rows that are `given`, once for each of the `chosen` cells."""
    columns = {
        node: replace(each, values=np.repeat(each.values[chosen], size)) for node, each in cells.items()
    }
    if len(chosen) > 1:
        given = {
            node: replace(each, values=np.tile(each.values, len(chosen))) for node, each in given.items()
        }
    return {**given, **columns}

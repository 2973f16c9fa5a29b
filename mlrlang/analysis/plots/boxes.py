"""This module makes box plots of a number within the levels of factors."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mlrlang.analysis.plots.cloud import finite
from mlrlang.analysis.plots.columns import Variables, variables_of
from mlrlang.analysis.plots.marks import Axis, Boxes, Drawn, Mark, Panel, Plot, Points
from mlrlang.errors import MlrError
from mlrlang.expressions import Rows
from mlrlang.parallel import Answer
from mlrlang.stats.descriptive.grouped import GroupStatistics
from mlrlang.syntax import label_of, unparse
from mlrlang.syntax.nodes import Call, Node

_REACH = 1.5
"""Tukey's fences stand so many interquartile ranges beyond the quartiles."""
_CELLS = 2_000
"""Outlying rows that fall in the same one of so many cells along the axis are drawn as one point."""


def box_plot(rows: Rows, response: Node, terms: Sequence[Sequence[Node]]) -> Drawn:
    """Draw a panel for each term, with a box for each of its levels. Without terms there is one box."""
    keys: list[Node] = []
    for term in terms:
        factors = tuple(Call("as.factor", (node,), span=node.span) for node in term)
        keys.append(factors[0] if len(factors) == 1 else Call("interaction", factors))
    variables = variables_of(rows, [response, *keys])
    if variables.axes[0].levels:
        hint = f"put the number on the left: plot box y ~ {unparse(response)}"
        raise MlrError("cannot-plot", f"{label_of(response)} is not a number", hint, response.span)
    names = [":".join(map(label_of, term)) for term in terms]
    panels = [
        Panel(variables.axes[0], Axis(name, variables.axes[at].levels), _marks(variables, at))
        for at, name in enumerate(names, 1)
    ] or [Panel(variables.axes[0], Axis(levels=["all rows"]), _marks(variables, None))]
    caption = (
        "A box spans the quartiles, with the median marked. Whiskers reach the last rows within 1.5 box "
        "lengths, and rows beyond are points."
    )
    title = (
        f"{label_of(response)} by {names[0]}" if len(names) == 1 else f"Distribution of {label_of(response)}"
    )
    return Plot(title, panels, caption), variables.notes


def _marks(variables: Variables, key: int | None) -> list[Mark]:
    """Return the boxes and outlying points of the first variable, by the levels of that at `key`."""

    def scan(task: Callable[[np.ndarray, np.ndarray], Answer]) -> Iterator[Answer]:
        def run(arrays: Sequence[np.ndarray]) -> Answer:
            values, places = finite(arrays[0], np.zeros(len(arrays[0])) if key is None else arrays[key])
            return task(values, np.rint(places).astype(np.intp))

        return variables.scan(run)

    count = 1 if key is None else len(variables.axes[key].levels)
    quartiles = GroupStatistics(scan, count).quantiles([0.25, 0.5, 0.75])
    reach = _REACH * (quartiles[2] - quartiles[0])
    low, high = quartiles[0] - reach, quartiles[2] + reach

    def parted(task: Callable[[np.ndarray, np.ndarray], Answer], inside: bool) -> Iterator[Answer]:
        def run(values: np.ndarray, codes: np.ndarray) -> Answer:
            chosen = ((values >= low[codes]) & (values <= high[codes])) == inside
            return task(values[chosen], codes[chosen])

        return scan(run)

    extent = variables.extents[0].moments

    def thinned(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
        cells = np.floor((values - extent.low) / ((extent.high - extent.low) / _CELLS or 1))
        return np.array([values, codes])[:, np.unique(cells * count + codes, return_index=True)[1]]

    within = GroupStatistics(lambda task: parted(task, True), count)
    outliers = thinned(*np.concatenate(list(parted(thinned, False)), axis=1))
    whiskers = np.fmin(within.min, quartiles[0]), np.fmax(within.max, quartiles[2])
    return [Boxes(np.array([whiskers[0], *quartiles, whiskers[1]]), np.arange(count)), Points(*outliers)]

"""This module plots a table's columns: one against others, all pairs, and histograms."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlrlang.analysis.plots.cloud import (
    BLOCK_ROWS,
    GOLDEN_STRIDE,
    Extent,
    VariableScan,
    captioned,
    clouds,
    evenly,
    extents,
    finite,
    histograms,
)
from mlrlang.analysis.plots.marks import (
    MOST_LEVELS,
    MOST_SERIES,
    Axis,
    Drawn,
    Intervals,
    Line,
    Mark,
    Panel,
    Plot,
    Points,
)
from mlrlang.data.table import Block
from mlrlang.digits import fixed
from mlrlang.errors import MlrError
from mlrlang.expressions import names
from mlrlang.expressions.learn import learn
from mlrlang.expressions.rows import Rows
from mlrlang.expressions.values import LOGICAL_LEVELS
from mlrlang.parallel import Answer, added
from mlrlang.result import Note
from mlrlang.syntax import label_of
from mlrlang.syntax.nodes import Node
from mlrlang.wording import counted, listed

_JITTER = 0.56
"""The rows of a level are spread over this share of the distance between two levels."""


@dataclass(frozen=True, eq=False)
class Variables:
    """`Variables` are expressions on some rows, as numbers. A level is its place on the axis, jittered."""

    scan: VariableScan
    axes: Sequence[Axis]
    extents: Sequence[Extent]
    notes: Sequence[Note]


def variables_of(rows: Rows, nodes: Sequence[Node], last: tuple[Axis, np.ndarray] | None = None) -> Variables:
    """Prepare resolved expressions for drawing. `last` is one more, with a value for each loaded row."""
    columns = names.inputs(nodes, rows.fields)
    evaluator = learn(nodes, rows)
    sample = rows.sample(columns)
    axes, places, notes = [], {}, []
    for node in nodes:
        column = evaluator.column(node, sample)
        levels = column.levels if column.coded else LOGICAL_LEVELS if column.kind == "logical" else ()
        shown: Sequence[int] = ()
        if levels:

            def count(block: Block, node: Node = node, size: int = len(levels)) -> list[np.ndarray]:
                return [np.bincount(_codes(evaluator.column(node, block).values) + 1, minlength=size + 1)[1:]]

            (counts,) = added(rows.map(count, columns))
            present = np.count_nonzero(counts)
            shown = sorted(np.argsort(-counts, kind="stable")[: min(present, MOST_LEVELS)].tolist())
            places[node] = np.full(len(levels) + 1, np.nan)
            places[node][shown] = np.arange(len(shown))
            if present > MOST_LEVELS:
                message = f"{label_of(node)} has {present:,} levels; the {MOST_LEVELS} commonest are drawn."
                notes.append(Note("many-levels", message, "choose others with where"))
        axes.append(
            Axis(label_of(node), [levels[at] for at in shown], "date" if column.kind == "date" else "number")
        )

    def numbers(block: Block) -> list[np.ndarray]:
        arrays = []
        for position, node in enumerate(nodes):
            values = evaluator.column(node, block).values
            if node in places:
                # Each variable has a stride of its own, or two factors' rows would line up on diagonals.
                jitter = evenly(block.rows, GOLDEN_STRIDE + (np.sqrt(2) - 1) * position) - 0.5
                values = places[node][_codes(values)] + _JITTER * jitter
            arrays.append(np.asarray(values, float))
        return arrays

    def scan(task: Callable[[Sequence[np.ndarray]], Answer]) -> Iterator[Answer]:
        return rows.map(
            lambda block, *more: task([*numbers(block), *more]),
            columns,
            *last[1:] if last else (),
            block_rows=BLOCK_ROWS,
        )

    known, gaps = extents(scan), []
    for position, (node, extent) in enumerate(zip(nodes, known, strict=False)):
        label = label_of(node)
        if not extent.moments.n:
            raise MlrError(
                "no-rows", f"{label} has no values to plot", "see what is missing with describe", node.span
            )
        if extent.moments.high - extent.moments.low > 1e150:
            raise MlrError(
                "out-of-range", f"the values of {label} are too large to plot", "plot their log()", node.span
            )
        if extent.whole and axes[position].kind == "number":
            axes[position] = replace(axes[position], kind="whole")
        if (lost := rows.n_rows - extent.moments.n) and len(axes[position].levels) < MOST_LEVELS:
            gaps.append(f"{label} ({counted(lost, 'row')})")
    if gaps:
        notes.append(Note("omitted", f"Missing or infinite, so not drawn: {listed(gaps)}."))
    return Variables(scan, [*axes, last[0]] if last else axes, known, notes)


def _codes(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values, nan=-1).astype(np.intp)


def _group_sums(variables: Variables, x: int, y: int, group: int | None) -> np.ndarray:
    """Return n, Σx, Σy, Σx², Σxy and Σy² about the overall means, in each level of any `group`."""
    size = 1 if group is None else len(variables.axes[group].levels)
    x_mean, y_mean = (variables.extents[at].moments.mean for at in (x, y))

    def task(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        u, v = arrays[x] - x_mean, arrays[y] - y_mean
        if group is None:
            u, v = finite(u, v)
            return [np.array([[len(u)], [u.sum()], [v.sum()], [u @ u], [u @ v], [v @ v]])]
        u, v, levels = finite(u, v, arrays[group])
        codes = np.rint(levels).astype(np.intp)
        return [
            np.array([np.bincount(codes, part, size) for part in (None, u, v, u * u, u * v, v * v)], float)
        ]

    return added(variables.scan(task))[0]


def _lines(variables: Variables, x: int, y: int, group: int | None) -> tuple[list[Mark], str]:
    """Return the least-squares line with its correlation in words, or a line for each level of `group`."""
    n, u, v, uu, uv, vv = _group_sums(variables, x, y, group)
    across, up = variables.extents[x].moments, variables.extents[y].moments
    with np.errstate(all="ignore"):
        spread, together = uu - u * u / n, uv - u * v / n
        slopes = np.where(spread > 1e-12 * uu, together / spread, np.nan)
        r = float((slopes * np.sqrt(spread / (vv - v * v / n)))[0])
        grid = np.linspace(across.low, across.high, 200)
        heights = up.mean + (v / n)[:, None] + slopes[:, None] * (grid - across.mean - (u / n)[:, None])
    margin = 0.1 * (up.high - up.low)
    inside = (heights >= up.low - margin) & (heights <= up.high + margin)
    series = [None] if group is None else variables.axes[group].levels
    lines: list[Mark] = [
        Line(grid[kept], line[kept], series=name)
        for line, kept, name in zip(heights, inside, series, strict=True)
    ]
    return lines, f"r = {fixed(r, 2)}" if group is None and np.isfinite(r) else ""


def level_means(variables: Variables, number: int, group: int) -> Intervals:
    """Mark a variable's mean in each level of another, with one standard deviation either side."""
    n, u, _, uu, _, _ = _group_sums(variables, number, number, group)
    with np.errstate(all="ignore"):
        mean, sd = variables.extents[number].moments.mean + u / n, np.sqrt((uu - u * u / n) / (n - 1))
    return Intervals(mean, np.arange(len(n)), mean - sd, mean + sd, horizontal=True)


def _by_level(variables: Variables, x: int, y: int, group: int) -> list[Mark]:
    """Return the points of two variables, in a series for each level of `group`."""
    parts = variables.scan(lambda arrays: np.array(finite(arrays[x], arrays[y], np.rint(arrays[group]))))
    across, up, codes = np.concatenate(list(parts), axis=1)
    return [
        Points(across[codes == at], up[codes == at], series=name)
        for at, name in enumerate(variables.axes[group].levels)
    ]


def scatter_plot(rows: Rows, response: Node, terms: Sequence[Sequence[Node]]) -> Drawn:
    """Draw the response against each term, which is one expression, or a number and a factor."""
    nodes = list(dict.fromkeys([response, *(node for term in terms for node in term)]))
    variables = variables_of(rows, nodes)
    axes = variables.axes
    plans = []
    for term in terms:
        x, *groups = sorted(map(nodes.index, term), key=lambda at: bool(axes[at].levels))
        has_one_factor = len(groups) == 1 and 0 < len(axes[groups[0]].levels) <= MOST_SERIES
        if groups and (axes[x].levels or axes[0].levels or not has_one_factor):
            message = f"an interaction is drawn for a number and a factor of at most {MOST_SERIES} levels"
            raise MlrError("cannot-plot", message, "fit the model, then type plot effects", term[0].span)
        # Levels run down the page, where long names have room.
        plans.append((0, x, None) if axes[x].levels else (x, 0, groups[0] if groups else None))
    panels, keys = [], []
    made = clouds(variables.scan, variables.extents, [plan[:2] for plan in plans])
    for (x, y, group), cloud in zip(plans, made, strict=True):
        marks = list(cloud.marks if group is None or cloud.dense else _by_level(variables, x, y, group))
        remark = ""
        if not axes[y].levels:
            lines, remark = _lines(variables, x, y, group)
            marks += lines
            keys.append("Lines are least-squares fits.")
        elif not axes[x].levels:
            marks.append(level_means(variables, x, y))
            keys.append("A level's large dot is its mean, with one standard deviation either side.")
        panels.append(Panel(axes[x], axes[y], marks, remark if group is None else f"by {axes[group].label}"))
    against = ":".join(map(label_of, terms[0])) if len(terms) == 1 else "each input"
    caption = captioned(" ".join(dict.fromkeys(keys)), made)
    return Plot(f"{axes[0].label} against {against}", panels, caption), variables.notes


def pairs_plot(rows: Rows, nodes: Sequence[Node]) -> Drawn:
    """Draw each expression against each other, with their histograms on the diagonal."""
    variables = variables_of(rows, nodes)
    axes = variables.axes
    pairs = [(x, y) for y in range(len(nodes)) for x in range(y)]
    made = dict(zip(pairs, clouds(variables.scan, variables.extents, pairs, cells=80), strict=True))
    panels = []
    unjittered = [
        Extent(replace(extent.moments, low=0, high=len(axis.levels) - 1), True) if axis.levels else extent
        for axis, extent in zip(axes, variables.extents, strict=True)
    ]
    diagonal = histograms(variables.scan, unjittered)
    # Only the outer panels are labelled, so those of a row or a column must share their scale.
    axes = [replace(axis, covers=(bars.x[0], bars.x[-1])) for axis, bars in zip(axes, diagonal, strict=True)]
    for y, bars in enumerate(diagonal):
        for x in range(y):
            remark = "" if axes[x].levels or axes[y].levels else _lines(variables, x, y, None)[1]
            panels.append(Panel(axes[x], axes[y], made[x, y].marks, remark))
        panels.append(Panel(axes[y], Axis(), [bars]))
    caption = captioned("", list(made.values()))
    return Plot("Each column against each other", panels, caption, triangle=True), variables.notes


def histogram_plot(rows: Rows, nodes: Sequence[Node], bins: int | None = None) -> Drawn:
    """Draw a histogram of each number, and the counts of each factor's levels."""
    variables = variables_of(rows, nodes)
    count = Axis("Rows", kind="whole")
    panels = []
    for at, (axis, bars) in enumerate(
        zip(variables.axes, histograms(variables.scan, variables.extents, bins), strict=True)
    ):
        if axis.levels:
            counts = _group_sums(variables, at, at, at)[0]
            stems = Intervals(counts, np.arange(len(counts)), 0 * counts, counts, "data", horizontal=True)
            panels.append(Panel(count, axis, [stems]))
        else:
            panels.append(Panel(axis, count, [bars]))
    title = f"Distribution of {variables.axes[0].label}" if len(nodes) == 1 else "Distributions"
    return Plot(title, panels), variables.notes

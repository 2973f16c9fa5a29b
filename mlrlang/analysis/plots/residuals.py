"""This module plots a model against its rows: residuals, normal quantiles and influence."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from mlrlang.analysis.plots.cloud import BLOCK_ROWS, VariableScan, captioned, clouds, extents, finite
from mlrlang.analysis.plots.columns import level_means, variables_of
from mlrlang.analysis.plots.marks import Axis, Drawn, Guide, Line, Mark, Panel, Plot, Points
from mlrlang.errors import MlrError
from mlrlang.model.model import Model
from mlrlang.model.observations import observations, observe
from mlrlang.parallel import Answer, added, ordered_map
from mlrlang.result import Note
from mlrlang.stats.influence import Observations
from mlrlang.stats.special import special
from mlrlang.syntax.nodes import Node
from mlrlang.wording import counted

NAMED_ROWS = 3
"""So many of the most extreme rows carry their numbers, as in R."""
TAIL = 500
"""So many of the lowest and highest residuals are drawn one by one."""
_BINS, _REACH = 65_536, 12.0
"""The others are counted in so many bins of their arcsinh, out to so far either side."""


def _scan(
    model: Model, pick: Callable[[Observations], Sequence[np.ndarray]], leverage: bool = True
) -> VariableScan:
    """Return a pass over the variables that `pick` takes from the fitted rows.

    In memory the observations are found once and kept, which halves the time of a plot that takes several
    passes.
    """
    if model.trained("plot").design.rows.table.in_memory:
        arrays = pick(observations(model, "plot", leverage))
        blocks = [
            [array[at : at + BLOCK_ROWS] for array in arrays] for at in range(0, len(arrays[0]), BLOCK_ROWS)
        ]
        return lambda task: ordered_map(task, blocks)

    def scan(task: Callable[[Sequence[np.ndarray]], Answer]) -> Iterator[Answer]:
        return observe(model, lambda found, *_: task(pick(found)), leverage=leverage)

    return scan


def _largest(table: np.ndarray, count: int) -> np.ndarray:
    """Return the columns of a table that have the largest entries in its last row, largest first."""
    if table.shape[1] > count:
        table = table[:, np.flatnonzero(table[-1] >= np.partition(table[-1], -count)[-count])]
    return table[:, np.argsort(-table[-1], kind="stable")[:count]]


def _extremes(scan: VariableScan, count: int) -> np.ndarray:
    """Return a scan's variables on the rows where its last variable is largest."""
    return _largest(np.hstack(list(scan(lambda arrays: _largest(np.array(finite(*arrays)), count)))), count)


def _named(x: np.ndarray, y: np.ndarray, rows: np.ndarray) -> Points:
    """Return points that carry the numbers of the rows at these positions."""
    return Points(x, y, labels=[str(int(row) + 1) for row in rows])


def _require_residuals(model: Model) -> None:
    model.trained("plot")
    if model.fit.exact:
        message = "the model fits its rows exactly, so there are no residuals to plot"
        raise MlrError("exact-fit", message, "fit fewer terms, or more rows")


def _residual_axis(model: Model) -> Axis:
    if model.family.link != "identity":
        return Axis("Pearson residual")
    return Axis("Weighted residual" if model.options.weights else "Residual")


def residual_plot(model: Model) -> Plot:
    """Draw the residuals against the fitted values, with their trend."""
    _require_residuals(model)

    def pick(found: Observations) -> list[np.ndarray]:
        return [found.fitted, found.weighted_residual, found.rows, np.abs(found.weighted_residual)]

    scan = _scan(model, pick, leverage=False)
    (cloud,) = clouds(scan, extents(lambda task: scan(lambda arrays: task(arrays[:2]))), [(0, 1)])
    marks = [Guide(y=0), *cloud.marks, *cloud.trend(), _named(*_extremes(scan, NAMED_ROWS)[:3])]
    caption = (
        "Look for an even band around zero. A bend in the trend suggests a missing curve or interaction, "
        "and a funnel unequal variance. The largest residuals carry their row numbers."
    )
    if model.family.name == "binomial":
        caption = "Yes and no make two bands, so look at the trend: a bend suggests a missing curve."
    what = {"logit": "probability of ", "log": "mean of "}.get(model.family.link, "")
    panel = Panel(Axis(f"Fitted {what}{model.outcome}"), _residual_axis(model), marks)
    return Plot("Residuals against fitted values", [panel], captioned(caption, [cloud]))


def residuals_against(model: Model, nodes: Sequence[Node]) -> Drawn:
    """Draw the residuals against expressions, resolved among the columns of the model's table."""
    _require_residuals(model)
    rows = model.trained("plot").design.rows
    found = observations(model, "plot residuals against a column", leverage=False)
    residuals = np.full(rows.table.n_rows, np.nan)
    residuals[found.rows] = found.weighted_residual
    variables = variables_of(rows, nodes, last=(_residual_axis(model), residuals))
    axes, last = variables.axes, len(nodes)
    pairs = [(last, at) if axes[at].levels else (at, last) for at in range(last)]
    made = clouds(variables.scan, variables.extents, pairs)
    panels = []
    for (x, y), cloud in zip(pairs, made, strict=True):
        guides: list[Mark] = (
            [Guide(x=0), level_means(variables, x, y)] if x == last else [Guide(y=0), *cloud.trend()]
        )
        panels.append(Panel(axes[x], axes[y], [*cloud.marks, *guides]))
    caption = "Look for an even band around zero. A pattern is something that the model misses."
    title = f"Residuals against {axes[0].label if last == 1 else 'each column'}"
    return Plot(title, panels, captioned(caption, made)), variables.notes


def _leverage_notes(model: Model, drawn: int) -> list[Note]:
    if drawn == model.n:
        return []
    message = f"Not drawn: {counted(model.n - drawn, 'row')} of leverage 1, whose residual is always 0."
    return [Note("leverage-one", message)]


def qq_plot(model: Model) -> Drawn:
    """Draw R's plot(model, 2). Between the tails, many residuals are thinned by a fine histogram."""
    model.require("plot qq", "least-squares")
    if model.variance == 0 and not model.fit.exact:
        raise MlrError(
            "exact-fit", "most rows are fitted exactly, so there is no scale", "try plot residuals"
        )
    _require_residuals(model)
    ndtr, ndtri = special("ndtr"), special("ndtri")

    def tally(arrays: Sequence[np.ndarray]) -> list[object]:
        rows, values = finite(*arrays)
        bins = np.clip((np.arcsinh(values) + _REACH) * (_BINS / 2 / _REACH), 0, _BINS - 1).astype(np.intp)
        tails = ([_largest(np.array([rows, sign * values]), TAIL)] for sign in (-1, 1))
        return [np.bincount(bins, minlength=_BINS), *tails]

    counts, lows, highs = added(_scan(model, lambda found: [found.rows, found.standardized])(tally))
    n = int(counts.sum())
    low = _largest(np.hstack(lows), min(TAIL, (n + 1) // 2)) * [[1], [-1]]
    high = _largest(np.hstack(highs), min(TAIL, n // 2))[:, ::-1]
    inner = np.rint(n * ndtr(np.linspace(-6, 6, 1500)))
    inner = inner[(inner >= TAIL) & (inner < n - TAIL) & (np.diff(inner, prepend=-1) > 0)]
    middles = np.sinh(
        (np.searchsorted(counts.cumsum(), inner, side="right") + 0.5) * (2 * _REACH / _BINS) - _REACH
    )
    ranks = np.concatenate([np.arange(low.shape[1]), inner, np.arange(n - high.shape[1], n)])
    rows, values = np.hstack([low, [np.full(len(inner), np.nan), middles], high])
    shift = 3 / 8 if n <= 10 else 1 / 2  # R's ppoints.
    normal = ndtri((ranks + 1 - shift) / (n + 1 - 2 * shift))

    first, third = np.interp(np.array([0.25, 0.75]) * (n - 1), ranks, values)
    ends = normal[[0, -1]]
    line = Line(ends, (first + third) / 2 + ends * (third - first) / (2 * ndtri(0.75)))
    named = _named(*_largest(np.array(finite(normal, values, rows, np.abs(values))), NAMED_ROWS)[:3])
    panel = Panel(
        Axis("Normal quantile"), Axis("Standardised residual"), [Points(normal, values), line, named]
    )
    caption = (
        "Normal errors follow the line, which runs through the quartiles. Ends that turn away from it mean "
        "heavy tails or skew. The largest residuals carry their row numbers."
    )
    return Plot("Residuals against the normal distribution", [panel], caption), _leverage_notes(model, n)


def influence_plot(model: Model) -> Drawn:
    """Draw R's plot(model, 5), beside Cook's distance row by row."""
    model.require("plot influence", "least-squares")
    _require_residuals(model)
    if not model.rank:
        raise MlrError(
            "cannot-plot", "the model has no coefficients for a row to influence", "try plot residuals"
        )
    scan = _scan(model, lambda found: [found.leverage, found.standardized, found.rows + 1.0, found.cooks])
    known = extents(lambda task: scan(lambda arrays: task(finite(*arrays))))
    leverage, residual, _, cooks = (extent.moments for extent in known)
    left, right = clouds(scan, known, [(0, 1), (2, 3)])
    x, y, rows, distances = _extremes(scan, NAMED_ROWS)

    # Cook's distance is r² h / (k (1 - h)), for a standardised residual r and k coefficients.
    threshold = 3 * cooks.mean
    grid = np.linspace(max(leverage.low, 1e-12), leverage.high, 400)
    bound = np.sqrt(threshold * model.rank * (1 - grid) / grid)
    inside = bound <= 1.1 * max(-residual.low, residual.high)
    contour = Line(grid[inside], bound[inside], "guide")
    panels = [
        Panel(
            Axis("Leverage"),
            Axis("Standardised residual"),
            [*left.marks, contour, replace(contour, y=-contour.y), _named(x, y, rows - 1)],
        ),
        Panel(
            Axis("Row", kind="whole"),
            Axis("Cook's distance"),
            [Guide(y=threshold), *right.marks, _named(rows, distances, rows - 1)],
        ),
    ]
    caption = (
        "Rows beyond the faint lines have over 3 times the mean Cook's distance, so the fit leans on them. "
        "The most influential carry their row numbers."
    )
    return Plot("Influence of each row", panels, captioned(caption, [left])), _leverage_notes(model, cooks.n)

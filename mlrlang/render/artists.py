"""This module draws a panel's marks on matplotlib's axes."""

from __future__ import annotations

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.lines import Line2D

from mlrlang.analysis.plots.marks import Bars, Boxes, Density, Guide, Intervals, Line, Mark, Panel, Points
from mlrlang.render.axes import series_of, series_tones
from mlrlang.render.terminal import visible

TONES = {"data": "#2a6496", "model": "#d55e00", "guide": "#777777"}
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c6d31")
"""These are Okabe and Ito's colours for colour-blind readers, with a brown for their yellow."""
BARS = "#5583ab"
SHADES = LinearSegmentedColormap.from_list("rows", ["#bcd4e8", "#4a88bb", "#0b2a4a"])
THIN, THICK, DOT = 0.9, 1.6, 5
MOST_VECTOR_POINTS = 500
"""More points go into an SVG or PDF as one image, which is smaller and opens sooner."""
MANY_CORNERS = 300
"""A line with more corners, such as a long series, is drawn thin."""
_SHADING, _ROWS, _FITTED, _SINGLED_OUT = 1, 2, 3, 4
"""A later layer lies over an earlier one."""


def draw_marks(axes: Axes, panel: Panel, width: float) -> None:
    """Draw on axes whose limits are set. `width` is the panel's, in inches: a narrow one gets finer dots."""
    shaded = sum(mark.counts.sum() for mark in panel.marks if isinstance(mark, Density))
    for mark in panel.marks:
        series = getattr(mark, "series", None)
        color = _color_of(panel, series) if series else TONES[getattr(mark, "tone", "data")]
        if isinstance(mark, Points):
            _points(axes, mark, color, width, shaded)
        else:
            _draw(axes, mark, color)


def legend_sample(panel: Panel, series: str) -> Line2D:
    """Make the stroke or dot that stands for a series in the legend."""
    kinds = {type(mark) for mark in panel.marks if getattr(mark, "series", None) == series}
    return Line2D(
        [],
        [],
        color=_color_of(panel, series),
        linewidth=0 if kinds == {Points} else THICK,
        marker="" if kinds == {Line} else "o",
        markersize=DOT - 1,
    )


def _color_of(panel: Panel, series: str) -> str:
    if tones := series_tones(panel):
        return TONES[tones[series]]
    return SERIES[series_of(panel).index(series) % len(SERIES)]


def _dots(
    axes: Axes, x: np.ndarray, y: np.ndarray, color: str, size: float, layer: int, alpha: float = 1
) -> None:
    many = len(x) > MOST_VECTOR_POINTS
    axes.plot(
        x, y, "o", color=color, markersize=size, markeredgewidth=0, alpha=alpha, zorder=layer, rasterized=many
    )


def _points(axes: Axes, points: Points, color: str, width: float, shaded: float) -> None:
    if points.tone == "model":
        _dots(axes, points.x, points.y, color, 6 if points.series else 9, _SINGLED_OUT)
        return
    rows = len(points.x) if points.labels else len(points.x) + shaded
    crowd = min(max(math.log10(max(rows, 1)) - 1.5, 0), 2.2)
    size = (5.5 - 1.4 * crowd) * min(1, 0.45 + width / 8)
    _dots(axes, points.x, points.y, color, size, _SINGLED_OUT if points.labels else _ROWS, 0.85 - 0.2 * crowd)
    if points.labels:
        _point_labels(axes, points, width)


def _point_labels(axes: Axes, points: Points, width: float) -> None:
    """Label each point at the corner that is inside the panel and farthest from the earlier labels."""
    shares = axes.transLimits.transform(np.column_stack([points.x, points.y]))
    places = shares * [72 * (width - 0.8), 180]  # Roughly, in points.
    taken: list[np.ndarray] = []
    for x, y, label, share, place in zip(points.x, points.y, points.labels, shares, places, strict=False):
        sides = [1] if share[0] < 0.1 else [-1] if share[0] > 0.9 else [1, -1]
        corners = [(side, rise) for rise in (1, -1) for side in sides]
        reach = np.array([3 + 2.5 * len(label), 6])
        gaps = [
            min([2.0, *(np.abs((place + corner * reach - other) / reach).max() for other in taken)])
            for corner in corners
        ]
        side, rise = corners[int(np.argmax(gaps))]
        taken.append(place + (side, rise) * reach)
        axes.annotate(
            visible(label),
            (x, y),
            (3 * side, 6 * rise),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            size=7.5,
            zorder=_SINGLED_OUT,
        ).set_in_layout(False)


def _draw(axes: Axes, mark: Mark, color: str) -> None:
    match mark:
        case Guide(x, y):
            if x is not None:
                axes.axvline(x, color=TONES["guide"], linewidth=THIN, linestyle="--", zorder=_FITTED)
            if y is not None:
                axes.axhline(y, color=TONES["guide"], linewidth=THIN, linestyle="--", zorder=_FITTED)
        case Line(x, y, tone, lower, upper):
            if lower is not None and upper is not None:
                axes.fill_between(x, lower, upper, color=color, alpha=0.16, linewidth=0, zorder=_SHADING)
            thickness = THIN if tone == "guide" or len(x) > MANY_CORNERS else THICK
            axes.plot(
                x, y, "--" if tone == "guide" else "-", color=color, linewidth=thickness, zorder=_FITTED
            )
        case Intervals(x, y, lower, upper):
            strokes, places = (axes.hlines, y) if mark.horizontal else (axes.vlines, x)
            strokes(places, lower, upper, color=color, linewidth=THICK, zorder=_FITTED)
            _dots(axes, x, y, color, DOT, _FITTED)
        case Boxes(x, y):
            low, first, median, third, high = x
            axes.hlines(y, low, high, color=color, linewidth=THIN, zorder=_SHADING)
            axes.barh(
                y, third - first, 0.55, first, color="#d5e3ef", edgecolor=color, linewidth=THIN, zorder=_ROWS
            )
            axes.vlines(median, y - 0.275, y + 0.275, color=TONES["model"], linewidth=THICK, zorder=_FITTED)
        case Bars(edges, heights):
            least = 0.004 * max(heights.max(), 1)  # No bar is too low to see.
            tops = np.where(heights > 0, np.maximum(heights, least), 0)
            axes.stairs(tops, edges, fill=True, color=BARS, zorder=_SHADING)
            if len(heights) <= 60:
                axes.vlines(edges[1:-1], 0, np.minimum(tops[1:], tops[:-1]), color="white", linewidth=0.5)
        case Density(x, y, counts):
            depth = PowerNorm(0.5, 0, max(counts.max(), 1))
            shown = np.ma.masked_equal(counts.T, 0)
            axes.pcolormesh(x, y, shown, cmap=SHADES, norm=depth, zorder=_SHADING, rasterized=True)

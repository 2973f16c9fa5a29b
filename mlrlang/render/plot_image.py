"""A plot as PNG, SVG or PDF, by matplotlib. pyplot is never imported, so a host's figures are left alone."""

from __future__ import annotations

import io
import math
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from mlrlang.model.plots.marks import Bars, Density, Line, Mark, Panel, Plot, Points, Ranges, Rule
from mlrlang.render.axes import limits, series_of, ticks, ticks_across
from mlrlang.render.terminal import shortened, visible, wrapped

TONES = {"data": "#2a6496", "model": "#d55e00", "guide": "#777777"}
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
"""Okabe and Ito's colours, which colour-blind readers can tell apart."""
SHADES = LinearSegmentedColormap.from_list("rows", ["#bcd4e8", "#4a88bb", "#0b2a4a"])
WIDE_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI")
MOST_VECTOR_POINTS = 500

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # Users' names may hold dollar signs.
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "xtick.color": "#555555",
    "ytick.color": "#555555",
    "legend.edgecolor": "#dddddd",
    "svg.fonttype": "none",  # Text stays text, in whatever fonts the reader has.
    "svg.hashsalt": "mlrlang",
    "pdf.fonttype": 42,
}
UNDATED: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
"""So that the same script writes the same bytes."""

_lock = threading.Lock()  # Styles and warning filters belong to the whole process.


def plot_image(plot: Plot, format: str, *, captioned: bool = True) -> tuple[bytes, bool]:
    """The file's bytes, and whether its font had every letter."""
    buffer = io.BytesIO()
    defaults: dict[Any, Any] = {
        name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"
    }
    with (
        _lock,
        matplotlib.rc_context({**defaults, **STYLE, "font.family": _fonts(format)}),
        warnings.catch_warnings(record=True) as raised,
    ):
        warnings.simplefilter("always")
        _figure(plot, captioned).savefig(buffer, format=format, dpi=160, metadata=UNDATED[format])
    lacking = format != "svg" and any("missing from font" in str(warning.message) for warning in raised)
    return buffer.getvalue(), not lacking


def _fonts(format: str) -> list[str]:
    """matplotlib's own font, then any installed one for the scripts that it lacks."""
    installed = {font.name for font in fontManager.ttflist}
    return ["sans-serif"] if format == "svg" else ["DejaVu Sans", *filter(installed.__contains__, WIDE_FONTS)]


def _places(plot: Plot) -> Iterator[tuple[int, int]]:
    count = len(plot.panels)
    if plot.triangle:
        return ((row, column) for row in range(math.isqrt(2 * count)) for column in range(row + 1))
    return (divmod(position, 1 if count == 1 else 2 if count in (2, 4) else 3) for position in range(count))


def _figure(plot: Plot, captioned: bool) -> Figure:
    places = list(_places(plot))
    rows, columns = (max(place[side] for place in places) + 1 for side in (0, 1))
    width = max(7.2, 1.3 * columns) if columns < 3 or plot.triangle else 9.0
    heights = [0.9 * width / columns if plot.triangle else 0.0] * rows
    for panel, (row, _) in zip(plot.panels, places, strict=True):
        if not plot.triangle:
            levels = len(panel.y.levels)
            usual = 1.8 if levels and columns == 1 else (4.2, 2.9, 2.4)[columns - 1]
            heights[row] = max(heights[row], usual, (0.2 if columns == 1 else 0.15) * levels + 0.9)
    title = wrapped(shortened(visible(plot.title), 200), int(width * 10))
    caption = wrapped(visible(plot.caption), int(width * 15)) if captioned and plot.caption else []
    figure = Figure((width, sum(heights) + 0.25 * len(title) + 0.16 * len(caption)), layout="constrained")
    figure.suptitle("\n".join(title), x=0.01, ha="left", fontsize=11, fontweight="bold")
    if caption:
        figure.supxlabel("\n".join(caption), x=0.01, ha="left", fontsize=8, color="#555555")
    grid = figure.add_gridspec(rows, columns, height_ratios=heights)
    for panel, (row, column) in zip(plot.panels, places, strict=True):
        axes = figure.add_subplot(grid[row, column])
        _panel(axes, panel, width / columns, heights[row])
        if plot.triangle and row < rows - 1:
            axes.set(xlabel="", xticklabels=[])
        if plot.triangle and (column or not row):
            axes.set(ylabel="", yticklabels=[])
    return figure


def _panel(axes: Any, panel: Panel, width: float, height: float) -> None:
    """`width` and `height` are about its size in inches."""
    series = series_of(panel)
    rows = sum(mark.counts.sum() for mark in panel.marks if isinstance(mark, Density))
    drawn = {getattr(mark, "series", None): _draw(axes, mark, series, width, rows) for mark in panel.marks}
    x_span, y_span = limits(panel)
    letters = int(width * 12)
    axes.set_xticks(
        *ticks_across(panel.x, x_span, int(width * 11) - (14 if panel.y.levels and width > 2 else 2))
    )
    down = min(len(panel.y.levels), int(height * 7)) or min(8, int(height * 2) + 2)
    axes.set_yticks(*ticks(panel.y, y_span, down, max(8, int(width * 5.5))))
    axes.set(xlim=x_span, ylim=y_span)
    axes.set_xlabel(shortened(visible(panel.x.label), letters))
    axes.set_ylabel(shortened(visible(panel.y.label), int(height * 12)))
    axes.set_title(shortened(visible(panel.title), letters), loc="left")
    if series:
        legend = axes.legend([drawn[name] for name in series], ["-"] * len(series), fontsize=7.5, loc="best")
        # Set afterwards, because matplotlib leaves out a label that starts with an underscore.
        for text, name in zip(legend.get_texts(), series, strict=True):
            text.set_text(shortened(visible(name), letters))


def _draw(axes: Any, mark: Mark, series: list[str], width: float, shaded: float) -> Any:
    """`shaded` is the number of rows in the panel's density. The more rows, the finer the points."""
    name = getattr(mark, "series", None)
    color = SERIES[series.index(name) % len(SERIES)] if name else TONES[getattr(mark, "tone", "data")]
    match mark:
        case Rule(x, y):
            across = axes.axhline if x is None else axes.axvline
            return across(y if x is None else x, color=TONES["guide"], linewidth=0.9, linestyle="--")
        case Points(x, y, tone, labels):
            for across, up, label in zip(x, y, labels, strict=False):
                axes.annotate(visible(label), (across, up), (4, 3), textcoords="offset points", fontsize=7.5)
            crowd = float(np.clip(math.log10(max(len(x) + (0 if labels else shaded), 1)) - 1.5, 0, 2.2))
            size = 9 if tone == "model" else (5.5 - 1.4 * crowd) * min(1, 0.45 + width / 8)
            look: dict[str, Any] = {
                "markersize": size,
                "alpha": 1 if tone == "model" else 0.85 - 0.2 * crowd,
                "markeredgewidth": 0,
                "zorder": 2.4 if tone == "model" else 2,
            }
            return axes.plot(x, y, "o", color=color, rasterized=len(x) > MOST_VECTOR_POINTS, **look)[0]
        case Line(x, y, tone, lower, upper):
            if lower is not None:
                axes.fill_between(x, lower, upper, color=color, alpha=0.16, linewidth=0, zorder=2.1)
            look = {"linestyle": "--", "linewidth": 0.9} if tone == "guide" else {"linewidth": 1.6}
            return axes.plot(x, y, color=color, zorder=2.2, **look)[0]
        case Ranges(x, y, lower, upper):
            axes.hlines(y, lower, upper, color=color, linewidth=1.8, zorder=2.2)
            return axes.plot(x, y, "o", color=color, markersize=5, zorder=2.3)[0]
        case Bars(edges, heights):
            # One outline draws several times faster than a patch for each bar.
            walls = np.minimum(heights[:-1], heights[1:])
            axes.vlines(edges[1:-1], 0, walls, color="white", linewidth=0.5, zorder=1.1)
            return axes.stairs(heights, edges, fill=True, color=color, alpha=0.8)
    assert isinstance(mark, Density)
    return axes.imshow(
        np.ma.masked_equal(mark.counts.T, 0),
        cmap=SHADES,
        norm=PowerNorm(0.5, 0, max(mark.counts.max(), 1)),
        extent=(mark.x[0], mark.x[-1], mark.y[0], mark.y[-1]),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        zorder=1.9,
    )

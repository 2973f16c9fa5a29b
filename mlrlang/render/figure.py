"""This module draws a plot as a matplotlib figure, and writes that figure as a PNG, SVG or PDF file.

pyplot is never imported and the style holds only while we draw, so a host's own figures are left alone.
"""

from __future__ import annotations

import io
import math
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path

from mlrlang.analysis.plots.marks import Axis, Panel, Plot
from mlrlang.digits import tick_labels
from mlrlang.render.artists import draw_marks, legend_sample
from mlrlang.render.axes import Limits, limits, series_of
from mlrlang.render.terminal import cells, shortened, visible, wrapped

SPARE_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI")
"""These fonts serve the scripts that DejaVu Sans lacks."""
PIXELS_AN_INCH = 160
TITLE, HEADING, LABEL, SMALL = 11, 9.5, 9, 8
"""These sizes of type are in points."""
GREY = "#555555"
_CALENDAR = (-719_162.0, 2_932_896.0)
"""These are the first and last days that matplotlib can label, in the years 1 and 9999."""
_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#777777",
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": LABEL,
    "grid.color": "#ececec",
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "mlrlang",  # So that the same script writes the same bytes.
    "text.hinting": "no_hinting",
    "text.parse_math": False,  # Users' names may hold dollar signs.
}
_UNDATED: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}

_lock = threading.Lock()  # Styles and warning filters belong to the whole process.


def plot_figure(plot: Plot) -> Figure:
    """Draw a plot on a new figure, which the caller may restyle and save."""
    with _our_style():
        return _figure(plot, captioned=True)


def plot_image(plot: Plot, format: str, *, captioned: bool = True) -> tuple[bytes, bool]:
    """Give a file's bytes, and whether its fonts had every letter. An SVG uses those of its reader."""
    with _our_style() as raised:
        _figure(plot, captioned).savefig(file := io.BytesIO(), format=format, metadata=_UNDATED[format])
    lettered = format == "svg" or not any("missing from font" in str(each.message) for each in raised)
    return file.getvalue(), lettered


@cache
def _style() -> dict[Any, Any]:
    installed = {font.name for font in fontManager.ttflist}
    defaults = {name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"}
    families = ["DejaVu Sans", *(name for name in SPARE_FONTS if name in installed), "sans-serif"]
    return {**defaults, **_STYLE, "font.family": families}


@contextmanager
def _our_style() -> Iterator[list[warnings.WarningMessage]]:
    with _lock, matplotlib.rc_context(_style()), warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        yield raised


def _figure(plot: Plot, captioned: bool) -> Figure:
    rows = _rows(plot)
    columns = max(map(len, rows))
    width = max(7.2, 1.3 * columns) if columns < 3 or plot.triangle else 9.0
    cell = width / columns
    heights = [0.72 * cell if plot.triangle else max(_height(each, columns) for each in row) for row in rows]
    if plot.compact and not any(panel.y.levels for panel in plot.panels):
        heights = [1.9 if len(rows) == 1 else 1.2] * len(rows)
    title = _paragraph(shortened(visible(plot.title), 200), TITLE, width - 0.2, "bold")
    caption = _paragraph(visible(plot.caption), SMALL, width - 0.2) if captioned else []
    # The layout lines up the panels of a column, so each is as narrow as the narrowest.
    inner = [
        max(cell - max(_margin(row[at], cell) for row in rows if at < len(row)), 0.9) for at in range(columns)
    ]
    if plot.triangle:
        inner = [cell - 0.25] * columns
    above = sum(0.17 * max(map(_lines_above, row, inner)) for row in rows)
    below = 0.55 if plot.triangle else 0.55 * len(rows)
    height = 0.15 + 0.2 * len(title) + above + sum(heights) + below + 0.15 * len(caption)

    figure = Figure((width, height), PIXELS_AN_INCH, layout="constrained")
    grid = figure.add_gridspec(len(rows), columns, height_ratios=heights)
    for down, row in enumerate(rows):
        for across, panel in enumerate(row):
            axes = figure.add_subplot(grid[down, across])
            _panel(axes, panel, cell, inner[across], heights[down], SMALL if plot.triangle else LABEL)
            if plot.triangle:  # Its panels share their scales, so only the outer ones are labelled.
                axes.label_outer()
                if down == 0:
                    axes.tick_params(labelleft=False)
    left: dict[str, Any] = {"x": 0.08 / width, "ha": "left"}
    if title:
        figure.suptitle("\n".join(title), size=TITLE, weight="bold", **left)
    if caption:
        figure.supxlabel("\n".join(caption), size=SMALL, color=GREY, **left)
    return figure


def _rows(plot: Plot) -> list[Sequence[Panel]]:
    count = len(plot.panels)
    if plot.triangle:
        return [plot.panels[row * (row + 1) // 2 :][: row + 1] for row in range(math.isqrt(2 * count))]
    columns = 1 if count == 1 else 2 if count in (2, 4) else 3
    return [plot.panels[start : start + columns] for start in range(0, count, columns)]


def _height(panel: Panel, columns: int) -> float:
    """Choose a panel's height in inches, without its labels.

    Levels that run down the page each get a line.
    """
    if not panel.y.levels:
        return (3.6, 2.3, 1.8)[columns - 1]
    pitch = max(0.2 if columns == 1 else 0.15, 0.065 * (len(series_of(panel)) + 1))
    return max(pitch * len(panel.y.levels) + 0.2, (1.3, 2.3, 1.8)[columns - 1])


def _panel(axes: Axes, panel: Panel, width: float, inner: float, height: float, size: float) -> None:
    """Draw a panel. In inches, `width` includes its labels, while `inner` and `height` do not."""
    x_span, y_span = limits(panel)
    axes.tick_params(colors=GREY, labelsize=size)
    _ticks(axes.xaxis, panel.x, x_span, inner, size, 1.4)
    _ticks(axes.yaxis, panel.y, y_span, height, size, _room_for_levels(width))
    axes.set_xlabel(_fitted(panel.x.label, LABEL, inner))
    axes.set_ylabel("\n".join(_fitted_lines(panel.y.label, LABEL, height + 0.2)))
    draw_marks(axes, panel, width)

    heading = _fitted(panel.title, HEADING, inner)
    if names := series_of(panel):
        labels, columns = _legend_labels(panel, inner)
        axes.legend(
            [legend_sample(panel, name) for name in names],
            labels,
            title=heading,
            ncols=columns,
            loc="lower left",  # Above the panel, where it hides nothing.
            bbox_to_anchor=(0, 1),
            alignment="left",
            frameon=False,
            fontsize=SMALL,
            borderpad=0,
            borderaxespad=0.3,
            columnspacing=1.2,
            handlelength=1.5,
            handletextpad=0.5,
            labelspacing=0.3,
        )
    elif heading:
        axes.set_title(heading, loc="left", size=HEADING, pad=4)


def _room_for_levels(width: float) -> float:
    return max(0.42 * width, 1.0)


def _margin(panel: Panel, width: float) -> float:
    """Estimate how many inches the left axis takes, with its labels."""
    if not panel.y.levels:
        return 0.5 + _widest_number(limits(panel)[1], LABEL)
    longest = visible(max(panel.y.levels, key=cells))
    return 0.5 + min(_inches(longest[:200], LABEL), _room_for_levels(width))


def _widest_number(span: Limits, size: float) -> float:
    labels = tick_labels(list(span), abs(span[1] - span[0]) / 5)
    return max(_inches(label, size) for label in labels)


def _legend_labels(panel: Panel, room: float) -> tuple[list[str], int]:
    """Fit the legend's labels to `room` inches, and choose in how many columns they stand."""
    sample = 0.36
    labels = [_fitted(name, SMALL, room - sample + 0.1) for name in series_of(panel)]
    if not labels:
        return [], 1
    most = max(int((room + 0.13) / (max(_inches(label, SMALL) for label in labels) + sample)), 1)
    return labels, math.ceil(len(labels) / math.ceil(len(labels) / most))


def _lines_above(panel: Panel, inner: float) -> int:
    labels, columns = _legend_labels(panel, inner)
    return math.ceil(len(labels) / columns) + (1 if panel.title else 0)


class _NumberLabels(ticker.Formatter):
    """`_NumberLabels` writes ticks as the terminal does, with no offset or power set apart at the end."""

    def format_ticks(self, values: list[float]) -> list[str]:
        gap = abs(values[1] - values[0]) if len(values) > 1 else 1.0
        step = float(f"{gap:.1g}") or 1.0  # The difference of two large ticks has rounding error.
        low, high = sorted(self.axis.get_view_interval()) if self.axis else (-math.inf, math.inf)
        shown = [value for value in values if low <= value <= high]
        labels = dict(zip(shown, tick_labels(shown, step), strict=True))
        return [labels.get(value, "") for value in values]

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}"


def _ticks(drawn: Any, axis: Axis, span: Limits, length: float, size: float, room: float) -> None:
    """Set the ticks of one of matplotlib's axes, `length` inches long. A level's name may take `room`."""
    across = drawn.axis_name == "x"
    dated = axis.kind == "date" and not axis.levels and _CALENDAR[0] <= span[0] <= span[1] <= _CALENDAR[1]
    if axis.levels:
        _level_ticks(drawn, axis.levels, length, size, room)
    elif dated:
        locator = dates.AutoDateLocator(minticks=2, maxticks=max(int(length / 0.6), 4))
        drawn.set_major_locator(locator)
        drawn.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        pitch = _widest_number(span, size) + 0.08 if across else 0.26
        whole = axis.kind == "whole" and span[1] - span[0] > 1
        most = min(max(int(length / pitch), 3), 9)
        drawn.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole))
        if across and 2.5 * pitch > length and pitch > 0.6:
            drawn.set_tick_params(labelrotation=90)
        drawn.set_major_formatter(_NumberLabels())
    (drawn.axes.set_xlim if across else drawn.axes.set_ylim)(span)


def _level_ticks(drawn: Any, levels: Sequence[str], length: float, size: float, room: float) -> None:
    """Name an axis's levels. Along the bottom they stand upright if they would touch, or are skipped."""
    places = range(0, len(levels), math.ceil(len(levels) * size / 72 / length))
    labels = [_fitted(levels[at], size, room) for at in places]
    widest = max(_inches(label, size) for label in labels)
    upright = drawn.axis_name == "x" and widest + 0.06 > length / len(places)
    drawn.set_ticks(places, labels, rotation=90 if upright else 0, parse_math=False)


def _inches(text: str, size: float, weight: str = "normal") -> float:
    font = FontProperties(size=size, weight=weight)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 72 if text else 0


def _fitted(text: str, size: float, room: float) -> str:
    """Cut a text in the middle if it is wider than `room` inches."""
    text = shortened(visible(text), 200)
    while (width := _inches(text, size)) > room and (letters := int(cells(text) * room / width)) > 1:
        text = shortened(text, letters)
    return text


def _fitted_lines(text: str, size: float, room: float) -> list[str]:
    """Fit a text to `room` inches, on two lines if that saves cutting it."""
    lines = _paragraph(shortened(visible(text), 200), size, room)
    return lines if len(lines) <= 2 else [_fitted(text, size, room)]


def _paragraph(text: str, size: float, room: float, weight: str = "normal") -> list[str]:
    """Wrap a text to `room` inches. matplotlib's own wrapping would read dollar signs as mathematics."""
    letters = int(room * 72 / size * 2)
    while True:
        lines = [line for line in wrapped(text, letters) if line]
        widest = max((_inches(line, size, weight) for line in lines), default=0)
        if widest <= room or letters < 2:
            return lines
        letters = int(letters * room / widest)

"""This module lays out a plot in letters: its panels, with their frames, ticks and legends."""

from __future__ import annotations

import re
from itertools import zip_longest

import numpy as np

from mlrlang.analysis.plots.marks import Bars, Density, Guide, Intervals, Line, Mark, Panel, Plot, Points
from mlrlang.render.axes import limits, series_of, series_tones
from mlrlang.render.terminal import cells, padded, painted, shortened, visible, wrapped
from mlrlang.render.text_canvas import SERIES, Canvas
from mlrlang.render.text_ticks import spaced, ticks, ticks_across

WIDEST = 110
FEW_POINTS = 150
"""Up to so many points get a whole letter each. More are drawn as Braille dots, eight to a letter."""
_COLOR = re.compile("\x1b\\[[0-9;]*m")


def plot_text(plot: Plot, width: int, color: bool) -> str:
    """Draw a plot in lines of at most `width` letters."""
    width = min(max(width, 30), WIDEST)
    panels = [panel for panel in plot.panels if not (plot.triangle and isinstance(panel.marks[0], Bars))]
    across = 1 if len(panels) == 1 else max(1, min(len(panels), (width + 2) // (27 if plot.triangle else 38)))
    each = (width + 2) // across - 2
    lines = [painted(line, "bold", color) for line in wrapped(visible(plot.title), width)]
    for start in range(0, len(panels), across):
        drawn = [
            _panel(panel, each, 20 if len(panels) == 1 else 12, color)
            for panel in panels[start : start + across]
        ]
        lines.append("")
        for row in zip_longest(*drawn, fillvalue=""):
            lines.append(
                "  ".join(part + " " * (each - cells(_COLOR.sub("", part))) for part in row).rstrip()
            )
    if plot.caption:
        lines += ["", *(painted(line, "dim", color) for line in wrapped(visible(plot.caption), width))]
    return "\n".join(lines)


def _panel(panel: Panel, width: int, height: int, color: bool) -> list[str]:
    x_span, y_span = limits(panel)
    series = [] if series_tones(panel) else series_of(panel)  # Tones have letters of their own here.
    rows = height - 3
    # The limits lie in the middle of the first and last lines.
    if levels := len(panel.y.levels):
        lines = len(series) + 1 if series else 2 if levels <= 4 else 1
        rows, beyond = levels * lines - (lines > 1), max(lines - 2, 0) / 2 / lines
        y_span = (levels - 1 + beyond, -beyond) if rows > 1 else y_span
    elif isinstance(panel.marks[0], Bars):
        y_span = (y_span[1] / rows / 2, y_span[1] * (1 - 0.5 / rows))
    y_places, y_labels = ticks(panel.y, y_span, rows if levels else rows // 2, width * 2 // 5)
    margin = max(map(cells, y_labels), default=0)
    columns = width - margin - 2
    x_places, x_labels = ticks_across(panel.x, x_span, columns)
    crowded = any(
        isinstance(mark, Density) or (isinstance(mark, Points) and len(mark.x) > FEW_POINTS)
        for mark in panel.marks
    )
    canvas = Canvas(x_span, y_span, columns, rows)
    for mark in sorted(panel.marks, key=lambda mark: _layer(mark, crowded)):
        canvas.draw(mark, series, crowded)
    across, up = (np.rint(places).astype(int).tolist() for places in canvas.placed(x_places, y_places))
    beside = dict(zip(up, y_labels, strict=True))
    body = [" " * margin + "┌" + "─" * columns + "┐"]
    for row in reversed(range(rows)):
        side = padded(beside.get(row, ""), margin, right=True) + ("┤" if row in beside else "│")
        body.append(side + canvas.line(row, color) + "│")
    body += [" " * margin + "└" + "".join("┬" if at in across else "─" for at in range(columns)) + "┘", ""]
    for at, start in spaced([margin + 1.5 + at for at in across], list(map(cells, x_labels)), 0, width, 1):
        body[-1] = padded(body[-1], int(start)) + x_labels[at]
    top = shortened(visible("   ".join(filter(None, [panel.y.label, panel.title]))), width)
    bottom = shortened(visible(panel.x.label), width)
    indent = min(margin + 1 + (columns - cells(bottom)) // 2, width - cells(bottom))
    legend = "  ".join(f"{SERIES[at % len(SERIES)][0]} {visible(name)}" for at, name in enumerate(series))
    return [
        *filter(None, [top]),
        *body,
        " " * indent + bottom,
        *(wrapped(legend, width, "  ") if legend else ()),
    ]


def _layer(mark: Mark, crowded: bool) -> int:
    """Rank a mark for drawing, since a letter shows only the last mark drawn in it.

    Guides lie lowest. A few points go over a line, and a line goes over many points.
    """
    if isinstance(mark, Guide) or (isinstance(mark, Line) and mark.tone == "guide"):
        return 0
    if isinstance(mark, Intervals) or (isinstance(mark, Points) and (mark.labels or mark.tone == "model")):
        return 5
    if isinstance(mark, Points):
        return 1 if crowded else 4
    return 2 if isinstance(mark, Density | Bars) else 3

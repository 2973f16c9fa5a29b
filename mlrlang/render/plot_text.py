"""A plot drawn with letters, by plotext."""

from __future__ import annotations

import re
import threading
from itertools import zip_longest

import numpy as np
import plotext

from mlrlang.model.plots.marks import Bars, Density, Line, Mark, Panel, Plot, Points, Ranges, Rule
from mlrlang.render.axes import Limits, limits, series_of, ticks, ticks_across
from mlrlang.render.terminal import cells, painted, shortened, visible, wrapped

WIDEST = 110
FEW_POINTS = 150
"""Up to so many get a whole letter each. More are drawn as Braille dots, eight to a letter."""
SHADES = "░▒▓█"
TONES = {"data": "blue+", "model": "red+", "guide": "gray+"}
SERIES = (("•", "blue+"), ("x", "red+"), ("o", "green"), ("+", "magenta"), ("#", "cyan"), ("=", "orange"))
_COLOR = re.compile("\x1b\\[[0-9;]*m")
_FILLER = "\x00"

_lock = threading.Lock()  # plotext has one figure for the whole process.


def plot_text(plot: Plot, width: int, color: bool) -> str:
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
    series = series_of(panel)
    rows = height - 3
    # plotext puts the limits in the middle of the first and last lines.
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
    with _lock:
        plotext.clear_figure()
        plotext.limit_size(False, False)
        plotext.plot_size(width, rows + 3)
        plotext.theme("clear")
        # Levels run down the page, which plotext can only show by their negatives.
        flip = -1 if levels else 1
        plotext.xlim(*x_span)
        plotext.ylim(flip * y_span[0], flip * y_span[1])
        plotext.xticks(x_places, [" "] * len(x_places))
        plotext.yticks([flip * place for place in y_places], list(map(_by_cell, y_labels)))
        canvas = _Canvas(x_span, y_span, columns, rows, flip)
        for mark in sorted(panel.marks, key=lambda mark: _layer(mark, crowded)):
            canvas.draw(mark, series, crowded)
        drawn = plotext.build().replace(_FILLER, "")
        plotext.clear_figure()
    body = (drawn if color else _COLOR.sub("", drawn)).rstrip("\n").split("\n")[: rows + 2]
    body.append(_tick_line(x_places, x_labels, x_span, margin + 1, columns))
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


def _by_cell(text: str) -> str:
    """One character a cell, since plotext takes length for width."""
    return "".join(letter + _FILLER * (cells(letter) - 1) for letter in text if cells(letter))


def _tick_line(places: list[float], labels: list[str], span: Limits, start: int, columns: int) -> str:
    """Written here, because where labels nearly touch plotext leaves out a different one on each run."""
    line = ""
    for place, label in zip(places, labels, strict=True):
        middle = start + round((place - span[0]) / (span[1] - span[0]) * (columns - 1))
        blanks = min(middle - cells(label) // 2, start + columns + 1 - cells(label)) - cells(line)
        if blanks > 0:
            line += " " * blanks + label
    return line


def _layer(mark: Mark, crowded: bool) -> int:
    """A letter shows only the last mark drawn in it. A few points go over a line, and a line over many."""
    if isinstance(mark, Rule) or (isinstance(mark, Line) and mark.tone == "guide"):
        return 0
    if isinstance(mark, Points):
        return 5 if mark.labels or mark.tone == "model" else 1 if crowded else 4
    return 2 if isinstance(mark, Density | Bars) else 5 if isinstance(mark, Ranges) else 3


class _Canvas:
    def __init__(self, x_span: Limits, y_span: Limits, columns: int, rows: int, flip: int) -> None:
        self.x_span, self.y_span, self.columns, self.rows, self.flip = x_span, y_span, columns, rows, flip
        self.xs = np.linspace(*x_span, columns)
        self.ys = np.linspace(*y_span, rows)

    def put(self, x: np.ndarray, y: np.ndarray, marker: str, color: str, joined: bool = False) -> None:
        known = np.isfinite(x) & np.isfinite(y)
        if known.any():
            draw = plotext.plot if joined else plotext.scatter
            draw(x[known].tolist(), (self.flip * y[known]).tolist(), marker=marker, color=color)

    def draw(self, mark: Mark, series: list[str], crowded: bool) -> None:
        name = getattr(mark, "series", None)
        symbol, color = (
            SERIES[series.index(name) % len(SERIES)] if name else ("", TONES[getattr(mark, "tone", "data")])
        )
        match mark:
            case Rule(x, y):
                if x is not None:
                    self.put(np.full(self.rows, x), self.ys, "┊", TONES["guide"])
                if y is not None:
                    self.put(self.xs, np.full(self.columns, y), "┈", TONES["guide"])
            case Points(x, y, tone, labels):
                self.put(
                    x,
                    y,
                    "●" if tone == "model" else "braille" if crowded and not labels else symbol or "•",
                    color,
                )
                for across, up, label in zip(x, y, labels, strict=False):
                    self.label(across, up, visible(label))
            case Line(x, y, tone, lower, upper):
                for edge in (lower, upper):
                    if edge is not None and not (name or crowded):
                        self.put(x, edge, "·", TONES["guide"], joined=True)
                own = symbol if crowded or lower is not None else ""
                self.put(x, y, own or ("*" if crowded and tone == "model" else "braille"), color, joined=True)
            case Ranges(x, y, lower, upper):
                for up, low, high in zip(y, lower, upper, strict=True):
                    self.put(np.array([low, high]), np.array([up, up]), "─", color, joined=True)
                self.put(x, y, symbol or "●", color)
            case Bars(edges, heights):
                self.bars(edges, heights, color)
            case Density():
                self.shade(mark, color)

    def label(self, x: float, y: float, text: str) -> None:
        step = self.xs[1] - self.xs[0]
        fits = x + (len(text) + 2) * step < self.x_span[1]
        start = x + step if fits else x - len(text) * step
        plotext.text(
            _by_cell(text), start, self.flip * y, alignment="left", color="default", background="default"
        )

    def bars(self, edges: np.ndarray, heights: np.ndarray, color: str) -> None:
        """A column of letters at a time, topped to an eighth of a letter. No bar is too low to see."""
        bar = np.searchsorted(edges, self.xs) - 1
        inside = (bar >= 0) & (bar < len(heights))
        eighths = np.ceil(heights[bar[inside]] / (self.ys[1] - self.ys[0]) * 8)
        filled = np.clip(eighths[:, None] - 8 * np.arange(self.rows), 0, 8)
        for amount, block in enumerate("▁▂▃▄▅▆▇█", 1):
            across, up = np.nonzero(filled == amount)
            self.put(self.xs[inside][across], self.ys[up], block, color)

    def shade(self, density: Density, color: str) -> None:
        across, up = np.nonzero(density.counts)
        place = []
        for edges, cell, (low, high), size in (
            (density.x, across, self.x_span, self.columns),
            (density.y, up, self.y_span, self.rows),
        ):
            middles = (edges[cell] + edges[cell + 1]) / 2
            place.append(
                np.clip(np.rint((middles - low) / (high - low) * (size - 1)), 0, size - 1).astype(int)
            )
        counts = np.zeros((self.columns, self.rows))
        np.add.at(counts, tuple(place), density.counts[across, up])
        depth = np.ceil(np.sqrt(counts / max(counts.max(), 1)) * len(SHADES))
        for level, shade in enumerate(SHADES, 1):
            across, up = np.nonzero(depth == level)
            self.put(self.xs[across], self.ys[up], shade, color)

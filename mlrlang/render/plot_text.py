"""A plot drawn with letters."""

from __future__ import annotations

import re
from itertools import groupby, product, zip_longest
from typing import Any

import numpy as np

from mlrlang.analysis.plots.cloud import finite
from mlrlang.analysis.plots.marks import (
    Bars,
    Boxes,
    Density,
    Guide,
    Intervals,
    Line,
    Mark,
    Panel,
    Plot,
    Points,
)
from mlrlang.render.axes import (
    Limits,
    along,
    limits,
    series_of,
    series_tones,
    spaced,
    ticks,
    ticks_across,
    unbroken,
)
from mlrlang.render.terminal import cells, padded, painted, shortened, visible, wrapped

WIDEST = 110
FEW_POINTS = 150
"""Up to so many get a whole letter each. More are drawn as Braille dots, eight to a letter."""
SHADES = "░▒▓█"
DOTS = np.array([[0x40, 0x04, 0x02, 0x01], [0x80, 0x20, 0x10, 0x08]])
"""The bit of each Braille dot, by its column and then its row from the bottom."""
BRAILLE = "\N{BRAILLE PATTERN BLANK}"
TONES = {"data": 12, "model": 9, "guide": 7}
SERIES = (("•", 12), ("x", 9), ("o", 2), ("+", 5), ("#", 6), ("=", 3), ("~", 0), ("^", 11))
"""Colours are places in the terminal's palette, and 0 is none."""
_COLOR = re.compile("\x1b\\[[0-9;]*m")


def plot_text(plot: Plot, width: int, color: bool) -> str:
    """Draws a plot in lines of at most `width` letters."""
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
    canvas = _Canvas(x_span, y_span, columns, rows)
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
    """A letter shows only the last mark drawn in it. A few points go over a line, and a line over many."""
    if isinstance(mark, Guide) or (isinstance(mark, Line) and mark.tone == "guide"):
        return 0
    if isinstance(mark, Points):
        return 5 if mark.labels or mark.tone == "model" else 1 if crowded else 4
    return 2 if isinstance(mark, Density | Bars) else 5 if isinstance(mark, Intervals) else 3


class _Canvas:
    """Letters and their colours, by column and then by row from the bottom."""

    def __init__(self, x_span: Limits, y_span: Limits, columns: int, rows: int) -> None:
        self.x_span, self.y_span, self.columns, self.rows = x_span, y_span, columns, rows
        self.xs = np.linspace(*x_span, columns)
        self.ys = np.linspace(*y_span, rows)
        self.letters = np.full((columns, rows), ord(" "))
        self.colors = np.zeros((columns, rows), int)

    def line(self, row: int, color: bool) -> str:
        text = "".join(map(chr, self.letters[:, row].tolist()))
        if not color:
            return text
        runs = groupby(zip(text, self.colors[:, row].tolist(), strict=True), lambda pair: pair[1])
        parts = (("".join(letter for letter, _ in run), ink) for ink, run in runs)
        return "".join(f"\x1b[38;5;{ink}m{part}\x1b[0m" if ink else part for part, ink in parts)

    def placed(self, x: Any, y: Any) -> list[np.ndarray]:
        """In columns and rows."""
        return [
            ((np.asarray(values) - low) / (high - low)).clip(0, 1) * (size - 1)
            for values, (low, high), size in ((x, self.x_span, self.columns), (y, self.y_span, self.rows))
        ]

    def put(self, x: np.ndarray, y: np.ndarray, marker: str, color: int, joined: bool = False) -> None:
        for part in unbroken(x, y) if joined else [finite(x, y)]:
            across, up = self.placed(*part)
            if joined:
                across, up, _ = along(across, up, 0.25 if marker == BRAILLE else 0.5)
            (column, left), (row, low) = (
                divmod((2 * across + 1).astype(int), 2),
                divmod((4 * up + 2).astype(int), 4),
            )
            self.letters[column, row], self.colors[column, row] = ord(marker), color
            if marker == BRAILLE:
                np.bitwise_or.at(self.letters, (column, row), DOTS[left, low])

    def draw(self, mark: Mark, series: list[str], crowded: bool) -> None:
        name = getattr(mark, "series", None) if series else None
        symbol, color = (
            SERIES[series.index(name) % len(SERIES)] if name else ("", TONES[getattr(mark, "tone", "data")])
        )
        match mark:
            case Guide(x, y):
                if x is not None:
                    self.put(np.full(self.rows, x), self.ys, "┊", TONES["guide"])
                if y is not None:
                    self.put(self.xs, np.full(self.columns, y), "┈", TONES["guide"])
            case Points(x, y, tone, labels):
                self.put(
                    x,
                    y,
                    "●" if tone == "model" else BRAILLE if crowded and not labels else symbol or "•",
                    color,
                )
                for across, up, label in zip(x, y, labels, strict=False):
                    self.label(across, up, visible(label))
            case Line(x, y, tone, lower, upper):
                for edge in (lower, upper):
                    if edge is not None and not (name or crowded):
                        self.put(x, edge, "·", TONES["guide"], joined=True)
                own = symbol if crowded or lower is not None else ""
                self.put(x, y, own or ("*" if crowded and tone == "model" else BRAILLE), color, joined=True)
            case Intervals(x, y, lower, upper):
                for across, up, ends in zip(x, y, np.column_stack([lower, upper]), strict=True):
                    if mark.horizontal:
                        self.put(ends, np.full(2, up), "─", color, joined=True)
                    else:
                        self.put(np.full(2, across), ends, "│", color, joined=True)
                self.put(x, y, symbol or "●", color)
            case Boxes(x, y):
                for up, figures in zip(y, x.T, strict=True):
                    self.put(figures[[0, 4]], np.array([up, up]), "─", color, joined=True)
                    self.put(figures[[1, 3]], np.array([up, up]), "▒", color, joined=True)
                self.put(x[2], y, "┃", TONES["model"])
            case Bars(edges, heights):
                self.bars(edges, heights, color)
            case Density():
                self.shade(mark, color)

    def label(self, x: float, y: float, text: str) -> None:
        """Beside its point: on the right, unless the edge or another label is in the way."""
        column, level = (round(float(place)) for place in self.placed(x, y))
        rows = (level, min(level + 1, self.rows - 1), max(level - 1, 0))
        for row, start in product(rows, (column + 1, column - len(text))):
            room = self.letters[max(start, 0) : start + len(text), row]
            near = self.letters[max(start - 1, 0) : start + len(text) + 1, row]
            if len(room) == len(text) and not any(chr(letter).isdigit() for letter in near):
                room[:], self.colors[start : start + len(text), row] = list(map(ord, text)), 0
                return

    def bars(self, edges: np.ndarray, heights: np.ndarray, color: int) -> None:
        """A column of letters at a time, topped to an eighth of a letter. No bar is too low to see."""
        bar = np.searchsorted(edges, self.xs) - 1
        inside = (bar >= 0) & (bar < len(heights))
        eighths = np.ceil(heights[bar[inside]] / (self.ys[1] - self.ys[0]) * 8)
        filled = np.clip(eighths[:, None] - 8 * np.arange(self.rows), 0, 8)
        for amount, block in enumerate("▁▂▃▄▅▆▇█", 1):
            across, up = np.nonzero(filled == amount)
            self.put(self.xs[inside][across], self.ys[up], block, color)

    def shade(self, density: Density, color: int) -> None:
        across, up = np.nonzero(density.counts)
        x, y = ((edges[1:] + edges[:-1]) / 2 for edges in (density.x, density.y))
        place = [np.rint(places).astype(int) for places in self.placed(x[across], y[up])]
        counts = np.zeros((self.columns, self.rows))
        np.add.at(counts, tuple(place), density.counts[across, up])
        depth = np.ceil(np.sqrt(counts / max(counts.max(), 1)) * len(SHADES))
        for level, shade in enumerate(SHADES, 1):
            across, up = np.nonzero(depth == level)
            self.put(self.xs[across], self.ys[up], shade, color)

"""This module draws a plot's marks on a grid of letters."""

from __future__ import annotations

import math
from itertools import groupby, product
from typing import Any

import numpy as np

from mlrlang.analysis.plots.cloud import finite
from mlrlang.analysis.plots.marks import Bars, Boxes, Density, Guide, Intervals, Line, Mark, Points
from mlrlang.render.axes import Limits
from mlrlang.render.terminal import visible

SHADES = "░▒▓█"
DOTS = np.array([[0x40, 0x04, 0x02, 0x01], [0x80, 0x20, 0x10, 0x08]])
"""This holds the bit of each Braille dot, by its column and then its row from the bottom."""
BRAILLE = "\N{BRAILLE PATTERN BLANK}"
TONES = {"data": 12, "model": 9, "guide": 7}
SERIES = (("•", 12), ("x", 9), ("o", 2), ("+", 5), ("#", 6), ("=", 3), ("~", 0), ("^", 11))
"""Colours are places in the terminal's palette, and 0 is none."""


class Canvas:
    """A `Canvas` holds letters and their colours, by column and then by row from the bottom."""

    def __init__(self, x_span: Limits, y_span: Limits, columns: int, rows: int) -> None:
        self.x_span, self.y_span, self.columns, self.rows = x_span, y_span, columns, rows
        self.xs = np.linspace(*x_span, columns)
        self.ys = np.linspace(*y_span, rows)
        self.letters = np.full((columns, rows), ord(" "))
        self.colors = np.zeros((columns, rows), int)

    def line(self, row: int, color: bool) -> str:
        """Write one row of the canvas."""
        text = "".join(map(chr, self.letters[:, row].tolist()))
        if not color:
            return text
        runs = groupby(zip(text, self.colors[:, row].tolist(), strict=True), lambda pair: pair[1])
        parts = (("".join(letter for letter, _ in run), ink) for ink, run in runs)
        return "".join(f"\x1b[38;5;{ink}m{part}\x1b[0m" if ink else part for part, ink in parts)

    def placed(self, x: Any, y: Any) -> list[np.ndarray]:
        """Convert points from the data's units to columns and rows."""
        return [
            ((np.asarray(values) - low) / (high - low)).clip(0, 1) * (size - 1)
            for values, (low, high), size in ((x, self.x_span, self.columns), (y, self.y_span, self.rows))
        ]

    def _put(self, x: np.ndarray, y: np.ndarray, marker: str, color: int, joined: bool = False) -> None:
        """Put a letter at each point, or with `joined` all along the line through the points."""
        for part in _unbroken(x, y) if joined else [finite(x, y)]:
            across, up = self.placed(*part)
            if joined:
                across, up, _ = _along(across, up, 0.25 if marker == BRAILLE else 0.5)
            column, left = divmod((2 * across + 1).astype(int), 2)  # A letter is two dots by four.
            row, low = divmod((4 * up + 2).astype(int), 4)
            self.letters[column, row], self.colors[column, row] = ord(marker), color
            if marker == BRAILLE:
                np.bitwise_or.at(self.letters, (column, row), DOTS[left, low])

    def draw(self, mark: Mark, series: list[str], crowded: bool) -> None:
        """Draw a mark. `series` are the names in the legend, and a `crowded` panel gets finer dots."""
        name = getattr(mark, "series", None) if series else None
        symbol, color = "", TONES[getattr(mark, "tone", "data")]
        if name:
            symbol, color = SERIES[series.index(name) % len(SERIES)]
        match mark:
            case Guide(x, y):
                if x is not None:
                    self._put(np.full(self.rows, x), self.ys, "┊", TONES["guide"])
                if y is not None:
                    self._put(self.xs, np.full(self.columns, y), "┈", TONES["guide"])
            case Points(x, y, tone, labels):
                if tone == "model":
                    symbol = "●"
                elif crowded and not labels:
                    symbol = BRAILLE
                self._put(x, y, symbol or "•", color)
                for across, up, label in zip(x, y, labels, strict=False):
                    self._label(across, up, visible(label))
            case Line(x, y, tone, lower, upper):
                for edge in (lower, upper):
                    if edge is not None and not (name or crowded):
                        self._put(x, edge, "·", TONES["guide"], joined=True)
                own = symbol if crowded or lower is not None else ""
                self._put(x, y, own or ("*" if crowded and tone == "model" else BRAILLE), color, joined=True)
            case Intervals(x, y, lower, upper):
                for across, up, ends in zip(x, y, np.column_stack([lower, upper]), strict=True):
                    if mark.horizontal:
                        self._put(ends, np.full(2, up), "─", color, joined=True)
                    else:
                        self._put(np.full(2, across), ends, "│", color, joined=True)
                self._put(x, y, symbol or "●", color)
            case Boxes(x, y):
                for up, figures in zip(y, x.T, strict=True):
                    self._put(figures[[0, 4]], np.array([up, up]), "─", color, joined=True)
                    self._put(figures[[1, 3]], np.array([up, up]), "▒", color, joined=True)
                self._put(x[2], y, "┃", TONES["model"])
            case Bars(edges, heights):
                self._bars(edges, heights, color)
            case Density():
                self._shade(mark, color)

    def _label(self, x: float, y: float, text: str) -> None:
        """Write a label beside its point: on the right, unless the edge or another label is in the way."""
        column, level = (round(float(place)) for place in self.placed(x, y))
        rows = (level, min(level + 1, self.rows - 1), max(level - 1, 0))
        for row, start in product(rows, (column + 1, column - len(text))):
            room = self.letters[max(start, 0) : start + len(text), row]
            near = self.letters[max(start - 1, 0) : start + len(text) + 1, row]
            if len(room) == len(text) and not any(chr(letter).isdigit() for letter in near):
                room[:], self.colors[start : start + len(text), row] = list(map(ord, text)), 0
                return

    def _bars(self, edges: np.ndarray, heights: np.ndarray, color: int) -> None:
        """Draw a histogram a column of letters at a time, to an eighth of a letter.

        No bar is too low to see.
        """
        bar = np.searchsorted(edges, self.xs) - 1
        inside = (bar >= 0) & (bar < len(heights))
        eighths = np.ceil(heights[bar[inside]] / (self.ys[1] - self.ys[0]) * 8)
        filled = np.clip(eighths[:, None] - 8 * np.arange(self.rows), 0, 8)
        for amount, block in enumerate("▁▂▃▄▅▆▇█", 1):
            across, up = np.nonzero(filled == amount)
            self._put(self.xs[inside][across], self.ys[up], block, color)

    def _shade(self, density: Density, color: int) -> None:
        across, up = np.nonzero(density.counts)
        x, y = ((edges[1:] + edges[:-1]) / 2 for edges in (density.x, density.y))
        place = [np.rint(places).astype(int) for places in self.placed(x[across], y[up])]
        counts = np.zeros((self.columns, self.rows))
        np.add.at(counts, tuple(place), density.counts[across, up])
        depth = np.ceil(np.sqrt(counts / max(counts.max(), 1)) * len(SHADES))
        for level, shade in enumerate(SHADES, 1):
            across, up = np.nonzero(depth == level)
            self._put(self.xs[across], self.ys[up], shade, color)


def _unbroken(*arrays: np.ndarray) -> list[np.ndarray]:
    """Find the stretches of two or more points that are all finite. Each has a row for each array."""
    table = np.array(arrays)
    known = np.concatenate([[False], np.isfinite(table).all(axis=0), [False]])
    ends = np.flatnonzero(known[1:] != known[:-1]).reshape(-1, 2)
    return [table[:, start:stop] for start, stop in ends if stop - start > 1]


def _along(x: np.ndarray, y: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find points at most `step` apart on the line through these, and how far along it each is."""
    reached = np.concatenate([[0], np.hypot(x[1:] - x[:-1], y[1:] - y[:-1]).cumsum()])
    distance = np.linspace(0, reached[-1], math.ceil(reached[-1] / step) + 1)
    return np.interp(distance, reached, x), np.interp(distance, reached, y), distance

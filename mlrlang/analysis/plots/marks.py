"""This module describes a plot as plain numbers, ready to be drawn in a terminal or a file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mlrlang.result import Note

MOST_PANELS = 12
MOST_LEVELS = 30
MOST_SERIES = 6
"""A picture stays legible with so many panels, levels along an axis, and colours in a panel."""

Tone = Literal["data", "model", "guide"]
"""A mark shows the rows, something fitted to them, or a reference to judge them by."""


@dataclass(frozen=True, eq=False)
class Points:
    """`Points` are a dot at each pair of `x` and `y`."""

    x: np.ndarray
    y: np.ndarray
    tone: Tone = "data"
    labels: Sequence[str] = ()
    """There is one for each point, or none."""
    series: str | None = None


@dataclass(frozen=True, eq=False)
class Density:
    """A `Density` stands for too many points to draw: it counts those in each cell of a grid, by x then y."""

    x: np.ndarray
    y: np.ndarray
    """`x` and `y` are the edges of the cells."""
    counts: np.ndarray


@dataclass(frozen=True, eq=False)
class Line:
    """A `Line` runs through points in their order. It breaks where a value is missing."""

    x: np.ndarray
    y: np.ndarray
    tone: Tone = "model"
    lower: np.ndarray | None = None
    upper: np.ndarray | None = None
    """`lower` and `upper` bound a band around it."""
    series: str | None = None
    """This is its name in the legend. Each series of a panel has its own colour."""


@dataclass(frozen=True, eq=False)
class Bars:
    """`Bars` are the bars of a histogram. `x` holds their edges, so it is one longer than `y`."""

    x: np.ndarray
    y: np.ndarray


@dataclass(frozen=True, eq=False)
class Intervals:
    """`Intervals` are dots at `x` and `y`, each on a stroke from `lower` to `upper`."""

    x: np.ndarray
    y: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    tone: Tone = "model"
    series: str | None = None
    horizontal: bool = False
    """This says that `lower` and `upper` are values of x rather than of y."""


@dataclass(frozen=True, eq=False)
class Boxes:
    """`Boxes` are horizontal boxes with whiskers, one at each `y`."""

    x: np.ndarray
    """Its five rows are the lower whiskers' ends, the three quartiles, and the upper whiskers' ends."""
    y: np.ndarray


@dataclass(frozen=True, eq=False)
class Guide:
    """A `Guide` is a dashed line right across the panel, at `x` or at `y`."""

    x: float | None = None
    y: float | None = None


Mark = Points | Density | Line | Bars | Intervals | Boxes | Guide


@dataclass(frozen=True, eq=False)
class Axis:
    """An `Axis` has numbers, dates as days from 1970, or `levels` at 0, 1 and so on from the left or top."""

    label: str = ""
    levels: Sequence[str] = ()
    kind: Literal["number", "whole", "date"] = "number"
    covers: Sequence[float] = ()
    """It must reach these values besides those of its marks, so that panels can share a scale."""


@dataclass(frozen=True, eq=False)
class Panel:
    """A `Panel` holds the marks on one pair of axes."""

    x: Axis
    y: Axis
    marks: Sequence[Mark]
    title: str = ""


@dataclass(frozen=True, eq=False)
class Plot:
    """A `Plot` is one picture, of one or more panels."""

    title: str
    panels: Sequence[Panel]
    caption: str = ""
    """This says how to read it."""
    triangle: bool = False
    """The panels are the lower triangle of a matrix, row by row, with its diagonal."""
    compact: bool = False
    """Its panels are low, to leave room on a report's page."""
    filed: bool = False
    """It went to a file, so the terminal does not draw it."""


Drawn = tuple[Plot, Sequence[Note]]
"""This is a plot, with the notes on what it leaves out."""

"""A plot as plain numbers, ready to be drawn in a terminal or a file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mlrlang.result import Note

Tone = Literal["data", "model", "guide"]
"""Whether a mark shows the rows, something fitted to them, or a reference to judge them by."""


@dataclass(frozen=True, eq=False)
class Points:
    """A dot at each pair of `x` and `y`."""

    x: np.ndarray
    y: np.ndarray
    tone: Tone = "data"
    labels: Sequence[str] = ()
    """One a point, or none."""
    series: str | None = None


@dataclass(frozen=True, eq=False)
class Density:
    """Too many points to draw: how many lie in each cell of an even grid, indexed by x and then y."""

    x: np.ndarray
    y: np.ndarray
    """The edges of the cells."""
    counts: np.ndarray


@dataclass(frozen=True, eq=False)
class Line:
    """A line through points in their order. It breaks where a value is missing."""

    x: np.ndarray
    y: np.ndarray
    tone: Tone = "model"
    lower: np.ndarray | None = None
    upper: np.ndarray | None = None
    """A band around it."""
    series: str | None = None
    """Its name in the legend. Each series of a panel has its own colour."""


@dataclass(frozen=True, eq=False)
class Bars:
    """The bars of a histogram. `x` holds their edges, so it is one longer than `y`."""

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
    """Whether `lower` and `upper` are values of x rather than of y."""


@dataclass(frozen=True, eq=False)
class Boxes:
    """A level box with whiskers at each `y`."""

    x: np.ndarray
    """Five rows: the lower whiskers' ends, the three quartiles, and the upper whiskers' ends."""
    y: np.ndarray


@dataclass(frozen=True, eq=False)
class Guide:
    """A dashed line right across the panel, at `x` or at `y`."""

    x: float | None = None
    y: float | None = None


Mark = Points | Density | Line | Bars | Intervals | Boxes | Guide


@dataclass(frozen=True, eq=False)
class Axis:
    """A panel's axis. Any `levels` stand at 0, 1 and so on from the left or top. Dates are days from 1970."""

    label: str = ""
    levels: Sequence[str] = ()
    kind: Literal["number", "whole", "date"] = "number"
    covers: Sequence[float] = ()
    """Values that it must reach besides those of its marks, so that panels can share a scale."""


@dataclass(frozen=True, eq=False)
class Panel:
    """Marks on one pair of axes."""

    x: Axis
    y: Axis
    marks: Sequence[Mark]
    title: str = ""


@dataclass(frozen=True, eq=False)
class Plot:
    """One picture, of one or more panels."""

    title: str
    panels: Sequence[Panel]
    caption: str = ""
    """How to read it."""
    triangle: bool = False
    """The panels are the lower triangle of a matrix, row by row, with its diagonal."""
    compact: bool = False
    """Its panels are low, to leave room on a report's page."""
    filed: bool = False
    """It went to a file, so the terminal does not draw it."""


Drawn = tuple[Plot, Sequence[Note]]

"""This module plots adjusted means and average slopes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlrlang.analysis.margins.cells import ReferenceGrid, Setting, levels_of
from mlrlang.analysis.margins.inputs import name_of
from mlrlang.analysis.margins.margins import MarginRequest, Margins
from mlrlang.analysis.margins.means import adjusted_means
from mlrlang.analysis.margins.remarks import background, notes_on
from mlrlang.analysis.margins.slopes import average_slopes
from mlrlang.analysis.plots.effects import axis_of
from mlrlang.analysis.plots.marks import (
    MOST_LEVELS,
    MOST_PANELS,
    MOST_SERIES,
    Axis,
    Drawn,
    Guide,
    Intervals,
    Line,
    Mark,
    Panel,
    Plot,
)
from mlrlang.digits import percent_as_typed
from mlrlang.errors import MlrError
from mlrlang.model.model import Model
from mlrlang.syntax.nodes import Node

_STEPS = 41
"""A slope is drawn through so many values, which are few since each is averaged over all the rows."""
_DODGE = 0.08
"""The series stand so far apart, in levels, so that their intervals do not hide each other."""


def means_plot(model: Model, typed: Sequence[Node], request: MarginRequest) -> Drawn:
    """Draw the first input along the axis, a line for each value of the second, and panels for more."""
    found = adjusted_means(model, typed, request)[0]
    across, *others = found.cells.settings
    series, panels = ReferenceGrid(others[:1]), ReferenceGrid(others[1:])
    for cells, most in ((ReferenceGrid([across]), MOST_LEVELS), (series, MOST_SERIES), (panels, MOST_PANELS)):
        _require_few(cells, most)
    figures = np.array([found.table[field] for field in ("estimate", "lower", "upper")])
    response = Axis(found.scale.name, covers=figures.ravel().tolist())
    figures = figures.reshape(3, len(panels), len(series), -1)
    drawn = []
    for panel, title in enumerate(_titles(panels)):
        marks: list[Mark] = []
        for at, name in enumerate(_titles(series)):
            x = np.arange(len(across.values)) + _DODGE * (at - (len(series) - 1) / 2)
            estimate, lower, upper = figures[:, panel, at]
            marks += [Line(x, estimate, series=name), Intervals(x, estimate, lower, upper, series=name)]
        drawn.append(Panel(Axis(name_of(across.input.node), across.words), response, marks, title or ""))
    caption = (
        f"{_caption(found, 'Means')} Intervals can overlap where a difference is clear: means tests them."
    )
    plot = Plot(f"Adjusted means of {found.scale.in_words}", drawn, caption)
    return plot, list(notes_on(found))


def slopes_plot(model: Model, typed: Node, request: MarginRequest) -> Drawn:
    """Draw the slope in each level of `by`, or along a numeric `by`, which by default is the input itself."""
    found = average_slopes(model, typed, replace(request, by=request.by or typed))
    assert found.along is not None
    along = name_of(found.along)
    slope = Axis(f"Slope of {found.scale.in_words} along {along}")
    numbers = [each for each in found.cells.settings if levels_of(model, each.input) is None]
    if not numbers or request.at:
        _require_few(found.cells, MOST_LEVELS)
        estimate, lower, upper = (found.table[field] for field in ("estimate", "lower", "upper"))
        marks: list[Mark] = [
            Guide(x=0),
            Intervals(estimate, np.arange(len(estimate)), lower, upper, horizontal=True),
        ]
        panel = Panel(slope, Axis(found.cells.name, found.cells.words), marks)
    else:
        across, moments = numbers[-1].input, numbers[-1].input.profile.moments
        series = ReferenceGrid([each for each in found.cells.settings if each is not numbers[-1]])
        _require_few(series, MOST_SERIES)
        sweep = np.linspace(moments.low, moments.high, _STEPS)
        found = replace(found, cells=ReferenceGrid([Setting(across, sweep.tolist()), *series.settings]))
        curves = (found.table[field].reshape(-1, _STEPS) for field in ("estimate", "lower", "upper"))
        marks = [Guide(y=0)]
        for name, estimate, lower, upper in zip(_titles(series), *curves, strict=True):
            marks.append(Line(sweep, estimate, lower=lower, upper=upper, series=name))
        panel = Panel(axis_of(across), slope, marks)
    caption = f"{_caption(found, 'Slopes')} A slope's sign is clear where its interval leaves out zero."
    plot = Plot(f"How the slope along {along} changes with {found.cells.name}", [panel], caption)
    return plot, list(notes_on(found))


def _titles(cells: ReferenceGrid) -> list[str | None]:
    """Name each cell for a legend or a panel. With nothing set, the one cell has no name."""
    return [f"{cells.name} = {word}" for word in cells.words] if cells.settings else [None]


def _caption(found: Margins, noun: str) -> str:
    return f"{noun} with {percent_as_typed(found.level)} confidence intervals. {background(found)}".rstrip()


def _require_few(cells: ReferenceGrid, most: int) -> None:
    if len(cells) > most:
        message = f"{cells.name} has {len(cells):,} values, and this plot has room for {most} there"
        raise MlrError(
            "cannot-plot", message, "name the input with most levels first, or pick some with at=c(...)"
        )

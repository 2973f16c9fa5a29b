"""This module plots predictions beside what happened: along any time, or else one against the other."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from mlrlang.analysis.plots.cloud import clouds, extents
from mlrlang.analysis.plots.marks import Axis, Drawn, Guide, Intervals, Line, Mark, Panel, Plot, Points
from mlrlang.analysis.selection.held_out_predictions import HeldOutPredictions, held_out_predictions
from mlrlang.digits import datum_or_text
from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset, Rows
from mlrlang.expressions.order import TIME
from mlrlang.model.model import Model
from mlrlang.model.prediction.baseline import passing_rows, reads_own_past, response_everywhere
from mlrlang.model.prediction.forecast import Forecast
from mlrlang.model.prediction.future import earliest_name
from mlrlang.model.prediction.new_rows import conformed
from mlrlang.model.prediction.units import response_transform
from mlrlang.result import Cells, Note, Result
from mlrlang.syntax import unparse
from mlrlang.wording import counted

_MOST_GROUPS = 6
_LEAST_IN_A_BIN = 15
"""A share of yeses among fewer rows would be mostly noise."""
_MOST_TIMES = 2_000
"""Past so many, neighbouring times are drawn as their mean."""
_LEAST_HISTORY, _HISTORY_A_STEP = 60, 4
"""At least so many of the last times stand before a forecast, and so many for each of its steps."""


def predictions_plot(
    model: Model, current: Dataset | None, last: Forecast | tuple[Rows, Result] | str | None
) -> Drawn:
    """Draw a model's `last` prediction, or the held-out rows of that role; by default, those of validate."""
    if isinstance(last, Forecast):
        return forecast_plot(model, last)
    if isinstance(last, tuple):
        return new_rows_plot(model, *last)
    return held_out_plot(model, held_out_predictions(model, current, last or "test"))


def held_out_plot(model: Model, held: HeldOutPredictions) -> Drawn:
    """Draw the predictions for rows that the model did not see."""
    transform, units = response_transform(model), held.holdout
    name = unparse(transform.inner) if transform else str(model.formula.response)
    title = f"{name}, actual and predicted: {held.description}"
    if units.kind != "time" or units.codes is None:
        return _against_actual(title, name, held.actual, held.fit), []
    rows = passing_rows(model, "plot predictions")
    times = units.codes + 1.0 if units.timeline is None else units.timeline.times[units.codes]
    times[units.codes < 0] = np.nan
    actual = response_everywhere(model, rows, transform)
    figures = [held.fit, *(held.interval or ())]
    groups = rows.index.groups if rows.index is not None else None
    key = rows.index.group if rows.index is not None else None
    codes = np.zeros(len(times), int) if groups is None else groups.codes
    chosen = np.unique(codes[held.positions][codes[held.positions] >= 0])
    axis = Axis(units.by or "row", kind="date" if units.timeline and units.timeline.is_date else "number")
    panels, averaged = [], False
    for code in chosen[:_MOST_GROUPS].tolist():
        own = codes[held.positions] == code
        past = _series(times[codes == code], [actual[codes == code]])
        later = _series(times[held.positions][own], [each[own] for each in figures])
        averaged |= past.is_averaged
        group = f"{unparse(key)} {groups.levels[code]}" if groups and key else ""
        panels.append(_along_time(axis, name, past, later, group))
    caption = "From the dashed line on, the model was fitted to earlier rows only."
    if reads_own_past(model):
        caption += " Each prediction is one step ahead."
    return Plot(title, panels, _captioned(caption, bool(held.interval), averaged)), _more_groups(len(chosen))


def forecast_plot(model: Model, found: Forecast) -> Drawn:
    """Draw a forecast after the last of the values that it follows, if the model still has them."""
    future, cells = found.future, found.result.tables["predictions"].columns
    name = found.result.facts["predicted"]
    time, keys = future.index.get(TIME), [hidden for hidden in future.index if hidden != TIME]
    names = [field for field in cells if field != "row"]
    axis = Axis(names[len(keys)], kind="date" if time and time.kind == "date" else "number")
    figures = _with_interval(cells)
    history = _history(model, keys, name) if model.training else None
    panels = []
    for start in range(0, min(future.groups, _MOST_GROUPS) * future.steps, future.steps):
        own = slice(start, start + future.steps)
        key = [future.index[hidden].take([start]).cells()[0] for hidden in keys]
        later = _series(time.values[own] if time else future.step[own] + 1.0, [each[own] for each in figures])
        past = _Series(np.empty(0), [np.empty(0)])
        if history:
            past = history(key, max(_LEAST_HISTORY, _HISTORY_A_STEP * future.steps))
        title = ", ".join(f"{field} {datum_or_text(cell)}" for field, cell in zip(names, key, strict=False))
        panels.append(_along_time(axis, name, past, later, title))
    title = f"{name}: the next {counted(future.steps, 'step')}"
    return Plot(title, panels, _captioned("", len(figures) > 1, False)), _more_groups(future.groups)


def _history(model: Model, keys: Sequence[str], name: str) -> Callable[[Sequence[Any], int], _Series]:
    """Return a function from a group's key and a count to so many of the group's last values.

    Without a time, their places count up to 0.
    """
    rows = passing_rows(model, "plot predictions")
    assert rows.index is not None
    transform = response_transform(model) if name != model.formula.response else None
    positions, timeline = rows.index.ordered(rows), rows.index.timeline
    actual = response_everywhere(model, rows, transform)
    block = rows.index.rows.gather(keys)
    cells = [block.columns[key].cells() for key in keys]

    def last(key: Sequence[Any], count: int) -> _Series:
        matches = np.zeros(len(actual), bool)
        matches[block.rows] = np.logical_and.reduce(
            [own == cell for own, cell in zip(cells, key, strict=True)]
        )
        own = positions[matches[positions]]
        if timeline is None:
            return _series(np.arange(1.0 - len(own), 1)[-count:], [actual[own][-count:]])
        own = own[timeline.ranks[own] > timeline.ranks[own].max(initial=0) - count]
        return _series(timeline.times[timeline.ranks[own]], [actual[own]])

    return last


def new_rows_plot(model: Model, given: Rows, result: Result) -> Drawn:
    """Draw the predictions for a file, a table or typed values, against any actual values."""
    grid, title = result.tables["predictions"], str(result.title)
    if grid.stream:
        message = "these predictions were read in blocks, and are too many to draw"
        raise MlrError("needs-memory", message, "predict a part of them, or plot after a split")
    cells, name = grid.columns, result.facts["predicted"]
    new = conformed(model, given, numbered=True)
    if new.has_time and len(np.unique((time := new.rows.gather([TIME]).columns[TIME]).values)) > 1:
        later = _series(time.values, _with_interval(cells))
        past = _series(time.values, [cells.get("actual", np.full(len(time.values), np.nan))])
        axis = Axis(
            earliest_name(model.recipe.steps, TIME)[0], kind="date" if time.kind == "date" else "number"
        )
        caption = _captioned("", len(later.figures) > 1, later.is_averaged)
        return Plot(title, [_along_time(axis, name, past, later, "")], caption), []
    if "actual" in cells:
        return _against_actual(f"{name}, actual and predicted", name, cells["actual"], cells["fit"]), []
    rows = cells["row"].astype(float)
    marks: list[Mark] = [Intervals(rows, cells["fit"], cells["lower"], cells["upper"])]
    if len(rows) > _LEAST_HISTORY or np.isnan(cells["lower"]).all():
        marks = _cloud(rows, cells["fit"])
    return Plot(title, [Panel(Axis("row", kind="whole", covers=(0, len(rows) + 1)), Axis(name), marks)]), []


@dataclass(frozen=True, eq=False)
class _Series:
    """A `_Series` holds some figures at distinct times, in order."""

    times: np.ndarray
    figures: Sequence[np.ndarray]
    is_averaged: bool = False


def _series(times: np.ndarray, figures: Sequence[np.ndarray]) -> _Series:
    """Put some figures in the order of time, with their means where several rows share one."""
    known = np.isfinite(times) & np.isfinite(figures[0])
    distinct, places = np.unique(times[known], return_inverse=True)
    places //= ceil(max(len(distinct), 1) / _MOST_TIMES)
    counts = np.bincount(places)
    times, *means = (np.bincount(places, each[known]) / counts for each in (times, *figures))
    return _Series(times, means, len(counts) < len(places))


def _along_time(axis: Axis, name: str, past: _Series, later: _Series, title: str) -> Panel:
    """Draw the `later` predictions, and the actual values of the `past`, against time."""
    fit, *interval = later.figures
    lower, upper = interval or (None, None)
    marks: list[Mark]
    if len(fit) != 1:
        marks = [Line(later.times, fit, "model", lower, upper, series="predicted")]
    elif interval:
        marks = [Intervals(later.times, fit, interval[0], interval[1])]
    else:
        marks = [Points(later.times, fit, "model")]
    if len(past.times):
        marks += [
            Line(past.times, past.figures[0], "data", series="actual"),
            *(Guide(x=time) for time in later.times[:1]),
        ]
    return Panel(axis, Axis(name), marks, title)


def _against_actual(title: str, name: str, actual: np.ndarray, fit: np.ndarray) -> Plot:
    known = np.isfinite(actual) & np.isfinite(fit)
    if not known.any():
        raise MlrError(
            "no-rows", "no row has both a prediction and an actual value", "see the notes of predict"
        )
    if np.isin(actual[known], (0, 1)).all() and known.sum() >= 2 * _LEAST_IN_A_BIN:
        return _calibration(title, name, actual[known], fit[known])
    ends = np.array([fit[known].min(), fit[known].max()])
    panel = Panel(
        Axis(f"predicted {name}"), Axis(f"actual {name}"), [*_cloud(fit, actual), Line(ends, ends, "guide")]
    )
    return Plot(title, [panel], "Exact predictions would lie on the line.")


def _calibration(title: str, name: str, actual: np.ndarray, fit: np.ndarray) -> Plot:
    """Draw rows with like predictions as their share of yeses, since yes and no would make two bands."""
    bins = np.array_split(np.argsort(fit, kind="stable"), min(10, len(fit) // _LEAST_IN_A_BIN))
    chances, shares = (np.array([values[rows].mean() for rows in bins]) for values in (fit, actual))
    ends = chances[[0, -1]]
    marks: list[Mark] = [Line(ends, ends, "guide"), Line(chances, shares, "data"), Points(chances, shares)]
    caption = f"Each dot is about {len(bins[0]):,} rows. Chances that are right lie near the dashed line."
    return Plot(title, [Panel(Axis(f"predicted chance of {name}"), Axis("actual share"), marks)], caption)


def _with_interval(cells: Cells) -> list[np.ndarray]:
    """Return the predictions, with the ends of their interval if they have one."""
    if np.isnan(cells["lower"]).all():
        return [cells["fit"]]
    return [cells["fit"], cells["lower"], cells["upper"]]


def _cloud(x: np.ndarray, y: np.ndarray) -> list[Mark]:
    def scan(task: Callable[[Sequence[np.ndarray]], Any]) -> Iterator[Any]:
        return iter([task([x, y])])

    return list(clouds(scan, extents(scan), [(0, 1)])[0].marks)


def _captioned(caption: str, has_band: bool, averaged: bool) -> str:
    sentences = [caption] if caption else []
    if has_band:
        sentences.append("The band is the prediction interval for one new row.")
    if averaged:
        sentences.append("Rows that share a time, or lie close in it, are drawn as their mean.")
    return " ".join(sentences)


def _more_groups(count: int) -> list[Note]:
    if count <= _MOST_GROUPS:
        return []
    return [Note("many-panels", f"The first {_MOST_GROUPS} of {counted(count, 'group')} are drawn.")]

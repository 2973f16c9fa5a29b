"""The geometry that plots share in the terminal and in files: ranges, labelled ticks and lines."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from mlrlang.analysis.plots.marks import Axis, Bars, Intervals, Line, Panel
from mlrlang.render.terminal import cells, shortened, visible

Limits = tuple[float, float]


def limits(panel: Panel) -> tuple[Limits, Limits]:
    """Finds a panel's ranges, left to right and bottom to top, with a margin."""
    xs: list[object] = []
    ys: list[object] = []
    for mark in panel.marks:
        xs.append(mark.x)
        ys.append(mark.y)
        if isinstance(mark, Intervals) and mark.horizontal:
            xs += [mark.lower, mark.upper]
        elif isinstance(mark, Line | Intervals):
            ys += [mark.lower, mark.upper]
    bottom, top = _span(ys, panel.y)
    if any(isinstance(mark, Bars) for mark in panel.marks):
        bottom = 0.0
    return _span(xs, panel.x), (top, bottom) if panel.y.levels else (bottom, top)


def _span(arrays: list[object], axis: Axis) -> Limits:
    if axis.levels:
        return -0.5, len(axis.levels) - 0.5
    values = np.concatenate([np.asarray(array, dtype=float).ravel() for array in [*arrays, axis.covers]])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    size = max(abs(low), abs(high))
    margin = 0.04 * (high - low) if high - low > 1e-12 * size else 0.1 * size or 1.0
    margin = max(margin, 1e-320)  # Any less, and the step between ticks would round to 0.
    return low - margin, high + margin


def ticks(axis: Axis, span: Limits, most: int, letters: int = 30) -> tuple[list[float], list[str]]:
    """Places and labels about `most` ticks: round numbers, or levels cut to `letters`."""
    most = max(most, 2)
    if axis.levels:
        picked = range(0, len(axis.levels), math.ceil(len(axis.levels) / most))
        return list(map(float, picked)), [shortened(visible(axis.levels[at]), letters) for at in picked]
    low, high = span
    if axis.kind == "date" and high - low > 2:
        return _date_ticks(low, high, most)
    power = 10.0 ** math.floor(math.log10((high - low) / (most + 1)))
    steps = [power * size for size in (1, 2, 5, 10, 20) if axis.kind == "number" or power * size >= 1] or [
        1.0
    ]
    runs = [range(math.ceil(low / step), math.floor(high / step) + 1) for step in steps]
    choice = next((at for at, run in enumerate(runs) if len(run) <= most), len(runs) - 1)
    if choice > 0 and len(runs[choice]) < 2:
        choice -= 1
    places = [count * steps[choice] for count in runs[choice]]
    if axis.kind == "date":
        return places, [str(np.datetime64(int(day), "D")) for day in places]
    return places, number_labels(places, steps[choice])


def ticks_across(axis: Axis, span: Limits, letters: int) -> tuple[list[float], list[str]]:
    """Places as many ticks along an axis of so many letters as leave their labels apart."""
    for most in range(min(max(letters // 6, 2), len(axis.levels) or 9), 1, -1):
        places, labels = ticks(axis, span, most, max(letters // most - 1, 3))
        gap = (places[1] - places[0]) / (span[1] - span[0]) * letters if len(places) > 1 else letters
        if max(map(cells, labels), default=0) + (0 if axis.levels else 2) < gap:
            return places, labels
    return ticks(axis, span, 2, max(letters // 2 - 1, 3))


def spaced(
    middles: Sequence[float], widths: Sequence[float], low: float, high: float, gap: float
) -> Iterator[tuple[int, float]]:
    """Yields the labels that have room, each with its start: about its tick, and from `low` to `high`."""
    for at, (middle, width) in enumerate(zip(middles, widths, strict=True)):
        start = min(middle - width / 2, high - width)
        if start >= low or not at:
            yield at, max(start, low)
            low = max(start, low) + width + gap


def number_labels(places: list[float], step: float) -> list[str]:
    """Writes ticks that are `step` apart, with the digits that tell them apart and k, M or B for zeros."""
    size = max(map(abs, [*places, step]))
    power = math.floor(math.log10(step) + 1e-9)
    if size >= 1e12 or size < 1e-4:
        digits = max(0, math.floor(math.log10(size) + 1e-9) - power)
        return [f"{place:.{digits}e}" if place else "0" for place in places]
    for unit, suffix in ((9, "B"), (6, "M"), (3, "k")):
        if size >= max(10**unit, 10_000) and power >= unit - 1:
            return [f"{place / 10**unit:g}{suffix}" if place else "0" for place in places]
    return [f"{place:z{',' if size >= 10_000 else ''}.{max(0, -power)}f}" for place in places]


def _date_ticks(low: float, high: float, most: int) -> tuple[list[float], list[str]]:
    first, last = np.datetime64(math.ceil(low), "D"), np.datetime64(math.floor(high), "D")
    for unit in ("Y", "M", "D"):
        kind = f"datetime64[{unit}]"
        starts = np.arange(first.astype(kind).astype(int), last.astype(kind).astype(int) + 1).astype(kind)
        starts = starts[starts >= first]
        if len(starts) >= 3:
            break
    starts = starts[:: math.ceil(len(starts) / most)]
    return starts.astype("datetime64[D]").astype(float).tolist(), list(map(str, starts))


def series_of(panel: Panel) -> list[str]:
    """Lists the names in a panel's legend, in the order of their colours."""
    return list(dict.fromkeys(name for mark in panel.marks if (name := getattr(mark, "series", None))))


def series_tones(panel: Panel) -> dict[str, str]:
    """Finds each series' tone, if tones alone tell them apart as they do actual and predicted."""
    tones = {
        name: getattr(mark, "tone", "") for mark in panel.marks if (name := getattr(mark, "series", None))
    }
    return tones if 1 < len(tones) == len(set(tones.values())) else {}


def unbroken(*arrays: np.ndarray) -> list[np.ndarray]:
    """Finds the stretches of two or more points that are all finite. Each has a row for each array."""
    table = np.array(arrays)
    known = np.concatenate([[False], np.isfinite(table).all(axis=0), [False]])
    ends = np.flatnonzero(known[1:] != known[:-1]).reshape(-1, 2)
    return [table[:, start:stop] for start, stop in ends if stop - start > 1]


def along(x: np.ndarray, y: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Finds points at most `step` apart on the line through these, and how far along it each is."""
    reached = np.concatenate([[0], np.hypot(x[1:] - x[:-1], y[1:] - y[:-1]).cumsum()])
    distance = np.linspace(0, reached[-1], math.ceil(reached[-1] / step) + 1)
    return np.interp(distance, reached, x), np.interp(distance, reached, y), distance

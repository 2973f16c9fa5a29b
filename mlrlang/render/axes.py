"""This module finds what a plot has both in the terminal and in files: its ranges and its series."""

from __future__ import annotations

import numpy as np

from mlrlang.analysis.plots.marks import Axis, Bars, Intervals, Line, Panel

Limits = tuple[float, float]


def limits(panel: Panel) -> tuple[Limits, Limits]:
    """Find a panel's ranges, left to right and bottom to top, with a margin."""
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


def series_of(panel: Panel) -> list[str]:
    """List the names in a panel's legend, in the order of their colours."""
    return list(dict.fromkeys(name for mark in panel.marks if (name := getattr(mark, "series", None))))


def series_tones(panel: Panel) -> dict[str, str]:
    """Find each series' tone, if tones alone tell them apart as they do actual and predicted."""
    tones = {
        name: getattr(mark, "tone", "") for mark in panel.marks if (name := getattr(mark, "series", None))
    }
    return tones if 1 < len(tones) == len(set(tones.values())) else {}

"""This module places and labels the ticks of a plot in the terminal. In files, matplotlib places them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from mlrlang.analysis.plots.marks import Axis
from mlrlang.digits import tick_labels
from mlrlang.render.axes import Limits
from mlrlang.render.terminal import cells, shortened, visible


def ticks(axis: Axis, span: Limits, most: int, letters: int = 30) -> tuple[list[float], list[str]]:
    """Place and label about `most` ticks: round numbers, or levels cut to `letters`."""
    most = max(most, 2)
    if axis.levels:
        picked = range(0, len(axis.levels), math.ceil(len(axis.levels) / most))
        return list(map(float, picked)), [shortened(visible(axis.levels[at]), letters) for at in picked]
    low, high = span
    if axis.kind == "date" and high - low > 2:
        return _date_ticks(low, high, most)
    power = 10.0 ** math.floor(math.log10((high - low) / (most + 1)))
    steps = [power * size for size in (1, 2, 5, 10, 20)]
    if axis.kind != "number":  # Whole numbers and days have no ticks between them.
        steps = [step for step in steps if step >= 1] or [1.0]
    runs = [range(math.ceil(low / step), math.floor(high / step) + 1) for step in steps]
    choice = next((at for at, run in enumerate(runs) if len(run) <= most), len(runs) - 1)
    if choice > 0 and len(runs[choice]) < 2:
        choice -= 1
    places = [count * steps[choice] for count in runs[choice]]
    if axis.kind == "date":
        return places, [str(np.datetime64(int(day), "D")) for day in places]
    return places, tick_labels(places, steps[choice])


def ticks_across(axis: Axis, span: Limits, letters: int) -> tuple[list[float], list[str]]:
    """Place as many ticks along an axis of so many letters as leave their labels apart."""
    for most in range(min(max(letters // 6, 2), len(axis.levels) or 9), 1, -1):
        places, labels = ticks(axis, span, most, max(letters // most - 1, 3))
        gap = (places[1] - places[0]) / (span[1] - span[0]) * letters if len(places) > 1 else letters
        if max(map(cells, labels), default=0) + (0 if axis.levels else 2) < gap:
            return places, labels
    return ticks(axis, span, 2, max(letters // 2 - 1, 3))


def spaced(
    middles: Sequence[float], widths: Sequence[float], low: float, high: float, gap: float
) -> Iterator[tuple[int, float]]:
    """Yield the labels that have room, each with its start: about its tick, and from `low` to `high`."""
    for at, (middle, width) in enumerate(zip(middles, widths, strict=True)):
        start = min(middle - width / 2, high - width)
        if start >= low or not at:
            yield at, max(start, low)
            low = max(start, low) + width + gap


def _date_ticks(low: float, high: float, most: int) -> tuple[list[float], list[str]]:
    """Place ticks at the starts of years, months or days, whichever is the longest that gives three."""
    first, last = np.datetime64(math.ceil(low), "D"), np.datetime64(math.floor(high), "D")
    for unit in ("Y", "M", "D"):
        kind = f"datetime64[{unit}]"
        starts = np.arange(first.astype(kind).astype(int), last.astype(kind).astype(int) + 1).astype(kind)
        starts = starts[starts >= first]
        if len(starts) >= 3:
            break
    starts = starts[:: math.ceil(len(starts) / most)]
    return starts.astype("datetime64[D]").astype(float).tolist(), list(map(str, starts))

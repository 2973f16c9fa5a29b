"""This module picks which of a factor's many levels a sentence should name."""

from __future__ import annotations

from itertools import zip_longest

import numpy as np

from mlrlang.analysis.explain.scales import InputScale
from mlrlang.expressions.values import read_number
from mlrlang.syntax.nodes import Call

_MOST_ORDERED = 400
"""More numbered levels than this are taken for ids, whose order means nothing."""
_RARE = 0.2
"""A level with under this share of the median level's rows stands out mostly by chance."""
_PROMINENT = 0.1
"""A peak that rises less than this share of the whole range above its surroundings is a wiggle."""


def notable(scale: InputScale, heights: np.ndarray, reference: int, most: int) -> list[int]:
    """Pick at most so many levels besides the reference, given the `heights` of all that occur.

    Levels in an order, such as hours, give their peaks and troughs, and others their highest and lowest.
    Evenly spaced levels, or the commonest, fill the places that are left.
    """
    levels = scale.profile.present
    known = np.flatnonzero(np.isfinite(heights))
    if _is_ordered(scale):
        highs, lows = (known[_peaks(sign * heights[known])] for sign in (1, -1))
        rest = levels[np.linspace(len(levels) - 1, 0, most + 1).round().astype(int)]
    else:
        counts = np.asarray(scale.profile.counts)[levels]
        known = known[counts[known] >= _RARE * np.median(counts)]
        rising = known[np.argsort(heights[known], kind="stable")]
        highs, lows = rising[::-1][: most // 3], rising[: most // 3]
        rest = scale.profile.commonest(most + 1)
    extremes = [int(levels[at]) for pair in zip_longest(highs, lows) for at in pair if at is not None]
    chosen = dict.fromkeys([*extremes, *rest.tolist()])
    return sorted([level for level in chosen if level != reference][:most])


def _is_ordered(scale: InputScale) -> bool:
    """Say whether a factor's levels are the intervals of cut(), or rising numbers."""
    if len(scale.profile.present) > _MOST_ORDERED:
        return False
    if isinstance(scale.node, Call) and scale.node.function == "cut":
        return True
    numbers = np.array([read_number(scale.profile.levels[code]) for code in scale.profile.present])
    return bool((np.diff(numbers) > 0).all())


def _peaks(heights: np.ndarray) -> np.ndarray:
    """Return the summit, and then the other peaks by how far one must descend from each to get higher."""
    prominences = np.full(len(heights), np.inf)
    for at, height in enumerate(heights):
        if at != heights.argmax():
            for side, higher in ((heights[at::-1], np.greater_equal), (heights[at:], np.greater)):
                passes = np.flatnonzero(higher(side[1:], height))
                valley = side[: passes[0] + 1] if len(passes) else side
                prominences[at] = min(prominences[at], height - valley.min())
    order = np.argsort(-prominences, kind="stable")
    return order[prominences[order] > _PROMINENT * np.ptp(heights)] if len(heights) else order

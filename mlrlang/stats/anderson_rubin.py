"""This module finds the Anderson-Rubin confidence set, which holds however weak the instruments are."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

import numpy as np

_ANGLES = 4_001
"""The set is first looked for on a grid of so many points. Bisection then finds each end to the last bit."""
_HALVINGS = 60


def accepted(
    at_zero: np.ndarray, slope: np.ndarray, covariances: Sequence[np.ndarray], critical_f: float
) -> list[tuple[float, float]]:
    """Return the intervals of t in which Wald's F test accepts that `at_zero` - t `slope` is zero.

    The `covariances` are those of `at_zero`, of `slope` and of their sum. The line is searched as the angle
    of (1, t), which takes in both infinities. t should be scaled so that the set is about 1 wide.
    """
    first, second, both = covariances
    mixed = both - first - second

    def inside(angles: np.ndarray) -> np.ndarray:
        cos, sin = np.cos(angles)[:, None, None], np.sin(angles)[:, None, None]
        distance = cos * at_zero[:, None] - sin * slope[:, None]
        covariance = cos**2 * first - cos * sin * mixed + sin**2 * second
        return (distance * np.linalg.solve(covariance, distance)).mean(axis=(1, 2)) <= critical_f

    angles = np.linspace(-np.pi / 2, np.pi / 2, _ANGLES)
    holds = np.concatenate([inside(part) for part in np.array_split(angles, len(slope))])
    changes = np.flatnonzero(np.diff(holds))
    low, high = angles[changes], angles[changes + 1]
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        as_low = inside(middle) == holds[changes]
        low, high = np.where(as_low, middle, low), np.where(as_low, high, middle)
    ends = [-inf, *np.tan(low).tolist(), inf]
    first_end = 0 if holds[0] else 1
    return list(zip(ends[first_end::2], ends[first_end + 1 :: 2], strict=False))

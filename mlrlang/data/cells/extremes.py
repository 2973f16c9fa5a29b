"""This module finds numbers such as -200 or 9999 that may stand for missing values, far from the rest."""

from __future__ import annotations

from collections import Counter
from math import inf
from typing import NamedTuple

import numpy as np

_REPDIGITS = [int(digit * width) for digit in "789" for width in range(2, 11)]
_NINES = [10**width - less for width in range(2, 11) for less in (1, 2, 3)]
_FRACTIONS = [float(f"{'9' * width}.{'9' * decimals}") for width in range(1, 7) for decimals in (1, 2, 3)]
_ROUND = [digit * 10**zeros for digit in range(1, 10) for zeros in range(2, 7)]
_USUAL_CODES = frozenset(
    [
        *(sign * code for sign in (1, -1) for code in (*_REPDIGITS, *_NINES, *_FRACTIONS) if code > 10),
        *(-code for code in (7, 8, 9, 9.9, 9.99, 9.999, 32_767, 32_768, *_ROUND)),
    ]
)
"""These are the numbers that surveys and instruments write for missing, such as 88, 998, 99.9 and -200."""


class Extremes(NamedTuple):
    """`Extremes` are the usual codes at either end of a column's numbers, and the range of the others."""

    codes: tuple[tuple[float, int], ...] = ()
    """These are the codes with their counts."""
    low: float = inf
    high: float = -inf

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None = None) -> Extremes:
        """Find the extremes of one block, in which each value occurs `weights` times."""
        codes: list[tuple[float, int]] = []
        while True:  # Peel codes off the two ends, until both are ordinary numbers.
            low = float(np.fmin.reduce(values, initial=inf))
            high = float(np.fmax.reduce(values, initial=-inf))
            if low not in _USUAL_CODES and high not in _USUAL_CODES:
                return cls(tuple(codes), low, high)
            code = low if low in _USUAL_CODES else high
            here = values == code
            codes.append((code, int(np.count_nonzero(here) if weights is None else weights[here].sum())))
            values = np.where(here, np.nan, values)

    def plus(self, other: Extremes) -> Extremes:
        """Return the extremes of the numbers of both."""
        codes = self.codes
        if other.codes:
            codes = tuple((Counter(dict(codes)) + Counter(dict(other.codes))).items())
        return Extremes(codes, min(self.low, other.low), max(self.high, other.high))

    def suspects(self) -> dict[float, int]:
        """Return the codes that are repeated far from all the other numbers, with their counts."""
        return {
            code: count
            for code, count in sorted(self.codes)
            if count > 1 and self.low < self.high and lies_far_outside(code, self.low, self.high)
        }


def lies_far_outside(value: float, low: float, high: float) -> bool:
    """Tell whether a value is further from a range than that is wide, or well below one with no negatives."""
    distance = max(low - value, value - high)
    return distance > high - low or (value < 0 <= low and distance > (high - low) / 10)

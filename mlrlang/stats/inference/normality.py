"""This module makes the Shapiro-Wilk and Jarque-Bera tests of normality.

SciPy has both, but in a module that takes half a second to import.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import asin, exp, log, nan, pi, sqrt

import numpy as np

from mlrlang.stats.special import special

SHAPIRO_ROWS = 5_000
"""Royston's approximation was fitted for at most so many values."""


@dataclass(frozen=True)
class ShapeMoments:
    """`ShapeMoments` are the skewness and the excess kurtosis of some values."""

    skewness: float = nan
    kurtosis: float = nan
    """This is the excess over the normal distribution's 3."""

    @staticmethod
    def sums(values: np.ndarray) -> np.ndarray:
        """Return the count of some values and the sums of their first four powers, which add over blocks."""
        squares = values * values
        return np.array([len(values), values.sum(), squares.sum(), squares @ values, squares @ squares])

    @classmethod
    def of(cls, sums: np.ndarray) -> ShapeMoments:
        """Find them from the `sums` of values whose mean is not far from zero.

        They are NaN for a constant.
        """
        mean, second, third, fourth = (sums[1:] / sums[0]).tolist()
        variance = second - mean**2
        if not variance > 1e-6 * second:
            return cls()
        skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
        return cls(
            skewness, (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
        )


def jarque_bera(shape: ShapeMoments, n: int) -> tuple[float, float]:
    """Return the Jarque-Bera statistic and its p-value."""
    statistic = n / 6 * (shape.skewness**2 + shape.kurtosis**2 / 4)
    return statistic, exp(-statistic / 2)


def shapiro_wilk(values: np.ndarray) -> tuple[float, float]:
    """Return W and its p-value for 3 to 5,000 values, by Royston's algorithm AS R94."""
    n = len(values)
    ordered = np.sort(values - values.mean())
    ordered /= np.linalg.norm(ordered)
    weights = _weights(n)
    misfit = ordered - (weights @ ordered) * weights
    shortfall = float(misfit @ misfit)
    w = 1 - shortfall
    if n == 3:
        return w, max(6 / pi * (asin(sqrt(w)) - pi / 3), 0.0)
    if not shortfall:
        return w, 1.0
    if n <= 11:
        if log(shortfall) >= (ceiling := 0.459 * n - 2.273):
            return w, 0.0
        normalised = -log(ceiling - log(shortfall))
        mean = np.polyval([-0.0006714, 0.025054, -0.39978, 0.544], n)
        log_sd = np.polyval([-0.0020322, 0.062767, -0.77857, 1.3822], n)
    else:
        normalised = log(shortfall)
        mean = np.polyval([0.0038915, -0.083751, -0.31082, -1.5861], log(n))
        log_sd = np.polyval([0.0030302, -0.082676, -0.4803], log(n))
    return w, float(special("ndtr")((mean - normalised) / exp(log_sd)))


def _weights(n: int) -> np.ndarray:
    """Return Blom's normal scores at unit length, with the outermost one or two on each side corrected."""
    scores = special("ndtri")((np.arange(1, n + 1) - 0.375) / (n + 0.25))
    scores /= np.linalg.norm(scores)
    if n == 3:
        return scores
    corrections = [
        [-3.582633, 5.682633, -1.752461, -0.293762, 0.042981, 0],
        [-2.706056, 4.434685, -2.07119, -0.147981, 0.221157, 0],
    ][-1 if n <= 5 else 0 :]
    count = len(corrections)
    ends = scores[-count:] + [np.polyval(each, n**-0.5) for each in corrections]
    middle = scores[count:-count] * sqrt((1 - 2 * ends @ ends) / (1 - 2 * scores[-count:] @ scores[-count:]))
    return np.concatenate([-ends[::-1], middle, ends])

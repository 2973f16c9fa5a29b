"""This module maximises the profile likelihood of Box and Cox's power of the response."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import nan

import numpy as np

from mlrlang import progress
from mlrlang.stats.covariance import Covariance
from mlrlang.stats.matrix import Matrix, Scan

WIDEST = 4.0
"""Powers are sought from minus this to this."""
_ROUNDS, _NEW_POINTS = 5, 6
"""Each round puts new points around the maximum and the interval's ends, which come out to about 1e-4."""

LogLikelihood = Callable[[np.ndarray], np.ndarray]
"""It takes some powers, and returns the profile log-likelihood of each."""


@dataclass(frozen=True)
class PowerEstimate:
    """A `PowerEstimate` is the likeliest power and its interval. An end beyond the powers tried is NaN."""

    estimate: float
    lower: float
    upper: float


def profile(scan: Scan, inverse: Covariance, n: int) -> LogLikelihood:
    """Return the profile log-likelihood for a positive response, as MASS::boxcox defines it.

    `inverse` is the fit's (X'WX)^-1. Each call of the result takes two passes, however many powers it is
    given.
    """
    centre = sum(scan(lambda matrix, _: float(np.log(matrix.dense[-1]).sum()))) / n

    def transformed(matrix: Matrix, powers: np.ndarray) -> tuple[Matrix, np.ndarray]:
        logs = np.log(matrix.dense[-1]) - centre
        scales = np.where(powers == 0, 1e-100, powers)[:, None]  # The limit at 0 is the logarithm.
        values = np.expm1(np.minimum(scales * logs, 300)) / scales
        return matrix.without_response().shifted(inverse.shift), values

    def at(powers: np.ndarray) -> np.ndarray:
        def products(matrix: Matrix, weights: np.ndarray | None) -> np.ndarray:
            design, values = transformed(matrix, powers)
            return design.sums(values if weights is None else values * weights)

        slopes = np.array([inverse.solve(row) for row in np.asarray(sum(scan(products)))])

        def squares(matrix: Matrix, weights: np.ndarray | None) -> np.ndarray:
            design, values = transformed(matrix, powers)
            residuals = values - design.combine(slopes)
            return np.einsum("ij,ij->i", residuals, residuals if weights is None else residuals * weights)

        return -n / 2 * np.log(np.maximum(sum(scan(squares)), 1e-300))

    return at


def likeliest(at: LogLikelihood, drop: float) -> PowerEstimate:
    """Find the maximum, and where the profile has fallen by `drop`. A round of powers shares its passes."""
    powers = np.linspace(-WIDEST, WIDEST, 17)
    heights = at(powers)
    for done in range(_ROUNDS):
        progress.report("Trying powers", done / _ROUNDS)
        best, (below, above) = int(heights.argmax()), _crossings(heights, drop)
        brackets = {(best - 1, best + 1), (below, below + 1), (above - 1, above)}
        ends = [powers[np.clip(bracket, 0, len(powers) - 1)] for bracket in brackets]
        new = np.setdiff1d([np.linspace(low, high, _NEW_POINTS + 2) for low, high in ends], powers)
        order = np.argsort(powers := np.append(powers, new))
        powers, heights = powers[order], np.append(heights, at(new))[order]

    best, (below, above) = int(heights.argmax()), _crossings(heights, drop)
    estimate, floor = powers[best], heights[best] - drop
    if 0 < best < len(powers) - 1:  # The top of the parabola through the best three.
        middles = (powers[best - 1 : best + 1] + powers[best : best + 2]) / 2
        rises = np.diff(heights[best - 1 : best + 2]) / np.diff(powers[best - 1 : best + 2])
        estimate = np.interp(0, -rises, middles)
    lower = np.interp(floor, heights[below : below + 2], powers[below : below + 2]) if below >= 0 else nan
    upper = nan
    if above < len(powers):
        upper = np.interp(-floor, -heights[above - 1 : above + 1], powers[above - 1 : above + 1])
    return PowerEstimate(float(estimate), float(lower), float(upper))


def _crossings(heights: np.ndarray, drop: float) -> tuple[int, int]:
    """Return the positions just below and above the powers that are within `drop` of the best."""
    inside = np.flatnonzero(heights >= heights.max() - drop)
    return int(inside[0]) - 1, int(inside[-1]) + 1

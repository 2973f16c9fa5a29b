"""This module computes regression quantiles, by Portnoy and Koenker's interior-point method.

Only the signs of most residuals matter. So a long table is solved on the rows near a sample's fit, with those
above and those below each summed into one row. The answer stands once every row's side is confirmed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from mlrlang import progress
from mlrlang.parallel import added, ordered_map
from mlrlang.stats.convergence import NotConverged
from mlrlang.stats.resistant.orthonormal import Orthonormal, RowBlock, joined

_MOST_STEPS, _MOST_REPAIRS = 500, 5
"""The interior-point method takes at most so many steps, and the near rows are widened so many times."""
_TO_BOUNDARY = 0.9995
"""A step goes at most this share of the way to the boundary, so that the point stays inside."""
_GAP, ZERO = 1e-13, 1e-8
"""In units of an ordinary residual, these are the mean duality gap at which to stop, and what counts as 0."""
_FINEST = 1e-5
"""Residuals are not resolved more finely than as if they were this share of the response."""
_WHOLE_BELOW = 5_000
"""Fewer rows than this are solved as they are."""
_SMALLEST_SPREAD = float(np.sqrt(np.finfo(float).eps))


@dataclass(frozen=True, eq=False)
class QuantileSolution:
    """A `QuantileSolution` holds coefficients of Q that minimise the check loss, and says if no others do."""

    coefficients: np.ndarray
    unique: bool
    unit: float
    """This is the size of an ordinary residual."""


def bandwidth(tau: float, n: int) -> float:
    """Return Hall and Sheather's distance to the two quantiles whose fits give the density of the errors."""
    normal = NormalDist()
    z = normal.inv_cdf(tau)
    h = (normal.inv_cdf(0.975) ** 2 * 1.5 * normal.pdf(z) ** 2 / (2 * z**2 + 1) / n) ** (1 / 3)
    while tau - h <= 0 or tau + h >= 1:
        h /= 2
    return h


def densities(spreads: np.ndarray, h: float, unit: float) -> np.ndarray:
    """Return the density of each row's error at its quantile, from the gap between the fits `h` either side.

    It is 0 where they meet or cross, to within rounding error for residuals of the size `unit`.
    """
    return np.divide(2 * h, spreads, np.zeros(len(spreads)), where=spreads > _SMALLEST_SPREAD * unit)


def check_loss(residuals: np.ndarray, tau: float) -> np.ndarray:
    """Return the loss whose sum the quantile `tau` minimises."""
    return residuals * (tau - (residuals < 0))


def estimate(problem: Orthonormal, taus: Sequence[float]) -> list[QuantileSolution]:
    """Find the regression quantile at each of `taus`."""
    progress.report("Fitting quantiles")
    sample = problem.sample(_sample_size(problem))
    each = ordered_map if problem.held and problem.n > _WHOLE_BELOW else map
    return list(each(lambda tau: _solve(problem, tau, sample), taus))


def _sample_size(problem: Orthonormal) -> int:
    """Return the size of sample that Portnoy and Koenker advise, or all the rows if that saves little."""
    size = int(np.sqrt(problem.width + 1) * problem.n ** (2 / 3))
    return size if problem.n > max(_WHOLE_BELOW, 3 * size) else problem.n


def _solve(problem: Orthonormal, tau: float, sample: RowBlock) -> QuantileSolution:
    """Solve on the rows near a sample's fit, and double the sample for as long as those prove too few."""
    q, y = sample
    while len(y) < problem.n:
        smaller = problem.of_rows(q, y)
        pilot = _solve(smaller, tau, smaller.sample(_sample_size(smaller))).coefficients
        half = 0.5 * len(y) / problem.n
        low, high = np.quantile(_distances(q, y - pilot @ q), np.clip([tau - half, tau + half], 0, 1))
        if found := _near(problem, tau, pilot, low, high, typical_size(y - pilot @ q, y)):
            return found
        q, y = problem.sample(2 * len(y) if 6 * len(y) < problem.n else problem.n)
    return interior_point(q, y, tau)


def _distances(q: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Return the residuals in units of how far a fit may be off in each row."""
    return residuals / np.sqrt(np.maximum(np.einsum("ij,ij->j", q, q), 1e-300))


def _near(
    problem: Orthonormal, tau: float, pilot: np.ndarray, low: float, high: float, unit: float
) -> QuantileSolution | None:
    """Solve on the rows whose distances from `pilot` are from `low` to `high`. None if those are too few."""
    fits, found = pilot[None], None

    def task(q: np.ndarray, y: np.ndarray) -> tuple[RowBlock, RowBlock, int]:
        residuals = y - fits @ q
        distances = _distances(q, residuals[0])
        sides = np.where(np.abs(residuals[0]) > ZERO * unit, 1.0 * (distances > high) - (distances < low), 0)
        wrong = np.empty(0, bool)
        for later in residuals[1:]:  # A row that any solution put on the other side joins the near ones.
            wrong = sides * later < -ZERO * unit
            sides[wrong] = 0
        near, far = np.flatnonzero(sides == 0), np.array([sides > 0, sides < 0], float)
        return (q[:, near], y[near]), (q @ far.T, far @ y), int(wrong.sum())

    for _ in range(_MOST_REPAIRS):
        near, far, wrong = zip(*problem.map(task), strict=True)
        if found and not sum(wrong):
            return found
        sum_q, sum_y = added(far)
        q, y = joined([*near, (sum_q, sum_y)])
        if sum(wrong) > len(y) / 2:
            break
        found = interior_point(q, y, tau, pilot, unit)
        fits = np.vstack([fits, found.coefficients])
    return None


def typical_size(residuals: np.ndarray, y: np.ndarray) -> float:
    """Return the size of an ordinary residual, even if wild rows dragged the fit or it is exact in most."""
    spread, size = _median_size(y - np.median(y)), _median_size(residuals)
    return max(min(size, spread), _FINEST * spread, _FINEST * float(np.median(np.abs(y)))) or 1.0


def _median_size(values: np.ndarray) -> float:
    return float(np.median(np.abs(values[values != 0]))) if values.any() else 0.0


def interior_point(
    q: np.ndarray, y: np.ndarray, tau: float, start: np.ndarray | None = None, unit: float | None = None
) -> QuantileSolution:
    """Solve the dual by Mehrotra's predictor-corrector: maximise y'a with Qa = (1 - tau) Q1, 0 <= a <= 1.

    The residuals are `above - below`, and at the solution a is 0 below the fit and 1 above it.
    """
    width, n = q.shape
    fit = np.linalg.lstsq(q @ q.T, q @ y)[0] if start is None else start
    residuals = y - fit @ q
    unit = unit or typical_size(residuals, y)
    margin = float(np.median(np.abs(residuals))) + 1e-3 * unit
    above, below = np.maximum(residuals, 0) + margin, np.maximum(-residuals, 0) + margin
    a, rest = np.full(n, 1 - tau), np.full(n, tau)
    for _ in range(_MOST_STEPS):
        gap = (a @ below + rest @ above) / (2 * n)
        if gap < _GAP * unit:
            if start is None and margin > 1e3 * unit:  # So wild a start has left rounding error in the fit.
                return interior_point(q, y, tau, fit, unit)
            return _vertex(q, y, fit, unit)
        below_rate, above_rate = below / a, above / rest
        weights = 1 / (below_rate + above_rate)
        rooted = q * np.sqrt(weights)
        normal = rooted @ rooted.T
        # Without this ridge, it would turn singular where the solution is not unique.
        normal[np.diag_indices(width)] += 1e-15 * normal.trace()

        # The first round aims at the solution itself. The second corrects it, and aims at the central path.
        aim_below, aim_above = -below, -above
        for corrected in (False, True):
            pull = aim_below - aim_above
            d_fit = np.linalg.solve(normal, q @ (weights * pull))
            d_a = weights * (pull - d_fit @ q)
            d_below, d_above = aim_below - below_rate * d_a, aim_above + above_rate * d_a
            dual = _room(-(d_a / a).min(), (d_a / rest).max())
            primal = _room(-(d_below / below).min(), -(d_above / above).min())
            if not corrected:
                moved = dual * d_a
                reached = (a + moved) @ (below + primal * d_below)
                reached += (rest - moved) @ (above + primal * d_above)
                centre = gap * (reached / (2 * n * gap)) ** 3
                aim_below = (centre - d_a * d_below) / a - below
                aim_above = (centre + d_a * d_above) / rest - above
        a, rest = a + dual * d_a, rest - dual * d_a
        fit, below, above = fit + primal * d_fit, below + primal * d_below, above + primal * d_above
    raise NotConverged(_MOST_STEPS)


def _room(*shrinkages: float) -> float:
    """Return the longest step, up to 1, that keeps positive what shrinks by these shares of itself."""
    return 1 / max(1.0, max(shrinkages) / _TO_BOUNDARY)


def _vertex(q: np.ndarray, y: np.ndarray, fit: np.ndarray, unit: float) -> QuantileSolution:
    """Put the fit exactly through the rows that it all but touches."""
    residuals = y - fit @ q
    touched = np.flatnonzero(np.abs(residuals) < ZERO * unit)
    step, _, rank, _ = np.linalg.lstsq(q.T[touched], residuals[touched], 1e-9)
    return QuantileSolution(fit + step, bool(rank == len(q)), unit)

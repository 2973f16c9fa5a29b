"""This module computes Yohai's MM estimate with Tukey's bisquare, tuned as robustbase::lmrob is.

An S estimate, which half the rows cannot break, gives the scale and a start. From there an M estimate regains
95% of the efficiency of least squares. The search for the S estimate is Salibian-Barrera and Yohai's fast-S.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlrlang import progress
from mlrlang.stats.convergence import NotConverged
from mlrlang.stats.resistant.orthonormal import Orthonormal

S_TUNING, M_TUNING = 1.54764, 4.685061
"""These tune the bisquare for a breakdown point of a half, and for 95% efficiency at normal errors."""
_BREAKDOWN = 0.5
_NORMAL_MAD = 0.6745
"""This is the median size of a standard normal variable."""
_R2_CONSISTENCY = 1.207617
"""This is E[w] / E[u psi(u)] at normal errors, in Renaud and Victoria-Feser's R²."""
_SAMPLE_ROWS = 2_000
"""The search for a start looks at this many rows, or at ten for each column if that is more."""
_STARTS, _FEWEST_STARTS, _FINALISTS = 500, 20, 5
"""The search draws between these numbers of starts, and follows the best few to their minima."""
_SEARCH_WORK = 5e9
"""Starts times rows times columns squared stay below this, since few subsets of a wide design are clean."""
_MOST_STEPS = 1_000
_NEWTON_FROM = 0.02
"""Newton's steps might reach another minimum, so they wait until the fit moves by so few scales a step."""
_NEWTON_PAUSE = 5
"""So many steps of reweighting follow one of Newton's that failed."""


@dataclass(frozen=True, eq=False)
class MMEstimate:
    """An `MMEstimate` holds the coefficients of Q, the S estimate that they started from, and the scale."""

    coefficients: np.ndarray
    initial: np.ndarray
    scale: float
    """The scale of the errors is zero if more than half the rows are fitted exactly."""
    rounding: float
    """A residual up to this counts as zero."""


def estimate(problem: Orthonormal) -> MMEstimate:
    """Find the MM estimate."""
    q, y = problem.sample(max(_SAMPLE_ROWS, 10 * problem.width))
    rounding = 1e-12 * float(np.quantile(np.abs(y), 0.75) or np.abs(y).max() or 1.0)
    sample = problem.of_rows(q, y)
    finalists = [_s_estimate(sample, start, rounding, 1e-3) for start in _search(q, y, rounding)]
    initial, scale = _s_estimate(problem, min(finalists, key=lambda found: found[1])[0], rounding, 1e-9)
    if not scale:
        return MMEstimate(initial, initial, 0.0, rounding)

    def loss(residuals: np.ndarray) -> tuple[float, float]:
        return float(rho(residuals / scale, M_TUNING).sum()), scale

    return MMEstimate(_descend(problem, initial, M_TUNING, loss, 1e-9)[0], initial, scale, rounding)


def rho(u: np.ndarray, tuning: float) -> np.ndarray:
    """Return the bisquare loss of standardised residuals, which rises from 0 to 1."""
    rest = _rest(u, tuning)
    return 1 - rest * rest * rest


def weight(u: np.ndarray, tuning: float = M_TUNING) -> np.ndarray:
    """Return the robustness weight psi(u) / u, which falls from 1 to 0."""
    return _rest(u, tuning) ** 2


def slope(u: np.ndarray, tuning: float = M_TUNING) -> np.ndarray:
    """Return the derivative of the bisquare's psi."""
    rest = _rest(u, tuning)
    return rest * (5 * rest - 4)


def _rest(u: np.ndarray, tuning: float) -> np.ndarray:
    """Return 1 - (u / tuning)², or 0 beyond the tuning constant.

    The bisquare's functions are powers of it.
    """
    return 1 - np.minimum(np.abs(u) / tuning, 1) ** 2


def m_scale(residuals: np.ndarray, df: int, rounding: float, guess: float | None = None) -> float:
    """Return the scale at which the losses sum to half of `df`, or 0 if too few exceed `rounding`."""
    target = _BREAKDOWN * df
    sizes = np.abs(residuals)
    if np.count_nonzero(sizes > rounding) <= target:
        return 0.0
    scale = guess or float(np.median(sizes[sizes > rounding])) / _NORMAL_MAD
    low, high = 0.0, np.inf
    for _ in range(200):  # Newton's method on log(scale), kept inside a bracket.
        rest = _rest(sizes, S_TUNING * scale)
        squares = rest * rest
        cubes = float(np.dot(squares, rest))
        excess, fall = len(rest) - cubes - target, 6 * (float(squares.sum()) - cubes)
        low, high = (scale, high) if excess > 0 else (low, scale)
        step = float(np.clip(excess / max(fall, 1e-300), -1, 1))
        scale *= float(np.exp(step))
        if abs(step) < 1e-8:
            break
        if not low < scale < high:
            scale = float(np.sqrt(low * high))
    return scale


def _search(q: np.ndarray, y: np.ndarray, rounding: float) -> np.ndarray:
    """Return the most promising starts, among least squares and exact fits to random subsets of the rows.

    Each is improved a little before they are compared.
    """
    width, n = q.shape
    count = int(np.clip(_SEARCH_WORK / (n * width**2), _FEWEST_STARTS, _STARTS))
    batch = max(1, min(count, 100_000 // n, 4_000_000 // (n * width)))
    random, found = np.random.default_rng(0), [np.linalg.lstsq(q @ q.T, q @ y)[0][None]]
    for done in range(0, count, batch):
        progress.report("Searching for a robust start", done / count)
        found.append(_exact_fits(q, y, random.random((batch, n))))
    improved, scales = zip(*(_reweighted(q, y, starts, rounding) for starts in found), strict=True)
    fits = np.concatenate(improved)
    # A scale lies below another if its losses at that other are lower, so one common scale ranks them all.
    least = max(m_scale(y - fits[np.concatenate(scales).argmin()] @ q, n - width, rounding), rounding)
    losses = np.concatenate([rho((y - some @ q) / least, S_TUNING).sum(axis=1) for some in improved])
    # At a scale of 0 they count the rows that a fit misses. Ties go to the first drawn, never by rounding.
    return fits[np.argsort(losses.round(3), kind="stable")[: max(_FINALISTS * count // _STARTS, 2)]]


def _exact_fits(q: np.ndarray, y: np.ndarray, priorities: np.ndarray) -> np.ndarray:
    """Return for each row of `priorities` the fit through the first independent rows in that order.

    Passing over dependent rows, as Koller and Stahel do, gives each subset every level of a factor.
    """
    count, width = len(priorities), len(q)
    basis, fits = np.zeros((count, width, width)), np.zeros((count, width))
    squares = (q**2).sum(0)
    room = np.tile(squares * (1 - 1e-9), (count, 1))  # Of each row outside the span so far, less rounding.
    for step in range(width):
        chosen = (priorities * (room > 0)).argmax(axis=1)
        rows, earlier = q.T[chosen], basis[:, :step]
        new = rows
        for _ in range(2):  # After one pass of Gram-Schmidt, rounding can pass a dependent row for a new one.
            new = new - (np.einsum("bij,bj->bi", earlier, new)[:, None] @ earlier)[:, 0]
        lengths = np.sqrt(np.maximum((new**2).sum(1), 1e-300))[:, None]
        basis[:, step] = new = new / lengths
        fits += new * (y[chosen] - (rows * fits).sum(1))[:, None] / lengths
        room -= (new @ q) ** 2
    return fits


def _reweighted(
    q: np.ndarray, y: np.ndarray, fits: np.ndarray, rounding: float
) -> tuple[np.ndarray, np.ndarray]:
    """Take two steps of reweighting towards an S estimate from each fit. Return them, and rough scales."""
    width, n = q.shape
    ridge = 1e-12 * np.eye(width) * (q**2).sum() / width

    def rescaled(residuals: np.ndarray, scales: np.ndarray) -> np.ndarray:
        losses = rho(residuals / scales, S_TUNING).sum(1, keepdims=True)
        return np.maximum(scales * np.sqrt(losses / (_BREAKDOWN * (n - width))), rounding)

    residuals = y - fits @ q
    scales = np.maximum(np.median(np.abs(residuals), axis=1, keepdims=True) / _NORMAL_MAD, rounding)
    for _ in range(2):
        weighted = q * weight(residuals / (scales := rescaled(residuals, scales)), S_TUNING)[:, None]
        fits = fits + np.linalg.solve(weighted @ q.T + ridge, weighted @ residuals[..., None])[..., 0]
        residuals = y - fits @ q
    return fits, rescaled(residuals, scales)[:, 0]


class _Point(NamedTuple):
    """This holds some coefficients, with the value that is being lowered and the scale."""

    coefficients: np.ndarray
    value: float
    scale: float


def _s_estimate(
    problem: Orthonormal, start: np.ndarray, rounding: float, tolerance: float
) -> tuple[np.ndarray, float]:
    """Descend from a start to the nearest S estimate, and return it with its scale."""
    scale = None

    def loss(residuals: np.ndarray) -> tuple[float, float]:
        nonlocal scale
        scale = m_scale(residuals, problem.n - problem.width, rounding, scale)
        return scale, scale

    return _descend(problem, start, S_TUNING, loss, tolerance)


def _descend(
    problem: Orthonormal,
    coefficients: np.ndarray,
    tuning: float,
    loss: Callable[[np.ndarray], tuple[float, float]],
    tolerance: float,
) -> tuple[np.ndarray, float]:
    """Return the nearest minimum and its scale. `loss(residuals)` gives the value to lower and the scale."""

    def at(coefficients: np.ndarray) -> _Point:
        return _Point(coefficients, *loss(problem.residuals(coefficients)))

    def by_newton(point: _Point) -> _Point | None:
        step = _step(problem, point, tuning, slope)
        reached = None if step is None else at(point.coefficients + step)
        return reached if reached and reached.value <= point.value * (1 + 1e-13) else None

    def by_reweighting(point: _Point, stretch: bool) -> _Point:
        step = _step(problem, point, tuning, weight)
        assert step is not None
        reached = at(point.coefficients + step)
        while stretch and (further := at(point.coefficients + (step := 2 * step))).value < reached.value:
            reached = further
        return reached

    point, moved, next_newton = at(coefficients), np.inf, 0
    for count in range(_MOST_STEPS):
        progress.report("Fitting the robust estimate")
        if not point.scale:
            return point.coefficients, 0.0
        is_near, newton = moved < _NEWTON_FROM, None
        if is_near and count >= next_newton and not (newton := by_newton(point)):
            next_newton = count + _NEWTON_PAUSE
        reached = newton or by_reweighting(point, is_near)
        step = reached.coefficients - point.coefficients
        moved = np.sqrt(step @ problem.gram @ step / problem.n) / point.scale
        stalled = reached.value >= point.value and moved < 1e-4  # Rounding hides any further gain.
        if (100 * moved**2 if newton else moved) < tolerance or stalled:
            return reached.coefficients, reached.scale
        point = reached
    raise NotConverged(_MOST_STEPS)


def _step(
    problem: Orthonormal, point: _Point, tuning: float, curvature: Callable[..., np.ndarray]
) -> np.ndarray | None:
    """Return a step of reweighting, or Newton's if `curvature` is `slope`; None if that has no minimum."""

    def task(q: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        u = (y - point.coefficients @ q) / point.scale
        return q @ (u * weight(u, tuning)), (q * curvature(u, tuning)) @ q.T

    gradient, hessian = problem.summed(task)
    values, vectors = np.linalg.eigh(hessian)
    usable = values > 1e-12 * values[-1]
    if curvature is slope and not usable.all():
        return None
    return point.scale * vectors[:, usable] @ (gradient @ vectors[:, usable] / values[usable])


def sandwich(problem: Orthonormal, found: MMEstimate) -> tuple[np.ndarray, np.ndarray]:
    """Return H and M of Croux, Dhaene and Hoorelbeke's covariance H^-1 M H^-1, for a scale above 0.

    It allows for unequal variances, and for skewed errors, through which the scale's own error matters.
    """

    def task(q: np.ndarray, y: np.ndarray) -> tuple:
        u, first = (y - np.array([found.coefficients, found.initial]) @ q) / found.scale
        sloped, scores, losses = q * slope(u), q * (u * weight(u)), rho(first, S_TUNING)
        rise = 6 / S_TUNING**2 * weight(first, S_TUNING) @ first**2
        spread = (losses**2 - _BREAKDOWN**2).sum()
        return sloped @ q.T, scores @ scores.T, sloped @ u, scores @ losses, rise, spread

    hessian, meat, drift, mixed, rise, spread = problem.summed(task)
    through_scale = drift / rise
    cross = np.outer(mixed, through_scale)
    meat = meat - cross - cross.T + spread * np.outer(through_scale, through_scale)
    return hessian, found.scale**2 * meat


def r_squared(total: float, residual: float) -> float:
    """Return the robust R², from sums of squares that are weighted by the robustness weights."""
    return (total - residual) / (total + residual * (_R2_CONSISTENCY - 1)) if total > 0 else np.nan

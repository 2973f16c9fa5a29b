"""This module computes polynomial and spline bases, column for column those of R's poly, bs and ns.

Every basis is an array of (columns, rows).
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlrlang.stats.descriptive.moments import Values


def learn_polynomials(values: Values, degree: int, mean: float) -> tuple[list[float], list[float]]:
    """Find the centres and lengths of the recurrence that makes polynomials orthonormal on `values`.

    The centres are taken about `mean`. The lists stop short if there are too few distinct values.
    """
    centres: list[float] = []
    lengths = [1.0]

    def sums(block: np.ndarray) -> np.ndarray:
        x = block - mean
        squares = _recurrence(x, centres, lengths)[-1] ** 2
        return np.array([squares.sum(), squares @ x, squares @ x**2])

    for reached in range(degree + 1):
        square, first, second = np.asarray(sum(values(sums)))
        lengths[-1] = float(np.sqrt(square))
        if reached == degree:
            break
        centres.append(float(first / square))
        lengths.append(1.0)
        rest = second / square - np.square(centres[-1]) - (lengths[-2] ** 2 if reached else 0)
        if rest <= 1e-13 * second / square:
            return centres[:-1], lengths[:-1]
    return centres, lengths


def polynomials(x: np.ndarray, centres: Sequence[float], lengths: Sequence[float]) -> np.ndarray:
    """Evaluate the orthonormal polynomials of degree 1 and up, at values `x` that have lost the mean."""
    return _recurrence(x, centres, lengths)[1:]


def polynomial_slopes(x: np.ndarray, centres: Sequence[float], lengths: Sequence[float]) -> np.ndarray:
    """Evaluate the derivatives of `polynomials`, by the derivative of their recurrence."""
    basis = _recurrence(x, centres, lengths)
    slopes = np.zeros_like(basis)
    for degree, centre in enumerate(centres):
        below = lengths[degree] * slopes[degree - 1] if degree else 0.0
        slopes[degree + 1] = (basis[degree] + (x - centre) * slopes[degree] - below) / lengths[degree + 1]
    return slopes[1:]


def _recurrence(x: np.ndarray, centres: Sequence[float], lengths: Sequence[float]) -> np.ndarray:
    basis = np.empty((len(centres) + 1, len(x)))
    basis[0] = 1 / lengths[0]
    for degree, centre in enumerate(centres):
        below = lengths[degree] * basis[degree - 1] if degree else 0.0
        basis[degree + 1] = ((x - centre) * basis[degree] - below) / lengths[degree + 1]
    return basis


def b_splines(
    x: np.ndarray, knots: Sequence[float], ends: Sequence[float], degree: int, derivative: int = 0
) -> np.ndarray:
    """Evaluate all the B-splines, or a derivative.

    Past the ends each goes on as its last polynomial piece.
    """
    grid = np.array([ends[0]] * (degree + 1) + list(knots) + [ends[1]] * (degree + 1))
    first, last = np.searchsorted(grid, ends[0], "right") - 1, np.searchsorted(grid, ends[1], "left") - 1
    piece = (np.searchsorted(grid, x, "right") - 1).clip(first, last)
    # De Boor's recurrence, on the splines that are not zero in each x's piece.
    active = [np.ones(len(x))]
    for order in range(1, degree + 1):
        raised, carried = [], np.zeros(len(x))
        for place, spline in enumerate(active):
            left, right = grid[piece + place + 1 - order], grid[piece + place + 1]
            share = spline / (right - left)
            down, up = (-order, order) if order > degree - derivative else (right - x, x - left)
            raised.append(carried + down * share)
            carried = up * share
        active = [*raised, carried]
    basis = np.zeros((len(grid) - degree - 1, len(x)))
    rows = np.arange(len(x))
    for place, spline in enumerate(active):
        basis[piece - degree + place, rows] = spline
    basis[:, np.isnan(x)] = np.nan
    return basis


def natural_splines(
    x: np.ndarray, knots: Sequence[float], ends: Sequence[float], intercept: bool, derivative: int = 0
) -> np.ndarray:
    """Evaluate cubic splines that are straight at and past the ends, or a derivative within the ends."""
    inside = x.clip(ends[0], ends[1])
    basis = b_splines(inside, knots, ends, 3, derivative)
    if not derivative and (outside := np.flatnonzero(np.abs(x - inside) > 0)).size:
        basis[:, outside] += (x - inside)[outside] * b_splines(inside[outside], knots, ends, 3, derivative=1)
    skipped = 0 if intercept else 1
    curvature = b_splines(np.array(ends, float), knots, ends, 3, derivative=2)[skipped:]
    return np.linalg.qr(curvature, mode="complete")[0][:, 2:].T @ basis[skipped:]

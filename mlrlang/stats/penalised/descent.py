"""This module runs coordinate descent with strong rules (Tibshirani and others, 2012), compiled by numba.

It serves the paths of hundreds of columns or more, where it is quicker than the active-set method, but it is
not exact.
"""

from __future__ import annotations

import math

import numpy as np

from mlrlang.stats.jit import entry, step

_TOLERANCE, _OF_PENALTY = 1e-8, 0.05
"""Passes end when no step's square is above the first, and no step is above that share of the penalty."""
MOST_PASSES = 100_000
_CHECK_EVERY = 4
"""Every column's optimality is checked at one penalty in so many, and only the likely ones' in between."""
_NEAR = 0.8
"""A column is checked again at the same penalty if its gradient was this share of the way to entering."""


@entry
def descend(
    x: np.ndarray,
    squares: np.ndarray,
    residuals: np.ndarray,
    b: np.ndarray,
    gradient: np.ndarray,
    penalties: np.ndarray,
    mix: float,
    path: np.ndarray,
) -> bool:
    """Solve for each of `penalties` but the first two, into the same row of `path`, whose first two are done.

    `x` has a row for each column, and `squares` their sums of squares. `b`, its `residuals` and `gradient`
    are carried from call to call. The response has a mean square of 1. Returns whether it converged.
    """
    checked, passes = 1, 0
    for at in range(2, len(penalties)):
        l1, l2 = mix * penalties[at], (1 - mix) * penalties[at]
        tolerance = min(_TOLERANCE, (_OF_PENALTY * penalties[at]) ** 2)
        if penalties[at - 2] > penalties[at - 1]:
            ahead = (penalties[at - 1] - penalties[at]) / (penalties[at - 2] - penalties[at - 1])
            _extrapolate(x, residuals, b, path[at - 2], min(ahead, 2.0))
        working = _beyond(gradient, b, 2 * l1 - mix * penalties[at - 1])
        # Columns that are far from entering would take most of the time, so they are checked less often.
        far = 2 * l1 - mix * penalties[checked]
        if at - checked >= _CHECK_EVERY:
            checked, far = at, -1.0
        while True:
            change = _one_pass(x, squares, residuals, b, working, l1, l2)
            nonzero, passes = _beyond(gradient, b, np.inf), passes + 1
            while change > tolerance and passes < MOST_PASSES:
                change, passes = _one_pass(x, squares, residuals, b, nonzero, l1, l2), passes + 1
            if passes >= MOST_PASSES:
                return False
            worst = _update_gradient(x, residuals, b, gradient, _beyond(gradient, b, far))
            if worst <= l1 + math.sqrt(tolerance):
                break
            working, far = _beyond(gradient, b, l1), _NEAR * l1
        for j in range(len(b)):
            path[at, j] = b[j]
    return True


@step
def _beyond(gradient: np.ndarray, b: np.ndarray, threshold: float) -> np.ndarray:
    """Return the columns that are in the model, or whose gradient passes a threshold."""
    columns, count = np.empty(len(b), np.intp), 0
    for j in range(len(b)):
        columns[count] = j
        count += (b[j] != 0) | (abs(gradient[j]) > threshold)
    return columns[:count]


@step
def _extrapolate(
    x: np.ndarray, residuals: np.ndarray, b: np.ndarray, before: np.ndarray, ahead: float
) -> None:
    """Carry the coefficients on along their last step, since a lasso's path is piecewise linear."""
    for j in range(len(b)):
        if b[j] != 0:
            guess = b[j] + ahead * (b[j] - before[j])
            value = guess if guess * b[j] > 0 else 0.0
            change, b[j] = np.float32(value - b[j]), value
            for i in range(len(residuals)):
                residuals[i] -= change * x[j, i]


@step
def _one_pass(
    x: np.ndarray,
    squares: np.ndarray,
    residuals: np.ndarray,
    b: np.ndarray,
    columns: np.ndarray,
    l1: float,
    l2: float,
) -> float:
    """Minimise over each column in turn, and return the largest squared change in the fitted values."""
    largest = 0.0
    for j in columns:
        product = np.float32(0)
        for i in range(len(residuals)):
            product += x[j, i] * residuals[i]
        pull = product + squares[j] * b[j]
        value = math.copysign(abs(pull) - l1, pull) / (squares[j] + l2) if abs(pull) > l1 else 0.0
        if value != b[j] and squares[j] > 0:
            change, b[j] = np.float32(value - b[j]), value
            largest = max(largest, squares[j] * change * change)
            for i in range(len(residuals)):
                residuals[i] -= change * x[j, i]
    return largest


@step
def _update_gradient(
    x: np.ndarray, residuals: np.ndarray, b: np.ndarray, gradient: np.ndarray, columns: np.ndarray
) -> float:
    """Find the gradient of some columns, where they are out of the model, and return the largest."""
    largest = 0.0
    for j in columns:
        if b[j] == 0:
            product = np.float32(0)
            for i in range(len(residuals)):
                product += x[j, i] * residuals[i]
            gradient[j], largest = product, max(largest, abs(float(product)))
    return largest

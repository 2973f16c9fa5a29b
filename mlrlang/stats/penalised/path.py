"""This module solves a falling sequence of penalties, and chooses among them by held-out errors."""

from __future__ import annotations

from importlib.util import find_spec

import numpy as np

from mlrlang.stats import aliasing
from mlrlang.stats.convergence import NotConverged
from mlrlang.stats.penalised.active_set import shortest, solve
from mlrlang.stats.penalised.problem import StandardForm

PENALTIES = 100
_COMPILE_FROM = 256
"""With fewer columns, the exact method has done eleven paths about as soon as numba is imported."""
_PENALTIES_A_CALL = 20
"""The compiled code returns after so many penalties, since Python hears Ctrl-C only between calls."""


def penalties(problem: StandardForm, mix: float, wide: bool) -> np.ndarray:
    """Return the values of lambda to try. With `mix` above 0, the first makes every coefficient zero."""
    if mix:  # The range is that of glmnet.
        largest = abs(problem.c).max(initial=0) / mix or 1.0
        return np.geomspace(largest, largest * (1e-2 if wide else 1e-4), PENALTIES)
    # Ridge shrinks the part along an eigenvalue d by d / (d + lambda), so these run from none to all of it.
    values = problem.spectrum()[0]
    largest = values.max(initial=0) or 1.0
    least = values.min(initial=largest, where=~aliasing.vanishes_in_cross_products(values, largest))
    return np.geomspace(
        1e3 * largest, max(1e-4 * least, aliasing.CROSS_PRODUCT_TOLERANCE * largest), PENALTIES
    )


def is_compiled(columns: int, mix: float) -> bool:
    """Say whether paths are found by compiled code, which other threads can run beside."""
    return bool(mix) and columns >= _COMPILE_FROM and find_spec("numba") is not None


def path(problem: StandardForm, lambdas: np.ndarray, mix: float, tie_ridge: float = 0.0) -> np.ndarray:
    """Return a row of standard-form coefficients for each of some falling values of lambda.

    A tiny `tie_ridge` leads the exact method to the shortest of a lasso's solutions, at no cost in time.
    """
    found = np.zeros((len(lambdas), len(problem.c)))
    if not problem.total:
        return found
    if not mix:
        values, parts = problem.spectrum()
        real = ~aliasing.vanishes_in_cross_products(values, values.max(initial=0))
        return (1 / (values[real] + lambdas[:, None]) @ parts[real]) * (problem.diagonal > 0)
    if is_compiled(len(problem.c), mix):
        return _by_descent(problem, lambdas, mix)
    for at, penalty in enumerate(lambdas):
        guess = found[at - 1]
        if at > 1:  # A lasso's path is piecewise linear, so carrying it on is often exact.
            ahead = (lambdas[at - 1] - penalty) / (lambdas[at - 2] - lambdas[at - 1])
            onward = guess + min(ahead, 2) * (guess - found[at - 2])
            guess = np.where(onward * guess > 0, onward, 0)
        found[at] = solve(problem, mix * penalty, (1 - mix) * penalty or tie_ridge, guess)
    return found


def exact(problem: StandardForm, penalty: float, mix: float, start: np.ndarray) -> np.ndarray:
    """Return the coefficients at one penalty to full accuracy, given a row of the path at or near it."""
    if not mix:
        return start
    b = solve(problem, mix * penalty, (1 - mix) * penalty, start)
    return shortest(problem, penalty, b) if mix == 1 else b


def _by_descent(problem: StandardForm, lambdas: np.ndarray, mix: float) -> np.ndarray:
    """Return the path by coordinate descent.

    Single precision is ample for its tolerance, and twice as quick. The response is scaled to suit that.
    """
    from mlrlang.stats.penalised.descent import MOST_PASSES, descend

    (x, y), unit = problem.rows(), np.sqrt(problem.total)
    x, residuals = x.astype(np.float32), (y / unit).astype(np.float32)
    l1, l2 = mix * lambdas / unit, (1 - mix) * lambdas
    # `descend` extrapolates from the two penalties before, so the first is repeated to stand for them.
    penalties = np.concatenate([[l1[0] + l2[0]] * 2, l1 + l2])
    share = l1[0] / penalties[0]
    b, gradient, found = np.zeros(len(x)), problem.c / unit, np.zeros((len(penalties), len(x)))
    for start in range(0, len(lambdas), _PENALTIES_A_CALL):
        part = slice(start, start + _PENALTIES_A_CALL + 2)
        if not descend(x, problem.diagonal, residuals, b, gradient, penalties[part], share, found[part]):
            raise NotConverged(MOST_PASSES)
    return found[2:] * unit


def chosen_penalty(squares: np.ndarray, weights: np.ndarray, one_se: bool) -> int:
    """Return the place on the path with the least held-out error, or the first within a standard error of it.

    `squares` has each fold's sums of squared errors in a row, and `weights` each fold's total weight.
    """
    mse = squares.sum(axis=0) / weights.sum()
    least = int(mse.argmin())
    if not one_se or len(weights) < 2:
        return least
    variance = np.average((squares[:, least] / weights - mse[least]) ** 2, weights=weights)
    return int((mse <= mse[least] + np.sqrt(variance / (len(weights) - 1))).argmax())

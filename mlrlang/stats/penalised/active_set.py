"""This module solves the lasso or elastic net exactly at one penalty, by an active-set method.

With the signs of the non-zero coefficients fixed, the objective is quadratic, and one linear solve minimises
it. Columns that break the optimality conditions join the set, and a coefficient that reaches zero leaves it.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from mlrlang.stats import aliasing
from mlrlang.stats.convergence import NotConverged
from mlrlang.stats.penalised.problem import StandardForm

_TOLERANCE = 1e-11
"""A gradient may miss its optimal value by this share of the most that it could be."""
_DAMPING = 1e-10
"""This share is added to the diagonal, since active columns may be aliased. Later steps undo its effect."""
_ROUNDING = 1e-12
"""A coefficient under this share of the largest is zero, and has no sign."""
_INVOLVED = 1e-7
"""A column with a smaller entry than this in a null vector of length 1 owes it to rounding error."""
_SIMULTANEOUS = 1e-6
"""Coefficients that reach zero within this share of a step of each other leave together."""


def solve(problem: StandardForm, l1: float, l2: float, start: np.ndarray) -> np.ndarray:
    """Minimise b'Gb / 2 - c'b + l1 |b| + l2 b'b / 2, from a guess at b."""
    b, slack = start.copy(), _TOLERANCE * np.sqrt(problem.diagonal * problem.total)
    for _ in range(most_steps := 1_000 + 10 * len(b)):
        gradient, signs = problem.gradient(b) - l2 * b, np.sign(b)
        excess = np.where(signs, abs(gradient - l1 * signs), abs(gradient) - l1) - slack
        if excess.max(initial=0) <= 0:
            return b
        joining = np.flatnonzero((excess > 0) & (signs == 0))
        most = 10 + np.count_nonzero(signs) // 2  # If more joined at once, most would only leave again.
        if len(joining) > most:
            joining = joining[np.argsort(-excess[joining])[:most]]
        signs[joining] = np.sign(gradient[joining])
        active = np.flatnonzero(signs)
        hessian = problem.block(active)
        hessian.flat[:: len(active) + 1] += l2 + _DAMPING * problem.diagonal[active]
        b[active] = _descend(hessian, (gradient - l1 * signs)[active], b[active], signs[active])
    raise NotConverged(most_steps)


def shortest(problem: StandardForm, l1: float, b: np.ndarray) -> np.ndarray:
    """Of the lasso's solutions, which are many if columns are aliased, return the one of least length.

    They share their fitted values. This one treats aliased columns alike, whatever their order.
    """
    gradient, b = problem.gradient(b), b.copy()
    slack = 10 * _TOLERANCE * np.sqrt(problem.diagonal * problem.total)
    tied = np.flatnonzero((abs(gradient) >= l1 - slack) & (problem.diagonal > 0))
    block = problem.block(tied)
    with suppress(np.linalg.LinAlgError):  # Usually no column is aliased, which Cholesky shows quickly.
        if (np.linalg.cholesky(block).diagonal() ** 2 > _DAMPING * block.diagonal()).all():
            return b
    values, vectors = np.linalg.eigh(block)
    null = vectors[:, aliasing.vanishes_in_cross_products(values, values[-1])]
    null[abs(null) < _INVOLVED] = 0
    aliased, unit = null.any(axis=1), abs(b).max() or 1.0
    own, null, signs = tied[aliased], null[aliased], np.sign(gradient[tied[aliased]])
    found = (b[own] - null @ (b[own] @ null)) / unit
    if (found * signs < -_ROUNDING).any():
        from scipy.optimize import nnls

        # The least move that restores every sign is a least-distance problem, solved as by Lawson and Hanson.
        system = np.vstack([null.T * signs, -signs * found - _ROUNDING])
        target = np.append(np.zeros(null.shape[1]), 1)
        residual = system @ nnls(system, target)[0] - target
        found -= null @ residual[:-1] / residual[-1]
    b[own] = np.where(found * signs > 10 * _ROUNDING, found * unit, 0)
    return b


def _descend(hessian: np.ndarray, pull: np.ndarray, b: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Take Newton steps that stop where a coefficient would change sign, and go on without that one."""
    step = np.linalg.solve(hessian, pull)
    free = np.arange(len(b))
    while len(crossing := np.flatnonzero((b[free] + step) * signs[free] < 0)):
        shares = -b[free[crossing]] / step[crossing]
        share = shares.min()
        b[free] += share * step
        stays = np.ones(len(free), bool)
        stays[crossing[shares <= share * (1 + _SIMULTANEOUS)]] = False
        b[free[~stays]] = 0
        free, pull, hessian = free[stays], (1 - share) * pull[stays], hessian[stays][:, stays]
        step = np.linalg.solve(hessian, pull)
    b[free] += step
    return b

"""This module detects separation: a direction in which some rows are fitted ever better, and no row worse.

The likelihood then has no maximum. In the limit those rows are fitted exactly and drop out, and the
coefficients that the other rows determine take the values that they have without them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from mlrlang.parallel import Answer
from mlrlang.stats.crossproducts import cross_products, total
from mlrlang.stats.likelihoods import Likelihood
from mlrlang.stats.matrix import Matrix, Scan
from mlrlang.stats.solve import Solution, solve

ROUNDING = 1e-6
"""A direction moves the separated rows by about 1 or more, so a move below this is none."""
MOVING = 0.02
"""A row that Newton's step moves by this much towards its response is suspected of being separated."""


class OffsetScan(Protocol):
    """An `OffsetScan` calls `task([X y], weights, offset)` on each block of rows.

    The offset stays out of y.
    """

    def __call__(
        self, task: Callable[[Matrix, np.ndarray | None, np.ndarray | float], Answer], /
    ) -> Iterator[Answer]:
        """Yield the task's answer for each block, in order."""


def sides(directions: np.ndarray, design: Matrix, least_move: float = ROUNDING) -> np.ndarray:
    """Return for each row of X 1 or -1 if its linear predictor tends to that infinity, and else 0.

    Each of the `directions` outruns those after it.
    """
    found = np.zeros(len(design))
    for moves in design.combine(directions)[::-1]:
        found = np.where(np.abs(moves) > least_move, np.sign(moves), found)
    return found


def remaining(scan: OffsetScan, directions: np.ndarray) -> OffsetScan:
    """Return a scan of the rows that these directions do not separate."""

    def narrowed(task: Callable[..., Answer], /) -> Iterator[Answer]:
        def run(matrix: Matrix, weights: np.ndarray | None, offset: np.ndarray | float) -> Answer:
            return task(*taken(sides(directions, matrix.without_response()) == 0, matrix, weights, offset))

        return scan(run)

    return narrowed if len(directions) else scan


def taken(
    rows: np.ndarray | slice, matrix: Matrix, weights: np.ndarray | None, offset: np.ndarray | float
) -> tuple[Matrix, np.ndarray | None, np.ndarray | float]:
    """Return some rows of a block, with their weights and offsets."""
    offset = offset[rows] if isinstance(offset, np.ndarray) else offset
    return matrix.take(rows), None if weights is None else weights[rows], offset


def confirmed(
    scan: OffsetScan, likelihood: Likelihood, step: np.ndarray, intercept: bool
) -> np.ndarray | None:
    """Return the separating direction that a Newton `step` approaches, or None if the rows show none.

    The step is made to leave the rows that it barely moves exactly where they are. What is left of it must
    then move some rows towards their responses, and none away.
    """

    def still(matrix: Matrix) -> np.ndarray:
        return likelihood.side(matrix.dense[-1]) * matrix.without_response().times(step) < MOVING

    direction = _null_part(scan, step, still, intercept)

    def moved(matrix: Matrix, *_: object) -> tuple[float, float]:
        return movement(likelihood.side(matrix.dense[-1]), matrix.without_response().times(direction))

    towards, away = np.max(list(scan(moved)), axis=0)
    return direction if towards > 0.25 and away < ROUNDING else None


def movement(side: np.ndarray, moves: np.ndarray) -> tuple[float, float]:
    """Return the furthest that `moves` take any row towards a response at its bound, and any otherwise."""
    towards = np.maximum(side * moves, 0)
    return float(towards.max(initial=0)), float((np.abs(moves) - towards).max(initial=0))


def limits(scan: OffsetScan, directions: np.ndarray, first: Solution, intercept: bool) -> np.ndarray:
    """Return 0 for each coefficient that stays finite, else the infinity that it tends to, or NaN if free.

    `first` is any least-squares solution on all the rows.
    """
    # A random combination has, almost surely, a null part in every column that the other rows leave free.
    sizes = np.sqrt(first.inverse.variances())
    probe = np.where(first.kept, sizes * np.random.default_rng(0).uniform(1, 2, len(sizes)), 0)
    null = _null_part(
        scan, probe, lambda matrix: sides(directions, matrix.without_response()) == 0, intercept
    )
    found = np.where(first.kept & (np.abs(null) > ROUNDING * probe), np.nan, 0)

    bounds = np.max(list(scan(lambda matrix, *_: extents(matrix.without_response()))), axis=0)
    for direction in directions[::-1]:
        diverging = (found != 0) & (np.abs(direction) * bounds > MOVING)
        found[diverging] = np.copysign(np.inf, direction[diverging])
    return found


def extents(design: Matrix) -> np.ndarray:
    """Return a bound on the size of the entries of each column of a block of X."""
    sizes = np.zeros(design.width)
    sizes[design.at] = np.abs(design.dense).max(axis=1, initial=0)
    for group in design.groups:
        sizes[group.at] = np.abs(group.times(np.ones(len(design)))).max(initial=0)
    return sizes


def _null_part(
    scan: OffsetScan, coefficients: np.ndarray, chosen: Callable[[Matrix], np.ndarray], intercept: bool
) -> np.ndarray:
    """Return a null vector of the `chosen` rows: some coefficients, less a fit of what they give there."""

    def fitted(task: Callable[[Matrix, np.ndarray | None], Answer], /) -> Iterator[Answer]:
        def run(matrix: Matrix, *_: object) -> Answer:
            matrix = matrix.take(chosen(matrix))
            return task(matrix.with_response(matrix.without_response().times(coefficients)), None)

        return scan(run)

    rows: Scan = fitted
    gram = total(rows(lambda matrix, _: cross_products(matrix, None, intercept, absorb=True)))
    return coefficients - solve(gram, rows, intercept).coefficients if gram.n else coefficients

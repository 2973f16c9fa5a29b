"""This module solves least squares with far more columns than rows, without any square matrix of columns."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mlrlang.stats.covariance import Covariance
from mlrlang.stats.crossproducts import cross_products
from mlrlang.stats.estimability import NullSpace, in_rounding_units
from mlrlang.stats.matrix import Matrix, Scan
from mlrlang.stats.solve import Solution, solve

_DIRECTIONS = 8
"""So many random null vectors stand for the whole null space."""


def solve_saturated(scan: Scan, intercept: bool) -> Solution | None:
    """Fit the rows exactly by the leading columns, and alias the rest. Return None if no few columns do.

    With no residual degrees of freedom nothing can be tested, and the null space serves only to tell which
    new rows have a prediction. A few random directions in it tell that as surely as all of them would.
    """
    blocks = list(scan(lambda matrix, weights: (matrix.spread(), weights)))
    columns = np.hstack([dense for dense, _ in blocks])
    weights = None if blocks[0][1] is None else np.concatenate([weights for _, weights in blocks])
    x, (width, n) = columns[:-1], columns[:-1].shape
    count = n + 16
    while (leading := _solve_dense(np.vstack([x[:count], columns[-1]]), weights, intercept)).rank < n:
        if (count := 2 * count) > width // 2:
            return None

    def padded(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, np.zeros((width - len(values), *values.shape[1:]), values.dtype)])

    kept, empty = padded(leading.kept), np.count_nonzero(x, axis=1) == 0
    inverse = Covariance(padded(leading.inverse.shift), padded(leading.inverse.factor))
    shifted = x - inverse.shift[:, None]
    sizes = np.sqrt(np.einsum("ij,ij->i", shifted, shifted) / n)
    free = ~kept & (sizes > 0)
    vectors = np.zeros((_DIRECTIONS, width))
    vectors[:, free] = np.random.default_rng(0).normal(size=(_DIRECTIONS, free.sum())) / sizes[free]
    for _ in range(2):  # The second round removes the rounding of the first.
        moved = vectors @ shifted if weights is None else vectors @ shifted * weights
        vectors -= moved @ shifted.T @ inverse.factor @ inverse.factor.T
    vectors = in_rounding_units(vectors, sizes, np.hypot(sizes, inverse.shift), 1.0)
    null_space = NullSpace(inverse.shift, vectors, empty)
    coefficients = padded(leading.coefficients)
    return replace(leading, coefficients=coefficients, kept=kept, inverse=inverse, null_space=null_space)


def _solve_dense(columns: np.ndarray, weights: np.ndarray | None, intercept: bool) -> Solution:
    matrix = Matrix.of(columns)
    return solve(
        cross_products(matrix, weights, intercept), lambda task: iter([task(matrix, weights)]), intercept
    )

"""This module computes residuals, and their products with the columns, in more than double precision.

Each number is cut into slices so short that the BLAS product of two leading slices has no rounding error
(Ozaki, Ogita, Oishi and Rump's error-free transformation). Each further slice adds about 19 bits.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlrlang.stats.matrix import Group, Matrix


class Pair(NamedTuple):
    """A `Pair` stands for the unrounded sum high + low."""

    high: np.ndarray
    low: np.ndarray

    def plus(self, term: np.ndarray) -> Pair:
        """Add a term, and keep the rounding error of the sum in the low part."""
        high = self.high + term
        taken = high - self.high  # Knuth's two-sum
        return Pair(high, self.low + ((self.high - (high - taken)) + (term - taken)))


def residual_products(
    matrix: Matrix, weights: np.ndarray | None, coefficients: Pair, slices: int
) -> tuple[float, Pair]:
    """Return r'Wr and [X y]'Wr for r = y - X b, from a block of [X y] cut into so many `slices`."""
    bits = (53 - max(len(matrix), len(matrix.at) + len(matrix.groups)).bit_length()) // 2
    pieces, units = _cut_matrix(matrix, bits, slices)

    vector = Pair(np.concatenate((-coefficients.high, [1.0])), np.concatenate((-coefficients.low, [0.0])))
    residuals = _product(Matrix.combine, pieces, vector, _bound(vector.high * units) / units, bits)
    weighted = residuals if weights is None else Pair(residuals.high * weights, residuals.low * weights)
    squares = float((weighted.high + weighted.low) @ (residuals.high + residuals.low))
    return squares, _product(Matrix.sums, pieces, weighted, _bound(weighted.high), bits)


def _bound(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """Return the least power of two above every magnitude."""
    largest = np.maximum(values.max(axis, initial=0.0), -values.min(axis, initial=0.0))
    return np.ldexp(1.0, np.frexp(largest)[1])


def _cut(
    values: np.ndarray, unit: np.ndarray, bits: int, count: int
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the `count - 1` leading slices, and what is left after none, one, ... and all of them."""
    slices, rests = [], [values]
    for level in range(1, count):
        rounder = unit * (1.5 * 2.0 ** (52 - bits * level))
        leading = rests[-1] + rounder
        leading -= rounder
        slices.append(leading)
        rests.append(rests[-1] - leading)
    return slices, rests


def _cut_matrix(matrix: Matrix, bits: int, count: int) -> tuple[list[Matrix], np.ndarray]:
    """Return `count` matrices that sum to this one, and a power of two that bounds each column."""
    units = np.ones(matrix.width)
    units[matrix.at] = bounds = _bound(matrix.dense, axis=1)
    slices, rests = _cut(matrix.dense, bounds[:, None], bits, count)
    dense = [*slices, rests[-1]]
    groups: list[list[Group]] = [[] for _ in dense]
    for group in matrix.groups:
        if group.values is None:
            groups[0].append(group)
            continue
        units[group.at] = unit = _bound(group.values)
        slices, rests = _cut(group.values, unit, bits, count)
        for held, values in zip(groups, [*slices, rests[-1]], strict=True):
            held.append(Group(group.at, group.codes, values))
    return [Matrix(matrix.width, d, matrix.at, tuple(g)) for d, g in zip(dense, groups, strict=True)], units


def _product(
    multiply: Callable[[Matrix, np.ndarray], np.ndarray],
    pieces: list[Matrix],
    vector: Pair,
    unit: np.ndarray,
    bits: int,
) -> Pair:
    """Multiply a matrix that is cut into `pieces` by a vector, in extended precision.

    Products of leading slices are exact, and are added exactly. In the others rounding is too small to show.
    """
    slices, rests = _cut(vector.high, unit, bits, len(pieces))
    exact: list[np.ndarray] = []
    small = 0.0
    for depth, piece in enumerate(reversed(pieces)):
        products = multiply(piece, np.array([*slices[:depth], rests[depth] + vector.low]))
        exact.extend(products[:-1])
        small = small + products[-1]
    total = Pair(exact[0], np.zeros(1))
    for term in (*exact[1:], np.asarray(small)):
        total = total.plus(term)
    return total

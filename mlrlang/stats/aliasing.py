"""This module decides when a column is aliased, and when cross-products are too coarse to tell.

A column x is aliased when its regression on some others leaves no more than rounding error could:

    |x - Xb| <= noise(x) + sum |b_i| noise(x_i)

The noise of a column is the rounding error that it may carry, as a length. The rule needs residuals from the
rows, or from an orthogonal factor of them. Cross-products hold squares, and so have only half the digits.
"""

from __future__ import annotations

import numpy as np

TOLERANCE = 1e-13
"""The noise of a column of doubles is this share of its length, which allows for some 500 roundings."""
MAX_INFLATION = 1e6
"""Past this variance inflation, cross-products have lost six digits, and the rows are factorised instead."""
MAX_SWEPT_INFLATION = MAX_INFLATION / 10
"""Sweeps add up their errors from move to move, so they are trusted to one digit less."""
CROSS_PRODUCT_TOLERANCE = 1e-12
"""Cross-products cannot tell from zero a sum of squares that is under this share of the one it came from."""
_SUSPECT = 1e-5
"""A residual from cross-products that is under this share of its column's length is checked on the rows."""


def column_noise(norms: np.ndarray, epsilon: np.ndarray | float | None = None) -> np.ndarray:
    """Return the noise of columns that have these lengths, taken before any centring.

    `epsilon` is their relative error where that may be more than a double's, as after single precision.
    """
    return norms * (TOLERANCE if epsilon is None else np.maximum(TOLERANCE, epsilon))


def cross_product_noise(lengths: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return a wider noise, by which cross-products find every column that the rows may show to be aliased.

    `lengths` are those of the centred columns, which set the rounding error of their cross-products.
    """
    return _SUSPECT * lengths + 10 * noise


def combined_noise(combinations: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return the noise of each combination of columns, whose coefficients lie along the last axis."""
    return np.abs(combinations) @ noise


def is_aliased(residual_length: np.ndarray | float, residual_noise: np.ndarray | float) -> np.ndarray:
    """Say whether each residual x - Xb is no longer than its `combined_noise`. This is the rule."""
    return np.logical_not(residual_length > residual_noise)


def aliased_in_order(inverse: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Say whether each column is aliased with those before it, given the inverse of their triangular factor.

    Column j of that inverse is the combination x - Xb of column j, scaled so that it has length 1. Both
    arguments may be stacks.
    """
    return is_aliased(1.0, combined_noise(inverse.mT, noise[..., None])[..., 0])


def vanishes_in_cross_products(squares: np.ndarray, original: np.ndarray | float) -> np.ndarray:
    """Say whether each pivot or eigenvalue is zero, as far as cross-products of the `original` size can tell.

    This stands in for the rule where the rows are not consulted, as in penalised fits.
    """
    return squares <= CROSS_PRODUCT_TOLERANCE * original

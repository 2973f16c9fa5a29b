"""This module sums the cross-products of [X y], which add from block to block and from fold to fold."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from operator import add

import numpy as np

from mlrlang.stats.matrix import Group, Matrix

ABSORB_FROM = 32
"""From this many columns up, a group's diagonal block is worth keeping apart."""

_NONE = np.empty(0, np.intp)


@dataclass(frozen=True, eq=False)
class CrossProducts:
    """`CrossProducts` holds Z'WZ for Z = [X y] - shift.

    The shift is zero without an intercept; with one, which is column 0, it holds the means of the dense
    columns. `cross` covers the columns `inner`. Those are all, unless one large group is absorbed: its
    columns `outer` meet each other only in `diagonal`, and the inner ones in `border`, (inner, outer).
    """

    n: int
    shift: np.ndarray
    cross: np.ndarray
    inner: np.ndarray
    outer: np.ndarray
    diagonal: np.ndarray
    border: np.ndarray

    def moved(self, shift: np.ndarray) -> CrossProducts:
        """Return the cross-products of the same rows about another shift."""
        step = (self.shift - shift)[self.inner]
        if not step.any():
            return self
        # Z + 1 step' has the cross-products C + step h' + h step', with h = Z'W1 + (1'W1) step / 2.
        half = self.cross[0] + self.cross[0, 0] / 2 * step
        change = np.outer(step, half)
        change += np.outer(half, step)
        change += self.cross
        border = self.border + np.outer(step, self.border[0])
        return CrossProducts(self.n, shift, change, self.inner, self.outer, self.diagonal, border)

    def __add__(self, other: CrossProducts) -> CrossProducts:
        if not self.n or not other.n:
            return self if self.n else other
        first, second = self, other
        if (self.shift != other.shift).any():
            share = other.cross[0, 0] / (self.cross[0, 0] + other.cross[0, 0])
            shift = self.shift + share * (other.shift - self.shift)
            first, second = self.moved(shift), other.moved(shift)
        cross, diagonal = first.cross + second.cross, first.diagonal + second.diagonal
        border = first.border + second.border
        return CrossProducts(self.n + other.n, first.shift, cross, self.inner, self.outer, diagonal, border)

    def times(self, vector: np.ndarray) -> np.ndarray:
        """Return the product of Z'WZ with a vector."""
        inner, outer, product = vector[self.inner], vector[self.outer], np.empty(len(vector))
        product[self.inner] = self.cross @ inner + self.border @ outer
        product[self.outer] = inner @ self.border + self.diagonal * outer
        return product

    def squares(self, combination: np.ndarray) -> float | None:
        """Return the weighted sum of squares of a combination of Z's columns, unless it cancels too far."""
        inner, outer = combination[self.inner], combination[self.outer]
        apart = self.diagonal @ outer**2
        squares = float(inner @ self.cross @ inner + 2 * inner @ self.border @ outer + apart)
        return squares if squares >= 1e-4 * (self.cross.diagonal() @ inner**2 + apart) else None

    def norms(self) -> np.ndarray:
        """Return the weighted lengths of the inner columns before shifting."""
        shift = self.shift[self.inner]
        return np.sqrt(np.abs(self.cross.diagonal() + shift * (2 * self.cross[0] + shift * self.cross[0, 0])))


def total(grams: Iterable[CrossProducts]) -> CrossProducts:
    """Add up the cross-products of some blocks, in their order."""
    return reduce(add, grams)


def cross_products(
    matrix: Matrix, weights: np.ndarray | None, intercept: bool, absorb: bool = False
) -> CrossProducts:
    """Sum one block's cross-products. With `absorb`, a group of many columns is kept apart as `outer`."""
    shift = np.zeros(matrix.width)
    if intercept and len(matrix):
        sums = matrix.dense @ (matrix.dense[0] if weights is None else weights)
        shift[matrix.at[1:]] = sums[1:] / sums[0]
        matrix = matrix.shifted(shift)
    if weights is not None:
        matrix = matrix.scaled(np.sqrt(weights))

    dense = matrix.dense @ matrix.dense.T
    inner = np.arange(matrix.width)
    if not matrix.groups:
        return CrossProducts(len(matrix), shift, dense, inner, _NONE, np.empty(0), np.empty((len(inner), 0)))

    groups = sorted(matrix.groups, key=lambda group: -len(group.at))
    absorbed = groups[0] if absorb and len(groups[0].at) >= ABSORB_FROM else None
    outer = absorbed.at if absorbed else _NONE
    inner = np.delete(inner, outer)
    place = np.empty(matrix.width, np.intp)
    place[inner] = np.arange(len(inner))
    cross, border = np.zeros((len(inner), len(inner))), np.zeros((len(inner), len(outer)))
    diagonal = np.empty(0)

    def put(columns: np.ndarray, group: Group, products: np.ndarray) -> None:
        if group is absorbed:
            border[place[columns]] = products
        else:
            cross[place[columns, None], place[group.at]] = products
            cross[place[group.at, None], place[columns]] = products.T

    cross[place[matrix.at, None], place[matrix.at]] = dense
    for group in groups:
        put(matrix.at, group, group.sums(matrix.dense))
        squares = np.bincount(group.codes, _product(group, group), len(group.at) + 1)[:-1]
        if group is absorbed:
            diagonal = squares.astype(float)
        else:
            cross[place[group.at], place[group.at]] = squares
    for larger, smaller in combinations(groups, 2):
        put(smaller.at, larger, _by_cell(smaller, larger, _product(smaller, larger))[:-1, :-1])
    return CrossProducts(len(matrix), shift, cross, inner, outer, diagonal, border)


def _product(first: Group, second: Group) -> np.ndarray | None:
    """Return the product of each row's values in two groups, or None if both are plain indicators."""
    return first.values if second.values is None else first.times(second.values)


def _by_cell(first: Group, second: Group, values: np.ndarray | None) -> np.ndarray:
    """Sum the `values`, or count the rows, at each pair of codes in two groups."""
    shape = len(first.at) + 1, len(second.at) + 1
    return np.bincount(first.codes * shape[1] + second.codes, values, shape[0] * shape[1]).reshape(shape)

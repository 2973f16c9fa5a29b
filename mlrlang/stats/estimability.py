"""This module decides which combinations of coefficients the fitted rows determine.

A combination, such as a new row of X, is estimable when it is orthogonal to every null vector of the design.
In floating point that product is never quite zero. So each null vector is divided by the largest product that
rounding could explain (`in_rounding_units`), and a product under 1 then counts as zero (`negligible`).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlrlang.stats.matrix import Matrix

_OF_SPREAD = 1e-7
"""A row may break a dependency among the columns by this share of their spread, and still be estimable."""
_OF_SIZE = 1e-11
"""It may break one by this share of their size too, which matters for a column far from zero."""
_OF_EPSILON = 30
"""For data stored in single precision, it may also break one by this many of their rounding errors."""
LINKED = 1e-4
"""An estimable sum of fixed effects moves less than this along a random null vector with entries near 1."""
INVOLVED = 1e-7
"""A column with a smaller part than this in a dependency owes it to rounding error."""


def in_rounding_units(
    vectors: np.ndarray,
    lengths: np.ndarray,
    norms: np.ndarray,
    total_weight: np.ndarray | float,
    epsilon: np.ndarray | float | None = None,
) -> np.ndarray:
    """Scale the (m, columns) null `vectors`, so that their products with estimable rows are `negligible`.

    `lengths` are the weighted lengths of the columns about their means, and `norms` those about zero.
    `epsilon` is the relative rounding error of each column, if some were stored in single precision.
    All the arguments may have a first axis more, for a stack of fits.
    """
    of_size = _OF_SIZE if epsilon is None else _OF_SIZE + _OF_EPSILON * epsilon
    allowed = (_OF_SPREAD * lengths + of_size * norms) / np.sqrt(total_weight)[..., None]
    # The floor is for a column of zeros, in which a new row must have a zero too.
    return vectors / np.maximum(np.abs(vectors) @ allowed[..., None], 1e-100)


def negligible(products: np.ndarray) -> np.ndarray:
    """Say whether each product of a row with a null vector `in_rounding_units` counts as zero."""
    return np.abs(products) < 1


def linked(products: np.ndarray) -> np.ndarray:
    """Say whether each sum of fixed effects is estimable, from its product with a random null vector."""
    return negligible(products / LINKED)


@dataclass(frozen=True, eq=False)
class NullSpace:
    """A `NullSpace` holds the directions in which coefficients can move without changing any fitted value.

    A combination is estimable when it is orthogonal to all of them.
    """

    shift: np.ndarray
    """This is taken from each column, through the intercept, before `vectors` apply."""
    vectors: np.ndarray
    """Each row is a null vector, `in_rounding_units`."""
    empty: np.ndarray
    """This marks the columns that are zero on all the fitted rows. `vectors` leaves those directions out."""

    @classmethod
    def none(cls, width: int) -> NullSpace:
        """Return the null space of a fit in which every combination is estimable."""
        return cls(np.zeros(width), np.empty((0, width)), np.zeros(width, bool))

    @property
    def is_trivial(self) -> bool:
        """Say whether every combination is estimable."""
        return not len(self.vectors) and not self.empty.any()

    def estimable_rows(self, matrix: Matrix) -> np.ndarray:
        """Say whether each row of a block of X has one prediction, whichever columns are aliased."""
        estimable = np.ones(len(matrix), bool)
        if len(self.vectors):
            estimable &= negligible(matrix.shifted(self.shift).combine(self.vectors)).all(axis=0)
        if self.empty.any():
            estimable &= ~matrix.dense[self.empty[matrix.at]].any(axis=0)
            for group in matrix.groups:
                estimable &= group.combine(self.empty[None, group.at])[0] == 0
        return estimable

    def estimable(self, combinations: np.ndarray) -> np.ndarray:
        """Say whether each row of the (m, columns) `combinations` has one estimate."""
        refused = self.violations(combinations).any(axis=1) | combinations[:, self.empty].any(axis=1)
        return np.logical_not(refused)

    def violations(self, combinations: np.ndarray) -> np.ndarray:
        """Say whether each of the (m, columns) `combinations` moves along each of the `vectors`."""
        shifted = combinations - combinations[:, :1] * self.shift
        return ~negligible(shifted @ self.vectors.T)

    def estimable_among(self, columns: slice) -> np.ndarray:
        """Give a basis of the estimable combinations that involve only some columns, such as one term's."""
        width = len(self.empty)
        own = np.arange(width)[columns][~self.empty[columns]]
        basis = np.eye(len(own))
        if len(own) and len(self.vectors):
            _, sizes, directions = np.linalg.svd(self.vectors[:, own])
            basis = directions[np.count_nonzero(sizes >= max(1, 1e-12 * sizes[0])) :]
        combinations = np.zeros((len(basis), width))
        combinations[:, own] = basis
        return combinations


@dataclass(frozen=True, eq=False)
class EstimableSpace:
    """An `EstimableSpace` is the complement of a null space.

    It measures angles as if every column had length 1.
    """

    null_space: NullSpace
    lengths: np.ndarray
    """These are the lengths of the shifted columns."""

    @cached_property
    def _null(self) -> np.ndarray:
        return np.linalg.qr((self.null_space.vectors * self.lengths).T)[0].T

    def within(self, combinations: np.ndarray) -> np.ndarray:
        """Give a basis of the estimable part of a hypothesis, whose rows must be independent."""
        if not len(combinations):
            return combinations
        shift, empty = self.null_space.shift, self.null_space.empty
        shifted = combinations - combinations[:, :1] * shift
        used = np.flatnonzero(shifted.any(axis=0))
        basis = np.linalg.qr((shifted[:, used] / self.lengths[used]).T)[0].T
        overlap = np.hstack([basis @ self._null[:, used].T, basis[:, empty[used]]])
        if np.abs(overlap).max(initial=0) < INVOLVED:
            return combinations
        vectors, cosines, _ = np.linalg.svd(overlap)
        free = vectors[:, np.count_nonzero(cosines > INVOLVED) :].T @ basis
        estimable = np.zeros((len(free), len(shift)))
        estimable[:, used] = free * self.lengths[used]
        return estimable + estimable[:, :1] * shift

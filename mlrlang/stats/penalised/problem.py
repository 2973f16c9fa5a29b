"""This module puts a penalised regression in standard form: minimise b'Gb / 2 - c'b + penalty(b).

The unpenalised columns, such as the intercept, are regressed out, and the others are scaled. With more rows
than columns G is held, and with more columns than rows only the rows are.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from mlrlang.stats import aliasing
from mlrlang.stats.crossproducts import CrossProducts

_CONSTANT = 1e-12
"""A column whose spread is under this share of its size varies only by rounding."""


@dataclass(frozen=True, eq=False)
class ColumnRoles:
    """`ColumnRoles` say how each column of X is treated. Column 0 is all ones, even without an intercept."""

    intercept: bool
    standardised: np.ndarray
    penalised: np.ndarray

    @property
    def unpenalised(self) -> np.ndarray:
        """Return the positions of the columns, besides the intercept, that are fitted without a penalty."""
        return np.flatnonzero(~self.penalised)[1:]


class StandardForm(ABC):
    """A `StandardForm` is one set of rows, ready for a solver. Its sums are divided by their total weight."""

    c: np.ndarray
    diagonal: np.ndarray
    """This is the diagonal of G.

    It is zero for a column that can explain nothing, whose coefficient stays zero.
    """
    total: float
    """This is the mean square of the response, after the unpenalised columns."""
    _slopes: np.ndarray
    """These are the coefficients of the penalised columns and the response on the unpenalised ones."""

    def __init__(self, roles: ColumnRoles, means: np.ndarray, variances: np.ndarray) -> None:
        self._roles, self._own = roles, np.append(np.flatnonzero(roles.penalised), len(means) - 1)
        varies = variances > (_CONSTANT * means) ** 2
        self._shift = means if roles.intercept else np.zeros(len(means))
        self._factors = np.ones(len(means))
        """What each column is multiplied by."""
        scaled = np.flatnonzero(roles.standardised & varies[:-1])
        self._factors[scaled] = variances[scaled] ** -0.5
        if roles.intercept:
            self._factors[~varies] = 0

    @property
    def centre(self) -> float:
        """Return the prediction when every slope is zero: the mean response, or zero without an intercept."""
        return float(self._shift[-1])

    @abstractmethod
    def block(self, columns: np.ndarray) -> np.ndarray:
        """Return a copy of some rows and columns of G."""

    @abstractmethod
    def gradient(self, b: np.ndarray) -> np.ndarray:
        """Return c - Gb, which is each column's mean product with the residuals."""

    @abstractmethod
    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return x, with a row for each column, and y, for which x x' is G and x y is c."""

    @abstractmethod
    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the eigenvalues of G, and rows that sum to c, each along one of the eigenvectors."""

    def coefficients(self, path: np.ndarray) -> np.ndarray:
        """Turn rows of standard-form coefficients into those of all the columns, in their own units."""
        found = np.zeros((len(path), len(self._roles.penalised)))
        found[:, self._own[:-1]] = path
        found[:, self._roles.unpenalised] = self._slopes[:, -1] - path @ self._slopes[:, :-1].T
        found *= self._factors[:-1]
        found[:, 0] = self._shift[-1] - found[:, 1:] @ self._shift[1:-1]
        return found


class FromCrossProducts(StandardForm):
    """`FromCrossProducts` is the standard form of cross-products that have no absorbed columns."""

    def __init__(self, gram: CrossProducts, roles: ColumnRoles) -> None:
        weight = gram.cross[0, 0]
        means = gram.shift + gram.cross[0] / weight
        centred = gram.moved(np.append(0, means[1:])).cross / weight
        super().__init__(roles, means, np.maximum(centred.diagonal(), 0))
        moments = centred if roles.intercept else gram.moved(np.zeros(len(means))).cross / weight
        moments *= np.outer(self._factors, self._factors)

        own, free = self._own, roles.unpenalised
        inner, mixed = moments[own][:, own], moments[free][:, own]
        before = inner.diagonal().copy()
        self._slopes = (
            np.linalg.pinv(moments[free][:, free], aliasing.CROSS_PRODUCT_TOLERANCE, hermitian=True) @ mixed
        )
        if len(free):
            inner -= mixed.T @ self._slopes
        idle = aliasing.vanishes_in_cross_products(inner.diagonal(), before)
        inner[idle], inner[:, idle] = 0, 0
        self._gram, self.c = np.ascontiguousarray(inner[:-1, :-1]), inner[-1, :-1].copy()
        self.diagonal, self.total = self._gram.diagonal().copy(), float(inner[-1, -1])

    def block(self, columns: np.ndarray) -> np.ndarray:
        """Return a copy of some rows and columns of G."""
        return self._gram.take(columns, axis=0).take(columns, axis=1)

    def gradient(self, b: np.ndarray) -> np.ndarray:
        """Return c - Gb."""
        return self.c - self._gram @ b

    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return Cholesky's factor. G is often singular, so its diagonal is raised in the tenth digit."""
        joint = np.block([[self._gram, self.c[:, None]], [self.c, 2 * self.total + 1]])
        joint[np.diag_indices(len(self.c))] += np.where(self.diagonal > 0, 1e-10 * self.diagonal, 1)
        lower = np.linalg.cholesky(joint)
        return np.ascontiguousarray(lower[:-1, :-1]), lower[-1, :-1].copy()

    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the eigenvalues of G, and the parts of c along its eigenvectors."""
        values, vectors = np.linalg.eigh(self._gram)
        return values, (vectors * (self.c @ vectors)).T


class FromRows(StandardForm):
    """`FromRows` is the standard form of [X y], given with a row for each column.

    It takes over that array.
    """

    def __init__(self, columns: np.ndarray, weights: np.ndarray, roles: ColumnRoles) -> None:
        shares = weights / weights.sum()
        means, root = columns @ shares, np.sqrt(shares)
        columns -= means[:, None]
        columns *= root
        super().__init__(roles, means, np.vecdot(columns, columns))
        if not roles.intercept:
            columns += np.outer(means, root)
        columns *= self._factors[:, None]

        free = columns[roles.unpenalised]
        inner = columns[self._own] if len(free) else columns[1:]
        squares = before = np.vecdot(inner, inner)
        self._slopes = (inner @ np.linalg.pinv(free, np.sqrt(aliasing.CROSS_PRODUCT_TOLERANCE))).T
        if len(free):
            inner -= self._slopes.T @ free
            squares = np.vecdot(inner, inner)
        idle = aliasing.vanishes_in_cross_products(squares, before)
        inner[idle], squares[idle] = 0, 0
        self._x, self._y = inner[:-1], inner[-1]
        self.c, self.diagonal, self.total = self._x @ self._y, squares[:-1], float(squares[-1])

    def block(self, columns: np.ndarray) -> np.ndarray:
        """Return some rows and columns of G."""
        chosen = self._x[columns]
        return chosen @ chosen.T

    def gradient(self, b: np.ndarray) -> np.ndarray:
        """Return c - Gb."""
        used = np.flatnonzero(b)
        return self._x @ (self._y - b[used] @ self._x[used])

    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows themselves."""
        return self._x, self._y

    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the eigenvalues of G and the parts of c, from the smaller matrix x'x."""
        values, vectors = np.linalg.eigh(self._x.T @ self._x)
        return values, (vectors * (self._y @ vectors)).T @ self._x.T

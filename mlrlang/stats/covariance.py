"""This module holds a covariance in factors, so that 50,000 coefficients need no square matrix."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from mlrlang.stats.matrix import Group, Matrix

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SINGULAR = 1e-12
"""A matrix has no usable inverse if its smallest eigenvalue is under this share of its largest."""


@dataclass(frozen=True, eq=False)
class Covariance:
    """A `Covariance` is V = F M F' + (E E' + K F' + F K'), for the coefficients of the columns X - shift.

    F is `factor`, with a row of zeros for each aliased column, and M is `middle`: a number or a matrix. The
    part in brackets comes from an absorbed group and is zero outside its columns. `diagonal` is that of E E',
    and K is `border`. Only clusters give E E' anything off its diagonal. It is then E C E' for a diagonal C,
    and `links` lists E's entries as rows of (column, cluster, value, the cluster's entry of C). The methods
    all speak of the unshifted coefficients.
    """

    shift: np.ndarray
    factor: np.ndarray
    middle: np.ndarray | float = 1.0
    diagonal: np.ndarray | None = None
    border: np.ndarray | None = None
    links: np.ndarray | None = None
    block: csr_array | None = None
    """This is E C E' itself, which a model file holds in place of `links` where that is small."""
    lags: int = 0
    """For clusters that are times, C has Bartlett's weights this far from its diagonal."""
    noise: Covariance | None = None
    """Rounding could leave this of a robust covariance that is zero. A smaller variance comes out as NaN."""

    def __post_init__(self) -> None:
        # BLAS rounds differently by memory order, and a stored model must repeat every digit.
        for name in ("factor", "border"):
            if (array := getattr(self, name)) is not None:
                object.__setattr__(self, name, np.asfortranarray(array))

    @property
    def classical(self) -> bool:
        """Say whether it is a multiple of (X'WX)^-1."""
        return isinstance(self.middle, float)

    def scaled(self, variance: float) -> Covariance:
        """Multiply (X'WX)^-1 by a variance, which gives the classical covariance."""
        diagonal = None if self.diagonal is None else variance * self.diagonal
        return replace(self, middle=variance, diagonal=diagonal)

    def solve(self, products: np.ndarray) -> np.ndarray:
        """Return the shifted coefficients that have these shifted products X'Wy. It must be (X'WX)^-1."""
        solved = (self.factor @ (products @ self.factor).T).T
        return solved if self.diagonal is None else solved + self.diagonal * products

    def variances(self) -> np.ndarray:
        """Return the diagonal of V."""
        factor, border = self.unshifted(self.factor), self.border
        variances = self._quadratic(factor.T, None if border is None else border.T)
        if self.diagonal is not None:
            variances = variances + self.diagonal
        if self.noise is None:
            return variances
        return _above(variances, self.noise.variances())

    def of_rows(self, matrix: Matrix) -> np.ndarray:
        """Return x'Vx for each row x of a block of X."""
        shifted = matrix.shifted(self.shift)
        along = shifted.combine(self.factor.T)
        border = None if self.border is None else shifted.combine(self.border.T)
        variances = self._quadratic(along, border) + self.absorbed_part(matrix)
        if self.noise is None:
            return variances
        return _above(variances, self.noise._quadratic(along, None) + self.noise.absorbed_part(matrix))

    def absorbed_part(self, matrix: Matrix) -> np.ndarray | float:
        """Return x'EE'x for each row x of a block of X."""
        if self.diagonal is None:
            return 0.0
        group = self.absorbed_group(matrix)
        return group.times(group.combine(self.diagonal[None, group.at])[0])

    def absorbed_group(self, matrix: Matrix) -> Group:
        """Return the group of a block's columns that `diagonal` belongs to."""
        diagonal = (self.noise or self).diagonal
        assert diagonal is not None
        return max(matrix.groups, key=lambda group: diagonal[group.at].any())

    def along(self, combinations: np.ndarray) -> np.ndarray:
        """Return L F for the (m, columns) `combinations` L."""
        return (combinations - combinations[:, :1] * self.shift) @ self.factor

    def reaches_absorbed(self, combinations: np.ndarray) -> bool:
        """Say whether any of the combinations involves an absorbed column."""
        diagonal = (self.noise or self).diagonal
        return diagonal is not None and bool(combinations[:, diagonal != 0].any())

    def of(self, combinations: np.ndarray) -> np.ndarray:
        """Return L V L', the covariance of the (m, columns) `combinations` L."""
        along = self.along(combinations)
        covariance = np.dot(along, self.middle) @ along.T
        if self.border is not None:
            mixed = combinations @ self.border @ along.T
            covariance += mixed + mixed.T
        if self.block is not None:
            covariance += combinations @ (self.block @ combinations.T)
        elif self.links is not None:
            covariance += self.linked_part(combinations).toarray()
        elif self.diagonal is not None:
            covariance += (combinations * self.diagonal) @ combinations.T
        if self.noise is not None:
            lost = np.isnan(_above(covariance.diagonal(), self.noise.of(combinations).diagonal()))
            covariance[lost], covariance[:, lost] = np.nan, np.nan
        return covariance

    def linked_part(self, combinations: np.ndarray | csr_array) -> csr_array:
        """Return L E C E' L' for the (m, columns) `combinations` L, from `links`."""
        from scipy.sparse import csr_array

        assert self.links is not None
        columns, clusters = self.links[:, :2].T.astype(np.intp)
        shape = clusters.max(initial=0) + 1, len(self.shift)
        values, factors = self.links[:, 2:].T
        linked = csr_array((values, (clusters, columns)), shape) @ csr_array(combinations.T)
        weighted = csr_array((values * factors, (clusters, columns)), shape) @ csr_array(combinations.T)
        part = linked.T @ weighted
        for lag, weight in bartlett(self.lags, shape[0]):
            lagged = weight * (linked[lag:].T @ weighted[:-lag])
            part = part + lagged + lagged.T
        return csr_array(part)

    def wald(self, combinations: np.ndarray, distances: np.ndarray) -> float:
        """Return Wald's F, d'(L V L')^-1 d / m, or NaN if L V L' is singular. L must have full row rank."""
        if not self.reaches_absorbed(combinations):
            # With L F = R'Q' the design's conditioning stays in R, and is never squared.
            basis, upper = np.linalg.qr(self.along(combinations).T)
            distances = np.linalg.solve(upper.T, distances)
            covariance = np.dot(basis.T, self.middle) @ basis
            noise = self.noise.middle * np.eye(len(covariance)) if self.noise else None
        else:
            covariance = self.of(combinations)
            noise = self.noise.of(combinations) if self.noise else None
        return float(wald_statistics(distances, covariance, noise)) / len(distances)

    def unshifted(self, rows: np.ndarray) -> np.ndarray:
        """Restate coefficients b of X - shift as those of X. Only the intercept changes, by shift'b."""
        if not self.shift.any():
            return rows
        rows = rows.copy()
        rows[0] -= self.shift @ rows
        return rows

    def _quadratic(self, along: np.ndarray, border: np.ndarray | None) -> np.ndarray:
        """Return x'(F M F' + K F' + F K')x for each row x, from F'x and K'x."""
        if isinstance(self.middle, float):
            return self.middle * np.einsum("ij,ij->j", along, along)
        spread = self.middle @ along
        return np.einsum("ij,ij->j", along, spread if border is None else spread + 2 * border)


def wald_statistics(distances: np.ndarray, covariances: np.ndarray, noise: np.ndarray | None) -> np.ndarray:
    """Return d' V^-1 d for some distances and their covariance, or for each of a stack of them.

    It is NaN where V is singular, or in some direction no larger than the `noise` that rounding could leave.
    """
    testable = np.asarray((covariances.diagonal(axis1=-2, axis2=-1) > 0).all(axis=-1))
    covariances = np.where(testable[..., None, None], covariances, np.eye(distances.shape[-1]))
    scales = np.sqrt(covariances.diagonal(axis1=-2, axis2=-1))
    products = scales[..., None] * scales[..., None, :]
    if noise is not None:
        testable &= np.linalg.eigvalsh((covariances - noise) / products)[..., 0] > 0
    values, vectors = np.linalg.eigh(covariances / products)
    testable &= invertible(values)
    along = ((distances / scales)[..., None, :] @ vectors)[..., 0, :]
    return (along**2 / np.where(testable[..., None], values, np.nan)).sum(axis=-1)


def invertible(eigenvalues: np.ndarray) -> np.ndarray:
    """Say whether a symmetric matrix with these ascending eigenvalues, or each in a stack, has an inverse."""
    smallest, largest = eigenvalues[..., 0], eigenvalues[..., -1]
    return (smallest > _SINGULAR * largest) & (largest > 0)


def bartlett(lags: int, times: int) -> list[tuple[int, float]]:
    """List each lag from 1 up that so many times allow, with its weight in Newey and West's estimator."""
    return [(lag, 1 - lag / (lags + 1)) for lag in range(1, min(lags + 1, times))]


def _above(variances: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Put NaN for the variances that are rounding error, or negative as multi-way ones can be."""
    return np.where(variances < noise, np.nan, variances)


def selecting(columns: np.ndarray, width: int) -> np.ndarray:
    """Return the combinations that each pick one of the `columns`."""
    combinations = np.zeros((len(columns), width))
    combinations[np.arange(len(columns)), columns] = 1
    return combinations

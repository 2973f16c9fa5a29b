"""This module makes the two-sided Durbin-Watson test of lmtest::dwtest from blocks of consecutive rows.

With D the matrix that takes differences and Q the design's orthonormal columns, the statistic's exact mean
and variance need only S = (DQ)'DQ and the second differences of Q.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import nan, pi, sqrt
from typing import Any

import numpy as np

from mlrlang.stats.covariance import Covariance
from mlrlang.stats.inference.residuals import Departure, WeightedRows
from mlrlang.stats.special import special

EXACT_BELOW = 100
"""With fewer rows the p-value is exact, and with more it is a normal approximation, as in lmtest."""


@dataclass(frozen=True, eq=False)
class Stretch:
    """A `Stretch` holds the residuals of consecutive rows, and their rows of Q.

    The columns of Q for an absorbed factor are the sparse `outer`, and the others are `inner`.
    """

    residual: np.ndarray
    inner: np.ndarray
    outer: Any = None

    @classmethod
    def of(cls, inverse: Covariance, rows: WeightedRows) -> Stretch:
        """Make the stretch of a block of rows, given the fit's (X'WX)^-1."""
        inner, diagonal = rows.design.combine(inverse.factor.T).T, inverse.diagonal
        if diagonal is None:
            return cls(rows.residual, inner)
        from scipy.sparse import csr_array

        group = inverse.absorbed_group(rows.design)
        values = group.combine(np.sqrt(diagonal)[None, group.at])[0]
        count = len(values)
        outer = csr_array((values, group.codes, np.arange(count + 1)), (count, len(group.at) + 1))
        return cls(rows.residual, inner, outer)

    @property
    def leverage(self) -> np.ndarray:
        """Return the leverage of each row, which is the squared length of its row of Q."""
        inner = np.einsum("ij,ij->i", self.inner, self.inner)
        return inner if self.outer is None else inner + (self.outer * self.outer).sum(axis=1)

    def __getitem__(self, rows: slice) -> Stretch:
        outer = None if self.outer is None else self.outer[rows]
        return Stretch(self.residual[rows].copy(), self.inner[rows].copy(), outer)

    def __add__(self, other: Stretch) -> Stretch:
        outer = None
        if self.outer is not None:
            from scipy.sparse import vstack

            outer = vstack([self.outer, other.outer], "csr")
        return Stretch(np.append(self.residual, other.residual), np.vstack([self.inner, other.inner]), outer)

    def sums(self) -> tuple[Any, ...]:
        """Return the sums over these rows from which the statistic, its mean and its variance follow.

        They are the squared differences of the residuals, the trace of S, the products of neighbouring
        differences of Q, and then each block of S.
        """
        changes, steps = np.diff(self.residual), np.diff(self.inner, axis=0)
        cross = steps.T @ steps
        trace, neighbours = cross.trace(), np.einsum("ij,ij->", steps[1:], steps[:-1])
        if self.outer is None:
            return changes @ changes, trace, neighbours, cross
        sparse = self.outer[1:] - self.outer[:-1]
        trace, neighbours = trace + (sparse * sparse).sum(), neighbours + (sparse[1:] * sparse[:-1]).sum()
        border = sparse.T @ steps
        return changes @ changes, trace, neighbours, cross, border, border, sparse.T @ sparse


@dataclass(frozen=True, eq=False)
class DurbinWatson:
    """A `DurbinWatson` holds the sums of consecutive rows, and adds to that of the rows which follow.

    It keeps the last two rows for the differences across the join, and enough of the first for an exact test.
    """

    sums: tuple[Any, ...]
    head: Stretch
    tail: Stretch

    @classmethod
    def of(cls, stretch: Stretch) -> DurbinWatson:
        """Take the sums of one stretch of rows."""
        return cls(stretch.sums(), stretch[:EXACT_BELOW], stretch[-2:])

    def __add__(self, other: DurbinWatson) -> DurbinWatson:
        before, after = self.tail, other.head[:2]
        parts = zip(self.sums, other.sums, (before + after).sums(), before.sums(), after.sums(), strict=True)
        sums = tuple(first + (second + (seam - left - right)) for first, second, seam, left, right in parts)
        return DurbinWatson(sums, (self.head + other.head)[:EXACT_BELOW], (before + other.tail)[-2:])

    def test(self, n: int, rank: int, sse: float) -> Departure:
        """Make the test, once all the rows are added.

        Its size is the correlation of neighbouring residuals, less what the design alone would give.
        """
        changes, trace, neighbours, *blocks = self.sums
        statistic, df = float(changes / sse), n - rank
        mean = float(2 * (n - 1) - trace) / df
        if df < 2:
            return Departure(statistic)
        if n < EXACT_BELOW:
            p = 2 * _smaller_tail(self._eigenvalues(df) - statistic)
        else:
            squares = (
                2 * (3 * n - 4) - 4 * (trace - neighbours) + sum((block * block).sum() for block in blocks)
            )
            variance = 2 * (squares - df * mean**2) / (df * (df + 2))
            if not variance > 1e-9 / n:
                return Departure(statistic, nan, (mean - statistic) / 2)
            p = 2 * float(special("ndtr")(-abs(statistic - mean) / sqrt(variance)))
        return Departure(statistic, p, (mean - statistic) / 2)

    def _eigenvalues(self, df: int) -> np.ndarray:
        """Return the eigenvalues of D'D within the space of the residuals."""
        stretch = self.head
        basis = (
            stretch.inner if stretch.outer is None else np.hstack([stretch.inner, stretch.outer.toarray()])
        )
        steps = np.diff(np.eye(len(basis)) - basis @ basis.T, axis=0)
        return np.linalg.eigvalsh(steps.T @ steps)[-df:]


def _smaller_tail(weights: np.ndarray) -> float:
    """Return the chance that a weighted sum of squared normals has its less likely sign.

    It is NaN if all the weights are zero. The moment generating function M is inverted along a line through
    the saddle point of M(s) / s, where the integrand neither oscillates nor cancels, so that a tiny
    probability keeps its digits.
    """
    if np.abs(weights).max() < 1e-9:
        return nan
    weights = weights if weights.sum() < 0 else -weights
    if weights.max() <= 1e-14:
        return 0.0
    pole = 0.5 / weights.max()
    trials = pole * np.linspace(0, 1, 402)[1:-1]
    heights = -np.log1p(-2 * np.outer(trials, weights)).sum(axis=1) / 2 - np.log(trials)
    saddle = trials[heights.argmin()]

    # With Im s = reach sinh(u) the integrand decays exponentially, and the trapezoid rule converges as fast.
    step, reach = 0.1, min(saddle, pole - saddle)
    u = np.arange(0.5, 500) * step
    s = saddle + 1j * reach * np.sinh(u)
    integrand = np.exp(-np.log(1 - 2 * np.outer(s, weights)).sum(axis=1) / 2) / s * reach * np.cosh(u)
    tail = step / pi * float(integrand.real.sum())
    return max(min(tail, 1 - tail), 0.0)

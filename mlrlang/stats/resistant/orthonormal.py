"""This module restates a regression on orthonormal columns, where collinearity costs no digits."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap

import numpy as np

from mlrlang.parallel import Answer, added, ordered_map
from mlrlang.stats.covariance import Covariance
from mlrlang.stats.matrix import Matrix, Scan

_NEGLIGIBLE = 1e-10
"""An eigenvalue this far below the largest is taken as zero."""

RowBlock = tuple[np.ndarray, np.ndarray]
"""This holds some rows of Q, as (columns, rows), and of y."""


@dataclass(frozen=True, eq=False)
class Orthonormal:
    """An `Orthonormal` is a regression of y on Q = X F, with each row times a `power` of its weight."""

    scan: Scan
    inverse: Covariance
    """This is the least-squares fit's (X'WX)^-1, whose factor is F."""
    power: float
    n: int
    held: list[RowBlock] | None = None
    """These are the blocks of rows, if they are kept between passes."""

    @classmethod
    def of(cls, scan: Scan, inverse: Covariance, power: float, n: int, hold: bool) -> Orthonormal:
        """Return the problem of the `n` rows of a `scan`. With `hold`, they are rotated only once."""
        problem = cls(scan, inverse, power, n)
        return replace(problem, held=list(problem.blocks())) if hold else problem

    def of_rows(self, q: np.ndarray, y: np.ndarray) -> Orthonormal:
        """Return some of its rows as a problem of their own, which is held in memory."""
        return replace(self, n=len(y), held=[(q, y)])

    @property
    def width(self) -> int:
        """Return the number of columns, which is the design's rank."""
        return self.inverse.factor.shape[1]

    @cached_property
    def gram(self) -> np.ndarray:
        """Return Q'Q, which is the identity only for the rows and weights that F came from."""
        return np.asarray(sum(self.map(lambda q, _: q @ q.T)))

    def map(self, task: Callable[[np.ndarray, np.ndarray], Answer]) -> Iterator[Answer]:
        """Give `task(Q, y)` for each block, in order."""
        if self.held is not None:
            return ordered_map(lambda block: task(*block), self.held)
        inverse, power = self.inverse, self.power
        return self.scan(lambda matrix, weights: task(*_rotated(matrix, weights, inverse, power)))

    def blocks(self) -> Iterator[RowBlock]:
        """Yield Q and y for each block, in order."""
        return self.map(lambda q, y: (q, y))

    def summed(self, task: Callable[[np.ndarray, np.ndarray], tuple]) -> tuple:
        """Return the sums over the blocks of each part of `task(Q, y)`."""
        return tuple(added(self.map(task)))

    def residuals(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the residuals of all the rows under some coefficients of Q."""
        return np.concatenate(list(self.map(lambda q, y: y - coefficients @ q)))

    def coefficients(self, rotated: np.ndarray, rounding: float) -> np.ndarray:
        """Return the coefficients of X that give the same fit as these coefficients of Q.

        One that moves the fit by less than `rounding` is zero, as often with tied responses.
        """
        coefficients = self.inverse.unshifted(self.inverse.factor @ rotated)
        negligible = rounding * np.sqrt(self.n * self.inverse.variances())
        return np.where(np.abs(coefficients) > negligible, coefficients, 0.0)

    def sample(self, size: int) -> RowBlock:
        """Draw about `size` rows at random, with more where those miss a column, as for a rare level.

        One stream of random numbers runs through the blocks, so the sample is the same however they are cut.
        """
        if size >= self.n:
            return joined(self.blocks())
        share, random = size / self.n, np.random.default_rng(0)

        def draw(q: np.ndarray, y: np.ndarray) -> RowBlock:
            chosen = np.flatnonzero(random.random(len(y)) < share)
            return q[:, chosen], y[chosen]

        q, y = joined(starmap(draw, self.blocks()))
        for _ in range(self.width):
            values, vectors = np.linalg.eigh(q @ q.T)
            missed = vectors[:, values <= _NEGLIGIBLE * values[-1]]
            if not missed.size:
                break
            q, y = joined([(q, y), self._reaching(missed, size)])
        return q, y

    def _reaching(self, directions: np.ndarray, most: int) -> RowBlock:
        """Return up to `most` of the rows that have a part in some `directions` that a sample missed."""

        def pick(q: np.ndarray, y: np.ndarray) -> RowBlock:
            chosen = ((directions.T @ q) ** 2).sum(0) > _NEGLIGIBLE * (q**2).sum(0)
            return q[:, chosen], y[chosen]

        q, y = joined(self.map(pick))
        step = len(y) // most + 1
        return q[:, ::step], y[::step]


def _rotated(matrix: Matrix, weights: np.ndarray | None, inverse: Covariance, power: float) -> RowBlock:
    """Turn a block of [X y] into Q and y."""
    q = matrix.without_response().shifted(inverse.shift).combine(inverse.factor.T)
    y = matrix.dense[-1].copy()
    if weights is None:
        return q, y
    scales = weights**power
    return q * scales, y * scales


def joined(blocks: Iterable[RowBlock]) -> RowBlock:
    """Join blocks of Q and y into one."""
    columns, responses = zip(*blocks, strict=True)
    return np.concatenate(columns, axis=1), np.concatenate(responses)

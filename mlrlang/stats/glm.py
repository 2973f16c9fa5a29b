"""This module maximises the likelihood of a generalised linear model whose rows come in blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from mlrlang.parallel import Answer
from mlrlang.stats import separation
from mlrlang.stats.convergence import NotConverged
from mlrlang.stats.covariance import Covariance
from mlrlang.stats.crossproducts import cross_products, total
from mlrlang.stats.estimability import NullSpace
from mlrlang.stats.irls import NewtonStep, TrialStep, irls, working_residuals
from mlrlang.stats.likelihoods import Likelihood
from mlrlang.stats.matrix import Matrix
from mlrlang.stats.separation import OffsetScan
from mlrlang.stats.solve import Solution, solve

_SETTLED, _SETTLED_LONG = 1e-9, 1e-6
"""The last step may move a linear predictor this far, where steps cost nothing and where they do."""
_SAMPLE_ROWS, _SAMPLE_STEPS, _SAMPLE_SETTLED = 50_000, 8, 0.05
"""A long table starts from a rough fit to a sample of so many rows, if that takes no more steps than this."""
_POLISHED = 1e-13
"""Steps with a sample's information stop once they gain less log-likelihood than this for each row."""


class _Regression(NamedTuple):
    """This holds one step's weighted regression, and the sum of squared Pearson residuals before the step."""

    solution: Solution
    pearson: float


@dataclass(frozen=True, eq=False)
class Maximum:
    """A `Maximum` holds the estimates that maximise a likelihood, or their limit under separation."""

    coefficients: np.ndarray
    """Under separation, these are the finite part: the maximum over the rows that remain."""
    kept: np.ndarray
    null_space: NullSpace
    """Under separation, this is the null space of the rows that remain."""
    inverse: Covariance
    """This is the inverse of the information, X'WX."""
    deviance: float
    pearson: float
    """This is the sum of squared Pearson residuals."""
    directions: np.ndarray
    """Each row is a direction that separates some rows of the data."""
    limits: np.ndarray
    """Each coefficient has 0 here if it is finite, else the infinity that it tends to, or NaN if free."""
    separated: int
    """So many rows are fitted exactly in the limit."""


@dataclass(frozen=True, eq=False)
class Problem:
    """A `Problem` is a likelihood over the `n` rows of a scan, and the `WeightedSolver` that maximises it.

    `factors` and `epsilon` are as for `solve`.
    """

    scan: OffsetScan
    likelihood: Likelihood
    n: int
    width: int
    intercept: bool
    factors: Sequence[slice] = ()
    epsilon: np.ndarray | None = None

    def maximise(self) -> Maximum:
        """Find the estimates, setting aside rows as they prove to be separated. Raises NotConverged."""
        settled = _SETTLED if self.n < _SAMPLE_ROWS else _SETTLED_LONG
        stop = irls(self, settled, self._from_sample())
        directions, rest, first = np.empty((0, self.width)), self, stop.first.regression.solution
        while stop.direction is not None and rest.n:
            directions = np.vstack([directions, stop.direction])
            scan = separation.remaining(self.scan, directions)
            rest = replace(self, scan=scan, n=sum(scan(lambda matrix, *_: len(matrix))))
            if rest.n:
                stop = irls(rest, settled)
        zeros = limits = np.zeros(self.width)
        if len(directions):
            limits = separation.limits(self.scan, directions, first, self.intercept)
        last, pearson = stop.last.regression
        found = Maximum(
            coefficients=stop.reached,
            kept=first.kept,
            null_space=last.null_space,
            inverse=last.inverse,
            deviance=max(stop.deviance, 0.0),
            pearson=pearson,
            directions=directions,
            limits=limits,
            separated=self.n - rest.n,
        )
        if rest.n:
            return found
        # Under complete separation nothing is left to fit.
        null_space = replace(NullSpace.none(self.width), empty=np.ones(self.width, bool))
        inverse = Covariance(zeros, np.empty((self.width, 0)))
        return replace(
            found, coefficients=zeros, null_space=null_space, inverse=inverse, deviance=0.0, pearson=0.0
        )

    def step(self, start: np.ndarray | None) -> NewtonStep[_Regression]:
        """Regress the working residuals at some coefficients, or else a guess at the linear predictor."""
        likelihood, scan, intercept = self.likelihood, self.scan, self.intercept

        def working(task: Callable[[Matrix, np.ndarray | None], Answer], /) -> Iterator[Answer]:
            return scan(lambda *block: task(*_working_block(likelihood, start, *block)))

        gram = total(working(lambda matrix, weights: cross_products(matrix, weights, intercept, absorb=True)))
        solution = solve(gram, working, intercept, self.factors, refine=False, epsilon=self.epsilon)
        regression = _Regression(solution, float(gram.norms()[-1] ** 2))
        start_or_zero = np.zeros(self.width) if start is None else start
        return NewtonStep(start_or_zero, solution.coefficients, regression, solution.rank)

    def trial(self, start: np.ndarray, move: np.ndarray) -> TrialStep:
        """Say what adding `move` to the coefficients would do to all the rows."""
        likelihood, both = self.likelihood, np.array([start, move])

        def task(matrix: Matrix, weights: np.ndarray | None, offset: np.ndarray | float) -> TrialStep:
            eta, moves = matrix.without_response().combine(both)
            return TrialStep.of(likelihood, matrix.dense[-1], weights, eta + offset, moves)

        return reduce(TrialStep.joined, self.scan(task))

    def separating(self, move: np.ndarray) -> np.ndarray | None:
        """Return the separating direction that a suspect step approaches, if the rows bear one out."""
        return separation.confirmed(self.scan, self.likelihood, move, self.intercept)

    def restricted(self, wanted: np.ndarray) -> Problem:
        """Return the problem of the same rows, with zeros in all columns but those `wanted`."""
        scan, kept = self.scan, np.append(wanted, True)

        def zeroed(matrix: Matrix) -> Matrix:
            groups = tuple(
                replace(g, codes=np.where(np.append(kept[g.at], False)[g.codes], g.codes, len(g.at)))
                for g in matrix.groups
            )
            return replace(matrix, dense=matrix.dense * kept[matrix.at, None], groups=groups)

        return replace(self, scan=lambda task: scan(lambda matrix, *rest: task(zeroed(matrix), *rest)))

    def null_deviance(self, mean: float, intercept: bool, has_offset: bool) -> float:
        """Return the deviance of the intercept, if there is one, and the offset. `mean` is the response's."""
        likelihood, scan = self.likelihood, self.scan
        level = float(likelihood.link(np.array(mean))) if intercept else 0.0

        def constant(matrix: Matrix) -> Matrix:
            return Matrix.of(np.array([np.ones(len(matrix)), matrix.dense[-1]]))

        def deviance(matrix: Matrix, weights: np.ndarray | None, offset: np.ndarray | float) -> float:
            deviances = likelihood.deviance(matrix.dense[-1], np.asarray(level + offset))
            return float(deviances.sum() if weights is None else weights @ deviances)

        if intercept and has_offset:
            alone = Problem(
                lambda task: scan(lambda matrix, *rest: task(constant(matrix), *rest)),
                likelihood,
                self.n,
                1,
                True,
            )
            return alone.maximise().deviance
        return max(sum(scan(deviance)), 0.0)

    def _from_sample(self) -> np.ndarray | None:
        """Start a long table from the fit to a sample, unless that fails to settle quickly."""
        share = max(_SAMPLE_ROWS, 100 * self.width) / self.n
        if share > 0.25:
            return None

        def draw(matrix: Matrix, weights: np.ndarray | None, offset: np.ndarray | float) -> tuple:
            rows = np.flatnonzero(np.random.default_rng(0).random(len(matrix)) < share)
            return separation.taken(rows, matrix, weights, offset)

        matrices, weights, offsets = zip(*self.scan(draw), strict=True)
        block = (
            Matrix.stacked(matrices),
            None if weights[0] is None else np.concatenate(weights),
            np.concatenate(offsets) if np.ndim(offsets[0]) else offsets[0],
        )
        try:
            sample = replace(self, scan=lambda task: iter([task(*block)]))
            stop = irls(sample, _SAMPLE_SETTLED, most_steps=_SAMPLE_STEPS)
        except NotConverged:
            return None
        if stop.direction is not None:
            return None
        return self._polished(stop.reached, stop.last.regression.solution.inverse, len(block[0]) / self.n)

    def _polished(self, coefficients: np.ndarray, inverse: Covariance, share: float) -> np.ndarray:
        """Take steps with the information of a sample, while they shrink fast. Each needs only the scores."""
        likelihood, best, least = self.likelihood, coefficients, np.inf

        def scores(at: np.ndarray) -> np.ndarray:
            def task(matrix: Matrix, weights: np.ndarray | None, offset: np.ndarray | float) -> np.ndarray:
                design = matrix.without_response()
                residuals = likelihood.moments(matrix.dense[-1], design.times(at) + offset)[0]
                return design.sums((residuals if weights is None else residuals * weights)[None])[0]

            sums = np.asarray(sum(self.scan(task)))
            return sums - inverse.shift * sums[0]

        for _ in range(_SAMPLE_STEPS):
            gradient = scores(coefficients)
            step = share * inverse.solve(gradient)
            if not (gain := gradient @ step) < least / 4:
                break
            best, least = coefficients, gain
            coefficients = coefficients + inverse.unshifted(step)
            if gain < _POLISHED * self.n:
                return coefficients
        return best


def _working_block(
    likelihood: Likelihood,
    coefficients: np.ndarray | None,
    matrix: Matrix,
    weights: np.ndarray | None,
    offset: np.ndarray | float,
) -> tuple[Matrix, np.ndarray]:
    """Return a block of the weighted regression that gives the step, or without coefficients a guess."""
    y = matrix.dense[-1]
    if coefficients is None:
        eta = likelihood.start(y)
    else:
        eta = matrix.without_response().times(coefficients) + offset
    working, variances = working_residuals(likelihood, y, eta)
    if coefficients is None:
        working += eta - offset
    return matrix.with_response(working), variances if weights is None else variances * weights

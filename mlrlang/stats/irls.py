"""This module holds the loop of iteratively reweighted least squares (IRLS).

Under a canonical link, each of Newton's steps on the likelihood is a weighted regression. The loop decides
how far to step and when to stop. A `WeightedSolver` does the regression, with fixed effects or without.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from mlrlang import progress
from mlrlang.stats import separation
from mlrlang.stats.convergence import NotConverged
from mlrlang.stats.likelihoods import Likelihood

MOST_STEPS = 150
SMALLEST_VARIANCE = 1e-30
"""With a smaller variance, a row's working response would leave the range of a double."""
_NOISE = 1e-5
"""A step this short that is not half the one before is held up by rounding alone."""
_FAR_OUT = 10.0
"""The move of a linear predictor beyond this is judged in proportion to its size."""
_SAFE_MOVE = 0.1
"""So short a step cannot lower the likelihood, so if it seems to, that is rounding."""
_ALL_BUT_STILL = 1e-5
"""Separation is suspected once a step takes some rows towards their responses, and others only this far."""

Regression = TypeVar("Regression")


class TrialStep(NamedTuple):
    """A `TrialStep` says what a step would do to the deviance, and how far it moves the linear predictors."""

    before: float
    after: float
    largest: float
    towards: float
    """This is the furthest that any row moves towards a response at its bound, such as a count of 0."""
    away: float
    """This is the furthest that any row moves otherwise."""

    @classmethod
    def of(
        cls,
        likelihood: Likelihood,
        y: np.ndarray,
        weights: np.ndarray | None,
        eta: np.ndarray,
        moves: np.ndarray,
    ) -> TrialStep:
        """Try a step that adds `moves` to the linear predictors `eta` of some rows."""
        deviances = likelihood.deviance(y, np.array([eta, eta + moves]))
        before, after = (deviances.sum(axis=1) if weights is None else deviances @ weights).tolist()
        largest = (np.abs(moves) / np.maximum(np.abs(eta) / _FAR_OUT, 1)).max(initial=0)
        return cls(before, after, float(largest), *separation.movement(likelihood.side(y), moves))

    def joined(self, other: TrialStep) -> TrialStep:
        """Return the trial of two blocks of rows together."""
        furthest = np.maximum(self[2:], other[2:]).tolist()
        return TrialStep(self.before + other.before, self.after + other.after, *furthest)


@dataclass(frozen=True, eq=False)
class NewtonStep(Generic[Regression]):
    """A `NewtonStep` is one step of IRLS. Its `start` and `move` are in the solver's own parameters."""

    start: np.ndarray
    move: np.ndarray
    regression: Regression
    rank: int


class WeightedSolver(Protocol[Regression]):
    """A `WeightedSolver` holds the rows of a generalised linear model, and regresses its working response."""

    def step(self, start: np.ndarray | None) -> NewtonStep[Regression]:
        """Find Newton's step from `start`. With None, find a step from zero to a first guess."""

    def trial(self, start: np.ndarray, move: np.ndarray) -> TrialStep:
        """Say what a step would do to all the rows."""

    def separating(self, move: np.ndarray) -> np.ndarray | None:
        """Return the separating direction that a suspect step approaches, if the rows bear one out."""


@dataclass(frozen=True, eq=False)
class Stop(Generic[Regression]):
    """A `Stop` is where IRLS ended: at the maximum, or on finding a `direction` that separates some rows."""

    first: NewtonStep[Regression]
    last: NewtonStep[Regression]
    deviance: float
    direction: np.ndarray | None = None

    @property
    def reached(self) -> np.ndarray:
        """Return the parameters after the last step."""
        return self.last.start + self.last.move


def irls(
    solver: WeightedSolver[Regression],
    settled: float,
    start: np.ndarray | None = None,
    most_steps: int = MOST_STEPS,
) -> Stop[Regression]:
    """Take Newton's steps until one moves no linear predictor by `settled`, or one shows separation.

    A step that raises the deviance is halved. The last regression has the weights from before its step, so
    its covariance is right to about `settled`, and the estimates to its square. Raises NotConverged.
    """
    first, previous = None, np.inf
    if start is None:
        first = solver.step(None)
        start = first.move
    for count in range(1, most_steps + 1):
        progress.report("Maximising the likelihood")
        step = solver.step(start)
        first, move = first or step, step.move
        if not np.isfinite(move).all() or step.rank < first.rank:  # Some weights have run to an extreme.
            raise NotConverged(count)
        trial = solver.trial(step.start, move)
        if trial.largest < settled or previous / 2 < trial.largest < _NOISE:
            return Stop(first, step, trial.after)
        is_suspect = trial.towards > 0.5 and trial.away < _ALL_BUT_STILL
        if is_suspect and (direction := solver.separating(move)) is not None:
            return Stop(first, step, trial.after, direction)
        before = trial.before
        while not trial.after <= before and trial.largest > _SAFE_MOVE:
            move = move / 2
            trial = solver.trial(step.start, move)
        start, previous = step.start + move, trial.largest
    raise NotConverged(most_steps)


def working_residuals(
    likelihood: Likelihood, y: np.ndarray, eta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's working residual, (y - mean) / variance, and the variance, which is its weight."""
    residuals, variances = likelihood.moments(y, eta)
    floored = np.maximum(variances, SMALLEST_VARIANCE)
    working = residuals / floored
    if (far := variances < SMALLEST_VARIANCE).any():
        # However well a row is fitted it asks for one more unit, or separation would pass for convergence.
        working = np.where(far & (np.abs(working) < 1), likelihood.side(y), working)
    return working, floored

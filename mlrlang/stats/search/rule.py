"""This module says how a search is to run, and defines the criteria and tests that it goes by."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import exp, inf, log, nan
from typing import Any, Literal

import numpy as np

from mlrlang.stats.distributions import f_log_p, f_p
from mlrlang.stats.search.predictor import Predictor
from mlrlang.stats.search.problem import SearchProblem
from mlrlang.stats.search.submodel import TIE, Move, Submodel

SearchMethod = Literal["backward", "forward", "stepwise", "best", "lasso"]
By = Literal["p", "aic", "bic", "adjr2", "cp", "validation"]
ValidationScore = Callable[[Predictor], float]
"""It gives a model's SSE on the validation rows."""


class SaturatedModel(Exception):
    """A `SaturatedModel` is raised if a search needs a residual of the full model, and there is none."""


@dataclass(frozen=True)
class SearchRule:
    """A `SearchRule` holds the method of a search, what it goes by, and its limits.

    A stepwise search tries its `move_kinds` in turn, where it `has_room` for them. It makes the best move of
    the first kind that the rule `forces` or accepts, and starts again. It ends when there is no such move, or
    when it returns to a model that it has left. Terms are numbers here, and the methods that judge a move
    take arrays as well, so that one search and many in lockstep go by the same rule.
    """

    method: SearchMethod
    by: By = "p"
    enter: float = 0.05
    stay: float = 0.05
    """A term enters if its p is under `enter`, and leaves if it is over `stay`."""
    size: int | None = None
    """The chosen model must have this many terms."""
    most: int | None = None
    """It may have at most this many."""
    keep: tuple[int, ...] = ()
    """These terms must stay. They include all that they contain."""
    from_full: bool = False
    """This says that a stepwise search starts from all the candidates."""
    top: int = 1
    sizes: bool = True
    """This says that the exact search lists the `top` subsets of each size, besides the winner."""

    def largest(self, candidates: int) -> int:
        """Return the most terms that the chosen model may have."""
        return min(limit for limit in (candidates, self.size, self.most) if limit is not None)

    @property
    def starts_full(self) -> bool:
        """Say whether the search starts from the model with every candidate."""
        return self.from_full or self.method == "backward"

    def start(self, candidates: int) -> Sequence[int]:
        """Return the terms that the search starts from."""
        return range(candidates) if self.starts_full else self.keep

    @property
    def move_kinds(self) -> tuple[bool, ...]:
        """Return the kinds of move that it tries, in turn: False for a removal and True for an addition."""
        return {"backward": (False,), "forward": (True,), "stepwise": (False, True)}.get(self.method, ())

    @property
    def runs_in_lockstep(self) -> bool:
        """Say whether `LockstepSearch` can follow this rule."""
        return bool(self.move_kinds) and self.by != "validation" and len(self.stages) == 1

    @property
    def stages(self) -> tuple[SearchRule, ...]:
        """Return the rules to follow in turn. Stepwise treats a `size` as a limit, and then makes it up."""
        if self.method != "stepwise" or self.size is None:
            return (self,)
        return replace(self, size=None, most=self.size), replace(self, method="forward")

    def has_room(self, terms: Any, candidates: int, adds: bool) -> Any:
        """Say whether the limits of size let a model of so many `terms` gain one, or lose one."""
        return terms < self.largest(candidates) if adds else terms > (self.size or 0)

    def forces(self, terms: Any, candidates: int) -> Any:
        """Say whether a model of so many `terms` must take any move that it has room for, however poor."""
        return (self.size is not None) | (terms > self.largest(candidates))

    def log_level(self, adds: bool) -> float:
        """Return the logarithm of the significance level for an addition, or for a removal."""
        return log(self.enter if adds else self.stay)

    def accepts_p(self, log_p: Any, adds: bool) -> Any:
        """Say whether a search by p makes a move that has this test."""
        return log_p < self.log_level(adds) if adds else log_p > self.log_level(adds)

    def accepts_score(self, before: Any, after: Any, adds: bool) -> Any:
        """Say whether a search by a criterion makes a move. A tie goes to the smaller model."""
        margin = TIE * abs(before)
        return after < before - margin if adds else after <= before + margin

    def level_range(self, tests: Sequence[tuple[float, bool]]) -> tuple[float, float]:
        """Return the largest p that was significant and the smallest that was not, given (log p, adds)."""
        significant = [log_p for log_p, adds in tests if self.accepts_p(log_p, adds) == adds]
        others = [log_p for log_p, adds in tests if self.accepts_p(log_p, adds) != adds]
        return exp(max(significant, default=-inf)), exp(min(others, default=0.0))


@dataclass(frozen=True)
class Criterion:
    """A `Criterion` is AIC, BIC, adjusted R² or Cp as scale(k) * SSE + offset(k), for k coefficients.

    That ranks models as the usual form does, with the lowest best: AIC = n log(SSE) + 2k, for one, rises with
    exp(2k / n) * SSE. It works on numbers and on arrays alike.
    """

    by: str
    n: Any
    mse: Any = nan
    """This is the mean squared error of the model with every candidate, which only Cp uses."""

    def scale(self, k: Any) -> Any:
        """Return what SSE is multiplied by, for k under n."""
        if self.by == "adjr2":
            return 1 / (self.n - k)
        if self.by == "cp":
            return np.ones(np.shape(k))
        return np.exp((2 if self.by == "aic" else np.log(self.n)) * k / self.n)

    def offset(self, k: Any) -> Any:
        """Return what is added, which is zero but for Cp."""
        return 2 * k * (self.mse if self.by == "cp" else 0.0)

    def at(self, k: Any, sse: Any) -> Any:
        """Return the criterion, for k under n."""
        return self.scale(k) * sse + self.offset(k)

    def of(self, k: int, sse: float) -> float:
        """Return the criterion of one model, which is infinite if it has no residual degree of freedom."""
        return float(self.at(k, sse)) if k < self.n else inf


def criterion_for(problem: SearchProblem, by: str) -> Criterion:
    """Return the named criterion on a problem's rows."""
    if by != "cp":
        return Criterion(by, problem.n)
    if not (mse := full_mse(problem)) > 0:
        raise SaturatedModel
    return Criterion(by, problem.n, mse)


def full_mse(problem: SearchProblem) -> float:
    """Return the mean squared error of the model with every candidate, or NaN if it fits exactly."""
    full = Submodel(problem, range(len(problem.candidates)))
    return full.sse / (problem.n - full.k) if full.sse and full.k < problem.n else nan


def partial_f(move: Move, n: int, far_tail: bool = False) -> tuple[float, float]:
    """Return a move's F statistic and log p. With nothing to test, F is NaN and p is taken as 1.

    A p that underflows has the logarithm -inf, unless the slow sum for the `far_tail` is asked for.
    """
    # The error variance is that of the larger model.
    k, sse = (move.k, move.sse) if move.adds else (move.k + move.df, move.former_sse)
    residual_df = n - k
    if move.aliased or residual_df <= 0 or not (sse or move.squares):
        return nan, 0.0
    if not sse:
        return inf, -inf
    # Where R recodes a factor into as many columns as were lost, a move changes the fit but not the rank.
    df = max(move.df, 1)
    f = move.squares / df / (sse / residual_df)
    if far_tail:
        return f, float(f_log_p(f, df, residual_df)[0])
    p = f_p(f, df, residual_df)
    return f, log(p) if p > 1e-300 else -inf

"""How a search is to run, and the scores that it goes by. Lower scores are better."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import exp, inf, log, nan
from typing import Literal, Protocol

from mlrlang.stats.distributions import f_log_p, f_p
from mlrlang.stats.search.position import Move, Position
from mlrlang.stats.search.predictor import Predictor
from mlrlang.stats.search.problem import Problem

Method = Literal["backward", "forward", "stepwise", "best"]
By = Literal["p", "aic", "bic", "adjr2", "cp", "validation"]
Validation = Callable[[Predictor], float]
"""A model's SSE on the validation rows."""


class Fit(Protocol):
    @property
    def k(self) -> int: ...
    @property
    def sse(self) -> float: ...


class Saturated(Exception):
    """The search needs the residual of the model with every candidate, and there is none."""


@dataclass(frozen=True)
class Rule:
    method: Method
    by: By = "p"
    enter: float = 0.05
    stay: float = 0.05
    size: int | None = None
    most: int | None = None
    keep: tuple[int, ...] = ()
    """With all that they contain."""
    from_full: bool = False
    top: int = 1
    sizes: bool = True

    def largest(self, candidates: int) -> int:
        return min(limit for limit in (candidates, self.size, self.most) if limit is not None)


@dataclass(frozen=True)
class Score:
    """AIC, BIC, adjusted R² or Cp, each put as scale(k) * SSE + offset(k), which ranks models as it does."""

    by: str
    n: int
    mse: float = nan

    def scale(self, k: int) -> float:
        if k >= self.n:
            return inf
        if self.by == "adjr2":
            return 1 / (self.n - k)
        return 1.0 if self.by == "cp" else exp((2 if self.by == "aic" else log(self.n)) * k / self.n)

    def offset(self, k: int) -> float:
        return 2 * k * self.mse if self.by == "cp" else 0.0

    def of(self, model: Fit) -> float:
        return self.scale(model.k) * model.sse + self.offset(model.k) if model.k < self.n else inf


def score(problem: Problem, by: str) -> Score:
    if by != "cp":
        return Score(by, problem.n)
    if not (mse := full_mse(problem)) > 0:
        raise Saturated
    return Score(by, problem.n, mse)


def full_mse(problem: Problem) -> float:
    """That of the model with every candidate, by which Cp measures the others. NaN if it has none."""
    full = Position(problem, range(len(problem.candidates)))
    return full.sse / (problem.n - full.k) if full.sse and full.k < problem.n else nan


def partial_f(move: Move, position: Position, far: bool = False) -> tuple[float, float]:
    """A move's F statistic and log p. With nothing to test, F is NaN and p is taken as 1.

    A p that underflows has the logarithm -inf, unless the slow sum for the `far` tail is asked for.
    """
    larger = move if move.adds else position
    residual_df = position.problem.n - larger.k
    if move.idle or residual_df <= 0 or not (larger.sse or move.squares):
        return nan, 0.0
    if not larger.sse:
        return inf, -inf
    # Where R recodes a factor into as many columns as were lost, a move changes the fit but not the rank.
    df = max(move.df, 1)
    f = move.squares / df / (larger.sse / residual_df)
    if far:
        return f, float(f_log_p(f, df, residual_df)[0])
    p = f_p(f, df, residual_df)
    return f, log(p) if p > 1e-300 else -inf

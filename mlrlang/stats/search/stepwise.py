"""This module runs backward, forward and stepwise searches, in one loop for every way to fit and test."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, inf, log, nan
from typing import NamedTuple, Protocol

from mlrlang import progress
from mlrlang.stats.search.batched import SearchLog, batched_search, can_sweep
from mlrlang.stats.search.problem import SearchProblem
from mlrlang.stats.search.rule import SaturatedModel, SearchRule, ValidationScore, criterion_for, partial_f
from mlrlang.stats.search.submodel import TIE, Move, Submodel

SWEEP_FROM = 400
"""From about this many columns, one search takes long enough for the sweep operator to be worth trying."""


class SearchStep(NamedTuple):
    """A `SearchStep` is a move, with its test and the criterion of the model that it leads to."""

    move: Move
    f: float
    log_p: float
    score: float = nan
    validation_sse: float = nan


@dataclass(frozen=True, eq=False)
class StepwisePath:
    """A `StepwisePath` holds the moves of a search, and the terms that they end at."""

    terms: set[int]
    steps: list[SearchStep]
    cycled: bool = False
    levels: tuple[float, float] = (nan, nan)
    """In a search by p, any one level between these would make every decision the same way."""


class MovableModel(Protocol):
    """A `MovableModel` is a model that terms can enter and leave."""

    terms: set[int]

    @property
    def score(self) -> float:
        """Return its value of the search's criterion, where lower is better."""

    def steps(self, adds: bool) -> Sequence[SearchStep]:
        """Return the additions or removals that may be best, in the order that settles ties."""

    def make(self, term: int) -> None:
        """Add the term if it is out, and remove it if it is in."""

    def validation_sse(self) -> float:
        """Return its SSE on the validation rows, or NaN if the search has none."""


class LeastSquaresSteps:
    """`LeastSquaresSteps` test the moves of a model by partial F, without returning to the rows."""

    def __init__(
        self, problem: SearchProblem, rule: SearchRule, validation: ValidationScore | None = None
    ) -> None:
        self.submodel = Submodel(problem, rule.start(len(problem.candidates)), rule.keep)
        if rule.starts_full and self.submodel.k >= problem.n:
            raise SaturatedModel
        self.terms, self._n, self._validation = self.submodel.terms, problem.n, validation
        self._criterion = None if rule.by in ("p", "validation") else criterion_for(problem, rule.by)

    @property
    def score(self) -> float:
        """Return its value of the criterion, or NaN in a search by p."""
        return self._score(self.submodel.k, self.submodel.sse)

    def _score(self, k: int, sse: float) -> float:
        return self._criterion.of(k, sse) if self._criterion else nan

    def steps(self, adds: bool) -> list[SearchStep]:
        """Return the best move of each df."""
        moves = self.submodel.moves(adds)
        tests = [partial_f(move, self._n) for move in moves]
        if sum(log_p == -inf for _, log_p in tests) > 1:
            tests = [partial_f(move, self._n, far_tail=True) for move in moves]
        return [
            SearchStep(move, *test, self._score(move.k, move.sse))
            for move, test in zip(moves, tests, strict=True)
        ]

    def make(self, term: int) -> None:
        """Add the term if it is out, and remove it if it is in."""
        self.submodel.make(term)

    def validation_sse(self) -> float:
        """Return its SSE on the validation rows, or NaN if the search has none."""
        return self._validation(self.submodel.predictor()) if self._validation else nan


def swept_search(problem: SearchProblem, rule: SearchRule) -> StepwisePath | None:
    """Search a problem by the sweep operator, or return None if that is not safe."""
    record = SearchLog()
    end = batched_search([problem], rule, record)[0] if can_sweep(problem, rule) else None
    if end is None:
        return None
    steps = [SearchStep(move, *partial_f(move, problem.n)) for move in record.moves]
    levels = exp(max(record.significant, default=-inf)), exp(min(record.insignificant, default=0.0))
    return StepwisePath(end.terms, steps, levels=levels)


def stepwise_search(
    model: MovableModel, n: int, candidates: int, rule: SearchRule, quiet: bool = True
) -> StepwisePath:
    """Move a model of `n` rows, which stands at the rule's start, until the rule is met."""
    search, cycled = _StepwiseSearch(model, n, rule, rule.largest(candidates), quiet), False
    if rule.method == "stepwise" or rule.size is None:
        cycled = search.follow_rule()
    if rule.size is not None:
        search.force(rule.size)
    return StepwisePath(set(model.terms), search.steps, cycled, (exp(search.low), exp(search.high)))


class _StepwiseSearch:
    """A `_StepwiseSearch` moves a model by a rule, and records the steps."""

    def __init__(self, model: MovableModel, n: int, rule: SearchRule, largest: int, quiet: bool) -> None:
        self.model, self.n, self.rule, self.largest, self.quiet = model, n, rule, largest, quiet
        self.by_score = rule.by not in ("p", "validation")
        self.steps: list[SearchStep] = []
        self.low, self.high = -inf, 0.0
        """These are the largest log p that was found significant, and the smallest that was not."""
        self.validation_sse = model.validation_sse()

    def follow_rule(self) -> bool:
        """Move while the rule allows. Return True if that led back to a model already seen."""
        if len(self.model.terms) > self.largest:
            self.force(self.largest)
        seen = {frozenset(self.model.terms)}
        while any(map(self._attempt, self.rule.directions)):
            if self.rule.method == "stepwise":
                if (terms := frozenset(self.model.terms)) in seen:
                    return True
                seen.add(terms)
        return False

    def force(self, size: int) -> None:
        """Make the best moves towards a size, whatever the rule says of them."""
        while (short := size - len(self.model.terms)) and (step := self._best(short > 0)):
            self._make(step)

    def _best(self, adds: bool) -> SearchStep | None:
        """Return the best move of a kind. An aliased term leaves first, and enters only if no other can."""
        steps = self.model.steps(adds)
        aliased = [step for step in steps if step.move.aliased]
        steps = [step for step in steps if not step.move.aliased]
        if aliased and not (adds and steps):
            return aliased[0]
        costs = [self._cost(step) for step in steps]
        least = min(costs, default=inf)
        for step, cost in zip(steps, costs, strict=True):
            if cost == least or cost - least <= TIE * abs(cost) < inf:
                return step
        return None

    def _cost(self, step: SearchStep) -> float:
        """Return the figure by which moves of one kind are ranked, where lower is better."""
        if self.by_score:
            return step.score
        return step.log_p if step.move.adds else -step.log_p

    def _attempt(self, adds: bool) -> bool:
        """Make the best move of a kind, if the rule accepts it."""
        step = None if adds and len(self.model.terms) >= self.largest else self._best(adds)
        if step is None or (adds and (step.move.aliased or step.move.k >= self.n)):
            return False
        by_validation = self.rule.by == "validation"
        if not (step.move.aliased or by_validation or self._accepts(step)):
            return False
        before = self.validation_sse
        self._make(step)
        if by_validation and not (step.move.aliased or self.validation_sse < before * (1 - TIE)):
            self.model.make(self.steps.pop().move.term)
            self.validation_sse = before
            return False
        return True

    def _accepts(self, step: SearchStep) -> bool:
        """Say whether the criterion or the test allows a move."""
        adds = step.move.adds
        if self.by_score:
            before = self.model.score
            margin = TIE * abs(before)
            return step.score < before - margin if adds else step.score <= before + margin
        significant = step.log_p < log(self.rule.enter) if adds else step.log_p <= log(self.rule.stay)
        if significant:
            self.low = max(self.low, step.log_p)
        else:
            self.high = min(self.high, step.log_p)
        return significant == adds

    def _make(self, step: SearchStep) -> None:
        self.model.make(step.move.term)
        self.validation_sse = self.model.validation_sse()
        self.steps.append(step._replace(validation_sse=self.validation_sse))
        if not self.quiet:
            progress.report(f"searching: step {len(self.steps)}")

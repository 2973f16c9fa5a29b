"""This module runs backward, forward and stepwise searches, in one loop for every way to fit and test."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, nan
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
        if sum(log_p == -inf for _, log_p in tests) > 1:  # Several p-values underflow, and have to be ranked.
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
    return StepwisePath(end.terms, steps, levels=rule.level_range(record.tests))


def stepwise_search(
    model: MovableModel, n: int, candidates: int, rule: SearchRule, quiet: bool = True
) -> StepwisePath:
    """Move a model of `n` rows, which stands at the rule's start, until the rule is met."""
    search = _StepwiseSearch(model, n, candidates, rule, quiet)
    cycles = [search.follow(stage) for stage in rule.stages]
    return StepwisePath(set(model.terms), search.steps, any(cycles), rule.level_range(search.tests))


class _StepwiseSearch:
    """A `_StepwiseSearch` moves a model by a rule, and records the steps."""

    def __init__(self, model: MovableModel, n: int, candidates: int, rule: SearchRule, quiet: bool) -> None:
        self.model, self.n, self.candidates, self.rule, self.quiet = model, n, candidates, rule, quiet
        self.by_score = rule.by not in ("p", "validation")
        self.steps: list[SearchStep] = []
        self.tests: list[tuple[float, bool]] = []
        """These are the log p and the kind of each move that a test decided."""
        self.validation_sse = model.validation_sse()

    def follow(self, stage: SearchRule) -> bool:
        """Move while a stage of the rule allows. Return True if that led back to a model already seen."""
        seen = {frozenset(self.model.terms)}
        while any(self._attempt(stage, adds) for adds in stage.move_kinds):
            if stage.method == "stepwise":
                if (terms := frozenset(self.model.terms)) in seen:
                    return True
                seen.add(terms)
        return False

    def _best(self, adds: bool) -> SearchStep | None:
        """Return the best move of a kind. An aliased term leaves first, and enters only if no other can."""
        steps = self.model.steps(adds)
        aliased = [step for step in steps if step.move.aliased]
        steps = [step for step in steps if not step.move.aliased]
        if aliased and not (adds and steps):
            return aliased[0]
        # The best addition has the least p, and the best removal the greatest.
        costs = [step.score if self.by_score else step.log_p * (1 if adds else -1) for step in steps]
        least = min(costs, default=inf)
        for step, cost in zip(steps, costs, strict=True):  # The first that ties with the least is taken.
            if cost == least or cost - least <= TIE * abs(cost) < inf:
                return step
        return None

    def _attempt(self, stage: SearchRule, adds: bool) -> bool:
        """Make the best move of a kind if the rule forces or accepts it, and say whether it was made."""
        size = len(self.model.terms)
        if not stage.has_room(size, self.candidates, adds) or not (step := self._best(adds)):
            return False
        if stage.forces(size, self.candidates) or (step.move.aliased and not adds):
            self._make(step)
            return True
        if adds and (step.move.aliased or step.move.k >= self.n):
            return False
        if self.rule.by == "validation":
            return self._try_on_validation_rows(step)
        if self.by_score:
            accepted = self.rule.accepts_score(self.model.score, step.score, adds)
        else:
            accepted = self.rule.accepts_p(step.log_p, adds)
            self.tests.append((step.log_p, adds))
        if accepted:
            self._make(step)
        return bool(accepted)

    def _try_on_validation_rows(self, step: SearchStep) -> bool:
        """Make a move, and take it back unless the validation SSE falls. Say whether it stands."""
        before = self.validation_sse
        self._make(step)
        if self.validation_sse < before * (1 - TIE):
            return True
        self.model.make(self.steps.pop().move.term)
        self.validation_sse = before
        return False

    def _make(self, step: SearchStep) -> None:
        self.model.make(step.move.term)
        self.validation_sse = self.model.validation_sse()
        self.steps.append(step._replace(validation_sse=self.validation_sse))
        if not self.quiet:
            progress.report(f"searching: step {len(self.steps)}")

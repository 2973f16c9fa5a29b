"""This module finds p-values that allow for a search: the truncated t test of Fithian, Sun and Taylor (2014).

Under the null hypothesis a coefficient's t has Student's distribution, truncated to the values at which the
search chooses the same terms. Those are found by searching again with the responses of `perturbed`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlrlang.stats.search.backward import BackwardPath, has_fixed_path
from mlrlang.stats.search.lockstep import LockstepSearch, Moves, MoveTable
from mlrlang.stats.search.perturbed import PerturbedResponses, Quadratics, SubmodelSquares
from mlrlang.stats.search.problem import SearchProblem
from mlrlang.stats.search.rule import Criterion, SearchRule
from mlrlang.stats.search.submodel import TIE
from mlrlang.stats.search.truncated import INSIDE, OUTSIDE, UNKNOWN, TruncatedTest, truncated_tests

Rerun = Callable[[SearchProblem], set[int]]
"""It runs the search on a problem, and gives the terms that it chooses."""

_BATCH_CELLS = 1 << 18
"""So many pairs of a response and a term are searched in lockstep at a time."""
_HELD_CELLS = 1 << 24
"""The sums of squares of the submodels that were visited are forgotten once they hold so many numbers."""
_CHECK_SPACING = 1.0
"""The exact search is run again at values of t this far apart, to look for rival subsets."""


class SelectivePValues(NamedTuple):
    """`SelectivePValues` hold a p-value for each coefficient. Those not `settled` are upper bounds."""

    p: np.ndarray
    settled: np.ndarray


def selective_p_values(
    responses: PerturbedResponses, rule: SearchRule, chosen: set[int], rerun: Rerun
) -> SelectivePValues:
    """Test each coefficient of the `chosen` terms, until the `effort` of the responses is exhausted."""
    observed, df = np.maximum(responses.observed, 1e-9).tolist(), responses.df
    prober = _Prober(responses, rule, chosen, rerun)
    if rule.method == "best" and rule.by != "validation":
        tests, checked = prober.best_subset_tests(observed)
    else:
        batched = rule.runs_in_lockstep and not responses.candidates.recode
        probe = prober.one_by_one
        if batched:
            path = BackwardPath(responses, rule) if has_fixed_path(responses, rule) else None
            probe = path.probe if path and path.chosen == chosen else prober.in_lockstep
        tests = truncated_tests(observed, df, probe, batched)
        checked = np.ones(len(tests), bool)
    p = np.where(checked, [test.p for test in tests], 1.0)
    return SelectivePValues(p, checked & [test.settled for test in tests])


class _Prober:
    """A `_Prober` finds out whether the search chooses the same terms for other responses."""

    def __init__(
        self, responses: PerturbedResponses, rule: SearchRule, chosen: set[int], rerun: Rerun
    ) -> None:
        self.responses, self.rule, self.chosen = responses, rule, chosen
        self._rerun, self.effort = rerun, responses.effort
        self._known: dict[bytes, SubmodelSquares] = {}
        self._lockstep_agrees: bool | None = None

    def choice(self, coefficient: int, t: float) -> set[int]:
        """Return the terms that the search itself chooses for one response."""
        problem = self.responses.problem(coefficient, t)
        self.effort.charge_search(len(problem.candidates), problem.factors[0].matrix.size)
        return self._rerun(problem)

    def one_by_one(self, coefficients: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Probe the truncation sets by a whole search for each response, while the budget lasts."""
        status = np.full(len(t), UNKNOWN)
        for at in range(len(t)):
            if not self.effort.exhausted:
                status[at] = INSIDE if self.choice(coefficients[at], t[at]) == self.chosen else OUTSIDE
        return status

    def in_lockstep(self, coefficients: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Probe the truncation sets by searches in lockstep.

        The first batch also checks that the observed response leads to the chosen terms. If a tie or the
        budget prevents that, the probes go `one_by_one`.
        """
        if self._lockstep_agrees is None:
            status = self._in_batches(np.append(0, coefficients), np.append(self.responses.observed[0], t))
            self._lockstep_agrees = bool(status[0] == INSIDE)
            if self._lockstep_agrees:
                return status[1:]
        if self._lockstep_agrees:
            return self._in_batches(coefficients, t)
        return self.one_by_one(coefficients, t)

    def _in_batches(self, coefficients: np.ndarray, t: np.ndarray) -> np.ndarray:
        size = max(_BATCH_CELLS // len(self.responses.candidates), 1)
        parts = (slice(start, start + size) for start in range(0, len(t), size))
        searches = (_PerturbedSearch(self, coefficients[part], t[part]) for part in parts)
        return np.concatenate([search.status() for search in searches])

    def squares(self, inside: np.ndarray) -> SubmodelSquares | None:
        """Return a submodel's sums of squares, or None if they are unknown and the budget is spent."""
        key = inside.tobytes()
        if key not in self._known and not self.effort.exhausted:
            if len(self._known) * len(inside) * len(self.responses.observed) > _HELD_CELLS:
                self._known.clear()
            self._known[key] = self.responses.squares(np.flatnonzero(inside).tolist(), self.rule.move_kinds)
        return self._known.get(key)

    def best_subset_tests(self, observed: list[float]) -> tuple[list[TruncatedTest], np.ndarray]:
        """Return the tests, and whether each could be checked within the budget.

        An exact search at every point would be slow. So a set is first mapped against the rival subsets that
        are known, and then checked at a few points by the search. Any other winner becomes a rival.
        """
        responses, everything = self.responses, range(len(self.responses.candidates))
        neighbours = [self.chosen ^ {term} for term in everything] if self.rule.size is None else []
        rivals = {frozenset(terms): responses.squares(terms) for terms in filter(self._allowed, neighbours)}
        own = responses.squares(self.chosen)
        found = [self._checked_test(coefficient, t, own, rivals) for coefficient, t in enumerate(observed)]
        return [test for test, _ in found], np.array([checked for _, checked in found], bool)

    def _checked_test(
        self, coefficient: int, t: float, own: SubmodelSquares, rivals: dict[frozenset[int], SubmodelSquares]
    ) -> tuple[TruncatedTest, bool]:
        """Test a coefficient, adding to the `rivals` until no more turn up. Say whether it got so far."""
        confirmed: set[float] = set()
        while True:
            test = self._against_rivals(coefficient, t, own, list(rivals.values()))
            for point in set(test.checkpoints(_CHECK_SPACING).tolist()) - confirmed:
                if self.effort.exhausted:
                    return test, False
                winner = frozenset(self.choice(coefficient, point))
                if winner != self.chosen and winner not in rivals:  # A known rival can only have tied here.
                    rivals[winner] = self.responses.squares(winner)
                    break
                confirmed.add(point)
            else:
                return test, True
            if self.effort.exhausted:
                return test, False

    def _allowed(self, terms: set[int]) -> bool:
        """Say whether the rule would let the exact search choose these terms."""
        candidates = self.responses.candidates
        small_enough = len(terms) <= self.rule.largest(len(candidates))
        return small_enough and candidates.closure([*terms, *self.rule.keep]) == sorted(terms)

    def _against_rivals(
        self, coefficient: int, observed: float, own: SubmodelSquares, rivals: list[SubmodelSquares]
    ) -> TruncatedTest:
        """Test a coefficient as if the search chose only between its `own` model and the `rivals`."""
        responses, models = self.responses, [own, *rivals]
        k = np.array([model.k for model in models])
        sse = Quadratics.joined([model.sse for model in models])

        def probe(_: np.ndarray, t: np.ndarray) -> np.ndarray:
            which = np.full(len(t), coefficient)
            scores = sse.at(which, responses.distances(which, t))
            if self.rule.size is None:
                mse = responses.full_mse(which, t)[:, None]
                scores = Criterion(self.rule.by, responses.n, mse).at(k, scores)
            return np.where(scores[:, 0] <= scores.min(axis=1) * (1 + TIE), INSIDE, OUTSIDE)

        return truncated_tests([observed], responses.df, probe, True)[0]


class _PerturbedSearch(LockstepSearch):
    """A `_PerturbedSearch` follows many responses. Those at the same terms share one least-squares fit."""

    def __init__(self, prober: _Prober, coefficients: np.ndarray, t: np.ndarray) -> None:
        responses = prober.responses
        super().__init__(responses.candidates, prober.rule, np.full(len(t), responses.n))
        self._prober, self._coefficients = prober, coefficients
        self._distances = responses.distances(coefficients, t)
        self.full_mse = responses.full_mse(coefficients, t)
        self._chosen = responses.candidates.mask(prober.chosen)
        self._strayed = np.zeros(len(t), bool)
        """This marks the searches that were given up because they can no longer end at the chosen terms."""

    def status(self) -> np.ndarray:
        """Run the searches, and say for each whether it ends at the chosen terms."""
        with np.errstate(all="ignore"):
            self.run()
        self._prober.effort.count_searches(len(self.n))
        same = np.where((self.inside == self._chosen).all(axis=1), INSIDE, OUTSIDE)
        return np.where(self.alive | self._strayed, same, UNKNOWN)

    def move_table(self, regressions: np.ndarray) -> MoveTable:
        inside = self.inside[regressions]
        k, sse = np.zeros(len(inside), np.intp), np.ones(len(inside))
        df, squares = np.zeros(inside.shape, np.int32), np.zeros(inside.shape)
        # Take together the searches that stand at the same terms.
        groups = np.unique(self.hashes[regressions], return_inverse=True)[1]
        for rows in np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1]):
            own = regressions[rows]
            if submodel := self._prober.squares(inside[rows[0]]):
                at = self._coefficients[own], self._distances[own]
                k[rows], sse[rows] = submodel.k, submodel.sse.at(*at)[:, 0]
                df[rows], squares[rows] = submodel.df, submodel.squares.at(*at)
            else:
                self.alive[own] = False
        self._prober.effort.charge_lockstep_move(groups.max() + 1, inside.size)
        return MoveTable(k, sse, df, squares)

    def refit(self, moves: Moves, adds: bool) -> None:
        if self.rule.method != "stepwise":  # A search that goes one way cannot undo a wrong move.
            wrong = moves.regressions[self._chosen[moves.term] != adds]
            self._strayed[wrong], self.alive[wrong] = self.alive[wrong], False

    def close_call(self, regressions: np.ndarray) -> None:
        """Ignore it: aliased terms are settled by their order, and any other tie has probability 0."""

"""This module says whether backward elimination of single columns keeps the same terms for another response.

It serves `p_search` after `select backward`, which it makes ten times quicker among 150 columns. A
perturbation lies within the chosen model, so it changes no other term's coefficient in any larger one. The
other terms therefore leave in the observed order, unless a chosen term becomes the weakest or a test turns
out otherwise. Only those two things are checked.
"""

from __future__ import annotations

import numpy as np

from mlrlang.stats.distributions import f_log_p
from mlrlang.stats.search.perturbed import PerturbedResponses, Quadratics
from mlrlang.stats.search.rule import Criterion, SearchRule
from mlrlang.stats.search.stepwise import LeastSquaresSteps, stepwise_search
from mlrlang.stats.search.truncated import INSIDE, OUTSIDE


def has_fixed_path(responses: PerturbedResponses, rule: SearchRule) -> bool:
    """Say whether `BackwardPath` can stand in for this search."""
    unlimited = rule.method == "backward" and rule.size is None and rule.most is None
    return unlimited and all(len(columns) == 1 for columns in responses.candidates.columns)


class BackwardPath:
    """A `BackwardPath` holds the observed path's sums of squares, as functions of the perturbation."""

    def __init__(self, responses: PerturbedResponses, rule: SearchRule) -> None:
        self._responses, self._rule = responses, rule
        problem, count = responses.problem(0, responses.observed[0]), len(responses.candidates)
        path = stepwise_search(LeastSquaresSteps(problem, rule), problem.n, count, rule)
        self.chosen, inside = path.terms, set(range(count))
        may_leave = responses.candidates.mask(path.terms.difference(rule.keep))
        ranks, sse, removed, margins = [], [], [], []
        for step in path.steps:
            if not step.move.aliased:
                model = responses.squares(inside, rule.move_kinds)
                rivals = model.squares.take(may_leave & (model.df == 1))
                ranks.append(model.k)
                sse.append(model.sse)
                removed.append(model.squares.constant[step.move.term])
                margins.append(rivals._replace(constant=rivals.constant - removed[-1]))
            inside.remove(step.move.term)
        end = responses.squares(inside, rule.move_kinds)
        self._k, self._sse = np.array([*ranks, end.k]), Quadratics.joined([*sse, end.sse])
        self._removed = np.array(removed)
        """These are the rises in SSE along the path, which no perturbation changes."""
        self._last = end.squares.take(may_leave & (end.df == 1))
        """These are the rises if each chosen term left the final model, which the rule must refuse."""
        self._margins = Quadratics.joined([*margins, end.squares.take(np.zeros(count, bool))])
        """These say by how much each chosen term was stronger than the one removed, at each step."""

    def probe(self, coefficients: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Say for each coefficient and value of its t whether the search would end at the same terms."""
        distances = self._responses.distances(coefficients, t)
        weakest = self._last.at(coefficients, distances).min(axis=1, initial=np.inf)
        squares = np.column_stack([np.tile(self._removed, (len(t), 1)), weakest])
        sse = self._sse.at(coefficients, distances)
        leaves = self._leaves(sse, squares, self._responses.full_mse(coefficients, t))
        same = leaves[:, :-1].all(axis=1) & ~leaves[:, -1]
        for coefficient in np.unique(coefficients):  # Only margins that can turn negative are worked out.
            own = coefficients == coefficient
            least = self._margins.least(coefficient, distances[own].min(), distances[own].max())
            close = self._margins.take(least < 0)
            same[own] &= (close.at(coefficients[own], distances[own]) >= 0).all(axis=1)
        return np.where(same, INSIDE, OUTSIDE)

    def _leaves(self, sse: np.ndarray, squares: np.ndarray, full_mse: np.ndarray) -> np.ndarray:
        """Say whether the rule removes a column, for each response and each model of the path."""
        n, k, rule = self._responses.n, self._k, self._rule
        if rule.by != "p":
            criterion = Criterion(rule.by, n, full_mse[:, None])
            before, after = criterion.at(k, sse), criterion.at(k - 1, sse + squares)
            return np.asarray(rule.accepts_score(before, after, adds=False))
        f = np.maximum(squares, 0) / sse * (n - k)
        # A column that leaves at its largest F leaves for every response. Only the others need each one's p.
        leaves = np.tile(rule.accepts_p(f_log_p(f.max(axis=0), 1, n - k), adds=False), (len(f), 1))
        doubtful = np.flatnonzero(~leaves[0])
        leaves[:, doubtful] = rule.accepts_p(f_log_p(f[:, doubtful], 1, n - k[doubtful]), adds=False)
        return leaves

"""This module says whether backward elimination of single columns keeps the same terms for another response.

It serves `p_search` after `select backward`, which it makes ten times quicker among 150 columns. A
perturbation lies within the chosen model, so it changes no other term's coefficient in any larger one. The
other terms therefore leave in the observed order, unless a chosen term becomes the weakest or a test turns
out otherwise. Only those two things are checked.
"""

from __future__ import annotations

import numpy as np

from mlrlang.stats.distributions import f_p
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
                model = responses.squares(inside, rule.directions)
                rivals = model.squares.take(may_leave & (model.df == 1))
                ranks.append(model.k)
                sse.append(model.sse)
                removed.append(model.squares.constant[step.move.term])
                margins.append(rivals._replace(constant=rivals.constant - removed[-1]))
            inside.remove(step.move.term)
        end = responses.squares(inside, rule.directions)
        self._k, self._sse = np.array([*ranks, end.k]), Quadratics.joined([*sse, end.sse])
        self._removed, self._last = np.array(removed), end.squares.take(may_leave & (end.df == 1))
        self._margins = Quadratics.joined([*margins, end.squares.take(np.zeros(count, bool))])
        """By how much each chosen term was stronger than the one removed, at each step."""

    def probe(self, coefficients: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Say for each coefficient and value of its t whether the search would end at the same terms."""
        steps = self._responses.steps(coefficients, t)
        weakest = self._last.at(coefficients, steps).min(axis=1, initial=np.inf)
        squares = np.column_stack([np.tile(self._removed, (len(t), 1)), weakest])
        leaves = self._leaves(
            self._sse.at(coefficients, steps), squares, self._responses.full_mse(coefficients, t)
        )
        same = leaves[:, :-1].all(axis=1) & ~leaves[:, -1]
        for coefficient in np.unique(coefficients):
            own = coefficients == coefficient
            close = self._margins.take(
                self._margins.least(coefficient, steps[own].min(), steps[own].max()) < 0
            )
            same[own] &= (close.at(coefficients[own], steps[own]) >= 0).all(axis=1)
        return np.where(same, INSIDE, OUTSIDE)

    def _leaves(self, sse: np.ndarray, squares: np.ndarray, full_mse: np.ndarray) -> np.ndarray:
        """Say whether the rule removes a column, for each response and each model of the path."""
        n, k, rule = self._responses.n, self._k, self._rule
        if rule.by != "p":
            criterion = Criterion(rule.by, n, full_mse[:, None])
            return criterion.at(k - 1, sse + squares) <= criterion.at(k, sse)
        f = np.maximum(squares, 0) / sse * (n - k)
        # Most steps go the same way for every response, so only the others need each one's p.
        leaves = np.tile(f_p(f.max(axis=0), 1, n - k) > rule.stay, (len(f), 1))
        doubtful = np.flatnonzero(~leaves[0])
        leaves[:, doubtful] = f_p(f[:, doubtful], 1, n - k[doubtful]) > rule.stay
        return leaves

"""This module weighs the moves of a search by fitting each model afresh, which works for any estimator."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import inf, log, nan

from mlrlang import progress
from mlrlang.analysis.selection.tested_steps import TestedSteps, TestedTerm
from mlrlang.design.design import Design
from mlrlang.estimators.base import Fit
from mlrlang.estimators.vcov import vcov
from mlrlang.model.model import Model
from mlrlang.stats.distributions import f_log_p
from mlrlang.stats.search.problem import Candidates
from mlrlang.stats.search.rule import SearchRule

Refit = Callable[[list[int]], tuple[Design, Fit]]
"""It fits some of the candidates, which are then the design's terms in the same order."""

_AS_CHI_SQUARED = 1e10
"""With so many degrees of freedom, F is chi-squared over its own to ten digits."""
_SLACK = 1e-6
"""This share of the deviance is well beyond the error of a fit, and the width of a tie."""


class _RefittedSteps(TestedSteps):
    def __init__(self, model: Model, candidates: Candidates, rule: SearchRule, refit: Refit) -> None:
        self._refit = refit
        super().__init__(model, candidates, rule)

    def _fitted(self, terms: frozenset[int]) -> tuple[Design, Fit]:
        """Fit the model of some terms, and note its figures."""
        progress.report(f"searching: fit {len(self._known) + 1:,}")
        design, fit = self._refit(sorted(terms))
        self._known[terms] = {**fit.figures, "k": design.rows.n_rows - fit.residual_df}
        return design, fit

    def _fit(self, terms: frozenset[int]) -> Mapping[str, float]:
        self._fitted(terms)
        return self._known[terms]


class RefittedWaldSteps(_RefittedSteps):
    """`RefittedWaldSteps` test all the removals from one fit, and each addition from a fit of its own."""

    def _tests(self, movable: list[int], adds: bool) -> list[TestedTerm]:
        present = frozenset(self.terms)
        if adds:
            return [test for term in movable for test in self._tests_in(present | {term}, [term])]
        return self._tests_in(present, movable)

    def _tests_in(self, terms: frozenset[int], tested: list[int]) -> list[TestedTerm]:
        """Fit the model of some terms, and return the Wald tests of some of them."""
        design, fit = self._fitted(terms)
        errors = None if fit.exact else vcov(fit, design, self._model.options)
        slices, tests = dict(zip(sorted(terms), design.spec.slices, strict=False)), []
        for term in tested:
            combinations = fit.null_space.estimable_among(slices[term])
            has_estimate = (fit.kept & ~fit.null_space.empty)[slices[term]].any()
            df, f, log_p = len(combinations) if has_estimate else 0, nan, nan
            if df and errors:
                f = errors.covariance.wald(combinations, combinations @ fit.coefficients)
                log_p = _log_p(f, df, errors.df)
            tests.append(TestedTerm(term, df, f, log_p, int(self._known[terms]["k"])))
        return tests


class LikelihoodRatioSteps(_RefittedSteps):
    """`LikelihoodRatioSteps` test a move by the deviances of the models on either side of it."""

    def __init__(self, model: Model, candidates: Candidates, rule: SearchRule, refit: Refit) -> None:
        super().__init__(model, candidates, rule, refit)
        self._last_without: dict[int, frozenset[int]] = {}
        """For each term, this is the model that was fitted when its removal was last weighed."""

    def _tests(self, movable: list[int], adds: bool) -> list[TestedTerm]:
        if adds or self._candidates.recode:
            return [self._ratio_test(term) for term in movable]
        # Removals are weighed from the most promising on, until earlier fits rule out the rest.
        floors = {term: self._least_cost(term) for term in reversed(movable)}
        least, tests = inf, []
        for term in sorted(floors, key=floors.__getitem__):
            if floors[term] > least:
                break
            tests.append(self._ratio_test(term))
            step = self._step(tests[-1], adds)
            least = min(least, -step.log_p if self._rule.by == "p" else step.score)
            self._last_without[term] = frozenset(self.terms - {term})
        return tests

    def _ratio_test(self, term: int) -> TestedTerm:
        present = frozenset(self.terms)
        larger, smaller = self._figures(present | {term}), self._figures(present - {term})
        df = int(larger["k"] - smaller["k"])
        f = max(smaller["deviance"] - larger["deviance"], 0) / max(df, 1)
        return TestedTerm(term, df, f, _log_p(f, max(df, 1), inf), int(larger["k"]))

    def _least_cost(self, term: int) -> float:
        """Return a floor under the score, or -log p, of a removal. No model beats one that contains it."""
        present, earlier = frozenset(self.terms), self._last_without.get(term)
        if earlier is None or not earlier >= present - {term}:
            return -inf
        rise = (1 - _SLACK) * self._known[earlier]["deviance"] - self._figures(present)["deviance"] - _SLACK
        if not rise > 0:
            return -inf
        df = len(self._candidates.columns[term])
        if self._rule.by == "p":
            return -_log_p(rise / df, df, inf)
        return self.score + rise - df * (2 if self._rule.by == "aic" else log(self._model.n))


def _log_p(f: float, df: int, residual_df: float) -> float:
    """Return the log p of an F statistic, or with infinite `residual_df`, of the chi-squared df * f."""
    return float(f_log_p(f, df, min(residual_df, _AS_CHI_SQUARED))[0])

"""This module weighs stepwise moves by fitting each model afresh.

That serves Wald tests, likelihood ratios, and every estimator but ordinary least squares.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import inf, isnan, log, nan
from typing import Literal

from mlrlang import progress
from mlrlang.design.design import Design
from mlrlang.errors import MlrError
from mlrlang.estimators.base import Fit, estimator_of
from mlrlang.estimators.methods import refusal
from mlrlang.estimators.vcov import vcov
from mlrlang.model.model import Model
from mlrlang.stats.distributions import f_log_p
from mlrlang.stats.search.problem import Candidates, containers
from mlrlang.stats.search.rule import SaturatedModel, SearchRule
from mlrlang.stats.search.stepwise import SearchStep
from mlrlang.stats.search.submodel import Move

TermTest = Literal["f", "wald", "likelihood-ratio"]
"""A move is tested by the fall in SSE, under the model's covariance, or by the fall in deviance."""
Refit = Callable[[list[int]], tuple[Design, Fit]]
"""It fits some of the candidates, which are then the design's terms in the same order."""

FIGURE_OF = {"aic": "aic", "bic": "bic", "adjr2": "adj_r2"}
"""A search by refitting can go by these criteria, which a fit's figures have under these names."""
_AS_CHI_SQUARED = 1e10
"""With so many degrees of freedom, F is chi-squared over its own to ten digits."""
_SLACK = 1e-6
"""This share of the deviance is well beyond the error of a fit, and beyond the width of a tie."""


class RefittedSteps:
    """`RefittedSteps` hold a search's current terms, and weigh a move by the fits on either side of it."""

    def __init__(
        self, model: Model, candidates: Candidates, refit: Refit, rule: SearchRule, test: TermTest
    ) -> None:
        self._model, self._candidates, self._refit = model, candidates, refit
        self._rule, self._test = rule, test
        self._within = containers(candidates.contains)
        self.terms = set(rule.start(len(candidates)))
        self.figures: dict[frozenset[int], Mapping[str, float]] = {}
        """It holds the figures of every model fitted so far, with its number of coefficients as `k`."""
        self.untested: set[int] = set()
        """These terms had a singular covariance when they were last weighed, and so could not move."""
        self._wald_tests: dict[tuple[frozenset[int], int], tuple[int, float, float]] = {}
        self._last_without: dict[int, frozenset[int]] = {}
        """It gives for each term the model that was fitted when its removal was last weighed."""
        if self._figures(frozenset(self.terms))["k"] >= model.n and rule.starts_full:
            raise SaturatedModel

    @property
    def score(self) -> float:
        """Return the current model's criterion, where lower is better, or NaN in a search by p."""
        return self._score(frozenset(self.terms))

    def _score(self, terms: frozenset[int]) -> float:
        if self._rule.by == "p":
            return nan
        value = self._figures(terms)[FIGURE_OF[self._rule.by]]
        return inf if isnan(value) else -value if self._rule.by == "adjr2" else value

    def _figures(self, terms: frozenset[int]) -> Mapping[str, float]:
        """Return the figures of the model with some terms, which is fitted only the first time."""
        if terms not in self.figures:
            self._fit(terms, [])
        return self.figures[terms]

    def _fit(self, terms: frozenset[int], tested: list[int]) -> None:
        """Fit the model with some terms, and keep its figures and the Wald tests of those `tested`."""
        progress.report(f"searching: fit {len(self.figures) + 1:,}")
        order = sorted(terms)
        design, fit = self._refit(order)
        self.figures[terms] = {**fit.figures, "k": design.rows.n_rows - fit.residual_df}
        errors = vcov(fit, design, self._model.options) if tested and not fit.exact else None
        for term in tested:
            columns = design.spec.slices[order.index(term)]
            combinations = fit.null_space.estimable_among(columns)
            has_estimate = (fit.kept & ~fit.null_space.empty)[columns].any()
            df, f, log_p = len(combinations) if has_estimate else 0, nan, nan
            if df and errors:
                f = errors.covariance.wald(combinations, combinations @ fit.coefficients)
                log_p = _log_p(f, df, errors.df)
            self._wald_tests[terms, term] = df, f, log_p

    def steps(self, adds: bool) -> list[SearchStep]:
        """Return the additions or removals that may be best, in the order that settles ties."""
        present, everything = frozenset(self.terms), range(len(self._candidates))
        if adds:
            open_ = [t for t in everything if t not in present and present >= {*self._candidates.contains[t]}]
        else:
            held = set(self._rule.keep)
            open_ = [t for t in sorted(present - held, reverse=True) if present.isdisjoint(self._within[t])]
            waiting = [term for term in open_ if (present, term) not in self._wald_tests]
            if waiting and self._test == "wald":
                self._fit(present, waiting)
            if self._test == "likelihood-ratio" and not self._candidates.recode:
                open_ = self._contenders(present, open_)
        steps = [self._step(present, term, adds) for term in open_]
        if self._rule.by != "p":
            return steps
        untested = {step.move.term for step in steps if isnan(step.log_p)}
        self.untested = self.untested.difference(open_) | untested
        return [step for step in steps if step.move.term not in untested]

    def _contenders(self, present: frozenset[int], open_: list[int]) -> list[int]:
        """Weigh removals from the most promising on, and give those that an earlier fit does not rule out."""
        floors = {term: self._least_cost(present, term) for term in open_}
        least, weighed = inf, set()
        for term in sorted(open_, key=floors.__getitem__):
            if floors[term] > least:
                break
            step = self._step(present, term, adds=False)
            least = min(least, -step.log_p if self._rule.by == "p" else step.score)
            self._last_without[term] = present - {term}
            weighed.add(term)
        return [term for term in open_ if term in weighed]

    def _least_cost(self, present: frozenset[int], term: int) -> float:
        """Return a lower bound on the criterion, or on -log p, after a term is removed.

        The bound comes from an earlier fit without the term: no model fits better than one that contains it.
        """
        earlier = self._last_without.get(term)
        if earlier is None or not earlier >= present - {term}:
            return -inf
        rise = (1 - _SLACK) * self.figures[earlier]["deviance"] - self._figures(present)["deviance"] - _SLACK
        if not rise > 0:
            return -inf
        df = len(self._candidates.columns[term])
        if self._rule.by == "p":
            return -_log_p(rise / df, df, inf)
        return self._score(present) + rise - df * (2 if self._rule.by == "aic" else log(self._model.n))

    def _step(self, present: frozenset[int], term: int, adds: bool) -> SearchStep:
        """Test the addition or removal of one term."""
        larger, smaller = present | {term}, present - {term}
        if self._test == "wald":
            if (larger, term) not in self._wald_tests:
                self._fit(larger, [term])
            df, f, log_p = self._wald_tests[larger, term]
        else:
            df = int(self._figures(larger)["k"] - self._figures(smaller)["k"])
            f = max(self.figures[smaller]["deviance"] - self.figures[larger]["deviance"], 0) / max(df, 1)
            log_p = _log_p(f, max(df, 1), inf)
        if df <= 0:
            f, log_p = nan, 0.0
        k = int(self.figures[larger]["k"]) - (0 if adds else df)
        move = Move(term, adds, df, nan if df > 0 else 0.0, k, nan, nan)
        return SearchStep(move, f, log_p, self._score(larger if adds else smaller))

    def make(self, term: int) -> None:
        """Add the term if it is out, and remove it if it is in."""
        self.terms ^= {term}

    def validation_sse(self) -> float:
        """Return NaN, since these searches do not go by validation rows."""
        return nan

    def figures_along(self, steps: list[SearchStep]) -> list[Mapping[str, float]]:
        """Return the figures of the model after each of a search's steps."""
        terms, found = frozenset(self._rule.start(len(self._candidates))), []
        for step in steps:
            terms ^= {step.move.term}
            found.append(self._figures(terms))
        return found


def term_test(model: Model, by: str) -> TermTest:
    """Say how a search by this criterion tests the moves of a model."""
    options = model.options
    robust = bool(options.cluster) or (options.se != "classical" and not options.default_errors)
    if "least-squares" in model.method.offers:
        return "wald" if robust and by == "p" else "f"
    return "likelihood-ratio" if "deviance" in model.fit.figures and not robust else "wald"


def check_refittable(model: Model, rule: SearchRule) -> None:
    """Refuse a search that needs more of a model than its own estimator can give."""
    title = model.method.title
    if model.method.grouped:
        raise refusal(model.method, "select", "covariance")
    if model.vcov is None:
        message = f"select {rule.method} needs tests or a likelihood, and this model has neither ({title})"
        raise MlrError("wrong-method", message, "use select lasso, or first: update . ~ . method=ols")
    able = ["p", *(by for by, figure in FIGURE_OF.items() if figure in model.fit.figures)]
    hint = f"use select stepwise by={able[0 if len(able) == 1 else 1]}"
    if rule.method == "best":
        message = f"select best needs ordinary least squares, and this model is fitted otherwise ({title})"
        raise MlrError("wrong-method", message, hint)
    if rule.by not in able:
        raise MlrError("wrong-method", f"this model ({title}) cannot be searched by={rule.by}", hint)


def bare_fit(model: Model, design: Design) -> tuple[Design, Fit]:
    """Fit another design by a model's own estimator, without the notes and tests of a whole model."""
    estimator = estimator_of(model.method)
    design = estimator.prepare(design, model.options)
    return design, estimator.fit(design, model.options)


def _log_p(f: float, df: int, residual_df: float) -> float:
    return float(f_log_p(f, df, min(residual_df, _AS_CHI_SQUARED))[0])

"""This module holds what the searches by Wald tests and by likelihood ratios have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from math import inf, isnan, nan
from typing import Literal, NamedTuple

import numpy as np

from mlrlang.errors import MlrError
from mlrlang.estimators.methods import refusal
from mlrlang.model.model import Model
from mlrlang.stats.search.problem import Candidates
from mlrlang.stats.search.rule import SaturatedModel, SearchRule
from mlrlang.stats.search.stepwise import SearchStep
from mlrlang.stats.search.submodel import Move

TermTest = Literal["f", "wald", "likelihood-ratio"]
"""A move is tested by the fall in SSE, under the model's covariance, or by the fall in deviance."""

_FIGURE_OF = {"aic": "aic", "bic": "bic", "adjr2": "adj_r2"}
"""These are the criteria that such a search can go by, with the names of a fit's figures for them."""


class TestedTerm(NamedTuple):
    """A `TestedTerm` is the test of a term in the larger model of its move, which has `k` coefficients."""

    term: int
    df: int
    f: float
    log_p: float
    """This is NaN if the term has no test."""
    k: int


class TestedSteps(ABC):
    """`TestedSteps` move a model by the tests and the figures of its own method, which a subclass finds."""

    def __init__(self, model: Model, candidates: Candidates, rule: SearchRule) -> None:
        self._model, self._candidates, self._rule = model, candidates, rule
        self.terms = set(rule.start(len(candidates)))
        self._known: dict[frozenset[int], Mapping[str, float]] = {}
        self.untested: set[int] = set()
        """These terms had a singular covariance when they were last weighed, and so could not move."""
        if rule.starts_full and self._figures(frozenset(self.terms))["k"] >= model.n:
            raise SaturatedModel

    @abstractmethod
    def _fit(self, terms: frozenset[int]) -> Mapping[str, float]:
        """Return the figures of the model of some terms, with its number of coefficients as `k`."""

    @abstractmethod
    def _tests(self, movable: list[int], adds: bool) -> list[TestedTerm]:
        """Test the terms that may move, or at least those whose move may be best, in any order."""

    def _figures(self, terms: frozenset[int]) -> Mapping[str, float]:
        """Return what `_fit` does, which is worked out once for each model."""
        if terms not in self._known:
            self._known[terms] = self._fit(terms)
        return self._known[terms]

    @property
    def score(self) -> float:
        """Return the model's value of the criterion, where lower is better, or NaN in a search by p."""
        return self._score()

    def _score(self, *moved: int) -> float:
        """Return what `score` would be after some terms had moved."""
        if self._rule.by == "p":
            return nan
        value = self._figures(frozenset(self.terms ^ {*moved}))[_FIGURE_OF[self._rule.by]]
        if isnan(value):
            return inf
        return -value if self._rule.by == "adjr2" else value

    def steps(self, adds: bool) -> list[SearchStep]:
        """Return the additions or removals that may be best, in the order that settles ties."""
        inside, kept = self._candidates.mask(self.terms), self._candidates.mask(self._rule.keep)
        movable = np.flatnonzero(self._candidates.movable(inside, kept, adds)).tolist()
        if not movable:
            return []
        steps = [self._step(test, adds) for test in sorted(self._tests(movable, adds), reverse=not adds)]
        if self._rule.by != "p":
            return steps
        untested = {step.move.term for step in steps if isnan(step.log_p)}
        self.untested = self.untested.difference(movable) | untested
        return [step for step in steps if step.move.term not in untested]

    def _step(self, test: TestedTerm, adds: bool) -> SearchStep:
        k, score = test.k if adds else test.k - test.df, self._score(test.term)
        if test.df <= 0:  # The term is aliased.
            return SearchStep(Move(test.term, adds, test.df, 0.0, k, nan, nan), nan, 0.0, score)
        return SearchStep(Move(test.term, adds, test.df, nan, k, nan, nan), test.f, test.log_p, score)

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
    if model.method.is_least_squares:
        return "wald" if robust and by == "p" else "f"
    return "likelihood-ratio" if "deviance" in model.fit.figures and not robust else "wald"


def check_searchable(model: Model, rule: SearchRule) -> None:
    """Refuse a search that needs more of a model than its own estimator can give."""
    title = model.method.title
    if model.method.grouped:
        raise refusal(model.method, "select", "covariance")
    if model.vcov is None:
        message = f"select {rule.method} needs tests or a likelihood, and this model has neither ({title})"
        raise MlrError("wrong-method", message, "use select lasso, or first: update . ~ . method=ols")
    able = ["p", *(by for by, figure in _FIGURE_OF.items() if figure in model.fit.figures)]
    hint = f"use select stepwise by={able[0 if len(able) == 1 else 1]}"
    if rule.method == "best":
        message = f"select best needs ordinary least squares, and this model is fitted otherwise ({title})"
        raise MlrError("wrong-method", message, hint)
    if rule.by not in able:
        raise MlrError("wrong-method", f"this model ({title}) cannot be searched by={rule.by}", hint)

"""This module binds a search to a model's candidates, as a step that can be replayed on other rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import nan
from time import monotonic

import numpy as np

from mlrlang.analysis.selection.lasso import LassoChoice, lasso_choice
from mlrlang.analysis.selection.partialled import PartialledDesign, PartialledSteps, can_partial
from mlrlang.analysis.selection.pool import pool_of
from mlrlang.analysis.selection.refit import LikelihoodRatioSteps, RefittedWaldSteps
from mlrlang.analysis.selection.request import SECONDS, SelectOptions
from mlrlang.analysis.selection.tested_steps import TermTest, TestedSteps
from mlrlang.analysis.selection.validation_rows import ValidationRows
from mlrlang.design.design import Design
from mlrlang.errors import MlrError
from mlrlang.estimators.base import Fit, estimator_of
from mlrlang.estimators.options import Options
from mlrlang.formula import Term
from mlrlang.model.fit import design_under, estimate, with_terms
from mlrlang.model.model import Model, ReplayedStep
from mlrlang.result import Result
from mlrlang.stats.crossproducts import CrossProducts
from mlrlang.stats.search.batched import ChosenModel, in_batches
from mlrlang.stats.search.best import SubsetRanking, best
from mlrlang.stats.search.problem import SearchProblem, columns_of_gram, search_problem
from mlrlang.stats.search.rule import SaturatedModel, SearchRule, full_mse
from mlrlang.stats.search.stepwise import (
    SWEEP_FROM,
    LeastSquaresSteps,
    StepwisePath,
    stepwise_search,
    swept_search,
)
from mlrlang.wording import counted

TIME_LIMIT = "time-limit"


@dataclass(frozen=True, eq=False)
class Selection:
    """A `Selection` is one `select` in a model's history."""

    request: SelectOptions
    terms: tuple[Term, ...]
    """These are the candidates that it first had."""
    test: TermTest
    options: Options
    """These are the searched model's, whose errors a Wald test needs, or those of the lasso that chose."""
    deadline: float = 0.0
    """The statement that is running it gives up at this value of `time.monotonic`."""
    problem: SearchProblem | None = None
    """These are the cross-products that it searched, which spare the next search of the model a pass."""
    full_mse: float | None = None
    result: Result | None = None
    """This is what `select` printed, which `plot selection` draws."""

    @property
    def by_cross_products(self) -> bool:
        """Say whether it needs only the rows' cross-products, so that folds need no refit."""
        return self.test == "f" and self.request.method != "lasso"

    def starting_now(self) -> Selection:
        """Return the same search, with its clock set going."""
        return replace(self, deadline=monotonic() + (self.request.seconds or SECONDS))

    def replay(self, model: Model) -> Model:
        """Search a model of other rows."""
        if self.test == "wald" and self.request.method != "lasso":
            model = with_options(model, self.options)
        search = Search(model, self)
        search.rule = replace(search.rule, top=1, sizes=False)
        return search.model_at(search.first().terms)


def with_options(model: Model, options: Options) -> Model:
    """Fit all of a model's candidates on its rows under settled options, unless it has those already."""
    if model.options == options:
        return model
    training = model.trained("select")
    design = design_under(training.candidates.formula, training.design.rows, options)
    design = replace(design, missing=training.design.missing, zero_weights=training.design.zero_weights)
    return estimate(design, options, training.lineage)


def restarted(history: Sequence[ReplayedStep]) -> list[ReplayedStep]:
    """Return the same steps, with the clock of each search set going again."""
    return [step.starting_now() if isinstance(step, Selection) else step for step in history]


def last_selection(model: Model) -> Selection | None:
    """Return the search that made this very model, if one did."""
    history = model.training.lineage.history if model.training else ()
    return history[-1] if history and isinstance(history[-1], Selection) else None


class Search:
    """A `Search` is a selection bound to a model's rows and candidates."""

    def __init__(self, model: Model, selection: Selection) -> None:
        self.model, self.selection = model, selection
        self._training = training = model.trained("select")
        self.terms = training.candidates.formula.terms
        self.pool = pool_of(training.candidates)
        self.design = replace(training.design, spec=self.pool.spec)
        self.rule = selection.request.rule(self.terms, self.pool.candidates)
        instrumented = [self.terms.index(term) for term in training.candidates.formula.endogenous]
        self.rule = replace(
            self.rule, keep=tuple(self.pool.candidates.closure([*self.rule.keep, *instrumented]))
        )
        self.validation = ValidationRows(model, self.design) if self.rule.by == "validation" else None
        self._tested: TestedSteps | None = None
        # A search starts from the candidates, so one made just before it has no bearing on it.
        self.earlier = training.lineage.history
        while self.earlier and isinstance(self.earlier[-1], Selection):
            self.earlier = self.earlier[:-1]

    @property
    def is_least_squares(self) -> bool:
        """Say whether the model is fitted by ordinary least squares, whatever its errors."""
        return self.model.method.is_least_squares

    @cached_property
    def problem(self) -> SearchProblem:
        """Return the search problem of the candidates on the model's own rows."""
        training, last = self._training, last_selection(self.model)
        if last and last.problem:
            return last.problem
        known = self.pool.spec is training.design.spec
        gram = training.gram if known else self.design.gram(self.pool.absorb)
        return search_problem(self.pool.candidates, gram, self.design.scan, self.design.epsilon)

    @cached_property
    def mse(self) -> float:
        """Return the mean squared error of least squares on every candidate, or NaN if there is none."""
        if not self.is_least_squares:
            return nan
        if self._training.design.spec is self._training.candidates:
            return self.model.variance or nan
        last = last_selection(self.model)
        return (last and last.full_mse) or full_mse(self.problem)

    def first(self, quiet: bool = True) -> StepwisePath | SubsetRanking | LassoChoice:
        """Run the search on the model's own rows."""
        rule = self.rule
        if rule.method == "lasso":
            design = replace(self.design, spec=self._training.candidates)
            return lasso_choice(design, self.selection.options, self.pool.candidates, rule)
        by_sse = rule.method == "best" and rule.size is not None
        if rule.by == "cp" and not (by_sse or self.mse > 0):
            raise _saturated(self.model.n, rule)
        return self.by_rule(rule, quiet)

    def by_rule(self, rule: SearchRule, quiet: bool = True) -> StepwisePath | SubsetRanking:
        """Search the model's own rows by any rule."""
        if self.selection.test == "f" or rule.method == "best":
            swept = swept_search(self.problem, rule) if len(self.problem.gram.cross) >= SWEEP_FROM else None
            return swept or self.run(self.problem, rule, quiet)
        try:
            self._tested = self._tested_steps(rule)
        except SaturatedModel:
            raise _saturated(self.model.n, rule) from None
        return stepwise_search(self._tested, self.model.n, len(self.terms), rule)

    def _tested_steps(self, rule: SearchRule) -> TestedSteps:
        """Return the model at the start of a search by Wald tests or likelihood ratios."""
        model, candidates = self.model, self.pool.candidates
        if self.selection.test == "likelihood-ratio":
            return LikelihoodRatioSteps(model, candidates, rule, self._refit)
        if can_partial(model, self.design, candidates):
            return PartialledSteps(model, candidates, rule, self._partialled)
        return RefittedWaldSteps(model, candidates, rule, self._refit)

    @cached_property
    def _partialled(self) -> PartialledDesign:
        shift = self.problem.gram.shift if self.is_least_squares else np.zeros(self.pool.spec.width + 1)
        return PartialledDesign(self.design, self.model, shift)

    def run(
        self, problem: SearchProblem, rule: SearchRule, quiet: bool = True
    ) -> StepwisePath | SubsetRanking:
        """Search the cross-products of any rows."""
        try:
            if rule.method == "best":
                return self._best(problem, rule)
            model = LeastSquaresSteps(problem, rule, self.validation if rule.by == "validation" else None)
            return stepwise_search(model, problem.n, len(self.terms), rule, quiet)
        except SaturatedModel:
            raise _saturated(problem.n, rule) from None

    def _best(self, problem: SearchProblem, rule: SearchRule) -> SubsetRanking:
        from mlrlang.stats.subsets import OutOfTime

        try:
            if monotonic() > self.selection.deadline:
                raise OutOfTime
            return best(problem, rule, self.validation, self.selection.deadline)
        except OutOfTime:
            raise self._out_of_time(again=problem is not self.problem) from None

    def ends(self, problems: Iterable[SearchProblem]) -> Iterator[ChosenModel | MlrError]:
        """Yield where the search ends on each set of other rows, or why it cannot be run there."""
        rule = replace(self.rule, top=1, sizes=False)
        for problem, end in in_batches(problems, rule):
            try:
                yield end or ChosenModel(problem, self.run(problem, rule).terms)
            except MlrError as error:
                if error.code == TIME_LIMIT:
                    raise
                yield error

    def tested_figures(self, path: StepwisePath) -> list[Mapping[str, float]] | None:
        """Return the model's figures after each step of the last search, unless that went by partial F."""
        return self._tested.figures_along(path.steps) if self._tested else None

    @property
    def untested(self) -> list[Term]:
        """Return the terms that the last search could not move, because they had no test."""
        return [self.terms[place] for place in sorted(self._tested.untested)] if self._tested else []

    def _refit(self, chosen: list[int]) -> tuple[Design, Fit]:
        """Fit some candidates in the pool's coding, in which a term's columns span all that it adds."""
        spec = self._training.candidates.recoded(self.terms[place] for place in chosen)
        gram = None
        if not (self.pool.candidates.recode or spec.formula.endogenous):  # Two stages must code a term alike.
            spec = replace(spec, terms=tuple(self.pool.spec.terms[at] for at in chosen))
            gram = self._gram_of(chosen) if self.is_least_squares else None
        estimator, options = estimator_of(self.model.method), self.model.options
        design = estimator.prepare(replace(self.design, spec=spec), options)
        return design, estimator.fit_from(design, options, gram) if gram else estimator.fit(design, options)

    def model_at(self, terms: set[int]) -> Model:
        """Fit the chosen terms, as a model whose history ends with this search."""
        training, chosen, step, gram = self._training, sorted(terms), self.selection, None
        own = [self.terms[place] for place in chosen]
        if self.is_least_squares:
            # A pool that recodes holds a closure, which would keep the model from being copied.
            step = replace(
                step, problem=None if self.pool.candidates.recode else self.problem, full_mse=self.mse
            )
            codings = [term.full for term in training.candidates.recoded(own).terms]
            if not self.pool.candidates.linked and codings == [
                self.pool.spec.terms[at].full for at in chosen
            ]:
                gram = self._gram_of(chosen)
        before = replace(training, lineage=replace(training.lineage, history=self.earlier))
        return with_terms(replace(self.model, training=before), own, step, gram)

    def _gram_of(self, chosen: Sequence[int]) -> CrossProducts | None:
        """Return the cross-products of some terms in the pool's coding.

        They are None if the terms lack the absorbed one, since their own fit may then absorb another.
        """
        gram, pool = self.problem.gram, self.pool
        if len(gram.outer) and self.problem.absorbed not in chosen:
            return None
        return columns_of_gram(gram, np.array([*pool.candidates.model_columns(chosen), pool.spec.width]))

    def _out_of_time(self, again: bool) -> MlrError:
        """Return the error for an exact search that ran out of time, at first or `again` on other rows."""
        seconds = self.selection.request.seconds or SECONDS
        longer = f"allow more time with seconds={10 * seconds:g}"
        if again:
            message = f"running the best-subset search again on other rows took over {seconds:g} seconds"
            return MlrError(
                TIME_LIMIT, message, f"use fewer folds= or samples= (select takes folds=0), or {longer}"
            )
        message = (
            f"no subset of the {len(self.terms):,} candidates was proved best within {seconds:g} seconds"
        )
        most = max(min(10, self.rule.largest(len(self.terms)) - 1), len(self.rule.keep), 1)
        quicker = f"{'max' if self.rule.size is None else 'size'}={most}"
        if self.rule.sizes:
            quicker = f"sizes=no or {quicker}"
        return MlrError(
            TIME_LIMIT, message, f"narrow the search with {quicker}, {longer}, or use select stepwise"
        )


def _saturated(n: int, rule: SearchRule) -> MlrError:
    """Return the error for a search that needs a residual which so many rows do not leave."""
    rows = counted(n, "row")
    if rule.starts_full:
        message = (
            f"this search starts from all the candidates, and {rows} leave that model nothing to test with"
        )
        return MlrError("saturated", message, "build the model up instead: select forward")
    if rule.by == "cp":
        message = f"Cp needs the residual of the model with every candidate, and on these {rows} it has none"
        return MlrError("saturated", message, "use by=aic or by=bic")
    message = f"with {rows}, no model that the search may choose has a residual degree of freedom"
    return MlrError("saturated", message, "keep fewer terms, or fit more rows")

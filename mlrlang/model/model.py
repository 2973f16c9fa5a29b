"""This module defines the immutable fitted model, and the figures that follow from it without any rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import isinf, isnan, nan
from typing import Any, Protocol

import numpy as np

from mlrlang.data.column import Kind
from mlrlang.design.design import Design
from mlrlang.design.spec import Spec
from mlrlang.digits import significant
from mlrlang.estimators import wild
from mlrlang.estimators.base import Fit, estimator_of
from mlrlang.estimators.family import Family
from mlrlang.estimators.least_squares import LeastSquaresFit
from mlrlang.estimators.methods import METHODS, Method, Need, refusal
from mlrlang.estimators.options import Options, method_key
from mlrlang.estimators.vcov import Vcov
from mlrlang.expressions import Dataset, Rows
from mlrlang.expressions.steps import Step
from mlrlang.formula import Formula
from mlrlang.result import Note
from mlrlang.stats.covariance import Covariance
from mlrlang.stats.crossproducts import CrossProducts
from mlrlang.stats.distributions import f_p, t_critical, t_tests
from mlrlang.stats.influence import Observations
from mlrlang.stats.solve import Solution
from mlrlang.syntax import label_of


class ReplayedStep(Protocol):
    """A `ReplayedStep` was done to a model after the response was seen, so validation must do it again."""

    def replay(self, model: Model) -> Model:
        """Take the same step from a model of other rows."""


@dataclass(frozen=True, eq=False)
class Lineage:
    """A `Lineage` records how a model came from its table."""

    dataset: Dataset
    eligible: Rows
    """These are the training rows that pass `where`, before missing values and outliers are left out."""
    origin: Formula
    """This formula was fitted before the `history`."""
    history: tuple[ReplayedStep, ...] = ()
    removed: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    """These are the positions as loaded of the outliers left out."""
    chosen_on: tuple[Rows, ...] = ()
    """These are the rows that choices saw before an update, which a later split may have made test rows."""

    @property
    def offered(self) -> Rows:
        """Return the eligible rows without the outliers that were removed."""
        return self.eligible.without([self.removed])


@dataclass(eq=False)
class Measured:
    """`Measured` keeps what passes over a model's rows have found so far, so that none is made twice."""

    observations: Observations | None = None
    max_leverage: float = 0.0
    """This is the largest leverage among the rows seen so far."""
    all_leverages_seen: bool = False
    response_figures: Mapping[str, Any] | None = None
    """These are the response's mean and smearing factors, which a model file keeps as `Model.baseline`."""
    cross_validated: tuple[Any, Any] | None = None
    """This pairs the folds, seed and kind of holdout of the last cross-validation with its result."""


@dataclass(frozen=True, eq=False)
class Training:
    """`Training` is the part of a model that needs its rows, and so is never saved."""

    lineage: Lineage
    design: Design
    candidates: Spec
    """These are the terms that `fit` or `update` was given, from which a search chooses."""
    known_gram: CrossProducts | None = None
    measured: Measured = field(default_factory=Measured, init=False)

    @cached_property
    def gram(self) -> CrossProducts:
        """Return the cross-products of the design, which take a pass unless the fit left them."""
        return self.known_gram or self.design.gram()


@dataclass(frozen=True, eq=False)
class Recipe:
    """A `Recipe` says how to get from a new file to the columns that a model reads."""

    reading: Mapping[str, Any]
    kinds: Mapping[str, Kind]
    """This gives the kind of every column as it was loaded."""
    steps: tuple[Step, ...]
    known: tuple[str, ...]
    """These were the table's columns when the model was fitted."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """This gives the label of each column that has one."""

    @property
    def columns(self) -> list[str]:
        """Return the names of all the columns that were loaded or derived."""
        return list(dict.fromkeys([*self.kinds, *self.known, *(step.name for step in self.steps)]))


@dataclass(frozen=True, eq=False)
class Model:
    """A `Model` is a fitted formula.

    What serves every method goes through `fit`, `family` and `covariance`.
    """

    spec: Spec
    options: Options
    estimator: str
    """This is its method's key in `METHODS`."""
    fit: Fit
    vcov: Vcov | None
    n: int
    omitted: int
    log_weights: float
    f: float
    """This statistic tests that all coefficients but the intercept are zero."""
    ranges: Mapping[str, tuple[float, float]]
    recipe: Recipe
    notes: tuple[Note, ...]
    training: Training | None
    max_leverage: float | None = None
    """A model without rows keeps here the largest x'(X'WX)^-1 x among those that it was fitted to."""
    baseline: Mapping[str, Any] = field(default_factory=dict)
    """A model without rows keeps here what predictions need of them, such as the response's mean."""
    scores: Mapping[str, float] = field(default_factory=dict)
    """A search puts here what it found, such as `cv_r2`. Summaries and saved files keep it."""
    known_p: Mapping[str, np.ndarray] = field(default_factory=dict)
    """These are the columns of `adjusted_p` that a search found or that a model file held."""

    @property
    def formula(self) -> Formula:
        """Return the formula, with its dot and operators expanded into terms."""
        return self.spec.formula

    @property
    def method(self) -> Method:
        """Return the method that fitted it, which says what can be asked of it."""
        return METHODS[self.estimator]

    @property
    def asked_method(self) -> Method:
        """Return the method that was asked for, which differs from `method` only in a `linearised` model."""
        return METHODS[method_key(self.formula, self.options)]

    @property
    def family(self) -> Family:
        """Return the distribution and link of the response."""
        return estimator_of(self.method).family_under(self.options)

    def require(self, command: str, *needs: Need) -> None:
        """Refuse a command that needs what this model lacks."""
        self.method.require(command, needs, has_rows=self.training is not None)

    def trained(self, command: str) -> Training:
        """Return the part that needs the rows, or refuse the command if the model was opened from a file."""
        if self.training is None:
            raise refusal(self.method, command, "rows")
        return self.training

    @property
    def solution(self) -> Solution:
        """Return the least-squares solution. Any other method refuses, so none is taken for least squares."""
        if not isinstance(self.fit, LeastSquaresFit):
            raise refusal(self.method, "this", "least-squares")
        return self.fit.solution

    @property
    def covariance(self) -> Covariance:
        """Return the covariance of the coefficients. A method without one refuses."""
        if self.vcov is None:
            raise refusal(self.method, "this", "covariance")
        return self.vcov.covariance

    @property
    def clusters(self) -> int | None:
        """Return the number of clusters, under the key that has fewest."""
        return min(self.vcov.clusters, default=None) if self.vcov else None

    @cached_property
    def rank(self) -> int:
        """Return the number of coefficients that have an estimate."""
        return self.fit.rank

    @property
    def sse(self) -> float:
        """Return the weighted sum of squared residuals of least squares."""
        return self.solution.sse

    @property
    def residual_df(self) -> int:
        """Return the number of rows, less the number of parameters that were estimated."""
        return self.fit.residual_df

    @property
    def test_df(self) -> float:
        """Return the denominator degrees of freedom of tests and intervals, or infinity for z tests."""
        return self.vcov.df if self.vcov else nan

    @property
    def testable(self) -> bool:
        """Say whether it has standard errors that tests can use."""
        return self.vcov is not None and not self.fit.exact

    @property
    def variance(self) -> float:
        """Return the dispersion, which in least squares is the variance of a row of weight 1."""
        return self.fit.dispersion

    def critical_t(self, level: float | None = None) -> float:
        """Return the half-width of an interval, in standard errors."""
        return t_critical(level or self.options.level, self.test_df) if self.residual_df else nan

    @cached_property
    def standard_errors(self) -> np.ndarray:
        """Return the standard errors of the coefficients, with NaN where the estimate is not finite."""
        return np.where(np.isfinite(self.fit.estimates), np.sqrt(np.abs(self.covariance.variances())), nan)

    @cached_property
    def coefficients(self) -> dict[str, Any]:
        """Return the columns of the coefficient table. Without a covariance it holds only the estimates."""
        if own := self.fit.coefficient_table(self.spec, self.options.level):
            return self._with_adjusted_p(own)
        estimate = self.fit.estimates
        if self.vcov is None:
            return {"name": self.spec.names, "estimate": estimate}
        tests = t_tests(estimate, self.standard_errors, self.test_df, self.options.level)
        columns = self._with_adjusted_p({"name": self.spec.names, **tests})
        if self.family.link != "identity":
            with np.errstate(over="ignore"):
                columns["ratio"] = np.exp(estimate)
        return columns

    def _with_adjusted_p(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        """Put the adjusted p-values into a table of coefficients, just after `p`."""
        items, after = list(columns.items()), list(columns).index("p") + 1
        return dict([*items[:after], *self.adjusted_p.items(), *items[after:]])

    @cached_property
    def adjusted_p(self) -> Mapping[str, np.ndarray]:
        """Return the columns `p_search` and `p_wild` where they apply. They are to be trusted over `p`."""
        if self.training and self.vcov and self.method.wild_bootstrap and wild.applies(self.vcov):
            fit, design = estimator_of(self.method).resampled(self.fit, self.training.design)
            return {**self.known_p, "p_wild": wild.p_wild(fit, self.vcov, design, self.options)}
        if self.training and (own := self.fit.table_p_wild(self.training.design, self.options)) is not None:
            return {"p_wild": own}
        return self.known_p

    @cached_property
    def honest_p(self) -> np.ndarray:
        """Return the p-value to judge each coefficient by: the adjusted one if it has one, else the usual."""
        p = self.coefficients.get("p", np.full(self.spec.width, nan))
        for adjusted in self.adjusted_p.values():
            p = np.where(np.isnan(adjusted), p, adjusted)
        return p

    @cached_property
    def figures(self) -> dict[str, float]:
        """Return the method's measures of fit, and the overall test where it has one."""
        if self.vcov is None:
            return dict(self.fit.figures)
        tested = self.rank - self.formula.intercept
        p = float(f_p(self.f, tested, self.test_df))
        if isinf(self.test_df):
            return {**self.fit.figures, "chisq": self.f * tested, "chisq_p": p}
        return {**self.fit.figures, "f": self.f, "f_p": p}

    @cached_property
    def values(self) -> dict[str, Any]:
        """Return the values of its summary."""
        return {
            "formula": str(self.formula),
            **({} if self.options.by else {"equation": self._equation()}),
            "terms": [str(term) for term in self.formula.terms],
            "n": self.n,
            "omitted": self.omitted,
            "df_residual": self.residual_df,
            **self.figures,
            "level": self.options.level,
            **self.scores,
        }

    def _equation(self) -> str:
        names = ["", *self.spec.names[1:]] if self.formula.intercept else self.spec.names
        parts = [
            f"{'-' if value < 0 else '+'} {significant(abs(value), commas=False)} {name}".rstrip()
            for value, name in zip(self.fit.estimates.tolist(), names, strict=True)
            if not isnan(value) and (value or not self.spec.every_level)
        ]
        parts += [f"+ {label_of(offset)}" for offset in self.formula.offsets]
        parts += [f"+ effect of {key}" for key in self.formula.fixed]
        right = " ".join(parts) or "+ 0"
        sign = "-" if right[0] == "-" else ""
        return f"{self.modelled} = {sign}{right[2:]}"

    @property
    def outcome(self) -> str:
        """Return the response as it is written, with the level that counts if it is text."""
        assert self.formula.response_node is not None
        label = label_of(self.formula.response_node)
        return f"{label}[{self.spec.outcomes[1]}]" if self.spec.outcomes else label

    @property
    def modelled(self) -> str:
        """Say in words what the linear predictor stands for, as it is written left of the equation."""
        if self.family.link == "logit":
            return f"log odds of {self.outcome}"
        if self.family.link == "log":
            return f"log mean of {self.outcome}"
        return f"{self.family.centre} of {self.outcome}" if self.family.tau else self.outcome

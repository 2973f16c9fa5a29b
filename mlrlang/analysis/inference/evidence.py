"""This module gathers the figures that `diagnose` judges, in a few passes over the rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from math import isnan, nan, sqrt
from operator import add
from typing import NamedTuple

import numpy as np

from mlrlang.data.column import Column
from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.estimators.within import within
from mlrlang.estimators.within_fit import Regression
from mlrlang.expressions import Rows, names
from mlrlang.expressions.learn import learn
from mlrlang.model.model import Model
from mlrlang.model.observations import has_leverages, observe
from mlrlang.model.prediction.scoring import Tally
from mlrlang.parallel import added, ordered_map
from mlrlang.stats import triangular
from mlrlang.stats.distributions import t_p
from mlrlang.stats.inference.normality import SHAPIRO_ROWS, ShapeMoments, jarque_bera, shapiro_wilk
from mlrlang.stats.inference.residuals import (
    AuxiliaryFit,
    Departure,
    ResetRegression,
    VarianceRegression,
    WeightedRows,
    breusch_pagan_test,
    reset_powers,
    reset_test,
)
from mlrlang.stats.inference.serial import DurbinWatson, Stretch
from mlrlang.stats.influence import Observations
from mlrlang.stats.matrix import Matrix
from mlrlang.syntax.nodes import Node

_SORTING = "diagnose in another order than the file's"


class Extreme(NamedTuple):
    """An `Extreme` is the largest value of some measure, and the number of its row or else 0."""

    value: float = 0.0
    row: int = 0

    @classmethod
    def of(cls, values: np.ndarray, rows: np.ndarray) -> Extreme:
        """Find the largest of some values, whose rows have these positions as loaded."""
        if np.isnan(values).all():
            return cls()
        at = np.nanargmax(values)
        return cls(float(values[at]), int(rows[at]) + 1)


@dataclass(frozen=True)
class Order:
    """An `Order` is an expression to sort by, with the rows on which to evaluate it."""

    node: Node
    rows: Rows

    @cached_property
    def key(self) -> Column:
        """Return the value by which each row is sorted."""
        if not self.rows.has_room():
            self.rows.require_in_memory(_SORTING)
        block = self.rows.gather(names.inputs([self.node], self.rows.fields))
        return learn([self.node], self.rows).column(self.node, block)

    @property
    def places(self) -> np.ndarray:
        """Return the rows' positions in sorted order.

        Ties keep the file's order, and missing values go last.
        """
        return np.argsort(np.where(self.key.missing(), nan, self.key.values), kind="stable")


@dataclass(frozen=True)
class Evidence:
    """The `Evidence` on a model is the result of each test of its residuals, and the rows that stand out."""

    linearity: Departure
    variance: Departure
    normality: Departure
    shape: ShapeMoments
    cooks: Extreme
    outlier: Departure
    """This is the largest studentized residual, its Bonferroni p-value, and its row's share of the SSE."""
    outlier_row: int
    leverage_one: Tally
    durbin_watson: Departure | None = None
    """It is None under fixed effects or instruments, where neighbours are tested within groups instead."""


@dataclass(frozen=True, eq=False)
class _ResidualSums:
    """`_ResidualSums` hold the shape of some rows' residuals and the rows that stand out. They add."""

    moments: np.ndarray
    residuals: np.ndarray
    """These are kept only if the model has few enough for the Shapiro-Wilk test."""
    cooks: Extreme
    studentized: Extreme
    leverage_one: Tally

    @classmethod
    def of(cls, found: Observations, block: Block, residuals: np.ndarray, n: int) -> _ResidualSums:
        """Sum a block of a model of `n` rows. The `residuals` should have about unit variance."""
        return cls(
            ShapeMoments.sums(residuals),
            residuals if n <= SHAPIRO_ROWS else np.empty(0),
            Extreme.of(found.cooks, found.rows),
            Extreme.of(np.abs(found.studentized), found.rows),
            Tally.of(found.leverage_one, block),
        )

    def __add__(self, other: _ResidualSums) -> _ResidualSums:
        return _ResidualSums(
            self.moments + other.moments,
            np.append(self.residuals, other.residuals),
            max(self.cooks, other.cooks),
            max(self.studentized, other.studentized),
            self.leverage_one + other.leverage_one,
        )


def least_squares_evidence(model: Model, order: Order | None) -> Evidence:
    """Gather the evidence on a `testable` least-squares fit, with rows scaled by the roots of the weights."""
    solution, n, sigma = model.solution, model.n, sqrt(model.variance)
    ordered = _durbin_watson_in_order(model, order) if order else None
    curve, spread = ResetRegression(solution, n, _centre(model)), VarianceRegression(solution, n)

    def task(found: Observations, block: Block, matrix: Matrix) -> tuple[object, ...]:
        rows = WeightedRows.of(solution, matrix, found.weights)
        stretch = Stretch.of(solution.inverse, rows)
        found = replace(found, leverage=np.minimum(stretch.leverage, 1))
        return (
            _ResidualSums.of(found, block, rows.residual / sigma, n),
            curve.sums(rows),
            spread.sums(rows),
            DurbinWatson.of(stretch[:0] if ordered else stretch),
        )

    sums, curve_sums, spread_sums, in_file_order = added(observe(model, task, leverage=False))
    evidence = _tested(
        model,
        sums,
        curve.fit(curve_sums, model.trained("diagnose").design.scan),
        spread.fit(spread_sums) if model.residual_df > 1 else AuxiliaryFit(),
    )
    return replace(evidence, durbin_watson=(ordered or in_file_order).test(n, model.rank, model.sse))


def within_evidence(model: Model) -> Evidence:
    """Gather the evidence on a `testable` model with fixed effects or instruments."""

    def task(found: Observations, block: Block, matrix: Matrix) -> tuple[_ResidualSums, np.ndarray]:
        # Rows in small groups have smaller residuals, which standardising undoes.
        residuals = np.nan_to_num(found.standardized)
        columns = np.vstack([np.ones(len(block)), matrix.without_response().spread(), residuals**2])
        return _ResidualSums.of(found, block, residuals, model.n), triangular.reduce_rows(columns)

    sums, factors = zip(*observe(model, task), strict=True)
    curve = AuxiliaryFit() if model.formula.instruments or not model.rank else _powers_within(model)
    evidence = _tested(model, reduce(add, sums), curve, _spread_on_terms(triangular.merge(factors), model.n))
    return evidence if has_leverages(model) else replace(evidence, cooks=Extreme())


def _tested(model: Model, sums: _ResidualSums, curve: AuxiliaryFit, spread: AuxiliaryFit) -> Evidence:
    """Make the tests, from the sums of all the rows and the two auxiliary regressions."""
    n, shape, normality = model.n, ShapeMoments.of(sums.moments), Departure()
    if n >= 3 and model.residual_df > 1 and not isnan(shape.skewness):
        normality = Departure(*(shapiro_wilk(sums.residuals) if n <= SHAPIRO_ROWS else jarque_bera(shape, n)))
    return Evidence(
        linearity=reset_test(curve, model.residual_df),
        variance=breusch_pagan_test(spread, n),
        normality=normality,
        shape=shape,
        cooks=sums.cooks,
        outlier=_outlier_test(model, sums.studentized, n - sums.leverage_one.count),
        outlier_row=sums.studentized.row,
        leverage_one=sums.leverage_one,
    )


def _powers_within(model: Model) -> AuxiliaryFit:
    """Add powers of the terms' part of the fit to a model, with its fixed effects taken out of them too."""
    design, coefficients, width = model.trained("diagnose").design, model.fit.coefficients, model.spec.width
    sums = design.scan(lambda matrix, _: matrix.without_response().combine(coefficients[None]).sum())
    centre = float(sum(sums)) / model.n

    def read(_: Block, matrix: Matrix) -> np.ndarray:
        columns = matrix.spread()
        return np.vstack([columns[:-1], reset_powers(coefficients @ columns[:-1] - centre), columns[-1]])

    data, each = within(design, read, width + 3), np.eye(width + 3)
    plain, wider = (Regression.of(data, each[:count], each[-1]) for count in (width, width + 2))
    return AuxiliaryFit(max(plain.sse - wider.sse, 0), wider.sse, wider.rank - plain.rank)


def _spread_on_terms(upper: np.ndarray, n: int) -> AuxiliaryFit:
    """Regress the squared residuals on the terms, from the triangular factor of [1, X, squared residuals]."""
    fit, squared_mean = AuxiliaryFit.of(upper, given=1), float(upper[0, -1]) ** 2 / n or 1.0
    return AuxiliaryFit(fit.explained / squared_mean, fit.left / squared_mean, fit.df)


def _centre(model: Model) -> float:
    """Return a value near the fitted ones if the design holds a constant, so that powers keep digits."""
    training = model.trained("diagnose")
    if model.formula.intercept:
        return float(training.gram.shift[-1])
    if not any(all(term.full) for term in model.spec.terms):
        return 0.0
    return sum(training.design.scan(lambda matrix, _: float(matrix.dense[-1].sum()))) / model.n


def _outlier_test(model: Model, largest: Extreme, count: int) -> Departure:
    """Test the largest studentized residual with Bonferroni's correction, as car::outlierTest does."""
    if not largest.row:
        return Departure()
    t, df = largest.value, model.residual_df - 1
    return Departure(t, min(count * float(t_p(t, df)), 1.0), 1 - df / (df + t * t) if df else nan)


def can_sort(design: Design) -> bool:
    """Say whether a design's columns can be held in memory, with the few more that sorting them takes."""
    return design.rows.has_room(len(design.columns) + 4)


def _durbin_watson_in_order(model: Model, order: Order) -> DurbinWatson:
    design, solution = model.trained("diagnose").design, model.solution
    if not can_sort(design):
        design.rows.require_in_memory(_SORTING)
    places = order.places
    whole = design.rows.gather(design.columns)

    def task(start: int) -> DurbinWatson:
        block = whole.take(places[start : start + design.block_rows])
        return DurbinWatson.of(Stretch.of(solution.inverse, WeightedRows.of(solution, *design.read(block))))

    return reduce(add, ordered_map(task, range(0, model.n, design.block_rows)))

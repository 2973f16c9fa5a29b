"""This module carries the linear predictor to the response's units, through a link or a transformation."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import log

import numpy as np

from mlrlang.analysis.margins.averages import AverageTask, Background, InputValues, count_of, crossed_with
from mlrlang.analysis.margins.estimates import Estimates, standard_errors
from mlrlang.analysis.margins.inputs import Inputs
from mlrlang.analysis.margins.supposing import Supposed
from mlrlang.model.model import Model
from mlrlang.model.prediction.units import Transform, response_transform
from mlrlang.syntax import label_of
from mlrlang.syntax.nodes import Node

ArrayFunction = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class BackTransform:
    """A `BackTransform` is a function of the linear predictor, with its first two derivatives."""

    value: ArrayFunction
    slope: ArrayFunction
    curvature: ArrayFunction
    log_base: float | None = None
    """Where differences of the linear predictor are logarithms of ratios, this is the log of their base."""

    def of(self, linear: Estimates) -> Estimates:
        """Apply the function to some linear estimates, and the chain rule to their gradient."""
        with np.errstate(all="ignore"):
            rates = np.nan_to_num(self.slope(linear.values))
            return replace(
                linear, values=self.value(linear.values), gradient=rates[:, None] * linear.gradient
            )


@dataclass(frozen=True)
class ResponseScale:
    """A `ResponseScale` is the scale on which a command reports.

    Without `undo` it is the linear predictor's.
    """

    name: str
    undo: BackTransform | None = None

    @classmethod
    def of(cls, model: Model, scale: str = "response") -> ResponseScale:
        """Return the response's scale, or the model's own if `scale` is 'model'."""
        family = model.family
        if scale == "model":
            return cls(model.modelled)
        if family.link == "logit":
            logistic = BackTransform(
                family.mean, family.slope, lambda eta: family.slope(eta) * (1 - 2 * family.mean(eta)), 1.0
            )
            return cls(f"chance of {model.outcome}", logistic)
        if family.link == "log":
            return cls(model.outcome, BackTransform(family.mean, family.slope, family.slope, 1.0))
        if transform := response_transform(model):
            return cls(model.modelled.replace(model.outcome, label_of(transform.inner)), _undoing(transform))
        return cls(model.modelled)

    @property
    def in_words(self) -> str:
        """Return the name as a sentence needs it, such as 'the chance of y'."""
        return f"the {self.name}" if re.match(r"[\w. ]+ of ", self.name) else self.name

    def interval(self, model: Model, linear: Estimates, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Make intervals on the model's scale and carry them over, so that a chance stays between 0 and 1."""
        margin = model.critical_t(level) * standard_errors(model, [linear])[0]
        ends = np.array([linear.values - margin, linear.values + margin])
        if self.undo:
            with np.errstate(all="ignore"):
                ends = self.undo.value(ends)
        return ends.min(axis=0), ends.max(axis=0)


def _undoing(transform: Transform) -> BackTransform:
    if transform.base:
        rate = log(transform.base)
        return BackTransform(transform.undo, transform.slope, lambda eta: rate * transform.slope(eta), rate)

    def curvature(eta: np.ndarray) -> np.ndarray:
        return (1 / transform.power - 1) * transform.slope(eta) / (eta - transform.shift)

    return BackTransform(transform.undo, transform.slope, curvature)


def mean_response(
    model: Model,
    inputs: Inputs,
    cells: InputValues,
    background: Background,
    undo: BackTransform,
    along: Node | None = None,
) -> Estimates:
    """Average the rows' own back-transformed predictions in each cell, or their slopes `along` an input.

    A cell's mean is missing unless every row has an estimable prediction.
    """
    spec, fit, effects = model.spec, model.fit, model.fit.effects

    def in_cell(at: int, given: InputValues, weights: np.ndarray) -> np.ndarray:
        """Return the sums of the gradient, of its part for the response's mean, and of the value."""
        supposed = Supposed(inputs, crossed_with(cells, np.array([at]), given, len(weights)), len(weights))
        rows = supposed.rows(spec)
        (matrix,) = rows.matrices
        eta = fit.linear_predictor(matrix, supposed.block) + rows.offset
        eta = np.where(fit.estimable_rows(matrix), eta, np.nan)
        if effects:
            matrix = effects.demeaned(matrix)
        rates = weights * undo.slope(eta)
        if along is None:
            return np.r_[matrix.sums(rates[None])[0], rates.sum(), weights @ undo.value(eta)]
        moving = supposed.rows(spec, along)
        change = moving.combine(fit.coefficients)
        bends = weights * undo.curvature(eta) * change
        return np.r_[matrix.sums(bends[None])[0] + moving.sums(rates), bends.sum(), rates @ change]

    def total(given: InputValues, weights: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.array([in_cell(at, given, weights) for at in range(count_of(cells))])

    free = [*(node for node in inputs.read_by(spec) if node not in cells), *(key.node for key in spec.keys)]
    (means,) = background.means([AverageTask(tuple(dict.fromkeys(free)), total)])
    columns = np.arange(spec.width + 1 if effects else spec.width)
    return Estimates(means[:, -1], np.nan_to_num(means[:, columns]), columns)

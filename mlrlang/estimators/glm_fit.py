"""This module defines what a logistic or Poisson fit keeps, and how it predicts and scores rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import inf, nan
from typing import Any, ClassVar

import numpy as np

from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.estimators.base import Fit
from mlrlang.estimators.iteration import IteratedFit, WorkingDesign
from mlrlang.stats import separation
from mlrlang.stats.irls import SMALLEST_VARIANCE
from mlrlang.stats.likelihoods import Likelihood, count_quantile
from mlrlang.stats.matrix import Matrix
from mlrlang.stats.sandwich import Scores


@dataclass(frozen=True, eq=False, kw_only=True)
class LinkedFit(Fit):
    """A `LinkedFit` holds what every logistic or Poisson fit has, with fixed effects or without."""

    limits: np.ndarray
    """Each coefficient has 0 here if it is finite, else the infinity that it tends to, or NaN if free."""
    least_move: ClassVar[float] = separation.ROUNDING
    excess: float
    """For a count, its variance is mean + excess * mean². It is NaN for any other response."""

    @property
    def estimates(self) -> np.ndarray:
        """Return the coefficients as they are reported, with the infinities that separation gives some."""
        return np.where(self.kept, self.coefficients + self.limits, nan)

    def sides(self, matrix: Matrix) -> np.ndarray:
        """Return 1 or -1 for each row of X whose linear predictor separation makes infinite, else 0."""
        if len(self.directions) and self.effects:
            matrix = self.effects.demeaned(matrix)
        return separation.sides(self.directions, matrix, self.least_move)

    def estimable_rows(self, matrix: Matrix) -> np.ndarray:
        """Add the separated rows, which are predicted with certainty, to those that the others determine."""
        return super().estimable_rows(matrix) | (self.sides(matrix) != 0)

    def linear_predictor(self, matrix: Matrix, block: Block) -> np.ndarray:
        """Return the linear predictor, which is infinite in the separated rows."""
        sides = self.sides(matrix)
        return np.where(sides != 0, np.copysign(inf, sides), super().linear_predictor(matrix, block))

    def row_interval(
        self, linear: np.ndarray, of_mean: np.ndarray, of_row: np.ndarray, critical: np.ndarray, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the interval for a new count, from a negative binomial, which allows for overdispersion.

        Any other response has a NaN `excess`, and so no interval.
        """
        mean, excess = np.exp(linear), (1 + self.excess) * (1 + of_mean) - 1
        return count_quantile(mean, excess, -critical), count_quantile(mean, excess, critical)

    def reference_df(self) -> float:
        """Return infinity, so that tests refer to the normal and chi-squared distributions."""
        return inf

    def details(self) -> dict[str, Any]:
        """Add `limits` and `excess` to what a model file holds."""
        return {**super().details(), "limits": self.limits, "excess": self.excess}

    @staticmethod
    def restored_fields(details: Mapping[str, Any], width: int) -> dict[str, Any]:
        """Read back what `details` gave."""
        return {
            "limits": np.array(details["limits"], float).reshape(width),
            "excess": float(details["excess"]),
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class GlmFit(LinkedFit, IteratedFit):
    """A `GlmFit` maximises the likelihood.

    Under separation, `coefficients` and `bread` come from the rows that are not separated.
    """

    likelihood: Likelihood

    def classical_f(self, df: int) -> float:
        """Return the likelihood-ratio statistic, divided by its degrees of freedom."""
        return max(self.figures["null_deviance"] - self.figures["deviance"], 0.0) / df

    def score_reader(self, design: Design) -> Callable[[Block], Scores]:
        """Score each row by its residual y - mean, with its variance as its working weight."""
        read = reader(design)

        def scores(block: Block) -> Scores:
            matrix, weights, offset = read(block)
            rows = matrix.without_response()
            eta = self.linear_predictor(rows, block) + offset
            residuals, variances = self.likelihood.moments(matrix.dense[-1], eta)
            variances = np.maximum(variances, SMALLEST_VARIANCE)
            if weights is None:
                return Scores(rows, residuals, variances)
            return Scores(rows, residuals * weights, variances * weights)

        return scores

    def working_design(self, design: Design, overdispersed: bool) -> Design:
        """Leave out the separated rows. If `overdispersed`, weight counts as a negative binomial would."""
        directions, coefficients, excess = self.directions, self.coefficients, self.excess

        def separated(block: Block, matrix: Matrix, _: object) -> np.ndarray:
            return block.rows[separation.sides(directions, matrix.without_response()) != 0]

        if len(directions):
            design = replace(design, rows=design.rows.without(design.map(separated)))
        working = super().working_design(design, overdispersed)
        read, offset = working.read, design.spec.offset

        def reweighted(block: Block) -> tuple[np.ndarray, np.ndarray]:
            matrix, weights = read(block)
            mean = np.exp(matrix.without_response().times(coefficients) + offset(block))
            return matrix.dense[-1], weights / (1 + excess * mean)

        return WorkingDesign.of(working, working=reweighted) if overdispersed and excess > 0 else working

    def details(self) -> dict[str, Any]:
        """Add the directions to what a model file holds."""
        return {**super().details(), "directions": self.directions}


def reader(design: Design) -> Callable[[Block], tuple[Matrix, np.ndarray | None, np.ndarray | float]]:
    """Give the function from some fitted rows to [X y], the weights and the offset, which stays out of y."""
    spec, node = design.spec, design.weights

    def read(block: Block) -> tuple[Matrix, np.ndarray | None, np.ndarray | float]:
        matrix = spec.assemble(spec.encode(block), len(block), spec.response(block))
        return matrix, spec.weights(node, block), spec.offset(block)

    return read

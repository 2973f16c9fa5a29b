"""This module measures the influence of fitted rows, from their residuals and leverages."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlrlang.stats.sandwich import LEVERAGE_ONE


@dataclass(frozen=True, eq=False)
class Observations:
    """`Observations` holds the fitted values, residuals and leverages of some rows, on the model's scale.

    The measures of influence are NaN where the leverage is 1.
    """

    rows: np.ndarray
    """These are the rows' positions as loaded, from 0."""
    fitted: np.ndarray
    residual: np.ndarray
    weights: np.ndarray | None
    leverage: np.ndarray
    """This is empty, unless it was asked for. It is 0 under a method that has no leverages."""
    rank: int
    residual_df: int
    variance: float
    deviances: np.ndarray | None = None
    """Under a link, this is each row's weighted deviance. Its `weighted_residual` is then Pearson's."""

    @property
    def weighted_residual(self) -> np.ndarray:
        """Return each residual times the root of its weight."""
        return self.residual if self.weights is None else self.residual * np.sqrt(self.weights)

    @cached_property
    def leverage_one(self) -> np.ndarray:
        """Say whether each row is fitted exactly, whatever its response."""
        return self.leverage > LEVERAGE_ONE

    @cached_property
    def standardized(self) -> np.ndarray:
        """Return the residuals over their standard errors, as R's rstandard does."""
        spread = self.variance * (1 - self.leverage)
        return self.weighted_residual / np.sqrt(np.where(self.leverage_one | ~(spread > 0), np.nan, spread))

    @property
    def studentized(self) -> np.ndarray:
        """Return each residual over the spread of the fit without its row, as R's rstudent does."""
        standardized = self.standardized
        if self.deviances is not None:
            squares = self.deviances / self.variance + self.leverage * standardized**2
            return np.copysign(np.sqrt(np.abs(squares)), self.residual)
        with np.errstate(divide="ignore", invalid="ignore"):
            rest = np.maximum(self.residual_df - standardized**2, 0) / ((self.residual_df - 1) or np.nan)
            return standardized / np.sqrt(rest)

    @cached_property
    def cooks(self) -> np.ndarray:
        """Return Cook's distance, which says how far leaving out each row would move the fitted values."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.standardized**2 * self.leverage / (1 - self.leverage) / self.rank

"""This module gives a block's predictions their intervals, for one new row and for the mean."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlrlang.model.model import Model
from mlrlang.model.prediction.scoring import Scored, spread
from mlrlang.stats.distributions import t_critical


@dataclass(frozen=True, eq=False)
class Widening:
    """A `Widening` says how much less certain each row of a forecast is than a prediction one step ahead."""

    noise: np.ndarray
    """It is the variance of each row's error, as a multiple of that one step ahead."""
    of_mean: np.ndarray
    """It is the variance that the coefficients' errors give each row."""


def with_intervals(
    model: Model, scored: Scored, level: float, weights: np.ndarray | None, widening: Widening | None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return some rows' predictions with the ends of both intervals, and the rows' leverages.

    Any link is undone, but no logarithm or power of the response. Without `weights`, the interval of a new
    row is for a weight of 1.
    """
    leverage, of_mean, dispersion, critical = uncertainty(model, scored, level)
    noise = 1.0 if weights is None else 1 / np.where(weights > 0, weights, np.nan)
    if widening:
        of_mean, noise = widening.of_mean, noise * widening.noise
    if scored.between is not None:
        of_mean = of_mean + scored.between
    of_mean = np.where(np.isinf(scored.fit), np.nan, of_mean)  # Separation gives a limit, and no interval.
    linear, margin, mean = scored.fit, critical * np.sqrt(of_mean), model.family.mean
    with np.errstate(all="ignore"):
        lower, upper = model.fit.row_interval(linear, of_mean, noise * dispersion, critical, level)
        of_many = {"mean_lower": mean(linear - margin), "mean_upper": mean(linear + margin)}
        return {"fit": mean(linear), "lower": lower, "upper": upper, **of_many}, leverage


def uncertainty(model: Model, scored: Scored, level: float) -> tuple[np.ndarray, ...]:
    """Return the leverages, the linear predictor's variances, the dispersion, and the critical value."""
    found = model.fit.uncertainty(scored.matrix, model.vcov.covariance if model.vcov else None, model.test_df)
    critical = t_critical(level, found.df) if model.residual_df else np.nan
    figures = map(np.asarray, (found.leverage, np.abs(found.of_mean), found.dispersion, critical))
    return tuple(spread(each, scored.usable) if each.ndim else each for each in figures)

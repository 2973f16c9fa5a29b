"""This module computes the figures that follow from a fit's sums of squares, as R defines them."""

from __future__ import annotations

from math import log, nan, pi, sqrt


def fit_figures(
    sse: float, tss: float, n: int, k: int, intercept: bool, log_weights: float = 0.0
) -> dict[str, float]:
    """Return R², sigma, AIC and the like for a fit of k coefficients, with NaN for any that is undefined.

    `log_weights` is the sum of the logarithms of the rows' weights.
    """
    residual_df = n - k
    unexplained = 1.0 if k == intercept else min(sse / tss, 1.0) if tss > 0 else nan
    loglik = (log_weights - n * (log(2 * pi * sse / n) + 1)) / 2 if sse > 0 else nan
    return {
        "sse": sse,
        "sigma": sqrt(sse / residual_df) if residual_df > 0 else nan,
        "rmse": sqrt(sse / n),
        "r2": 1 - unexplained,
        "adj_r2": 1 - unexplained * (n - intercept) / residual_df if residual_df > 0 else nan,
        "loglik": loglik,
        "aic": 2 * (k + 1) - 2 * loglik,
        "bic": log(n) * (k + 1) - 2 * loglik,
    }

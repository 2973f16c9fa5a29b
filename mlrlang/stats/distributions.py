"""This module gives the tails and critical values of the t and F distributions."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlrlang.stats.special import special


def t_p(t: Any, df: Any) -> Any:
    """Give the two-sided p-value of each t statistic."""
    return 2 * special("stdtr")(df, -np.abs(t))


def t_critical(level: float, df: Any) -> Any:
    """Return the half-width of an interval, in standard errors. `df` is a number or an array."""
    distinct, places = np.unique(df, return_inverse=True)
    found = -special("stdtrit")(distinct, (1 - level) / 2)[places]
    return found if np.ndim(df) else float(found.item())


def t_tests(estimate: np.ndarray, se: np.ndarray, df: Any, level: float) -> dict[str, np.ndarray]:
    """Return the columns `estimate se t p lower upper`. An estimate without an error above 0 has no test."""
    usable = np.where(se > 0, se, np.nan)
    t, margin = estimate / usable, t_critical(level, df) * usable
    tests = {"estimate": estimate, "se": se, "t": t, "p": t_p(t, df)}
    return {**tests, "lower": estimate - margin, "upper": estimate + margin}


def f_p(f: Any, df: Any, residual_df: Any) -> Any:
    """Return the upper tail of F.

    With infinite `residual_df` it is that of the chi-squared statistic df * f.
    """
    if np.ndim(residual_df) == 0 and residual_df == np.inf:
        return special("chdtrc")(df, np.multiply(df, f))
    return special("fdtrc")(df, residual_df, f)


def f_log_p(f: Any, df: Any, residual_df: Any) -> np.ndarray:
    """Return the logarithm of `f_p`, also where that underflows."""
    f, df, residual_df = np.broadcast_arrays(*np.atleast_1d(f, df, residual_df))
    p = f_p(f, df, residual_df)
    with np.errstate(divide="ignore"):
        log_p = np.log(p)
    if (tiny := (p < 1e-290) & np.isfinite(f)).any():
        log_p[tiny] = _log_beta_tail(residual_df[tiny] / 2, df[tiny] / 2, (f * df)[tiny] / residual_df[tiny])
    return log_p


def _log_beta_tail(a: np.ndarray, b: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Return log I_x(a, b) at x = 1 / (1 + odds). So far out, its continued fraction needs few terms."""
    x = 1 / (1 + odds)
    fraction = np.ones_like(x)
    for m in range(12, 0, -1):
        fraction = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / fraction
        fraction = 1 - (a + m - 1) * (a + b + m - 1) * x / ((a + 2 * m - 2) * (a + 2 * m - 1)) / fraction
    return -a * np.log1p(odds) - b * np.log1p(1 / odds) - np.log(a * fraction) - special("betaln")(a, b)

"""What the usual fields and values are called for readers, and how their numbers are written."""

from __future__ import annotations

LABELS = {
    "adj_r2": "Adj. R²",
    "aic": "AIC",
    "bic": "BIC",
    "cooks": "Cook's D",
    "cv_r2": "Cross-validated R²",
    "cv_rmse": "Cross-validated RMSE",
    "df": "df",
    "df_residual": "Residual df",
    "f_p": "p",
    "gvif": "GVIF",
    "k": "k",
    "loglik": "Log-likelihood",
    "mae": "MAE",
    "mape": "MAPE %",
    "n": "n",
    "name": "",
    "p": "p",
    "r": "r",
    "r2": "R²",
    "rmse": "RMSE",
    "sd": "SD",
    "se": "Std. error",
    "sl_high": "Highest sl",
    "sl_low": "Lowest sl",
    "ss": "Sum of squares",
    "sse": "SSE",
    "t": "t",
    "validation_rmse": "Validation RMSE",
}

STYLES = {
    **dict.fromkeys(("p", "f_p"), "p"),
    **dict.fromkeys(("r", "r2", "adj_r2", "cv_r2"), "ratio"),
    **dict.fromkeys(("t", "f", "cp", "aic", "bic", "loglik", "gvif", "studentized", "mape"), "score"),
    **dict.fromkeys(("n", "df", "df_residual", "k", "count", "missing", "rows"), "count"),
    **dict.fromkeys(("row", "step", "level", "by"), "data"),
    "share": "share",
}

SAME_UNITS = ("fit", "actual", "error", "estimate", "lower", "upper", "mean_lower", "mean_upper")
"""Read across a row, so they get the same number of decimals."""

SPARE = {"coefficients": ("lower",)}
"""By table: the fields to give up first where the terminal is too narrow."""

VERDICTS = {"ok": "green", "warn": "yellow", "fail": "red", "untested": "dim"}

MODEL_FIGURES = (("r2", "adj_r2", "sigma"), ("f", "f_p", "df_residual"), ("aic", "bic", "n"))
SEARCH_FIGURES = (("r2", "cv_r2", "adj_r2"), ("rmse", "cv_rmse", "sigma"), *MODEL_FIGURES[1:])


def label(name: str) -> str:
    return LABELS.get(name, name[:1].upper() + name[1:].replace("_", " "))

"""This module says what the usual fields and values are called, and how their numbers are written."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

LABELS = {
    "adj_r2": "Adj. R²",
    "aic": "AIC",
    "ar_lower": "Anderson-Rubin lower",
    "ar_upper": "Anderson-Rubin upper",
    "auc": "AUC",
    "bic": "BIC",
    "chisq": "Chi-squared",
    "chisq_p": "p",
    "chow_f": "Chow F",
    "chow_p": "Chow p",
    "cooks": "Cook's D",
    "cv_naive_rmse": "Naive RMSE",
    "cv_r2": "Cross-validated R²",
    "cv_r2_all": "Cross-validated R², all",
    "cv_rmse_all": "Cross-validated RMSE, all",
    "cv_rmse": "Cross-validated RMSE",
    "df": "df",
    "df_residual": "Residual df",
    "df_test": "df of tests",
    "eta2": "Partial η²",
    "f_p": "p",
    "gvif": "GVIF",
    "k": "k",
    "loglik": "Log-likelihood",
    "mae": "MAE",
    "mape": "MAPE %",
    "n": "n",
    "n_all": "Rows, all",
    "naive_rmse": "Naive RMSE",
    "name": "",
    "nonzero": "Non-zero",
    "p": "p",
    "p_search": "p (search)",
    "p_wild": "p (wild)",
    "pseudo_r2": "Pseudo R²",
    "r": "r",
    "r2": "R²",
    "r2_all": "R², all",
    "r2_change": "R² change",
    "rmse": "RMSE",
    "rmse_all": "RMSE, all",
    "robust_r2": "Robust R²",
    "sd": "SD",
    "se": "Std. error",
    "sl_high": "Highest sl",
    "sl_low": "Lowest sl",
    "ss": "Sum of squares",
    "sse": "SSE",
    "t": "t",
    "validation_rmse": "Validation RMSE",
    "within_r2": "Within R²",
}
"""`label` would not spell these fields and values well by itself."""

_STYLED = {
    "p": "chisq_p chow_p f_p hausman_p p p_search p_wild sargan_p",
    "ratio": (
        "adj_r2 auc brier cv_r2 cv_r2_all deviance_explained eta2 log_loss pseudo_r2 r r2 r2_all r2_change "
        "robust_r2 within_r2"
    ),
    "score": "aic bic chisq chow_f cp f gvif loglik mape studentized t",
    "count": "count df df_residual df_test k missing n n_all nonzero rows singletons weighed_down",
    "data": "by level row step tau",
    "share": "accuracy coverage share",
}
STYLES = {name: style for style, names in _STYLED.items() for name in names.split()}
"""Each field or value that is not a plain number has one of the styles of `cells.py`."""

SAME_UNITS = ("fit", "mean", "actual", "error", "estimate", "lower", "upper", "mean_lower", "mean_upper")
"""These fields are read across a row, so they get the same number of decimals."""

SPARE = {"coefficients": ("lower",)}
"""In these tables, these fields are given up first where the terminal is too narrow."""

VERDICTS = {"ok": "green", "warn": "yellow", "fail": "red", "untested": "dim"}

_MEASURES = ("r2", "robust_r2", "pseudo_r2", "cv_r2", "within_r2", "adj_r2", "rmse", "cv_rmse", "sigma")
_UNPRINTED = frozenset(["level", "omitted", "sse", "loglik", "sl_low", "sl_high"])


def model_figures(figures: Mapping[str, float | None]) -> list[Sequence[str]]:
    """Arrange a summary's figures in lines: the fit and the method's own, the overall test, and the rows."""
    searched = figures.get("cv_r2") is not None
    measures = [name for name in _MEASURES if name in figures]
    if not searched and "sigma" in figures:
        measures = [name for name in measures if name not in ("cv_r2", "rmse", "cv_rmse")]
    test = ("chisq", "chisq_p") if "chisq" in figures else ("f", "f_p")
    last: list[Sequence[str]] = [
        (*test, "df_test" if "df_test" in figures else "df_residual"),
        ("aic", "bic", "n"),
    ]
    if test[0] not in figures:
        last = [(), (last[0][-1], *last[1])]
    if figures.get("singletons") == 0:
        figures = {name: value for name, value in figures.items() if name != "singletons"}
    placed = {*_MEASURES, *_UNPRINTED, *last[0], *last[1], "df_residual"}
    own = [name for name, value in figures.items() if name not in placed and value is not None]
    lines = [[name for name in names if name in figures] for names in ([*measures, *own], *last)]
    return [names[at : at + 3] for names in lines for at in range(0, len(names), 3)]


def label(name: str) -> str:
    """Return the heading of a field or the label of a value."""
    return LABELS.get(name, name[:1].upper() + name[1:].replace("_", " "))

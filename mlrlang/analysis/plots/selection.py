"""This module plots the scores of the models that a search passed through."""

from __future__ import annotations

import numpy as np

from mlrlang.analysis.plots.marks import Axis, Line, Mark, Panel, Plot, Points
from mlrlang.errors import MlrError
from mlrlang.result import Result

SCORES = {
    "validation_r2": "Validation R²",
    "adj_r2": "Adjusted R²",
    "robust_r2": "Robust R²",
    "pseudo_r2": "Pseudo R²",
    "cp": "Cp",
    "aic": "AIC",
    "bic": "BIC",
}
NAMED_STEPS = 16
"""Up to so many steps run down the page under their terms' names."""


def selection_plot(search: Result) -> Plot:
    """Draw the scores in the result of a `select`, step by step or size by size."""
    stepwise = "steps" in search.tables
    table = search.tables["steps" if stepwise else "subsets"].columns
    places = np.array(table["step" if stepwise else "size"], float)
    if not len(places):
        message = "the last select made no move, so there is nothing to plot"
        raise MlrError("cannot-plot", message, "select best scores a model of every size")
    best = np.unique(places, return_index=True)[1]  # Each size's subsets come best first.
    same = np.isclose(
        np.array(table.get("aic", ()), float), search.values.get("aic", np.nan), rtol=1e-9, atol=1e-6
    )
    chosen = np.flatnonzero(same)[-1:] if stepwise else np.flatnonzero(same)[:1]
    named = stepwise and len(places) <= NAMED_STEPS
    along = Axis("Step" if stepwise else "Terms", kind="whole")
    if named:
        moves = zip(table["action"], table["term"], strict=True)
        along = Axis(levels=[f"{'+' if action == 'add' else '−'} {term}" for action, term in moves])

    panels = []
    for field, label in SCORES.items():
        scores = np.array(table.get(field, ()), float)
        if np.isfinite(scores).any():
            x, y = (scores, places - 1) if named else (places, scores)
            marks: list[Mark] = [
                Line(x[best], y[best], "data"),
                Points(x, y),
                Points(x[chosen], y[chosen], "model"),
            ]
            panels.append(Panel(Axis(label), along, marks) if named else Panel(along, Axis(label), marks))
    if not panels:
        hint = "fit fewer terms, or more rows"
        if table.keys().isdisjoint(SCORES):
            hint = "their method has no AIC or adjusted R²; the table of steps gives the tests"
        raise MlrError("cannot-plot", "the models of the last select have no scores", hint)
    caption = "Scores after each step." if stepwise else "Scores of the best models of each size."
    caption += " Higher is better for R², and lower for the others."
    if len(chosen):
        caption += " The large dot is the model chosen."
    return Plot(search.title or "Selection", panels, caption)

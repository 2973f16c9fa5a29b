"""This module plots a model's coefficients with their intervals."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlrlang.analysis.plots.marks import Axis, Drawn, Guide, Intervals, Mark, Panel, Plot
from mlrlang.digits import percent_as_typed, significant
from mlrlang.errors import MlrError
from mlrlang.model.model import Model
from mlrlang.result import Note

MOST_COEFFICIENTS = 50


def coefficient_plot(model: Model) -> Drawn:
    """Draw each finite estimate, with its interval where the method has one."""
    # Without standard errors, intervals have no width and estimates rank by their size.
    table = {**dict.fromkeys(("t", "lower", "upper"), model.coefficients["estimate"]), **model.coefficients}
    if model.options.by:
        table = _by_term(table, model.spec.width)
    p = table["p"] if model.options.by else model.honest_p
    intercepts = int(model.formula.intercept) * len(table["name"]) // max(model.spec.width, 1)
    shown = intercepts + np.flatnonzero(np.isfinite(table["estimate"][intercepts:]))
    if not len(shown):
        raise MlrError(
            "cannot-plot", "the model has no coefficients besides an intercept", "fit some inputs first"
        )
    notes = []
    if len(shown) > MOST_COEFFICIENTS:
        which = "with the smallest p-values" if "p" in table else "largest"
        message = f"Of {len(shown):,} coefficients, the {MOST_COEFFICIENTS} {which} are drawn."
        notes.append(
            Note("many-coefficients", message, 'for them all: export coefficients "coefficients.csv"')
        )
        shown = np.sort(shown[np.lexsort(np.array([-np.abs(table["t"]), p])[:, shown])[:MOST_COEFFICIENTS]])
    estimate, lower, upper = (table[field][shown] for field in ("estimate", "lower", "upper"))
    # Inputs have their own units, so a mark that seems to sit on zero needs its number beside it.
    names = [
        f"{table['name'][at]}  {significant(value, 3)}" for at, value in zip(shown, estimate, strict=True)
    ]
    marks: list[Mark] = [
        Guide(x=0),
        Intervals(estimate, np.arange(len(shown)), lower, upper, horizontal=True),
    ]
    intervals = f", with {percent_as_typed(model.options.level)} confidence intervals" if "p" in table else ""
    caption = (
        f"Estimates, also written by their names{intervals}. "
        "Each is per unit of its own input, so sizes compare only where units do."
    )
    panel = Panel(Axis(f"Change in {model.modelled}"), Axis(levels=names), marks)
    return Plot("Coefficients", [panel], caption), notes


def _by_term(table: Mapping[str, Any], width: int) -> dict[str, Any]:
    """Reorder the table of a fit by groups so that each coefficient's groups are together, and name them."""
    table = {field: cells.reshape(-1, width).T.ravel() for field, cells in table.items()}
    names = [f"{name}, {group}" for name, group in zip(table["name"], table["group"], strict=True)]
    return {**table, "name": names}

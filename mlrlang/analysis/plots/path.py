"""This module plots what a penalty does: the held-out error and the coefficients at each lambda."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlrlang.analysis.plots.marks import Axis, Guide, Line, Panel, Plot
from mlrlang.errors import MlrError
from mlrlang.estimators.penalised import PenalisedFit
from mlrlang.model.model import Model
from mlrlang.result import Grid


def model_path(model: Model) -> Plot:
    """Draw the path of a lasso, ridge or elastic-net fit."""
    fit = model.fit
    if not isinstance(fit, PenalisedFit):
        message = f"plot path draws a penalty's effect, and this model has none ({model.method.title})"
        raise MlrError("wrong-method", message, "fit one first: update . ~ . method=lasso")
    names = [model.spec.names[at] for at in fit.traced]
    return path_plot(fit.tables["path"], fit.figures["lambda"], list(zip(names, fit.traces, strict=True)))


def path_plot(path: Grid, chosen: float, traces: Sequence[tuple[str, np.ndarray]] = ()) -> Plot:
    """Draw a `path` table, with the standardised coefficients of any named `traces`."""
    lambdas, nonzero, errors = (
        np.array(path.columns[name], float) for name in ("lambda", "nonzero", "cv_rmse")
    )
    x, across, guide = np.log10(lambdas), Axis("log10(lambda)"), Guide(x=float(np.log10(chosen)))
    panels = []
    if np.isfinite(errors).any():
        panels.append(Panel(across, Axis("Held-out RMSE"), [guide, Line(x, errors)]))
    if traces:
        lines = [Line(x, values, series=name) for name, values in traces]
        panels.append(Panel(across, Axis("Largest coefficients"), [guide, Guide(y=0), *lines]))
    if np.ptp(nonzero) or not panels:
        panels.append(Panel(across, Axis("Non-zero coefficients", kind="whole"), [guide, Line(x, nonzero)]))
    caption = "The penalty grows to the right, and the upright dashed line is the one used."
    if traces:
        caption += " A number's coefficient is for one standard deviation of it."
    return Plot("The path of the penalty", panels, caption)

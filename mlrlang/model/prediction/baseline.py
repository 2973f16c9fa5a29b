"""This module finds what predictions need of the fitted response: naive guesses, and smearing factors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mlrlang.data.table import Block
from mlrlang.design.spec import Spec
from mlrlang.expressions import Rows
from mlrlang.expressions.conditions import rows_where
from mlrlang.expressions.holdout import Holdout
from mlrlang.expressions.keys import Grouping, grouping
from mlrlang.expressions.order import RowOrder
from mlrlang.expressions.readable import as_loaded
from mlrlang.expressions.steps import plan
from mlrlang.expressions.timeline import Timeline
from mlrlang.model.model import Model, Training
from mlrlang.model.prediction.scoring import score
from mlrlang.model.prediction.smearing import smearing_terms
from mlrlang.model.prediction.units import Transform, response_transform
from mlrlang.parallel import added


def actual_values(spec: Spec, transform: Transform | None, block: Block) -> np.ndarray:
    """Return a block's response, in its own units if there is a transform to undo."""
    return spec.evaluator.numbers(transform.inner, block) if transform else spec.response(block)


def response_figures(model: Model) -> Mapping[str, Any]:
    """Return the fitted response's `mean`, and after a transform its `own_mean` and `smearing` factors.

    A model file of version 1 holds none of them.
    """
    if model.training is None:
        return model.baseline
    measured = model.training.measured
    if measured.response_figures is None:
        measured.response_figures = _response_figures(model, model.training)
    return measured.response_figures


def _response_figures(model: Model, training: Training) -> dict[str, Any]:
    # A forecast numbers row() on in the model's spec, but never in that of its design.
    spec, fit, design = training.design.spec, model.fit, training.design
    family, transform = model.family, response_transform(model)

    def sums(block: Block) -> list[np.ndarray]:
        response = spec.response(block)
        if transform is None:
            return [np.array(response.sum())]
        smearing = smearing_terms(transform, response - score(spec, fit, family, block, guess=True).fit)
        return [
            np.array(response.sum()),
            np.array(actual_values(spec, transform, block).sum()),
            smearing.sum(1),
        ]

    totals = added(design.rows.map(sums, design.columns if transform else spec.response_inputs))
    names = ("mean", "own_mean", "smearing")
    return {name: (total / design.rows.n_rows).tolist() for name, total in zip(names, totals, strict=False)}


def fitted_mean(model: Model, transform: Transform | None) -> float:
    """Return the mean of the fitted response, which is the naive guess where rows have no order."""
    return response_figures(model).get("own_mean" if transform else "mean", np.nan)


def reads_own_past(model: Model) -> bool:
    """Say whether a model's terms read earlier values of its response."""
    steps = model.recipe.steps
    lags = [step.name for step in plan(steps, model.spec.inputs)[0] if step.is_lag]
    return not set(plan(steps, lags)[1]).isdisjoint(plan(steps, model.spec.response_inputs)[1])


def response_everywhere(model: Model, rows: Rows, transform: Transform | None) -> np.ndarray:
    """Return an array over all the rows as loaded, with the response of some and NaN for the rest."""
    spec = model.spec
    return as_loaded(rows, partial(actual_values, spec, transform), spec.response_inputs, np.float64("nan"))


def last_known(
    model: Model, rows: Rows, actual: np.ndarray, holdout: Holdout, blocks: np.ndarray | None
) -> np.ndarray:
    """Return the naive guess in time for all rows as loaded: the last `actual` value of each row's group.

    That is the last before the row's block of time, which `blocks` labels; or, without blocks or if the model
    reads the response's past, the last before the row. A group without one gets the mean of all that came
    before.
    """
    assert holdout.codes is not None and rows.index is not None
    ranks = holdout.codes
    groups = rows.index.groups or _series_of(model, rows, ranks)
    timeline = holdout.timeline or Timeline(np.arange(ranks.max() + 1.0), ranks, is_date=False)
    order = RowOrder.of(len(actual), rows.positions(), groups.codes if groups else None, timeline)
    limits = order.ranks
    if blocks is not None and not reads_own_past(model):
        labels = blocks[order.positions]
        starts = np.full(int(labels.max(initial=0)) + 1, len(timeline.times), limits.dtype)
        np.minimum.at(starts, labels, limits)
        limits = starts[labels]
    latest = order.latest_before(actual, limits)

    known = np.isfinite(actual) & (ranks >= 0)
    size = len(timeline.times) + 1
    sums, counts = (np.bincount(ranks[known] + 1, each, size).cumsum() for each in (actual[known], None))
    lacking = np.isnan(latest[order.positions])
    with np.errstate(invalid="ignore"):
        latest[order.positions[lacking]] = (sums / counts)[limits[lacking]]
    latest[np.isnan(latest)] = actual[known].mean() if known.any() else np.nan
    return latest


def _series_of(model: Model, rows: Rows, ranks: np.ndarray) -> Grouping | None:
    """Find the factor of a model that parts the rows into series, where several rows share a time.

    Another store's last value would be a guess that any model beats.
    """
    positions, spec = rows.positions(), model.spec
    times = ranks[positions].astype(np.int64)
    most_at_once = np.bincount(times[times >= 0]).max(initial=0)
    for variable in (*spec.keys, *spec.used) if most_at_once > 1 else ():
        is_group = bool(model.options.by) and variable in spec.keys
        if is_group or len(variable.levels or ()) >= most_at_once:
            groups = grouping(rows, variable.node)
            codes = groups.codes[positions]
            pairs = (times * len(groups.levels) + codes)[(times >= 0) & (codes >= 0)]
            if is_group or len(np.unique(pairs)) == len(pairs):
                return groups
    return None


def table_rows(model: Model, command: str) -> Rows:
    """Return all the rows of a model's table, held-out ones included, with the columns that it reads."""
    training = model.trained(command)
    return replace(training.design.rows, mask=training.lineage.dataset.rows.mask)


def passing_where(model: Model, rows: Rows) -> np.ndarray:
    """Return a mask of those of some rows of the model's table that pass its `where`."""
    if model.options.where is not None:
        rows = rows_where(rows, model.options.where, model.trained("validate").lineage.dataset.training)[0]
    return rows.full_mask()


def passing_rows(model: Model, command: str) -> Rows:
    """Return all the rows of a model's table that pass its `where`, held-out ones included."""
    rows = table_rows(model, command)
    return replace(rows, mask=passing_where(model, rows))

"""This module finds each group's last time and last response, from which later rows go on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mlrlang.expressions.lags import MOST_ROWS_IN_BLOCKS
from mlrlang.expressions.order import continued, kept_rows
from mlrlang.expressions.values import number
from mlrlang.model.model import Model
from mlrlang.model.prediction.baseline import fitted_mean, passing_where, reads_own_past, table_rows
from mlrlang.model.prediction.new_rows import RowsToPredict
from mlrlang.model.prediction.units import Transform
from mlrlang.syntax import label_of
from mlrlang.syntax.keys import parts

_RECENT_TIMES = 30
"""So many show whether the times are month ends, or fall on working days only."""


def ending(model: Model) -> Mapping[str, Any] | None:
    """Describe the end of the model's table as plain data, held-out rows included.

    Return None for a model file of version 1, or for a table that is too long to read in blocks. `last` holds
    a row for each group, as `kept_rows` does. `names` says what its hidden columns were typed as, `times` are
    the table's latest, and `rows` the last row's position with the stride to the next.
    """
    if model.training is None:
        return model.baseline.get("ending")
    rows = table_rows(model, "predict")
    index, spec = rows.index, model.spec
    if index is None or (rows.table.n_rows > MOST_ROWS_IN_BLOCKS and not rows.table.in_memory):
        return None
    if not index:
        positions = index.as_sorted(rows)
        return {"last": None, "names": {}, "times": None, "rows": _stride(positions)}
    if not index.time and not any(step.is_lag for step in model.recipe.steps):
        # No group has anything to go on from.
        return {"last": None, "names": {}, "times": None, "rows": None}
    order, passes = index.row_order, passing_where(model, rows)
    is_last = order.last(1) & np.isin(order.groups, order.groups[passes[order.positions]])
    chosen = order.positions[is_last]
    block = replace(rows, mask=None).gather([*spec.response_inputs, *index.columns])
    last = np.full(len(chosen), np.nan)
    if index.time:
        with np.errstate(all="ignore"):
            response = np.where(passes, spec.response(block), np.nan)
            last = order.latest_before(response, order.ranks + 1)[chosen]
    nodes = [*(parts(index.group) if index.group else ()), *filter(None, [index.time])]
    return {
        "last": kept_rows(
            order, {name: block.columns[name].take(chosen) for name in index.columns}, number(last)
        ),
        "names": dict(zip(index.columns, map(label_of, nodes), strict=True)),
        "times": None if order.times is None else order.times[-_RECENT_TIMES:],
        "rows": None if index.group else _stride(order.positions),
    }


def lacks_latest_rows(model: Model) -> bool:
    """Say whether a split in time held the latest rows out of the fit."""
    if model.training is None:
        return bool(model.baseline.get("lacks_latest_rows"))
    dataset = model.training.lineage.dataset
    return dataset.roles is not None and dataset.holdout.kind == "time"


def _stride(positions: np.ndarray) -> list[int] | None:
    """Return the last of some positions, with 1 if they rise or -1 if they fall, or else None."""
    for stride in (1, -1):
        if (stride * np.diff(positions) > 0).all():
            return [int(positions[-1]), stride]
    return None


def last_known_of_new_rows(
    model: Model, new: RowsToPredict, transform: Transform | None
) -> np.ndarray | float | None:
    """Return the naive guess for new rows, as `last_known` gives it for test rows.

    It is None if the rows have no time or no response, and NaN if they are too many to put in order.
    """
    if not (new.has_time and new.has_response):
        return None
    end = ending(model)
    if end is None or not new.rows.has_room():
        return np.nan
    if not end["last"]:
        return None
    block = replace(new.rows, mask=None).gather([*model.spec.response_inputs, *end["last"]["index"]])
    with np.errstate(all="ignore"):
        known = model.spec.response(block) if reads_own_past(model) else np.full(len(block), np.nan)
        order, values = continued(end["last"], block.columns, number(known), new.rows.positions())
        latest = order.latest_before(values.values, order.ranks)[: len(block)]
        latest = transform.undo(latest) if transform else latest
    return np.where(np.isnan(latest), fitted_mean(model, transform), latest)

"""This module judges whether the errors of neighbouring rows are correlated, and says what to do if so."""

from __future__ import annotations

from math import isnan

import numpy as np

from mlrlang.analysis.inference.common import robust_errors
from mlrlang.analysis.inference.evidence import Order
from mlrlang.analysis.inference.verdicts import CORRELATION, GRADES, Check, grade_of, passed, untested
from mlrlang.digits import fixed
from mlrlang.expressions import keys
from mlrlang.model.model import Model
from mlrlang.model.observations import observe
from mlrlang.stats.inference.panel_serial import MANY_GROUPS, neighbour_test
from mlrlang.stats.inference.residuals import Departure
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Node


def by_durbin_watson(model: Model, found: Departure, order: Order | None) -> Check:
    """Judge the Durbin-Watson test of all the rows as one series."""
    if isnan(found.p):
        return untested("too few rows", "plot residuals", found.statistic)
    return _judged(model, found, order, order.node if order else None)


def within_groups(model: Model, order: Order | None) -> Check:
    """Judge whether each row's error is like the one before it in its group, in order of time if known."""
    rows, key = model.trained("diagnose").design.rows, _group_key(model)
    index, (residuals, weights) = rows.index, np.ones((2, rows.table.n_rows))
    assert index is not None
    for observed in observe(model, lambda observed, *_: observed, leverage=False):
        residuals[observed.rows] = observed.weighted_residual
        if observed.weights is not None:
            weights[observed.rows] = observed.weights
    positions = rows.positions()[order.places] if order else index.ordered(rows)
    groups = index.groups or (keys.grouping(rows, key) if key else None)
    codes = groups.codes if groups else np.zeros(len(residuals), np.int32)
    positions = positions[codes[positions] >= 0]
    found, count = neighbour_test(residuals[positions], weights[positions], codes[positions])
    if isnan(found.p):
        return untested("too few rows in each group", "plot residuals")
    return _judged(model, found, order, order.node if order else index.time, key, count)


def _group_key(model: Model) -> Node | None:
    """Return the key of the groups of neighbours: the index's, or else the fixed effect with most levels."""
    index = model.trained("diagnose").design.rows.index
    if index and index.group:
        return index.group
    pairs = zip(model.formula.fixed, model.spec.keys, strict=False)
    finest = max(pairs, key=lambda pair: len(pair[1].counts), default=None)
    return finest[0].node if finest else None


def _judged(
    model: Model,
    found: Departure,
    order: Order | None,
    along: Node | None,
    key: Node | None = None,
    n_groups: int = 1,
) -> Check:
    """Judge the correlation of neighbours, in the order `along` and within any groups of `key`."""
    where = f"in order of {unparse(along)}" if along else "in file order"
    if key:
        where = f"within {unparse(key)}, {where}"
    if not (grade := grade_of(abs(found.size), CORRELATION, found.p)):
        return passed(found, "correlation", f"{where}, neighbouring errors look unrelated", "plot residuals")
    finding = f"neighbours {'are alike' if found.size > 0 else 'alternate'}"
    meaning = f"Neighbouring residuals {where} are correlated (about {fixed(found.size, 2)}). "

    cluster = model.options.cluster
    clustered_by_key = cluster is not None and key in keys.several(cluster)
    if clustered_by_key or model.options.along_time:
        meaning += f"The standard errors ({robust_errors(model)}) allow for that."
        verdict = "ok" if clustered_by_key else "warn"
        return Check(verdict, f"{finding}; errors allow for it", meaning, "plot residuals", *found)
    if cluster:
        meaning += f"The errors ({robust_errors(model)}) allow for that if neighbours share a cluster."
        return Check("warn", finding, meaning, "plot residuals", *found)

    index = model.trained("diagnose").design.rows.index
    follows_time = index and index.time and (key or along == index.time)
    if follows_time and n_groups < MANY_GROUPS and "HAC" in model.asked_method.errors:
        meaning += "The standard errors are then off, unless they allow for the order of time."
        return Check(GRADES[grade], finding, meaning, "update . ~ . se=HAC", *found)
    if key:
        meaning += "The standard errors are then off, unless they are clustered by the groups."
        return Check(GRADES[grade], finding, meaning, f"update . ~ . cluster={unparse(key)}", *found)
    if not order:
        meaning += (
            "That may only reflect how the file is sorted. If its order is that of time or place, the "
            "standard errors are off: say so with order=."
        )
        return Check("warn", f"{finding} in file order", meaning, "diagnose order=row()", *found)
    meaning += f"The standard errors are then too {'small' if found.size > 0 else 'large'}."
    remedy = "Add the trend or season that is missing, or cluster the errors by stretches of rows."
    return Check(GRADES[grade], finding, meaning, _clustering(model, order), *found, remedy)


def _clustering(model: Model, order: Order) -> str:
    """Write the statement that clusters the errors by stretches of an order, if it can be cut into any."""
    key, text = order.key, unparse(order.node)
    if key.missing().any() or not np.isfinite(key.values).all() or key.values.min() == key.values.max():
        return "plot residuals"
    stretches = min(max(round(model.n**0.5), 2), 100)
    return f"update . ~ . cluster={text if key.coded else f'cut({text}, {stretches})'}"

"""This module works out calls that read other rows, such as `lag(x)`.

Each becomes a hidden column that is named as the call is written. A block cannot work one out alone, so its
step holds the whole column. The step also learns the last rows of each group, from which the column goes on
in new rows.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mlrlang.data.column import Column, Field
from mlrlang.data.table import Block
from mlrlang.errors import MlrError
from mlrlang.expressions import names
from mlrlang.expressions.catalog import is_lag, look_up
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.expressions.learn import learn
from mlrlang.expressions.order import RowOrder, continued, kept_rows
from mlrlang.expressions.rows import Rows
from mlrlang.expressions.steps import Step
from mlrlang.expressions.values import number
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Call, Node

MOST_ROWS_IN_BLOCKS = 20_000_000
"""A lag holds a few numbers for every row, which past so many rows a table read in blocks cannot afford."""


def lag_calls(nodes: Iterable[Node]) -> Iterator[Call]:
    """Yield the calls that read other rows, each after those among its arguments."""
    for node in nodes:
        yield from lag_calls(node.children)
        if isinstance(node, Call) and is_lag(node):
            yield node


def with_lags(rows: Rows, nodes: Iterable[Node], learn_from: np.ndarray | None = None) -> Rows:
    """Add to some rows the hidden columns that some resolved expressions read.

    Their arguments learn from the rows of the mask `learn_from`, or else from these.
    """
    for call in lag_calls(nodes):
        if unparse(call) not in rows.fields:
            step = lag_step(call, rows if learn_from is None else replace(rows, mask=learn_from))
            assert step.column is not None
            field = Field(step.column.kind, int(step.column.missing().sum()))
            rows = replace(rows.after([step]), fields={**rows.fields, step.name: field})
    return rows


def lag_step(call: Call, rows: Rows) -> Step:
    """Work out a call for the whole table. `rows` are only those that its arguments learn from."""
    index = rows.index
    assert index is not None
    inputs = (*names.inputs(call.children, rows.fields), *index.columns)
    evaluator = learn(call.children, rows)
    block = _whole(rows, inputs, call)
    x, others = _arguments(call, evaluator, block)
    order = _without_repeats(index.row_order, call, index.time, index.group)
    column = _evaluated(call, x, others, order)
    chosen, values = _needed_later(call, others.get("k", 1), order, x, column)
    kept = kept_rows(order, {name: block.columns[name].take(chosen) for name in index.columns}, values)
    return Step(unparse(call), call, inputs, {**evaluator.learned, call: kept}, column=column)


def on_new_rows(step: Step, rows: Rows, follow: bool) -> Step:
    """Work out a step's call for other rows. If they `follow`, the rows that it kept come first."""
    call = step.expression
    assert isinstance(call, Call)
    block, kept = _whole(rows, step.inputs, call), step.learned[call]
    x, others = _arguments(call, Evaluator(step.learned), block)
    order, x = continued(kept, block.columns, x, rows.positions(), follow)
    if call.function == "cumsum":
        # A group's first row was kept as a gap, which spoils the totals unless its last one follows.
        is_kept = order.positions >= len(block)
        x.values[order.positions[:-1][is_kept[:-1] & is_kept[1:] & ~order.last(1)[:-1]]] = 0
    column = _evaluated(call, x, others, _without_repeats(order, call, None, None))
    return replace(step, column=column.take(slice(len(block))))


def _whole(rows: Rows, columns: Iterable[str], call: Call) -> Block:
    """Gather some columns for every row of the table, unless it is too long to hold them."""
    if rows.table.n_rows > MOST_ROWS_IN_BLOCKS:
        rows.require_in_memory(f"Past {MOST_ROWS_IN_BLOCKS:,} rows, {call.function}()")
    return replace(rows, mask=None).gather(list(dict.fromkeys(columns)))


def _arguments(call: Call, evaluator: Evaluator, block: Block) -> tuple[Column, dict[str, Any]]:
    """Return the column that a call reads, and its other arguments by name."""
    called = look_up(call)
    with np.errstate(all="ignore"):
        _, named = evaluator.arguments(called, call, block)
    x = named.pop("x")
    x = x if isinstance(x, Column) else number(x)
    return replace(x, values=np.broadcast_to(x.values, len(block))), named


def _evaluated(call: Call, x: Column, others: Mapping[str, Any], order: RowOrder) -> Column:
    called = look_up(call)
    try:
        with np.errstate(all="ignore"):
            return called.body(
                x if called.parameters[0].kind == "Column" else x.values, **others, order=order
            )
    except MlrError as error:
        raise error.at(call.span) from None


def _needed_later(
    call: Call, k: int, order: RowOrder, x: Column, column: Column
) -> tuple[np.ndarray, Column]:
    """Return the positions of the rows that later ones will read, and the values to keep for them."""
    if call.function == "cumsum":
        is_last = order.last(1)
        chosen = is_last | np.roll(is_last, 1)
        totals = np.where(is_last, column.values[order.positions], np.nan)
        return order.positions[chosen], number(totals[chosen])
    steps = 0 if call.function == "lead" else k
    chosen = order.last(steps)
    if order.times is not None and order.spacing and order.spacing.kind == "irregular":
        chosen &= order.ranks >= len(order.times) - steps  # Older times would pass for the latest steps.
    return order.positions[chosen], x.take(order.positions[chosen])


def _without_repeats(order: RowOrder, call: Call, time: Node | None, group: Node | None) -> RowOrder:
    """Return an order as it is, or refuse it if two rows share a group and a time."""
    if not len(repeated := order.repeated()):
        return order
    first, second = repeated + 1
    same = f"the same {unparse(time)}" if time else "the same time"
    message = f"rows {first:,} and {second:,} have {same}, so {unparse(call)} cannot tell which is meant"
    hint = "give one row for each time, within each group"
    if time and group:
        message = message.replace(", so ", f" and {unparse(group)}, so ", 1)
        hint = f"add what tells them apart: index group={unparse(group)}:KEY time={unparse(time)}"
    elif time:
        hint = (
            f"say which group each row belongs to: index group=KEY time={unparse(time)}; "
            f"or make one row of each time: summarise total = sum(x) by={unparse(time)}"
        )
    raise MlrError("repeated-time", message, hint, call.span)

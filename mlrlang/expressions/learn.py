"""This module lets the calls in some expressions learn from rows, the innermost first and each once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from mlrlang.data.table import Block
from mlrlang.errors import MlrError
from mlrlang.expressions import names
from mlrlang.expressions.catalog import HOSTED, WORDS, look_up
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.expressions.readable import LONG_BLOCK_ROWS, Readable
from mlrlang.parallel import Answer
from mlrlang.syntax.nodes import Call, Node


def learning_calls(nodes: Iterable[Node]) -> Iterator[Call]:
    """Yield the calls that learn from rows, each after those among its arguments."""
    for node in nodes:
        if not isinstance(node, Call):
            yield from learning_calls(node.children)
            continue
        called = look_up(node)
        if called.along:
            continue
        operands = (argument for parameter, argument in called.evaluated(node) if parameter.kind not in WORDS)
        yield from learning_calls(operands)
        if called.learn:
            yield node


def learn(
    nodes: Iterable[Node],
    rows: Readable,
    levels_from: Readable | None = None,
) -> Evaluator:
    """Learn from `rows`. Lists of levels come from `levels_from` instead, if that is given."""
    learned: dict[Node, Any] = {}
    evaluator = Evaluator(learned)
    for call in learning_calls(nodes):
        called = look_up(call)
        if call in learned or not called.learn:
            continue
        source = levels_from if levels_from and called.names_levels else rows
        columns = names.inputs([call], rows.fields)
        with np.errstate(all="ignore"):
            # A host's function shows its levels only on rows.
            sample = rows.gather(columns) if HOSTED.get() else rows.sample(columns)
            given, named = evaluator.arguments(called, call, sample)
            try:
                learned[call] = called.learn(_scan(call, source, evaluator), *given, **named)
            except MlrError as error:
                raise error.at(call.span) from None
    return evaluator


def _scan(call: Call, rows: Readable, evaluator: Evaluator) -> Callable[..., Iterator[Any]]:
    """Return a function that runs a task on each block of rows, for a call to learn from.

    The task gets the call's arguments if it `learns_from_columns`. Otherwise it gets the first one's finite
    values, or for a list of levels the infinite ones too.
    """
    called, columns = look_up(call), names.inputs([call], rows.fields)

    def run(task: Callable[..., Answer], block: Block) -> Answer:
        if called.learns_from_columns:
            with np.errstate(all="ignore"):
                given, named = evaluator.arguments(called, call, block)
                return task(*given, **named)
        values = evaluator.numbers(called.arguments(call)[called.parameters[0].name], block)
        good = ~np.isnan(values) if called.names_levels else np.isfinite(values)
        return task(values if good.all() else values[good])

    return lambda task: rows.map(partial(run, task), columns, block_rows=LONG_BLOCK_ROWS)

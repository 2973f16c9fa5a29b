"""This module lets the calls in some expressions learn from rows, the innermost first and each once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from mlrlang.data.table import Block
from mlrlang.errors import MlrError
from mlrlang.expressions import names
from mlrlang.expressions.catalog import HOSTED, WORDS, look_up
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.expressions.readable import LONG_BLOCK_ROWS, Readable
from mlrlang.parallel import Answer
from mlrlang.stats.descriptive.moments import Values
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
                if called.learns_from_columns:
                    scan = _arguments(call, source, evaluator)
                else:
                    first = called.arguments(call)[called.parameters[0].name]
                    scan = _values(first, source, evaluator, infinite=called.names_levels)
                learned[call] = called.learn(scan, *given, **named)
            except MlrError as error:
                raise error.at(call.span) from None
    return evaluator


def _values(node: Node, rows: Readable, evaluator: Evaluator, infinite: bool) -> Values:
    """Return a function that passes over a numeric expression's finite values, or the `infinite` too."""
    columns = names.inputs([node], rows.fields)

    def present(block: Block) -> np.ndarray:
        values = evaluator.numbers(node, block)
        good = ~np.isnan(values) if infinite else np.isfinite(values)
        return values if good.all() else values[good]

    def scan(task: Callable[[np.ndarray], Answer]) -> Iterator[Answer]:
        return rows.map(lambda block: task(present(block)), columns, block_rows=LONG_BLOCK_ROWS)

    return scan


def _arguments(call: Call, rows: Readable, evaluator: Evaluator) -> Callable[..., Iterator[Any]]:
    """Return a function that passes over the rows, giving its task the arguments of a call."""
    columns = names.inputs([call], rows.fields)

    def scan(task: Callable[..., Answer]) -> Iterator[Answer]:
        def run(block: Block) -> Answer:
            with np.errstate(all="ignore"):
                given, named = evaluator.arguments(look_up(call), call, block)
                return task(*given, **named)

        return rows.map(run, columns, block_rows=LONG_BLOCK_ROWS)

    return scan

"""This module chooses rows by a condition."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mlrlang.data.table import Block
from mlrlang.errors import MlrError
from mlrlang.expressions import names
from mlrlang.expressions.lags import with_lags
from mlrlang.expressions.learn import learn
from mlrlang.expressions.rows import Rows
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Node


def rows_where(rows: Rows, condition: Node, learn_from: Rows | None = None) -> tuple[Rows, int]:
    """Return the rows where a resolved condition holds, and the number for which it is missing."""
    mask = (learn_from or rows).mask
    lagged = with_lags(rows, [condition], mask)
    columns = names.inputs([condition], lagged.fields)
    evaluator = learn([condition], replace(lagged, mask=mask), levels_from=lagged)
    unknown = 0

    def task(block: Block) -> tuple[np.ndarray, int]:
        truth = evaluator.column(condition, block)
        if truth.kind != "logical":
            message = f"{unparse(condition)} is not a condition"
            raise MlrError(
                "wrong-type", message, 'compare it, as in x > 0 or city == "Izmir"', condition.span
            )
        return block.rows[truth.values != 1], int(truth.missing().sum())

    def failing() -> Iterator[np.ndarray]:
        nonlocal unknown
        for positions, count in lagged.map(task, columns):
            unknown += count
            yield positions

    return rows.without(failing()), unknown

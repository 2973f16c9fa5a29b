"""This module puts a table's rows in order. They stay where they were loaded, so each keeps its number."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mlrlang.analysis.tables.views import Change, overview
from mlrlang.data import arrow
from mlrlang.expressions import Dataset, names
from mlrlang.expressions.profile import ExpressionColumns
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Node, Unary
from mlrlang.wording import counted


def sort(dataset: Dataset, nodes: Sequence[Node]) -> Change:
    """Order by the first expression and then by the next, falling after a minus. Ties stay as they were."""
    dataset.rows.require_in_memory("sort")
    falling = [isinstance(node, Unary) and node.operator == "-" for node in nodes]
    keys = [
        names.resolve(node.children[0] if falls else node, dataset.fields)
        for node, falls in zip(nodes, falling, strict=True)
    ]
    expressions = ExpressionColumns.learned(dataset.rows, keys)
    # Rows that a filter dropped are ordered too, so that the order serves any of the table's rows.
    block = replace(expressions.rows, mask=None).gather(expressions.columns)
    if dataset.index.order is not None:
        block = block.take(dataset.index.order)
    columns = [expressions.evaluator.column(key, block) for key in keys]
    order = arrow.sort_order(
        [arrow.from_numpy(column.values, column.missing()) for column in columns], falling
    )
    changed = dataset.sorted(block.rows[order])
    ways = (
        f"{unparse(key)} (falling)" if falls else unparse(key)
        for key, falls in zip(keys, falling, strict=True)
    )
    return changed, overview(changed, [f"Sorted {counted(dataset.n_rows, 'row')} by {', then '.join(ways)}."])

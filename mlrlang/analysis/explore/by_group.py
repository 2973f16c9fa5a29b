"""This module describes each column within each group, for `describe by=`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from mlrlang.analysis.explore.describe import COMMONEST, QUARTILES, SPREAD, commonest_levels, tables_of
from mlrlang.analysis.tables.groups import groups_by, ungrouped_note
from mlrlang.data.column import Column
from mlrlang.data.table import Block
from mlrlang.expressions import Dataset, keys
from mlrlang.expressions.profile import ExpressionColumns
from mlrlang.expressions.values import as_factor
from mlrlang.parallel import Answer
from mlrlang.result import Result
from mlrlang.stats.descriptive.counts import CrossTable
from mlrlang.stats.descriptive.grouped import GROUPED_BLOCK_ROWS, GroupStatistics
from mlrlang.syntax import label_of
from mlrlang.syntax.nodes import Name, Node
from mlrlang.wording import counted

_Scan = Callable[[Callable[[Column, np.ndarray], Any]], Iterator[Any]]
"""A `_Scan` is a pass whose task takes a column's values that are not missing, and the group of each."""


def describe_by(dataset: Dataset, nodes: Sequence[Node], by: Node) -> Result:
    """Describe some resolved expressions, or every column but the key's, with a row for each group."""
    by, groups = groups_by(dataset, by)
    others = [Name(name) for name in dataset.fields if Name(name) not in keys.parts(by)]
    expressions = ExpressionColumns.learned(dataset.rows, list(dict.fromkeys(nodes)) or others)
    sizes = np.bincount(groups.codes + 1, minlength=len(groups.levels) + 1)[1:]

    rows: list[dict[str, Any]] = []
    for at, (node, sample) in enumerate(zip(expressions.nodes, expressions.sample(), strict=True)):
        scan, figures = _scan(expressions.only([at]), groups.codes), dict[str, Any]()
        if not sample.coded:
            figures |= _numbers(scan, len(sizes), quartiles=sample.kind != "logical")
        if sample.coded or sample.kind == "logical":
            figures |= _levels(scan, len(sizes), as_factor(sample).levels)
        figures |= {"by": groups.levels, "missing": (sizes - figures["n"]).tolist()}
        rows += (
            {"name": label_of(node), "type": sample.kind, **dict(zip(figures, own, strict=True))}
            for own in zip(*figures.values(), strict=True)
        )

    tables = tables_of(rows, label_of(by))
    lost = dataset.n_rows - int(sizes.sum())
    notes = [ungrouped_note(by, lost)] if lost else []
    title = f"{counted(dataset.n_rows - lost, 'row')} in {counted(len(sizes), 'group')} by {label_of(by)}"
    values = {"rows": dataset.n_rows - lost, "columns": len(expressions.nodes), "groups": len(sizes)}
    return Result(values, tables, notes, title=title, figures=())


def _scan(one: ExpressionColumns, codes: np.ndarray) -> _Scan:
    (node,), evaluator = one.nodes, one.evaluator

    def scan(task: Callable[[Column, np.ndarray], Answer]) -> Iterator[Answer]:
        def run(block: Block, codes: np.ndarray) -> Answer:
            column = evaluator.column(node, block)
            usable = ~column.missing() & (codes >= 0)
            return task(column.take(usable), codes[usable])

        return one.rows.map(run, one.columns, codes, block_rows=GROUPED_BLOCK_ROWS)

    return scan


def _numbers(scan: _Scan, n_groups: int, quartiles: bool) -> dict[str, Any]:
    """Return a number's figures by field, each as a list over the groups."""
    found = GroupStatistics(lambda task: scan(lambda column, codes: task(column.values, codes)), n_groups)
    figures = {"n": found.count.tolist(), "mean": found.mean.tolist(), "sd": found.sd.tolist()}
    if quartiles:
        figures |= zip(SPREAD, found.quantiles(QUARTILES).tolist(), strict=True)
    return figures


def _levels(scan: _Scan, n_groups: int, levels: Sequence[str]) -> dict[str, Any]:
    """Return a factor's figures by field, each as a list over the groups."""
    shape = n_groups, len(levels)
    blocks = scan(lambda column, codes: CrossTable.of(codes, as_factor(column).values, shape))
    group, level, counts = reduce(add, blocks).filled()
    order = np.lexsort((-counts, group))
    distinct = np.bincount(group, minlength=n_groups)
    commonest = []
    for start, size in zip((distinct.cumsum() - distinct).tolist(), distinct.tolist(), strict=True):
        cells = order[start : start + min(size, COMMONEST)]
        commonest.append(commonest_levels([levels[at] for at in level[cells]], counts[cells], size))
    n = np.bincount(group, counts, n_groups).astype(np.int64)
    return {"n": n.tolist(), "levels": distinct.tolist(), "commonest": commonest}

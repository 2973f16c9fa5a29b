"""This module counts how often each value occurs, alone or with each value of another column."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from mlrlang.expressions import Dataset
from mlrlang.expressions.profile import ExpressionColumns, profiles
from mlrlang.result import WHOLE_ROWS, Grid, Note, Result
from mlrlang.stats.descriptive.counts import CrossTable
from mlrlang.syntax import label_of, unparse
from mlrlang.syntax.nodes import Call, Node
from mlrlang.wording import counted, either, unique_names

_COMMONEST = 20
"""Where there are too many levels to print, so many of the commonest are printed."""
_MOST_ACROSS = 24
_LISTED_CELLS = 100_000
"""A cross-table of more cells lists only those that are not empty."""


@dataclass(frozen=True, eq=False)
class _Margin:
    """A `_Margin` holds the levels of one column that occur, and their counts."""

    node: Node
    codes: np.ndarray
    names: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, node: Node, levels: Sequence[str], counts: np.ndarray) -> _Margin:
        codes = np.flatnonzero(counts)
        return cls(node, codes, np.array(list(levels), object)[codes], counts[codes].astype(np.int64))

    def shown(self, most: int) -> np.ndarray:
        """Return the places of the levels to print, which are the commonest if there are over `most`."""
        if len(self.codes) <= most:
            return np.arange(len(self.codes))
        return np.argsort(-self.counts, kind="stable")[:_COMMONEST]


def table(dataset: Dataset, nodes: Sequence[Node]) -> Result:
    """Count the values of one or two resolved expressions, on all rows. As in R, missing is not a level."""
    factors = _as_factors(ExpressionColumns.learned(dataset.rows, nodes))
    if len(nodes) == 1:
        (profile,) = profiles(factors)
        assert profile.counts is not None
        margins = [_Margin.of(nodes[0], profile.levels, profile.counts)]
        grid = _frequencies(margins[0])
    else:
        levels = [column.levels for column in factors.sample()]
        shape = len(levels[0]), len(levels[1])
        blocks = factors.map(lambda pair: CrossTable.of(pair[0].values, pair[1].values, shape))
        *codes, counts = reduce(add, blocks).filled()
        margins = [_Margin.of(nodes[at], levels[at], np.bincount(codes[at], counts)) for at in range(2)]
        rows, columns = (np.searchsorted(margins[at].codes, codes[at]) for at in range(2))
        grid = _cross_table(margins[0], margins[1], rows, columns, counts)

    n, notes = int(margins[0].counts.sum()), []
    if lost := dataset.n_rows - n:
        which = either(dict.fromkeys(map(unparse, nodes)))
        notes.append(Note("omitted", f"Not counted: {counted(lost, 'row')} where {which} is missing."))
    for margin in margins:
        if len(margin.codes) > WHOLE_ROWS and (bands := _banding(dataset, margin.node)):
            message = f"{unparse(margin.node)} takes {len(margin.codes):,} different values."
            notes.append(Note("many-levels", message, f"to count them in bands: table {bands}"))
    title = f"{' by '.join(map(label_of, nodes))}: {counted(n, 'row')}"
    if dataset.roles is not None:
        title += ", held-out rows included"
    return Result({"n": n, "missing": lost}, {"counts": grid}, notes, title=title, figures=())


def _as_factors(given: ExpressionColumns) -> ExpressionColumns:
    nodes = [
        node if column.coded else Call("as.factor", (node,), span=node.span)
        for node, column in zip(given.nodes, given.sample(), strict=True)
    ]
    return ExpressionColumns.learned(given.rows, nodes)


def _banding(dataset: Dataset, node: Node) -> str | None:
    """Suggest an expression that has fewer values, if this one is a number or a date."""
    kind = ExpressionColumns.learned(dataset.rows, [node]).sample()[0].kind
    return {"number": f"cut({unparse(node)}, 10)", "date": f"year({unparse(node)})"}.get(kind)


def _frequencies(margin: _Margin) -> Grid:
    columns = {
        "level": margin.names,
        "count": margin.counts,
        "share": margin.counts / max(margin.counts.sum(), 1),
    }
    grid = Grid(columns, headings={"level": label_of(margin.node)})
    if len(shown := margin.shown(WHOLE_ROWS)) == len(grid):
        return grid
    footer = f'{_cut_sentence(margin, shown)} export counts "counts.csv" writes them all.'
    return replace(
        grid, printed=replace(grid, columns={k: v[shown] for k, v in columns.items()}, footer=footer)
    )


def _cut_sentence(margin: _Margin, shown: np.ndarray) -> str:
    return f"The {len(shown)} commonest of the {len(margin.codes):,} levels of {label_of(margin.node)}."


def _cross_table(
    down: _Margin, across: _Margin, rows: np.ndarray, columns: np.ndarray, counts: np.ndarray
) -> Grid:
    """Return the table of two columns, given the `rows`, `columns` and `counts` of its filled cells."""

    def dense(some_rows: np.ndarray, some_columns: np.ndarray) -> np.ndarray:
        """Return the counts of some levels, with a row for each level that goes across.

        The cells that were not asked for land in a spare last row and column, which are cut off.
        """
        row_at, column_at = np.full(len(down.codes), -1), np.full(len(across.codes), -1)
        row_at[some_rows], column_at[some_columns] = np.arange(len(some_rows)), np.arange(len(some_columns))
        cells = np.zeros((len(some_columns) + 1, len(some_rows) + 1), np.int64)
        cells[column_at[columns], row_at[rows]] = counts
        return cells[:-1, :-1]

    shown_rows, shown_columns = down.shown(WHOLE_ROWS), across.shown(_MOST_ACROSS)
    corner = f"{label_of(down.node)} \\ {label_of(across.node)}"
    *fields, corner, total = unique_names([*across.names[shown_columns], corner, "Total"])
    printed: dict[str, Any] = {corner: [*down.names[shown_rows], "Total"]}
    body = np.column_stack([dense(shown_rows, shown_columns), across.counts[shown_columns]])
    printed.update(zip(fields, body, strict=True))
    printed[total] = np.append(down.counts[shown_rows], down.counts.sum())
    cuts = [
        _cut_sentence(margin, at)
        for margin, at in ((down, shown_rows), (across, shown_columns))
        if len(at) < len(margin.codes)
    ]
    footer = " ".join([*cuts, 'The totals are of all levels; export counts "counts.csv" writes every count.'])
    view = Grid(
        printed,
        data=True,
        styles=dict.fromkeys([*fields, total], "count"),
        rules=[len(shown_rows)],
        most_rows=len(shown_rows) + 1,
        footer=footer if cuts else None,
    )

    # As R lists a table, with the first column's levels changing fastest.
    if len(down.codes) * len(across.codes) <= _LISTED_CELLS:
        counts = dense(np.arange(len(down.codes)), np.arange(len(across.codes))).ravel()
        columns, rows = np.divmod(np.arange(len(counts)), max(len(down.codes), 1))
    else:
        order = np.argsort(columns, kind="stable")
        rows, columns, counts = rows[order], columns[order], counts[order]
    return Grid({"level": down.names[rows], "by": across.names[columns], "count": counts}, printed=view)

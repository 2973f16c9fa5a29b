"""This module presents a table's columns and rows as results."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from mlrlang.data.table import BLOCK_ROWS, Block
from mlrlang.expressions import Dataset
from mlrlang.expressions.names import column_named
from mlrlang.result import Cells, Grid, Note, Result
from mlrlang.syntax.nodes import Name, Node
from mlrlang.wording import unique_names

Change = tuple[Dataset, Result]
"""A statement that changes a table returns the new table, and a result that says what it did."""


def missing_counts(dataset: Dataset, names: Iterable[str]) -> dict[str, int]:
    """Count the gaps in each of some columns, among the rows that the table now has."""
    fields = dataset.fields
    missing = {name: fields[name].missing for name in names}
    if dataset.rows.mask is not None and (gappy := [name for name in missing if missing[name]]):
        counts = dataset.rows.for_copying(gappy).map(
            lambda block: np.array([block.columns[name].missing().sum() for name in gappy]), gappy
        )
        missing.update(zip(gappy, np.asarray(sum(counts)).tolist(), strict=True))
    return missing


def overview(dataset: Dataset, text: Sequence[str] = (), notes: Sequence[Note] = ()) -> Result:
    """Return the result of `load` or of a command that changes the table. Its table is not printed."""
    fields = dataset.fields
    columns = {
        "name": list(fields),
        "type": [field.kind for field in fields.values()],
        "missing": list(missing_counts(dataset, fields).values()),
    }
    values = {"rows": dataset.n_rows, "columns": len(fields)}
    return Result(values, {"columns": Grid(columns, shown=False)}, notes, text, figures=())


def show(dataset: Dataset, rows: int, columns: Sequence[Name] = (), where: Node | None = None) -> Result:
    """Return the first so many rows, of all the columns or of those named."""
    if where is not None:
        dataset = dataset.matching(where)[0]
    if columns:
        dataset = dataset.keep(column_named(name.name, dataset.fields, name.span) for name in columns)
    if dataset.index.order is None:
        block = dataset.rows.for_copying(list(dataset.fields)).gather(list(dataset.fields), most=rows)
    else:
        block = _in_sorted_order(dataset, rows)
    *names, row = unique_names([*dataset.fields, "row"])
    cells = {row: block.rows + 1, **_written_cells(block, names)}
    footer = f"The first {len(block):,} of {dataset.size}." if len(block) < dataset.n_rows else None
    return Result(
        {"rows": dataset.n_rows, "columns": len(names)},
        {"rows": Grid(cells, data=True, most_rows=rows, footer=footer)},
        figures=(),
    )


def _in_sorted_order(dataset: Dataset, most: int | None = None) -> Block:
    positions = dataset.index.as_sorted(dataset.rows)[:most]
    chosen = dataset.rows.mask_of(positions)
    block = dataset.rows.only(chosen).gather(list(dataset.fields))
    return block.take(chosen.cumsum()[positions] - 1)


def _written_cells(block: Block, names: Iterable[str]) -> Cells:
    """Return some columns of a block as a result's table holds them."""
    return {name: block.columns[name].as_written().cells() for name in names}


def data_grid(dataset: Dataset) -> Grid:
    """Return the table as it now stands for export, in blocks, with its held-out rows included."""
    names = list(dataset.fields)
    rows = dataset.rows.for_copying(names)

    def stream() -> Iterator[Cells]:
        if dataset.index.order is not None:
            whole = _in_sorted_order(dataset)
            return (whole.take(slice(at, at + BLOCK_ROWS)).columns for at in range(0, len(whole), BLOCK_ROWS))
        return rows.map(lambda block: {name: block.columns[name] for name in names}, names)

    return Grid(
        _written_cells(rows.sample(names), names), stream=stream, total_rows=dataset.n_rows, data=True
    )

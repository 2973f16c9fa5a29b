"""A table's columns and rows as results."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from mlrlang.data.table import Block
from mlrlang.expressions import Dataset
from mlrlang.expressions.names import column_named
from mlrlang.result import Cells, Grid, Result
from mlrlang.syntax.nodes import Name, Node
from mlrlang.wording import unique_names


def overview(dataset: Dataset) -> Result:
    """The values and table of `load` and of each command that changes the table. None of it is printed."""
    fields = dataset.fields
    missing = {name: field.missing for name, field in fields.items()}
    if dataset.rows.mask is not None and (gappy := [name for name in fields if missing[name]]):
        counts = dataset.rows.map(
            lambda block: np.array([block.columns[name].missing().sum() for name in gappy]), gappy
        )
        missing.update(zip(gappy, np.asarray(sum(counts)).tolist(), strict=True))
    columns = {
        "name": list(fields),
        "type": [field.kind for field in fields.values()],
        "missing": list(missing.values()),
    }
    return Result(
        {"rows": dataset.n_rows, "columns": len(fields)}, {"columns": Grid(columns, shown=False)}, figures=()
    )


def show(dataset: Dataset, rows: int, columns: Sequence[Name] = (), where: Node | None = None) -> Result:
    if where is not None:
        dataset = dataset.matching(where)[0]
    if columns:
        dataset = dataset.keep(column_named(name.name, dataset.fields, name.span) for name in columns)
    block = dataset.rows.for_copying(list(dataset.fields)).gather(list(dataset.fields), most=rows)
    *names, row = unique_names([*dataset.fields, "row"])
    cells = {row: block.rows + 1, **cells_of(block, names)}
    footer = f"The first {len(block):,} of {dataset.size}." if len(block) < dataset.n_rows else None
    return Result(
        {"rows": dataset.n_rows, "columns": len(names)},
        {"rows": Grid(cells, data=True, most_rows=rows, footer=footer)},
        figures=(),
    )


def cells_of(block: Block, names: Iterable[str]) -> Cells:
    return {name: block.columns[name].cells() for name in names}


def data_grid(dataset: Dataset) -> Grid:
    """The table as it now stands, held-out rows included."""
    names = list(dataset.fields)
    rows = dataset.rows.for_copying(names)

    def stream() -> Iterator[Cells]:
        return rows.map(lambda block: cells_of(block, names), names)

    return Grid(cells_of(rows.sample(names), names), stream=stream, total_rows=dataset.n_rows, data=True)

"""A table's columns and first rows as results."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from mlrlang.expressions import Dataset
from mlrlang.result import Grid, Result, counted


def unique_names(names: Iterable[str]) -> list[str]:
    """For the fields of a table that mixes ours with the user's: a repeated name gains an underscore."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)


def size(dataset: Dataset) -> str:
    return f"{counted(dataset.n_rows, 'row')}, {counted(len(dataset.fields), 'column')}"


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


def show(dataset: Dataset, rows: int) -> Result:
    block = dataset.rows.gather(list(dataset.fields), most=rows)
    *names, row = unique_names([*dataset.fields, "row"])
    cells = {row: block.rows + 1, **{name: block.columns[name].cells() for name in names}}
    footer = f"The first {len(block):,} of {size(dataset)}." if len(block) < dataset.n_rows else None
    return Result(
        {"rows": dataset.n_rows, "columns": len(names)},
        {"rows": Grid(cells, data=True, most_rows=rows, footer=footer)},
        figures=(),
    )

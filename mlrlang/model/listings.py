"""Every row of a table or of a fit, as a Grid that is read a block at a time."""

from __future__ import annotations

from collections.abc import Iterator

from mlrlang.data.table import Block
from mlrlang.expressions import Dataset
from mlrlang.model.model import Model
from mlrlang.model.observations import Observations, observe
from mlrlang.model.tables import unique_names
from mlrlang.result import Cells, Grid

_MEASURES = ("fitted", "residual", "leverage", "studentized", "cooks")


def _cells(block: Block, names: list[str]) -> Cells:
    return {name: block.columns[name].cells() for name in names}


def data_grid(dataset: Dataset) -> Grid:
    """The table as it now stands, held-out rows included."""
    names = list(dataset.fields)

    def stream() -> Iterator[Cells]:
        return dataset.rows.map(lambda block: _cells(block, names), names)

    return Grid(
        _cells(dataset.rows.sample(names), names), stream=stream, total_rows=dataset.n_rows, data=True
    )


def observations_grid(model: Model) -> Grid:
    """The rows fitted, each with its number, its columns and what the model says about it."""
    rows = model.trained("export observations").design.rows
    names = list(rows.fields)
    row, *measures = unique_names([*names, "row", *_MEASURES])[len(names) :]

    def task(found: Observations, block: Block, _: object) -> Cells:
        said = {field: getattr(found, name) for field, name in zip(measures, _MEASURES, strict=True)}
        return {row: block.rows + 1, **_cells(block, names), **said}

    return Grid(
        {field: [] for field in [row, *names, *measures]},
        stream=lambda: observe(model, task, also=names),
        total_rows=model.n,
        styles=dict.fromkeys(measures, "number"),
        data=True,
    )

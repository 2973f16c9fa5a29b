"""Tables from the data that a Python caller already holds."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from mlrlang.data.column import Column, Field
from mlrlang.data.table import MemoryTable, Table
from mlrlang.errors import MlrError


def from_frame(frame: Any, names: Collection[str] | None = None) -> Table:
    """A snapshot of a dict of columns, or of a pandas, polars or Arrow table. `names` picks the columns to take."""
    labels, values_at, n_rows = _opened(frame)
    columns: dict[str, Column] = {}
    fields: dict[str, Field] = {}
    for place, name in enumerate(labels):
        if names is not None and name not in names:
            continue
        if name in columns:
            fields[name] = Field(
                fields[name].kind, fault=MlrError("duplicate-column", f"two columns are named {name}")
            )
            continue
        column = columns[name] = _column(values_at(place))
        missing = int(np.count_nonzero(column.missing()))
        fields[name] = Field(
            column.kind, missing, column.coded and 1 < len(column.levels) == len(column.values) - missing
        )
    return MemoryTable(columns, fields, n_rows)


def _opened(frame: Any) -> tuple[list[str], Callable[[int], Any], int]:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.DataFrame):
        return [str(label) for label in frame.columns.tolist()], frame._get_column_array, len(frame)
    if isinstance(frame, Mapping):
        held = list(frame.values())
        return [str(label) for label in frame], held.__getitem__, len(held[0]) if held else 0
    import pyarrow as pa

    table = pa.table(frame)
    return table.column_names, lambda place: table.column(place).to_pandas().array, table.num_rows


def _column(values: Any) -> Column:
    values = getattr(values, "array", values)
    if hasattr(values, "categories"):
        return Column("factor", values.codes.copy(), tuple(map(str, values.categories)))
    if not isinstance(values, np.ndarray):
        kind = getattr(getattr(values, "dtype", None), "kind", "O")
        if kind in "biuf":
            return Column(
                "logical" if kind == "b" else "number", values.to_numpy(float, na_value=np.nan, copy=True)
            )
        values = values.to_numpy() if kind == "M" else np.array(values, dtype=object)
    kind = values.dtype.kind
    if kind in "biuf":
        return Column("logical" if kind == "b" else "number", values.astype(float))
    if kind == "M":
        return Column("date", (values - np.datetime64(0, "s")) / np.timedelta64(1, "D"))
    cells = values.tolist()
    levels = sorted({cell for cell in cells if isinstance(cell, str)})
    if not levels:
        return Column("number", np.array(cells, dtype=float))
    code = {level: place for place, level in enumerate(levels)}
    return Column("factor", np.array([code.get(cell, -1) for cell in cells], np.int32), tuple(levels))

"""This module makes tables from the data that a Python caller holds. Their text is read as a file's."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from mlrlang.data.assemble import Assembled, assemble
from mlrlang.data.cells.from_arrow import UNNAMED_INDEX, ArrowColumns
from mlrlang.data.cells.from_python import cells_of
from mlrlang.data.cells.profile import KnownType
from mlrlang.data.cells.raw import RawCells
from mlrlang.data.column import Column
from mlrlang.data.options import LoadOptions, Reading
from mlrlang.data.source import UNUSABLE, Batch, TableSource
from mlrlang.data.table import Table
from mlrlang.errors import MlrError
from mlrlang.result import Note

_FRAME_HINT = "to keep a column's text as it stands, make it categorical"


def from_frame(frame: Any, like: Mapping[str, Any] | None = None) -> Table:
    """Return the table of `load_frame` without its notes."""
    return load_frame(frame, like)[0]


def load_frame(frame: Any, like: Mapping[str, Any] | None = None) -> tuple[Table, list[Note]]:
    """Copy a dict of columns or a pandas, polars or Arrow table, or take a view of a Dask DataFrame.

    `like` is the `reading` of an earlier table, whose markers of missing values and column types then apply.
    """
    reading = Reading.of(like or {})
    options = LoadOptions(missing=reading.options.get("missing"), version=reading.version)
    if hasattr(type(frame), "to_delayed") and hasattr(type(frame), "columns"):
        table, notes, _ = assemble([_dask_source(frame, options)], replace(options, engine="dask"), reading)
    else:
        table, notes, _ = _held_table(frame, options, reading)
    return table, [replace(note, hint=_frame_hint(note)) for note in notes if note.code != "suspect-code"]


def _frame_hint(note: Note) -> str | None:
    """Replace advice about files and the options of `load`, which a DataFrame has not."""
    return _FRAME_HINT if note.hint and ("load with" in note.hint or "file" in note.hint) else note.hint


def _held_table(frame: Any, options: LoadOptions, like: Reading) -> Assembled:
    """Copy a frame that is in memory to a table. Its numbers, logicals and dates keep their types."""
    names, cells, n_rows, index = _cells(frame, options.legacy)
    columns = zip(names, cells, strict=True)
    typed = {name: KnownType(raw.kind) for name, raw in columns if isinstance(raw, Column)}
    like = replace(like, columns={**like.known_types(names), **typed})
    return assemble([TableSource.held(names, cells, n_rows, None, index=index)], options, like)


def _cells(frame: Any, legacy: bool) -> tuple[list[str], list[RawCells | None], int, set[str]]:
    """Return the columns' names and cells, the number of rows, and the names of any that were an index."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if polars and isinstance(frame, polars.DataFrame | polars.LazyFrame):
        frame = frame.lazy().collect().to_dict()
    elif isinstance(frame, np.ndarray) and frame.dtype.names:
        frame = {name: frame[name] for name in frame.dtype.names}
    if pandas and isinstance(frame, pandas.DataFrame):
        columns, n_rows = list(frame.items()), len(frame)
    elif isinstance(frame, Mapping):
        frame = aligned(frame)
        columns, n_rows = list(frame.items()), _common_length(frame)
    elif hasattr(frame, "__arrow_c_stream__") and (hasattr(frame, "schema") or hasattr(frame, "columns")):
        table = pa.table(frame)
        # An unnamed pandas index is no more a column here than it was in its frame.
        table = table.drop_columns([name for name in table.column_names if name.startswith(UNNAMED_INDEX)])
        reader = ArrowColumns(table.schema, "frame", legacy)
        cells = [reader.cells(place, array) for place, array in enumerate(table.columns)]
        return table.column_names, cells, table.num_rows, reader.index
    else:
        hint = "give a pandas, polars or Dask DataFrame, an Arrow table, or a dict of columns"
        raise MlrError("bad-data", f"a {type(frame).__name__} is not a table of named columns", hint)
    cells = [cells_of(values, legacy) for _, values in columns]
    return [str(name) for name, _ in columns], cells, n_rows, set()


def aligned(columns: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Pair the pandas Series among a dict's columns by their index, as `pandas.DataFrame` does."""
    pandas = sys.modules.get("pandas")
    series = {
        name: values for name, values in columns.items() if pandas and isinstance(values, pandas.Series)
    }
    first = next(iter(series.values()), None)
    if first is None or all(values.index.equals(first.index) for values in series.values()):
        return columns
    if len(series) < len(columns):
        plain = next(name for name in columns if name not in series)
        message = f"the Series have different indexes, and {plain} has none by which to pair it with them"
        raise MlrError("bad-data", message, "give every column an index, or none")
    if repeating := [name for name, values in series.items() if not values.index.is_unique]:
        message = f"the Series have different indexes, and that of {repeating[0]} has repeats"
        raise MlrError("bad-data", message, "join them first, or pair them by position with .to_numpy()")
    index = first.index
    for values in series.values():
        index = index.union(values.index)
    # Gaps would turn integers into doubles, and large keys could then merge.
    return {
        name: (v.convert_dtypes() if v.dtype.kind in "iu" else v).reindex(index) for name, v in series.items()
    }


def _common_length(columns: Mapping[Any, Any]) -> int:
    """Return the length of a dict's columns, or raise an error unless they are sequences of one length."""
    lengths: dict[int, Any] = {}
    for name, values in columns.items():
        sized = hasattr(values, "__len__") and getattr(values, "ndim", 1) > 0
        if not sized or isinstance(values, str | bytes | Mapping | set):
            raise MlrError("bad-data", f"{name} is not a column of values", "put even one value in a list")
        lengths.setdefault(len(values), name)
    if len(lengths) > 1:
        (n, name), (m, other), *_ = lengths.items()
        raise MlrError(
            "bad-data", f"{name} has {n:,} values but {other} has {m:,}", "give columns of one length"
        )
    return next(iter(lengths), 0)


@dataclass(frozen=True, eq=False)
class _Partition:
    """A `_Partition` is one pandas frame of a Dask DataFrame, as a piece."""

    frame: Any
    legacy: bool

    def parts(self, places: Sequence[int]) -> Iterator[Callable[[], Batch]]:
        yield lambda: Batch([self._cells(place) for place in places], len(self.frame))

    def _cells(self, place: int) -> RawCells:
        if (raw := cells_of(self.frame.iloc[:, place], self.legacy)) is None:
            message = f"{self.frame.columns[place]} holds {UNUSABLE}"
            raise MlrError("wrong-type", message, "leave that column out of the DataFrame")
        return raw


def _dask_source(frame: Any, options: LoadOptions) -> TableSource:
    import dask

    pieces = [dask.delayed(_Partition)(partition, options.legacy) for partition in frame.to_delayed()]
    return TableSource(list(map(str, frame.columns)), pieces, 0, streams=True)

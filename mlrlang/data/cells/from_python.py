"""This module makes cells from lists, and from the arrays of NumPy, pandas and polars.

Numbers, logicals and dates become a typed `Column` at once, and text becomes `EncodedCells`, whose type is
then decided as for a file. pandas and polars are never imported here: whoever passes their arrays has
imported them already.
"""

from __future__ import annotations

import datetime
import sys
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells.dates import days_since_1970
from mlrlang.data.cells.from_arrow import from_arrow
from mlrlang.data.cells.precision import EXACT_INTEGERS, number_column
from mlrlang.data.cells.raw import EncodedCells, Origin, RawCells, as_categories
from mlrlang.data.column import Column

_EPOCH = datetime.datetime(1970, 1, 1)
_DAY = datetime.timedelta(days=1)
_MISSING_TYPES = ("NAType", "NaTType", "MaskedConstant")


def cells_of(values: Any, legacy: bool = False) -> RawCells | None:
    """Convert a caller's column, perhaps sharing its memory, which the first pass then copies.

    Return None for values that a model has no use for. `legacy` is as for `from_arrow`.
    """
    package = type(values).__module__.partition(".")[0]
    if package == "polars":
        return _from_polars(values, legacy)
    if package == "pyarrow":
        return from_arrow(values, "frame", legacy)
    if package == "pandas":
        return _from_pandas(getattr(values, "array", values), legacy)
    if isinstance(values, np.ma.MaskedArray):
        if values.dtype.kind == "f":
            return _from_numpy(values.filled(np.nan), legacy)
        return from_objects(values.tolist(), "frame", legacy)
    if isinstance(values, np.ndarray):
        return _from_numpy(values, legacy)
    return from_objects(list(values), "frame", legacy)


def _from_polars(series: Any, legacy: bool) -> RawCells | None:
    dtype = type(series.dtype).__name__
    if series.dtype.is_nested() or dtype == "Object":
        return None
    if dtype in ("Int128", "UInt128"):  # Arrow has no such type.
        return from_objects(series.to_list(), "frame")
    return from_arrow(series.to_arrow(), "categories" if dtype == "Enum" else "frame", legacy)


def _from_pandas(array: Any, legacy: bool) -> RawCells | None:
    """Convert the array behind a pandas Series or Index."""
    pandas, dtype = sys.modules["pandas"], array.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        names = array.categories
        raw = None if isinstance(names.dtype, pandas.IntervalDtype) else cells_of(names.array, legacy)
        return as_categories(raw or _from_strings(list(map(str, names)), "text"), array.codes)
    is_arrow_or_nullable = dtype.kind in "biuf" or getattr(dtype, "storage", "") == "pyarrow"
    if is_arrow_or_nullable and hasattr(array, "__arrow_array__"):
        return from_arrow(pa.array(array), "frame", legacy)
    if isinstance(dtype, pandas.PeriodDtype):
        array = array.to_timestamp()
    elif getattr(dtype, "tz", None):
        array = array.tz_convert(None) if legacy else array.tz_localize(None)
    return _from_numpy(np.asarray(array), legacy)


def _from_numpy(values: np.ndarray, legacy: bool) -> RawCells | None:
    kind = values.dtype.kind
    if values.ndim != 1 or kind in "cV":
        return None
    if kind == "b":
        return Column("logical", values.astype(float))
    if kind == "f":
        return number_column(values, legacy)
    if kind in "iu":
        if max(int(values.max(initial=0)), -int(values.min(initial=0))) >= EXACT_INTEGERS:
            return from_arrow(arrow.from_numpy(values))
        return number_column(values)
    if kind == "M":
        values = values.astype("datetime64[D]") if np.datetime_data(values.dtype)[0] in "YM" else values
        return Column("date", days_since_1970(values))
    if kind == "m":
        return Column("number", values / np.timedelta64(1, "D"))
    return from_objects(values.tolist(), "frame", legacy)


def from_objects(cells: list[Any], origin: Origin, legacy: bool = False) -> RawCells | None:
    """Convert a list of Python objects. Return None if they are containers or the like."""
    cells, types = _with_none_for_missing(cells)

    def all_are(*kinds: Any) -> bool:
        return all(issubclass(kind, kinds) for kind in types)

    if types and all_are(bool, np.bool_):
        return Column("logical", np.array(cells, float))
    if types and all_are(datetime.timedelta, np.timedelta64):
        return Column("number", np.array(cells, "timedelta64[us]") / np.timedelta64(1, "D"))
    if all_are(Real, Decimal, np.bool_):
        try:
            column = number_column(np.array(cells, np.float32 if types == {np.float32} else float), legacy)
        except OverflowError:
            return None
        large = np.flatnonzero(np.abs(column.values) >= EXACT_INTEGERS).tolist()
        if not any(isinstance(cells[row], Integral) for row in large):
            return column
        cells = [None if cell != cell else cell for cell in cells]  # Such integers go on as text.
    elif all_are(datetime.date, np.datetime64):
        return Column("date", np.array([_days(cell, legacy) for cell in cells], float))
    elif all_are(str):
        return _from_strings(cells, origin)
    elif not all_are(str, Real, Decimal, np.bool_, datetime.date, datetime.time) and not _have_names(types):
        return None
    # Numbers among text are as a file would have them, and are judged as a file's would be.
    text = [None if cell is None else str(cell) for cell in cells]
    return _from_strings(text, "file" if any(issubclass(kind, Real) for kind in types) else origin)


def _with_none_for_missing(cells: list[Any]) -> tuple[list[Any], set[type]]:
    """Replace pandas' NA and NaT, masked values and NaN with None, and return the other cells' types too.

    Among Python's own numbers, NaN is left as it is.
    """
    types = set(map(type, cells)) - {type(None)}
    may_be_missing = {kind for kind in types if kind.__name__ in _MISSING_TYPES or issubclass(kind, float)}
    if not may_be_missing or types <= {float, int}:
        return cells, types
    cells = [
        None if type(c) in may_be_missing and not (isinstance(c, float) and c == c) else c for c in cells
    ]
    return cells, set(map(type, cells)) - {type(None)}


def _have_names(types: set[type]) -> bool:
    """Tell whether objects print as names, as enumerations, intervals and UUIDs do."""
    return not any(
        hasattr(kind, "__len__") or kind.__repr__ is object.__repr__ or issubclass(kind, complex)
        for kind in types - {str}
    )


def _from_strings(cells: list[str | None] | list[str], origin: Origin) -> EncodedCells:
    """Encode Python strings, with None for missing."""
    distinct = [cell for cell in dict.fromkeys(cells) if cell is not None]
    places: dict[str | None, int] = {None: -1, **{cell: place for place, cell in enumerate(distinct)}}
    codes = np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))
    return EncodedCells(arrow.strings(distinct), codes, origin)


def _days(cell: Any, legacy: bool) -> float:
    """Return the days since 1970 of a date or time. One with a zone keeps its local time unless `legacy`."""
    if cell is None:
        return np.nan
    if isinstance(cell, np.datetime64):
        return float(days_since_1970(cell))
    if not isinstance(cell, datetime.datetime):
        return (cell - _EPOCH.date()).days
    if legacy and cell.tzinfo:
        cell = cell.astimezone(datetime.UTC)
    return (cell.replace(tzinfo=None) - _EPOCH) / _DAY

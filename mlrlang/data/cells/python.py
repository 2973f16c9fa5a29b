"""Cells from the sequences of Python, NumPy, pandas, polars and Arrow."""

from __future__ import annotations

import datetime
import sys
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from mlrlang.data import arrow
from mlrlang.data.cells.raw import Raw, Words, as_words, from_arrow
from mlrlang.data.column import Column

_EPOCH = datetime.datetime(1970, 1, 1)
_DAY = datetime.timedelta(days=1)
_MISSING_TYPES = ("NoneType", "NAType", "NaTType", "MaskedConstant")


def raw_of(values: Any, declared: bool = True) -> Raw | None:
    """None for values that a model has no use for. It shares no memory that the caller could write to."""
    package = type(values).__module__.partition(".")[0]
    if package == "polars":
        return _from_arrow(values.to_arrow(), declared, type(values.dtype).__name__ == "Enum")
    if package == "pyarrow":
        return _from_arrow(values, declared, getattr(values.type, "ordered", False))
    if package == "pandas":
        return _from_pandas(getattr(values, "array", values), declared)
    if isinstance(values, np.ma.MaskedArray):
        return from_objects(values.tolist(), declared)
    if isinstance(values, np.ndarray):
        return _from_numpy(values, declared)
    return from_objects(list(values), declared)


def _from_arrow(array: Any, declared: bool, ordered: bool) -> Raw | None:
    raw = from_arrow(array, declared, ordered)
    # Arrow may be only a view of the caller's NumPy array.
    return Column(raw.kind, raw.values.copy()) if isinstance(raw, Column) else raw


def _from_pandas(array: Any, declared: bool) -> Raw | None:
    pandas, dtype = sys.modules["pandas"], array.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        names = array.categories
        raw = None if isinstance(names.dtype, pandas.IntervalDtype) else raw_of(names.array)
        levels = as_words(raw or from_objects(list(map(str, names)), True))  # type: ignore[arg-type]
        return Words(levels.words, np.append(levels.codes, -1).astype(np.int32)[array.codes], True, True)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return _from_arrow(array.__arrow_array__(), declared, False)
    if isinstance(dtype, pandas.PeriodDtype):
        return _from_numpy(array.to_timestamp().to_numpy(), declared)
    if dtype.kind in "biuf":
        return Column(
            "logical" if dtype.kind == "b" else "number", np.array(array.to_numpy(float, na_value=np.nan))
        )
    if getattr(dtype, "tz", None):
        array = array.tz_convert(None)
    return _from_numpy(np.asarray(array), declared)


def _from_numpy(values: np.ndarray, declared: bool) -> Raw | None:
    kind = values.dtype.kind
    if values.ndim != 1 or kind in "cV":
        return None
    if kind in "biuf":
        return Column("logical" if kind == "b" else "number", values.astype(float))
    if kind == "M":
        values = values.astype("datetime64[D]") if np.datetime_data(values.dtype)[0] in "YM" else values
        return Column("date", (values - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
    if kind == "m":
        return Column("number", values / np.timedelta64(1, "D"))
    return from_objects(values.tolist(), declared)


def from_objects(cells: list[Any], declared: bool) -> Raw | None:
    types = set(map(type, cells))
    if types == {str}:
        return _words(cells, declared)
    if not types <= {float, int, type(None)}:
        absent = {kind for kind in types if kind.__name__ in _MISSING_TYPES or issubclass(kind, float)}
        if absent - {type(None)}:
            cells = [
                None if type(c) in absent and not (isinstance(c, float) and c == c) else c for c in cells
            ]
            types = set(map(type, cells))
    types.discard(type(None))

    def all_are(*kinds: Any) -> bool:
        return all(issubclass(kind, kinds) for kind in types)

    if types and all_are(bool, np.bool_):
        return Column("logical", np.array(cells, float))
    if all_are(Real, Decimal, np.bool_):
        try:
            return Column("number", np.array(cells, float))
        except OverflowError:
            return None
    if all_are(datetime.date, np.datetime64):
        return Column("date", np.array(list(map(_days, cells)), float))
    if all_are(str):
        return _words(cells, declared)
    if not all_are(str, Real, Decimal, np.bool_, datetime.date, datetime.time) and not _named_things(types):
        return None
    # Numbers among text are as a file would have them, and are judged as a file's would be.
    return _words(
        [None if cell is None else str(cell) for cell in cells],
        declared and not any(issubclass(kind, Real) for kind in types),
    )


def _named_things(types: set[type]) -> bool:
    """Such as enumerations, intervals and UUIDs."""
    return not any(
        hasattr(kind, "__len__") or kind.__repr__ is object.__repr__ or issubclass(kind, complex)
        for kind in types - {str}
    )


def _words(cells: list[str | None], declared: bool) -> Words:
    words = [word for word in dict.fromkeys(cells) if word is not None]
    places: dict[str | None, int] = {None: -1, **{word: place for place, word in enumerate(words)}}
    return Words(
        arrow.strings(words), np.fromiter(map(places.__getitem__, cells), np.int32, len(cells)), declared
    )


def _days(cell: Any) -> float:
    if cell is None:
        return np.nan
    if isinstance(cell, np.datetime64):
        return float((cell - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
    if not isinstance(cell, datetime.datetime):
        return (cell - _EPOCH.date()).days
    return (cell.replace(tzinfo=None) - (cell.utcoffset() or 0 * _DAY) - _EPOCH) / _DAY

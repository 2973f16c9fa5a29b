"""This module makes cells from Arrow's arrays, heeding what pandas recorded about them in the schema."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlrlang.data import arrow
from mlrlang.data.cells.dates import days_since_1970
from mlrlang.data.cells.precision import EXACT_INTEGERS, number_column
from mlrlang.data.cells.raw import Origin, RawCells, TextCells, as_categories, dictionary_encoded
from mlrlang.data.column import ROW_LABEL, Column

UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")
"""The names that pandas and Dask give to an index that has none start with these."""
_FIRST_UNNAMED = ("__index_level_0__", "__null_dask_index__")
_PERIOD = "pandas.period"


class ArrowColumns:
    """`ArrowColumns` reads the columns of one schema as the program that wrote it meant them."""

    def __init__(self, schema: pa.Schema, origin: Origin = "file", legacy: bool = False) -> None:
        self.schema, self.origin, self.legacy = schema, origin, legacy
        try:
            pandas = schema.pandas_metadata or {}
            self.index = {name for name in pandas.get("index_columns", ()) if isinstance(name, str)}
            """These columns were a pandas index."""
            columns = pandas.get("columns", ())
            self.categorical = {c["field_name"] for c in columns if c["pandas_type"] == "categorical"}
        except (ValueError, LookupError, TypeError, AttributeError):  # The record is only advice.
            self.index, self.categorical = set(), set()

    def names(self) -> list[str]:
        """Return the columns' names, with the usual one for row labels in place of an unnamed index."""
        return [ROW_LABEL if name in _FIRST_UNNAMED else name for name in self.schema.names]

    def empty(self) -> list[RawCells | None]:
        """Return each column with no rows."""
        return [self.cells(place, pa.nulls(0, field.type)) for place, field in enumerate(self.schema)]

    def unreadable(self) -> dict[int, str]:
        """Return the position and type of each column that a model has no use for."""
        return {at: str(self.schema.field(at).type) for at, cells in enumerate(self.empty()) if cells is None}

    def cells(self, place: int, array: Any, origin: Origin | None = None) -> RawCells | None:
        """Convert some rows of the column at this position."""
        field, origin = self.schema.field(place), origin or self.origin
        metadata = field.metadata or {}
        # A period has no type of its own until pandas is imported.
        if metadata.get(b"ARROW:extension:name") == _PERIOD.encode() and not self.legacy:
            return _periods(arrow.whole(array), metadata.get(b"ARROW:extension:metadata", b""))
        if field.name not in self.categorical:
            return from_arrow(array, origin, self.legacy)
        if pa.types.is_dictionary(field.type):
            return from_arrow(array, "categories")
        # Parquet keeps a dictionary only of text.
        raw = from_arrow(array)
        numeric = isinstance(raw, Column) and raw.kind == "number"
        return raw and dictionary_encoded(raw, "numeric categories" if numeric else "text")


def from_arrow(array: Any, origin: Origin = "file", legacy: bool = False) -> RawCells | None:
    """Convert an array, perhaps sharing its memory. Return None for a type such as lists.

    For a `legacy` model, from a file of version 1, times with a zone become UTC and single precision is
    taken as stored.
    """
    array, types = arrow.whole(array), pa.types
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        is_period = kind.extension_name == _PERIOD
        return _periods(array.storage, kind.__arrow_ext_serialize__()) if is_period else None
    if types.is_dictionary(kind):
        return _from_dictionary(array, "categories" if kind.ordered else origin, legacy)
    if types.is_time(kind) and not legacy:  # Python, R and SQL write no fraction for whole seconds.
        return from_arrow(arrow.replaced(array.cast(pa.string()), r"\.0+$", ""), origin)
    if _is_text(kind) or types.is_time(kind):
        text = TextCells(array.cast(pa.string()))
        return text if origin == "file" else dictionary_encoded(text, origin)
    if types.is_null(kind):
        return Column("number", np.full(len(array), np.nan))
    if types.is_timestamp(kind) or types.is_date(kind) or types.is_duration(kind):
        return _from_times(array, legacy)
    if types.is_boolean(kind):
        return Column("logical", arrow.to_numpy(array).astype(float))
    if types.is_floating(kind):
        return number_column(arrow.to_numpy(array), legacy)
    if types.is_decimal(kind):
        values = arrow.to_numpy(array.cast(pa.string()).cast(pa.float64()))  # The direct cast rounds twice.
    elif types.is_integer(kind):
        values = arrow.to_numpy(array).astype(float)
    else:
        return None
    if (np.abs(values) >= EXACT_INTEGERS).any():  # As doubles, such keys could merge.
        return TextCells(array.cast(pa.string()))
    return Column("number", values)


def _from_times(array: pa.Array, legacy: bool) -> Column:
    """Convert dates and timestamps to days since 1970, and durations to days."""
    kind, types = array.type, pa.types
    if types.is_timestamp(kind) and kind.tz not in (None, "UTC") and not legacy:
        array = pc.local_timestamp(array)
    if types.is_date32(kind):
        return Column("date", arrow.to_numpy(array.view(pa.int32())).astype(float))
    unit: Any = "ms" if types.is_date64(kind) else kind.unit
    days = arrow.to_numpy(array.view(pa.int64())) / (np.timedelta64(1, "D") / np.timedelta64(1, unit))
    return Column("number" if types.is_duration(kind) else "date", days)


def _from_dictionary(array: pa.Array, origin: Origin, legacy: bool) -> RawCells | None:
    """Convert a dictionary array, which is a factor if it holds text or is declared to be one."""
    if origin != "categories" and not _is_text(array.type.value_type):
        return from_arrow(array.dictionary_decode(), origin, legacy)
    if (dictionary := from_arrow(array.dictionary)) is None:
        return None
    codes = arrow.to_numpy(array.indices.cast(pa.int32()), -1)
    return as_categories(dictionary, codes, origin if origin == "categories" else "text")


def _periods(ordinals: pa.Array, description: bytes) -> Column | None:
    """Convert periods, such as months, to the dates on which they start."""
    import pandas as pd

    try:
        known = arrow.to_numpy(ordinals, pd.NaT.value)
        starts = pd.PeriodIndex.from_ordinals(known, freq=json.loads(description)["freq"]).to_timestamp()
    except (ValueError, LookupError, TypeError):
        return None
    return Column("date", days_since_1970(starts.to_numpy()))


def _is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)

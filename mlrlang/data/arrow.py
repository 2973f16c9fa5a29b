"""This module converts between NumPy and Arrow without importing pandas, and operates on cells of text.

`Array.to_numpy`, `pyarrow.array` and `pyarrow.scalar` all import pandas, which would double a small script's
time. So arrays come to NumPy through DLPack, and go to Arrow through `Array.from_buffers`.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def whole(array: Any) -> pa.Array:
    """Join the chunks of a chunked array into one array."""
    if not isinstance(array, pa.ChunkedArray):
        return array
    if array.num_chunks == 0:
        return pa.nulls(0, array.type)
    if pa.types.is_dictionary(array.type):
        array = array.unify_dictionaries()
    return array.chunk(0) if array.num_chunks == 1 else pa.concat_arrays(array.chunks)


def to_numpy(array: pa.Array, missing: Any = np.nan) -> np.ndarray:
    """Convert numbers or booleans to NumPy, with `missing` for nulls. It may be a read-only view."""
    if pa.types.is_boolean(array.type) and not array.null_count:
        return np.from_dlpack(array.cast(pa.uint8())).astype(bool)
    if not array.null_count:
        return np.from_dlpack(array)
    present = to_numpy(array.drop_null())
    values = np.full(len(array), missing, np.result_type(present, missing))
    values[valid(array)] = present
    return values


def from_numpy(values: np.ndarray, missing: np.ndarray | None = None, as_type: Any = None) -> pa.Array:
    """Convert numbers or booleans to Arrow, with nulls where `missing` is true."""
    present = _bitmap(~missing) if missing is not None and missing.any() else None
    data = _bitmap(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(as_type or pa.from_numpy_dtype(values.dtype), len(values), [present, data])


def _bitmap(flags: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def from_codes(codes: np.ndarray, words: pa.Array) -> pa.Array:
    """Make a dictionary array from positions among some words, with -1 for a null."""
    return pa.DictionaryArray.from_arrays(from_numpy(codes, codes < 0), words, safe=False)


def from_dates(dates: np.ndarray) -> pa.Array:
    """Convert datetime64 values to Arrow dates or timestamps."""
    missing, unit = np.isnat(dates), np.datetime_data(dates.dtype)[0]
    if unit in ("D", "W", "M", "Y"):
        return from_numpy(dates.astype("datetime64[D]").view(np.int64).astype(np.int32), missing, pa.date32())
    unit = unit if unit in ("ms", "us", "ns") else "s"
    return from_numpy(dates.astype(f"datetime64[{unit}]").view(np.int64), missing, pa.timestamp(unit))


def valid(array: pa.Array) -> np.ndarray:
    """Tell which entries are not null."""
    return to_numpy(array.is_valid())


def spread(values: np.ndarray, rows: np.ndarray, n_rows: int) -> np.ndarray:
    """Make an array with the values at `rows`, which are positions or a mask, and NaN elsewhere."""
    everywhere = np.full(n_rows, np.nan)
    everywhere[rows] = values
    return everywhere


def text_bytes(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the `offsets` and `data` of text, so that cell i is `data[offsets[i] : offsets[i + 1]]`."""
    _, offset_buffer, data = text.buffers()
    if not len(text) or data is None:
        return np.zeros(len(text) + 1, np.int32), np.empty(0, np.uint8)
    offsets = np.frombuffer(offset_buffer, np.int32, len(text) + 1, 4 * text.offset)
    first, last = int(offsets[0]), int(offsets[-1])
    return offsets - first if first else offsets, np.frombuffer(data, np.uint8, last - first, first)


def from_text_bytes(offsets: np.ndarray, data: np.ndarray | bytes) -> pa.Array:
    """Make a string array from offsets and bytes, as `text_bytes` gives them."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def strings(words: Sequence[str]) -> pa.Array:
    """Make a string array from Python strings."""
    cells = [word.encode("utf-8", "replace") for word in words]
    return from_text_bytes(np.cumsum([0, *map(len, cells)], dtype=np.int32), b"".join(cells))


def encoded(text: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct cells in the order met, and each cell's position among them, or -1 for a null."""
    coded = text.dictionary_encode()
    return coded.dictionary, to_numpy(coded.indices, -1)


def trimmed(text: pa.Array, characters: str) -> pa.Array:
    """Strip these characters from both ends of each cell."""
    return pc.utf8_trim(text, characters)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Tell which cells contain a match of a regular expression, in RE2's syntax."""
    return to_numpy(pc.match_substring_regex(text, pattern), False)


def replaced(text: pa.Array, pattern: str, replacement: str) -> pa.Array:
    """Replace the matches of a regular expression in each cell."""
    return pc.replace_substring_regex(text, pattern, replacement)


def is_in(text: pa.Array, wanted: Collection[str]) -> np.ndarray:
    """Tell which cells equal one of the wanted strings."""
    return to_numpy(pc.is_in(text, strings(list(wanted))))


def take(array: pa.Array, rows: np.ndarray | None) -> pa.Array:
    """Return the entries that a mask or positions pick, or all. A negative position gives a null."""
    if rows is None:
        return array
    if rows.dtype == bool:
        return array.filter(from_numpy(rows))
    return array.take(from_numpy(rows, rows < 0))


def sort_order(keys: Sequence[pa.Array], falling: Sequence[bool]) -> np.ndarray:
    """Return the positions that sort rows by each key in turn. The sort is stable, with nulls last."""
    ways = [(str(at), "descending" if falls else "ascending") for at, falls in enumerate(falling)]
    rows = pa.RecordBatch.from_arrays(list(keys), [name for name, _ in ways])
    return to_numpy(pc.sort_indices(rows, ways)).astype(np.intp)

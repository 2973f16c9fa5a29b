"""Arrow's arrays and kernels, reached in the ways that import neither pandas nor `pyarrow.compute`.

`to_numpy`, `pyarrow.array` and `pyarrow.scalar` all import pandas, which would double a small script's time.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import _compute as kernels


def call(kernel: str, *arrays: Any, options: Any = None) -> Any:
    return kernels.call_function(kernel, list(arrays), options)


def cast(array: Any, to: pa.DataType, safe: bool = True) -> Any:
    if array.type == to:
        return array
    return call(
        "cast", array, options=kernels.CastOptions.safe(to) if safe else kernels.CastOptions.unsafe(to)
    )


def whole(array: Any) -> pa.Array:
    """One array in place of chunks."""
    if not isinstance(array, pa.ChunkedArray):
        return array
    if array.num_chunks == 0:
        return pa.nulls(0, array.type)
    return array.chunk(0) if array.num_chunks == 1 else pa.concat_arrays(array.chunks)


def _bits(buffer: pa.Buffer, array: pa.Array) -> np.ndarray:
    skipped, first = divmod(array.offset, 8)
    packed = np.frombuffer(buffer, np.uint8, offset=skipped)
    return np.unpackbits(packed, count=first + len(array), bitorder="little")[first:].view(bool)


def to_numpy(array: pa.Array, missing: Any = np.nan) -> np.ndarray:
    """Numbers or booleans, with `missing` for nulls. A view where it can be."""
    boolean = pa.types.is_boolean(array.type)
    letter = (
        "f" if pa.types.is_floating(array.type) else "u" if pa.types.is_unsigned_integer(array.type) else "i"
    )
    dtype = np.dtype(bool if boolean else f"{letter}{array.type.byte_width}")
    if not len(array):
        return np.empty(0, dtype)
    valid, data = array.buffers()[:2]
    values = (
        _bits(data, array)
        if boolean
        else np.frombuffer(data, dtype, len(array), array.offset * dtype.itemsize)
    )
    return np.where(_bits(valid, array), values, missing) if array.null_count else values


def from_numpy(values: np.ndarray, missing: np.ndarray | None = None, as_type: Any = None) -> pa.Array:
    valid = (
        None
        if missing is None or not missing.any()
        else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    )
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    return pa.Array.from_buffers(
        as_type or pa.from_numpy_dtype(values.dtype), len(values), [valid, pa.py_buffer(data)]
    )


def strings(words: Sequence[str]) -> pa.Array:
    encoded = [word.encode("utf-8", "replace") for word in words]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return cast(pa.Array.from_buffers(pa.large_string(), len(encoded), buffers), pa.string())


def take(array: pa.Array, rows: np.ndarray) -> pa.Array:
    """The entries that a mask or positions pick. A negative position gives a null."""
    if rows.dtype == bool:
        return call("array_filter", array, from_numpy(rows))
    return call("array_take", array, from_numpy(rows, rows < 0))

"""A table as Parquet, a row group at a time."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

import pyarrow as pa
from pyarrow import parquet

from mlrlang.data import arrow
from mlrlang.data.formats.parquet.read import TEXT_KEY

_GROUP_BYTES = 32 << 20


def write(file: BinaryIO, batches: Iterator[pa.RecordBatch], ending: str, plain: bool) -> None:
    group, more = _group(batches)
    types = [
        _stored_type([batch.schema.types[at] for batch in group], more) for at in range(group[0].num_columns)
    ]
    schema = pa.schema(zip(group[0].schema.names, types, strict=True), {TEXT_KEY: b"yes"})
    text = [field.name for field in schema if field.type == pa.string()]
    writer = parquet.ParquetWriter(file, schema, use_dictionary=text)
    try:
        while group:
            writer.write_table(pa.Table.from_batches([_conformed(batch, schema) for batch in group], schema))
            group = _group(batches)[0]
    except BaseException:
        with suppress(OSError):
            writer.close()
        raise
    writer.close()


def _group(batches: Iterator[pa.RecordBatch]) -> tuple[list[pa.RecordBatch], bool]:
    """The blocks of one row group, and whether more may follow."""
    group, size = [], 0
    for batch in batches:
        group.append(batch)
        if (size := size + batch.nbytes) > _GROUP_BYTES:
            return group, True
    return group, False


def _stored_type(types: list[pa.DataType], more: bool) -> pa.DataType:
    """One that holds what these blocks have, and what later blocks may have."""
    known = set(types) - {pa.null()}
    if not known or any(map(pa.types.is_dictionary, known)):
        return pa.string()
    if all(map(pa.types.is_temporal, known)):
        return pa.date32() if known == {pa.date32()} and not more else pa.timestamp("us")
    return known.pop() if len(known) == 1 else pa.float64()


def _conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(list(map(arrow.cast, batch.columns, schema.types)), schema=schema)

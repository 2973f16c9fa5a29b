"""This module reads Parquet with a row group to a piece, and writes it with a checksum on every page."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
from pyarrow import parquet

from mlrlang.data.cells.from_arrow import ArrowColumns
from mlrlang.data.formats import WriteOptions
from mlrlang.data.options import PREVIEW_ROWS, LoadOptions
from mlrlang.data.source import Batch, TableSource, all_missing, damaged, require_unchanged, stamp_of

_TEXT_KEY = b"mlrlang.text"
"""In a file's metadata, this says that its text is text, so that a factor of codes stays one."""
_PARSE_KEY = b"mlrlang.parse"
"""In a column's metadata, this says that its text is to be parsed all the same, as numbers with zeros are."""
_BUFFER_BYTES = 1 << 16
_GROUP_BYTES = 32 << 20
"""A row group is written once it holds so much."""
_opened = partial(
    parquet.ParquetFile,
    buffer_size=_BUFFER_BYTES,
    pre_buffer=False,
    coerce_int96_timestamp_unit="us",  # Nanoseconds would wrap Spark's year 9999 round to 1816.
    page_checksum_verification=True,
)


def open_source(path: Path, options: LoadOptions) -> TableSource:
    """Read the schema, and leave the row groups on disk."""
    stamp = stamp_of(path)
    try:
        with path.open("rb") as handle:
            file = _opened(handle)
            schema, metadata = file.schema_arrow, file.metadata
        columns = ArrowColumns(
            schema, "text" if _TEXT_KEY in (schema.metadata or {}) else "file", options.legacy
        )
        names, unreadable = columns.names(), columns.unreadable()
    except (pa.ArrowException, OSError, UnicodeError) as problem:
        raise damaged(path, "Parquet", problem) from None
    shared = _File(path.absolute(), stamp, columns, frozenset(unreadable))
    # At 8 bytes a cell, a part is four times a piece of text, which takes more memory to read.
    part_rows = max(16, 4 * options.piece_bytes // (8 * max(len(schema), 1)), 0 if options.memory else 8_192)
    sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
    if options.preview:
        sizes = [min(size, PREVIEW_ROWS) for size in sizes[:1]]
    pieces = [_RowGroup(shared, group, size, part_rows) for group, size in enumerate(sizes) if size]
    if not pieces:
        return TableSource.held(names, columns.empty(), 0, path, unreadable=unreadable)
    streams = not options.transient
    return TableSource(names, pieces, sum(sizes), path, streams, unreadable=unreadable, index=columns.index)


@dataclass(frozen=True, eq=False)
class _File:
    """A `_File` holds what the row groups of one file share."""

    path: Path
    stamp: tuple[int, int]
    columns: ArrowColumns
    unreadable: frozenset[int]


@dataclass(frozen=True, eq=False)
class _RowGroup:
    """A `_RowGroup` is a piece that is read in parts of `part_rows` rows."""

    file: _File
    group: int
    n_rows: int
    part_rows: int

    def parts(self, places: Sequence[int]) -> Iterator[Callable[[], Batch]]:
        """Yield a reader of these columns for each part.

        A row group cannot be entered midway, so it is decoded here, in order, on Arrow's own threads.
        """
        schema = self.file.columns.schema
        names = {place: schema.field(place).name for place in places if place not in self.file.unreadable}
        try:
            for table, n_rows in self._tables(list(dict.fromkeys(names.values()))):
                table.validate(full=True)  # Nothing else checks that its text is UTF-8.
                arrays, found = {}, table.schema
                for place, name in names.items():  # Asking for a name gives all the columns that have it.
                    occurrence = schema.get_all_field_indices(name).index(place)
                    arrays[place] = table.column(found.get_all_field_indices(name)[occurrence])
                yield partial(self._batch, arrays, places, n_rows)
        except (pa.ArrowException, OSError, IndexError) as problem:
            require_unchanged(self.file.path, self.file.stamp)
            raise damaged(self.file.path, "Parquet", problem) from None
        require_unchanged(self.file.path, self.file.stamp)

    def _tables(self, names: list[str]) -> Iterator[tuple[pa.Table, int]]:
        """Yield each part's rows and their number, which is the same whichever columns are read."""
        require_unchanged(self.file.path, self.file.stamp)
        with _opened(self.file.path) as opened:
            batches = opened.iter_batches(self.part_rows, [self.group], names) if names else iter(())
            waiting: list[pa.RecordBatch] = []
            for start in range(0, self.n_rows, self.part_rows):
                n_rows = min(self.part_rows, self.n_rows - start)
                while names and sum(map(len, waiting)) < n_rows:
                    if (batch := next(batches, None)) is None:
                        raise pa.ArrowInvalid("it has fewer rows than it says")
                    waiting.append(batch)
                table = pa.Table.from_batches(waiting) if names else pa.Table.from_batches([], pa.schema([]))
                waiting = table.slice(n_rows).to_batches() if len(table) > n_rows else []
                yield table.slice(0, n_rows), n_rows

    def _batch(self, arrays: dict[int, pa.ChunkedArray], places: Sequence[int], n_rows: int) -> Batch:
        columns, cells = self.file.columns, {}
        for place, array in arrays.items():
            parse = _PARSE_KEY in (columns.schema.field(place).metadata or {})
            cells[place] = columns.cells(place, array, "file" if parse else None)
        return Batch([cells.get(place) or all_missing(n_rows) for place in places], n_rows)


def write(file: BinaryIO, batches: Iterator[pa.RecordBatch], options: WriteOptions) -> None:
    """Write the batches. The first row group settles the columns' types."""
    group, more = _next_group(batches)
    by_column = zip(*(batch.schema.types for batch in group), strict=True)
    fields = [
        _written_field(name, set(types), more)
        for name, types in zip(group[0].schema.names, by_column, strict=True)
    ]
    schema = pa.schema(fields, {_TEXT_KEY: b"yes"})
    text = [field.name for field in fields if field.type == pa.string()]
    writer = parquet.ParquetWriter(file, schema, use_dictionary=text, write_page_checksum=True)
    try:
        while group:
            writer.write_table(pa.Table.from_batches([_cast(batch, schema) for batch in group], schema))
            group = _next_group(batches)[0]
    except BaseException:
        with suppress(OSError):
            writer.close()
        raise
    writer.close()


def _next_group(batches: Iterator[pa.RecordBatch]) -> tuple[list[pa.RecordBatch], bool]:
    """Return the batches of one row group, and whether more may follow."""
    group, size = [], 0
    for batch in batches:
        group.append(batch)
        if (size := size + batch.nbytes) > _GROUP_BYTES:
            return group, True
    return group, False


def _written_field(name: str, types: set[pa.DataType], more: bool) -> pa.Field:
    """Choose a type that holds what these batches have, and what later ones may have."""
    known = types - {pa.null()}
    if not known or any(map(pa.types.is_dictionary, known)):
        return pa.field(name, pa.string())
    if pa.string() in known:
        return pa.field(name, pa.string(), metadata={_PARSE_KEY: b"yes"})
    if all(map(pa.types.is_temporal, known)):
        return pa.field(name, pa.date32() if known == {pa.date32()} and not more else pa.timestamp("us"))
    return pa.field(name, known.pop() if len(known) == 1 else pa.float64())


def _cast(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    columns = [column.cast(kind) for column, kind in zip(batch.columns, schema.types, strict=True)]
    return pa.RecordBatch.from_arrays(columns, schema=schema)

"""Tables to CSV, xlsx and Parquet, a block at a time, such that `load` gives the same table back."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.atomic import atomic
from mlrlang.data.cells.python import from_objects
from mlrlang.data.cells.raw import Words, spelled
from mlrlang.data.cells.spelling import GUARDED
from mlrlang.data.column import Column
from mlrlang.errors import MlrError
from mlrlang.parallel import CORES, ordered_map
from mlrlang.result import Cells

_GROUP_BYTES = 32 << 20
_SLICE_CELLS = 200_000


def write_table(path: str | os.PathLike[str], blocks: Iterable[Cells], plain: bool = False) -> None:
    """The name's ending picks the format. `plain` leaves text that looks like a formula unguarded."""
    if not (writer := WRITERS.get(Path(path).suffix.lower())):
        raise MlrError(
            "unknown-format", f"cannot tell a format from the name {path}", f"use {', '.join(WRITERS)}"
        )
    batches = map(_batch, blocks)
    if (first := next(batches, None)) is None or not first.num_columns:
        raise MlrError("no-rows", "this table has no columns to write", "export another")
    with atomic(path) as file:
        writer(file, chain([first], batches), plain)


def _batch(cells: Cells) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(list(map(_array, cells.values())), list(cells))


def _array(cells: Any) -> pa.Array:
    """Text comes as a dictionary, so that each distinct word is quoted once."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biufM":
        if cells.dtype.kind == "M":
            return arrow.from_dates(cells)
        return arrow.from_numpy(cells, np.isnan(cells) if cells.dtype.kind == "f" else None)
    listed = cells.tolist() if isinstance(cells, np.ndarray) else list(cells)
    if (raw := from_objects(listed, True)) is None:
        words = (
            " + ".join(cell) if isinstance(cell, list | tuple) else cell and str(cell) for cell in listed
        )
        raw = from_objects(list(words), True)
    if isinstance(raw, Words):
        return pa.DictionaryArray.from_arrays(arrow.from_numpy(raw.codes, raw.codes < 0), raw.words)
    assert isinstance(raw, Column)
    if (missing := raw.missing()).all():
        return pa.nulls(len(listed))
    if raw.kind == "logical":
        return arrow.from_numpy(raw.values == 1, missing)
    whole = all(isinstance(cell, int | None) for cell in listed) and np.nanmax(np.abs(raw.values)) < 2**53
    return (
        arrow.from_numpy(np.nan_to_num(raw.values).astype(np.int64), missing)
        if whole
        else _array(raw.cells())
    )


def _write_text(file: BinaryIO, batches: Iterator[pa.RecordBatch], plain: bool, sep: str) -> None:
    first = next(batches)
    names = _quoted(arrow.strings(first.schema.names), sep, plain).to_pylist()
    file.write((sep.join(names) + "\n").encode())
    step = max(1, _SLICE_CELLS // len(names))
    slices = (batch[at : at + step] for batch in chain([first], batches) for at in range(0, len(batch), step))
    while some := list(islice(slices, 4 * CORES)):
        for lines in ordered_map(partial(_lines, sep=sep, plain=plain), some):
            file.write(lines.data)


def _quoted(words: pa.Array, sep: str, plain: bool) -> pa.Array:
    if not plain:
        words = arrow.replaced(words, f"^({GUARDED})", r"'\1")
    # Every likely separator is quoted, since a spreadsheet may split at another than ours.
    needed = arrow.matches(words, r'[,;\t|"\r\n]|^$')
    if not needed.any():
        return words
    quoted = arrow.replaced(arrow.replaced(words, '"', '""'), r"(?s)^(.*)$", r'"\1"')
    return arrow.call("if_else", arrow.from_numpy(needed), quoted, words)


def _lines(batch: pa.RecordBatch, sep: str, plain: bool) -> np.ndarray:
    separator, newline, nothing = arrow.strings([sep, "\n", ""])
    cells = [_spelled(column, sep, plain) for column in batch.columns]
    if (bare := nearly_empty(batch)) is not None:
        for place, column in enumerate(batch.columns):
            word = arrow.strings(["N/A" if pa.types.is_dictionary(column.type) else "NA"])
            cells[place] = arrow.call("coalesce", cells[place], arrow.take(word, np.where(bare, 0, -1)))
    options = arrow.kernels.JoinOptions("replace", "")
    cells[-1] = arrow.call("binary_join_element_wise", cells[-1], newline, nothing, options=options)
    return arrow.text_bytes(arrow.call("binary_join_element_wise", *cells, separator, options=options))[1]


def nearly_empty(batch: pa.RecordBatch) -> np.ndarray | None:
    """The rows that would load as gaps or titles, unless their missing cells were spelled out."""
    if sum(not column.null_count for column in batch.columns) > 1:
        return None
    bare: Any = sum(arrow.valid(column).astype(np.int32) for column in batch.columns) < 2
    return bare if np.any(bare) else None


def _spelled(column: pa.Array, sep: str, plain: bool) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return arrow.call("array_take", _quoted(column.dictionary, sep, plain), column.indices)
    if pa.types.is_boolean(column.type) or pa.types.is_floating(column.type):
        kind: Any = "logical" if pa.types.is_boolean(column.type) else "number"
        return spelled(Column(kind, arrow.to_numpy(column).astype(float, copy=False)))
    return arrow.cast(column, pa.string())


def _write_parquet(file: BinaryIO, batches: Iterator[pa.RecordBatch], plain: bool) -> None:
    from pyarrow import parquet

    from mlrlang.data.formats.parquet import TEXT_KEY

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


def _write_xlsx(file: BinaryIO, batches: Iterator[pa.RecordBatch], plain: bool) -> None:
    from mlrlang.data.write_sheet import write_sheet

    write_sheet(file, ((batch, nearly_empty(batch)) for batch in batches))


WRITERS: dict[str, Callable[[BinaryIO, Iterator[pa.RecordBatch], bool], None]] = {
    ".csv": partial(_write_text, sep=","),
    ".tsv": partial(_write_text, sep="\t"),
    ".xlsx": _write_xlsx,
    ".parquet": _write_parquet,
}

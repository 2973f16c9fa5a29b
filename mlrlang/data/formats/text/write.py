"""This module writes CSV or TSV in UTF-8, each number in the fewest digits that give the same double."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from mlrlang.data import arrow
from mlrlang.data.cells.notation import FORMULA_START
from mlrlang.data.cells.precision import EXACT_INTEGERS
from mlrlang.data.cells.raw import as_text
from mlrlang.data.column import Column
from mlrlang.data.formats import WriteOptions
from mlrlang.data.formats.rows import nearly_empty
from mlrlang.parallel import ordered_map

_SLICE_CELLS = 200_000
_SPECIAL = ',;\t|"\r\n'
"""Every likely separator calls for quotes, since a spreadsheet may split at another than ours."""


def write(file: BinaryIO, batches: Iterator[pa.RecordBatch], options: WriteOptions) -> None:
    """Write the batches. Unless `plain`, text that a spreadsheet would run gets an apostrophe."""
    first = next(batches)
    lines = partial(_lines, sep="\t" if options.ending == ".tsv" else ",", plain=options.plain)
    names = first.schema.names
    file.write(lines(pa.RecordBatch.from_arrays([arrow.strings([name]) for name in names], names)))
    step = max(100, _SLICE_CELLS // len(names))
    slices = (batch[at : at + step] for batch in chain([first], batches) for at in range(0, len(batch), step))
    for text in ordered_map(lines, slices):
        file.write(text)


def _lines(batch: pa.RecordBatch, sep: str, plain: bool) -> pa.Buffer:
    """Return the text of some rows.

    Arrow quotes all text or none, so text is quoted only in a batch where some of it has to be.
    """
    # A lone column shows no separator, so its blanks could be taken for one.
    special = f"[{_SPECIAL} ]|^$" if batch.num_columns == 1 else f"[{_SPECIAL}]|^$"
    columns, needs_quotes, sparse_rows = [], False, nearly_empty(batch)
    for column in batch.columns:
        is_text = pa.types.is_dictionary(column.type) or pa.types.is_string(column.type)
        if is_text:
            # Guarding only the levels is much quicker than guarding every cell.
            by_level = pa.types.is_dictionary(column.type) and len(column.dictionary) < len(column)
            text = column.dictionary if by_level else column.cast(pa.string())
            needs_quotes = needs_quotes or bool(arrow.matches(text, special).any())
            text = text if plain else arrow.replaced(text, f"^({FORMULA_START})", r"'\1")
            column = text.take(column.indices) if by_level else text
        else:
            column = _in_usual_notation(column)
        if sparse_rows is not None and column.null_count:
            marker = arrow.strings(["N/A" if is_text else "NA"])
            column = pc.coalesce(column.cast(pa.string()), arrow.take(marker, np.where(sparse_rows, 0, -1)))
        columns.append(column)
    sink = pa.BufferOutputStream()
    options = csv.WriteOptions(
        include_header=False, delimiter=sep, quoting_style="needed" if needs_quotes else "none"
    )
    csv.write_csv(pa.RecordBatch.from_arrays(columns, batch.schema.names), sink, options)
    return sink.getvalue()


def _in_usual_notation(column: pa.Array) -> pa.Array:
    """Keep Arrow from writing logicals in lower case, and long whole numbers with an exponent."""
    if pa.types.is_boolean(column.type):
        return as_text(Column("logical", arrow.to_numpy(column).astype(float)))
    if pa.types.is_floating(column.type):
        values = np.nan_to_num(arrow.to_numpy(column))
        if 1e9 <= np.abs(values).max(initial=0) < EXACT_INTEGERS and (values % 1 == 0).all():
            return column.cast(pa.int64())
    return column

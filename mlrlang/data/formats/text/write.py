"""A table as CSV or TSV in UTF-8."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells.raw import spelled
from mlrlang.data.cells.spelling import GUARDED
from mlrlang.data.column import Column
from mlrlang.data.formats.rows import nearly_empty
from mlrlang.parallel import CORES, ordered_map

_SLICE_CELLS = 200_000


def write(file: BinaryIO, batches: Iterator[pa.RecordBatch], ending: str, plain: bool) -> None:
    sep = "\t" if ending == ".tsv" else ","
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


def _spelled(column: pa.Array, sep: str, plain: bool) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return arrow.call("array_take", _quoted(column.dictionary, sep, plain), column.indices)
    if pa.types.is_boolean(column.type) or pa.types.is_floating(column.type):
        kind: Any = "logical" if pa.types.is_boolean(column.type) else "number"
        return spelled(Column(kind, arrow.to_numpy(column).astype(float, copy=False)))
    return arrow.cast(column, pa.string())

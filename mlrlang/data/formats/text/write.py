"""A table as CSV or TSV in UTF-8, each number in the fewest digits that read back as the same double."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import BinaryIO

import numpy as np
import orjson
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells.raw import spelled
from mlrlang.data.cells.spelling import GUARDED
from mlrlang.data.column import Column
from mlrlang.data.formats.rows import nearly_empty
from mlrlang.parallel import ordered_map

_SLICE_CELLS = 200_000
_PLAIN = 1e16
"""Numbers from here up take an exponent."""
_MINUS_ZERO = np.float64(-0.0).view(np.int64)
_SPECIAL = ',;\t|"\r\n'
"""Every likely separator is quoted, since a spreadsheet may split at another than ours."""
_Quoter = Callable[[pa.Array], pa.Array]


def write(file: BinaryIO, batches: Iterator[pa.RecordBatch], ending: str, plain: bool) -> None:
    sep = "\t" if ending == ".tsv" else ","
    first = next(batches)
    # A lone column shows no separator, so its blanks could be taken for one.
    quoted = partial(_quoted, special=_SPECIAL + " " * (first.num_columns == 1), plain=plain)
    names = quoted(arrow.strings(first.schema.names)).to_pylist()
    file.write((sep.join(names) + "\n").encode())
    step = max(1, _SLICE_CELLS // len(names))
    slices = (batch[at : at + step] for batch in chain([first], batches) for at in range(0, len(batch), step))
    for lines in ordered_map(partial(_lines, sep=sep, quoted=quoted), slices):
        file.write(lines.data)


def _quoted(words: pa.Array, special: str, plain: bool) -> pa.Array:
    ends, data = arrow.text_bytes(words)
    letters = data.tobytes()
    if not plain and any(sign in letters for sign in b"=+-@"):
        words = arrow.replaced(words, f"^({GUARDED})", r"'\1")
    if np.diff(ends).all() and not any(sign in letters for sign in special.encode()):
        return words
    quoted = arrow.joined('"', arrow.swapped(words, '"', '""'), '"')
    return arrow.call("if_else", arrow.from_numpy(arrow.matches(words, f"[{special}]|^$")), quoted, words)


def _lines(batch: pa.RecordBatch, sep: str, quoted: _Quoter) -> np.ndarray:
    """Each stretch of a line is spelled with a separator after it, and one gather puts them in order."""
    columns, bare = batch.columns, nearly_empty(batch)
    pool, picks, rest, size = list[pa.Array](), dict[int, np.ndarray](), set(range(len(columns))), 0
    for places, values in _number_blocks(columns) if bare is None else ():
        rest -= set(places.tolist())
        last = np.flatnonzero(np.diff(places, append=-1) != 1)
        pool.append(_stretches(values, last, sep))
        positions = np.arange(size, size + len(pool[-1])).reshape(-1, len(last))
        picks.update(zip(places[last].tolist(), positions.T, strict=True))
        size += len(pool[-1])
    for place in rest:
        words, codes = _words(columns[place], quoted)
        gaps = arrow.strings(["N/A" if pa.types.is_dictionary(columns[place].type) else "NA", ""])
        pool.append(arrow.joined(pa.concat_arrays([gaps, words]), sep))
        picks[place] = size + 2 + (codes if bare is None else codes - (bare & (codes < 0)))
        size += len(pool[-1])
    order = np.array([picks[place] for place in sorted(picks)]).T.ravel()
    ends, data = arrow.text_bytes(arrow.call("array_take", pa.concat_arrays(pool), arrow.from_numpy(order)))
    data[ends[len(picks) :: len(picks)] - 1] = ord("\n")
    return data


def _number_blocks(columns: Sequence[pa.Array]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The places and values of the columns of whole numbers, then of the others that have no infinity."""
    types = (column.type for column in columns)
    places = np.flatnonzero([pa.types.is_floating(kind) or pa.types.is_integer(kind) for kind in types])
    if not len(places):
        return
    joined = pa.concat_arrays([arrow.cast(columns[place], pa.float64()) for place in places.tolist()])
    values = arrow.to_numpy(joined).reshape(len(places), -1)
    whole = (values == np.rint(values)).all(1)
    if whole.any():
        counts = values[whole]
        whole[whole] = ((np.abs(counts) < _PLAIN) & (counts.view(np.int64) != _MINUS_ZERO)).all(1)
    for chosen, kind in (whole, np.int64), (~whole & ~np.isinf(values).any(1), np.float64):
        if chosen.any():
            yield places[chosen], (values if chosen.all() else values[chosen]).astype(kind, copy=False)


def _stretches(values: np.ndarray, last: np.ndarray, sep: str) -> pa.Array:
    """Row after row, the cells up to each of the `last` columns. orjson is three times as quick as Arrow."""
    cells = values.T.ravel()
    data = np.frombuffer(orjson.dumps(cells, option=orjson.OPT_SERIALIZE_NUMPY), np.uint8)[1:].copy()
    data[-1] = ord(",")
    commas = np.flatnonzero(data == ord(","))
    if sep != ",":
        data[commas] = ord(sep)
    ends = np.append(0, commas.reshape(-1, len(values))[:, last] + 1).astype(np.int32)
    text = arrow.from_text_bytes(ends, data)
    if cells.dtype.kind == "f" and not (cells > np.floor(cells)).all():
        text = arrow.swapped(text, "null", "") if np.isnan(cells).any() else text
        text = arrow.swapped(text, f".0{sep}", sep) if (cells == np.rint(cells)).any() else text
    return text


def _words(column: pa.Array, quoted: _Quoter) -> tuple[pa.Array, np.ndarray]:
    """Spellings, and each cell's position among them, or -1 if it is missing."""
    if pa.types.is_boolean(column.type):
        return arrow.strings(["FALSE", "TRUE"]), arrow.to_numpy(arrow.cast(column, pa.int32()), -1)
    if pa.types.is_floating(column.type):
        text = spelled(Column("number", arrow.to_numpy(column).astype(float, copy=False)))
    elif not pa.types.is_dictionary(column.type):
        text = arrow.cast(column, pa.string())
    elif len(column.dictionary) < len(column):
        return quoted(column.dictionary), arrow.to_numpy(column.indices, -1)
    else:
        text = arrow.call("array_take", column.dictionary, column.indices)
    present = arrow.valid(text)
    words = arrow.take(text, present)
    codes = np.where(present, np.cumsum(present) - 1, -1)
    return quoted(words) if pa.types.is_dictionary(column.type) else words, codes

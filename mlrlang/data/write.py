"""This module writes tables to files, a block at a time, so that `load` gives the same table back."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.atomic import atomic
from mlrlang.data.cells.from_python import from_objects
from mlrlang.data.cells.levels import ArrowLevels
from mlrlang.data.cells.precision import EXACT_INTEGERS
from mlrlang.data.cells.raw import EncodedCells
from mlrlang.data.column import Column
from mlrlang.data.formats import WRITERS, WriteOptions, writer_for
from mlrlang.errors import MlrError
from mlrlang.result import Cells


def write_table(
    path: str | os.PathLike[str], blocks: Iterable[Cells], plain: bool = False, n_rows: int = 0
) -> None:
    """Write in the format that the name's ending picks. `plain` leaves text like a formula unguarded.

    A block may hold a Column in place of its cells, which spares text the way through Python's objects.
    With `n_rows`, a table that is too long for the format is refused before the work.
    """
    if (ending := Path(path).suffix.lower()) not in WRITERS:
        raise MlrError(
            "unknown-format", f"cannot tell a format from the name {path}", f"use {', '.join(WRITERS)}"
        )
    with atomic(path) as file:
        write_stream(file, blocks, ending, plain, n_rows)


def write_stream(
    file: BinaryIO, blocks: Iterable[Cells], ending: str, plain: bool = False, n_rows: int = 0
) -> None:
    """Write a table to an open file or pipe, in the format that a name with this ending would have."""
    writer_for(ending)(file, _batches(blocks), WriteOptions(ending, plain, n_rows))


def _batches(blocks: Iterable[Cells]) -> Iterator[pa.RecordBatch]:
    """Convert blocks to Arrow. Factors are dictionaries, and text that `load` is to parse again is not."""
    known: dict[str, tuple[Sequence[str], pa.Array]] = {}

    def array(name: str, cells: Any) -> pa.Array:
        if not isinstance(cells, Column):
            return _array(cells)
        cells = cells.as_written()
        if cells.kind == "logical":
            return arrow.from_numpy(cells.values == 1, cells.missing())
        if not cells.coded:
            return _array(cells.cells())
        levels = cells.levels
        if name not in known or known[name][0] is not levels:  # As a rule, all blocks share them.
            known[name] = levels, levels.strings if isinstance(levels, ArrowLevels) else arrow.strings(levels)
        text = arrow.from_codes(cells.values.astype(np.int32, copy=False), known[name][1])
        return text.dictionary_decode() if cells.kind == "mixed" else text

    rest = iter(blocks)
    if not (first := next(rest, None)):
        raise MlrError("no-rows", "this table has no columns to write", "export another")
    for block in chain([first], rest):
        yield pa.RecordBatch.from_arrays([array(*entry) for entry in block.items()], list(block))


def _array(cells: Any) -> pa.Array:
    """Convert a column of a result, which is a NumPy array or a sequence of Python's objects."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biufM":
        if cells.dtype.kind == "M":
            return arrow.from_dates(cells)
        return arrow.from_numpy(cells, np.isnan(cells) if cells.dtype.kind == "f" else None)
    listed = cells.tolist() if isinstance(cells, np.ndarray) else list(cells)
    if (raw := from_objects(listed, "text")) is None:
        words = (
            " + ".join(cell) if isinstance(cell, list | tuple) else cell and str(cell) for cell in listed
        )
        raw = from_objects(list(words), "text")
    if isinstance(raw, EncodedCells):
        return arrow.from_codes(raw.codes, raw.dictionary)
    assert isinstance(raw, Column)
    if (missing := raw.missing()).all():
        return pa.nulls(len(listed))
    if raw.kind == "logical":
        return arrow.from_numpy(raw.values == 1, missing)
    if (
        all(isinstance(cell, int | None) for cell in listed)
        and np.nanmax(np.abs(raw.values)) < EXACT_INTEGERS
    ):
        return arrow.from_numpy(np.nan_to_num(raw.values).astype(np.int64), missing)
    return _array(raw.cells())

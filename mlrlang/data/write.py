"""Tables to files, a block at a time, such that `load` gives the same table back."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.atomic import atomic
from mlrlang.data.cells.levels import ManyLevels
from mlrlang.data.cells.python import from_objects
from mlrlang.data.cells.raw import Words
from mlrlang.data.column import Column
from mlrlang.data.formats import WRITERS, writer_for
from mlrlang.errors import MlrError
from mlrlang.result import Cells


def write_table(path: str | os.PathLike[str], blocks: Iterable[Cells], plain: bool = False) -> None:
    """The name's ending picks the format. `plain` leaves text that looks like a formula unguarded.

    A block may hold a Column in place of its cells, which spares text the way through Python's objects.
    """
    if (ending := Path(path).suffix.lower()) not in WRITERS:
        raise MlrError(
            "unknown-format", f"cannot tell a format from the name {path}", f"use {', '.join(WRITERS)}"
        )
    batches = _batches(blocks)
    if (first := next(batches, None)) is None or not first.num_columns:
        raise MlrError("no-rows", "this table has no columns to write", "export another")
    with atomic(path) as file:
        writer_for(ending)(file, chain([first], batches), ending, plain)


def _batches(blocks: Iterable[Cells]) -> Iterator[pa.RecordBatch]:
    known: dict[str, tuple[Sequence[str], pa.Array]] = {}

    def array(name: str, cells: Any) -> pa.Array:
        if not isinstance(cells, Column):
            return _array(cells)
        if cells.kind == "logical":
            return arrow.from_numpy(cells.values == 1, cells.missing())
        if not cells.coded:
            return _array(cells.cells())
        levels = cells.levels
        if name not in known or known[name][0] is not levels:  # As a rule, all blocks share them.
            known[name] = levels, levels.words if isinstance(levels, ManyLevels) else arrow.strings(levels)
        return _dictionary(known[name][1], cells.values)

    for block in blocks:
        yield pa.RecordBatch.from_arrays([array(*entry) for entry in block.items()], list(block))


def _dictionary(words: pa.Array, codes: np.ndarray) -> pa.Array:
    indices = arrow.from_numpy(codes.astype(np.int32, copy=False), codes < 0)
    return pa.DictionaryArray.from_arrays(indices, words, safe=False)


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
        return _dictionary(raw.words, raw.codes)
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

"""This module keeps parsed blocks of a text file on disk, so that later passes need not parse them again.

That makes a job of several passes over twice as quick, and does nothing else: whatever finds no room on the
disk is read from the text.
"""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells.raw import EncodedCells
from mlrlang.data.column import Column, Kind
from mlrlang.data.formats.text.piece import TextPiece
from mlrlang.data.scratch import UnnamedFile
from mlrlang.data.source import Batch, Piece

_SHARE = 0.25
"""The file takes at most this share of the disk's free space."""
_SPARE_BYTES = 1 << 30
"""So much is always left free."""


class Spill:
    """A `Spill` writes blocks to one temporary file on one thread. They can then be read on any."""

    def __init__(self, names: Sequence[str]) -> None:
        self.numbers = {name: number for number, name in enumerate(names)}
        self.file: UnnamedFile | None = None
        with suppress(OSError):
            if not _is_in_memory(Path(tempfile.gettempdir()).resolve()):
                self.file = UnnamedFile()

    def packed(self, columns: Sequence[Column | EncodedCells]) -> pa.Buffer | None:
        """Serialise a block. Strings that hardly repeat are left out, as the file is as quick to read."""
        arrays = {}
        for number, held in enumerate(columns if self.file else ()):
            if isinstance(held, Column):
                arrays[f"{number} {held.kind}"] = arrow.from_numpy(held.values)
            elif held.dictionary.nbytes <= 8 * len(held.codes):
                codes = held.codes.astype(np.min_scalar_type(-1 - len(held.dictionary)))
                arrays[f"{number} strings"] = arrow.from_codes(codes, held.dictionary)
        if not arrays:
            return None
        batch, sink = pa.RecordBatch.from_arrays(list(arrays.values()), list(arrays)), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        return sink.getvalue()

    def keep(self, block: pa.Buffer) -> SpilledBlock | None:
        """Write a block. Return None from the first block on that finds no room."""
        with suppress(OSError):
            if file := self.file:
                start, stop = file.size, file.size + len(block)
                free = shutil.disk_usage(tempfile.gettempdir()).free
                if stop <= _SHARE * (free + start) and free - len(block) >= _SPARE_BYTES:
                    file.append(memoryview(block))
                    return SpilledBlock(file, start, stop, self.numbers)
        self.file = None
        return None


def _is_in_memory(folder: Path) -> bool:
    """Say whether a folder is held in memory, where a spill would use up what there is too little of."""
    import psutil

    mounts = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    return next((mounts[at] for at in (folder, *folder.parents) if at in mounts), "") in ("tmpfs", "ramfs")


class SpilledBlock(NamedTuple):
    """A `SpilledBlock` is the place of one block in the temporary file."""

    file: UnnamedFile
    start: int
    stop: int
    numbers: Mapping[str, int]
    """The block's arrays are named by these numbers of the columns."""

    def in_place_of(self, piece: Piece, kinds: Mapping[str, Kind]) -> Piece:
        """Return a piece that gives these columns from this block where it can."""
        assert isinstance(piece, TextPiece)
        return _SpilledPiece(piece, self, kinds)


@dataclass(frozen=True, eq=False)
class _SpilledPiece:
    """A `_SpilledPiece` takes its columns from the spill, if they are there as strings or as `kinds`."""

    piece: TextPiece
    kept: SpilledBlock
    kinds: Mapping[str, Kind]

    def parts(self, places: Sequence[int]) -> Iterator[Callable[[], Batch]]:
        yield partial(self._read, places)

    def _read(self, places: Sequence[int]) -> Batch:
        self.piece.content.require_unchanged()
        view = self.kept.file.view(self.kept.start, self.kept.stop)
        batch = pa.ipc.open_stream(pa.py_buffer(view)).read_next_batch()
        found: dict[int, Column | EncodedCells] = {}
        for place, (name, kind) in zip(places, self.kinds.items(), strict=True):
            number = self.kept.numbers[name]
            # Copies, since each mapping holds a file handle for as long as anything looks into it.
            if (at := batch.schema.get_field_index(f"{number} {kind}")) >= 0:
                found[place] = Column(kind, arrow.to_numpy(batch.column(at)).copy())
            elif (at := batch.schema.get_field_index(f"{number} strings")) >= 0:
                coded = batch.column(at)
                codes = arrow.to_numpy(coded.indices, -1).astype(np.int32)
                found[place] = EncodedCells(
                    arrow.take(coded.dictionary, np.arange(len(coded.dictionary))), codes
                )
        if not (rest := [place for place in places if place not in found]):
            return Batch([found[place] for place in places], len(batch))
        parsed = next(self.piece.parts(rest))()
        columns = {**found, **dict(zip(rest, parsed.columns, strict=True))}
        return Batch([columns[place] for place in places], parsed.n_rows)

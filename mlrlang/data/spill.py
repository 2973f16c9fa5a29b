"""This module keeps parsed blocks of a text file on disk, so that later passes need not parse them again.

They lie in one private temporary file, which the system removes however the process ends. It makes a job of
several passes over twice as quick, and does nothing else: what finds no room in it is read from the text.
"""

from __future__ import annotations

import mmap
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells.raw import EncodedCells
from mlrlang.data.column import Column, Kind
from mlrlang.data.formats.text.piece import TextPiece
from mlrlang.data.source import Batch, Piece

_SHARE = 0.25
"""The file takes at most this share of the disk's free space."""
_SPARE_BYTES = 1 << 30
"""So much is always left free."""


class Spill:
    """A `Spill` is the temporary file, which is written on one thread and then read on any."""

    def __init__(self, names: Sequence[str]) -> None:
        self.numbers = {name: number for number, name in enumerate(names)}
        self.file: IO[bytes] | None = None
        self.size = 0
        try:
            self.folder = Path(tempfile.gettempdir()).resolve()
            if not _is_in_memory(self.folder):
                self.file = tempfile.TemporaryFile(prefix="mlrlang-", buffering=0)  # noqa: SIM115
                weakref.finalize(self, self.file.close)
        except OSError:
            pass
        self.has_room = self.file is not None

    def packed(self, columns: Sequence[Column | EncodedCells]) -> pa.Buffer | None:
        """Serialise a block. Strings that hardly repeat are left out, as the file is as quick to read."""
        arrays = {}
        for number, held in enumerate(columns if self.has_room else ()):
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
        start, stop = self.size, self.size + len(block)
        try:
            free = shutil.disk_usage(self.folder).free if self.has_room else 0
            room = stop <= _SHARE * (free + start) and free - len(block) >= _SPARE_BYTES
            self.has_room = room and self.file is not None and self.file.write(block) == len(block)
        except OSError:
            self.has_room = False
        if not self.has_room:
            return None
        self.size = stop
        return SpilledBlock(self, start, stop)


def _is_in_memory(folder: Path) -> bool:
    """Say whether a folder is held in memory, where a spill would use up what there is too little of."""
    import psutil

    mounts = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    return next((mounts[at] for at in (folder, *folder.parents) if at in mounts), "") in ("tmpfs", "ramfs")


class SpilledBlock(NamedTuple):
    """A `SpilledBlock` is the place of one block in the temporary file."""

    spill: Spill
    start: int
    stop: int

    def in_place_of(self, piece: Piece, kinds: Mapping[str, Kind]) -> Piece:
        """Return a piece that gives these columns from this block where it can."""
        assert isinstance(piece, TextPiece)
        return _SpilledPiece(piece, self, kinds)

    def batch(self) -> pa.RecordBatch:
        """Map the block into memory. A position in the file would be shared by threads and forks."""
        assert self.spill.file
        lead = self.start % mmap.ALLOCATIONGRANULARITY
        size, offset = lead + self.stop - self.start, self.start - lead
        view = mmap.mmap(self.spill.file.fileno(), size, access=mmap.ACCESS_READ, offset=offset)
        return pa.ipc.open_stream(pa.py_buffer(view)[lead:]).read_next_batch()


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
        batch = self.kept.batch()
        found: dict[int, Column | EncodedCells] = {}
        for place, (name, kind) in zip(places, self.kinds.items(), strict=True):
            number = self.kept.spill.numbers[name]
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

"""This module makes the first pass, for every column's counts and, if they fit, its values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mlrlang.data.cells.counts import CellCounts
from mlrlang.data.cells.examine import examine
from mlrlang.data.cells.levels import DistinctStrings
from mlrlang.data.cells.raw import CellOptions, EncodedCells, dictionary_encoded
from mlrlang.data.column import Column, Kind
from mlrlang.data.passes import Engine
from mlrlang.data.remarks import refuse_bad_rows
from mlrlang.data.source import Batch, IrregularLines, Piece, ReadTask, TableSource, changed
from mlrlang.data.spill import Spill, SpilledBlock
from mlrlang.data.table import sliced

_SLACK = 1.1
"""Room is made for so many times the estimated rows."""


@dataclass(eq=False)
class ScannedPiece:
    """A `ScannedPiece` is a piece, with what the first pass learned of it."""

    piece: Piece
    places: Mapping[str, int]
    """This gives the position of each column in it."""
    file: str
    parts: list[range] = field(default_factory=list)
    """These are the table's rows in each of its parts."""
    spilled: SpilledBlock | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "spilled": None}

    def read_task(self, kinds: Mapping[str, Kind], aligned: Sequence[np.ndarray | None] = ()) -> ReadTask:
        """Make the task of reading some columns, each to be parsed as its kind.

        The job gets the batch, its rows' range, the file's name, and those rows of each aligned array.
        """
        piece = self.spilled.in_place_of(self.piece, kinds) if self.spilled else self.piece
        arguments = [(rows, self.file, *sliced(aligned, slice(rows.start, rows.stop))) for rows in self.parts]
        return ReadTask(piece, [self.places[name] for name in kinds], arguments)


def require_rows(batch: Batch, rows: range, file: str) -> None:
    """Raise an error unless a later pass finds as many rows as the first did."""
    if batch.n_rows != len(rows):
        raise changed(file)


class _Strings(NamedTuple):
    """`_Strings` are a block's distinct strings and their uses, with its cells if the table is to be held."""

    strings: pa.Array
    uses: np.ndarray
    cells: EncodedCells | None

    @classmethod
    def of(cls, cells: EncodedCells, holds: bool) -> _Strings:
        return cls(cells.dictionary, cells.uses(), cells if holds else None)


class FirstPass:
    """A `FirstPass` reads all the sources once, and keeps what it finds.

    It holds the rows, unless it is given `string_bytes`. Then it keeps only that much text for each column.
    """

    def __init__(
        self,
        sources: Sequence[TableSource],
        places: Sequence[Mapping[str, int]],
        engine: Engine,
        string_bytes: int | None,
    ) -> None:
        self.names, self.engine, self.holds = list(places[0]), engine, string_bytes is None
        self.sources = [source for source in sources for _ in source.pieces]
        self.pieces = [
            ScannedPiece(piece, where, source.path.name if source.path else "the DataFrame")
            for source, where in zip(sources, places, strict=True)
            for piece in source.pieces
        ]
        self.n_rows, self.string_bytes = 0, string_bytes
        self.counts = {name: CellCounts() for name in self.names}
        self.distinct: dict[str, DistinctStrings] = defaultdict(partial(DistinctStrings, string_bytes))
        self.irregular = {source: IrregularLines() for source in sources}
        self.encoded: dict[str, dict[int, EncodedCells]] = defaultdict(dict)
        """These are the parts that are held as encoded text, by their first row."""
        self.parsed: set[str] = set()
        """Some part of these columns was parsed at once, so not all their strings are known."""
        self._expected_rows = sum(source.n_rows for source in sources)
        self._values = np.empty((len(self.names), 0))

    def run(self, options: CellOptions, keep_text: Collection[str], skip_bad_rows: bool) -> None:
        """Make the pass. The columns in `keep_text` are known to be text, whatever they look like."""
        spill = None
        if not (self.holds or self.engine.dask) and all(source.separator for source in self.irregular):
            spill = Spill(self.names)
        as_text = [name in keep_text for name in self.names]
        job = partial(_examine_batch, options=options, keep_text=as_text, holds=self.holds, spill=spill)
        tasks = [ReadTask(each.piece, [each.places[name] for name in self.names]) for each in self.pieces]
        lines = {source: source.lines_before for source in self.irregular}
        for source, irregular in self.irregular.items():
            irregular.add(source.irregular, 0)
        for position, (batch, columns, packed) in self.engine.run("Reading", job, tasks):
            piece, source = self.pieces[position], self.sources[position]
            rows = range(self.n_rows, self.n_rows + batch.n_rows)
            if batch.irregular:
                self.irregular[source].add(batch.irregular, lines[source])
                refuse_bad_rows(source, self.irregular[source], skip_bad_rows)
            lines[source] += batch.n_lines
            piece.parts.append(rows)
            if spill and packed:
                piece.spilled = spill.keep(packed)
            for place, (name, (counts, kept)) in enumerate(zip(self.names, columns, strict=True)):
                if position == 0 and len(piece.parts) == 1:
                    self.counts[name] = counts
                else:
                    self.counts[name].add(counts)
                if isinstance(kept, _Strings):
                    self._add_strings(name, rows, kept)
                    continue
                self.parsed.add(name)
                if kept:
                    self._room(rows.stop)[place, rows.start : rows.stop] = kept.values
            self.n_rows = rows.stop

    def values(self) -> dict[str, np.ndarray]:
        """Return each column's numbers, with room left for the parts that are held as text."""
        return dict(zip(self.names, self._room(self.n_rows)[:, : self.n_rows], strict=True))

    def read_as_text(self, names: Sequence[str]) -> None:
        """Read these columns again, for the strings of the parts that were parsed at once."""
        self.distinct.update({name: DistinctStrings(self.string_bytes) for name in names})
        tasks = [piece.read_task(dict.fromkeys(names, "factor")) for piece in self.pieces]
        for _, (rows, columns) in self.engine.run("Reading text", partial(_strings, holds=self.holds), tasks):
            for name, found in zip(names, columns, strict=True):
                self._add_strings(name, rows, found)

    def _add_strings(self, name: str, rows: range, found: _Strings) -> None:
        self.distinct[name].add(found.strings, found.uses)
        if found.cells and rows:
            self.encoded[name][rows.start] = found.cells

    def _room(self, n_rows: int) -> np.ndarray:
        """Return the array for all the columns, grown to hold so many rows. Unwritten parts cost nothing."""
        if n_rows > self._values.shape[1]:
            size = max(n_rows, int(self._expected_rows * _SLACK), self._values.shape[1] * 3 // 2)
            grown = np.empty((len(self.names), size))
            kept = min(self.n_rows, self._values.shape[1])
            for place, name in enumerate(self.names):
                if kept and name in self.parsed:
                    grown[place, :kept] = self._values[place, :kept]
            self._values = grown
        return self._values


def _examine_batch(
    batch: Batch, options: CellOptions, keep_text: Sequence[bool], holds: bool, spill: Spill | None
) -> tuple[Batch, list[tuple[CellCounts, Column | _Strings | None]], pa.Buffer | None]:
    """Return a batch without its cells, each column's counts with what is kept of it, and its spill."""
    examined = [examine(raw, options, text) for raw, text in zip(batch.columns, keep_text, strict=True)]

    def kept(cells: Column | EncodedCells) -> Column | _Strings | None:
        if isinstance(cells, EncodedCells):
            return _Strings.of(cells, holds)
        return cells if holds else None

    return (
        Batch((), batch.n_rows, batch.n_lines, batch.irregular),
        [(counts, kept(cells)) for counts, cells in examined],
        spill.packed([cells for _, cells in examined]) if spill else None,
    )


def _strings(batch: Batch, rows: range, file: str, holds: bool) -> tuple[range, list[_Strings]]:
    """Return a batch's rows, and the distinct strings of each of its columns."""
    require_rows(batch, rows, file)
    return rows, [_Strings.of(dictionary_encoded(raw), holds) for raw in batch.columns]


def all_strings(pieces: Sequence[ScannedPiece], engine: Engine, name: str) -> pa.Array:
    """Gather a column's distinct strings in a pass of its own."""
    return distinct_strings(pieces, engine, name, 1 << 62).strings()


def distinct_strings(
    pieces: Sequence[ScannedPiece], engine: Engine, name: str, most_bytes: int
) -> DistinctStrings:
    """Gather a column's distinct strings, in a pass that ends early if they take over `most_bytes`."""
    distinct = DistinctStrings(most_bytes)
    tasks = [piece.read_task({name: "factor"}) for piece in pieces]
    for _, (_, [found]) in engine.run(f"Reading the levels of {name}", partial(_strings, holds=False), tasks):
        distinct.add(found.strings, found.uses)
        if distinct.overflowed:
            break
    return distinct

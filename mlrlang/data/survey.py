"""The first pass: evidence on every column, the place of every piece, and, if they fit, the values."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from mlrlang.data.cells.evidence import Evidence, examine_all
from mlrlang.data.cells.levels import Vocabulary
from mlrlang.data.cells.raw import Rules, Words, as_words
from mlrlang.data.column import Kind
from mlrlang.data.passes import Engine, Errand
from mlrlang.data.remarks import refuse_bad_rows
from mlrlang.data.source import Batch, Oddities, Piece, Source, changed

if TYPE_CHECKING:
    from mlrlang.data.spill import Kept, Spill

_SLACK = 1.1


@dataclass(eq=False)
class Stretch:
    """A piece, and what the first pass learned of it."""

    piece: Piece
    places: Mapping[str, int]
    """Where it has each column."""
    name: str
    parts: list[range] = field(default_factory=list)
    """The table's rows in each of its parts."""
    regular: bool = True
    kept: Kept | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "kept": None}

    def errand(self, kinds: Mapping[str, Kind], aligned: Sequence[np.ndarray | None] = ()) -> Errand:
        """For some columns, each to be read as its kind.

        The job gets the batch, its rows' range, the file's name, and those rows of each aligned array.
        """
        piece = self.kept.in_place_of(self.piece, kinds) if self.kept else self.piece
        slices = [[a if a is None else a[rows.start : rows.stop] for a in aligned] for rows in self.parts]
        arguments = [(rows, self.name, *rest) for rows, rest in zip(self.parts, slices, strict=True)]
        return Errand(piece, [self.places[name] for name in kinds], self.regular, arguments)


def require_rows(batch: Batch, rows: range, name: str) -> None:
    if batch.n_rows != len(rows):
        raise changed(name)


class Survey:
    """With `word_bytes` it keeps no values, and only so many bytes of each column's words."""

    def __init__(
        self,
        sources: Sequence[Source],
        places: Sequence[Mapping[str, int]],
        engine: Engine,
        word_bytes: int | None,
    ) -> None:
        self.names, self.engine, self.holds = list(places[0]), engine, word_bytes is None
        self.sources = [source for source in sources for _ in source.pieces]
        self.stretches = [
            Stretch(piece, where, source.path.name if source.path else "the DataFrame")
            for source, where in zip(sources, places, strict=True)
            for piece in source.pieces
        ]
        self.n_rows, self.word_bytes = 0, word_bytes
        self.evidence = {name: Evidence() for name in self.names}
        self.vocabularies = {name: Vocabulary(word_bytes) for name in self.names}
        self.oddities = {source: Oddities() for source in sources}
        self.words: dict[str, dict[int, Words]] = {name: {} for name in self.names}
        """The parts that are held as words, by their first row."""
        self.wordless: dict[str, set[int]] = {name: set() for name in self.names}
        """The stretches in which a column came as numbers, so that its words are not known."""
        self._expected = sum(source.n_rows for source in sources)
        self._values = np.empty((len(self.names), 0))

    def run(self, rules: Rules, as_text: Collection[str], skip_bad_rows: bool) -> None:
        spill = None
        if not (self.holds or self.engine.dask) and all(source.separator for source in self.oddities):
            from mlrlang.data.spill import Spill

            spill = Spill(self.names)
        texts = [name in as_text for name in self.names]
        job = partial(_examined, rules=rules, as_text=texts, holds=self.holds, spill=spill)
        errands = [Errand(s.piece, [s.places[name] for name in self.names]) for s in self.stretches]
        lines = {source: source.lines_before for source in self.oddities}
        for source, oddities in self.oddities.items():
            oddities.add(source.oddities, 0)
        for position, (batch, columns, block) in self.engine.run("Reading", job, errands):
            stretch, source = self.stretches[position], self.sources[position]
            rows = range(self.n_rows, self.n_rows + batch.n_rows)
            if batch.oddities:
                stretch.regular = False
                self.oddities[source].add(batch.oddities, lines[source])
                refuse_bad_rows(source, self.oddities[source], skip_bad_rows)
            lines[source] += batch.n_lines
            stretch.parts.append(rows)
            if spill and block:
                stretch.kept = spill.keep(block)
            for place, (name, (evidence, held)) in enumerate(zip(self.names, columns, strict=True)):
                self.evidence[name].add(evidence, rows.start)
                if isinstance(held, Words):
                    self.vocabularies[name].add(held.words)
                    if self.holds and rows:
                        self.words[name][rows.start] = held
                    continue
                self.wordless[name].add(position)
                if held:
                    self._room(rows.stop)[place, rows.start : rows.stop] = held.values
            self.n_rows = rows.stop

    def values(self) -> dict[str, np.ndarray]:
        """Each column's numbers, with room left for the parts that are held as words."""
        return dict(zip(self.names, self._room(self.n_rows)[:, : self.n_rows], strict=True))

    def fetch_words(self, names: Sequence[str]) -> None:
        """Read as words the parts of these columns that came as numbers.

        A kind may be judged from the first words, so each vocabulary is made anew, in the order of the rows.
        """
        wordless = set().union(*(self.wordless[name] for name in names))
        positions = sorted(wordless) if self.holds else range(len(self.stretches))
        self.vocabularies.update({name: Vocabulary(self.word_bytes) for name in names})
        errands = [self.stretches[position].errand(dict.fromkeys(names, "factor")) for position in positions]
        job = partial(_words, holds=self.holds)
        for _, (rows, columns) in self.engine.run("Reading text", job, errands):
            for name, words in zip(names, columns, strict=True):
                if not self.holds:
                    self.vocabularies[name].add(words.words)
                elif rows:
                    self.words[name].setdefault(rows.start, words)
        for name in names:
            for _, words in sorted(self.words[name].items()):
                self.vocabularies[name].add(words.words)

    def _room(self, n_rows: int) -> np.ndarray:
        """One array for all columns: the system lends it in large pages, and only those that get written."""
        if n_rows > self._values.shape[1]:
            alone = len(self.stretches) == 1 and self.stretches[0].piece.n_parts == 1
            size = n_rows if alone else max(int(self._expected * _SLACK), n_rows * 3 // 2)
            grown = np.empty((len(self.names), size))
            kept = min(self.n_rows, self._values.shape[1])
            for place, name in enumerate(self.names):
                if kept and self.wordless[name]:
                    grown[place, :kept] = self._values[place, :kept]
            self._values = grown
        return self._values


def _examined(
    batch: Batch, rules: Rules, as_text: Sequence[bool], holds: bool, spill: Spill | None
) -> tuple[Batch, list[Any], pa.Buffer | None]:
    columns: list[Any] = examine_all(batch.columns, rules, as_text)
    block = spill.packed([held for _, held in columns]) if spill else None
    if not holds:
        columns = [(evidence, _bare(held) if isinstance(held, Words) else None) for evidence, held in columns]
    return Batch((), batch.n_rows, batch.n_lines, batch.oddities), columns, block


def _words(batch: Batch, rows: range, name: str, holds: bool) -> tuple[range, list[Words]]:
    require_rows(batch, rows, name)
    return rows, [words if holds else _bare(words) for words in map(as_words, batch.columns)]


def _bare(words: Words) -> Words:
    return Words(words.words, np.empty(0, np.int32))


def all_words(stretches: Sequence[Stretch], engine: Engine, name: str) -> pa.Array:
    """A column's distinct words, from a pass of its own."""
    return vocabulary_of(stretches, engine, name, 1 << 62).words()


def vocabulary_of(stretches: Sequence[Stretch], engine: Engine, name: str, most_bytes: int) -> Vocabulary:
    """The pass ends early if it overflows."""
    vocabulary = Vocabulary(most_bytes)
    errands = [stretch.errand({name: "factor"}) for stretch in stretches]
    parts: Iterator[Any] = engine.run(f"Reading the levels of {name}", partial(_words, holds=False), errands)
    for _, (_, (words,)) in parts:
        vocabulary.add(words.words)
        if vocabulary.overflowed:
            break
    return vocabulary

"""This module has the table that stays in its files, and is read again on each pass."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mlrlang.data.cells.parser import ColumnParser
from mlrlang.data.column import Field
from mlrlang.data.first_pass import ScannedPiece, distinct_strings, require_rows
from mlrlang.data.passes import Engine
from mlrlang.data.source import Batch
from mlrlang.data.table import BLOCK_ROWS, Block, Table, sliced
from mlrlang.parallel import Answer

_MOST_LEVEL_BYTES = 8 << 20
"""This is about half a million codes. Sorting and counting them takes twenty times as much."""


class BlockTable(Table):
    """A `BlockTable` reads and parses the pieces of its files on every pass."""

    in_memory = False

    def __init__(
        self,
        pieces: Sequence[ScannedPiece],
        engine: Engine,
        parsers: Mapping[str, ColumnParser],
        fields: Mapping[str, Field],
        reading: Mapping[str, Any],
    ) -> None:
        self.pieces = [piece for piece in pieces if any(piece.parts)]
        self.engine, self.parsers = engine, parsers
        self.fields, self.reading = fields, reading
        self.n_rows = sum(len(rows) for piece in pieces for rows in piece.parts)

    def sample(self, names: Sequence[str]) -> Block:
        """Return a block of no rows. Finding a column's levels may take a pass."""
        return Block({name: self.parsers[name].empty() for name in names}, np.arange(0))

    def for_copying(self, names: Collection[str]) -> Table:
        """Let millions of codes pass through without all being held at once."""
        parsers = {
            name: replace(parser, by_block=True) if name in names and parser.unbounded else parser
            for name, parser in self.parsers.items()
        }
        return BlockTable(self.pieces, self.engine, parsers, self.fields, self.reading)

    def has_countless_levels(self, name: str) -> bool:
        """Tell whether a column's levels are too many to count, in a pass that stops once they are."""
        if not (self.parsers[name].coded and self.parsers[name].unbounded):
            return False
        return distinct_strings(self.pieces, self.engine, name, _MOST_LEVEL_BYTES).overflowed

    def map(
        self,
        task: Callable[..., Answer],
        names: Sequence[str],
        *aligned: np.ndarray | None,
        block_rows: int = BLOCK_ROWS,
    ) -> Iterator[Answer]:
        """Run a task on each block, as it is read."""
        names = list(dict.fromkeys(names))
        empty = self.sample(names)  # Settles the levels before other threads or processes need them.
        if not self.n_rows:
            return iter([task(empty, *aligned)])
        job = partial(_answers, task, {name: self.parsers[name] for name in names}, block_rows)
        kinds = {name: self.parsers[name].kind for name in names}
        tasks = [piece.read_task(kinds, aligned) for piece in self.pieces]
        return (answer for _, answers in self.engine.run("Reading blocks", job, tasks) for answer in answers)


def _answers(
    task: Callable[..., Answer],
    parsers: Mapping[str, ColumnParser],
    block_rows: int,
    batch: Batch,
    rows: range,
    file: str,
    *aligned: np.ndarray | None,
) -> list[Answer]:
    """Parse a batch, and return the task's answer for each block of it."""
    require_rows(batch, rows, file)
    columns = {
        name: parser.parse(raw) for (name, parser), raw in zip(parsers.items(), batch.columns, strict=True)
    }
    whole = Block(columns, np.arange(rows.start, rows.stop))
    cuts = (slice(start, start + block_rows) for start in range(0, len(rows), block_rows))
    return [task(whole.take(cut), *sliced(aligned, cut)) for cut in cuts]

"""This module defines a table as something that can run a task on each block of its rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlrlang.data.column import Column, Field
from mlrlang.parallel import Answer, ordered_map

BLOCK_ROWS = 32_768


@dataclass(frozen=True, eq=False)
class Block:
    """A `Block` holds some rows of some columns. `rows` holds their positions as loaded, from 0."""

    columns: Mapping[str, Column]
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Any) -> Block:
        """Return the rows that a slice, a mask or an array of positions picks."""
        return Block({name: column.take(rows) for name, column in self.columns.items()}, self.rows[rows])


def sliced(aligned: Sequence[np.ndarray | None], rows: slice) -> list[np.ndarray | None]:
    """Return these rows of each array, and None for each None."""
    return [None if array is None else array[rows] for array in aligned]


class Table(ABC):
    """A `Table` holds rows as they were loaded, and never changes."""

    fields: Mapping[str, Field]
    n_rows: int
    in_memory: bool
    reading: Mapping[str, Any]
    """This is plain JSON of the options and decisions with which to read another file in the same way."""

    @abstractmethod
    def sample(self, names: Sequence[str]) -> Block:
        """Return a block of no rows, which shows each column's kind and levels."""

    @abstractmethod
    def map(
        self,
        task: Callable[..., Answer],
        names: Sequence[str],
        *aligned: np.ndarray | None,
        block_rows: int = BLOCK_ROWS,
    ) -> Iterator[Answer]:
        """Yield `task(block, *slices)` for each block of at most `block_rows` rows, in order, at least once.

        Each `aligned` array has an entry for every row of the table, and the task gets the block's slice of
        it. Tasks run on other threads or machines, so they return what they find and change nothing.
        """

    def for_copying(self, names: Collection[str]) -> Table:
        """Return the table for a pass that only copies these columns, whose levels may differ by block."""
        return self

    def has_countless_levels(self, name: str) -> bool:
        """Say whether gathering a column's levels would take more memory than this table is meant to."""
        return False


class MemoryTable(Table):
    """A `MemoryTable` holds its columns as arrays in memory."""

    in_memory = True

    def __init__(
        self,
        columns: Mapping[str, Column],
        fields: Mapping[str, Field],
        n_rows: int,
        reading: Mapping[str, Any] | None = None,
    ) -> None:
        self.columns = columns
        self.fields = fields
        self.n_rows = n_rows
        self.reading = reading or {}

    def sample(self, names: Sequence[str]) -> Block:
        """Return a block of no rows."""
        return self.take(names, slice(0))

    def take(self, names: Sequence[str], rows: slice | np.ndarray) -> Block:
        """Return a run of rows, or those at some positions."""
        positions = np.arange(*rows.indices(self.n_rows)) if isinstance(rows, slice) else rows
        return Block({name: self.columns[name].take(rows) for name in names}, positions)

    def map(
        self,
        task: Callable[..., Answer],
        names: Sequence[str],
        *aligned: np.ndarray | None,
        block_rows: int = BLOCK_ROWS,
    ) -> Iterator[Answer]:
        """Run a task on each block, on threads."""
        if self.n_rows <= block_rows:
            whole = Block({name: self.columns[name] for name in names}, np.arange(self.n_rows))
            return iter([task(whole, *aligned)])

        def run(start: int) -> Answer:
            rows = slice(start, start + block_rows)
            return task(self.take(names, rows), *sliced(aligned, rows))

        return ordered_map(run, range(0, self.n_rows, block_rows))

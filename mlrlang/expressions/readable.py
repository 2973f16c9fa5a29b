"""This module names what learning and indexing need of some rows.

`Rows` has all of it, but is built on those two, which therefore cannot import it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np

from mlrlang.data.column import Field
from mlrlang.data.table import Block, Table
from mlrlang.parallel import Answer

LONG_BLOCK_ROWS = 131_072
"""A pass that does little with each row takes blocks of so many, to spread the cost of starting one."""


class Readable(Protocol):
    """`Readable` rows are some rows of a table, whose columns can be read a block at a time."""

    @property
    def table(self) -> Table:
        """Return the table as loaded."""

    @property
    def fields(self) -> Mapping[str, Field]:
        """Return the columns, including the derived ones."""

    @property
    def mask(self) -> np.ndarray | None:
        """Mark which of the table's rows these are, or return None for all."""

    def positions(self) -> np.ndarray:
        """Return the positions of these rows as loaded."""

    def map(
        self, task: Callable[..., Answer], columns: Sequence[str], *, block_rows: int = ...
    ) -> Iterator[Answer]:
        """Yield the task's answer for each block of some columns."""

    def gather(self, columns: Sequence[str]) -> Block:
        """Return some columns of these rows, as one block in memory."""

    def sample(self, columns: Sequence[str]) -> Block:
        """Return a block of no rows, which still shows each column's kind and levels."""


def as_loaded(
    rows: Readable, task: Callable[[Block], np.ndarray], columns: Sequence[str], others: np.generic
) -> np.ndarray:
    """Gather a task's value for each of some rows, among all the rows as loaded. The rest get `others`."""
    values = np.full(rows.table.n_rows, others)
    for positions, found in rows.map(
        lambda block: (block.rows, task(block)), columns, block_rows=LONG_BLOCK_ROWS
    ):
        values[positions] = found
    return values

"""This module reads some rows of a table, with the columns that were derived from it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mlrlang import limits
from mlrlang.data.column import Column, Field
from mlrlang.data.table import BLOCK_ROWS, Block, MemoryTable, Table
from mlrlang.errors import MlrError
from mlrlang.expressions.catalog import HOSTED
from mlrlang.expressions.checkpoint import Checkpoint
from mlrlang.expressions.index import Index
from mlrlang.expressions.steps import Step, columns_read, derive, learned_sources, plan
from mlrlang.expressions.values import factor_of
from mlrlang.parallel import Answer
from mlrlang.syntax.nodes import Name, Node


@dataclass(frozen=True, eq=False)
class Rows:
    """`Rows` are those of `table` where `mask` is true, or all of them, showing the columns `fields`."""

    table: Table
    fields: Mapping[str, Field]
    steps: tuple[Step, ...] = ()
    mask: np.ndarray | None = None
    index: Index[Rows] | None = None
    """It is the index of the dataset which they are rows of."""
    checkpoint: Checkpoint = field(default_factory=Checkpoint, repr=False)

    def _plan(self, columns: Sequence[str]) -> tuple[tuple[Step, ...], tuple[str, ...]]:
        return plan(self.checkpoint.shortened(self.table, self.steps), columns)

    @cached_property
    def n_rows(self) -> int:
        """Count these rows."""
        return self.table.n_rows if self.mask is None else int(np.count_nonzero(self.mask))

    def map(
        self,
        task: Callable[..., Answer],
        columns: Sequence[str],
        *aligned: np.ndarray | None,
        block_rows: int = BLOCK_ROWS,
    ) -> Iterator[Answer]:
        """Yield the task's answer for each block of these rows, which may be empty.

        The task also gets the block's part of each `aligned` array, which covers all the rows as loaded.
        """
        steps, sources = self._plan(columns)

        def run(block: Block, mask: np.ndarray | None, *slices: np.ndarray | None) -> Answer:
            if mask is not None and not mask.all():
                chosen = np.flatnonzero(mask)
                block = block.take(chosen)
                slices = tuple(array if array is None else array[chosen] for array in slices)
            return task(derive(block, steps, columns) if steps else block, *slices)

        if HOSTED.get():  # A host's function is promised whole columns.
            block_rows = max(self.table.n_rows, 1)
        return self.table.map(run, sources, self.mask, *aligned, block_rows=block_rows)

    def for_copying(self, copied: Sequence[str], used: Sequence[str] = ()) -> Rows:
        """Prepare for a pass that computes with the columns `used`, and only takes the cells of those
        `copied`.
        """
        steps, sources = plan(self.steps, copied)
        needed = set(plan(self.steps, used)[1])
        for at, step in enumerate(steps):
            if not isinstance(step.expression, Name):
                needed.update(plan(steps[:at], step.inputs)[1])
        return replace(self, table=self.table.for_copying(set(sources) - needed))

    def has_countless_levels(self, name: str) -> bool:
        """Say whether a column has more levels than a table that is read in blocks should gather."""
        coded = self.fields[name].kind in ("factor", "mixed")
        return coded and any(map(self.table.has_countless_levels, plan(self.steps, [name])[1]))

    def learned_sources(self, expressions: Sequence[Node]) -> set[str]:
        """Return the loaded columns from which some expressions, or the steps behind them, learn a figure."""
        steps = plan(self.steps, columns_read(expressions))[0]
        sources = {name for node in expressions for name in learned_sources(self.steps, node)}
        for at, step in enumerate(steps):
            sources |= learned_sources(steps[:at], step.expression)
        return sources

    def after(self, steps: Iterable[Step]) -> Rows:
        """Return these rows with further steps taken. The columns that they show stay the same."""
        return replace(self, steps=(*self.steps, *steps))

    def only(self, mask: np.ndarray) -> Rows:
        """Keep those of these rows where a mask over all rows as loaded is true."""
        return replace(self, mask=mask if self.mask is None else self.mask & mask)

    def without(self, positions: Iterable[np.ndarray]) -> Rows:
        """Leave out the rows at some arrays of positions as loaded."""
        mask = None
        for dropped in filter(len, positions):
            if mask is None:
                mask = self.full_mask()
            mask[dropped] = False
        return self if mask is None else replace(self, mask=mask)

    def full_mask(self) -> np.ndarray:
        """Return a new mask of these rows over all the rows as loaded, even where they are all of them."""
        return np.ones(self.table.n_rows, bool) if self.mask is None else self.mask.copy()

    def mask_of(self, positions: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return a mask over all the rows as loaded, which is true at some positions."""
        mask = np.zeros(self.table.n_rows, bool)
        mask[positions] = True
        return mask

    def positions(self) -> np.ndarray:
        """Return where these rows stand among the rows as loaded, from 0."""
        return np.arange(self.table.n_rows) if self.mask is None else np.flatnonzero(self.mask)

    def gather(self, columns: Sequence[str], most: int | None = None) -> Block:
        """Return these rows, or the first `most` of them, as one block in memory."""
        if isinstance(self.table, MemoryTable):
            steps, sources = self._plan(columns)
            chosen = slice(most) if self.mask is None else np.flatnonzero(self.mask)[:most]
            return derive(self.table.take(sources, chosen), steps, columns)
        blocks, count = [], 0
        for block in self.map(lambda block: block.take(slice(most)), columns):
            blocks.append(block if most is None else block.take(slice(most - count)))
            count += len(blocks[-1])
            if most is not None and count >= most:
                break
        if len(blocks) == 1:
            return blocks[0]
        joined = {name: _joined([block.columns[name] for block in blocks]) for name in columns}
        return Block(joined, np.concatenate([block.rows for block in blocks]))

    def sample(self, columns: Sequence[str]) -> Block:
        """Return a block of no rows, which still shows each column's kind and levels."""
        steps, sources = self._plan(columns)
        return derive(self.table.sample(sources), steps, columns) if steps else self.table.sample(sources)

    def has_room(self, per_row: int = 4) -> bool:
        """Say whether there is room to hold so many numbers for each row, such as its prediction and time."""
        return self.table.in_memory or self.table.n_rows * per_row <= limits.HELD_NUMBERS

    def require_in_memory(self, command: str) -> None:
        """Refuse a command that cannot work on a table that is read in blocks."""
        if not self.table.in_memory:
            message = f"{command} needs all the rows at once, and this table is read in blocks"
            raise MlrError(
                "needs-memory", message, 'load it with more memory, as in memory="8GB", or load a part'
            )


def _joined(parts: Sequence[Column]) -> Column:
    """Join the parts of one column that came from successive blocks."""
    if all(part.levels is parts[0].levels or part.levels == parts[0].levels for part in parts):
        written = parts[0].written and _joined([part.as_written() for part in parts])
        return replace(parts[0], values=np.concatenate([part.values for part in parts]), written=written)
    # Rows for copying have levels by block.
    return factor_of(np.concatenate([part.cells() for part in parts]).tolist())

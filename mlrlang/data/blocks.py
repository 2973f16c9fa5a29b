"""A table that stays in its files, and is read again on each pass."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mlrlang.data.cells.plan import Plan
from mlrlang.data.column import Field
from mlrlang.data.passes import Engine
from mlrlang.data.source import Batch
from mlrlang.data.survey import Stretch, require_rows, vocabulary_of
from mlrlang.data.table import BLOCK_ROWS, Block, Table
from mlrlang.parallel import Answer

_MOST_LEVEL_BYTES = 8 << 20
"""About half a million codes. Sorting and counting them takes twenty times as much."""


class BlockTable(Table):
    in_memory = False

    def __init__(
        self,
        stretches: Sequence[Stretch],
        engine: Engine,
        plans: Mapping[str, Plan],
        fields: Mapping[str, Field],
        reading: Mapping[str, Any],
    ) -> None:
        self.stretches = [stretch for stretch in stretches if any(stretch.parts)]
        self.engine, self.plans = engine, plans
        self.fields, self.reading = fields, reading
        self.n_rows = sum(len(rows) for stretch in stretches for rows in stretch.parts)

    def sample(self, names: Sequence[str]) -> Block:
        return Block({name: self.plans[name].empty() for name in names}, np.arange(0))

    def for_copying(self, names: Collection[str]) -> Table:
        """Millions of codes can then pass through without all being held at once."""
        plans = {
            name: replace(plan, by_block=True) if name in names and plan.unbounded else plan
            for name, plan in self.plans.items()
        }
        return BlockTable(self.stretches, self.engine, plans, self.fields, self.reading)

    def has_countless_levels(self, name: str) -> bool:
        if not (self.plans[name].coded and self.plans[name].unbounded):
            return False
        return vocabulary_of(self.stretches, self.engine, name, _MOST_LEVEL_BYTES).overflowed

    def map(
        self,
        task: Callable[..., Answer],
        names: Sequence[str],
        *aligned: np.ndarray | None,
        block_rows: int = BLOCK_ROWS,
    ) -> Iterator[Answer]:
        names = list(dict.fromkeys(names))
        empty = self.sample(names)  # Settles the levels before other threads or processes need them.
        if not self.n_rows:
            return iter([task(empty, *aligned)])
        job = partial(_answers, task, {name: self.plans[name] for name in names}, block_rows)
        kinds = {name: self.plans[name].kind for name in names}
        errands = [stretch.errand(kinds, aligned) for stretch in self.stretches]
        return (
            answer for _, answers in self.engine.run("Reading blocks", job, errands) for answer in answers
        )


def _answers(
    task: Callable[..., Answer],
    plans: Mapping[str, Plan],
    block_rows: int,
    batch: Batch,
    rows: range,
    file: str,
    *aligned: np.ndarray | None,
) -> list[Answer]:
    require_rows(batch, rows, file)
    columns = {name: plan.read(raw) for (name, plan), raw in zip(plans.items(), batch.columns, strict=True)}
    whole = Block(columns, np.arange(rows.start, rows.stop))
    cuts = (slice(start, start + block_rows) for start in range(0, len(rows), block_rows))
    return [
        task(whole.take(cut), *(array if array is None else array[cut] for array in aligned)) for cut in cuts
    ]

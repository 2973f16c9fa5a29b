"""This module makes many passes over one design, and holds its blocks if they are small enough."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.parallel import Answer, ordered_map
from mlrlang.stats.matrix import Matrix

_HELD_CELLS = 30_000_000
"""A design of up to this many numbers is held, since making its columns is most of the cost of a pass."""


def repeated_scan(
    design: Design, prepare: Callable[[Block, Matrix, np.ndarray | None], Any], also: Sequence[str] = ()
) -> Callable[..., Iterator[Any]]:
    """Return `scan(task, *aligned)`, which yields `task(prepared, *slices)` for each block of a design.

    `prepare` makes what the tasks need of a block, its [X y] and its weights. The rest is as in `Design.map`.
    """

    def read_again(task: Callable[..., Answer], *aligned: np.ndarray) -> Iterator[Answer]:
        return design.map(
            lambda block, matrix, weights, *slices: task(prepare(block, matrix, weights), *slices),
            *aligned,
            also=also,
        )

    if not design.rows.table.in_memory or design.rows.n_rows * design.spec.width > _HELD_CELLS:
        return read_again
    held = list(design.map(lambda block, *rest: (prepare(block, *rest), block.rows), also=also))

    def from_memory(task: Callable[..., Answer], *aligned: np.ndarray) -> Iterator[Answer]:
        return ordered_map(lambda block: task(block[0], *(array[block[1]] for array in aligned)), held)

    return from_memory

"""This module makes many passes over one design, and holds its blocks if they are small enough."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.stats.matrix import Matrix

_HELD_CELLS = 30_000_000
"""A design of up to this many numbers is held between passes."""


def repeated_scan(
    design: Design, prepare: Callable[[Block, Matrix, np.ndarray | None], Any], also: Sequence[str] = ()
) -> Callable[..., Iterator[Any]]:
    """Return `scan(task, *aligned)`, which yields `task(prepared, *slices)` for each block of a design.

    `prepare` makes what the tasks need of a block, its [X y] and its weights. The rest is as in `Design.map`.
    """
    read = design.read
    hold = design.rows.table.in_memory and design.rows.n_rows * design.spec.width <= _HELD_CELLS
    return design.repeated(lambda block: prepare(block, *read(block)), hold, also)

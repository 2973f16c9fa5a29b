"""This module puts rows into groups by a key: a column or a call, or several crossed with `:` or `^`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlrlang.expressions import names
from mlrlang.expressions.learn import learn
from mlrlang.expressions.readable import Readable, as_loaded
from mlrlang.syntax.keys import as_factor, crossed, parts, several
from mlrlang.syntax.nodes import Node

__all__ = ["Grouping", "as_factor", "crossed", "grouping", "parts", "several"]


@dataclass(frozen=True, eq=False)
class Grouping:
    """A `Grouping` holds the groups that a key makes of some rows."""

    codes: np.ndarray
    """It holds each row's place in `levels`, or -1 where the key is missing or the row is left out."""
    levels: Sequence[str]
    """These are the groups that occur, in the order that their values sort."""


def grouping(rows: Readable, key: Node) -> Grouping:
    """Find the group of each of the rows under a resolved key."""
    factor = as_factor(key)
    evaluator, columns = learn([factor], rows), names.inputs([factor], rows.fields)
    levels = evaluator.column(factor, rows.sample(columns)).levels
    codes = as_loaded(rows, lambda block: evaluator.column(factor, block).values, columns, np.int32(-1))
    occurs = np.zeros(len(levels) + 1, bool)
    occurs[codes] = True
    present = np.flatnonzero(occurs[:-1])
    if len(present) == len(levels):
        return Grouping(codes, levels)
    renumbered = np.full(len(levels) + 1, -1, np.int32)
    renumbered[present] = np.arange(len(present))
    return Grouping(renumbered[codes], tuple(levels[at] for at in present.tolist()))

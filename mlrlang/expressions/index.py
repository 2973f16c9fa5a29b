"""This module holds a table's index, which says what groups and time its rows have."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from mlrlang.data.table import Block
from mlrlang.expressions import keys
from mlrlang.expressions.order import TIME, RowOrder, group_column
from mlrlang.expressions.readable import LONG_BLOCK_ROWS, Readable, as_loaded
from mlrlang.expressions.timeline import Timeline, ranks_among
from mlrlang.syntax.nodes import Node

Indexed = TypeVar("Indexed", bound=Readable)


@dataclass(frozen=True, eq=False)
class Index(Generic[Indexed]):
    """An `Index` holds a table's group and time.

    It is false if it has neither, and rows are in file order.
    """

    rows: Indexed
    """These are all the table's rows, held-out ones included. Their steps derive its hidden `columns`."""
    group: Node | None = None
    """It is a key, in the names that the table's columns now have."""
    time: Node | None = None
    order: np.ndarray | None = None
    """After a `sort`, it holds the positions of all the rows as loaded, in their new order."""

    def __bool__(self) -> bool:
        return self.group is not None or self.time is not None

    @property
    def columns(self) -> tuple[str, ...]:
        """Return the names of the hidden columns that hold the parts of its key, and its time."""
        groups = [group_column(at) for at in range(len(keys.parts(self.group)))] if self.group else []
        return (*groups, TIME) if self.time else tuple(groups)

    @cached_property
    def groups(self) -> keys.Grouping | None:
        """Return the group of each row as loaded."""
        return keys.grouping(self.rows, self.group) if self.group else None

    @cached_property
    def timeline(self) -> Timeline | None:
        """Return the place in time of each row as loaded."""
        return timeline_of(self.rows, TIME) if self.time else None

    @cached_property
    def row_order(self) -> RowOrder:
        """Return the order in which lags read the rows."""
        groups = self.groups.codes if self.groups else None
        return RowOrder.of(self.rows.table.n_rows, self.as_sorted(self.rows), groups, self.timeline)

    def as_sorted(self, rows: Readable) -> np.ndarray:
        """Return the positions of some of the rows, in the order of the last `sort`, or else of the file."""
        if self.order is None:
            return rows.positions()
        return self.order if rows.mask is None else self.order[rows.mask[self.order]]

    def ordered(self, rows: Readable) -> np.ndarray:
        """Return the positions of some of the rows, by group and then by time. Missing times come first."""
        positions = self.as_sorted(rows)
        by = [self.timeline.ranks[positions]] if self.timeline else []
        if self.groups:
            by.append(self.groups.codes[positions])
        return positions[np.lexsort(by)] if by else positions


def timeline_of(rows: Readable, column: str) -> Timeline:
    """Return the timeline of a column of dates or numbers. The table's other rows have no time in it."""

    def distinct(block: Block) -> np.ndarray:
        return np.unique(block.columns[column].values)

    times = np.unique(np.concatenate(list(rows.map(distinct, [column], block_rows=LONG_BLOCK_ROWS))))
    times = times[np.isfinite(times)]
    ranks = as_loaded(
        rows, lambda block: ranks_among(times, block.columns[column].values), [column], np.int32(-1)
    )
    return Timeline(times, ranks, rows.sample([column]).columns[column].kind == "date")


def date_in_order(rows: Readable) -> str | None:
    """Name the first column of dates that only rises or only falls, if there is one."""
    dates = (name for name, field in rows.fields.items() if field.kind == "date" and not field.fault)
    return next((name for name in dates if _is_in_order(rows, name)), None)


def _is_in_order(rows: Readable, name: str) -> bool:
    def task(block: Block) -> tuple[set[float], list[float]]:
        values = block.columns[name].values
        values = values[~np.isnan(values)]
        return directions_of(values), [*values[:1], *values[-1:]]

    directions, ends = set[float](), list[float]()
    for within, own in rows.map(task, [name]):
        ends = [*ends[-1:], *own]
        directions |= within | directions_of(np.array(ends))
        if len(directions) > 1:
            return False
    return bool(directions)


def directions_of(values: np.ndarray) -> set[float]:
    """Return a set that holds 1 if some values ever rise, and -1 if they ever fall."""
    gaps = np.diff(values)
    return {sign for sign in (-1.0, 1.0) if (sign * gaps > 0).any()}

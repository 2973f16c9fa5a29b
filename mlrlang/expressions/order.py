"""This module sorts rows by group and time, and carries that order on from a model's rows to new ones."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from mlrlang.data.column import Column
from mlrlang.expressions.timeline import Spacing, Timeline
from mlrlang.expressions.values import factor_of, joined_levels, recoded

TIME = "index(time)"
"""This hidden column holds the index's time, whatever becomes of the columns that it was made from."""
_NOWHERE = -(2**62)
"""A move of this size leads from any cell to none."""


def group_column(part: int) -> str:
    """Name the hidden column that holds one of the parts that the index's key crosses."""
    return f"index(group {part + 1})"


def is_hidden(name: str) -> bool:
    """Say whether a name is that of one of the index's hidden columns."""
    return name == TIME or name.startswith("index(group ")


@dataclass(frozen=True, eq=False)
class RowOrder:
    """A `RowOrder` sorts by group and then by time those of `n_rows` rows that have both."""

    n_rows: int
    positions: np.ndarray
    groups: np.ndarray
    """It holds the group of each row of `positions`."""
    ranks: np.ndarray
    """It holds the place of each row's time in `times`, or without a time its place within its group."""
    cells: np.ndarray
    """It numbers each row's group and rank together, and so it ascends."""
    times: np.ndarray | None
    spacing: Spacing | None

    @classmethod
    def of(
        cls, n_rows: int, positions: np.ndarray, groups: np.ndarray | None, timeline: Timeline | None
    ) -> RowOrder:
        """Sort some of the rows. Without a timeline they keep the order of `positions` within each group."""
        codes = np.zeros(len(positions), np.int32) if groups is None else groups[positions]
        ranks = timeline.ranks[positions] if timeline else np.arange(len(positions))
        if min(codes.min(initial=0), ranks.min(initial=0)) < 0:
            known = (codes >= 0) & (ranks >= 0)
            positions, codes, ranks = positions[known], codes[known], ranks[known]
        cells = _cells(codes, ranks, len(timeline.times) if timeline else n_rows)
        if (cells[1:] < cells[:-1]).any():
            order = np.argsort(cells)
            positions, codes, ranks, cells = positions[order], codes[order], ranks[order], cells[order]
        if timeline:
            return cls(n_rows, positions, codes, ranks, cells, timeline.times, timeline.spacing)
        ranks = np.arange(len(codes)) - np.searchsorted(codes, codes)
        return cls(n_rows, positions, codes, ranks, _cells(codes, ranks, len(codes)), None, None)

    def repeated(self) -> np.ndarray:
        """Return the positions of the first two rows that share a group and a time, or none."""
        (repeats,) = np.nonzero(self.cells[1:] == self.cells[:-1])
        return np.sort(self.positions[repeats[0] : repeats[0] + 2]) if len(repeats) else repeats

    def shifted(self, column: Column, steps: int) -> Column:
        """Return for every row a column's value so many steps earlier in the row's group, if it has one."""
        if self.times is not None and self.spacing:
            earlier = self.spacing.earlier(self.times, steps)
            moves = np.where(earlier < 0, _NOWHERE, earlier - np.arange(len(earlier)))[self.ranks]
        else:
            moves = np.where((self.ranks >= steps) & (self.ranks - steps < len(self.ranks)), -steps, _NOWHERE)
        wanted, own = self.cells + moves, column.values[self.positions]
        # Without holes the row wanted stands so many places before. Only the others are searched for.
        found, missing = np.roll(own, steps), -1 if column.coded else np.nan
        others = np.flatnonzero(np.roll(self.cells, steps) != wanted)
        found[others] = missing
        others = others[wanted[others] >= 0]
        places = np.minimum(np.searchsorted(self.cells, wanted[others]), len(wanted) - 1)
        found[others] = np.where(self.cells[places] == wanted[others], own[places], missing)
        values = np.full(self.n_rows, missing, own.dtype)
        values[self.positions] = found
        return Column(column.kind, values, column.levels, column.numbers)

    def running_totals(self, values: np.ndarray) -> np.ndarray:
        """Return for every row the sum of its group's values up to it. A gap leaves the rest missing."""
        totals = values[self.positions]
        places = np.arange(len(totals)) - np.searchsorted(self.groups, self.groups)
        # Doubling the reach adds only values of one group, so a large group costs the next one no digits.
        reach = 1
        while reach <= places.max(initial=0):
            totals[reach:] += np.where(places[reach:] >= reach, totals[:-reach], 0)
            reach *= 2
        everywhere = np.full(self.n_rows, np.nan)
        everywhere[self.positions] = totals
        return everywhere

    def last(self, count: int) -> np.ndarray:
        """Mark the rows of `positions` that are among the last so many of their group."""
        is_last = np.ones(len(self.groups), bool)
        if count < len(is_last):
            is_last[: len(is_last) - count] = self.groups[count:] != self.groups[: len(is_last) - count]
        return is_last

    def latest_before(self, values: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Return for every row its group's mean value at the latest time that has one, below some rank.

        `limits` has an entry for each row of `positions`.
        """
        own, latest = values[self.positions], np.full(self.n_rows, np.nan)
        known = np.isfinite(own)
        cells, starts, counts = np.unique(self.cells[known], return_index=True, return_counts=True)
        if len(cells):
            means = np.add.reduceat(own[known], starts) / counts
            places = np.searchsorted(cells, self.cells - self.ranks + limits) - 1
            found = (places >= 0) & (cells[places] >= self.cells - self.ranks)
            latest[self.positions[found]] = means[places[found]]
        return latest


def _cells(groups: np.ndarray, ranks: np.ndarray, width: int) -> np.ndarray:
    cells = np.multiply(groups, width, dtype=np.int64)
    cells += ranks
    return cells


def kept_rows(order: RowOrder, index: Mapping[str, Column], values: Column) -> dict[str, Any]:
    """Describe some rows as plain data for `continued`: their values, and their index's hidden columns."""
    return {
        "spacing": order.spacing and asdict(order.spacing),
        "index": {name: plain_column(column) for name, column in index.items()},
        "values": plain_column(values),
    }


def plain_column(column: Column) -> dict[str, Any]:
    """Describe a column as a model file can hold it."""
    if column.coded:
        return {"kind": "factor", "cells": column.cells().tolist()}
    return {"kind": column.kind, "cells": column.values}


def restored_column(plain: Mapping[str, Any]) -> Column:
    """Rebuild the column that `plain_column` described."""
    if plain["kind"] in ("number", "date", "logical"):
        return Column(plain["kind"], np.asarray(plain["cells"], float).reshape(len(plain["cells"])))
    if plain["kind"] != "factor" or not all(isinstance(cell, str | None) for cell in plain["cells"]):
        raise ValueError("it holds a column that cannot be")
    return factor_of(plain["cells"])


def continued(
    kept: Mapping[str, Any],
    index: Mapping[str, Column],
    values: Column,
    positions: np.ndarray,
    follow: bool = True,
) -> tuple[RowOrder, Column]:
    """Return the order and values of some new rows, with those that `kept_rows` described appended.

    `positions` are the new rows that count. If they `follow`, so do the kept rows that are earlier than all
    of them in the same group.
    """
    count, values = len(values.values), _appended(values, kept["values"])
    columns = {name: _appended(index[name], plain) for name, plain in kept["index"].items()}
    total, time = len(values.values), columns.pop(TIME, None)
    groups, former = group_codes(list(columns.values()), total), np.arange(count, total if follow else count)
    timeline = None
    if time is not None:
        first = np.full(int(groups.max(initial=0)) + 2, np.inf)
        np.fmin.at(first, groups[positions], time.values[positions])
        former = former[time.values[former] < first[groups[former]]]
        counted, times = np.concatenate([former, positions]), np.full(total, np.nan)
        times[counted] = time.values[counted]
        timeline = Timeline.of(times, time.kind == "date")
    order = RowOrder.of(total, np.concatenate([former, positions]), groups, timeline)
    return replace(order, spacing=kept["spacing"] and Spacing(**kept["spacing"])), values


def group_codes(parts: list[Column], count: int) -> np.ndarray:
    """Return a code for each row's combination of some columns' values, with -1 where one is missing."""
    codes, missing = np.zeros(count, np.int64), np.zeros(count, bool)
    for part in parts:
        distinct, own = np.unique(part.values, return_inverse=True)
        codes = np.unique(codes * len(distinct) + own, return_inverse=True)[1]
        missing |= part.missing()
    return np.where(missing, -1, codes)


def _appended(column: Column, plain: Mapping[str, Any]) -> Column:
    more = restored_column(plain)
    if column.coded:
        levels = joined_levels(column.levels, more.levels)
        column, more = recoded(column, levels), recoded(more, levels)
    return replace(column, values=np.concatenate([column.values, more.values]))

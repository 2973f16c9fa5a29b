"""This module lays out the rows that follow a model's table: their groups, times and given inputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlrlang.data.column import Column
from mlrlang.errors import MlrError
from mlrlang.expressions import Rows, names
from mlrlang.expressions.order import TIME, restored_column
from mlrlang.expressions.steps import Step
from mlrlang.expressions.timeline import Spacing
from mlrlang.model.model import Model
from mlrlang.model.prediction.adapting import with_kinds
from mlrlang.model.prediction.new_rows import TypedTable
from mlrlang.model.prediction.scoring import cell_text
from mlrlang.syntax.nodes import Name
from mlrlang.wording import counted, listed, quote_name

MOST_ROWS = 5_000_000


@dataclass(frozen=True, eq=False)
class Future:
    """A `Future` has a row for each of so many steps of the first group, then of the second, and so on."""

    steps: int
    groups: int
    index: Mapping[str, Column]
    """These are the hidden columns of the index."""

    @classmethod
    def after(cls, end: Mapping[str, Any], steps: int) -> Future:
        """Lay out the steps after each group's own last time, or after the table's if steps are irregular."""
        kept = end["last"]["index"] if end["last"] else {}
        last = {name: restored_column(plain) for name, plain in kept.items()}
        groups = max((len(column.values) for column in last.values()), default=1)
        if groups * steps > MOST_ROWS:
            message = (
                f"{counted(steps, 'step')} of {counted(groups, 'group')} pass the limit of {MOST_ROWS:,} rows"
            )
            raise MlrError("limit", message, "ask for fewer steps")
        index = {name: column.take(np.arange(groups).repeat(steps)) for name, column in last.items()}
        if TIME in last:
            spacing, recent = Spacing(**end["last"]["spacing"]), np.asarray(end["times"], float)
            ends = np.full(groups, recent[-1]) if spacing.kind == "irregular" else last[TIME].values
            distinct, places = np.unique(ends, return_inverse=True)
            times = np.array([spacing.following(np.append(recent, time), steps) for time in distinct])
            index[TIME] = replace(last[TIME], values=times[places].ravel())
        return cls(steps, groups, index)

    def __len__(self) -> int:
        return self.steps * self.groups

    @property
    def step(self) -> np.ndarray:
        """Return how far ahead each row is, from 0."""
        return np.tile(np.arange(self.steps), self.groups)

    def of_groups_in(self, given: Rows, keys: Mapping[str, Column]) -> tuple[Future, dict[str, Column]]:
        """Keep only the groups that some given rows name, if they name any. Also return their `keys`."""
        given.require_in_memory("predict next=")
        named = {name: key for name, key in _shared(keys, given).items() if key is not self.index.get(TIME)}
        if not named:
            return self, dict(keys)
        theirs = set(_cells_of(given, named))
        chosen = np.array([cells in theirs for cells in zip(*map(_comparable, named.values()), strict=True)])
        if not chosen.any():
            message = f"the model's table has no such {listed(map(quote_name, named))}, so nothing follows"
            raise MlrError("unseen-level", message, "leave it out, for a forecast of every group")
        index = {name: column.take(chosen) for name, column in self.index.items()}
        future = Future(self.steps, int(chosen.sum()) // self.steps, index)
        return future, dict(zip(keys, index.values(), strict=True))

    def inputs(self, model: Model, given: Rows, keys: Mapping[str, Column]) -> dict[str, Column]:
        """Return the columns of some given rows, as loaded, with a value for each of these rows.

        They are matched by those of the `keys` that they have, and otherwise in order.
        """
        fields = {**given.fields, **given.table.fields}
        derived = given.gather([name for name in given.fields if name not in given.table.fields]).columns
        columns = {**derived, **_as_loaded(given).gather(list(given.table.fields)).columns}
        shared = _shared(keys, given)
        places = self._matched(given, shared) if shared else self._in_order(given, list(keys))
        wanted = {column.casefold() for column in model.recipe.columns} - {name.casefold() for name in keys}
        for name, field in fields.items():
            if field.fault and field.kind == "mixed" and model.recipe.kinds.get(name) == "number":
                columns[name] = replace(columns[name], kind="factor")  # So that its stray text is named.
        return {name: column.take(places) for name, column in columns.items() if name.casefold() in wanted}

    def _in_order(self, given: Rows, keys: Sequence[str]) -> np.ndarray:
        """Return the given row for each of these: one for each row, one for each step, or one for all."""
        if given.n_rows == len(self):
            return np.arange(len(self))
        if given.n_rows == self.steps:
            return self.step
        if given.n_rows == 1 and isinstance(given.table, TypedTable):
            return np.zeros(len(self), np.intp)
        message = f"there are values for {counted(given.n_rows, 'row')}, and next= asks for {self.steps:,}"
        hint = "give each input one value, or one for every step"
        if keys and not isinstance(given.table, TypedTable):
            hint = (
                f"give a row for every step, or say which row is which with {listed(map(quote_name, keys))}"
            )
        raise MlrError("bad-argument", message, hint)

    def _matched(self, given: Rows, keys: Mapping[str, Column]) -> np.ndarray:
        """Return the given row that has each row's keys.

        Without a time, a group's rows are its steps in turn.
        """
        places: dict[tuple[Any, ...], list[int]] = {}
        for place, cells in enumerate(_cells_of(given, keys)):
            places.setdefault(cells, []).append(place)
        found = np.empty(len(self), np.intp)
        for row, cells in enumerate(zip(*map(_comparable, keys.values()), strict=True)):
            own = places.get(cells, [])
            by_step = len(own) == self.steps and not any(key is self.index.get(TIME) for key in keys.values())
            if len(own) != 1 and not by_step:
                which = " and ".join(f"{name} {cell_text(key, row)}" for name, key in keys.items())
                message = (
                    f"the inputs have {counted(len(own), 'row')} for {which}, where the forecast needs one"
                )
                raise MlrError("missing-input", message, "give one row for every step of every group")
            found[row] = own[row % self.steps if by_step else 0]
        return found


def _as_loaded(given: Rows) -> Rows:
    return Rows(given.table, given.table.fields, mask=given.mask)


def _shared(keys: Mapping[str, Column], given: Rows) -> dict[str, Column]:
    """Return those of the keys that the given rows have a column for."""
    return {name: key for name, key in keys.items() if names.matching(name, given.table.fields)}


def _cells_of(given: Rows, keys: Mapping[str, Column]) -> Iterator[tuple[Any, ...]]:
    """Yield each given row's values in the columns of some keys, as loaded but of the keys' kinds."""
    kinds = {name: key.kind for name, key in keys.items()}
    columns = with_kinds(_as_loaded(given), kinds, needed=keys).gather(list(keys)).columns
    return zip(*(_comparable(columns[name]) for name in keys), strict=True)


def _comparable(column: Column) -> list[Any]:
    """List a column's values, with numbers rounded so that a time that was worked out matches a typed one."""
    return (column.cells() if column.coded else np.round(column.values, 6)).tolist()


def earliest_name(steps: Sequence[Step], name: str) -> tuple[str, int]:
    """Return a column's name before any renaming or filling, and the number of steps taken by then."""
    for at in reversed(range(len(steps))):
        step = steps[at]
        if step.name != name or step.fills_gaps:
            continue
        if not isinstance(step.expression, Name):
            return name, at + 1
        name = step.expression.name
    return name, 0

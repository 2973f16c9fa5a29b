"""This module keeps as much of a session's results as `export` and `report` need, and no more."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from mlrlang.result import Result

if TYPE_CHECKING:
    from mlrlang.model.model import Model

_HISTORIES = ("steps", "subsets", "outliers")
"""These tables say how a model came about, and so still describe a model made from it."""


@dataclass(frozen=True, eq=False)
class Ancestry:
    """An `Ancestry` stands for a model without keeping its rows in memory."""

    parent: Ancestry | None = None
    """This stands for the model that it was made from, by `update`, `select` or the like."""

    def line(self) -> Iterator[Ancestry]:
        """Yield this model and then those that led to it, the latest first."""
        found: Ancestry | None = self
        while found:
            yield found
            found = found.parent


@dataclass(frozen=True, eq=False)
class Entry:
    """An `Entry` holds a statement's result, with each long table cut to the rows that print."""

    result: Result
    model: Ancestry | None
    """This stands for the model that was current after the statement."""
    of_model: bool
    """This says whether the statement made that model or asked something of it."""
    name: str | None
    """This is what followed the statement's `as`."""


class Transcript:
    """A `Transcript` keeps every result in short, and whole only what can still be exported.

    That is the last table of each name.
    """

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.exportable: Mapping[tuple[str, Ancestry | None], Result] = {}
        """This maps a table's name and its model, if any, to a result with only that table, oldest first."""
        self._ancestries: WeakKeyDictionary[Model, Ancestry] = WeakKeyDictionary()

    def ancestry(self, model: Model | None, made_from: Model | None = None) -> Ancestry | None:
        """Give what stands for a model. `made_from` counts only the first time that the model is met."""
        if model is not None and model not in self._ancestries:
            self._ancestries[model] = Ancestry(None if made_from is model else self.ancestry(made_from))
        return None if model is None else self._ancestries[model]

    def same_model(self, old: Model, new: Model) -> None:
        """Record that `new` takes the place of `old`, with nothing changed that a result depends on."""
        self._ancestries[new] = self.ancestry(old) or Ancestry()

    def add(self, result: Result, model: Model | None, of_model: bool, name: str | None = None) -> None:
        """Record a result, given the model that is current after it."""
        ancestry = self.ancestry(model)
        short = replace(result, tables={title: grid.shortened() for title, grid in result.tables.items()})
        self.entries.append(Entry(short, ancestry, of_model, name))
        tables = dict(self.exportable)
        if ancestry and ancestry.parent:
            for title in _HISTORIES:
                if (title, ancestry.parent) in tables:
                    tables.setdefault((title, ancestry), tables[title, ancestry.parent])
        for title, grid in result.tables.items():
            key = (title, ancestry if of_model else None)
            tables.pop(key, None)
            tables[key] = replace(result, tables={title: grid})
        self.exportable = tables

    def keep_only(self, models: Iterable[Model | None]) -> None:
        """Let go of the tables of every other model, since no statement can make it current again."""
        owners = {None, *map(self.ancestry, models)}
        self.exportable = {key: result for key, result in self.exportable.items() if key[1] in owners}

    def tables_for(self, model: Model | None) -> dict[str, Result]:
        """Find the last result with each table, among those of this model and those of none."""
        owners = (None, self.ancestry(model))
        return {title: result for (title, owner), result in self.exportable.items() if owner in owners}

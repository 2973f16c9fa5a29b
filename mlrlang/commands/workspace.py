"""This module holds what a session and its outline share: a current table and model, and named ones."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Generic, TypeVar

from mlrlang.errors import MlrError, Span, closest
from mlrlang.wording import listed, quote_name

TableLike = TypeVar("TableLike")
ModelLike = TypeVar("ModelLike")
Named = TypeVar("Named")


class Workspace(Generic[TableLike, ModelLike]):
    """A `Workspace` holds the current table and model, and the named ones."""

    def __init__(self, table: TableLike | None = None, model: ModelLike | None = None) -> None:
        self.current_table = table
        self.current_model = model
        self.tables: Mapping[str, TableLike] = {}
        self.models: Mapping[str, ModelLike] = {}

    @property
    def table(self) -> TableLike:
        """Return the current table, or raise an error if there is none."""
        if self.current_table is None:
            raise MlrError(
                "no-table", "no table is loaded", 'load one: load "file.csv", or load example deliveries'
            )
        return self.current_table

    @table.setter
    def table(self, table: TableLike) -> None:
        self.current_table = table

    @property
    def model(self) -> ModelLike:
        """Return the current model, or raise an error if there is none."""
        if self.current_model is None:
            first = "fit one first: fit y ~ a + b"
            hint = first if self.current_table is not None else f"load a table and {first}"
            raise MlrError("no-model", "there is no model yet", hint)
        return self.current_model

    @model.setter
    def model(self, model: ModelLike) -> None:
        self.current_model = model

    def name(self, kind: str, name: str) -> None:
        """Name the current table or model. A name stands for one thing, so it leaves whatever had it."""
        tables = {key: table for key, table in self.tables.items() if key != name}
        models = {key: model for key, model in self.models.items() if key != name}
        if kind == "table":
            tables[name] = self.table
        else:
            models[name] = self.model
        self.tables, self.models = tables, models

    def use(self, name: str, span: Span | None = None) -> None:
        """Make the table or model of this name current."""
        look_up(name, {**self.tables, **self.models}, "table or model", span)
        if name in self.tables:
            self.table = self.tables[name]
        else:
            self.model = self.models[name]

    def named_table(self, name: str, span: Span | None = None) -> TableLike:
        """Return the table that `as` gave this name."""
        return look_up(name, self.tables, "table", span)

    def named_model(self, name: str, span: Span | None = None) -> ModelLike:
        """Return the model that `as` gave this name."""
        return look_up(name, self.models, "model", span)


def look_up(name: str, named: Mapping[str, Named], noun: str, span: Span | None = None) -> Named:
    """Return what has this name, or raise an error that offers the nearest or says how to give one."""
    if name in named:
        return named[name]
    if near := closest(name, named):
        hint = f"did you mean {quote_name(near)}?"
    elif named:
        hint = f"the names are {listed(map(quote_name, named), 10)}"
    else:
        hint = f"name one with as: {'load' if noun == 'table' else 'fit'} ... as {quote_name(name)}"
    raise MlrError("unknown-name", f"no {noun} is named {name}", hint, span)

"""This module makes a caller's data a table of the language."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import Any

from mlrlang.commands.interpreter import call
from mlrlang.commands.session import Session
from mlrlang.data.frames import aligned, load_frame
from mlrlang.expressions import Dataset
from mlrlang.result import Note


def use_data(session: Session, data: Any) -> list[Note]:
    """Make a path or any kind of frame the current table, and gives the notes from reading it."""
    if isinstance(data, str | os.PathLike):
        return list(call(session, "load", data).notes)
    table, notes = load_frame(as_columns(data))
    session.table = Dataset.loaded(table)
    return notes


def as_columns(data: Any) -> Any:
    """Turn one record, or a list of them, into a dict of columns. Anything else is left as it is."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.Series) and all(isinstance(name, str) for name in data.index):
        data = data.to_dict()
    if isinstance(data, Mapping) and data and all(map(_is_one_value, data.values())):
        data = [data]
    if isinstance(data, list | tuple) and data and all(isinstance(record, Mapping) for record in data):
        names = dict.fromkeys(name for record in data for name in record)
        return {name: [record.get(name) for record in data] for name in names}
    return data


def _is_one_value(value: Any) -> bool:
    return isinstance(value, str) or not hasattr(value, "__iter__")


def index_of(data: Any) -> Any:
    """Return the index of a pandas frame or of a dict of Series, or None for rows that have none."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, Mapping):
        return next((v.index for v in aligned(data).values() if isinstance(v, pandas.Series)), None)
    return data.index if pandas and isinstance(data, pandas.DataFrame) else None

"""This module turns tables, a model's history and its result into plain data, for a pickle to hold.

A record is a dict whose "is" names its kind. Those names and the records' field names are part of the pickle
format, and the sample pickle among the tests holds them still. A field added later needs a default.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from mlrlang.analysis.inference.outliers import OutlierRule
from mlrlang.analysis.selection.request import SelectOptions
from mlrlang.analysis.selection.search import Selection
from mlrlang.data.column import Column, Field
from mlrlang.data.table import MemoryTable
from mlrlang.errors import MlrError
from mlrlang.estimators.options import Options
from mlrlang.expressions import Dataset, Rows
from mlrlang.expressions.holdout import Holdout
from mlrlang.expressions.index import Index
from mlrlang.expressions.steps import Step
from mlrlang.expressions.timeline import Timeline
from mlrlang.formula import Formula, Term, parse_formula_tree
from mlrlang.model.fit import Update
from mlrlang.model.model import Lineage
from mlrlang.result import Grid, Note, Result
from mlrlang.syntax import parse_expression, unparse
from mlrlang.syntax.nodes import Node, Tilde

_KINDS: Mapping[str, type] = {
    "column": Column,
    "field": Field,
    "error": MlrError,
    "table": MemoryTable,
    "step": Step,
    "rows": Rows,
    "index": Index,
    "timeline": Timeline,
    "holdout": Holdout,
    "dataset": Dataset,
    "term": Term,
    "formula": Formula,
    "fit options": Options,
    "select options": SelectOptions,
    "select": Selection,
    "outliers": OutlierRule,
    "update": Update,
    "lineage": Lineage,
    "note": Note,
    "grid": Grid,
    "result": Result,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_ATTRIBUTES = {
    MlrError: ("code", "message", "hint"),
    MemoryTable: ("columns", "fields", "n_rows", "reading"),
    Dataset: ("rows", "roles", "holdout", "before", "learned_filters"),
}
"""These attributes are kept of the kinds that are no dataclasses."""
_TRANSIENT = frozenset(["span", "checkpoint", "deadline", "problem", "plots", "stream", "facts"])
"""These fields are not kept, since they are places in a script or only spare work."""


def encoded(value: Any) -> Any:
    """Give a value as dicts, lists, text, numbers and bytes. What it holds twice is still held only once."""
    done: dict[int, tuple[Any, Any]] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if id(value) not in done:
            done[id(value)] = value, parts(value)
        return done[id(value)][1]

    def parts(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            cells = encode(value.tolist()) if value.dtype == object else value.tobytes()
            return {"is": "array", "type": value.dtype.str, "shape": value.shape, "cells": cells}
        if isinstance(value, Node):
            return {"is": "tilde" if isinstance(value, Tilde) else "expression", "text": unparse(value)}
        if type(value) in _NAMES:
            record = value.shortened() if isinstance(value, Grid) and value.stream else value
            names = _ATTRIBUTES.get(type(value)) or [each.name for each in fields(value)]
            kept = {name: encode(getattr(record, name)) for name in names if name not in _TRANSIENT}
            return {"is": _NAMES[type(value)], "fields": kept}
        if isinstance(value, Mapping):
            return {"is": "mapping", "keys": encode(list(value)), "values": encode(list(value.values()))}
        if isinstance(value, Sequence):
            return [*map(encode, value)] if isinstance(value, list) else tuple(map(encode, value))
        raise TypeError(f"a {type(value).__name__} has no plain form")

    return encode(value)


def decoded(plain: Any) -> Any:
    """Rebuild what `encoded` was given."""
    done: dict[int, Any] = {}

    def decode(plain: Any) -> Any:
        if not isinstance(plain, dict | list | tuple):
            return plain
        if id(plain) not in done:
            done[id(plain)] = built(plain) if isinstance(plain, dict) else type(plain)(map(decode, plain))
        return done[id(plain)]

    def built(plain: dict[str, Any]) -> Any:
        match plain["is"]:
            case "array":
                cells, kind = plain["cells"], np.dtype(plain["type"])
                array = np.array(decode(cells), kind) if kind.hasobject else np.frombuffer(cells, kind).copy()
                return array.reshape(plain["shape"])
            case "expression":
                return parse_expression(plain["text"])
            case "tilde":
                return parse_formula_tree(plain["text"])
            case "mapping":
                return dict(zip(decode(plain["keys"]), decode(plain["values"]), strict=True))
        given = {name: decode(part) for name, part in plain["fields"].items()}
        if plain["is"] == "dataset":
            dataset = Dataset(given["rows"].table)
            vars(dataset).update(given)
            return dataset
        return _KINDS[plain["is"]](**given)

    return decode(plain)

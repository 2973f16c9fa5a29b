"""This module reads a database's raw columns as the model's kinds, whatever types it keeps them in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlrlang.data.cells.notation import MISSING_TEXT
from mlrlang.data.column import Kind
from mlrlang.expressions.values import read_number
from mlrlang.model.prediction.adapting import FALSE_WORDS, TRUE_WORDS
from mlrlang.model.sql import dates
from mlrlang.model.sql.fragments import Sql, Stages, cases, double, identifier, number, text, where

SOURCE = "source"
"""This is the query's name for the table. Without it, SQLite would take an unknown column for text."""
_TRUTHS = {"TRUE": (*TRUE_WORDS, "1.0"), "FALSE": (*FALSE_WORDS, "0.0")}


def raw_column(name: str, kind: Kind, reading: Mapping[str, Any], stages: Stages) -> Sql:
    """Read a column through its text, since a table imported from a file often holds nothing else."""
    column = f"{SOURCE}.{identifier(name)}"
    cell = f"TRIM(CAST({column} AS TEXT))"
    if kind != "number":  # Numbers are the commonest, and the databases have room for only so many values.
        cell = stages.name(cell)
    declared = reading.get("options", {}).get("missing")
    if kind in ("factor", "mixed"):
        markers = set(MISSING_TEXT if declared is None else declared) if reading else {""}
        if declared is None and name in reading.get("na_is_level", ()):
            markers.discard("NA")
        return Sql(_unless_among(cell, [text(marker) for marker in sorted(markers)], stages), kind)
    if kind == "logical":
        branches = [
            (f"LOWER({cell}) IN ({', '.join(map(text, words))})", truth) for truth, words in _TRUTHS.items()
        ]
        return Sql(stages.name(cases(branches)), kind)
    if kind == "date":
        return Sql(dates.from_text(cell, stages), kind)
    codes = [number(code) for code in map(read_number, declared or ()) if np.isfinite(code)]
    return Sql(_unless_among(stages.name(where(is_number(cell), double(column))), codes, stages))


def respelled_column(column: Sql, changes: Mapping[str, str], stages: Stages) -> Sql:
    """Write a column of text with other spellings of some levels replaced."""
    slips = defaultdict(list)
    for slip, level in sorted(changes.items()):
        slips[level].append(text(slip))
    branches = [(f"{column.sql} IN ({', '.join(own)})", text(level)) for level, own in slips.items()]
    return Sql(stages.name(cases(branches, column.sql)), column.kind) if branches else column


def is_number(cell: str) -> str:
    """Write the test that text holds only a number's digits and signs. SQLite reads any other text as 0."""
    return f"LTRIM({cell}, '0123456789+-.eE') = '' AND LTRIM({cell}, '+-.eE') <> ''"


def _unless_among(value: str, literals: list[str], stages: Stages) -> str:
    return stages.name(where(f"{value} NOT IN ({', '.join(literals)})", value)) if literals else value

"""This module declares the function through which `join` fetches a column of another table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlrlang.data.column import Column
from mlrlang.errors import MlrError
from mlrlang.expressions import values
from mlrlang.expressions.catalog import function
from mlrlang.expressions.functions.factors import as_factor
from mlrlang.expressions.functions.rowwise import as_numeric
from mlrlang.syntax.nodes import Call, Node

JOINED = "joined"


def is_joined(expression: Node) -> bool:
    """Say whether a step's expression fetches a column of another table, so that it never learns again."""
    return isinstance(expression, Call) and expression.function == JOINED


def key_numbers(keys: Sequence[Column], known: Sequence[Mapping[str, Any]]) -> np.ndarray:
    """Number each row's combination of keys among all that the `known` values allow, or give it -1.

    Each of `known` holds one key's `levels`, or its `numbers` in ascending order.
    """
    cells, found = np.zeros((), np.int64), np.ones((), bool)
    for key, own in zip(keys, known, strict=True):
        if "levels" in own:
            distinct = values.hashed(own["levels"])
            codes = values.recoded(key.written or as_factor(key, learned=()), distinct).values
        else:
            distinct = own["numbers"]
            codes = values.located(np.asarray(distinct, float), as_numeric(key).values)
        cells, found = cells * len(distinct) + codes, found & (codes >= 0)
    return np.where(found, cells, -1)


def matches(keys: Sequence[Column], table: Mapping[str, Any]) -> np.ndarray:
    """Return each row's place among the other table's `cells`, which ascend, or -1 if it has no match."""
    return values.located(np.asarray(table["cells"], np.int64), key_numbers(keys, table["keys"]))


def _refuse(*_: Any) -> None:
    raise MlrError(
        "bad-argument", "joined() is only for the steps that join writes", "type: join NAME on=key"
    )


@function(
    "joined(table, column, keys)",
    "A column of another table, matched by some keys.",
    "",
    learn=_refuse,
    learns_from_columns=True,
    reads_text=True,
    may_be_missing=True,
    typed=False,
)
def joined(*arguments: Column, learned: Mapping[str, Any]) -> Column:
    """Fetch each row's value from `learned`. The first two arguments only name the table and the column."""
    rows, kind, numbers = matches(arguments[2:], learned), learned["kind"], learned["numbers"]
    if len(learned["values"]) != len(learned["cells"]):
        raise ValueError("a joined column does not fit its keys")  # Only in a model file that was edited.
    if kind not in ("factor", "mixed"):
        return Column(
            kind,
            np.where(rows < 0, np.nan, np.asarray(learned["values"], float)[rows]),
            digits=learned["digits"],
        )
    codes = np.where(rows < 0, -1, np.asarray(learned["values"], np.int32)[rows])
    return Column(
        kind, codes, values.hashed(learned["levels"]), None if numbers is None else np.asarray(numbers, float)
    )

"""This module defines the kinds of value that an expression can have, and converts between them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from mlrlang.data.column import Column
from mlrlang.errors import MlrError, did_you_mean
from mlrlang.syntax import quote_text
from mlrlang.wording import listed


@dataclass(frozen=True, eq=False)
class Basis:
    """A `Basis` holds several numeric columns, as (columns, rows)."""

    values: np.ndarray


Constants = tuple[float | str, ...]
"""A list of fixed values is what `c(...)` gives."""
Value = Column | Basis | Constants
"""A Column with values of no dimension is one value for all rows."""

LOGICAL_LEVELS = ("FALSE", "TRUE")


class Hashed(tuple[Any, ...]):
    """A `Hashed` tuple keeps its hash.

    Each block looks its levels up in caches, and there may be millions.
    """

    @cached_property
    def _hash(self) -> int:
        return super().__hash__()

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Hashed, (tuple(self),)  # Text has another hash in another process.


def hashed(items: Iterable[Any]) -> Hashed:
    """Return the items as a `Hashed`, which is the very same one if they are that already."""
    return items if isinstance(items, Hashed) else Hashed(items)


def number(values: Any) -> Column:
    """Make a numeric column, or one number for all rows."""
    return Column("number", np.asarray(values, float))


def logical(truth: Any, missing: Any = False) -> Column:
    """Make a column of TRUE and FALSE, with gaps where `missing` says."""
    return Column("logical", np.where(missing, np.nan, truth))


def text(value: str) -> Column:
    """Make one text for all rows."""
    return Column("factor", np.zeros((), np.intp), (value,))


def factor_of(cells: Sequence[str | None]) -> Column:
    """Make a factor of some text, with its levels in order. None is missing."""
    levels = sorted({cell for cell in cells if cell is not None})
    codes: dict[str | None, int] = {level: code for code, level in enumerate(levels)}
    return Column("factor", np.array([codes.get(cell, -1) for cell in cells], np.intp), tuple(levels))


def as_column(value: Value) -> Column:
    """Return a value as one column, and refuse a list or a basis."""
    if isinstance(value, Basis):
        hint = "use it as a term of a formula, alone or in an interaction"
        raise MlrError("wrong-type", "this gives several columns, and one is needed here", hint)
    if isinstance(value, tuple):
        raise MlrError(
            "wrong-type", "a list is not a column", "to match any of several values, use x %in% c(1, 2)"
        )
    return value


def as_numbers(value: Value) -> np.ndarray:
    """Return the numbers of one column, and refuse text."""
    column = as_column(value)
    if column.coded:
        example = f', such as "{column.levels[0]}"' if len(column.levels) else ""
        hint = 'compare text with == "value", or read numbers out of it with as.numeric()'
        raise MlrError("wrong-type", f"a number is needed here, but this is text{example}", hint)
    return column.values


def as_constants(value: Value) -> Constants:
    """Return the fixed values of a list or a single value, and refuse a column."""
    if isinstance(value, tuple):
        return value
    column = as_column(value)
    if column.values.ndim:
        raise MlrError(
            "wrong-type", "a fixed value is needed here, not a column", "type the number or quoted text"
        )
    return (column.levels[int(column.values)] if column.coded else float(column.values),)


def as_factor(column: Column) -> Column:
    """Turn a logical or mixed column into a factor. Any other column stays as it is."""
    if column.kind == "logical":
        return Column("factor", np.nan_to_num(column.values, nan=-1).astype(np.intp), LOGICAL_LEVELS)
    return Column("factor", column.values, column.levels) if column.kind == "mixed" else column


def label(value: float | str) -> str:
    """Write a number as a level: to 15 digits, as in R, but with every digit of a whole number."""
    if isinstance(value, str):
        return value
    return (
        f"{value + 0.0:.0f}"
        if abs(value) < 1e18 and value % 1 == 0
        else f"{value:.15g}".replace("inf", "Inf")
    )


def level_hint(typed: str, levels: Sequence[str]) -> str:
    """Write the hint for text that is none of a factor's levels: the nearest, or else the first few."""
    return did_you_mean(typed, levels[:1_000], quote_text) or f"its levels are {listed(levels, 8)}"


def read_number(cell: str) -> float:
    """Return the number that some text spells, or NaN."""
    try:
        return np.nan if "_" in cell else float(cell)
    except ValueError:
        return np.nan


def read_date(cell: str) -> float:
    """Return the days since 1970 of text such as 2024-12-31, and refuse other text."""
    try:
        if len(cell) >= len("2024-12-31"):
            return float(np.datetime64(cell, "s").astype(float) / 86_400)
    except ValueError:
        pass
    raise MlrError("wrong-type", f'"{cell}" is not a date', 'write dates as "2024-12-31"')


def by_level(column: Column, answers: Iterable[Any], missing: Any) -> np.ndarray:
    """Return each row's answer, given one for each level and one for a missing value."""
    return np.append(np.asarray(answers), missing)[column.values]


@lru_cache(maxsize=256)
def places(labels: Sequence[str], levels: Sequence[str], absent: int = -1) -> np.ndarray:
    """Return where each label stands in `levels`, with -1 last, so that a column's codes can index it."""
    if labels is levels:
        return np.append(np.arange(len(levels)), -1)
    where = {level: place for place, level in enumerate(levels)}
    return np.array([*(where.get(name, absent) for name in labels), -1], np.intp)


def located(known: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Return where each number stands among the `known`, which are distinct and ascending, or -1."""
    if not len(known):
        return np.full(np.shape(numbers), -1)
    span = known[-1] - known[0] if np.isfinite(known[[0, -1]]).all() else np.inf
    if span < 8 * (len(known) + np.size(numbers)):
        # Serial numbers are looked up in a table, ten times as fast as they are searched for.
        offsets = (known - known[0]).astype(np.intp)
        if (np.diff(offsets) > 0).all():
            table = np.zeros(offsets[-1] + 1, np.intp)
            table[offsets] = np.arange(len(known))
            with np.errstate(invalid="ignore"):
                found = table.take(np.asarray(numbers - known[0]).astype(np.intp), mode="clip")
            return np.where(known[found] == numbers, found, -1)
    found = np.minimum(np.searchsorted(known, numbers), len(known) - 1)
    return np.where(known[found] == numbers, found, -1)


def recoded(column: Column, levels: Sequence[str], labels: Sequence[str] | None = None) -> Column:
    """Put a factor on other levels, optionally after giving its own levels new `labels`."""
    return Column("factor", places(labels or column.levels, levels)[column.values], levels)


@lru_cache(maxsize=64)
def joined_levels(first: Sequence[str], second: Sequence[str]) -> tuple[str, ...]:
    """Return the levels of two factors together: sorted, unless one has an order of its own."""
    levels = tuple(dict.fromkeys([*first, *second] if len(first) >= len(second) else [*second, *first]))
    return tuple(sorted(levels)) if all(list(side) == sorted(side) for side in (first, second)) else levels

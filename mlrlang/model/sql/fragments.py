"""This module writes pieces of SQL that mean the same in SQLite, DuckDB and PostgreSQL.

Users' text enters only in quotes.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mlrlang.data.column import Column, Kind
from mlrlang.errors import MlrError

NO_NUMBER, NO_TEXT = "CAST(NULL AS DOUBLE PRECISION)", "CAST(NULL AS TEXT)"
_NEW_LEVEL = "(a new level)"
_FLAT_SUM = 200
"""SQLite refuses an expression over 1,000 deep, so longer sums are bracketed in parts."""
_STAGED = re.compile(r"v\d+")


def inexpressible(what: str, hint: str) -> MlrError:
    """Make the error for something that has no counterpart in SQL."""
    return MlrError("not-in-sql", f"SQL cannot express {what}", hint)


def _quoted(words: str, mark: str) -> str:
    if "\0" in words:
        raise inexpressible(f"the NUL character in {words!r}", "take it out of the data, and fit again")
    return mark + words.replace(mark, 2 * mark) + mark


def identifier(name: str) -> str:
    """Quote the name of a table or a column."""
    return _quoted(name, '"')


def text(words: str) -> str:
    """Quote some text as a literal."""
    return _quoted(words, "'")


def number(value: float) -> str:
    """Write a literal with all the digits of a double.

    Its exponent keeps a database from taking it for a decimal or an integer.
    """
    if np.isnan(value):
        return NO_NUMBER
    if np.isinf(value):
        return number(np.sign(value) * np.finfo(float).max)
    digits = repr(float(value) + 0.0).removesuffix(".0")
    digits = digits if "e" in digits else f"{digits}e0"
    return f"({digits})" if value < 0 else digits


def double(sql: str) -> str:
    """Cast an expression to a double."""
    return f"CAST({sql} AS DOUBLE PRECISION)"


def total(addends: Sequence[str], gap: str = " ") -> str:
    """Write the sum of some expressions, in brackets unless there is only one."""
    if len(addends) > _FLAT_SUM:
        starts = range(0, len(addends), _FLAT_SUM)
        return total([total(addends[start : start + _FLAT_SUM], gap) for start in starts], gap)
    if len(addends) > 1:
        return "(" + f"{gap}+ ".join(addends) + ")"
    return addends[0] if addends else number(0)


def cases(branches: Iterable[tuple[str, str]], otherwise: str | None = None, subject: str = "") -> str:
    """Write a CASE over conditions, or over the values of a `subject`.

    With no `otherwise` the rest is NULL.
    """
    whens = "".join(f" WHEN {test} THEN {answer}" for test, answer in branches)
    if not whens:
        return otherwise or NO_NUMBER
    start = f"CASE {subject}" if subject else "CASE"
    return f"{start}{whens} ELSE {otherwise} END" if otherwise else f"{start}{whens} END"


def where(condition: str, value: str) -> str:
    """Write a value that is NULL unless a condition holds."""
    return cases([(condition, value)])


class Stages:
    """`Stages` are the values that a query works out once for each row, in layers that use earlier ones."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._depths: dict[str, int] = {}
        self.tables: dict[str, str] = {}
        """Each value from `each_of` has here the definition of the table that it comes from."""
        self.joins: dict[str, str] = {}
        """Each such value has here the clause that joins its table."""

    def each_of(self, count: int, place: str) -> str:
        """Name a value that is `place`. Where that is -1, the row repeats for each number below `count`."""
        place, table = self.name(place), f"places{len(self.tables) + 1}"
        name = self.name(f"CASE WHEN {place} < 0 THEN {table}.place ELSE {place} END")
        self.tables[name] = f"{table}(place) AS (VALUES {', '.join(f'({at})' for at in range(count))})"
        self.joins[name] = f"JOIN {table} ON {place} < 0 OR {table}.place = 0"
        return name

    def name(self, sql: str) -> str:
        """Return a short name for an expression that is used more than once."""
        if _STAGED.fullmatch(sql):
            return sql
        if sql not in self._names:
            name = self._names[sql] = f"v{len(self._names) + 1}"
            self._depths[name] = 1 + max(map(self._depths.__getitem__, _used(sql)), default=0)
        return self._names[sql]

    def layers(self, result: str) -> list[list[tuple[str, str]]]:
        """Return the names and expressions that a result needs, layer by layer."""
        needed, layers = set(_used(result)), dict[int, list[tuple[str, str]]]()
        for sql, name in reversed(self._names.items()):
            if name in needed:
                needed.update(_used(sql))
                layers.setdefault(self._depths[name], []).insert(0, (name, sql))
        return [layers[depth] for depth in sorted(layers)]


def _used(sql: str) -> list[str]:
    """List the staged values that an expression names, outside any quotes."""
    return [name for name in re.findall(r"""'[^']*'|"[^"]*"|\b(v\d+)\b""", sql) if name]


@dataclass(frozen=True, eq=False)
class Sql:
    """An `Sql` is an expression that needs no brackets. A date is in days, and a logical is a condition.

    A factor is text, unless it has `keys`. Those are then the literals that stand for the rows of `labels`,
    and any other value but NULL is a new level.
    """

    sql: str
    kind: Kind = "number"
    keys: Sequence[str] = ()
    labels: Column | None = None

    @property
    def coded(self) -> bool:
        """Say whether it is a factor."""
        return self.kind in ("factor", "mixed")

    @property
    def as_number(self) -> str:
        """Write a number, a date or a logical as a double."""
        return double(f"CAST({self.sql} AS INTEGER)") if self.kind == "logical" else self.sql

    @property
    def as_condition(self) -> str:
        """Write the condition that a number or a logical is true."""
        return self.sql if self.kind == "logical" else f"({self.sql} <> 0)"

    @property
    def as_text(self) -> str:
        """Give the SQL for the text of a factor's level in each row."""
        if self.labels is None:
            return self.sql
        return self.by_level({level: text(level) for level in self.labels.levels}, text(_NEW_LEVEL))

    def by_level(self, answers: Mapping[str, str], otherwise: str | None = None) -> str:
        """Write a lookup of the answer for the level of a factor or a logical. A missing level gives NULL."""
        if self.kind == "logical":
            pairs = [(word, word) for word in ("FALSE", "TRUE")]
        elif self.labels is None:
            pairs = [(text(level), level) for level in answers]
        else:
            pairs = list(zip(self.keys, self.labels.cells().tolist(), strict=True))
        branches = [(key, answers[level]) for key, level in pairs if level in answers]
        return cases(branches, otherwise and where(f"{self.sql} IS NOT NULL", otherwise), self.sql)

"""This module writes in SQL the functions that make factors, or that look something up by one.

Where a factor's values can be listed, the language's own function is run on that list, so the levels agree.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from mlrlang.data.column import Column
from mlrlang.expressions.catalog import Function
from mlrlang.expressions.functions.factors import OTHER
from mlrlang.expressions.values import label, read_number
from mlrlang.model.sql.fragments import NO_TEXT, Sql, Stages, cases, double, number, text, where
from mlrlang.model.sql.reading import is_number

_REPLACED_AT_ONCE = 8
"""SQLite's parser has room for only a few dozen nested calls."""


def listed(x: Sql, values: Iterable[float | str]) -> Sql:
    """Give an expression the `values` of it that matter as its keys, unless it has keys already."""
    if x.labels is not None:
        return x
    if x.kind == "logical":
        return Sql(x.sql, "factor", ("FALSE", "TRUE"), Column("logical", np.array([0.0, 1.0])))
    if x.coded:
        levels = tuple(dict.fromkeys(map(label, values)))
        return Sql(x.sql, "factor", list(map(text, levels)), Column("factor", np.arange(len(levels)), levels))
    numbers = np.unique([read_number(value) if isinstance(value, str) else value for value in values])
    numbers = numbers[np.isfinite(numbers)]
    return Sql(x.sql, "factor", list(map(number, numbers)), Column(x.kind, numbers))


def recoded(called: Function, x: Sql, given: Mapping[str, Any], learned: Any, stages: Stages) -> Sql:
    """Write a call of factor(), as.factor(), C() or relevel()."""
    levels = given.get("levels") or ()
    if x.coded and x.labels is None and not levels:
        return x
    known = learned["numbers"] if called.name == "relevel" else learned
    x = listed(replace(x, sql=stages.name(x.sql)), [*known, *levels])
    labels = called.body(**{**given, "x": x.labels}, learned=learned)
    kept = np.flatnonzero(~labels.missing())
    keys = [x.keys[at] for at in kept.tolist()]
    sql = stages.name(where(f"{x.sql} IN ({', '.join(keys)})", x.sql)) if levels and keys else x.sql
    return Sql(sql, "factor", keys, labels.take(kept))


def cut(called: Function, x: str, given: Mapping[str, Any], edges: Sequence[float], stages: Stages) -> Sql:
    """Write a call of cut(), whose keys are the places of the intervals, from 1."""
    x, right = stages.name(x), given.get("right", True)
    signs = [[">", "<="] if right else [">=", "<"] for _ in edges[1:]]
    if given.get("include_lowest"):
        signs[0 if right else -1] = [">=", "<="]
    places = [number(place) for place in range(1, len(edges))]
    tests = [
        f"{x} {above} {number(low)} AND {x} {below} {number(high)}"
        for (low, high), (above, below) in zip(pairwise(edges), signs, strict=True)
    ]
    sql = stages.name(cases(zip(tests, places, strict=True)))
    labels = called.body(**{**given, "x": np.array(edges[1:] if right else edges[:-1])}, learned=edges)
    return Sql(sql, "factor", places, labels) if labels.coded else Sql(sql)


def lumped(x: Sql, levels: Sequence[str]) -> Sql:
    """Write a call of lump(), given the levels that it keeps."""
    return Sql(x.by_level({level: text(level) for level in levels}, text(OTHER)), "factor")


def _combination(places: Sequence[str]) -> str:
    return "(" + " || ':' || ".join(places) + ")"


def _combination_keys(cells: Sequence[int], sizes: Sequence[int]) -> tuple[list[str], Sequence[np.ndarray]]:
    """Return the literal for each numbered combination of levels, and each factor's codes in them."""
    codes = np.unravel_index(np.fromiter(cells, np.int64), [max(size, 1) for size in sizes])
    return [text(":".join(map(str, cell))) for cell in np.transpose(codes).tolist()], codes


def _place(x: Sql, levels: Sequence[str]) -> str:
    """Write the place of a factor's level among some levels, as text."""
    return x.by_level({level: text(str(at)) for at, level in enumerate(levels)}, text("new"))


def crossed(called: Function, parts: Sequence[Sql], learned: Mapping[str, Any], stages: Stages) -> Sql:
    """Write a call of interaction(), as the places of its parts' levels joined by colons."""
    levels = [tuple(own) for own in learned["levels"]]
    keys, codes = _combination_keys(learned["cells"], list(map(len, levels)))
    labels = called.body(
        *(Column("factor", *each) for each in zip(codes, levels, strict=True)), learned=learned
    )
    return Sql(stages.name(_combination(list(map(_place, parts, levels)))), "factor", keys, labels)


def joined(parts: Sequence[Sql], learned: Mapping[str, Any], stages: Stages) -> Sql:
    """Write a column that `join` fetched. The other table's values go into the query."""
    places, sizes = [], []
    for x, known in zip(parts, learned["keys"], strict=True):
        values = known["levels"] if "levels" in known else known["numbers"]
        sizes.append(len(values))
        if "levels" in known and (x.coded or x.kind == "logical"):
            places.append(_place(x, values))
        else:
            numbers = (read_number(value) if isinstance(value, str) else value for value in values)
            branches = ((number(value), text(str(at))) for at, value in enumerate(numbers))
            places.append(cases(branches, subject=as_numeric(x, stages)))
    kind, values = learned["kind"], np.asarray(learned["values"])
    if kind in ("factor", "mixed"):
        answers = [text(learned["levels"][int(code)]) if code >= 0 else NO_TEXT for code in values]
    else:
        answers = [number(value) for value in values.astype(float)]
    keys = _combination_keys(learned["cells"], sizes)[0]
    found = cases(zip(keys, answers, strict=True), subject=_combination(places))
    if kind == "logical":
        return Sql(f"({found} <> 0)", kind)
    return Sql(found if kind in ("factor", "mixed") else double(found), kind)


def of_group(by: Sql, learned: Mapping[str, Any]) -> str:
    """Write a summary within groups, as a lookup of the figures that it learned."""
    figures = {
        group: number(figure) for group, figure in zip(learned["groups"], learned["figures"], strict=True)
    }
    return double(by.by_level(figures, number(learned["new"])))


def as_numeric(x: Sql, stages: Stages) -> str:
    """Write a call of as.numeric()."""
    if not x.coded:
        return x.as_number
    if x.labels is None or x.labels.numbers is None:
        cell = stages.name(x.as_text)
        return where(is_number(cell), double(cell))
    return double(x.by_level(dict(zip(x.labels.levels, map(number, x.labels.numbers), strict=True))))


def lowered(x: Sql, letters: Iterable[str], stages: Stages) -> Sql:
    """Write a call of lower(). SQLite knows only A to Z, so the other `letters` that matter are replaced."""
    if not x.coded:
        return x
    pairs = {"İ": "i"} | {
        letter.upper(): letter
        for letter in sorted(letters)
        if not letter.isascii() and letter.upper() != letter and letter.upper().lower() == letter
    }
    sql = x.as_text
    for count, (capital, small) in enumerate(pairs.items(), 1):
        sql = f"REPLACE({sql}, {text(capital)}, {text(small)})"
        if count % _REPLACED_AT_ONCE == 0:
            sql = stages.name(sql)
    return Sql(f"LOWER({sql})", "factor")

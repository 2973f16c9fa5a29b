"""This module declares the functions that make factors, or that choose how one is coded."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from mlrlang import limits
from mlrlang.data.column import Column, Kind
from mlrlang.errors import MlrError
from mlrlang.expressions import values
from mlrlang.expressions.catalog import Key, Numbers, Word, function
from mlrlang.expressions.functions.learned import numeric
from mlrlang.expressions.values import Constants
from mlrlang.stats.descriptive.moments import Values, moments
from mlrlang.wording import listed

CONTRASTS = ("treatment", "sum", "helmert", "poly", "diff")
OTHER = "other"


def telling_text(x: Column) -> Column | None:
    """Return a numeric column as it was written if that tells more values apart, as with 1.1 and 1.10."""
    numbers = x.written.numbers if x.written else None
    return x.written if numbers is not None and len(np.unique(numbers)) < len(numbers) else None


def _learn_levels(scan: Values, x: Column, **_: Any) -> Constants:
    """Find a numeric column's distinct values, or their text if that tells more apart, as 1.1 and 1.10."""
    if x.kind not in ("number", "date"):
        return ()

    def merged(seen: np.ndarray, more: np.ndarray) -> np.ndarray:
        seen = np.union1d(seen, more)
        if len(seen) > limits.DESIGN_COLUMNS:
            message = f"a factor can have at most {limits.DESIGN_COLUMNS:,} levels"
            raise MlrError("limit", message, "use the column as a number, or group it with cut()")
        return seen

    seen = reduce(merged, scan(np.unique))
    if (written := telling_text(x)) and (numbers := written.numbers) is not None:
        order = np.argsort(numbers, kind="stable")
        return tuple(written.levels[at] for at in order[np.isin(numbers[order], seen)].tolist())
    return values.hashed(seen.tolist())


def _makes_factor(signature: str, help: str, example: str) -> Any:
    """Declare a function that makes a level of each distinct value."""
    return function(
        signature,
        help,
        example,
        learn=_learn_levels,
        reads_text=True,
        names_levels=True,
        may_be_missing=True,
        shape="steps",
        recodes=True,
    )


@lru_cache(maxsize=32)
def _number_levels(known: tuple[float, ...], kind: Kind) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """Return some numbers as an array, their codes with -1 last, and their levels.

    Numbers that print alike share a level.
    """
    numbers = np.array(known, float)
    if kind == "number" and (np.abs(numbers) < 1e18).all() and (np.rint(numbers) == numbers).all():
        levels: tuple[str, ...] = values.hashed(map(str, numbers.astype(np.int64).tolist()))
        return numbers, values.places(levels, levels), levels
    labels = tuple(map(str, Column(kind, numbers).cells()) if kind == "date" else map(values.label, known))
    levels = tuple(dict.fromkeys(labels))
    return numbers, values.places(labels, levels), levels


@_makes_factor("as.factor(x)", "The same as factor(x).", "fit profit ~ as.factor(rd > 80000)")
def as_factor(x: Column, *, learned: Sequence[Any]) -> Column:
    """Turn any column into a factor, whose first levels are those that were `learned`."""
    if learned and isinstance(learned[0], str):
        text = x.written or as_factor(x, learned=())
        return _ranked(values.recoded(text, tuple(dict.fromkeys([*learned, *text.levels]))), len(learned))
    if x.kind not in ("number", "date"):
        return values.as_factor(x)
    numbers, codes, levels = _number_levels(values.hashed(learned), x.kind)
    known = len(levels)
    places = values.located(numbers, x.values)
    if (unseen := (places < 0) & ~x.missing()).any():
        # They become further levels, so that a model can name what it never saw.
        more, extra = np.unique(x.values[unseen], return_inverse=True)
        _, codes, levels = _number_levels((*learned, *more.tolist()), x.kind)
        places[unseen] = len(learned) + extra
    return _ranked(Column("factor", codes[places], levels), known)


def _ranked(column: Column, known: int) -> Column:
    """Number the first `known` levels from 1, so that as.numeric() gives their places, as in R."""
    return replace(column, numbers=_ranks(known, len(column.levels))) if known else column


@lru_cache(maxsize=32)
def _ranks(known: int, count: int) -> np.ndarray:
    return np.append(np.arange(1.0, known + 1), np.full(count - known, np.nan))


@_makes_factor(
    "factor(x, levels, labels)",
    "Each distinct value as a level. levels= picks and orders them, and labels= renames them.",
    'fit profit ~ factor(city, levels=c("Karaman", "Istanbul", "Hatay"))',
)
def factor(
    x: Column, levels: Constants | None = None, labels: Constants | None = None, *, learned: Sequence[float]
) -> Column:
    """Make a factor, with the given levels and labels if there are any."""
    column = as_factor(x, learned=learned)
    if levels:
        column = values.recoded(column, tuple(dict.fromkeys(map(values.label, levels))))
        return _labelled(column, labels, len(column.levels))
    if labels and x.coded:
        # Another file may hold other levels, and the labels would then slip onto the wrong ones.
        hint = "list the levels that the labels stand for, in order"
        raise MlrError("bad-argument", "labels= for text needs levels=", hint)
    return _labelled(column, labels, len(learned) or len(column.levels)) if labels else column


def _labelled(column: Column, labels: Constants | None, known: int) -> Column:
    """Give labels to the first `known` levels. Any others were never seen in learning, and are marked so."""
    if not labels:
        return _ranked(column, known)
    if len(labels) != known:
        message = f"there must be a label for each of the {known} levels, not {len(labels)}"
        raise MlrError("bad-argument", message, f"give one for each of {listed(column.levels)}")
    given = tuple(map(values.label, labels))
    names = (*given, *(f"{level} (no label)" for level in column.levels[known:]))
    return _ranked(values.recoded(column, tuple(dict.fromkeys(names)), names), len(set(given)))


def _learn_reference(scan: Values, x: Column, ref: Constants, origin: int = 1) -> dict[str, Any]:
    """Find the level that `ref` names, or the one at that place if it is a number and no level."""
    numbers = _learn_levels(scan, x)
    levels, reference = as_factor(x, learned=numbers).levels, values.label(ref[0])
    places = range(-len(levels), len(levels)) if origin == 0 else range(1, len(levels) + 1)
    if reference not in levels and (x.coded or origin == 0) and ref[0] in places:
        reference = levels[int(ref[0]) - min(origin, 1)]
    if reference not in levels:
        raise MlrError(
            "unknown-level", f'there is no level "{reference}"', values.level_hint(reference, levels)
        )
    return {"numbers": numbers, "reference": reference}


@function(
    "relevel(x, ref, origin=1)",
    "A factor with another level first, so that the others are compared with it. A number that is no level "
    "is a place among them, counted from 1, or with origin=0 as in Python.",
    'fit profit ~ rd + relevel(city, ref="Istanbul")',
    learn=_learn_reference,
    shape="steps",
    recodes=True,
    names_levels=True,
)
def relevel(x: Column, ref: Constants, origin: int = 1, *, learned: dict[str, Any]) -> Column:
    """Move one level of a factor to the front, where it is the reference."""
    column = as_factor(x, learned=learned["numbers"])
    return values.recoded(column, _led_by(learned["reference"], column.levels))


@lru_cache(maxsize=16)
def _led_by(first: str, levels: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([first, *levels]))


def contrast_named(word: str) -> str:
    """Return the name of the contrasts that a word such as `sum` or `contr.sum` stands for."""
    name = word.lower().removeprefix("contr.")
    if name not in CONTRASTS:
        raise MlrError("bad-argument", f"no contrasts named {word}", f"the choices are {listed(CONTRASTS)}")
    return name


@_makes_factor(
    "C(x, contr)",
    "A factor with other contrasts: sum (against the mean), helmert (against earlier levels), diff (against "
    "the level before) or poly.",
    "fit profit ~ rd + C(city, sum)",
)
def contrasted(x: Column, contr: Word = "treatment", *, learned: Sequence[float]) -> Column:
    """Make a factor and check the name of its contrasts, which the design then applies."""
    contrast_named(contr)
    return as_factor(x, learned=learned)


def _learn_common(scan: Callable[..., Iterator[np.ndarray]], x: Key, least: int = 10) -> tuple[str, ...]:
    """Find the levels that have at least so many rows, and put `other` after them."""
    if least < 1:
        raise MlrError("bad-argument", "least must be 1 or more", "it counts rows, as in lump(city, 10)")
    levels = x.levels

    def rows_by_level(x: Key, **_: Any) -> np.ndarray:
        return np.bincount(values.recoded(x, levels).values + 1, minlength=len(levels) + 1)[1:]

    common = np.flatnonzero(reduce(np.add, scan(rows_by_level)) >= least)
    return (*(levels[at] for at in common.tolist() if levels[at] != OTHER), OTHER)


@function(
    "lump(x, least=10)",
    "A factor in which the levels with fewer than so many rows, and new ones, become other.",
    "fit profit ~ rd + lump(city, 17)",
    learn=_learn_common,
    shape="steps",
    recodes=True,
    learns_from_columns=True,
    spans=True,
    reads_text=True,
    may_be_missing=True,
)
def lump(x: Key, least: int = 10, *, learned: Sequence[str]) -> Column:
    """Merge a factor's rare and new levels into one."""
    levels = tuple(learned)
    return Column("factor", values.places(x.levels, levels, len(levels) - 1)[x.values], levels)


def _learn_breaks(scan: Values, breaks: Constants, **_: Any) -> list[float]:
    """Return the given breaks in order, or those of so many equal intervals, widened as R widens them."""
    edges = numeric(breaks, "breaks")
    if len(edges) > 1:
        if len(set(edges)) < len(edges):
            raise MlrError("bad-argument", "the breaks must all differ", "leave out the repeated one")
        return edges
    if not 2 <= edges[0] <= limits.DENSE_COLUMNS:
        message = f"the number of intervals must be from 2 to {limits.DENSE_COLUMNS:,}"
        raise MlrError("bad-argument", message, "give a number such as 4, or the breaks, as in c(0, 10, 20)")
    found = moments(scan)
    if not found.low < found.high:
        raise MlrError("constant", "cut() needs values that differ", "leave this term out")
    even, margin = np.linspace(found.low, found.high, int(edges[0]) + 1), (found.high - found.low) / 1000
    return [found.low - margin, *even[1:-1].tolist(), found.high + margin]


@function(
    "cut(x, breaks, labels, include.lowest=FALSE, right=TRUE, dig.lab=3)",
    "A number as intervals: so many of equal width, or between given breaks, outside which it is missing.",
    "fit profit ~ cut(rd, 3)",
    learn=_learn_breaks,
    shape="steps",
    recodes=True,
    spans=True,
    may_be_missing=True,
)
def cut(
    x: Numbers,
    breaks: Constants,
    labels: Constants | None = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    *,
    learned: list[float],
) -> Column:
    """Turn numbers into the intervals that hold them."""
    count = len(learned) - 1
    codes = np.searchsorted(learned, x, "left" if right else "right") - 1
    levels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(_edge_labels(learned, dig_lab))]
    if include_lowest:
        closed = 0 if right else count - 1
        codes = np.where(x == learned[0 if right else -1], closed, codes)
        levels[closed] = f"[{levels[closed][1:-1]}]"
    column = Column("factor", np.where(codes < count, codes, -1), tuple(levels))
    if labels == (False,) and count > 1:
        return values.number(np.where(column.missing(), np.nan, codes + 1))
    return _labelled(column, labels, count)


def _edge_labels(edges: list[float], least: int) -> list[str]:
    """Write the breaks to so many digits, or to as many more as tell them apart."""
    for digits in range(min(max(least, 1), 17), 18):
        labels = [f"{edge + 0.0:.{digits}g}".replace("inf", "Inf") for edge in edges]
        if len(set(labels)) == len(labels):
            break
    return labels

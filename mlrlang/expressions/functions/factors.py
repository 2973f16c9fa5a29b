"""Functions that make factors, or choose how one is coded."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from mlrlang import limits
from mlrlang.data.column import Column, Kind
from mlrlang.errors import MlrError, closest
from mlrlang.expressions import values
from mlrlang.expressions.catalog import Numbers, Word, function
from mlrlang.expressions.functions.learned import numeric
from mlrlang.expressions.values import Constants
from mlrlang.result import listed
from mlrlang.stats.descriptive.moments import Values, moments

CONTRASTS = ("treatment", "sum", "helmert", "poly")


def _learn_levels(scan: Values, x: Column, **_: Any) -> tuple[float, ...]:
    """The distinct values of a numeric column. Text knows its levels already."""
    if x.kind not in ("number", "date"):
        return ()

    def merged(seen: np.ndarray, more: np.ndarray) -> np.ndarray:
        seen = np.union1d(seen, more)
        if len(seen) > limits.DESIGN_COLUMNS:
            message = f"a factor can have at most {limits.DESIGN_COLUMNS:,} levels"
            raise MlrError("limit", message, "use the column as a number, or group it with cut()")
        return seen

    return tuple(reduce(merged, scan(np.unique)).tolist())


def _makes_factor(signature: str, help: str, example: str) -> Any:
    return function(
        signature, help, example, learn=_learn_levels, reads_text=True, names_levels=True, may_be_missing=True
    )


@lru_cache(maxsize=32)
def _number_levels(known: tuple[float, ...], kind: Kind) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """The numbers, with NaN last; their codes; and the levels, where numbers that print alike are one."""
    numbers = np.array([*known, np.nan])
    labels = tuple(
        map(str, Column(kind, numbers[:-1]).cells()) if kind == "date" else map(values.label, known)
    )
    levels = tuple(dict.fromkeys(labels))
    return numbers, values.places(labels, levels), levels


@_makes_factor("as.factor(x)", "The same as factor(x).", "fit profit ~ as.factor(rd > 80000)")
def as_factor(x: Column, *, learned: Sequence[float]) -> Column:
    if x.kind not in ("number", "date"):
        return values.as_factor(x)
    numbers, codes, levels = _number_levels(tuple(learned), x.kind)
    places = np.searchsorted(numbers, x.values)
    if (unseen := (numbers[places] != x.values) & ~x.missing()).any():
        # They become further levels, so that a model can name what it never saw.
        more, extra = np.unique(x.values[unseen], return_inverse=True)
        _, codes, levels = _number_levels((*learned, *more.tolist()), x.kind)
        places = np.where(x.missing(), -1, places)
        places[unseen] = len(learned) + extra
    return Column("factor", codes[places], levels)


@_makes_factor(
    "factor(x, levels, labels)",
    "Each distinct value as a level. levels= picks and orders them, and labels= renames them.",
    'fit profit ~ factor(city, levels=c("Karaman", "Istanbul", "Hatay"))',
)
def factor(
    x: Column, levels: Constants | None = None, labels: Constants | None = None, *, learned: Sequence[float]
) -> Column:
    column = as_factor(x, learned=learned)
    if levels:
        column = values.recoded(column, tuple(dict.fromkeys(map(values.label, levels))))
    if labels and not levels:
        raise MlrError(
            "bad-argument", "labels= needs levels=", "list the levels that the labels stand for, in order"
        )
    return _labelled(column, labels)


def _labelled(column: Column, labels: Constants | None) -> Column:
    if not labels:
        return column
    if len(labels) != len(column.levels):
        message = f"there are {len(labels)} labels for {len(column.levels)} levels"
        raise MlrError("bad-argument", message, f"give one for each of {listed(column.levels)}")
    names = tuple(map(values.label, labels))
    return values.recoded(column, tuple(dict.fromkeys(names)), names)


def _learn_reference(scan: Values, x: Column, ref: Constants) -> dict[str, Any]:
    numbers = _learn_levels(scan, x)
    levels, reference = as_factor(x, learned=numbers).levels, values.label(ref[0])
    if (
        reference not in levels
        and isinstance(ref[0], float)
        and x.coded
        and ref[0] in range(1, len(levels) + 1)
    ):
        reference = levels[int(ref[0]) - 1]
    if reference not in levels:
        guess = closest(reference, levels)
        hint = f'did you mean "{guess}"?' if guess else f"the levels are {listed(levels)}"
        raise MlrError("unknown-level", f'there is no level "{reference}"', hint)
    return {"numbers": numbers, "reference": reference}


@function(
    "relevel(x, ref)",
    "A factor with another level first, so that the others are compared with it.",
    'fit profit ~ rd + relevel(city, ref="Istanbul")',
    learn=_learn_reference,
    names_levels=True,
)
def relevel(x: Column, ref: Constants, *, learned: dict[str, Any]) -> Column:
    column = as_factor(x, learned=learned["numbers"])
    return values.recoded(column, _led_by(learned["reference"], column.levels))


@lru_cache(maxsize=16)
def _led_by(first: str, levels: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([first, *levels]))


def contrast_named(word: str) -> str:
    name = word.lower().removeprefix("contr.")
    if name not in CONTRASTS:
        raise MlrError("bad-argument", f"no contrasts named {word}", f"the choices are {listed(CONTRASTS)}")
    return name


@_makes_factor(
    "C(x, contr)",
    "A factor with other contrasts: sum (against the mean), helmert (against earlier levels) or poly.",
    "fit profit ~ rd + C(city, sum)",
)
def contrasted(x: Column, contr: Word = "treatment", *, learned: Sequence[float]) -> Column:
    contrast_named(contr)
    return as_factor(x, learned=learned)


def _learn_breaks(scan: Values, breaks: Constants, **_: Any) -> list[float]:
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
    "cut(x, breaks, labels, include.lowest=FALSE, right=TRUE)",
    "A number as intervals: so many of equal width, or between given breaks, outside which it is missing.",
    "fit profit ~ cut(rd, 3)",
    learn=_learn_breaks,
    spans=True,
    may_be_missing=True,
)
def cut(
    x: Numbers,
    breaks: Constants,
    labels: Constants | None = None,
    include_lowest: bool = False,
    right: bool = True,
    *,
    learned: list[float],
) -> Column:
    count = len(learned) - 1
    codes = np.searchsorted(learned, x, "left" if right else "right") - 1
    levels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(_edge_labels(learned))]
    if include_lowest:
        closed = 0 if right else count - 1
        codes = np.where(x == learned[0 if right else -1], closed, codes)
        levels[closed] = f"[{levels[closed][1:-1]}]"
    return _labelled(Column("factor", np.where(codes < count, codes, -1), tuple(levels)), labels)


def _edge_labels(edges: list[float]) -> list[str]:
    """To three digits, or as many more as tell them apart."""
    for digits in range(3, 18):
        labels = [f"{edge + 0.0:.{digits}g}".replace("inf", "Inf") for edge in edges]
        if len(set(labels)) == len(labels):
            break
    return labels

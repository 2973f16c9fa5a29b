"""This module makes the factor whose levels are the combinations of several others."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, reduce
from math import prod
from typing import Any

import numpy as np

from mlrlang.data.column import Column
from mlrlang.errors import MlrError
from mlrlang.expressions import values
from mlrlang.expressions.catalog import function
from mlrlang.expressions.functions.lookup import key_numbers
from mlrlang.stats.descriptive.grouped import distinct

Levels = tuple[tuple[str, ...], ...]
"""These are the levels of each of the factors that are crossed."""


def _factors(columns: Sequence[Column]) -> list[Column]:
    factors = [values.as_factor(column) for column in columns]
    if not all(factor.coded for factor in factors):
        raise MlrError("wrong-type", "interaction() crosses factors", "put a number in factor()")
    return factors


def _cells(factors: Sequence[Column], levels: Levels) -> np.ndarray:
    """Number each row's combination among all that the levels allow, or give -1 if it is none of them."""
    return key_numbers(factors, [{"levels": own} for own in levels])


def _learn_combinations(scan: Callable[..., Iterator[np.ndarray]], *columns: Column) -> dict[str, Any]:
    """Find the combinations that occur, as each factor's levels and the numbers of their cells."""
    levels = tuple(values.hashed(factor.levels) for factor in _factors(columns))
    if prod(map(len, levels)) >= 2**53:
        raise MlrError("limit", "these factors have too many combinations to number", "cross fewer of them")
    blocks = scan(lambda *given: distinct(_cells(_factors(given), levels)))
    cells = reduce(lambda seen, more: distinct(np.append(seen, more)), blocks)
    return _of_occurring_levels(levels, cells[cells >= 0])


def _of_occurring_levels(levels: Levels, cells: np.ndarray) -> dict[str, Any]:
    """Number the cells again without the levels that none has, so that a model's file does not name those."""
    occurring, renumbered = [], np.zeros_like(cells)
    for own, codes in zip(levels, np.unravel_index(cells, [max(len(own), 1) for own in levels]), strict=True):
        present, places = np.unique(codes, return_inverse=True)
        occurring.append(values.hashed(own[at] for at in present.tolist()))
        renumbered = renumbered * len(present) + places
    return {"levels": tuple(occurring), "cells": values.hashed(renumbered.tolist())}


@lru_cache(maxsize=8)
def _combinations(levels: Levels, cells: tuple[int, ...]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return the numbers of some cells as an array, and their names."""
    numbers = np.array(cells, np.int64)
    codes = np.unravel_index(numbers, [max(len(own), 1) for own in levels])
    named = [np.array(own, object)[at].tolist() for own, at in zip(levels, codes, strict=True)]
    return numbers, values.hashed(map(_name, zip(*named, strict=True)))


def _name(levels: Sequence[str]) -> str:
    """Join the levels by colons, in quotes where one holds a colon itself, so that no two names agree."""
    return ":".join('"' + level.replace('"', '""') + '"' if ":" in level else level for level in levels)


@function(
    "interaction(a, b, ...)",
    "One level for each combination of some factors that occurs.",
    "fit profit ~ interaction(city, rd > 80000)",
    learn=_learn_combinations,
    learns_from_columns=True,
    reads_text=True,
    names_levels=True,
    may_be_missing=True,
)
def interaction(*columns: Column, learned: dict[str, Any]) -> Column:
    """Cross the factors. Combinations that were not learned become further levels."""
    factors, levels = _factors(columns), tuple(map(values.hashed, learned["levels"]))
    known, labels = _combinations(levels, values.hashed(learned["cells"]))
    cells = _cells(factors, levels)
    codes = values.located(known, cells)
    missing = reduce(np.logical_or, (factor.missing() for factor in factors))
    unseen = (codes < 0) & ~missing
    if unseen.any():
        names = [_name(row) for row in zip(*(factor.take(unseen).cells() for factor in factors), strict=True)]
        more, places = np.unique(names, return_inverse=True)
        codes[unseen], labels = len(labels) + places, (*labels, *more.tolist())
    return Column("factor", np.where(missing, -1, codes), labels)

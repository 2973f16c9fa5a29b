"""This module makes the columns of a paper's table: one for a model, or one for each group of `by=`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlrlang.errors import MlrError
from mlrlang.model.model import Model
from mlrlang.syntax import label_of
from mlrlang.syntax.nodes import Chain, Name, Node, Text, rewrite

MOST_GROUPS = 24


@dataclass(frozen=True, eq=False)
class Specification:
    """A `Specification` is one fit, as a column of the table shows it."""

    name: str
    model: Model
    coefficients: Mapping[str, Any]
    """These are the columns of its coefficient table."""
    honest_p: np.ndarray
    n: int
    figures: Mapping[str, float]
    sample: str | None
    """Its rows meet this condition, if they are not all the table's."""


def specifications(name: str, model: Model) -> list[Specification]:
    """Return a model's column, or those of its groups."""
    where = _sample(model)
    if not model.options.by:
        return [Specification(name, model, model.coefficients, model.honest_p, model.n, model.figures, where)]
    levels, width = model.spec.keys[0].levels or (), model.spec.width
    if len(levels) > MOST_GROUPS:
        message = f"{name} has {len(levels):,} groups, and compare sets at most {MOST_GROUPS} side by side"
        raise MlrError("limit", message, f'for them all: use {name}; export groups "groups.csv"')
    key = label_of(model.options.by)
    found = []
    for at, level in enumerate(levels):
        table = {field: cells[at * width : (at + 1) * width] for field, cells in model.coefficients.items()}
        sample = f"{model.recipe.labels.get(key, key)} = {level}"
        found.append(
            Specification(
                f"{name}: {level}",
                model,
                table,
                model.honest_p[at * width : (at + 1) * width],
                int(table["n"][0]),
                {"r2": float(table["r2"][0])},
                f"{sample}, {where}" if where else sample,
            )
        )
    return found


def _sample(model: Model) -> str | None:
    """Write a model's `where`. One that picks a single level is worded like a group of `by=`."""
    match where := model.options.where:
        case Chain((Name(column), Text(level)), ("==",)):
            return f"{model.recipe.labels.get(column, column)} = {level}"
    return labelled(where, model)


def labelled(node: Node | None, model: Model) -> str | None:
    """Write an expression with each column's label in place of its name."""

    def relabel(part: Node) -> Node:
        return Name(model.recipe.labels.get(part.name, part.name)) if isinstance(part, Name) else part

    return label_of(rewrite(node, relabel)) if node else None

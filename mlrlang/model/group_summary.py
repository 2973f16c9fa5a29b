"""This module lays out the fits of `by=` for reading."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from mlrlang.model.model import Model
from mlrlang.result import Cells, Estimate, Grid
from mlrlang.syntax import label_of
from mlrlang.wording import unique_names

_SIDE_BY_SIDE = 6
"""So many groups get a column each. More get a row each."""
_FIRST_GROUPS = 20
_FIGURES = ("Rows", "R²")
_STARS = (0.05, 0.01, 0.001)


def groups_grid(model: Model, remarks: str, whole: bool) -> Grid:
    """Return the table `groups`, which prints its groups side by side, or the first few one under another."""
    table, names = model.coefficients, model.spec.names
    starred = {**table, "p": model.honest_p}
    if model.adjusted_p:
        remarks += " Where the clusters are few, the stars go by the wild cluster bootstrap."
    levels = model.spec.keys[0].levels or ()
    key = label_of(model.options.by)
    look: dict[str, Any] = {
        "data": True,
        "stars": _STARS,
        "footer": f"Standard errors in brackets. {remarks}".strip(),
    }
    if len(levels) <= _SIDE_BY_SIDE:
        *fields, corner = unique_names([*levels, "name"])
        cells = {
            corner: [*names, *_FIGURES],
            **{field: _fit_of(starred, len(names), at) for at, field in enumerate(fields)},
        }
        return Grid(table, printed=Grid(cells, headings={corner: key}, rules=[len(names)], **look))
    shown = len(levels) if whole else min(len(levels), _FIRST_GROUPS)
    printed = Grid(
        next(_one_under_another(starred, key, names, levels[:shown])),
        stream=partial(_one_under_another, starred, key, names, levels),
        total_rows=len(levels),
        most_rows=shown,
        **look,
    )
    return Grid(table, printed=printed)


def _fit_of(table: Cells, width: int, group: int) -> list[Any]:
    """Return a group's estimates, and then its `_FIGURES`."""
    start = group * width
    own = (table[field][start : start + width].tolist() for field in ("estimate", "se", "p"))
    return [*map(Estimate, *own), int(table["n"][start]), float(table["r2"][start])]


def _one_under_another(
    table: Cells, key: str, names: Sequence[str], levels: Sequence[str]
) -> Iterator[Cells]:
    """Yield one block of cells, with a row for each of these `levels`, which are the first groups."""
    fits = [_fit_of(table, len(names), group) for group in range(len(levels))]
    columns = [list(levels), *map(list, zip(*fits, strict=True))]
    yield dict(zip(unique_names([key, *names, *_FIGURES]), columns, strict=True))

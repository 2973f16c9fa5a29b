"""A table made ready for any format: which rows and columns show, under what headings, with what digits."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from mlrlang.render import vocabulary
from mlrlang.render.digits import (
    STARS,
    aligned,
    common_decimals,
    is_number,
    plain,
    plain_cells,
    row_decimals,
    written,
)
from mlrlang.render.terminal import visible
from mlrlang.result import Estimate, Grid, counted

WHOLE_ROWS = 100
"""A table of up to so many rows prints whole."""
FIRST_ROWS = 20
FIRST_LEVELS = 5
_LEVEL = re.compile(r"\[.*?\](?=:|$)")


@dataclass(frozen=True)
class SheetColumn:
    field: str
    heading: str
    cells: Sequence[str]
    numeric: bool
    """Set to the right. Blanks after a cell bring its decimal point into line."""


@dataclass(frozen=True)
class Sheet:
    name: str
    title: str | None
    columns: Sequence[SheetColumn]
    rules: Sequence[int]
    gaps: Mapping[int, str]
    """What to say, before the row at each position, about the rows left out there."""
    footer: str | None
    spare: Sequence[str]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    @property
    def rest(self) -> str:
        name = "data" if self.name == "rows" else self.name  # What `show` prints is only the start of it.
        return f'For all of it: export {name} "{name}.csv"'


def sheet_of(name: str, grid: Grid, level: float | None = None, *, whole: bool = False) -> Sheet:
    """`level` is that of the intervals. Unless `whole`, a long table is cut."""
    grid = grid.printed or grid
    fields = [field for field in grid.columns if field not in grid.hidden]
    if whole:
        blocks = list(grid.blocks())
        columns = {
            field: [cell for block in blocks for cell in plain_cells(block[field])] for field in fields
        }
        gaps: dict[int, str] = {}
        rules = list(grid.rules)
    else:
        picked, gaps = _rows_to_show(grid)
        columns = {field: [plain(grid.columns[field][row]) for row in picked] for field in fields}
        rules = [position for position, row in enumerate(picked) if row in grid.rules]
    styles = {field: _style(grid, field) for field in fields}
    together = [field for field in fields if field in vocabulary.SAME_UNITS and styles[field] == "number"]
    shared = common_decimals(cell for field in together if field != "error" for cell in columns[field])
    paper = any(isinstance(cell, Estimate) for column in columns.values() for cell in column)
    doubled = _rows_with_errors(columns) if paper else set()

    by_row: list[int] = []
    if "estimate" in together and "se" in columns and not paper:
        by_row = row_decimals(columns["estimate"], columns["se"])

    shown = []
    for field, cells in columns.items():
        own_units = by_row and (field in together or field == "se")
        if paper:
            texts = _paper_cells(cells, styles[field], doubled)
        elif own_units:
            texts = [written(cell, "number", decimals) for cell, decimals in zip(cells, by_row, strict=True)]
        else:
            decimals = shared if field in together else common_decimals(cells)
            texts = [written(cell, styles[field], decimals) for cell in cells]
        numeric = any(is_number(cell) or isinstance(cell, Estimate) for cell in cells)
        numeric = numeric or (field != fields[0] and all(cell is None for cell in cells))
        texts = aligned(texts) if numeric and not (own_units or styles[field] == "brief") else texts
        shown.append(SheetColumn(field, _heading(grid, field, level), texts, numeric))

    def moved(position: int) -> int:
        return position + sum(row < position for row in doubled)

    footer = grid.footer or (f"Standard errors in brackets. {STARS}" if paper else None)
    return Sheet(
        name,
        grid.title and visible(grid.title),
        shown,
        [moved(position) for position in rules],
        {moved(position): words for position, words in gaps.items()},
        footer and visible(footer),
        grid.spare or vocabulary.SPARE.get(name, ()),
    )


def _style(grid: Grid, field: str) -> str:
    return grid.styles.get(field) or ("data" if grid.data else vocabulary.STYLES.get(field, "number"))


def _heading(grid: Grid, field: str, level: float | None) -> str:
    if field in grid.headings or grid.data or field in grid.styles:
        return visible(grid.headings.get(field, field))
    if level and field in ("lower", "upper"):
        return f"{vocabulary.label(field)} {100 * level:g}%"
    return visible(vocabulary.label(field))


def _rows_to_show(grid: Grid) -> tuple[list[int], dict[int, str]]:
    """Long runs of a factor's levels are cut first, so that they push no other term out of sight."""
    names = next(iter(grid.columns.values()), ())
    most = WHOLE_ROWS if grid.most_rows is None else grid.most_rows
    picked: list[int] = []
    gaps: dict[int, str] = {}
    if len(grid) > most and len(names) and next(iter(grid.columns)) == "name":
        start = 0
        for term, run in groupby(_LEVEL.sub("", name) if "[" in name else name for name in map(str, names)):
            length = len(list(run))
            kept = length if length <= 2 * FIRST_LEVELS else FIRST_LEVELS
            picked += range(start, start + kept)
            if kept < length:
                gaps[len(picked)] = f"… {length - kept:,} more of {visible(term)}"
            start += length
        if len(picked) <= most and len(names) == len(grid):
            return picked, gaps
        picked = picked[:most]
        gaps = {position: words for position, words in gaps.items() if position < len(picked)}
    else:
        cut = len(grid) > most and grid.most_rows is None
        picked = list(range(min(len(names), FIRST_ROWS if cut else most)))
    if (left := len(grid) - (picked[-1] + 1 if picked else 0)) > 0:
        gaps[len(picked)] = f"… {counted(left, 'more row')}"
    return picked, gaps


def _rows_with_errors(columns: Mapping[str, Sequence[Any]]) -> set[int]:
    return {
        row
        for column in columns.values()
        for row, cell in enumerate(column)
        if isinstance(cell, Estimate) and plain(cell.se) is not None
    }


def _paper_cells(cells: Sequence[Any], style: str, doubled: set[int]) -> list[str]:
    """Each of the rows `doubled` is followed by one of standard errors. What a model lacks is left blank."""
    texts = []
    for row, cell in enumerate(cells):
        texts.append("" if cell is None else written(cell, "number" if style == "data" else style))
        if row in doubled:
            se = plain(cell.se) if isinstance(cell, Estimate) else None
            texts.append("" if se is None else f"({written(se)})")
    return texts

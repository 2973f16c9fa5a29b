"""This module readies a table for any format: its rows and columns that show, its headings and digits."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, NamedTuple

from mlrlang.digits import NUMBERS, common_decimals, percent_as_typed, row_decimals
from mlrlang.render import vocabulary
from mlrlang.render.cells import (
    aligned,
    plain_cells,
    to_decimals,
    written_cells,
)
from mlrlang.render.labels import Labels
from mlrlang.render.paper_cells import overhanging, paper_cells, paper_footer
from mlrlang.render.terminal import visible, widest
from mlrlang.result import WHOLE_ROWS, Grid, Result
from mlrlang.wording import counted

FIRST_ROWS = 20
FIRST_LEVELS = 5
MOST_KEYED = 12
"""More labels than this would make a wall of text under a table."""
_TERMS = ("name", "term", "")
"""The cells of these fields name columns or terms."""
_LEVEL = re.compile(r"\[.*?\](?=:|$)")


class SheetColumn(NamedTuple):
    """A `SheetColumn` is a column of a table, with its cells as they print."""

    field: str
    heading: str
    cells: Sequence[str]
    numeric: bool
    """A numeric column is set to the right. Blanks after a cell bring its decimal point into line."""
    width: int

    @classmethod
    def of(cls, field: str, heading: str, cells: Sequence[str], numeric: bool) -> SheetColumn:
        """Make a column that is as wide as its widest text."""
        return cls(field, heading, cells, numeric, widest([heading, *cells]))


@dataclass(frozen=True, eq=False)
class Sheet:
    """A `Sheet` is a table whose rows, headings and digits are settled, for any format to set."""

    name: str
    title: str | None
    columns: Sequence[SheetColumn]
    rules: Sequence[int]
    gaps: Mapping[int, str]
    """Before the row at each of these positions stand words about the rows left out there."""
    footer: str | None
    spare: Sequence[str]
    paper: bool
    """Its cells are estimates over their standard errors, which a typeset page centres."""
    label: str | None = None
    """A LaTeX paper refers to the title by this name, which must need no escaping."""

    @property
    def rows(self) -> list[tuple[str, ...]]:
        """Return the cells, row by row."""
        return list(zip(*(column.cells for column in self.columns), strict=True))

    @property
    def rest(self) -> str:
        """Return the words that say how to get what was left out."""
        name = "data" if self.name == "rows" else self.name  # What `show` prints is only the start of it.
        return f'For all of it: export {name} "{name}.csv"'


def sheet_of(name: str, result: Result, *, whole: bool = False, keyed: bool = False) -> Sheet:
    """Ready a result's table. Unless `whole`, a long one is cut.

    With `keyed`, columns keep the names that are typed, and their labels are listed under the table.
    """
    given = result.tables[name]
    grid = given.abridged if given.abridged and not whole else given.printed or given
    decimals = grid.decimals if given.decimals is None else given.decimals
    columns, gaps, rules = _cells(grid, whole)
    paper, first = grid.stars is not None, next(iter(columns), None)
    styles = {field: _style(grid, field) for field in columns}
    headings = {field: _heading(grid, field, result.values.get("level")) for field in columns}

    footer, labels = paper_footer(grid) if paper else grid.footer, Labels(result.column_labels)
    labelled = {
        field: [labels.term(cell) if isinstance(cell, str) else cell for cell in cells]
        for field, cells in columns.items()
        if result.column_labels and field in _TERMS and (paper or styles[field] != "data")
    }
    if paper or not keyed:
        columns |= labelled
    elif 0 < len(labels.used) <= MOST_KEYED:
        key = "; ".join(f"{column}: {label}" for column, label in labels.used.items())
        footer = f"{footer or ''} Labels: {key}.".strip()
    if not paper and not keyed:
        headings |= {
            field: labels.text(headings[field])
            for field in columns
            if grid.data or field in ("by", "level", "contrast", "group")
        }

    if paper:
        texts, doubled = paper_cells(columns, grid.stars or (), decimals)
    else:
        texts, doubled = _for_reading(columns, styles, decimals), set()
    shown = []
    for field, cells in columns.items():
        types = set(map(type, cells))
        numeric = not types.isdisjoint(NUMBERS) or (field != first and (paper or types <= {type(None)}))
        heading, column = visible(headings[field]), texts[field]
        if paper and numeric:
            heading, *column = map(overhanging, [heading, *column])
        elif numeric and styles[field] != "brief" and not _by_row(field, styles):
            column = aligned(column)
        shown.append(SheetColumn.of(field, heading, column, numeric))

    def moved(position: int) -> int:
        return position + sum(row < position for row in doubled)

    return Sheet(
        name,
        grid.title and visible(grid.title),
        shown,
        [moved(position) for position in rules],
        {moved(position): words for position, words in gaps.items()},
        footer and visible(footer),
        grid.spare or vocabulary.SPARE.get(name, ()),
        paper,
    )


def _cells(grid: Grid, whole: bool) -> tuple[dict[str, list[Any]], dict[int, str], list[int]]:
    """Return the plain cells that show, with the `gaps` and `rules` of their `Sheet`."""
    fields = [field for field in grid.columns if field not in grid.hidden]
    if whole:
        blocks = list(grid.blocks())
        columns = {
            field: [cell for block in blocks for cell in plain_cells(block[field])] for field in fields
        }
        return columns, {}, list(grid.rules)
    picked, gaps = _rows_to_show(grid)
    columns = {field: plain_cells(_picked(grid.columns[field], picked)) for field in fields}
    return columns, gaps, [picked.index(row) for row in sorted(grid.rules) if row in picked]


def _style(grid: Grid, field: str) -> str:
    return grid.styles.get(field) or ("data" if grid.data else vocabulary.STYLES.get(field, "number"))


def _heading(grid: Grid, field: str, level: float | None) -> str:
    if field in grid.headings or grid.data or field in grid.styles:
        return visible(grid.headings.get(field, field))
    if level and field in ("lower", "upper"):
        return f"{vocabulary.label(field)} {percent_as_typed(level)}"
    return visible(vocabulary.label(field))


def _rows_to_show(grid: Grid) -> tuple[list[int], dict[int, str]]:
    """Pick the rows of a table to print, and write what to say of each gap among them.

    Long runs of a factor's levels are cut first, so that they push no other term out of sight.
    """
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


def _picked(column: Any, rows: list[int]) -> Any:
    return column[: len(rows)] if not rows or rows[-1] < len(rows) else [column[row] for row in rows]


def _same_units(field: str, styles: Mapping[str, str]) -> bool:
    return field in vocabulary.SAME_UNITS and styles.get(field) == "number"


def _by_row(field: str, styles: Mapping[str, str]) -> bool:
    """Say whether a field's decimals are chosen row by row, as for estimates with standard errors."""
    return (
        "se" in styles and _same_units("estimate", styles) and (field == "se" or _same_units(field, styles))
    )


def _for_reading(
    columns: Mapping[str, Sequence[Any]], styles: Mapping[str, str], asked: int | None
) -> dict[str, list[str]]:
    """Write each column. `asked` is the decimals that the user wants, for all but counts and p-values."""
    texts = {}
    together = [field for field in vocabulary.SAME_UNITS if _same_units(field, styles)]
    if _by_row("se", styles):
        needs = row_decimals(columns["estimate"], columns["se"])
        for field in (*together, "se"):
            runs = groupby(zip(needs, columns[field], strict=True), itemgetter(0))
            texts[field] = [
                text for need, run in runs for text in written_cells(map(itemgetter(1), run), decimals=need)
            ]
    elif together:
        shared = common_decimals(
            chain.from_iterable(columns[field] for field in together if field != "error")
        )
        texts = {field: written_cells(columns[field], decimals=shared) for field in together}
    for field, cells in columns.items():
        if (
            asked is not None
            and styles[field] not in ("p", "share")
            and any(type(cell) is float and cell % 1 > 0 for cell in cells)
        ):
            texts[field] = [to_decimals(cell, asked) for cell in cells]
        elif field not in texts:
            decimals = common_decimals(cells) if styles[field] == "number" else None
            texts[field] = written_cells(cells, styles[field], decimals)
    return texts

"""This module fits a table to a width: it gives up spare columns, wraps words, and continues below."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from mlrlang.render.cells import MISSING
from mlrlang.render.sheet import Sheet, SheetColumn
from mlrlang.render.terminal import widest, wrapped_name
from mlrlang.wording import counted, listed

GAP = 2
NARROWEST_WORDS = 18
"""A column of words is wrapped to this width before another panel is started."""
NARROWEST_COLUMN = 6
"""A column of words is never wrapped to less, even if its panel then overflows."""

Panel = list[tuple[SheetColumn, int]]
"""A panel holds columns that stand side by side, each with its width."""


def total_width(widths: Sequence[int], gap: int = GAP) -> int:
    """Add up the widths of columns that stand side by side."""
    return sum(widths) + gap * (len(widths) - 1)


def _trimmed(sheet: Sheet, width: int) -> list[SheetColumn]:
    """Return the columns as they are if they fit, else with decimal points out of line, else less spares."""

    def fits(columns: Sequence[SheetColumn]) -> bool:
        first, *rest = (column.width for column in columns)
        return total_width([min(first, width // 2), *(min(each, width // 3) for each in rest)]) <= width

    columns = list(sheet.columns)
    for field in ("", *sheet.spare):
        gone = (field, field.replace("lower", "upper")) if field else ()  # Half an interval is no use.
        columns = [column for column in columns if column.field not in gone]
        if fits(columns):
            break
        if not sheet.paper and fits(flush := list(map(_flush, columns))):
            return flush
    return columns


def _flush(column: SheetColumn) -> SheetColumn:
    return SheetColumn.of(column.field, column.heading, list(map(str.rstrip, column.cells)), column.numeric)


def panels_of(sheet: Sheet, width: int, most: int) -> list[Panel]:
    """Share the columns among at most `most` panels. Each starts with those that name the rows."""
    columns = _trimmed(sheet, width)
    squeezed = all(column.numeric for column in columns[1:])  # That is better than a second panel.
    if total_width([column.width for column in columns], 1 if squeezed else GAP) <= width:
        return [[(column, column.width) for column in columns]]

    def least(column: SheetColumn) -> int:
        return min(column.width, width if column.numeric else max(NARROWEST_WORDS, width // 4))

    naming = columns[: 2 if len(columns) > 2 and columns[1].field in ("by", "name") else 1]
    groups = [[*naming]]
    for column in columns[len(naming) :]:
        if len(groups[-1]) > len(naming) and total_width([*map(least, groups[-1]), least(column)]) > width:
            if len(groups) == most:
                break
            groups.append([*naming])
        groups[-1].append(column)

    panels = []
    for group in groups:
        widths = [min(column.width, width) for column in group]
        wordy = [position for position, column in enumerate(group) if not column.numeric]
        while wordy and total_width(widths) > width:
            longest = max(wordy, key=widths.__getitem__)
            if widths[longest] <= NARROWEST_COLUMN:
                break
            widths[longest] -= 1
        panels.append(list(zip(group, widths, strict=True)))
    return panels


def paged(sheet: Sheet, widths: Sequence[int]) -> list[Panel]:
    """Fit every column to a page, at the first of `widths` that needs no second panel, or else the last.

    A heading may wrap, and a column with nothing but missing values is left out.
    """
    columns = [
        column._replace(width=max(widest([*column.cells, *column.heading.split()]), min(column.width, 10)))
        for column in sheet.columns
        if column is sheet.columns[0] or sheet.paper or {cell.strip() for cell in column.cells} != {MISSING}
    ]
    for width in widths:
        panels = panels_of(replace(sheet, columns=columns, spare=()), width, len(columns))
        if len(panels) == 1 and all(room >= min(column.width, 24) for column, room in panels[0]):
            break
    return [[_run_on(*panel[0]), *panel[1:]] for panel in panels] if sheet.paper else panels


def _run_on(names: SheetColumn, width: int) -> tuple[SheetColumn, int]:
    """Let a long name run on beside the standard errors, which then stay right under their estimates."""
    cells = list(names.cells)
    for row, (name, below) in enumerate(pairwise(names.cells)):
        if name and not below:
            cells[row], *rest = wrapped_name(name, width)
            cells[row + 1] = " ".join(rest)
    return names._replace(cells=cells), width


def left_out(sheet: Sheet, panels: Sequence[Panel]) -> str:
    """Write a sentence on the columns that do not show, if there are any."""
    shown = {column.field for panel in panels for column, _ in panel}
    absent = [column.heading or column.field for column in sheet.columns if column.field not in shown]
    what = listed(absent, 7) if len(absent) <= 7 else counted(len(absent), "more column")
    return f"Not shown: {what}." if absent else ""

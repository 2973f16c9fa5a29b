"""Fit a table to the terminal: give up spare columns, wrap words, and continue below what is still too wide."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from mlrlang.render.sheet import Sheet, SheetColumn
from mlrlang.render.terminal import cells, padded, painted, wrapped
from mlrlang.render.vocabulary import VERDICTS
from mlrlang.result import counted, listed

GAP = 2
NARROWEST_WORDS = 18
MOST_PANELS = 4

Panel = list[tuple[SheetColumn, int]]
"""Columns that stand side by side, each with its width."""


def table_lines(sheet: Sheet, width: int, color: bool) -> list[str]:
    panels = _panels(sheet, width)
    lines = [painted(line, "bold", color) for line in wrapped(sheet.title, width)] if sheet.title else []
    for position, panel in enumerate(panels):
        lines += [""] * bool(position) + _panel_lines(sheet, panel, color)
    shown = {column.field for panel in panels for column, _ in panel}
    absent = [column.heading or column.field for column in sheet.columns if column.field not in shown]
    remarks = [sheet.footer] if sheet.footer else []
    if absent:
        what = listed(absent, 7) if len(absent) <= 7 else counted(len(absent), "more column")
        remarks.append(f"Not shown: {what}; {sheet.rest}.")
    elif sheet.gaps:
        remarks.append(f"{sheet.rest}.")
    return lines + [painted(line, "dim", color) for remark in remarks for line in wrapped(remark, width)]


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + GAP * (len(widths) - 1)


def _panels(sheet: Sheet, width: int) -> list[Panel]:
    full = {column.field: max(map(cells, [column.heading, *column.cells])) for column in sheet.columns}
    least = {
        column.field: full[column.field]
        if column.numeric
        else min(full[column.field], max(NARROWEST_WORDS, width // 4))
        for column in sheet.columns
    }
    columns = list(sheet.columns)
    for field in sheet.spare:
        if _total([min(full[column.field], width // 3) for column in columns]) > width:
            columns = [column for column in columns if column.field != field]

    first, *rest = columns
    groups = [[first]]
    for column in rest:
        if len(groups[-1]) > 1 and _total([least[each.field] for each in (*groups[-1], column)]) > width:
            if len(groups) == MOST_PANELS:
                break
            groups.append([first])
        groups[-1].append(column)

    panels = []
    for group in groups:
        widths = [min(full[column.field], width) for column in group]
        wordy = [position for position, column in enumerate(group) if not column.numeric]
        while _total(widths) > width and wordy and widths[widest := max(wordy, key=widths.__getitem__)] > 6:
            widths[widest] -= 1
        panels.append(list(zip(group, widths, strict=True)))
    return panels


def _panel_lines(sheet: Sheet, panel: Panel, color: bool) -> list[str]:
    rule = painted("─" * _total([width for _, width in panel]), "dim", color)
    lines = _row_lines(panel, [column.heading for column, _ in panel], "bold", color) + [rule]
    rows = len(panel[0][0].cells)
    for row in range(rows + 1):
        if row in sheet.gaps:
            lines.append(painted(sheet.gaps[row], "dim", color))
        if row < rows:
            lines += [rule] * (row in sheet.rules)
            lines += _row_lines(panel, [column.cells[row] for column, _ in panel], None, color)
    return lines


def _row_lines(panel: Panel, texts: Sequence[str], look: str | None, color: bool) -> list[str]:
    pieces = [wrapped(text, width) for text, (_, width) in zip(texts, panel, strict=True)]
    lines = []
    for line in zip_longest(*pieces, fillvalue=""):
        shown = []
        for text, (column, width) in zip(line, panel, strict=True):
            own = look or (VERDICTS.get(text) if column.field == "verdict" else None)
            shown.append(
                padded(
                    painted(text, own, color),
                    width + len(painted(text, own, color)) - len(text),
                    column.numeric,
                )
            )
        lines.append((" " * GAP).join(shown).rstrip())
    return lines

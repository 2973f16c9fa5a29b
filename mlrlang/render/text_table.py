"""This module sets a table as lines of text."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from mlrlang.render.panels import GAP, Panel, left_out, panels_of, total_width
from mlrlang.render.sheet import Sheet, SheetColumn
from mlrlang.render.terminal import padded, painted, wrapped, wrapped_name
from mlrlang.render.vocabulary import VERDICTS

MOST_PANELS = 3


def table_lines(sheet: Sheet, width: int, color: bool) -> list[str]:
    """Set a table in lines of at most `width` cells, with its title and remarks."""
    panels = panels_of(sheet, width, MOST_PANELS)
    lines = [painted(line, "bold", color) for line in wrapped(sheet.title, width)] if sheet.title else []
    for position, panel in enumerate(panels):
        if position:
            lines.append("")
        lines += _panel_lines(sheet, panel, width, color)
    absent = left_out(sheet, panels)
    rest = sheet.rest if absent or sheet.gaps else ""
    ending = [f"{absent} {rest}".strip()] if len(absent + rest) < width else [absent, rest]
    remarks = filter(None, [sheet.footer, *ending])
    return lines + [painted(line, "dim", color) for remark in remarks for line in wrapped(remark, width)]


def _panel_lines(sheet: Sheet, panel: Panel, width: int, color: bool) -> list[str]:
    widths = [each for _, each in panel]
    gap = GAP if total_width(widths) <= width else 1
    rule = painted("─" * total_width(widths, gap), "dim", color)
    columns, starts = _wrapped_rows(panel)
    texts = [
        _column_lines(column, cells, each, starts[1], color)
        for (column, each), cells in zip(panel, columns, strict=True)
    ]
    lines = list(map(str.rstrip, map((" " * gap).join, zip(*texts, strict=True))))
    for row in sorted({0, *sheet.rules, *sheet.gaps}, reverse=True):
        above = [rule] if row == 0 else []
        if row in sheet.gaps:
            above.append(painted(sheet.gaps[row], "dim", color))
        if row in sheet.rules:
            above.append(rule)
        lines[starts[row + 1] : starts[row + 1]] = above
    return lines


def _column_lines(
    column: SheetColumn, cells: Sequence[str], width: int, headed: int, color: bool
) -> list[str]:
    """Pad a column's lines, and colour its verdicts and the first `headed` lines, which are its heading."""
    looks = VERDICTS if column.field == "verdict" else {}
    return [
        padded(cell, width, column.numeric).replace(
            cell, painted(cell, "bold" if line < headed else looks.get(cell), color), 1
        )
        for line, cell in enumerate(cells)
    ]


def _wrapped_rows(panel: Panel) -> tuple[list[list[str]], Sequence[int]]:
    """Wrap each column into lines, heading first, and find the line at which each row starts.

    The second list ends with the line after the last row.
    """
    columns = [[column.heading, *column.cells] for column, _ in panel]
    if all(column.width <= width for column, width in panel):
        return columns, range(len(columns[0]) + 1)
    pieces = [
        [wrapped_name(text, width) for text in texts]
        for texts, (_, width) in zip(columns, panel, strict=True)
    ]
    heights = [max(map(len, row)) for row in zip(*pieces, strict=True)]
    return [
        [
            line
            for cell, height in zip(cells, heights, strict=True)
            for line in cell + [""] * (height - len(cell))
        ]
        for cells in pieces
    ], [0, *accumulate(heights)]

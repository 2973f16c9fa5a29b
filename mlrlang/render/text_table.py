"""A table as lines of text."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from mlrlang.render.panels import GAP, Panel, left_out, panels_of, total_width
from mlrlang.render.sheet import Sheet
from mlrlang.render.terminal import cells, painted, wrapped
from mlrlang.render.vocabulary import VERDICTS

MOST_PANELS = 3


def table_lines(sheet: Sheet, width: int, color: bool) -> list[str]:
    panels = panels_of(sheet, width, MOST_PANELS)
    lines = [painted(line, "bold", color) for line in wrapped(sheet.title, width)] if sheet.title else []
    for position, panel in enumerate(panels):
        lines += [""] * bool(position) + _panel_lines(sheet, panel, width, color)
    absent = left_out(sheet, panels)
    rest = sheet.rest if absent or sheet.gaps else ""
    ending = [f"{absent} {rest}".strip()] if len(absent + rest) < width else [absent, rest]
    remarks = filter(None, [sheet.footer, *ending])
    return lines + [painted(line, "dim", color) for remark in remarks for line in wrapped(remark, width)]


def _panel_lines(sheet: Sheet, panel: Panel, width: int, color: bool) -> list[str]:
    widths = [each for _, each in panel]
    gap = GAP if total_width(widths) <= width else 1
    rule = painted("─" * total_width(widths, gap), "dim", color)
    lines = [*_row_lines(panel, [column.heading for column, _ in panel], gap, "bold", color), rule]
    rows = len(panel[0][0].cells)
    for row in range(rows + 1):
        if row in sheet.gaps:
            lines.append(painted(sheet.gaps[row], "dim", color))
        if row < rows:
            lines += [rule] * (row in sheet.rules)
            lines += _row_lines(panel, [column.cells[row] for column, _ in panel], gap, None, color)
    return lines


def _row_lines(panel: Panel, texts: Sequence[str], gap: int, look: str | None, color: bool) -> list[str]:
    pieces = [wrapped(text, width) for text, (_, width) in zip(texts, panel, strict=True)]
    lines = []
    for line in zip_longest(*pieces, fillvalue=""):
        shown = []
        for text, (column, width) in zip(line, panel, strict=True):
            own = look or (VERDICTS.get(text) if column.field == "verdict" else None)
            blanks, cell = " " * (width - cells(text)), painted(text, own, color)
            shown.append(blanks + cell if column.numeric else cell + blanks)
        lines.append((" " * gap).join(shown).rstrip())
    return lines

"""This module writes a result as text that fits the terminal."""

from __future__ import annotations

from itertools import zip_longest

from mlrlang.render.layout import BEFORE_A_SIGN, Figures, Part, Picture, Prose, parts_of
from mlrlang.render.sheet import Sheet
from mlrlang.render.terminal import cells, hanging, padded, painted, wrapped
from mlrlang.render.text_table import table_lines
from mlrlang.result import Note, Result


def result_text(result: Result, width: int, color: bool) -> str:
    """Write a result in lines of at most `width` cells."""
    width = max(width, 20)
    lines: list[str] = []
    previous = None
    for part in parts_of(result, keyed=True):
        if lines and not (isinstance(part, Note) and isinstance(previous, Note)):
            lines.append("")
        lines += _lines(part, width, color)
        previous = part
    return "\n".join(lines)


def _lines(part: Part, width: int, color: bool) -> list[str]:
    match part:
        case Prose("verbatim", text):
            return text.split("\n")
        case Prose("paragraph", text):
            return wrapped(text, width)
        case Prose(kind, text):
            first, *rest = [text] if cells(text) <= width else wrapped(text, width - 4, BEFORE_A_SIGN)
            look = "bold" if kind == "title" else "bold cyan"
            return [painted(line, look, color) for line in (first, *("    " + line for line in rest))]
        case Sheet():
            return table_lines(part, width, color)
        case Figures():
            return _figure_lines(part, width, color)
        case Picture(plot):
            from mlrlang.render.plot_text import plot_text

            return plot_text(plot, width, color).split("\n")
    first, *rest = hanging("note: ", part.message, width)
    lines = [f"{painted('note:', 'yellow', color)} {first}", *rest]
    if part.hint:
        first, *rest = hanging("    = ", part.hint, width)
        lines += [f"{painted('    =', 'yellow', color)} {first}", *rest]
    return lines


def _figure_lines(figures: Figures, width: int, color: bool) -> list[str]:
    """Set as many figures to a line as fit, with labels and values in line with those above."""
    for most in range(max(map(len, figures.lines)), 0, -1):
        rows = [line[start : start + most] for line in figures.lines for start in range(0, len(line), most)]
        widths = [
            (max(cells(label) for label, _ in column), max(len(value) for _, value in column))
            for column in zip_longest(*rows, fillvalue=("", ""))
        ]
        if sum(labels + values + 6 for labels, values in widths) - 4 <= width:
            break
    return [
        "    ".join(
            f"{painted(padded(label, labels), 'dim', color)}  {value:>{values}}"
            for (label, value), (labels, values) in zip(row, widths, strict=False)
        )
        for row in rows
    ]

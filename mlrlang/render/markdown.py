"""This module writes a result as Markdown with pipe tables, in which users' text stays text."""

from __future__ import annotations

import re

from mlrlang.render.layout import Figures, Part, Picture, Prose, parts_of
from mlrlang.render.sheet import Sheet
from mlrlang.render.terminal import cells, padded
from mlrlang.result import Result

# Markup anywhere (GitHub's and Pandoc's too), then at the start of a line, then what would become a link.
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$^@#]|^[-+=:](?![\d.])|(?<=\w):(?=//)|(?<=www)\.")
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")


def escaped(text: str) -> str:
    """Put a backslash before whatever would be read as markup."""
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", text))


def result_markdown(result: Result, width: int) -> str:
    """Write a result as Markdown. `width` is that of its plots, which are drawn with letters."""
    return "\n\n".join(_part(part, width) for part in parts_of(result))


def _part(part: Part, width: int) -> str:
    match part:
        case Prose("title", text):
            return f"### {escaped(text)}"
        case Prose("paragraph", text):
            return escaped(text)
        case Prose(_, text):
            return _fenced(text)
        case Sheet():
            return table_markdown(part)
        case Figures(lines):
            return "\n".join(
                "- " + ", ".join(f"{escaped(name)} **{escaped(value)}**" for name, value in line)
                for line in lines
            )
        case Picture(plot):
            from mlrlang.render.plot_text import plot_text

            return _fenced(plot_text(plot, width, color=False))
    return f"> **Note:** {escaped(part.message)}" + (f" ({escaped(part.hint)})" if part.hint else "")


def _fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def table_markdown(sheet: Sheet) -> str:
    """Write a pipe table, with its title and remarks."""
    rows = [[escaped(column.heading.rstrip()) for column in sheet.columns]]
    body = sheet.rows
    for position in range(len(body) + 1):
        if position in sheet.gaps:
            rows.append([escaped(sheet.gaps[position])] + [""] * (len(sheet.columns) - 1))
        if position < len(body):
            rows.append([escaped(cell.strip()) for cell in body[position]])
    widths = [max(3, *map(cells, column)) for column in zip(*rows, strict=True)]
    sides = [column.numeric for column in sheet.columns]
    rows.insert(
        1,
        [
            "-" * (width - 1) + ":" if right else ":" + "-" * (width - 1)
            for width, right in zip(widths, sides, strict=True)
        ],
    )
    table = "\n".join("| " + " | ".join(map(padded, row, widths, sides)) + " |" for row in rows)
    title = sheet.title and f"**{escaped(sheet.title.strip())}**"
    remarks = [sheet.footer, sheet.rest if sheet.gaps else None]
    return "\n\n".join(filter(None, [title, table, *(remark and escaped(remark) for remark in remarks)]))

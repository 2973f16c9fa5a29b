"""This module writes an error as text: the cause, the source with the span marked, and what to type."""

from __future__ import annotations

from mlrlang.errors import MlrError, Span
from mlrlang.render.terminal import cells, hanging, head, painted, visible


def error_text(error: MlrError, width: int, color: bool) -> str:
    """Write an error for the terminal, with a mark under the words at fault."""
    first, *rest = hanging("error: ", error.message, width)
    lines = [painted("error", "bold red", color) + painted(f": {first}", "bold", color)]
    lines += [painted(line, "bold", color) for line in rest]
    margin = " "
    if span := error.span:
        margin = " " * len(str(span.line))
        before, marked, after = _window(span, max(width - len(margin) - 3, 20))
        file = f"{visible(span.source.name)}:" if span.source.name else ""
        bar = painted(f"{margin} |", "blue", color)
        lines += [
            f"{painted(margin + '-->', 'blue', color)} {file}{span.line}:{span.column}",
            bar,
            f"{painted(f'{span.line} |', 'blue', color)} {before}{marked}{after}".rstrip(),
            f"{bar} {' ' * cells(before)}{painted('^' * max(cells(marked), 1), 'bold red', color)}",
        ]
    if error.hint:
        first, *rest = hanging(f"{margin} = ", error.hint, width)
        lines += [f"{painted(margin + ' =', 'blue', color)} {first}", *rest]
    return "\n".join(lines)


def _window(span: Span, width: int) -> tuple[str, str, str]:
    """Return what stands before, in and after the span on its first line, cut to fit around its start."""
    text = span.source.text
    start = span.start - span.column + 1
    line = text[start:].partition("\n")[0].rstrip("\r")
    parts = line[: span.start - start], line[span.start - start : span.end - start], line[span.end - start :]
    before, marked, after = (visible(part.replace("\t", "    ")) for part in parts)
    room = max(width // 3, width - cells(marked[: 2 * width]) - min(cells(after[:width]), width // 4) - 1)
    if cells(before + marked + after) <= width:
        return before, marked, after
    if cells(before) > room:
        before = "…" + head(before[::-1], room - 1)[::-1]
    room = width - cells(before) - 1
    if cells(marked) > room:
        return before, head(marked, room), "…"
    room -= cells(marked)
    return before, marked, after if cells(after) <= room + 1 else head(after, room) + "…"

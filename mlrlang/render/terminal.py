"""This module treats text as a terminal shows it: made harmless, measured in cells, wrapped and coloured."""

from __future__ import annotations

import re
from collections.abc import Sequence

# Control characters, line separators, the marks that reverse the order of text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_FIRST_ACCENT = "\N{COMBINING GRAVE ACCENT}"
_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "blue": "34", "cyan": "36"}


def visible(text: str) -> str:
    """Spell out whatever would steer a terminal, as in `\\x1b`."""
    return text if text.isprintable() else _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def cells(text: str) -> int:
    """Measure a text in a terminal's cells: an East Asian letter takes two, and an accent none."""
    if text.isascii() or max(text) < _FIRST_ACCENT:
        return len(text)
    from wcwidth import wcswidth

    return wcswidth(visible(text))


def widest(texts: Sequence[str]) -> int:
    """Measure the widest of some texts."""
    return max(map(len if "".join(texts).isascii() else cells, texts), default=0)


def head(text: str, width: int) -> str:
    """Return as much of a text's start as fits."""
    if text.isascii():
        return text[:width]
    used = 0
    for position, letter in enumerate(text):
        used += cells(letter)
        if used > width:
            return text[:position]
    return text


def shortened(text: str, width: int) -> str:
    """Cut a text in the middle, since names that are alike often differ at the end."""
    if cells(text) <= width:
        return text
    return head(text, width // 2) + "…" + head(text[::-1], (width - 1) // 2)[::-1]


def padded(text: str, width: int, right: bool = False) -> str:
    """Add blanks up to a width, before the text if it is set to the `right`."""
    gap = " " * (width - cells(text))
    return gap + text if right else text + gap


def wrapped(text: str, width: int, breaks: str = " ") -> list[str]:
    """Break a text into lines that fit: at the blanks that `breaks` matches, else wherever it must."""
    if cells(text) <= width:
        return [text]
    width = max(width, 2)
    lines: list[str] = []
    measure = len if text.isascii() else cells
    for word in re.split(breaks, text):
        if lines and measure(lines[-1]) + 1 + measure(word) <= width:
            lines[-1] += " " + word
        elif breaks != " ":
            lines += wrapped(word, width)
        else:
            while part := head(word, width):
                lines.append(part)
                word = word[len(part) :]
    return lines or [""]


def wrapped_name(text: str, width: int) -> list[str]:
    """Wrap a name. A term that is too long also breaks after a colon or before a level's bracket."""
    if all(cells(word) <= width for word in text.split(" ")):
        return wrapped(text, width)
    lines = [""]
    for piece in re.split(r"(?<=[: ])|(?=\[)", text):
        if lines[-1] and cells(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return [part for line in lines for part in wrapped(line.rstrip(), width)]


def hanging(label: str, text: str, width: int) -> list[str]:
    """Wrap a text to stand after `label`, which the caller puts before the first line."""
    indent = " " * cells(label)
    parts = text.splitlines() or [""]
    first, *rest = (line for part in parts for line in wrapped(visible(part), width - len(indent)))
    return [first, *(indent + line for line in rest)]


def painted(text: str, look: str | None, color: bool) -> str:
    """Colour a text if `color` is on. `look` is some of bold, dim, red, green, yellow, blue and cyan."""
    if not (color and look and text):
        return text
    return f"\x1b[{';'.join(_CODES[word] for word in look.split())}m{text}\x1b[0m"

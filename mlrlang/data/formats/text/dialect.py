"""What separates the cells of a text file, and where its quoted cells lie."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from mlrlang.data.cells.spelling import BLANKS, is_figure, number_in
from mlrlang.data.formats.layout import HEAD_ROWS, Row

SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "blanks"}
NO_SEPARATOR = "\x1f"
"""For a single column, whose cells may hold any of the others."""
_TRIAL_ROWS = 12
_TRIAL_CELLS = 24


@dataclass(frozen=True)
class Dialect:
    sep: str
    quote: bool = True

    def squeezed(self, data: bytes) -> bytes:
        """Without the blanks that Arrow would take for cells, or that would hide a quote."""
        if self.sep != " " and not (self.quote and _has_blank_before_quote(data)):
            return data
        parts = data.split(b'"') if self.quote else [data]
        outside = b"\0".join(parts[::2]) if len(parts) > 1 else data
        if self.sep == " ":
            outside = outside.replace(b"\t", b" ").replace(b"\r", b"")
            while b"  " in outside:
                outside = outside.replace(b"  ", b" ")
            outside = outside.replace(b" \n", b"\n").replace(b"\n ", b"\n").strip(b" ")
        else:
            outside = re.sub(re.escape(self.sep.encode()) + rb" +\0", self.sep.encode() + b"\0", outside)
        if len(parts) == 1:
            return outside
        if b"\0" in data:
            return data
        parts[::2] = outside.split(b"\0")
        return b'"'.join(parts)

    def rows(self, text: str) -> Iterator[Row]:
        """Of text that is already squeezed. It stops at a cell too long for Python's reader."""
        quoting: Any = csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE
        reader, line = csv.reader(io.StringIO(text, newline=""), delimiter=self.sep, quoting=quoting), 1
        try:
            for cells in reader:
                prose = len(cells) > 1 and (self.sep == " " or all(c[:1] == " " for c in cells[1:] if c))
                yield Row(line, [cell.strip(BLANKS) for cell in cells], prose and any(cells[1:]))
                line = reader.line_num + 1
        except csv.Error:
            return

    def long_quotes(self, data: bytes) -> Iterator[re.Match[bytes]]:
        """The quoted cells that run over a line end. Group 1 is the closing quote, if there is one."""
        opening = rb'"(?<![^\n\r' + re.escape(self.sep.encode()) + rb']")'
        for cell in re.finditer(opening + rb'(?:[^"]++|"")*+("?)', data):
            if b"\n" in cell[0]:
                yield cell


def _has_blank_before_quote(data: bytes) -> bool:
    if b'"' not in data:
        return False
    letters = np.frombuffer(data, np.uint8)
    return bool(((letters[1:] == ord('"')) & (letters[:-1] == ord(" "))).any())


def find_dialect(head: bytes, quote: bool) -> Dialect:
    """The separator that cuts the first lines into the most even rows of the most plausible cells."""
    scores = {NO_SEPARATOR: 0.12}
    for sep in SEPARATOR_NAMES:
        if sep.encode() in head and (sep != " " or max(scores.values()) < 1.2):
            dialect = Dialect(sep, quote)
            rows = dialect.rows(dialect.squeezed(head).decode(errors="replace"))
            scores[sep] = _score([row.cells for row in islice(rows, HEAD_ROWS) if row.filled], sep)
    return Dialect(max(scores, key=scores.__getitem__), quote)


def _score(rows: list[list[str]], sep: str) -> float:
    late = rows[-2 * _TRIAL_ROWS :]
    widths = Counter(len(row) for row in late if len(row) > 1)
    if not widths:
        return 0.0
    width = max(widths, key=lambda width: (widths[width], width))
    even = [row for row in late if len(row) == width][-_TRIAL_ROWS:]
    if len(rows[0]) == 1 and _is_one_column(rows, sep):
        return 0.0
    cells = [cell for row in even[1:] or even for cell in row[:_TRIAL_CELLS] if cell]
    words = [cell for cell in cells if not is_figure(cell)]
    torn = sum(any(other in word for other in "\t;|," if other != sep) for word in words)
    evenness = (widths[width] + 0.4 * (widths.total() - widths[width])) / len(late)
    plausibility = (1.5 - len(words) / max(len(cells), 1)) * (1 - 0.7 * torn / max(len(cells), 1))
    if sep != " ":
        return evenness * plausibility
    if len(words) == len(cells):  # Any sentence has blanks.
        return 0.15 * (widths[width] == len(late))
    return 0.8 * evenness * plausibility


def _is_one_column(rows: list[list[str]], sep: str) -> bool:
    """One name above values such as `1,5` or `3 Jan 2020`, rather than above row labels and values."""
    if [row[0] for row in rows[1:]] == [str(number) for number in range(1, len(rows))]:
        return False
    lines = [sep.join(row) for row in rows[1:]]
    if 10 * sum(bool(number_in(line)) or is_figure(line) for line in lines) > 8 * len(lines):
        return True
    return not any(is_figure(cell) for row in rows for cell in row) and 2 * sum(
        len(r) == 1 for r in rows
    ) > len(rows)

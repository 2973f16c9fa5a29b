"""This module finds what separates the cells of a text file, and where its quoted cells lie."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, repeat
from typing import Any

import numpy as np

from mlrlang.data.cells.mixed import shared_unit
from mlrlang.data.cells.notation import BLANKS, is_number_or_date, number_format_of
from mlrlang.data.formats.layout import HEAD_ROWS, SplitLine
from mlrlang.result import Note

SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "blanks"}
NO_SEPARATOR = "\x1f"
"""A single column has this separator, so that its cells may hold any of the others."""
_TRIAL_ROWS, _TRIAL_CELLS = 12, 24
"""A separator is scored on so many rows, and so many cells of each."""
_ONE_COLUMN_SCORE = 0.12
"""A separator must score above this to be used. Even rows of numbers score 1.5, and of words 0.5."""
_SURE_SCORE = 1.2
"""Blanks cannot score above this, so they are not tried once another separator has."""
_COMMA_AND_UNIT = r"[-+]?\d+,\d+ ?[^\d\t;|,]+"
"""The comma in a cell such as `12,5 kg` is no sign that another separator was meant."""
_SURELY_LABELS = 10
"""So many lines do not start with 1, 2, 3 by chance, unless they go in even steps as 1,5 2,5 3,5 do."""


@dataclass(frozen=True)
class Dialect:
    """A `Dialect` says what separates a file's cells, and whether double quotes enclose them."""

    sep: str
    quote: bool = True

    def squeezed(self, data: bytes) -> bytes:
        """Remove the blanks that Arrow would take for cells, or that would hide a quote."""
        if self.sep != " " and not (self.quote and _has_blank_before_quote(data, self.sep)):
            return data
        # The parts outside quotes are joined by nulls, cleaned as one, and put back.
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

    def first_rows(self, head: bytes) -> list[SplitLine]:
        """Split the first lines of a file into cells."""
        return list(islice(self.rows(self.squeezed(head).decode(errors="replace")), HEAD_ROWS))

    def rows(self, text: str) -> Iterator[SplitLine]:
        """Split text that is already squeezed. It stops at a cell too long for Python's reader."""
        quoting: Any = csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE
        reader, line = csv.reader(io.StringIO(text, newline=""), delimiter=self.sep, quoting=quoting), 1
        spaced = self.sep == " " or f"{self.sep} " in text or '" ' in text
        try:
            for cells in reader:
                prose = (
                    spaced and any(cells[1:]) and (self.sep == " " or all(c[:1] in " " for c in cells[1:]))
                )
                yield SplitLine(line, list(map(str.strip, cells, repeat(BLANKS))), prose)
                line = reader.line_num + 1
        except csv.Error:
            return

    def whole_rows(self, data: bytes) -> int:
        """Count how many of these bytes, which end in a line end, make up whole rows."""
        # Quotes may stand behind blanks here, so they are looked for as a piece would, after squeezing.
        squeezed = self.squeezed(data)
        end = len(squeezed)
        if counted := self.quoted_line_ends(squeezed):
            ends, within = counted
            end = int(ends[~within].max(initial=-1)) + 1
        else:
            for cell in reversed(list(self.long_quotes(squeezed))):
                if cell[1] and cell.end() < end:
                    break
                end = squeezed.rfind(b"\n", 0, cell.start()) + 1
        if len(squeezed) == len(data):
            return end
        return len(data) - len(data.split(b"\n", squeezed.count(b"\n", 0, end))[-1])

    def quoted_line_ends(self, data: bytes) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the line ends and which lie within quotes, or None if counting the quotes cannot tell.

        Where many cells hold line ends, this halves the time of a load beside `long_quotes`.
        """
        letters, edges = np.frombuffer(data, np.uint8), [ord(self.sep), *b'\r\n"']
        quotes, ends = np.flatnonzero(letters == ord('"')), np.flatnonzero(letters == ord("\n"))
        opening, closing = quotes[::2], quotes[1::2]
        # Counting is right if quotes stand only at the edges of cells, and none is a ditto mark.
        tidy = np.isin(letters.take(np.append(opening - 1, closing + 1), mode="clip"), edges).all()
        dittos = ord(self.sep) in letters[closing - 1] and np.isin(letters[opening + 1], edges[:-1]).any()
        return (ends, np.searchsorted(quotes, ends) % 2 == 1) if tidy and not dittos else None

    def long_quotes(self, data: bytes) -> Iterator[re.Match[bytes]]:
        """Yield the quoted cells that run over a line end. Group 1 is the closing quote, if there is one."""
        opening = rb'"(?<![^\n\r' + re.escape(self.sep.encode()) + rb']")'
        for cell in re.finditer(opening + rb'(?:[^"]++|"")*+("?)', data):
            if b"\n" in cell[0]:
                yield cell


def _has_blank_before_quote(data: bytes, sep: str) -> bool:
    """Say whether blanks stand between a separator and a quote, as in `1, "a"`."""
    if b'"' not in data or b" " not in data:
        return False
    letters = np.frombuffer(data, np.uint8)  # Searching the bytes for ` "` would take a sixth of a load.
    before = letters[np.flatnonzero((letters[2:] == ord('"')) & (letters[1:-1] == ord(" ")))]
    return ord(sep) in before or ord(" ") in before


def find_dialect(head: bytes, quote: bool) -> tuple[Dialect, list[SplitLine]]:
    """Find the separator that cuts the first lines into the most even rows of the most plausible cells."""
    scores, rows = {NO_SEPARATOR: _ONE_COLUMN_SCORE}, {}
    for sep in SEPARATOR_NAMES:
        if sep.encode() in head and (sep != " " or max(scores.values()) < _SURE_SCORE):
            rows[sep] = Dialect(sep, quote).first_rows(head)
            filled = [row for row in rows[sep] if any(row.cells)]
            scores[sep] = (
                0.0 if _is_one_column(filled, sep, head) else _score([row.cells for row in filled], sep)
            )
    dialect = Dialect(max(scores, key=scores.__getitem__), quote)
    return dialect, rows.get(dialect.sep) or dialect.first_rows(head)


def _score(rows: list[list[str]], sep: str) -> float:
    """Score a separator by how even the rows are that it gives, times how plausible their cells are."""
    late = rows[-2 * _TRIAL_ROWS :]
    widths = Counter(len(row) for row in late if len(row) > 1)
    if not widths:
        return 0.0
    width = max(widths, key=lambda width: (widths[width], width))
    even = [row for row in late if len(row) == width][-_TRIAL_ROWS:]
    cells = [cell for row in even[1:] or even for cell in row[:_TRIAL_CELLS] if cell]
    words = [cell for cell in cells if not is_number_or_date(cell)]
    suspects = [word for word in words if sep == " " or not re.fullmatch(_COMMA_AND_UNIT, word)]
    torn = sum(any(other in word for other in "\t;|," if other != sep) for word in suspects)
    # A row of another width counts for less, as does a word, and a word that holds a separator for least.
    evenness = (widths[width] + 0.4 * (widths.total() - widths[width])) / len(late)
    plausibility = (1.5 - len(words) / max(len(cells), 1)) * (1 - 0.7 * torn / max(len(cells), 1))
    if sep != " ":
        return evenness * plausibility
    if len(words) == len(cells):  # Any sentence has blanks.
        return 0.15 if widths[width] == len(late) else 0.0
    return 0.8 * evenness * plausibility


def _is_one_column(rows: list[SplitLine], sep: str, head: bytes) -> bool:
    """Say whether one name stands above values such as `1,5`, `3 kg` or `3 Jan 2020`, which `sep` would tear.

    The same lines could be row labels and a column, as R writes them.
    """
    if not rows or (len(rows[0].cells) > 1 and (sep == " " or not rows[0].prose)):
        return False
    lines = [sep.join(row.cells) for row in rows]
    start = next((at for at, row in enumerate(rows) if _is_value(row.cells[0]) or _is_value(lines[at])), 0)
    if start and len(rows[start - 1].cells) == 1 and all(r.prose or len(r.cells) == 1 for r in rows[:start]):
        # A gap, a footer or the name again is no reason to split the other lines.
        body = [at for at in range(start, len(rows)) if len(rows[at].cells) > 1 or _is_value(lines[at])]
        unit = shared_unit([lines[at] for at in body]) or ""
        values = [_is_value(lines[at]) or _is_value(lines[at].removesuffix(unit).rstrip()) for at in body]
        if _counts_rows([rows[at].cells[0] for at in body]):
            labelled = len(body) >= _SURELY_LABELS and len({tuple(rows[at].cells[1:]) for at in body}) > 1
            return all(values) and not labelled and b'"1"' + sep.encode() not in head
        if 10 * sum(values) > 8 * len(values):
            return True
    alone = sum(len(row.cells) == 1 for row in rows)
    return (
        len(rows[0].cells) == 1
        and 2 * alone > len(rows)
        and not any(any(map(is_number_or_date, r.cells)) for r in rows)
    )


def _is_value(text: str) -> bool:
    return bool(number_format_of(text)) or is_number_or_date(text)


def _counts_rows(labels: list[str]) -> bool:
    """Say whether these are 1, 2, 3 and so on."""
    return all(label == str(number) for number, label in enumerate(labels, 1))


def labels_note(lines: list[str]) -> Note | None:
    """Tell of a lone column of `1,5`, `2,3`, `3,8`, which is also how R writes row labels and a column."""
    for sep, option in (",", '","'), (" ", "blanks"):
        parts = [line.split(sep) for line in lines if sep in line or _is_value(line)]
        if set(map(len, parts)) == {2} and _counts_rows([label for label, _ in parts]):
            message = f'Each line, such as "{sep.join(parts[0])}", was read as one value.'
            return Note("assumed", message, f"if it holds two cells, load with sep={option}")
    return None

"""This module parses some lines of a text file into cells of text, with Arrow."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from mlrlang.data import arrow
from mlrlang.data.cells.raw import TextCells
from mlrlang.data.formats.layout import Layout, SplitLine
from mlrlang.data.formats.rows import LAST_ROWS, data_rows, repaired_row
from mlrlang.data.formats.text.content import Content, is_utf8
from mlrlang.data.formats.text.dialect import Dialect
from mlrlang.data.source import Batch, IrregularLine, IrregularLines, Reopen, damaged


@dataclass(frozen=True, eq=False)
class TextPiece:
    """A `TextPiece` is the whole lines between two positions of a file's content."""

    content: Content
    start: int
    stop: int
    dialect: Dialect
    layout: Layout
    last: bool
    """The table ends with it."""
    careful: bool
    """It was cut where no quote is open."""
    watch_titles: bool
    """A title among its rows may start another table, which has not been looked for."""

    def parts(self, places: Sequence[int]) -> Iterator[Callable[[], Batch]]:
        """Yield the reader of the only part."""
        yield partial(self._read, places)

    def for_elsewhere(self) -> TextPiece:
        """Return the piece with its own bytes, if they are in a copy that only this process has."""
        if self.content.stamp:
            return self
        data = self.content.read(self.start, self.stop)
        return replace(self, content=Content(self.content.path, len(data), data), start=0, stop=len(data))

    def _bytes(self) -> bytes:
        """Return the piece's lines, mended where Arrow would misread them."""
        data = self.content.read(self.start, self.stop)
        if data and not data.endswith(b"\n"):
            data = data.rstrip(b"\x1a") + b"\n"  # DOS ended files with Ctrl-Z.
        if self.layout.width == 1 and b'""' in data:
            # pandas writes a missing row of a lone column so, to keep it from vanishing.
            data = re.sub(rb'(?m)^""(?=\r?$)', b"#N/A", data)
        return self.dialect.squeezed(data)

    def _parse(self, data: bytes) -> tuple[list[pa.Array], dict[int, str]]:
        """Return the columns of the records that have the usual width, and the others' text by position."""
        names, odd = [str(place) for place in range(self.layout.width)], dict[int, str]()
        if not data:
            return [arrow.strings([]) for _ in names], odd

        def set_aside(row: Any) -> str:
            odd[row.number - 1] = row.text
            return "skip"

        read = csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1)
        parse = csv.ParseOptions(
            delimiter=self.dialect.sep,
            quote_char='"' if self.dialect.quote else False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        )
        convert = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False)
        try:
            table = csv.read_csv(pa.BufferReader(data), read, parse, convert)
        except pa.ArrowInvalid as problem:
            raise damaged(self.content.path, "text", problem) from None
        return [arrow.whole(column) for column in table.columns], odd

    def _read(self, places: Sequence[int]) -> Batch:
        """Read some columns of the rows that are data, and record the lines that are not.

        A record is what Arrow takes for one row. It spans several lines if a quoted cell holds line ends.
        """
        data, layout, irregular = self._bytes(), self.layout, IrregularLines()
        if self.content.stamp and not is_utf8(data):
            raise Reopen(self.content.path, {"sample": data})
        # An empty line after the last is swallowed if a quote is still open, which shows in the count.
        quoted = self.dialect.quote and b'"' in data
        columns, odd = self._parse(data + b"\n" if quoted else data)
        n_lines = n_records = len(columns[0]) + len(odd)
        extra: list[int] = []
        if quoted:
            n_records, n_lines = (
                n_records - 1,
                int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))),
            )
            if n_records != n_lines:
                extra = self._extra_lines(data, irregular)
            if irregular.counts:
                return Batch([TextCells(arrow.strings([])) for _ in places], 0, n_lines, irregular)
            columns = [column[:-1] for column in columns]
        records = np.delete(np.arange(len(columns[0]) + len(odd)), list(odd))  # These are the rows' records.

        def line_of(record: int) -> int:
            return 1 + record + bisect_left(extra, record)

        repaired: dict[int, list[str]] = {}
        for record, text in odd.items():
            row = next(self.dialect.rows(text), SplitLine(0, [text] * (layout.width + 1)))
            late = self.last and record >= n_records - LAST_ROWS
            if cells := repaired_row(row._replace(line=line_of(record)), layout, late, irregular):
                repaired[record] = cells
        keep = data_rows(columns, layout, lambda row: line_of(int(records[row])), self.last, irregular)
        if self.watch_titles and self._may_start_a_table(irregular, n_lines):
            raise Reopen(self.content.path, {"sectioned": True})
        if keep is None and not odd:
            return Batch([TextCells(columns[place]) for place in places], len(records), n_lines)
        # The repaired rows are put below the others, and all that are kept are taken in the file's order.
        order = np.arange(len(records)) if keep is None else np.flatnonzero(keep)
        if repaired:
            added = len(records) + np.arange(len(repaired))
            order = np.append(order, added)[np.argsort(np.append(records[order], list(repaired)))]
        wanted = (_with_rows(columns[place], list(repaired.values()), place) for place in places)
        return Batch([TextCells(arrow.take(each, order)) for each in wanted], len(order), n_lines, irregular)

    def _may_start_a_table(self, irregular: IrregularLines, n_lines: int) -> bool:
        """Tell whether rows follow a title, or rows that do not fit follow an empty line."""
        counts = irregular.counts
        if counts["empty"] and (counts["bad"] or counts["short"]):
            return True
        first = min((line.number for line in irregular.lines.get("title", ())), default=None)
        return first is not None and (
            not self.last or n_lines - first > counts["title"] or counts["header"] > 0
        )

    def _extra_lines(self, data: bytes, irregular: IrregularLines) -> list[int]:
        """Return the row of each line end within quotes. A quote that has swallowed rows is recorded."""
        if (counted := self.dialect.quoted_line_ends(data)) and not counted[1][-1]:
            lines = np.flatnonzero(counted[1])
            return (lines - np.arange(len(lines))).tolist()
        extra: list[int] = []
        sep, position, line = self.dialect.sep.encode(), 0, 0
        for cell in self.dialect.long_quotes(data):
            if not cell[1] and not (self.last or self.careful):
                raise Reopen(self.content.path, {"careful": True})
            line, position = line + data.count(b"\n", position, cell.start()), cell.start()
            ends_well = (
                data[cell.end() : cell.end() + 80].lstrip(b" ")[:1] in (sep, b"\r", b"\n") or sep == b" "
            )
            ditto = cell[0][1:2] in (sep, b"\r", b"\n") and cell[0][-2:-1] == sep
            if not cell[1] or not ends_well or ditto:
                text = data[data.rfind(b"\n", 0, position) + 1 : data.find(b"\n", position)]
                irregular.record(
                    "quote",
                    IrregularLine(line + 1, text.decode().strip(), "opens a quote that it does not close"),
                )
                break
            extra += [line - len(extra)] * cell[0].count(b"\n")
        return extra


def _with_rows(column: pa.Array, rows: list[list[str]], place: int) -> pa.Array:
    """Append each row's cell at `place` to a column, or a null if the row is too short."""
    if not rows:
        return column
    cells = arrow.strings([row[place] if place < len(row) else "" for row in rows])
    present = np.array([at if place < len(row) else -1 for at, row in enumerate(rows)])
    return pa.concat_arrays([column, arrow.take(cells, present)])

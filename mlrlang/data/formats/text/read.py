"""This module finds the table in delimited text, and cuts it into pieces that are parsed one at a time."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from mlrlang.data.cells.mixed import shared_unit
from mlrlang.data.cells.notation import FORMULA_START, is_number_or_date, number_format_of
from mlrlang.data.formats.headers import are_years
from mlrlang.data.formats.layout import SplitLine, find_layout
from mlrlang.data.formats.sections import chosen_section, find_sections, may_hold_several
from mlrlang.data.formats.text.content import Content, open_content
from mlrlang.data.formats.text.dialect import (
    NO_SEPARATOR,
    SEPARATOR_NAMES,
    Dialect,
    find_dialect,
    labels_note,
)
from mlrlang.data.formats.text.piece import TextPiece
from mlrlang.data.options import LoadOptions
from mlrlang.data.source import IrregularLine, IrregularLines, TableSource, too_wide
from mlrlang.errors import MlrError
from mlrlang.limits import LINE_BYTES, TABLE_COLUMNS
from mlrlang.progress import report

_HEAD_BYTES, _HEAD_LINES = 1 << 16, 12
"""The table is looked for in so many bytes, or in more if they hold fewer lines than this."""
_SEARCH_BYTES = 1 << 20
_PIECE_ROWS = 4_000
"""Each column of a piece costs some Python, so a wide file gets larger pieces."""
_MOST_PIECE_BYTES = 64 << 20


def open_source(path: Path, options: LoadOptions) -> TableSource:
    """Find the table from the file's first lines, and leave its rows on disk."""
    content, encoding, found = open_content(path, options)
    lines_before, sep = options.skip or 0, options.sep
    start = _after_lines(content, 3 if content.read(0, 3) == codecs.BOM_UTF8 else 0, lines_before)
    # Excel reads a first line such as sep=; as naming the separator.
    if declared := re.match(rb'"?sep=([\t -~])"?[,;\t]*\r?\n', content.read(start, start + 200)):
        start, lines_before, sep = start + declared.end(), lines_before + 1, sep or declared[1].decode()
    first_lines = _read_head(content, start, lines_before, sep, options)
    # The whole file is searched for further tables only if its first lines or a later piece suggest some.
    searched = not may_hold_several(options)
    if not searched:
        sections = find_sections(first_lines.rows)
        if searched := options.sectioned or options.table is not None or len(sections) > 1:
            sections = find_sections(_all_lines(content, start, lines_before, first_lines.dialect))
        if section := chosen_section(path, sections, options.table):
            if section.end_line:
                content = replace(
                    content, size=_after_lines(content, start, section.end_line - 1 - lines_before)
                )
            skipped = max(0, section.first_line - 1 - lines_before)
            options = replace(options, skip=None) if skipped else options
            first_lines = _read_head(
                content, _after_lines(content, start, skipped), lines_before + skipped, sep, options
            )
            found.append(f'table "{section.name}"')
    start, lines_before, head, dialect, rows, comments = first_lines
    layout, first, irregular, notes, labels = find_layout(rows, options)
    comments.add(irregular, 0)
    if dialect.sep == " " and rows[first:] and all(len(row.cells) < layout.width for row in rows[first:]):
        message = f"the header of {path.name} has {layout.width} names, and no row has as many cells"
        raise MlrError("bad-row", message, "put quotes around names that hold blanks, or give sep= or skip=")
    if dialect.sep == NO_SEPARATOR:
        notes += filter(None, [labels_note([row.text for row in rows[first:] if row.filled])])
    if first < len(rows):
        used = rows[first].line - 1 - lines_before
    else:
        used = rows[-1].line - lines_before + sum(cell.count("\n") for cell in rows[-1].cells)
    start = _after_lines(content, start, used)

    line_bytes = len(head) / max(head.count(b"\n"), 1)
    most_bytes = min(options.memory // 32, _MOST_PIECE_BYTES) if options.memory else _MOST_PIECE_BYTES
    size = max(options.piece_bytes, min(int(_PIECE_ROWS * line_bytes), most_bytes))
    careful = options.careful or (dialect.quote and any("\n" in "".join(row.cells) for row in rows[first:]))
    cuts = [start, *_cuts(content, start, size, dialect if careful else None), content.size]
    pieces = [
        TextPiece(content, *ends, dialect, layout, ends[1] == content.size, careful, not searched)
        for ends in pairwise(cuts)
    ]
    if dialect.sep not in (",", NO_SEPARATOR):
        found.append(SEPARATOR_NAMES.get(dialect.sep, f'separator "{dialect.sep}"'))
    return TableSource(
        [re.sub(f"^'({FORMULA_START})", r"\1", name) if name[:1] == "'" else name for name in layout.names],
        pieces,
        int((content.size - start) / line_bytes) + 1,
        path,
        streams=True,
        found=found,
        notes=notes,
        irregular=comments,
        encoding=encoding,
        labels=labels,
        lines_before=lines_before + used,
        likely_mark=_likely_mark(rows[first:]),
        separator=dialect.sep,
    )


class _Head(NamedTuple):
    """A `_Head` holds the first lines of a table, from the position `start`, below any comments."""

    start: int
    lines_before: int
    head: bytes
    dialect: Dialect
    rows: list[SplitLine]
    comments: IrregularLines


def _read_head(
    content: Content, start: int, lines_before: int, sep: str | None, options: LoadOptions
) -> _Head:
    """Read the first lines below any empty lines and # comments, and split them into cells."""
    start, empty_lines = _after_empty_lines(content, start)
    head, lines_before, comments = _head_bytes(content, start), lines_before + empty_lines, IrregularLines()
    if max(map(head.count, b",;|\t")) > TABLE_COLUMNS * (head.count(b"\n") + 1):
        raise too_wide(content.path)

    def split(data: bytes) -> tuple[Dialect, list[SplitLine]]:
        given = Dialect(sep or "", options.quote is not False)
        return (given, given.first_rows(data)) if sep else find_dialect(data, given.quote)

    header = None
    block = re.match(rb"(?:#[^\n]*\n[ \t\r\n]*?)+(?=[ \t]*[^#\s])", head)
    if block and options.skip is None and not _is_header_with_hash(block[0], head[block.end() :], split):
        above = block[0].decode(errors="replace").split("\n")[:-1]
        start, head = start + block.end(), _head_bytes(content, start + block.end())
        dialect, rows = split(head)
        at, header = _header_among_comments(above, dialect, rows, options.header)
        for number, text in enumerate(above):
            if number != at and text.strip("# \t\r"):
                comments.record("title", IrregularLine(lines_before + number + 1, text))
        header = header and header._replace(line=at + 1 - len(above))
        lines_before += len(above)
    else:
        dialect, rows = split(head)
    if not any(row.filled for row in rows) or not head.strip(b",;|\t \r\n"):
        raise _nothing(content.path, options, bool(head.strip()) and not rows)
    rows = [row._replace(line=row.line + lines_before) for row in ([header, *rows] if header else rows)]
    return _Head(start, lines_before, head, dialect, rows, comments)


def _is_header_with_hash(
    block: bytes, rest: bytes, split: Callable[[bytes], tuple[Dialect, list[SplitLine]]]
) -> bool:
    """Tell whether a lone line such as `#id,x` or `# of rooms,rent` is a header as it stands."""
    if block.strip().count(b"\n"):
        return False
    dialect, rows = split(rest)
    numeric = [any(map(is_number_or_date, row.cells)) for row in rows[:2]]
    if dialect.sep == NO_SEPARATOR and shared_unit([row.text for row in rows[1:] if row.filled]):
        return bool(shared_unit([rows[0].text]))
    return numeric != [False, True] and not (dialect.sep == " " and any(numeric))


def _header_among_comments(
    comments: list[str], dialect: Dialect, rows: list[SplitLine], header: bool | None
) -> tuple[int, SplitLine | None]:
    """Return the last comment and its position if it has a name for each cell, and no header follows it."""
    worded = [at for at, text in enumerate(comments) if re.search(r"\w", text)]
    if header is False or not worded or not rows:
        return -1, None
    names = dialect.first_rows(re.sub(r"^#+\s*", "", comments[worded[-1]]).encode())
    first = rows[0].cells
    is_data = any(map(is_number_or_date, first)) and not are_years(list(filter(is_number_or_date, first)))
    if names and is_data and len(names[0].cells) in (len(first), rows[0].filled):
        return worded[-1], names[0]._replace(prose=False)
    return -1, None


def _all_lines(content: Content, start: int, lines_before: int, dialect: Dialect) -> Iterator[SplitLine]:
    """Yield every line from `start` on, split into cells."""
    cuts = [start, *_cuts(content, start, _SEARCH_BYTES, dialect if dialect.quote else None), content.size]
    for begin, end in pairwise(cuts):
        report(f"Looking for tables in {content.path.name}", begin / content.size)
        data = content.read(begin, end)
        for row in dialect.rows(dialect.squeezed(data).decode(errors="replace")):
            yield row._replace(line=row.line + lines_before)
        lines_before += data.count(b"\n")


def _likely_mark(rows: list[SplitLine]) -> str | None:
    """Guess the decimal mark, which saves reading the file twice. The whole file decides."""
    numbers = (number_format_of(cell) for row in rows[:10] for cell in row.cells[:100])
    marks = [next(iter(number.templates)) for number in numbers if number and len(number.templates) == 1]
    return max(".,", key=marks.count) if marks else None


def _nothing(path: Path, options: LoadOptions, overlong: bool) -> MlrError:
    """Make the error for a file in which no row was found."""
    if overlong:
        message = f"the first line of {path.name} has a cell too long to be a name"
        return MlrError("unknown-format", message, "check that it is a table, and that its quotes are closed")
    if options.skip:
        return MlrError(
            "empty-file", f"{path.name} has nothing after line {options.skip:,}", "skip fewer lines"
        )
    return MlrError("empty-file", f"{path.name} is empty", "check that it was saved or downloaded whole")


def _after_lines(content: Content, position: int, count: int) -> int:
    """Return the position so many lines further on."""
    while count and (data := content.read(position, position + _HEAD_BYTES)):
        lines = data.split(b"\n", count)
        count -= len(lines) - 1
        position += len(data) - (0 if count else len(lines[-1]))
    return position


def _after_empty_lines(content: Content, position: int) -> tuple[int, int]:
    """Return the position of the next line that is not empty, and how many were passed."""
    count = 0
    while empty := re.match(rb"[ \t\r\n]*\n", content.read(position, position + _HEAD_BYTES)):
        position, count = position + empty.end(), count + empty[0].count(b"\n")
    return position, count


def _head_bytes(content: Content, start: int) -> bytes:
    """Read whole lines: a good many, or a few if they are very long."""
    size = _HEAD_BYTES
    while (head := content.read(start, start + size)).count(b"\n") < _HEAD_LINES and size < LINE_BYTES:
        if start + size >= content.size:
            break
        size *= 4
    if start + size >= content.size:
        return head
    if b"\n" not in head:
        message = f"{content.path.name} has a line of over {LINE_BYTES:,} bytes"
        raise MlrError("limit", message, "check that it is a table, with a row on each line")
    return head[: head.rindex(b"\n") + 1]


def _cuts(content: Content, start: int, size: int, careful: Dialect | None) -> Iterator[int]:
    """Yield line ends about `size` apart. A piece finds out if a careless cut fell within quotes."""
    reach = size
    least_left = max(size // 4, 1_024)  # A total is known by being in the last piece with other rows.
    while start + reach + least_left < content.size:
        cut = content.line_end(start + reach)
        if careful and reach < size + LINE_BYTES:  # Past that, the piece reports a quote that never closes.
            cut = start + careful.whole_rows(content.read(start, cut))
        if cut == content.size:
            return
        if cut == start:
            reach *= 2
        else:
            yield cut
            start, reach = cut, size

"""A table as an xlsx workbook. Text is stored as text, so nothing in it can run as a formula.

XlsxWriter makes the workbook. It takes microseconds over each cell, so the rows are spelled here, by column.
"""

from __future__ import annotations

import datetime
import io
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name, xl_range

from mlrlang.data import arrow
from mlrlang.data.formats.rows import nearly_empty
from mlrlang.data.formats.sheet.read import TEXT_PROPERTY
from mlrlang.errors import MlrError
from mlrlang.parallel import ordered_map

_ROWS, _COLUMNS, _CHARACTERS = 1_048_576, 16_384, 32_767
"""Excel's limits."""
_SERIAL_1970 = 25_569
_FIRST_SERIAL = 61
"""1 March 1900. Excel has no earlier dates that it counts rightly."""
_STYLES = {
    "name": {"bold": True},
    "day": {"num_format": "yyyy-mm-dd"},
    "time": {"num_format": "yyyy-mm-dd hh:mm:ss"},
}
_STYLED = {name: f' s="{number}"' for number, name in enumerate(_STYLES, 1)}
_SHEET = "xl/worksheets/sheet1.xml"
_ESCAPED = "[\0-\x08\x0b-\x1f\ufffe\uffff]|_x[0-9a-fA-F]{4}"
"""What XML cannot hold is spelled as in _x001F_, so text that looks like that needs escaping too."""
_SLICE_ROWS = 4_096


def write(file: BinaryIO, batches: Iterator[pa.RecordBatch], ending: str, plain: bool) -> None:
    first = next(batches)
    names, text, n_rows = first.schema.names, dict[str, None](), 1

    def numbered() -> Iterator[tuple[pa.RecordBatch, int]]:
        nonlocal n_rows
        for batch in chain([first], batches):
            if n_rows + len(batch) > _ROWS or len(names) > _COLUMNS:
                message = f"a sheet holds at most {_ROWS - 1:,} rows and {_COLUMNS:,} columns"
                raise MlrError("limit", message, "export it as .csv or .parquet")
            text.update(
                dict.fromkeys(field.name for field in batch.schema if pa.types.is_dictionary(field.type))
            )
            yield from (
                (batch[at : at + _SLICE_ROWS], n_rows + at) for at in range(0, len(batch), _SLICE_ROWS)
            )
            n_rows += len(batch)

    # The rows wait in a file, since what stands before them in the archive depends on their size.
    with tempfile.TemporaryFile(prefix="mlrlang-") as rows:
        cells = _text_cells(arrow.strings(names), np.zeros(len(names), int), _STYLED["name"]).to_pylist()
        header = "".join(f'<c r="{xl_col_to_name(place)}1"{cell}' for place, cell in enumerate(cells))
        rows.write(f'<sheetData><row r="1">{header}</row>'.encode())
        rows.writelines(ordered_map(lambda part: _rows(*part), numbered()))
        large = rows.tell() > zipfile.ZIP64_LIMIT // 2
        rows.seek(0)
        empty = _workbook(first.schema, text)
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name in empty.namelist():
                with archive.open(name, "w", force_zip64=large and name == _SHEET) as part:
                    before, *after = re.split(rb"<sheetData>.*(?=</sheetData>)", empty.read(name))
                    span = f'<dimension ref="{xl_range(0, 0, n_rows - 1, len(names) - 1)}"'
                    part.write(re.sub(rb'<dimension ref="[^"]*"', span.encode(), before))
                    if after:
                        shutil.copyfileobj(rows, part, 1 << 20)
                        part.write(after[0])


def _workbook(schema: pa.Schema, text: Iterable[str]) -> zipfile.ZipFile:
    """All but the cells."""
    with xlsxwriter.Workbook(memory := io.BytesIO(), {"in_memory": True}) as book:
        # A fixed date, so that the same table gives the same bytes.
        book.set_properties({"created": datetime.datetime(2000, 1, 1)})
        for number, name in enumerate(name for name in text if 0 < len(name) <= 255 and name.isprintable()):
            book.set_custom_property(f"{TEXT_PROPERTY} {number + 1}", name, "text")
        sheet = book.add_worksheet("data")
        sheet.freeze_panes(1, 0)
        for place, field in enumerate(schema):
            width = max(min(len(field.name), 40), 18 if "time" in str(field.type) else 10)
            sheet.set_column(place, place, width + 2)
        for place, style in enumerate(_STYLES.values()):  # Styles are numbered as they are first used.
            sheet.write_blank(0, place, None, book.add_format(style))
    return zipfile.ZipFile(memory)


def _rows(batch: pa.RecordBatch, start: int) -> memoryview:
    rows, bare = start + np.arange(len(batch)), nearly_empty(batch)
    numbers = arrow.cast(arrow.from_numpy(rows + 1), pa.string())
    parts: list[pa.Array | str] = ['<row r="', numbers, '">']
    for place, column in enumerate(batch.columns):
        cells = _cells(column, rows)
        if bare is not None:
            gap = arrow.strings([' t="e"><f>NA()</f><v>#N/A</v></c>'])
            cells = arrow.call("coalesce", cells, arrow.take(gap, np.where(bare, 0, -1)))
        cells = arrow.joined(f'<c r="{xl_col_to_name(place)}', numbers, '"', cells)
        parts.append(arrow.call("coalesce", cells, arrow.strings([""])[0]) if cells.null_count else cells)
    return arrow.text_bytes(arrow.joined(*parts, "</row>"))[1].data


def _cells(column: pa.Array, rows: np.ndarray) -> pa.Array:
    """Each cell's element from after its address, or null if it is missing."""
    kind, style = column.type, ""
    if pa.types.is_boolean(kind):
        column, style = arrow.cast(column, pa.int8()), ' t="b"'
    elif pa.types.is_temporal(kind):
        ticks = arrow.to_numpy(arrow.cast(column, pa.timestamp("us")).view(pa.int64()))
        if ((days := ticks / 86_400e6 + _SERIAL_1970) < _FIRST_SERIAL).any():
            return _text_cells(arrow.cast(column, pa.string()), rows)
        column, style = (
            arrow.from_numpy(days, np.isnan(days)),
            _STYLED["day" if pa.types.is_date(kind) else "time"],
        )
    elif pa.types.is_dictionary(kind):
        return _text_cells(arrow.call("array_take", column.dictionary, column.indices), rows)
    cells = arrow.joined(f"{style}><v>", arrow.cast(column, pa.string()), "</v></c>")
    if pa.types.is_floating(kind) and (endless := np.isinf(values := arrow.to_numpy(column))).any():
        words = arrow.take(arrow.strings(["Inf", "-Inf"]), (values < 0).astype(int))
        return arrow.call("if_else", arrow.from_numpy(endless), _text_cells(words, rows), cells)
    return cells


def _text_cells(text: pa.Array, rows: np.ndarray, style: str = "") -> pa.Array:
    if (lengths := arrow.to_numpy(arrow.call("utf8_length", text), 0)).max() > _CHARACTERS:
        row, length = rows[lengths.argmax()], lengths.max()
        message = f"row {row} has text of {length:,} characters, and a cell of a sheet holds {_CHARACTERS:,}"
        raise MlrError("limit", message, "export it as .csv or .parquet")
    if (odd := arrow.matches(text, _ESCAPED)).any():
        words = [
            re.sub(_ESCAPED, lambda found: f"_x{ord(found[0][0]):04X}_{found[0][1:]}", word)
            for word in arrow.take(text, odd).to_pylist()
        ]
        text = arrow.call("replace_with_mask", text, arrow.from_numpy(odd), arrow.strings(words))
    for sign, entity in ("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"):
        text = arrow.swapped(text, sign, entity)
    # Some readers take the attribute for part of the text, so it goes only where it is needed.
    blanks = arrow.matches(text, r"^\s|\s$").astype(int)
    opening = arrow.take(arrow.strings(["<t>", '<t xml:space="preserve">']), blanks)
    return arrow.joined(f'{style} t="inlineStr"><is>', opening, text, "</t></is></c>")

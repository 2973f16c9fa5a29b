"""This module writes an xlsx workbook. Text is stored as text, so nothing in it can run as a formula."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import xlsxwriter

from mlrlang.data import arrow
from mlrlang.data.cells.dates import SERIAL_1970
from mlrlang.data.formats import WriteOptions
from mlrlang.data.formats.rows import nearly_empty
from mlrlang.data.formats.sheet import TEXT_PROPERTY
from mlrlang.data.scratch import temporary_folder
from mlrlang.errors import MlrError

_MOST_ROWS, _MOST_COLUMNS = 1_048_575, 16_384
"""A sheet holds so many below its header."""
_CHARACTERS = 32_767
"""A cell holds at most so many."""
_FIRST_SERIAL = 61
"""This is 1 March 1900. Excel has no earlier dates that it counts rightly."""


class _AllDigits(float):
    """An `_AllDigits` is formatted in full, where XlsxWriter's 16 digits are one short for a double."""

    def __format__(self, spec: str) -> str:
        return float.__repr__(self)


def write(file: BinaryIO, batches: Iterator[pa.RecordBatch], options: WriteOptions) -> None:
    """Write the batches as the one sheet of a workbook."""
    _require_fits(options.n_rows, 0)
    with temporary_folder() as folder:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        # A fixed date, so that the same table gives the same bytes.
        book.set_properties({"created": datetime.datetime(2000, 1, 1)})
        sheet = book.add_worksheet("data")
        try:
            _fill(book, sheet, batches)
            book.close()
        except xlsxwriter.exceptions.FileCreateError as problem:
            raise problem.args[0] from None


def _require_fits(n_rows: int, n_columns: int) -> None:
    if n_rows > _MOST_ROWS or n_columns > _MOST_COLUMNS:
        message = f"a sheet holds at most {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns"
        raise MlrError("limit", message, "export it as .csv or .parquet")


def _write_header(book: Any, sheet: Any, schema: pa.Schema) -> None:
    """Write the names in bold, keep them in view, and make each column wide enough."""
    bold = book.add_format({"bold": True})
    for place, field in enumerate(schema):
        least = 18 if pa.types.is_timestamp(field.type) else 10
        sheet.set_column(place, place, max(min(len(field.name), 40), least) + 2)
        _write_text(sheet, 0, place, field.name, bold)
    sheet.freeze_panes(1, 0)


def _fill(book: Any, sheet: Any, batches: Iterator[pa.RecordBatch]) -> None:
    """Write the header and the rows, and record which columns are factors."""
    spellings = {True: "yyyy-mm-dd", False: "yyyy-mm-dd hh:mm:ss"}
    formats = {whole: book.add_format({"num_format": spelling}) for whole, spelling in spellings.items()}
    row, text = 1, dict[str, None]()
    for number, batch in enumerate(batches):
        _require_fits(row - 1 + len(batch), batch.num_columns)
        if number == 0:
            _write_header(book, sheet, batch.schema)
        bare = nearly_empty(batch)
        text |= dict.fromkeys(field.name for field in batch.schema if pa.types.is_dictionary(field.type))
        writers, columns = zip(*(_cells(sheet, column, formats) for column in batch.columns), strict=True)
        for at, cells in enumerate(zip(*columns, strict=True)):
            for place, cell in enumerate(cells):
                if cell is not None:
                    writers[place](row, place, cell)
                elif bare is not None and bare[at]:
                    sheet.write_formula(row, place, "=NA()", None, "#N/A")
            row += 1
    for number, name in enumerate(name for name in text if 0 < len(name) <= 255 and name.isprintable()):
        book.set_custom_property(f"{TEXT_PROPERTY} {number + 1}", name, "text")


def _cells(sheet: Any, column: pa.Array, formats: dict[bool, Any]) -> tuple[Callable[..., Any], list[Any]]:
    """Return the function that writes one of a column's cells, and the cells, with None for missing."""
    kind = column.type
    if pa.types.is_dictionary(kind) or pa.types.is_string(kind):
        return partial(_write_text, sheet), column.cast(pa.string()).to_pylist()
    if pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return sheet.write_boolean, column.to_pylist()
    if pa.types.is_temporal(kind):
        whole = pa.types.is_date(kind)
        days = arrow.to_numpy(column.cast(pa.timestamp("us")).view(pa.int64())) / 86_400e6 + SERIAL_1970
        if (days < _FIRST_SERIAL).any():
            return partial(_write_text, sheet), column.cast(pa.string()).to_pylist()
        return lambda *cell: sheet.write_number(*cell, formats[whole]), _numbers(days)
    values = arrow.to_numpy(column).astype(float)
    if not np.isinf(values).any():
        return sheet.write_number, _numbers(values)

    def write(row: int, place: int, value: float) -> None:
        if np.isinf(value):
            sheet.write_string(row, place, "Inf" if value > 0 else "-Inf")
        else:
            sheet.write_number(row, place, value)

    return write, _numbers(values)


def _numbers(values: np.ndarray) -> list[float | None]:
    return [_AllDigits(value) if value == value else None for value in values.tolist()]


def _write_text(sheet: Any, row: int, place: int, text: str, style: Any = None) -> None:
    if len(text) > _CHARACTERS:
        message = (
            f"row {row} has text of {len(text):,} characters, and a cell of a sheet holds {_CHARACTERS:,}"
        )
        raise MlrError("limit", message, "export it as .csv or .parquet")
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup of its own.
        sheet.write_rich_string(row, place, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, place, text, style)

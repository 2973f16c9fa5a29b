"""This module reads xlsx, xls, xlsb and ods. Their rows and text get the same care as a text file's."""

from __future__ import annotations

import datetime
import html
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import python_calamine as calamine

from mlrlang.data import arrow
from mlrlang.data.cells.notation import BLANKS
from mlrlang.data.cells.raw import RawCells, SheetCells, TextCells, as_categories, text_of
from mlrlang.data.formats.choosing import place_of
from mlrlang.data.formats.layout import HEAD_ROWS, Placement, SplitLine, find_layout
from mlrlang.data.formats.rows import data_rows
from mlrlang.data.formats.sections import Section, chosen_section, find_sections, may_hold_several
from mlrlang.data.formats.sheet import TEXT_PROPERTY
from mlrlang.data.options import PREVIEW_ROWS, LoadOptions
from mlrlang.data.source import Batch, HeldPiece, IrregularLines, TableSource, damaged
from mlrlang.errors import MlrError
from mlrlang.limits import SHEET_CELLS
from mlrlang.result import Note
from mlrlang.wording import listed

_PROPERTIES = "docProps/custom.xml"
_DAY = datetime.timedelta(days=1)
_TIMES = (datetime.timedelta, datetime.time)


def open_source(path: Path, options: LoadOptions) -> TableSource:
    """Read one sheet whole."""
    text_columns = _verified_text_columns(path)
    try:
        with _workbook(path) as book:
            sheet, placement, others = _chosen(path, book, options)
            grid = _grid(sheet, options, PREVIEW_ROWS if options.preview else None)
    except calamine.PasswordError:
        raise MlrError(
            "cannot-read", f"{path.name} is protected by a password", "save a copy without one"
        ) from None
    except calamine.CalamineError as problem:
        if "cell" in str(problem).lower() and "limit" in str(problem).lower():
            raise _too_many_cells(path.name) from None
        raise damaged(path, "a spreadsheet", problem) from None
    if options.legacy:  # Such a model learned durations and times of day as text.
        grid = [[str(cell) if isinstance(cell, _TIMES) else cell for cell in row] for row in grid]
    lines_above, found = _lines_above(sheet, options), [f'sheet "{sheet.name}"']
    if may_hold_several(options) and (
        section := chosen_section(path, _sections(grid, lines_above), options.table)
    ):
        skipped = max(0, section.first_line - 1 - lines_above)
        grid = grid[skipped : section.end_line and section.end_line - 1 - lines_above]
        lines_above += skipped
        rows = list(_lines(grid[:HEAD_ROWS], lines_above))
        placement = find_layout(rows, replace(options, skip=None) if skipped else options)
        found.append(f'table "{section.name}"')
    layout, first, irregular, notes, labels = placement
    if others:
        message = f'Read the sheet "{sheet.name}"; the file also has {listed(map(_quoted, others))}.'
        notes.append(Note("other-sheets", message, f"for another: sheet={_quoted(others[0])}"))

    cells, inner = np.array(grid[first:], object).reshape(-1, layout.width), IrregularLines()
    columns = list(map(_column, cells.T))
    keep = data_rows([text_of(column) for column in columns], layout, lambda row: row + 1, True, inner)
    if keep is not None:
        cells = cells[keep]
        columns = list(map(_column, cells.T))
    n_rows = len(cells)
    raws = [
        _as_declared(c) if name in text_columns else c for name, c in zip(layout.names, columns, strict=False)
    ]
    return TableSource(
        layout.names,
        [HeldPiece(Batch(raws, n_rows, len(grid) - first, inner))],
        n_rows,
        path,
        found=found,
        labels=labels,
        notes=notes,
        irregular=irregular,
        lines_before=lines_above + first,
        line_noun="sheet row",
    )


def _workbook(path: Path) -> Any:
    """Open a workbook by its contents. If that fails, only opening it by its name's ending tells why."""
    try:
        with path.open("rb") as file:
            return calamine.CalamineWorkbook.from_filelike(file)
    except calamine.CalamineError:
        return calamine.CalamineWorkbook.from_path(path)


def _lines(grid: list[list[Any]], lines_above: int) -> Iterator[SplitLine]:
    """Yield a sheet's rows as a text file's lines would be."""
    for number, row in enumerate(grid, lines_above + 1):
        yield SplitLine(number, [_spelled(cell).strip(BLANKS) for cell in row])


def _sections(grid: list[list[Any]], lines_above: int) -> list[Section]:
    """Find the sheet's tables. A later one starts below a row that has at most one cell."""
    sparse = [len(row) - row.count("") < 2 for row in grid]
    parts = sum(not is_sparse for is_sparse, _ in groupby(sparse))
    return find_sections(_lines(grid, lines_above)) if parts > 1 else []


def _quoted(name: str) -> str:
    return f'"{name}"'


def _chosen(path: Path, book: Any, options: LoadOptions) -> tuple[Any, Placement, list[str]]:
    """Return the sheet asked for, or else the first with a table, and the names of those passed over."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if options.sheet is not None:
        names = [names[place_of(path, names, options.sheet, "sheet")]]
    else:
        visible = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
        names = visible or names
    best = None
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = list(_lines(_grid(sheet, options, HEAD_ROWS), _lines_above(sheet, options)))
        if not any(row.filled for row in rows):
            continue
        placement = find_layout(rows, options)
        has_rows = sum(row.filled > 1 for row in rows[placement.start :]) > 2
        merit = (has_rows, any(placement.layout.quantitative))
        if not best or merit > best[0]:
            best = merit, sheet, placement
        if all(merit):
            break
    if not best:
        which = path.name if options.sheet is None else f'the sheet "{names[0]}" of {path.name}'
        raise MlrError(
            "empty-file", f"{which} is empty", "check sheet= and skip=, and that it was saved whole"
        )
    _, sheet, placement = best
    # Old versions of Excel gave every workbook three sheets.
    unused = [name for name in ("Sheet2", "Sheet3") if name in names and name != sheet.name]
    passed = {
        sheet.name,
        *(name for name in unused if not book.get_sheet_by_name(name, load_merged_cells=False).height),
    }
    return sheet, placement, [name for name in names if name not in passed]


def _lines_above(sheet: Any, options: LoadOptions) -> int:
    """Count the rows above the first that is read, which are empty or left out by `skip=`."""
    return max(sheet.start[0] if sheet.start else 0, options.skip or 0)


def _too_many_cells(what: str) -> MlrError:
    message = f"{what} spans more than {SHEET_CELLS:,} cells"
    return MlrError("limit", message, "delete any stray cells far from the table, or save it as CSV")


def _grid(sheet: Any, options: LoadOptions, most: int | None = None) -> list[list[Any]]:
    """Return a sheet's rows as lists of Python's objects: all, or only the first `most`."""
    if sheet.height * sheet.width > SHEET_CELLS:
        raise _too_many_cells(f'the sheet "{sheet.name}"')
    skipped = _lines_above(sheet, options) - (sheet.start[0] if sheet.start else 0)
    return sheet.to_python(nrows=most and min(most + skipped, sheet.height), preserve_errors=True)[skipped:]


def _spelled(cell: Any) -> str:
    """Return a cell as the text that reads as its value."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, _TIMES):
        cell = _number(cell)
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.date):
        return cell.isoformat().removesuffix("T00:00:00")
    return cell.value if isinstance(cell, calamine.CellError) else str(cell)


def _number(cell: Any) -> float:
    """Return the number that a cell stores, or NaN. Durations and times of day are stored as days."""
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(datetime.date.min, cell) - datetime.datetime.min
    if isinstance(cell, datetime.timedelta):
        return cell / _DAY
    return cell if type(cell) in (float, int) else np.nan


def _column(cells: np.ndarray) -> TextCells | SheetCells:
    """Convert a column. Stored numbers stay numbers, so that no decimal mark applies to them."""
    types = set(map(type, cells))
    if not types & {float, int, *_TIMES}:
        return TextCells(arrow.strings(list(cells if types == {str} else map(_spelled, cells))))
    stored = np.array(cells if types <= {float, int} else list(map(_number, cells)), float)
    return SheetCells(stored, arrow.strings(list(map(_spelled, cells[np.isnan(stored)]))))


def _verified_text_columns(path: Path) -> set[str]:
    """Check a zipped workbook's checksums, which calamine does not, and return the columns marked as text."""
    with path.open("rb") as start:
        if start.read(2) != b"PK":
            return set()
    try:
        with zipfile.ZipFile(path) as archive:
            if faulty := archive.testzip():
                raise zipfile.BadZipFile(f"the checksum of {faulty} is wrong")
            if _PROPERTIES not in archive.namelist():
                return set()
            with archive.open(_PROPERTIES) as file:
                properties = file.read(1 << 22).decode(errors="replace")
    except (
        EOFError,
        NotImplementedError,
        RuntimeError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as problem:
        raise damaged(path, "a spreadsheet", problem) from None
    return set(map(html.unescape, re.findall(rf'name="{TEXT_PROPERTY}[^>]*>\s*<[^>]*>([^<]*)<', properties)))


def _as_declared(column: TextCells | SheetCells) -> RawCells:
    """Keep as text a column that was exported as a factor."""
    words, codes = arrow.encoded(text_of(column))
    gaps = arrow.matches(words, "^(#N/A)?$")
    return as_categories(
        TextCells(arrow.take(words, np.where(gaps, -1, np.arange(len(words))))), codes, "text"
    )

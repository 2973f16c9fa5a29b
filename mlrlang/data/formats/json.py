"""This module reads JSON and JSON lines: records, or an object of columns.

A nested object gives columns with names like `a.b`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from mlrlang.data.cells.from_python import from_objects
from mlrlang.data.cells.raw import RawCells
from mlrlang.data.column import ROW_LABEL, Column
from mlrlang.data.formats.choosing import chosen_table
from mlrlang.data.formats.text.content import open_content
from mlrlang.data.options import PREVIEW_ROWS, LoadOptions
from mlrlang.data.source import TableSource, damaged, too_wide
from mlrlang.errors import MlrError
from mlrlang.limits import SHEET_CELLS, TABLE_COLUMNS

_Columns = dict[str, list[Any]]
_BLANKS = re.compile(r"(?:[\s\ufeff]+|(?://|#|```).*)*+")
"""Blanks, comments and the fences of Markdown may stand between values."""


def open_source(path: Path, options: LoadOptions) -> TableSource:
    """Read the file whole. Its strings are read as a text file's cells are."""
    content, _, found = open_content(path, replace(options, preview=False))
    try:
        text = content.read(0, content.size).decode()
        values = list(islice(_values(text), PREVIEW_ROWS if options.preview else None))
        columns = _columns(path, values, options.table)
    except UnicodeDecodeError:
        raise damaged(path, "JSON", "it is not UTF-8 throughout") from None
    except (ValueError, RecursionError) as problem:
        raise damaged(path, "JSON", problem) from None
    cells = [_dated(from_objects(column, "file")) for column in columns.values()]
    n_rows = max(map(len, columns.values()), default=0)
    return TableSource.held(list(columns), cells, n_rows, path, found=found, likely_mark=".")


def _dated(cells: RawCells | None) -> RawCells | None:
    """Take milliseconds since 1970 that all fall on a midnight for dates, which pandas writes so."""
    if not isinstance(cells, Column) or cells.kind != "number":
        return cells
    days = cells.values / 86_400_000
    known = days[~np.isnan(days)]
    # Smaller counts are more likely durations, and larger ones keys.
    if 1_000 < np.abs(known).max(initial=0) < 100_000 and (known % 1 == 0).all():
        return Column("date", days)
    return cells


def _values(text: str) -> Iterator[Any]:
    """Yield the values that follow each other in the text, as they do in JSON lines."""
    decoder, position = json.JSONDecoder(), 0
    while (blanks := _BLANKS.match(text, position)) and blanks.end() < len(text):
        value, position = decoder.raw_decode(text, blanks.end())
        yield value


def _columns(path: Path, values: list[Any], table: str | int | None) -> _Columns:
    """Find the table in a file's values, in whichever layout it was written."""
    if not values:
        raise _no_table(path, "holds nothing")
    if len(values) > 1 or isinstance(document := values[0], list):
        return _from_records(path, values if len(values) > 1 else document)
    if document.get("format") == "mlrlang model":
        raise MlrError("unknown-format", f"{path.name} is a model, not a table", f'open "{path.name}"')
    if isinstance(document.get("columns"), list) and _all_are(list, document.get("data")):
        records = [dict(zip(map(str, document["columns"]), row, strict=True)) for row in document["data"]]
        return _from_records(path, records)
    if tables := dict(_lists_of_records(document)):
        # pandas describes its table in a second one.
        names = [name for name in tables if name != "schema.fields"] or list(tables)
        return _from_records(path, tables[names[chosen_table(path, names, table)]])
    members = list(document.values())
    if _all_are(list, members):
        if len(set(map(len, members))) > 1:
            raise _no_table(path, "has lists of different lengths")
        return document
    if _all_are(dict, members):  # pandas writes {column: {row: value}}, or else {row: {column: value}}.
        if all(name.isdigit() for name in document) and not all(name.isdigit() for name in members[0]):
            return {ROW_LABEL: list(document), **_from_records(path, members)}
        rows = list(dict.fromkeys(chain.from_iterable(members)))
        _require_small(path, len(rows), len(members))
        return {ROW_LABEL: rows, **{name: list(map(cells.get, rows)) for name, cells in document.items()}}
    return _from_records(path, values)


def _all_are(kind: type, values: Any) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)


def _lists_of_records(document: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Yield each list of objects within a document, with the path that leads to it."""
    for name, member in document.items():
        if _all_are(dict, member):
            yield prefix + name, member
        elif isinstance(member, dict):
            yield from _lists_of_records(member, f"{prefix}{name}.")


def _from_records(path: Path, records: list[Any], prefix: str = "") -> _Columns:
    """Turn objects into columns, with None where one lacks a member."""
    if not _all_are(dict, records):
        raise _no_table(path, "is not a list of objects with named members")
    names = dict.fromkeys(chain.from_iterable(records))
    _require_small(path, len(records), len(names))
    columns: _Columns = {}
    for name in names:
        cells = [record.get(name) for record in records]
        found = {prefix + name: cells}
        if set(map(type, cells)) - {type(None)} == {dict}:
            found = _from_records(path, [cell or {} for cell in cells], f"{prefix}{name}.")
        if twice := columns.keys() & found.keys():
            raise _no_table(path, f"has two members that would both be the column {min(twice)}")
        columns |= found
        _require_small(path, len(records), len(columns))
    return columns


def _require_small(path: Path, n_rows: int, n_columns: int) -> None:
    """Refuse a table past the limits, which a small file can reach if its records share few names."""
    if n_columns > TABLE_COLUMNS:
        raise too_wide(path)
    if n_rows * n_columns > SHEET_CELLS:
        raise MlrError("limit", f"{path.name} spans over {SHEET_CELLS:,} cells", "save it as CSV or Parquet")


def _no_table(path: Path, problem: str) -> MlrError:
    hint = 'write the table as [{"x": 1, "y": 2}, ...], or one such object on each line'
    return MlrError("unknown-format", f"the JSON in {path.name} {problem}", hint)

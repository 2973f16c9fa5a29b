"""This module reads a table of an SQLite database, or the result of a query that can only read."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from mlrlang.data.cells.from_python import from_objects
from mlrlang.data.formats.choosing import chosen_table
from mlrlang.data.memory import memory_limit
from mlrlang.data.options import PREVIEW_ROWS, LoadOptions
from mlrlang.data.source import TableSource, damaged
from mlrlang.errors import MlrError
from mlrlang.progress import report
from mlrlang.wording import listed

_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_TABLES = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
_CELL_BYTES = 48
"""A cell takes about so much while it is a Python object."""
_STEPS_BETWEEN_SIGNALS = 100_000


def open_source(path: Path, options: LoadOptions) -> TableSource:
    """Read all the rows of the table or query. Text is read as a text file's cells are."""
    tables: list[str] = []
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            database.execute("PRAGMA trusted_schema = OFF")
            database.set_authorizer(
                lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
            )
            # Python notices Ctrl-C only while it runs, and the query then stops.
            database.set_progress_handler(lambda: 0, _STEPS_BETWEEN_SIGNALS)
            tables = [name for (name,) in database.execute(_TABLES)]
            query, found = options.query, []
            if query is None:
                table = tables[chosen_table(path, tables, options.table)]
                query, found = 'SELECT * FROM "{}"'.format(table.replace('"', '""')), [f'table "{table}"']
            names, columns = _fetched(path, database.execute(query, dict(options.bindings)), options)
    except (sqlite3.Error, UnicodeError) as problem:
        raise _failure(path, problem, tables if options.query is not None else None) from None
    cells = [from_objects(column, "file") for column in columns]
    return TableSource.held(names, cells, len(columns[0]), path, found=found, likely_mark=".")


def _fetched(path: Path, cursor: sqlite3.Cursor, options: LoadOptions) -> tuple[list[str], list[list[Any]]]:
    """Return a query's names and columns, or refuse it once its rows would not fit in memory."""
    if not cursor.description:
        raise MlrError("bad-query", "the query selects nothing", 'write one such as "SELECT * FROM sales"')
    names = [column[0] for column in cursor.description]
    columns: list[list[Any]] = [[] for _ in names]
    most_rows = memory_limit() // 2 // (_CELL_BYTES * len(names))
    while rows := cursor.fetchmany(PREVIEW_ROWS):
        for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
            column += cells
        if options.preview:
            break
        if len(columns[0]) > most_rows:
            message = f"more rows come from {path.name} than fit in memory"
            raise MlrError("limit", message, "select fewer rows or columns with query=")
        report(f"Reading {path.name}")
    return names, columns


def _failure(path: Path, problem: Exception, tables: list[str] | None) -> BaseException:
    """Say what went wrong. `tables` is given if the query was the user's own."""
    name = getattr(problem, "sqlite_errorname", "")
    if name == "SQLITE_INTERRUPT":
        return KeyboardInterrupt()
    if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
        hint = "close the program that is writing to it, or load a copy"
        return MlrError("cannot-read", f"cannot read {path.name}: {problem}", hint)
    if tables is None or name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return damaged(path, "an SQLite database", problem)
    if name == "SQLITE_AUTH" or "not authorized" in str(problem):
        return MlrError("bad-query", "a query can only read, and not write or attach", "write one SELECT")
    hint = f"write one SELECT on {listed(tables, 12)}"
    if "binding" in str(problem).lower():
        hint = "declare it first, as in param month, and write it $month, with no quotes of its own"
    return MlrError("bad-query", f"the query failed: {problem}", hint)

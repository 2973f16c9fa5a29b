"""Running statements on columns, whole or a few rows at a time, and reading their results."""

import warnings

from mlrlang.commands.interpreter import run
from mlrlang.commands.session import Session
from mlrlang.data.frames import from_frame
from mlrlang.data.table import MemoryTable
from mlrlang.expressions import Dataset


class InBlocks(MemoryTable):
    """Stands for a table that is too large to hold, and counts its passes."""

    in_memory = False
    passes = 0
    rows_a_block = 29

    def map(self, task, names, *aligned, block_rows=None):
        self.passes += 1
        return super().map(task, names, *aligned, block_rows=self.rows_a_block)


def session_on(columns, blocks=False):
    table = from_frame(columns)
    return Session(table=Dataset(InBlocks(table.columns, table.fields, table.n_rows) if blocks else table))


def session_in_blocks_of(rows, columns):
    session = session_on(columns, blocks=True)
    session.table.table.rows_a_block = rows
    return session


def last(script, columns, blocks=False):
    """The last statement's result. A warning is a failure."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return run(columns if isinstance(columns, Session) else session_on(columns, blocks), script)[-1]


def rows_of(result, table):
    columns = result.tables[table].columns
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def by_name(result, table):
    return {next(iter(row.values())): row for row in rows_of(result, table)}


def codes(result):
    return [note.code for note in result.notes]

"""This module makes the columns of a table that fits in memory, from what the first pass kept."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
import pyarrow as pa

from mlrlang.data.cells.levels import MANY_LEVELS
from mlrlang.data.cells.parser import ColumnParser
from mlrlang.data.cells.raw import EncodedCells
from mlrlang.data.column import Column
from mlrlang.data.first_pass import FirstPass


class LazyColumns(Mapping[str, Column]):
    """`LazyColumns` are columns by name, some of which are made only when they are first used."""

    def __init__(self, entries: Mapping[str, Column | Callable[[], Column]]) -> None:
        self.entries = dict(entries)

    def __getitem__(self, name: str) -> Column:
        entry = self.entries[name]
        if not isinstance(entry, Column):
            entry = self.entries[name] = entry()
        return entry

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


def held_columns(first_pass: FirstPass, parsers: Mapping[str, ColumnParser]) -> LazyColumns:
    """Finish the columns. One of very many strings is not sorted and coded unless it is used."""
    values, columns = first_pass.values(), LazyColumns({})
    for name, parser in parsers.items():
        parts = first_pass.encoded.get(name, {})
        room = np.empty(first_pass.n_rows, np.int32) if parser.coded else values[name]
        finish = partial(_finished, parser, parts, room)
        is_large = sum(len(part.dictionary) for part in parts.values()) > MANY_LEVELS
        columns.entries[name] = finish if is_large else finish()
    return columns


def _finished(parser: ColumnParser, parts: Mapping[int, EncodedCells], values: np.ndarray) -> Column:
    """Make the column, after writing into `values` the parts that were held as text."""
    if parts:
        table, start = parser.lookup_table(pa.concat_arrays([part.dictionary for part in parts.values()])), 0
        for row, part in parts.items():
            # The last entry stays last, since the code -1 picks it for a missing cell.
            own = np.append(table[start : start + len(part.dictionary)], table[-1])
            values[row : row + len(part.codes)] = own.take(part.codes)
            start += len(part.dictionary)
    return parser.column(values)

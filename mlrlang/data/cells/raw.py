"""This module defines the forms in which a column's cells arrive, before their type is decided."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlrlang.data import arrow
from mlrlang.data.cells.numbers import parse_numbers, read_numbers
from mlrlang.data.cells.traits import NumberTraits
from mlrlang.data.column import Column

Origin = Literal["file", "frame", "text", "categories", "numeric categories"]
"""The origin of some text is what its source says about it.

| file               | nothing, so it may be numbers, dates or logicals                                   |
| frame              | the same, but plain numbers are codes, since a DataFrame could have held numbers   |
| text               | it is text, and only an empty cell is missing                                      |
| categories         | as text, and the dictionary lists the levels in order                              |
| numeric categories | as text, and the levels sort as numbers                                            |
"""


@dataclass(frozen=True, eq=False)
class TextCells:
    """`TextCells` hold text that may mean anything. A null is missing whatever the options say."""

    cells: pa.Array


@dataclass(frozen=True, eq=False)
class SheetCells:
    """`SheetCells` are a sheet's column, in which some cells are stored as numbers and the others as text."""

    values: np.ndarray
    """These are the stored numbers, with NaN where a cell holds something else."""
    others: pa.Array
    """This is the text of those other cells, in order."""


@dataclass(frozen=True, eq=False)
class EncodedCells:
    """`EncodedCells` hold text as positions in a dictionary of distinct strings, with -1 for missing."""

    dictionary: pa.Array
    codes: np.ndarray
    origin: Origin = "file"

    def uses(self) -> np.ndarray:
        """Count the cells that hold each string of the dictionary."""
        return np.bincount(self.codes + 1, minlength=len(self.dictionary) + 1)[1:]


RawCells = TextCells | SheetCells | EncodedCells | Column
"""A Column here holds numbers, dates or logicals from a format that has types."""


@dataclass(frozen=True)
class CellOptions:
    """`CellOptions` say how to read the cells of all the columns of a table."""

    decimal_mark: str = "."
    missing: tuple[str, ...] | None = None
    """These markers of missing values take the place of the usual ones."""
    formula_guard: bool = False
    """Text may carry the apostrophe that keeps a spreadsheet from running it."""
    utc: bool = False
    """Times with an offset, such as +02:00, are converted to UTC. A zone's name, such as EST, is ignored."""

    @cached_property
    def missing_codes(self) -> np.ndarray:
        """Return the markers that are numbers. They come from a script, so a point is tried first."""
        markers = arrow.strings(self.missing or ())
        values = parse_numbers(markers, ".")
        values = np.where(np.isnan(values), parse_numbers(markers, ","), values)
        return values[~np.isnan(values)]

    def without_codes(self, values: np.ndarray) -> np.ndarray:
        """Replace the numbers that mark missing values with NaN."""
        if not self.missing or not len(self.missing_codes):
            return values
        return np.where(np.isin(values, self.missing_codes), np.nan, values)

    def column_without_codes(self, column: Column) -> Column:
        """Apply the markers of missing values to a column that came with its type."""
        if column.kind != "number" or not self.missing:
            return column
        return replace(column, values=self.without_codes(column.values))


def dictionary_encoded(raw: RawCells, origin: Origin | None = None) -> EncodedCells:
    """Convert cells of any form to encoded text, and optionally say what their origin is."""
    if not isinstance(raw, EncodedCells):
        raw = EncodedCells(*arrow.encoded(as_text(raw) if isinstance(raw, Column) else text_of(raw)))
    return replace(raw, origin=origin) if origin else raw


def text_of(raw: TextCells | SheetCells, rows: np.ndarray | None = None) -> pa.Array:
    """Return the text of the cells at some positions, or of all."""
    if isinstance(raw, TextCells):
        return arrow.take(raw.cells, rows)
    values, others = raw.values, raw.others
    if rows is not None:
        place_in_others = np.cumsum(np.isnan(values)) - 1
        values = values[rows]
        others = arrow.take(others, place_in_others[rows][np.isnan(values)])
    return pc.replace_with_mask(as_text(Column("number", values)), arrow.from_numpy(np.isnan(values)), others)


def numbers_of(raw: TextCells | SheetCells, mark: str) -> tuple[np.ndarray, NumberTraits]:
    """Return each cell's number, or NaN, and the ways in which they are written. No cell may be null."""
    if isinstance(raw, TextCells):
        return read_numbers(raw.cells, mark)
    values = raw.values.copy()
    values[np.isnan(values)], traits = read_numbers(raw.others, mark)
    return values, traits._replace(stored=True, unitless=True)


def as_categories(levels: RawCells, codes: np.ndarray, origin: Origin = "categories") -> EncodedCells:
    """Make cells from a factor's levels, which may repeat or be missing, and its codes, -1 if missing."""
    distinct = dictionary_encoded(levels)
    return EncodedCells(distinct.dictionary, np.append(distinct.codes, -1).astype(np.int32)[codes], origin)


def as_text(column: Column) -> pa.Array:
    """Write numbers, dates or logicals as text that reads back as the same values."""
    missing = column.missing()
    if column.kind == "logical":
        codes = np.where(missing, -1, column.values).astype(np.int8)
        return arrow.take(arrow.strings(["FALSE", "TRUE"]), codes)
    if column.kind == "date":
        return arrow.from_dates(column.cells()).cast(pa.string())
    text = arrow.from_numpy(column.values, missing).cast(pa.string())
    # Arrow turns to exponents at ten digits, which would disguise a long code.
    long = (np.abs(column.values) >= 1e9) & (np.abs(column.values) < 1e16)
    if long.any():
        long[long] = column.values[long] % 1 == 0
        digits = arrow.from_numpy(np.where(long, column.values, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(arrow.from_numpy(long), digits, text)
    return text

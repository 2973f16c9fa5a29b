"""This module converts blocks of a column's cells to values, once its type has been decided."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlrlang.data import arrow
from mlrlang.data.cells.dates import POSIX_FIRST_YEAR, DateParts, iso_dates, parse_durations
from mlrlang.data.cells.levels import MANY_LEVELS, ArrowLevels, as_levels, binary_search, cleaned
from mlrlang.data.cells.notation import FLAG, PERCENT
from mlrlang.data.cells.numbers import parse_numbers
from mlrlang.data.cells.raw import (
    CellOptions,
    RawCells,
    SheetCells,
    TextCells,
    dictionary_encoded,
    numbers_of,
)
from mlrlang.data.column import Column, Kind


class Measure(NamedTuple):
    """A `Measure` says how as.numeric gets numbers from a mixed column. New files are read by it too."""

    unit: str = ""
    """This unit, such as kg, follows the numbers and is dropped."""
    mark: str = ""
    """The numbers before the unit have this decimal mark, which is not the table's."""
    durations: bool = False
    """The numbers are the lengths in days of cells such as 1:30:00."""
    shares: bool = False
    """The plain numbers are shares, so 30% is 0.3."""


class _Coding(NamedTuple):
    """A `_Coding` holds the levels in Arrow's form and a column's, and their numbers if it is mixed."""

    strings: pa.Array
    levels: Sequence[str]
    numbers: np.ndarray | None


@dataclass(eq=False)
class ColumnParser:
    """A `ColumnParser` holds all that is needed to convert any block of one column in the same way."""

    kind: Kind
    """The cells are parsed as this kind. See also `as_written`."""
    options: CellOptions
    date_order: str | None = None
    """It is set for dates, and for a mixed column that is mostly dates."""
    first_year: int = POSIX_FIRST_YEAR
    """Years of two digits are among the hundred that start here."""
    measure: Measure = Measure()  # noqa: RUF009  It is immutable.
    flags: bool = False
    """The numbers of this mixed column may have a flag after them, such as the b of `125 b`."""
    doubtful: str = ""
    """This regular expression matches the cells of a mixed column that look like numbers but get none."""
    markers: frozenset[str] = frozenset()
    """These strings are missing in a factor or a mixed column."""
    merged: Mapping[str, str] = field(default_factory=dict)
    """This gives the level that each rarer spelling belongs to."""
    level_order: Literal["sorted", "given", "numeric"] = "sorted"
    digits: int = 0
    """Zeros pad the numbers to this width."""
    as_written: bool = False
    """The cells are parsed as mixed, but are all numbers. They give numbers that remember their text."""
    unbounded: bool = False
    """The first pass did not keep all the distinct strings, so there may be any number of them."""
    find_strings: Callable[[], pa.Array] | None = field(default=None, repr=False)
    """It gives the distinct strings. That can take a pass over the file, so it waits until needed."""
    by_block: bool = False
    """Each block has levels of its own, in the order met."""

    @property
    def coded(self) -> bool:
        """Say whether cells become codes into levels."""
        return self.kind in ("factor", "mixed")

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the means of finding the levels once they are found, since a worker needs only those."""
        settled = not self.coded or "_coding" in vars(self)
        return {**vars(self), "find_strings": None} if settled else vars(self)

    def parse(self, raw: RawCells) -> Column:
        """Convert one block of cells to a typed column."""
        if isinstance(raw, Column) and raw.kind == self.kind:
            return self.column(self.options.column_without_codes(raw).values)
        if self.kind == "number" and (
            isinstance(raw, SheetCells) or (isinstance(raw, TextCells) and not raw.cells.null_count)
        ):
            return self.column(self.options.without_codes(numbers_of(raw, self.options.decimal_mark)[0]))
        if self.kind == "date" and isinstance(raw, TextCells) and not self.options.missing:
            days = iso_dates(raw.cells)
            if days is not None:
                return self.column(days)
        encoded = dictionary_encoded(raw)
        if self.coded and self.by_block:
            coding = self._coding_of(encoded.dictionary)
            return self._coded_column(self._codes(encoded.dictionary, coding.strings)[encoded.codes], coding)
        return self.column(self.lookup_table(encoded.dictionary)[encoded.codes])

    def lookup_table(self, strings: pa.Array) -> np.ndarray:
        """Return each string's value or code, and last that of a missing cell."""
        if self.coded:
            return self._codes(strings, self._coding.strings)
        return np.append(self.values_of(strings), np.nan)

    def column(self, values: np.ndarray) -> Column:
        """Make the column from its values or codes."""
        if self.coded:
            return self._coded_column(values, self._coding)
        return Column(self.kind, values, digits=self.digits)

    def empty(self) -> Column:
        """Make a column of no rows, which shows the kind and the levels."""
        return self.column(np.empty(0, np.int32 if self.coded else float))

    def levels_among(self, strings: pa.Array) -> pa.Array:
        """Return the distinct levels that some distinct strings stand for, in the order met."""
        labels = self.labels(strings)
        present = ~arrow.is_in(labels, self.markers)
        if self.options.missing and len(codes := self.options.missing_codes):
            present &= ~np.isin(parse_numbers(labels, self.options.decimal_mark), codes)
        levels = arrow.take(labels, present)
        return levels if labels.equals(strings) else levels.unique()

    def labels(self, strings: pa.Array) -> pa.Array:
        """Return the level that each string stands for."""
        labels = cleaned(strings, self.options)
        if not self.merged:
            return labels
        usual = arrow.strings(list(self.merged.values()))
        return pc.coalesce(usual.take(pc.index_in(labels, arrow.strings(list(self.merged)))), labels)

    @cached_property
    def _coding(self) -> _Coding:
        """Return the whole column's levels, which are found when they are first needed."""
        return self._coding_of(
            self.find_strings() if self.find_strings and not self.by_block else arrow.strings([])
        )

    def _coding_of(self, strings: pa.Array) -> _Coding:
        """Return the levels that some distinct strings stand for, in their final order."""
        strings = self.levels_among(strings)
        if self.level_order != "given" and not self.by_block:
            strings = strings.sort()
            if self.level_order == "numeric":
                strings = arrow.take(strings, np.argsort(parse_numbers(strings, "."), kind="stable"))
        levels = ArrowLevels(strings) if self.by_block else as_levels(strings)
        return _Coding(strings, levels, self.values_of(strings) if self.kind == "mixed" else None)

    def _coded_column(self, codes: np.ndarray, coding: _Coding) -> Column:
        """Make a factor or a mixed column, or numbers that remember their text."""
        column = Column(self.kind, codes, coding.levels, coding.numbers)
        if not self.as_written or coding.numbers is None:
            return column
        numbers = np.append(coding.numbers, np.nan)[codes] if len(codes) else np.empty(0)
        return Column("number", numbers, written=column)

    def _codes(self, strings: pa.Array, levels: pa.Array) -> np.ndarray:
        """Return each string's position among the levels, or -1, and last -1 for a missing cell."""
        labels = self.labels(strings)
        if len(levels) > max(MANY_LEVELS, 4 * len(strings)) and self.level_order == "sorted":
            return np.append(binary_search(levels, labels), np.int32(-1))
        return np.append(arrow.to_numpy(pc.index_in(labels, levels), -1), np.int32(-1))

    def values_of(self, strings: pa.Array) -> np.ndarray:
        """Return the number, date or truth value of each string, or NaN."""
        labels, options, measure = self.labels(strings), self.options, self.measure
        if self.kind == "logical":
            lowered = pc.ascii_lower(labels)
            values = np.select(
                [arrow.is_in(lowered, ["true"]), arrow.is_in(lowered, ["false"])], [1, 0], np.nan
            )
        elif measure.durations:
            values = parse_durations(labels)
        elif self.date_order:
            values = DateParts(labels).days(self.date_order, self.first_year, options.utc)
        else:
            stems = arrow.replaced(labels, rf"\Q{measure.unit}\E$", "") if measure.unit else labels
            stems = arrow.replaced(stems, FLAG, "") if self.flags else stems
            values = options.without_codes(parse_numbers(stems, measure.mark or options.decimal_mark))
        if measure.shares:
            values = np.where(arrow.matches(labels, PERCENT), values / 100, values)
        if self.doubtful:
            values = np.where(arrow.matches(labels, self.doubtful), np.nan, values)
        return np.where(arrow.is_in(labels, options.missing), np.nan, values) if options.missing else values

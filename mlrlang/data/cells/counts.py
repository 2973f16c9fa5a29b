"""This module holds the counts of what a column's cells could be read as.

The counts of blocks add up, so a table that is read in blocks gets the types that it would get whole.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from mlrlang.data.cells.extremes import Extremes
from mlrlang.data.cells.raw import Origin
from mlrlang.data.cells.traits import NumberTraits
from mlrlang.data.column import Kind

NOT_A_NUMBER, AMBIGUOUS_NUMBER, AMBIGUOUS_DATE = "not a number", "ambiguous number", "ambiguous date"
AMBIGUOUS_YEAR_LAST = "ambiguous date that ends in a year of four digits"
NOT_A_DATE = {"dmy": "not dmy", "mdy": "not mdy", "ymd": "not ymd"}
"""These are the sorts of cell of which an example is kept."""


class Example(NamedTuple):
    """An `Example` is a cell to quote in a message, with its row from 0."""

    row: int
    text: str


class DateCounts(NamedTuple):
    """`DateCounts` describe the cells that are dates under one order of day, month and year."""

    n: int = 0
    month_starts: int = 0
    """So many of them fall on the first of a month."""
    short_years: frozenset[int] = frozenset()
    """These years are written with two digits."""

    def plus(self, other: DateCounts) -> DateCounts:
        """Return the counts for the cells of both."""
        years = self.short_years | other.short_years
        return DateCounts(self.n + other.n, self.month_starts + other.month_starts, years)


@dataclass(eq=False, slots=True)
class CellCounts:
    """`CellCounts` say how many of a column's cells can be read in each way, with examples of the others."""

    n_cells: int = 0
    nulls: int = 0
    """So many cells are missing whatever the column's kind."""
    markers: dict[str, int] = field(default_factory=dict)
    """These cells, such as "NA" or "?", are missing among numbers and perhaps among text."""
    numbers: int = 0
    flagged: int = 0
    """So many more are numbers with a flag after them, such as "125 b"."""
    other_mark: int = 0
    """So many more would be numbers under the other decimal mark."""
    logicals: int = 0
    dates: dict[str, DateCounts] = field(default_factory=dict)
    """These are the dates under each order. It is empty if no cell looks like a date."""
    has_repeats: bool = False
    """Some text was seen twice within a block."""
    origins: frozenset[Origin] = frozenset()
    typed_as: frozenset[Kind] = frozenset()
    """A format with types gave these kinds to blocks of the column."""
    epsilon: float = 0.0
    """This is the relative rounding error of numbers that were stored in single precision."""
    traits: NumberTraits = NumberTraits()  # noqa: RUF009  It is immutable.
    extremes: Extremes = Extremes()  # noqa: RUF009
    examples: dict[str, Example] = field(default_factory=dict)
    """These are the first cell of each sort, such as NOT_A_NUMBER."""

    @property
    def filled(self) -> int:
        """Count the cells that would not be missing among numbers."""
        return self.n_cells - self.nulls - sum(self.markers.values())

    def dates_in(self, order: str) -> DateCounts:
        """Return the counts of the cells that are dates under one order."""
        return self.dates.get(order, DateCounts())

    @property
    def most_dates(self) -> int:
        """Count the dates under the order that finds most."""
        return max(dates.n for dates in self.dates.values()) if self.dates else 0

    @property
    def is_declared_text(self) -> bool:
        """Say whether the column's source calls it text, which is then never read as anything else."""
        return not self.origins <= {"file", "frame"}

    def add(self, block: CellCounts) -> None:
        """Include the next block of the column."""
        for sort, (row, text) in block.examples.items():
            if sort not in self.examples:
                self.examples[sort] = Example(self.n_cells + row, text)
        self.n_cells += block.n_cells
        self.nulls += block.nulls
        for marker, n in block.markers.items():
            self.markers[marker] = self.markers.get(marker, 0) + n
        self.numbers += block.numbers
        self.flagged += block.flagged
        self.other_mark += block.other_mark
        self.logicals += block.logicals
        for order, dates in block.dates.items():
            self.dates[order] = self.dates_in(order).plus(dates)
        self.has_repeats |= block.has_repeats
        self.origins |= block.origins
        self.typed_as |= block.typed_as
        self.epsilon = max(self.epsilon, block.epsilon)
        self.traits |= block.traits
        self.extremes = self.extremes.plus(block.extremes)

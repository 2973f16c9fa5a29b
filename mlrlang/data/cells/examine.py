"""This module counts what the cells of one block could be read as.

Text is usually examined through its distinct strings, each weighted by how often it occurs. A block that
starts with a number or an ISO date is parsed cell by cell instead, since nearly all its cells may differ, and
finding the distinct ones would then take several times as long as parsing them.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlrlang.data import arrow
from mlrlang.data.cells import notation
from mlrlang.data.cells.counts import (
    AMBIGUOUS_DATE,
    AMBIGUOUS_NUMBER,
    AMBIGUOUS_YEAR_LAST,
    NOT_A_DATE,
    NOT_A_NUMBER,
    CellCounts,
    DateCounts,
    Example,
)
from mlrlang.data.cells.dates import DateParts, iso_dates
from mlrlang.data.cells.extremes import Extremes
from mlrlang.data.cells.notation import BLANKS, DATE_ORDERS
from mlrlang.data.cells.numbers import parse_numbers, read_numbers
from mlrlang.data.cells.raw import (
    CellOptions,
    EncodedCells,
    RawCells,
    SheetCells,
    TextCells,
    dictionary_encoded,
    numbers_of,
    text_of,
)
from mlrlang.data.column import Column

_FIRST_CELLS = 8
"""So many cells are looked at to guess whether a block holds numbers."""


def examine(
    raw: RawCells, options: CellOptions, keep_text: bool = False
) -> tuple[CellCounts, Column | EncodedCells]:
    """Return a block's counts, and its cells in the form that they will most likely be wanted in.

    That form is text if `keep_text` is set, or unless the block looks like numbers or ISO dates.
    """
    if isinstance(raw, Column):
        column = options.column_without_codes(raw)
        return _count_typed(column), column
    if isinstance(raw, SheetCells) and not keep_text:
        return _examine_numbers(raw, options)
    if isinstance(raw, TextCells) and not keep_text:
        if _starts_with_a_number(raw.cells):
            return _examine_numbers(raw, options)
        if not options.missing and (days := iso_dates(raw.cells)) is not None:
            return _examine_iso_dates(raw, days)
    encoded = dictionary_encoded(raw)
    counts = _count_encoded(encoded, options)
    if isinstance(raw, SheetCells):
        counts.traits = counts.traits._replace(stored=True)
    return counts, encoded


def _starts_with_a_number(text: pa.Array) -> bool:
    for row in range(min(_FIRST_CELLS, len(text))):
        if (cell := text[row].as_py()) and not notation.is_missing_marker(cell.strip()):
            return bool(notation.number_format_of(cell))
    return False


def _count_typed(column: Column) -> CellCounts:
    """Count a block of numbers, logicals or dates that came with its type."""
    nulls = int(np.count_nonzero(column.missing()))
    counts = CellCounts(len(column.values), nulls, typed_as=frozenset([column.kind]), epsilon=column.epsilon)
    if column.kind == "number":
        counts.numbers, counts.extremes = counts.filled, Extremes.of(column.values)
    elif column.kind == "logical":
        counts.logicals = counts.filled
    else:
        counts.dates = dict.fromkeys(DATE_ORDERS, DateCounts(counts.filled))
    return counts


def _examine_iso_dates(raw: TextCells, days: np.ndarray) -> tuple[CellCounts, Column]:
    """Count a block whose every cell is empty or the date in `days`."""
    column = Column("date", days)
    counts, first = _count_typed(column), int(np.isnan(days).argmin())
    counts.examples[NOT_A_NUMBER] = Example(first, raw.cells[first].as_py())
    if counts.nulls:
        counts.markers, counts.nulls = {"": counts.nulls}, 0
    return counts, column


def _examine_numbers(raw: TextCells | SheetCells, options: CellOptions) -> tuple[CellCounts, Column]:
    """Count a block cell by cell, and keep its numbers."""
    if isinstance(raw, SheetCells) or not raw.cells.null_count:
        counts = CellCounts(len(raw.values if isinstance(raw, SheetCells) else raw.cells))
        return counts, Column("number", _Tally(counts, raw, options).count())
    counts, rows = CellCounts(len(raw.cells), raw.cells.null_count), np.flatnonzero(arrow.valid(raw.cells))
    values = _Tally(counts, TextCells(arrow.take(raw.cells, rows)), options).count()
    counts.examples = {sort: Example(int(rows[at]), text) for sort, (at, text) in counts.examples.items()}
    return counts, Column("number", arrow.spread(values, rows, counts.n_cells))


def _count_encoded(encoded: EncodedCells, options: CellOptions) -> CellCounts:
    """Count a block through the distinct strings that it uses."""
    uses, n_cells = encoded.uses(), len(encoded.codes)
    counts = CellCounts(n_cells, n_cells - int(uses.sum()), origins=frozenset([encoded.origin]))
    used = np.flatnonzero(uses)
    _Tally(counts, TextCells(arrow.take(encoded.dictionary, used)), options, uses[used]).count()
    counts.examples = {
        sort: Example(int(np.argmax(encoded.codes == used[at])), text)
        for sort, (at, text) in counts.examples.items()
    }
    return counts


@dataclass(eq=False, slots=True)
class _Tally:
    """A `_Tally` counts some cells, none of them null, into `counts`. Masks have an entry for each cell."""

    counts: CellCounts
    cells: TextCells | SheetCells
    options: CellOptions
    weights: np.ndarray | None = None
    """Each cell stands for so many, or for one if this is None."""

    def count(self) -> np.ndarray:
        """Count the cells, and return their numbers, with NaN for the others and for codes for missing."""
        counts = self.counts
        values, counts.traits = numbers_of(self.cells, self.options.decimal_mark)
        is_other = np.isnan(values)
        is_number = ~is_other
        if self.options.missing:
            values = self.options.without_codes(values)
            is_number = ~np.isnan(values)
            counts.nulls += self._total(~is_number & ~is_other)
        counts.numbers, counts.extremes = self._total(is_number), Extremes.of(values, self.weights)
        if counts.traits.ambiguous and not counts.traits.shows_mark:
            text = text_of(self.cells)
            # Prefer an example with a comma, since one with a point gets no note where points are usual.
            sign = "," if (arrow.text_bytes(text)[1] == ord(",")).any() else "."
            self._keep_example([AMBIGUOUS_NUMBER], arrow.matches(text, rf"\d[{sign}]\d{{3}}") & ~is_other)
        is_filled = is_number
        if is_other.any():
            is_text, text = self._count_markers(is_other)
            is_filled = is_number | is_text
            if len(text):
                self._count_text(text, is_text)
                self._count_dates(DateParts(text), is_text, is_filled)
        if not counts.dates:  # Other blocks may yet show that the column is mostly dates.
            self._keep_example(list(NOT_A_DATE.values()), is_filled)
        if self.weights is not None:
            counts.has_repeats = bool((self.weights[is_filled] > 1).any())
        return values

    def _count_markers(self, is_other: np.ndarray) -> tuple[np.ndarray, pa.Array]:
        """Count the markers of missing values among the cells that are not numbers.

        Return the mask of the cells that are neither, and their text without blanks around it.
        """
        rows = np.flatnonzero(is_other)
        text = arrow.trimmed(text_of(self.cells, rows), BLANKS)
        if self.options.missing is not None:
            is_marker = arrow.is_in(text, ["", *self.options.missing])
        elif self.counts.is_declared_text:
            is_marker = arrow.is_in(text, [""])
        else:
            is_marker = arrow.is_in(pc.ascii_lower(text), notation.MISSING_NUMBERS)
        markers, codes = arrow.encoded(arrow.take(text, is_marker))
        totals = np.bincount(codes, None if self.weights is None else self.weights[rows[is_marker]])
        self.counts.markers = dict(zip(markers.to_pylist(), map(int, totals), strict=True))
        return _within(is_other, ~is_marker), arrow.take(text, ~is_marker)

    def _count_text(self, text: pa.Array, is_text: np.ndarray) -> None:
        """Count the logicals and the would-be numbers in `text`, the cells that `is_text` picks."""
        counts, mark = self.counts, self.options.decimal_mark
        self._keep_example([NOT_A_NUMBER], is_text)
        counts.logicals = self._total(_within(is_text, arrow.is_in(pc.ascii_lower(text), ["true", "false"])))
        is_flagged = arrow.matches(text, rf"\d{notation.FLAG}")
        if is_flagged.any():
            text = arrow.replaced(text, notation.FLAG, "")
            values, traits = read_numbers(arrow.take(text, is_flagged), mark)
            is_flagged = _within(is_flagged, ~np.isnan(values))
            counts.flagged, counts.traits = self._total(_within(is_text, is_flagged)), counts.traits | traits
        if counts.traits.needs_other_mark:
            fits_other_mark = ~np.isnan(parse_numbers(text, notation.other_mark(mark))) & ~is_flagged
            counts.other_mark = self._total(_within(is_text, fits_other_mark))

    def _count_dates(self, parts: DateParts, is_text: np.ndarray, is_filled: np.ndarray) -> None:
        """Count the dates under each order. `parts` are those of the cells that `is_text` picks."""
        if not parts.any:
            return
        days: dict[str, np.ndarray] = {}
        for order in DATE_ORDERS:
            if parts.order_matters or not days:  # Otherwise the first order's answers hold for all.
                days[order] = arrow.spread(parts.days(order), is_text, len(is_text))
                is_date, day = ~np.isnan(days[order]), np.floor(days[order]).astype("datetime64[D]")
                years = frozenset(np.unique(parts.short_years(order)[is_date[is_text]]).tolist()) - {-1}
                month_starts = self._total(day == day.astype("datetime64[M]"))
                dates = DateCounts(self._total(is_date), month_starts, years)
            self.counts.dates[order] = dates
            self._keep_example([NOT_A_DATE[order]], is_filled & ~is_date)
        if parts.order_matters:
            is_ambiguous = np.abs(days["dmy"] - days["mdy"]) > 0
            self._keep_example([AMBIGUOUS_DATE], is_ambiguous)
            has_full_year = _within(is_text, parts.short_years("ymd") < 0)
            self._keep_example([AMBIGUOUS_YEAR_LAST], is_ambiguous & has_full_year)

    def _total(self, chosen: np.ndarray) -> int:
        return int(np.count_nonzero(chosen) if self.weights is None else self.weights[chosen].sum())

    def _keep_example(self, sorts: list[str], chosen: np.ndarray) -> None:
        """Keep the first of the chosen cells, if there is one, as the example of these sorts."""
        if not len(chosen) or not chosen[row := int(chosen.argmax())]:
            return
        if isinstance(self.cells, TextCells):
            cell = self.cells.cells[row]
        else:
            cell = text_of(self.cells, np.array([row]))[0]
        self.counts.examples |= dict.fromkeys(sorts, Example(row, cell.as_py().strip(BLANKS)))


def _within(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Narrow a mask by another that has an entry only for each cell that the first picks."""
    both = outer.copy()
    both[outer] = inner
    return both

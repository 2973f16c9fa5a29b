"""This module defines what is known of a column when its type is decided, and the form of the decision."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from mlrlang.data.cells import notation
from mlrlang.data.cells.counts import CellCounts
from mlrlang.data.cells.parser import ColumnParser, Measure
from mlrlang.data.cells.raw import CellOptions
from mlrlang.data.column import Field, Kind
from mlrlang.result import Note

EXACT_DIGITS = 15
"""A double holds every whole number of this many digits."""
_SHEET_ERRORS = {marker.upper() for marker in notation.MISSING_NUMBERS if marker.startswith("#")}
_NEVER_LEVELS = notation.MISSING_TEXT | {"NaN", "nan"} | _SHEET_ERRORS
"""A column of nothing but these is empty. One of other markers, such as "None" or "-", is a factor."""


@dataclass(frozen=True)
class KnownType:
    """A `KnownType` says how a column was read in a model's training file, and is to be read in new files."""

    kind: Kind
    na_is_level: bool = False
    as_written: bool = False
    """Its numbers were told apart by their text, as 1.1 and 1.10."""
    first_year: int | None = None
    """Years of two digits were among the hundred that start here."""
    measure: Measure = Measure()  # noqa: RUF009  It is immutable.


@dataclass(frozen=True, eq=False)
class Decision:
    """A `Decision` says how to parse a column, what to record of it, and what to tell the user."""

    parser: ColumnParser
    field: Field
    known: KnownType
    note: Note | None = None


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """A `ColumnProfile` holds a column's counts over all its blocks, with the conventions of its table."""

    name: str
    counts: CellCounts
    options: CellOptions
    date_order: str
    known: KnownType | None = None
    merge_spellings: bool = True
    mark_is_given: bool = False

    @cached_property
    def kind(self) -> Kind:
        """Return the kind that the counts suggest.

        The distinct strings may yet make numbers a factor, or a factor mixed.
        """
        counts, known = self.counts, self.known and self.known.kind
        filled, numbers, traits = counts.filled, counts.numbers, counts.traits
        if known == "mixed" or known == "factor":
            return known
        if counts.is_declared_text:
            return "factor"
        if not filled:  # Every cell would be missing among numbers.
            if not known and self.options.missing is None and counts.markers.keys() - _NEVER_LEVELS:
                return "factor"
            return known or min(counts.typed_as, default="number")
        if numbers == filled:
            if not known and self._is_plain_text_of_a_frame:
                return "factor"
            return "mixed" if len(traits.units) > 1 else "number"
        if counts.logicals == filled:
            return "logical"
        if counts.dates_in(self.date_order).n == filled:
            return "date"
        # Where every number has a flag, as in "12 b", the letters are more likely part of a label.
        near_numbers = numbers + counts.other_mark + (counts.flagged if numbers else 0)
        most = max(near_numbers, counts.most_dates)
        return "mixed" if 2 * most > filled or known in ("number", "date") else "factor"

    @property
    def _is_plain_text_of_a_frame(self) -> bool:
        """Say whether these are a DataFrame's strings that are text on purpose.

        A program such as pandas reads plain numbers as numbers, so strings like "12" were kept so by choice.
        It leaves strings with a unit, a thousands separator, a decimal comma or a "?" because it must.
        """
        counts, traits = self.counts, self.counts.traits
        decorated = traits.units or traits.maybe_grouped or traits.surely_grouped
        has_comma = traits.not_whole and self.options.decimal_mark == ","
        return "frame" in counts.origins and not (has_comma or decorated) and counts.markers.keys() <= {""}

    @property
    def may_be_whole_codes(self) -> bool:
        """Say whether whole numbers could merge or lose digits as doubles, as 07 and 7 would."""
        traits = self.counts.traits
        if traits.not_whole or not traits.widths:
            return False
        uneven = len(traits.widths) > 1 or traits.stored
        return max(traits.widths) > EXACT_DIGITS or (traits.zero_padded and uneven)

    @property
    def may_be_decimal_codes(self) -> bool:
        """Say whether both 1.1 and 1.10, or the like, could be among the numbers."""
        traits = self.counts.traits
        uneven = len(traits.decimals) > 1 or traits.stored
        return not (self.known or traits.not_code) and traits.trailing_zero and uneven

    @property
    def may_mix_scales(self) -> bool:
        """Say whether some numbers are percentages and others could be shares."""
        return self.counts.traits.units == {"%"} and self.counts.traits.unitless

    @property
    def may_mix_marks(self) -> bool:
        """Say whether a number such as 2.125 stands among others such as 1,5, and none like 1.234,5."""
        traits = self.counts.traits
        settled = traits.surely_grouped or traits.stored or self.mark_is_given
        return traits.maybe_grouped and traits.shows_mark and not settled

    @cached_property
    def needs_strings(self) -> bool:
        """Say whether the decision needs the column's distinct strings, and not only its counts."""
        if self.kind != "number":
            return self.kind == "factor"
        doubts = self.may_be_whole_codes, self.may_be_decimal_codes, self.may_mix_scales, self.may_mix_marks
        return any(doubts) or bool(self.known and self.known.as_written)

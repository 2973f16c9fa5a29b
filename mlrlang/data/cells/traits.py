"""This module records how a column's numbers are written, which their values alone would not show."""

from __future__ import annotations

import operator
import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mlrlang.data.cells import notation

DECIMAL_CODE = r"^[1-9]\d*(\.\d{1,3})?$"
"""A number of this form may be a code, as 1.10 is among the sections of a book."""


class NumberTraits(NamedTuple):
    """`NumberTraits` say in which ways some numbers are written, when read with one decimal mark.

    Every field says that at least one cell is written so. The traits of two blocks are therefore the union of
    each block's, `a | b`, and `NumberTraits()` are those of no cells. The examples take the point as the
    mark.
    """

    shows_mark: bool = False
    """Some number, like 2.5, can only be read with this mark."""
    needs_other_mark: bool = False
    """Some cell, like 2,5, is a number only under the other mark."""
    ambiguous: bool = False
    """Some number, like 1.234 or 1,234, has another value under the other mark."""
    maybe_grouped: bool = False
    """Some ambiguous number, like 1,234, was read as having a thousands separator."""
    surely_grouped: bool = False
    """Some number, like 1,234.5, must have a thousands separator."""

    units: frozenset[str] = frozenset()
    """These currency and percent signs stand beside numbers."""
    unitless: bool = False
    """Some number has no such sign."""
    stored: bool = False
    """Some cell of a sheet was stored as a number, and so shows no notation."""

    not_whole: bool = False
    """Some number is more than digits and a sign. The next two fields are complete only if none is."""
    widths: frozenset[int] = frozenset()
    """Whole numbers have these numbers of characters, of which only the least and the greatest are sure."""
    zero_padded: bool = False
    """Some whole number, like 007, starts with a zero."""

    not_code: bool = False
    """Some number was seen not to match DECIMAL_CODE. The next two fields are complete only if all match.

    `traits_of_plain` makes only quick tests, so a column may lack this trait and still be no list of codes.
    """
    decimals: frozenset[int] = frozenset()
    """Such codes have these numbers of digits after the point."""
    trailing_zero: bool = False
    """Some number with two or three decimals ends in 0."""

    def __or__(self, other: NumberTraits) -> NumberTraits:
        return self if self == other else NumberTraits(*map(operator.or_, self, other))


@lru_cache(maxsize=4_096)
def traits_of_pattern(pattern: str, mark: str) -> NumberTraits:
    """Return the traits of the cells of one pattern, but for `trailing_zero`, which a pattern hides."""
    format, bare = notation.number_format(pattern), pattern.strip(notation.BLANKS)
    if not format or mark not in format.templates:
        return NumberTraits(needs_other_mark=format is not None)
    fits_both_marks = len(format.templates) == 2
    shows_mark, ambiguous = format.has_mark and not fits_both_marks, format.has_mark and fits_both_marks
    grouped = bool(re.search(r"\d,\d" if mark == "." else r"\d\.\d", bare))
    whole = bool(re.fullmatch(r"[-+]?\d+", bare))
    code = re.match(DECIMAL_CODE, bare) if mark == "." else None
    return NumberTraits(
        shows_mark=shows_mark,
        ambiguous=ambiguous,
        maybe_grouped=grouped and ambiguous,
        surely_grouped=grouped and shows_mark,
        units=frozenset([format.unit] if format.unit else []),
        unitless=not format.unit,
        not_whole=not whole,
        widths=frozenset([len(bare)] if whole else []),
        zero_padded=whole and len(bare) > 1 and bare[0] == "0",
        not_code=not code,
        decimals=frozenset([len(code[1]) - 1] if code and code[1] else []),
    )


def traits_of_plain(offsets: np.ndarray, data: np.ndarray, values: np.ndarray, mark: str) -> NumberTraits:
    """Return the traits of numbers like -12.5 or 1e3, from their bytes and their values.

    Cell i is `data[offsets[i] : offsets[i + 1]]`, in which the decimal mark has been made a point.
    """
    starts, stops = offsets[:-1], offsets[1:]
    whole, point, fraction = data[: stops[0]].tobytes().partition(b".")
    if point and (len(fraction) != 3 or whole in (b"0", b"-0")):
        # The first number shows the mark, so it does not matter whether others are whole or ambiguous.
        traits = NumberTraits(shows_mark=True, unitless=True, not_whole=True)
    else:
        traits = _whole_or_marked(starts, stops, data)
    # The first number or the least one usually shows that these are no codes, which spares the passes below.
    if mark == "," or whole[:1] in b"0+-" or len(fraction) > 3 or values.min() < 1:
        return traits._replace(not_code=True)
    if not traits.not_whole:
        return traits
    one, two, three = (_have_decimals(starts, stops, data, n) for n in (1, 2, 3))
    return traits._replace(
        decimals=frozenset(n for n, have_them in enumerate([one, two, three], 1) if have_them.any()),
        trailing_zero=bool(((two | three) & (data.take(stops - 1) == ord("0"))).any()),
    )


def _whole_or_marked(starts: np.ndarray, stops: np.ndarray, data: np.ndarray) -> NumberTraits:
    """Return the widths of plain numbers that are all whole, or else what their points show of the mark."""
    widths, first_byte = stops - starts, data.take(starts)
    signed = (first_byte == ord("-")) | (first_byte == ord("+"))
    if np.count_nonzero(~notation.are_digits(data)) == np.count_nonzero(signed):
        return NumberTraits(
            unitless=True,
            widths=frozenset([int(widths.min()), int(widths.max())]),
            zero_padded=bool(((first_byte == ord("0")) & (widths > 1)).any()),
        )
    # A point could separate thousands if 1 to 999 stands before it, and three digits (not 2e3) after it.
    whole_digits = widths - signed - len(".000")
    ambiguous = (whole_digits >= 1) & (whole_digits <= 3) & (data.take(starts + signed) != ord("0"))
    ambiguous &= _have_decimals(starts, stops, data, 3) & notation.are_digits(data.take(stops - 2))
    n_points, n_ambiguous = int(np.count_nonzero(data == ord("."))), int(np.count_nonzero(ambiguous))
    return NumberTraits(
        shows_mark=n_points > n_ambiguous, ambiguous=n_ambiguous > 0, unitless=True, not_whole=True
    )


def _have_decimals(starts: np.ndarray, stops: np.ndarray, data: np.ndarray, n: int) -> np.ndarray:
    """Tell which cells have a point before their last `n` bytes."""
    return (data.take(stops - n - 1, mode="clip") == ord(".")) & (stops - starts > n)

"""This module reads single-precision numbers as the short decimals that they stand for."""

from __future__ import annotations

import numpy as np

from mlrlang.data.column import Column

EXACT_INTEGERS = 2**53
"""From here up, different integers can be one double. So they are handed over as text, as a file's are."""
_CHUNK = 16_384
"""The passes over so many values stay in the processor's cache."""
_POWERS = 10.0 ** np.arange(64)


def number_column(values: np.ndarray, as_stored: bool = False) -> Column:
    """Make a column of doubles from numbers of any type, so that a single-precision 0.3 equals 0.3."""
    if as_stored or values.dtype.kind != "f" or values.itemsize >= 8:
        return Column("number", values.astype(float, copy=False))
    doubles, exact = np.empty(len(values)), True
    with np.errstate(all="ignore"):
        for start in range(0, len(values), _CHUNK):
            doubles[start : start + _CHUNK], are_short = _shortest_decimals(values[start : start + _CHUNK])
            exact &= are_short
    return Column("number", doubles, epsilon=0.0 if exact else float(np.finfo(values.dtype).eps))


def _shortest_decimals(narrow: np.ndarray) -> tuple[np.ndarray, bool]:
    """Round each value to the fewest digits that convert back to it. Whole numbers are left exact.

    Also tell whether all have so few digits that they were typed, and not rounded. Printing and parsing would
    give the same values, but would double the time of a load and a fit.
    """
    wide = narrow.astype(float)
    fractional = np.abs(wide - np.rint(wide)) > 0
    magnitude = np.nan_to_num(np.floor(np.log10(np.abs(wide))), neginf=0, posinf=0).astype(np.intp)
    safe_digits, shortest = np.finfo(narrow.dtype).precision, wide
    for digits in range(safe_digits + 3, safe_digits - 1, -1):
        scale = _POWERS.take(digits - 1 - magnitude, mode="clip")
        rounded = np.rint(wide * scale) / scale
        converts_back = rounded.astype(narrow.dtype) == narrow
        shortest = np.where(fractional & converts_back, rounded, shortest)
    # The last round had the fewest digits, which are those that the type keeps of any typed number.
    return shortest, bool((converts_back | ~fractional).all())

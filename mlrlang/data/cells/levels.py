"""This module gathers a text column's distinct strings over its blocks, cleans them, and looks them up."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlrlang.data import arrow
from mlrlang.data.cells import notation
from mlrlang.data.cells.raw import CellOptions

MANY_LEVELS = 100_000
"""Levels past this many stay in Arrow's memory until someone asks for them."""
_SLICE = 10_000
_FIRST_ACCENT_BYTE = 0xCC
"""In UTF-8, no combining accent starts with a lower byte."""
_MARKER_SPELLINGS = 50
"""So many strings may recur from block to block only because they mark missing values."""


class DistinctStrings:
    """`DistinctStrings` holds a column's strings in the order met, with their counts, up to `most_bytes`."""

    def __init__(self, most_bytes: int | None = None) -> None:
        self.most_bytes = most_bytes
        self.overflowed = False
        self.has_repeats = False
        """Some string was seen in two blocks."""
        self._parts: list[tuple[pa.Array, np.ndarray]] = []
        self._bytes = self._merged_bytes = 0

    def add(self, strings: pa.Array, counts: np.ndarray) -> None:
        """Include the distinct strings of the next block."""
        if self.overflowed:
            return
        self._parts.append((strings, counts))
        if self.most_bytes is None:
            return
        self._bytes += strings.nbytes
        # Merging only when the size has doubled keeps the work in proportion to the strings.
        if self._bytes > max(2 * self._merged_bytes, min(self.most_bytes, 1 << 20)):
            # If merging loses more strings than the markers account for, some level was in two blocks.
            before = sum(len(part) - _MARKER_SPELLINGS for part, _ in self._parts)
            self.has_repeats |= len(self.strings()) < before
            self._bytes = self._merged_bytes = self.strings().nbytes
            self.overflowed = self._bytes > self.most_bytes

    def strings(self) -> pa.Array:
        """Return the distinct strings."""
        return self.with_counts()[0]

    def with_counts(self) -> tuple[pa.Array, np.ndarray]:
        """Return the distinct strings, and the number of cells that hold each."""
        if not self._parts:
            return arrow.strings([]), np.empty(0)
        if len(self._parts) > 1:
            strings, codes = arrow.encoded(pa.concat_arrays([part for part, _ in self._parts]))
            self._parts = [(strings, np.bincount(codes, np.concatenate([n for _, n in self._parts])))]
        return self._parts[0]


def cleaned(strings: pa.Array, options: CellOptions) -> pa.Array:
    """Strip blanks and the formula guard, and compose accents as a keyboard types them."""
    strings = arrow.trimmed(strings, notation.BLANKS)
    data = arrow.text_bytes(strings)[1]
    if options.formula_guard and (data == ord("'")).any():
        strings = arrow.replaced(strings, f"^'({notation.FORMULA_START})", r"\1")
    if data.max(initial=0) >= _FIRST_ACCENT_BYTE and (loose := arrow.matches(strings, r"\pM")).any():
        composed = [unicodedata.normalize("NFC", text) for text in arrow.take(strings, loose).to_pylist()]
        strings = pc.replace_with_mask(strings, arrow.from_numpy(loose), arrow.strings(composed))
    return strings


def binary_search(levels: pa.Array, strings: pa.Array) -> np.ndarray:
    """Return each string's position in sorted levels, or -1, without hashing millions of levels."""
    places = np.zeros(len(strings), np.int32)
    for bit in reversed(range(len(levels).bit_length())):
        further = np.minimum(places + (1 << bit), len(levels) - 1)
        not_past = arrow.to_numpy(pc.less_equal(arrow.take(levels, further), strings))
        places = np.where(not_past, further, places)
    return np.where(arrow.to_numpy(pc.equal(arrow.take(levels, places), strings)), places, -1)


def as_levels(strings: pa.Array) -> Sequence[str]:
    """Present an array of strings as a column's levels."""
    return tuple(strings.to_pylist()) if len(strings) <= MANY_LEVELS else ArrowLevels(strings)


class ArrowLevels(Sequence[str]):
    """`ArrowLevels` become Python strings only as they are asked for, since millions take much memory."""

    def __init__(self, strings: pa.Array) -> None:
        self.strings = strings

    def __len__(self) -> int:
        return len(self.strings)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return tuple(self.strings[place].to_pylist())
        return self.strings[int(place)].as_py()

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _SLICE):
            yield from self[start : start + _SLICE]

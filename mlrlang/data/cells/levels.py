"""The distinct words of a text column: gathered over blocks, cleaned, and put in order."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells import spelling
from mlrlang.data.cells.raw import Rules

MANY = 100_000
"""Levels past this many stay in Arrow's memory until someone asks for them."""
_SLICE = 10_000
_GAP_SPELLINGS = 50


class Vocabulary:
    """The words seen so far, in the order met. Past `most_bytes` it keeps only those that it has."""

    def __init__(self, most_bytes: int | None = None) -> None:
        self.most_bytes = most_bytes
        self.parts: list[pa.Array] = []
        self._distinct: pa.Array | None = None
        self.overflowed = False
        self.repeats = False
        self._bytes = self._compacted = 0

    def add(self, words: pa.Array) -> None:
        if self.overflowed:
            return
        self.parts.append(words)
        self._distinct = None
        if self.most_bytes is None:
            return
        self._bytes += words.nbytes
        if self._bytes > max(2 * self._compacted, min(self.most_bytes, 1 << 20)):
            before = sum(map(len, self.parts)) - _GAP_SPELLINGS * len(self.parts)
            self.repeats |= len(self.words()) < before
            self._bytes = self._compacted = self.words().nbytes
            self.overflowed = self._bytes > self.most_bytes

    def words(self) -> pa.Array:
        if self._distinct is None:
            self._distinct = arrow.call("unique", pa.chunked_array(self.parts, pa.string()))
            self.parts = [self._distinct]
        return self._distinct


def cleaned(words: pa.Array, rules: Rules) -> pa.Array:
    """Without blanks around them or the formula guard, and with accents composed as a keyboard types them."""
    words = arrow.trimmed(words, spelling.BLANKS)
    data = arrow.text_bytes(words)[1]
    if rules.guarded and (data == ord("'")).any():
        words = arrow.replaced(words, f"^'({spelling.GUARDED})", r"\1")
    if len(data) and data.max() >= 0xCC and (loose := arrow.matches(words, r"\pM")).any():
        composed = [unicodedata.normalize("NFC", word) for word in arrow.take(words, loose).to_pylist()]
        words = arrow.call("replace_with_mask", words, arrow.from_numpy(loose), arrow.strings(composed))
    return words


def in_order(words: pa.Array) -> pa.Array:
    """By code point, which is the order of UTF-8's bytes."""
    return arrow.call("array_take", words, arrow.call("array_sort_indices", words))


def found_in(levels: pa.Array, words: pa.Array) -> np.ndarray:
    """Each word's place in sorted levels, or -1. By halving, which spares hashing them all."""
    places = np.zeros(len(words), np.int32)
    for bit in reversed(range(len(levels).bit_length())):
        further = np.minimum(places + (1 << bit), len(levels) - 1)
        places = np.where(
            arrow.to_numpy(arrow.call("less_equal", arrow.take(levels, further), words)), further, places
        )
    return np.where(arrow.to_numpy(arrow.call("equal", arrow.take(levels, places), words)), places, -1)


def as_levels(words: pa.Array) -> Sequence[str]:
    return tuple(words.to_pylist()) if len(words) <= MANY else ManyLevels(words)


class ManyLevels(Sequence[str]):
    def __init__(self, words: pa.Array) -> None:
        self.words = words

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return tuple(self.words[place].to_pylist())
        return self.words[int(place)].as_py()

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _SLICE):
            yield from self[start : start + _SLICE]

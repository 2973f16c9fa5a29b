"""How one column is read once its kind is decided, and the reading of a block of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells.dates import iso_dates, read_dates
from mlrlang.data.cells.evidence import is_in, text_numbers
from mlrlang.data.cells.levels import MANY, ManyLevels, as_levels, cleaned, found_in, in_order
from mlrlang.data.cells.numbers import Signs, read_numbers
from mlrlang.data.cells.raw import Figures, Raw, Rules, Text, as_words
from mlrlang.data.column import Column, Kind


@dataclass(eq=False)
class Plan:
    kind: Kind
    rules: Rules
    order: str | None = None
    """For dates, and for a mixed column that is mostly dates."""
    unit: str = ""
    """For a mixed column whose numbers are followed by this word."""
    gaps: frozenset[str] = frozenset()
    """The words that are missing in a factor or a mixed column."""
    declared: bool = False
    ordered: bool = False
    unbounded: bool = False
    """The survey did not keep all its words, so there may be any number of them."""
    find_words: Callable[[], pa.Array] | None = field(default=None, repr=False)
    """Gives the column's distinct words. That can take a pass over the file, so it waits until needed."""
    by_block: bool = False
    """Each block has levels of its own, in the order met."""

    @property
    def coded(self) -> bool:
        return self.kind in ("factor", "mixed")

    def level_words(self, words: pa.Array) -> pa.Array:
        """The distinct levels among some distinct words, in the order met."""
        labels = self._labels(words)
        present = ~is_in(labels, self.gaps)
        if self.rules.missing and len(self.rules.missing_numbers):
            present &= ~np.isin(read_numbers(labels, self.rules.mark, Signs()), self.rules.missing_numbers)
        levels = arrow.take(labels, present)
        return levels if labels.equals(words) else arrow.call("unique", levels)

    @cached_property
    def coding(self) -> tuple[pa.Array, Sequence[str], np.ndarray | None]:
        """The levels for Arrow and for Python, and each one's number if the column is mixed."""
        return self._coding_of(
            self.find_words() if self.find_words and not self.by_block else arrow.strings([])
        )

    def _coding_of(self, words: pa.Array) -> tuple[pa.Array, Sequence[str], np.ndarray | None]:
        words = self.level_words(words)
        words = words if self.ordered or self.by_block else in_order(words)
        levels = ManyLevels(words) if self.by_block else as_levels(words)
        return words, levels, self._figures(words) if self.kind == "mixed" else None

    def __getstate__(self) -> dict[str, Any]:
        """A worker needs the levels, and not the means of finding them."""
        settled = not self.coded or "coding" in vars(self)
        return {**vars(self), "find_words": None} if settled else vars(self)

    def empty(self) -> Column:
        if self.coded:
            return Column(self.kind, np.empty(0, np.int32), *self.coding[1:])
        return Column(self.kind, np.empty(0))

    def read(self, raw: Raw) -> Column:
        if isinstance(raw, Column) and raw.kind == self.kind:
            return Column("number", self.rules.without_codes(raw.values)) if raw.kind == "number" else raw
        if self.kind == "number" and (
            isinstance(raw, Figures) or (isinstance(raw, Text) and not raw.cells.null_count)
        ):
            return Column("number", self.rules.without_codes(text_numbers(raw, self.rules.mark, Signs())))
        if (
            self.kind == "date"
            and isinstance(raw, Text)
            and not self.rules.missing
            and (days := iso_dates(raw.cells)) is not None
        ):
            return Column("date", days)
        held = as_words(raw)
        if not self.coded:
            return Column(self.kind, self.of_words(held.words)[held.codes])
        words, levels, numbers = self._coding_of(held.words) if self.by_block else self.coding
        return Column(self.kind, self._codes(held.words, words)[held.codes], levels, numbers)

    def _codes(self, words: pa.Array, levels: pa.Array) -> np.ndarray:
        if len(levels) > max(MANY, 4 * len(words)) and not self.ordered:
            return np.append(found_in(levels, self._labels(words)), np.int32(-1))
        places = arrow.call("index_in", self._labels(words), options=arrow.kernels.SetLookupOptions(levels))
        return np.append(arrow.to_numpy(places, -1), np.int32(-1))

    def of_words(self, words: pa.Array) -> np.ndarray:
        """Each word's value or code, and last that of a missing cell."""
        if self.coded:
            return self._codes(words, self.coding[0])
        return np.append(self._figures(words), np.nan)

    def _labels(self, words: pa.Array) -> pa.Array:
        return words if self.declared else cleaned(words, self.rules)

    def _figures(self, words: pa.Array) -> np.ndarray:
        if self.kind == "logical":
            labels = self._labels(words)
            lowered = arrow.call("ascii_lower", labels)
            values = np.select([is_in(lowered, ("true",)), is_in(lowered, ("false",))], [1.0, 0.0], np.nan)
        elif self.order:
            labels = self._labels(words)
            values = read_dates(labels, [self.order]).get(self.order, np.full(len(words), np.nan))
        else:
            if self.unit:
                words = arrow.replaced(words, rf"\Q{self.unit}\E$", "")
            return self.rules.without_codes(read_numbers(words, self.rules.mark, Signs()))
        return np.where(is_in(labels, self.rules.missing), np.nan, values) if self.rules.missing else values

"""Lines that all have the same number of cells, read where they lie.

Arrow's reader copies each cell twice and pays for each column. Here NumPy finds the cells' bounds, one cast
reads the numbers of all columns, and text is gathered only when it is asked for.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells.numbers import SHOWN, Signs, note_signs, shows_mark
from mlrlang.data.cells.raw import Figures
from mlrlang.data.formats.text.dialect import LINE_END, QUOTE, RETURN, Dialect

_STRIP_BYTES = 1 << 20
_STRIP_CELLS = 1 << 17
"""What is worked on at once, to stay in a processor's cache."""
_PLAIN = re.compile(rb"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?")
_POINTED = bytes.maketrans(b",.", b".,")
_LEAST = np.array([0, 0, *10.0 ** np.arange(1, 15), np.inf])
"""The least whole number of each width, up to where a double may lose digits."""


@dataclass(frozen=True, eq=False)
class Grid:
    data: bytes
    bounds: np.ndarray
    """Where each cell starts and stops, row after row; and last, the end of the data."""
    width: int
    n_rows: int
    n_lines: int
    doubled: bool
    """Some cells may hold quotes, which are written twice."""

    def text(self, place: int, rows: np.ndarray | None = None) -> pa.Array:
        return self._gathered((np.arange(self.n_rows) if rows is None else rows) * self.width + place)

    def columns(self, places: range, rows: np.ndarray) -> list[pa.Array]:
        cells = self._gathered(np.add.outer(places, rows * self.width).ravel())
        return [cells.slice(at * len(rows), len(rows)) for at in range(len(places))]

    def _gathered(self, cells: np.ndarray) -> pa.Array:
        text = arrow.call(
            "array_take", arrow.from_text_bytes(self.bounds, self.data), arrow.from_numpy(2 * cells)
        )
        quoted = self.doubled and QUOTE in arrow.text_bytes(text)[1]
        return arrow.swapped(text, '""', '"') if quoted else text

    def figures(self, places: Sequence[int], mark: str) -> tuple[dict[int, Figures], np.ndarray]:
        """Those of these columns that hold plain numbers, and how many numbers each row has in them."""
        grid = self if mark == "." else replace(self, data=self.data.translate(_POINTED))
        firsts = grid._first_numbers(places)
        if not firsts or not (read := grid._numbers(np.array(list(firsts)), list(firsts.values()))):
            return {}, np.zeros(self.n_rows, int)
        values, unread, whole = read
        complete = ~np.asarray(unread.any(0)) if unread.any() else np.ones(len(firsts), bool)
        found = {}
        for (place, first), own, full, digits in zip(
            firsts.items(), values, complete.tolist(), whole, strict=True
        ):
            signs = SHOWN if shows_mark(first) else digits or grid._signs(place, own)
            found[place] = Figures(own, partial(self.text, place), signs, mark, full)
        return found, np.full(self.n_rows, len(firsts)) - unread[:, ~complete].sum(1)

    def _end_in_digits(self, start: int, stop: int) -> np.ndarray:
        stops = self.bounds[2 * self.width * start + 1 : 2 * self.width * stop : 2]
        last = np.frombuffer(self.data, np.uint8).take(np.subtract(stops, 1, dtype=np.intp))
        return (last - ord("0") < 10).reshape(-1, self.width)

    def _first_numbers(self, places: Sequence[int]) -> dict[int, bytes]:
        """For the columns whose first cell that ends in a digit is a number as a program writes it."""
        cells = 2 * (self._end_in_digits(0, 16).argmax(0) * self.width + np.arange(self.width))
        starts, stops = self.bounds[cells].tolist(), self.bounds[cells + 1].tolist()
        firsts = {place: self.data[starts[place] : stops[place]] for place in places}
        return {place: cell for place, cell in firsts.items() if _PLAIN.fullmatch(cell)}

    def _numbers(
        self, places: np.ndarray, firsts: Sequence[bytes]
    ) -> tuple[np.ndarray, np.ndarray, list[Signs | None]] | None:
        """The values by column, the unread cells by row, and the signs of columns of whole numbers."""
        values, unread = np.empty((len(places), self.n_rows)), np.empty((self.n_rows, len(places)), bool)
        wanted = np.zeros(self.width, bool)
        wanted[places] = True
        whole = np.flatnonzero([b"." not in first for first in firsts])
        step = max(8, _STRIP_CELLS // self.width)
        for start in range(0, self.n_rows, step):
            rows, likely = slice(start, start + step), self._end_in_digits(start, start + step) & wanted
            bounds = self.bounds[2 * self.width * start :][: 2 * likely.size + 1]
            # What lies between two cells is an entry too. It is null, like the cells that are not to be read.
            valid = np.packbits(likely.ravel().astype("<u2").view(np.uint8), bitorder="little")
            text = pa.Array.from_buffers(
                pa.string(), 2 * likely.size, list(map(pa.py_buffer, (valid, bounds, self.data)))
            )
            try:
                cast = arrow.cast(text, pa.float64())
            except pa.ArrowInvalid:
                return None
            values[:, rows] = (
                np.frombuffer(cast.buffers()[1], float, len(cast))[::2].reshape(likely.shape).T[places]
            )
            unread[rows] = ~likely[:, places]
            if (gaps := unread[rows]).any():
                values[:, rows][gaps.T] = np.nan
            if len(whole):
                # A point or a leading zero leaves a number too small for its width. A minus takes one place.
                own, widths = (
                    values[whole, rows],
                    (bounds[1::2] - bounds[:-1:2]).reshape(likely.shape).T[places[whole]],
                )
                whole = whole[~(np.maximum(own, -10 * own) < _LEAST.take(widths, mode="clip")).any(1)]
        signs: list[Signs | None] = [None] * len(places)
        for at in whole.tolist():
            least, most = np.fmin.reduce(values[at]), np.fmax.reduce(values[at])
            if most < 1e15:
                signs[at] = Signs(
                    ["decorated"] if least < 0 else {("width", len(f"{n:.0f}")) for n in (least, most)}
                )
        return values, unread, signs

    def _signs(self, place: int, values: np.ndarray) -> Signs:
        note_signs(*arrow.text_bytes(self.text(place, np.flatnonzero(~np.isnan(values)))), signs := Signs())
        return signs


def grid_of(data: bytes, dialect: Dialect, width: int) -> Grid | None:
    """None unless each row has `width` cells, and there is only one way to read its quotes and line ends."""
    sample = data[:4_096]
    if 2 * sample.count(QUOTE) > 3 * (sample.count(ord(dialect.sep)) + sample.count(LINE_END)):
        return None  # Where every cell is quoted, Arrow's reader is quicker.
    letters, quotes = np.frombuffer(data, np.uint8), dialect.tidy_quotes(data)
    returns = b"\r" in data
    if quotes is None or len(quotes) % 2 or not data.endswith(b"\n") or len(data) >= 2**31:
        return None
    if returns and (letters[np.flatnonzero(letters == RETURN) + 1] != LINE_END).any():
        return None
    parts, n_lines = [], 0
    for start in range(0, len(data), _STRIP_BYTES):
        strip = letters[start : start + _STRIP_BYTES]
        marks = strip == LINE_END
        n_lines += int(np.count_nonzero(marks))
        marks |= strip == ord(dialect.sep)
        if len(quotes):
            found = np.flatnonzero(marks | (strip == QUOTE))
            is_quote = strip.take(found) == QUOTE
            within = np.logical_xor.accumulate(is_quote) ^ bool(np.searchsorted(quotes, start) % 2)
            found = found[~(within | is_quote)]
        else:
            found = np.flatnonzero(marks)
        parts.append(np.add(found, start, dtype=np.int32, casting="unsafe"))
    ends = np.concatenate(parts)
    n_rows, spare = divmod(len(ends), width)
    if spare or not n_rows or (letters[ends[width - 1 :: width]] != LINE_END).any():
        return None
    if n_lines > n_rows and (
        np.count_nonzero(letters.take(ends) == LINE_END) > n_rows or dialect.may_be_dittos(letters, quotes)
    ):
        return None
    bounds = np.empty(2 * len(ends) + 1, np.int32)
    bounds[0], bounds[1::2] = 0, ends
    np.add(ends, 1, out=bounds[2::2])
    if returns:
        bounds[2 * width - 1 :: 2 * width] -= letters[ends[width - 1 :: width] - 1] == RETURN
    doubled = False
    if len(quotes):
        enclosed = np.flatnonzero(letters.take(bounds[:-1:2]) == QUOTE)
        bounds[2 * enclosed] += 1
        bounds[2 * enclosed + 1] -= 1
        doubled = 2 * len(enclosed) < len(quotes)
    return Grid(data, bounds, width, n_rows, n_lines, doubled)

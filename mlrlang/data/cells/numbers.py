"""Numbers from text cells: Arrow's parser for the plain ones, and a recipe for each shape of the rest."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells import spelling
from mlrlang.data.cells.shapes import Shapes

Signs = Counter[Any]
"""What the spelling of some numbers shows. Only `foreign` is an exact count.

| shown       | a number that can only be read with the mark in use        |
| foreign     | cells that are numbers only with the other mark            |
| ambiguous   | a number that reads differently with the other mark        |
| decorated   | a number that is not digits alone                          |
| padded      | digits with a leading zero                                 |
| ("width", n)| the fewest and the most digits of such whole numbers       |
| ("unit", s) | a currency sign, or the percent sign                       |
"""

_PEEK = 64
_PLAIN = {mark: b"0123456789+-eE" + mark.encode() for mark in ".,"}


def read_numbers(text: pa.Array, mark: str, signs: Signs, weights: np.ndarray | None = None) -> np.ndarray:
    """Each cell's number, or NaN. `text` has no nulls. A cell counts `weights` times in `signs`."""
    ends, data = arrow.text_bytes(text)
    if not len(data):
        return np.full(len(text), np.nan)
    odd = data[:_PEEK].tobytes().translate(None, _PLAIN[mark])
    if b" " in odd and not odd.strip(b" NA"):
        text = arrow.trimmed(text, " ")
        ends, data = arrow.text_bytes(text)
    if len(data) and not odd.strip(b" NAna/?*"):
        filled = ends[1:] > ends[:-1]
        if not odd.strip() and filled.all() and (values := _plain(text, ends, data, mark, signs)) is not None:
            return values
        likely = filled & ((data[ends[1:] - 1] - ord("0")) < 10)
        if likely.any() and not likely.all():
            part = arrow.take(text, likely)
            if (found := _plain(part, *arrow.text_bytes(part), mark, signs)) is not None:
                values, rest = np.empty(len(text)), np.flatnonzero(~likely)
                values[likely] = found
                values[rest] = _by_shape(arrow.take(text, rest), mark, signs, _picked(weights, rest))
                return values
    return _by_shape(text, mark, signs, weights)


def _picked(weights: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if weights is None else weights[rows]


def _plain(text: pa.Array, ends: np.ndarray, data: np.ndarray, mark: str, signs: Signs) -> np.ndarray | None:
    """None unless every cell is a number as a program would write it."""
    if mark == ",":
        if (data == ord(".")).any():
            return None
        data = data + (data == ord(",")).view(np.uint8) * np.uint8(ord(".") - ord(","))
        text = arrow.from_text_bytes(ends, data)
    try:
        values = arrow.to_numpy(arrow.cast(text, pa.float64()))
    except pa.ArrowInvalid:
        return None
    whole, point, fraction = data[: ends[1]].tobytes().partition(b".")
    if point and (len(fraction) != 3 or whole in (b"0", b"-0")):
        signs["shown"] = signs["decorated"] = 1
    else:
        _examine(ends, data, signs)
    return values


def _examine(ends: np.ndarray, data: np.ndarray, signs: Signs) -> None:
    widths, first = np.diff(ends), data[ends[:-1]]
    if ((data - ord("0")) < 10).all():
        signs["width", int(widths.min())] = signs["width", int(widths.max())] = 1
        signs["padded"] += bool(((first == ord("0")) & (widths > 1)).any())
        return
    signs["decorated"] = 1
    if points := np.count_nonzero(data == ord(".")):
        signed = first < ord(".")
        digits = widths - signed
        grouped = (digits >= 5) & (digits <= 7) & (data.take(ends[1:] - 4, mode="clip") == ord("."))
        grouped &= (data[ends[:-1] + signed] != ord("0")) & (data.take(ends[1:] - 2, mode="clip") >= ord("0"))
        grouped &= data.take(ends[1:] - 2, mode="clip") <= ord("9")
        signs["ambiguous"] += bool(grouped.any())
        signs["shown"] += bool(points > np.count_nonzero(grouped))


def _by_shape(text: pa.Array, mark: str, signs: Signs, weights: np.ndarray | None) -> np.ndarray:
    shapes = Shapes(text)
    found: list[spelling.Number | None] = shapes.read(spelling.number)
    if not any(found):
        return np.full(len(text), np.nan)
    counts = np.bincount(shapes.codes, weights, len(found)).tolist()
    for shape, number, count in zip(shapes.spelled, found, counts, strict=True):
        if shape and number:
            _note(shape.strip(spelling.BLANKS), number, int(count), mark, signs)

    recipes = [number.recipes.get(mark, b"") if number else b"" for number in found]
    readable = shapes.each([bool(recipe) for recipe in recipes])
    data, codes = shapes.data, shapes.codes
    if not (everywhere := readable.all()):
        data, codes = arrow.text_bytes(arrow.take(text, readable))[1], codes[readable]
    # Laid end to end, the cells' recipes stand byte for byte beside the cells.
    steps = arrow.text_bytes(arrow.take(arrow.from_byte_strings(recipes), codes))[1]
    copied = (steps == spelling.COPY).view(np.uint8)
    plain = (steps + copied * (data - np.uint8(spelling.COPY))).tobytes().replace(b"\0", b"")
    ends = np.zeros(len(codes) + 1, np.int32)
    np.cumsum(
        np.array([len(r) - r.count(spelling.DROP) for r in recipes], np.int32).take(codes), out=ends[1:]
    )
    values = arrow.to_numpy(arrow.cast(arrow.from_text_bytes(ends, plain), pa.float64()))
    values = values * np.array([number.sign if number else 1 for number in found], float).take(codes)
    return values if everywhere else arrow.spread(values, readable, len(text))


def _note(shape: str, number: spelling.Number, count: int, mark: str, signs: Signs) -> None:
    if mark not in number.recipes:
        signs["foreign"] += count
    elif shape.isdigit():
        signs["width", len(shape)] = 1
        signs["padded"] += len(shape) > 1 and shape[0] == "0"
    else:
        signs["decorated"] = 1
        if number.unit:
            signs["unit", number.unit] = 1
        if number.marked:
            signs["shown" if len(number.recipes) == 1 else "ambiguous"] = 1

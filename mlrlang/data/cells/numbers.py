"""This module reads numbers from text.

Arrow parses plain numbers, such as -1250.5. Any others, such as ($1,250.50), are first rewritten as plain
ones.
"""

from __future__ import annotations

import operator
from functools import reduce

import numpy as np
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells import notation
from mlrlang.data.cells.patterns import CellPatterns
from mlrlang.data.cells.traits import NumberTraits, traits_of_pattern, traits_of_plain

_SAMPLE_BYTES = 64
"""So many bytes are looked at before Arrow is tried, since it is slow to refuse many cells."""
_PLAIN_OR_MISSING = b"0123456789+-eE NAna/?*"
_WIDE_DIGITS = "０１２３４５６７８９"
"""East Asian keyboards type these."""


def parse_numbers(text: pa.Array, mark: str) -> np.ndarray:
    """Return each cell's number under this decimal mark, or NaN. No cell may be null."""
    return read_numbers(text, mark)[0]


def read_numbers(text: pa.Array, mark: str) -> tuple[np.ndarray, NumberTraits]:
    """Return each cell's number, or NaN, and the ways in which they are written. No cell may be null.

    The numbers are those of `read_by_pattern`, which takes twice as long over plain ones as Arrow alone. The
    traits may leave out what cannot change the column's type, as `traits_of_plain` explains.
    """
    offsets, data = arrow.text_bytes(text)
    start = data[:_SAMPLE_BYTES].tobytes()
    if start.translate(None, _PLAIN_OR_MISSING + mark.encode()):  # Some other byte is left, such as $.
        return read_by_pattern(text, mark)
    if b" " in start:
        text = arrow.trimmed(text, " ")
        offsets, data = arrow.text_bytes(text)
        if b" " in data[:_SAMPLE_BYTES].tobytes():  # The blanks are within cells, as in 1 250.
            return read_by_pattern(text, mark)
    if not len(data):
        return np.full(len(text), np.nan), NumberTraits()
    # Cells that are empty or do not end in a digit, such as NA, are left to `read_by_pattern`.
    plain = (offsets[1:] > offsets[:-1]) & notation.are_digits(data.take(offsets[1:] - 1))
    if plain.all():
        return _read_plain(text, mark) or read_by_pattern(text, mark)
    if not plain.any() or not (read := _read_plain(arrow.take(text, plain), mark)):
        return read_by_pattern(text, mark)
    values = np.empty(len(text))
    values[plain], traits = read
    values[~plain], other_traits = read_by_pattern(arrow.take(text, ~plain), mark)
    return values, traits | other_traits


def _read_plain(text: pa.Array, mark: str) -> tuple[np.ndarray, NumberTraits] | None:
    """Read numbers as a program writes them. Return None if any cell is something else."""
    offsets, data = arrow.text_bytes(text)
    if mark == ",":
        if (data == ord(".")).any():
            return None
        data = np.frombuffer(data.tobytes().translate(bytes.maketrans(b",", b".")), np.uint8)
        text = arrow.from_text_bytes(offsets, data)
    try:
        values = arrow.to_numpy(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    return values, traits_of_plain(offsets, data, values, mark)


def read_by_pattern(text: pa.Array, mark: str) -> tuple[np.ndarray, NumberTraits]:
    """Read numbers in any notation, by putting each cell's digits into the template for its pattern.

    The cell `($1,250.50)` has the pattern `($9,999.99)`, whose template is `-####.##`, and so becomes
    -1250.50.
    """
    text = _with_narrow_digits(text)
    patterns = CellPatterns(text)
    formats = map(notation.number_format, patterns.distinct)
    templates = [format.templates.get(mark, "") if format else "" for format in formats]
    found = {traits_of_pattern(pattern, mark) for pattern in patterns.distinct}
    traits = reduce(operator.or_, found, NumberTraits())
    if not any(templates):
        return np.full(len(text), np.nan), traits
    if not traits.not_code and traits.decimals - {1}:
        traits = traits._replace(trailing_zero=bool(arrow.matches(text, r"\.\d+0\D*$").any()))

    is_number = patterns.by_cell([bool(template) for template in templates])
    own_templates = arrow.take(arrow.strings(templates), patterns.codes[is_number])
    plain = _filled_in(own_templates, arrow.take(text, is_number))
    return arrow.spread(arrow.to_numpy(plain.cast(pa.float64())), is_number, len(text)), traits


def _filled_in(templates: pa.Array, cells: pa.Array) -> pa.Array:
    """Put the digits of each cell, in order, into the slots of its template, which are as many."""
    offsets, letters = arrow.text_bytes(templates)
    not_digits = bytes(range(256)).translate(None, b"0123456789")
    digits = arrow.text_bytes(cells)[1].tobytes().translate(None, not_digits)
    filled = letters.copy()
    filled[np.flatnonzero(letters == ord(notation.SLOT))] = np.frombuffer(digits, np.uint8)
    return arrow.from_text_bytes(offsets, filled)


def _with_narrow_digits(text: pa.Array) -> pa.Array:
    """Replace full-width digits with the usual ones."""
    data = arrow.text_bytes(text)[1]
    if data.max(initial=0) >= _WIDE_DIGITS.encode()[0] and arrow.matches(text, f"[{_WIDE_DIGITS}]").any():
        for digit, wide in enumerate(_WIDE_DIGITS):
            text = arrow.replaced(text, wide, str(digit))
    return text

"""This module groups cells by pattern, so that Python looks at a few patterns and NumPy at many cells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells import notation

_FEW_PATTERNS = 256
"""With more than this, those that cannot be numbers or dates are set aside before Python sees them."""


class CellPatterns:
    """`CellPatterns` holds the distinct patterns of some cells, and which of them each cell has.

    A cell's pattern is its text with every digit made a 9, except a 0 that starts a run of digits. So
    $1,250.05 has the pattern $9,999.09. The 0 stays because 007 is a code, and 0,125 has no thousands
    separator.
    """

    def __init__(self, text: pa.Array) -> None:
        offsets, data = arrow.text_bytes(text)
        is_digit = notation.are_digits(data)
        after_digit = np.zeros(len(data) + 1, bool)
        after_digit[1:] = is_digit
        after_digit[offsets] = False
        becomes_nine = is_digit & (after_digit[:-1] | (data != ord("0")))
        # This is np.where(becomes_nine, "9", data), in a fraction of the time.
        masked = np.maximum(data, becomes_nine.view(np.uint8) * np.uint8(ord("9")))
        distinct, codes = arrow.encoded(arrow.from_text_bytes(offsets, masked))
        if len(distinct) > _FEW_PATTERNS:
            possible = arrow.matches(distinct, notation.CANDIDATE)
            distinct = pa.concat_arrays([arrow.strings([""]), arrow.take(distinct, possible)])
            codes = np.where(possible, np.cumsum(possible), 0)[codes]
        self.distinct: list[str] = distinct.to_pylist()
        """These are the patterns. Among many, an empty one stands for all that can only be text."""
        self.codes = codes
        """These are the positions in `distinct` of each cell's pattern."""

    def by_cell(self, answers: Sequence[Any] | np.ndarray) -> np.ndarray:
        """Expand an answer for each distinct pattern to an answer for each cell."""
        return np.asarray(answers).take(self.codes)

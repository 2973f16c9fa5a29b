"""Text cells grouped by shape, so that Python looks at a few shapes and NumPy at the many cells."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells import spelling

_FEW = 256


class Shapes:
    """A shape is a cell with each digit made a 9, except a 0 that starts a run of digits."""

    def __init__(self, text: pa.Array) -> None:
        self.ends, self.data = arrow.text_bytes(text)
        digit = (self.data - ord("0")) < 10
        follows = np.zeros(len(digit) + 1, bool)
        follows[1:] = digit
        follows[self.ends] = False
        nine = digit & (follows[:-1] | (self.data != ord("0")))
        masked = np.maximum(self.data, nine.view(np.uint8) * np.uint8(ord("9")))
        distinct, self.codes = arrow.encoded(arrow.from_text_bytes(self.ends, masked))
        self.spelled: list[str | None]
        """Each shape; None for one that can be neither number nor date."""
        if len(distinct) <= _FEW:
            self.spelled = distinct.to_pylist()
        else:
            hopeful = arrow.matches(distinct, spelling.CANDIDATE)
            self.spelled = [*arrow.take(distinct, hopeful).to_pylist(), None]
            self.codes = np.where(hopeful, np.cumsum(hopeful) - 1, len(self.spelled) - 1)[self.codes]

    def read(self, reader: Callable[[str], Any]) -> list[Any]:
        return [None if shape is None else reader(shape) for shape in self.spelled]

    def each(self, answers: Sequence[Any] | np.ndarray) -> np.ndarray:
        """Each cell's answer, given one for each shape."""
        return np.asarray(answers).take(self.codes)

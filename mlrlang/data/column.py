"""This module defines a column's values in a block of rows, and what is known of it over its table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mlrlang.errors import MlrError

Kind = Literal["number", "factor", "logical", "date", "mixed"]
ROW_LABEL = "row_label"
"""A column that labels the rows gets this name if it had none in its file."""


@dataclass(frozen=True, eq=False, slots=True)
class Column:
    """A `Column` holds the values of one column in some rows. Nobody writes to them.

    | kind    | values                                                          | missing |
    | number  | float64                                                         | NaN     |
    | date    | float64 days since 1970                                         | NaN     |
    | logical | float64 0 and 1                                                 | NaN     |
    | factor  | integer codes into `levels`                                     | -1      |
    | mixed   | as a factor, with each level's number, or NaN, in `numbers`     | -1      |

    Every block of a table shares one `levels` object, in the order that the levels sort. A factor that a
    function made may have `numbers` too: they are what as.numeric gives.
    """

    kind: Kind
    values: np.ndarray
    levels: Sequence[str] = ()
    numbers: np.ndarray | None = None
    epsilon: float = 0.0
    """This is the relative rounding error of numbers that were stored in less than double precision."""
    digits: int = 0
    """The file padded these whole numbers with zeros to this width."""
    written: Column | None = None
    """This mixed column has the same rows as text, for keys such as 1.10 that a double cannot hold."""

    @property
    def coded(self) -> bool:
        """Say whether the values are codes into `levels`."""
        return self.kind in ("factor", "mixed")

    def missing(self) -> np.ndarray:
        """Tell which rows are missing."""
        return self.values < 0 if self.coded else np.isnan(self.values)

    def take(self, rows: Any) -> Column:
        """Return the rows that a slice, a mask or an array of positions picks."""
        written = self.written and self.written.take(rows)
        values = self.values[rows]
        return Column(self.kind, values, self.levels, self.numbers, self.epsilon, self.digits, written)

    def as_written(self) -> Column:
        """Return keys such as 0526301100 as the text that their file had, and any other column as it is."""
        if not self.digits:
            return self.written or self
        present = ~self.missing()
        codes = np.full(len(present), -1, np.int32)
        numbers, codes[present] = np.unique(self.values[present], return_inverse=True)
        return Column("mixed", codes, tuple(f"{n:0{self.digits}.0f}" for n in numbers.tolist()), numbers)

    def cells(self) -> np.ndarray:
        """Return the values as a result holds them: floats, datetime64, or objects with None for missing."""
        if self.kind == "number":
            return self.values
        if self.kind == "date":
            milliseconds = np.round(self.values * 86_400_000)
            unit = "s" if (milliseconds % 86_400_000 > 0).any() else "D"
            if (milliseconds % 1_000 > 0).any():
                unit = "ms"
            return milliseconds.astype("datetime64[ms]").astype(f"datetime64[{unit}]")
        if self.kind == "logical":
            return np.array([False, True, None])[np.nan_to_num(self.values, nan=2).astype(np.intp)]
        if len(self.levels) > len(self.values):
            return np.array([self.levels[c] if c >= 0 else None for c in self.values.tolist()], dtype=object)
        return np.array([*self.levels, None], dtype=object)[self.values]


@dataclass(frozen=True)
class Field:
    """A `Field` holds what is known of a column over its whole table."""

    kind: Kind
    missing: int = 0
    identifier: bool = False
    """It holds row labels, or text whose values all differ."""
    fault: MlrError | None = None
    """Using the column raises this, for the stray cell of a mixed column or a name that two columns share."""
    label: str | None = None
    """The file gave the column this variable label, as Stata, SPSS and SAS files do."""
    epsilon: float = 0.0
    """This is the relative rounding error of numbers that were stored in less than double precision."""

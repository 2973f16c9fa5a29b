"""This module describes one expression of a formula as the fitted rows showed it: numbers or a factor."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlrlang.data.column import Column
from mlrlang.design.coding import contrast_labels, contrast_matrix
from mlrlang.errors import MlrError
from mlrlang.expressions.functions.factors import as_factor
from mlrlang.expressions.values import Basis, as_column, as_numbers, places
from mlrlang.syntax import keys, label_of
from mlrlang.syntax.nodes import Node

MISSING, UNSEEN = -1, -2


@dataclass(frozen=True, eq=False)
class Variable:
    """A `Variable` is one expression of a formula, with the width or the levels of the fitted rows."""

    node: Node
    width: int = 1
    """It is the number of columns of a numeric variable."""
    levels: tuple[str, ...] | None = None
    counts: tuple[int, ...] = ()
    """They count the fitted rows at each level."""
    contrast: str = "treatment"
    is_key: bool = False
    """It stands for a key's groups, and so goes by the key's name."""

    @cached_property
    def label(self) -> str:
        """Return the text that the names of its columns start with."""
        return label_of(keys.of_factor(self.node) if self.is_key else self.node)

    def columns(self, full: bool) -> int:
        """Count its columns. A factor has one for each level if `full`, and otherwise one fewer."""
        if self.levels is None:
            return self.width
        return len(self.levels) if full else len(self.levels) - 1

    def names(self, full: bool) -> Sequence[str]:
        """Name its columns, with one for each of a factor's levels if `full`."""
        if self.levels is not None:
            parts = self.levels if full else contrast_labels(self.contrast, self.levels)
            return [f"{self.label}[{part}]" for part in parts]
        return [self.label] if self.width == 1 else [f"{self.label}[{at + 1}]" for at in range(self.width)]

    def coding_matrix(self, full: bool) -> np.ndarray:
        """Give a factor's columns at each of its levels, as (levels, columns)."""
        count = len(self.levels or ())
        if full:
            return np.eye(count)
        if self.contrast == "treatment":
            return np.eye(count)[:, 1:]
        return contrast_matrix(self.contrast, count).T

    def unusable(self, encoded: np.ndarray) -> np.ndarray:
        """Mark the rows that no model can predict: those missing, not finite, or of an unseen level."""
        if self.levels is not None:
            return encoded < 0
        return ~np.isfinite(encoded).all(axis=0)

    def encode(self, value: Column | Basis) -> np.ndarray:
        """Return numbers as (columns, rows), or a factor's codes into `levels`, with MISSING and UNSEEN."""
        try:
            if self.levels is not None:
                column = as_factor(as_column(value), learned=())
                return places(column.levels, self.levels, UNSEEN).take(column.values)
            numbers = value.values if isinstance(value, Basis) else as_numbers(value)[None]
        except MlrError as error:
            raise MlrError(error.code, f"{self.label}: {error.message}", error.hint) from None
        if len(numbers) != self.width:
            message = (
                f"{self.label} gave {self.width} columns when it was learned, and now gives {len(numbers)}"
            )
            raise MlrError("wrong-type", message, "a function must give the same columns for any rows")
        return numbers

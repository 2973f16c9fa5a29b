"""This module counts the rows in each combination of two factors' levels, a block at a time."""

from __future__ import annotations

from dataclasses import dataclass
from math import nan, sqrt

import numpy as np

_DENSE_CELLS = 65_536
"""A cross-table of more cells than this holds only those that are not empty."""


@dataclass(frozen=True, eq=False)
class CrossTable:
    """A `CrossTable` counts the rows in each combination of two factors' levels. Those of blocks add."""

    shape: tuple[int, int]
    counts: np.ndarray
    cells: np.ndarray | None = None
    """These are the flat positions of the counts, ascending, or None if every cell has a count."""

    @classmethod
    def of(
        cls, first: np.ndarray, second: np.ndarray, shape: tuple[int, int], weights: np.ndarray | None = None
    ) -> CrossTable:
        """Count the rows of one block from their codes. A row with a code of -1 is left out."""
        cells = first * np.int64(shape[1]) + second
        if min(first.min(initial=0), second.min(initial=0)) < 0:
            present = (first >= 0) & (second >= 0)
            cells, weights = cells[present], None if weights is None else weights[present]
        if shape[0] * shape[1] <= _DENSE_CELLS:
            return cls(shape, np.bincount(cells, weights, shape[0] * shape[1]))
        cells, places = np.unique(cells, return_inverse=True)
        return cls(shape, np.bincount(places, weights), cells)

    def __add__(self, other: CrossTable) -> CrossTable:
        if self.cells is None or other.cells is None:
            return CrossTable(self.shape, self.counts + other.counts)
        cells = np.concatenate([self.cells, other.cells])
        order = np.argsort(cells, kind="stable")  # Two sorted runs, which this merges in one sweep.
        starts = np.flatnonzero(np.diff(cells[order], prepend=-1))
        counts = np.concatenate([self.counts, other.counts])[order]
        return CrossTable(self.shape, np.add.reduceat(counts, starts), cells[order[starts]])

    def filled(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the two codes and the count of each cell that is not empty."""
        cells = np.flatnonzero(self.counts) if self.cells is None else self.cells
        first, second = np.divmod(cells, max(self.shape[1], 1))
        return first, second, self.counts[cells] if self.cells is None else self.counts

    def cramers_v(self) -> float:
        """Measure the association of the two factors by Cramér's V, which runs from 0 to 1."""
        first, second, counts = self.filled()
        rows, columns = np.bincount(first, counts), np.bincount(second, counts)
        fewest = min(np.count_nonzero(rows), np.count_nonzero(columns))
        if fewest < 2:
            return nan
        chi_squared_per_row = float((counts / rows[first]) @ (counts / columns[second])) - 1
        return sqrt(min(max(chi_squared_per_row / (fewest - 1), 0.0), 1.0))

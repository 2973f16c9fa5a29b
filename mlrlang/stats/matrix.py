"""This module holds blocks of a design matrix, with factors kept as codes and never spread into dummies."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from mlrlang.parallel import Answer


@dataclass(frozen=True, eq=False)
class Group:
    """A `Group` holds the columns `at`, of which at most one is not zero in any row, such as a factor's.

    That one is `at[code]`, and holds the row's entry of `values`, or 1. The code `len(at)` means none.
    """

    at: np.ndarray
    codes: np.ndarray
    values: np.ndarray | None = None

    def times(self, vectors: np.ndarray) -> np.ndarray:
        """Multiply each row's entry of some vectors by its value in the group, if it has values."""
        return vectors if self.values is None else vectors * self.values

    def sums(self, vectors: np.ndarray) -> np.ndarray:
        """Return each column's product with each of the (m, rows) `vectors`, as (m, columns)."""
        sums = np.empty((len(vectors), len(self.at)))
        for total, vector in zip(sums, vectors, strict=True):
            total[:] = np.bincount(self.codes, self.times(vector), len(self.at) + 1)[:-1]
        return sums

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the (m, rows) combinations of the columns that (m, columns) `coefficients` give."""
        padded = np.zeros((len(coefficients), len(self.at) + 1))
        padded[:, :-1] = coefficients
        return self.times(padded.take(self.codes, axis=1))


@dataclass(frozen=True, eq=False)
class Matrix:
    """A `Matrix` is a block of rows of X, or of [X y], with `width` columns.

    The columns `at`, which ascend, are the rows of `dense`. The others belong to `groups`. Arrays with an
    entry for each row of data have the rows on their last axis throughout.
    """

    width: int
    dense: np.ndarray
    at: np.ndarray
    groups: tuple[Group, ...] = ()
    keys: tuple[np.ndarray, ...] = ()
    """These are the rows' levels of factors without columns, such as fixed effects. Below 0 is unknown."""

    def __len__(self) -> int:
        return self.dense.shape[1]

    @classmethod
    def of(cls, columns: np.ndarray) -> Matrix:
        """Return the matrix whose columns are all dense, from an array of (columns, rows)."""
        return cls(len(columns), columns, np.arange(len(columns)))

    @classmethod
    def stacked(cls, blocks: Sequence[Matrix]) -> Matrix:
        """Join the rows of several blocks of one design into one block, without any keys."""
        groups = []
        for parts in zip(*(block.groups for block in blocks), strict=True):
            values = [part.values for part in parts if part.values is not None]
            codes = np.concatenate([part.codes for part in parts])
            groups.append(Group(parts[0].at, codes, np.concatenate(values) if values else None))
        return cls(blocks[0].width, np.hstack([block.dense for block in blocks]), blocks[0].at, tuple(groups))

    def take(self, rows: np.ndarray | slice) -> Matrix:
        """Give the matrix of some of the rows."""
        groups = tuple(
            Group(group.at, group.codes[rows], None if group.values is None else group.values[rows])
            for group in self.groups
        )
        if isinstance(rows, slice):
            dense = self.dense[:, rows]
        else:  # Indexing by an array would transpose, and be many times slower.
            dense = self.dense.take(np.arange(len(self))[rows], axis=1)
        return Matrix(self.width, dense, self.at, groups, tuple(key[rows] for key in self.keys))

    def shifted(self, shift: np.ndarray) -> Matrix:
        """Take `shift` from each row. It must be zero for the groups' columns."""
        return Matrix(self.width, self.dense - shift[self.at, None], self.at, self.groups)

    def scaled(self, scales: np.ndarray) -> Matrix:
        """Multiply each row by its entry of `scales`."""
        groups = tuple(Group(group.at, group.codes, group.times(scales)) for group in self.groups)
        return Matrix(self.width, self.dense * scales, self.at, groups)

    def without_response(self) -> Matrix:
        """Return X from [X y]."""
        return Matrix(self.width - 1, self.dense[:-1], self.at[:-1], self.groups, self.keys)

    def with_response(self, response: np.ndarray) -> Matrix:
        """Return [X y] with another y."""
        return replace(self, dense=np.vstack([self.dense[:-1], response]))

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """Return X b for one vector of coefficients b."""
        return self.combine(coefficients[None])[0]

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        """Return (X B')' for (m, width) `coefficients` B, as (m, rows)."""
        combined = coefficients[:, self.at] @ self.dense
        for group in self.groups:
            combined += group.combine(coefficients[:, group.at])
        return combined

    def sums(self, vectors: np.ndarray) -> np.ndarray:
        """Return V X for (m, rows) `vectors` V, as (m, width)."""
        sums = np.zeros((len(vectors), self.width))
        sums[:, self.at] = vectors @ self.dense.T
        for group in self.groups:
            sums[:, group.at] = group.sums(vectors)
        return sums

    def spread(self, columns: np.ndarray | None = None) -> np.ndarray:
        """Write out all the columns, or only those given, as a dense array of (columns, rows)."""
        count = self.width if columns is None else len(columns)
        # Columns that nobody asked for land in a spare last row.
        target = np.full(self.width, count)
        target[slice(None) if columns is None else columns] = np.arange(count)
        spread = np.zeros((count + 1, len(self)))
        self.write(spread, target)
        return spread[:count]

    def write(self, zeros: np.ndarray, target: np.ndarray | None = None) -> None:
        """Write each column into its row of `zeros`, or the row `target[column]`. Groups skip their zeros."""
        target = np.arange(self.width) if target is None else target
        zeros[target[self.at]] = self.dense
        for group in self.groups:
            rows = np.flatnonzero(group.codes < len(group.at))
            values = 1.0 if group.values is None else group.values[rows]
            zeros[target[group.at][group.codes[rows]], rows] = values


class Scan(Protocol):
    """A `Scan` passes over some rows, and calls `task([X y], weights)` on each block of them."""

    def __call__(self, task: Callable[[Matrix, np.ndarray | None], Answer], /) -> Iterator[Answer]:
        """Yield the task's answer for each block, in order."""

"""Many regressions at once, by the sweep operator on their cross-products (Goodnight, 1979).

This is quick, and right only far from aliasing. So each regression says whether it is still `sound`.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

import numpy as np

from mlrlang.stats import triangular
from mlrlang.stats.aliasing import MAX_SWEPT_INFLATION

_MOST_PENDING = 96
"""Sweeps are applied to stored matrices in runs of this many, as one matrix product."""


class ProductStack(Protocol):
    """The cross-products of [X y] for each of some regressions, scaled to a diagonal of 1."""

    def entries(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the same entries of every matrix, as a row for each matrix."""

    def rows(self, which: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return one row of each of some matrices."""


class StoredProducts:
    """Cross-products that are held whole, already swept on the columns of `start`. Overwrites `matrices`."""

    def __init__(self, matrices: np.ndarray, start: Sequence[int]) -> None:
        # Through Cholesky's factor, the inverse is that of one nearby matrix, so later sweeps can undo it.
        columns = np.array(start, np.intp)
        half = matrices.take(columns, axis=1)
        uppers = _cholesky(half.take(columns, axis=2)).mT
        roots = np.linalg.inv(uppers) if len(columns) < 100 else np.array([*map(triangular.invert, uppers)])
        half = roots.mT @ half
        half[:, :, columns] = -roots.mT
        matrices[:, columns], matrices[:, :, columns] = 0, 0
        matrices -= half.mT @ half
        self.matrices = matrices

    def entries(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the same entries of every matrix."""
        return self.matrices[:, rows, columns].copy()

    def rows(self, which: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return one row of each of some matrices."""
        return self.matrices[which, columns]


class SweepStack:
    """A regression for each matrix of a `ProductStack`.

    A sweep changes a matrix by an outer product, and a search reads few of its entries. So only those are
    tracked, and the outer products stay pending: a move costs O(p) times the number of those.
    """

    def __init__(
        self, products: ProductStack, width: int, terms: Sequence[Sequence[int]], swept: Sequence[int]
    ) -> None:
        """`terms` gives each one's columns, and `swept` the columns on which the products already are."""
        self._products, self._width = products, width
        self._widths = np.array([len(columns) for columns in terms])
        self._starts = self._widths.cumsum() - self._widths
        self._term_columns = np.array([column for columns in terms for column in columns], np.intp)
        self._choose_entries()
        self._tracked = products.entries(self._rows, self._columns)
        count = len(self._tracked)
        self._inside = np.zeros((count, width), bool)
        self._inside[:, swept] = True
        self._vectors, self._factors = np.zeros((count, 0, width)), np.zeros((count, 0))
        self._pending = np.zeros(count, np.intp)
        self.sound = np.ones(count, bool)
        """Whether each regression has kept clear of aliasing among its own columns and the response."""
        self._check()

    def _choose_entries(self) -> None:
        """Track the diagonal, the response's column, and the block of each term of several columns."""
        width, every = self._width, np.arange(self._width)
        rows, columns = [every, every], [every, np.full(width, width - 1)]
        self._singles = np.flatnonzero(self._widths == 1)
        self._blocks = []
        for size in set(self._widths.tolist()) - {0, 1}:
            terms = np.flatnonzero(self._widths == size)
            own = self._term_columns[self._starts[terms, None] + every[:size]]
            places = np.zeros((len(terms), size + 1, size + 1), np.intp)
            places[:, :-1, :-1] = sum(map(len, rows)) + np.arange(own.size * size).reshape(-1, size, size)
            places[:, -1, :-1] = places[:, :-1, -1] = width + own
            places[:, every[:size], every[:size]] = own
            rows.append(own.repeat(size))
            columns.append(own.repeat(size, axis=0).ravel())
            self._blocks.append((terms, places))
        self._rows, self._columns = np.concatenate(rows), np.concatenate(columns)

    def _check(self) -> None:
        """On the diagonal, a column that is in has minus its inflation, and any other its residual."""
        diagonal = self._tracked[:, : self._width]
        self.sound &= (~self._inside | ((diagonal < -0.5) & (diagonal > -MAX_SWEPT_INFLATION))).all(axis=1)
        self.sound &= self.sse > 1 / MAX_SWEPT_INFLATION

    @property
    def sse(self) -> np.ndarray:
        """Each regression's SSE."""
        return self._tracked[:, self._width - 1]

    @property
    def coefficients(self) -> np.ndarray:
        """Each regression's coefficients, with zero for the columns that are out."""
        return np.where(self._inside, self._tracked[:, self._width : 2 * self._width], 0)

    def changes(self, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how far the SSE of some regressions would move if each term came in, or went out.

        Also returns each term's least pivot, which is small if the model all but spans one of its columns.
        """
        tracked = self._tracked[which]
        changes, pivots = np.zeros((len(which), len(self._widths))), np.ones((len(which), len(self._widths)))
        columns = self._term_columns[self._starts[self._singles]]
        pivots[:, self._singles] = own = np.abs(tracked[:, columns])
        changes[:, self._singles] = tracked[:, self._width + columns] ** 2 / own
        for terms, places in self._blocks:
            blocks = tracked[:, places]
            blocks *= np.sign(blocks[..., :1, :1])
            blocks[..., -1, -1] = 2  # Any number above the greatest change will do.
            lower = _cholesky(blocks)
            pivots[:, terms] = np.einsum("stii->sti", lower).min(axis=2) ** 2
            changes[:, terms] = np.vecdot(lower[..., -1, :-1], lower[..., -1, :-1])
        return changes, pivots

    def flip(self, which: np.ndarray, terms: np.ndarray) -> None:
        """For each of some regressions, in ascending order, bring one term in or take it out."""
        widths, starts = self._widths[terms], self._starts[terms]
        for column in range(widths.max(initial=0)):
            wide = widths > column
            self.sweep(which[wide], self._term_columns[starts[wide] + column])
        self._check()

    def sweep(self, which: np.ndarray, columns: np.ndarray) -> None:
        """For each of some regressions, in ascending order, bring one column in or take it out."""
        self._make_room()
        everyone, pending = len(which) == len(self._tracked), self._pending[which].max()
        rows, each = slice(None) if everyone else which, np.arange(len(which))
        shares = self._vectors[which, :pending, columns] * self._factors[rows, :pending]
        vectors = self._products.rows(which, columns)
        if everyone:
            vectors -= (shares[:, None] @ self._vectors[:, :pending])[:, 0]
        else:  # Gathering their pending vectors would take longer than the products.
            vectors -= [own @ self._vectors[at, :pending] for at, own in zip(which, shares, strict=True)]
        # With the pivot moved by 1, one outer product sweeps every entry but the pivot itself.
        pivots = self._tracked[which, columns]
        signs = np.sign(pivots)
        vectors[each, columns] = pivots - signs
        self._tracked[rows] -= (vectors / pivots[:, None])[:, self._rows] * vectors[:, self._columns]
        self._tracked[which, columns] = -1 / pivots
        self._inside[which, columns] = signs > 0
        places = self._pending[which]
        self._vectors[which, places], self._factors[which, places] = vectors, 1 / pivots
        self._pending[rows] += 1

    def _make_room(self) -> None:
        room = self._factors.shape[1]
        if self._pending.max() < room:
            return
        if room >= min(_MOST_PENDING, self._width) and isinstance(self._products, StoredProducts):
            self._products.matrices -= (self._vectors.mT * self._factors[:, None]) @ self._vectors
            self._factors[:], self._pending[:] = 0, 0
        else:
            more = min(max(room, 32), _MOST_PENDING // 2, self._width)
            self._vectors = np.pad(self._vectors, ((0, 0), (0, more), (0, 0)))
            self._factors = np.pad(self._factors, ((0, 0), (0, more)))


def _cholesky(stack: np.ndarray) -> np.ndarray:
    """NumPy fails a whole stack for one singular matrix. Here that one's factor is NaN."""
    with suppress(np.linalg.LinAlgError):
        return np.linalg.cholesky(stack)
    if len(stack) == 1:
        return np.full(stack.shape, np.nan)
    return np.concatenate([_cholesky(half) for half in np.array_split(stack, 2)])

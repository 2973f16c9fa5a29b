"""This module runs many regressions at once, by the sweep operator on their cross-products (Goodnight, 1979).

Sweeping on column c, whose pivot is d = A[c, c], takes A[i, c] A[c, j] / d from the other entries, divides
the rest of c's row and column by |d|, and leaves -1 / d as the pivot. That brings c into the regression, or
takes it out again. The block of the columns that are in holds minus the inverse of their cross-products.

A move costs a small part of an orthogonal update, but is right only far from aliasing. So each regression
says whether it is still `sound`. `batched` and `bootstrap` run their searches on it.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

import numpy as np

from mlrlang.stats import triangular
from mlrlang.stats.aliasing import MAX_SWEPT_INFLATION

_MOST_PENDING = 96
"""Sweeps are applied to stored matrices in runs of this many, as one matrix product."""
_INVERT_SINGLY_FROM = 100
"""From this many columns, it pays to invert each triangle by itself, rather than the whole stack by LU."""


class ProductStack(Protocol):
    """A `ProductStack` gives the cross-products of [X y] for some regressions, scaled to a diagonal of 1."""

    def entries(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the same entries of every matrix, as a row for each matrix."""

    def rows(self, which: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return one row of each of some matrices."""


class StoredProducts:
    """`StoredProducts` are cross-products that are held whole, and swept on the columns of `start`.

    They take over the array of `matrices`.
    """

    def __init__(self, matrices: np.ndarray, start: Sequence[int]) -> None:
        # Through Cholesky's factor, the inverse is that of one nearby matrix, so later sweeps can undo it.
        inside = np.array(start, np.intp)
        outside = np.setdiff1d(np.arange(matrices.shape[1]), inside)
        rows = matrices.take(inside, axis=1)
        uppers = _cholesky(rows.take(inside, axis=2)).mT
        if len(inside) < _INVERT_SINGLY_FROM:
            roots = np.linalg.inv(uppers).mT
        else:
            roots = np.array([triangular.invert(upper).T for upper in uppers])
        # With R'R the start's block, `rows` become R^-T [-I, A[inside, outside]], and give all its sweeps.
        rows[:, :, outside] = roots @ rows.take(outside, axis=2)
        rows[:, :, inside] = -roots
        matrices[:, inside], matrices[:, :, inside] = 0, 0
        matrices -= rows.mT @ rows
        self.matrices = matrices

    def entries(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the same entries of every matrix."""
        return self.matrices[:, rows, columns].copy()

    def rows(self, which: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return one row of each of some matrices."""
        return self.matrices[which, columns]


class _TermBlocks(NamedTuple):
    """`_TermBlocks` hold the diagonal blocks of the swept matrices, for the terms of one width over 1."""

    terms: np.ndarray
    columns: np.ndarray
    """They are (terms, width)."""
    entries: np.ndarray
    """They are (regressions, terms, width, width). Their diagonals are not kept up."""


class SweepStack:
    """A `SweepStack` holds a regression for each matrix of a `ProductStack`.

    To weigh every move, a search reads only three parts of a swept matrix: its diagonal, the response's
    column, and the block of each term. So only those are kept up to date. For the rest, the outer product
    by which each sweep changes the matrix stays pending, and a move costs O(p) for each that does.

    `terms` gives each term's columns, and `swept` the columns on which the products already are.
    """

    def __init__(
        self, products: ProductStack, width: int, terms: Sequence[Sequence[int]], swept: Sequence[int]
    ) -> None:
        self._products, self._width = products, width
        self._widths = np.array([len(columns) for columns in terms])
        self._starts = self._widths.cumsum() - self._widths
        self._term_columns = np.array([column for columns in terms for column in columns], np.intp)
        self._singles = np.flatnonzero(self._widths == 1)

        every = np.arange(width)
        self._diagonal = products.entries(every, every)
        """A column that is in has minus its variance inflation here, and any other its residual's square."""
        self._response = products.entries(every, np.full(width, width - 1))
        """A column that is in has its coefficient here, and any other its product with the residual."""
        self._blocks = [self._blocks_of(size) for size in set(self._widths.tolist()) - {0, 1}]

        count = len(self._diagonal)
        self._inside = np.zeros((count, width), bool)
        self._inside[:, swept] = True
        # A pending sweep takes factor * vector * vector' from its matrix.
        self._vectors, self._factors = np.zeros((count, 0, width)), np.zeros((count, 0))
        self._pending = np.zeros(count, np.intp)
        self.sound = np.ones(count, bool)
        """This says whether each regression has kept clear of aliasing among its columns and the response."""
        self.check_soundness()

    def _blocks_of(self, size: int) -> _TermBlocks:
        """Read the blocks of the terms that have so many columns."""
        terms = np.flatnonzero(self._widths == size)
        columns = self._term_columns[self._starts[terms, None] + np.arange(size)]
        down, across = np.broadcast_arrays(columns[:, :, None], columns[:, None, :])
        entries = self._products.entries(down.ravel(), across.ravel())
        return _TermBlocks(terms, columns, entries.reshape(-1, *down.shape))

    def check_soundness(self) -> None:
        """Bring `sound` up to date. `flip` does so itself, but `sweep` does not."""
        inflation = -self._diagonal  # It is at least 1, unless rounding has ruined the sweep.
        self.sound &= (~self._inside | ((inflation > 0.5) & (inflation < MAX_SWEPT_INFLATION))).all(axis=1)
        self.sound &= self.sse > 1 / MAX_SWEPT_INFLATION

    @property
    def sse(self) -> np.ndarray:
        """Return each regression's SSE, as a share of the response's sum of squares."""
        return self._diagonal[:, -1]

    @property
    def coefficients(self) -> np.ndarray:
        """Return each regression's coefficients, with zero for the columns that are out."""
        return np.where(self._inside, self._response, 0)

    def changes(self, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how far the SSE of some regressions would move if each term came in, or went out.

        Also return each term's least pivot, which is small if the model all but spans one of its columns.
        """
        diagonal, response = self._diagonal[which], self._response[which]
        changes, pivots = np.zeros((len(which), len(self._widths))), np.ones((len(which), len(self._widths)))
        columns = self._term_columns[self._starts[self._singles]]
        pivots[:, self._singles] = np.abs(diagonal[:, columns])
        changes[:, self._singles] = response[:, columns] ** 2 / pivots[:, self._singles]
        for terms, columns, entries in self._blocks:
            # The change is r' B^-1 r for the block B and the response's entries r. That is the squared
            # length of the last row of Cholesky's factor of [[B, r], [r', c]], for any c above the change.
            # No change is over 1, so c is 2. The block of a term that is in is negative, and is turned round.
            size = columns.shape[1]
            bordered = np.full((len(which), len(terms), size + 1, size + 1), 2.0)
            bordered[..., :size, :size] = entries[which]
            bordered[..., range(size), range(size)] = diagonal[:, columns]
            bordered[..., :size, :size] *= np.sign(bordered[..., :1, :1])
            bordered[..., size, :size] = bordered[..., :size, size] = response[:, columns]
            lower = _cholesky(bordered)
            pivots[:, terms] = lower.diagonal(axis1=2, axis2=3).min(axis=2) ** 2
            changes[:, terms] = np.vecdot(lower[..., size, :size], lower[..., size, :size])
        return changes, pivots

    def flip(self, which: np.ndarray, terms: np.ndarray) -> None:
        """For each of some regressions, in ascending order, bring one term in or take it out."""
        widths, starts = self._widths[terms], self._starts[terms]
        for column in range(widths.max(initial=0)):
            wide = widths > column
            self.sweep(which[wide], self._term_columns[starts[wide] + column])
        self.check_soundness()

    def sweep(self, which: np.ndarray, columns: np.ndarray) -> None:
        """For each of some regressions, in ascending order, bring one column in or take it out."""
        self._make_room()
        everyone, pending = len(which) == len(self.sound), self._pending[which].max()
        rows = slice(None) if everyone else which
        # Read the column's row as stored, and bring it up to date with the pending sweeps.
        shares = self._vectors[which, :pending, columns] * self._factors[rows, :pending]
        vectors = self._products.rows(which, columns)
        if everyone:
            vectors -= (shares[:, None] @ self._vectors[:, :pending])[:, 0]
        else:  # Gathering their pending vectors would take longer than the products.
            vectors -= [own @ self._vectors[at, :pending] for at, own in zip(which, shares, strict=True)]
        # With the pivot moved by 1, one outer product sweeps every entry but the pivot itself.
        pivots = self._diagonal[which, columns]
        signs = np.sign(pivots)
        vectors[np.arange(len(which)), columns] = pivots - signs
        scaled = vectors / pivots[:, None]
        self._diagonal[rows] -= scaled * vectors
        self._response[rows] -= scaled * vectors[:, -1:]
        for _, own, entries in self._blocks:
            entries[rows] -= scaled[:, own, None] * vectors[:, own[:, None]]
        self._diagonal[which, columns] = -1 / pivots
        self._inside[which, columns] = signs > 0
        places = self._pending[which]
        self._vectors[which, places], self._factors[which, places] = vectors, 1 / pivots
        self._pending[rows] += 1

    def _make_room(self) -> None:
        """Make room for one more pending sweep, by applying the others to stored matrices or by growing."""
        room = self._factors.shape[1]
        if self._pending.max() < room:
            return
        if room >= min(_MOST_PENDING, self._width) and isinstance(self._products, StoredProducts):
            self._products.matrices -= (self._vectors.mT * self._factors[:, None]) @ self._vectors
            self._factors[:], self._pending[:] = 0, 0
        else:
            more = min(_MOST_PENDING // 3, self._width)
            self._vectors = np.pad(self._vectors, ((0, 0), (0, more), (0, 0)))
            self._factors = np.pad(self._factors, ((0, 0), (0, more)))


def _cholesky(stack: np.ndarray) -> np.ndarray:
    """Return Cholesky's factor of each matrix, or NaN for a singular one, where NumPy would fail them all."""
    with suppress(np.linalg.LinAlgError):
        return np.linalg.cholesky(stack)
    if len(stack) == 1:
        return np.full(stack.shape, np.nan)
    return np.concatenate([_cholesky(half) for half in np.array_split(stack, 2)])

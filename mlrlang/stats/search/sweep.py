"""Many regressions at once, by the sweep operator on their cross-products (Goodnight, 1979).

This is quick, and right only far from aliasing. So each regression says whether it is still `sound`.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from mlrlang.stats import triangular
from mlrlang.stats.search.problem import Problem

_INFLATION = 1e5
_NOISE = 1e-9
"""A column that varies by less than this share of its mean may be aliased with the intercept."""


class Sweeps:
    """A regression for each problem; with an absorbed term, then one more for each with that term in.

    The columns are scaled to length 1. A sweep changes a matrix by an outer product, and a search reads few
    of its entries. So those are kept up to date, and the products are only noted: a move costs O(p) times
    the number of earlier moves.
    """

    def __init__(self, problems: Sequence[Problem], columns: Sequence[int]) -> None:
        """With these columns in."""
        summaries = [problem.summary for problem in problems]
        cross = np.array([summary.cross for summary in summaries])
        squares = np.einsum("sii->si", cross).copy()
        shifts = np.array([summary.shift for summary in summaries])[:, summaries[0].inner]
        self.sound = (squares >= (_NOISE * shifts) ** 2 * squares[:, :1]).all(axis=1) & (squares[:, -1] > 0)
        self.empty = squares == 0
        """Such a column, say of a level that some rows lack, stands in as one unrelated to any other."""
        self.lengths = np.sqrt(squares + self.empty)
        np.einsum("sii->si", cross)[self.empty] = 1
        if problems[0].absorbed is not None:
            border = np.array([summary.border for summary in summaries])
            diagonal = np.array([summary.diagonal for summary in summaries])
            self.absorbed_rank = np.count_nonzero(diagonal, axis=1)
            self.slopes = border / np.where(diagonal > 0, diagonal, np.inf)[:, None]
            cross = np.array([cross, cross - self.slopes @ border.mT])
        cross /= self.lengths[:, None]
        cross /= self.lengths[:, :, None]
        self._count, self._width = squares.shape
        self._matrices = _swept(cross.reshape(-1, self._width, self._width), np.array(columns, np.intp))
        self._inside = np.zeros((len(self._matrices), self._width), bool)
        self._inside[:, columns] = True
        self._vectors = np.zeros(self._matrices.shape)
        self._factors = np.zeros(self._inside.shape)
        self._noted = np.zeros(len(self._matrices), np.intp)
        self.watch([])

    def watch(self, blocks: Sequence[np.ndarray]) -> None:
        """Before any move: keep up some terms' blocks. Each array is (terms, columns), for one width."""
        width = self._width
        every = np.arange(width)
        rows, columns, self._blocks = [every, every], [every, np.full(width, width - 1)], []
        for terms in blocks:
            count, size = terms.shape
            places = np.zeros((count, size + 1, size + 1), np.intp)
            places[:, :-1, :-1] = sum(map(len, rows)) + np.arange(count * size**2).reshape(-1, size, size)
            places[:, -1, :-1] = places[:, :-1, -1] = width + terms
            places[:, every[:size], every[:size]] = terms
            rows.append(terms.repeat(size))
            columns.append(terms.repeat(size, axis=0).ravel())
            self._blocks.append(places)
        self._rows, self._columns = np.concatenate(rows), np.concatenate(columns)
        self._watched = self._matrices[:, self._rows, self._columns].copy()

    @property
    def sse(self) -> np.ndarray:
        """As a share of the response's squared length, as are the `changes`."""
        return self._watched[:, self._width - 1]

    def coefficients(self, which: np.ndarray) -> np.ndarray:
        """In the columns' own units."""
        lengths = self.lengths[which % self._count]
        scaled = self._watched[which, self._width : 2 * self._width] * self._inside[which]
        return scaled * lengths[:, -1:] / lengths

    def check(self) -> None:
        """On the diagonal, a column that is in has minus its inflation, and any other its residual."""
        diagonal = self._watched[:, : self._width]
        inflation = np.where(self._inside, -diagonal, 1 / diagonal)
        sound = ((inflation > 0.5) & (inflation < _INFLATION)).all(axis=1)
        self.sound &= sound.reshape(-1, self._count).all(axis=0)

    def changes(self, which: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """How far the SSE of some regressions would move with each column, and with each watched term."""
        watched, width = self._watched[which], self._width
        by_term = []
        for places in self._blocks:
            blocks = watched[:, places]
            blocks *= np.sign(blocks[..., :1, :1])
            blocks[..., -1, -1] = 2  # Any number above the greatest change will do.
            lower = _cholesky(blocks)
            self.sound[which % self._count] &= (np.einsum("stii->sti", lower) ** -2 < _INFLATION).all((1, 2))
            by_term.append(np.vecdot(lower[..., -1, :-1], lower[..., -1, :-1]))
        return watched[:, width : 2 * width] ** 2 / np.abs(watched[:, :width]), by_term

    def flip(self, problems: np.ndarray, columns: np.ndarray) -> None:
        """For each of some problems, in ascending order, bring one column in or take it out."""
        which = problems
        if len(self._matrices) > self._count:
            which, columns = np.append(problems, problems + self._count), np.append(columns, columns)
        noted = self._noted.max()
        if noted == self._width:
            self._matrices -= (self._vectors.mT * self._factors[:, None]) @ self._vectors
            self._factors[:], self._noted[:], noted = 0, 0, 0
        rows = slice(None) if len(which) == len(self._matrices) else which
        earlier, each = self._vectors[rows, :noted], np.arange(len(which))
        shares = earlier[each, :, columns] * self._factors[rows, :noted]
        vectors = self._matrices[which, columns] - (shares[:, None] @ earlier)[:, 0]
        # With the pivot moved by 1, one outer product sweeps every entry but the pivot itself.
        pivots = self._watched[which, columns]
        signs = np.sign(pivots)
        vectors[each, columns] = pivots - signs
        self._watched[rows] -= (vectors / pivots[:, None])[:, self._rows] * vectors[:, self._columns]
        self._watched[which, columns] = -1 / pivots
        self._inside[which, columns] = signs > 0
        places = self._noted[which]
        self._vectors[which, places], self._factors[which, places] = vectors, 1 / pivots
        self._noted[rows] += 1


def _swept(matrices: np.ndarray, columns: np.ndarray) -> np.ndarray:
    rows = matrices[:, columns]
    block = rows[:, :, columns]
    rows[:, :, columns] = np.eye(len(columns))
    # Through Cholesky's factor, the inverse is that of one nearby matrix, so later sweeps can undo it.
    roots = np.array([triangular.invert(lower.T) for lower in _cholesky(block)])
    half = roots.mT @ rows
    solved = roots @ half
    matrices -= half.mT @ half
    solved[:, :, columns] *= -1
    matrices[:, columns], matrices[:, :, columns] = solved, solved.mT
    return matrices


def _cholesky(stack: np.ndarray) -> np.ndarray:
    """NumPy fails a whole stack for one singular matrix. Here that one's factor is NaN."""
    with suppress(np.linalg.LinAlgError):
        return np.linalg.cholesky(stack)
    if len(stack) == 1:
        return np.full(stack.shape, np.nan)
    return np.concatenate([_cholesky(half) for half in np.array_split(stack, 2)])

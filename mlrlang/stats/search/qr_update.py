"""This module updates a regression as columns enter and leave, in O(p²) each, by orthogonal transformations.

It serves every search, however ill-conditioned or aliased its columns are. Quicker routes fall back on it.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import copysign, sqrt
from typing import NamedTuple

import numpy as np

from mlrlang.stats.aliasing import aliased_in_order, combined_noise, is_aliased

LITTLE_LEFT = 1e-4
"""An addition that leaves under this share of the SSE has its SSE from the residuals, not by subtraction."""
_PANEL = 128
"""At most this many columns enter by one blocked QR."""
_SHRUNK = 1e3
"""A dual keeps the rounding error from when it was longest. If its square shrinks this much, refactorise."""
_DROPS = 200
"""The factor is also made afresh once this many columns have left."""
_NEARLY_EXACT = 1e5
"""Residuals within this multiple of the response's own noise are tested for being rounding error alone."""


class TermBases(NamedTuple):
    """`TermBases` hold, for each of some terms, an orthonormal basis of what its move adds or takes away.

    The first axis is the term. The bases are padded to one width, with vectors of zeros.
    """

    vectors: np.ndarray
    """They are (terms, rows, width), in the coordinates of `UpdatedQR.rows_for` the move."""
    is_real: np.ndarray
    """This marks the vectors that are not padding."""
    triangles: np.ndarray
    """For an addition, the residuals of a term's unaliased columns are its vectors times this triangle."""

    @property
    def df(self) -> np.ndarray:
        """Return the change in rank that each term's move makes."""
        return self.is_real.sum(axis=1)


class UpdatedQR:
    """An `UpdatedQR` regresses the last column of a factor M on some others. M'M holds the cross-products.

    M's rows are rotated so that the first `rank` of them span the model, and the others hold each column's
    residual. Beside M stand the duals, which are the rows of the pseudo-inverse of the model's columns: a
    dual's product with any column is that one's coefficient on the dual's own. Rounding error so grows with
    the condition number of X, where a sweep of the cross-products would square it.

    A column that is aliased stays in the model, on the list `aliased`, and is `counted` in the rank as soon
    as a departure makes room for it. `noise` is that of each column, as in `aliasing`.
    """

    def __init__(self, factor: np.ndarray, noise: np.ndarray) -> None:
        self._factor, self._noise = factor, noise
        self._lengths = np.linalg.norm(factor, axis=0)
        height, width = factor.shape
        self._work = np.zeros((height, 2 * width - 1))
        self._columns, self._duals = self._work[:, :width], self._work[:, width:]
        self._y = self._work[:, width - 1]
        self._empty_model()

    def _empty_model(self) -> None:
        self._columns[:], self._duals[:] = self._factor, 0
        self._drops, self._longest = 0, np.zeros(self._duals.shape[1])
        self.rank = 0
        self.counted = np.zeros(self._duals.shape[1], bool)
        self.aliased: list[int] = []
        self._read_fit()

    def _read_fit(self) -> None:
        """Work out the SSE and the squared lengths of the duals, after a change."""
        residuals, duals = self._y[self.rank :], self._duals[: self.rank]
        self._dual_squares = np.einsum("ij,ij->j", duals, duals)
        self.sse = float(self._zero_if_exact(residuals @ residuals))

    def _zero_if_exact(self, sse: np.ndarray) -> np.ndarray:
        """Replace by zero each SSE that is only rounding error."""
        if np.all(sse >= (_NEARLY_EXACT * self._noise[-1]) ** 2):
            return sse
        return np.where(is_aliased(np.sqrt(sse), self._residual_noise([-1])[0]), 0.0, sse)

    def slopes(self, columns: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return the coefficients of each of `columns` on the model. The response is column -1."""
        return self._duals[: self.rank].T @ self._columns[: self.rank, columns]

    def fitted_part(self) -> np.ndarray:
        """Return every column's coordinates in an orthonormal basis of the model, as a view."""
        return self._columns[: self.rank]

    def model_basis(self) -> np.ndarray:
        """Return that orthonormal basis, with a row for each vector, as weights on the `counted` columns."""
        return self._duals[: self.rank, self.counted]

    def residuals(self) -> np.ndarray:
        """Return a factor of [X y] with the model regressed out."""
        residuals = self._columns[self.rank :]
        return residuals.copy() if len(residuals) else np.zeros((1, residuals.shape[1]))

    def rows_for(self, adds: bool) -> np.ndarray:
        """Return the rows that a move acts on: the residual ones for an addition, and else the model's."""
        return self._columns[self.rank :] if adds else self._columns[: self.rank]

    def _residual_noise(self, columns: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return the longest residual on the model that rounding could leave of each column."""
        return self._noise[columns] + combined_noise(self.slopes(columns).T, self._noise[:-1])

    def _most_residual_noise(self, columns: np.ndarray) -> np.ndarray:
        """Bound `_residual_noise` from above without finding any slopes, by |b_i| <= |dual_i| |x|."""
        return self._noise[columns] + np.sqrt(self._dual_squares) @ self._noise[:-1] * self._lengths[columns]

    def enter(self, columns: Sequence[int]) -> None:
        """Add columns, in order: of those that are aliased with each other, the earlier count."""
        waiting, size = list(columns), _PANEL
        while waiting:
            panel, waiting = np.array(waiting[:size]), waiting[size:]
            slopes = self.slopes(panel)
            noise = self._noise[panel] + combined_noise(slopes.T, self._noise[:-1])
            aliased = is_aliased(np.linalg.norm(self._columns[self.rank :, panel], axis=0), noise)
            if aliased.any():
                self.aliased += panel[aliased].tolist()
                panel, slopes = panel[~aliased], slopes[:, ~aliased]
            if len(panel):
                taken = self._enter_leading(panel, slopes)
                waiting = panel[taken:].tolist() + waiting
                size = min(_PANEL, 2 * taken + 6)  # Where aliased columns are many, a long panel is wasted.
        self._read_fit()
        np.maximum(self._longest, self._dual_squares, out=self._longest)

    def _enter_leading(self, panel: np.ndarray, slopes: np.ndarray) -> int:
        """Add the columns up to the first that is aliased with those before it, and say how many that is."""
        rank = self.rank
        # `packed` is LAPACK's array transposed: R' is its lower triangle, and the reflections lie above that.
        packed, scales = np.linalg.qr(self._columns[rank:, panel], mode="raw")
        count = _before_first(is_aliased(np.abs(packed.diagonal()), self._noise[panel[: len(scales)]]))
        # Weights that give each new column's residual on the model, times R'^-1, give the new basis vectors.
        duals = -slopes[:, :count].T
        duals[np.arange(count), panel[:count]] = 1
        # By substitution, which keeps each dual orthogonal to the other columns however ill-conditioned they
        # are; an inverse would not. Reversed, the triangle is upper, and LU finds nothing to pivot.
        duals = np.linalg.solve(np.tril(packed[:count, :count])[::-1, ::-1], duals[::-1])[::-1]
        count = _before_first(aliased_in_order(duals.T, self._noise[:-1]))
        _reflect(self._columns[rank:], packed[:count], scales[:count])
        self._duals[rank : rank + count] = duals[:count]
        self.counted[panel[:count]] = True
        self.rank += count
        return count

    def leave(self, columns: Sequence[int]) -> None:
        """Take columns out of the model."""
        waiting = sorted(set(self.aliased).difference(columns))
        self.aliased = []
        # Starting anew works on whole blocks, and so is quicker than dropping many columns one by one.
        anew = len(columns) > 8 + self.rank / 20
        if anew:
            self.counted[columns] = False
        else:
            for column in columns:
                if self.counted[column]:
                    self._drop(column)
            self._read_fit()
        if anew or self._drops > _DROPS or (self._longest > _SHRUNK * self._dual_squares).any():
            waiting = [*np.flatnonzero(self.counted).tolist(), *waiting]
            self._empty_model()
        if waiting:
            self.enter(waiting)

    def _drop(self, column: int) -> None:
        # The dual is the one direction of the model that no other column needs: reflect it into the last row.
        self.counted[column], self._longest[column] = False, 0
        self._drops += 1
        rows = self._work[: self.rank]
        mirror = self._duals[: self.rank, column].copy()
        length = copysign(sqrt(mirror @ mirror), mirror[-1])
        mirror[-1] += length
        rows -= np.dot(mirror[:, None], (mirror @ rows / (length * mirror[-1]))[None])
        self.rank -= 1
        self._duals[self.rank] = 0
        self._duals[:, column] = 0

    def single_squares(self, columns: np.ndarray, adds: bool) -> np.ndarray:
        """Return the change in SSE if each column moved alone, at one degree of freedom.

        This quick case of `term_squares` is NaN near aliasing or an exact fit, where that must be asked.
        """
        if adds:
            residuals = self._columns[self.rank :]
            squares = np.einsum("ij,ij->j", residuals, residuals)[columns]
            squares[is_aliased(np.sqrt(squares), self._most_residual_noise(columns))] = np.nan
            gains = (residuals[:, -1] @ residuals)[columns] ** 2 / squares
            gains[gains >= (1 - LITTLE_LEFT) * self.sse] = np.nan
            return gains
        if not self.sse:
            return np.full(len(columns), np.nan)
        squares = self._dual_squares[columns]
        if self.aliased:
            # Without column i, an aliased column would be left a residual of length |b_i| / |dual_i|.
            slopes, noise = np.abs(self.slopes(self.aliased)[columns]), self._residual_noise(self.aliased)
            replaced = ~is_aliased(slopes, np.sqrt(squares)[:, None] * noise).all(axis=1)
            squares[replaced | ~self.counted[columns]] = np.nan
        return (self._y[: self.rank] @ self._duals[: self.rank])[columns] ** 2 / squares

    def single_vectors(self, columns: np.ndarray, adds: bool) -> np.ndarray:
        """Return as a row the vector of `term_bases` of each column whose `single_squares` is not NaN."""
        vectors = self._columns[self.rank :, columns] if adds else self._duals[: self.rank, columns]
        return (vectors / np.linalg.norm(vectors, axis=0)).T

    def term_squares(self, bases: TermBases, adds: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the size of the change in SSE that each term's move makes, and the SSE that it leads to."""
        y = self.rows_for(adds)[:, -1]
        effects = y @ bases.vectors
        squares = np.vecdot(effects, effects)
        if adds:
            left = y - (bases.vectors @ effects[:, :, None])[:, :, 0]
            sse = self._zero_if_exact(np.vecdot(left, left))
        else:
            sse = self._zero_if_exact(self.sse + squares)
        return np.where((sse == 0) | (self.sse == 0), abs(sse - self.sse), squares), sse

    def term_bases(self, columns: np.ndarray, adds: bool) -> TermBases:
        """Return what each of some terms would add or take away. A row of `columns` is padded with -1."""
        if not adds:
            lost = _orthonormalised(
                self._duals[: self.rank].T[columns].mT, (columns >= 0) & self.counted[columns]
            )
            return self._less_regained(lost, columns) if self.aliased else lost
        residuals = self._columns[self.rank :].T[columns]
        lengths = np.where(columns >= 0, np.sqrt(np.vecdot(residuals, residuals)), 0.0)
        noise = self._residual_noise(columns.ravel()).reshape(columns.shape)
        return _unaliased_bases(residuals.mT, ~is_aliased(lengths, noise), noise)

    def _less_regained(self, lost: TermBases, columns: np.ndarray) -> TermBases:
        """Narrow what each removal loses to the part that other terms' aliased columns do not restore."""
        waiting = np.array(self.aliased)
        waiting = waiting[self._lengths[waiting] > 0]
        # These are the residuals that the waiting columns would have without each term, in units of noise.
        residuals = lost.vectors.mT @ (self._columns[: self.rank, waiting] / self._residual_noise(waiting))
        is_own = (columns[:, :, None] == waiting).any(axis=1)
        restores = ~is_own & ~is_aliased(np.linalg.norm(residuals, axis=1), 1.0)
        for term in np.flatnonzero(restores.any(axis=1)):
            real = np.flatnonzero(lost.is_real[term])
            turn, sizes, _ = np.linalg.svd(residuals[term][real][:, restores[term]])
            regained = real[: np.count_nonzero(~is_aliased(sizes, 1.0))]
            lost.vectors[term][:, real] = lost.vectors[term][:, real] @ turn
            lost.vectors[term][:, regained], lost.is_real[term, regained] = 0, False
        return lost

    def trial(self, leaving: Sequence[int], entering: Sequence[int]) -> tuple[int, float, float]:
        """Return the rank and SSE if some columns left and others entered, and the rise in SSE.

        The rise is worked out without subtracting one SSE from the other.
        """
        dropped = [column for column in leaving if self.counted[column]]
        offered = [*sorted(set(self.aliased).difference(leaving)), *entering, -1]
        # The dropped columns' duals span what the model loses, and that joins the residuals.
        lost = np.linalg.qr(self._duals[: self.rank, dropped])[0].T @ self._columns[: self.rank, offered]
        residuals = np.vstack([lost, self._columns[self.rank :, offered]])
        x, y, noise = residuals[None, :, :-1], residuals[:, -1], self._residual_noise(offered[:-1])[None]
        gained = _unaliased_bases(x, ~is_aliased(np.linalg.norm(x, axis=1), noise), noise)
        effects = y @ gained.vectors[0]
        left = y - gained.vectors[0] @ effects
        sse = float(self._zero_if_exact(left @ left))
        rise = lost[:, -1] @ lost[:, -1] - effects @ effects if sse and self.sse else sse - self.sse
        return self.rank - len(dropped) + int(gained.df[0]), sse, float(rise)


def _before_first(aliased: np.ndarray) -> int:
    """Count the columns before the first aliased one. The very first has passed a test of its own."""
    return max(int(aliased.argmax()), 1) if aliased.any() else len(aliased)


def _reflect(rows: np.ndarray, packed: np.ndarray, scales: np.ndarray) -> None:
    """Apply LAPACK's Householder reflections at once, as Q' = I - V T'V' (Schreiber and Van Loan, 1989)."""
    if not (active := scales != 0).any():
        return
    mirrors = np.triu(packed, 1)
    np.fill_diagonal(mirrors, 1)
    mirrors, scales = mirrors[active], scales[active]
    if len(scales) == 1:
        rows -= np.dot(mirrors.T, scales * (mirrors @ rows))
    else:
        joint = np.tril(mirrors @ mirrors.T, -1) + np.diag(1 / scales)
        rows -= mirrors.T @ (np.linalg.inv(joint) @ (mirrors @ rows))


def _orthonormalised(blocks: np.ndarray, wanted: np.ndarray) -> TermBases:
    """Take the QR factorisation of the `wanted` columns of each of a stack of blocks."""
    count, height, width = blocks.shape
    # Each of the other columns becomes a unit vector in rows of its own, where it disturbs nothing.
    padded = np.zeros((count, width, height + width))
    np.copyto(padded[:, :, :height], blocks.mT, where=wanted[:, :, None])
    padded[:, np.arange(width), height + np.arange(width)] = ~wanted
    vectors, triangles = np.linalg.qr(padded.mT)
    return TermBases(vectors[:, :height] * wanted[:, None], wanted.copy(), triangles)


def _unaliased_bases(blocks: np.ndarray, wanted: np.ndarray, noise: np.ndarray) -> TermBases:
    """Orthonormalise the `wanted` columns of each block, less those that are aliased with earlier ones."""
    bases, terms = _orthonormalised(blocks, wanted), np.arange(len(blocks))
    while True:
        triangles, own_noise = bases.triangles[terms], (noise * bases.is_real)[terms]
        aliased = is_aliased(np.abs(triangles.diagonal(axis1=1, axis2=2)), own_noise)
        # Only the first aliased column of a block is to be believed, and the rest need only be invertible.
        np.einsum("tii->ti", triangles)[aliased] = np.inf
        aliased |= aliased_in_order(np.linalg.inv(triangles), own_noise)
        again = aliased.any(axis=1)
        if not again.any():
            return bases
        terms = terms[again]
        bases.is_real[terms, aliased[again].argmax(axis=1)] = False
        redone = _orthonormalised(blocks[terms], bases.is_real[terms])
        bases.vectors[terms], bases.triangles[terms] = redone.vectors, redone.triangles

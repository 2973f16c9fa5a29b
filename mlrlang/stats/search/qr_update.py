"""A regression that columns enter and leave in O(p²) each, by orthogonal transformations alone."""

from __future__ import annotations

from collections.abc import Sequence
from math import copysign, sqrt

import numpy as np

from mlrlang.stats import aliasing

_PANEL = 128
"""The most columns that enter by one blocked QR."""
_SHRUNK = 1e3
"""A dual keeps the rounding error from when it was longest. If its square shrinks this much, refactorise."""
_DROPS = 200
"""The factor is also made afresh once this many columns have left."""


class UpdatedQR:
    """Some columns of a factor M of [X y], where M'M holds the cross-products.

    M's rows are rotated so that the first `rank` of them span the model, and the others hold each column's
    residual. Beside M stand the duals, which are the rows of the pseudo-inverse of the model's columns: a
    dual's product with any column is that one's coefficient on the dual's own. Rounding error so grows with
    the condition number of X, where a sweep of the cross-products would square it.

    A column that is aliased, by the rule in `aliasing`, stays in the model, on the list
    `aliased`, and is `counted` in the rank as soon as a departure makes room for it.
    """

    def __init__(self, factor: np.ndarray, noise: np.ndarray) -> None:
        self._factor, self._noise = factor, noise
        self._squares = np.einsum("ij,ij->j", factor, factor)
        self._nearly_exact = (1e5 * float(noise[-1])) ** 2
        height, width = factor.shape
        self._work = np.zeros((height, 2 * width - 1))
        self._columns, self._duals = self._work[:, :width], self._work[:, width:]
        self._y = self._work[:, width - 1]
        self._start()

    def _start(self) -> None:
        self._columns[:], self._duals[:] = self._factor, 0
        self._drops, self._longest = 0, np.zeros(self._duals.shape[1])
        self.rank = 0
        self.counted = np.zeros(self._duals.shape[1], bool)
        self.aliased: list[int] = []
        self._settle()

    def _settle(self) -> None:
        residuals, duals = self._y[self.rank :], self._duals[: self.rank]
        self._dual_squares = np.einsum("ij,ij->j", duals, duals)
        self.sse = float(residuals @ residuals)
        if self.sse < self._nearly_exact and aliasing.is_aliased(sqrt(self.sse), self._bounds([-1])[1][0]):
            self.sse = 0.0

    def slopes(self, columns: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return the coefficients of each of `columns` on the model. The response is column -1."""
        return self._duals[: self.rank].T @ self._columns[: self.rank, columns]

    def fitted_part(self) -> np.ndarray:
        """Return every column's coordinates in an orthonormal basis of the model, as a view."""
        return self._columns[: self.rank]

    def residuals(self) -> np.ndarray:
        """Return a factor of [X y] with the model regressed out."""
        residuals = self._columns[self.rank :]
        return residuals.copy() if len(residuals) else np.zeros((1, residuals.shape[1]))

    def _bounds(self, columns: Sequence[int] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each column's slopes, and the longest residual that rounding could leave it."""
        slopes = self.slopes(columns)
        return slopes, self._noise[columns] + aliasing.combined_noise(slopes.T, self._noise[:-1])

    def enter(self, columns: Sequence[int]) -> None:
        """Add columns, in order: of those that are aliased with each other, the earlier count."""
        waiting, size = list(columns), _PANEL
        while waiting:
            panel, waiting = np.array(waiting[:size]), waiting[size:]
            slopes, bounds = self._bounds(panel)
            free = ~aliasing.is_aliased(np.linalg.norm(self._columns[self.rank :, panel], axis=0), bounds)
            if not free.all():
                self.aliased += panel[~free].tolist()
                panel, slopes = panel[free], slopes[:, free]
            if len(panel):
                taken = self._enter_leading(panel, slopes)
                waiting = panel[taken:].tolist() + waiting
                size = min(_PANEL, 2 * taken + 6)
        self._settle()
        np.maximum(self._longest, self._dual_squares, out=self._longest)

    def _enter_leading(self, panel: np.ndarray, slopes: np.ndarray) -> int:
        """Add the columns up to the first that is aliased with those before it, and say how many that is."""
        rank = self.rank
        packed, scales = np.linalg.qr(self._columns[rank:, panel], mode="raw")
        count = _leading(~aliasing.is_aliased(np.abs(packed.diagonal()), self._noise[panel[: len(scales)]]))
        duals = -slopes[:, :count].T
        duals[np.arange(count), panel[:count]] = 1
        # By substitution, which keeps each dual orthogonal to the other columns however ill-conditioned they
        # are; an inverse would not. Reversed, the triangle is upper, and LU finds nothing to pivot.
        duals = np.linalg.solve(np.tril(packed[:count, :count])[::-1, ::-1], duals[::-1])[::-1]
        # A new row of the duals is (-b, 1) / |x - Xb|, so one product tests every column.
        count = _leading(~aliasing.aliased_in_order(duals.T, self._noise[:-1]))
        _reflect(self._columns[rank:], packed[:count], scales[:count])
        self._duals[rank : rank + count] = duals[:count]
        self.counted[panel[:count]] = True
        self.rank += count
        return count

    def leave(self, columns: Sequence[int]) -> None:
        """Take columns out of the model."""
        waiting = self._aliased_but(columns)
        self.aliased = []
        # Starting anew works on whole blocks, and so is quicker than dropping many columns one by one.
        if anew := len(columns) > 8 + self.rank / 20:
            self.counted[columns] = False
        else:
            for column in columns:
                if self.counted[column]:
                    self._drop(column)
            self._settle()
        if anew or self._drops > _DROPS or (self._longest > _SHRUNK * self._dual_squares).any():
            waiting = [*np.flatnonzero(self.counted).tolist(), *waiting]
            self._start()
        if waiting:
            self.enter(waiting)

    def _aliased_but(self, columns: Sequence[int]) -> list[int]:
        return sorted(set(self.aliased).difference(columns)) if self.aliased else []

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

    def trial(self, leaving: Sequence[int], entering: Sequence[int]) -> tuple[int, float, float]:
        """Return the rank and SSE that a change would give, and the rise in SSE without cancellation."""
        rank, opened, rise = self.rank, 0, 0.0
        offered = [*self._aliased_but(leaving), *entering, -1]
        if dropped := [column for column in leaving if self.counted[column]]:
            opened = len(dropped)
            directions = np.linalg.qr(self._duals[:rank, dropped])[0]
            block = directions.T @ self._columns[:rank, offered]
            rise = float(block[:, -1] @ block[:, -1])
            if entering:
                block = np.vstack([block, self._columns[rank:, offered]])
        else:
            offered = [*entering, -1]
            block = self._columns[rank:, offered]
        bounds = self._bounds(offered)[1]
        gained, explained, left = _regress(block, bounds)
        if dropped and not entering:
            rise, sse = left, self.sse + left
        else:
            rise, sse = rise - explained, left
        if aliasing.is_aliased(sqrt(sse), bounds[-1]):
            rise, sse = -self.sse, 0.0
        return rank - opened + gained, sse, rise if self.sse else sse

    def effects(self, columns: Sequence[int], adds: bool, responses: slice) -> tuple[int, np.ndarray]:
        """Return the change in rank if some columns entered or left, and the effects of several responses.

        The squares of a response's effects, which are a column, sum to the change in its SSE.
        """
        if adds:
            rows = self._columns[self.rank :]
            gained = _orthonormal_basis(rows[:, columns], self._bounds(columns)[1])
            return gained.shape[1], gained.T @ rows[:, responses]
        dropped = [column for column in columns if self.counted[column]]
        lost, rows = np.linalg.qr(self._duals[: self.rank, dropped])[0], self.fitted_part()
        if dropped and (waiting := self._aliased_but(columns)):
            regained = lost @ _orthonormal_basis(lost.T @ rows[:, waiting], self._bounds(waiting)[1])
            return len(dropped) - regained.shape[1], (lost - regained @ (regained.T @ lost)).T @ rows[
                :, responses
            ]
        return len(dropped), lost.T @ rows[:, responses]

    def single_effects(self, columns: np.ndarray, adds: bool, responses: slice) -> np.ndarray:
        """Return a row of `effects` for each column alone, given that its gain or loss is not NaN."""
        rows = self._columns[self.rank :] if adds else self.fitted_part()
        directions = rows[:, columns] if adds else self._duals[: self.rank, columns]
        return (directions / np.linalg.norm(directions, axis=0)).T @ rows[:, responses]

    def losses(self, columns: np.ndarray) -> np.ndarray:
        """Return the rise in SSE if each column left alone, at the cost of one degree of freedom.

        It is NaN where aliasing may change that, so that only a `trial` can tell.
        """
        if not self.sse:
            return np.full(len(columns), np.nan)
        squares = self._dual_squares[columns]
        if self.aliased:
            # Without column i, an aliased column would be left a residual of length |b_i| / |dual_i|.
            slopes, bounds = self._bounds(self.aliased)
            replaced = (np.abs(slopes[columns]) > np.sqrt(squares)[:, None] * bounds).any(axis=1)
            squares[replaced | ~self.counted[columns]] = np.nan
        return (self._y[: self.rank] @ self._duals[: self.rank])[columns] ** 2 / squares

    def gains(self, columns: np.ndarray) -> np.ndarray:
        """Return the fall in SSE if each column entered alone.

        It is NaN where only a `trial` can tell: near aliasing, or where little SSE would be left.
        """
        residuals = self._columns[self.rank :]
        squares = np.einsum("ij,ij->j", residuals, residuals)[columns]
        # |b_i| <= |dual_i| |x|, which bounds the test for aliasing without finding every column's slopes.
        most_slopes = np.sqrt(self._dual_squares) @ self._noise[:-1]
        squares[np.sqrt(squares) <= self._noise[columns] + most_slopes * np.sqrt(self._squares[columns])] = (
            np.nan
        )
        gains = (residuals[:, -1] @ residuals)[columns] ** 2 / squares
        gains[gains >= (1 - 1e-4) * self.sse] = np.nan
        return gains


def _leading(passed: np.ndarray) -> int:
    """How many pass before the first that fails. The very first has passed a test of its own."""
    return len(passed) if passed.all() else max(int(passed.argmin()), 1)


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


def _regress(block: np.ndarray, bounds: np.ndarray) -> tuple[int, float, float]:
    """The rank of a block's columns, and the sums of squares of its last one that they explain and leave."""
    free = ~aliasing.is_aliased(np.linalg.norm(block, axis=0), bounds)
    free[-1] = True
    if not free.all():
        block, bounds = block[:, free], bounds[free]
    count = len(bounds) - 1
    if not count:
        return 0, 0.0, float(block[:, 0] @ block[:, 0])
    upper = np.asarray(np.linalg.qr(block, mode="r"))
    if count > len(upper) or not _independent(upper[:count, :count], bounds[:-1]):
        inner = UpdatedQR(upper, bounds)
        inner.enter(range(count))
        count, upper = inner.rank, inner._columns
    along, across = upper[:count, -1], upper[count:, -1]
    return count, float(along @ along), float(across @ across)


def _orthonormal_basis(block: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Of a block's columns, each of which may be off by its bound."""
    free = ~aliasing.is_aliased(np.linalg.norm(block, axis=0), bounds)
    block, bounds = block[:, free], bounds[free]
    basis, upper = np.linalg.qr(block)
    if len(bounds) and (len(bounds) > len(upper) or not _independent(upper, bounds)):
        inner = UpdatedQR(np.column_stack([upper, np.zeros(len(upper))]), np.append(bounds, 0))
        inner.enter(range(len(bounds)))
        basis = np.linalg.qr(block[:, inner.counted])[0]
    return basis


def _independent(upper: np.ndarray, bounds: np.ndarray) -> bool:
    if aliasing.is_aliased(np.abs(upper.diagonal()), bounds).any():
        return False
    return len(upper) == 1 or not aliasing.aliased_in_order(np.linalg.inv(upper), bounds).any()

"""This module regresses columns on the dummies of several factors at once, without writing them out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from math import prod

import numpy as np

from mlrlang.errors import MlrError
from mlrlang.parallel import CORES

TOLERANCE = 1e-8
"""The solver stops at this relative error. A regression on what is left then errs by about its square."""
MOST_ITERATIONS = 10_000
_MOST_DUMMIES = 1_000
"""Small factors are solved directly, as further columns, if they have no more levels than this in all."""
_RANK_TOLERANCE = 1e-11
"""In those factors' normal equations, scaled to a diagonal of 1, a smaller eigenvalue counts as zero."""

Effects = list[np.ndarray]
"""This holds, for each factor, the coefficients of some columns on its dummies, as (columns, levels)."""


def remove(columns: np.ndarray, effects: Sequence[np.ndarray], codes: Sequence[np.ndarray]) -> np.ndarray:
    """Take from each of the (m, rows) `columns`, in place, what the effects give for its rows' levels."""
    for effect, own in zip(effects, codes, strict=True):
        for column, by_level in zip(columns, effect, strict=True):
            column -= by_level.take(own)
    return columns


def singletons(codes: Sequence[np.ndarray]) -> np.ndarray:
    """Return the positions of the rows that are alone in a level, or come to be as others are left out."""
    counts = [np.bincount(own) for own in codes]
    # The sum of the positions in a level names its row, once only one is left.
    sums = [np.bincount(own, np.arange(len(own))) for own in codes]
    found = [np.empty(0, np.intp)]
    touched = [np.arange(len(count)) for count in counts]
    while True:
        lone = [total[at[count[at] == 1]] for count, total, at in zip(counts, sums, touched, strict=True)]
        if not len(rows := np.unique(np.concatenate(lone)).astype(np.intp)):
            return np.concatenate(found)
        found.append(rows)
        touched = [own[rows] for own in codes]
        for count, total, at in zip(counts, sums, touched, strict=True):
            np.subtract.at(count, at, 1)
            np.subtract.at(total, at, rows.astype(float))


def level_sums(columns: np.ndarray, codes: np.ndarray, size: int, weights: np.ndarray | None) -> np.ndarray:
    """Return the weighted sum of each of the (m, rows) `columns` in each level, as (m, levels)."""
    sums = np.empty((len(columns), size))
    for total, column in zip(sums, columns, strict=True):
        total[:] = np.bincount(codes, column if weights is None else column * weights, size)
    return sums


def numbered_cells(codes: Sequence[np.ndarray], sizes: Sequence[int]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Number the combinations of levels that occur. Give each row's number, and each combination's levels."""
    cells, count = codes[0], sizes[0]
    for own, size in zip(codes[1:], sizes[1:], strict=True):
        distinct, cells = np.unique(cells.astype(np.int64) * size + own, return_inverse=True)
        count = len(distinct)
    examples = np.full(count, -1)
    examples[cells] = np.arange(len(cells))
    if (examples < 0).any():
        cells, examples = (np.cumsum(examples >= 0) - 1)[cells], examples[examples >= 0]
    return cells, [own[examples] for own in codes]


@dataclass(frozen=True, eq=False)
class Absorber:
    """An `Absorber` regresses any columns, under any positive weights, on the factors of some rows.

    `codes` holds the rows' levels of each factor, from 0. Where the dummies are collinear, as they always are
    between factors, it gives one of the solutions.
    """

    codes: Sequence[np.ndarray]
    sizes: Sequence[int]
    _cells: dict[int, tuple[np.ndarray, list[np.ndarray]] | None] = field(default_factory=dict, init=False)

    def effects(
        self, columns: np.ndarray, weights: np.ndarray | None = None, tolerance: float = TOLERANCE
    ) -> Effects:
        """Regress each of the (m, rows) `columns` on all the dummies. Failure to converge is an MlrError."""
        order = sorted(range(len(self.sizes)), key=lambda at: -self.sizes[at])
        codes, sizes = [self.codes[at] for at in order], [self.sizes[at] for at in order]
        # Try the largest factor alone, then the largest two, and so on, as those whose cells stand for rows.
        # The cells' columns must take no more room than the rows' do.
        budget = len(codes[0]) * (len(columns) + 2)
        for large in range(1, len(codes) + 1) if len(codes) > 1 else ():
            dummies = sum(sizes[large:])
            if dummies > _MOST_DUMMIES or sizes[0] * (dummies + len(columns)) > budget:
                continue
            if large not in self._cells:
                self._cells[large] = _few_cells(codes[:large], sizes[:large])
            cells = self._cells[large]
            if cells and len(cells[1][0]) * (dummies + len(columns)) <= budget:
                found = _by_cells(columns, weights, *cells, codes[large:], sizes, tolerance)
                break
        else:
            found = _iterated(columns, weights, codes, sizes, tolerance)
        return [found[order.index(at)] for at in range(len(order))]


def _few_cells(
    codes: Sequence[np.ndarray], sizes: Sequence[int]
) -> tuple[np.ndarray, list[np.ndarray]] | None:
    """Number the combinations of levels, or return None if they hold under two rows on average.

    Counting them first is cheap.
    """
    if len(codes) > 1:
        if prod(sizes) >= 2**63:
            return None
        ordered = np.sort(np.ravel_multi_index(tuple(codes), sizes))
        if 2 * np.count_nonzero(np.diff(ordered)) > len(ordered):
            return None
    return numbered_cells(codes, sizes)


def _by_cells(
    columns: np.ndarray,
    weights: np.ndarray | None,
    cells: np.ndarray,
    large: Sequence[np.ndarray],
    small: Sequence[np.ndarray],
    sizes: Sequence[int],
    tolerance: float,
) -> Effects:
    """Solve on one row for each combination of the large factors, with the small ones as further columns.

    Workers seldom change firms, so there are far fewer such cells than rows, but only without the year.
    """
    count, width, small_sizes = len(large[0]), len(columns), sizes[len(large) :]
    totals = np.bincount(cells, weights, count).astype(float)
    means = np.vstack(
        [
            level_sums(columns, cells, count, weights),
            *(
                _crossed(own, size, cells, count, weights)
                for own, size in zip(small, small_sizes, strict=True)
            ),
        ]
    )
    means /= totals
    found = _iterated(means, totals, large, sizes[: len(large)], tolerance)
    if not small:
        return found

    # The normal equations of the small factors, once the large are taken out: within cells, then between.
    pairs = list(zip(small, small_sizes, strict=True))
    products = np.block(
        [
            [level_sums(columns, *first, weights).T, *(_crossed(*first, *other, weights) for other in pairs)]
            for first in pairs
        ]
    )
    lengths = np.sqrt(np.maximum(products[:, width:].diagonal(), np.finfo(float).tiny))[:, None]
    products -= means[width:] * totals @ means.T
    if len(large) > 1:
        residuals = remove(means, found, large)
        products += residuals[width:] * totals @ residuals.T
    values, vectors = np.linalg.eigh(products[:, width:] / lengths / lengths.T)
    root = vectors[:, values > _RANK_TOLERANCE] / np.sqrt(values[values > _RANK_TOLERANCE]) / lengths
    slopes = products[:, :width].T @ root @ root.T
    ends = list(accumulate(small_sizes))[:-1]
    return [*(effect[:width] - slopes @ effect[width:] for effect in found), *np.split(slopes, ends, axis=1)]


def _crossed(
    first: np.ndarray, first_size: int, second: np.ndarray, second_size: int, weights: np.ndarray | None
) -> np.ndarray:
    """Return the total weight of the rows at each pair of levels of two factors."""
    cells = first.astype(np.int64) * second_size + second
    totals = np.bincount(cells, weights, first_size * second_size)
    return totals.reshape(first_size, second_size).astype(float)


def _iterated(
    columns: np.ndarray,
    weights: np.ndarray | None,
    codes: Sequence[np.ndarray],
    sizes: Sequence[int],
    tolerance: float,
) -> Effects:
    """Take out the first factor's means, and solve for the rest by preconditioned LSMR."""
    first, totals = codes[0], np.bincount(codes[0], weights, sizes[0])
    totals = np.where(totals > 0, totals, 1)
    found = [level_sums(columns, first, sizes[0], weights) / totals]
    found += [np.zeros((len(columns), size)) for size in sizes[1:]]
    # A row that is alone in its level of the first factor says nothing about the others.
    informative = (np.bincount(first) > 1)[first] if len(codes) > 1 else np.zeros(1, bool)
    if not informative.any():
        return found
    import within

    rows = slice(None) if informative.all() else np.flatnonzero(informative)
    occurs = [np.bincount(own[rows], minlength=size) > 0 for own, size in zip(codes, sizes, strict=True)]
    compact = np.empty((len(codes), np.count_nonzero(informative)), np.uint32)
    for renumbered, own, present in zip(compact, codes, occurs, strict=True):
        renumbered[:] = own[rows] if present.all() else (np.cumsum(present) - 1)[own[rows]]
    solver = within.Solver(compact.T, None if weights is None else np.ascontiguousarray(weights[rows]))
    options = within.LsmrOptions(tol=tolerance, maxiter=MOST_ITERATIONS)
    for start in range(0, len(columns), CORES):  # Each core solves a column, in memory of its own.
        some = slice(start, start + CORES)
        demeaned = remove(np.array(columns[some, rows], order="C"), [found[0][some]], [first[rows]])
        solved = solver.solve_batch(demeaned.T, options)
        if not all(solved.converged):
            message = f"the fixed effects did not converge in {MOST_ITERATIONS:,} iterations"
            hint = "few rows link their levels, or weights differ too widely: drop an effect, or coarsen one"
            raise MlrError("no-convergence", message, hint)
        coefficients = solved.x.T
        for term, (effect, present) in enumerate(zip(found, occurs, strict=True)):
            begin = solved.layout.index(term, 0, 0)
            effect[some, present] += coefficients[:, begin : begin + np.count_nonzero(present)]
    lone = np.flatnonzero(~informative)
    found[0][:, first[lone]] = remove(columns[:, lone], found[1:], [own[lone] for own in codes[1:]])
    return found

"""This module takes the fixed effects out of some columns, and reduces what is left to a triangular factor.

By the Frisch-Waugh-Lovell theorem, any regression among the factor's columns is that among the rows with all
the dummies. With no effects the columns stay as they are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from mlrlang import limits, progress
from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.errors import MlrError
from mlrlang.stats import absorption, triangular
from mlrlang.stats.absorption import Absorber, Effects
from mlrlang.stats.crossproducts import CrossProducts, cross_products
from mlrlang.stats.matrix import Matrix

Read = Callable[[Block, Matrix], np.ndarray]
"""From a block and its [X y], this makes a new array of the (columns, rows) wanted, with y last."""

ABSORBED = 1e-11
"""A column with no more than this share of its length left is a combination of the effects and the others."""
_SUSPECT = 1e-4
"""With less than this share left, the solver's own error may matter, and the columns are solved again."""
_FINEST = 1e-14
"""The solver's tolerance is this when it solves again."""
_HELD_CELLS, _FEWEST_COLUMNS = 2**23, 8
"""Columns are solved in batches of about this many numbers, but with this many columns at least."""


@dataclass(frozen=True, eq=False)
class Within:
    """A `Within` holds some columns of a design, with the fixed effects taken out."""

    read: Read
    explained: Effects
    """These are each effect's coefficients in the regression of each column on all the effects."""
    level_weights: Sequence[np.ndarray]
    free: Sequence[np.ndarray]
    """This is a random null vector of the effects, as in `FixedEffects.free`."""
    upper: np.ndarray
    """This is a triangular factor R of the weighted columns. One that the effects absorb is zero in it."""
    norms: np.ndarray
    """These are the weighted lengths of the columns before the effects were taken out."""
    lengths: np.ndarray
    """These are the same lengths about the columns' means, roughly."""
    total_weight: float
    tss: float
    """This is the weighted sum of squares of y about its mean, before the effects were taken out."""
    tolerance: float = ABSORBED
    """This share of a column's length is only rounding. It is larger for data in single precision."""

    def columns(self, block: Block, matrix: Matrix) -> np.ndarray:
        """Return the transformed columns of a block of the fitted rows, as (columns, rows)."""
        columns = self.read(block, matrix)
        return absorption.remove(columns, self.explained, matrix.keys) if self.explained else columns


def within(design: Design, read: Read, width: int, free: Sequence[np.ndarray] = ()) -> Within:
    """Take the design's effects out of the `width` columns that `read` gives.

    `free` is that of an earlier `Within` of the same rows under any weights, which spares solving for it.
    """
    if width > limits.DENSE_COLUMNS:
        message = f"this design has {width:,} columns; with | the limit is {limits.DENSE_COLUMNS:,}"
        raise MlrError("limit", message, "move its largest factor behind the |, as in y ~ x | firm + worker")
    tolerance = ABSORBED if design.epsilon is None else float(design.epsilon.max())
    found = Within(read, [], [], free, np.empty(0), np.empty(0), np.empty(0), 0.0, 0.0, tolerance)
    if not design.spec.keys:
        return _factorised(design, found)
    found = _factorised(design, _solved(design, found, width, absorption.TOLERANCE))
    if (np.abs(found.upper.diagonal()) < _SUSPECT * found.norms).any():
        found = _factorised(design, _solved(design, found, width, _FINEST))
    left = np.linalg.norm(found.upper, axis=0)
    return replace(found, upper=np.where(left > tolerance * found.norms, found.upper, 0))


def _solved(design: Design, so_far: Within, width: int, tolerance: float) -> Within:
    """Regress what is left of the columns on the effects, as many columns at a time as are easily held."""
    sizes = [len(key.counts) for key in design.spec.keys]
    step = max(_HELD_CELLS // design.rows.n_rows, _FEWEST_COLUMNS)
    parts, absorber, free = [], None, so_far.free
    for start in range(0, width, step):
        progress.report("absorbing the fixed effects", start / width if step < width else None)
        codes, weights, columns = _gathered(design, so_far, range(start, min(start + step, width)))
        absorber = absorber or Absorber(codes, sizes)
        # A random sum of effects comes back as another solution, and the two differ in a free direction.
        probe = [np.random.default_rng(at).normal(size=size) for at, size in enumerate(sizes)]
        if free or len(sizes) == 1:
            parts.append(absorber.effects(columns[:-1], weights, tolerance))
            free = free or [np.zeros(sizes[0])]
            continue
        columns[-1] = sum(own.take(levels) for own, levels in zip(probe, codes, strict=True))
        effects = absorber.effects(columns, weights, tolerance)
        parts.append([effect[:-1] for effect in effects])
        free = [own - effect[-1] for own, effect in zip(probe, effects, strict=True)]
    explained = [np.vstack(own) for own in zip(*parts, strict=True)]
    if so_far.explained:
        explained = list(map(add, explained, so_far.explained))
    level_weights = [np.bincount(own, weights).astype(float) for own in codes]
    return replace(so_far, explained=explained, level_weights=level_weights, free=free)


_Rows = tuple[list[np.ndarray], np.ndarray | None, np.ndarray]
"""This holds some rows' levels of each effect, their weights, and their columns."""


def _gathered(design: Design, so_far: Within, wanted: range) -> _Rows:
    """Gather what is left of the `wanted` columns on all the rows, followed by a spare column for the probe.

    For a table in blocks, the rows that share all their levels are merged into one.
    """
    sizes, held = [len(key.counts) for key in design.spec.keys], design.rows.table.in_memory

    def task(block: Block, matrix: Matrix, weights: np.ndarray | None) -> _Rows:
        rows = list(matrix.keys), weights, so_far.columns(block, matrix)[wanted.start : wanted.stop]
        return rows if held else _merged([rows], sizes)

    if held:
        return _end_to_end(design.map(task), design.rows.n_rows, len(wanted), len(sizes), design.weighted)
    parts: list[_Rows] = []
    for part in design.map(task):
        parts.append(part)
        if sum(len(codes[0]) for codes, _, _ in parts) > 2 * len(parts[0][0][0]):
            parts = [_merged(parts, sizes)]
            if len(parts[0][0][0]) > limits.EFFECT_COMBINATIONS:
                design.rows.require_in_memory(
                    f"a fit with over {limits.EFFECT_COMBINATIONS:,} combinations of effects"
                )
    whole = _merged(parts, sizes)
    return _end_to_end(iter([whole]), len(whole[0][0]), len(wanted), len(sizes), True)


def _end_to_end(parts: Iterator[_Rows], count: int, width: int, n_effects: int, weighted: bool) -> _Rows:
    """Copy some blocks of `count` rows in all into one, with a spare column after their `width` columns."""
    codes, columns = np.empty((n_effects, count), np.int32), np.empty((width + 1, count))
    weights, start = np.empty(count) if weighted else None, 0
    for own_codes, own_weights, own_columns in parts:
        rows = slice(start, start := start + own_columns.shape[1])
        codes[:, rows], columns[:-1, rows] = own_codes, own_columns
        if weights is not None:
            weights[rows] = own_weights
    return list(codes), weights, columns


def _merged(parts: Sequence[_Rows], sizes: Sequence[int]) -> _Rows:
    """Merge rows into one for each combination of levels, with their total weight and their means."""
    codes = [np.concatenate(own) for own in zip(*(part[0] for part in parts), strict=True)]
    weights = np.concatenate([np.ones(len(own[0])) if given is None else given for own, given, _ in parts])
    columns = np.hstack([part[2] for part in parts])
    cells, levels = absorption.numbered_cells(codes, sizes)
    totals = np.bincount(cells, weights, len(levels[0]))
    return levels, totals, absorption.level_sums(columns, cells, len(totals), weights) / totals


def _factorised(design: Design, so_far: Within) -> Within:
    """Pass over the rows for the triangular factor of what is left of the columns, and for their lengths."""
    read, explained = so_far.read, so_far.explained

    def task(
        block: Block, matrix: Matrix, weights: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, CrossProducts]:
        columns = read(block, matrix)
        weighted = columns if weights is None else columns * weights
        sums = np.array([weighted.sum(axis=1), np.einsum("ij,ij->i", columns, weighted)])
        response = Matrix.of(np.array([np.ones(len(block)), columns[-1]]))
        absorption.remove(columns, explained, matrix.keys)
        if weights is not None:
            columns *= np.sqrt(weights)
        return triangular.reduce_rows(columns), sums, cross_products(response, weights, True)

    moments, responses = [], []

    def factors() -> Iterator[np.ndarray]:
        for factor, sums, response in design.map(task):
            moments.append(sums)
            responses.append(response)
            yield factor

    upper = triangular.merge(factors())
    (weight, total), (_, about_shift) = reduce(add, responses).cross
    sums, squares = np.sum(moments, axis=0)
    return replace(
        so_far,
        upper=upper,
        norms=np.sqrt(squares),
        lengths=np.sqrt(np.maximum(squares - sums**2 / weight, 0)),
        total_weight=weight,
        tss=about_shift - total**2 / weight,
    )

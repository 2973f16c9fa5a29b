"""This module sums the scores of all the fits of `by=` at once, for the covariances in `SANDWICHES`.

Each group gets the errors that `vcov.py` would give a fit to it alone, but all share one pass over the rows.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from math import nan

import numpy as np

from mlrlang import progress
from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.errors import MlrError
from mlrlang.estimators.options import Options
from mlrlang.estimators.standard_errors import SANDWICHES, Sandwich, clustered_df, serial_df
from mlrlang.estimators.vcov import clusterings, summed_slopes
from mlrlang.stats import sandwich
from mlrlang.stats.group_regressions import (
    GroupedRows,
    GroupSolutions,
    condensed,
    merged_factors,
    transformed,
)
from mlrlang.stats.matrix import Matrix


@dataclass(frozen=True, eq=False)
class GroupErrors:
    """A `GroupErrors` holds each group's covariance, and the degrees of freedom of its tests."""

    middles: np.ndarray | None
    """This is each group's M, where its covariance is F M F'. It is None for classical errors."""
    df: np.ndarray
    independent: bool = True
    """The groups' estimates are independent unless the groups share clusters."""


def group_errors(
    design: Design, options: Options, fits: GroupSolutions, residual_df: np.ndarray
) -> GroupErrors:
    """Return each group's errors of the kind that the options name. A group that has none gets NaN."""
    if (kind := SANDWICHES.get(options.se)) is None:
        return GroupErrors(None, residual_df)
    if len(design.clusters) > 1:
        hint = "cluster by one key, or fit each group with where"
        raise MlrError("bad-option", "by= takes no multi-way clusters", hint)
    scores = _GroupScores(fits, kind, np.array(design.spec.keys[0].counts), residual_df)
    if kind.along_time:
        return _autocorrelated(design, options, scores)
    if options.cluster:
        return _clustered(design, options, scores)

    def task(matrix: Matrix, weights: np.ndarray | None) -> GroupedRows:
        rotated, residuals = scores.of_block(matrix, weights)
        return condensed(matrix.keys[0], (rotated * residuals).T.copy())

    upper = merged_factors(design.scan(task), len(residual_df))
    return GroupErrors(scores.middles(upper, kind.factor(scores.n, residual_df)), residual_df)


@dataclass(frozen=True, eq=False)
class _GroupScores:
    """This finds each row's score under its own group's fit. `n` and `residual_df` have an entry a group."""

    fits: GroupSolutions
    kind: Sandwich
    n: np.ndarray
    residual_df: np.ndarray

    def of_block(self, matrix: Matrix, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Return a block's rows of X F, and its weighted residuals with any inflation by leverage."""
        codes, columns = matrix.keys[0], matrix.spread()
        rotated = transformed(self.fits.roots, codes, columns[:-1])
        residuals = columns[-1] - np.einsum("nm,mn->n", self.fits.coefficients[codes], columns[:-1])
        scale = 1.0 if weights is None else weights
        if self.kind.discount:
            leverage = np.einsum("mn,mn->n", rotated, rotated) * scale
            mean = (self.fits.kept.sum(axis=1) / self.n)[codes]
            residuals = sandwich.inflated(residuals, leverage, mean, self.kind.discount)
        return rotated, residuals * scale

    def middles(self, upper: np.ndarray, factors: np.ndarray | float) -> np.ndarray:
        """Return each group's M, from the triangular factor of its scores and its small-sample factor."""
        middles = upper.transpose(0, 2, 1) @ upper * np.reshape(factors, (-1, 1, 1))
        middles[self.fits.sse == 0] = nan
        return middles


def _cell_sums(design: Design, options: Options, scores: _GroupScores) -> GroupedRows:
    """Sum the scores of the rows that share a group and a cluster or time, in order of group and then time.

    Errors along time get one more column: the series from which the lags are chosen.
    """
    cells = clusterings(design, options)
    assert cells is not None
    slopes = summed_slopes(scores.fits.kept, design.spec.formula.intercept)

    def task(
        block: Block, matrix: Matrix, weights: np.ndarray | None, ranks: np.ndarray | None
    ) -> list[sandwich.ClusterSums]:
        codes, (columns, residuals) = matrix.keys[0].astype(np.int64), scores.of_block(matrix, weights)
        if scores.kind.along_time:
            columns = np.vstack([columns, np.einsum("nm,mn->n", slopes[codes], matrix.spread()[:-1])])
        return [sandwich.summed(columns, residuals, codes << 32 | cells.of(block, ranks)[0])]

    (total,) = sandwich.gathered(design.map(task, cells.ranks, also=cells.columns))
    return total.clusters >> 32, total.sums.T.copy()


def _clustered(design: Design, options: Options, scores: _GroupScores) -> GroupErrors:
    groups, sums = _cell_sums(design, options, scores)
    counts = np.bincount(groups)
    clusters = np.where((counts > 1) & (scores.residual_df > 0), counts, nan)
    factors = scores.kind.of_clusters(scores.n, scores.residual_df, clusters)
    middles = scores.middles(merged_factors([(groups, sums)], len(counts)), factors)
    return GroupErrors(middles, clustered_df(clusters), len(groups) == len(design.clusters[0].counts))


def _autocorrelated(design: Design, options: Options, scores: _GroupScores) -> GroupErrors:
    """Let each group choose its own lags. One with too few times for them goes without errors."""
    groups, sums = _cell_sums(design, options, scores)
    middles, df = np.full(scores.fits.roots.shape, nan), np.full(len(scores.n), nan)
    for group, (start, end) in enumerate(pairwise([0, *np.bincount(groups).cumsum()])):
        progress.report("finding each group's errors", group / len(df))
        n, residual_df, own = scores.n[group], scores.residual_df[group], sums[start:end].T
        lags = sandwich.newey_west_lags(own[-1]) if options.lags is None else options.lags
        if residual_df > 0 and scores.fits.sse[group] and sandwich.allows_lags(end - start, lags):
            meat = own[:-1] @ sandwich.smoothed(own[:-1], lags).T
            middles[group] = scores.kind.factor(n, residual_df) * (meat + meat.T) / 2
            df[group] = serial_df(residual_df, n, end - start)
    return GroupErrors(middles, df)

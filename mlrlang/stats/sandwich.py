"""This module computes sandwich covariances, as the R package sandwich defines them.

The bread is F F', and the meat is summed over the rows of X F. Those columns are orthonormal, so collinearity
costs the meat no digits.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mlrlang.stats.covariance import Covariance, bartlett
from mlrlang.stats.matrix import Group, Matrix

LEVERAGE_ONE = 1 - 1e-10
"""A row with more leverage than this is fitted exactly, whatever its response."""
Discount = Callable[[Any, Any], Any]
"""This gives what each row's squared residual is divided by, from its leverage and the mean leverage."""


@dataclass(frozen=True, eq=False)
class Scores:
    """`Scores` holds a block's estimating functions.

    A row's score is its row of `matrix` times its residual.
    """

    matrix: Matrix
    residuals: np.ndarray
    """The residuals are already multiplied by any weights."""
    weights: np.ndarray | None
    """These are the W of the bread (X'WX)^-1, which a row's leverage needs."""

    @classmethod
    def of_residuals(cls, matrix: Matrix, weights: np.ndarray | None, coefficients: np.ndarray) -> Scores:
        """Return the scores of least squares, from a block of [X y]."""
        design = matrix.without_response()
        residuals = matrix.dense[-1] - design.times(coefficients)
        return cls(design, residuals if weights is None else residuals * weights, weights)


def _rotated(bread: Covariance, matrix: Matrix) -> tuple[np.ndarray, Group | None]:
    """Return a block's rows of X F, and its absorbed columns over their sums of squares."""
    rotated = matrix.shifted(bread.shift).combine(bread.factor.T)
    if bread.diagonal is None:
        return rotated, None
    group = bread.absorbed_group(matrix)
    return rotated, Group(group.at, group.codes, group.combine(bread.diagonal[None, group.at])[0])


class Meat(NamedTuple):
    """A `Meat` holds what some independent rows add to a `Covariance`, and counts those of leverage one."""

    middle: np.ndarray
    diagonal: np.ndarray | float
    border: np.ndarray | float
    leverage_one: int


def adjusted_residuals(
    bread: Covariance,
    scores: Scores,
    discount: Discount | None,
    mean: float,
    rotated: np.ndarray | None = None,
) -> tuple[np.ndarray, int]:
    """Inflate the residuals by their leverage if there is a `discount`, and count the rows of leverage one.

    `mean` is the mean leverage of all the fitted rows, and `rotated` the block's X F, if it is at hand.
    """
    if discount is None:
        return scores.residuals, 0
    rotated = _rotated(bread, scores.matrix)[0] if rotated is None else rotated
    leverage = np.einsum("ij,ij->j", rotated, rotated) + bread.absorbed_part(scores.matrix)
    leverage *= 1.0 if scores.weights is None else scores.weights
    return inflated(scores.residuals, leverage, mean, discount), int(
        np.count_nonzero(leverage > LEVERAGE_ONE)
    )


def inflated(
    residuals: np.ndarray, leverage: np.ndarray, mean: np.ndarray | float, discount: Discount
) -> np.ndarray:
    """Divide each residual by the root of its `discount`. A row of leverage one gets 0."""
    exact = leverage > LEVERAGE_ONE
    return np.where(exact, 0, residuals / np.sqrt(discount(np.where(exact, 0, leverage), mean)))


def row_meat(bread: Covariance, scores: Scores, discount: Discount | None, mean: float) -> Meat:
    """Sum one block's part of the meat for independent rows. See `adjusted_residuals`."""
    matrix = scores.matrix
    rotated, group = _rotated(bread, matrix)
    residuals, leverage_one = adjusted_residuals(bread, scores, discount, mean, rotated)
    rotated *= residuals
    if group is None:
        return Meat(rotated @ rotated.T, 0.0, 0.0, leverage_one)
    group = Group(group.at, group.codes, group.times(residuals))
    absorbed = Matrix(matrix.width, np.empty((0, len(matrix))), np.empty(0, np.intp), (group,))
    diagonal = absorbed.sums(group.times(np.ones((1, len(matrix)))))[0]
    return Meat(rotated @ rotated.T, diagonal, absorbed.sums(rotated).T, leverage_one)


def heteroskedastic(bread: Covariance, meat: Meat, correction: float) -> Covariance:
    """Return the covariance for independent rows, times a small-sample `correction`."""
    covariance = replace(bread, middle=correction * meat.middle)
    if covariance.diagonal is None:
        return covariance
    diagonal, border = correction * np.asarray(meat.diagonal), correction * np.asarray(meat.border)
    return replace(covariance, diagonal=diagonal, border=border)


@dataclass(frozen=True, eq=False)
class ClusterSums:
    """`ClusterSums` holds the scores of some rows, summed within their `clusters`, whose numbers ascend."""

    clusters: np.ndarray
    sums: np.ndarray
    """These are the summed scores of X F, as (columns, clusters)."""
    links: np.ndarray
    """These are the sums of the absorbed columns, as rows of (column, place in `clusters`, value)."""


def cluster_sums(bread: Covariance, scores: Scores, clusterings: Sequence[np.ndarray]) -> list[ClusterSums]:
    """Sum one block's scores under each of several numberings of its rows' clusters."""
    rotated, group = _rotated(bread, scores.matrix)
    found = []
    for clusters in clusterings:
        total = summed(rotated, scores.residuals, clusters)
        if group is not None:
            inside = group.codes < len(group.at)
            places = np.searchsorted(total.clusters, clusters[inside])
            links = group.at[group.codes[inside]], places, group.times(scores.residuals)[inside]
            total = replace(total, links=_merged_links(np.column_stack(links)))
        found.append(total)
    return found


def summed(columns: np.ndarray, residuals: np.ndarray, clusters: np.ndarray) -> ClusterSums:
    """Sum some (m, rows) columns times the residuals within each cluster of a block."""
    present, codes = np.unique(clusters, return_inverse=True)
    return ClusterSums(present, Group(present, codes, residuals).sums(columns), np.empty((0, 3)))


def gathered(blocks: Iterable[Sequence[ClusterSums]]) -> list[ClusterSums]:
    """Add up what `cluster_sums` gave for each block, in memory that grows only with the clusters."""
    waiting: list[list[ClusterSums]] = []
    for block in blocks:
        waiting = waiting or [[] for _ in block]
        for parts, part in zip(waiting, block, strict=True):
            parts.append(part)
            if sum(map(_size, parts)) > 4 * _size(parts[0]):
                parts[:] = [_merged(parts)]
    return [_merged(parts) for parts in waiting]


def _size(part: ClusterSums) -> int:
    return len(part.clusters) + len(part.links)


def _merged(parts: Sequence[ClusterSums]) -> ClusterSums:
    """Add up the sums of several blocks, which may share clusters."""
    clusters, numbers = np.unique(np.concatenate([part.clusters for part in parts]), return_inverse=True)
    sums, links = np.zeros((len(parts[0].sums), len(clusters))), []
    ends = np.cumsum([len(part.clusters) for part in parts])
    for part, places in zip(parts, np.split(numbers, ends[:-1]), strict=True):
        sums[:, places] += part.sums
        columns, own, values = part.links.T
        links.append(np.column_stack([columns, places[own.astype(np.intp)], values]))
    return ClusterSums(clusters, sums, _merged_links(np.concatenate(links)))


def clustered(
    bread: Covariance, totals: Sequence[ClusterSums], factors: Sequence[float], lags: int = 0
) -> Covariance:
    """Add up the covariances of several clusterings, each times its factor, which may be negative.

    With `lags`, there is one clustering, by time, and neighbouring clusters count as correlated.
    """
    weighted = [factor * smoothed(total.sums, lags) for total, factor in zip(totals, factors, strict=True)]
    middle = np.sum([total.sums @ own.T for total, own in zip(totals, weighted, strict=True)], axis=0)
    covariance = replace(bread, middle=(middle + middle.T) / 2)
    if bread.diagonal is None:
        return covariance
    from scipy.sparse import csc_array

    border, diagonal, links, first = np.zeros(bread.factor.shape), np.zeros(len(bread.shift)), [], 0
    for total, factor, own in zip(totals, factors, weighted, strict=True):
        columns, clusters = total.links[:, :2].T.astype(np.intp)
        values, count = total.links[:, 2], len(total.clusters)
        linked = csc_array((values, (columns, clusters)), (len(border), count))
        border += linked @ own.T
        diagonal += factor * (linked * linked).sum(axis=1)
        for lag, weight in bartlett(lags, count):
            diagonal += 2 * factor * weight * (linked[:, lag:] * linked[:, :-lag]).sum(axis=1)
        links.append(np.column_stack([columns, first + clusters, values, np.full(len(values), factor)]))
        first += count
    return replace(covariance, diagonal=diagonal, border=border, links=np.concatenate(links), lags=lags)


def allows_lags(times: int, lags: int) -> bool:
    """Say whether there are enough distinct times for Newey and West's errors with so many lags."""
    return times > max(lags, 1)


def smoothed(sums: np.ndarray, lags: int) -> np.ndarray:
    """Add to each time's sums those of its neighbours, under Bartlett's weights."""
    if not lags:
        return sums
    from scipy.ndimage import convolve1d

    side = [weight for _, weight in bartlett(lags, sums.shape[1])]
    return convolve1d(sums, [*side[::-1], 1.0, *side], mode="constant")


def newey_west_lags(series: np.ndarray) -> int:
    """Choose the lags for a series of summed scores, by Newey and West's rule of 1994."""
    n = len(series)
    lags = np.arange(1, min(int(4 * (n / 100) ** (2 / 9)), n - 1) + 1)
    products = np.array([series[lag:] @ series[:-lag] for lag in lags])
    level, slope = series @ series + 2 * products.sum(), 2 * lags @ products
    return min(int(1.1447 * (n * (slope / level) ** 2) ** (1 / 3)), n - 1) if level else 0


def _merged_links(links: np.ndarray) -> np.ndarray:
    """Add up the links, so that one row is left for each pair of column and cluster."""
    keys = links[:, 0].astype(np.int64) << 32 | links[:, 1].astype(np.int64)
    pairs, places = np.unique(keys, return_inverse=True)
    return np.column_stack([pairs >> 32, pairs & 0xFFFFFFFF, np.bincount(places, links[:, 2], len(pairs))])

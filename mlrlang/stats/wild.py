"""This module runs the wild cluster bootstrap of t, with the null imposed and Rademacher signs.

A resampled t is a ratio of forms in the clusters' signs, so each cluster's cross-products and scores are all
that it needs (Roodman, MacKinnon, Nielsen and Webb 2019).
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from mlrlang.stats.covariance import Covariance
from mlrlang.stats.crossproducts import CrossProducts, cross_products
from mlrlang.stats.sandwich import Scores

DRAWS = 9_999
_TIE = 1 - 1e-9
"""The signs that give back the observed t must count as reaching it, whatever rounding does."""


@dataclass(frozen=True, eq=False)
class Cluster:
    """A `Cluster` holds one cluster's cross-products and summed scores, of the bread's shifted columns."""

    gram: CrossProducts
    scores: np.ndarray

    def __add__(self, other: Cluster) -> Cluster:
        return Cluster(self.gram + other.gram, self.scores + other.scores)


def by_cluster(bread: Covariance, scores: Scores, codes: np.ndarray) -> dict[int, Cluster]:
    """Reduce one block's rows within each of their clusters."""
    shifted, found = scores.matrix.shifted(bread.shift), {}
    for code in np.unique(codes).tolist():
        rows = np.flatnonzero(codes == code)
        matrix, weights = shifted.take(rows), None if scores.weights is None else scores.weights[rows]
        gram = cross_products(matrix, weights, intercept=False, absorb=True)
        found[code] = Cluster(gram, matrix.sums(scores.residuals[None, rows])[0])
    return found


def wild_p(
    bread: Covariance, blocks: Iterable[dict[int, Cluster]], combinations: np.ndarray, estimates: np.ndarray
) -> np.ndarray:
    """Return for each combination of coefficients the share of resampled t at least as large as its own."""
    totals: dict[int, Cluster] = {}
    for block in blocks:
        for code, part in block.items():
            totals[code] = totals[code] + part if code in totals else part
    clusters = [totals[code] for code in sorted(totals)]
    scores, signs = np.array([cluster.scores for cluster in clusters]), sign_patterns(len(clusters))
    found = np.empty(len(estimates))
    for place, picks in enumerate(combinations - combinations[:, :1] * bread.shift):
        direction = bread.solve(picks)
        products = np.array([cluster.gram.times(direction) for cluster in clusters])
        restricted = scores + products * (estimates[place] / (picks @ direction))
        found[place] = _share_beyond(restricted @ direction, products @ bread.solve(restricted).T, signs)
    return found


def sign_patterns(count: int) -> np.ndarray:
    """Return every pattern of so many signs as a row, or a fixed random sample if there are too many."""
    if 2**count <= DRAWS:
        return 1.0 - 2 * (np.arange(2**count)[:, None] >> np.arange(count) & 1)
    return 1.0 - 2 * np.random.RandomState(0).randint(2, size=(DRAWS, count))


def _share_beyond(effects: np.ndarray, refitted: np.ndarray, signs: np.ndarray) -> float:
    """Return the share of the `signs` under which t is at least as large as observed.

    Each cluster moves the estimate by its entry of `effects`. Refitting takes `refitted` back from each
    cluster's score.
    """
    signs = np.vstack([np.ones(len(effects)), signs])
    remaining = signs @ (np.diag(effects) - refitted).T
    with np.errstate(divide="ignore", invalid="ignore"):
        squares = (signs @ effects) ** 2 / np.einsum("ij,ij->i", remaining, remaining)
    return float(np.mean(squares[1:] >= _TIE * squares[0]))

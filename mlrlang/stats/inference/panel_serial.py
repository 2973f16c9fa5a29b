"""This module tests for correlation between neighbouring errors within groups, allowing for fixed effects."""

from __future__ import annotations

from math import sqrt

import numpy as np

from mlrlang.stats.descriptive.grouped import by_group
from mlrlang.stats.distributions import t_p
from mlrlang.stats.inference.residuals import Departure

MANY_GROUPS = 20
"""From so many groups, the spread between them gives the statistic's variance."""


def neighbour_test(residuals: np.ndarray, weights: np.ndarray, codes: np.ndarray) -> tuple[Departure, int]:
    """Test rows that are in order of time, whose residuals are scaled by the roots of their weights.

    The statistic is the correlation of neighbours. Where the fit makes each group's residuals sum to zero,
    that alone gives T rows a correlation of -1 / (T - 1), which is added back, as Born and Breitung do.
    The number of groups with enough rows to count is returned too.
    """
    order = by_group(codes)
    residuals, weights, codes = residuals[order], weights[order], codes[order]
    roots, totals = np.sqrt(weights), np.bincount(codes, weights)
    sums, sizes = np.bincount(codes, residuals * roots), np.bincount(codes, np.abs(residuals) * roots)
    centred = (np.abs(sums) <= 1e-5 * sizes.mean()).all()
    earlier = np.flatnonzero(codes[1:] == codes[:-1])
    if centred:  # Two residuals that sum to zero say nothing.
        earlier = earlier[np.bincount(codes)[codes[earlier]] > 2]
    later, groups = earlier + 1, codes[earlier]
    products = residuals[earlier] * residuals[later]
    variances = residuals**2
    if centred:
        variances = variances / np.maximum(1 - weights / totals[codes], 1e-12)
    variance = (variances[earlier] + variances[later]) / 2
    if centred:
        products += variance * roots[earlier] * roots[later] / totals[groups]

    telling = np.bincount(groups) > 0
    count = int(telling.sum())
    parts = np.bincount(groups, products)[telling] if count >= MANY_GROUPS else products
    if len(parts) < 3 or not parts.std():
        return Departure(), count
    t = float(parts.mean() / parts.std(ddof=1)) * sqrt(len(parts))
    correlation = float(products.sum() / variance.sum())
    return Departure(correlation, float(t_p(t, len(parts) - 1)), correlation), count

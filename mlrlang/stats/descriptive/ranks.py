"""This module finds Spearman's correlation of each two columns, with the p-values of R's `cor.test`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from mlrlang.parallel import ordered_map
from mlrlang.stats.descriptive.pairs import correlation_p
from mlrlang.stats.special import special

_ENUMERATED = 9
"""Without ties, R counts permutations for up to so many rows."""
_EXPANDED = 1_290
"""Without ties, R uses an Edgeworth series for up to so many rows, and Student's t for more."""


def spearman(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return n, r and p as square arrays. Each pair is ranked on the rows where both have a value."""
    size = len(columns)
    codes = list(ordered_map(_dense_ranks, columns))
    # Columns with gaps in the same rows are ranked and multiplied together.
    same_gaps = defaultdict(list)
    for at, code in enumerate(codes):
        same_gaps[np.packbits(code >= 0).tobytes()].append(at)

    n, r, tied = np.zeros((size, size), np.int64), np.empty((size, size)), np.zeros((size, size), bool)
    for first, second in combinations_with_replacement(same_gaps.values(), 2):
        shared = (codes[first[0]] >= 0) & (codes[second[0]] >= 0)
        left, left_tied = _unit_ranks([codes[at] for at in first], shared)
        right, right_tied = (
            (left, left_tied) if first is second else _unit_ranks([codes[at] for at in second], shared)
        )
        count = np.count_nonzero(shared)
        products = np.clip(left @ right.T, -1, 1) if count > 1 else np.full((len(first), len(second)), np.nan)
        here, mirrored = np.ix_(first, second), np.ix_(second, first)
        n[here] = n[mirrored] = count
        r[here], r[mirrored] = products, products.T
        tied[here] = left_tied[:, None] | right_tied
        tied[mirrored] = tied[here].T
    r[np.abs(r) > 1 - 1e-14] = np.sign(r[np.abs(r) > 1 - 1e-14])

    p = correlation_p(r, n)
    untied = ~tied & (n > 1) & (n <= _EXPANDED)
    for count in np.unique(n[untied]).tolist():
        p[untied & (n == count)] = _untied_p(r[untied & (n == count)], count)
    return n, r, p


def _dense_ranks(values: np.ndarray) -> np.ndarray:
    """Return each value's place among the distinct ones, or -1 where it is missing."""
    codes = np.full(len(values), -1, np.int32)
    present = np.flatnonzero(~np.isnan(values))
    order = present[np.argsort(values[present])]
    ordered = values[order]
    codes[order[:1]] = 0
    codes[order[1:]] = np.cumsum(ordered[1:] != ordered[:-1], dtype=np.int32)
    return codes


def _unit_ranks(codes: Sequence[np.ndarray], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mid-ranks on some rows, and whether it has ties there.

    The ranks are centred and have length 1, or are NaN if all are equal.
    """
    count = np.count_nonzero(rows)
    ranks, tied = np.empty((len(codes), count)), np.empty(len(codes), bool)
    for at, code in enumerate(codes):
        chosen = (code if count == len(rows) else code[rows]).astype(np.intp)
        counts = np.bincount(chosen)
        centred = counts.cumsum() - (counts + count) / 2
        length = np.sqrt(counts @ centred**2)
        (centred / (length or np.nan)).take(chosen, out=ranks[at], mode="clip")
        tied[at] = counts.max(initial=0) > 1
    return ranks, tied


def _untied_p(r: np.ndarray, n: int) -> np.ndarray:
    """Return the two-sided p-values of correlations among `n` untied pairs.

    They come from S, the sum of squared differences of ranks, whose distribution is symmetric.
    """
    middle = (n**3 - n) / 6
    s = np.rint(middle * (1 + np.abs(r)))
    if n <= _ENUMERATED:
        return np.minimum(2 * _upper_tails(n)[s.astype(np.intp)], 1)
    # The Edgeworth series of Best and Roberts (1975), algorithm AS 89.
    b, x = 1 / n, ((s - 1) / middle - 1) * np.sqrt(n - 1)
    y = x * x
    inner = 0.0879 + 0.0151 * b - y * (0.0072 - 0.0831 * b + y * b * (0.0131 - 0.00046 * y))
    series = 0.2274 + b * (0.2531 + 0.1745 * b) + y * (-0.0758 + b * (0.1033 + 0.3932 * b) - y * b * inner)
    return np.clip(2 * (x * b * series * np.exp(-y / 2) + special("ndtr")(-x)), 0, 1)


@cache
def _upper_tails(n: int) -> np.ndarray:
    """Return P(S >= s) for each s, by counting the ways to hand out each set of ranks to the first rows."""
    ways = np.zeros((2**n, (n**3 - n) // 3 + 1))
    ways[0, 0] = 1
    for taken in range(2**n - 1):
        for rank in range(n):
            if not taken >> rank & 1:
                cost = (rank - taken.bit_count()) ** 2
                ways[taken | 1 << rank, cost:] += ways[taken, : ways.shape[1] - cost]
    return ways[-1, ::-1].cumsum()[::-1] / ways[-1].sum()

"""This module chooses a few single columns out of very many, where too few rows may defeat every bound.

With cross-products G, and c with the response, a subset lowers the SSE by `gain` or more just when its part
of G - cc' / gain is not positive definite. Scaled to a unit diagonal, such a part of order k has an entry of
1 / (k - 1) or more (Gershgorin), and few entries are that large. So triples cost little more than pairs.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mlrlang.stats.subsets import breadth, gram_schmidt
from mlrlang.stats.subsets.branch import Branch
from mlrlang.stats.subsets.gram_schmidt import Floats, Integers
from mlrlang.stats.subsets.incumbents import Incumbents
from mlrlang.stats.subsets.monitor import Monitor

_MARGIN = 1e-10
"""This is taken off the diagonal, so that whatever cross-products cannot judge is passed on to a fit."""
_STRIP_CELLS = 1 << 15
"""Triples are tested so many at a time, which keeps their arrays in the processor's cache."""


def search(branch: Branch, incumbents: Incumbents, monitor: Monitor) -> None:
    """Search a branch whose free terms have one vector each, and require no others."""
    rows, places = branch.problem.rows, np.arange(len(branch.free))
    values, response = branch.vectors[:-1, :rows], branch.vectors[-1, :rows]
    noise = gram_schmidt.noise_in(branch.vectors, rows)
    gram, cross = values @ values.T, values @ response
    gram[places, places] -= _MARGIN + noise[:-1]
    whole = branch.problem.values[-1]
    fixed_sse = response @ response - _MARGIN * (whole @ whole)

    def cutoff(size: int) -> float:
        by_size = incumbents.size_cutoff[branch.size + size]
        return float(max(by_size, incumbents.rank_cutoff[branch.rank + size]))

    def try_all_that_pass(size: int, patience: int) -> bool:
        """Fit the sets of a size that may reach its cutoff, and say whether that was finished.

        It is given up if over `patience` sets have passed and the cutoff has fallen, since fewer would now.
        """
        target, passed = cutoff(size), 0
        if target < 0:
            return True
        gain = fixed_sse - target
        # If the fixed terms reach the cutoff alone, every set does, and zeros let them all pass.
        shrunk = gram - np.outer(cross / gain, cross) if gain > 0 else np.zeros(gram.shape)
        for sets in _indefinite(shrunk, size):
            monitor.tick(len(sets))
            sets = _early_enough(sets, branch, incumbents.rival(branch.size + size))
            if len(sets):
                breadth.try_sets(branch, sets, noise, incumbents)
            passed += len(sets)
            if passed > patience and cutoff(size) < target:
                return False
        return True

    forward = places[:0]
    for size in range(1, min(incumbents.largest - branch.size, len(places)) + 1):
        # A step of forward selection sets the first cutoff. The first step tries every single column.
        unused = np.delete(places, forward)
        grown = np.column_stack([np.tile(forward, (len(unused), 1)), unused])
        forward = grown[breadth.try_sets(branch, grown, noise, incumbents).argmin()]
        patience = len(places)
        while size > 1 and not try_all_that_pass(size, patience):
            patience *= 2


def _early_enough(sets: Integers, branch: Branch, rival: tuple[int, ...]) -> Integers:
    """Leave out the sets whose subsets start with a later term than the `rival`, and so cannot precede it."""
    if not rival:
        return sets[:0]
    if branch.fixed[: rival[0] + 1].any():
        return sets
    return sets[branch.free[sets.min(axis=1)] <= rival[0]]


def _indefinite(matrix: Floats, size: int) -> Iterator[Integers]:
    """Yield, in batches, the sets of places whose part of the matrix is not positive definite.

    The matrix is overwritten.
    """
    count = len(matrix)
    # Scale to correlations. A place whose diagonal is not positive spoils every part that holds it, and gets
    # correlations of 1, which do the same.
    lacking = matrix.diagonal() <= 0
    scale = np.where(lacking, 1, matrix.diagonal()) ** -0.5
    matrix *= scale
    matrix *= scale[:, None]
    matrix[lacking] = matrix[:, lacking] = 1
    np.fill_diagonal(matrix, 1)
    if size > 3:
        # A part is definite just when the Schur complement of its first place is.
        for place in range(count - size + 1):
            row, rest = matrix[place, place + 1 :], matrix[place + 1 :, place + 1 :]
            for sets in _indefinite(rest - np.outer(row, row), size - 1):
                yield np.column_stack([np.full(len(sets), place), sets + place + 1])
        return
    np.clip(matrix, -1, 1, out=matrix)
    first, second = np.divmod(np.flatnonzero((matrix >= 1 / (size - 1)) | (matrix <= -1 / (size - 1))), count)
    first, second = first[first < second], second[first < second]
    step = max(1, _STRIP_CELLS // count) if size == 3 else count
    for start in range(0, len(first), step):
        i, j = first[start : start + step], second[start : start + step]
        if size == 2:
            yield np.column_stack([i, j])
            continue
        a, b, c = matrix[i, j, None], matrix[i], matrix[j]
        # The determinant of the three is (1 - a^2)(1 - b^2) - (c - ab)^2.
        pair, k = np.divmod(np.flatnonzero((c - a * b) ** 2 >= (1 - a * a) * (1 - b * b)), count)
        # Each triple is taken from its strongest pair.
        strongest = abs(a[pair, 0]) + _MARGIN >= np.maximum(abs(b[pair, k]), abs(c[pair, k]))
        own = strongest & (k != i[pair]) & (k != j[pair])
        yield np.column_stack([i[pair], j[pair], k])[own]

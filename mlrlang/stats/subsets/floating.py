"""Good subsets to begin with, by floating selection (Pudil, Novovičová and Kittler, 1994).

They only set the first limits, and are fitted afresh, so a ridge can stand in for care over aliasing.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from mlrlang.stats.subsets.branch import Branch
from mlrlang.stats.subsets.leaders import Leaders
from mlrlang.stats.subsets.span import Floats
from mlrlang.stats.subsets.watch import Watch

_RIDGE = 1e-5


def search(branch: Branch, leaders: Leaders, watch: Watch) -> None:
    ranks = slice(branch.rank, branch.rank + len(branch.vectors))
    with suppress(np.linalg.LinAlgError):  # The exact search can do without a start.
        if leaders.top:
            _float(branch, leaders, watch, np.ones(len(branch.vectors)), np.zeros(len(branch.vectors)))
        if leaders.rank_limit[branch.rank] >= 0:
            _float(branch, leaders, watch, np.minimum(leaders.scale[ranks], 1e100), leaders.offset[ranks])


def _float(branch: Branch, leaders: Leaders, watch: Watch, scale: Floats, offset: Floats) -> None:
    """Up to the largest size and down again, turning back whenever that betters the best of a size."""
    sweep, widths, requires = _Sweep(branch), branch.widths, branch.requires
    most = min(len(widths), leaders.largest - branch.size)
    inside, scores = np.zeros(len(widths), bool), np.full(most + 2, np.inf)
    members, sse = np.tile(branch.fixed, (most + 1, 1)), np.full(most + 1, np.inf)
    for onward, end in ((1, most), (-1, 0)):
        while (size := int(inside.sum())) != end:
            watch.tick()
            after, ranks = sweep.sse_after(), inside @ widths + np.where(inside, -widths, widths)
            barred = np.where(inside, inside @ requires, requires @ ~inside)
            values = np.where(barred, np.inf, scale[ranks] * after + offset[ranks])
            for step in (-onward, onward):
                options = np.where(inside == (step < 0), values, np.inf)
                term = int(options.argmin())
                better = 0 <= size + step <= most and options[term] * (1 + 1e-9) < scores[size + step]
                if better:
                    break
            sweep.flip(term)
            inside[term] = step > 0
            if better:
                scores[size + step], sse[size + step] = options[term], after[term]
                members[size + step, branch.free] = inside
    leaders.offer(members, sse * (1 - 1e-3), branch.rank + members[:, branch.free] @ widths)


class _Sweep:
    """The cross-products, with some terms swept in."""

    def __init__(self, branch: Branch) -> None:
        values, widths = branch.vectors[:, : branch.problem.rows], branch.widths
        self._matrix = values @ values.T + np.diag([_RIDGE] * (len(values) - 1) + [0])
        self._starts, self._signs = np.append(0, widths.cumsum()), np.ones(len(widths))
        self._alike = [np.flatnonzero(widths == width) for width in np.unique(widths[widths > 0])]

    def sse_after(self) -> Floats:
        """With each term brought in or taken out."""
        sse = np.full(len(self._signs), self._matrix[-1, -1])
        for terms in self._alike:
            columns = self._starts[terms, None] + np.arange(
                self._starts[terms[0] + 1] - self._starts[terms[0]]
            )
            cross, blocks = self._matrix[-1, columns], self._matrix[columns[:, :, None], columns[:, None]]
            sse[terms] -= np.vecdot(cross, np.linalg.solve(blocks, cross[..., None])[..., 0])
        return np.maximum(sse, 0)

    def flip(self, term: int) -> None:
        own = slice(self._starts[term], self._starts[term + 1])
        root = np.linalg.inv(np.linalg.cholesky(self._signs[term] * self._matrix[own, own]))
        half = root @ self._matrix[own]
        self._matrix -= self._signs[term] * half.T @ half
        self._matrix[own] = root.T @ half
        self._matrix[:, own] = self._matrix[own].T
        self._matrix[own, own] = -self._signs[term] * root.T @ root
        self._signs[term] *= -1

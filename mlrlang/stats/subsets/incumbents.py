"""This module keeps the incumbents of the search: the best subsets so far, and the cutoffs that they set.

Subsets compete for the list of their size by SSE, and for the place of winner by the criterion. Ties go to
fewer terms, and then to earlier terms: those that come first when the two subsets are compared as tuples.

A cutoff lets ties through, so that the order can settle them. That is cheap except among exact fits, for
every superset of one is exact too and there may be billions. Nothing beats an SSE of 0, so once an incumbent
is exact, a subset is of interest only if it comes before it. The `_rival` methods say what it must precede.
"""

from __future__ import annotations

import math
from bisect import insort
from dataclasses import dataclass

import numpy as np

from mlrlang.stats.subsets.gram_schmidt import Flags, Floats, Integers
from mlrlang.stats.subsets.monitor import Monitor
from mlrlang.stats.subsets.problem import Subset, SubsetProblem

CLOSED = -1.0
"""A size or a rank of which no subset is wanted has this cutoff."""
SLACK = 1e-8
"""Cutoffs are raised by this share, so that a fit and not a bound settles ties and rounding error."""
_TIE = 1e-11
"""Two residuals tie when their lengths agree to this share."""
_TIE_FLOOR = 1e-3
"""A residual shorter than this share of the response is no more precise than one of that length."""
_MOST_AT_ONCE = 1024
"""At most so many subsets are fitted before the waiting ones are held against the new cutoffs."""

Terms = tuple[int, ...]


@dataclass(frozen=True)
class RankPenalty:
    """A `RankPenalty` is a criterion, scale[rank] * SSE + offset[rank], of which the least wins.

    Neither the scale nor the offset may fall as the rank rises.
    """

    scale: Floats
    """These are positive, and infinity bars a rank."""
    offset: Floats


@dataclass(frozen=True)
class BestSubsets:
    """A `BestSubsets` holds the proven optima of a search."""

    subsets: tuple[Subset, ...]
    """These are in order of size, and within a size of SSE."""
    winner: Subset | None


class Incumbents:
    """An `Incumbents` holds the best subsets found so far, of each size and under the criterion.

    Another subset is of interest only if its SSE is within `size_cutoff[size]` or `rank_cutoff[rank]`.
    """

    def __init__(
        self, problem: SubsetProblem, monitor: Monitor, largest: int, top: int, criterion: RankPenalty | None
    ) -> None:
        """Start with no incumbents. If `top` is 0, only the winner is sought."""
        self.problem, self.largest, self.top = problem, largest, top
        self._monitor = monitor
        self._floor = _TIE_FLOOR * float(np.linalg.norm(problem.values[-1])) or 1.0
        self._fitted: set[Terms] = set()
        self._by_size: list[list[Subset]] = [[] for _ in range(largest + 1)]
        self._winner: Subset | None = None
        # As tuples, every subset comes before the first of these, and none before the second.
        self._after_all: Terms = (len(problem.columns),)
        self._before_all: Terms = ()

        self.size_cutoff = np.full(len(problem.columns) + 1, CLOSED)
        self.size_cutoff[: largest + 1] = np.inf if top else CLOSED
        # Ranks past the criterion's arrays are barred. The first scale turns scores into SSE's units.
        self.scale = np.full(max(len(problem.values), sum(map(len, problem.columns)) + 1), np.inf)
        self.offset = np.zeros_like(self.scale)
        if criterion and np.isfinite(criterion.scale[0]):
            ranks = int(np.isfinite(criterion.scale[: len(self.scale)]).sum())
            self.scale[:ranks] = criterion.scale[:ranks] / criterion.scale[0]
            self.offset[:ranks] = (criterion.offset[:ranks] - criterion.offset[0]) / criterion.scale[0]
        self.rank_cutoff = np.where(np.isfinite(self.scale), np.inf, CLOSED)

    def found(self) -> BestSubsets:
        """Return the incumbents, which are the optima once the whole tree is searched."""
        return BestSubsets(tuple(subset for best in self._by_size for subset in best), self._winner)

    def offer(self, members: Flags, least_sse: Floats, ranks: Integers) -> None:
        """Fit the subsets that a lower bound on their SSE does not rule out, and keep the best.

        `members` has a row of flags for each. The lowest of each size are fitted first, and rule out most
        others.
        """
        sizes, per_size = members.sum(axis=1), max(self.top, 1)
        groups = sizes if self.top else np.zeros_like(sizes)
        waiting = np.flatnonzero(sizes <= self.largest)
        while True:
            cutoffs = np.maximum(self.size_cutoff[sizes[waiting]], self.rank_cutoff[ranks[waiting]])
            if not len(waiting := waiting[least_sse[waiting] <= cutoffs]):
                return
            waiting = waiting[np.lexsort((least_sse[waiting], groups[waiting]))]
            place_in_group = np.arange(len(waiting)) - np.searchsorted(groups[waiting], groups[waiting])
            now = place_in_group < per_size
            now &= now.cumsum() <= _MOST_AT_ONCE
            for at in waiting[now]:
                self._consider(tuple(members[at].nonzero()[0].tolist()), least_sse[at], ranks[at])
            waiting, per_size = waiting[~now], min(2 * per_size, _MOST_AT_ONCE)

    def may_improve(self, members: Flags, bounds: Floats, ranks: Integers, free: Integers) -> Flags:
        """Say whether adding some `free` terms to each subset could displace an incumbent.

        `bounds` are lower bounds on the SSE that could be reached, and `ranks` are those before any is added.
        """
        sizes = members.sum(axis=1)
        may_win = bounds <= self.rank_cutoff[ranks]
        if self._winner and self.rank_cutoff[0] == 0:
            may_win &= sizes < len(self._winner.terms)

        grown = sizes[:, None] + np.arange(1, min(len(free), self.largest) + 1)
        cutoffs = np.where(grown <= self.largest, self.size_cutoff.take(grown, mode="clip"), CLOSED)
        within = bounds[:, None] <= cutoffs
        hopeful = may_win | (within & (cutoffs > 0)).any(axis=1)

        # The rest can at best tie with exact fits. The earliest subsets that they can grow into decide that.
        earliest = np.sort(free).tolist()
        for at in np.flatnonzero(~hopeful & within.any(axis=1)):
            own = members[at].nonzero()[0].tolist()
            hopeful[at] = any(
                tuple(sorted(own + earliest[:added])) < self._size_rival(len(own) + added)
                for added in (within[at].nonzero()[0] + 1).tolist()
            )
        return hopeful

    def rival(self, size: int) -> Terms:
        """Return the tuple that a subset of this size must precede to displace any incumbent."""
        return max(self._size_rival(size), self._winner_rival(size))

    def _size_rival(self, size: int) -> Terms:
        """Return the tuple that a subset must precede to enter the list of its size."""
        if self.size_cutoff[size] == 0:
            return self._by_size[size][-1].terms
        return self._after_all if self.size_cutoff[size] > 0 else self._before_all

    def _winner_rival(self, size: int) -> Terms:
        """Return the tuple that a subset of this size must precede to become the winner."""
        if self._winner and self.rank_cutoff[0] == 0:  # The winner's score is 0, which can only be tied.
            if size == len(self._winner.terms):
                return self._winner.terms
            return self._after_all if size < len(self._winner.terms) else self._before_all
        return self._after_all if self.rank_cutoff[0] > 0 else self._before_all

    def _consider(self, terms: Terms, least_sse: float, rank: int) -> None:
        """Fit a subset unless it is already ruled out, and give it any place that it earns."""
        size = len(terms)
        may_enter = least_sse <= self.size_cutoff[size] and terms < self._size_rival(size)
        may_win = least_sse <= self.rank_cutoff[rank] and terms < self._winner_rival(size)
        if terms in self._fitted or not (may_enter or may_win):
            return
        self._monitor.tick()
        self._fitted.add(terms)
        subset = self.problem.fit(terms)
        if self.top:
            best = self._by_size[size]
            insort(best, subset, key=lambda other: (self._rounded(other.sse), other.terms))
            del best[self.top :]
            if len(best) == self.top:
                self.size_cutoff[size] = self._padded(best[-1].sse)
        if subset.sse <= self.rank_cutoff[subset.rank]:
            self._winner = min(subset, self._winner or subset, key=self._winning_order)
            cutoffs = (self._padded(self._score(self._winner)) - self.offset) / self.scale
            self.rank_cutoff[:] = np.where(np.isfinite(self.scale), cutoffs, CLOSED)

    def _winning_order(self, subset: Subset) -> tuple[int, int, Terms]:
        return self._rounded(self._score(subset)), len(subset.terms), subset.terms

    def _score(self, subset: Subset) -> float:
        return float(self.scale[subset.rank] * subset.sse + self.offset[subset.rank])

    def _rounded(self, sse: float) -> int:
        """Return an SSE's place on a grid that is as fine as rounding error allows. Equal places tie.

        Unlike a tolerance, a grid makes ties transitive, so the order in which subsets turn up cannot matter.
        """
        return math.ceil(math.log1p(math.sqrt(sse) / self._floor) / _TIE)

    def _padded(self, sse: float) -> float:
        """Raise an SSE to the cutoff that still lets in whatever ties with it."""
        return (math.sqrt(sse) + 2 * _TIE * self._floor) ** 2 * (1 + SLACK) if sse else 0.0

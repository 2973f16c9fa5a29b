"""This module applies a stepwise rule to many regressions at once, with one array operation a move.

The regressions share their candidate terms, and differ in their rows (`batched`, `bootstrap`) or in their
response (`selective`). For the thousands of searches behind `p_search`, that is ten times quicker than one by
one. A move is ranked by its *cost*, of which the least is best: log p for an addition and -log p for a
removal, or else the relative change in the criterion.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from mlrlang.stats.distributions import f_log_p
from mlrlang.stats.search.problem import Candidates
from mlrlang.stats.search.rule import Criterion, SearchRule

_CLEAR = 1e-7
"""A relative lead this large is well past rounding error, and past what a single search calls a tie."""
_CLEAR_COST, _CLEAR_SQUARES = 1e-9, 1e-13
"""A lead near zero must also be this large: in log p or the criterion's ratio, and as a share of the SSE."""
_ALIASED_COST = -1e300
"""The removal of an aliased term gets this cost, so that it comes before any other."""


class MoveTable(NamedTuple):
    """A `MoveTable` has a row for each regression, with its fit and what each term's move would change."""

    k: np.ndarray
    sse: np.ndarray
    df: np.ndarray
    """This is the change in rank if the term came in or went out."""
    squares: np.ndarray
    """This is the size of the change in SSE."""

    def take(self, which: np.ndarray) -> MoveTable:
        """Return the rows of some of the regressions."""
        return self if which.all() else MoveTable(*(field[which] for field in self))


class Moves(NamedTuple):
    """`Moves` hold one move for each of the `regressions`, all in the same direction."""

    regressions: np.ndarray
    term: np.ndarray
    df: np.ndarray
    squares: np.ndarray


class LockstepSearch(ABC):
    """A `LockstepSearch` makes the moves of many regressions' searches. A subclass does the least squares."""

    def __init__(self, candidates: Candidates, rule: SearchRule, n: np.ndarray) -> None:
        self.rule, self.n = rule, n
        self.inside = np.zeros((len(n), len(candidates)), bool)
        """This says which terms each regression holds."""
        self.inside[:, rule.start(len(candidates))] = True
        self.alive = np.ones(len(n), bool)
        """This is false for a regression that has been given up, whose terms then mean nothing."""
        self.hashes = np.zeros(len(n), np.uint64)
        """These are equal for regressions that hold the same terms, as each move flips its term's key in."""
        self._keys = np.random.default_rng(0).integers(2**64, size=len(candidates), dtype=np.uint64)
        self.full_mse = np.zeros(len(n))
        """This is the MSE of the model with every candidate, which a subclass must fill in for Cp."""
        self._candidates, self._kept = candidates, candidates.mask(rule.keep)

    @abstractmethod
    def move_table(self, regressions: np.ndarray) -> MoveTable:
        """Return where some regressions stand, and the effect of every move that is open to them."""

    @abstractmethod
    def refit(self, moves: Moves, adds: bool) -> None:
        """Update the fits for moves that `inside` already shows."""

    @abstractmethod
    def close_call(self, regressions: np.ndarray) -> None:
        """Act on regressions whose next move is near a tie or the rule's edge, or that have cycled."""

    def tested(self, log_p: np.ndarray, adds: bool) -> None:  # noqa: B027
        """Take note of the tests by which a search by p has just accepted or refused moves."""

    def run(self) -> None:
        """Move every regression until its search ends."""
        rule, count = self.rule, self.inside.shape[1]
        active, seen = np.arange(len(self.n)), self.hashes[:, None].copy()
        while len(active := active[self.alive[active]]):
            table, sizes = self.move_table(active), self.inside[active].sum(axis=1)
            unmoved = np.ones(len(active), bool)
            for adds in rule.move_kinds:
                asked = unmoved & rule.has_room(sizes, count, adds)
                if not asked.any():
                    continue
                forced = rule.forces(sizes[asked], count)
                best, cost, accepted = self._best(active[asked], table.take(asked), adds)
                wanted = (accepted | forced) & (best.term >= 0)
                if rule.by == "p":
                    self.tested((cost if adds else -cost)[~forced & (best.term >= 0)], adds)
                unmoved[asked] = ~wanted
                if wanted.any():
                    made = Moves(*(field[wanted] for field in best))
                    self.inside[made.regressions, made.term] = adds
                    self.refit(made, adds)
                    self.hashes[made.regressions] ^= self._keys[made.term]
            active = active[~unmoved]
            if rule.method == "stepwise":
                seen = np.column_stack([seen, self.hashes])
                cycled = (seen[active, :-1] == seen[active, -1:]).any(axis=1)
                self.close_call(active[cycled])
                active = active[~cycled]

    def movable(self, regressions: np.ndarray, adds: bool) -> np.ndarray:
        """Say which terms may enter, or leave, each of some regressions."""
        return self._candidates.movable(self.inside[regressions], self._kept, adds)

    def _best(
        self, regressions: np.ndarray, table: MoveTable, adds: bool
    ) -> tuple[Moves, np.ndarray, np.ndarray]:
        """Return each regression's best move (term -1 if none), its cost, and whether the rule accepts it."""
        each, sign = np.arange(len(regressions)), 1 if adds else -1
        movable, df, squares = self.movable(regressions, adds), table.df, table.squares

        # Every criterion ranks single columns by their squares, so only the best of those is scored.
        singles, slack = movable & (df == 1), _CLEAR_SQUARES * table.sse
        single, close = _least(np.where(singles, -sign * squares, np.inf), slack[:, None], adds)
        contending = movable & (df > 1)
        contending[each, single] |= singles[each, single]
        rows, terms = contending.nonzero()
        n, k = self.n[regressions], table.k
        saturated = (n - k)[rows] <= (df[rows, terms] if adds else 0)  # No residual df is left for a test.
        self.alive[regressions[rows[saturated]]] = False
        if len(rows) > len(regressions):  # F's tail is slow to compute, so it pays to score fewer moves.
            hopeful = _undominated(rows, sign * df[rows, terms], sign * squares[rows, terms], slack[rows])
            rows, terms = rows[hopeful], terms[hopeful]

        n, k, sse = n[rows], k[rows], table.sse[rows]
        moved_df, moved = df[rows, terms], np.maximum(squares[rows, terms], 0)
        residual_df = n - k - moved_df if adds else n - k
        costs = np.full(movable.shape, np.inf)
        if self.rule.by == "p":
            f = moved / moved_df / (sse - moved if adds else sse) * residual_df
            costs[rows, terms] = sign * f_log_p(f, moved_df, residual_df)
        else:
            criterion = Criterion(self.rule.by, n, self.full_mse[regressions[rows]])
            after = criterion.at(k + sign * moved_df, sse - sign * moved)
            costs[rows, terms] = after / criterion.at(k, sse) - 1
        if not adds:
            costs[movable & (df == 0)] = _ALIASED_COST

        term, tied = _least(costs, _CLEAR_COST, adds)
        cost = costs[each, term]
        if self.rule.by == "p":
            accepted, edge = self.rule.accepts_p(sign * cost, adds), sign * self.rule.log_level(adds)
        else:
            accepted, edge = self.rule.accepts_score(1.0, 1 + cost, adds), 0.0
        close |= tied | ~(abs(cost - edge) > _CLEAR_COST + _CLEAR * abs(edge))  # NaN counts as close.
        self.close_call(regressions[close])
        moves = Moves(regressions, np.where(cost < np.inf, term, -1), df[each, term], squares[each, term])
        return moves, cost, accepted


def _undominated(rows: np.ndarray, df: np.ndarray, gains: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """Mark the moves that no other move of their row clearly beats in gain, at no more degrees of freedom.

    No test or criterion prefers any of the others. For removals, `df` and the `gains` in SSE are negative.
    """
    # `best` gets each row's greatest gain at each df, and its running maximum is that at no more df.
    distinct, places = np.unique(df, return_inverse=True)
    best = np.full((rows[-1] + 1, len(distinct)), -np.inf)
    np.maximum.at(best.ravel(), rows * len(distinct) + places, gains)
    rivals = np.maximum.accumulate(best, axis=1)[rows, places]
    return ~(rivals > gains + _CLEAR * abs(gains) + slack)


def _least(costs: np.ndarray, slack: np.ndarray | float, adds: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the place of each row's least cost, and whether that is in doubt because another comes close.

    Of close costs, the first is taken for an addition and the last for a removal.
    """
    least = costs.min(axis=1, keepdims=True)
    near = costs <= least + (_CLEAR * abs(least) + slack)
    place = near.argmax(axis=1) if adds else costs.shape[1] - 1 - near[:, ::-1].argmax(axis=1)
    return place, (near.sum(axis=1) != 1) & (least[:, 0] != np.inf)

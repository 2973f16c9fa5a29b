"""This module holds the least-squares fit of some candidates, and weighs its moves: one term in or out."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mlrlang.stats.search.predictor import Predictor, predictor
from mlrlang.stats.search.problem import SearchProblem
from mlrlang.stats.search.qr_update import LITTLE_LEFT, UpdatedQR

TIE = 1e-10
"""Figures this close, relatively, differ by rounding alone."""
_ROUNDING = 1e-14
"""A change in SSE under this share of the SSE is lost in rounding."""


class Move(NamedTuple):
    """A `Move` is a term's entry or removal, which leads to a model of `k` coefficients."""

    term: int
    adds: bool
    df: int
    squares: float
    """This is the smaller model's SSE less the larger one's."""
    k: int
    sse: float
    former_sse: float

    @property
    def aliased(self) -> bool:
        """Say whether the other terms already span this one."""
        return self.df <= 0 and self.squares <= 0


class Submodel:
    """A `Submodel` is a set of terms with its fit, which is updated as they move. `kept` ones never leave."""

    def __init__(self, problem: SearchProblem, terms: Collection[int], kept: Collection[int] = ()) -> None:
        self.problem, self.terms = problem, set(terms)
        self._candidates = candidates = problem.candidates
        self._inside, self._kept = candidates.mask(terms), candidates.mask(kept)
        # These terms change more than their own columns when they move, so each is weighed by a trial.
        self._irregular = candidates.mask([problem.absorbed, *candidates.linked])
        # With an absorbed term, the model is kept up both without it (0) and with it (1).
        self._qrs = [UpdatedQR(factor.matrix, factor.noise) for factor in problem.factors]
        for with_absorbed, qr in enumerate(self._qrs):
            present = self.terms if with_absorbed else self.terms - {problem.absorbed}
            qr.enter(candidates.model_columns(present))
        self._read_fit()

    def _read_fit(self) -> None:
        """Read the rank and the SSE off the factor that now applies."""
        with_absorbed = int(self.problem.absorbed in self.terms)
        self.qr, self._factor = self._qrs[with_absorbed], self.problem.factors[with_absorbed]
        self.k, self.sse = self.qr.rank + self._factor.absorbed_rank, self.qr.sse

    def predictor(self) -> Predictor:
        """Return the model's coefficients and null space, with which to score other rows."""
        return predictor(self.problem, self._factor, self.qr)

    def moves(self, adds: bool) -> list[Move]:
        """Return the best addition, or removal, for each df. Within one df, all criteria rank moves alike."""
        singles, squares, others = self._movable(adds)
        sign, moves = 1 if adds else -1, []
        if len(singles):
            best = squares.max() if adds else squares.min()
            near = np.flatnonzero(abs(squares - best) <= self._tie(best, adds))[0 if adds else -1]
            term, moved = int(singles[near]), float(squares[near])
            moves.append(Move(term, adds, 1, moved, self.k + sign, self.sse - sign * moved, self.sse))
        if not others.any():
            return moves
        for terms, columns in self._candidates.by_width(others & ~self._irregular):
            bases = self.qr.term_bases(columns, adds)
            figures = terms, bases.df, *self.qr.term_squares(bases, adds)
            for term, df, moved, sse in zip(*(each.tolist() for each in figures), strict=True):
                moves.append(Move(term, adds, df, moved if df else 0.0, self.k + sign * df, sse, self.sse))
        moves += [self._trial(term, adds) for term in np.flatnonzero(others & self._irregular).tolist()]
        by_df: dict[int, Move] = {}
        for move in sorted(moves, reverse=not adds):  # They sort by term, so ties add the earlier one.
            if move.df not in by_df or self._beats(move, by_df[move.df]):
                by_df[move.df] = move
        return sorted(by_df.values(), reverse=not adds)

    def effects(
        self, adds: bool, responses: slice
    ) -> Iterator[tuple[np.ndarray, np.ndarray | int, np.ndarray]]:
        """Yield the effects of every open move on several responses, where no term is absorbed or recoded.

        The moves come in groups, of which the first has the plain terms of one column. A group is its terms,
        their df, and a (terms, effects, responses) array whose squares sum to each change in SSE.
        """
        singles, _, others = self._movable(adds)
        rows = self.qr.rows_for(adds)[:, responses]
        vectors = self.qr.single_vectors(self._candidates.only_column[singles], adds)
        yield singles, 1, (vectors @ rows)[:, None]
        for terms, columns in self._candidates.by_width(others):
            bases = self.qr.term_bases(columns, adds)
            yield terms, bases.df, bases.vectors.mT @ rows

    def _movable(self, adds: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the movable terms that `single_squares` can weigh, their squares, and a mask of the rest."""
        movable = self._candidates.movable(self._inside, self._kept, adds)
        singles = np.flatnonzero(movable & ~self._irregular & (self._candidates.only_column >= 0))
        squares = self.qr.single_squares(self._candidates.only_column[singles], adds)
        sure = ~np.isnan(squares)
        movable[singles[sure]] = False
        return singles[sure], squares[sure], movable

    def _tie(self, squares: float, adds: bool) -> float:
        """Return how near to a move's sum of squares another's must come to count as equal."""
        return TIE * (min(squares, self.sse - squares) if adds else squares) + _ROUNDING * self.sse

    def _beats(self, move: Move, other: Move) -> bool:
        """Say whether a move is better than another of the same df, by more than rounding."""
        if move.adds and move.sse < LITTLE_LEFT * self.sse:
            # Here the fall in SSE has lost the digits that matter.
            return move.sse < other.sse * (1 - 1e3 * TIE)
        lead = move.squares - other.squares if move.adds else other.squares - move.squares
        return lead > self._tie(other.squares, move.adds)

    def _change(self, term: int, adds: bool) -> tuple[Sequence[int], Sequence[int]]:
        """Return the columns that leave when a term moves, and those that enter."""
        if term in self._candidates.linked:
            before = set(self._candidates.columns_of(self.terms))
            after = set(self._candidates.columns_of(self.terms ^ {term}))
            return sorted(before - after), sorted(after - before)
        columns = self._candidates.columns[term]
        return ((), columns) if adds else (columns, ())

    def _trial(self, term: int, adds: bool) -> Move:
        """Work out the move of the absorbed term, or of one that recodes others, without making it."""
        if term != self.problem.absorbed:
            rank, sse, rise = self.qr.trial(*self._change(term, adds))
            k = self.k + rank - self.qr.rank
        else:
            after = 1 if adds else 0  # The move changes which of the two factors applies.
            rank, sse, _ = self._qrs[after].trial((), self._candidates.columns[term] if adds else ())
            k = rank + self.problem.factors[after].absorbed_rank
            rise = sse - self.sse if k != self.k else 0.0
        if k == self.k and abs(rise) <= TIE * self.sse:
            rise = 0.0
        sign = 1 if adds else -1
        return Move(term, adds, sign * (k - self.k), max(-sign * rise, 0.0), k, sse, self.sse)

    def move_to(self, terms: Collection[int]) -> int:
        """Become the model of other terms, and return the number of moves that it took."""
        leaving, entering = self.terms.difference(terms), set(terms) - self.terms
        for term in [*sorted(leaving), *sorted(entering)]:
            self.make(term)
        return len(leaving) + len(entering)

    def make(self, term: int) -> None:
        """Add the term if it is out, and remove it if it is in."""
        adds = term not in self.terms
        leaving, entering = self._change(term, adds)
        # The factor without the absorbed term takes no part in that term's own move.
        for qr in self._qrs[1:] if term == self.problem.absorbed else self._qrs:
            if leaving:
                qr.leave(leaving)
            if entering:
                qr.enter(entering)
        self.terms ^= {term}
        self._inside[term] = adds
        self._read_fit()

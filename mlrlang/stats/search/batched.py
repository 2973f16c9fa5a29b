"""This module runs one stepwise search on many sets of rows at once, by sweeping their cross-products.

It serves folds and bootstrap samples, and single searches of hundreds of columns, which it makes up to
fifteen times quicker. A problem that comes near to aliasing, a tie or the edge of its rule gets no answer
here, and is left to the orthogonal search of `stepwise`. So the choices are the same either way.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from mlrlang import progress
from mlrlang.stats import aliasing
from mlrlang.stats.estimability import NullSpace
from mlrlang.stats.search.lockstep import LockstepSearch, Moves, MoveTable
from mlrlang.stats.search.predictor import Predictor
from mlrlang.stats.search.problem import SearchProblem
from mlrlang.stats.search.rule import SearchRule
from mlrlang.stats.search.submodel import Move, Submodel
from mlrlang.stats.search.sweep import StoredProducts, SweepStack

_BATCH_CELLS = 4_000_000
"""The cross-products of the problems in one batch hold about this many numbers."""
_NEARLY_CONSTANT = 1e-9
"""A column that varies by less than this share of its mean may be aliased with the intercept."""


@dataclass(frozen=True, eq=False)
class ChosenModel:
    """A `ChosenModel` holds the terms that a search ended at."""

    problem: SearchProblem
    terms: set[int]
    residual: np.ndarray | None = None
    """These weights on the columns give y - Xb. They are None unless every row is known to be estimable."""

    def predictor(self) -> Predictor:
        """Return the model's coefficients and null space, with which to score other rows."""
        if self.residual is None:
            return Submodel(self.problem, self.terms).predictor()
        shift = self.problem.gram.shift
        return Predictor(shift, self.residual, NullSpace.none(len(shift)))


@dataclass(eq=False)
class SearchLog:
    """A `SearchLog` records a single search: its moves, and the (log p, adds) of each deciding test."""

    moves: list[Move] = field(default_factory=list)
    tests: list[tuple[float, bool]] = field(default_factory=list)


def can_sweep(problem: SearchProblem, rule: SearchRule) -> bool:
    """Say whether the sweep operator can run this search, and is worth trying."""
    candidates, absorbed = problem.candidates, problem.absorbed
    if not rule.runs_in_lockstep or candidates.recode or not len(candidates):
        return False
    if problem.n < len(problem.gram.cross):  # The rows are then smaller than their cross-products.
        return False
    # A sweep needs every term to have inner columns, but for the absorbed one, which must have none.
    return all(bool(columns) == (term != absorbed) for term, columns in enumerate(candidates.columns))


def in_batches(
    problems: Iterable[SearchProblem], rule: SearchRule
) -> Iterator[tuple[SearchProblem, ChosenModel | None]]:
    """Yield each of some problems that share their candidates, with its chosen model if that was clear."""
    waiting, hopeful = iter(problems), True
    for first in waiting:
        if not (hopeful and can_sweep(first, rule)):
            yield first, None
            continue
        cells = first.gram.cross.size + first.gram.border.size
        batch = [first, *islice(waiting, _BATCH_CELLS // cells)]
        ends = batched_search(batch, rule)
        hopeful = any(ends)  # What fails a whole batch, such as an aliased column, will fail the rest too.
        yield from zip(batch, ends, strict=True)


def batched_search(
    problems: Sequence[SearchProblem], rule: SearchRule, record: SearchLog | None = None
) -> list[ChosenModel | None]:
    """Search problems by a rule that `can_sweep` them. The search of just one can be put on `record`."""
    with np.errstate(all="ignore"):  # NaN marks a problem as unsound.
        search = _SweptSearch(problems, rule, record)
        search.run()
        return search.chosen_models()


class _SweptSearch(LockstepSearch):
    """A `_SweptSearch` has a sweep for each problem, and with an absorbed term another with that term in."""

    def __init__(self, problems: Sequence[SearchProblem], rule: SearchRule, record: SearchLog | None) -> None:
        candidates = problems[0].candidates
        super().__init__(candidates, rule, np.array([problem.n for problem in problems]))
        self._problems, self._absorbed, self._record = problems, problems[0].absorbed, record
        self._widths = np.array([len(columns) for columns in candidates.columns])
        columns = candidates.model_columns(rule.start(len(candidates)))
        cross = self._cross_products()
        products = StoredProducts(cross, columns)
        self._sweeps = SweepStack(products, cross.shape[-1], candidates.columns, columns)
        self._k = candidates.intercept + (self._df * self.inside).sum(axis=1)
        if rule.by == "cp":
            full = _SweptSearch(problems, SearchRule("backward"), None)
            self.alive &= full.alive
            self.full_mse = full._sweeps.sse[full._present(np.arange(len(problems)))] / (self.n - full._k)
        self._drop_unsound()

    def _cross_products(self) -> np.ndarray:
        """Return the stack of cross-products, with every column scaled to length 1.

        An empty column, as of a level that the rows lack, acts as one unrelated to all the others. On the way
        this sets the columns' `_lengths`, each problem's `_df` for each term, and the `_slopes` on any
        absorbed term. It gives up the problems that have a constant column or a wholly empty term.
        """
        grams = [problem.gram for problem in self._problems]
        cross = np.array([gram.cross for gram in grams])
        squares = np.einsum("sii->si", cross).copy()
        empty, self._df = squares == 0, np.tile(self._widths, (len(cross), 1))
        self._lengths = np.sqrt(squares + empty)
        if empty.any():
            np.einsum("sii->si", cross)[empty] = 1
            self._df -= np.array([empty[:, own].sum(axis=1) for own in self._candidates.columns]).T
        if self._absorbed is not None:
            border = np.array([gram.border for gram in grams])
            diagonal = np.array([gram.diagonal for gram in grams])
            self._df[:, self._absorbed] = np.count_nonzero(diagonal, axis=1)
            self._widths[self._absorbed] = diagonal.shape[1]
            self._slopes = border / np.where(diagonal > 0, diagonal, np.inf)[:, None]
            cross = np.array([cross, cross - self._slopes @ border.mT])
        shifts = np.array([gram.shift for gram in grams])[:, grams[0].inner]
        # With a shift, column 0 is the intercept, whose square is the sum of the weights.
        varied = (squares >= (_NEARLY_CONSTANT * shifts) ** 2 * squares[:, :1]).all(axis=1)
        self.alive &= varied & ~empty[:, -1] & self._df.all(axis=1)
        cross /= self._lengths[:, None]
        cross /= self._lengths[:, :, None]
        return cross.reshape(-1, *cross.shape[-2:])

    def _drop_unsound(self) -> None:
        self.alive &= self._sweeps.sound.reshape(-1, len(self.n)).all(axis=0)

    def _present(self, problems: np.ndarray) -> np.ndarray:
        """Return the place of the sweep that holds each problem's present model."""
        if self._absorbed is None:
            return problems
        return problems + len(self._problems) * self.inside[problems, self._absorbed]

    def move_table(self, regressions: np.ndarray) -> MoveTable:
        now = self._present(regressions)
        squares, pivots = self._sweeps.changes(now)
        self.alive[regressions] &= (pivots > 1 / aliasing.MAX_SWEPT_INFLATION).all(axis=1)
        if self._absorbed is not None:
            without, within = self._sweeps.sse.reshape(2, -1)[:, regressions]
            squares[:, self._absorbed] = without - within
        return MoveTable(self._k[regressions], self._sweeps.sse[now], self._df[regressions], squares)

    def close_call(self, regressions: np.ndarray) -> None:
        self.alive[regressions] = False

    def tested(self, log_p: np.ndarray, adds: bool) -> None:
        if self._record:
            self._record.tests += [(each, adds) for each in log_p.tolist()]

    def refit(self, moves: Moves, adds: bool) -> None:
        problems, term, df, squares = moves
        self._k[problems] += df if adds else -df
        if self._absorbed is None:
            self._sweeps.flip(problems, term)
        else:
            self._sweeps.flip(np.append(problems, problems + len(self._problems)), np.tile(term, 2))
        self._drop_unsound()
        if self._record:
            total = float(self._lengths[0, -1] ** 2)  # The sweeps' figures are shares of this.
            moved, sse = total * squares.item(), total * self._sweeps.sse[self._present(problems)].item()
            before = sse + moved if adds else sse - moved
            self._record.moves.append(Move(term.item(), adds, df.item(), moved, self._k.item(), sse, before))
            progress.report(f"searching: step {len(self._record.moves)}")

    def chosen_models(self) -> list[ChosenModel | None]:
        """Return where each search ended, or None for one that was given up."""
        gram, lengths = self._problems[0].gram, self._lengths
        # Each row of weights gives y - Xb in the columns' own units: -b on X, and 1 on y.
        inner = -self._sweeps.coefficients[self._present(np.arange(len(lengths)))] * lengths[:, -1:] / lengths
        inner[:, -1] = 1
        residuals = np.zeros((len(inner), len(gram.shift)))
        residuals[:, gram.inner] = inner
        if self._absorbed is not None:
            level_means = (inner[:, None] @ self._slopes)[:, 0]
            residuals[:, gram.outer] = -level_means * self.inside[:, [self._absorbed]]
        no_empty_column = (self.inside * (self._widths - self._df)).sum(axis=1) == 0
        ends: list[ChosenModel | None] = [None] * len(inner)
        for at in np.flatnonzero(self.alive & (self._k < self.n)).tolist():
            terms = set(self.inside[at].nonzero()[0].tolist())
            ends[at] = ChosenModel(self._problems[at], terms, residuals[at] if no_empty_column[at] else None)
        return ends

"""This module makes two-sided t tests, given that t lies in a set which can only be probed point by point.

The set is mapped on a grid, which is refined wherever it holds probability that matters, and by repeated
division at its edges. The p-value is P(|T| >= t and T in the set) / P(T in the set). A cell whose ends agree
is taken to be wholly in the set or out of it. Any other counts against the test, so the p-value errs high.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from mlrlang.stats.distributions import f_log_p

OUTSIDE, INSIDE, UNKNOWN = 0, 1, 2
Probe = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""It takes tests and values of t, and gives `OUTSIDE`, `INSIDE` or `UNKNOWN` for each pair."""

NEGLIGIBLE_P = 1e-15
"""A test is left alone once its p-value is known to be under this."""
_TOLERANCE = 5e-4
"""A cell matters if it could move the p-value by this share of itself."""
_SPACING = 0.2
"""This is the grid's step in t, near zero. The grid is even in the angle arctan(t / sqrt(df))."""
_WIDEST_ANGLE = 0.03
"""No step is a wider angle than this, which sets the grid at few degrees of freedom."""
_OVERSIZE = 0.3
"""A cell may be this share of a step too wide before it is cut again."""
_NARROWEST_ANGLE = 1e-12
"""A cell narrower than this is not cut, since its ends could hardly be told apart."""
_PARTS, _MANY_PARTS, _FEW_TESTS = 8, 32, 16
"""A round cuts a cell into `_PARTS`, or into `_MANY_PARTS` when only `_FEW_TESTS` are left."""
_FIRST_SHARE = 0.6
"""The first probe is at this share of the observed t. If the set reaches that far, a large t is settled."""
_BEYOND = np.array([0.2, 0.5, 1, 2, 4, 8, 32, 256])
"""The tail is first probed at these distances past the observed t, in standard errors of t."""
_LARGEST_LOG = 600
"""Logarithms of ratios of probabilities are capped here, so that their exponentials do not overflow."""


class _Cells(NamedTuple):
    """`_Cells` describe the intervals between neighbouring points of the grid."""

    mass: np.ndarray
    """This is each one's probability, as a multiple of that beyond the observed t."""
    extreme: np.ndarray
    """This marks those that lie further from zero than the observed t."""
    inside: np.ndarray
    """This marks those with both ends in the truncation set."""
    outside: np.ndarray
    """This marks those with neither end in it."""

    def matter(self) -> np.ndarray:
        """Say whether each cell could move the p-value: by its numerator if extreme, else its denominator."""
        numerator, denominator = self.mass[self.extreme & self.inside].sum(), self.mass[self.inside].sum()
        return self.mass > _TOLERANCE * np.where(self.extreme, numerator, denominator)


class TruncatedTest:
    """A `TruncatedTest` holds what is known so far of one truncation set. The observed t is positive."""

    def __init__(self, observed: float, df: int) -> None:
        self.observed, self._df = observed, df
        self._log_tail = float(f_log_p(observed**2, 1, df)[0])
        self.knots = np.array([-np.inf, -observed, 0, observed, np.inf])
        self.status = np.array([UNKNOWN, UNKNOWN, UNKNOWN, INSIDE, UNKNOWN])
        self._tails = self._tail(self.knots)
        self._rounds = 0

    def _tail(self, t: np.ndarray) -> np.ndarray:
        """Return the probability beyond each |t|, as a multiple of that beyond the observed one."""
        return np.exp(np.minimum(f_log_p(t**2, 1, self._df) - self._log_tail, _LARGEST_LOG))

    def _cells(self) -> _Cells:
        left, right = self.status[:-1], self.status[1:]
        extreme = (self.knots[:-1] >= self.observed) | (self.knots[1:] <= -self.observed)
        inside, outside = (left == INSIDE) & (right == INSIDE), (left == OUTSIDE) & (right == OUTSIDE)
        return _Cells(abs(np.diff(self._tails)), extreme, inside, outside)

    @property
    def p(self) -> float:
        """Return the p-value, with each doubtful cell in the set if it is extreme, and else out of it."""
        mass, extreme, inside, outside = self._cells()
        beyond = mass[extreme & ~outside].sum()
        return float(beyond / (beyond + mass[~extreme & inside].sum()))

    @property
    def settled(self) -> bool:
        """Say whether the p-value is more than a bound."""
        return self.p < NEGLIGIBLE_P or not (self.status == UNKNOWN).any()

    def record(self, t: np.ndarray, status: np.ndarray) -> None:
        """Add the answers of a probe."""
        self.knots, first = np.unique(np.append(t, self.knots), return_index=True)
        self.status = np.append(status, self.status)[first]
        self._tails = np.append(self._tail(t), self._tails)[first]
        self.status[[0, -1]] = self.status[[1, -2]]  # Infinity is taken to be like the furthest point probed.
        self._rounds += 1

    def next_points(self, most_parts: int) -> np.ndarray:
        """Return the values of t to probe next, or none once the p-value is found.

        The first round tries one point, the second lays a coarse grid, and the others refine that.
        """
        if self._rounds == 0:
            return np.array([_FIRST_SHARE * self.observed])
        if self.p < NEGLIGIBLE_P:
            return np.empty(0)
        return self._coarse_grid() if self._rounds == 1 else self._refinement(most_parts)

    def _coarse_grid(self) -> np.ndarray:
        """Return even points between -t and t, and ever sparser ones in both tails for as far as matters."""
        standard_error = sqrt(1 + self.observed**2 / self._df)
        beyond = self.observed + _BEYOND * standard_error
        beyond = beyond[: np.count_nonzero(self._tail(beyond) > _TOLERANCE**2) + 1]
        steps_from_zero = min(int(self.observed / _SPACING) + 1, _PARTS)
        within = np.linspace(-1, 1, 2 * steps_from_zero + 1)[:-1] * self.observed
        return np.concatenate([-beyond, within, beyond])

    def _refinement(self, most_parts: int) -> np.ndarray:
        """Return points that cut the cells which matter into equal angles.

        A cell that holds an edge of the set is cut into `most_parts`. Any other is cut to the grid's step.
        """
        cells, root_df = self._cells(), sqrt(self._df)
        angles, unknown = np.arctan(self.knots / root_df), self.status == UNKNOWN
        widths, step = np.diff(angles), min(_SPACING / root_df, _WIDEST_ANGLE)
        to_grid = np.minimum(np.ceil(widths / step - _OVERSIZE), most_parts)
        parts = np.where(cells.inside | cells.outside, to_grid, most_parts).astype(np.intp)
        cut = cells.matter() & (parts > 1) & (widths > _NARROWEST_ANGLE) & ~(unknown[:-1] | unknown[1:])
        cut[[0, -1]] = False  # These reach to infinity.
        shares = np.arange(1, most_parts) / parts[cut, None]
        return root_df * np.tan((angles[:-1][cut, None] + widths[cut, None] * shares)[shares < 1])

    def checkpoints(self, spacing: float) -> np.ndarray:
        """Return points of the set that matter to the p-value: its edges, and others `spacing` apart."""
        cells = self._cells()
        matters = cells.inside & cells.matter()
        runs = np.cumsum(~cells.inside)  # The cells of one interval of the set share a number.
        points: list[float] = []
        for run in np.unique(runs[matters]):
            own = np.flatnonzero(runs == run)
            ends = [at for at in (own[0], own[-1] + 1) if 0 < at < len(self.knots) - 1]
            points += [self.knots[at] for at in ends if self._tails[at] > _TOLERANCE]
        # Of the cells that matter, take the first in each stretch of `spacing`, measured in the grid's angle.
        starts = self.knots[:-1][matters & np.isfinite(self.knots[:-1])]
        steps = np.floor(sqrt(self._df) * np.arctan(starts / sqrt(self._df)) / spacing)
        points += starts[np.unique(steps, return_index=True)[1]].tolist()
        return np.setdiff1d(points, [self.observed])


def truncated_tests(observed: Sequence[float], df: int, probe: Probe, batched: bool) -> list[TruncatedTest]:
    """Map the truncation set of each positive t statistic, with one call of `probe` for all in each round.

    A `batched` probe costs little more for more points, so a few tests get finer cuts and fewer rounds.
    """
    tests = [TruncatedTest(t, df) for t in observed]
    waiting = list(range(len(tests)))
    parts = _PARTS
    while asked := {at: points for at in waiting if len(points := tests[at].next_points(parts))}:
        waiting, sizes = list(asked), [len(points) for points in asked.values()]
        parts = _MANY_PARTS if batched and len(waiting) <= _FEW_TESTS else _PARTS
        answers = probe(np.repeat(waiting, sizes), np.concatenate(list(asked.values())))
        for at, status in zip(waiting, np.split(answers, np.cumsum(sizes)[:-1]), strict=True):
            tests[at].record(asked[at], status)
    return tests

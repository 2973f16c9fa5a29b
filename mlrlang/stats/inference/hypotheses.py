"""This module finds sums of squares and F tests for sets of columns, from the factors that a fit holds.

A hypothesis L b = 0 is a subspace, spanned by the rows of L F, of the space in which the fit's columns are
orthonormal. Its sum of squares is the squared length of the fit's projection onto that subspace.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import nan
from typing import NamedTuple

import numpy as np

from mlrlang.stats import triangular
from mlrlang.stats.covariance import Covariance, selecting
from mlrlang.stats.crossproducts import CrossProducts
from mlrlang.stats.estimability import EstimableSpace
from mlrlang.stats.matrix import Matrix, Scan
from mlrlang.stats.solve import Solution, System


class TermTest(NamedTuple):
    """A `TermTest` is one line of an analysis of variance."""

    df: int
    ss: float = nan
    f: float = nan


def inner_only(gram: CrossProducts, kept: np.ndarray) -> np.ndarray:
    """Return the mask `kept` without the columns of any absorbed factor."""
    inner = kept.copy()
    inner[gram.outer] = False
    return inner


@dataclass(frozen=True, eq=False)
class Tester:
    """A `Tester` tests hypotheses on the columns of one least-squares fit."""

    gram: CrossProducts
    scan: Scan
    solution: Solution
    covariance: Covariance
    most_tested: int
    """A robust covariance can test at most so many restrictions at once."""

    @property
    def width(self) -> int:
        """Return the number of the design's columns."""
        return len(self.solution.kept)

    @property
    def robust(self) -> bool:
        """Say whether the tests are Wald's, as they are under any covariance but the classical one."""
        return not self.covariance.classical

    def dropping(self, tested: np.ndarray, absent: np.ndarray) -> TermTest:
        """Test what the columns `tested` add to a model of all the others but those `absent`.

        With a robust covariance it is the rise in Wald's statistic from `absent` to both, as in car::Anova.
        """
        both = np.union1d(tested, absent) if len(absent) else tested
        if not self._holds_absorbed(both):
            return self._nested(*(self._estimable(selecting(each, self.width)) for each in (both, absent)))
        everything = np.ones(self.width, bool)
        df, ss = self._by_refitting(everything, tested, absent)
        if not self.robust or not df or len(both) > self.most_tested + self.width - self.solution.rank:
            return self._test(df, ss)
        wider, narrower = (self._estimable(selecting(each, self.width)) for each in (both, absent))
        return self._test(df, ss, self._wald(wider) - self._wald(narrower))

    def restricting(self, combinations: np.ndarray) -> TermTest:
        """Test as much of L b = 0 as is estimable. The `combinations` L must have full row rank."""
        combinations = self._estimable(combinations)
        return self._nested(combinations, combinations[:0])

    def sequential(self, terms: Sequence[np.ndarray]) -> Iterator[TermTest]:
        """Test what each term adds to those before it.

        Its hypothesis is its rows of the triangular factor.
        """
        kept, outer = self.solution.kept, self.gram.outer
        inner = inner_only(self.gram, kept)
        place = np.cumsum(inner) - 1
        early = late = np.empty((0, self.width))
        if not len(outer) or self.robust or inner[outer[-1] :].any():
            late = self._upper_rows(self.solution.inverse.factor, inner)
        if len(outer):
            # The fit took the absorbed columns first, which suits only the terms that follow them.
            factor = System(self.gram, self.scan, inner).factorise().inverse.factor
            early = self._upper_rows(factor, inner)
            early[:, outer] = factor[self.gram.inner[:-1]].T @ self.gram.border[:-1] * kept[outer]
        for columns in terms:
            if not self._holds_absorbed(columns):
                rows = early if len(outer) and len(columns) and columns[0] < outer[0] else late
                own = rows[place[columns[kept[columns]]]]
                rotated = own @ self.solution.coefficients
                yield self._test(len(own), float(rotated @ rotated), self._wald(own) if self.robust else nan)
                continue
            df, ss = self._by_refitting(kept, columns, np.arange(columns[-1] + 1, self.width))
            wald = nan
            if self.robust and 0 < df <= self.most_tested:
                tested, later = columns[kept[columns]], slice(place[columns[-1]] + 1, None)
                leaning = self.solution.inverse.factor[tested, later] @ late[later]
                wald = self._wald(selecting(tested, self.width) - leaning)
            yield self._test(df, ss, wald)

    def _holds_absorbed(self, columns: np.ndarray) -> bool:
        return len(self.gram.outer) > 0 and self.gram.outer[0] in columns

    def _upper_rows(self, factor: np.ndarray, inner: np.ndarray) -> np.ndarray:
        """Return the triangular factor's rows at full width, by inverting the `inner` part of `factor`."""
        rows = np.zeros((factor.shape[1], self.width))
        rows[:, inner] = triangular.invert(factor[inner])
        return rows

    def _test(self, df: int, ss: float, wald: float = nan) -> TermTest:
        """Make F from a sum of squares, or under a robust covariance from Wald's chi-squared."""
        if not df:
            return TermTest(0)
        if self.solution.exact:
            return TermTest(df, ss)
        return TermTest(
            df, ss, float(np.maximum(wald, 0) if self.robust else ss / self.covariance.middle) / df
        )

    def _nested(self, wider: np.ndarray, narrower: np.ndarray) -> TermTest:
        """Test what one estimable hypothesis says beyond a narrower one that it includes."""
        inverse, df = self.solution.inverse, len(wider) - len(narrower)
        if not df:
            return TermTest(0)
        if inverse.reaches_absorbed(wider):
            ss = df * inverse.wald(wider, wider @ self.solution.coefficients)
        else:
            gap = self._projection(wider) - self._projection(narrower)
            ss = float(gap @ gap)
        return self._test(df, ss, self._wald(wider) - self._wald(narrower) if self.robust else nan)

    def _projection(self, combinations: np.ndarray) -> np.ndarray:
        """Project the fit onto the subspace of a hypothesis, in orthonormal coordinates."""
        if not len(combinations):
            return np.zeros(1)
        basis, upper = np.linalg.qr(self.solution.inverse.along(combinations).T)
        return basis @ np.linalg.solve(upper.T, combinations @ self.solution.coefficients)

    def _wald(self, combinations: np.ndarray) -> float:
        """Return Wald's chi-squared for L b = 0, or NaN if there are too many restrictions."""
        if not 0 < len(combinations) <= self.most_tested:
            return nan if len(combinations) else 0.0
        estimates = combinations @ self.solution.coefficients
        return len(combinations) * self.covariance.wald(combinations, estimates)

    def _by_refitting(self, columns: np.ndarray, tested: np.ndarray, absent: np.ndarray) -> tuple[int, float]:
        """Return the df and sum of squares of the columns `tested`, from a fit with them and one without.

        This serves an absorbed factor, which may have too many columns for any matrix to hold L.
        """
        wanted = columns & ~self.solution.null_space.empty
        wanted[absent] = False
        larger = System(self.gram, self.scan, wanted).factorise()
        wanted[tested] = False
        smaller = System(self.gram, self.scan, wanted).factorise()
        change, shift = (larger.start - smaller.start)[None], self.solution.inverse.shift

        def task(matrix: Matrix, weights: np.ndarray | None) -> float:
            gap = matrix.without_response().shifted(shift).combine(change)[0]
            return float(gap @ (gap if weights is None else gap * weights))

        squares = self.gram.squares(np.append(change, 0))
        if squares is None:
            squares = sum(self.scan(task))
        return int(larger.kept.sum() - smaller.kept.sum()), squares

    @cached_property
    def _space(self) -> EstimableSpace:
        # The lengths are the shifted columns', but well above the rounding error that shifting leaves.
        gram, lengths = self.gram, np.empty(self.width + 1)
        lengths[gram.inner] = np.maximum(np.sqrt(np.abs(gram.cross.diagonal())), 1e-6 * gram.norms())
        lengths[gram.outer] = np.sqrt(gram.diagonal)
        return EstimableSpace(self.solution.null_space, np.where(lengths > 0, lengths, 1.0)[:-1])

    def _estimable(self, combinations: np.ndarray) -> np.ndarray:
        return combinations if self.solution.kept.all() else self._space.within(combinations)

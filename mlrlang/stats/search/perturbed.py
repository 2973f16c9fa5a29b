"""This module makes responses that differ from the observed one only in the t of one chosen coefficient.

It serves `selective`. A coefficient's *direction* u is the unit vector along what the other chosen columns
leave of its own. Let y have the length `along` on u, and the residual r on all the candidates, so that
t = along / (|r| / sqrt(df)). Turning y in the plane of u and r changes t, and holds fixed both y'y and all
that the null hypothesis leaves unknown. The `radius` of that turn is the root of along² + |r|².

The candidates see only that y moves some distance d along u. So any submodel's SSE is a quadratic in d, and
no rows are read.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlrlang.stats.search.effort import Effort
from mlrlang.stats.search.factor import GramFactor
from mlrlang.stats.search.problem import SearchProblem, columns_of_gram
from mlrlang.stats.search.qr_update import UpdatedQR
from mlrlang.stats.search.submodel import Submodel


class Quadratics(NamedTuple):
    """`Quadratics` are sums of squares as constant + d * (linear + d * quadratic), when y moves by d.

    `linear` and `quadratic` have a row for each direction.
    """

    constant: np.ndarray
    linear: np.ndarray
    quadratic: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Quadratics]) -> Quadratics:
        """Return the sums of squares of all the parts, side by side."""
        return cls(*(np.hstack(fields) for fields in zip(*parts, strict=True)))

    def take(self, which: np.ndarray) -> Quadratics:
        """Return some of the sums of squares."""
        return Quadratics(self.constant[which], self.linear[:, which], self.quadratic[:, which])

    def least(self, direction: int, low: float, high: float) -> np.ndarray:
        """Return the least value of each, if it is convex, for distances in a range along one direction."""
        linear, quadratic = self.linear[direction], self.quadratic[direction]
        d = np.clip(-linear / np.maximum(2 * quadratic, 1e-100), low, high)
        return self.constant + d * (linear + d * quadratic)

    def at(self, directions: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Return the sums of squares, with a row for each pair of a direction and a distance."""
        values = self.quadratic[directions]
        values *= distances[:, None]
        values += self.linear[directions]
        values *= distances[:, None]
        values += self.constant
        return values


class SubmodelSquares(NamedTuple):
    """`SubmodelSquares` hold a submodel's rank and SSE, and the df and sum of squares of each term's move."""

    k: int
    sse: Quadratics
    df: np.ndarray
    squares: Quadratics


class PerturbedResponses:
    """`PerturbedResponses` are indexed by a chosen coefficient, other than the intercept, and by its t.

    `problem` has no absorbed term. Its first `width` columns are the candidates', and the chosen model's
    estimable `columns` may come after them. t has the sign that makes the observed value positive.
    """

    def __init__(
        self,
        problem: SearchProblem,
        width: int,
        columns: Sequence[int],
        estimates: np.ndarray,
        effort: Effort,
    ) -> None:
        factor = problem.factors[0]
        full = UpdatedQR(factor.matrix, factor.noise)
        full.enter(range(width))
        self.df, self.full_sse = problem.n - full.rank, full.sse
        # In these coordinates the last row holds the residual of all the candidates, and nothing else.
        matrix = np.vstack([full.fitted_part(), np.zeros(len(factor.noise))])
        matrix[-1, -1] = np.sqrt(full.sse)

        q, r = np.linalg.qr(matrix[:, columns])
        tested = slice(1 if problem.candidates.intercept else 0, None)
        # An estimate is the product of its dual with y, so the dual points along its direction.
        duals, estimates = np.linalg.solve(r, q.T)[tested], estimates[tested]
        lengths = np.linalg.norm(duals, axis=1)
        self._directions = (duals * (np.where(estimates < 0, -1, 1) / lengths)[:, None]).T
        self._along = abs(estimates) / lengths
        self._radius = np.sqrt(self._along**2 + full.sse)

        own = np.append(np.arange(width), len(factor.noise) - 1)
        self._factor = replace(factor, matrix=matrix[:, own], noise=factor.noise[own])
        self._problem = replace(problem, gram=columns_of_gram(problem.gram, own))
        self.candidates, self.n = problem.candidates, problem.n
        self.effort = effort

    @property
    def observed(self) -> np.ndarray:
        """Return each coefficient's t, with the variance estimated from the model of all the candidates."""
        return self._along / np.sqrt(self.full_sse / self.df)

    def distances(self, coefficients: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Return how far y moves along each coefficient's direction to give it that t."""
        return self._radius[coefficients] * t / np.sqrt(self.df + t**2) - self._along[coefficients]

    def full_mse(self, coefficients: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Return the mean squared error of the model with every candidate."""
        return self._radius[coefficients] ** 2 / (self.df + t**2)

    def problem(self, coefficient: int, t: float) -> SearchProblem:
        """Return the search problem with one of the responses."""
        at = np.array([coefficient]), np.array([t])
        matrix = self._factor.matrix.copy()
        matrix[:, -1] += self.distances(*at) * self._directions[:, coefficient]
        matrix[-1, -1] = np.sqrt(self.df * self.full_mse(*at)[0])
        return self._with_factor(replace(self._factor, matrix=matrix))

    def _with_factor(self, factor: GramFactor) -> SearchProblem:
        return replace(self._problem, given_factor=factor)

    @cached_property
    def _submodel(self) -> Submodel:
        """Return a submodel with the directions as columns before y, where every rotation reaches them."""
        matrix, noise = self._factor.matrix, self._factor.noise
        joined = np.hstack([matrix[:, :-1], self._directions, matrix[:, -1:]])
        noise = np.concatenate([noise[:-1], np.zeros(len(self._along)), noise[-1:]])
        return Submodel(self._with_factor(replace(self._factor, matrix=joined, noise=noise)), ())

    def squares(self, terms: Collection[int], move_kinds: Sequence[bool] = ()) -> SubmodelSquares:
        """Return a submodel's sums of squares, with its additions (True) and removals (False) if asked."""
        submodel, count = self._submodel, len(self._along)
        moved = submodel.move_to(terms)
        responses = slice(-count - 1, None)
        fitted = submodel.qr.fitted_part()[:, responses]
        # y'y is fixed, so the SSE falls by just what the fitted sum of squares gains.
        sse = Quadratics(
            np.array([submodel.sse]),
            -2 * (fitted[:, -1] @ fitted[:, :-1])[:, None],
            -np.einsum("ij,ij->j", fitted, fitted)[:-1, None],
        )
        df = np.zeros(len(self.candidates), np.intp)
        constant, (linear, quadratic) = np.zeros(len(df)), np.zeros((2, count, len(df)))
        self.effort.charge_fit(moved, self._factor.matrix.size)
        for adds in move_kinds:
            groups = list(submodel.effects(adds, responses))
            self.effort.charge_weighing(sum(len(own) for own, _, _ in groups[1:]))
            for own, ranks, effects in groups:
                df[own] = ranks
                constant[own] = (effects[..., -1] ** 2).sum(axis=1)
                linear[:, own] = 2 * np.einsum("trj,tr->jt", effects[..., :-1], effects[..., -1])
                quadratic[:, own] = np.einsum("trj,trj->jt", effects[..., :-1], effects[..., :-1])
        return SubmodelSquares(submodel.k, sse, df, Quadratics(constant, linear, quadratic))

"""This module defines a branch of the search tree, and how it is split by fixing or dropping terms."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlrlang.stats.subsets import gram_schmidt
from mlrlang.stats.subsets.gram_schmidt import Flags, Floats, Integers
from mlrlang.stats.subsets.problem import SubsetProblem


@dataclass(frozen=True, eq=False)
class Branch:
    """A `Branch` stands for the subsets that hold all of its fixed terms and any of its free ones."""

    problem: SubsetProblem
    fixed: Flags
    """This has a flag for each term of the problem."""
    rank: int
    """This is the rank of the fixed terms."""
    free: Integers
    widths: Integers
    """Each free term has so many vectors. A term that the fixed ones span has none."""
    vectors: Floats
    """These are the residuals on the fixed terms of each free term in turn, and last of the response."""

    @cached_property
    def owners(self) -> Integers:
        """Return, for each vector but the response, its term's place in `free`."""
        return np.repeat(np.arange(len(self.free)), self.widths)

    @cached_property
    def size(self) -> int:
        """Return the number of fixed terms."""
        return int(self.fixed.sum())

    @cached_property
    def requires(self) -> Flags:
        """Return which free terms require which, by their places in `free`."""
        return np.ascontiguousarray(self.problem.requires[self.free][:, self.free])

    @cached_property
    def least_fixed_sse(self) -> float:
        """Return a lower bound on the SSE of the fixed terms alone, which is 0 if they fit exactly."""
        response, rows = self.vectors[-1], self.problem.rows
        return float(gram_schmidt.least_sse(gram_schmidt.length(response, rows), response, rows))

    @cached_property
    def triangle(self) -> Floats:
        """Return the lower triangular factor of the vectors' cross-products."""
        return gram_schmidt.triangle(self.vectors[:, : self.problem.rows])

    @property
    def least_sse(self) -> float:
        """Return a lower bound on the SSE of every subset here, which is that with all the free terms in."""
        if self.problem.rows < len(self.vectors):
            return 0.0
        return float(gram_schmidt.least_sse(abs(self.triangle[-1, -1]), self.vectors[-1], self.problem.rows))

    def fixing(self, terms: Collection[int]) -> Branch:
        """Return the branch of the subsets that hold these terms, and so whatever they require."""
        fixed: Flags = np.logical_or(self.fixed, self.problem.requires[list(terms)].any(axis=0))
        fixed[list(terms)] = True
        joining = fixed[self.free]
        basis = gram_schmidt.orthonormal_basis(self.vectors[:-1][joining[self.owners]], self.problem.rows)
        rest = self._keeping(~joining)
        vectors = gram_schmidt.residuals(rest.vectors, basis, self.problem.rows)
        return replace(rest, fixed=fixed, rank=self.rank + len(basis), vectors=vectors)._reduced()

    def dropping(self, terms: Collection[int]) -> Branch:
        """Return the branch of the subsets that lack these terms, and so whatever requires them."""
        dropped = np.asarray(self.problem.requires[:, list(terms)].any(axis=1))
        dropped[list(terms)] = True
        return self._keeping(~dropped[self.free])

    def recoded(self) -> Branch:
        """Return the branch with its fixed terms coded as R would. No linked term may be free."""
        if not self.problem.recode:
            return self
        columns = self.problem.recode(tuple(np.flatnonzero(self.fixed).tolist()))
        return _afresh(self.problem, self.fixed, columns, self.free)._reduced()

    def _keeping(self, stays: Flags) -> Branch:
        """Return the branch in which only the flagged free terms are left."""
        vectors = self.vectors[np.append(stays[self.owners], True)]
        return replace(self, free=self.free[stays], widths=self.widths[stays], vectors=vectors)

    def _reduced(self) -> Branch:
        """Give each term an orthonormal basis of what it adds to the terms that it requires.

        No subset's span changes, while empty cells and the overlap of `a:b` with `a` drop out for good.
        """
        rows, owners, requires = self.problem.rows, self.owners, self.requires
        vectors = self.vectors.copy()
        lengths = gram_schmidt.real_length(vectors[:-1], rows)
        real = lengths > 0
        vectors[:-1][real] /= lengths[real, None]
        for place in np.flatnonzero((self.widths > 1) | requires.any(axis=1)):
            own = np.flatnonzero(owners == place)
            required = gram_schmidt.orthonormal_basis(self.vectors[:-1][requires[place, owners]], rows)
            added = gram_schmidt.residuals(self.vectors[own], required, rows)
            basis = gram_schmidt.orthonormal_basis(added, rows)
            vectors[own[: len(basis)]] = basis
            real[own] = np.arange(len(own)) < len(basis)
        widths = np.bincount(owners[real], minlength=len(self.free))
        return replace(self, widths=widths, vectors=vectors[np.append(real, True)])


def root_branch(problem: SubsetProblem, keep: Collection[int]) -> Branch:
    """Return the branch of all the subsets that hold the terms to `keep`."""
    count = len(problem.columns)
    branch = _afresh(problem, np.zeros(count, dtype=bool), [], np.arange(count))
    return branch.fixing(keep) if keep else branch._reduced()


def _afresh(problem: SubsetProblem, fixed: Flags, fixed_columns: Sequence[int], free: Integers) -> Branch:
    """Return a branch whose vectors are worked out from the problem's own, and not from a parent's."""
    vectors = problem.vectors([*fixed_columns, *problem.columns_of(free.tolist())])
    basis = gram_schmidt.orthonormal_basis(vectors[: len(fixed_columns)], problem.rows)
    rest = gram_schmidt.residuals(vectors[len(fixed_columns) :], basis, problem.rows)
    return Branch(problem, fixed, len(basis), free, problem.widths[free], rest)

"""A branch of the search tree: the subsets that hold all the fixed terms and any of the free ones."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlrlang.stats import aliasing
from mlrlang.stats.subsets import gram_schmidt
from mlrlang.stats.subsets.gram_schmidt import Flags, Floats, Integers
from mlrlang.stats.subsets.problem import SubsetProblem


@dataclass(frozen=True, eq=False)
class Branch:
    """The terms that are fixed and free, with what the fixed ones leave of the others and of the response."""

    problem: SubsetProblem
    fixed: Flags
    """For each term of the problem."""
    rank: int
    """Of the fixed terms."""
    free: Integers
    widths: Integers
    """How many vectors each free term has. A term that the fixed ones span has none."""
    vectors: Floats
    """Those of each free term in turn, and then the response, all less what the fixed terms explain."""

    @cached_property
    def owners(self) -> Integers:
        """For each vector but the response, its term's place in `free`."""
        return np.repeat(np.arange(len(self.free)), self.widths)

    @cached_property
    def size(self) -> int:
        """The number of fixed terms."""
        return int(self.fixed.sum())

    @cached_property
    def requires(self) -> Flags:
        """Which free terms require which, by their places in `free`."""
        return np.ascontiguousarray(self.problem.requires[self.free][:, self.free])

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
        vectors = self.vectors[np.append(stays[self.owners], True)]
        return replace(self, free=self.free[stays], widths=self.widths[stays], vectors=vectors)

    def _reduced(self) -> Branch:
        """Give each term an orthonormal basis of what it adds to the terms that it requires.

        No subset's span changes, while empty cells and the overlap of `a:b` with `a` drop out for good.
        """
        rows, owners, requires = self.problem.rows, self.owners, self.requires
        vectors = self.vectors.copy()
        lengths = gram_schmidt.length(vectors[:-1], rows)
        real = ~aliasing.is_aliased(lengths, gram_schmidt.noise_in(vectors[:-1], rows))
        vectors[:-1][real] /= lengths[real, None]
        for place in np.flatnonzero((self.widths > 1) | requires.any(axis=1)):
            own = np.flatnonzero(owners == place)
            required = gram_schmidt.orthonormal_basis(self.vectors[:-1][requires[place, owners]], rows)
            basis = gram_schmidt.orthonormal_basis(
                gram_schmidt.residuals(self.vectors[own], required, rows), rows
            )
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
    vectors = problem.vectors([*fixed_columns, *problem.columns_of(free.tolist())])
    basis = gram_schmidt.orthonormal_basis(vectors[: len(fixed_columns)], problem.rows)
    rest = gram_schmidt.residuals(vectors[len(fixed_columns) :], basis, problem.rows)
    return Branch(problem, fixed, len(basis), free, problem.widths[free], rest)

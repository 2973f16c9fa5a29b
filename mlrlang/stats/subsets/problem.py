"""This module holds the candidates of a search, and the one fit that every answer comes from."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlrlang.stats import aliasing
from mlrlang.stats.subsets import gram_schmidt
from mlrlang.stats.subsets.gram_schmidt import Flags, Floats, Integers

Recode = Callable[[tuple[int, ...]], Sequence[int]]

_NEGLIGIBLE = 1e-6
"""Noise that moves no residual by more than this share of it need not be tracked."""
_EXACT = 1e-5
"""Huge coefficients bring huge noise, but a residual over this share of the response is never called zero."""


class Subset(NamedTuple):
    """A `Subset` holds some terms, with the SSE and the rank of their fit."""

    terms: tuple[int, ...]
    sse: float
    rank: int


@dataclass(frozen=True, eq=False)
class SubsetProblem:
    """A `SubsetProblem` holds the candidates' columns, as short vectors with the same cross-products."""

    values: Floats
    """This has a row for each column, scaled to length 1, and last the response, which is not scaled."""
    noise: Floats
    columns: tuple[list[int], ...]
    requires: Flags
    """requires[a, b] says that term a is never in without term b, directly or through others."""
    recode: Recode | None
    linked: Flags
    """This flags the terms whose columns `recode` decides."""
    independent: bool
    """This is true if no column, nor the response, is near aliased in any subset.

    Noise is then not tracked.
    """

    @cached_property
    def widths(self) -> Integers:
        """Return the number of columns of each term."""
        return np.array([len(columns) for columns in self.columns], dtype=np.intp)

    @property
    def rows(self) -> int:
        """Return the number of values in each vector."""
        return self.values.shape[1]

    @property
    def rank_is_size(self) -> bool:
        """Say whether every subset's rank is its number of terms."""
        return self.independent and bool((self.widths == 1).all())

    def columns_of(self, terms: Iterable[int]) -> list[int]:
        """Return the columns of some terms."""
        return [column for term in terms for column in self.columns[term]]

    def vectors(self, columns: Sequence[int]) -> Floats:
        """Return these columns and then the response, in the form that `gram_schmidt` works on."""
        chosen = [*columns, -1]
        values = self.values.take(chosen, axis=0)
        return values if self.independent else np.hstack([values, np.diag(self.noise[chosen])])

    def fit(self, terms: tuple[int, ...]) -> Subset:
        """Fit a subset afresh, so that its SSE does not depend on the way to it."""
        vectors = self.vectors(self.recode(terms) if self.recode else self.columns_of(terms))
        if self.independent:
            rank = len(vectors) - 1
            return Subset(terms, float(np.linalg.qr(vectors.T, mode="raw")[0][rank, rank]) ** 2, rank)
        basis = gram_schmidt.orthonormal_basis(vectors[:-1], self.rows)
        residual = gram_schmidt.residuals(vectors[-1], basis, self.rows)
        norm = float(gram_schmidt.length(residual, self.rows))
        response_length = gram_schmidt.length(vectors[-1], self.rows)
        exact = norm <= min(gram_schmidt.noise_in(residual, self.rows), _EXACT * response_length)
        return Subset(terms, 0.0 if exact else norm**2, len(basis))


def subset_problem(
    factor: Floats,
    columns: Sequence[Sequence[int]],
    requires: Sequence[Collection[int]] | None,
    noise: Floats | None,
    recode: Recode | None,
    linked: Collection[int] | None,
) -> SubsetProblem:
    """Scale and triangularise a factor, and find out whether any column is near to being aliased.

    The arguments are those of `best_subsets`.
    """
    values = np.array(factor, dtype=np.float64).T
    lengths = gram_schmidt.length(values, values.shape[1])
    noise = np.maximum(aliasing.column_noise(lengths), 0.0 if noise is None else noise)
    scale = np.where(lengths > 0, lengths, 1.0)
    values, noise = gram_schmidt.triangle(values / scale[:, None]), noise / scale

    own_columns = tuple([int(column) for column in term] for term in columns)
    used = [column for term in own_columns for column in term] + [-1]
    independent = False
    if not recode and len(used) <= values.shape[1]:
        lower = gram_schmidt.triangle(values[used])
        if (inverse := gram_schmidt.inverse_of(lower)) is not None:
            # In a combination c of the vectors, |c[i]| is at most its length times the root of i's inflation.
            inflation = np.vecdot(inverse.T, inverse.T)
            independent = bool(noise[used] @ np.sqrt(inflation) < _NEGLIGIBLE)
    values = np.ascontiguousarray(values)
    values[-1] *= scale[-1]
    noise[-1] *= scale[-1]
    is_linked = np.zeros(len(columns), dtype=bool)
    if recode:
        is_linked[slice(None) if linked is None else list(linked)] = True
    needs = _closure(requires or (), len(columns))
    return SubsetProblem(values, noise, own_columns, needs, recode, is_linked, independent)


def _closure(requires: Sequence[Collection[int]], count: int) -> Flags:
    """Return the square of flags that says which terms require which, directly or through others."""
    needs = np.zeros((count, count), dtype=bool)
    for term, required in enumerate(requires):
        if required:
            needs[term, list(required)] = True
    for middle in np.flatnonzero(needs.any(axis=0) & needs.any(axis=1)):  # This is Warshall's algorithm.
        needs[needs[:, middle]] |= needs[middle]
    if needs.diagonal().any():
        raise ValueError("terms require each other in a circle")
    return needs

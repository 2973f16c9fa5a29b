"""The candidates of one search, and the one fit of a subset that every answer comes from."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mlrlang.stats.subsets import span
from mlrlang.stats.subsets.span import Flags, Floats

Recode = Callable[[tuple[int, ...]], Sequence[int]]

_NOISE = 1e-13
"""The least rounding error that a column is taken to carry, as a share of its length."""
_NEGLIGIBLE = 1e-6
"""Noise that moves no residual by more than this share of it need not be tracked."""
_EXACT = 1e-5
"""Huge coefficients bring huge noise, but a residual over this share of the response is never called zero."""


@dataclass(frozen=True)
class Subset:
    terms: tuple[int, ...]
    sse: float
    rank: int


@dataclass(frozen=True)
class Problem:
    values: Floats
    """A row for each column of the factor, scaled to length 1, and last the response, not scaled."""
    noise: Floats
    columns: tuple[list[int], ...]
    requires: Flags
    """requires[a, b] says that term a is never in without term b, directly or through others."""
    recode: Recode | None
    linked: Flags
    """The terms whose columns `recode` decides."""
    independent: bool
    """No column, nor the response, is anywhere near aliased in any subset, so noise need not be tracked."""

    @property
    def rows(self) -> int:
        return self.values.shape[1]

    @property
    def rank_is_size(self) -> bool:
        return self.independent and all(len(columns) == 1 for columns in self.columns)

    def columns_of(self, terms: Iterable[int]) -> list[int]:
        return [column for term in terms for column in self.columns[term]]

    def vectors(self, columns: Sequence[int]) -> Floats:
        """These columns and then the response, in the form that `span` works on."""
        chosen = [*columns, -1]
        values = self.values.take(chosen, axis=0)
        return values if self.independent else np.hstack([values, np.diag(self.noise[chosen])])

    def fit(self, terms: tuple[int, ...]) -> Subset:
        """The answer depends on the subset alone, so it is the same whichever way the search came to it."""
        vectors = self.vectors(self.recode(terms) if self.recode else self.columns_of(terms))
        if self.independent:
            rank = len(vectors) - 1
            return Subset(terms, float(np.linalg.qr(vectors.T, mode="raw")[0][rank, rank]) ** 2, rank)
        basis = span.orthonormal_basis(vectors[:-1], self.rows)
        residual = span.residuals(vectors[-1], basis, self.rows)
        norm = float(span.length(residual, self.rows))
        exact = norm <= min(span.noise_in(residual, self.rows), _EXACT * span.length(vectors[-1], self.rows))
        return Subset(terms, 0.0 if exact else norm**2, len(basis))


def pose(
    factor: Floats,
    columns: Sequence[Sequence[int]],
    requires: Sequence[Collection[int]] | None,
    noise: Floats | None,
    recode: Recode | None,
    linked: Collection[int] | None,
) -> Problem:
    values = np.array(factor, dtype=np.float64).T
    lengths = span.length(values, values.shape[1])
    noise = np.maximum(_NOISE * lengths, 0.0 if noise is None else noise)
    scale = np.where(lengths > 0, lengths, 1.0)
    values, noise = span.triangle(values / scale[:, None]), noise / scale

    own_columns = tuple([int(column) for column in term] for term in columns)
    used = [column for term in own_columns for column in term] + [-1]
    independent = not recode and _far_from_aliased(values[used], noise[used])
    values = np.ascontiguousarray(values)
    values[-1] *= scale[-1]
    noise[-1] *= scale[-1]
    is_linked = np.zeros(len(columns), dtype=bool)
    is_linked[slice(None) if linked is None else list(linked)] = recode is not None
    needs = _closure(requires or (), len(columns))
    return Problem(values, noise, own_columns, needs, recode, is_linked, independent)


def _far_from_aliased(values: Floats, noise: Floats) -> bool:
    """In any combination c of the vectors, |c[i]| is at most its length times the root of i's inflation."""
    inverse = span.inverse_of(span.triangle(values))
    return inverse is not None and bool(noise @ np.linalg.norm(inverse, axis=0) < _NEGLIGIBLE)


def _closure(requires: Sequence[Collection[int]], count: int) -> Flags:
    needs = np.zeros((count, count), dtype=bool)
    for term, required in enumerate(requires):
        if required:
            needs[term, list(required)] = True
    for middle in np.flatnonzero(needs.any(axis=0) & needs.any(axis=1)):
        needs[needs[:, middle]] |= needs[middle]
    if needs.diagonal().any():
        raise ValueError("terms require each other in a circle")
    return needs

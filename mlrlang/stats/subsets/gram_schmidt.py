"""This module does Gram-Schmidt on vectors that carry their own rounding error.

A vector here is a row of an array. Its first `rows` entries are its values. The rest say how much of each
original column it is made of, times that column's noise. Row operations keep that account for free, so the
test for aliasing is always at hand: is the vector no longer than the noise that went into it?
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from mlrlang.stats import aliasing

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.intp]


def length(vectors: Floats, rows: int) -> Floats:
    """Return the Euclidean length of each vector's values."""
    values = vectors[..., :rows]
    return np.sqrt(np.vecdot(values, values))


def noise_in(vectors: Floats, rows: int) -> Floats:
    """Return a bound on the rounding error in each vector."""
    return np.abs(vectors[..., rows:]).sum(axis=-1)


def real_length(vectors: Floats, rows: int) -> Floats:
    """Return the length of each vector, or 0 where that is all rounding error and the vector is aliased."""
    lengths = length(vectors, rows)
    return np.where(aliasing.is_aliased(lengths, noise_in(vectors, rows)), 0.0, lengths)


def least_sse(lengths: Floats, responses: Floats, rows: int) -> Floats:
    """Return a lower bound on each SSE, from the length of its residual less the rounding error in that."""
    return np.maximum(lengths - noise_in(responses, rows), 0.0) ** 2


def residuals(vectors: Floats, basis: Floats, rows: int) -> Floats:
    """Return what an orthonormal basis leaves of the vectors. A second pass removes the first's error."""
    for _ in range(2 if len(basis) else 0):
        vectors = vectors - (vectors[..., :rows] @ basis[:, :rows].T) @ basis
    return vectors


def orthonormal_basis(vectors: Floats, rows: int) -> Floats:
    """Orthonormalise the vectors in order, passing over the aliased ones."""
    basis = np.empty_like(vectors)
    rank = 0
    for vector in vectors:
        residual = residuals(vector, basis[:rank], rows)
        if norm := real_length(residual, rows):
            basis[rank] = residual / norm
            rank += 1
    return basis[:rank]


def triangle(values: Floats) -> Floats:
    """Rotate vectors, or stacks of them, so that the first k lie in the first k coordinates."""
    if values.ndim == 2 and not np.triu(values, 1).any():  # With thousands of columns this saves seconds.
        return values[:, : len(values)]
    return np.swapaxes(np.linalg.qr(values.mT, mode="r"), -1, -2)


def inverse_of(lower: Floats) -> Floats | None:
    """Invert a lower triangle, unless it is not square or too near to singular for that to mean anything."""
    is_square = lower.shape[0] == lower.shape[1]
    if not is_square or not (np.abs(lower.diagonal()) > 1e-15 * np.abs(lower).max(1)).all():
        return None
    # Solving with the upper triangle involves no row exchanges, so it is plain back-substitution.
    inverse = np.asarray(np.linalg.inv(lower.T).T, dtype=np.float64)
    return inverse if np.abs(inverse).max() < 1e100 else None

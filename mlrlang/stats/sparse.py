"""This module writes design matrices and covariances as SciPy's sparse arrays.

With two large factors the inverse of X'WX is dense and huge, while X'WX and the meat of a sandwich stay
sparse. A covariance can be rebuilt from those.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mlrlang.stats import sandwich, triangular
from mlrlang.stats.covariance import Covariance
from mlrlang.stats.matrix import Matrix

Sparse = Any
"""This stands for a two-dimensional array of `scipy.sparse`."""


def as_sparse(matrix: Matrix) -> Sparse:
    """Write a block of X as compressed (rows, columns), without ever spreading a factor into dummies."""
    places, rows = np.nonzero(matrix.dense)
    entries = [(matrix.dense[places, rows], rows, matrix.at[places])]
    for group in matrix.groups:
        rows = np.flatnonzero(group.codes < len(group.at))
        values = np.ones(len(rows)) if group.values is None else group.values[rows]
        entries.append((values, rows, group.at[group.codes[rows]]))
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    indices = rows.astype(np.int32), columns.astype(np.int32)  # Many solvers take no wider indices.
    return sparse.csr_array((values, indices), (len(matrix), matrix.width))


def bread_from(gram: Sparse, shift: np.ndarray, kept: np.ndarray, absorbed: np.ndarray) -> Covariance:
    """Invert X'WX over the `kept` columns. Among those `absorbed`, a mask like it, it must be diagonal."""
    inner, outer = np.flatnonzero(kept & ~absorbed), np.flatnonzero(absorbed)
    diagonal = np.zeros(len(kept))
    diagonal[outer] = 1 / gram.diagonal()[outer]
    border = gram[outer][:, inner]
    slopes = sparse.diags_array(diagonal[outer]) @ border
    remaining = (gram[inner][:, inner] - border.T @ slopes).toarray()
    factor = np.zeros((len(kept), len(inner)))
    factor[inner] = triangular.invert(np.linalg.cholesky(remaining).T)
    factor[outer] = -slopes @ factor[inner]
    return Covariance(shift, factor, diagonal=diagonal if len(outer) else None)


def heteroskedastic(bread: Covariance, meat: Sparse) -> Covariance:
    """Return the sandwich whose `meat` is the sum of the outer products of single rows' scores."""
    rotated = meat @ bread.factor
    covariance = replace(bread, middle=bread.factor.T @ rotated)
    if bread.diagonal is None:
        return covariance
    diagonal = bread.diagonal**2 * meat.diagonal()
    return replace(covariance, diagonal=diagonal, border=bread.diagonal[:, None] * rotated)


def clustered(bread: Covariance, scores: Sequence[Sparse], factors: Sequence[float], lags: int) -> Covariance:
    """Return what `sandwich.clustered` does, from each clustering's summed scores as (clusters, columns)."""
    scales = np.zeros(len(bread.shift)) if bread.diagonal is None else bread.diagonal
    totals = []
    for own in scores:
        absorbed = sparse.coo_array(own @ sparse.diags_array(scales))
        links = np.column_stack([absorbed.col, absorbed.row, absorbed.data])
        totals.append(sandwich.ClusterSums(np.arange(own.shape[0]), (own @ bread.factor).T, links))
    return sandwich.clustered(bread, totals, factors, lags)

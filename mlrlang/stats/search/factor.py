"""This module factorises cross-products as M'M, by Cholesky if that is safe and else by QR of the rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlrlang.stats import aliasing, triangular
from mlrlang.stats.crossproducts import CrossProducts
from mlrlang.stats.matrix import Scan
from mlrlang.stats.solve import System


@dataclass(frozen=True, eq=False)
class GramFactor:
    """A `GramFactor` is an M whose M'M is the inner columns' cross-products, less any absorbed ones' part."""

    matrix: np.ndarray
    noise: np.ndarray
    """This is the rounding error that each column may carry, as in `aliasing`."""
    absorbed_rank: int
    slopes: np.ndarray | None
    """These are the (inner, outer) coefficients of the inner columns on the absorbed ones."""
    null: np.ndarray | None
    """This has a null vector for each aliased column. It is None if the factor came from the rows."""
    aliased: np.ndarray
    """These are the columns that the null vectors belong to."""


def factorise(
    gram: CrossProducts,
    scan: Scan,
    epsilon: np.ndarray | None,
    whole: GramFactor | None = None,
    by_rows: Callable[[], np.ndarray] | None = None,
) -> GramFactor:
    """Factorise cross-products, returning to the rows by `scan` if they are ill-conditioned.

    `epsilon` is as for `solve`. `whole` is the factor of rows that include these, and `by_rows` a quicker
    way to their QR factor.
    """
    norms = gram.norms()
    wanted = np.zeros(len(gram.shift), bool)
    wanted[gram.inner], wanted[gram.outer] = norms > 0, gram.diagonal > 0
    wanted[-1] = True
    system = System(gram, scan, wanted[:-1], epsilon)
    places = np.flatnonzero(wanted[gram.inner])

    def widened(rows: np.ndarray) -> np.ndarray:
        """Put back, as zeros, the empty columns that the system leaves out."""
        wide = np.zeros((len(rows), len(norms)))
        wide[:, places] = rows
        return wide

    null, aliased = None, np.empty(0, np.intp)
    # If all the rows were too ill-conditioned for cross-products, some of them will be too.
    hopeless = gram.n <= len(places) or (whole is not None and whole.null is None)
    if not hopeless and (found := _cholesky(system, places, whole)):
        matrix, null, aliased = widened(found[0]), widened(found[1]), found[2]
    else:
        matrix = by_rows() if by_rows and not len(gram.outer) else widened(system.factor_rows())
        matrix = matrix[matrix.any(axis=1)]
    slopes = widened(system.slopes.T).T if len(gram.outer) else None
    absorbed_rank = int(np.count_nonzero(gram.diagonal))
    noise = widened(system.noise[None])[0]
    return GramFactor(matrix, noise, absorbed_rank, slopes, null, aliased)


def _cholesky(
    system: System, places: np.ndarray, whole: GramFactor | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Return the factor, null vectors and aliased columns of a system, or None if it is ill-conditioned.

    `places` are the system's columns among the inner ones. Cross-products can only suspect that a column is
    aliased, so the rows must confirm it. It is then rebuilt in the factor as an exact combination of others.
    """
    lengths = np.sqrt(system.gram.cross.diagonal()[places])
    triangle = triangular.from_cross_products(system.cross, lengths, system.noise)
    inflation = np.einsum("ij,ij->i", triangle.inverse, triangle.inverse) * lengths**2
    if not triangle.kept[-1] or inflation.max() > aliasing.MAX_INFLATION:
        return None
    kept, aliased, null = np.flatnonzero(triangle.kept), places[triangle.passed], triangle.null
    if not len(aliased):
        return np.linalg.cholesky(system.cross).T, null, aliased

    if whole and whole.null is not None and np.isin(aliased, whole.aliased).all():
        # What vanishes on all the rows vanishes on some of them, so no pass need confirm it.
        null = whole.null[np.isin(whole.aliased, aliased)][:, places]
    else:
        confirmed = system.factorise()
        if (confirmed.kept[system.columns[:-1]] != triangle.kept[:-1]).any():
            return None
        null[:, :-1] = confirmed.null[:, system.columns[:-1]]
    upper = np.linalg.cholesky(system.cross[kept[:, None], kept]).T
    matrix = np.empty((len(kept), len(places)))
    matrix[:, kept], matrix[:, triangle.passed] = upper, -upper @ null[:, kept].T
    if system.gram.shift.any() and triangle.kept[0]:
        # Null vectors from `whole` are about its means, not these rows'. That spoils the intercept's row.
        matrix[0] = system.cross[0] / upper[0, 0]
    return matrix, null, aliased

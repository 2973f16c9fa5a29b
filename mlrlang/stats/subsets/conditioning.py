"""This module decides whether a branch can be searched on cross-products, and which terms prevent it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlrlang.stats.subsets import gram_schmidt
from mlrlang.stats.subsets.branch import Branch
from mlrlang.stats.subsets.gram_schmidt import Floats
from mlrlang.stats.subsets.incumbents import SLACK

_ROUNDING = 8 * np.finfo(np.float64).eps
"""Each column adds at most this relative error to the cross-products and their inverse."""
_TOLERABLE = 1e-5
"""If the error in an SSE passed this share of the least SSE, too many subsets would need a fresh fit."""


@dataclass(frozen=True, eq=False)
class BranchCrossProducts:
    """A `BranchCrossProducts` holds the free columns' cross-products, given the fixed terms."""

    gram: Floats
    inverse: Floats
    cross: Floats
    """These are the cross-products with the response."""
    coefficients: Floats
    fixed_sse: float
    full_sse: float
    error: float
    """This bounds the rounding error in any SSE that is worked out from these."""


def branch_cross_products(branch: Branch) -> BranchCrossProducts | None:
    """Form a branch's cross-products from its vectors' triangle, unless they would lose too many digits."""
    lower = branch.triangle
    inverse = gram_schmidt.inverse_of(lower)
    if inverse is None:
        return None
    # A combination of length 1 has at most sqrt(inflation[i]) of vector i. So this sum bounds its noise, and
    # if that is well under 1, nothing is aliased in any subset, nor is any fit exact.
    inflation = np.vecdot(inverse.T, inverse.T)
    if np.sqrt(inflation) @ gram_schmidt.noise_in(branch.vectors, branch.problem.rows) > 0.5:
        return None
    # `root` is the inverse of the columns' own triangle, so root' root is that of their cross-products.
    columns, response, root = lower[:-1], lower[-1], inverse[:-1, :-1]
    fixed_sse, full_sse = float(response @ response), float(response[-1] ** 2)
    # An error of eps in the matrices moves an SSE by eps times the squared length of the coefficients.
    error = _ROUNDING * len(lower) * float(np.vecdot(root, root).sum()) * fixed_sse
    if error > _TOLERABLE * full_sse:
        return None
    columns, root = _rotated(branch, columns, root)
    return BranchCrossProducts(
        gram=columns @ columns.T,
        inverse=root.T @ root,
        cross=columns @ response,
        coefficients=response[:-1] @ root,
        fixed_sse=fixed_sse,
        full_sse=full_sse,
        error=error + SLACK * full_sse,
    )


def _rotated(branch: Branch, columns: Floats, root: Floats) -> tuple[Floats, Floats]:
    """Turn each term's basis until its block of the inverse is diagonal.

    A factor's few collinear directions then stand apart, and the relaxation's diagonal is large on the rest.
    """
    columns, root = columns.copy(), root.copy()
    for place in np.flatnonzero(branch.widths > 1):
        own = branch.owners == place
        turn = np.linalg.eigh(root[:, own].T @ root[:, own]).eigenvectors
        columns[own], root[:, own] = turn.T @ columns[own], root[:, own] @ turn
    return columns, root


def near_dependencies(branch: Branch) -> tuple[int, Floats]:
    """Count the near dependencies among the vectors and the response, and measure each term's part in them.

    A column's part is the share of it that lies along the principal axes that have almost no variance.
    """
    lower = branch.triangle
    unit = lower / np.linalg.norm(lower, axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(unit.T @ unit)
    # The most nearly dependent direction always counts, so that there is a term to split on.
    sound = np.flatnonzero(variances > _ROUNDING * len(lower) / _TOLERABLE)[::-1][: len(lower) - 1]
    # A column's squared loadings on all the axes sum to 1, so take away those on the sound ones.
    weak = 1 - (unit[:-1] @ axes[:, sound]) ** 2 @ (1 / variances[sound])
    return len(lower) - len(sound), np.bincount(branch.owners, weak, len(branch.free)).astype(float)

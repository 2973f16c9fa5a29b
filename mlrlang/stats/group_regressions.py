"""This module solves least squares within each of many groups at once, by stacks of Householder factors."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from mlrlang.stats import triangular
from mlrlang.stats.descriptive.grouped import by_group
from mlrlang.stats.solve import is_exact

_SUSPECT = 1e-7
"""A group in which a column has less than this share of its length left may have an aliased one."""

GroupedRows = tuple[np.ndarray, np.ndarray]
"""This holds the group of each row, and the rows as (rows, columns)."""


def factors(codes: np.ndarray, rows: np.ndarray, n_groups: int) -> np.ndarray:
    """Return the triangular factor of each group's rows, as (groups, columns, columns)."""
    width, order, counts = rows.shape[1], by_group(codes), np.bincount(codes, minlength=n_groups)
    starts, found = counts.cumsum() - counts, np.zeros((n_groups, width, width))
    # Groups of about one size are padded with zeros to the same height, and factorised in one call.
    classes = np.ceil(4 * np.log2(np.maximum(counts, width)))
    for size in np.unique(classes[counts > 0]):
        groups = np.flatnonzero((classes == size) & (counts > 0))
        places = np.arange(max(counts[groups].max(), width))
        padded = rows.take(order.take(starts[groups, None] + places, mode="clip"), axis=0)
        padded[places >= counts[groups, None]] = 0
        found[groups] = np.linalg.qr(padded, mode="r")
    return found


def condensed(codes: np.ndarray, rows: np.ndarray) -> GroupedRows:
    """Replace the rows of each long group by its triangular factor, which has the same cross-products."""
    width = rows.shape[1]
    is_long = np.bincount(codes) > 4 * width
    groups, long = np.flatnonzero(is_long), is_long[codes]
    if not len(groups):
        return codes, rows
    renumbered = np.cumsum(is_long) - 1
    chosen = slice(None) if long.all() else long
    upper = factors(renumbered[codes[chosen]], rows[chosen], len(groups))
    all_codes = np.append(np.repeat(groups, width), codes[~long])
    return all_codes, np.vstack([upper.reshape(-1, width), rows[~long]])


def merged_factors(blocks: Iterable[GroupedRows], n_groups: int) -> np.ndarray:
    """Return the factor of each group's rows in all the blocks, in memory that grows only with the groups."""
    parts: list[GroupedRows] = []
    for block in blocks:
        parts.append(block)
        if sum(len(codes) for codes, _ in parts) > 32 * n_groups * block[1].shape[1]:
            parts = [condensed(*map(np.concatenate, zip(*parts, strict=True)))]
    codes, rows = map(np.concatenate, zip(*parts, strict=True))
    return factors(codes, rows, n_groups)


@dataclass(frozen=True, eq=False)
class GroupSolutions:
    """`GroupSolutions` holds each group's regression of y on X. The first axis of each field is the group."""

    coefficients: np.ndarray
    kept: np.ndarray
    roots: np.ndarray
    """This is F, with F F' = (X'WX)^-1 over the kept columns, padded with zeros to a square."""
    null: np.ndarray | None
    """Row j is the null vector that aliases column j, or zero if that is kept. It is None if all are kept."""
    sse: np.ndarray

    @classmethod
    def of(cls, upper: np.ndarray) -> GroupSolutions:
        """Solve each group's regression from its triangular factor of [X y]."""
        count, width = len(upper), upper.shape[1] - 1
        norms = np.linalg.norm(upper, axis=1)
        doubtful = (np.abs(upper.diagonal(axis1=1, axis2=2)) <= _SUSPECT * norms)[:, :-1].any(axis=1)
        roots, rotated = np.zeros((count, width, width)), upper[:, :-1, -1].copy()
        roots[~doubtful] = np.linalg.inv(upper[~doubtful, :-1, :-1])
        kept, null = np.ones((count, width), bool), np.zeros(roots.shape) if doubtful.any() else None
        for group in np.flatnonzero(doubtful):
            triangle, along = triangular.from_factor(upper[group])
            kept[group], rotated[group, : len(along)] = triangle.kept, along
            roots[group, :, : len(along)] = triangle.inverse
            assert null is not None
            null[group, ~triangle.kept] = triangle.null
        coefficients = np.einsum("gij,gj->gi", roots, rotated)
        residuals = upper[:, :, -1] - np.einsum("gij,gj->gi", upper[:, :, :-1], coefficients)
        sse = np.einsum("gi,gi->g", residuals, residuals)
        return cls(coefficients, kept, roots, null, np.where(is_exact(sse, coefficients, norms), 0, sse))


def transformed(squares: np.ndarray, codes: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Multiply each row of the (m, rows) `columns` by its group's matrix in the (groups, m, m) `squares`."""
    found = np.empty(columns.shape)
    for at, column in enumerate(found):
        column[:] = np.einsum("nm,mn->n", squares[:, :, at].take(codes, axis=0), columns)
    return found


@dataclass(frozen=True, eq=False)
class GroupFits:
    """`GroupFits` holds the fit of every group.

    Each field has the groups on its first axis, and after them one entry for a group that is unknown.
    """

    coefficients: np.ndarray
    kept: np.ndarray
    roots: np.ndarray
    """These first three fields are those of `GroupSolutions`."""
    null: np.ndarray | None
    """Each column is zero, or a null vector `in_rounding_units`. It is None if no group has one."""
    middles: np.ndarray | None
    """This is M, where the covariance is F M F'. It is None for classical errors."""
    dispersion: np.ndarray
    df: np.ndarray
    r2: np.ndarray

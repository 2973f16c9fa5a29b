"""This module tests every move of a least-squares model under a sandwich covariance, in one pass.

By the Frisch-Waugh-Lovell theorem, a term's estimates and their sandwich depend only on the residuals and on
the part of the term that the other terms leave. `UpdatedQR` has an orthonormal basis of that part for every
term, in which the bread is the identity. So only the meat needs the rows, and no candidate is fitted.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from mlrlang.parallel import Answer, added
from mlrlang.stats import sandwich
from mlrlang.stats.search.qr_update import UpdatedQR


class CandidateBlock(NamedTuple):
    """A `CandidateBlock` is a block of the fitted rows."""

    columns: np.ndarray
    """This is [X y] as (columns, rows), times the roots of the weights."""
    clusters: Sequence[np.ndarray]
    """These number each row's cluster, in each way of clustering."""


class WeightedScan(Protocol):
    """A `WeightedScan` is a pass over the fitted rows."""

    def __call__(self, task: Callable[[CandidateBlock], Answer], /) -> Iterator[Answer]:
        """Yield the task's answer for each block."""


class PartialledTerms:
    """`PartialledTerms` are some terms of like width that may move, each less what the others explain.

    `columns` has a row for each term, padded with -1. A term is tested in the larger model of its move.
    """

    def __init__(self, qr: UpdatedQR, columns: np.ndarray, adds: bool) -> None:
        bases = qr.term_bases(columns, adds)
        self.df, self.is_real, self._adds = bases.df, bases.is_real, adds
        self.effects = qr.rows_for(adds)[:, -1] @ bases.vectors
        """These are each term's estimates, in its orthonormal basis."""
        self.sse = qr.term_squares(bases, adds)[1]
        """This is the SSE after each term's move."""
        self.rank = qr.rank + self.df if adds else np.full(len(columns), qr.rank)
        """This is the rank of each larger model."""
        # An entering term's basis is its columns' residuals on the model, orthonormalised by `_to_basis`. A
        # leaving term's lies within the model. `_on_model` is in the coordinates of the model's own basis.
        if adds:
            self._columns = columns[self.is_real]
            self._on_model = qr.fitted_part()[:, self._columns].T
            self._to_basis = np.linalg.inv(bases.triangles).mT
        else:
            self._on_model = bases.vectors.mT[self.is_real]

    def scores(
        self, columns: np.ndarray, model: _ModelRows, discount: sandwich.Discount | None, n: int
    ) -> np.ndarray:
        """Return the (terms, width, rows) scores of a block. A `discount` is that of HC2 or HC3."""
        basis = np.zeros((*self.is_real.shape, columns.shape[1]))
        residuals, leverage = model.residuals, model.leverage
        if self._adds:
            basis[self.is_real] = columns[self._columns] - self._on_model @ model.basis
            basis = self._to_basis @ basis
            residuals = residuals - (self.effects[:, None] @ basis)[:, 0]
            leverage = leverage + np.einsum("twn,twn->tn", basis, basis)
        else:
            basis[self.is_real] = self._on_model @ model.basis
        if discount:
            residuals = sandwich.inflated(residuals, leverage, self.rank[:, None] / n, discount)
        basis *= residuals[..., None, :]
        return basis


class _ModelRows(NamedTuple):
    """`_ModelRows` hold the present model's orthonormal basis, residuals and leverages on a block of rows."""

    basis: np.ndarray
    residuals: np.ndarray
    leverage: np.ndarray


class Meats:
    """`Meats` sums the meat of each term's sandwich, for the model of `qr` on the `n` rows of `scan`."""

    def __init__(self, qr: UpdatedQR, groups: Sequence[PartialledTerms], scan: WeightedScan, n: int) -> None:
        self._groups, self._scan = groups, scan
        counted, weights, effects = np.flatnonzero(qr.counted), qr.model_basis(), qr.fitted_part()[:, -1]

        def scores(rows: CandidateBlock, discount: sandwich.Discount | None) -> Iterator[np.ndarray]:
            basis = weights @ rows.columns[counted]
            model = _ModelRows(basis, rows.columns[-1] - effects @ basis, np.einsum("kn,kn->n", basis, basis))
            return (group.scores(rows.columns, model, discount, n) for group in groups)

        self._scores = scores

    def independent(self, discount: sandwich.Discount | None) -> Sequence[np.ndarray]:
        """Return each group's (terms, width, width) meats for independent rows."""
        scores = self._scores
        return added(self._scan(lambda rows: [own @ own.mT for own in scores(rows, discount)]))

    def clustered(self) -> tuple[list[np.ndarray], list[int]]:
        """Return each group's (terms, clusterings, width, width) meats, and the numbers of clusters."""
        scores, masks = self._scores, [group.is_real for group in self._groups]

        def task(rows: CandidateBlock) -> list[sandwich.ClusterSums]:
            real = np.vstack([own[mask] for own, mask in zip(scores(rows, None), masks, strict=True)])
            return [sandwich.summed(real, np.ones(real.shape[1]), clusters) for clusters in rows.clusters]

        meats: list[list[np.ndarray]] = [[] for _ in masks]
        ends = np.cumsum([mask.sum() for mask in masks])[:-1]
        totals = sandwich.gathered(self._scan(task))
        for total in totals:
            for own, mask, real in zip(meats, masks, np.split(total.sums, ends), strict=True):
                sums = np.zeros((*mask.shape, len(total.clusters)))
                sums[mask] = real
                own.append(sums @ sums.mT)
        return [np.stack(own, axis=1) for own in meats], [len(total.clusters) for total in totals]

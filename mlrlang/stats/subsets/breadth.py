"""The safe search: many subsets at a time in NumPy, by orthogonal steps only.

The terms are decided in one order, so all the subsets at a level have arrays of one shape and a level costs a
few NumPy calls. No cross-products are formed, so it takes any conditioning, aliasing or number of rows.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mlrlang.stats.subsets import span
from mlrlang.stats.subsets.branch import Branch
from mlrlang.stats.subsets.leaders import Leaders
from mlrlang.stats.subsets.span import Flags, Floats, Integers
from mlrlang.stats.subsets.watch import Watch

_BATCH_CELLS = 1 << 18


class _Batch(NamedTuple):
    """Subsets that have decided on the same terms."""

    members: Flags
    ranks: Integers
    vectors: Floats
    """For each subset, what it leaves of the undecided terms and of the response."""
    rows: int

    def take(self, which: Flags | slice) -> _Batch:
        return _Batch(self.members[which], self.ranks[which], self.vectors[which], self.rows)


def search(branch: Branch, leaders: Leaders, watch: Watch) -> None:
    places = _forward_path(branch, leaders, watch)
    terms, widths = branch.free[places], branch.widths[places]
    order = np.argsort(np.argsort(places)[branch.owners], kind="stable")
    vectors = branch.vectors[np.append(order, -1)]
    pending = [(0, _Batch(branch.fixed[None], np.array([branch.rank]), vectors[None], branch.problem.rows))]
    while pending:
        level, batch = pending.pop()
        watch.tick(len(batch.ranks))
        term, width = terms[level], widths[level]
        allowed = ~(~batch.members @ branch.problem.requires[term])
        grown = _adding(batch if allowed.all() else batch.take(allowed), term, width)
        _offer(grown, leaders)
        if level + 1 < len(terms):
            batch, bounds = _bounded(grown, batch._replace(vectors=batch.vectors[:, width:]), leaders.largest)
            batch = batch.take(leaders.worth_growing(batch.members, bounds, batch.ranks, terms[level + 1 :]))
            # Going deep with a part at a time keeps memory flat.
            step = max(1, _BATCH_CELLS // (batch.vectors.shape[1] * batch.vectors.shape[2]))
            starts = reversed(range(0, len(batch.ranks), step))
            pending += [(level + 1, batch.take(slice(start, start + step))) for start in starts]


def _forward_path(branch: Branch, leaders: Leaders, watch: Watch) -> Integers:
    """The free terms' places in the order of a forward selection, whose subsets set the first limits.

    Strong terms come first because leaving one out then cuts off a large part of the search.
    """
    rows, count = branch.problem.rows, len(branch.free)
    requires = branch.requires
    batch = _Batch(branch.fixed[None], np.array([branch.rank]), branch.vectors[None], rows)
    owners, waiting = branch.owners, np.ones(count, dtype=bool)
    places, path = [], []
    for _ in range(count):
        watch.tick()
        vectors = batch.vectors[0]
        lengths = span.length(vectors, rows)
        real = lengths > span.noise_in(vectors, rows)
        # Summing over a term's columns is only a guide to its gain, which is all that an order needs.
        cosines = (vectors[:-1, :rows] @ vectors[-1, :rows]) / np.where(real, lengths, np.inf)[:-1]
        gains = np.bincount(owners, cosines**2 * real[-1], minlength=count)
        place = int(np.where(waiting & ~(requires @ waiting), gains, -1.0).argmax())
        order = np.argsort(owners != place, kind="stable")
        batch = batch._replace(vectors=batch.vectors[:, np.append(order, -1)])
        batch = _adding(batch, branch.free[place], branch.widths[place])
        owners, waiting[place] = owners[owners != place], False
        places.append(place)
        path.append(batch._replace(vectors=batch.vectors[:, -1:].copy()))
    _offer(_joined(path), leaders)
    return np.array(places)


def _adding(batch: _Batch, term: int, width: int) -> _Batch:
    """Each subset with the term whose vectors come first, by modified Gram-Schmidt."""
    members, ranks, vectors, rows = batch
    for _ in range(width):
        pivot, vectors = vectors[:, :1], vectors[:, 1:]
        lengths = span.length(pivot, rows)
        real = lengths > span.noise_in(pivot, rows)
        slopes = np.vecdot(vectors[..., :rows], pivot[..., :rows]) / np.where(real, lengths**2, np.inf)
        vectors = vectors - slopes[..., None] * pivot
        ranks = ranks + real[:, 0]
    members = members.copy()
    members[:, term] = True
    return _Batch(members, ranks, vectors, rows)


def _bounded(grown: _Batch, passed: _Batch, largest: int) -> tuple[_Batch, Floats]:
    """The subsets that can still grow, and the SSE of each with every undecided term added."""
    batch = _joined([grown.take(grown.members.sum(axis=1) < largest), passed])
    count = batch.vectors.shape[1]
    if batch.rows < count:
        return batch, np.zeros(len(batch.ranks))
    # An aliased vector takes up a direction here that it does not span, which only lowers the bound.
    values, noise = span.triangle(batch.vectors[..., : batch.rows]), batch.vectors[..., batch.rows :]
    batch = batch._replace(vectors=np.concatenate([values, noise], axis=2), rows=count)
    return batch, span.least_sse(np.abs(values[:, -1, -1]), batch.vectors[:, -1], count)


def _offer(batch: _Batch, leaders: Leaders) -> None:
    responses = batch.vectors[:, -1]
    sse = span.least_sse(span.length(responses, batch.rows), responses, batch.rows)
    leaders.offer(batch.members, sse, batch.ranks)


def _joined(batches: list[_Batch]) -> _Batch:
    members, ranks, vectors, rows = zip(*batches, strict=True)
    return _Batch(np.concatenate(members), np.concatenate(ranks), np.concatenate(vectors), rows[0])

"""This module searches a branch breadth first, many subsets at a time in NumPy, by orthogonal steps only.

The terms are decided in one order, so all the subsets at a level have arrays of one shape and a level costs a
few NumPy calls. No cross-products are formed, so it takes any conditioning, aliasing or number of rows.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mlrlang.stats.subsets import gram_schmidt
from mlrlang.stats.subsets.branch import Branch
from mlrlang.stats.subsets.gram_schmidt import Flags, Floats, Integers
from mlrlang.stats.subsets.incumbents import Incumbents
from mlrlang.stats.subsets.monitor import Monitor

_BATCH_CELLS = 1 << 18
"""A batch of subsets holds about so many numbers at most."""


class _Batch(NamedTuple):
    """A `_Batch` holds subsets that have all decided on the same terms."""

    members: Flags
    ranks: Integers
    vectors: Floats
    """For each subset, these are the residuals on it of the undecided terms and of the response."""
    rows: int

    def take(self, which: Flags | slice) -> _Batch:
        """Return some of the subsets."""
        return _Batch(self.members[which], self.ranks[which], self.vectors[which], self.rows)


def search(branch: Branch, incumbents: Incumbents, monitor: Monitor) -> None:
    """Search a whole branch, one term to a level, and offer the incumbents every subset that may be best."""
    places = forward_path(branch, incumbents, monitor)
    terms, widths = branch.free[places], branch.widths[places]
    order = np.argsort(np.argsort(places)[branch.owners], kind="stable")  # The vectors follow their terms.
    pending = [(0, _start(branch, branch.vectors[np.append(order, -1)]))]
    while pending:
        level, batch = pending.pop()
        monitor.tick(len(batch.ranks))
        last_step = batch.members.sum(axis=1) == incumbents.largest - 1
        if last_step.any():
            _try_each(batch.take(last_step), terms[level:], widths[level:], incumbents)
            batch = batch.take(~last_step)
        term, width = terms[level], widths[level]
        allowed = _allowed(batch, branch.problem.requires[term])
        grown = _adding(batch if allowed.all() else batch.take(allowed), term, width)
        _offer(grown, incumbents)
        if level + 1 < len(terms):
            batch, bounds = _bounded(_joined([grown, batch._replace(vectors=batch.vectors[:, width:])]))
            batch = batch.take(incumbents.may_improve(batch.members, bounds, batch.ranks, terms[level + 1 :]))
            # Going deep with a part at a time keeps memory flat.
            step = max(1, _BATCH_CELLS // (batch.vectors.shape[1] * batch.vectors.shape[2]))
            starts = reversed(range(0, len(batch.ranks), step))
            pending += [(level + 1, batch.take(slice(start, start + step))) for start in starts]


def try_sets(branch: Branch, sets: Integers, noise: Floats, incumbents: Incumbents) -> Floats:
    """Offer the subsets that add each row of `sets` to the fixed terms, and return their SSEs.

    A set lists places among free terms of one vector each. `noise` is that of each of the branch's vectors,
    which spares an account for every column of the problem.
    """
    rows, size, sse = branch.problem.rows, sets.shape[1], []
    step = max(1, _BATCH_CELLS // (size * rows))
    for start in range(0, len(sets), step):
        places = sets[start : start + step]
        chosen = np.column_stack([places, np.full(len(places), -1)])
        vectors = np.concatenate(
            [branch.vectors[chosen, :rows], noise[chosen, None] * np.eye(size + 1)], axis=2
        )
        members = np.tile(branch.fixed, (len(places), 1))
        np.put_along_axis(members, branch.free[places], True, axis=1)
        batch = _Batch(members, np.full(len(places), branch.rank), vectors, rows)
        # The whole set goes in as if it were one wide term. Its members are flagged already.
        sse.append(_offer(_adding(batch, branch.free[places[:, 0]], size), incumbents))
    return np.concatenate(sse)


def _start(branch: Branch, vectors: Floats) -> _Batch:
    return _Batch(branch.fixed[None], np.array([branch.rank]), vectors[None], branch.problem.rows)


def forward_path(branch: Branch, incumbents: Incumbents, monitor: Monitor) -> Integers:
    """Return the free terms' places in the order of a forward selection, and offer the subsets on its way.

    Strong terms come first because leaving one out then cuts off a large part of the search.
    """
    batch, owners, requires = _start(branch, branch.vectors), branch.owners, branch.requires
    waiting = np.ones(len(branch.free), dtype=bool)
    places, path, unmet = [], [], requires.sum(axis=1)
    for step in range(len(branch.free)):
        monitor.tick()
        growing = branch.size + step < incumbents.largest
        if growing:  # Past the largest size wanted, the last gains order the remaining terms.
            gains = np.bincount(owners, _column_gains(batch), minlength=len(waiting))
        place = int(np.where(waiting & (unmet == 0), gains, -1.0).argmax())
        places.append(place)
        waiting[place] = False
        unmet -= requires[:, place]
        if growing:
            order = np.append(np.argsort(owners != place, kind="stable"), -1)
            owners = owners[owners != place]
            batch = batch._replace(vectors=batch.vectors[:, order])
            batch = _adding(batch, branch.free[place], branch.widths[place])
            path.append(batch._replace(vectors=batch.vectors[:, -1:].copy()))
    _offer(_joined(path), incumbents)
    return np.array(places)


def _column_gains(batch: _Batch) -> Floats:
    """Return the fall in the first subset's SSE from each column alone. Their sums rank the terms."""
    vectors, rows = batch.vectors[0], batch.rows
    lengths = gram_schmidt.real_length(vectors, rows)
    if not lengths[-1]:  # The fit is already exact, and its residual is only rounding error.
        return np.zeros(len(vectors) - 1)
    return ((vectors[:-1, :rows] @ vectors[-1, :rows]) / np.where(lengths > 0, lengths, np.inf)[:-1]) ** 2


def _try_each(batch: _Batch, terms: Integers, widths: Integers, incumbents: Incumbents) -> None:
    """Finish subsets that have room for one more term. Only the response needs updating then."""
    starts = np.cumsum(widths) - widths
    allowed = _allowed(batch, incumbents.problem.requires[terms])
    for width in np.unique(widths):
        subsets, places = np.nonzero(allowed & (widths == width))
        chosen = np.column_stack([starts[places, None] + np.arange(width), np.full(len(places), -1)])
        vectors = batch.vectors[subsets[:, None], chosen]
        trials = _Batch(batch.members[subsets], batch.ranks[subsets], vectors, batch.rows)
        _offer(_adding(trials, terms[places], width), incumbents)


def _allowed(batch: _Batch, requires: Flags) -> Flags:
    """Say whether each subset holds all that a term requires, or that each of several does."""
    required = np.flatnonzero(np.atleast_2d(requires).any(axis=0))
    # A product of flags is true where any pair is: here, where some required term is absent.
    return ~(~batch.members[:, required] @ requires[..., required].T)


def _adding(batch: _Batch, term: int | Integers, width: int) -> _Batch:
    """Add to each subset the term whose vectors come first, by modified Gram-Schmidt."""
    members, ranks, vectors, rows = batch
    for _ in range(width):
        pivot, vectors = vectors[:, :1], vectors[:, 1:]
        lengths = gram_schmidt.real_length(pivot, rows)
        real = lengths > 0
        slopes = np.vecdot(vectors[..., :rows], pivot[..., :rows]) / np.where(real, lengths**2, np.inf)
        vectors = vectors - slopes[..., None] * pivot
        ranks = ranks + real[:, 0]
    members = members.copy()
    members[np.arange(len(members)), term] = True
    return _Batch(members, ranks, vectors, rows)


def _bounded(batch: _Batch) -> tuple[_Batch, Floats]:
    """Return the batch in as few rows as it needs, and each subset's SSE with every undecided term added."""
    count = batch.vectors.shape[1]
    if batch.rows < count:
        return batch, np.zeros(len(batch.ranks))
    # An aliased vector takes up a direction here that it does not span, which only lowers the bound.
    values, noise = gram_schmidt.triangle(batch.vectors[..., : batch.rows]), batch.vectors[..., batch.rows :]
    batch = batch._replace(vectors=np.concatenate([values, noise], axis=2), rows=count)
    return batch, gram_schmidt.least_sse(np.abs(values[:, -1, -1]), batch.vectors[:, -1], count)


def _offer(batch: _Batch, incumbents: Incumbents) -> Floats:
    """Offer the incumbents a batch's subsets as they stand, and return lower bounds on their SSEs."""
    responses = batch.vectors[:, -1]
    sse = gram_schmidt.least_sse(gram_schmidt.length(responses, batch.rows), responses, batch.rows)
    incumbents.offer(batch.members, sse, batch.ranks)
    return sse


def _joined(batches: list[_Batch]) -> _Batch:
    members, ranks, vectors, rows = zip(*batches, strict=True)
    return _Batch(np.concatenate(members), np.concatenate(ranks), np.concatenate(vectors), rows[0])

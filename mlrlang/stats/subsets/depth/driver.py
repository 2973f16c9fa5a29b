"""This module runs the compiled search in time slices.

Between them, Python hears Ctrl-C, fits the subsets that were logged, and hands waiting nodes to idle threads.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlrlang.parallel import CORES, ordered_map
from mlrlang.stats.subsets.branch import Branch
from mlrlang.stats.subsets.conditioning import BranchCrossProducts
from mlrlang.stats.subsets.depth.cutoffs import Cutoffs
from mlrlang.stats.subsets.depth.kernel import advance
from mlrlang.stats.subsets.depth.node import (
    COEFFICIENT,
    CROSS,
    DIAGONAL,
    EIGENVECTOR,
    TermLayout,
    TreeNode,
    WorkArrays,
    empty_stack,
)
from mlrlang.stats.subsets.incumbents import Incumbents
from mlrlang.stats.subsets.monitor import Monitor

_FIRST_EFFORT = 250_000
"""The first time slice covers only so many cells of nodes' matrices, so that other threads start soon."""
_MOST_EFFORT = 4_000_000
"""Each slice is twice as long as the last up to this effort, which takes some milliseconds."""
_LOG_ROWS = 4096
"""A time slice also ends once it has logged so many subsets."""
_MOST_STACK_CELLS = 1 << 25
"""Each thread has a stack of its own, so the largest problems get fewer threads."""


@dataclass
class _Worker:
    """A `_Worker` holds what one thread searches with.

    `level` is the top of its stack, or -1 if that is empty.
    """

    stack: TreeNode
    terms: TermLayout
    cutoffs: Cutoffs
    work: WorkArrays
    level: int = -1

    @property
    def is_busy(self) -> bool:
        """Say whether the stack still holds nodes to search."""
        return self.level >= 0

    def run(self, effort: int) -> int:
        """Search for one time slice, and return the number of nodes visited."""
        self.cutoffs.logged[0] = 0
        self.level, visited = advance(
            self.stack, self.level, self.terms, self.cutoffs, self.work, effort, _LOG_ROWS
        )
        return visited


def search(
    branch: Branch,
    products: BranchCrossProducts,
    incumbents: Incumbents,
    monitor: Monitor,
    threads: int = CORES,
) -> None:
    """Search a whole branch on several threads, and offer the incumbents every subset that may be best."""

    def search_tree(by_rank: bool) -> None:
        first = _worker(branch, products, incumbents, by_rank)
        _make_root(first, products, min(len(branch.free), incumbents.largest - branch.size))
        most = min(threads, _MOST_STACK_CELLS // first.stack.gram.size)
        workers, effort = [first], _FIRST_EFFORT
        while busy := [worker for worker in workers if worker.is_busy]:
            monitor.tick(_run_slice(busy, effort, branch, incumbents))
            effort = min(2 * effort, _MOST_EFFORT)
            if busy := [worker for worker in busy if worker.is_busy]:
                while len(workers) < most:
                    workers.append(_worker(branch, products, incumbents, by_rank))
                for turn, idle in enumerate([worker for worker in workers if not worker.is_busy]):
                    _share(busy[turn % len(busy)], idle)

    if incumbents.top:
        search_tree(by_rank=False)
    # Where rank follows size, the winner is the best of its size and is already found.
    if incumbents.rank_cutoff[branch.rank] >= 0 and not (incumbents.top and branch.problem.rank_is_size):
        search_tree(by_rank=True)


def _run_slice(workers: list[_Worker], effort: int, branch: Branch, incumbents: Incumbents) -> int:
    """Give the workers the latest cutoffs, run them for a time slice, and offer the subsets that they log.

    Return the number of nodes visited.
    """
    for worker in workers:
        own = worker.cutoffs.sse_cutoff
        by_rank = worker.cutoffs.by_rank
        latest = incumbents.rank_cutoff[branch.rank :] if by_rank else incumbents.size_cutoff[branch.size :]
        np.minimum(own, latest[: len(own)], out=own)
    visited = sum(ordered_map(lambda worker: worker.run(effort), workers, len(workers)))
    for log in (worker.cutoffs for worker in workers):
        count = log.logged[0]
        members = np.tile(branch.fixed, (count, 1))
        members[:, branch.free] = log.members[:count]
        incumbents.offer(members, log.sse[:count] - log.error, log.rank[:count] + branch.rank)
    return visited


def _worker(branch: Branch, products: BranchCrossProducts, incumbents: Incumbents, by_rank: bool) -> _Worker:
    """Allocate a worker with an empty stack. It seeks the winner if `by_rank`, and else each size's best."""
    count, columns = len(branch.free), len(products.cross)
    terms = TermLayout(
        starts=np.append(0, np.cumsum(branch.widths)).astype(np.uint32),
        owner=branch.owners,
        requires=branch.requires,
        any_required=bool(branch.requires.any()),
    )
    ranks = slice(branch.rank, branch.rank + columns + 1)
    rows = _LOG_ROWS + (count + 2) ** 2  # The last node of a time slice may log every pair.
    cutoffs = Cutoffs(
        by_rank=by_rank,
        sse_cutoff=np.full((columns if by_rank else count) + 1, np.inf),
        scale=incumbents.scale[ranks],
        offset=incumbents.offset[ranks],
        best=np.full((count + 1, incumbents.top), np.inf),
        error=products.error,
        logged=np.zeros(1, np.intp),
        members=np.empty((rows, count), bool),
        sse=np.empty(rows),
        rank=np.empty(rows, np.intp),
    )
    stack = empty_stack(min(count, incumbents.largest - branch.size) + 2, count, columns)
    vector, other, gains, bounds = np.empty((4, columns + 1))
    open_sizes = np.empty((count, 2, 2), np.intp)
    work = WorkArrays(np.empty((columns, columns)), vector, other, gains, bounds, open_sizes)
    return _Worker(stack, terms, cutoffs, work)


def _make_root(worker: _Worker, products: BranchCrossProducts, most: int) -> None:
    """Put the branch's cross-products in the first node of a worker's stack, with every term free."""
    root = TreeNode(*(field[0] for field in worker.stack))
    columns = len(products.cross)
    root.gram[:], root.inverse[:] = products.gram, products.inverse
    root.figures[CROSS], root.figures[COEFFICIENT] = products.cross, products.coefficients
    # No eigenvalue of the inverse's correlations exceeds their number, so this diagonal is safe.
    root.figures[DIAGONAL] = 0.5 / (columns * products.inverse.diagonal())
    # The power method may start from any vector that has no pattern.
    root.figures[EIGENVECTOR] = np.cos(np.arange(columns) ** 2)
    root.column_in[:] = root.slot_of[:] = np.arange(columns)
    root.free[:] = np.arange(len(root.free))
    state = root.state
    state["terms"], state["columns"], state["most"] = len(root.free), columns, most
    state["fixed_sse"], state["full_sse"] = products.fixed_sse, products.full_sse
    # The multipliers are rough guesses. The age of a wide root has its timid diagonal renewed at once.
    state["multiplier"] = products.fixed_sse / columns, products.full_sse / columns**2
    state["age"], state["branched_on"] = columns, -1
    worker.level = 0


def _share(busy: _Worker, idle: _Worker) -> None:
    """Hand over every other waiting node. Neighbours hold like amounts of work, so that is about half."""
    state = busy.stack.state[: busy.level]
    levels = np.flatnonzero(state["least"] <= state["most"])[::-2]
    if not len(levels):
        return
    source, target = busy.stack, idle.stack
    target.state["most"] = -1
    for field in ("state", "figures", "column_in", "slot_of", "free", "fixed"):
        getattr(target, field)[levels] = getattr(source, field)[levels]
    for level, columns in zip(levels, state["columns"][levels], strict=True):
        corner = (level, slice(columns), slice(columns))
        target.gram[corner], target.inverse[corner] = source.gram[corner], source.inverse[corner]
    state["most"][levels] = -1
    idle.level = int(levels[0])

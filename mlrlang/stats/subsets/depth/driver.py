"""Runs the compiled search in short spells, between which Python hears Ctrl-C and shares out the work."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlrlang.parallel import CORES, ordered_map
from mlrlang.stats.subsets.branch import Branch
from mlrlang.stats.subsets.conditioning import Products
from mlrlang.stats.subsets.depth.goal import Goal
from mlrlang.stats.subsets.depth.kernel import advance
from mlrlang.stats.subsets.depth.node import COEFFICIENT, CROSS, DIAGONAL, DIRECTION, Node, Terms, empty_stack
from mlrlang.stats.subsets.depth.relaxation import Scratch
from mlrlang.stats.subsets.leaders import Leaders
from mlrlang.stats.subsets.watch import Watch

_SPELL = 4_000_000
"""The effort of a spell, in cells of the nodes' matrices: some milliseconds."""
_LOG_ROWS = 4096
_SHARED_CELLS = 1 << 25
"""Each thread has a stack of its own, so the largest problems get fewer threads."""


@dataclass
class _Worker:
    stack: Node
    terms: Terms
    goal: Goal
    scratch: Scratch
    level: int = -1

    def run(self) -> int:
        self.goal.logged[0] = 0
        self.level, visited = advance(
            self.stack, self.level, self.terms, self.goal, self.scratch, _SPELL, _LOG_ROWS
        )
        return visited


def search(branch: Branch, products: Products, leaders: Leaders, watch: Watch) -> None:
    if leaders.top:
        _search(branch, products, leaders, watch, by_rank=False)
    # Where rank follows size, the winner is the best of its size and is already found.
    if leaders.rank_limit[branch.rank] >= 0 and not (leaders.top and branch.problem.rank_is_size):
        _search(branch, products, leaders, watch, by_rank=True)


def _search(branch: Branch, products: Products, leaders: Leaders, watch: Watch, by_rank: bool) -> None:
    limit = leaders.rank_limit[branch.rank :] if by_rank else leaders.size_limit[branch.size :]
    workers = [_worker(branch, products, leaders, by_rank)]
    _plant(workers[0], products, min(len(branch.free), leaders.largest - branch.size))
    threads = max(1, min(CORES, _SHARED_CELLS // workers[0].stack.gram.size))
    while busy := [worker for worker in workers if worker.level >= 0]:
        for worker in busy:
            np.minimum(worker.goal.limit, limit[: len(worker.goal.limit)], out=worker.goal.limit)
        watch.tick(sum(ordered_map(_Worker.run, busy)))
        _hand_in([worker.goal for worker in busy], branch, leaders)
        if busy := [worker for worker in busy if worker.level >= 0]:
            workers += [_worker(branch, products, leaders, by_rank) for _ in range(threads - len(workers))]
            for turn, idle in enumerate([worker for worker in workers if worker.level < 0]):
                _share(busy[turn % len(busy)], idle)


def _worker(branch: Branch, products: Products, leaders: Leaders, by_rank: bool) -> _Worker:
    count, columns = len(branch.free), len(products.cross)
    terms = Terms(
        starts=np.append(0, np.cumsum(branch.widths)).astype(np.uint32),
        owner=branch.owners,
        requires=branch.requires,
        any_required=bool(branch.requires.any()),
    )
    ranks = slice(branch.rank, branch.rank + columns + 1)
    rows = _LOG_ROWS + (count + 2) ** 2  # The last node of a spell may log every pair.
    goal = Goal(
        by_rank=by_rank,
        limit=np.full((columns if by_rank else count) + 1, np.inf),
        scale=leaders.scale[ranks],
        offset=leaders.offset[ranks],
        best=np.full((count + 1, leaders.top), np.inf),
        error=products.error,
        logged=np.zeros(1, np.intp),
        members=np.empty((rows, count), bool),
        sse=np.empty(rows),
        rank=np.empty(rows, np.intp),
    )
    stack = empty_stack(min(count, leaders.largest - branch.size) + 2, count, columns)
    vector, other, by_term, bounds, costs = np.empty((5, columns + 1))
    open_sizes = np.empty((count, 2, 2), np.intp)
    scratch = Scratch(np.empty((columns, columns)), vector, other, by_term, bounds, costs, open_sizes)
    return _Worker(stack, terms, goal, scratch)


def _plant(worker: _Worker, products: Products, most: int) -> None:
    """Make the root."""
    root = Node(*(field[0] for field in worker.stack))
    columns = len(products.cross)
    root.gram[:], root.inverse[:] = products.gram, products.inverse
    root.figures[CROSS], root.figures[COEFFICIENT] = products.cross, products.coefficients
    # No eigenvalue of the inverse's correlations exceeds their number, so this diagonal is safe.
    root.figures[DIAGONAL] = 0.5 / (columns * products.inverse.diagonal())
    root.figures[DIRECTION] = np.cos(np.arange(columns) ** 2)
    root.column_in[:] = root.slot_of[:] = np.arange(columns)
    root.free[:] = np.arange(len(root.free))
    state = root.state
    state["terms"], state["columns"], state["most"] = len(root.free), columns, most
    state["fixed_sse"], state["full_sse"] = products.fixed_sse, products.full_sse
    state["price"] = products.fixed_sse / columns, products.full_sse / columns**2
    state["age"] = columns
    worker.level = 0


def _hand_in(goals: list[Goal], branch: Branch, leaders: Leaders) -> None:
    for goal in goals:
        if count := goal.logged[0]:
            members = np.tile(branch.fixed, (count, 1))
            members[:, branch.free] = goal.members[:count]
            leaders.offer(members, goal.sse[:count] - goal.error, goal.rank[:count] + branch.rank)


def _share(busy: _Worker, idle: _Worker) -> None:
    """Hand over every other waiting node: neighbours hold like amounts of work, so that is about half."""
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

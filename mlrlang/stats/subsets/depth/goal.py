"""What compiled code knows of the leaders: the limits to beat, and a log of the subsets that did."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mlrlang.stats.subsets.depth.jit import step
from mlrlang.stats.subsets.depth.node import Node, Terms
from mlrlang.stats.subsets.span import Flags, Floats, Integers


class Goal(NamedTuple):
    """Sizes and ranks count from those of the branch. Each thread has a goal of its own."""

    by_rank: bool
    """Seek the winner under a criterion, and not the best of each size."""
    limit: Floats
    """The SSE to reach, by rank or by size."""
    scale: Floats
    offset: Floats
    best: Floats
    """For each size, the least SSEs logged."""
    error: float
    """No SSE or bound is further off than this."""
    logged: Integers
    """One number: how many rows of the log are filled."""
    members: Flags
    sse: Floats
    rank: Integers


@step
def ceiling(goal: Goal, node: Node, added: int) -> float:
    """No subset of this many free terms is of interest if its SSE comes out above this."""
    base = node.state.fixed_rank if goal.by_rank else node.state.fixed_terms
    return goal.limit[base + added] + goal.error


@step
def column_charge(goal: Goal, node: Node) -> float:
    """The least that the ceiling falls for each column that a term has beyond its first."""
    state = node.state
    if not goal.by_rank or state.columns == state.terms:
        return 0.0
    charge = np.inf
    for rank in range(state.fixed_rank, state.fixed_rank + state.columns):
        charge = min(charge, goal.limit[rank] - goal.limit[rank + 1])
    return charge


@step
def log(
    goal: Goal, node: Node, terms: Terms, sse: float, full: np.bool_, first: np.intp, second: np.intp
) -> None:
    """Note the fixed terms, with all the free ones if `full`, and with up to two free terms reversed."""
    row = goal.logged[0]
    members = goal.members[row]
    for other in range(len(members)):
        members[other] = node.fixed[other]
    size, rank = node.state.fixed_terms, node.state.fixed_rank
    for place in range(node.state.terms):
        term = node.free[place]
        if full != ((term == first) | (term == second)):
            members[term] = True
            size += 1
            rank += terms.starts[term + 1] - terms.starts[term]
    if sse > goal.limit[rank if goal.by_rank else size] + goal.error or not _allowed(members, terms):
        return
    goal.sse[row], goal.rank[row] = sse, rank
    goal.logged[0] += 1
    _lower_limits(goal, sse + goal.error, size, rank)


@step
def _allowed(members: Flags, terms: Terms) -> bool:
    lacking = False
    for term in range(len(members) if terms.any_required else 0):
        if members[term]:
            for other in range(len(members)):
                lacking |= terms.requires[term, other] & ~members[other]
    return not lacking


@step
def _lower_limits(goal: Goal, sse: float, size: int, rank: int) -> None:
    if goal.by_rank:
        score = goal.scale[rank] * sse + goal.offset[rank]
        for other in range(len(goal.limit)):
            goal.limit[other] = min(goal.limit[other], (score - goal.offset[other]) / goal.scale[other])
        return
    # The tree holds each subset once, so these are the SSEs of different subsets.
    best = goal.best[size]
    for place in range(len(best)):
        if sse < best[place]:
            sse, best[place] = best[place], sse
    goal.limit[size] = min(goal.limit[size], best[len(best) - 1])

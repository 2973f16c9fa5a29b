"""This module gives compiled code its view of the incumbents: the cutoffs to beat, and a log of what did."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mlrlang.stats.jit import step
from mlrlang.stats.subsets.depth.node import TermLayout, TreeNode
from mlrlang.stats.subsets.gram_schmidt import Flags, Floats, Integers


class Cutoffs(NamedTuple):
    """A `Cutoffs` holds one thread's cutoffs and log. Sizes and ranks count from those of the branch."""

    by_rank: bool
    """This is true if the winner under a criterion is sought, and false for the best of each size."""
    sse_cutoff: Floats
    """A subset must reach this SSE, which goes by rank or by size."""
    scale: Floats
    offset: Floats
    best: Floats
    """These are the least SSEs that have been logged for each size."""
    error: float
    """No SSE or bound is further off than this."""
    logged: Integers
    """Its one number says how many rows of the log, `members`, `sse` and `rank`, are filled."""
    members: Flags
    sse: Floats
    rank: Integers


@step
def cutoff(cutoffs: Cutoffs, node: TreeNode, added: int) -> float:
    """Return the SSE above which no subset with this many of the free terms is of interest."""
    base = node.state.fixed_rank if cutoffs.by_rank else node.state.fixed_terms
    return cutoffs.sse_cutoff[base + added] + cutoffs.error


@step
def column_penalty(cutoffs: Cutoffs, node: TreeNode) -> float:
    """Return the least that the cutoff falls for each column that a term has beyond its first."""
    state = node.state
    if not cutoffs.by_rank or state.columns == state.terms:
        return 0.0
    penalty = np.inf
    for rank in range(state.fixed_rank, state.fixed_rank + state.columns):
        penalty = min(penalty, cutoffs.sse_cutoff[rank] - cutoffs.sse_cutoff[rank + 1])
    return penalty


@step
def record_subset(
    cutoffs: Cutoffs, node: TreeNode, terms: TermLayout, sse: float, first: np.intp, second: np.intp
) -> None:
    """Log a subset if it is allowed and beats its cutoff, and lower the cutoffs to match.

    It holds the node's fixed terms and two more of one column each. Either may be -1, for no term.
    """
    row = cutoffs.logged[0]
    members = cutoffs.members[row]
    for term in range(len(members)):
        members[term] = node.fixed[term] | (term == first) | (term == second)
    added = int(first >= 0) + int(second >= 0)
    if sse > cutoff(cutoffs, node, added) or not _allowed(members, terms):
        return
    size, rank = node.state.fixed_terms + added, node.state.fixed_rank + added
    cutoffs.sse[row], cutoffs.rank[row] = sse, rank
    cutoffs.logged[0] += 1
    _lower_cutoffs(cutoffs, sse + cutoffs.error, size, rank)


@step
def _allowed(members: Flags, terms: TermLayout) -> bool:
    """Say whether a subset holds every term that its terms require."""
    if not terms.any_required:
        return True
    lacking = False
    for term in range(len(members)):
        if members[term]:
            for other in range(len(members)):
                lacking |= terms.requires[term, other] & ~members[other]
    return not lacking


@step
def _lower_cutoffs(cutoffs: Cutoffs, sse: float, size: int, rank: int) -> None:
    """Lower the cutoffs to match a subset that has been logged, whose SSE is at most `sse`."""
    if cutoffs.by_rank:
        score = cutoffs.scale[rank] * sse + cutoffs.offset[rank]
        for other in range(len(cutoffs.sse_cutoff)):
            cutoffs.sse_cutoff[other] = min(
                cutoffs.sse_cutoff[other], (score - cutoffs.offset[other]) / cutoffs.scale[other]
            )
        return
    # The tree holds each subset once, so these are the SSEs of different subsets.
    best = cutoffs.best[size]
    for place in range(len(best)):
        if sse < best[place]:
            sse, best[place] = best[place], sse
    cutoffs.sse_cutoff[size] = min(cutoffs.sse_cutoff[size], best[len(best) - 1])

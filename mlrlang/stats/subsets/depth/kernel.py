"""This module holds the loop of the depth-first search.

A node stands for the subsets that hold its fixed terms and from `least` to `most` of its free ones. Those are
its open sizes. A visit closes the sizes that can be tried directly or ruled out by a bound. If any stay open,
the terms that the bound forces in or out are decided, or failing that the node branches on one term.
"""

from __future__ import annotations

import math

import numpy as np

from mlrlang.stats.jit import entry, inlined, step
from mlrlang.stats.subsets.depth.cutoffs import Cutoffs, cutoff, record_subset
from mlrlang.stats.subsets.depth.diagonal import update_diagonal
from mlrlang.stats.subsets.depth.node import (
    COEFFICIENT,
    CROSS,
    DIAGONAL,
    TermLayout,
    TreeNode,
    WorkArrays,
    copy_arrays,
    fix_or_drop,
    node_at,
)
from mlrlang.stats.subsets.depth.relaxation import LARGEST, SMALLEST, WITH, prune_sizes

# These are NumPy's scalars, because numba compiles a function anew for each Python constant passed to it.
_NO_TERM = np.intp(-1)
_FIX, _DROP = np.True_, np.False_

_UPDATE_AFTER = 5
"""The diagonal is renewed once so many terms have been decided, since that costs as much as several nodes."""


@entry
def advance(
    stack: TreeNode,
    level: int,
    terms: TermLayout,
    cutoffs: Cutoffs,
    work: WorkArrays,
    effort: int,
    log_rows: int,
) -> tuple[int, int]:
    """Search from a level of the stack until it is empty, the effort is spent or the log has so many rows.

    Return the level to resume from, which is -1 at the end, and the number of nodes visited.
    """
    visited = 0
    while level >= 0 and effort > 0 and cutoffs.logged[0] < log_rows:
        node = node_at(stack, level)
        state = node.state
        if state.least <= state.most:
            if state.branched_on >= 0:
                fix_or_drop(node, terms, state.branched_on, _DROP)
                state.branched_on = _NO_TERM
            visited += 1
            effort -= (state.columns + 10) ** 2
            _visit(node, terms, cutoffs, work)
        if state.least > state.most:
            level -= 1
        elif not _decide_forced_terms(node, terms, work):
            # The child takes the subsets with the term. The node waits below it, and then drops the term.
            term = _branching_term(node, terms)
            level += 1
            stack.state[level] = state
            child = node_at(stack, level)
            copy_arrays(node, child)
            fix_or_drop(child, terms, term, _FIX)
            state.branched_on = term
    return level, visited


@inlined
def _visit(node: TreeNode, terms: TermLayout, cutoffs: Cutoffs, work: WorkArrays) -> None:
    """Close as many of a node's sizes as possible, going from the cheapest test to the dearest."""
    state = node.state
    # No subset fits better than all the free terms together.
    while state.least <= state.most and state.full_sse > cutoff(cutoffs, node, state.most):
        state.most -= 1
    _try_smallest(node, terms, cutoffs, work)
    if state.least > state.most:
        return
    if state.age >= _UPDATE_AFTER:
        update_diagonal(node, work)
    for place in range(state.terms):
        for side in range(2):
            work.open_sizes[place, side, SMALLEST] = state.least
            work.open_sizes[place, side, LARGEST] = state.most
    for end in range(2):  # These are SMALLEST and LARGEST.
        prune_sizes(node, terms, cutoffs, work, end)


@step
def _try_smallest(node: TreeNode, terms: TermLayout, cutoffs: Cutoffs, work: WorkArrays) -> None:
    """Try the fixed terms alone and, if each free term is one column, with every one and every pair."""
    state, gram, cross = node.state, node.gram, node.figures[CROSS]
    if state.least == 0 and state.most >= 0:
        record_subset(cutoffs, node, terms, state.fixed_sse, _NO_TERM, _NO_TERM)
        state.least += 1
    if state.columns != state.terms:
        return
    squares = work.vector
    for j in range(state.columns):
        squares[j] = gram[j, j]
    if state.least == 1 and state.most >= 1:
        for i in range(state.columns):
            sse = state.fixed_sse - cross[i] ** 2 / squares[i]
            if sse <= cutoff(cutoffs, node, state.least):
                record_subset(cutoffs, node, terms, sse, terms.owner[node.column_in[i]], _NO_TERM)
        state.least += 1
    if state.least == 2 and state.most >= 2:
        for i in range(state.columns):
            slope, reciprocal = cross[i] / squares[i], 1 / squares[i]
            sse = state.fixed_sse - slope * cross[i]
            needed = sse - cutoff(cutoffs, node, state.least)
            for j in range(i):
                # Given column i, column j lowers the SSE by the square of `product` over `residual`.
                product = cross[j] - slope * gram[i, j]
                residual = squares[j] - gram[i, j] ** 2 * reciprocal
                if product**2 >= needed * residual:
                    first, second = terms.owner[node.column_in[i]], terms.owner[node.column_in[j]]
                    record_subset(cutoffs, node, terms, sse - product**2 / residual, first, second)
        state.least += 1


@step
def _decide_forced_terms(node: TreeNode, terms: TermLayout, work: WorkArrays) -> bool:
    """Fix each term without which no size is open, and drop each with which none is. Say whether any was."""
    state = node.state
    count, least, most = state.terms, state.least, state.most
    for place in range(count - 1, -1, -1):
        for side in range(2):
            sizes, before = work.open_sizes[place, side], state.terms
            if max(least, sizes[SMALLEST]) > min(most, sizes[LARGEST]):
                fix_or_drop(node, terms, node.free[place], _DROP if side == WITH else _FIX)
                # If other terms went with this one, the earlier places have changed.
                if state.terms < before - 1 or state.least > state.most:
                    return True
                break
    return bool(state.terms < count)


@step
def _branching_term(node: TreeNode, terms: TermLayout) -> int:
    """Return the free term to branch on, by the product rule. The choice affects only the speed.

    Fixing a term lowers the SSE of the fixed terms by its `gain`, and dropping it raises that of all the free
    terms by its `loss`. The term with the largest product changes both children most. The product is weighted
    by the term's width, since deciding a wide term makes the nodes smaller, and by its `collinearity`, since
    deciding a collinear one makes room for a larger diagonal. The powers were found by trial, on the Ames
    house prices and on synthetic problems.
    """
    figures = node.figures
    highest, chosen = 0.0, node.free[0]
    for place in range(node.state.terms):
        term = node.free[place]
        first, stop = terms.starts[term], terms.starts[term + 1]
        gain = loss = collinearity = 0.0
        for column in range(first, stop):
            j = node.slot_of[column]
            gain += figures[CROSS, j] ** 2 / node.gram[j, j]
            loss += figures[COEFFICIENT, j] ** 2 / node.inverse[j, j]
            collinearity = max(collinearity, node.gram[j, j] / figures[DIAGONAL, j])
        weight = (stop - first) * math.sqrt(collinearity)
        score = gain * math.sqrt(loss) * weight**0.75
        if score > highest:
            highest, chosen = score, term
    return chosen

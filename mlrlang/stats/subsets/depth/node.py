"""This module defines a node of the search tree, and the two moves that lead to its children.

The free columns fill the first `state.columns` slots of each array, in no order: a column leaves by changing
places with the last. Fixing a column eliminates it from `gram`; dropping one eliminates it from `inverse`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlrlang.stats.jit import inlined, step
from mlrlang.stats.subsets.gram_schmidt import Flags, Floats, Integers

Indices = NDArray[np.uint32]
"""These are unsigned, which spares numba its test for a negative index."""

# `TreeNode.figures` has these rows, each with an entry for every free column.
CROSS = 0  # the cross-products with the response, given the fixed terms
COEFFICIENT = 1  # the coefficients with every free term in
DIAGONAL = 2  # a diagonal that `gram` can lose and stay positive definite
EIGENVECTOR = 3  # the eigenvector that limits that diagonal, from which the power method starts again
RELAXED = 4  # two rows: the relaxed problem's coefficients for the smallest open size, and for the largest
FIGURES = 6

_STATE_FIELDS = [
    ("fixed_terms", np.int64),
    ("fixed_rank", np.int64),
    ("fixed_sse", np.float64),  # the SSE with no free term in
    ("terms", np.int64),  # the number of free terms
    ("columns", np.int64),  # the number of their columns
    ("full_sse", np.float64),  # the SSE with every free term in
    ("least", np.int64),  # the smallest open size, counted in free terms to add
    ("most", np.int64),  # the largest, which is under `least` once the node is finished
    ("multiplier", np.float64, 2),  # the Lagrange multiplier that goes with each `RELAXED` row
    ("age", np.int64),  # the number of terms decided since the diagonal was renewed
    ("branched_on", np.int64),  # the term to drop once the subsets with it are searched, or -1
]
STATE = np.dtype((np.record, _STATE_FIELDS))


class TermLayout(NamedTuple):
    """A `TermLayout` says which columns each term has, and which terms it requires."""

    starts: Indices
    """Term t has the columns from starts[t] up to starts[t + 1]."""
    owner: Integers
    requires: Flags
    any_required: bool


class TreeNode(NamedTuple):
    """A `TreeNode` is a node of the search tree. With one more axis on each field, it is a stack of them."""

    state: Any
    gram: Floats
    """These are the free columns' cross-products, given the fixed terms."""
    inverse: Floats
    figures: Floats
    column_in: Indices
    """This gives the column in each slot, and `slot_of` gives the slot of each column."""
    slot_of: Indices
    free: Integers
    """The free terms fill the first `state.terms` places of this."""
    fixed: Flags


class WorkArrays(NamedTuple):
    """A `WorkArrays` holds a thread's scratch space, so that a visit to a node allocates none."""

    matrix: Floats
    vector: Floats
    other: Floats
    gains: Floats
    """Each free term can lower the relaxation's bound by at most so much."""
    bounds: Floats
    """These bound the SSE with no free term, with one, and so on."""
    open_sizes: Integers
    """For each free term, without it and with it, these are the smallest and largest size that stay open."""


def empty_stack(levels: int, terms: int, columns: int) -> TreeNode:
    """Allocate the nodes of a depth-first search."""
    matrices = np.empty((2, levels, columns, columns))
    return TreeNode(
        state=np.zeros(levels, STATE),
        gram=matrices[0],
        inverse=matrices[1],
        figures=np.zeros((levels, FIGURES, columns)),
        column_in=np.empty((levels, columns), np.uint32),
        slot_of=np.empty((levels, columns), np.uint32),
        free=np.empty((levels, terms), np.intp),
        fixed=np.zeros((levels, terms), bool),
    )


@inlined
def node_at(stack: TreeNode, level: int) -> TreeNode:
    """Return a view of one node of a stack."""
    return TreeNode(
        stack.state[level],
        stack.gram[level],
        stack.inverse[level],
        stack.figures[level],
        stack.column_in[level],
        stack.slot_of[level],
        stack.free[level],
        stack.fixed[level],
    )


@step
def copy_arrays(source: TreeNode, target: TreeNode) -> None:
    """Copy the parts of a node's arrays that are in use."""
    columns = source.state.columns
    _copy_corner(source.gram, target.gram, columns, columns)
    _copy_corner(source.inverse, target.inverse, columns, columns)
    _copy_corner(source.figures, target.figures, len(source.figures), columns)
    for column in range(len(source.slot_of)):
        target.column_in[column] = source.column_in[column]
        target.slot_of[column] = source.slot_of[column]
    for term in range(len(source.free)):
        target.free[term] = source.free[term]
        target.fixed[term] = source.fixed[term]


@step
def _copy_corner(source: Floats, target: Floats, rows: int, columns: int) -> None:
    for i in range(rows):
        for j in range(columns):
            target[i, j] = source[i, j]


@step
def fix_or_drop(node: TreeNode, terms: TermLayout, term: int, fix: np.bool_) -> None:
    """Fix a term with those that it requires, or drop it with those that require it."""
    state = node.state
    for place in range(state.terms - 1, -1, -1):
        other = node.free[place]
        if other != term and not (terms.requires[term, other] if fix else terms.requires[other, term]):
            continue
        for column in range(terms.starts[other], terms.starts[other + 1]):
            _move_to_end(node, node.slot_of[column])
            if fix:
                state.fixed_sse -= _eliminate(node.gram, node.figures[CROSS], state.columns)
                state.fixed_rank += 1
            else:
                state.full_sse += _eliminate(node.inverse, node.figures[COEFFICIENT], state.columns)
        state.terms -= 1
        node.free[place] = node.free[state.terms]
        node.fixed[other] = fix
        if fix:
            state.fixed_terms += 1
            state.least -= 1
            state.most -= 1
        state.age += 1
    state.least = max(state.least, 0)
    state.most = min(state.most, state.terms)


@step
def _move_to_end(node: TreeNode, slot: int) -> None:
    """Move a column to just past the free ones."""
    node.state.columns -= 1
    last = node.state.columns
    for matrix in (node.gram, node.inverse):
        for i in range(last + 1):
            matrix[i, slot], matrix[i, last] = matrix[i, last], matrix[i, slot]
        for j in range(last + 1):
            matrix[slot, j], matrix[last, j] = matrix[last, j], matrix[slot, j]
    for row in range(FIGURES):
        node.figures[row, slot], node.figures[row, last] = node.figures[row, last], node.figures[row, slot]
    node.column_in[slot] = node.column_in[last]
    node.slot_of[node.column_in[slot]] = slot


@step
def _eliminate(matrix: Floats, vector: Floats, last: int) -> float:
    """Take one step of Gaussian elimination on the slots before `last`, and return the change in SSE."""
    pivot = matrix[last].copy()  # The compiler vectorises only if it can see that no row overlaps it.
    for i in range(last):
        slope = pivot[i] / pivot[last]
        for j in range(last):
            matrix[i, j] -= slope * pivot[j]
        vector[i] -= slope * vector[last]
    return vector[last] * vector[last] / matrix[last, last]

"""This module finds the diagonal D that the relaxation splits off from the cross-products H.

The larger D is, the tighter is the bound, but H - D must stay positive definite. Fixing or dropping a term
leaves the old D valid and makes room for a larger one.
"""

from __future__ import annotations

import math

from mlrlang.stats.jit import step
from mlrlang.stats.subsets.depth.node import DIAGONAL, EIGENVECTOR, TreeNode, WorkArrays
from mlrlang.stats.subsets.gram_schmidt import Floats

_POWER_STEPS = 10
_HEADROOM = 1.05
"""A few steps of the power method fall short of the largest eigenvalue, mostly by less than this."""


@step
def update_diagonal(node: TreeNode, work: WorkArrays) -> None:
    """Find a new D for a node, and keep it if a Cholesky factorisation shows that it is valid."""
    count, inverse = node.state.columns, node.inverse
    diagonal, scaled = work.vector, work.other
    # Each entry is in proportion to the column's residual sum of squares on the others, which is
    # 1 / inverse[i, i], divided by the sum of its squared partial correlations with all the columns.
    for j in range(count):
        scaled[j] = 1 / inverse[j, j]
    for i in range(count):
        total = 0.0
        for j in range(count):
            total += inverse[i, j] * inverse[i, j] * scaled[j]
        diagonal[i] = 1 / total

    # H - D / x is positive definite when x is above the largest eigenvalue of inverse(H) D.
    eigenvector, eigenvalue = node.figures[EIGENVECTOR], 1.0
    for _ in range(_POWER_STEPS):
        before = after = 0.0
        for j in range(count):
            scaled[j] = diagonal[j] * eigenvector[j]
            before += scaled[j] * eigenvector[j]
        for i in range(count):
            total = 0.0
            for j in range(count):
                total += inverse[i, j] * scaled[j]
            eigenvector[i] = total
            after += diagonal[i] * total * total
        eigenvalue = math.sqrt(after / before)
        for j in range(count):
            eigenvector[j] /= math.sqrt(after)

    for j in range(count):
        diagonal[j] /= _HEADROOM * eigenvalue
    if _positive_definite(node.gram, diagonal, work.matrix, count):
        node.state.age = 0
        for j in range(count):
            node.figures[DIAGONAL, j] = diagonal[j]


@step
def _positive_definite(gram: Floats, diagonal: Floats, lower: Floats, count: int) -> bool:
    """Say whether `gram` less the diagonal has a Cholesky factor, whose pivots are kept as reciprocals."""
    for i in range(count):
        for j in range(i + 1):
            rest = gram[i, j]
            for k in range(j):
                rest -= lower[i, k] * lower[j, k]
            if j < i:
                lower[i, j] = rest * lower[j, j]
            elif rest > diagonal[i]:
                lower[i, i] = 1 / math.sqrt(rest - diagonal[i])
            else:
                return False
    return True

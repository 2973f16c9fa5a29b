"""This module bounds the SSE of every size of subset at once, by the perspective relaxation.

Let H be the free columns' cross-products and c their cross-products with the response, both given the fixed
terms. Coefficients b leave an SSE of fixed_sse - 2c'b + b'Hb. Split H = Q + D, with D diagonal and Q positive
definite. The convex part b'Qb lies above its tangent at any point g, and with the tangent in its place each
coefficient can be minimised alone. So with t = c - Qg, every subset S has

    SSE(S) >= fixed_sse - g'Qg - (the sum of t[j]^2 / D[j] over the columns j of S).

A term's part of that sum is its `gain`, and the bound for k terms takes the k largest gains.

The bound holds for any g, so the choice of g affects only the speed. The best g solves the relaxed problem in
which each term is in by a share z from 0 to 1, the shares sum to k, and D[j] b[j]^2 becomes D[j] b[j]^2 / z.
A Lagrange multiplier m takes the place of that sum's constraint:

    minimise  -2c'b + b'Qb + (the sum over the terms of b'Db / z + m z).

Coordinate descent on this gives g, and after each pass m is moved towards the value at which the shares sum
to k. Each node starts from its parent's g and m, so a few passes are enough.
"""

from __future__ import annotations

import math

from mlrlang.stats.jit import step
from mlrlang.stats.subsets.depth.cutoffs import Cutoffs, column_penalty, cutoff
from mlrlang.stats.subsets.depth.node import CROSS, DIAGONAL, RELAXED, TermLayout, TreeNode, WorkArrays
from mlrlang.stats.subsets.gram_schmidt import Floats

SMALLEST, LARGEST = 0, 1
"""A node keeps a g and an m for each end of its range of open sizes."""
WITH = 1
"""In `open_sizes`, side 0 is without a term, and this side is with it."""

_PASSES = 4
_MOST_RISE = 1.5
"""A pass raises the multiplier by at most this factor, so that it does not overshoot."""


@step
def prune_sizes(node: TreeNode, terms: TermLayout, cutoffs: Cutoffs, work: WorkArrays, end: int) -> None:
    """Close the sizes whose bound passes their cutoff, working in from one `end` until a size stays open."""
    state, bounds = node.state, work.bounds
    point, penalty = node.figures[RELAXED + end], column_penalty(cutoffs, node)
    gram, gradient = node.gram, work.vector  # The gradient is kept equal to c - Hg.
    for j in range(state.columns):
        gradient[j] = node.figures[CROSS, j]
    for j in range(state.columns):
        _shift_gradient(gram, gradient, state.columns, j, point[j])

    size = 0  # The relaxation is solved for the size at this end, and again whenever that size is closed.
    while state.least <= state.most and size != (state.most if end == LARGEST else state.least):
        size = state.most if end == LARGEST else state.least
        for _ in range(_PASSES):
            multiplier = state.multiplier[end]
            if state.columns == state.terms:
                shares = _descend_by_column(node, point, gradient, multiplier)
            else:
                shares = _descend(node, terms, point, gradient, multiplier, penalty)
            # Shares that sum to more than the size call for a higher price, and to less for a lower one.
            state.multiplier[end] = max(cutoffs.error, multiplier * min(_MOST_RISE, (1 + shares / size) / 2))
        _find_bounds(node, terms, point, gradient, penalty, work)
        while state.least <= state.most and bounds[state.least] > cutoff(cutoffs, node, state.least):
            state.least += 1
        while state.least <= state.most and bounds[state.most] > cutoff(cutoffs, node, state.most):
            state.most -= 1
        _probe_terms(node, cutoffs, work)


@step
def _descend(
    node: TreeNode, terms: TermLayout, point: Floats, gradient: Floats, multiplier: float, penalty: float
) -> float:
    """Make one pass of coordinate descent on the relaxed problem, and return the sum of the shares.

    Let r be a column's cross-product with what the other columns leave of the response, and H and D its own
    entries. For a share z, its best coefficient is z r / (z H + (1 - z) D). With that coefficient the best
    share, held between 0 and 1, is

        z = (sqrt(r^2 / (D m)) - 1) / (H / D - 1).

    A term of several columns has one share, found from the sum of their r^2 / D and the mean of their H / D.
    Its m is raised by the `penalty` for each column past the first.
    """
    gram, diagonal, count = node.gram, node.figures[DIAGONAL], node.state.columns
    shares = 0.0
    for place in range(node.state.terms):
        first, stop = terms.starts[node.free[place]], terms.starts[node.free[place] + 1]
        width = stop - first
        gain = excess = 0.0
        for column in range(first, stop):
            j = node.slot_of[column]
            r, reciprocal = gradient[j] + gram[j, j] * point[j], 1 / diagonal[j]
            gain += r * r * reciprocal
            excess += gram[j, j] * reciprocal - 1
        share, cost = 0.0, multiplier + penalty * (width - 1)
        if gain > cost:
            share = min(1.0, (math.sqrt(gain / cost) - 1) * width / excess)
        shares += share
        for column in range(first, stop):
            j = node.slot_of[column]
            coefficient = 0.0
            if share:
                r = gradient[j] + gram[j, j] * point[j]
                coefficient = share * r / (share * gram[j, j] + (1 - share) * diagonal[j])
            _shift_gradient(gram, gradient, count, j, coefficient - point[j])
            point[j] = coefficient
    return shares


@step
def _descend_by_column(node: TreeNode, point: Floats, gradient: Floats, multiplier: float) -> float:
    """Make the pass of `_descend` where every term is one column, which is then most of a search's time.

    The coefficient has a closed form: r, soft-thresholded at sqrt(D m), over H - D, and at most r / H.
    """
    gram, diagonal, count = node.gram, node.figures[DIAGONAL], node.state.columns
    shares = 0.0
    for j in range(count):
        r = gradient[j] + gram[j, j] * point[j]
        if point[j] == 0 and r * r <= multiplier * diagonal[j]:
            continue
        threshold = math.sqrt(multiplier * diagonal[j])
        shrunk = max(abs(r) - threshold, 0.0) * (1 / (gram[j, j] - diagonal[j]))
        coefficient = math.copysign(min(shrunk, abs(r) * (1 / gram[j, j])), r)
        shares += min(1.0, abs(coefficient) * diagonal[j] / threshold)
        _shift_gradient(gram, gradient, count, j, coefficient - point[j])
        point[j] = coefficient
    return shares


@step
def _shift_gradient(gram: Floats, gradient: Floats, count: int, slot: int, change: float) -> None:
    """Update c - Hg for a change in one entry of g."""
    if change != 0:
        for j in range(count):
            gradient[j] -= change * gram[slot, j]


@step
def _find_bounds(
    node: TreeNode, terms: TermLayout, point: Floats, gradient: Floats, penalty: float, work: WorkArrays
) -> None:
    """Fill in each free term's gain, and the bounds for subsets with no free term, with one, and so on.

    The bounds are held against the cutoffs for terms of one column. So a wider term's gain is reduced by the
    `penalty` for each column past its first.
    """
    diagonal, count = node.figures[DIAGONAL], node.state.terms
    gains, bounds = work.gains, work.bounds
    bounds[0] = node.state.fixed_sse
    for place in range(count):
        gains[place] = penalty
        for column in range(terms.starts[node.free[place]], terms.starts[node.free[place] + 1]):
            j = node.slot_of[column]
            t = gradient[j] + diagonal[j] * point[j]
            gains[place] += t * t / diagonal[j] - penalty
            bounds[0] -= point[j] * (node.figures[CROSS, j] - t)
    # Sort the gains into the rest of `bounds`, largest first, by counting those that come before each.
    for place in range(count):
        ahead = 0
        for other in range(count):
            ahead += (gains[other] > gains[place]) | ((gains[other] == gains[place]) & (other < place))
        bounds[ahead + 1] = gains[place]
    for added in range(count):
        bounds[added + 1] = bounds[added] - bounds[added + 1]


@step
def _probe_terms(node: TreeNode, cutoffs: Cutoffs, work: WorkArrays) -> None:
    """Narrow the range of sizes that would stay open without each free term, and with it.

    The best k gains without a term sum to no more than the best k + 1 less its own. With it, they sum to no
    more than the best k - 1 plus its own.
    """
    state, bounds = node.state, work.bounds
    if state.least > state.most:
        return
    for place in range(state.terms):
        for side in range(2):
            sizes, sign = work.open_sizes[place, side], -1 if side == WITH else 1
            least, most = max(sizes[SMALLEST], state.least), min(sizes[LARGEST], state.most)
            if side != WITH:  # The largest size would take every term, and has no bound k + 1 to read.
                most = min(most, state.terms - 1)
            gain = sign * work.gains[place]
            while least <= most and bounds[least + sign] + gain > cutoff(cutoffs, node, least):
                least += 1
            while least <= most and bounds[most + sign] + gain > cutoff(cutoffs, node, most):
                most -= 1
            sizes[SMALLEST], sizes[LARGEST] = least, most

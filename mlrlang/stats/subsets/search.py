"""This module starts the exact search, and chooses a method for each branch of its tree."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from importlib.util import find_spec

import numpy as np

from mlrlang import limits
from mlrlang.errors import MlrError
from mlrlang.parallel import single_threaded_blas
from mlrlang.stats.subsets import breadth, small_subsets
from mlrlang.stats.subsets.branch import Branch, root_branch
from mlrlang.stats.subsets.conditioning import branch_cross_products, near_dependencies
from mlrlang.stats.subsets.gram_schmidt import Floats
from mlrlang.stats.subsets.incumbents import BestSubsets, Incumbents, RankPenalty
from mlrlang.stats.subsets.monitor import Monitor
from mlrlang.stats.subsets.problem import Recode, subset_problem

COMPILE_FROM = 31
"""With fewer free terms, NumPy is usually done with a search before numba could be imported."""
COMPILE_REPEATED_FROM = 21
"""With fewer free terms, NumPy is usually done with a hundred searches before numba could be imported."""
_MANY_FREE_TERMS = 30
"""With fewer free terms, `small_subsets` is no quicker than the other searches."""
_QUICKLY_CHOSEN = 3
"""`small_subsets` chooses up to so many columns sooner than the compiled search does."""
_MOST_CHOSEN = 6
"""`small_subsets` chooses up to so many columns where there are too few rows for the compiled search."""
_WIDEST = 40
"""A term with more columns is split on here, once, and not carried through every compiled node."""
_SPLIT_COST = 1000
"""A branch made by splitting takes as long as this many subsets do in NumPy."""


def best_subsets(
    factor: Floats,
    columns: Sequence[Sequence[int]],
    *,
    requires: Sequence[Collection[int]] | None = None,
    keep: Collection[int] = (),
    largest: int | None = None,
    top: int = 1,
    sizes: bool = True,
    criterion: RankPenalty | None = None,
    noise: Floats | None = None,
    recode: Recode | None = None,
    linked: Collection[int] | None = None,
    deadline: float | None = None,
    quiet: bool = False,
    compile_from: int = COMPILE_FROM,
) -> BestSubsets:
    """Find the `top` subsets of each size by SSE (unless `sizes` is off), and the winner by `criterion`.

    `factor` is any M for which M'M is the cross-products of [X y], with the intercept projected out.
    `columns` gives each term's columns in it. Only spans count, so a factor may bring all its indicators.
    `requires` gives for each term those that it is never in without; the terms in `keep` are always in.
    A size counts terms, kept ones too, and goes up to `largest`. Ties go to fewer, then to earlier, terms.

    `noise` is the rounding error in each column of M: a column is aliased when its residual on others is
    within its own noise plus theirs times the coefficients. Where a subset may span less than its terms'
    `columns`, `recode` names the columns to fit; only the `linked` terms (by default all) bear on that.

    `OutOfTime` is raised past the `deadline`, a value of `time.monotonic`. Unless it is `quiet`, the search
    reports its progress. The compiled search is loaded if at least `compile_from` terms are free, which
    changes only the speed.
    """
    monitor = Monitor(deadline, quiet)
    largest = len(columns) if largest is None else min(largest, len(columns))
    _check_size(len(columns), sum(map(len, columns)), largest - len(keep))
    problem = subset_problem(factor, columns, requires, noise, recode, linked)
    incumbents = Incumbents(problem, monitor, largest, top if sizes else 0, criterion)
    root = root_branch(problem, keep)
    compiled = len(root.free) >= compile_from and find_spec("numba") is not None
    with single_threaded_blas():
        pending = [root]
        while pending:
            monitor.tick(1)
            pending += _explore(pending.pop(), incumbents, monitor, compiled)
    return incumbents.found()


def _check_size(terms: int, columns: int, depth: int) -> None:
    """Refuse a search that is too large. It keeps a square matrix of the columns for each term added."""
    if depth * columns**2 > limits.SUBSET_CELLS:
        raise MlrError(
            "too-large",
            f"{terms:,} candidate terms with {columns:,} columns are too many for an exact search",
            "give a small max=, fit fewer terms, or use select stepwise",
        )


def _explore(branch: Branch, incumbents: Incumbents, monitor: Monitor, compiled: bool) -> list[Branch]:
    """Offer a branch's fixed terms, and prune the branch if it can hold nothing better. Otherwise search it.

    Return the branches that are left to explore, which are its halves if it had to be split.
    """
    linked = branch.free[branch.problem.linked[branch.free]]
    if len(linked):
        rank = 0  # While a linked term is free, recoding may yet take away any of the columns counted.
    else:
        branch = branch.recoded()
        rank = branch.rank
    members, ranks = branch.fixed[None], np.array([rank])
    incumbents.offer(members, np.array([branch.least_fixed_sse]), ranks)
    if not len(branch.free) or branch.size >= incumbents.largest:
        return []
    if not incumbents.may_improve(members, np.array([branch.least_sse]), ranks, branch.free)[0]:
        return []
    if len(linked):  # No search can recode, so the linked terms are all decided first.
        return _split(branch, linked[0])
    return _search_or_split(branch, incumbents, monitor, compiled)


def _search_or_split(
    branch: Branch, incumbents: Incumbents, monitor: Monitor, compiled: bool
) -> list[Branch]:
    """Give a branch to the quickest search that can take it, or split it on a term that stands in the way.

    The searches are tried from the quickest to the most general:

    1. `small_subsets`, to choose up to three of many single columns;
    2. the compiled search, if the cross-products are well conditioned or a few splits will make them so;
    3. `small_subsets`, to choose up to six of many columns that outnumber the rows;
    4. `breadth`, which takes anything. It alone can settle the ties once the fixed terms fit exactly.
    """
    room, inexact = incumbents.largest - branch.size, branch.least_fixed_sse > 0
    not_single = branch.free[branch.widths != 1]
    many = inexact and len(branch.free) >= _MANY_FREE_TERMS and not branch.requires.any()

    if many and room <= _QUICKLY_CHOSEN and not len(not_single):
        small_subsets.search(branch, incumbents, monitor)
        return []

    if compiled and inexact:
        if branch.widths.min() == 0:
            return _split_on_aliased(branch, incumbents)
        if branch.widths.max() > _WIDEST:
            return _split(branch, branch.free[branch.widths.argmax()])
        if products := branch_cross_products(branch):
            from mlrlang.stats.subsets.depth import driver

            driver.search(branch, products, incumbents, monitor)
            return []
        dependencies, involvement = near_dependencies(branch)
        # Dropping a term breaks about as many dependencies as its involvement, and at least one.
        drops = math.ceil(dependencies / max(1.0, involvement.max()))
        if _splitting_pays(len(branch.free), drops, room):
            # The many branches to come are searched one by one, so good incumbents are wanted early. The
            # other terms can stand in for this one, so the half without it is the likelier to hold them.
            if branch.size + len(branch.free) == len(branch.fixed):  # No term has been dropped yet.
                breadth.forward_path(branch, incumbents, monitor)
            return _split(branch, branch.free[involvement.argmax()])[::-1]

    few_rows = branch.problem.rows < len(branch.free)
    if many and few_rows and 1 < room <= _MOST_CHOSEN and len(not_single) <= _MOST_CHOSEN:
        if len(not_single):
            return _split(branch, not_single[0])
        small_subsets.search(branch, incumbents, monitor)
        return []

    breadth.search(branch, incumbents, monitor)
    return []


def _splitting_pays(terms: int, drops: int, room: int) -> bool:
    """Say whether splitting until `drops` terms are dropped, or `room` are fixed, beats the search in NumPy.

    The worst cases are compared: every way to make those splits, against every subset of a size wanted.
    """
    branches = math.comb(min(terms, drops + room), min(terms, drops))
    return _SPLIT_COST * branches < sum(math.comb(terms, size) for size in range(min(terms, room) + 1))


def _split(branch: Branch, term: int) -> list[Branch]:
    """Return the halves without a term and with it. The last is explored first, as it sets lower cutoffs."""
    return [branch.dropping([term]), branch.fixing([term])]


def _split_on_aliased(branch: Branch, incumbents: Incumbents) -> list[Branch]:
    """Split on a term that adds nothing to the fixed ones, such as a constant.

    Such terms all tie, so several that neither require nor are required by others are decided together.
    """
    aliased = branch.widths == 0
    unrelated = branch.free[aliased & ~branch.requires.any(axis=0) & ~branch.requires.any(axis=1)]
    if incumbents.top > 1 or not len(unrelated):
        return _split(branch, branch.free[aliased.argmax()])
    if not incumbents.top:  # Ties go to fewer terms, so the winner holds none of these.
        return [branch.dropping(unrelated)]
    # Ties go to earlier terms, so a subset that passes over the first of these takes none of them.
    return [branch.fixing(unrelated[:1]), branch.dropping(unrelated)]

"""The way in."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from mlrlang.stats.subsets import breadth
from mlrlang.stats.subsets.branch import whole
from mlrlang.stats.subsets.leaders import Criterion, Found, Leaders
from mlrlang.stats.subsets.problem import Recode, pose
from mlrlang.stats.subsets.span import Floats
from mlrlang.stats.subsets.watch import Watch


def best_subsets(
    factor: Floats,
    columns: Sequence[Sequence[int]],
    *,
    requires: Sequence[Collection[int]] | None = None,
    keep: Collection[int] = (),
    largest: int | None = None,
    top: int = 1,
    sizes: bool = True,
    criterion: Criterion | None = None,
    noise: Floats | None = None,
    recode: Recode | None = None,
    deadline: float | None = None,
) -> Found:
    """The `top` subsets of each size by SSE (unless `sizes` is off), and the winner under `criterion`.

    `factor` is any M for which M'M is the cross-products of [X y], with the intercept projected out.
    `columns` gives each term's columns in it. Only spans count, so a factor may bring all its indicators.
    `requires` gives for each term those that it is never in without; the terms in `keep` are always in.
    A size counts terms, kept ones too, and goes up to `largest`. Ties go to fewer, then to earlier, terms.

    `noise` is the rounding error in each column of M: a column is aliased when its residual on others is
    within its own noise plus theirs times the coefficients. `recode` names the columns to fit for a subset,
    where they span less than its terms' `columns`. Past `deadline`, by `time.monotonic`, raises `OutOfTime`.
    """
    watch = Watch(deadline)
    problem = pose(factor, columns, requires, noise, recode)
    largest = len(columns) if largest is None else min(largest, len(columns))
    leaders = Leaders(problem, watch, largest, top if sizes else 0, criterion)
    root = whole(problem, keep)
    leaders.offer(root.fixed[None], np.zeros(1), np.array([root.rank]))
    if len(root.free):
        breadth.search(root, leaders, watch)
    return leaders.found()

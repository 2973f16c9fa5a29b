"""This module poses a search problem to the exact search over all subsets, and picks the winner."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby, islice
from math import inf, nan
from typing import NamedTuple

import numpy as np

from mlrlang.stats.search.problem import SearchProblem
from mlrlang.stats.search.qr_update import UpdatedQR
from mlrlang.stats.search.rule import Criterion, SaturatedModel, SearchRule, ValidationScore, criterion_for
from mlrlang.stats.search.submodel import TIE, Submodel


class SubsetFit(NamedTuple):
    """A `SubsetFit` is a subset of the terms, with the number of its coefficients and its SSE."""

    terms: tuple[int, ...]
    k: int
    sse: float
    validation_sse: float = nan


@dataclass(frozen=True, eq=False)
class SubsetRanking:
    """A `SubsetRanking` holds what the exact search found."""

    terms: set[int]
    """These are the terms of the winner."""
    subsets: list[SubsetFit]
    """These are the best subsets of each size, in order of size and then of SSE."""


def best(
    problem: SearchProblem,
    rule: SearchRule,
    validation: ValidationScore | None = None,
    deadline: float | None = None,
) -> SubsetRanking:
    """Find the best subsets, or raise `OutOfTime` past the `deadline`, a value of `time.monotonic`."""
    criterion = None if rule.size is not None or validation else criterion_for(problem, rule.by)
    winners, subsets = [], []
    for with_absorbed in range(len(problem.factors)):
        winner, found = _search(problem, rule, with_absorbed, criterion, deadline)
        winners += winner
        subsets += found
    if problem.absorbed is not None:
        subsets.sort(key=lambda subset: (len(subset.terms), subset.sse))
    if validation:
        subsets = [
            s._replace(validation_sse=validation(Submodel(problem, s.terms).predictor())) for s in subsets
        ]
    by_size = [
        list(islice(group, rule.top)) for _, group in groupby(subsets, lambda subset: len(subset.terms))
    ]

    if criterion:
        scores = [criterion.of(winner.k, winner.sse) for winner in winners]
    elif rule.size is not None:
        winners, scores = [by_size[-1][0]], [0.0]
    else:
        winners = [group[0] for group in by_size if group[0].k < problem.n]
        scores = [winner.validation_sse for winner in winners]
    if not winners:
        raise SaturatedModel
    least = min(scores)
    tied = [winner.terms for winner, value in zip(winners, scores, strict=True) if value <= least * (1 + TIE)]
    listed = [subset for group in by_size for subset in group] if rule.sizes else []
    return SubsetRanking(set(min(tied, key=lambda terms: (len(terms), terms))), listed)


def _search(
    problem: SearchProblem,
    rule: SearchRule,
    with_absorbed: int,
    criterion: Criterion | None,
    deadline: float | None,
) -> tuple[list[SubsetFit], list[SubsetFit]]:
    """Return any winner and the best of each size, among the models with or without the absorbed term."""
    from mlrlang.stats.subsets import COMPILE_FROM, COMPILE_REPEATED_FROM, RankPenalty, Subset, best_subsets

    candidates, factor = problem.candidates, problem.factors[with_absorbed]
    terms, keep = list(range(len(candidates))), list(rule.keep)
    if problem.absorbed is not None and with_absorbed:
        keep = candidates.closure([*keep, problem.absorbed])
    elif problem.absorbed is not None:
        terms = [term for term in terms if problem.absorbed not in (term, *candidates.contains[term])]
    largest = rule.largest(len(terms))
    if len(keep) > largest or not set(keep) <= set(terms):
        return [], []

    qr = UpdatedQR(factor.matrix, factor.noise)
    qr.enter([0] if candidates.intercept else [])
    fixed = qr.rank + factor.absorbed_rank
    penalties = None
    if criterion:
        # The subsets' ranks count from `fixed`. A last scale of infinity bars those with no residual df.
        ks = np.arange(fixed, min(fixed + factor.matrix.shape[1], problem.n))
        penalties = RankPenalty(np.append(criterion.scale(ks), inf), np.append(criterion.offset(ks), 0))
    place = {term: place for place, term in enumerate(terms)}

    def recode(subset: tuple[int, ...]) -> list[int]:
        return candidates.columns_of([terms[at] for at in subset])

    repeated = bool(problem.whole or problem.given_factor)  # Folds and samples report their own progress.
    found = best_subsets(
        qr.residuals(),
        [candidates.columns[term] for term in terms],
        requires=[[place[part] for part in candidates.contains[term]] for term in terms],
        keep=[place[term] for term in keep],
        largest=largest,
        top=rule.top,
        sizes=rule.sizes or not criterion,
        criterion=penalties,
        noise=factor.noise,
        recode=recode if candidates.recode else None,
        linked=[place[term] for term in candidates.linked if term in place],
        deadline=deadline,
        compile_from=COMPILE_REPEATED_FROM if repeated else COMPILE_FROM,
        quiet=repeated,
    )

    def fitted(subset: Subset) -> SubsetFit:
        return SubsetFit(tuple(terms[place] for place in subset.terms), fixed + subset.rank, subset.sse)

    return [fitted(found.winner)] if found.winner else [], [fitted(subset) for subset in found.subsets]

"""This module runs a search again on bootstrap samples of its rows, or of their groups."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from mlrlang import progress
from mlrlang.analysis.selection.held_blocks import repeated_scan
from mlrlang.analysis.selection.replaying import refitted
from mlrlang.analysis.selection.search import Search
from mlrlang.design.design import Design
from mlrlang.errors import MlrError
from mlrlang.expressions import Rows
from mlrlang.expressions.holdout import Holdout, choose_holdout
from mlrlang.parallel import Answer
from mlrlang.stats.crossproducts import cross_products, total
from mlrlang.stats.matrix import Matrix
from mlrlang.stats.search.bootstrap import SampleScan, can_search_samples, search_samples
from mlrlang.stats.search.problem import SearchProblem

_CHUNK = 1 << 20
"""So many rows of a sample are drawn at a time."""
_HELD_COUNTS, _HELD_COLUMNS = 1 << 25, 80_000
"""The samples in hand at once are limited by their counts of each row, and by their columns."""


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """A `Bootstrap` draws samples of some rows, singly or in whole groups."""

    rows: Rows
    units: Holdout

    @classmethod
    def of(cls, search: Search) -> Bootstrap:
        """Draw the groups of the index or of `cluster=`, if there are any."""
        rows, cluster = search.design.rows, search.model.options.cluster
        grouped = cluster or (rows.index and rows.index.group)
        return cls(rows, choose_holdout(rows, (), cluster, "groups" if grouped else "rows"))

    def counts(self, samples: int, seed: int) -> Iterator[np.ndarray]:
        """Yield how often each sample holds each row as loaded, by RandomState(seed).randint in turn."""
        generator = np.random.RandomState(seed)

        def draw(units: int) -> np.ndarray:
            counts = np.zeros(units, np.uint8)
            for start in range(0, units, _CHUNK):
                np.add.at(counts, generator.randint(units, size=min(_CHUNK, units - start)), np.uint8(1))
            return counts

        return (self.units.labelled(self.rows, draw, 0) for _ in range(samples))


def choices(search: Search, draws: Iterator[np.ndarray]) -> Iterator[set[int] | MlrError]:
    """Yield the terms that the search chooses in each sample, or why it cannot be run there."""
    if not search.selection.by_cross_products:
        yield from (_by_refitting(search, counts) for counts in draws)
        return
    design, candidates = search.design, search.pool.candidates
    held = max(min(_HELD_COUNTS // design.rows.table.n_rows, _HELD_COLUMNS // (design.spec.width + 1)), 1)
    scan = None
    if can_search_samples(candidates, search.rule):
        scan = _sample_scan(design, search.problem.gram.shift)
    while batch := list(islice(draws, held)):
        found: list[set[int] | None] = [None] * len(batch)
        if scan:
            found = search_samples(scan, design.spec.width + 1, np.array(batch).T, candidates, search.rule)
        ends = search.ends(
            _problem(search, counts) for counts, terms in zip(batch, found, strict=True) if terms is None
        )
        for terms in found:
            if terms is None:
                end = next(ends)
                yield end if isinstance(end, MlrError) else end.terms
            else:
                yield terms


def _sample_scan(design: Design, shift: np.ndarray) -> SampleScan:
    """Return passes over the design's columns less `shift`, with each row's weight in each sample."""
    scan = repeated_scan(design, lambda _, matrix, weights: (matrix.shifted(shift), weights))
    return lambda task, counts: scan(lambda block, own: task(block[0], _weighted(own, block[1])), counts)


def _weighted(counts: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return counts.T * (1.0 if weights is None else weights)


def _by_refitting(search: Search, counts: np.ndarray) -> set[int] | MlrError:
    """Return the terms chosen on the distinct rows of a sample, or why the search cannot be run there.

    A row or cluster that went in twice would count as two in a sandwich, and leak between a lasso's folds.
    """
    formula = search.model.trained("stability").candidates.formula
    try:
        with progress.listening(None):  # The count of samples stays on the screen.
            model = refitted(search.model, search.design.rows, counts > 0, [search.selection], formula)
    except MlrError as error:
        return error
    return {place for place, term in enumerate(search.terms) if term in model.formula.terms}


def _problem(search: Search, counts: np.ndarray) -> SearchProblem:
    """Return the search problem of a sample, in which each row's weight is multiplied by its count."""
    whole, scan = search.problem, partial(_scan_sample, search.design, counts)
    task = partial(cross_products, intercept=whole.candidates.intercept, absorb=whole.absorbed is not None)
    return whole.part(replace(total(scan(task)), n=int(counts.sum())), scan)


def _scan_sample(
    design: Design, counts: np.ndarray, task: Callable[[Matrix, np.ndarray | None], Answer]
) -> Iterator[Answer]:
    return replace(design, rows=design.rows.only(counts > 0)).scan(
        lambda matrix, weights, times: task(matrix, _weighted(times, weights)), counts
    )

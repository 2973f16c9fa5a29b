"""What a search works on: the candidate terms, and the rows reduced to factors."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlrlang.stats.matrix import Scan
from mlrlang.stats.search.factor import Factor, factorise
from mlrlang.stats.summary import Summary


@dataclass(frozen=True, eq=False)
class Candidates:
    """Terms, numbered from 0, as columns of one design. An intercept is column 0, and always in the model.

    A term's `columns` span what it adds under any coding that R may give it, so that a term which leaves
    recodes nothing. The exceptions are the `linked` terms, whose span depends on which of them are present:
    `recode` gives the columns of any set of those.
    """

    columns: Sequence[Sequence[int]]
    contains: Sequence[Sequence[int]]
    """For each term, all those that it is never in without."""
    intercept: bool
    linked: frozenset[int] = frozenset()
    recode: Callable[[tuple[int, ...]], Sequence[int]] | None = None

    def __len__(self) -> int:
        return len(self.columns)

    def columns_of(self, terms: Collection[int]) -> list[int]:
        columns = [column for term in terms if term not in self.linked for column in self.columns[term]]
        if self.recode:
            columns += self.recode(tuple(sorted(self.linked.intersection(terms))))
        return sorted(columns)

    def closure(self, terms: Collection[int]) -> list[int]:
        """The terms with all that they contain."""
        return sorted({*terms, *(part for term in terms for part in self.contains[term])})


@dataclass(frozen=True, eq=False)
class Problem:
    """Candidates on some rows. Their columns are numbered among the summary's inner ones.

    A term of very many columns, which the summary keeps apart, is `absorbed`. There are then two factors, for
    models without it and with it, and neither holds its columns.
    """

    candidates: Candidates
    summary: Summary
    factors: tuple[Factor, ...]
    absorbed: int | None

    @property
    def n(self) -> int:
        return self.summary.n

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.sqrt(self.summary.cross.diagonal())


def pose(
    candidates: Candidates,
    summary: Summary,
    scan: Scan,
    whole: Problem | None = None,
    by_rows: Callable[[], np.ndarray] | None = None,
) -> Problem:
    """The problem on the rows of `summary` and `scan`, which may be some of those of `whole`."""
    known = whole.factors if whole else (None, None)
    if not len(summary.outer):
        return Problem(candidates, summary, (factorise(summary, scan, known[0], by_rows),), None)
    without = replace(
        summary, outer=summary.outer[:0], diagonal=summary.diagonal[:0], border=summary.border[:, :0]
    )
    factors = factorise(without, scan, known[0]), factorise(summary, scan, known[1])
    if whole:
        return replace(whole, summary=summary, factors=factors)
    absorbed = next(term for term, columns in enumerate(candidates.columns) if summary.outer[0] in columns)
    inner = [np.flatnonzero(np.isin(summary.inner, columns)).tolist() for columns in candidates.columns]
    recode = candidates.recode
    renumbered = recode and (lambda terms: np.searchsorted(summary.inner, recode(terms)).tolist())
    return Problem(replace(candidates, columns=inner, recode=renumbered), summary, factors, absorbed)


def containers(contains: Sequence[Sequence[int]]) -> list[list[int]]:
    """For each term, those that contain it."""
    within: list[list[int]] = [[] for _ in contains]
    for whole, parts in enumerate(contains):
        for part in parts:
            within[part].append(whole)
    return within

"""This module defines what a search works on: the candidate terms, and the rows reduced to factors."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlrlang.stats.crossproducts import CrossProducts
from mlrlang.stats.matrix import Scan
from mlrlang.stats.search.factor import GramFactor, factorise


@dataclass(frozen=True, eq=False)
class Candidates:
    """`Candidates` are terms, numbered from 0, as columns of one design. Any intercept is column 0.

    The intercept is always in the model. A term's `columns` span what it adds under any coding that R may
    give it, so that a term which leaves recodes nothing. The exceptions are the `linked` terms, whose span
    depends on which of them are present: `recode` gives the columns of any set of those.
    """

    columns: Sequence[Sequence[int]]
    contains: Sequence[Sequence[int]]
    """This lists for each term all those that it is never in without."""
    intercept: bool
    linked: frozenset[int] = frozenset()
    recode: Callable[[tuple[int, ...]], Sequence[int]] | None = None

    def __len__(self) -> int:
        return len(self.columns)

    def mask(self, terms: Iterable[int | None]) -> np.ndarray:
        """Return a mask that is true for the given terms."""
        mask = np.zeros(len(self), bool)
        mask[[term for term in terms if term is not None]] = True
        return mask

    @cached_property
    def _containments(self) -> np.ndarray:
        """Return each pair of a term and one that it contains, as a row of wholes over a row of parts."""
        pairs = [(whole, part) for whole, parts in enumerate(self.contains) for part in parts]
        return np.array(pairs, np.intp).reshape(-1, 2).T

    def movable(self, inside: np.ndarray, kept: np.ndarray, adds: bool) -> np.ndarray:
        """Say which terms may enter, or leave, without parting an interaction from those that it contains.

        `inside` masks the terms of a model, or has a row for each of several. The `kept` terms never leave.
        """
        wholes, parts = self._containments
        movable = ~inside if adds else inside & ~kept
        # A part that is out blocks the entry of its whole, and a whole that is in blocks its part's removal.
        *models, pairs = (~inside[..., parts] if adds else inside[..., wholes]).nonzero()
        movable[(*models, (wholes if adds else parts)[pairs])] = False
        return movable

    @cached_property
    def only_column(self) -> np.ndarray:
        """Return the column of each term that has just one, and -1 for the others."""
        return np.array([own[0] if len(own) == 1 else -1 for own in self.columns], np.intp)

    @cached_property
    def _width_classes(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return `by_width` for all the terms. A class has the widths up to 2, 4, 8 and so on."""
        widths = np.array([len(own) for own in self.columns])
        classes, found = np.ceil(np.log2(np.maximum(widths, 2))), []
        for each in np.unique(classes):
            terms = np.flatnonzero(classes == each)
            columns = np.full((len(terms), max(widths[terms].max(), 1)), -1)
            for row, term in zip(columns, terms.tolist(), strict=True):
                row[: widths[term]] = self.columns[term]
            found.append((terms, columns))
        return found

    def by_width(self, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the terms of a mask in classes of like width, each with a row of columns padded with -1."""
        for terms, columns in self._width_classes:
            if (own := wanted[terms]).any():
                yield terms[own], columns[own]

    def columns_of(self, terms: Collection[int]) -> list[int]:
        """Return the columns of some terms, in order."""
        columns = [column for term in terms if term not in self.linked for column in self.columns[term]]
        if self.recode:
            columns += self.recode(tuple(sorted(self.linked.intersection(terms))))
        return sorted(columns)

    def model_columns(self, terms: Collection[int]) -> list[int]:
        """Return the columns of the model with these terms, the intercept's included."""
        columns = self.columns_of(terms)
        return [0, *columns] if self.intercept else columns

    def closure(self, terms: Collection[int]) -> list[int]:
        """Return the terms with all that they contain."""
        return sorted({*terms, *(part for term in terms for part in self.contains[term])})


@dataclass(frozen=True, eq=False)
class SearchProblem:
    """A `SearchProblem` is the candidates on some rows, with columns numbered among the inner ones of `gram`.

    A factor of very many levels, which the cross-products keep apart, is the `absorbed` term.
    """

    candidates: Candidates
    gram: CrossProducts
    absorbed: int | None
    scan: Scan
    epsilon: np.ndarray | None = None
    """This is the relative rounding error of each column of X, if some were stored in single precision."""
    whole: SearchProblem | None = None
    """This is the problem on rows that include these, if they are a fold or a sample."""
    by_rows: Callable[[], np.ndarray] | None = None
    """This gives the QR factor of the rows more quickly than `scan` would."""
    given_factor: GramFactor | None = None
    """This is searched in place of the rows' own factor, in a problem with no absorbed term."""

    @property
    def n(self) -> int:
        """Return the number of rows."""
        return self.gram.n

    @cached_property
    def lengths(self) -> np.ndarray:
        """Return the length of each column about its shift."""
        return np.sqrt(self.gram.cross.diagonal())

    @cached_property
    def factors(self) -> tuple[GramFactor, ...]:
        """Return the factors of the cross-products that a search works on.

        There is one; or with an absorbed term, one without that term and then one with it regressed out.
        """
        if self.given_factor:
            return (self.given_factor,)
        gram, known = self.gram, self.whole.factors if self.whole else (None, None)
        if self.absorbed is None:
            return (factorise(gram, self.scan, self.epsilon, known[0], self.by_rows),)
        without = replace(gram, outer=gram.outer[:0], diagonal=gram.diagonal[:0], border=gram.border[:, :0])
        pairs = zip((without, gram), known, strict=True)
        return tuple(factorise(own, self.scan, self.epsilon, whole) for own, whole in pairs)

    def part(
        self, gram: CrossProducts, scan: Scan, by_rows: Callable[[], np.ndarray] | None = None
    ) -> SearchProblem:
        """Return the problem on some of these rows."""
        return SearchProblem(self.candidates, gram, self.absorbed, scan, self.epsilon, self, by_rows)


def search_problem(
    candidates: Candidates, gram: CrossProducts, scan: Scan, epsilon: np.ndarray | None = None
) -> SearchProblem:
    """Return the problem on the rows of `gram` and `scan`, with the candidates' columns renumbered."""
    if not len(gram.outer):
        return SearchProblem(candidates, gram, None, scan, epsilon)
    absorbed = next(term for term, columns in enumerate(candidates.columns) if gram.outer[0] in columns)
    place = {column: place for place, column in enumerate(gram.inner.tolist())}
    inner = [[place[column] for column in columns if column in place] for columns in candidates.columns]
    recode = candidates.recode
    renumbered = recode and (lambda terms: [place[column] for column in recode(terms)])
    return SearchProblem(replace(candidates, columns=inner, recode=renumbered), gram, absorbed, scan, epsilon)


def columns_of_gram(gram: CrossProducts, columns: np.ndarray) -> CrossProducts:
    """Return the cross-products of some columns, which ascend and include any absorbed ones."""
    inner = np.flatnonzero(np.isin(gram.inner, columns))
    return CrossProducts(
        gram.n,
        gram.shift[columns],
        gram.cross[inner[:, None], inner],
        np.searchsorted(columns, gram.inner[inner]),
        np.searchsorted(columns, gram.outer),
        gram.diagonal,
        gram.border[inner],
    )


def containers(contains: Sequence[Sequence[int]]) -> list[list[int]]:
    """Return for each term those that contain it."""
    within: list[list[int]] = [[] for _ in contains]
    for whole, parts in enumerate(contains):
        for part in parts:
            within[part].append(whole)
    return within

"""This module builds one design that holds every model that a search may visit, however R would code it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

from mlrlang.design.spec import CodedTerm, Spec
from mlrlang.expressions.catalog import look_up
from mlrlang.expressions.learn import learning_calls
from mlrlang.stats.search.problem import Candidates
from mlrlang.syntax.nodes import Call, Node

Parts = frozenset[Node]


@dataclass(frozen=True, eq=False)
class Pool:
    """A `Pool` is a design with the columns of every submodel, and says where each candidate's are."""

    spec: Spec
    """This is the candidates' own spec, where that will do."""
    candidates: Candidates
    absorb: bool
    """This says whether its largest factor may be kept apart in the cross-products."""


def pool_of(spec: Spec) -> Pool:
    """Code the candidates so that a term which leaves recodes no other.

    A factor gets contrasts where the rest of its term is always in the model with it, and else indicators.
    That spans what R's coding of any sub-formula spans, with one exception. In `x:z + x:f`, R gives f
    contrasts although no term supplies x. Then the pool holds each coding, and R's rule picks at every move.
    """
    parts = [frozenset(term.term.expressions) for term in spec.terms]
    certain = _certain(spec)
    holders: dict[Node, set[int]] = defaultdict(set)
    for place, own in enumerate(parts):
        for node in own:
            holders[node].add(place)

    def holding(nodes: Parts) -> set[int]:
        return set.intersection(*(holders[node] for node in nodes)) if nodes else set()

    contains: list[list[int]] = [[] for _ in parts]
    for place, own in enumerate(parts):
        for whole in holding(own) - {place}:
            contains[whole].append(place)

    factors = {node for node, variable in spec.variables.items() if variable.levels is not None}
    codings, linked, needs_recoding = [], set[int](), False
    for place, (term, own) in enumerate(zip(spec.terms, parts, strict=True)):
        codings.append(tuple(v.node in factors and own - {v.node} not in certain for v in term.variables))
        for variable, full in zip(term.variables, codings[-1], strict=True):
            rest = own - {variable.node}
            earlier = [other for other in holding(rest) if other < place] if full else []
            needs_recoding = needs_recoding or any(not parts[other] - rest <= factors for other in earlier)
            linked.update(earlier)
        if any(codings[-1]) or (own & factors and not spec.formula.intercept):
            linked.add(place)
    if needs_recoding:
        return _of_every_coding(spec, codings, contains, frozenset(linked))
    if codings != [term.full for term in spec.terms]:
        spec = _with_terms(
            spec, [replace(term, full=full) for term, full in zip(spec.terms, codings, strict=True)]
        )
    columns = [range(columns.start, columns.stop) for columns in spec.slices]
    return Pool(spec, Candidates(columns, contains, spec.formula.intercept), True)


def _of_every_coding(
    spec: Spec, codings: Sequence[tuple[bool, ...]], contains: Sequence[Sequence[int]], linked: frozenset[int]
) -> Pool:
    """Return a pool with each coding that R may give each term, for candidates that recode each other."""

    def variants(term: CodedTerm, fullest: tuple[bool, ...]) -> Iterator[tuple[bool, ...]]:
        pairs = zip(term.variables, fullest, strict=True)
        either = [full or (v.levels is not None and not spec.formula.intercept) for v, full in pairs]
        return product(*((False, True) if varies else (False,) for varies in either))

    entries = [
        (place, full) for place, term in enumerate(spec.terms) for full in variants(term, codings[place])
    ]
    pool = _with_terms(spec, [replace(spec.terms[place], full=full) for place, full in entries])
    at = {
        entry: range(columns.start, columns.stop) for entry, columns in zip(entries, pool.slices, strict=True)
    }
    plain = Candidates([at[entry] for entry in enumerate(codings)], contains, spec.formula.intercept)

    @lru_cache(maxsize=4_096)
    def recode(terms: tuple[int, ...]) -> list[int]:
        present = plain.closure(terms)
        coded = spec.recoded(spec.terms[place].term for place in present).terms
        pairs = zip(present, coded, strict=True)
        return [column for place, term in pairs if place in terms for column in at[place, term.full]]

    widest = max((spec.terms[place].cells for place in range(len(codings)) if place not in linked), default=0)
    absorb = all(
        term.cells < widest for (place, _), term in zip(entries, pool.terms, strict=True) if place in linked
    )
    return Pool(pool, replace(plain, linked=linked, recode=recode), absorb)


def _with_terms(spec: Spec, terms: Sequence[CodedTerm]) -> Spec:
    pool = replace(spec, terms=tuple(terms))
    pool.check_size()
    return pool


def _certain(spec: Spec) -> set[Parts]:
    """Return the terms that are in the model whenever one that contains them is. The intercept is empty."""
    terms = {frozenset(term.expressions) for term in spec.formula.terms}
    return terms | {frozenset()} if spec.formula.intercept or spec.formula.fixed else terms


def span_learners(spec: Spec) -> list[Call]:
    """Find calls that make a fit to other rows span other functions, as `ns(x)` does but not `scale(x)`."""
    certain = _certain(spec)
    calls = list(learning_calls(spec.formula.offsets))
    for term in spec.formula.terms:
        for node in term.expressions:
            for call in learning_calls([node]):
                # Another centre or scale only mixes in the rest of the term.
                if (
                    call is not node
                    or look_up(call).spans
                    or frozenset(term.expressions) - {node} not in certain
                ):
                    calls.append(call)
    return [call for call in dict.fromkeys(calls) if not look_up(call).names_levels]

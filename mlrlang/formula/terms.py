"""This module holds an expanded formula and its terms."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from math import inf, pi

from mlrlang.errors import Span
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Call, Chain, Name, Node, Number, Tilde

CONSTANTS = {"TRUE": True, "FALSE": False, "True": True, "False": False, "NA": None, "pi": pi, "Inf": inf}
"""These names have a fixed value in an expression, unless a column has the name."""


@dataclass(frozen=True)
class Term:
    """A `Term` is one expression, or the interaction of several."""

    expressions: tuple[Node, ...]
    span: Span | None = field(default=None, compare=False, repr=False)

    @cached_property
    def factors(self) -> tuple[str, ...]:
        """Return the text of each expression."""
        return tuple(unparse(expression) for expression in self.expressions)

    @property
    def node(self) -> Node:
        """Return the term as syntax, with `:` between its expressions."""
        return _joined(self.expressions, ":")

    def __str__(self) -> str:
        return self.factors[0] if len(self.expressions) == 1 else unparse(self.node)

    def __repr__(self) -> str:
        return f"Term({str(self)!r})"


@dataclass(frozen=True)
class Formula:
    """A `Formula` holds the expanded parts of `response ~ terms | fixed | endogenous ~ instruments`."""

    response_node: Node | None
    terms: tuple[Term, ...]
    intercept: bool = True
    offsets: tuple[Node, ...] = ()
    """These are the arguments of offset()."""
    unexpanded: Node | None = None
    """This is the right side as written, while it holds a dot whose columns are unknown."""
    fixed: tuple[Term, ...] = ()
    """These are the keys whose effects are absorbed, in the order written."""
    endogenous: tuple[Term, ...] = ()
    """These are the instrumented terms, which are among `terms` only in the formula of a design."""
    instruments: tuple[Term, ...] = ()
    """These are the excluded instruments, which are not among `terms` either."""

    @property
    def response(self) -> str | None:
        """Return the text of the response, or None for a one-sided formula."""
        return None if self.response_node is None else unparse(self.response_node)

    @property
    def variables(self) -> tuple[str, ...]:
        """Return the columns that the formula reads. Inside a function, constants such as pi do not count."""
        nodes = [
            self.response_node,
            *(node for term in self.terms for node in term.expressions),
            *self.offsets,
            *(
                node
                for term in (*self.fixed, *self.endogenous, *self.instruments)
                for node in term.expressions
            ),
        ]
        names = (
            name.name
            for node in nodes
            if node is not None
            for name in column_names(node)
            if name is node or name.name not in CONSTANTS
        )
        return tuple(dict.fromkeys(names))

    def with_terms(self, terms: Iterable[Term]) -> Formula:
        """Return the same formula with other `terms`, which are put in order of degree."""
        return replace(
            self, terms=tuple(sorted(terms, key=lambda term: len(term.expressions))), unexpanded=None
        )

    @cached_property
    def tree(self) -> Tilde:
        """Return syntax that expands to this formula."""
        first_stage = Tilde(_sum(self.endogenous), _sum(self.instruments)) if self.endogenous else None
        right = self.unexpanded or self._right_side()
        return Tilde(self.response_node, right, _sum(self.fixed) if self.fixed else None, first_stage)

    def _right_side(self) -> Node:
        terms = [term for term in self.terms if term not in self.endogenous]
        intercept = self.intercept or bool(self.fixed)  # Fixed effects hold one, however they are written.
        parts = [term.node for term in _in_writing_order(terms, self.response_node)]
        parts += [Call("offset", (offset,)) for offset in self.offsets]
        signs = ["+"] * (len(parts) - 1)
        if lead := _ordering_term(parts, terms, self.response_node):
            parts, signs = [lead, lead, *parts], ["-", "+", *signs]
        if not parts:
            return Number(float(intercept))
        if not intercept:
            parts, signs = [*parts, Number(1.0)], [*signs, "-"]
        return Chain(tuple(parts), tuple(signs)) if signs else parts[0]

    def __str__(self) -> str:
        return unparse(self.tree)

    def __repr__(self) -> str:
        return f"Formula({str(self)!r})"


def column_names(node: Node) -> Iterator[Name]:
    """Yield the names in an expression that may be columns: all but the coding in C(city, sum)."""
    if isinstance(node, Name):
        yield node
    is_coding = isinstance(node, Call) and node.function == "C"
    for child in node.children[:1] if is_coding else node.children:
        yield from column_names(child)


def _joined(nodes: Sequence[Node], operator: str) -> Node:
    return nodes[0] if len(nodes) == 1 else Chain(tuple(nodes), (operator,) * (len(nodes) - 1))


def _sum(terms: Sequence[Term]) -> Node:
    return _joined([term.node for term in terms], "+")


def _predecessors(terms: Sequence[Term]) -> dict[Node, set[Node]]:
    """Map each variable to those that must be mentioned before it.

    That is because a term's factors stand in the order of their first mention.
    """
    before: dict[Node, set[Node]] = defaultdict(set)
    for term in terms:
        for first, second in pairwise(term.expressions):
            before[second].add(first)
    return before


def _in_writing_order(terms: Sequence[Term], response: Node | None) -> Sequence[Term]:
    """Order terms by degree, as far as the text then reads back the same.

    `b + a:b` would come back with `b:a`, so it is written `a:b + b`.
    """
    before = _predecessors(terms)
    if not before:
        return terms
    queues: dict[int, deque[Term]] = defaultdict(deque)
    for term in terms:
        queues[len(term.expressions)].append(term)
    seen, written = {response}, []

    def is_ready(term: Term) -> bool:
        return all(node in seen or before[node] - seen <= set(term.expressions) for node in term.expressions)

    for _ in terms:
        ready = next((queue for queue in queues.values() if queue and is_ready(queue[0])), None)
        if ready is None:
            return terms
        written.append(ready.popleft())
        seen.update(written[-1].expressions)
    return written


def _ordering_term(parts: Sequence[Node], terms: Sequence[Term], response: Node | None) -> Node | None:
    """Return a term to add and remove first, if no order of writing keeps the factors' order without it."""
    before = _predecessors(terms)
    if not before:
        return None
    position = {response: 0}
    for part in parts:
        for node in part.operands if isinstance(part, Chain) and part.operators[0] == ":" else [part]:
            position.setdefault(node, len(position))
    if all(position[first] < position[second] for second in before for first in before[second]):
        return None
    from graphlib import CycleError, TopologicalSorter

    try:
        return _joined(list(TopologicalSorter(before).static_order()), ":")
    except CycleError:  # Terms taken from different formulas may disagree.
        return None

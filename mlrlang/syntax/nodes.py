"""The nodes of expressions and formulas. Two nodes are equal when they say the same, wherever they stand."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from mlrlang.errors import Span


@dataclass(frozen=True)
class Node:
    span: Span | None = field(default=None, compare=False, repr=False, kw_only=True)

    @property
    def children(self) -> tuple[Node, ...]:
        return ()


@dataclass(frozen=True)
class Number(Node):
    value: float


@dataclass(frozen=True)
class Text(Node):
    value: str


@dataclass(frozen=True)
class Name(Node):
    """A name, without its backticks. TRUE, FALSE, NA and pi are names too: a column so called wins."""

    name: str


@dataclass(frozen=True)
class Dot(Node):
    pass


@dataclass(frozen=True)
class Unary(Node):
    operator: str
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)


@dataclass(frozen=True)
class Chain(Node):
    """Operands joined by operators of one precedence, applied left to right.

    A long sum is one flat chain, so a tree is only as deep as its brackets. `^` groups to the right,
    and its chains always have two operands.
    """

    operands: tuple[Node, ...]
    operators: tuple[str, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands


@dataclass(frozen=True)
class Call(Node):
    function: str
    arguments: tuple[Node, ...] = ()
    keywords: tuple[tuple[str, Node], ...] = ()

    @property
    def children(self) -> tuple[Node, ...]:
        return (*self.arguments, *(value for _, value in self.keywords))


def walk(node: Node) -> Iterator[Node]:
    """Every node of a tree, children before their parent."""
    for child in node.children:
        yield from walk(child)
    yield node

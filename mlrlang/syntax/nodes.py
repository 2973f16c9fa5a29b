"""The nodes of expressions and formulas. Two nodes are equal when they say the same, wherever they stand."""

from __future__ import annotations

from collections.abc import Callable, Iterator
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


@dataclass(frozen=True)
class Tilde(Node):
    """A formula as it was written."""

    response: Node | None
    right: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.right,) if self.response is None else (self.response, self.right)


def walk(node: Node) -> Iterator[Node]:
    """Every node of a tree, children before their parent."""
    for child in node.children:
        yield from walk(child)
    yield node


def rewrite(node: Node, change: Callable[[Node], Node]) -> Node:
    """The tree with `change` applied to each node that has no children."""
    match node:
        case Unary(operator, operand):
            return Unary(operator, rewrite(operand, change), span=node.span)
        case Chain(operands, operators):
            return Chain(tuple(rewrite(operand, change) for operand in operands), operators, span=node.span)
        case Call(function, arguments, keywords) if node.children:
            return Call(
                function,
                tuple(rewrite(argument, change) for argument in arguments),
                tuple((key, rewrite(value, change)) for key, value in keywords),
                span=node.span,
            )
    return change(node)

"""This module holds the nodes of expressions and formulas.

Two nodes are equal when they say the same, wherever they stand.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from mlrlang.errors import Span

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


@dataclass(frozen=True)
class Node:
    """A `Node` is a piece of syntax, with the span of text that it came from, if any."""

    span: Span | None = field(default=None, compare=False, repr=False, kw_only=True)

    @property
    def children(self) -> tuple[Node, ...]:
        """Return the nodes directly within this one."""
        return ()


@dataclass(frozen=True)
class Number(Node):
    """A `Number` is a numeric literal."""

    value: float


@dataclass(frozen=True)
class Text(Node):
    """A `Text` is text in quotes, held without them."""

    value: str


@dataclass(frozen=True)
class Name(Node):
    """A `Name` is held without its backticks.

    TRUE, FALSE, NA and pi are names too: a column so called wins.
    """

    name: str


@dataclass(frozen=True)
class Dot(Node):
    """A `Dot` stands for the other columns, or in `update` for what was there before."""


@dataclass(frozen=True)
class Unary(Node):
    """A `Unary` is a sign or `!` before its operand."""

    operator: str
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        """Return its operand."""
        return (self.operand,)


@dataclass(frozen=True)
class Chain(Node):
    """A `Chain` joins operands by operators of one precedence, which apply from left to right.

    A long sum is one flat chain, so a tree is only as deep as its brackets. `^` groups to the right,
    and its chains always have two operands.
    """

    operands: tuple[Node, ...]
    operators: tuple[str, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        """Return its operands."""
        return self.operands


@dataclass(frozen=True)
class Call(Node):
    """A `Call` applies a function to arguments by position and by keyword."""

    function: str
    arguments: tuple[Node, ...] = ()
    keywords: tuple[tuple[str, Node], ...] = ()

    @property
    def children(self) -> tuple[Node, ...]:
        """Return its arguments, with those by keyword last."""
        return (*self.arguments, *(value for _, value in self.keywords))


@dataclass(frozen=True)
class Tilde(Node):
    """A `Tilde` is a formula as it was written: `response ~ right | fixed | endogenous ~ instruments`."""

    response: Node | None
    right: Node
    fixed: Node | None = None
    first_stage: Tilde | None = None
    """This is the last part, whose response is the endogenous terms and whose right side the instruments."""

    @property
    def children(self) -> tuple[Node, ...]:
        """Return the parts that it has, from left to right."""
        return tuple(part for part in (self.response, self.right, self.fixed, self.first_stage) if part)

    def map(self, change: Callable[[Node], Node]) -> Tilde:
        """Return this formula with `change` applied to the expression in each of its parts."""
        return Tilde(
            self.response and change(self.response),
            change(self.right),
            self.fixed and change(self.fixed),
            self.first_stage and self.first_stage.map(change),
            span=self.span,
        )


@dataclass(frozen=True)
class Clause(Node):
    """A `Clause` follows a statement's arguments. Its `kind` is option, where or as."""

    kind: str
    key: Name
    value: Node

    @property
    def children(self) -> tuple[Node, ...]:
        """Return its value."""
        return (self.value,)


def walk(node: Node) -> Iterator[Node]:
    """Yield every node of a tree, children before their parent."""
    for child in node.children:
        yield from walk(child)
    yield node


def map_children(node: Node, change: Callable[[Node], Node]) -> Node:
    """Return an expression with `change` applied to each of its operands or arguments."""
    match node:
        case Unary(operator, operand):
            return Unary(operator, change(operand), span=node.span)
        case Chain(operands, operators):
            return Chain(tuple(map(change, operands)), operators, span=node.span)
        case Call(function, arguments, keywords):
            return Call(
                function,
                tuple(map(change, arguments)),
                tuple((key, change(value)) for key, value in keywords),
                span=node.span,
            )
    return node


def rewrite(node: Node, change: Callable[[Node], Node]) -> Node:
    """Return an expression with `change` applied to each node that has no children."""
    if isinstance(node, Unary | Chain | Call) and node.children:
        return map_children(node, lambda child: rewrite(child, change))
    return change(node)

"""This module holds the shapes in which `=` joins two sides."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from mlrlang.commands.parameters import NAME, Argument
from mlrlang.commands.shapes.base import Shape, as_name, wrong
from mlrlang.errors import Source
from mlrlang.syntax.grammar import scan
from mlrlang.syntax.nodes import Chain, Name, Node
from mlrlang.syntax.statements import Form, parse_statement
from mlrlang.syntax.tokens import Token
from mlrlang.syntax.values import flattened, spelled, to_node


class _Equations(Shape):
    form: Form = "equations"
    offers: Sequence[str] = ("columns",)

    def from_python(self, values: Sequence[Any]) -> Sequence[Node]:
        source = Source(", ".join(spelled(node) for node in flattened(values)))
        tokens = [Token("NAME", "", source, 0, 0), *(token for token in scan(source) if token.text != "\n")]
        statement = parse_statement(tokens, self.form)
        self.count(statement.clauses, 0, 0)
        return statement.arguments


def _sides(node: Node) -> tuple[Node, ...]:
    return node.operands if isinstance(node, Chain) and node.operators[0] == "=" else (node,)


class Condition(_Equations):
    """A `Condition` takes one expression, and gives its node."""

    usage = "CONDITION"

    def read(self, arguments: Sequence[Node]) -> Node:
        """Give the one condition, and refuse `=` in place of `==`."""
        if len(arguments) > 1:
            raise wrong("there is more than one condition", arguments[1], "join conditions with & or |")
        self.count(arguments, 1, 1)
        if len(_sides(arguments[0])) > 1:
            hint = "write " + " == ".join(side.span.text for side in _sides(arguments[0]) if side.span)
            raise wrong("a comparison is written with ==", arguments[0], hint)
        return arguments[0]


class Assignments(_Equations):
    """`Assignments` takes `a = x + 1, b = ...`, and gives pairs of a name and a node.

    With `names`, each right side must be a name too.
    """

    def __init__(self, names: bool = False) -> None:
        self.names = names
        self.usage = "NEW = OLD" if names else "NAME = EXPRESSION"

    def read(self, arguments: Sequence[Node]) -> tuple[tuple[Name, Node], ...]:
        """Give each name with what is assigned to it."""
        self.count(arguments, 1, None)
        pairs = []
        for node in arguments:
            if len(_sides(node)) != 2:
                raise wrong("one = is expected here", node)
            left, right = _sides(node)
            pairs.append((as_name(left), as_name(right) if self.names else right))
        return tuple(pairs)


class Declarations(_Equations):
    """`Declarations` takes `a, b = 0.5`, and gives pairs of a name and its default or None."""

    usage = "NAME [= DEFAULT], ..."
    offers = ()

    def read(self, arguments: Sequence[Node]) -> tuple[tuple[Name, Argument | None], ...]:
        """Give each parameter's name with its default."""
        self.count(arguments, 1, None)
        pairs = []
        for node in arguments:
            name, *rest = _sides(node)
            if not (isinstance(name, Name) and re.fullmatch(NAME, name.name)):
                raise wrong("a parameter's name is letters, digits and _", name)
            default = Argument.of(rest[0]) if len(rest) == 1 else None
            if rest and default is None:
                raise wrong("a default is one number, text in quotes or column's name", rest[-1])
            pairs.append((name, default))
        return tuple(pairs)


class Restrictions(_Equations):
    """`Restrictions` takes linear equations in coefficients, and gives pairs of left and right sides.

    Each coefficient is one `Name`, spaced as it was typed. `a` alone is `a = 0`, and `a = b = 0` is two
    restrictions.
    """

    form = "restrictions"
    usage = "RESTRICTION, ..."
    offers = ("coefficients",)

    def read(self, arguments: Sequence[Node]) -> tuple[tuple[Node, Node], ...]:
        """Give the two sides of each restriction."""
        self.count(arguments, 1, None)
        chains = [sides if sides[1:] else (*sides, to_node(0)) for sides in map(_sides, arguments)]
        return tuple((side, sides[-1]) for sides in chains for side in sides[:-1])

"""This module holds the kinds of option.

Each reads its value from a node, so scripts and Python calls get the same checks.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from math import inf, isfinite
from typing import Any

from mlrlang.errors import MlrError, closest
from mlrlang.syntax import nodes, quote_text
from mlrlang.syntax.nodes import Node
from mlrlang.syntax.values import Held, items, number_of, spelled, unquoted_expression
from mlrlang.wording import either


def choose(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice that `word` spells, whatever its letter case and spacing."""
    folded = word.replace(" ", "").casefold()
    return next((choice for choice in choices if choice.casefold() == folded), None)


@dataclass(eq=False, repr=False)
class Option:
    """An `Option` takes text, in quotes or not. Its subclasses take other values."""

    name: str
    help: str
    default: Any = None
    _: KW_ONLY
    choices: Sequence[str] = ()
    """A `Choice` takes these words, and a number may be one instead. Elsewhere they are only suggestions."""
    least: float = -inf
    most: float = inf

    def takes(self) -> str:
        """Say what it takes, in words for help and for errors."""
        return "text"

    def read(self, node: Node) -> Any:
        """Return the value that a node gives it, or raise an error for one that it does not take."""
        if isinstance(node, Held) or items(node) != (node,):
            raise self.refusal(node)
        return spelled(node)

    def refusal(self, node: Node, hint: str | None = None) -> MlrError:
        """Make the error for a value that it does not take."""
        given = spelled(node)
        if hint is None and (near := closest(given, self.choices)):
            hint = f"did you mean {self.name}={near}?"
        message = f"{self.name}= takes {self.takes()}, not {given}"
        return MlrError("bad-option", message, hint or f"{self.name}= is {self.help}", node.span)

    def shown(self, value: Any) -> str:
        """Write a value as it would be typed."""
        if isinstance(value, bool):
            return "yes" if value else "no"
        return quote_text(value) if isinstance(value, str) and value not in self.choices else str(value)


class Path(Option):
    """A `Path` takes a file's name, from which `Session.file` makes a path."""

    def takes(self) -> str:
        """Say that it takes a file's name."""
        return "a file's name"


class Choice(Option):
    """A `Choice` takes one of the words in `choices`, whatever its letter case."""

    def takes(self) -> str:
        """List the choices."""
        return either(self.choices)

    def read(self, node: Node) -> Any:
        """Give the choice that a node spells."""
        if (word := choose(spelled(node), self.choices)) is None:
            raise self.refusal(node)
        return word


class Switch(Option):
    """A `Switch` takes yes or no, and gives a bool."""

    def takes(self) -> str:
        """Say that it takes yes or no."""
        return "yes or no"

    def read(self, node: Node) -> bool:
        """Read yes or no, or R's words for them."""
        word = spelled(node).lower()
        if word not in ("yes", "true", "t", "no", "false", "f"):
            raise self.refusal(node, f"write {self.name}=yes or {self.name}=no")
        return word[0] in "yt"


class Real(Option):
    """A `Real` takes a number from `least` to `most`, or one of `choices`."""

    noun = "a number"

    def takes(self) -> str:
        """Name the kind of number, with its bounds and any words that may stand for it."""
        if self.most < inf:
            bounds = f" from {self.least:,.15g} to {self.most:,.15g}"
        else:
            bounds = f" from {self.least:,.15g} up" if self.least > -inf else ""
        return either([self.noun + bounds, *self.choices])

    def allows(self, value: float) -> bool:
        """Say whether it takes this number."""
        return isfinite(value) and self.least <= value <= self.most

    def read(self, node: Node) -> Any:
        """Give the number, or the choice that stands for one."""
        value = number_of(node)
        if value is None and (word := choose(spelled(node), self.choices)):
            return word
        if value is None or not self.allows(value):
            percent = value is not None and self.most == 1 and 1 < value < 100
            hint = f"for {value:g}% write {self.name}={value / 100:g}" if value and percent else None
            raise self.refusal(node, hint)
        return value


class Share(Real):
    """A `Share` takes a number strictly between 0 and 1. For one that may be either, use `Real`."""

    def __init__(self, name: str, help: str, default: float | None = None) -> None:
        super().__init__(name, help, default, least=0, most=1)

    def takes(self) -> str:
        """Say that it takes a number between 0 and 1."""
        return "a number between 0 and 1"

    def allows(self, value: float) -> bool:
        """Refuse both ends of the range too."""
        return 0 < value < 1


class Positive(Real):
    """A `Positive` takes a number above 0, or one of `choices`."""

    noun = "a number above 0"

    def allows(self, value: float) -> bool:
        """Refuse zero and negative numbers too."""
        return super().allows(value) and value > 0


class Whole(Real):
    """A `Whole` takes a whole number from `least` to `most`, or one of `choices`."""

    noun = "a whole number"

    def allows(self, value: float) -> bool:
        """Refuse fractions too, and numbers too large to be exact."""
        return super().allows(value) and value % 1 == 0 and abs(value) <= 2**53

    def read(self, node: Node) -> Any:
        """Give the number as an int, or the choice that stands for one."""
        value = super().read(node)
        return value if isinstance(value, str) else int(value)


class Texts(Option):
    """`Texts` takes one text or `c(...)` of several, and gives a tuple."""

    def takes(self) -> str:
        """Say that it takes one text or several."""
        return "text, or several as c(...)"

    def read(self, node: Node) -> tuple[str, ...]:
        """Give each of the texts."""
        return tuple(Option.read(self, item) for item in items(node))


class Scalar(Option):
    """A `Scalar` takes a number or text, and gives a float or a str."""

    def takes(self) -> str:
        """Say that it takes a number or text."""
        return "a number or text"

    def read(self, node: Node) -> Any:
        """Give the number if the node is one, and otherwise its text."""
        value = number_of(node)
        return super().read(node) if value is None else value


class Expression(Option):
    """An `Expression` takes one such as that of `weights=1/hp`, and gives its node."""

    def takes(self) -> str:
        """Say that it takes an expression."""
        return "a column or an expression"

    def read(self, node: Node) -> Any:
        """Give the expression, parsing it first if it is in quotes."""
        if any(isinstance(part, Held) for part in nodes.walk(node)):
            raise self.refusal(node)
        return unquoted_expression(node)


class Value(Expression):
    """A `Value` takes an expression in which text stays text, such as that of `with="unknown"`."""

    def takes(self) -> str:
        """Say that it takes a value, or one of its choices."""
        return either(["a value", *self.choices])

    def read(self, node: Node) -> Any:
        """Give the node, leaving text as text."""
        return node if isinstance(node, nodes.Text) else super().read(node)


class Terms(Expression):
    """`Terms` takes `a + b` or `c(a, b)`, and gives the formula `~ a + b`."""

    def takes(self) -> str:
        """Say that it takes terms."""
        return "terms, such as a + b"

    def read(self, node: Node) -> Any:
        """Give the terms as a formula with no response."""
        parts = tuple(Expression.read(self, item) for item in items(node)) or (nodes.Number(1.0),)
        right = nodes.Chain(parts, ("+",) * (len(parts) - 1), span=node.span) if parts[1:] else parts[0]
        return nodes.Tilde(None, right, span=node.span)


class Columns(Option):
    """`Columns` takes `a`, `a + b` or `c(a, b)`, and gives a tuple of names."""

    def takes(self) -> str:
        """Say that it takes one column or several."""
        return "a column, or several as c(a, b)"

    def read(self, node: Node) -> tuple[nodes.Name, ...]:
        """Give the name of each column."""
        is_sum = isinstance(node, nodes.Chain) and set(node.operators) == {"+"}
        parts = node.children if is_sum else items(node)
        if not all(isinstance(part, nodes.Name | nodes.Text) for part in parts):
            raise self.refusal(node)
        return tuple(nodes.Name(spelled(part), span=part.span) for part in parts)


class OtherColumns(Columns):
    """`OtherColumns` takes columns of a table that the statement names, and not of the current one."""


SEED = Whole("seed", "where the random numbers start", 0, least=0, most=2**32 - 1)
REPLACE = Switch("replace", "whether to write over the running script or a file loaded as data", False)

"""This module holds the shapes that are made of columns, expressions or a formula."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from mlrlang.commands.shapes.base import Shape, as_name, as_word, wrong
from mlrlang.errors import MlrError, closest
from mlrlang.syntax import parse_formula_tree
from mlrlang.syntax.nodes import Dot, Name, Node, Text, Tilde
from mlrlang.syntax.values import flattened, spelled, to_node, unquoted_expression
from mlrlang.wording import either, quote_name


class Names(Shape):
    """`Names` takes the names `of` columns or models with commas between them, and gives a tuple.

    With `dot`, a lone `.` gives the empty tuple.
    """

    form = "list"

    def __init__(
        self,
        least: int = 0,
        most: int | None = None,
        of: str = "columns",
        dot: bool = False,
        where: bool = False,
    ) -> None:
        self.least, self.most, self.offers, self.dot, self.takes_where = least, most, (of,), dot, where
        first, second = ("m1", "m2") if of == "models" else ("a", "b")
        self.usage = {1: first, 2: f"{first} [, {second}]"}.get(most or 0, f"{first}, {second}, ...")
        if not least:
            self.usage = f"[{self.usage}]"
        if dot:
            self.usage += " | ."
        if where:
            self.usage += " [where CONDITION]"

    def read(self, arguments: Sequence[Node]) -> tuple[Name, ...]:
        """Give the names, after checking their number."""
        self.count(arguments, self.least, self.most)
        if self.dot and len(arguments) == 1 and isinstance(arguments[0], Dot):
            return ()
        return tuple(as_name(node) for node in arguments)

    def from_python(self, values: Sequence[Any]) -> Sequence[Node]:
        """Take names one by one or in lists."""
        return flattened(values)


class Expressions(Names):
    """`Expressions` takes columns, or expressions such as `log(price)`, and gives a tuple of nodes."""

    def read(self, arguments: Sequence[Node]) -> tuple[Any, ...]:
        """Give the expressions, with text in quotes taken as a column's name."""
        self.count(arguments, self.least, self.most)
        return tuple(as_name(node) if isinstance(node, Text) else node for node in arguments)


class ModelFormula(Shape):
    """A `ModelFormula` takes a model's formula, and gives its `Tilde`."""

    form = "formula"
    offers = ("columns",)

    def __init__(self, where: bool = False) -> None:
        self.takes_where = where
        self.usage = "FORMULA [where CONDITION]" if where else "FORMULA"

    def read(self, arguments: Sequence[Node]) -> Tilde:
        """Give the one formula."""
        if len(arguments) != 1 or not isinstance(arguments[0], Tilde):
            raise wrong("a formula is missing", hint="write the response, ~ and the inputs: y ~ a + b")
        return arguments[0]

    def from_python(self, values: Sequence[Any]) -> Sequence[Node]:
        """Parse a formula that is given as text, and take a parsed one as it is."""
        trees = [getattr(value, "tree", value) for value in values]
        return [parse_formula_tree(tree) if isinstance(tree, str) else to_node(tree) for tree in trees]


class PlotKind(Shape):
    """A `PlotKind` takes one of `choices` and then expressions or a formula, and gives the two.

    For a formula alone, the kind is "formula".
    """

    form = "word-list-or-formula"
    usage = "y ~ x | KIND [a, b, ...]"
    offers = ("columns",)

    def __init__(self, choices: Sequence[str], aliases: Mapping[str, str] | None = None) -> None:
        self.choices, self.aliases = choices, aliases or {}

    def read(self, arguments: Sequence[Node]) -> tuple[str, tuple[Node, ...]]:
        """Give the kind of plot, and what follows it."""
        if not arguments:
            raise wrong("the kind of plot is missing", hint=f"write y ~ x, {either(self.choices)}")
        if isinstance(arguments[0], Tilde):
            self.count(arguments, 1, 1)
            return "formula", tuple(arguments)
        try:
            return as_word(arguments[0], "kind of plot", self.choices, self.aliases), tuple(arguments[1:])
        except MlrError as error:
            if not closest(word := spelled(arguments[0]), [*self.choices, *self.aliases]):
                column = quote_name(word) if isinstance(arguments[0], Name) else word
                error.hint = (
                    f"for a column, plot histogram {column} or plot y ~ {column}; help plot lists the kinds"
                )
            raise

    def from_python(self, values: Sequence[Any]) -> Sequence[Node]:
        """Take text that has a ~ for a formula, and any other after the kind for expressions."""
        if values and "~" in str(values[0]):
            return ModelFormula().from_python(values)
        if len(values) == 2 and "~" in str(values[1]):
            return [to_node(values[0]), *ModelFormula().from_python(values[1:])]
        return [*map(to_node, values[:1]), *map(unquoted_expression, flattened(values[1:]))]

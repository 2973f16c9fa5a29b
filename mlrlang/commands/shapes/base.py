"""This module holds what every shape of arguments has, and the checks that several share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from mlrlang.errors import MlrError, did_you_mean
from mlrlang.syntax import quote_text
from mlrlang.syntax.nodes import Name, Node, Text
from mlrlang.syntax.options import choose
from mlrlang.syntax.statements import Form
from mlrlang.syntax.values import spelled, to_node
from mlrlang.wording import either, quote_name


def wrong(message: str, node: Node | None = None, hint: str | None = None) -> MlrError:
    """Make the error for an argument that does not fit. Without a hint, the command's usage becomes one."""
    return MlrError("bad-argument", message, hint, node.span if node else None)


class Shape:
    """A `Shape` says what arguments a command takes. This one takes none, and its subclasses take some."""

    form: Form = "words"
    usage = ""
    takes_where = False
    choices: Sequence[str] = ()
    """These words may come first."""
    aliases: Mapping[str, str] = MappingProxyType({})
    """These map other spellings to those words."""
    offers: Sequence[str] = ()
    """Completion offers these: files, columns, tables, models, examples, printed, values, coefficients."""

    @property
    def words(self) -> Sequence[str]:
        """Return the `choices` with their other spellings."""
        return [*self.choices, *self.aliases]

    def read(self, arguments: Sequence[Node]) -> Any:
        """Make a call's argument from a statement's nodes, or refuse them if they lack this shape."""
        self.count(arguments, 0, 0)

    def from_python(self, values: Sequence[Any]) -> Sequence[Node]:
        """Return the nodes that a script would hold for the arguments of a Python call."""
        return [to_node(value) for value in values]

    def count(self, arguments: Sequence[Node], least: int, most: int | None) -> None:
        """Refuse too few arguments, or too many."""
        if len(arguments) < least:
            raise wrong("an argument is missing")
        if most is not None and len(arguments) > most:
            raise wrong(f"{spelled(arguments[most])} is not expected here", arguments[most])


NOTHING = Shape()


class OptionalWhere(Shape):
    """`OptionalWhere` takes no arguments, but a `where` clause may follow."""

    usage = "[where CONDITION]"
    takes_where = True


def as_word(node: Node, label: str, choices: Sequence[str], aliases: Mapping[str, str]) -> str:
    """Return the word that a node spells, which must be among the `choices` if there are any."""
    if not isinstance(node, Name | Text):
        raise wrong(f"{spelled(node)} is not a {label.lower()}", node)
    if not choices:
        return spelled(node)
    if found := choose(spelled(node), [*choices, *aliases]):
        return aliases.get(found, found)
    hint = did_you_mean(spelled(node), [*choices, *aliases]) or f"write {either(choices)}"
    raise wrong(f"there is no {label.lower()} called {spelled(node)}", node, hint)


def as_file(node: Node) -> str:
    """Return the name of a file, which must be text in quotes."""
    if isinstance(node, Name):
        raise wrong("a file's name goes in quotes", node, f"write {quote_text(node.name)}")
    if not isinstance(node, Text) or not node.value:
        raise wrong("a file's name is expected", node)
    return node.value


def as_name(node: Node) -> Name:
    """Return a node as a name, whether it was typed bare or in quotes."""
    if not isinstance(node, Name | Text):
        hint = f"put commas between names, and an unusual name in backticks: {quote_name(spelled(node))}"
        raise wrong(f"{spelled(node)} is not a name", node, hint)
    return Name(spelled(node), span=node.span)

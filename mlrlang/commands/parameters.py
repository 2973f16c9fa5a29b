"""This module fills in a script's parameters. Each becomes one token, so a value is never more script."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isfinite, isnan
from typing import Any, Literal, NamedTuple

from mlrlang.errors import MlrError, Span, closest
from mlrlang.syntax import quote_text, unparse
from mlrlang.syntax.nodes import Name, Node, Number, Text
from mlrlang.syntax.statements import Form
from mlrlang.syntax.tokens import OPERATORS, Token, open_brackets
from mlrlang.syntax.values import to_node
from mlrlang.wording import is_plain_name, listed

NAME = r"[^\W\d]\w*"
"""A parameter's name matches this pattern."""
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")


class Argument(NamedTuple):
    """An `Argument` is a parameter's value. A word is text or a column's name, whichever suits its place."""

    kind: Literal["number", "text", "name", "word"]
    value: str

    @classmethod
    def typed(cls, value: str) -> Argument:
        """Read what was typed on the command line, where no default says what kind it is."""
        return cls("number" if _NUMBER.fullmatch(value) else "word", value)

    @classmethod
    def of(cls, node: Node) -> Argument | None:
        """Return the number, text or name that a node is, if it is one."""
        match node:
            case Text(value):
                return cls("text", value)
            case Name(name):
                return cls("name", name)
        return cls("number", unparse(node)) if _NUMBER.fullmatch(unparse(node)) else None


def from_python(value: Any) -> Argument | tuple[Argument, ...] | None:
    """Convert a Python number, text or date to an argument, and a list of them to several, if possible."""
    if isinstance(value, range | set) or getattr(value, "ndim", None) == 1:
        value = list(value)
    if isinstance(value, list | tuple):
        found = [_scalar(item) for item in value]
        return tuple(filter(None, found)) if found and all(found) else None
    return Argument("word", value) if isinstance(value, str) else _scalar(value)


def _scalar(value: Any) -> Argument | None:
    node = to_node(value)
    if isinstance(node, Number) and not isfinite(node.value):
        return Argument("name", "NA" if isnan(node.value) else "Inf") if not node.value < 0 else None
    return Argument.of(node) if isinstance(node, Number | Text | Name) else None


@dataclass(frozen=True)
class Parameters:
    """`Parameters` holds those that a script has declared so far, and the values that its caller gave."""

    given: Mapping[str, str] = field(default_factory=dict)
    declared: Mapping[str, Argument | tuple[Argument, ...] | None] = field(default_factory=dict)
    """None stands for one that lacks a value. Only a program can give lists."""

    def binding(self, arguments: Mapping[str, Argument | tuple[Argument, ...]]) -> Parameters:
        """Add a program's values, which need no `param` and take the place of its defaults."""
        given = {
            name: argument.value for name, argument in arguments.items() if isinstance(argument, Argument)
        }
        return Parameters({**self.given, **given}, {**self.declared, **arguments})

    def without(self, names: Container[str]) -> Parameters:
        """Return a copy that has forgotten some parameters."""
        return Parameters(
            {name: value for name, value in self.given.items() if name not in names},
            {name: value for name, value in self.declared.items() if name not in names},
        )

    def declaring(self, declarations: Sequence[tuple[Name, Argument | None]]) -> Parameters:
        """Add the parameters of a `param` statement, each of which needs a default or a given value."""
        values = {name.name: self.value(name, default) for name, default in declarations}
        return replace(self, declared={**self.declared, **values})

    def value(self, name: Name, default: Argument | None) -> Argument:
        """Return what was given for a parameter, as the kind that its default is, or else the default."""
        if name.name not in self.given:
            if default is None:
                raise _no_value(name.name, name.span)
            return default
        given = Argument.typed(self.given[name.name])
        if default is None:
            return given
        if default.kind == "number" and given.kind != "number":
            message = f"the parameter {name.name} takes a number, not {quote_text(given.value)}"
            hint = f"give it one like its default: {name.name}={default.value}"
            raise MlrError("bad-parameter", message, hint, name.span)
        return default._replace(value=given.value)

    def refuse_unknown(self) -> None:
        """Refuse a value that was given for a parameter that was never declared."""
        for name in self.given:
            if name not in self.declared:
                hint = self._hint(name, f"declare it in the script with param {name}")
                raise MlrError("unknown-parameter", f"the script has no parameter {name}", hint)

    def _hint(self, name: str, otherwise: str) -> str:
        if near := closest(name, self.declared):
            return f"did you mean {near}?"
        return f"{otherwise}; so far there are {listed(self.declared, 12)}" if self.declared else otherwise

    def scalars(self) -> dict[str, Any]:
        """Return the parameters that have one value, as numbers and text."""
        return {
            name: _number(argument.value) if argument.kind == "number" else argument.value
            for name, argument in self.declared.items()
            if isinstance(argument, Argument)
        }

    def in_text(self, token: Token) -> Token:
        """Replace each declared parameter in a quoted text by its value as it was typed."""
        names = "|".join(sorted(self.declared, key=len, reverse=True))

        def value(found: re.Match[str]) -> str:
            if not isinstance(argument := self.declared[found[1]], Argument):
                raise _no_value(found[1], token.span)
            return argument.value

        text = re.sub(rf"\$({names})(?![^\W_])", value, token.unquoted) if names else token.unquoted
        return token if text == token.unquoted else token._replace(text=quote_text(text))

    def substituted(self, tokens: Sequence[Token], form: Form) -> list[Token]:
        """Put each parameter's value in its place among a statement's tokens."""
        filled = [tokens[0]]
        for at, token in enumerate(tokens[1:], 1):
            if token.type != "PARAMETER" or form == "raw":
                filled.append(token)
                continue
            name = token.text[1:]
            if name not in self.declared:
                hint = self._hint(name, f"declare it first, as in param {name} = 0.5")
                raise MlrError("unknown-parameter", f"there is no parameter {name}", hint, token.span)
            if (argument := self.declared[name]) is None:
                raise _no_value(name, token.span)
            if isinstance(argument, Argument):
                filled.append(_token(_placed(argument, filled, tokens[at + 1 : at + 2], form), token))
            else:
                filled += _list(argument, token)
        return filled


def _number(digits: str) -> float:
    """Read a number. A whole one stays whole, so that SQLite can match it with text and with long keys."""
    return int(digits) if re.fullmatch(r"[-+]?[0-9]{1,18}", digits) else float(digits)


def _no_value(name: str, span: Span | None) -> MlrError:
    hint = f"give one after the script's name, as {name}=VALUE, or a default: param {name} = VALUE"
    return MlrError("missing-parameter", f"the parameter {name} has no value", hint, span)


def _placed(argument: Argument, before: Sequence[Token], after: Sequence[Token], form: Form) -> Argument:
    """Decide whether a word is text or a name, by its place in the statement.

    It is text as a whole argument or option, or right of a comparison. Elsewhere it is a name.
    """
    previous = before[-1]
    if argument.kind == "text" and form == "formula" and _is_a_term(before):
        return argument._replace(kind="name")
    if argument.kind != "word":
        return argument
    if previous.text == "as" or (after and after[0].type in OPERATORS - {"COMMA", "AND", "OR"}):
        is_text = False
    elif previous.text in ("<", "<=", ">", ">="):
        is_text = not is_plain_name(argument.value)
    elif opened := open_brackets(before):
        is_text = previous.type in ("COMPARE", "EQUALS") or before[before.index(opened[-1]) - 1].text == "c"
    else:
        is_text = previous.type in ("COMPARE", "EQUALS", "SPECIAL") or (
            form == "words" and previous.text != "where"
        )
    return argument._replace(kind="text" if is_text else "name")


def _is_a_term(before: Sequence[Token]) -> bool:
    """Say whether what follows these tokens of a formula can only be a column, so that text names one."""
    if any(token.text in ("where", "=") or token.type in ("COMPARE", "SPECIAL") for token in before):
        return False
    return not open_brackets(before) or before[-1].type == "OPEN"


def _token(argument: Argument, place: Token) -> Token:
    if argument.kind == "number":
        return place._replace(type="NUMBER", text=argument.value)
    if argument.kind == "name":  # In backticks even `where` and `as` are only names.
        return place._replace(type="NAME", text="`" + argument.value.replace("`", "``") + "`")
    return place._replace(type="STRING", text=quote_text(argument.value))


def _list(arguments: Sequence[Argument], place: Token) -> Iterator[Token]:
    """Yield the tokens of `c(...)` for a list of values."""
    yield from (place._replace(type="NAME", text="c"), place._replace(type="OPEN", text="("))
    for at, argument in enumerate(arguments):
        if at:
            yield place._replace(type="COMMA", text=",")
        yield _token(argument, place)
    yield place._replace(type="CLOSE", text=")")

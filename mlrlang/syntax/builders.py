"""What each rule of the grammar builds. The parser calls these as it goes, so nothing recurses."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import isinf
from typing import TYPE_CHECKING, Any

from mlrlang.errors import MlrError, Span
from mlrlang.syntax.nodes import Call, Chain, Dot, Name, Node, Number, Text, Tilde, Unary

if TYPE_CHECKING:
    from mlrlang.syntax.tokens import Token


@dataclass(frozen=True)
class Clause(Node):
    """What follows a statement's arguments. `kind` is option, where or as."""

    kind: str
    key: Name
    value: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.value,)


def _across(parts: list[Any]) -> Span:
    first = parts[0].span
    return Span(first.source, first.start, parts[-1].span.end)


class Builders:
    def name(self, parts: list[Token]) -> Name:
        return Name(parts[0].unquoted, span=parts[0].span)

    word = name

    def text(self, parts: list[Token]) -> Text:
        return Text(parts[0].unquoted, span=parts[0].span)

    def dot(self, parts: list[Token]) -> Dot:
        return Dot(span=parts[0].span)

    def number(self, parts: list[Token]) -> Number:
        value = float(parts[0].text)
        if isinf(value):
            raise MlrError(
                "syntax", "this number is too large", "the largest is about 1.8e308", parts[0].span
            )
        return Number(value, span=parts[0].span)

    def group(self, parts: list[Any]) -> Node:
        return replace(parts[1], span=_across(parts))

    def unary(self, parts: list[Any]) -> Unary:
        return Unary(parts[0].text, parts[1], span=_across(parts))

    def chain(self, parts: list[Any]) -> Node:
        operators = tuple("^" if token.type == "POWER" else token.text for token in parts[1::2])
        return Chain(tuple(parts[::2]), operators, span=_across(parts))

    def equation(self, parts: list[Node]) -> Node:
        return Chain(tuple(parts), ("=",) * (len(parts) - 1), span=_across(parts))

    def keyword(self, parts: list[Any]) -> tuple[Token, Node]:
        return parts[0], parts[1]

    def call(self, parts: list[Any]) -> Call:
        arguments = tuple(part for part in parts[2:-1] if isinstance(part, Node))
        keywords: dict[str, Node] = {}
        for key, value in (part for part in parts[2:-1] if not isinstance(part, Node)):
            if key.unquoted in keywords:
                raise MlrError("syntax", f"{key.unquoted}= is given twice", "remove one of them", key.span)
            keywords[key.unquoted] = value
        return Call(parts[0].unquoted, arguments, tuple(keywords.items()), span=_across(parts))

    def formula(self, parts: list[Any]) -> Tilde:
        return Tilde(parts[0] if len(parts) == 3 else None, parts[-1], span=_across(parts))

    def option(self, parts: list[Any]) -> Clause:
        return Clause("option", self.name(parts), parts[1], span=_across(parts))

    def where(self, parts: list[Any]) -> Clause:
        return Clause("where", self.name(parts), parts[1], span=_across(parts))

    def label(self, parts: list[Any]) -> Clause:
        return Clause("as", self.name(parts), parts[1], span=_across(parts))

    def statement(self, parts: list[Any]) -> list[Node]:
        return parts[1:]

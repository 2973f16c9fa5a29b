"""This module builds a node for each rule of the grammar.

The parser calls the builders as it goes, so nothing recurses.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from math import isinf
from typing import Any

import lark

from mlrlang.errors import MlrError, Span
from mlrlang.syntax.mistakes import misplaced_bracket
from mlrlang.syntax.nodes import Call, Chain, Clause, Dot, Name, Node, Number, Text, Tilde, Unary
from mlrlang.syntax.spellings import own_call, own_name, remainders
from mlrlang.syntax.tokens import CLOSERS, Token


def _across(parts: list[Any]) -> Span:
    """Return the span from the first of a rule's parts to the last."""
    first = parts[0].span
    return Span(first.source, first.start, parts[-1].span.end)


def _check_pair(opening: Token, closing: Token) -> None:
    if closing.text != CLOSERS[opening.text]:
        hint = f"close it with {CLOSERS[opening.text]}"
        raise MlrError("syntax", f"{closing.text} cannot close {opening.text}", hint, closing.span)


def _is_literal(node: Node) -> bool:
    return isinstance(node.operand if isinstance(node, Unary) else node, Number | Text)


def _with_our_tokens(build: Callable[[list[Any]], Any], _rule: str, parts: list[Any], _meta: Any) -> Any:
    """Call a builder with our own tokens in place of Lark's, which carry them as their values."""
    return build([part.value if isinstance(part, lark.Token) else part for part in parts])


@lark.v_args(wrapper=_with_our_tokens)
class Builders(lark.Transformer):
    """`Builders` has a method for each rule of the grammar, which builds a node from the parts matched."""

    def name(self, parts: list[Token]) -> Name:
        """Build a name, which may be in backticks."""
        return Name(
            parts[0].unquoted if parts[0].text[0] == "`" else own_name(parts[0].text), span=parts[0].span
        )

    word = name

    def text(self, parts: list[Token]) -> Text:
        """Build text from its quoted token."""
        return Text(parts[0].unquoted, span=parts[0].span)

    def dot(self, parts: list[Token]) -> Dot:
        """Build the dot of a formula."""
        return Dot(span=parts[0].span)

    def number(self, parts: list[Token]) -> Number:
        """Build a number, and refuse one that is too large for a double."""
        value = float(parts[0].text)
        if isinf(value):
            raise MlrError(
                "syntax", "this number is too large", "the largest is about 1.8e308", parts[0].span
            )
        return Number(value, span=parts[0].span)

    def group(self, parts: list[Any]) -> Node:
        """Build what stands in brackets: one expression, or a list of values."""
        opening, *inside, closing = parts
        _check_pair(opening, closing)
        if opening.text == "[" or (inside[1:] and all(map(_is_literal, inside))):
            return Call("c", tuple(inside), span=_across(parts))
        if inside[1:]:
            hint = "join terms with +; a list is written c(a, b)"
            raise MlrError("syntax", "a comma cannot be used here", hint, _across(inside))
        if opening.text == "{":
            return Call("I", tuple(inside), span=_across(parts))
        return replace(inside[0], span=_across(parts))

    def unary(self, parts: list[Any]) -> Unary:
        """Build a sign or a `!` with its operand."""
        return Unary(parts[0].text, parts[1], span=_across(parts))

    def chain(self, parts: list[Any]) -> Node:
        """Build a run of operators of one precedence. A lone operand stands for itself."""
        if len(parts) == 1:
            return parts[0]
        operators = tuple("^" if token.type == "POWER" else token.text for token in parts[1::2])
        if "%" in operators:
            return remainders(parts[::2], operators, _across(parts))
        return Chain(tuple(parts[::2]), operators, span=_across(parts))

    def equation(self, parts: list[Node]) -> Node:
        """Build a run of sides joined by `=`. A lone side stands for itself."""
        if len(parts) == 1:
            return parts[0]
        return Chain(tuple(parts), ("=",) * (len(parts) - 1), span=_across(parts))

    def keyword(self, parts: list[Any]) -> tuple[Token, Node]:
        """Pair the name of a function's argument with its value."""
        return parts[0], parts[1]

    def call(self, parts: list[Any]) -> Node:
        """Build a function's call, with its arguments by position and by keyword."""
        if parts[1].text != "(":
            raise misplaced_bracket(parts[1])
        _check_pair(parts[1], parts[-1])
        arguments = tuple(part for part in parts[2:-1] if isinstance(part, Node))
        keywords: dict[str, Node] = {}
        for key, value in (part for part in parts[2:-1] if not isinstance(part, Node)):
            if key.unquoted in keywords:
                raise MlrError("syntax", f"{key.unquoted}= is given twice", "remove one of them", key.span)
            keywords[key.unquoted] = value
        return own_call(Call(parts[0].unquoted, arguments, tuple(keywords.items()), span=_across(parts)))

    def formula(self, parts: list[Any]) -> Tilde:
        """Build a formula, with any fixed effects and instruments."""
        response = parts[0] if isinstance(parts[0], Node) else None
        right, *rest = parts[1 if response is None else 2 :: 2]
        fixed = rest.pop(0) if rest and not isinstance(rest[0], Tilde) else None
        first_stage = rest.pop(0) if rest and isinstance(rest[0], Tilde) else None
        if rest:
            hint = "the order is y ~ x | firm + year | d ~ z1 + z2; a logical or is I(a | b)"
            raise MlrError("syntax", "the formula has no such part", hint, rest[0].span)
        return Tilde(response, right, fixed, first_stage, span=_across(parts))

    def instruments(self, parts: list[Any]) -> Tilde:
        """Build the first stage, `d ~ z`."""
        return Tilde(parts[0], parts[2], span=_across(parts))

    def option(self, parts: list[Any]) -> Clause:
        """Build the clause `name=value`."""
        return Clause("option", self.name(parts), parts[1], span=_across(parts))

    def where(self, parts: list[Any]) -> Clause:
        """Build the clause `where CONDITION`."""
        return Clause("where", self.name(parts), parts[1], span=_across(parts))

    def label(self, parts: list[Any]) -> Clause:
        """Build the clause `as NAME`."""
        return Clause("as", self.name(parts), parts[1], span=_across(parts))

    def statement(self, parts: list[Any]) -> list[Node]:
        """Give the arguments and clauses that follow a command's name."""
        return parts[1:]

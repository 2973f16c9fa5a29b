"""This module holds tokens, which know their place in the text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mlrlang.errors import Source, Span

CLOSERS = {"(": ")", "[": "]", "{": "}"}
OPERAND_ENDS = frozenset(["NAME", "NUMBER", "STRING", "DOT", "CLOSE", "LEVEL", "PARAMETER"])
OPERATORS = frozenset(
    ["OR", "AND", "NOT", "COMPARE", "SIGN", "TIMES", "SPECIAL", "COLON", "POWER", "TILDE", "EQUALS", "COMMA"]
)


class Token(NamedTuple):
    """A `Token` is a word, number or sign of a text. Its `type` is a terminal of the grammar."""

    type: str
    text: str
    source: Source
    start: int
    end: int

    @property
    def span(self) -> Span:
        """Return its place in the text."""
        return Span(self.source, self.start, self.end)

    @property
    def unquoted(self) -> str:
        """Return its text without any quotes or backticks around it."""
        quote = self.text[:1]
        return self.text[1:-1].replace(quote * 2, quote) if quote in "`\"'" else self.text


def span_of(tokens: Sequence[Token]) -> Span:
    """Return the place from the first of the tokens to the last."""
    return Span(tokens[0].source, tokens[0].start, tokens[-1].end)


def open_brackets(tokens: Sequence[Token]) -> list[Token]:
    """List the brackets that are still open after these tokens, outermost first."""
    opened = []
    for token in tokens:
        if token.type == "OPEN":
            opened.append(token)
        elif token.type == "CLOSE" and opened:
            opened.pop()
    return opened

"""Text to tokens. Any text scans: what cannot be used is for the parser to explain."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mlrlang import limits
from mlrlang.errors import MlrError, Source, Span
from mlrlang.syntax.grammar import terminals

OPERAND_ENDS = frozenset(["NAME", "NUMBER", "STRING", "DOT", "CLOSE", "LEVEL"])
OPERATORS = frozenset(
    ["OR", "AND", "NOT", "COMPARE", "SIGN", "TIMES", "SPECIAL", "COLON", "POWER", "TILDE", "EQUALS", "COMMA"]
)


class Token(NamedTuple):
    """`type` is a terminal of the grammar."""

    type: str
    text: str
    source: Source
    start: int
    end: int

    @property
    def span(self) -> Span:
        return Span(self.source, self.start, self.end)

    @property
    def unquoted(self) -> str:
        quote = self.text[:1]
        return self.text[1:-1].replace(quote * 2, quote) if quote in "`\"'" else self.text


def scan(source: Source, comments: bool = False, start: int = 0) -> Iterator[Token]:
    if len(source.text) > limits.SCRIPT_CHARACTERS:
        raise MlrError(
            "limit",
            f"the text is past the limit of {limits.SCRIPT_CHARACTERS:,} characters",
            'cut a long script into parts and run each with source "part.mlr"; a data file is read with load',
        )
    skipped = ("BLANK",) if comments else ("BLANK", "COMMENT")
    for match in terminals().finditer(source.text, start):
        if match.lastgroup not in skipped:
            yield Token(match.lastgroup or "", match[0], source, *match.span())


def span_of(tokens: Sequence[Token]) -> Span:
    return Span(tokens[0].source, tokens[0].start, tokens[-1].end)


def open_brackets(tokens: Sequence[Token]) -> list[Token]:
    """The brackets that are still open after these tokens, outermost first."""
    opened = []
    for token in tokens:
        if token.type == "OPEN":
            opened.append(token)
        elif token.type == "CLOSE" and opened:
            opened.pop()
    return opened

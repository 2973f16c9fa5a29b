"""This module runs Lark's lexer and parser for the grammar, over our own tokens."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import lark

from mlrlang import limits
from mlrlang.errors import MlrError, Source
from mlrlang.syntax.builders import Builders
from mlrlang.syntax.mistakes import explain
from mlrlang.syntax.tokens import Token

_PACKAGE = Path(__file__).parent.parent
_FOLDER = _PACKAGE / "grammar" if (_PACKAGE / "grammar").is_dir() else _PACKAGE.parent / "grammar"

cache_folder: Path | None = None
"""Lark may keep its analysis of the grammar here. Only the command sets it: a library writes nothing."""


@cache
def _lark() -> lark.Lark:
    grammar = (_FOLDER / "mlrlang.lark").read_text(encoding="utf-8")
    return lark.Lark(
        grammar,
        parser="lalr",
        lexer="basic",
        start=["statement", "formula", "expression", "unparsed"],
        transformer=Builders(),
        maybe_placeholders=False,
        cache=str(cache_folder / f"grammar-{crc32(grammar.encode()):08x}") if cache_folder else False,
    )


def scan(source: Source, comments: bool = False, start: int = 0) -> Iterator[Token]:
    """Yield the tokens of a text from `start` on. Any text scans: `run` explains what cannot be used."""
    if len(source.text) > limits.SCRIPT_CHARACTERS:
        raise MlrError(
            "limit",
            f"the text is past the limit of {limits.SCRIPT_CHARACTERS:,} characters",
            'cut a long script into parts and run each with source "part.mlr"; a data file is read with load',
        )
    for found in _lark().lex(source.text[start:]):
        if comments or found.type != "COMMENT":
            first = start + (found.start_pos or 0)
            yield Token(found.type, found.value, source, first, first + len(found))


def run(start: str, tokens: Sequence[Token]) -> Any:
    """Return what the rule `start` builds from the tokens, the last of which is of type $END."""
    parser = _lark().parse_interactive("", start=start)
    for at, token in enumerate(tokens):
        fed = lark.Token(token.type, token.text)
        fed.value = token
        try:
            built = parser.feed_token(fed)
        except lark.UnexpectedToken:
            raise explain(tokens, at, start) from None
    return built

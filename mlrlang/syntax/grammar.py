"""The Lark grammar, compiled to a pattern for its terminals and an LALR parser for its rules."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlrlang.syntax.builders import Builders

if TYPE_CHECKING:
    from lark import Lark

    from mlrlang.syntax.tokens import Token


class Unexpected(Exception):
    """No rule can take this token."""

    def __init__(self, token: Token) -> None:
        self.token = token


@cache
def _lark() -> Lark:
    from lark import Lark

    package = Path(__file__).parent.parent
    folder = package / "grammar" if (package / "grammar").is_dir() else package.parent / "grammar"
    text = (folder / "mlrlang.lark").read_text(encoding="utf-8")
    starts = ["statement", "formula", "expression"]
    return Lark(
        text, parser="lalr", lexer="basic", start=starts, transformer=Builders(), maybe_placeholders=True
    )


@cache
def terminals() -> re.Pattern[str]:
    """One named group for each terminal. Some group matches at every position of any text."""
    ordered = sorted(_lark().terminals, key=lambda terminal: -terminal.priority)
    return re.compile(
        "|".join(f"(?P<{terminal.name}>{terminal.pattern.to_regexp()})" for terminal in ordered)
    )


def run(start: str, tokens: Iterable[Token]) -> Any:
    """What the builders make of the tokens, the last of which is of type $END."""
    from lark import UnexpectedToken

    parser: Any = _lark().parse_interactive("", start=start)
    for token in tokens:
        try:
            built = parser.feed_token(token)
        except UnexpectedToken:
            raise Unexpected(token) from None
    return built

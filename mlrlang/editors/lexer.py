"""This module is the Pygments lexer, which colours a script as the REPL does.

Pygments finds it by its entry point.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pygments.lexer import Lexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String, Text

from mlrlang.repl.highlighting import fragments

_TOKENS = {
    "command": Keyword,
    "keyword": Keyword.Pseudo,
    "option": Name.Attribute,
    "parameter": Name.Variable,
    "function": Name.Function,
    "text": String,
    "number": Number,
    "operator": Operator,
    "comment": Comment.Single,
}


class MlrLexer(Lexer):
    """An `MlrLexer` colours scripts, in code blocks marked `mlr` and in files named `*.mlr`."""

    name = "mlrlang"
    aliases = ("mlr", "mlrlang")
    filenames = ("*.mlr",)
    mimetypes = ("text/x-mlr",)

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        """Yield each piece of the text with its position and its kind of token."""
        position = 0
        for role, piece in fragments(text):
            yield position, _TOKENS.get(role, Text), piece
            position += len(piece)

"""This module gives each piece of a script the role by which it is coloured, from the parser's own tokens."""

from __future__ import annotations

from collections.abc import Iterator

from mlrlang.commands.declaration import commands
from mlrlang.commands.parsing import statements
from mlrlang.errors import MlrError, Source
from mlrlang.syntax.grammar import scan
from mlrlang.syntax.tokens import OPERATORS

_CLASSES = {
    **dict.fromkeys(["WHERE", "AS", "WORD"], "keyword"),
    **dict.fromkeys(OPERATORS - {"COMMA", "EQUALS"}, "operator"),
    "OPTION": "option",
    "PARAMETER": "parameter",
    "STRING": "text",
    "NUMBER": "number",
    "COMMENT": "comment",
    "STRAY": "stray",
}


def fragments(text: str) -> list[tuple[str, str]]:
    """Cut the whole text into pairs of a role and a piece. The role of plain text is empty."""
    source = Source(text)
    try:
        styles = dict(_styles(source))
    except MlrError:  # Past a limit.
        return [("", text)]
    pieces = []
    end = 0
    for token in scan(source, comments=True):
        style = styles.get(token.start, _CLASSES.get(token.type))
        pieces += [("", text[end : token.start]), (style or "", token.text)]
        end = token.end
    return [(role, piece) for role, piece in [*pieces, ("", text[end:])] if piece]


def _styles(source: Source) -> Iterator[tuple[int, str | None]]:
    for tokens in statements(source):
        if not (found := commands().get(tokens[0].text)):
            continue
        yield tokens[0].start, "command"
        if found.takes.form == "raw":
            yield from ((token.start, None) for token in tokens[1:])
            continue
        marked = found.marked(tokens)
        for token, following in zip(marked[1:], [*marked[2:], marked[0]], strict=False):
            if token.type == "NAME" and following.type == "OPEN":
                yield token.start, "function"
            elif token is marked[1] and token.text in found.takes.choices:
                yield token.start, "keyword"
            else:
                yield token.start, _CLASSES.get(token.type)

"""This module parses tokens into nodes, within the limits on length and nesting."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

from mlrlang import limits
from mlrlang.errors import MlrError, Source, Span
from mlrlang.syntax import grammar
from mlrlang.syntax.nodes import Node, Tilde
from mlrlang.syntax.tokens import Token
from mlrlang.wording import is_plain_name


def parse_expression(text: str) -> Node:
    """Parse an expression such as `log(x) + 1`."""
    return _parse_text("expression", text)


def parse_formula_tree(text: str) -> Tilde:
    """Parse a formula as it was written, without expanding its terms."""
    return _parse_text("formula", text)


@lru_cache(maxsize=512)
def _parse_text(start: str, text: str) -> Any:
    source = Source(text)
    tokens = list(
        islice((token for token in grammar.scan(source) if token.text != "\n"), limits.STATEMENT_TOKENS + 1)
    )
    check_length(tokens)
    if not tokens:
        example = "y ~ a + b" if start == "formula" else "log(x)"
        raise MlrError("syntax", f"the {start} is empty", f"write one such as {example}", Span(source, 0, 0))
    if start == "formula" and all(token.type != "TILDE" for token in tokens):
        with suppress(MlrError):  # As in patsy, terms alone are a formula without a response.
            return parse_tokens(start, [Token("TILDE", "~", source, 0, 0), *tokens])
    return parse_tokens(start, tokens)


def parse_tokens(start: str, tokens: Sequence[Token]) -> Any:
    """Return what the grammar's rule `start` builds from the tokens, of which there is at least one."""
    last = tokens[-1]
    fed = [_checked(token) for token in tokens]
    fed.append(Token("$END", "", last.source, last.end, last.end))
    deep = len(tokens) > limits.NESTING
    if deep:
        _check_brackets(tokens)
    built = grammar.run(start, fed)
    if deep:
        _check_depth(built if isinstance(built, list) else [built])
    return built


def _checked(token: Token) -> Token:
    """Mark a name as stray if it holds a sign past ASCII, which the grammar lets in with the letters."""
    if token.type != "NAME" or token.text.isascii() or token.text[0] == "`" or is_plain_name(token.text):
        return token
    return token._replace(type="STRAY")


def _check_brackets(tokens: Sequence[Token]) -> None:
    depth = 0
    for token in tokens:
        depth += (token.type == "OPEN") - (token.type == "CLOSE")
        if depth > limits.NESTING:
            raise too_deep(token.span)


def _check_depth(level: list[Node]) -> None:
    """Refuse trees that are too deep, as signs and powers can make them without any brackets."""
    for _ in range(limits.NESTING + 2):
        level = [child for node in level for child in node.children]
    if level:
        raise too_deep(level[0].span)


def check_length(tokens: Sequence[Token]) -> None:
    """Refuse a statement that has more tokens than the limit allows."""
    if len(tokens) > limits.STATEMENT_TOKENS:
        message = f"this is past the limit of {limits.STATEMENT_TOKENS:,} names, numbers and signs"
        raise MlrError("limit", message, "a dot stands for all the other columns: y ~ .", tokens[0].span)


def too_deep(span: Span | None) -> MlrError:
    """Make the error for text that is nested past the limit."""
    message = f"this is nested more than {limits.NESTING} deep"
    return MlrError("limit", message, "work out the inner part first: let part = ...", span)

"""This module splits a script into statements, and finds which of their names are options or keywords."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from mlrlang import limits
from mlrlang.errors import Source, Span
from mlrlang.syntax.grammar import scan
from mlrlang.syntax.nodes import Clause, Node, Text
from mlrlang.syntax.parser import check_length, parse_tokens, too_deep
from mlrlang.syntax.tokens import OPERAND_ENDS, OPERATORS, Token, span_of
from mlrlang.wording import quote_name

Form = Literal["raw", "words", "list", "formula", "word-list-or-formula", "equations", "restrictions"]
"""These are the forms of arguments. A command's declaration says which one it takes."""
_BETWEEN_COEFFICIENTS = frozenset(["SIGN", "TIMES", "POWER", "COMMA", "EQUALS", "COMPARE", "OPEN", "CLOSE"])


@dataclass(frozen=True, eq=False)
class Statement:
    """A `Statement` holds what follows a command's word. An equation is a chain whose operator is `=`."""

    arguments: tuple[Node, ...]
    clauses: tuple[Clause, ...]
    span: Span | None


def split_statements(source: Source, raw: Container[str] = (), start: int = 0) -> Iterator[list[Token]]:
    """Yield the tokens of each statement. One whose first word is in `raw` always ends with its line."""
    tokens: list[Token] = []
    depth = 0
    for token in scan(source, comments=True, start=start):
        if token.type == "COMMENT" and not (
            token.text.strip() == "#" and len(tokens) == 1 and tokens[0].text in raw
        ):
            continue
        if token.type != "END":
            tokens.append(token)
            check_length(tokens)
            depth = max(0, depth + (token.type == "OPEN") - (token.type == "CLOSE"))
            if depth > limits.NESTING:
                raise too_deep(token.span)
        elif tokens:
            goes_on = depth > 0 or tokens[-1].type in OPERATORS
            if goes_on and token.text != ";" and tokens[0].text not in raw:
                continue
            yield tokens
            tokens, depth = [], 0
    if tokens:
        yield tokens


def parse_statement(
    tokens: Sequence[Token], form: Form, options: Container[str] = (), words: Container[str] = ()
) -> Statement:
    """Parse tokens that start with a command's word, given its `options` and its first `words`."""
    if form == "raw":
        rest = [Text(span_of(tokens[1:]).text, span=span_of(tokens[1:]))] if tokens[1:] else []
        return Statement(tuple(rest), (), span_of(tokens))
    parts = parse_tokens("statement", mark(tokens, form, options, words))
    arguments = tuple(part for part in parts if not isinstance(part, Clause))
    return Statement(arguments, tuple(parts[len(arguments) :]), span_of(tokens))


def mark(
    tokens: Sequence[Token], form: Form, options: Container[str] = (), words: Container[str] = ()
) -> list[Token]:
    """Return the tokens, with the grammar's declared terminals in place of the names that act as them."""
    first, *rest = tokens
    if form == "restrictions":
        rest = _join_coefficients(rest, options)
    elif form == "word-list-or-formula":
        form = "formula" if any(token.type == "TILDE" for token in rest) else "list"
        if rest and rest[0].type == "NAME" and (form == "list" or _is_word_before_formula(rest, words)):
            rest[0] = rest[0]._replace(type="WORD")
    marked = [Token("EQUATIONS" if form == "restrictions" else form.upper(), *first[1:])]
    # Where a statement is made of equations, `name =` is one of them until an option has been seen.
    option_follows = {"WORD"} if marked[0].type == "EQUATIONS" else {"WORD", "COMMA", marked[0].type}
    depth = 0
    for at, token in enumerate(rest):
        depth += (token.type == "OPEN") - (token.type == "CLOSE")
        previous = marked[-1].type
        if token.type == "NAME" and not depth:
            ahead = [other.type for other in rest[at + 1 : at + 3]]
            is_placed = previous in OPERAND_ENDS or previous in option_follows
            is_known = form == "equations" and token.text in options and previous in ("COMMA", "EQUATIONS")
            if ahead[:1] == ["EQUALS"] and (is_placed or is_known):
                token = Token("OPTION", *token[1:])
                option_follows.add("COMMA")
                if previous == "COMMA":
                    marked.pop()
            elif token.text in ("where", "as") and _starts_clause(previous, ahead):
                token = token._replace(type=token.text.upper())
            elif _ends_a_word(marked, token) and ahead[:1] != ["EQUALS"]:
                number = marked.pop()
                token = number._replace(type="NAME", text=number.text + token.text, end=token.end)
        marked.append(token)
    return marked


def _is_word_before_formula(tokens: Sequence[Token], words: Container[str]) -> bool:
    """Say whether a word leads a formula, as box does in `plot box y ~ g` but not in `plot box ~ g`."""
    first, second = tokens[:2]
    return first.text.lower() in words and second.type in ("NAME", "OPEN") and first.end < second.start


def _ends_a_word(marked: Sequence[Token], name: Token) -> bool:
    """Say whether a name ends an option's value that starts with a digit, as in `memory=500MB`."""
    follows_number = [token.type for token in marked[-3:]] == ["OPTION", "EQUALS", "NUMBER"]
    return follows_number and marked[-1].end == name.start and not name.text.startswith("`")


def _starts_clause(previous: str, ahead: Sequence[str]) -> bool:
    """Say whether `where` or `as` starts a clause, rather than naming a column.

    After a value it always does. In place of the first argument, it does only if a value follows it.
    """
    if previous in ("WORDS", "LIST", "WORD"):
        return (
            bool(ahead) and ahead[0] in ("NAME", "NUMBER", "STRING", "NOT", "OPEN") and "EQUALS" not in ahead
        )
    return previous in OPERAND_ENDS


def _join_coefficients(tokens: Sequence[Token], options: Container[str]) -> list[Token]:
    """Join whatever stands between arithmetic signs into one name, as coefficients are printed."""
    joined: list[Token] = []
    name: list[Token] = []
    depth = 0
    equated = False

    def finish() -> None:
        if len(name) > 1 or (name and name[0].type == "STRAY"):
            text = "".join(
                (" " if token.start > before.end else "")
                + (token.unquoted if token.type == "NAME" else token.text)
                for before, token in zip([name[0], *name], name, strict=False)
            )
            name[:] = [name[0]._replace(type="NAME", text=quote_name(text), end=name[-1].end)]
        joined.extend(name)
        name.clear()

    for at, token in enumerate(tokens):
        ahead = [other.text for other in tokens[at : at + 3]]
        if name and not depth and equated and token.text in options and ahead[1:2] == ["="]:
            finish()
            return [*joined, *tokens[at:]]
        if token.type == "OPEN" and (name or [word.lower() for word in ahead[1:]] == ["intercept", ")"]):
            depth += 1
        elif token.type == "CLOSE" and depth:
            depth -= 1
        elif not depth and (token.text == "==" or token.type in _BETWEEN_COEFFICIENTS):
            finish()
            joined.append(token._replace(type="EQUALS") if token.text == "==" else token)
            equated = joined[-1].type == "EQUALS" or (equated and token.type != "COMMA")
            continue
        name.append(token)
    if depth:
        return [*joined, *name]
    finish()
    return joined

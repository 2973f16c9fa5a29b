"""This module finds where the cursor is in a statement: the word being typed, and the tokens before it."""

from __future__ import annotations

from dataclasses import dataclass

from mlrlang.commands.declaration import Command, commands
from mlrlang.commands.parsing import statements
from mlrlang.errors import MlrError, Source
from mlrlang.syntax.grammar import scan
from mlrlang.syntax.options import Option
from mlrlang.syntax.tokens import Token, open_brackets


@dataclass(frozen=True)
class Place:
    """A `Place` says where the cursor is in a statement."""

    before: list[Token]
    """These are the statement's tokens up to the word, marked as for the parser if its command is known."""
    typed: str
    """This is the word so far, with the quote or backtick that opens it."""
    command: Command | None

    @property
    def quote(self) -> str:
        """Return the quote or backtick that opens the word, if any."""
        return self.typed[0] if self.typed.startswith(("`", '"', "'")) else ""

    @property
    def previous(self) -> Token:
        """Return the token before the word."""
        return self.before[-1]

    @property
    def clause(self) -> Token | None:
        """Return the option, `where` or `as` that came last."""
        return next(
            (token for token in reversed(self.before) if token.type in ("OPTION", "WHERE", "AS")), None
        )

    @property
    def option(self) -> Option | None:
        """Return the option whose value is being typed, if any."""
        clause = self.clause
        if self.command and clause and clause.type == "OPTION":
            return self.command.option_by_name.get(clause.unquoted)
        return None

    @property
    def call(self) -> list[Token]:
        """Return the tokens of the innermost open call, from its function's name on."""
        opened = open_brackets(self.before)
        return self.before[self.before.index(opened[-1]) - 1 :] if opened else []


def place_at_end(text: str) -> Place | None:
    """Return the place at the end of a text, or None in a comment and just after a closing quote."""
    tokens = list(scan(Source(text), comments=True))
    start = len(text)
    line = text.rfind("\n") + 1
    if unclosed := [token for token in tokens if token.text in ("`", '"', "'") and token.start >= line]:
        start = unclosed[0].start
    elif tokens and tokens[-1].end == len(text):
        if tokens[-1].type in ("COMMENT", "STRING") or tokens[-1].text[0] == "`":
            return None
        if tokens[-1].type in ("NAME", "NUMBER", "PARAMETER") or tokens[-1].text == "$":
            start = tokens[-1].start
    # A stand-in for the word shows which statement it would belong to.
    *before, _ = list(statements(Source(text[:start] + " _")))[-1]
    found = commands().get(before[0].text) if before else None
    if found and found.takes.form not in ("raw", "restrictions"):
        before = found.marked(before)
    return Place(before, text[start:], found)


def goes_on(text: str) -> bool:
    """Say whether Enter should start a continuation line. An empty line always ends the input."""
    try:
        found = list(statements(Source(text + "\n_")))[-1]
    except MlrError:  # The text is past a limit, and running it says so.
        return False
    return len(found) > 1 and bool(text.rpartition("\n")[2].strip())

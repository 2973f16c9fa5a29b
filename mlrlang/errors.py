"""This module defines the one kind of error that users see, and the place in their text that it points to."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any


@dataclass(frozen=True)
class Source:
    """A `Source` is text as the user gave it. `name` is its file, if it has one."""

    text: str = field(repr=False)
    name: str | None = None

    @cached_property
    def line_starts(self) -> list[int]:
        """List the position in the text at which each line starts."""
        return [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]


@dataclass(frozen=True)
class Span:
    """A `Span` covers the characters of a source from `start` up to `end`."""

    source: Source = field(repr=False)
    start: int
    end: int

    @property
    def text(self) -> str:
        """Return the part of the source that the span covers."""
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        """Return the line on which the span starts, counted from 1."""
        return bisect(self.source.line_starts, self.start)

    @property
    def column(self) -> int:
        """Return the column at which the span starts, counted from 1."""
        return self.start - self.source.text.rfind("\n", 0, self.start)


class MlrError(Exception):
    """An `MlrError` is a mistake in a script or its data. `message` names the cause and `hint` the cure."""

    def __init__(self, code: str, message: str, hint: str | None = None, span: Span | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint
        self.span = span
        self.command: str | None = None

    @property
    def line(self) -> int | None:
        """Return the line of the fault, counted from 1, if it has a place."""
        return self.span.line if self.span else None

    @property
    def column(self) -> int | None:
        """Return the column of the fault, counted from 1, if it has a place."""
        return self.span.column if self.span else None

    def at(self, span: Span | None) -> MlrError:
        """Return this error, pointing at `span` unless it already points somewhere."""
        self.span = self.span or span
        return self

    def __str__(self) -> str:
        return f"{self.message} ({self.hint})" if self.hint else self.message

    def __reduce__(self) -> tuple[Any, ...]:
        return MlrError, (self.code, self.message, self.hint, self.span)


def closest(word: str, choices: Iterable[str]) -> str | None:
    """Find the choice that `word` is most likely a slip for, if any is near."""
    from difflib import get_close_matches

    folded = {choice.casefold(): choice for choice in choices}
    found = get_close_matches(word.casefold(), folded, n=1)
    return folded[found[0]] if found else None


def cause_of(problem: Exception) -> str:
    """Return the system's words for a failure, such as 'permission denied', to follow a colon."""
    return (getattr(problem, "strerror", None) or str(problem)).lower()


def did_you_mean(word: str, choices: Iterable[str], spell: Callable[[str], str] = str) -> str | None:
    """Write the hint that offers the `closest` choice, as `spell` writes it, if any is near."""
    near = closest(word, choices)
    return f"did you mean {spell(near)}?" if near else None

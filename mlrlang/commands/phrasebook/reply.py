"""This module holds a translation of another language's statement, with what it could not carry over."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from mlrlang.wording import listed

Pattern = tuple[str, Callable[[re.Match[str]], "Reply | str | None"]]
"""This pairs a regular expression for a whole statement with its answer. None leaves it to the next."""


@dataclass
class Reply:
    """A `Reply` builds up our statement piece by piece."""

    start: str
    where: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    name: str | None = None
    then: str | None = None
    """This is a second statement, if one is needed."""
    lost: list[str] = field(default_factory=list)
    """These arguments have no equivalent here."""
    differences: list[str] = field(default_factory=list)
    """Each of these clauses says how the result will differ all the same."""

    def __str__(self) -> str:
        parts = [self.start, self.where and f"where {self.where}"]
        parts += [f"{option}={value}" for option, value in self.options.items()]
        statement = " ".join(filter(None, [*parts, self.name and f"as {self.name}"]))
        statement += f"; {self.then}" if self.then else ""
        warnings = [f"nothing here stands for {listed(self.lost)}"] if self.lost else []
        warnings += self.differences
        return (
            f"{'; '.join(warnings)}. The nearest is: {statement}"
            if warnings
            else f"here that is: {statement}"
        )


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """Split a text at the separators that are in no brackets or quotes, and drop empty parts."""
    parts, depth = [""], 0
    for piece in re.findall(r"\"[^\"]*\"|'[^']*'|.", text):
        if piece in "([{":
            depth += 1
        elif piece in ")]}":
            depth -= 1
        if piece == separator and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts if part.strip()]


def as_list(names: list[str]) -> str:
    """Write one name as it is, and several as `c(a, b)`."""
    return names[0] if len(names) == 1 else f"c({', '.join(names)})"

"""This module finds a script's errors as it is edited, and what is known at each place in it.

Nothing is fitted or written.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from mlrlang.commands.check import MOST_ERRORS, Checker
from mlrlang.commands.outline import Outline
from mlrlang.commands.parsing import statements_with_recovery
from mlrlang.commands.scripts import Script
from mlrlang.commands.session import Session
from mlrlang.data.load import Loaded, preview
from mlrlang.errors import MlrError, Source, Span
from mlrlang.syntax.tokens import Token, span_of


class _Previewing(Session):
    """A `_Previewing` session reads only a table's first rows, and again only once its file has changed."""

    def file(self, name: str, use: Literal["read", "data", "write"] = "read", replace: bool = False) -> Path:
        path = super().file(name, use, replace)
        if use != "write" and os.path.exists(path) and not (path.is_file() or path.is_dir()):  # noqa: PTH110
            raise MlrError("not-a-file", f"{name} is a pipe or a device", "it is read when the script runs")
        return path

    def read_table(self, name: str, like: Mapping[str, Any] | None = None, **options: Any) -> Loaded:
        path = self.file(name, "data").absolute()
        # For a pattern of files, the folder stands in.
        stat = next(place.stat() for place in (path, *path.parents) if os.path.exists(place))  # noqa: PTH110
        return _first_rows(path, (stat.st_mtime_ns, stat.st_size), tuple(options.items()))


@lru_cache(maxsize=32)
def _first_rows(path: Path, _version: object, options: tuple[tuple[str, Any], ...]) -> Loaded:
    return preview(path, **dict(options))


class _Editing(Checker):
    """An `_Editing` checker points every error at the edited script, even one from a script it sources."""

    def __init__(self, source: Source, after: Session | None) -> None:
        session = _Previewing()
        if after:
            vars(session).update(vars(after))
        super().__init__(session, "edit")
        self.source = source

    def statement(self, tokens: list[Token]) -> None:
        first = len(self.errors)
        super().statement(tokens)
        if tokens[0].source is not self.source:
            return
        for error in self.errors[first:]:
            if error.span and error.span.source is not self.source:
                error.message = f"in line {error.line} of {error.span.source.name}: {error.message}"
                error.span = None
            error.at(span_of(tokens))


def _followed(text: str, path: Path | None, after: Session | None = None) -> Checker:
    checker = _Editing(source := Source(text), after)
    checker.script(Script(source, path))
    return checker


def errors_in(text: str, path: Path | None = None) -> list[MlrError]:
    """Return the errors that names and types show, each with a span. Files are found from `path`."""
    checker = _followed(text, path)
    return [error.at(Span(Source(text), 0, 0)) for error in checker.errors[:MOST_ERRORS]]


def outline_at(
    text: str, offset: int, path: Path | None = None, after: Session | None = None
) -> tuple[Outline, int]:
    """Return what is known before the statement at the cursor, and where that statement starts.

    The script starts from nothing, or where the session `after` stands.
    """
    try:
        # A stand-in for what is yet to be typed shows which statement it would belong to.
        *_, last = statements_with_recovery(Source(text[:offset] + " _"))
        start = min(last[0].start, offset)
    except (MlrError, ValueError):  # The text is past a limit, or there is only a comment.
        start = offset
    outline = _followed(text[:start], path, after).outline
    outline.session.scripts = (path,) if path else ()
    return outline, start

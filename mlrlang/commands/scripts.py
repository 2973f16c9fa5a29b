"""This module reads scripts, and keeps track of those that are running."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mlrlang import limits
from mlrlang.commands.session import Session, same_file
from mlrlang.errors import MlrError, Source, cause_of


class Script(NamedTuple):
    """A `Script` holds a script's text, and its file if it has one."""

    source: Source
    path: Path | None = None


def read_script(path: Path) -> Script:
    """Read the script in a file."""
    try:
        with path.open("rb") as file:
            return Script(read_source(file, str(path)), path)
    except OSError as problem:
        message = f"cannot read the script {path}: {cause_of(problem)}"
        raise MlrError("cannot-read", message, "check its name and folder") from None


def read_source(file: BinaryIO, name: str | None) -> Source:
    """Decode a script from UTF-8, or from UTF-16 with a byte-order mark, as PowerShell writes it."""
    # No character takes more than four bytes, so anything longer is past the limit however it decodes.
    raw = file.read(4 * (limits.SCRIPT_CHARACTERS + 2))
    encoding = "utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = raw.decode(encoding, "strict" if len(raw) <= 4 * limits.SCRIPT_CHARACTERS else "replace")
    except UnicodeDecodeError as problem:
        line = raw.count(b"\n", 0, problem.start) + 1
        message = f"line {line} of {name or 'the script'} is not UTF-8 text"
        raise MlrError("encoding", message, "save the script as UTF-8") from None
    return Source(text.replace("\r\n", "\n").replace("\r", "\n"), name)


@contextmanager
def running(session: Session, path: Path | None) -> Iterator[None]:
    """Make files' names relative to the script at `path` within this context."""
    outer = session.scripts
    if path and any(same_file(path, other) for other in outer):
        message = f"{path.name} is already running, so this would never end"
        raise MlrError("limit", message, "a script cannot source itself, even through another")
    if path and len(outer) >= limits.SOURCE_DEPTH:
        message = f"scripts source each other more than {limits.SOURCE_DEPTH} deep"
        raise MlrError("limit", message, "source them one after another from a single script")
    session.scripts += (path,) if path else ()
    try:
        yield
    finally:
        session.scripts = outer

"""This module finds the format in which a command is to write a file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePath

from mlrlang.errors import MlrError, Span
from mlrlang.wording import either


def ending(name: str, known: Sequence[str], command: str, span: Span | None = None) -> str:
    """Return the ending of a file's name, which picks the format, or refuse one that is not `known`."""
    suffix = PurePath(name).suffix.lower()
    if suffix not in known:
        message = (
            f"{command} cannot write a {suffix} file"
            if suffix
            else f"{name} has no ending to give its format"
        )
        raise MlrError("unknown-format", message, f"end the name in {either(known)}", span)
    return suffix

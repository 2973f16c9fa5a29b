"""This module picks one of the tables or sheets in a file that holds several."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from mlrlang.errors import MlrError, closest
from mlrlang.wording import counted, listed


def chosen_table(path: Path, names: Sequence[str], wanted: str | int | None, hint: str | None = None) -> int:
    """Return the position of the table that `table=` names or numbers, or of the only one."""
    quoted = [f'"{name}"' for name in names]
    if not names:
        raise MlrError("empty-file", f"{path.name} holds no table", "check how it was written")
    if wanted is None:
        if len(names) == 1:
            return 0
        message = f"{path.name} holds {counted(len(names), 'table')}: {listed(quoted, 12)}"
        raise MlrError("several-tables", message, hint or f"choose one, as in table={quoted[0]}")
    return place_of(path, names, wanted, "table")


def place_of(path: Path, names: Sequence[str], wanted: str | int, noun: str) -> int:
    """Return the position of the table or sheet with this number, or else this name in any letter case."""
    if isinstance(wanted, int) and wanted <= len(names):
        return wanted - 1
    for spelled in (str, str.casefold):
        if found := [at for at, name in enumerate(names) if spelled(name) == spelled(str(wanted))]:
            return found[0]
    near, quoted = closest(str(wanted), names), (f'"{name}"' for name in names)
    hint = f'did you mean "{near}"?' if near else f"it has {listed(quoted, 12)}"
    raise MlrError(f"unknown-{noun}", f"{path.name} has no {noun} {wanted}", hint)

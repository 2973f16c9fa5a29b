"""This module gives every column a name of its own, and finds it in each file."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

from mlrlang.data.source import TableSource
from mlrlang.errors import MlrError
from mlrlang.wording import listed


def named_apart(given: Sequence[str]) -> tuple[list[str], dict[str, MlrError]]:
    """Return distinct names, and the fault of using each name that several columns had."""
    taken, faults = set(given), {}
    if len(taken) == len(given) and "" not in taken:
        return list(given), {}
    names, uses = [], dict[str, int]()
    for place, name in enumerate(given):
        uses[name] = uses.get(name, 0) + 1
        new = f"V{place + 1}" if not name else name if uses[name] == 1 else f"{name}.{uses[name]}"
        while new != name and new in taken:
            new += "_"
        taken.add(new)
        names.append(new)
        if name and uses[name] == 2:
            message = f"columns {given.index(name) + 1} and {place + 1} are both named {name}"
            faults[name] = MlrError(
                "duplicate-column", message, f"rename one in the data; the later one is {new} here"
            )
    return names, faults


def column_places(sources: Sequence[TableSource]) -> tuple[list[dict[str, int]], dict[str, MlrError]]:
    """Return where each source has each column, and the faults that names and types alone show."""
    places: list[dict[str, int]] = []
    faults: dict[str, MlrError] = {}
    for source in sources:
        given = [unicodedata.normalize("NFC", name) if source.path else name for name in source.names]
        names, shared = named_apart(given)
        faults |= shared
        for place, sort in source.unreadable.items():
            message = f"{names[place]} holds {sort}, which a model cannot use"
            faults[names[place]] = MlrError("wrong-type", message, "leave that column out")
        places.append({name: place for place, name in enumerate(names)})
        if differing := sorted(places[0].keys() ^ places[-1].keys()):
            files = " and ".join(s.path.name for s in (sources[0], source) if s.path)
            message = f"{files} have different columns: only one of them has {listed(differing)}"
            raise MlrError("different-columns", message, "narrow the pattern to files of one table")
    return places, faults

"""This module reads the topics of help other than commands: guides, operators, statistics and functions."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Topic(NamedTuple):
    """A `Topic` is a page of help, with the words that find it."""

    names: Sequence[str]
    title: str
    summary: str
    help: str
    example: str


@cache
def topics() -> Mapping[str, Sequence[Topic]]:
    """Return every topic, by its section of help."""
    from mlrlang.expressions.catalog import functions

    sections = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    found = {
        section: [
            Topic(
                entry["names"],
                entry["names"][0] if section == "guides" else _title(entry["names"], section),
                entry["summary"],
                entry.get("help", ""),
                f"load example startups\n{entry['example']}",
            )
            for entry in entries
        ]
        for section, entries in sections.items()
    }
    found["functions"] = [
        Topic([name], called.signature, called.help, "", called.example)
        for name, called in sorted(functions().items(), key=lambda item: item[0].lower())
    ]
    return found


def _title(names: Sequence[str], section: str) -> str:
    if section == "operators":
        return " ".join(name for name in names if not name.isalpha() and name not in ("()", "**"))
    return f"{names[0]}, bic" if "bic" in names else names[0]

"""This module writes the manual's page of commands.

Run it as `python -m mlrlang.commands.reference docs/commands.md`.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from mlrlang.commands import method_table
from mlrlang.commands.declaration import Command
from mlrlang.commands.manual import distinct_commands, sentence
from mlrlang.render.markdown import escaped

_METHODS = (
    "`summary`, `predict`, `compare`, `save` and `export model` work on every model. `select forward` and "
    "`select stepwise` go as `select backward` does. The first kind of errors is the default."
)


def page() -> str:
    """Return the whole page as Markdown."""
    lines = [
        "# Commands",
        "",
        "<!-- Written from the declarations by: python -m mlrlang.commands.reference docs/commands.md -->",
        "",
        "`help COMMAND` prints the same. [Running](running.md) says how statements are written.",
        "",
        "| | commands |",
        "|---|---|",
    ]
    groups = [(group, list(members)) for group, members in groupby(distinct_commands(), lambda c: c.group)]
    for group, members in groups:
        lines.append(f"| {group} | {', '.join(f'[{found.name}](#{found.name})' for found in members)} |")
    lines += ["", "## Methods by commands", "", _METHODS, "", *method_table.lines()]
    for group, members in groups:
        lines += ["", f"## {group}"]
        lines += [line for found in members for line in _section(found)]
    return "\n".join(lines) + "\n"


def _section(found: Command) -> Iterator[str]:
    yield from ["", f"### {found.name}", "", f"`{found.usage}`"]
    also = [f"Also typed as {alias}." for alias in found.aliases]
    for paragraph in [sentence(found.summary), *found.paragraphs, *also]:
        yield from ["", f"```text\n{paragraph}\n```" if "\n" in paragraph else escaped(paragraph)]
    if found.option_by_name:
        yield from ["", "| option | meaning | takes | default |", "|---|---|---|---|"]
    for option in found.option_by_name.values():
        default = "" if option.default in (None, ()) else f"`{option.shown(option.default)}`"
        yield f"| `{option.name}` | {escaped(option.help)} | {escaped(option.takes())} | {default} |"
    yield from ["", "```mlr", found.example, "```"]


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(page().encode())

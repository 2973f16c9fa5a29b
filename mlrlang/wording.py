"""This module spells counts, lists and names for messages."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Write a count with its noun: '1 row', '1,200 rows'."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], most: int = 5, total: int | None = None) -> str:
    """Write 'a, b and c', or 'a, b and 7 more'. Give `total` when `items` are only the first few."""
    rest = iter(items)
    words = [str(item) for item in islice(rest, most)]
    more = sum(1 for _ in rest) if total is None else total - len(words)
    if more > 0:
        words.append(f"{more:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def either(words: Iterable[str]) -> str:
    """Write alternatives: 'a, b or c'."""
    *first, last = words
    return f"{', '.join(first)} or {last}" if first else last


def numbered(noun: str, numbers: Iterable[object], count: int) -> str:
    """Write 'row 3', or 'rows 3, 5 and 7 more'. `numbers` are the first few of `count`."""
    return f"{noun if count == 1 else noun + 's'} {listed(numbers, total=count)}"


def excerpt(text: str, most: int = 60) -> str:
    """Put text on one line, and cut it short with dots if it has more than `most` characters."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 3]}..."


def unique_names(names: Iterable[str]) -> list[str]:
    """Add an underscore to each repeated name, for a table that mixes our fields with the user's."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)


def is_plain_name(name: str) -> bool:
    """Say whether the name can be typed without backticks."""
    rest = name.removeprefix(".")
    return not rest.startswith(".") and rest.replace(".", "_").isidentifier()


def quote_name(name: str) -> str:
    """Write a name as it must be typed."""
    return name if is_plain_name(name) else "`" + name.replace("`", "``") + "`"

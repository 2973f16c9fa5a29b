"""This module recognises headers of several rows: a survey tool's, and groups above the names."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from mlrlang.data.cells.notation import is_missing_marker, is_number_or_date


def are_years(cells: Sequence[str]) -> bool:
    """Tell whether there are cells, and all are years."""
    return bool(cells) and all(
        len(c) == 4 and c.isascii() and c.isdigit() and "1800" <= c <= "2200" for c in cells
    )


def are_import_ids(cells: Sequence[str]) -> bool:
    """Tell whether a row is the third of a Qualtrics export, below its names and its questions."""
    return any(cells) and all(cell.startswith(('{"ImportId"', "{'ImportId'")) for cell in cells if cell)


def are_questions(cells: Sequence[str]) -> bool:
    """Tell whether the cells that stand above columns of numbers are distinct phrases, and so no answers."""
    return len(set(cells)) == len(cells) > 1 and 2 * sum(" " in cell for cell in cells) > len(cells)


def joined_names(upper: Sequence[str], lower: Sequence[str]) -> list[str] | None:
    """Join `2022` above `Q1` as `2022 Q1`, if neither row would name the columns alone.

    A merged cell fills only its first column, so a group reaches to the next one.
    """
    groups, names = [cell for cell in upper if cell], [cell for cell in lower if cell]
    numbers = [cell for cell in (*groups, *names) if is_number_or_date(cell)]
    if len(set(names)) < 2 or any(map(is_missing_marker, names)) or (numbers and not are_years(numbers)):
        return None
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    is_title = len(groups) == 1 and bool(upper[0])
    repeats = len(set(groups)) < len(groups)
    spans = any(name and not group for group, name in pairs)
    incomplete = len(set(names)) < len(names) or any(group and not name for group, name in pairs)
    dated = are_years(groups) and not are_years(names)
    if is_title or not groups or not (repeats or dated or (spans and incomplete)):
        return None
    joined, group = [], ""
    for own, name in pairs:
        group = own or group
        joined.append(" ".join(dict.fromkeys(filter(None, [group, name]))) if own or name else "")
    filled = [name for name in joined if name]
    return joined if len(set(filled)) == len(filled) else None

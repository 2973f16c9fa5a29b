"""This module writes the cells of a paper's table: estimates with stars, over their standard errors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any

from mlrlang.digits import decimal_place, estimate_decimals, paper_decimals
from mlrlang.render.cells import plain, to_decimals
from mlrlang.result import Estimate, Grid


def paper_cells(
    columns: Mapping[str, Sequence[Any]], stars: Sequence[float], asked: int | None
) -> tuple[dict[str, list[str]], set[int]]:
    """Write each column, and find the rows that are followed by one of standard errors.

    `asked` is the decimals that the user wants. What a model lacks is left blank.
    """
    rows = list(zip(*columns.values(), strict=True))
    needs = {
        row: [estimate_decimals(plain(cell.value), plain(cell.se)) for cell in found]
        for row, cells in enumerate(rows)
        if (found := [cell for cell in cells if isinstance(cell, Estimate)])
    }
    evened = dict(zip(needs, paper_decimals(list(needs.values())), strict=True))
    texts: dict[str, list[str]] = {field: [] for field in columns}
    doubled = set()
    for row, cells in enumerate(rows):
        of_estimates = iter(evened.get(row, ())) if asked is None else repeat(asked)
        pairs = [
            _starred(cell, next(of_estimates), stars)
            if isinstance(cell, Estimate)
            else (_figure(cell, asked), "")
            for cell in cells
        ]
        if any(below for _, below in pairs):
            doubled.add(row)
        for column, pair in zip(texts.values(), pairs, strict=True):
            column += pair if row in doubled else pair[:1]
    return texts, doubled


def _figure(cell: Any, asked: int | None) -> str:
    """Write a figure to three digits. A share such as R² gets three decimals, or more if it would read 0."""
    if type(cell) is float and asked is None:
        asked = decimal_place(cell, 3) if abs(cell) >= 1 else max(decimal_place(round(cell, 12), 1), 3)
    return "" if cell is None else to_decimals(cell, max(asked or 0, 0))


def paper_footer(grid: Grid) -> str:
    """Add the key to the stars to the table's own footer."""
    levels = sorted(grid.stars or (), reverse=True)
    key = ", ".join(f"{'*' * count} p < {level:g}" for count, level in enumerate(levels, 1))
    return f"{grid.footer or ''} {key}".strip()


def overhanging(text: str) -> str:
    """Add blanks, so that set to the right the last digits line up and stars and brackets stand beyond."""
    return text + " " * (3 - len(text) + len(text.rstrip("*)")))


def _starred(estimate: Estimate, decimals: int, levels: Sequence[float]) -> tuple[str, str]:
    """Write the value with a star for each level that p is under, and its standard error in brackets."""
    value, se, p = map(plain, estimate)
    stars = "" if p is None else "*" * sum(p < level for level in levels)
    return to_decimals(value, decimals) + stars, "" if se is None else f"({to_decimals(se, decimals)})"

"""Cells as people read them: enough digits to tell them apart, and no more."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

from mlrlang.render.terminal import visible
from mlrlang.result import Estimate

MISSING = "NA"
STARS = "* p < 0.05, ** p < 0.01, *** p < 0.001"
_WHOLE_PART = re.compile(r"[(<>]?-?[\d,]+")


def plain_cells(column: Any) -> list[Any]:
    """A list or an array as Python's own values, with None for missing."""
    return [plain(cell) for cell in (column.tolist() if hasattr(column, "tolist") else column)]


def plain(cell: Any) -> Any:
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    return None if isinstance(cell, float) and math.isnan(cell) else cell


def is_number(cell: Any) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def _decimals(number: float, digits: int) -> int:
    """How many decimals show so many significant digits."""
    return max(0, digits - 1 - int(f"{number:.{digits - 1}e}".partition("e")[2]))


def common_decimals(cells: Iterable[Any]) -> int:
    """For numbers read together: four digits of a typical one, and three of the range that they span."""
    numbers = [cell for cell in cells if is_number(cell) and math.isfinite(cell)]
    if all(number == int(number) for number in numbers):
        return 0
    sizes = sorted(abs(number) for number in numbers if number)
    decimals = _decimals(sizes[len(sizes) // 2], 4)
    spread = max(numbers) - min(numbers)
    if sizes[-1] * 1e-9 < spread < sizes[0]:
        decimals = max(decimals, _decimals(spread, 3))
    return min(decimals, _decimals(sizes[len(sizes) // 2], 11))


def row_decimals(estimates: Sequence[Any], errors: Sequence[Any]) -> list[int]:
    """For rows in units of their own: four digits of each estimate, and three of its standard error.

    Where the rows need about the same, they all get the most.
    """
    needs = []
    for estimate, error in zip(estimates, errors, strict=True):
        size, spread = (
            abs(cell) if is_number(cell) and math.isfinite(cell) else 0 for cell in (estimate, error)
        )
        larger = max(size, spread)
        decimals = max(_decimals(larger, 4), _decimals(spread or larger, 3))
        needs.append(min(decimals, _decimals(larger, 8)) if larger else None)
    known = [need for need in needs if need is not None] or [0]
    alike = max(known) - min(known) <= 2
    return [max(known) if alike else need or 0 for need in needs]


def _fixed(number: float, decimals: int) -> str:
    if abs(number) >= 1e12:
        return f"{number:.3e}"
    return f"{number:z,.{decimals}f}"


def _number(number: float, decimals: int | None) -> str:
    if decimals is None:
        decimals = common_decimals([number])
    if not number:
        return _fixed(0, decimals if decimals < 8 else 0)
    if abs(number) < 1e-5:
        return f"{number:.2e}"
    # A stray small number keeps some digits, and a stray large one sheds those that say nothing.
    least = 0 if number == int(number) else _decimals(number, 3 if _decimals(number, 2) > decimals else 2)
    return _fixed(number, max(least, min(decimals, _decimals(number, 11))))


def _brief(number: float) -> str:
    """For a column whose rows are in different units: four digits each, and no zeros that say nothing."""
    if abs(number) < 1e-4:
        return f"{number:z.3g}"
    decimals = min(max(_decimals(number, 4), int(abs(number) < 1e4)), max(_decimals(number, 3), 4))
    text = _fixed(number, decimals) if abs(number) >= 1e4 else f"{number:.{decimals}f}"  # It may be a year.
    return text.rstrip("0").rstrip(".") if decimals else text


def written(cell: Any, style: str = "number", decimals: int | None = None) -> str:
    """One plain cell. `decimals` is what its neighbours in the style "number" have."""
    if cell is None:
        return MISSING
    if isinstance(cell, bool):
        return str(cell).upper() if style == "data" else "yes" if cell else "no"
    if isinstance(cell, list | tuple):
        return ", ".join(written(plain(item), style) for item in cell) or "(none)"
    if isinstance(cell, date):
        return str(cell)
    if not is_number(cell):
        return visible(str(cell))
    if math.isinf(cell):
        return "Inf" if cell > 0 else "-Inf"
    if style == "data":
        return (
            f"{cell:z.0f}"
            if cell == int(cell) and abs(cell) < 1e16
            else f"{cell:.{10 if abs(cell) > 1e4 else 7}g}"
        )
    if style == "brief":
        return _brief(cell)
    if style == "p":
        return "<0.0001" if cell < 0.0001 else f"{cell:.4f}"
    if style == "ratio":
        return _fixed(cell, 4)
    if style == "score":
        return _fixed(cell, 2)
    if style == "share":
        return f"{cell:z.1%}"
    if (style == "count" or isinstance(cell, int)) and cell == int(cell):
        return f"{int(cell):,}"
    return _number(cell, decimals)


def starred(estimate: Estimate) -> tuple[str, str]:
    """The value with its stars, and its standard error in brackets."""
    value, se, p = map(plain, estimate)
    (decimals,) = row_decimals([value], [se])
    stars = "" if p is None else "*" * sum(p < bound for bound in (0.05, 0.01, 0.001))
    return written(
        value, decimals=decimals
    ) + stars, "" if se is None else f"({written(se, decimals=decimals)})"


def aligned(texts: Sequence[str]) -> list[str]:
    """With blanks after them, so that set to the right their decimal points line up."""
    wholes = [_WHOLE_PART.match(text) for text in texts]
    tails = [len(text) - whole.end() if whole else None for text, whole in zip(texts, wholes, strict=True)]
    longest = max((tail for tail in tails if tail is not None), default=0)
    return [
        text if tail is None else text + " " * (longest - tail)
        for text, tail in zip(texts, tails, strict=True)
    ]

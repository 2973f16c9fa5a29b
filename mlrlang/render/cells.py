"""This module writes the cells of a table as text, each in the style of its column."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import inf, isfinite
from typing import Any

from mlrlang import digits
from mlrlang.digits import NUMBERS
from mlrlang.render.terminal import visible

MISSING = "NA"
MOST_DECIMALS = 8
_PLAIN = NUMBERS | {str, bool, type(None)}
_WHOLE_PART = "(<>-0123456789,"


def plain_cells(column: Any) -> list[Any]:
    """Return a list or an array as Python's own values, with None for missing."""
    cells = column.tolist() if hasattr(column, "tolist") else column
    if hasattr(column, "dtype") and column.dtype.kind in "iub":
        return cells
    if _PLAIN.issuperset(map(type, cells)):
        return [cell if cell == cell else None for cell in cells]
    return list(map(plain, cells))


def plain(cell: Any) -> Any:
    """Return one cell as Python's own value, with None for missing."""
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    return cell if cell == cell else None


_STYLES: dict[str, Callable[[float], str]] = {
    "number": digits.alone,
    "count": lambda number: digits.alone(number) if number % 1 else f"{int(number):,}",
    "data": digits.datum,
    "brief": digits.brief,
    "p": digits.p_value,
    "ratio": lambda number: digits.fixed(number, 4),
    "score": lambda number: digits.fixed(number, 2),
    "share": digits.percent,
}


def written_cells(cells: Iterable[Any], style: str = "number", decimals: int | None = None) -> list[str]:
    """Write plain cells. In the style "number" they have `decimals` in common, if that is given."""
    write = _STYLES[style]
    if decimals is not None and style == "number":
        write = digits.among_neighbours(decimals)
    return [write(cell) if type(cell) in NUMBERS and isfinite(cell) else _word(cell, style) for cell in cells]


def written(cell: Any, style: str = "number", decimals: int | None = None) -> str:
    """Write one plain cell."""
    return written_cells((cell,), style, decimals)[0]


def _word(cell: Any, style: str) -> str:
    if isinstance(cell, str):
        return visible(cell)
    if cell is None:
        return MISSING
    if isinstance(cell, bool):
        return str(cell).upper() if style == "data" else "yes" if cell else "no"
    if isinstance(cell, list | tuple):
        return ", ".join(written_cells(plain_cells(cell), style)) or "(none)"
    if cell in (inf, -inf):
        return "Inf" if cell > 0 else "-Inf"
    return visible(str(cell))


def to_decimals(cell: Any, decimals: int) -> str:
    """Write a cell with exactly so many decimals, if it is a number that has a fraction."""
    if type(cell) is not float or not isfinite(cell):
        return written(cell)
    return digits.fixed(cell, decimals) if decimals <= MOST_DECIMALS else f"{cell:.2e}"


def typeset(number: str) -> str:
    """Give a number a real minus sign, and blanks as wide as digits to keep its decimal point in line."""
    text = number.rstrip(" ")
    blanks = len(number) - len(text)
    point = "\N{PUNCTUATION SPACE}" if blanks and "." not in text else ""
    return text.replace("-", "\N{MINUS SIGN}") + point + "\N{FIGURE SPACE}" * (blanks - len(point))


def aligned(texts: list[str]) -> list[str]:
    """Add blanks after numbers, so that set to the right their decimal points line up."""
    if not "".join(texts).strip(_WHOLE_PART):
        return texts
    tails = [len(text.lstrip(_WHOLE_PART)) for text in texts]
    if len(set(tails)) < 2:
        return texts
    numbers = {text: tail for text, tail in zip(texts, tails, strict=True) if text[-tail - 1 :][:1].isdigit()}
    longest = max(numbers.values(), default=0)
    return [text + " " * (longest - numbers.get(text, longest)) for text in texts]

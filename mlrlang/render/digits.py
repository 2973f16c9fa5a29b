"""Cells as people read them: enough digits to tell them apart, and no more."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from math import floor, inf, isfinite, log10
from typing import Any

from mlrlang.render.terminal import visible
from mlrlang.result import Estimate

MISSING = "NA"
STARS = "* p < 0.05, ** p < 0.01, *** p < 0.001"
NUMBERS = frozenset([int, float])
"""The types of plain cells that are numbers. A bool is not."""
_PLAIN = NUMBERS | {str, bool, type(None)}
_WHOLE_PART = "(<>-0123456789,"
_CARRY = [-log10(1 - 0.5 / 10**digits) for digits in range(12)]
"""By digits: how far below a power of ten, in logarithms, a number is rounded up to it."""


def plain_cells(column: Any) -> list[Any]:
    """A list or an array as Python's own values, with None for missing."""
    cells = column.tolist() if hasattr(column, "tolist") else column
    if hasattr(column, "dtype") and column.dtype.kind in "iub":
        return cells
    if _PLAIN.issuperset(map(type, cells)):
        return [cell if cell == cell else None for cell in cells]
    return list(map(plain, cells))


def plain(cell: Any) -> Any:
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    return cell if cell == cell else None


def _decimals(size: float, digits: int) -> int:
    """How many decimals show so many significant digits of a positive number."""
    decimals = digits - 1 - floor(log10(size) + _CARRY[digits])
    return decimals if decimals > 0 else 0


def common_decimals(cells: Iterable[Any]) -> int:
    """For numbers read together: four digits of a typical one, and three of the range that they span."""
    numbers = [cell for cell in cells if type(cell) in NUMBERS and isfinite(cell)]
    if all(map(float.is_integer, map(float, numbers))):
        return 0
    sizes = sorted(map(abs, filter(None, numbers)))
    typical, spread = sizes[len(sizes) // 2], max(numbers) - min(numbers)
    if sizes[-1] * 1e-9 < spread < sizes[0]:
        return min(max(_decimals(typical, 4), _decimals(spread, 3)), _decimals(typical, 11))
    return _decimals(typical, 4)


def row_decimals(estimates: Sequence[Any], errors: Sequence[Any]) -> list[int]:
    """For rows in units of their own: four digits of each estimate, and three of its standard error.

    Where the rows need about the same, they all get the most.
    """
    needs: list[int | None] = []
    for size, spread in zip(_sizes(estimates), _sizes(errors), strict=True):
        if larger := max(size, spread):
            decimals = _decimals(larger, 4)
            if 0 < 5 * spread < size:
                decimals = min(max(decimals, _decimals(spread, 3)), _decimals(larger, 8))
            needs.append(decimals)
        else:
            needs.append(None)
    known = [need for need in needs if need is not None] or [0]
    return [max(known)] * len(needs) if max(known) - min(known) <= 2 else [need or 0 for need in needs]


def _sizes(cells: Sequence[Any]) -> list[float]:
    return [abs(cell) if type(cell) in NUMBERS and isfinite(cell) else 0 for cell in cells]


def _fixed(number: float, decimals: int) -> str:
    return f"{number:z,.{decimals}f}" if -1e12 < number < 1e12 else f"{number:.3e}"


@cache
def _among_neighbours(decimals: int) -> Callable[[float], str]:
    """A stray small number keeps some digits, and a stray large one sheds those that say nothing."""
    usual, low, high = f".{decimals}f", max(10.0 ** (1 - decimals), 1e-5), min(10.0 ** (10 - decimals), 999)

    def write(number: float) -> str:
        size = abs(number)
        if type(number) is int:
            return f"{number:,}"
        if low <= size < high:
            return format(number, usual)
        if not size:
            return _fixed(0, decimals if decimals < 8 else 0)
        if size < 1e-5:
            return f"{number:.2e}"
        least = _decimals(size, 3 if _decimals(size, 2) > decimals else 2) if number % 1 else 0
        return _fixed(number, max(least, min(decimals, _decimals(size, 11))))

    return write


def _alone(number: float) -> str:
    return _among_neighbours(common_decimals([number]))(number)


def _brief(number: float) -> str:
    """For a column whose rows are in different units: four digits each, and no zeros that say nothing."""
    size = abs(number)
    if size < 1e-4:
        return f"{number:z.3g}"
    if size < 999:
        return f"{number:.{4 if size >= 0.1 else 3}g}"
    return _fixed(number, 0) if size >= 1e4 else f"{number:.1f}".removesuffix(".0")  # It may be a year.


def _datum(number: float) -> str:
    if -1e4 <= number <= 1e4:
        return f"{number:z.7g}"
    return f"{number:.10g}" if number % 1 or abs(number) >= 1e16 else f"{number:.0f}"


_STYLES: dict[str, Callable[[float], str]] = {
    "number": _alone,
    "count": lambda number: _alone(number) if number % 1 else f"{int(number):,}",
    "data": _datum,
    "brief": _brief,
    "p": lambda number: "<0.0001" if number < 0.0001 else f"{number:.4f}",
    "ratio": lambda number: _fixed(number, 4),
    "score": lambda number: _fixed(number, 2),
    "share": "{:z.1%}".format,
}


def written_cells(cells: Iterable[Any], style: str = "number", decimals: int | None = None) -> list[str]:
    """Plain cells. In the style "number" they have `decimals` in common, if that is given."""
    write = _among_neighbours(decimals) if decimals is not None and style == "number" else _STYLES[style]
    return [write(cell) if type(cell) in NUMBERS and isfinite(cell) else _word(cell, style) for cell in cells]


def written(cell: Any, style: str = "number", decimals: int | None = None) -> str:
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


def starred(estimate: Estimate) -> tuple[str, str]:
    """The value with its stars, and its standard error in brackets."""
    value, se, p = map(plain, estimate)
    above, below = written_cells((value, se), decimals=row_decimals((value,), (se,))[0])
    stars = "" if p is None else "*" * ((p < 0.05) + (p < 0.01) + (p < 0.001))
    return above + stars, "" if se is None else f"({below})"


def aligned(texts: list[str]) -> list[str]:
    """With blanks after them, so that set to the right their decimal points line up."""
    if not "".join(texts).strip(_WHOLE_PART):
        return texts
    tails = [len(text.lstrip(_WHOLE_PART)) for text in texts]
    if len(set(tails)) < 2:
        return texts
    numbers = {text: tail for text, tail in zip(texts, tails, strict=True) if text[-tail - 1 :][:1].isdigit()}
    longest = max(numbers.values(), default=0)
    return [text + " " * (longest - numbers.get(text, longest)) for text in texts]

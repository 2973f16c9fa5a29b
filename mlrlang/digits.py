"""This module writes numbers as people read them, in tables, in sentences and on axes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from math import floor, isfinite, isinf, log10
from typing import Any

NUMBERS = frozenset([int, float])
"""These types count as numbers among a table's cells. A bool does not."""


def significant(number: float, digits: int = 4, commas: bool = True) -> str:
    """Write an estimate for a sentence: '0.01235', '12.35' or '12,346'."""
    if isinf(number):
        return "Inf" if number > 0 else "-Inf"
    if 1e3 <= abs(number) < 1e9:
        return f"{number:,.0f}" if commas else f"{number:.0f}"
    return f"{number:z.{digits}g}"


def fixed(number: float, decimals: int) -> str:
    """Write a number with so many decimals and commas between thousands: '1,234.50'."""
    return f"{number:z,.{decimals}f}" if -1e12 < number < 1e12 else f"{number:.3e}"


def in_full(number: float) -> str:
    """Write a number that was typed or already rounded. One that may be a year has no comma."""
    return f"{number:z,.12g}" if abs(number) >= 10_000 else f"{number:z.12g}"


def datum(number: float) -> str:
    """Write a value from the user's table, as it could be typed again."""
    if -1e4 <= number <= 1e4:
        return f"{number:z.7g}"
    return f"{number:.10g}" if number % 1 or abs(number) >= 1e16 else f"{number:.0f}"


def datum_or_text(cell: object) -> str:
    """Write any cell of the user's table for a sentence, with a number as a `datum`."""
    return datum(cell) if isinstance(cell, float) else str(cell)


def p_value(number: float) -> str:
    """Write a p-value to four decimals, or as '<0.0001'."""
    return "<0.0001" if number < 0.0001 else f"{number:.4f}"


def percent(share: float, decimals: int = 1) -> str:
    """Write a share as a percentage: 0.125 is '12.5%'."""
    return f"{share:z,.{decimals}%}"


def percent_as_typed(share: float) -> str:
    """Write a share that was chosen rather than measured, such as a confidence level: '95%' or '97.5%'."""
    return f"{100 * share:g}%"


def to_place(number: float, decimals: int) -> str:
    """Write a number rounded to a place that may lie left of the point: -2 decimals make 1,234 '1,200'."""
    rounded = round(number, decimals) if isfinite(number) else number
    if decimals <= 8 and abs(rounded) < 1e15:
        return f"{rounded:z,.{max(decimals, 0)}f}"
    return significant(rounded, 6)


def brief(number: float) -> str:
    """Write a cell of a column whose rows are in different units: four digits, without trailing zeros."""
    size = abs(number)
    if size < 1e-4:
        return f"{number:z.3g}"
    if size < 999:
        return f"{number:.{4 if size >= 0.1 else 3}g}"
    return fixed(number, 0) if size >= 1e4 else f"{number:.1f}".removesuffix(".0")  # It may be a year.


def decimal_place(number: float, digits: int) -> int:
    """Find where the last of so many significant digits stands, as `round` counts: -1 is the tens."""
    return digits - 1 - floor(log10(abs(number))) if number and isfinite(number) else 0


def _decimals(size: float, digits: int) -> int:
    """Count the decimals that show so many digits once the number is rounded, for 9.9996 becomes 10.00."""
    return max(decimal_place(size / (1 - 0.5 / 10**digits), digits), 0)


def common_decimals(cells: Iterable[Any]) -> int:
    """Choose the decimals of numbers read together: four digits of a typical one, three of their range."""
    numbers = [cell for cell in cells if type(cell) in NUMBERS and isfinite(cell)]
    if all(map(float.is_integer, map(float, numbers))):
        return 0
    sizes = sorted(map(abs, filter(None, numbers)))
    typical, spread = sizes[len(sizes) // 2], max(numbers) - min(numbers)
    if sizes[-1] * 1e-9 < spread < sizes[0]:
        return min(max(_decimals(typical, 4), _decimals(spread, 3)), _decimals(typical, 11))
    return _decimals(typical, 4)


def row_decimals(estimates: Sequence[Any], errors: Sequence[Any]) -> list[int]:
    """Choose the decimals of rows in units of their own: four digits of each estimate, three of its error.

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


def estimate_decimals(estimate: Any, error: Any) -> int:
    """Find the decimals of a paper's cell: two digits of the error, and three of a number above 1."""
    size, spread = _sizes([estimate, error])
    largest = max(size, spread)
    three = _decimals(largest, 3) if largest >= 1 else 0
    return min(max(three, _decimals(spread or size, 2)), _decimals(largest, 6))


def interval_decimals(estimate: float, lower: float, upper: float) -> list[int]:
    """Choose the decimals of an estimate and of its interval's ends in a sentence: two digits of the margin.

    A small number among them gets up to two more, so that it does not read as 0.
    """
    usual = decimal_place(min(upper - estimate, estimate - lower) or estimate, 2)
    if estimate:
        usual = min(usual, decimal_place(estimate, 6))
    return [max(usual, min(decimal_place(number, 1), usual + 2)) for number in (estimate, lower, upper)]


def paper_decimals(needs: Sequence[Sequence[int]]) -> list[list[int]]:
    """Even out what the cells of each row need, across the row and then the table, where units are alike."""
    most = sorted(max(row) for row in needs)
    middle = most[len(most) // 2] if most else 0
    usual = middle + 1 if middle + 1 in most or middle == 2 else middle
    shared = [usual if usual - 2 <= max(row) <= usual + 1 else max(row) for row in needs]
    return [
        [decimals if need >= max(row) - 2 else need for need in row]
        for row, decimals in zip(needs, shared, strict=True)
    ]


def _sizes(cells: Sequence[Any]) -> list[float]:
    return [abs(cell) if type(cell) in NUMBERS and isfinite(cell) else 0 for cell in cells]


@cache
def among_neighbours(decimals: int) -> Callable[[float], str]:
    """Make the writer for a column that has so many decimals.

    A stray small number keeps some digits, and a stray large one sheds those that say nothing.
    """
    usual, low, high = f".{decimals}f", max(10.0 ** (1 - decimals), 1e-5), min(10.0 ** (10 - decimals), 999)

    def write(number: float) -> str:
        size = abs(number)
        if type(number) is int:
            return f"{number:,}"
        if low <= size < high:
            return format(number, usual)
        if not size:
            return fixed(0, decimals if decimals < 8 else 0)
        if size < 1e-5:
            return f"{number:.2e}"
        least = _decimals(size, 3 if _decimals(size, 2) > decimals else 2) if number % 1 else 0
        return fixed(number, max(least, min(decimals, _decimals(size, 11))))

    return write


def alone(number: float) -> str:
    """Write a figure that stands by itself, to four digits with their trailing zeros: '2.500'."""
    return among_neighbours(common_decimals([number]))(number)


def tick_labels(places: Sequence[float], step: float) -> list[str]:
    """Write ticks that are `step` apart, with the digits that tell them apart and k, M or B for zeros."""
    size = max(map(abs, [*places, step]))
    power = floor(log10(step) + 1e-9)
    if size >= 1e12 or size < 1e-4:
        digits = max(0, floor(log10(size) + 1e-9) - power)
        return [f"{place:.{digits}e}" if place else "0" for place in places]
    for unit, suffix in ((9, "B"), (6, "M"), (3, "k")):
        if size >= max(10**unit, 10_000) and power >= unit - 1:
            return [f"{place / 10**unit:g}{suffix}" if place else "0" for place in places]
    return [f"{place:z{',' if size >= 10_000 else ''}.{max(0, -power)}f}" for place in places]

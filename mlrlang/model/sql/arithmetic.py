"""This module writes arithmetic in SQL.

What is undefined gives NULL, where PostgreSQL and DuckDB would stop the whole query.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import e, log

from mlrlang.model.sql.fragments import Stages, cases, number, where

_LARGEST_EXPONENT = 700
"""PostgreSQL takes both overflow and underflow of EXP for errors."""


def quotient(above: str, below: str) -> str:
    """Write one number divided by another."""
    return f"({above} / NULLIF({below}, 0))"


def remainder(a: str, b: str, stages: Stages) -> str:
    """Write the remainder of a division, which has the sign of the divisor."""
    a = stages.name(a)
    return f"({a} - {b} * FLOOR{quotient(a, b)})"


def power(base: str, exponent: str | float, stages: Stages) -> str:
    """Write a power. The exponent is an expression, or a number that is known already."""
    if not isinstance(exponent, str) and exponent >= 0 and exponent % 1 == 0:
        return f"POWER({base}, {number(exponent)})"
    a = stages.name(base)
    if isinstance(exponent, str):
        b = stages.name(exponent)
        defined = f"{a} > 0 OR ({a} = 0 AND {b} >= 0) OR ({a} < 0 AND {b} = FLOOR({b}))"
    else:
        b, defined = number(exponent), f"{a} >= 0"
        if exponent < 0:
            defined = f"{a} > 0" if exponent % 1 else f"{a} <> 0"
    return where(defined, f"POWER({a}, {b})")


def exponential(x: str, stages: Stages) -> str:
    """Write the exponential of a number in SQL."""
    x = stages.name(x)
    return cases([(f"{x} < -{_LARGEST_EXPONENT}", number(0)), (f"{x} < {_LARGEST_EXPONENT}", f"EXP({x})")])


def square_root(x: str, stages: Stages) -> str:
    """Write the square root of a number in SQL."""
    x = stages.name(x)
    return where(f"{x} >= 0", f"SQRT({x})")


def logarithm(x: str, base: float, stages: Stages) -> str:
    """Write the logarithm to a base. It is exact at the powers of 2 and 10, where floor() could tell."""
    x = stages.name(x)
    natural = where(f"{x} > 0", f"LN({x})")
    if base == e:
        return natural
    rough = stages.name(f"({natural} / {number(log(base))})")
    if base not in (2, 10):
        return rough
    whole = f"FLOOR({rough} + 0.5e0)"
    return cases([(f"POWER({number(base)}, {whole}) = {x}", whole)], rough)


def rounded(x: str, digits: int, stages: Stages) -> str:
    """Write the nearest value with so many decimals, by the same steps as the function round()."""
    x, scale = stages.name(x), number(10.0 ** min(abs(digits), 300))
    scaled = stages.name(f"({x} {'*' if digits > 0 else '/'} {scale})")
    below = stages.name(f"FLOOR({scaled})")
    is_even = f"{below} = 2 * FLOOR({below} / 2)"
    if digits <= 0:
        is_nearer = f"{scaled} - {below} < 0.5e0 OR ({scaled} - {below} = 0.5e0 AND {is_even})"
        return f"({cases([(is_nearer, below)], f'{below} + 1')} * {scale})"
    down, up = stages.name(f"({below} / {scale})"), stages.name(f"(CEIL({scaled}) / {scale})")
    is_nearer = f"{x} - {down} < {up} - {x} OR ({x} - {down} = {up} - {x} AND {is_even})"
    return cases([(f"ABS({scaled}) >= 1e15", x), (is_nearer, down)], up)


def extreme(sign: str, values: Sequence[str], skip_missing: bool, stages: Stages) -> str:
    """Write the least of some values if the sign is <, or the greatest if it is >."""
    best = values[0]
    for value in values[1:]:
        a, b = stages.name(best), stages.name(value)
        best = cases(
            [(f"{a} {sign}= {b}", a), (f"{b} {sign} {a}", b)], f"COALESCE({a}, {b})" if skip_missing else None
        )
    return best

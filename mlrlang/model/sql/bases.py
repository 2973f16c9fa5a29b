"""This module writes the columns of poly(), ns() and bs() in SQL."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import factorial
from typing import Any

import numpy as np

from mlrlang.expressions.functions.learned import bs_columns, ns_columns
from mlrlang.model.sql.fragments import Stages, cases, inexpressible, number

_HIGHEST_DEGREE = 7
"""Past it, a spline's pieces lose too many digits when they are written in powers."""


def polynomial(x: str, given: Mapping[str, Any], learned: Mapping[str, Any], stages: Stages) -> list[str]:
    """Write the powers of x, or its orthogonal polynomials by their recurrence."""
    x = stages.name(x)
    if given.get("raw"):
        return [f"POWER({x}, {number(power)})" for power in range(1, given.get("degree", 1) + 1)]
    x, lengths = stages.name(f"({x} - {number(learned['mean'])})"), learned["lengths"]
    columns = [number(1 / lengths[0])]
    for degree, centre in enumerate(learned["centres"]):
        below = f" - {number(lengths[degree])} * {columns[-2]}" if degree else ""
        raised = f"({x} - {number(centre)}) * {columns[-1]}{below}"
        columns.append(stages.name(f"(({raised}) / {number(lengths[degree + 1])})"))
    return columns[1:]


def spline(
    name: str, x: str, given: Mapping[str, Any], learned: Mapping[str, Any], stages: Stages
) -> list[str]:
    """Write the columns of ns() or bs(), each as its Taylor polynomial about the start of each piece."""
    knots, ends, degree = learned["knots"], learned["ends"], given.get("degree", 3)
    if degree > _HIGHEST_DEGREE:
        raise inexpressible(f"{name}() of degree {degree} precisely", "use a lower degree and more knots")

    def derivatives(at: np.ndarray, order: int) -> np.ndarray:
        columns = ns_columns if name == "ns" else bs_columns
        return columns(at, learned, order, degree=degree, intercept=given.get("intercept", False))

    starts = sorted({ends[0], *knots} - {ends[1]})
    pieces = [_taylor(derivatives, start, degree) for start in starts]
    if name == "ns":  # It goes on straight past each end.
        starts = [ends[0], *starts, ends[1]]
        pieces = [_taylor(derivatives, ends[0], 1), *pieces, _taylor(derivatives, ends[1], 1)]
    x = stages.name(x)
    distances = [stages.name(f"({x} - {number(start)})") for start in starts]
    tests = [*(f"{x} < {number(start)}" for start in starts[1:]), f"{x} IS NOT NULL"]
    return [
        cases(
            (test, _horner(piece[at], distance))
            for test, piece, distance in zip(tests, pieces, distances, strict=True)
        )
        for at in range(len(pieces[0]))
    ]


def _taylor(derivatives: Callable[[np.ndarray, int], np.ndarray], start: float, degree: int) -> np.ndarray:
    """Return the Taylor coefficients of each column about a point, as (columns, powers)."""
    return np.hstack(
        [derivatives(np.array([start]), order) / factorial(order) for order in range(degree + 1)]
    )


def _horner(coefficients: Sequence[float], x: str) -> str:
    """Write a polynomial by Horner's rule, from its coefficients in rising powers."""
    if not any(coefficients[1:]):
        return number(coefficients[0])
    return f"({number(coefficients[0])} + {x} * {_horner(coefficients[1:], x)})"

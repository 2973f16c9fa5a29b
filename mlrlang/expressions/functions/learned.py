"""This module declares the numeric functions that learn from the rows: scalings and bases."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from math import sqrt
from typing import Any

import numpy as np

from mlrlang import limits
from mlrlang.data.column import Column
from mlrlang.errors import MlrError
from mlrlang.expressions.catalog import Numbers, function
from mlrlang.expressions.values import Basis, Constants, Value, as_column, as_constants, logical, number
from mlrlang.parallel import Answer
from mlrlang.stats import bases
from mlrlang.stats.descriptive.moments import Moments, Values, moments, quantiles


def present(values: Values) -> Moments:
    """Return the moments of some values, of which there must be at least one."""
    found = moments(values)
    if not found.n:
        raise MlrError("no-rows", "there are no values here to learn from", "describe shows what is missing")
    return found


def numeric(constants: Constants, name: str) -> list[float]:
    """Return the fixed values of the argument `name` in order, and refuse text."""
    if any(isinstance(constant, str) or constant != constant for constant in constants):
        raise MlrError("bad-argument", f"{name} must be numbers", f"write them as {name}=c(10, 20)")
    return sorted(map(float, constants))


@function(
    "center(x)",
    "x less its mean.",
    "fit profit ~ center(rd) * city",
    learn=lambda values, x: present(values).mean,
    shape="line",
    derivative=lambda **_: 1.0,
)
def center(x: Numbers, *, learned: float) -> Column:
    """Subtract the mean of the rows that it was learned on."""
    return number(x - learned)


def _learn_scale(
    values: Values, x: Numbers, center: Value | None = None, scale: Value | None = None, ddof: int = 1
) -> list[float]:
    """Find the centre and the spread. As in R, each argument is TRUE, FALSE or the number itself."""
    found = present(values)

    def chosen(given: Value | None, learned: float, neutral: float) -> float:
        if given is None or as_column(given).kind == "logical":
            return learned if given is None or as_constants(given)[0] else neutral
        return numeric(as_constants(given), "center and scale")[0]

    middle = chosen(center, found.mean, 0.0)
    spread = chosen(
        scale, sqrt((found.squares + found.n * (found.mean - middle) ** 2) / max(found.n - ddof, 1)), 1.0
    )
    if not spread:
        raise MlrError(
            "constant", "scale() has nothing to divide by: all the values are the same", "leave this term out"
        )
    return [middle, spread]


@function(
    "scale(x, center=TRUE, scale=TRUE, ddof=1)",
    "x less its mean, in standard deviations. Their divisor is n - ddof.",
    "fit profit ~ scale(rd) + scale(marketing)",
    learn=_learn_scale,
    shape="line",
    derivative=lambda learned, **_: 1 / learned[1],
)
def scaled(
    x: Numbers,
    center: Value | None = None,
    scale: Value | None = None,
    ddof: int = 1,
    *,
    learned: list[float],
) -> Column:
    """Standardise by the centre and the spread of the rows that it was learned on."""
    return number((x - learned[0]) / learned[1])


def _learn_standardize(
    values: Values, x: Numbers, center: bool = True, rescale: bool = True, ddof: int = 0
) -> list[float]:
    middle, spread = _learn_scale(values, x, scale=logical(rescale), ddof=ddof)
    return [middle if center else 0.0, spread]


@function(
    "standardize(x, center=TRUE, rescale=TRUE, ddof=0)",
    "As scale(x), but with patsy's arguments, and n as the divisor of the variance.",
    "fit profit ~ standardize(rd)",
    learn=_learn_standardize,
    shape="line",
    derivative=lambda learned, **_: 1 / learned[1],
)
def standardize(
    x: Numbers, center: bool = True, rescale: bool = True, ddof: int = 0, *, learned: list[float]
) -> Column:
    """Apply the centre and spread that were learned."""
    return scaled(x, learned=learned)


def _check_size(name: str, size: int, least: int = 1) -> None:
    if not least <= size <= limits.DEGREE:
        code = "bad-argument" if size < least else "limit"
        message = f"{name} must be from {least} to {limits.DEGREE}, not {size:,}"
        raise MlrError(code, message, f"{name}={max(least, 3)} is a usual choice")


def _learn_poly(values: Values, x: Numbers, degree: int = 1, raw: bool = False) -> dict[str, Any]:
    _check_size("degree", degree)
    if raw:
        return {}
    mean = present(values).mean
    centres, lengths = bases.learn_polynomials(values, degree, mean)
    if len(centres) < degree:
        message = f"a polynomial of degree {degree} needs more than {degree} distinct values"
        raise MlrError("bad-argument", message, f"the rows used allow a degree of {len(centres)} at most")
    return {"mean": mean, "centres": centres, "lengths": lengths}


def _poly_derivative(x: Numbers, degree: int = 1, raw: bool = False, *, learned: dict[str, Any]) -> Numbers:
    if raw:
        return np.array([power * x ** (power - 1) for power in range(1, degree + 1)])
    return bases.polynomial_slopes(x - learned["mean"], learned["centres"], learned["lengths"])


@function(
    "poly(x, degree, raw=FALSE)",
    "A polynomial, in orthogonal columns, or with raw=TRUE in the powers of x.",
    "fit profit ~ poly(rd, 2)",
    learn=_learn_poly,
    derivative=_poly_derivative,
)
def poly(x: Numbers, degree: int = 1, raw: bool = False, *, learned: dict[str, Any]) -> Basis:
    """Evaluate raw powers, or the orthogonal polynomials that were learned."""
    x = np.atleast_1d(x)
    if raw:
        return Basis(np.array([x**power for power in range(1, degree + 1)]))
    return Basis(bases.polynomials(x - learned["mean"], learned["centres"], learned["lengths"]))


def _learn_knots(values: Values, fixed: int, given: Mapping[str, Any]) -> dict[str, list[float]]:
    """Place a spline's knots and ends. It has `fixed` columns without an inner knot or an intercept."""
    df, knots, boundary_knots = map(given.get, ("df", "knots", "boundary_knots"))
    if given.get("intercept"):
        fixed += 1
    if df is not None:
        _check_size("df", df, fixed)
    _check_size("the number of knots", len(knots or ()), 0)
    ends = numeric(boundary_knots, "Boundary.knots") if boundary_knots else [-np.inf, np.inf]

    def within_ends(task: Callable[[np.ndarray], Answer]) -> Iterator[Answer]:
        return values(lambda x: task(x[(x >= ends[0]) & (x <= ends[-1])]))

    found = present(within_ends)
    if not boundary_knots:
        ends = [found.low, found.high]
    if len(ends) != 2 or not -np.inf < ends[0] < ends[1] < np.inf:
        raise MlrError(
            "bad-argument", "a spline needs a range of values, from one end to the other", "use x as it is"
        )
    count = (df or fixed) - fixed
    inner = (
        numeric(knots, "knots")
        if knots
        else quantiles(within_ends, [(at + 1) / (count + 1) for at in range(count)])
    )
    if inner and (inner[0] < ends[0] or inner[-1] > ends[1]):
        message = f"the knots must lie within the values, from {ends[0]:g} to {ends[1]:g}"
        raise MlrError("bad-argument", message, "move them, or give df= and have them placed at quantiles")
    return {"knots": inner, "ends": ends}


def ns_columns(
    x: Numbers, learned: Mapping[str, Any], order: int = 0, intercept: bool = False, **_: Any
) -> Numbers:
    """Return the columns of ns(), or their derivatives of some `order`."""
    return bases.natural_splines(np.atleast_1d(x), learned["knots"], learned["ends"], intercept, order)


@function(
    "ns(x, df, knots, intercept=FALSE, Boundary.knots)",
    "A natural cubic spline: a smooth curve, straight past its ends. Knots are quantiles unless given.",
    "fit profit ~ ns(rd, df=3)",
    learn=lambda values, **given: _learn_knots(values, 1, given),
    derivative=partial(ns_columns, order=1),
    spans=True,
)
def ns(
    x: Numbers,
    df: int | None = None,
    knots: Constants | None = None,
    intercept: bool = False,
    boundary_knots: Constants | None = None,
    *,
    learned: dict[str, list[float]],
) -> Basis:
    """Evaluate a natural cubic spline basis at the knots that were learned."""
    return Basis(ns_columns(x, learned, intercept=intercept))


def _learn_bs(values: Values, x: Numbers, degree: int = 3, **given: Any) -> dict[str, list[float]]:
    _check_size("degree", degree)
    return _learn_knots(values, degree, given)


def bs_columns(
    x: Numbers, learned: Mapping[str, Any], order: int = 0, degree: int = 3, intercept: bool = False, **_: Any
) -> Numbers:
    """Return the columns of bs(), or their derivatives of some `order`."""
    columns = bases.b_splines(np.atleast_1d(x), learned["knots"], learned["ends"], degree, order)
    return columns if intercept else columns[1:]


@function(
    "bs(x, df, knots, degree=3, intercept=FALSE, Boundary.knots)",
    "A B-spline: polynomial pieces that join smoothly. Knots stand at quantiles unless given.",
    "fit profit ~ bs(rd, df=4)",
    learn=_learn_bs,
    derivative=partial(bs_columns, order=1),
    spans=True,
)
def bs(
    x: Numbers,
    df: int | None = None,
    knots: Constants | None = None,
    degree: int = 3,
    intercept: bool = False,
    boundary_knots: Constants | None = None,
    *,
    learned: dict[str, list[float]],
) -> Basis:
    """Evaluate a B-spline basis at the knots that were learned."""
    return Basis(bs_columns(x, learned, degree=degree, intercept=intercept))

"""This module declares the functions whose value in a row depends on that row alone."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np

from mlrlang.data.column import Column, Kind
from mlrlang.errors import MlrError
from mlrlang.expressions import values
from mlrlang.expressions.catalog import Numbers, function
from mlrlang.expressions.values import Constants, Value, logical, number


def _elementary(
    name: str, ufunc: Callable[[np.ndarray], np.ndarray], help: str, argument: str = "rd", **traits: Any
) -> None:
    """Declare a function of one number. Its example applies it to `argument`."""

    @function(f"{name}(x)", help, f"fit profit ~ {name}({argument})", **traits)
    def body(x: Numbers) -> Column:
        return number(ufunc(x))


def _log_derivative(x: np.ndarray, base: float = math.e) -> np.ndarray:
    return 1 / (x * np.log(base))


_elementary(
    "log2",
    np.log2,
    "The logarithm to base 2.",
    "administration",
    shape="log",
    derivative=partial(_log_derivative, base=2),
)
_elementary(
    "log10",
    np.log10,
    "The logarithm to base 10.",
    "administration",
    shape="log",
    derivative=partial(_log_derivative, base=10),
)
_elementary("log1p", np.log1p, "log(1 + x), for values that can be zero.", derivative=lambda x: 1 / (1 + x))
_elementary("exp", np.exp, "e to the power x.", "rd / 100000", derivative=lambda x: np.exp(x))
_elementary("sqrt", np.sqrt, "The square root.", derivative=lambda x: 0.5 / np.sqrt(x))
_elementary("abs", np.abs, "The value without its sign.", "rd - marketing", derivative=lambda x: np.sign(x))
_elementary("sin", np.sin, "The sine of radians.", "2 * pi * row() / 12", derivative=lambda x: np.cos(x))
_elementary("cos", np.cos, "The cosine of radians.", "2 * pi * row() / 12", derivative=lambda x: -np.sin(x))
_elementary("floor", np.floor, "The whole number at or below x.", "rd / 10000", shape="steps")
_elementary("ceiling", np.ceil, "The whole number at or above x.", "rd / 10000", shape="steps")


@function(
    "I(x)",
    "Arithmetic inside a formula, where + - * / ^ would otherwise join terms.",
    "fit profit ~ rd + I(rd^2)",
    shape="line",
    derivative=lambda x: 1.0,
    recodes=True,
)
def as_is(x: Value) -> Value:
    """Give the argument unchanged, since `I()` matters only to the formula."""
    return x


@function(
    "offset(x)",
    "A term whose coefficient is fixed at 1.",
    "fit profit ~ marketing + offset(0.8 * rd)",
    shape="line",
    derivative=lambda x: 1.0,
)
def offset(x: Numbers) -> Column:
    """Give the numbers that the formula adds to the linear predictor."""
    return number(x)


@function(
    "log(x, base)",
    "The natural logarithm, or that to another base.",
    "fit log(profit) ~ rd",
    shape="log",
    derivative=_log_derivative,
)
def log(x: Numbers, base: float | None = None) -> Column:
    """Take logarithms, which are natural unless a base is given."""
    if base in (2, 10):
        return number(np.log2(x) if base == 2 else np.log10(x))
    return number(np.log(x) if base is None else np.log(x) / np.log(base))


@function(
    "round(x, digits=0)",
    "The nearest value with so many decimals; halves go to even.",
    "let k = round(rd, -3)",
    shape="steps",
)
def rounded(x: Numbers, digits: int = 0) -> Column:
    """Round to so many decimals, with halves going to even."""
    if digits <= 0:
        return number(np.round(x, max(digits, -308)))
    # As in R, the nearer of the two candidates as doubles: 0.15 lies below one and a half tenths.
    scale = 10.0 ** min(digits, 308)
    below = np.floor(x * scale)
    down, up = below / scale, np.ceil(x * scale) / scale
    nearer = np.where((x - down < up - x) | ((x - down == up - x) & (below % 2 == 0)), down, up)
    return number(np.where(np.abs(x) * scale < 1e15, nearer, x))


@function("pmin(a, b, ...)", "The smallest of its arguments in each row.", "fit profit ~ pmin(rd, 100000)")
def pmin(*columns: Numbers, na_rm: bool = False) -> Column:
    """Take the smallest of the arguments in each row."""
    return number(reduce(np.fmin if na_rm else np.minimum, columns))


@function(
    "pmax(a, b, ...)", "The largest of its arguments in each row.", "fit profit ~ rd + pmax(rd - 80000, 0)"
)
def pmax(*columns: Numbers, na_rm: bool = False) -> Column:
    """Take the largest of the arguments in each row."""
    return number(reduce(np.fmax if na_rm else np.maximum, columns))


@function(
    "ifelse(test, yes, no)",
    "yes where the test holds, no where it does not.",
    'let size = ifelse(rd > 80000, "large", "small")',
)
def ifelse(test: Numbers, yes: Column, no: Column) -> Column:
    """Choose between two values in each row, by a condition."""
    if yes.coded or no.coded:
        yes, no = _as_text(yes), _as_text(no)
        levels = values.joined_levels(yes.levels, no.levels)
        codes = np.where(test != 0, values.recoded(yes, levels).values, values.recoded(no, levels).values)
        return Column("factor", np.where(np.isnan(test), -1, codes), levels)
    kinds = {side.kind for side in (yes, no) if side.values.ndim or not side.missing()}
    kind: Kind = "date" if "date" in kinds else "logical" if kinds == {"logical"} else "number"
    return Column(kind, np.where(np.isnan(test), np.nan, np.where(test != 0, yes.values, no.values)))


def _as_text(column: Column) -> Column:
    """Turn a fixed number into text, for the branch of an ifelse() whose other branch is text."""
    if column.coded:
        return column
    if column.values.ndim:
        raise MlrError(
            "wrong-type", "this would mix text and numbers in one column", "make both text or both numbers"
        )
    return (
        Column("factor", np.asarray(-1))
        if column.missing()
        else values.text(values.label(float(column.values)))
    )


@function(
    "is.na(x)", "Whether the value is missing.", "filter !is.na(rd)", reads_text=True, stands_apart=True
)
def is_na(x: Column) -> Column:
    """Say whether each value is missing."""
    return logical(x.missing())


@function(
    "lower(x)",
    "Text in small letters, which merges levels that differ only in case.",
    "fit profit ~ lower(city)",
    stands_apart=True,
)
def lower(x: Column) -> Column:
    """Put text in small letters."""
    return values.recoded(x, *_lowered(x.levels)) if x.coded else x


@lru_cache(maxsize=16)
def _lowered(levels: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the levels in small letters: the distinct ones in order, and then one for each given level."""
    # Without the dot that Python leaves on a lowered Turkish İ, İzmir and IZMIR meet as izmir.
    labels = tuple(level.replace("İ", "i").lower() for level in levels)
    return tuple(sorted(set(labels))), labels


@function(
    "as.numeric(x)",
    "The numbers in a column: other text becomes missing, TRUE is 1, and a date is days since 1970. "
    "Of cut(), or of factor() on numbers or with levels=, it is each level's place.",
    'let istanbul = as.numeric(city == "Istanbul")',
    reads_text=True,
    may_be_missing=True,
    derivative=lambda x: 1.0,
    stands_apart=True,
)
def as_numeric(x: Column) -> Column:
    """Read a column of any kind as numbers."""
    if not x.coded:
        return number(x.values)
    return number(values.by_level(x, _read(x.levels) if x.numbers is None else x.numbers, np.nan))


@lru_cache(maxsize=16)
def _read(levels: Sequence[str], read: Callable[[str], float] = values.read_number) -> np.ndarray:
    return np.array([read(level) for level in levels])


@function(
    "as.Date(x)",
    "Text such as 2024-12-31, or days since 1970, as a date.",
    'let start = as.Date("2024-12-31")',
    derivative=lambda x: 1.0,
    stands_apart=True,
)
def as_date(x: Column) -> Column:
    """Read text, or days since 1970, as dates."""
    return Column(
        "date", values.by_level(x, _read(x.levels, values.read_date), np.nan) if x.coded else x.values
    )


def _date_part(name: str, part: Callable[[np.ndarray], np.ndarray], help: str) -> None:
    """Declare a function that takes one part of a date."""

    @function(f"{name}(date)", help, f'let {name} = {name}("2024-12-31")', stands_apart=True)
    def body(x: Column) -> Column:
        if x.coded and not x.values.ndim:
            x = as_date(x)
        if x.kind != "date":
            hint = "load the file with dates= if its dates were not recognised; describe shows the types"
            raise MlrError("wrong-type", f"{name}() needs a date, but this is a {x.kind} column", hint)
        days = np.floor(np.nan_to_num(x.values)).astype(np.int64).astype("datetime64[D]")
        return number(np.where(x.missing(), np.nan, part(days)))


_date_part("year", lambda days: days.astype("datetime64[Y]").astype(int) + 1970, "The year of a date.")
_date_part(
    "month", lambda days: days.astype("datetime64[M]").astype(int) % 12 + 1, "The month of a date, 1 to 12."
)
_date_part(
    "weekday", lambda days: (days.astype(int) + 3) % 7 + 1, "The day of the week: Monday is 1, Sunday 7."
)


@function(
    "row()", "The row's number as loaded, from 1.", "fit profit ~ rd where row() != 7", stands_apart=True
)
def row(rows: np.ndarray, *, learned: Sequence[int] = (0, 1)) -> Column:
    """Number the rows. A forecast carries the numbers on, by giving the first position and the stride."""
    return number(learned[0] + learned[1] * rows + 1)


@function("c(a, b, ...)", "A list of fixed values.", 'filter city %in% c("Hatay", "Karaman")')
def combine(*items: Constants) -> Constants:
    """Gather fixed values into a list."""
    return tuple(item for constants in items for item in constants)

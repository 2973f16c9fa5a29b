"""This module says what to type for another package's function or prefixed column.

A hint says so where ours is not quite the same.
"""

from __future__ import annotations

import re
from collections.abc import Callable

_SAME = {
    "log(x)": "ln",
    "ceiling(x)": "ceil",
    "lower(x)": "tolower strlower lowcase str.lower",
    "scale(x)": "zscore standardise",
    "ifelse(test, yes, no)": "if_else cond ifn where fifelse",
    "is.na(x)": "isna isnull missing mi is_null",
    "!is.na(x)": "notna notnull complete.cases",
    "factor(x)": "as_factor categorical",
    "as.numeric(x)": "real destring to_numeric as.double",
    "lag(x, k)": "shift l",
    "lead(x, k)": "f",
    "diff(x)": "d dif",
    "mean(x, by=g)": "ave avg average",
    "count()": "n nrow",
    "row()": "row_number",
    "exp(x) - 1": "expm1",
    "sin(x) / cos(x)": "tan",
    "(exp(x) - exp(-x)) / 2": "sinh",
    "(exp(x) + exp(-x)) / 2": "cosh",
    "1 - 2 / (exp(2 * x) + 1)": "tanh",
    "log(x + sqrt(x^2 + 1))": "asinh arcsinh ihs",
    "log(x / (1 - x))": "logit qlogis",
    "1 / (1 + exp(-x))": "invlogit plogis expit",
    "sd(x)^2": "var variance",
    "x^p, in a formula I(x^p)": "pow power",
    "a %% b": "mod",
    "(x > 0) - (x < 0)": "sign",
    "ifelse(x < 0, ceiling(x), floor(x))": "as.integer trunc int",
    "ifelse(is.na(a), b, a)": "coalesce fillna replace_na",
    "x %in% c(a, b)": "inlist isin",
    "x >= low & x <= high": "inrange between",
    "ceiling(month(date) / 3)": "quarter qtr",
    "relevel(x, ref)": "fct_relevel",
}
_OTHERWISE = {
    "sd(x) is the standard deviation, and scale(x) is x standardised": "std",
    "factor(x) makes levels, which are dummy coded; C(x, poly) has R's coding for ordered ones": "ordered",
    "factor(x) makes levels of values; there is no other text": "as.character str string tostring",
    "there are no penalised smooths; ns(x, df=4) is a spline of fixed size": "s te ti lo",
    "ns(x, df=4) is a natural cubic spline too, with other knots and another basis": "cr rcs",
    "there is no cyclic spline; sin(2*pi*x/12) + cos(2*pi*x/12) is a cycle of 12": "cc",
    "lump(x, 10) merges the levels with under 10 rows, however many are left": "fct_lump fct_lump_n",
    "factor(g) gives dummies, and x:factor(g) a slope for each level": "i get_dummies",
    "a model has one response: fit each in turn": "cbind",
    "a column that is constant within each group can join the key, as in by=c(day, holiday)": "first last",
    "add up lags, as in (lag(x, 1) + lag(x, 2) + lag(x, 3)) / 3": "rollmean rollmeanr rolling frollmean",
    "there are no survival models": "surv",
    "there are no inverse trigonometric functions": "asin acos atan arcsin arccos arctan",
}
_HINTS = {
    **{name: f"here that is {instead}" for instead, names in _SAME.items() for name in names.split()},
    **{name: hint for hint, names in _OTHERWISE.items() for name in names.split()},
}
_STATA_PREFIX = re.compile(r"(?i:(c|i|ibn|i?b\d+|(?:[lfds]\d*)+))\.(.+)")


def function_hint(name: str) -> str | None:
    """Say what to type in place of another package's function, if it is a known one."""
    module, _, rest = name.partition(".")
    if module in ("np", "numpy", "pd", "math") and rest:
        return _HINTS.get(rest) or "in this form it is not known here; help functions lists what is"
    return _HINTS.get(name.lower())


def column_hint(name: str, spelling: Callable[[str], str | None]) -> str | None:
    """Say what to type for Stata's `i.g` or `L2.x`. `spelling` gives a column as typed, if it exists."""
    if name in ("_n", "_N", "_N_"):
        return "row() is the row's number, and count() the number of rows"
    prefixes, column = [], spelling(name)
    while column is None and (found := _STATA_PREFIX.fullmatch(name)):
        prefixes.append(found[1].lower())
        name, column = found[2], spelling(found[2])
    if column is None or not prefixes:
        return None
    for prefix in reversed(prefixes):
        column = _prefixed(prefix, column)
    if "ibn" in prefixes:
        return f"here that is {column}, which has every level once 0 + removes the intercept"
    if any(prefix[0] in "lfds" for prefix in prefixes):
        return f"here that is {column}; index group=id time=t says what it goes along"
    return f"here that is {column}"


def from_stata(name: str) -> str:
    """Translate a name with Stata's prefixes, such as `L2.x`. Any other name is left as it is."""
    found = _STATA_PREFIX.fullmatch(name)
    return _prefixed(found[1].lower(), from_stata(found[2])) if found else name


def _prefixed(prefix: str, column: str) -> str:
    """Write our expression for one of Stata's prefixes applied to a column."""
    if prefix == "c":
        return column
    if prefix in ("i", "ibn"):
        return f"factor({column})"
    if prefix[0] in "ib":
        return f"relevel({column}, ref={prefix.lstrip('ib')})"
    for letter, digits in reversed(re.findall(r"([lfds])(\d*)", prefix)):
        steps = int(digits[:6] or 1)
        if letter == "d":  # D2 is the difference of differences; S2 is the one over two steps.
            column = "diff(" * min(steps, 9) + column + ")" * min(steps, 9)
        else:
            function = {"l": "lag", "f": "lead", "s": "diff"}[letter]
            column = f"{function}({column})" if steps == 1 else f"{function}({column}, {steps})"
    return column

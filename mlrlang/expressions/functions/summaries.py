"""This module declares the functions that reduce all the rows, or with `by=` each group's, to one figure."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from math import fsum
from typing import Any

import numpy as np

from mlrlang.data.column import Column, Kind
from mlrlang.errors import MlrError
from mlrlang.expressions.catalog import Key, Numbers, function
from mlrlang.expressions.functions.learned import numeric, present
from mlrlang.expressions.values import Constants, Value, as_numbers, hashed, number, places, recoded
from mlrlang.parallel import Answer
from mlrlang.stats.descriptive.grouped import GroupStatistics, distinct
from mlrlang.stats.descriptive.moments import Values, quantiles

Scan = Callable[..., Iterator[Any]]
"""It makes a pass over the rows, with a task that takes the call's arguments."""


def summarised(name: str, arguments: Mapping[str, Any]) -> np.ndarray:
    """Return the number that each row gives to the summary `name`, or NaN where it gives none."""
    x = arguments.get("x")
    if name != "count":
        return x if isinstance(x, np.ndarray) else as_numbers(arguments["x"])
    if x is None:
        return np.ones(len(arguments["rows"]))
    return np.where(x.values == 1 if x.kind == "logical" else ~x.missing(), 1.0, np.nan)


def kind_of(name: str, x: Any) -> Kind:
    """Return the kind of a summary.

    A mean, a median and the like of dates are dates, and the rest numbers.
    """
    is_date = isinstance(x, Column) and x.kind == "date" and name not in ("sd", "sum", "count")
    return "date" if is_date else "number"


def of_groups(name: str, groups: GroupStatistics, arguments: Mapping[str, Any]) -> np.ndarray:
    """Return the summary `name` of each group."""
    if name != "quantile":
        return np.asarray(getattr(groups, name), float)
    shares = _shares(arguments["probs"])
    if len(shares) > 1:
        raise MlrError("bad-argument", "within groups, quantile() takes one share", "call it once for each")
    return groups.quantiles(shares)[0]


def _shares(probs: Constants) -> list[float]:
    shares = numeric(probs, "probs")
    if not 0 <= shares[0] <= shares[-1] <= 1:
        raise MlrError("bad-argument", "probs must lie between 0 and 1", "write 0.9 for 90%")
    return [float(share) for share in probs]


def _overall(name: str, values: Values, arguments: Mapping[str, Any]) -> Any:
    if name in ("sum", "count"):
        return fsum(values(np.sum))
    if name in ("median", "quantile"):
        found = quantiles(values, _shares(arguments.get("probs", (0.5,))))
        if np.isnan(found[0]):
            present(values)
        return found if name == "quantile" else found[0]
    return getattr(present(values), {"min": "low", "max": "high"}.get(name, name))


def _learner(name: str) -> Callable[..., Any]:
    """Return the function that learns the summary `name`, for all rows or for each group and a new one."""

    def learn(scan: Scan, by: Key | None = None, **arguments: Any) -> Any:
        def values(task: Callable[[np.ndarray], Answer]) -> Iterator[Answer]:
            return scan(lambda **given: task((x := summarised(name, given))[np.isfinite(x)]))

        overall = _overall(name, values, arguments)
        if by is None:
            return overall
        levels = by.levels

        def grouped(task: Callable[[np.ndarray, np.ndarray], Answer]) -> Iterator[Answer]:
            def run(by: Key, **given: Any) -> Answer:
                x, codes = np.broadcast_arrays(summarised(name, given), recoded(by, levels).values)
                usable = np.isfinite(x) & (codes >= 0)
                return task(x[usable], codes[usable])

            return scan(run)

        figures = of_groups(name, GroupStatistics(grouped, len(levels)), arguments)
        occurs = np.zeros(len(levels) + 1, bool)
        for codes in scan(lambda by, **_: distinct(recoded(by, levels).values)):
            occurs[codes] = True
        seen = np.flatnonzero(occurs[:-1])
        if name in ("sum", "count"):
            overall = overall / max(len(seen), 1)  # The total of all groups is unlike that of any one.
        labels = hashed(levels) if len(seen) == len(levels) else hashed(levels[at] for at in seen.tolist())
        return {"groups": labels, "figures": figures[seen], "new": float(np.ravel(overall)[0])}

    return learn


def _figures(kind: Kind, by: Key | None, learned: Any) -> Column:
    """Return a summary as it was learned: one figure for all rows, or that of each row's group."""
    if by is None:
        return Column(kind, np.asarray(learned, float))
    groups = hashed(learned["groups"])
    figures = np.append(learned["figures"], [learned["new"], np.nan])
    return Column(kind, figures[places(by.levels, groups, len(groups))[by.values]])


def _declared(signature: str, help: str, example: str, **traits: Any) -> Any:
    learn = _learner(signature.partition("(")[0])
    return function(
        signature,
        help,
        example,
        learn=learn,
        learns_from_columns=True,
        may_be_missing=True,
        summarises=True,
        **traits,
    )


def _summary(name: str, help: str) -> None:
    help += " Missing values are left out, and new rows get the value of the rows that it was learned from."

    @_declared(f"{name}(x, by=KEY)", help, f"let gap = rd - {name}(rd, by=city)")
    def body(x: Column, na_rm: bool = True, by: Key | None = None, *, learned: Any) -> Column:
        return _figures(kind_of(name, x), by, learned)


_summary("mean", "The mean, of all rows or with by= of each group.")
_summary("sd", "The standard deviation, of all rows or with by= of each group.")
_summary("median", "The median, of all rows or with by= of each group.")
_summary("min", "The smallest value, of all rows or with by= of each group.")
_summary("max", "The largest value, of all rows or with by= of each group.")
_summary("sum", "The total, of all rows or with by= of each group.")


@_declared(
    "count(x, by=KEY)",
    "The number of rows: all of them, those where x has a value, or those where a condition holds.",
    "filter count(by=city) > 16",
    reads_text=True,
)
def count(
    x: Column | None = None, na_rm: bool = True, by: Key | None = None, *, rows: np.ndarray, learned: Any
) -> Column:
    """Give the count that was learned, for the table or for each row's group."""
    return _figures("number", by, learned)


@_declared("quantile(x, probs, by=KEY)", "Quantiles, as R's default.", "filter rd < quantile(rd, 0.95)")
def quantile(
    x: Numbers, probs: Constants, na_rm: bool = True, by: Key | None = None, *, learned: Any
) -> Value:
    """Give the quantiles that were learned, for the table or for each row's group."""
    if by is not None:
        return _figures("number", by, learned)
    return number(learned[0]) if len(learned) == 1 else tuple(learned)

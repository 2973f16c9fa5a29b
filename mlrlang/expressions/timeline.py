"""This module finds the distinct times of some rows, and what one step among them is."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from mlrlang.data.column import Column
from mlrlang.wording import counted

_REGULAR_SHARE = 0.9
"""Times have a fixed step if this share of their gaps are alike."""
_GAP_TOLERANCE = 0.015
"""Gaps that differ by this share of a step are alike, as twelfths of a year are to three decimals."""
_SHORTEST_MONTHLY_GAP = 21
_DATE_UNITS = (("week", 7.0), ("day", 1.0), ("hour", 1 / 24), ("minute", 1 / 1_440), ("second", 1 / 86_400))


@dataclass(frozen=True)
class Spacing:
    """A `Spacing` is one step in time: a fixed gap, some calendar months, or the way to the next time."""

    kind: Literal["fixed", "months", "irregular"]
    size: float
    """It is in the time's own units, or in months. Where the steps are irregular, it is the median gap."""
    is_date: bool

    @classmethod
    def of(cls, times: np.ndarray, is_date: bool) -> Spacing:
        """Find the step of some distinct, ascending times."""
        if len(times) < 2:
            return cls("irregular", 1.0, is_date)
        gaps = np.diff(times)
        fixed = _usual_gap(gaps)
        if is_date and gaps.min() >= _SHORTEST_MONTHLY_GAP:
            months = _usual_gap(np.diff(_months(times)))
            same_day = len(set(_day_of_month(times))) == 1 or _are_month_ends(times)
            if months and np.diff(_months(times)).all() and (same_day or not fixed):
                return cls("months", months, is_date)
        if fixed:
            return cls("fixed", fixed, is_date)
        return cls("irregular", float(np.quantile(gaps, 0.5, method="lower")), is_date)

    def earlier(self, times: np.ndarray, steps: int) -> np.ndarray:
        """Return the place of the time so many steps before each of some ascending ones, or -1."""
        if self.kind == "irregular":
            places = np.arange(len(times)) - steps
            return np.where((places >= 0) & (places < len(times)), places, -1)
        clock = _months(times) if self.kind == "months" else times
        wanted, slack = clock - steps * self.size, 2 * self.size * _GAP_TOLERANCE
        places = np.minimum(np.searchsorted(clock, wanted - slack), len(clock) - 1)
        return np.where(np.abs(clock[places] - wanted) <= slack, places, -1)

    def following(self, times: np.ndarray, count: int) -> np.ndarray:
        """Return the `count` times that come after some distinct, ascending ones."""
        last, steps = times[-1], np.arange(1, count + 1)
        if self.kind == "months":
            months = (_months(times[-1:]) + steps * self.size).astype(np.int64).astype("datetime64[M]")
            starts, ends = (first.astype("datetime64[D]").astype(float) for first in (months, months + 1))
            day = 31 if _are_month_ends(times) else np.median(_day_of_month(times)) // 1
            return np.minimum(starts + day, ends) - 1 + last % 1
        if self.is_date and self.kind == "irregular" and self.size == 1 and np.is_busday(_days(times)).all():
            return np.busday_offset(_days(times[-1:]), steps).astype(float) + last % 1
        return last + steps * self.size

    def __str__(self) -> str:
        if self.kind == "irregular":
            return "to the next time that occurs"
        if self.kind == "months":
            years, rest = divmod(int(self.size), 12)
            return counted(int(self.size), "month") if rest else counted(years, "year")
        for unit, days in _DATE_UNITS if self.is_date else ():
            count = round(self.size / days)
            if count and abs(self.size / days - count) < 1e-4:
                return counted(count, unit)
        return f"{self.size:.6g}"


@dataclass(frozen=True, eq=False)
class Timeline:
    """A `Timeline` says where each row stands in time."""

    times: np.ndarray
    """These are the distinct times, ascending. Dates are days since 1970."""
    ranks: np.ndarray
    """It holds the place of each row's time in `times`, or -1 where that is missing."""
    is_date: bool

    @classmethod
    def of(cls, values: np.ndarray, is_date: bool) -> Timeline:
        """Make the timeline of each row's time, which is NaN for a row that has none."""
        times = np.unique(values[np.isfinite(values)])
        return cls(times, ranks_among(times, values), is_date)

    @cached_property
    def spacing(self) -> Spacing:
        """Return what one step among its times is."""
        return Spacing.of(self.times, self.is_date)

    def label(self, rank: int) -> str:
        """Write one of the times for a message."""
        (cell,) = Column("date" if self.is_date else "number", self.times[[rank]]).cells()
        return str(cell).replace("T", " ") if self.is_date else f"{cell:.10g}"


def ranks_among(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the place of each value among some distinct, ascending times, or -1 if it is not finite."""
    ranks = np.searchsorted(times, values).astype(np.int32)
    ranks[~np.isfinite(values)] = -1
    return ranks


def _usual_gap(gaps: np.ndarray) -> float | None:
    """Return the commonest gap if nearly all the gaps are that, and else None."""
    median = float(np.quantile(gaps, 0.5, method="lower"))
    alike = np.abs(gaps - median) <= median * _GAP_TOLERANCE
    return float(gaps[alike].mean()) if alike.mean() >= _REGULAR_SHARE else None


def _days(times: np.ndarray) -> np.ndarray:
    return np.floor(times).astype(np.int64).astype("datetime64[D]")


def _months(times: np.ndarray) -> np.ndarray:
    return _days(times).astype("datetime64[M]").astype(float)


def _day_of_month(times: np.ndarray) -> np.ndarray:
    days = _days(times)
    return (days - days.astype("datetime64[M]")).astype(float) + 1


def _are_month_ends(times: np.ndarray) -> bool:
    return bool((_day_of_month(times + 1) == 1).all())

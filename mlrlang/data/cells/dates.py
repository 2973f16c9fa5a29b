"""This module reads dates and times from text, as days since 1970."""

from __future__ import annotations

import re
from collections.abc import Collection
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlrlang.data import arrow
from mlrlang.data.cells import notation
from mlrlang.data.cells.numbers import parse_numbers
from mlrlang.data.cells.patterns import CellPatterns

LAST_YEAR = 2049
"""No year of two digits is read as later than this."""
SERIAL_1970 = 25_569
"""A spreadsheet stores this number for 1 January 1970."""
POSIX_FIRST_YEAR = 1969
"""POSIX and R read a year of two digits as one of the hundred that start here."""


def days_since_1970(times: np.ndarray | np.datetime64) -> np.ndarray:
    """Convert NumPy's dates or times to days, with NaN for NaT."""
    return np.asarray((times - np.datetime64(0, "D")) / np.timedelta64(1, "D"))


def iso_dates(text: pa.Array) -> np.ndarray | None:
    """Parse cells that are all as in 2024-01-31 or 2024-01-31 09:30:00, or empty. Otherwise return None.

    This is several times quicker than `DateParts` for times, since nearly all of them differ.
    """
    offsets, data = arrow.text_bytes(text)
    if text.null_count or not re.match(rb"\d{4}-\d\d-\d\d", data[:10].tobytes()):
        return None
    widths = np.diff(offsets)
    if not ((widths == 10) | (widths == 19) | (widths == 0)).all():
        return None
    try:
        times = (text if widths.all() else arrow.take(text, widths > 0)).cast(pa.timestamp("s"))
    except pa.ArrowInvalid:
        return None
    return arrow.spread(arrow.to_numpy(times.view(pa.int64())) / 86_400, widths > 0, len(text))


def parse_durations(text: pa.Array) -> np.ndarray:
    """Return the length in days of each cell such as 26:30:00 or 1 days 02:30:00, and NaN for the others."""
    parts, seconds = pc.extract_regex(text, notation.DURATION), np.zeros(len(text))
    for name, size in ("days", 86_400), ("hours", 3_600), ("minutes", 60), ("seconds", 1):
        seconds += size * np.nan_to_num(parse_numbers(parts.field(name), "."))
    return np.where(arrow.valid(parts), seconds / 86_400, np.nan)


class DateParts:
    """`DateParts` are the numbers in cells that look like dates, before their order is chosen."""

    def __init__(self, text: pa.Array) -> None:
        self._patterns, self._n_cells = CellPatterns(text), len(text)
        self._offsets, self._data = arrow.text_bytes(text)
        found = list(map(notation.date_format, self._patterns.distinct))
        self._formats = [format or notation.DateFormat({}) for format in found]
        self._parts: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self.any = any(found)
        """Some cell looks like a date."""
        self.order_matters = any("a" in format.spans for format in self._formats)
        """Some cell is like 01/02/2024, rather than 2024-02-01 or 1 Feb 2024."""

    def days(self, order: str, first_year: int = LAST_YEAR - 99, utc: bool = False) -> np.ndarray:
        """Return each cell's date, or NaN. A year of two digits is one of the hundred from `first_year` on.

        A time keeps its local date and time, unless it has an offset and `utc` is set. The order "ymd" bears
        only on cells such as 24/01/31. Under it, one that ends in a year of four digits is read day first.
        """
        if not self.any:
            return np.full(self._n_cells, np.nan)
        # A cell has each part in only one form, and the other forms are 0. So they can be added.
        a, b, c = map(self._value, "abc")
        day, month = (b, a) if order == "mdy" else (a, b)
        day = self._value("day") + np.where(self._year_is_first(order), c, day)
        month = month + self._value("month") + self._patterns.by_cell([f.month for f in self._formats])
        short = self.short_years(order)
        year = np.where(short < 0, self._value("year"), first_year + (short - first_year) % 100)
        return (_days(year, month, day) * 86_400 + self._seconds(utc)) / 86_400

    def short_years(self, order: str) -> np.ndarray:
        """Return each cell's year if it has two digits, and -1 if it has four."""
        year, width = self._part("year")
        year = year + np.where(self._year_is_first(order), self._value("a"), self._value("c"))
        return np.where(width == 4, -1, year)

    def _year_is_first(self, order: str) -> np.ndarray:
        """Tell which cells, such as 24/01/31, start with a year of two digits under this order."""
        return (self._part("c")[1] > 0) & (order == "ymd")

    def _seconds(self, utc: bool) -> np.ndarray:
        """Return each cell's time of day in seconds, or NaN if there is no such time."""
        hour, minute, second = map(self._value, ("hour", "minute", "second"))
        valid = (hour <= 24) & (minute < 60) & (second <= 60)
        meridiem = self._patterns.by_cell([format.meridiem for format in self._formats])
        hour = np.where(meridiem > 0, hour % 12 + 12 * (meridiem - 1), hour)
        if utc:
            sign = self._patterns.by_cell([format.zone_sign for format in self._formats])
            minute = minute - sign * (self._value("zone_hour") * 60 + self._value("zone_minute"))
        fraction, places = self._part("fraction")
        return np.where(valid, (hour * 60 + minute) * 60 + second + fraction / 10.0**places, np.nan)

    def _value(self, part: str) -> np.ndarray:
        return self._part(part)[0]

    def _part(self, part: str) -> tuple[np.ndarray, np.ndarray]:
        """Return a part's value in each cell and its number of digits there, both 0 where it is absent."""
        if part not in self._parts:
            patterns = self._patterns
            starts, stops = np.array([format.spans.get(part, (0, 0)) for format in self._formats]).T
            value, width = np.zeros(self._n_cells, np.int64), patterns.by_cell(stops - starts)
            first = self._offsets[:-1] + patterns.by_cell(starts)
            for place in range(int((stops - starts).max())):
                digit = self._data.take(first + place, mode="clip") - ord("0")
                value = np.where(place < width, value * 10 + digit, value)
            self._parts[part] = value, width
        return self._parts[part]


def _days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Return the days since 1970 of these dates, or NaN for one that the calendar lacks."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    starts = months, months + np.timedelta64(1, "M")
    first, following = (start.astype("datetime64[D]").astype(np.int64) for start in starts)
    real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    return np.where(real, first + day - 1, np.nan)


def first_year_for(short_years: Collection[int]) -> int:
    """Choose the hundred years in which a column's two-digit years form one run that ends by LAST_YEAR.

    The run breaks at the widest gap between the years. New files are read with the same hundred years, so
    the room to spare is shared between both ends.
    """
    years = sorted(LAST_YEAR - (LAST_YEAR - year) % 100 for year in short_years)
    # The years lie on a circle of 100, so the last is followed by the first.
    neighbours = [(years[-1], years[0] + 100), *pairwise(years)]
    last, following = max(neighbours, key=lambda pair: pair[1] - pair[0])
    return min((last + following + 1) // 2 - 100, LAST_YEAR - 99)

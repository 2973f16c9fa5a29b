"""Days since 1970 from text cells."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells import spelling
from mlrlang.data.cells.shapes import Shapes

_PIVOT = 69
"""Two-digit years from here up are in the 1900s, as in POSIX and R."""


def iso_dates(text: pa.Array) -> np.ndarray | None:
    """The quick way, if all cells are as in 2024-01-31 or 2024-01-31 09:30:00, or else empty."""
    ends, data = arrow.text_bytes(text)
    if text.null_count or not re.match(rb"\d{4}-\d\d-\d\d", data[:10].tobytes()):
        return None
    widths = np.diff(ends)
    if not ((widths == 10) | (widths == 19) | (widths == 0)).all():
        return None
    try:
        times = arrow.cast(text if widths.all() else arrow.take(text, widths > 0), pa.timestamp("s"))
    except pa.ArrowInvalid:
        return None
    return arrow.spread(arrow.to_numpy(times.view(pa.int64())) / 86_400, widths > 0, len(text))


def read_dates(text: pa.Array, orders: Sequence[str]) -> dict[str, np.ndarray]:
    """Each cell's date, or NaN, with day, month and year in each of these orders. Empty if there is none."""
    shapes = Shapes(text)
    found: list[spelling.Date | None] = shapes.read(spelling.date)
    if not any(found):
        return {}
    dates = [date or spelling.Date({}) for date in found]

    def digits(part: str) -> tuple[np.ndarray, np.ndarray]:
        """A part's value in each cell, and how many digits it has there."""
        starts, stops = np.array([date.spans.get(part, (0, 0)) for date in dates]).T
        if not stops.any():
            return np.zeros(1, np.int64), np.zeros(1, np.int64)
        value, width = np.zeros(len(text), np.int64), shapes.each(stops - starts)
        first = shapes.ends[:-1] + shapes.each(starts)
        for place in range(int((stops - starts).max())):
            digit = shapes.data.take(first + place, mode="clip") - ord("0")
            value = np.where(place < width, value * 10 + digit, value)
        return value, width

    (a, unordered), (b, _), (c, short), (year, year_width) = map(digits, ("a", "b", "c", "year"))
    day, month = digits("day")[0], digits("month")[0] + shapes.each([date.month for date in dates])
    hour, minute, second = (digits(part)[0] for part in ("hour", "minute", "second"))
    timely = (hour <= 24) & (minute < 60) & (second <= 60)
    if any(date.meridiem for date in dates):
        meridiem = shapes.each([date.meridiem for date in dates])
        hour = np.where(meridiem > 0, hour % 12 + 12 * (meridiem - 1), hour)
    zone = shapes.each([date.zone_sign for date in dates]) * (
        digits("zone_hour")[0] * 60 + digits("zone_minute")[0]
    )
    fraction, places = digits("fraction")
    seconds = np.where(timely, (hour * 60 + minute - zone) * 60 + second + fraction / 10.0**places, np.nan)

    def in_order(order: str) -> np.ndarray:
        turned = (short > 0) & (order == "ymd")
        first, middle = (b, a) if order == "mdy" else (a, b)
        years = year + np.where(turned, a, c)
        years = np.where(year_width == 4, years, years + np.where(years < _PIVOT, 2000, 1900))
        return (_days(years, month + middle, day + np.where(turned, c, first)) * 86_400 + seconds) / 86_400

    if not unordered.any():
        return dict.fromkeys(orders, in_order("dmy"))
    return {order: in_order(order) for order in orders}


def _days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    starts = months, months + np.timedelta64(1, "M")
    first, following = (start.astype("datetime64[D]").astype(np.int64) for start in starts)
    real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    return np.where(real, first + day - 1, np.nan)

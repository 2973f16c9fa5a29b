"""This module reads Stata's dta files.

pandas reads their numbers many times faster than ReadStat. But it has no public way to a column's display
format or value labels, so ReadStat reads those, and the text.
"""

from __future__ import annotations

import mmap
import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from mlrlang.data.column import Column
from mlrlang.data.formats.readstat import days_since, read_variables, source_of
from mlrlang.data.options import PREVIEW_ROWS, LoadOptions
from mlrlang.data.source import TableSource, damaged

_LEAP_SECOND_MONTHS = (
    "1972-07 1973-01 1974-01 1975-01 1976-01 1977-01 1978-01 1979-01 1980-01 1981-07 1982-07 1983-07 1985-07 "
    "1988-01 1990-01 1991-01 1992-07 1993-07 1994-07 1996-01 1997-07 1999-01 2006-01 2009-01 2012-07 2015-07 "
    "2017-01"
)
"""A leap second came just before each of these, and the format %tC counts them."""
_TYPE_BYTES = {251: 1, 252: 2, 253: 4, 254: 4, 255: 8}
_SORT = "a Stata file"
_PERIODS_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}


def open_source(path: Path, options: LoadOptions) -> TableSource:
    """Read the file whole. Days, times, weeks, months and quarters become dates, and years stay numbers."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if not _is_whole(data):
            raise damaged(path, _SORT, "its end is missing")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(import_module, "pandas")  # That takes as long as ReadStat's process does.
        variables = read_variables("read_dta", path, _SORT, options, text_only=True)
    places = [at for at, variable in enumerate(variables) if not isinstance(variable["cells"], list)]
    for place, cells in zip(places, _numbers(path, options, places), strict=True):
        variables[place]["cells"] = cells
    return source_of(variables, path, _SORT, partial(_dated, legacy=options.legacy), options)


def _dated(values: np.ndarray, format: str, legacy: bool) -> Column | None:
    """Convert numbers to dates if their display format says so, or return None."""
    if not (found := re.match(r"%-?(?:t([cCdwmqhy])|d)", format)):
        return None
    if (unit := found[1] or "d") == "y":
        return _periods(values - 1960, 1) if legacy else None
    if unit in _PERIODS_A_YEAR:
        return _periods(values, _PERIODS_A_YEAR[unit])
    if unit == "C":
        leaps = np.array(_LEAP_SECOND_MONTHS.split(), "datetime64[ms]") - np.datetime64("1960-01-01")
        counted = leaps.astype(float) + 1_000 * np.arange(1, len(leaps) + 1)
        values = values - 1_000 * np.searchsorted(counted, values, "right")
    return days_since("1960-01-01", values, 1 if unit == "d" else 86_400_000)


def _numbers(path: Path, options: LoadOptions, places: list[int]) -> list[np.ndarray]:
    """Read the columns at these positions as they are stored, with NaN for Stata's missing values."""
    import pandas as pd

    try:
        with (
            warnings.catch_warnings(action="ignore"),  # They are about text, which is not taken from here.
            pd.read_stata(
                path, convert_dates=False, convert_categoricals=False, iterator=True, compression=None
            ) as reader,
        ):
            names = list(reader.variable_labels())
            frame = reader.read(
                PREVIEW_ROWS if options.preview else None, columns=[names[at] for at in places]
            )
        return [np.array(frame[names[at]]) for at in places]
    except Exception as problem:  # A damaged file fails in whatever way its bytes lead to.
        raise damaged(path, _SORT, problem) from None


def _is_whole(data: mmap.mmap) -> bool:
    """Tell whether a file ends where it should, since ReadStat overlooks value labels that are cut short."""
    if data[0] == ord("<"):
        return b"</stata_dta>" in data[-64:]
    if (version := data[0]) < 113:
        return True

    def number(at: int, size: int) -> int:
        return int.from_bytes(data[at : at + size], "little" if data[1] == 2 else "big")

    n_columns, n_rows = number(4, 2), number(6, 4)
    row_bytes = sum(_TYPE_BYTES.get(code, code) for code in data[109 : 109 + n_columns])
    # Each column has a type, a name, a sort key, a format, the name of its value labels, and a label.
    position = 109 + 2 + n_columns * (1 + 33 + 2 + (12 if version == 113 else 49) + 33 + 81)
    while number(position, 1):  # These are its notes and characteristics.
        position += 5 + number(position + 1, 4)
    position += 5 + n_rows * row_bytes
    while position < len(data):  # These are its sets of value labels.
        position += 40 + number(position, 4)
    return position == len(data)


def _periods(counts: np.ndarray, a_year: int) -> Column:
    """Convert weeks, months and so on since 1960 to the dates on which they start."""
    years, within = np.divmod(np.floor(np.nan_to_num(counts).clip(-1e9, 1e9)).astype(np.int64), a_year)
    months = (years - 10) * 12 + (0 if a_year == 52 else within * (12 // a_year))
    days = months.astype("datetime64[M]").astype("datetime64[D]").astype(float)
    return Column("date", np.where(np.isnan(counts), np.nan, days + (7 * within if a_year == 52 else 0)))

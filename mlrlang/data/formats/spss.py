"""This module reads SPSS's sav and zsav files, through ReadStat."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from mlrlang.data.column import Column
from mlrlang.data.formats.readstat import days_since, read_variables, source_of
from mlrlang.data.options import LoadOptions
from mlrlang.data.source import TableSource


def open_source(path: Path, options: LoadOptions) -> TableSource:
    """Read the file whole."""
    sort = "an SPSS file"
    return source_of(read_variables("read_sav", path, sort, options), path, sort, _dated, options)


def _dated(seconds: np.ndarray, format: str) -> Column | None:
    """Convert numbers to dates or to durations in days if their display format says so, or return None."""
    if re.match(r"[AEJS]?DATE|YMDHMS|QYR|MOYR|WKYR", format):
        return days_since("1582-10-14", seconds, 86_400)
    return Column("number", seconds / 86_400) if re.match(r"[DM]?TIME", format) else None

"""This module reads SAS's sas7bdat files and its transport files, through ReadStat."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from mlrlang.data.column import Column
from mlrlang.data.formats.readstat import days_since, read_variables, source_of
from mlrlang.data.options import LoadOptions
from mlrlang.data.source import TableSource, damaged

_WIDTH = r"\d*\.?\d*"
_TIMESTAMP = rf"(DATETIME|(DATE|MDY)AMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM|(B|E|IS)8601D[TNXZ]){_WIDTH}"
_DATE = (
    r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|[BE]8601DA|IS8601DA|JULIAN|MONYY|YYMON|NLDATE"
    rf"|(WEEK|WORD)DAT[EX]|YEAR|MONTH|MONNAME|QTRR?|DAY|DOWNAME|WEEKDAY|EURDF(DD|DE|MY|WDX|WKX)){_WIDTH}"
)
_TIME = rf"(TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|[BE]8601TM|IS8601TM){_WIDTH}"
_RECORD_BYTES = 80


def open_source(path: Path, options: LoadOptions) -> TableSource:
    """Read the file whole, with the value labels of a catalog beside it."""
    with path.open("rb") as file:
        is_transport = file.read(6) == b"HEADER"
    if is_transport:
        function, sort, catalog = "read_xport", "a SAS transport file", None
        if path.stat().st_size % _RECORD_BYTES:
            raise damaged(path, sort, "it ends within a record")
    else:
        catalogs = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
        catalog = next((file for file in catalogs if file.is_file()), None)
        function, sort = "read_sas7bdat", f"a SAS file with {catalog.name}" if catalog else "a SAS file"
    return source_of(read_variables(function, path, sort, options, catalog), path, sort, _dated, options)


def _dated(values: np.ndarray, format: str) -> Column | None:
    """Convert numbers to dates or to durations in days if their display format says so, or return None."""
    if re.fullmatch(_TIMESTAMP, format, re.IGNORECASE):
        return days_since("1960-01-01", values, 86_400)
    if re.fullmatch(_DATE, format, re.IGNORECASE):
        return days_since("1960-01-01", values, 1)
    return Column("number", values / 86_400) if re.fullmatch(_TIME, format, re.IGNORECASE) else None

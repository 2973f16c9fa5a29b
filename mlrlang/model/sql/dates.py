"""This module handles dates as days since 1970, since the three databases share no date functions.

Years are counted from March, so that a leap day comes last and the months' lengths follow a straight line.
"""

from __future__ import annotations

from mlrlang.model.sql.fragments import Stages, cases, double, where

_MARCH_OF_YEAR_0 = 719_468
"""So many days lie between 0000-03-01 and 1970-01-01."""


def _days_before(year: str) -> str:
    """Write the number of days from 0000-03-01 to the first of March of a year."""
    return f"(365 * {year} + FLOOR({year} / 4) - FLOOR({year} / 100) + FLOOR({year} / 400))"


def from_text(cell: str, stages: Stages) -> str:
    """Write the days since 1970 of text such as 2024-12-31 18:30:00. Text that is no date gives NULL."""
    is_date = f"{cell} LIKE '____-__-__%' AND LTRIM(SUBSTR({cell}, 1, 10), '0123456789-') = ''"
    cell = stages.name(where(is_date, cell))

    def part(start: int, length: int | str = 2) -> str:
        return double(f"SUBSTR({cell}, {start}, {length})")

    month = stages.name(part(6))
    year = stages.name(f"({part(1, 4)} - {cases([(f'{month} < 3', '1')], '0')})")
    from_march = f"({month} + {cases([(f'{month} < 3', '9')], '-3')})"
    days = f"{_days_before(year)} + FLOOR((153 * {from_march} + 2) / 5) + {part(9)} - {_MARCH_OF_YEAR_0 + 1}"
    seconds = part(18, f"LENGTH({cell}) - 17 - LENGTH(LTRIM(SUBSTR({cell}, 18), '0123456789.'))")
    minutes = f"3600 * {part(12)} + 60 * {part(15)}"
    clock = cases(
        [
            (f"{cell} LIKE '____-__-_____:__:__%'", f"{minutes} + {seconds}"),
            (f"LENGTH({cell}) >= 16", minutes),
        ],
        "0",
    )
    return stages.name(f"((({days}) * 86400 + {clock}) / 86400)")


def part_of_date(part: str, days: str, stages: Stages) -> str:
    """Write the year, month or weekday of a date."""
    if part == "weekday":
        shifted = stages.name(f"(FLOOR({days}) + 3)")
        return f"({shifted} - 7 * FLOOR({shifted} / 7) + 1)"
    count = stages.name(f"(FLOOR({days}) + {_MARCH_OF_YEAR_0})")
    latest = stages.name(f"FLOOR(({count} + 2) / 365.2425e0)")
    year = stages.name(cases([(f"{_days_before(latest)} > {count}", f"{latest} - 1")], latest))
    from_march = stages.name(f"FLOOR((5 * ({count} - {_days_before(year)}) + 2) / 153)")
    if part == "year":
        return cases([(f"{from_march} < 10", year)], f"{year} + 1")
    return cases([(f"{from_march} < 10", f"{from_march} + 3")], f"{from_march} - 9")

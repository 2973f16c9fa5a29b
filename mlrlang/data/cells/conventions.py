"""This module settles the decimal mark and the order of dates, which one column can show for the others."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from mlrlang.data.cells.counts import AMBIGUOUS_DATE, AMBIGUOUS_NUMBER, CellCounts
from mlrlang.data.cells.notation import other_mark
from mlrlang.result import Note
from mlrlang.wording import listed

MARK_NAMES = {".": "point", ",": "comma"}
ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_Columns = Mapping[str, CellCounts]


class Convention(NamedTuple):
    """A `Convention` is a table's decimal mark or order of dates, with a note if it had to be assumed."""

    value: str | None
    """It is None where nothing in the table depends on it."""
    note: Note | None = None


def depends_on_mark(columns: _Columns) -> bool:
    """Tell whether any cell would be read differently with the other decimal mark."""
    traits = (counts.traits for counts in columns.values())
    return any(each.shows_mark or each.needs_other_mark or each.ambiguous for each in traits)


def shown_mark(columns: _Columns, tried: str) -> str | None:
    """Return the mark that most columns of numbers show. They were examined with the mark `tried`."""
    votes = 0
    for counts in _numeric(columns).values():
        if counts.other_mark and (not counts.traits.shows_mark or counts.other_mark > counts.numbers):
            votes -= 1
        elif counts.traits.shows_mark:
            votes += 1
    if not votes:
        return None
    return tried if votes > 0 else other_mark(tried)


def assumed_mark_note(columns: _Columns, mark: str, point_is_usual: bool) -> Note | None:
    """Say how numbers such as 1,234 were read in a table where no column shows the mark.

    `point_is_usual` unless semicolons separate the cells. Reading 1.234 as it stands then needs no note.
    """
    doubtful = {
        name: counts.examples[AMBIGUOUS_NUMBER].text
        for name, counts in _numeric(columns).items()
        if AMBIGUOUS_NUMBER in counts.examples and not counts.traits.shows_mark
    }
    if point_is_usual:
        doubtful = {name: cell for name, cell in doubtful.items() if "," in cell}
    if not doubtful:
        return None
    cell = next(iter(doubtful.values()))
    sign = "," if "," in cell else "."
    role = "the decimal mark" if sign == mark else "a thousands separator"
    message = f'In {listed(doubtful)}, the {MARK_NAMES[sign]} of "{cell}" was read as {role}.'
    return Note("assumed", message, f'if that is wrong, load with decimal="{other_mark(mark)}"')


def comma_lists_note(columns: _Columns) -> Note | None:
    """Warn that "1,3" may list two answers, where commas separate cells and nothing else shows the mark."""
    showing = {name: each for name, each in _numeric(columns).items() if each.traits.shows_mark}

    def cannot_be_lists(each: CellCounts) -> bool:
        return bool(each.traits.units) or each.extremes.low < 0 or each.extremes.high >= 100

    if not showing or any(map(cannot_be_lists, showing.values())):
        return None
    message = f'In {listed(showing)}, commas were read as decimal marks, so "1,3" is 1.3 and not 1 and 3.'
    return Note("assumed", message, 'if they separate several answers, load with decimal="."')


def _numeric(columns: _Columns) -> dict[str, CellCounts]:
    """Return the columns of which most cells are numbers under one mark or the other."""
    return {
        name: counts
        for name, counts in columns.items()
        if 2 * (counts.numbers + counts.flagged + counts.other_mark) > counts.filled
        and not counts.is_declared_text
    }


def own_order(counts: CellCounts) -> str | None:
    """Return the order under which more of a column's cells are dates, if there is one."""
    day_first, month_first = counts.dates_in("dmy").n, counts.dates_in("mdy").n
    if day_first == month_first:
        return None
    return "dmy" if day_first > month_first else "mdy"


def order_for(counts: CellCounts, table_order: str | None) -> str:
    """Return the order in which to read a column's dates: its own if it shows one, or else the table's."""
    if table_order == "ymd":
        return table_order
    return own_order(counts) or table_order or "dmy"


def date_order(columns: _Columns, known: str | None, european: bool) -> Convention:
    """Choose the order for columns that do not show their own. `known` is that of the training file.

    A table is `european` if it has decimal commas or is separated by semicolons.
    """
    dated = {
        name: counts
        for name, counts in columns.items()
        if 2 * counts.most_dates > counts.filled and not counts.is_declared_text
    }
    shown = {own_order(counts) for counts in dated.values()} - {None}
    doubtful = {
        name: each for name, each in dated.items() if AMBIGUOUS_DATE in each.examples and not own_order(each)
    }
    if len(shown) == 1:
        return Convention(shown.pop())
    if known or not doubtful:
        return Convention(known)
    first = next(iter(doubtful.values()))
    cell = first.examples[AMBIGUOUS_DATE].text
    if monthly := [
        order for order in ("dmy", "mdy") if first.dates[order].month_starts == first.dates[order].n
    ]:
        order = monthly[0]  # Monthly data is likelier than the first twelve days of January.
    else:
        order = "dmy" if european or "/" not in cell else "mdy"
    other = "mdy" if order == "dmy" else "dmy"
    message = f'In {listed(doubtful)}, dates such as "{cell}" were read {ORDER_NAMES[order]}.'
    return Convention(order, Note("assumed", message, f"if that is wrong, load with dates={other}"))

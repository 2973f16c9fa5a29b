"""The choices that one column can settle for the others: the decimal mark, and the order of day and month."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from mlrlang.data.cells.evidence import Evidence
from mlrlang.result import Note
from mlrlang.wording import listed

MARK_NAMES = {".": "point", ",": "comma"}
ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class Choice(NamedTuple):
    value: str | None
    """None where nothing in the table depends on it."""
    note: Note | None = None


def other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def filled(evidence: Evidence, n_rows: int) -> int:
    """The cells that would not be missing among numbers."""
    return n_rows - evidence.counts["null"] - sum(evidence.of("gap").values())


def shown_mark(columns: Mapping[str, Evidence], n_rows: int, tried: str) -> str | None:
    """The mark that most columns of numbers show. They were examined with the mark `tried`."""
    votes = 0
    for evidence in _numeric(columns, n_rows).values():
        counts = evidence.counts
        if counts["foreign"] and (not counts["shown"] or counts["foreign"] > counts["number"]):
            votes -= 1
        elif counts["shown"]:
            votes += 1
    return None if not votes else tried if votes > 0 else other_mark(tried)


def depends_on_mark(columns: Mapping[str, Evidence]) -> bool:
    return any(e.counts[sign] for e in columns.values() for sign in ("shown", "foreign", "ambiguous"))


def assumed_mark(
    columns: Mapping[str, Evidence], n_rows: int, mark: str, point_is_usual: bool
) -> Note | None:
    """For a table in which no column shows the mark."""
    doubtful = {
        name: evidence.examples["ambiguous"][1]
        for name, evidence in _numeric(columns, n_rows).items()
        if "ambiguous" in evidence.examples and not evidence.counts["shown"]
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


def _numeric(columns: Mapping[str, Evidence], n_rows: int) -> dict[str, Evidence]:
    return {
        name: evidence
        for name, evidence in columns.items()
        if 2 * (evidence.counts["number"] + evidence.counts["foreign"]) > filled(evidence, n_rows)
        and not evidence.counts["declared"]
    }


def own_order(evidence: Evidence) -> str | None:
    """The order under which more of a column's cells are dates."""
    day_first, month_first = evidence.counts["date", "dmy"], evidence.counts["date", "mdy"]
    return None if day_first == month_first else "dmy" if day_first > month_first else "mdy"


def date_order(columns: Mapping[str, Evidence], n_rows: int, earlier: str | None, european: bool) -> Choice:
    """The order for columns that do not show their own."""
    dated = {
        name: evidence
        for name, evidence in columns.items()
        if 2 * max(evidence.of("date").values(), default=0) > filled(evidence, n_rows)
    }
    shown = {own_order(evidence) for evidence in dated.values()} - {None}
    doubtful = {name: e for name, e in dated.items() if e.counts["unordered"] and not own_order(e)}
    if len(shown) == 1:
        return Choice(shown.pop())
    if earlier or not doubtful:
        return Choice(earlier)
    first = next(iter(doubtful.values()))
    cell = first.examples["unordered"][1]
    monthly = [
        order for order in ("dmy", "mdy") if first.counts["first", order] == first.counts["date", order]
    ]
    order = monthly[0] if monthly else "dmy" if european or "/" not in cell else "mdy"
    other = "mdy" if order == "dmy" else "dmy"
    message = f'In {listed(doubtful)}, dates such as "{cell}" were read {ORDER_NAMES[order]}.'
    return Choice(order, Note("assumed", message, f"if that is wrong, load with dates={other}"))

"""This module finds where the table stands among the first rows of a text file or a sheet."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

from mlrlang.data.cells.notation import FLAG, is_missing_marker, is_number_or_date, number_format_of
from mlrlang.data.column import ROW_LABEL
from mlrlang.data.formats.headers import are_import_ids, are_questions, are_years, joined_names
from mlrlang.data.options import LoadOptions
from mlrlang.data.source import IrregularLine, IrregularLines
from mlrlang.result import Note

HEAD_ROWS = 200
"""The table is looked for among so many rows."""
_BODY_ROWS, _BODY_CELLS = 30, 3_000
"""The last of those show what the columns hold: so many rows, or fewer if they have over so many cells."""
_Quantitative = Sequence[bool | None]


class SplitLine(NamedTuple):
    """A `SplitLine` is a row of a text file or a sheet, as the text of its cells."""

    line: int
    """It starts on this line, counted from 1."""
    cells: list[str]
    """They have no blanks around them."""
    prose: bool = False
    """Its separators are punctuation: a blank follows each."""

    @property
    def filled(self) -> int:
        """Count the cells that are not empty."""
        return len(self.cells) - self.cells.count("")

    @property
    def text(self) -> str:
        """Return the cells as a message quotes them."""
        return ", ".join(filter(None, self.cells))


@dataclass(frozen=True, eq=False)
class Layout:
    """A `Layout` holds what the first rows show of a table, by which later lines are told from data."""

    names: tuple[str, ...]
    """Each column that may hold values has a name here, which may be empty."""
    header: tuple[str, ...]
    """These are the header's cells, by which it is known when it comes again."""
    width: int
    """Most rows have so many cells, which a trailing separator makes more than `names`."""
    quantitative: tuple[bool | None, ...]
    """This says whether each column holds numbers or dates, or is None where the first rows do not tell."""
    seen: tuple[frozenset[str], ...]
    """Each text column has these words in the first rows."""
    n_seen: int
    """Those rows are so many."""
    prose_rows: bool
    """Even its rows have a blank after each separator."""
    upper_header: tuple[str, ...] = ()
    """This is the first row of a header of two."""

    @cached_property
    def n_named(self) -> int:
        """Count the columns that have a name."""
        return len(self.names) - self.names.count("")


class Placement(NamedTuple):
    """A `Placement` holds a table's layout, where its rows start, and what stood above them."""

    layout: Layout
    start: int
    """This is the position, among the rows given, of the first that is data."""
    irregular: IrregularLines
    notes: list[Note]
    labels: dict[int, str]
    """A survey tool put these questions under the names, by the columns' positions."""


def find_layout(rows: Sequence[SplitLine], options: LoadOptions) -> Placement:
    """Find the table among some rows, not all empty. With `skip=`, it starts at the first that is not.

    The last rows are surely data, so they show which columns hold numbers or dates. The header is the row
    that best names those columns above their first values. Titles above it, and units below it, are left out.
    """
    body = _body(rows)
    width = max(Counter(len(row.cells) for row in body).items(), key=lambda pair: pair[::-1])[0]
    quantitative = _quantitative_columns(body, width)
    at, has_header, joined, ids_at = _find_top(rows, body, quantitative, options)
    top, irregular, doubt = rows[at], IrregularLines(), None
    for row in rows[: at - 1 if joined else at]:
        if row.filled:
            irregular.record("title", IrregularLine(row.line, row.text))
    below = [row for row in body if row.line > top.line]
    if below != body:
        quantitative = _quantitative_columns(below, width)
    if has_header is None:
        has_header, doubt = _is_header(top, below, quantitative)

    width = width if below else len(top.cells)
    start, labels = at, dict[int, str]()
    if has_header:
        names = _names(joined or top.cells, below, width)
        width = max(width, len(names))
        quantitative = (*quantitative, *[None] * width)[:width]
        start, labels = _below_header(rows, at, ids_at, below, quantitative)
        for row in rows[at + 1 : start]:
            irregular.record("title", IrregularLine(row.line, row.text))
    else:
        names = [f"V{n + 1}" for n in range(_span([top, *below], width))]
        quantitative = _quantitative_columns([top, *below], width)

    full = [row for row in rows[start:] if row.filled > 1 and len(names) <= len(row.cells) <= width]
    earlier = full[:-1] or full  # The last may be a total, which its label must still give away.
    seen = (
        frozenset(() if is_quantity else (row.cells[n] for row in earlier if n < len(row.cells)))
        for n, is_quantity in enumerate(quantitative)
    )
    layout = Layout(
        names=tuple(names),
        header=tuple(top.cells) if has_header else (),
        width=width,
        quantitative=quantitative,
        seen=tuple(seen),
        n_seen=len(full),
        prose_rows=2 * sum(row.prose for row in below) > len(below),
        upper_header=tuple(rows[at - 1].cells) if joined else (),
    )
    return Placement(layout, start, irregular, [doubt] if doubt else [], labels)


def _body(rows: Sequence[SplitLine]) -> list[SplitLine]:
    """Return some of the last rows, which show the data. Rows of one cell count only if most are so."""
    used = [row for row in rows if any(row.cells)]
    broad = [row for row in used if row.filled > 1]
    body = broad if len(broad) > 1 or 2 * len(broad) >= len(used) else used
    return (body[1:] or body)[-max(5, min(_BODY_ROWS, _BODY_CELLS // len(body[-1].cells))) :]


class _Top(NamedTuple):
    """A `_Top` says which row is the table's header, or its first row of data if it has none."""

    at: int
    is_header: bool | None
    """It is None if that remains to be judged."""
    joined: list[str] | None = None
    """These are the names, if the row above has a part in them."""
    ids_at: int | None = None
    """A survey tool's import ids are in this row."""


def _find_top(
    rows: Sequence[SplitLine], body: Sequence[SplitLine], quantitative: _Quantitative, options: LoadOptions
) -> _Top:
    """Find the top of the table, which a survey tool's header or one of two rows gives away."""
    pinned = options.skip is not None
    at = rows.index(
        next(row for row in rows if row.filled) if pinned else _likeliest_top(rows, body, quantitative)
    )
    if options.header is False:
        return _Top(at, False)
    for ids_at in range(max(at, 2), min(at + 3, len(rows))):
        if are_import_ids(rows[ids_at].cells):
            return _Top(ids_at - 2, True, ids_at=ids_at)
    if not options.legacy and (two_rows := _two_row_header(rows, quantitative)):
        lower, names = two_rows
        if not pinned or lower - 1 == at:
            return _Top(lower, True, names)
    return _Top(at, options.header)


def _below_header(
    rows: Sequence[SplitLine],
    at: int,
    ids_at: int | None,
    below: Sequence[SplitLine],
    quantitative: _Quantitative,
) -> tuple[int, dict[int, str]]:
    """Return where the data starts, past any units or questions under the header, and the questions."""
    if at + 1 == len(rows):
        return at + 1, {}
    under, labels = rows[at + 1], {}
    if ids_at or _holds_questions(under, below, quantitative):
        labels = {place: " ".join(cell.split()) for place, cell in enumerate(under.cells) if cell}
    if labels or _holds_units(under, quantitative):
        return (ids_at or at + 1) + 1, labels
    return at + 1, {}


def _quantitative_columns(rows: Sequence[SplitLine], width: int) -> tuple[bool | None, ...]:
    """Tell whether each column holds mostly numbers or dates, with None for one that is all missing."""
    quantitative: list[bool | None] = [None] * width
    for place, cells in enumerate(zip_longest(*(row.cells[:width] for row in rows), fillvalue="")):
        if told := [cell for cell in cells if not is_missing_marker(cell)]:
            quantitative[place] = _mostly_values([re.sub(FLAG, "", c) if " " in c else c for c in told])
    return tuple(quantitative)


def _mostly_values(cells: Sequence[str]) -> bool:
    """Say whether over half of these cells are numbers or dates."""
    return 2 * sum(map(is_number_or_date, cells)) > len(cells)


def quantity_cells(row: SplitLine, quantitative: _Quantitative) -> list[str]:
    """Return the row's cells in columns of numbers or dates, but for missing ones."""
    return [
        cell
        for cell, is_quantity in zip(row.cells, quantitative, strict=False)
        if is_quantity and not is_missing_marker(cell)
    ]


def _likeliest_top(
    rows: Sequence[SplitLine], body: Sequence[SplitLine], quantitative: _Quantitative
) -> SplitLine:
    """Return the header, or the first row of data if there is none."""
    in_use = sum(is_quantity is not None for is_quantity in quantitative)
    least = min(in_use, max(2, (in_use + 1) // 2)) or 1
    longest = max(len(row.cells) for row in body)
    candidates: list[SplitLine] = []  # These are the rows of words since the last empty row.
    apart = False
    for at, row in enumerate(rows):
        if row.filled < least or (row.prose and len(row.cells) < len(quantitative) - 1):
            apart = apart or not row.filled
            continue
        if _mostly_values(quantity_cells(row, quantitative)) and not _is_remark(row):
            # This is the first row of values, which may yet be a header of years under titles.
            titles = all(_is_remark(above) or above.filled < row.filled for above in candidates)
            named = not is_number_or_date(row.cells[0]) and _has_numbered_names(
                row, rows[at + 1 :], quantitative
            )
            if not candidates or (titles and named):
                return row
            break
        if apart and not any(quantitative) and candidates and not all(map(_is_remark, candidates)):
            break
        candidates = [*([] if apart else candidates), row]
        apart = False
    if not candidates:
        return next(row for row in rows if row.filled)

    def merit(row: SplitLine) -> tuple[int, ...]:
        """Rank a row as a header: it is no remark, names the most columns, and is not a sentence."""
        fits = len(row.cells) <= longest or not any(row.cells[longest:])
        if not any(quantitative):  # Nothing but its place tells a header from rows of text.
            return (not _is_remark(row), row.filled >= in_use - 1)
        named = sum(not is_missing_marker(cell) for cell in set(row.cells))
        labels = not row.cells[0] or len(row.cells) < len(quantitative)
        wordy = row.prose or (in_use == 1 and " " in row.text)
        return (not _is_remark(row), min(named + labels, in_use), fits, not wordy, min(named, in_use))

    return max(candidates, key=merit)


def _two_row_header(rows: Sequence[SplitLine], quantitative: _Quantitative) -> tuple[int, list[str]] | None:
    """Return the position of the lower of two rows of names that stand just above the data, and the names."""
    for at, row in enumerate(rows):
        cells = quantity_cells(row, quantitative)
        if _mostly_values(cells) and not are_years(cells) and not _is_remark(row):
            # pandas writes the name of its index on a third row.
            lower = at - 2 if at > 2 and rows[at - 1].filled == 1 else at - 1
            if lower < 1 or rows[lower - 1].prose > row.prose or not rows[lower - 1].filled:
                return None
            if _is_remark(rows[lower - 1]) or not quantity_cells(rows[lower], quantitative):
                return None
            names = joined_names(rows[lower - 1].cells, rows[lower].cells)
            return (lower, names) if names else None
    return None


def _holds_questions(row: SplitLine, below: Sequence[SplitLine], quantitative: _Quantitative) -> bool:
    """Tell whether the row under the names is of the questions asked, which no later row repeats."""
    answers = {cell for other in below if other is not row for cell in other.cells}
    cells = quantity_cells(row, quantitative)
    is_new = not answers.intersection(filter(None, row.cells))
    return is_new and are_questions(cells) and not any(re.match(r"[-+$<>~(\[]?\d|[(\[]", c) for c in cells)


def _is_remark(row: SplitLine) -> bool:
    """Say whether a row starts like "Source:" or like a comment."""
    first = next(filter(None, row.cells), "")
    return first.endswith(":") or (
        first.startswith("#") and first != "#" and not is_missing_marker(first) and row.prose
    )


def _counts_up(cells: Sequence[str]) -> bool:
    """Tell whether cells are rising years, or the 0, 1, 2 that pandas gives to columns without names."""
    if not cells or not all(cell.isascii() and cell.isdigit() and len(cell) < 5 for cell in cells):
        return False
    numbers = list(map(int, cells))
    years = are_years(cells) and numbers == sorted(set(numbers))
    return years or (len(numbers) > 1 and numbers == list(range(len(numbers))))


def _is_header(
    top: SplitLine, below: Sequence[SplitLine], quantitative: _Quantitative
) -> tuple[bool, Note | None]:
    """Say whether the top row holds names, with a note if it holds numbers and that had to be assumed."""
    cells = quantity_cells(top, quantitative)
    if not cells or not all(map(is_number_or_date, cells)) or not top.cells[0]:
        return True, None
    labels = [
        place for place, is_quantity in enumerate(quantitative[: len(top.cells)]) if is_quantity is False
    ]
    recurs = any(row.cells[at : at + 1] == [top.cells[at]] for at in labels for row in below)
    # A name above the labels and doses or dates above the rest make a header too.
    if recurs or not (
        _has_numbered_names(top, below, quantitative) or (labels and _stands_out(top, below, quantitative))
    ):
        message = f"Line {top.line} looks like data and not names, so the columns are V1, V2 and so on."
        return False, Note("assumed", message, "if it does hold the names, load with header=yes")
    message = f'Line {top.line} was taken for the names, though it has numbers such as "{cells[0]}".'
    return True, Note("assumed", message, "if it is data, load with header=no")


def _has_numbered_names(top: SplitLine, below: Sequence[SplitLine], quantitative: _Quantitative) -> bool:
    """Say whether the top row counts up from left to right, as the next rows do not."""
    counting = [_counts_up(quantity_cells(row, quantitative)) for row in [top, *below[:3]]]
    return counting[0] and not any(counting[1:])


def _stands_out(top: SplitLine, below: Sequence[SplitLine], quantitative: _Quantitative) -> bool:
    """Say whether the top row has dates above numbers, or is alone in rising from left to right."""

    def rises(row: SplitLine) -> bool:
        cells = quantity_cells(row, quantitative)
        values = [float(cell) for cell in cells if re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell)]
        return len(cells) == len(values) > 2 and values == sorted(set(values))

    def dated(row: SplitLine) -> bool:
        return not any(map(number_format_of, quantity_cells(row, quantitative)))

    return any(trait(top) and not any(map(trait, below)) for trait in (rises, dated))


def _span(rows: Sequence[SplitLine], width: int) -> int:
    """Return `width`, less the columns at the end that are empty."""
    while width > 1 and not any(len(row.cells) >= width and row.cells[width - 1] for row in rows):
        width -= 1
    return width


def _names(header: list[str], below: Sequence[SplitLine], width: int) -> list[str]:
    """Return the columns' names, without a comment sign before them, and with one for any row labels."""
    names = [" ".join(cell.split()) if "\n" in cell else cell for cell in header]
    if (names[0] == "#" or names[0].endswith(":")) and len(names) == width + 1:
        names = names[1:]
    names[0] = re.sub(r"^#+ +(?=\w+$)(?!of)", "", names[0])
    regular = [row for row in below if len(row.cells) == width]
    if width == len(names) + 1 and 2 * sum(bool(row.cells[-1]) for row in regular) > len(regular):
        labels = {row.cells[0] for row in regular}
        if len(labels) == len(regular) and not any(n and n.has_mark for n in map(number_format_of, labels)):
            return [ROW_LABEL, *names]
    elif not names[0] and len(names) > 1 and names[1] and regular and all(row.cells[0] for row in regular):
        names[0] = ROW_LABEL
    return names


def _holds_units(row: SplitLine, quantitative: _Quantitative) -> bool:
    """Say whether the row under the names gives units, such as kg or (m/s)."""
    cells = quantity_cells(row, quantitative)
    if not cells:  # Quantities that have no unit get a dash.
        return set(row.cells) - {""} == {"-"} and "" in row.cells
    if any(re.match(r"[-+$]?\d(?!/[a-z])", cell) or is_number_or_date(cell) for cell in cells):
        return False
    labels = [
        cell for cell, is_quantity in zip(row.cells, quantitative, strict=False) if is_quantity is False
    ]
    bracketed = all(cell[0] in "([" for cell in cells)
    unlabelled = all(is_missing_marker(cell) or cell.lower().startswith("unit") for cell in labels)
    return bracketed or (unlabelled and (len(set(cells)) > 1 or bool(labels)))

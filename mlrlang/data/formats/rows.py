"""This module sorts a block's lines into rows of data, and the titles, totals, gaps and mistakes."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlrlang.data import arrow
from mlrlang.data.cells.notation import BLANKS, is_missing_marker, is_number_or_date
from mlrlang.data.column import ROW_LABEL
from mlrlang.data.formats.layout import Layout, SplitLine, quantity_cells
from mlrlang.data.source import Irregularity, IrregularLine, IrregularLines
from mlrlang.wording import counted

_TOTAL = r"(?i)(grand |genel )?(totals?|totale|totaal|sum|summe|somme|gesamt|toplam):?"
LAST_ROWS = 5
"""Totals and footers are looked for in so many rows at the end of a file."""


def data_rows(
    columns: Sequence[pa.Array],
    layout: Layout,
    line_of: Callable[[int], int],
    last: bool,
    irregular: IrregularLines,
) -> np.ndarray | None:
    """Tell which rows of the usual width are data; None if all are. `last` says that the file ends here."""
    n_rows = len(columns[0])
    keep = np.ones(n_rows, bool)

    def cells(row: int) -> list[str]:
        return [(column[row].as_py() or "").strip(BLANKS) for column in columns]

    def drop(row: int, sort: Irregularity, reason: str = "") -> None:
        keep[row] = False
        irregular.record(sort, IrregularLine(line_of(row), SplitLine(0, cells(row)).text, reason))

    # In turn: empty rows, titles, repeated headers, comments, cells past the last name, totals and footers.
    sparse, counts, places = _sparse_rows(columns)
    if (empty := sparse[counts == 0]).size:
        keep[empty] = False
        irregular.counts["empty"] += len(empty)
    if layout.n_named > 1:
        for place in np.flatnonzero(np.bincount(places[counts == 1])).tolist():
            rows = sparse[(counts == 1) & (places == place)]
            words, codes = arrow.encoded(arrow.take(columns[place], rows))
            titles = np.array([_is_title(word.strip(BLANKS), place, layout) for word in words.to_pylist()])
            for row in rows[titles[codes]].tolist():
                drop(row, "title")
    if (headers := _headers(columns, layout)).size:
        keep[headers] = False
        irregular.counts["header"] += len(headers)
        for row in (headers[headers > 0] - 1).tolist() if layout.upper_header else ():
            keep[row] &= list(filter(None, cells(row))) != list(filter(None, layout.upper_header))
    if (arrow.text_bytes(columns[0])[1] == ord("#")).any():
        for row in np.flatnonzero(arrow.matches(columns[0], r"^\s*#") & keep).tolist():
            if _is_comment(cells(row), layout):
                drop(row, "title")
    for place in range(len(layout.names), len(columns)):
        for row in np.flatnonzero(_filled(columns[place]) & keep).tolist():
            drop(row, "bad", _misfit(place + 1, layout))
    if last:
        for row in np.flatnonzero(keep)[: -LAST_ROWS - 1 : -1].tolist():
            if _is_total(cells(row), layout) and keep[:row].any() and _is_alone(columns, cells(row)):
                drop(row, "total")
            elif _is_footer(cells(row), layout):
                drop(row, "title")
            else:
                break
    return None if keep.all() else keep


def repaired_row(row: SplitLine, layout: Layout, last: bool, irregular: IrregularLines) -> list[str] | None:
    """Return a line with an unusual number of cells as a row of data, or None if it is not one."""
    cells, named = row.cells, max((n + 1 for n, name in enumerate(layout.names) if name), default=1)
    line = IrregularLine(row.line, row.text)
    if not row.filled:
        irregular.counts["empty"] += 1
    elif row.text.lower() == SplitLine(0, list(layout.header)).text.lower():
        irregular.counts["header"] += 1
    elif _is_text_line(row, layout):
        irregular.record("title", line)
    elif last and _is_total(cells, layout):
        irregular.record("total", line)
    elif any(cells[named if len(cells) > max(layout.width, len(layout.names)) else len(layout.names) :]):
        irregular.record("bad", line._replace(reason=_misfit(len(cells), layout)))
    elif len(cells) < len(layout.names) or len(cells) > layout.width:
        if (place := _unsuited(cells, layout)) is not None:
            reason = (
                f'{_misfit(len(cells), layout)}, and "{cells[place]}" does not suit {layout.names[place]}'
            )
            irregular.record("bad", line._replace(reason=reason))
            return None
        if len(cells) < named:
            irregular.record("short", line)
        return cells
    else:
        return cells
    return None


def _misfit(n_cells: int, layout: Layout) -> str:
    """Word the reason why a line of so many cells does not fit."""
    labels = layout.names[0] == ROW_LABEL and len(layout.names) > len(layout.header)
    having = "the other rows have" if labels or not layout.header else "the header has"
    return f"has {counted(n_cells, 'cell')} where {having} {len(layout.names)}"


def _unsuited(cells: Sequence[str], layout: Layout) -> int | None:
    """Return the position of the first cell that is text among numbers, or a number among text."""
    for place, (cell, is_quantity) in enumerate(zip(cells, layout.quantitative, strict=False)):
        if is_quantity is None or is_missing_marker(cell) or is_number_or_date(cell) == is_quantity:
            continue
        if is_quantity or not any(map(is_number_or_date, layout.seen[place])):
            return place
    return None


def _is_text_line(row: SplitLine, layout: Layout) -> bool:
    """Say whether a line with an unusual number of cells is a title, a comment or a sentence."""
    first = next(filter(None, row.cells))
    if layout.n_named == 1:
        return False
    if row.filled == 1:
        place = row.cells.index(first)
        return not (
            is_number_or_date(first)
            or is_missing_marker(first)
            or (place < layout.width and first in layout.seen[place])
        )
    if (
        first.startswith("#")
        and not is_missing_marker(first)
        and not any(word[:1] == "#" for word in layout.seen[0])
    ):
        return True
    if is_number_or_date(first) or first in layout.seen[0]:
        return False
    if row.prose and not layout.prose_rows:
        return True
    wordy = first.endswith(":") or not any(map(is_number_or_date, row.cells))
    return row.prose and wordy and _unsuited(row.cells, layout) is not None


def _is_title(word: str, place: int, layout: Layout) -> bool:
    """Say whether the only filled cell of a row is a heading, and not the one value that it has."""
    if is_number_or_date(word) or is_missing_marker(word) or word in layout.seen[place]:
        return False
    if place >= len(layout.names) or not layout.names[place]:
        return True
    if layout.quantitative[place]:
        return not word[0].isdigit() or " " in word
    if layout.quantitative[place] is None or not (seen := layout.seen[place]):
        return False
    # Under names that all differ, only a sentence stands out. Under a few categories, any longer phrase does.
    categories = 2 * len(seen) <= layout.n_seen and layout.n_named > 2
    most = max(1 if categories else 3, *(len(other.split()) for other in seen))
    marked = bool(re.match(r"#|[^:]*:( |$)", word)) and not any(set(other) & {":", "#"} for other in seen)
    return marked or len(word.split()) > most


def _is_comment(cells: Sequence[str], layout: Layout) -> bool:
    """Tell whether a line that starts with `#` is a comment that happens to have as many cells as a row."""
    if is_missing_marker(cells[0]) or any(word.startswith("#") for word in layout.seen[0]):
        return False
    return bool(layout.quantitative[0]) or (
        cells[0].startswith("# ") and _unsuited(cells, layout) is not None
    )


def _is_total(cells: Sequence[str], layout: Layout) -> bool:
    """Say whether a row has numbers under a label such as Total, which the first rows lack."""
    label = next(filter(None, cells))
    place = cells.index(label)
    return bool(
        re.fullmatch(_TOTAL, label)
        and place < layout.width
        and label not in layout.seen[place]
        and any(map(is_number_or_date, cells))
    )


def _is_alone(columns: Sequence[pa.Array], cells: Sequence[str]) -> bool:
    """Say whether no other row has this label. In a table sorted by category, Total may be the last."""
    label = next(filter(None, cells))
    return np.count_nonzero(arrow.is_in(arrow.trimmed(columns[cells.index(label)], BLANKS), (label,))) == 1


def _is_footer(cells: Sequence[str], layout: Layout) -> bool:
    """Tell whether a row is a remark that happens to have as many separators as a row."""
    words = quantity_cells(SplitLine(0, list(cells)), layout.quantitative)
    first = next(filter(None, cells))
    labelled = bool(re.match(r"#|\w+:(?: |$)", first)) and first not in layout.seen[cells.index(first)]
    return labelled and not is_missing_marker(first) and not all(map(is_number_or_date, words))


def _filled(column: pa.Array) -> np.ndarray:
    """Tell which cells hold more than blanks."""
    offsets, data = arrow.text_bytes(column)
    if len(data) and (data.min() <= ord(" ") or data.max() > ord("~")):  # Only then can there be blanks.
        offsets = arrow.text_bytes(arrow.trimmed(column, BLANKS))[0]
    return offsets[1:] > offsets[:-1]


def _sparse_rows(columns: Sequence[pa.Array]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows with at most one filled cell, how many they have, and in which column."""
    rows = np.arange(len(columns[0]))
    counts, places = np.zeros(len(rows), np.int8), np.zeros(len(rows), np.intp)
    for place, column in enumerate(columns):
        filled = _filled(column if len(rows) == len(column) else arrow.take(column, rows))
        counts += filled
        if place:
            places[filled] = place
            few = counts < 2
            rows, places, counts = rows[few], places[few], counts[few]
        if not len(rows):
            break
    return rows, counts, places


def _headers(columns: Sequence[pa.Array], layout: Layout) -> np.ndarray:
    """Return the positions of the rows that repeat the header, in any letter case."""
    named = [(name, column) for name, column in zip(layout.header, columns, strict=False) if name]
    none = np.empty(0, np.intp)
    if not named or (len(named) == 1 and not any(layout.quantitative)):
        return none  # In a lone column of text, its own name may well be a value.
    first_name, first_column = named[0]
    if first_name.encode().lower() not in arrow.text_bytes(first_column)[1].tobytes().lower():
        return none
    rows = np.arange(len(first_column))
    for name, column in named:
        if len(rows):
            cells = pc.ascii_lower(arrow.trimmed(arrow.take(column, rows), BLANKS))
            rows = rows[arrow.is_in(cells, (name.encode().lower().decode(),))]
    return rows


def nearly_empty(batch: pa.RecordBatch) -> np.ndarray | None:
    """Tell which rows would load as gaps or titles, unless their missing cells were spelled out."""
    if sum(not column.null_count for column in batch.columns) > 1:
        return None
    bare: Any = sum(arrow.valid(column).astype(np.int32) for column in batch.columns) < 2
    return bare if np.any(bare) else None

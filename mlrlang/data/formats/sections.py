"""This module finds the several tables that one text file or sheet may hold, each under its title."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from mlrlang.data.cells.notation import is_missing_marker, is_number_or_date
from mlrlang.data.formats.choosing import chosen_table
from mlrlang.data.formats.layout import SplitLine
from mlrlang.data.options import LoadOptions

_NO_TITLE = re.compile(
    r"(?i)^\W*((source|note|quelle|kaynak|exported|generated|printed|created)s?\b.*:|(the )?end\b)"
    r"|\b(page|seite) \d|\bcont(inued|\.|'d)|^\W*$"
)
"""Footers, stamps, page headings and rules stand between the parts of one table."""


@dataclass
class Section:
    """A `Section` is one table among several, from the first line of its title up to the next table's."""

    first_line: int
    titles: list[str]
    header: list[str]
    n_rows: int = 0
    end_line: int | None = None

    @property
    def name(self) -> str:
        """Return its title, or else its header."""
        return (self.titles[-1] if self.titles else ", ".join(filter(None, self.header)))[:80]


def may_hold_several(options: LoadOptions) -> bool:
    """Tell whether these options leave it open that a file holds several tables."""
    return options.table != "all" and options.header is not False and not options.legacy


def find_sections(lines: Iterable[SplitLine]) -> list[Section]:
    """Split lines into tables, each of which has a new title above its header, or else another header."""
    sections: list[Section] = []
    titles: list[SplitLine] = []
    header = None  # This is the line above, if it may be a header.
    apart = False  # An empty line stands above.
    for line in lines:
        if not line.filled:
            apart = True
            continue
        if header:
            if _heads(header, line, sections, bool(titles)):
                _open_section(sections, titles, header)
                titles = []
            elif _is_title(header, sections):
                titles.append(header)
            header = None
        is_text = not any(map(is_number_or_date, line.cells))
        repeats = bool(sections) and _same(line.cells, sections[-1].header)
        if repeats or (line.filled > 1 and is_text and (titles or apart or not sections)):
            header = line
        elif _is_title(line, sections):
            titles.append(line)
        elif sections:
            sections[-1].n_rows, titles = sections[-1].n_rows + 1, []
        else:  # Its header may be of years, or it may have none.
            sections.append(Section(1, [title.text for title in titles], line.cells))
            titles = []
        apart = False
    return _without_preamble(sections)


def _same(cells: list[str], header: list[str]) -> bool:
    """Say whether a line repeats a header, apart from empty cells and letter case."""
    pairs = zip_longest(filter(None, cells), filter(None, header), fillvalue="")
    return all(cell.lower() == name.lower() for cell, name in pairs)


def _heads(header: SplitLine, row: SplitLine, sections: list[Section], titled: bool) -> bool:
    """Tell whether a line of text is the header of the row below it."""
    if sections and _same(header.cells, sections[-1].header):
        return True
    names = [cell for cell in header.cells if cell]
    fits = 2 * row.filled > len(names) and abs(len(row.cells) - len(header.cells)) <= 1
    named = len(set(names)) == len(names) and not any(map(is_missing_marker, names))
    numbered = [name for name, cell in zip(header.cells, row.cells, strict=False) if is_number_or_date(cell)]
    # After a mere empty line, one word among numbers is more likely a stray cell.
    alike = bool(sections) and not titled and header.filled == sum(map(bool, sections[-1].header))
    least = 2 if alike else 1
    return fits and named and len(list(filter(None, numbered))) >= least and (row.prose or not header.prose)


def _is_title(line: SplitLine, sections: list[Section]) -> bool:
    """Say whether a line is a lone cell or a sentence, rather than a row."""
    if line.filled == 1:
        return not is_missing_marker(line.text) and not (sections and len(sections[-1].header) == 1)
    first = next(filter(None, line.cells))
    return (
        line.prose
        and not is_number_or_date(first)
        and 2 * sum(map(is_number_or_date, line.cells)) < line.filled
    )


def _open_section(sections: list[Section], titles: list[SplitLine], header: SplitLine) -> None:
    """Start a table at this header, unless it only repeats the last under no new title."""
    last = sections[-1] if sections else None
    new = [t for t in titles if not _NO_TITLE.search(t.text) and not (last and t.text in last.titles)]
    if last and not new and _same(header.cells, last.header):
        return
    section = Section(new[0].line if new else header.line, [title.text for title in new], header.cells)
    if last:
        last.end_line = section.first_line
    sections.append(section)


def _without_preamble(sections: list[Section]) -> list[Section]:
    """Drop the details above a table, which are a row or two, or names with their values."""
    sections = [section for section in sections if section.n_rows]
    while len(sections) > 1 and not _same(sections[0].header, sections[1].header):
        first, second = (sum(map(bool, section.header)) for section in sections[:2])
        if sections[0].n_rows > 2 and not first <= 2 < second:
            break
        del sections[0]
    return sections


def chosen_section(path: Path, sections: list[Section], wanted: str | int | None) -> Section | None:
    """Return the table that `table=` picks, or None if the file is one table."""
    if len(sections) < 2 and wanted is None:
        return None
    hint = "load one of them with table=1 or table=2"
    if all(_same(section.header, sections[0].header) for section in sections):
        hint += ", or join them with table=all"
    names = [section.name for section in sections] or [path.stem]
    place = chosen_table(path, names, wanted, hint)
    return sections[place] if len(sections) > 1 else None

"""This module defines what a statement gives back, whatever it is later printed as."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

Cells = Mapping[str, Any]
"""These are equally long columns by name, as lists or NumPy arrays. None and NaN are missing."""

WHOLE_ROWS = 100
"""A table of up to so many rows prints whole."""


@dataclass(frozen=True)
class Note:
    """A `Note` is something that the user should know. `hint` says what to type about it."""

    code: str
    message: str
    hint: str | None = None


class Estimate(NamedTuple):
    """An `Estimate` is a paper's cell: the value with stars for `p`, over its standard error."""

    value: float
    se: float | None = None
    p: float | None = None


@dataclass(frozen=True, eq=False)
class Grid:
    """A `Grid` is a table of a result. Its first column names the rows.

    The fields from `headings` on only steer how people see it. JSON and data files ignore them.
    """

    columns: Cells
    title: str | None = None
    stream: Callable[[], Iterator[Cells]] | None = None
    """If the table is too long to hold, this yields its rows in blocks and `columns` has the first few."""
    total_rows: int | None = None
    """This is the number of rows that `stream` gives."""
    headings: Mapping[str, str] = field(default_factory=dict)
    """These replace the usual headings, by field."""
    styles: Mapping[str, str] = field(default_factory=dict)
    """These replace the usual styles, by field: number, brief, p, ratio, score, share, count or data."""
    data: bool = False
    """The fields are the user's own columns, so one called `p` is no p-value."""
    hidden: Sequence[str] = ()
    spare: Sequence[str] = ()
    """These fields are given up, in this order, where the terminal is too narrow."""
    most_rows: int | None = None
    """This replaces the usual number of rows to print."""
    rules: Sequence[int] = ()
    """The rows at these positions get a line above them."""
    footer: str | None = None
    shown: bool = True
    printed: Grid | None = None
    """This prints in the table's place: the same facts laid out for reading, such as a matrix of pairs."""
    stars: Sequence[float] | None = None
    """Only a paper's table has these levels. An `Estimate` gets a star for each that its p is under."""
    decimals: int | None = None
    """These are the decimals that the user asked for, if any."""
    abridged: Grid | None = None
    """These chief rows print unless all are asked for. Their footer says what is left out."""

    @classmethod
    def of_rows(
        cls, fields: Sequence[str], rows: Iterable[Cells], title: str | None = None, **look: Any
    ) -> Grid:
        """Make a table from one mapping a row. A field that a row lacks is missing."""
        listed = list(rows)
        return cls({name: [row.get(name) for row in listed] for name in fields}, title, **look)

    def shortened(self) -> Grid:
        """Copy the first rows of a long table, so that the rest can be let go. It still counts them all."""
        if not self.stream and len(self) <= WHOLE_ROWS:
            return self
        first = {name: copy(column[:WHOLE_ROWS]) for name, column in self.columns.items()}
        printed = self.printed and self.printed.shortened()
        return replace(self, columns=first, stream=None, total_rows=len(self), printed=printed)

    def blocks(self) -> Iterator[Cells]:
        """Yield all the rows, a block at a time."""
        return self.stream() if self.stream else iter([self.columns])

    def __len__(self) -> int:
        if self.total_rows is not None:
            return self.total_rows
        return len(next(iter(self.columns.values()), ()))


@dataclass(frozen=True, eq=False)
class Result:
    """A `Result` holds a statement's values, tables, sentences, plots and notes.

    The interpreter fills in `command`, `statement` and `line`. It prints as title, text, tables, figures,
    closing, plots and notes. With an `equation` among its values it is a model's summary, and the equation
    then stands above the `coefficients`.
    """

    values: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, Grid] = field(default_factory=dict)
    notes: Sequence[Note] = ()
    text: Sequence[str] = ()
    """These are plain paragraphs. One that holds a line break or starts with a blank is kept as typed."""
    plots: Sequence[Any] = ()
    command: str = ""
    statement: str = ""
    line: int | None = None
    name: str | None = None
    """This is what followed the statement's `as`."""
    title: str | None = None
    figures: Sequence[Sequence[str]] | None = None
    """These name the values to print, line by line. None leaves the choice to the renderer."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """These replace the usual labels, by value."""
    closing: Sequence[str] = ()
    """These paragraphs follow the tables and figures."""
    points: Sequence[str] = ()
    """A report sets these sentences as a list, after the text."""
    column_labels: Mapping[str, str] = field(default_factory=dict)
    """These are what readers call the user's columns. The interpreter fills them in."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Plots and reports read these, rather than the wording. They are neither printed nor exported."""

"""This module defines what a format hands over: its columns' names, and pieces that can be read again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from mlrlang.data.cells.raw import RawCells
from mlrlang.data.column import Column
from mlrlang.errors import MlrError
from mlrlang.limits import TABLE_COLUMNS
from mlrlang.result import Note
from mlrlang.wording import excerpt

UNUSABLE = "values that are neither numbers, text nor dates"
_EXAMPLES = 5

Irregularity = Literal["title", "total", "short", "bad", "quote", "header", "empty"]


class IrregularLine(NamedTuple):
    """An `IrregularLine` is a line that is not a plain row of data."""

    number: int
    text: str
    reason: str = ""


@dataclass(eq=False)
class IrregularLines:
    """`IrregularLines` counts the lines of each sort that were not plain rows, and keeps the first few."""

    counts: Counter[Irregularity] = field(default_factory=Counter)
    lines: dict[Irregularity, list[IrregularLine]] = field(default_factory=dict)

    def record(self, sort: Irregularity, line: IrregularLine) -> None:
        """Count a line, and keep it if it is among the first of its sort."""
        self.counts[sort] += 1
        if len(examples := self.lines.setdefault(sort, [])) < _EXAMPLES:
            examples.append(line)

    def add(self, other: IrregularLines, lines_before: int) -> None:
        """Include those of a later piece, whose lines are numbered from its own start."""
        self.counts.update(other.counts)
        for sort, lines in other.lines.items():
            moved = [line._replace(number=line.number + lines_before) for line in lines]
            self.lines[sort] = (self.lines.get(sort, []) + sorted(moved))[:_EXAMPLES]


@dataclass(frozen=True, eq=False)
class Batch:
    """A `Batch` holds the cells of some rows, as a format hands them over."""

    columns: Sequence[RawCells]
    n_rows: int
    n_lines: int = 0
    irregular: IrregularLines | None = None
    """It is None if every line was a plain row."""


class Piece(Protocol):
    """A `Piece` is a run of a file's rows. It can be pickled, and gives the same rows every time."""

    def parts(self, places: Sequence[int]) -> Iterator[Callable[[], Batch]]:
        """Yield a reader of these columns for each part, to be called on any thread."""


class ReadTask(NamedTuple):
    """A `ReadTask` names some columns to read from one piece during a pass."""

    piece: Piece
    places: Sequence[int]
    arguments: Sequence[tuple[Any, ...]] = ()
    """The job gets these besides the batch, for each of the piece's parts. By default it gets none."""

    def calls(self, job: Callable[..., Any]) -> Iterator[Callable[[], Any]]:
        """Yield for each part a call that reads it and gives its batch to `job`, to be made on any thread."""
        for part, read in enumerate(self.piece.parts(self.places)):
            yield partial(_read_and_run, read, job, self.arguments[part] if self.arguments else ())


def _read_and_run(read: Callable[[], Batch], job: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    return job(read(), *arguments)


@dataclass(frozen=True, eq=False)
class HeldPiece:
    """A `HeldPiece` holds the rows of a format that can only be read whole."""

    batch: Batch

    def parts(self, places: Sequence[int]) -> Iterator[Callable[[], Batch]]:
        """Yield the reader of the only part."""
        yield lambda: replace(self.batch, columns=[self.batch.columns[at] for at in places])


@dataclass(frozen=True, eq=False)
class TableSource:
    """A `TableSource` is an opened file or DataFrame: its columns' names and the pieces with its rows."""

    names: Sequence[str]
    """A column that has no name has an empty one."""
    pieces: Sequence[Piece]
    n_rows: int
    """This is an estimate."""
    path: Path | None = None
    streams: bool = False
    """The pieces stay on disk until they are read."""
    found: Sequence[str] = ()
    """These phrases go in the line that says what was found."""
    notes: Sequence[Note] = ()
    irregular: IrregularLines = field(default_factory=IrregularLines)
    """These are the irregular lines above the first piece."""
    lines_before: int = 0
    line_noun: str = "line"
    encoding: str | None = None
    likely_mark: str | None = None
    """This decimal mark is tried first."""
    separator: str | None = None
    unreadable: Mapping[int, str] = field(default_factory=dict)
    """The columns at these positions are of a type, named here, that a model has no use for."""
    index: Collection[str] = ()
    """These columns label the rows, so `.` leaves them out."""
    labels: Mapping[int, str] = field(default_factory=dict)
    """These are the variable labels, by the columns' positions."""
    value_labels: Mapping[int, Mapping[float, str]] = field(default_factory=dict)
    """These are the labels of some values of columns of numbers, by the columns' positions."""

    @classmethod
    def held(
        cls,
        names: Sequence[str],
        columns: Sequence[RawCells | None],
        n_rows: int,
        path: Path | None,
        **rest: Any,
    ) -> TableSource:
        """Make a source of columns that are already in memory. None stands for one of no usable type."""
        unreadable = {at: UNUSABLE for at, cells in enumerate(columns) if cells is None}
        piece = HeldPiece(Batch([cells or all_missing(n_rows) for cells in columns], n_rows))
        return cls(names, [piece], n_rows, path, **{"unreadable": unreadable, **rest})


def all_missing(n_rows: int) -> Column:
    """Make the stand-in for a column that cannot be read."""
    return Column("number", np.full(n_rows, np.nan))


class Reopen(Exception):
    """`Reopen(path, changes)` is raised by a late piece, to have its file opened with other options."""


def stamp_of(path: Path) -> tuple[int, int]:
    """Return a file's size and time, by which to tell that it has changed."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def require_unchanged(path: Path, stamp: tuple[int, int]) -> None:
    """Raise an error unless a file still has this stamp."""
    try:
        now = stamp_of(path)
    except OSError:
        hint = "load it again; on a cluster, every worker must see it at that path"
        raise MlrError("file-changed", f"{path} is no longer to be found", hint) from None
    if now != stamp:
        raise changed(path.name)


def changed(name: str) -> MlrError:
    """Make the error for a file that changed between passes."""
    return MlrError("file-changed", f"{name} has changed since it was loaded", "load it again")


def too_wide(path: Path) -> MlrError:
    """Make the error for a file with too many columns."""
    message = f"{path.name} has more than {TABLE_COLUMNS:,} columns"
    return MlrError("limit", message, "check that its rows are on separate lines")


def damaged(path: Path, sort: str, problem: object) -> MlrError:
    """Make the error for a file that cannot be read as the sort that it claims to be."""
    detail = excerpt(str(problem), 200) or type(problem).__name__
    message = f"{path.name} is damaged or cut short: it cannot be read as {sort} ({detail})"
    return MlrError("damaged-file", message, "save, copy or download it again")

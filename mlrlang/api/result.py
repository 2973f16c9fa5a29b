"""This module gives a statement's result as Python callers see it."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from mlrlang import result as core
from mlrlang.render import render

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_LOST_ROWS = frozenset(["omitted", "unseen-level", "not-estimable", "skipped-lines", "bad-rows", "unscored"])


class MlrWarning(UserWarning):
    """An `MlrWarning` says that rows were dropped or left unscored. The same note is on the result."""


class PlainNote(dict[str, Any]):
    """A `PlainNote` is a note among a frame's `attrs`, which pandas must be able to write as JSON."""

    code = property(itemgetter("code"))
    message = property(itemgetter("message"))
    hint = property(itemgetter("hint"))


def warn_of_lost_rows(notes: Iterable[core.Note]) -> None:
    """Give the caller an `MlrWarning` for each note on rows that were left out or not predicted."""
    for note in notes:
        if note.code in _LOST_ROWS:
            frame, level = inspect.currentframe(), 1
            while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "mlrlang":
                frame, level = frame.f_back, level + 1
            warnings.warn(note.message, MlrWarning, stacklevel=level)


def as_frame(grid: core.Grid) -> pd.DataFrame:
    """Copy a grid into a DataFrame. It is a copy because a model may keep the arrays."""
    import pandas as pd

    frames = [pd.DataFrame(dict(cells), copy=True) for cells in grid.blocks()]
    return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)


class _Tables(Mapping[str, "pd.DataFrame"]):
    """`_Tables` makes each table a DataFrame when it is first asked for."""

    def __init__(self, grids: Mapping[str, core.Grid]) -> None:
        self._grids = grids
        self._frames: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._frames:
            self._frames[name] = as_frame(self._grids[name])
        return self._frames[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._grids)

    def __len__(self) -> int:
        return len(self._grids)

    def __repr__(self) -> str:
        return f"<tables: {', '.join(self)}>"


class Result:
    """A `Result` holds `values`, `tables` and `notes`, under the names that `--format json` prints."""

    def __init__(self, result: core.Result) -> None:
        self._result = result
        self.command: str = result.command
        self.line: int | None = result.line
        self.name: str | None = result.name
        self.notes: list[core.Note] = list(result.notes)
        self.tables: Mapping[str, pd.DataFrame] = _Tables(result.tables)

    @cached_property
    def values(self) -> dict[str, Any]:
        """Return its single figures by name, in a new dictionary."""
        return {
            name: list(value) if isinstance(value, list) else value
            for name, value in self._result.values.items()
        }

    @cached_property
    def figure(self) -> Figure | None:
        """Return its plot as a matplotlib figure to restyle and save, or None if it has no plot."""
        if not self._result.plots:
            return None
        from mlrlang.render.figure import plot_figure

        return plot_figure(self._result.plots[0])

    def render(self, format: str = "text", width: int = 100) -> str:
        """Write it as text, markdown, json or html."""
        return render(self._result, format, width=width)

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return self.render("html")

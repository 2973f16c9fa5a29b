"""The whole language, for a program to embed."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from mlrlang import result as core
from mlrlang.api.model import Model
from mlrlang.api.result import Result, warn_of_lost_rows
from mlrlang.api.tables import use_data
from mlrlang.commands.interpreter import call, run
from mlrlang.commands.session import Session


class Interpreter:
    """Runs statements, and keeps their tables and models from one `run` to the next.

    `data` becomes the current table, named `data`. With `files=False` no statement reads or writes a file.
    Threads may share one interpreter: their runs take turns.
    """

    def __init__(self, data: Any = None, files: bool = True) -> None:
        self._session = Session(files=files)
        self._turn = threading.RLock()
        if data is not None:
            self.use(data)

    def use(self, data: Any, name: str = "data") -> None:
        """Makes a frame, or a file that the host names, the current table."""
        scratch = Session()
        warn_of_lost_rows(use_data(scratch, data))
        with self._turn:
            self._session.table = scratch.table
            self._session.loaded += scratch.loaded
            self._session.name("table", name)

    def run(self, script: str, show: Callable[[Result], object] | None = None) -> list[Result]:
        """Each statement's result, which `show` also gets as it is made. The first error raises."""
        results: list[Result] = []

        def made(result: core.Result) -> None:
            results.append(Result(result))
            if show:
                show(results[-1])

        with self._turn:
            run(self._session, script, made)
        warn_of_lost_rows(dict.fromkeys(note for result in results for note in result.notes if not show))
        return results

    @property
    def model(self) -> Model:
        """The current model."""
        with self._turn:
            scratch = Session(self._session.current_table, self._session.model, self._session.files)
            scratch.loaded = self._session.loaded
        return Model(scratch, call(scratch, "summary"))

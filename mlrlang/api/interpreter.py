"""This module lets a program embed the whole language."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from mlrlang import result as core
from mlrlang.analysis.tables.views import data_grid
from mlrlang.api.model import Model
from mlrlang.api.result import Result, as_frame, warn_of_lost_rows
from mlrlang.api.tables import use_data
from mlrlang.commands.interpreter import call, run
from mlrlang.commands.parameters import Argument, from_python
from mlrlang.commands.session import Session
from mlrlang.errors import MlrError
from mlrlang.model import model as fitted

if TYPE_CHECKING:
    import pandas as pd


class Interpreter:
    """An `Interpreter` runs statements, and keeps their tables and models from one `run` to the next.

    `data` becomes the current table, named `data`. With `files=False` no statement reads or writes a file.
    Threads may share one interpreter: their runs take turns.
    """

    def __init__(self, data: Any = None, files: bool = True) -> None:
        self._session = Session(files=files)
        self._turn = threading.RLock()
        if data is not None:
            self.use(data)

    def use(self, data: Any, name: str = "data") -> None:
        """Make a frame, or a file that the host names, the current table."""
        scratch = Session()
        warn_of_lost_rows(use_data(scratch, data))
        with self._turn:
            self._session.table = scratch.table
            self._session.loaded += scratch.loaded
            self._session.name("table", name)

    def run(
        self,
        script: str,
        show: Callable[[Result], object] | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> list[Result]:
        """Run a script and return each statement's result, which `show` also gets as it is made.

        The first error raises. `$name` in the script stands for `parameters[name]`: a number, text or date,
        or a list of them; or a frame or a model, which takes that name. Such a value never becomes more
        script.
        """
        results: list[Result] = []

        def made(result: core.Result) -> None:
            results.append(Result(result))
            if show:
                show(results[-1])

        with self._turn:
            session = self._session
            given = {name: self._argument(name, value) for name, value in (parameters or {}).items()}
            session.parameters = session.parameters.binding(given)
            try:
                run(session, script, made)
            finally:
                session.parameters = session.parameters.without(given)
        if not show:
            warn_of_lost_rows(dict.fromkeys(note for result in results for note in result.notes))
        return results

    def _argument(self, name: str, value: Any) -> Argument | tuple[Argument, ...]:
        """Convert a parameter's value. A frame or a model is given the parameter's name in the session."""
        if (argument := from_python(value)) is not None:
            return argument
        session = self._session
        current = session.current_table, session.current_model
        try:
            if isinstance(value, Model):
                session.model = value._model
            else:
                use_data(session, value)
            session.name("model" if isinstance(value, Model) else "table", name)
        except MlrError as error:
            hint = "a parameter is a number, text, a date, a list of those, a frame or a model"
            raise MlrError("bad-parameter", f"${name} cannot be used: {error.message}", hint) from None
        finally:
            session.current_table, session.current_model = current
        return Argument("name", name)

    def __getitem__(self, name: str) -> Model | pd.DataFrame:
        """Return the model that `as` gave this name, or a copy of the table as a DataFrame."""
        with self._turn:
            if name in self._session.models:
                return self._wrapped(self._session.models[name])
            table = self._session.tables[name]
        table.rows.require_in_memory(f"a DataFrame of {name}")
        blocks = (
            {name: column.cells() for name, column in block.items()} for block in data_grid(table).blocks()
        )
        return as_frame(core.Grid({}, stream=lambda: blocks))

    @property
    def model(self) -> Model:
        """Return the model that the last statements left current."""
        with self._turn:
            return self._wrapped(self._session.model)

    def _wrapped(self, model: fitted.Model) -> Model:
        scratch = Session(self._session.current_table, model, self._session.files)
        scratch.loaded = self._session.loaded
        return Model(scratch, call(scratch, "summary"))

"""This module puts a report's own questions to its model, and recalls those that the user asked."""

from __future__ import annotations

from collections.abc import Sequence

from mlrlang.commands.interpreter import run
from mlrlang.commands.session import Session
from mlrlang.commands.transcript import Entry
from mlrlang.errors import MlrError
from mlrlang.result import Result


class Inquiry:
    """An `Inquiry` runs statements on a session's current model, and leaves the session as it was."""

    def __init__(self, session: Session, entries: Sequence[Entry]) -> None:
        self.model, self.table = session.model, session.current_table
        self.labels = session.column_labels()
        self._session = Session(session.current_table, self.model, files=False)
        final = session.transcript.ancestry(self.model)
        self._asked = [entry.result for entry in entries if entry.of_model and entry.model is final]
        parent = final and final.parent
        self._asked_before = [entry.result for entry in entries if entry.of_model and entry.model is parent]

    def answer(self, statement: str) -> Result | None:
        """Give a statement's result, or None if this model cannot answer it, as when it has no rows."""
        try:
            return run(self._session, statement)[0]
        except MlrError as error:
            if error.code == "internal":
                raise
            return None

    def asked(self, command: str) -> list[Result]:
        """List the results that the user got from a command for this very model."""
        return [result for result in self._asked if result.command == command]

    def latest(self, command: str) -> Result | None:
        """Give the user's last result of a command, with whatever options it had, or else a new one."""
        earlier = self.asked(command)
        return earlier[-1] if earlier else self.answer(command)

    def earlier_test(self) -> Result | None:
        """Find the last test of the model that a bare `update . ~ .` made this one from."""
        if not any(result.statement.replace(" ", "") == "update.~." for result in self.asked("update")):
            return None
        tests = [result for result in self._asked_before if result.command == "validate"]
        return next((result for result in reversed(tests) if result.values["method"] == "test"), None)

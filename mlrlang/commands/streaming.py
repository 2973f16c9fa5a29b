"""This module runs `predict "-"; export predictions "-"` as one filter.

It writes rows while others are still to come.
"""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, BinaryIO, cast

from mlrlang.commands.declaration import CommandCall
from mlrlang.commands.pipes import PIPE
from mlrlang.commands.session import Session
from mlrlang.data.inflow import Inflow
from mlrlang.data.write import write_stream
from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset, Rows
from mlrlang.model.prediction.new_rows import lacking_inputs
from mlrlang.model.prediction.predict import predict_in_turn
from mlrlang.model.prediction.prediction_pass import PredictionRequest
from mlrlang.result import Cells, Note, Result
from mlrlang.wording import counted


def streamed(session: Session, request: PredictionRequest, following: Sequence[CommandCall]) -> Result | None:
    """Score standard input as it comes, if the script and the input allow. If not, it is left to be read."""
    model, pipes = session.model, session.pipes
    if not (pipes.input and Inflow.suits(pipes.input) and _only_exported(following)):
        return None
    if request.strict or any(step.is_lag for step in model.recipe.steps):
        return None
    inflow = Inflow(pipes.input)
    pipes.input = cast(BinaryIO, inflow)
    _, names = inflow.header()
    if inflow.ended or not names or lacking_inputs(model, names):
        return None
    pipes.take_input()
    flow = _Filter(inflow, pipes.take_output(), following[0]["plain"])
    try:
        result = predict_in_turn(model, flow.rows(model.recipe.reading), request, flow.write)
    except MlrError as error:
        error.message = flow.placed(error.message)
        raise
    pipes.passed_on = flow.written
    text = [f"Scored {counted(flow.written, 'row')} as they came."]
    return replace(result, text=text, notes=[*flow.notes(), *result.notes])


def _only_exported(following: Sequence[CommandCall]) -> bool:
    """Say whether all that is left to run is to write the predictions to the pipe."""
    if len(following) != 1:
        return False
    export = following[0]
    return export.command.name == "export" and export.argument == ("predictions", PIPE)


class _Filter:
    """A `_Filter` holds the two ends of the pipe, and the notes on the rows that passed between them."""

    def __init__(self, inflow: Inflow, output: BinaryIO, plain: bool) -> None:
        self.inflow, self.output, self.plain = inflow, output, plain
        self.written, self.has_header = 0, False
        self.first: dict[str, Note] = {}
        self.counts: Counter[str] = Counter()

    def placed(self, message: str) -> str:
        """Add to a message that its lines and rows count from the start of the part now being read."""
        return f"{message} (counting from after row {self.written:,})" if self.written else message

    def rows(self, reading: Mapping[str, Any]) -> Iterator[Rows]:
        for table, notes, _ in self.inflow.tables(reading):
            for note in notes:
                message = self.placed(note.message.removesuffix(".")) + "."
                self.first.setdefault(note.code, replace(note, message=message))
                self.counts[note.code] += 1
            yield Dataset(table).rows

    def write(self, cells: Cells) -> None:
        write_stream(text := io.BytesIO(), [cells], ".csv", self.plain)
        self.output.write(text.getvalue().partition(b"\n")[2] if self.has_header else text.getvalue())
        self.output.flush()
        self.written, self.has_header = self.written + len(cells["row"]), True

    def notes(self) -> Iterator[Note]:
        """Yield only the first note of each kind, so that an endless input does not pile them up."""
        for code, note in self.first.items():
            again = self.counts[code] - 1
            more = f" The like was found in {counted(again, 'later part')} of the input." if again else ""
            yield replace(note, message=note.message + more)

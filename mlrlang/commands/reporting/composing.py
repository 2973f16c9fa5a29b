"""This module puts a whole report together from a session."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from mlrlang.commands.reporting.chapters import behind, chapters, outer_notes, reportable
from mlrlang.commands.reporting.inquiry import Inquiry
from mlrlang.commands.reporting.opening import FORECAST_ROWS, opening, subject_of
from mlrlang.commands.session import Session
from mlrlang.commands.transcript import Ancestry, Entry
from mlrlang.errors import MlrError
from mlrlang.render.labels import Labels
from mlrlang.render.layout import Report
from mlrlang.result import Result
from mlrlang.wording import counted

_CLOSING_PLOTS = ("effects", "residuals", "qq", "influence")
_FIRST_PREDICTIONS = 10


class Composed(NamedTuple):
    """A `Composed` is a report, with what to tell its author about it."""

    report: Report
    statements: int
    left_out: str
    """This is a sentence on the false starts, or empty if there were none."""


def composed(session: Session, title: str | None, *, plots: bool, steps: bool, everything: bool) -> Composed:
    """Put the first page before the steps and the closing plots. The flags are the options of `report`."""
    model, entries = session.current_model, reportable(session.transcript.entries)
    if not entries and model is None:
        raise MlrError("nothing-to-report", "nothing has been run yet", "load a table and fit a model first")
    final, labels, notes = session.transcript.ancestry(model), session.column_labels(), outer_notes(entries)
    rest = [entry for entry in entries if entry not in notes]
    kept = behind(rest, final) if final and not everything else rest
    false_starts = len(_models(rest) - _models(kept))
    left_out = f"It leaves out {counted(false_starts, 'other model')}." if false_starts else ""

    shown = [replace(entry, result=_for_the_page(entry.result, labels)) for entry in (kept if steps else ())]
    first_page, later = [entry.result for entry in notes], chapters(shown, final)
    if model:
        inquiry = Inquiry(session, entries)
        title = title or f"A model of {subject_of(model, Labels(labels))}"
        first_page += opening(inquiry, plots)
        if plots and steps and (closing := _closing_plots(inquiry)):
            later.append(("Plots of the final model", closing))
    report = Report(
        title or "A look at the data", first_page, later, f"Made with mlrlang. {left_out}".strip()
    )
    return Composed(report, len(shown), left_out)


def _for_the_page(result: Result, labels: Mapping[str, str]) -> Result:
    """Give a result the labels that came after its statement, and keep its predictions short."""
    tables = dict(result.tables)
    if len(tables.get("predictions", ())) > FORECAST_ROWS:
        tables["predictions"] = replace(tables["predictions"], most_rows=_FIRST_PREDICTIONS)
    return replace(result, tables=tables, column_labels={**result.column_labels, **labels})


def _models(entries: list[Entry]) -> set[Ancestry | None]:
    return {entry.model for entry in entries if entry.of_model}


def _closing_plots(inquiry: Inquiry) -> list[Result]:
    """Draw the closing plots that the model allows and the user has not already drawn."""
    drawn = {result.values["kind"] for result in inquiry.asked("plot")}
    answers = filter(None, (inquiry.answer(f"plot {kind}") for kind in _CLOSING_PLOTS if kind not in drawn))
    return [replace(each, statement="", plots=[replace(each.plots[0], compact=True)]) for each in answers]

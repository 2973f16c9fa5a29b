"""This module chooses which of a session's results a report holds, and under what headings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from mlrlang.commands.builtin.plot import OF_MODEL
from mlrlang.commands.declaration import commands
from mlrlang.commands.transcript import Ancestry, Entry
from mlrlang.result import Result

Chapter = tuple[str, list[Result]]

_LONGEST_HEADING = 70
_HOUSEKEEPING = ("use", "show", "label")


def reportable(entries: Sequence[Entry]) -> list[Entry]:
    """Leave out the statements that say nothing of the analysis, such as `help` and `export`."""
    kept = []
    for entry in entries:
        command = entry.result.command
        if command == "plot":
            kept.append(replace(entry, of_model=entry.result.values["kind"] in OF_MODEL))
        elif commands()[command].is_analysis or command == "note":
            kept.append(entry)
    return kept


def outer_notes(entries: Sequence[Entry]) -> list[Entry]:
    """Find the notes before the first other statement and after the last, which are for the first page."""

    def is_note(entry: Entry) -> bool:
        return entry.result.command == "note"

    first = list(takewhile(is_note, entries))
    return [*first, *list(takewhile(is_note, reversed(entries[len(first) :])))[::-1]]


def behind(entries: Sequence[Entry], final: Ancestry) -> list[Entry]:
    """Leave out false starts: models that did not lead to the final one, and tables that it never met.

    Of a question asked twice with nothing changed between, only the later answer stays.
    """
    line = set(final.line())
    kept = [
        entry
        for entry in entries
        if entry.result.command not in _HOUSEKEEPING and (entry.model in line or not entry.of_model)
    ]
    abandoned = _abandoned_tables(entries, line)
    kept = [entry for entry in kept if entry not in abandoned]
    asked: set[tuple[str, Ancestry | None]] = set()
    last = []
    for entry in reversed(kept):
        command = commands()[entry.result.command]
        question = (entry.result.statement, entry.model if entry.of_model else None)
        if command.makes == "table":
            asked.clear()
        elif question in asked and entry.result.statement and not command.makes and command.name != "note":
            continue
        if command.name != "summary":
            last.append(entry)
        asked.add(question)
    return last[::-1]


def _abandoned_tables(entries: Sequence[Entry], line: set[Ancestry]) -> set[Entry]:
    """Find the work on each table that a `load` replaced before it was named or gave one of these models."""
    abandoned: set[Entry] = set()
    work: list[Entry] = []
    for entry in entries:
        if entry.result.command == "load":
            if not any(
                each.name or (each.of_model and each.model in line) or each.result.command == "use"
                for each in work
            ):
                abandoned.update(each for each in work if each.result.command != "note")
            work = []
        work.append(entry)
    return abandoned


def chapters(entries: Sequence[Entry], final: Ancestry | None) -> list[Chapter]:
    """Make a chapter for each model, with its checks and predictions, and for earlier work on a table."""
    made: list[Chapter] = []
    for entry in entries:
        result = entry.result
        found = commands()[result.command]
        if found.makes == "model" and "formula" in result.values:
            made.append(("The final model" if entry.model is final else f"Model: {_subject(result)}", []))
        elif result.command == "compare" and not (made and made[-1][0] == "Comparisons"):
            made.append(("Comparisons", []))
        elif not made:
            made.append(("The data" if found.group in ("Data", "Exploring") else "Results", []))
        elif found.makes == "table" and made[-1][0] not in ("The data", "More work on the data"):
            made.append(("More work on the data", []))
        if result.command == "plot":
            result = replace(result, text=())
        made[-1][1].append(replace(result, statement="") if result.command == "note" else result)
    return made


def _subject(result: Result) -> str:
    """Name a model by its formula if that is short, else by how it came about."""
    formula = str(result.values["formula"])
    if len(formula) <= _LONGEST_HEADING:
        return formula
    if result.command == "select" and result.title:
        return result.title
    return formula[:_LONGEST_HEADING].rsplit(" + ", 1)[0] + " + …"

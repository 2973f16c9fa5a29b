"""From opened sources to a table: survey them, settle what holds for all columns, then decide each one."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mlrlang.data import remarks
from mlrlang.data.blocks import BlockTable
from mlrlang.data.cells import conventions
from mlrlang.data.cells.decide import Case, Earlier, Verdict, decide
from mlrlang.data.cells.levels import MANY
from mlrlang.data.cells.plan import Plan
from mlrlang.data.cells.raw import Rules, Words
from mlrlang.data.column import Column, Field
from mlrlang.data.options import Options, Reading
from mlrlang.data.passes import Engine
from mlrlang.data.source import ROW_LABEL, Source
from mlrlang.data.survey import Survey, all_words
from mlrlang.data.table import MemoryTable, Table
from mlrlang.errors import MlrError
from mlrlang.result import Note, listed

_SURELY_FITS = 256 << 20
_LEAST_WORD_BYTES = 2 << 20


class Assembled(NamedTuple):
    table: Table
    notes: list[Note]
    found: list[str]
    """Phrases for the line that says what was found."""


def assemble(sources: Sequence[Source], options: Options, like: Reading | None = None) -> Assembled:
    like = like or Reading()
    places, faults = _columns(sources)
    names = list(places[0])
    earlier, engine = like.earlier(names), Engine(options.engine == "dask", options.scheduler)
    word_bytes = _word_bytes(sources, options, len(names))

    def surveyed(rules: Rules) -> Survey:
        survey = Survey(sources, places, engine, word_bytes)
        as_text = {name for name, before in earlier.items() if before.kind in ("factor", "mixed")}
        survey.run(rules, as_text, options.bad_rows == "skip")
        return survey

    survey, rules, mark = _with_mark(surveyed, sources, options, like)
    european = rules.mark == "," or sources[0].separator == ";"
    order = conventions.Choice(options.dates)
    if not options.dates:
        order = conventions.date_order(survey.evidence, survey.n_rows, like.dates, european)

    cases = {}
    for name, evidence in survey.evidence.items():
        own = options.dates or (
            "ymd" if order.value == "ymd" else conventions.own_order(evidence) or order.value
        )
        case = Case(name, evidence, survey.n_rows, rules, own or "dmy", earlier.get(name))
        if case.filled or any(
            source.names[where[name]] for source, where in zip(sources, places, strict=True)
        ):
            cases[name] = case
    verdicts = _verdicts(survey, cases)
    fields = {name: _field(name, verdict, faults) for name, verdict in verdicts.items()}
    plans = {name: verdict.plan for name, verdict in verdicts.items()}

    kinds = {
        n: Earlier(plan.kind, plan.kind == "factor" and "NA" not in plan.gaps) for n, plan in plans.items()
    }
    reading = Reading(vars(options), mark.value, order.value, kinds).record()
    files = tuple(source.path for source in sources if source.path)
    table: Table
    if survey.holds:
        table = MemoryTable(_held_columns(survey, plans), fields, survey.n_rows, reading, files)
    else:
        table = BlockTable(survey.stretches, engine, plans, fields, reading, files)

    notes = [*dict.fromkeys(note for source in sources for note in source.notes)][:3]
    notes += remarks.row_notes(survey.oddities)
    if options.missing is None:
        gaps = {name: case.evidence.of("gap") for name, case in cases.items() if plans[name].kind != "factor"}
        notes += filter(None, [remarks.gap_note(gaps)])
    notes += filter(None, [mark.note, order.note, *(verdict.note for verdict in verdicts.values())])
    found = [*dict.fromkeys(phrase for source in sources for phrase in source.found)][:4]
    found += ["decimal commas"] * (mark.value == ",") + ["row labels"] * (ROW_LABEL in fields)
    if order.value and any(plan.kind == "date" for plan in plans.values()):
        found.append(f"dates {conventions.ORDER_NAMES[order.value]}")
    return Assembled(table, notes, [*found, *remarks.row_phrases(survey.oddities)])


def named_apart(given: Sequence[str]) -> tuple[list[str], dict[str, MlrError]]:
    """Distinct names, and the fault of using each name that several columns had."""
    taken, faults = set(given), {}
    if len(taken) == len(given) and "" not in taken:
        return list(given), {}
    names, uses = [], dict[str, int]()
    for place, name in enumerate(given):
        uses[name] = uses.get(name, 0) + 1
        new = f"V{place + 1}" if not name else name if uses[name] == 1 else f"{name}.{uses[name]}"
        while new != name and new in taken:
            new += "_"
        taken.add(new)
        names.append(new)
        if name and uses[name] == 2:
            message = f"columns {given.index(name) + 1} and {place + 1} are both named {name}"
            faults[name] = MlrError(
                "duplicate-column", message, f"rename one in the data; the later one is {new} here"
            )
    return names, faults


def _columns(sources: Sequence[Source]) -> tuple[list[dict[str, int]], dict[str, MlrError]]:
    """Where each source has each column, and the faults that names and types alone show."""
    places: list[dict[str, int]] = []
    faults: dict[str, MlrError] = {}
    for source in sources:
        given = [unicodedata.normalize("NFC", name) if source.path else name for name in source.names]
        names, shared = named_apart(given)
        faults |= shared
        for place, sort in source.unreadable.items():
            message = f"{names[place]} holds {sort}, which a model cannot use"
            faults[names[place]] = MlrError("wrong-type", message, "leave that column out")
        places.append({name: place for place, name in enumerate(names)})
        if differing := sorted(places[0].keys() ^ places[-1].keys()):
            files = " and ".join(s.path.name for s in (sources[0], source) if s.path)
            message = f"{files} have different columns: only one of them has {listed(differing)}"
            raise MlrError("different-columns", message, "narrow the pattern to files of one table")
    return places, faults


def _word_bytes(sources: Sequence[Source], options: Options, n_columns: int) -> int | None:
    """The memory for each column's words while a table is surveyed in blocks. None if it all fits."""
    size, memory = 8 * n_columns * sum(source.n_rows for source in sources), options.memory
    if options.engine != "dask" and (size <= (memory or _SURELY_FITS) or not any(s.streams for s in sources)):
        return None
    if not memory:
        import psutil

        memory = psutil.virtual_memory().total // 2
    if options.engine != "dask" and size <= memory:
        return None
    return max(_LEAST_WORD_BYTES, memory // (8 * max(n_columns, 1)))


def _with_mark(
    surveyed: Callable[[Rules], Survey], sources: Sequence[Source], options: Options, like: Reading
) -> tuple[Survey, Rules, conventions.Choice]:
    """Survey with the likeliest decimal mark, and once more if the whole table says otherwise."""
    semicolons = sources[0].separator == ";"
    usual = like.decimal or ("," if semicolons else ".")
    tried = options.decimal or sources[0].likely_mark or usual
    rules = Rules(tried, options.missing, guarded=any(source.separator for source in sources))
    survey = surveyed(rules)
    if options.decimal or not conventions.depends_on_mark(survey.evidence):
        return survey, rules, conventions.Choice(options.decimal)
    shown = conventions.shown_mark(survey.evidence, survey.n_rows, tried)
    if (shown or usual) != tried:
        del survey
        rules = replace(rules, mark=shown or usual)
        survey = surveyed(rules)
    if shown or like.decimal:
        return survey, rules, conventions.Choice(rules.mark)
    note = conventions.assumed_mark(survey.evidence, survey.n_rows, usual, point_is_usual=not semicolons)
    return survey, rules, conventions.Choice(usual if note or usual == "." else None, note)


def _verdicts(survey: Survey, cases: Mapping[str, Case]) -> dict[str, Verdict]:
    def must_be_reread(name: str, case: Case) -> bool:
        as_they_came = case.kind == "number" or (
            case.evidence.of("typed").keys() == {case.kind} and not case.evidence.counts["number"]
        )
        return bool(survey.wordless[name]) and (case.needs_words or (survey.holds and not as_they_came))

    if names := [name for name, case in cases.items() if must_be_reread(name, case)]:
        survey.fetch_words(names)
    verdicts = {}
    for name, case in cases.items():
        vocabulary = survey.vocabularies[name]
        words = (
            vocabulary.words if survey.holds else partial(all_words, survey.stretches, survey.engine, name)
        )
        verdicts[name] = decide(case, vocabulary if case.needs_words else None, words)
    return verdicts


def _field(name: str, verdict: Verdict, faults: Mapping[str, MlrError]) -> Field:
    field = verdict.field
    if name in faults:
        return Field("factor" if field.kind == "mixed" else field.kind, field.missing, fault=faults[name])
    return replace(field, identifier=True) if name == ROW_LABEL else field


def _held_columns(survey: Survey, plans: Mapping[str, Plan]) -> Mapping[str, Column]:
    values = survey.values()
    columns = _Columns()
    for name, plan in plans.items():
        parts = survey.words[name]
        make = partial(
            _filled_in, plan, parts, np.empty(survey.n_rows, np.int32) if plan.coded else values[name]
        )
        columns.entries[name] = make if sum(len(part.words) for part in parts.values()) > MANY else make()
    return columns


def _filled_in(plan: Plan, parts: Mapping[int, Words], values: np.ndarray) -> Column:
    """The column, once the parts that were held as words are written into `values`."""
    if parts:
        meanings, start = plan.of_words(pa.concat_arrays([part.words for part in parts.values()])), 0
        for row, part in parts.items():
            own = np.append(meanings[start : start + len(part.words)], meanings[-1])
            values[row : row + len(part.codes)] = own.take(part.codes)
            start += len(part.words)
    return replace(plan.empty(), values=values)


class _Columns(Mapping[str, Column]):
    """A column of very many words is not sorted and coded unless it is used."""

    def __init__(self) -> None:
        self.entries: dict[str, Column | Callable[[], Column]] = {}

    def __getitem__(self, name: str) -> Column:
        entry = self.entries[name]
        if not isinstance(entry, Column):
            entry = self.entries[name] = entry()
        return entry

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

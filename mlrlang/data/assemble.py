"""This module makes a table from opened sources.

It reads them once, settles the conventions that hold for all the columns, and then decides the type of each.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from mlrlang.data import remarks
from mlrlang.data.blocks import BlockTable
from mlrlang.data.cells import conventions
from mlrlang.data.cells.conventions import Convention
from mlrlang.data.cells.decide import decide_column
from mlrlang.data.cells.profile import ColumnProfile, Decision
from mlrlang.data.cells.raw import CellOptions
from mlrlang.data.column import ROW_LABEL, Field
from mlrlang.data.first_pass import FirstPass, all_strings
from mlrlang.data.held import held_columns
from mlrlang.data.labels import joined_labels, with_value_labels
from mlrlang.data.memory import memory_limit
from mlrlang.data.names import column_places
from mlrlang.data.options import LoadOptions, Reading
from mlrlang.data.passes import Engine
from mlrlang.data.source import TableSource
from mlrlang.data.table import MemoryTable, Table
from mlrlang.errors import MlrError
from mlrlang.result import Note

_SURELY_FITS = 16 << 20
"""A table of up to this size is held without asking how much memory there is."""
_LEAST_STRING_BYTES = 2 << 20
"""However small `memory=` is, a column keeps so much of its distinct text, so that its type is the same."""
_MOST_REMARKS = 4
"""At most so many notes and phrases are about single files, since a pattern may match thousands."""


class Assembled(NamedTuple):
    """`Assembled` holds a table, with the notes from reading it."""

    table: Table
    notes: list[Note]
    found: list[str]
    """These phrases go in the line that says what was found."""


def assemble(sources: Sequence[TableSource], options: LoadOptions, like: Reading | None = None) -> Assembled:
    """Read the sources as one table. Columns that `like` knows keep the types that they had there."""
    like = like or Reading()
    places, faults = column_places(sources)
    files = list(zip(sources, places, strict=True))
    known = like.known_types(places[0])
    value_labels = {
        name: joined_labels(name, by_file)
        for name in places[0]
        if (by_file := [s.value_labels[at[name]] for s, at in files if at[name] in s.value_labels])
    }
    labelled_kinds = {name: known.pop(name).kind for name in value_labels if name in known}
    string_bytes = None if value_labels else _string_bytes(sources, options, len(places[0]))
    engine = Engine(options.engine == "dask" and string_bytes is not None, options.scheduler)

    def read_with(cell_options: CellOptions) -> FirstPass:
        first_pass = FirstPass(sources, places, engine, string_bytes)
        text = {name for name, before in known.items() if before.kind in ("factor", "mixed")}
        first_pass.run(cell_options, text, options.bad_rows == "skip")
        return first_pass

    first_pass, cell_options, mark = _read_with_right_mark(read_with, sources, options, like)
    order = Convention(options.dates)
    if not options.dates:
        european = cell_options.decimal_mark == "," or sources[0].separator == ";"
        order = conventions.date_order(first_pass.counts, like.dates, european)
    profiles = {
        name: ColumnProfile(
            name,
            counts,
            cell_options,
            options.dates or conventions.order_for(counts, order.value),
            known.get(name),
            merge_spellings=options.spellings != "keep",
            mark_is_given=options.decimal is not None,
        )
        for name, counts in first_pass.counts.items()
        if counts.filled or any(source.names[at[name]] for source, at in files)  # It has values or a name.
    }
    decisions = _decide_columns(first_pass, profiles)
    fields = {name: _field(name, column.field, files, faults) for name, column in decisions.items()}
    parsers = {name: column.parser for name, column in decisions.items()}
    types = {name: column.known for name, column in decisions.items()}
    if first_pass.holds:
        columns = held_columns(first_pass, parsers)
        for name, labels in value_labels.items():
            if fields[name].kind == "number" and name not in faults:
                columns.entries[name], fields[name] = with_value_labels(
                    name, columns[name], fields[name], labels, labelled_kinds.get(name)
                )
                types[name] = replace(types[name], kind=fields[name].kind)
    if sources[0].encoding != "utf-8":  # A small new file would say too little to detect it again.
        options = replace(options, encoding=options.encoding or sources[0].encoding)
    reading = Reading(vars(options), mark.value, order.value, types, like.version).record()
    if first_pass.holds:
        table: Table = MemoryTable(columns, fields, first_pass.n_rows, reading)
    else:
        table = BlockTable(first_pass.pieces, engine, parsers, fields, reading)

    notes = [*dict.fromkeys(note for source in sources for note in source.notes)][:_MOST_REMARKS]
    notes += remarks.row_notes(first_pass.irregular)
    notes += remarks.missing_notes(first_pass.counts, fields, options.missing)
    notes += filter(None, [mark.note, order.note, *(column.note for column in decisions.values())])
    found = [*_found(sources, fields, mark, order), *remarks.row_phrases(first_pass.irregular)]
    return Assembled(table, notes, found)


def _found(
    sources: Sequence[TableSource], fields: Mapping[str, Field], mark: Convention, order: Convention
) -> list[str]:
    """Return phrases for what was found in the files, such as "semicolons" and "decimal commas"."""
    found = [*dict.fromkeys(phrase for source in sources for phrase in source.found)][:_MOST_REMARKS]
    if mark.value == ",":
        found.append("decimal commas")
    if ROW_LABEL in fields:
        found.append("row labels")
    if order.value and any(field.kind == "date" for field in fields.values()):
        found.append(f"dates {conventions.ORDER_NAMES[order.value]}")
    return found


def _string_bytes(sources: Sequence[TableSource], options: LoadOptions, n_columns: int) -> int | None:
    """Return the memory for each column's strings if the table is read in blocks, and None if it is held."""
    size = 8 * n_columns * sum(source.n_rows for source in sources)
    streams = any(source.streams for source in sources)
    on_dask = options.engine == "dask" and (streams or not options.transient)
    if not on_dask and (not streams or size <= (options.memory or _SURELY_FITS)):
        return None
    memory = options.memory or memory_limit() // 2
    if not on_dask and size <= memory:
        return None
    return max(_LEAST_STRING_BYTES, memory // (8 * max(n_columns, 1)))


def _read_with_right_mark(
    read_with: Callable[[CellOptions], FirstPass],
    sources: Sequence[TableSource],
    options: LoadOptions,
    like: Reading,
) -> tuple[FirstPass, CellOptions, Convention]:
    """Read with the likeliest decimal mark, and once more if the whole table says otherwise."""
    separator = sources[0].separator
    usual = like.decimal or ("," if separator == ";" else ".")
    tried = options.decimal or sources[0].likely_mark or usual
    cell_options = CellOptions(tried, options.missing, any(s.separator for s in sources), options.legacy)
    first_pass = read_with(cell_options)
    if options.decimal or not conventions.depends_on_mark(first_pass.counts):
        return first_pass, cell_options, Convention(options.decimal)
    shown = conventions.shown_mark(first_pass.counts, tried)
    if (shown or usual) != tried:
        del first_pass
        cell_options = replace(cell_options, decimal_mark=shown or usual)
        first_pass = read_with(cell_options)
    if shown == "," and like.decimal != "," and (separator == "," or not sources[0].path):
        return first_pass, cell_options, Convention(shown, conventions.comma_lists_note(first_pass.counts))
    if shown or like.decimal:
        return first_pass, cell_options, Convention(cell_options.decimal_mark)
    note = conventions.assumed_mark_note(first_pass.counts, usual, point_is_usual=separator != ";")
    return first_pass, cell_options, Convention(usual if note or usual == "." else None, note)


def _decide_columns(first_pass: FirstPass, profiles: Mapping[str, ColumnProfile]) -> dict[str, Decision]:
    """Decide every column, after reading again those that were parsed at once but need their text."""

    def lacks_strings(profile: ColumnProfile) -> bool:
        counts = profile.counts
        parsed_rightly = profile.kind == "number" or (
            counts.typed_as == {profile.kind} and not counts.numbers
        )
        needed = profile.needs_strings or (first_pass.holds and not parsed_rightly)
        return needed and profile.name in first_pass.parsed

    if names := [name for name, profile in profiles.items() if lacks_strings(profile)]:
        first_pass.read_as_text(names)
    decisions = {}
    for name, profile in profiles.items():
        distinct = first_pass.distinct[name]
        later = partial(all_strings, first_pass.pieces, first_pass.engine, name)
        decisions[name] = decide_column(profile, distinct, distinct.strings if first_pass.holds else later)
    return decisions


def _field(
    name: str,
    field: Field,
    files: Sequence[tuple[TableSource, Mapping[str, int]]],
    faults: Mapping[str, MlrError],
) -> Field:
    """Add what the sources say of a column to what its cells showed."""
    if name in faults:
        # It is not left mixed, since as.numeric would then get round the fault.
        return Field("factor" if field.kind == "mixed" else field.kind, field.missing, fault=faults[name])
    source, places = files[0]
    identifier = field.identifier or name == ROW_LABEL or name in source.index
    return replace(field, identifier=identifier, label=source.labels.get(places[name]))

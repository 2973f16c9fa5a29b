"""This module decides a column's type from its profile, with the note that goes with the decision."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells import doubtful, mixed, notation
from mlrlang.data.cells.counts import AMBIGUOUS_YEAR_LAST
from mlrlang.data.cells.dates import SERIAL_1970, first_year_for
from mlrlang.data.cells.levels import MANY_LEVELS, DistinctStrings
from mlrlang.data.cells.parser import ColumnParser
from mlrlang.data.cells.profile import ColumnProfile, Decision, KnownType
from mlrlang.data.cells.spellings import merged_spellings, similar_levels
from mlrlang.data.column import Field
from mlrlang.result import Note
from mlrlang.wording import listed, quote_name

_FEWEST_KEYS = 20
"""So many cells that all differ are keys, whose letter case may matter."""
_LATEST_LIKELY_YEAR = 2030
"""Two-digit years from 2000 up to here are what anyone would expect, and get no note."""
_DATE_NAME = r"(?i)^day$|(^|[\W_])(date|datum|fecha|tarih)($|[\W_])|(?-i:[a-z]Date$)"
_LAST_LIKELY_SERIAL = 55_000
"""A spreadsheet stores a day in 2050 as this number."""


def decide_column(
    profile: ColumnProfile, distinct: DistinctStrings, all_strings: Callable[[], pa.Array]
) -> Decision:
    """Decide how to read a column.

    `distinct` has seen every block if the profile needs strings. `all_strings` gathers them without a limit.
    """
    counts, kind = profile.counts, profile.kind
    unbounded = distinct.overflowed or not profile.needs_strings
    parser = ColumnParser(
        kind,
        profile.options,
        markers=frozenset(counts.markers),
        unbounded=unbounded,
        find_strings=all_strings if unbounded else distinct.strings,
    )
    if "categories" in counts.origins:
        parser.level_order = "given"
    elif "numeric categories" in counts.origins:
        parser.level_order = "numeric"
    if kind == "factor":
        return _as_factor(profile, parser, distinct)
    mostly_dates = counts.most_dates > counts.numbers + counts.other_mark
    was_date = profile.known is not None and profile.known.kind == "date"
    note, first_year = None, None
    if kind == "date" or (kind == "mixed" and (mostly_dates or was_date)):
        first_year, note = _century(profile)
        note = _year_last_note(profile) or note
        parser = replace(parser, date_order=profile.date_order, first_year=first_year or parser.first_year)
    if kind == "mixed":
        return mixed.with_stray_cells(profile, parser)
    field = Field(kind, counts.n_cells - counts.filled, epsilon=counts.epsilon)
    if kind == "number" and not profile.known:
        note = _serial_dates_note(profile)
    decision = Decision(parser, field, KnownType(kind, first_year=first_year), note)
    if profile.needs_strings:  # These are numbers, but something in how they are written raises a doubt.
        strings = parser.levels_among(distinct.strings())
        if note := doubtful.codes_note(profile, strings):
            return _as_factor(profile, parser, distinct, note)
        return doubtful.revised(profile, decision, strings)
    if kind == "number" and counts.traits.zero_padded and not counts.traits.not_whole:
        parser.digits = max(counts.traits.widths)
    return decision


def _serial_dates_note(profile: ColumnProfile) -> Note | None:
    """Tell of a column that is named for dates, and holds the numbers that a spreadsheet keeps them as."""
    extremes, name = profile.counts.extremes, quote_name(profile.name)
    in_range = SERIAL_1970 <= extremes.low <= extremes.high < _LAST_LIKELY_SERIAL
    if not (in_range and re.search(_DATE_NAME, profile.name)):
        return None
    message = f"{profile.name} was read as numbers, but {extremes.low:.0f} may be a spreadsheet's date."
    return Note("assumed", message, f"if so: let {name} = as.Date({name} - {SERIAL_1970})")


def _year_last_note(profile: ColumnProfile) -> Note | None:
    """Tell of dates such as 01/02/2024 under dates=ymd, which does not say whether day or month is first."""
    example = profile.counts.examples.get(AMBIGUOUS_YEAR_LAST)
    if profile.date_order != "ymd" or not example:
        return None
    message = (
        f'In {profile.name}, dates such as "{example.text}" end in their year, '
        "so dates=ymd does not fit them, and they were read day first."
    )
    return Note("assumed", message, "to settle their order, load with dates=dmy or dates=mdy")


def _century(profile: ColumnProfile) -> tuple[int | None, Note | None]:
    """Choose the hundred years in which years of two digits lie, and say so."""
    if profile.known and profile.known.first_year:
        return profile.known.first_year, None
    if not (short := profile.counts.dates_in(profile.date_order).short_years):
        return None, None
    first = first_year_for(short)
    years = sorted(first + (year - first) % 100 for year in short)
    if years[0] >= 2000 and years[-1] < _LATEST_LIKELY_YEAR:
        return first, None
    span = f"{years[0]} to {years[-1]}" if len(years) > 1 else years[0]
    message = f"In {profile.name}, years of two digits were read as {span}."
    return first, Note("assumed", message, "if that is wrong, save the file with years of four digits")


def _as_factor(
    profile: ColumnProfile, parser: ColumnParser, distinct: DistinctStrings, note: Note | None = None
) -> Decision:
    """Decide that a column is a factor, unless its levels turn out to be measurements."""
    counts = profile.counts
    parser = replace(parser, kind="factor", markers=_markers_among_text(profile, parser, distinct.strings()))
    levels = parser.levels_among(distinct.strings())
    is_settled = counts.is_declared_text or profile.known or note
    if not is_settled and (measurements := mixed.as_measurements(profile, parser, levels)):
        return measurements
    missing = counts.nulls + sum(n for text, n in counts.markers.items() if text in parser.markers)
    categorical = parser.level_order != "sorted"
    if distinct.overflowed:  # Not all the strings were kept, so go by whether any was seen twice.
        all_differ = not (counts.has_repeats or distinct.has_repeats)
    else:
        all_differ = 1 < len(levels) == counts.n_cells - missing and not categorical
    are_keys = all_differ and len(levels) >= _FEWEST_KEYS
    if not (note or profile.known or are_keys or distinct.overflowed) and len(levels) <= MANY_LEVELS:
        note = _merge_spellings(profile, parser, distinct, levels)
    field = Field("factor", missing, identifier=all_differ and not parser.merged)
    return Decision(parser, field, KnownType("factor", bool(arrow.is_in(levels, ["NA"]).any())), note)


def _markers_among_text(profile: ColumnProfile, parser: ColumnParser, strings: pa.Array) -> frozenset[str]:
    """Return the strings that are missing in a factor. Among codes such as EU and AS, NA is one too."""
    if profile.options.missing is not None:
        return frozenset(profile.options.missing)
    if profile.counts.is_declared_text:
        return frozenset([""])
    if profile.known:
        na_is_level = profile.known.na_is_level
    elif "NA" in profile.counts.markers and len(strings) < MANY_LEVELS:
        others = replace(parser, markers=notation.MISSING_TEXT).levels_among(strings)
        na_is_level = len(others) > 0 and bool(arrow.matches(others, "^[A-Z]{2}$").all())
    else:
        na_is_level = False
    return notation.MISSING_TEXT - {"NA"} if na_is_level else notation.MISSING_TEXT


def _merge_spellings(
    profile: ColumnProfile, parser: ColumnParser, distinct: DistinctStrings, levels: pa.Array
) -> Note | None:
    """Set the spellings that the parser merges, and tell of those or of the ones that stay apart."""
    if not (groups := similar_levels(levels)):
        return None
    name = profile.name
    if profile.merge_spellings and parser.level_order == "sorted":
        strings, totals = distinct.with_counts()
        uses = Counter[str]()
        for level, total in zip(parser.labels(strings).to_pylist(), totals.tolist(), strict=True):
            uses[level] += total
        parser.merged = merged_spellings(groups, uses)
    if parser.merged:
        changes = listed((f'"{rare}" as "{usual}"' for rare, usual in sorted(parser.merged.items())), 4)
        hint = "to keep them apart, load with spellings=keep"
        return Note("merged-levels", f"In {name}, spellings of one word were merged: {changes}.", hint)
    quoted = listed(f'"{level}"' for level in groups[0])
    if len({level.lower() for level in groups[0]}) > 1:
        message = f"In {name}, {quoted} are spelled almost alike, and are separate levels."
        return Note("similar-levels", message, "if they are one, correct the file")
    message = f"In {name}, {quoted} differ only in letter case, and are separate levels."
    return Note(
        "similar-levels", message, f"to join them: let {quote_name(name)} = lower({quote_name(name)})"
    )

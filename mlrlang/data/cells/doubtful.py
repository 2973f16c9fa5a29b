"""This module looks again at numbers whose text shows that they are codes, or were written in two ways."""

from __future__ import annotations

import re
from dataclasses import replace
from decimal import Decimal
from math import isfinite

import numpy as np
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells.conventions import MARK_NAMES
from mlrlang.data.cells.mixed import as_mixed, mixed_error
from mlrlang.data.cells.notation import PERCENT, other_mark
from mlrlang.data.cells.numbers import parse_numbers
from mlrlang.data.cells.parser import Measure
from mlrlang.data.cells.profile import EXACT_DIGITS, ColumnProfile, Decision
from mlrlang.data.cells.traits import DECIMAL_CODE
from mlrlang.errors import MlrError
from mlrlang.result import Note
from mlrlang.wording import quote_name

_SAMPLE_CODES = 200
"""So many long codes are tested for digits that a double would lose."""
_FEW_CODES = 20
"""Among more numbers, 9.5 beside 9.50 is only uneven typing. But a long list of codes reaches x.10."""


def codes_note(profile: ColumnProfile, strings: pa.Array) -> Note | None:
    """Say why a column of digits has to stay text, if it has to."""
    if profile.known or not _are_whole_codes(profile, strings):
        return None
    hint = f"for numbers, use as.numeric({quote_name(profile.name)})"
    if twins := _equal_as_numbers(strings):
        return Note("codes", f"{profile.name} stays text, since {twins} would be one number.", hint)
    if len(profile.counts.traits.widths) == 1:  # Codes have one width, where large amounts have several.
        for code in strings[:_SAMPLE_CODES].to_pylist():
            if _would_lose_digits(code):
                message = f'{profile.name} stays text, since a number would lose digits of "{code}".'
                return Note("codes", message, hint)
    return None


def _would_lose_digits(code: str) -> bool:
    """Say whether a double cannot hold a whole number, other than a round one such as 1 and 25 zeros."""
    number = float(code)
    return isfinite(number) and int(number) != Decimal(code) and number != float(f"{number:.{EXACT_DIGITS}g}")


def revised(profile: ColumnProfile, decision: Decision, strings: pa.Array) -> Decision:
    """Revise the decision that a column is numbers, given its distinct strings."""
    mark = profile.options.decimal_mark
    if profile.may_mix_scales and (mixed := _mixed_scales(profile, decision, strings, mark)):
        return mixed
    if profile.may_mix_marks:
        return _mixed_marks(profile, decision, strings, mark)
    as_written = replace(decision.parser, kind="mixed", as_written=True)
    if _are_whole_codes(profile, strings) or (profile.known and profile.known.as_written):
        return replace(decision, parser=as_written)
    if profile.may_be_decimal_codes and arrow.matches(strings, DECIMAL_CODE).all():
        fraction = r"\." if len(strings) <= _FEW_CODES else r"\.10?$"
        if twins := _equal_as_numbers(arrow.take(strings, arrow.matches(strings, fraction))):
            name = quote_name(profile.name)
            message = f"In {profile.name}, {twins} are one number, but factor({name}) keeps them apart."
            note = Note("codes", message, f"if they are the same: let {name} = as.numeric({name})")
            return Decision(as_written, decision.field, replace(decision.known, as_written=True), note)
    return decision


def _are_whole_codes(profile: ColumnProfile, strings: pa.Array) -> bool:
    return profile.may_be_whole_codes and bool(arrow.matches(strings, r"^-?\d+$").all())


def _equal_as_numbers(strings: pa.Array) -> str | None:
    """Quote the first two strings that are one number."""
    values = parse_numbers(strings, ".")
    order = np.argsort(values, kind="stable")
    if not len(same := np.flatnonzero(values[order][1:] == values[order][:-1])):
        return None
    return " and ".join(f'"{strings[int(at)].as_py()}"' for at in order[same[0] : same[0] + 2])


def _mixed_scales(
    profile: ColumnProfile, decision: Decision, strings: pa.Array, mark: str
) -> Decision | None:
    """Make a column mixed if it has both "30%" and shares such as 0.1, which would be read as 30 and 0.1."""
    percent, sizes = arrow.matches(strings, PERCENT), np.abs(parse_numbers(strings, mark))
    bare = sizes[~percent]
    if percent.all() or not percent.any():  # The only cells on the other scale were codes for missing.
        return None
    # A sheet stores 130% as 1.3, so there any number may be a share. In text, only those up to 1 may.
    if not profile.counts.traits.stored and not 0 < bare.max(initial=0) <= 1:
        return None
    example, other = (arrow.take(strings, chosen)[0].as_py() for chosen in (percent, ~percent))
    problem = f'has "{example}" beside numbers such as {other}, which may be shares or percentages'
    # A tenth lies midway between the two scales.
    are_shares = bare.max(initial=0) <= max(1, np.nanmax(sizes[percent]) / 10)
    parser = replace(decision.parser, measure=Measure(shares=bool(are_shares)))
    value = parser.values_of(arrow.strings([example]))[0]
    return as_mixed(profile, parser, mixed_error(profile.name, problem, f'reads "{example}" as {value:g}'))


def _mixed_marks(profile: ColumnProfile, decision: Decision, strings: pa.Array, mark: str) -> Decision:
    """Make a column mixed if a cell such as 2.125 stands among 1,5 and 3,4.

    Its point is more likely a slip than a sign that it is 2125. But if 2125 would be within ten times the
    largest of the others, it is read so, with a note.
    """
    pattern = rf"\d{re.escape(other_mark(mark))}\d"
    grouped, sizes = arrow.matches(strings, pattern), np.abs(parse_numbers(strings, mark))
    if not grouped.any():
        return decision
    example, sign = arrow.take(strings, grouped)[0].as_py(), MARK_NAMES[other_mark(mark)]
    confirm = f'if it separates thousands, load with decimal="{mark}"'
    if sizes[grouped].min() <= 10 * np.fmax.reduce(sizes[~grouped], initial=0):
        message = f'In {profile.name}, the {sign} of "{example}" was read as a thousands separator.'
        return replace(decision, note=Note("assumed", message, "if it is a decimal mark, correct the file"))
    problem = f'has decimal {MARK_NAMES[mark]}s, but the {sign} of "{example}" may be a decimal mark too'
    fault = mixed_error(profile.name, problem)
    parser = replace(decision.parser, doubtful=pattern)
    return as_mixed(profile, parser, MlrError(fault.code, fault.message, f"{confirm}; else {fault.hint}"))

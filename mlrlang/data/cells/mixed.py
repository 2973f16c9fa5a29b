"""This module makes mixed columns, with the errors that using them raises."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace

import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells import notation
from mlrlang.data.cells.conventions import MARK_NAMES
from mlrlang.data.cells.counts import NOT_A_DATE, NOT_A_NUMBER
from mlrlang.data.cells.numbers import read_numbers
from mlrlang.data.cells.parser import ColumnParser, Measure
from mlrlang.data.cells.profile import ColumnProfile, Decision, KnownType
from mlrlang.data.column import Field
from mlrlang.errors import MlrError
from mlrlang.wording import excerpt, listed, quote_name

_MOST_CATEGORIES = 10
"""More distinct numbers than this are measurements rather than categories."""
_SAMPLE_LEVELS = 200
"""So many levels are looked at one by one."""
_MOSTLY = 0.8
"""This share of the levels must be numbers, or durations. It leaves room for words such as "refused"."""
_ONE_UNIT = 0.9
"""This share must end in the same unit. It is higher, since labels such as 1A or 2nd look like that too."""
_NUMBER_AND_UNIT = r"(.*\d ?)([^\W\d][^\d\\]{0,11}[23]?|°[CF]?)"
"""This splits 12 kg or 80m2 in two. A unit has no backslash, since it is later quoted within \\Q and \\E."""
_QUARTER_HOUR = r"^([01]?\d|2[0-4]):(00|15|30|45):00$"


def mixed_error(name: str, problem: str, effect: str = "makes such cells missing") -> MlrError:
    """Make the error for using a mixed column. `effect` says what as.numeric would do."""
    name = quote_name(name)
    hint = f"correct the file, or use as.numeric({name}), which {effect}, or factor({name}) for categories"
    return MlrError("mixed-column", f"{name} {problem}", hint)


def as_mixed(profile: ColumnProfile, parser: ColumnParser, fault: MlrError | None) -> Decision:
    """Decide that a column is mixed, and that using it raises `fault`."""
    field = Field("mixed", profile.counts.n_cells - profile.counts.filled, fault=fault)
    return Decision(replace(parser, kind="mixed"), field, KnownType("mixed", measure=parser.measure))


def with_stray_cells(profile: ColumnProfile, parser: ColumnParser) -> Decision:
    """Decide that a column of numbers or dates is mixed, with an error that names its first stray cell."""
    if profile.counts.flagged and not parser.date_order:
        parser = replace(parser, flags=True)
    if profile.known:
        parser = replace(parser, measure=profile.known.measure)
    return as_mixed(profile, parser, _stray_cell_error(profile, parser))


def _stray_cell_error(profile: ColumnProfile, parser: ColumnParser) -> MlrError | None:
    """Make the error, or return None for a column that is mixed only because the training file's was."""
    name, counts, order = profile.name, profile.counts, parser.date_order
    readable = counts.dates_in(order).n if order else counts.numbers
    if readable == counts.filled:
        units = sorted(counts.traits.units)
        return mixed_error(name, f"mixes {listed(units)}", "ignores the signs") if len(units) > 1 else None
    sort = "dates" if order else "numbers"
    if not (example := counts.examples.get(NOT_A_DATE[order] if order else NOT_A_NUMBER)):
        return mixed_error(name, f"holds {sort} in some files but not in others")
    problem = f'holds {sort}, but row {example.row + 1} has "{excerpt(example.text)}"'
    if (others := counts.filled - readable - 1) > 0:
        problem += f" (and {others:,} more like it)"
    if parser.flags:
        return mixed_error(name, problem, "takes each number without its flag")
    if order or not notation.number_format_of(example.text):
        return mixed_error(name, problem)
    mark = profile.options.decimal_mark
    fault = mixed_error(name, f"{problem}, and the decimal mark is a {MARK_NAMES[mark]}")
    hint = f'load with decimal="{notation.other_mark(mark)}", or {fault.hint}'
    return MlrError(fault.code, fault.message, hint)


def as_measurements(profile: ColumnProfile, parser: ColumnParser, levels: pa.Array) -> Decision | None:
    """Make a would-be factor mixed if its levels are really measurements, and otherwise return None.

    They are if they are many or hardly repeat, and are durations or numbers with one unit. So are many
    numbers in a column where a word, such as "refused", fills most of the cells.
    """
    name, counts = profile.name, profile.counts
    many = len(levels) > _MOST_CATEGORIES
    hardly_repeat = len(levels) > max(counts.filled // 2, 3)  # A short column cannot have many.
    if not (many or hardly_repeat):
        return None
    sample = levels[:_SAMPLE_LEVELS].to_pylist()
    parser = replace(parser, markers=frozenset(counts.markers))
    if _are_durations(levels):
        fault = mixed_error(name, f'holds durations or times, such as "{sample[0]}"', "gives them in days")
        return as_mixed(profile, replace(parser, measure=Measure(durations=True)), fault)
    # Among a few levels, "12 kg" is a measurement but 12B may be a label.
    if (unit := shared_unit(sample)) and (many or " " in sample[0]):
        example = next(level for level in sample if level.endswith(unit))
        fault = mixed_error(name, f'holds numbers with a unit, such as "{example}"', "drops the unit")
        mark = profile.options.decimal_mark
        _, traits = read_numbers(arrow.replaced(levels, rf"\Q{unit}\E$", ""), mark)
        own_mark = notation.other_mark(mark) if traits.needs_other_mark and not traits.shows_mark else ""
        return as_mixed(profile, replace(parser, measure=Measure(unit, own_mark)), fault)
    numbers = [level for level in sample if notation.number_format_of(re.sub(notation.FLAG, "", level))]
    if many and len(numbers) >= _MOSTLY * len(sample) and NOT_A_NUMBER in counts.examples:
        return with_stray_cells(profile, parser)
    return None


def _are_durations(levels: pa.Array) -> bool:
    """Say whether levels are mostly like 1:07:11. Times of day on the quarter hour are a fair factor."""
    share = arrow.matches(levels, notation.DURATION).mean()
    return bool(share >= _MOSTLY) and not arrow.matches(levels, _QUARTER_HOUR).all()


def shared_unit(levels: list[str]) -> str | None:
    """Return the unit that follows a number in nearly all these levels, if there is one."""
    splits = (re.fullmatch(_NUMBER_AND_UNIT, level) for level in levels)
    units = Counter(split[2] for split in splits if split and notation.number_format_of(split[1]))
    return next((unit for unit, n in units.items() if n >= _ONE_UNIT * len(levels)), None)

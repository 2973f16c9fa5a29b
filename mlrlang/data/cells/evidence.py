"""What a block of a column's cells shows. Evidence adds, so blocks give the answer that the whole would."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from mlrlang.data import arrow
from mlrlang.data.cells import spelling
from mlrlang.data.cells.dates import iso_dates, read_dates
from mlrlang.data.cells.numbers import Signs, read_numbers
from mlrlang.data.cells.raw import Figures, Raw, Rules, Text, Words, as_words
from mlrlang.data.column import Column

_PEEK = 8
_FEW = 256
_SHORT = 4_000


@dataclass(eq=False, slots=True)
class Evidence:
    counts: Counter[Any] = field(default_factory=Counter)
    """The signs of `numbers.Signs`, and counts of cells.

    | null                | missing whatever the column's kind                              |
    | ("gap", word)       | missing among numbers, and perhaps among text                   |
    | number, logical     | readable as such                                                |
    | ("date", order)     | dates, with the day, month and year in that order               |
    | ("first", order)    | those of them that fall on the first of a month                 |
    | unordered           | dates that change with the order                                |
    | repeats             | not zero if some text is there twice                            |
    | declared, ordered   | not zero for `Words` that are so                                |
    | ("typed", kind)     | not zero where the format gave the kind                         |
    """
    examples: dict[str, tuple[int, str]] = field(default_factory=dict)
    """The row and text of the first cell that is not a `number`, or not a date in some order, and so on."""
    _groups: dict[str, dict[Any, int]] | None = None

    def add(self, other: Evidence, first_row: int) -> None:
        counts = self.counts
        for key, count in other.counts.items():
            counts[key] += count
        for key, (row, text) in other.examples.items():
            self.examples.setdefault(key, (first_row + row, text))

    def of(self, group: str) -> dict[Any, int]:
        """The counts under keys such as ("gap", word), by their second part. Ask once all is added."""
        if self._groups is None:
            self._groups = {}
            for key, count in self.counts.items():
                if count and isinstance(key, tuple):
                    self._groups.setdefault(key[0], {})[key[1]] = count
        return self._groups.get(group, {})


def examine_all(
    raws: Sequence[Raw], rules: Rules, as_text: Sequence[bool]
) -> list[tuple[Evidence, Column | Words]]:
    """A call on a short column costs more than its cells, so those of plain numbers are read as one."""
    found: dict[int, tuple[Evidence, Column | Words]] = {}
    short = {
        at: raw.cells
        for at, raw in enumerate(raws)
        if isinstance(raw, Text) and 0 < len(raw.cells) < _SHORT and not (as_text[at] or raw.cells.null_count)
    }
    firsts = {} if rules.missing else {at: cells[0].as_py() for at, cells in short.items()}
    for pattern, whole in (rf"-?\d+[{rules.mark}](\d\d?|\d{{4,}})", False), (r"\d+", True):
        matches, signs = re.compile(pattern).fullmatch, Signs()
        if not (places := [at for at, first in firsts.items() if matches(first)]):
            continue
        values = read_numbers(pa.concat_arrays([short[at] for at in places]), rules.mark, signs)
        values = values.reshape(len(places), -1)
        # What some other cell shows would have to be traced to its column.
        if any(key[0] == "unit" for key in signs) or (whole and (signs["decorated"] or signs["padded"])):
            continue
        for at, own, ends in zip(places, values, np.c_[values.min(1), values.max(1)].tolist(), strict=True):
            if ends[1] < 1e15:  # Else it has an unread cell, or may be a long code.
                keys = [("width", len(f"{end:.0f}")) for end in ends] if whole else ["shown", "decorated"]
                counts = Counter({"number": len(own), **dict.fromkeys(keys, 1)})
                examples = dict.fromkeys(spelling.ORDERS, (0, firsts[at]))
                found[at] = Evidence(counts, examples), Column("number", own)
    return [found.get(at) or examine(raw, rules, as_text[at]) for at, raw in enumerate(raws)]


def examine(raw: Raw, rules: Rules, as_text: bool = False) -> tuple[Evidence, Column | Words]:
    """The evidence, and the cells in the form that they will most likely be wanted in."""
    evidence = Evidence()
    if isinstance(raw, Column):
        return evidence, _typed(raw, rules, evidence)
    if isinstance(raw, Figures) and not as_text:
        values = text_numbers(raw, rules.mark, evidence.counts)
        return evidence, Column("number", _tally(raw.text, values, None, rules, evidence))
    if isinstance(raw, Text) and not as_text and _starts_with_numbers(raw.cells):
        text, rows = raw.cells, None
        if text.null_count:
            rows = np.flatnonzero(arrow.valid(text))
            evidence.counts["null"], text = text.null_count, arrow.take(text, rows)
        values = read_numbers(text, rules.mark, evidence.counts)
        values = _tally(partial(arrow.take, text), values, None, rules, evidence)
        if rows is not None:
            evidence.examples = {key: (int(rows[at]), cell) for key, (at, cell) in evidence.examples.items()}
            values = arrow.spread(values, rows, len(raw.cells))
        return evidence, Column("number", values)

    if (
        isinstance(raw, Text)
        and not (as_text or rules.missing)
        and (days := iso_dates(raw.cells)) is not None
    ):
        return evidence, _dated(raw.cells, days, evidence)
    held = as_words(raw)
    _weigh(held, rules, evidence)
    return evidence, held


def _dated(text: pa.Array, days: np.ndarray, evidence: Evidence) -> Column:
    """Of dates as programs write them, with empty cells between."""
    gaps = np.isnan(days)
    first, n_gaps = int(gaps.argmin()), int(np.count_nonzero(gaps))
    evidence.counts.update({("date", order): len(days) - n_gaps for order in spelling.ORDERS})
    evidence.counts.update({("typed", "date"): 1, ("gap", ""): n_gaps})
    evidence.examples["number"] = first, text[first].as_py()
    return Column("date", days)


def _weigh(held: Words, rules: Rules, evidence: Evidence) -> None:
    counts, weights = evidence.counts, np.bincount(held.codes + 1, minlength=len(held.words) + 1)
    counts["null"], counts["declared"], counts["ordered"] = int(weights[0]), held.declared, held.ordered
    weights = weights[1:]
    used, mere = weights > 0, _mere_words(held.words, rules)
    repeats = bool((weights[mere] > 1).any())
    # All mere words show the same, so the first stands for them.
    used[np.flatnonzero(used & mere)[1:]] = False
    chosen = np.flatnonzero(used)
    if len(chosen) == 1 and mere[chosen[0]]:
        example = 0, held.words[int(chosen[0])].as_py().strip(spelling.BLANKS)
        evidence.examples = dict.fromkeys(("number", *spelling.ORDERS), example)
    else:
        words = arrow.take(held.words, chosen)
        values = read_numbers(words, rules.mark, counts, weights[chosen])
        _tally(partial(arrow.take, words), values, weights[chosen], rules, evidence)
    counts["repeats"] += repeats
    rows = {
        at: int(np.argmax(held.codes == chosen[at])) for at in {at for at, _ in evidence.examples.values()}
    }
    evidence.examples = {key: (rows[at], cell) for key, (at, cell) in evidence.examples.items()}


def _mere_words(words: pa.Array, rules: Rules) -> np.ndarray:
    """Those that surely are no number, date, logical or gap."""
    if len(words) <= _FEW:
        return np.array([_is_mere(word, rules.missing) for word in words.to_pylist()], bool)
    if not any(_is_mere(word, rules.missing) for word in words[:_PEEK].to_pylist()):
        return np.zeros(len(words), bool)
    longest = max(len(word.encode()) for word in (*spelling.MISSING_NUMBERS, *(rules.missing or ())))
    sizes = np.diff(arrow.text_bytes(arrow.trimmed(words, spelling.BLANKS))[0])
    return (sizes > longest) & ~arrow.matches(words, spelling.CANDIDATE)


@lru_cache(maxsize=4_096)
def _is_mere(word: str, missing: tuple[str, ...] | None) -> bool:
    bare = word.strip(spelling.BLANKS)
    special = spelling.is_gap(bare) or bare.lower() in ("true", "false") or bare in (missing or ())
    return not (special or spelling.number_in(word) or spelling.is_figure(word) or spelling.is_figure(bare))


def text_numbers(raw: Text | Figures, mark: str, signs: Signs) -> np.ndarray:
    if isinstance(raw, Text):
        return read_numbers(raw.cells, mark, signs)
    signs["width", 0] = 1
    values = raw.values.copy()
    values[np.isnan(values)] = read_numbers(raw.others, mark, signs)
    return values


def _typed(column: Column, rules: Rules, evidence: Evidence) -> Column:
    if column.kind == "number" and rules.missing:
        column = Column("number", rules.without_codes(column.values))
    missing = int(np.count_nonzero(column.missing()))
    filled = len(column.values) - missing
    keys: list[Any] = (
        [("date", order) for order in spelling.ORDERS] if column.kind == "date" else [column.kind]
    )
    evidence.counts.update({"null": missing, ("typed", column.kind): 1, **dict.fromkeys(keys, filled)})
    return column


def _starts_with_numbers(text: pa.Array) -> bool:
    """Only a guess at the quicker route: the evidence is the same on either."""
    ends, data = arrow.text_bytes(text)
    for row in range(min(_PEEK, len(text))):
        cell = data[ends[row] : ends[row + 1]].tobytes().decode(errors="replace")
        if not spelling.is_gap(cell.strip()):
            return bool(spelling.number_in(cell))
    return False


def _tally(
    cells: Callable[[np.ndarray | None], pa.Array],
    values: np.ndarray,
    weights: np.ndarray | None,
    rules: Rules,
    evidence: Evidence,
) -> np.ndarray:
    """Count the cells of each sort. Gives back the values, less those that are codes for missing."""
    counts = evidence.counts

    def total(rows: np.ndarray) -> int:
        return len(rows) if weights is None else int(weights[rows].sum())

    def first(key: str, rows: np.ndarray) -> None:
        if len(rows):
            evidence.examples[key] = int(rows[0]), cells(rows[:1])[0].as_py().strip(spelling.BLANKS)

    unread = np.isnan(values)
    rest = np.flatnonzero(unread) if unread.any() else np.empty(0, np.intp)
    counts["number"] = (len(values) if weights is None else int(weights.sum())) - total(rest)
    if rules.missing:
        values = rules.without_codes(values)
        coded = total(np.flatnonzero(np.isnan(values) & ~unread))
        counts.update(null=coded, number=-coded)
    if counts["ambiguous"] and not counts["shown"]:
        text = cells(None)
        data = arrow.text_bytes(text)[1]
        sign = "," if (data == ord(",")).any() else "."  # A comma is the more doubtful.
        first("ambiguous", np.flatnonzero(arrow.matches(text, rf"\d[{sign}]\d{{3}}") & ~unread))
    if counts["number"] and weights is not None:
        counts["repeats"] = bool((weights[~np.isnan(values)] > 1).any())
    if not len(rest):
        if counts["number"]:  # Other blocks may yet show that the column is mostly dates.
            row = int(np.isnan(values).argmin()) if rules.missing else 0
            example = row, cells(np.array([row]))[0].as_py().strip(spelling.BLANKS)
            evidence.examples.update(dict.fromkeys(spelling.ORDERS, example))
        return values

    words = arrow.trimmed(cells(rest), spelling.BLANKS)
    lowered = arrow.call("ascii_lower", words)
    if rules.missing is not None:
        gaps = is_in(words, ("", *rules.missing))
    else:
        gaps = is_in(lowered, () if counts["declared"] else spelling.MISSING_NUMBERS)
    if gaps.any():
        spellings, codes = arrow.encoded(arrow.take(words, gaps))
        sums = np.bincount(codes, None if weights is None else weights[rest[gaps]])
        counts.update({("gap", w): int(n) for w, n in zip(spellings.to_pylist(), sums, strict=True)})
    counts["logical"] = total(rest[is_in(lowered, ("true", "false")) & ~gaps])
    strays = rest[~gaps]
    first("number", strays)
    if weights is not None:
        counts["repeats"] += bool((weights[strays] > 1).any())

    dates = read_dates(arrow.take(words, ~gaps), spelling.ORDERS) if len(strays) else {}
    for order in spelling.ORDERS:
        undated = ~np.isnan(values)
        undated[strays] = np.isnan(dates[order]) if dates else True
        first(order, np.flatnonzero(undated)[:1])
    for order, days in dates.items():
        real = ~np.isnan(days)
        counts["date", order] = total(strays[real])
        if dates["dmy"] is not dates["mdy"]:
            whole = np.floor(days[real]).astype("datetime64[D]")
            counts["first", order] = total(strays[real][whole == whole.astype("datetime64[M]")])
    if dates and dates["dmy"] is not dates["mdy"]:
        differs = strays[np.abs(dates["dmy"] - dates["mdy"]) > 0]
        counts["unordered"] = total(differs)
        first("unordered", differs)
    return values


@lru_cache(maxsize=32)
def _word_set(words: Iterable[str]) -> Any:
    return arrow.kernels.SetLookupOptions(arrow.strings(list(words)))


def is_in(text: pa.Array, words: frozenset[str] | tuple[str, ...]) -> np.ndarray:
    return arrow.to_numpy(arrow.call("is_in", text, options=_word_set(words)))

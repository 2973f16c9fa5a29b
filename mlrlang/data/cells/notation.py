"""This module lists the notations in which people write numbers, dates and missing values.

Only the positions of the digits matter here, not their values. So each function is called once for a pattern
such as `$9,999.99`, and its answer serves every cell of that pattern.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

BLANKS = " \0\t\r\n\xa0\u2009\u202f\u3000\ufeff\u200b"
MISSING_TEXT = frozenset(["", "NA", "N/A", "#N/A"])
"""These markers mean missing among text."""
MISSING_NUMBERS = frozenset(
    [
        *("", "na", "n/a", "nan", "-nan", "nat", "<na>", "null", "none", "?", "*", ".", "-", "–", "—"),
        *(":", "..", "...", "…", ": c", ": z", ": u", ": n"),
        *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"),
    ]
)
"""These markers, in any letter case, mean missing among numbers, dates and logicals."""
PERCENT = "[%％]"
FLAG = r" +[bcdefnprsuz]{1,3}$"
"""Statistical offices put these letters after a number, such as `b` for a break in the series."""
DURATION = r"^(?:(?P<days>\d+) days?,? )?(?P<hours>\d+):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:\.\d+)?)$"
FORMULA_START = r"'*\s*[-=+@]"
"""A spreadsheet would run text that starts so as a formula, or would once its guard is taken off."""

SLOT = "#"
"""In the template of a `NumberFormat`, this stands for the cell's next digit."""
DATE_ORDERS = ("dmy", "mdy", "ymd")

_CURRENCY = (
    r"(?:US|AU|CA|NZ|HK|MX|[ACRS])?\$|[€£¥￥₺₹₩₽₪₫₴₦₱฿¢]|USD|EUR|GBP|CHF|JPY|CNY|INR|TRY|CAD|AUD|BRL|PLN"
    r"|SEK|NOK|DKK|TL|Rs\.?|kr\.?|zł|Kč"
)
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in _MONTHS) + "|sept"
_WEEKDAY = "(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?"
_ZONE = "utc|gmt|(?:[ecmp]|a[ecw]|nz)[sd]t|[cew]es?t|[bijk]st|msk"
CANDIDATE = rf"^(?i:(?:\PL|{_CURRENCY}|{_MONTH}|{_WEEKDAY}|[etz]|[ap]m|{_ZONE}|st|nd|rd|th|inf(?:inity)?)+)"
CANDIDATE += rf"(?:{FLAG}|$)"
"""This pattern, in RE2's syntax, matches every number and date, and little else."""

_BODY = (
    r"(?:(?<![A-Za-z])[.,])?[0-9](?:[0-9.,'’ \xa0\u2009\u202f]*[0-9])?\.?([eE][-+−]?[0-9]+)?"
    r"|(?ai:inf(?:inity)?)"
)
"""This matches a number without its sign and unit. Group 1 is its exponent."""
_SIGNS = {("", ""): "", ("+", ""): "", ("-", ""): "-", ("(", ")"): "-", ("", "-"): "-"}
"""What stands before and after a number gives it this sign."""
_AFFIX = str.maketrans("−–", "--", BLANKS)
_NINES = str.maketrans("012345678０１２３４５６７８９", "9" * 19)
_NARROW = str.maketrans("．，－＋％（）", ".,-+%()")
_LONGEST_NUMBER = 400


class NumberFormat(NamedTuple):
    """A `NumberFormat` says how the cells of one pattern are rewritten as plain numbers."""

    templates: Mapping[str, str]
    """Each decimal mark under which they are numbers has a template, as `-####.##` is for `($9,999.99)`."""
    unit: str
    """This is a currency, the percent sign, or nothing."""
    has_mark: bool
    """The digits hold a point or a comma."""


class DateFormat(NamedTuple):
    """A `DateFormat` says where the cells of one pattern have each part of a date and time."""

    spans: Mapping[str, tuple[int, int]]
    """These are the bytes of each part. `a`, `b` and `c` are day, month and year in an order yet unknown."""
    month: int = 0
    """This is the number of a month that is given by name."""
    meridiem: int = 0
    """This is 1 for AM and 2 for PM."""
    zone_sign: int = 0


@lru_cache(maxsize=4_096)
def number_format(pattern: str) -> NumberFormat | None:
    """Return the format of a pattern that is a number under either decimal mark."""
    if len(pattern) > _LONGEST_NUMBER:
        return None
    pattern = pattern.translate(_NARROW)
    if not (body := re.search(_BODY, pattern)):
        return _accounting_zero(pattern)
    before, after = pattern[: body.start()].translate(_AFFIX), pattern[body.end() :].translate(_AFFIX)
    unit = ""
    if (before, after) not in _SIGNS and (found := re.search(f"{_CURRENCY}|%", f"{before} {after}")):
        unit = found[0]
        before, after = f"{before} {after}".replace(unit, "", 1).split(" ")
    if (before, after) not in _SIGNS:
        return None
    digits = pattern[body.start() : body.start(1) if body[1] else body.end()]
    templates = {
        mark: _SIGNS[before, after] + "".join(_in_template(letter, mark) for letter in body[0])
        for mark in ".,"
        if digits.isalpha() or _well_grouped(digits, mark)
    }
    return NumberFormat(templates, unit, "." in digits or "," in digits) if templates else None


def _in_template(letter: str, mark: str) -> str:
    """Return what a letter of a number becomes in its template, or nothing for a thousands separator."""
    if letter.isdigit():
        return SLOT
    if letter.isalpha():
        return letter
    return {mark: ".", "+": "+", "-": "-", "−": "-"}.get(letter, "")


def _accounting_zero(pattern: str) -> NumberFormat | None:
    """Return the format of a currency sign and a dash, which is how Excel's accounting format shows zero."""
    bare = pattern.translate(_AFFIX)
    if bare.count("-") != 1 or not re.fullmatch(_CURRENCY, bare.strip("-")):
        return None
    return NumberFormat(dict.fromkeys(".,", "0"), bare.strip("-"), False)


def _well_grouped(digits: str, mark: str) -> bool:
    """Say whether the thousands separators, if there are any, stand where they should under this mark."""
    whole, _, fraction = digits.partition(mark)
    if fraction and not fraction.isdigit():
        return False
    if not whole or whole.isdigit():
        return True
    # Threes, or the Indian twos before a last three.
    return bool(re.fullmatch(r"[1-9]\d{0,2}(\D)(?:\d{3}\1)*\d{3}|[1-9]\d?,(?:\d\d,)+\d{3}", whole))


_TIME = (
    r"(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    rf" *(?P<meridiem>[ap]m)? ?(?:Z|{_ZONE})?"
    r"(?:(?P<zone>[-+])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)?$"
)
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_IN_FIGURES = (
    r"(?P<year>\d{4})(?P<dash>[-/.])(?P<month>\d\d?)(?P=dash)(?P<day>\d\d?)",
    r"(?P<a>\d\d?)(?P<dash>[-/]|\. ?)(?P<b>\d\d?)(?P=dash)(?P<year>\d{4})",
    r"(?P<a>\d\d?)(?P<dash>[-/])(?P<b>\d\d?)(?P=dash)(?P<c>\d\d)",
    r"(?P<a>\d\d)\.(?P<b>\d\d)\.(?P<c>\d\d)",  # In full, or version numbers would be dates.
)
_IN_WORDS = (
    rf"(?:{_WEEKDAY},? )?{_DAY}\.?[- /]?(?P<name>{_MONTH})[.,]?[- /]?{_YEAR}",
    rf"(?:{_WEEKDAY},? )?(?P<name>{_MONTH})\.?[- /]{_DAY}(?:, ?|[- /]){_YEAR}",
    rf"(?P<year>\d{{4}})[- /](?P<name>{_MONTH})[- /]{_DAY}",
)
_SHORT_MONTHS = [month[:3] for month in _MONTHS]


@lru_cache(maxsize=4_096)
def date_format(pattern: str) -> DateFormat | None:
    """Return the format of a pattern that is a date, with or without a time."""
    bare, flags = pattern.strip(BLANKS), re.ASCII | re.IGNORECASE
    if not 6 <= len(bare) <= 60 or not re.search(r"\d\D+\d", bare):
        return None
    lead = len(pattern[: pattern.index(bare)].encode())
    bare = bare.replace("\xa0", "  ").replace("\u202f", "   ")  # As many bytes, so that spans hold.
    time = re.search(_TIME, bare, flags)
    for expression in (*_IN_FIGURES, *_IN_WORDS):
        if day := re.fullmatch(expression, bare[: time.start()] if time else bare, flags):
            # Each named part, such as "year" or "hour", is looked up in the match that has it.
            found = {part: match for match in filter(None, [day, time]) for part in match.re.groupindex}
            parts = {part: match[part].lower() for part, match in found.items() if match[part]}
            in_digits = [part for part, text in parts.items() if text.isdigit()]
            return DateFormat(
                {part: (lead + found[part].start(part), lead + found[part].end(part)) for part in in_digits},
                1 + _SHORT_MONTHS.index(parts["name"][:3]) if "name" in parts else 0,
                ("", "am", "pm").index(parts.get("meridiem", "")),
                {"+": 1, "-": -1, "": 0}[parts.get("zone", "")],
            )
    return None


def number_format_of(cell: str) -> NumberFormat | None:
    """Return the format of a single cell. It takes `0,123` to be as ambiguous as `1,123`."""
    return number_format(cell.translate(_NINES))


def is_number_or_date(cell: str) -> bool:
    """Tell whether a cell is written as a number or a date."""
    return _is_number_or_date(cell.translate(_NINES))


@lru_cache(maxsize=4_096)
def _is_number_or_date(pattern: str) -> bool:
    return "9" in pattern and bool(number_format(pattern) or date_format(pattern))


def other_mark(mark: str) -> str:
    """Return the comma for the point, and the point for the comma."""
    return "," if mark == "." else "."


def are_digits(data: np.ndarray) -> np.ndarray:
    """Tell which bytes are digits. They are unsigned, so those below "0" wrap round to large values."""
    return (data - ord("0")) < 10


def is_missing_marker(cell: str) -> bool:
    """Tell whether a cell would be missing among numbers."""
    return cell.lower() in MISSING_NUMBERS

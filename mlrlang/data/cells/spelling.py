"""How people spell numbers and dates.

Only where the digits stand matters here, not which they are. So each function is asked once for a shape such
as `$9,999.99`, and the answer serves every cell of that shape.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

BLANKS = " \0\t\r\n\xa0\u2009\u202f\u3000\ufeff\u200b"
MISSING_TEXT = frozenset(["", "NA", "N/A", "#N/A"])
MISSING_NUMBERS = frozenset(
    [
        *("", "na", "n/a", "nan", "-nan", "nat", "<na>", "null", "none", "?", "*", ".", "-", "–", "—"),
        *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"),
    ]
)
"""In lower case."""
GUARDED = r"'*\s*[-=+@]"
"""The start of text that a spreadsheet would run as a formula, or would once its guard is taken off."""

DROP, COPY = 0, 1
ORDERS = ("dmy", "mdy", "ymd")

_CURRENCY = (
    r"(?:US|AU|CA|NZ|HK|MX|[ACRS])?\$|[€£¥￥₺₹₩₽₪₫₴₦₱฿¢]|USD|EUR|GBP|CHF|JPY|CNY|INR|TRY|CAD|AUD|BRL|PLN"
    r"|SEK|NOK|DKK|TL|Rs\.?|kr\.?|zł|Kč"
)
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in _MONTHS) + "|sept"
_WEEKDAY = "(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?"
CANDIDATE = rf"^(?i:(?:\PL|{_CURRENCY}|{_MONTH}|{_WEEKDAY}|[etz]|[ap]m|utc|gmt|st|nd|rd|th|inf(?:inity)?)+)$"
"""In RE2's syntax: matches every number and date, and little else."""

_BODY = (
    r"(?:(?<![A-Za-z])[.,])?[0-9](?:[0-9.,'’ \xa0\u2009\u202f]*[0-9])?\.?([eE][-+−]?[0-9]+)?"
    r"|(?ai:inf(?:inity)?)"
)
_SIGNS = {("", ""): 1, ("+", ""): 1, ("-", ""): -1, ("(", ")"): -1, ("", "-"): -1}
_AFFIX = str.maketrans("−–", "--", BLANKS)
_NINES = str.maketrans("012345678０１２３４５６７８９", "9" * 19)
_NARROW = str.maketrans("０１２３４５６７８９．，－＋％（）", "0123456789.,-+%()")
_LONGEST = 400


class Number(NamedTuple):
    recipes: Mapping[str, bytes]
    """For each decimal mark under which this is a number: DROP, COPY or a replacement for each byte."""
    sign: int
    unit: str
    marked: bool
    """Whether it holds a point or a comma."""


class Date(NamedTuple):
    spans: Mapping[str, tuple[int, int]]
    """The bytes of each part. `a`, `b` and `c` are the day, month and year, in some order."""
    month: int = 0
    meridiem: int = 0
    """1 for AM, 2 for PM."""
    zone_sign: int = 0


@lru_cache(maxsize=4_096)
def number(shape: str) -> Number | None:
    if len(shape) > _LONGEST:
        return None
    if shape.isascii() and shape.isdigit():
        return Number(dict.fromkeys(".,", bytes([COPY]) * len(shape)), 1, "", False)
    if (narrow := shape.translate(_NARROW)) != shape:
        return _widened(shape, narrow)
    if shape.isalpha() and shape[:3].lower() != "inf":
        return None
    if not (body := re.search(_BODY, shape)):
        return _accounting_zero(shape)
    before, after = shape[: body.start()].translate(_AFFIX), shape[body.end() :].translate(_AFFIX)
    unit = ""
    if (before, after) not in _SIGNS and (found := re.search(f"{_CURRENCY}|%", f"{before} {after}")):
        unit = found[0]
        before, after = f"{before} {after}".replace(unit, "", 1).split(" ")
    if (before, after) not in _SIGNS:
        return None
    digits = shape[body.start() : body.start(1) if body[1] else body.end()]
    recipes = {
        mark: bytes(_size(shape[: body.start()]))
        + b"".join(_step(letter, mark) for letter in body[0])
        + bytes(_size(shape[body.end() :]))
        for mark in ".,"
        if digits.isalpha() or _well_grouped(digits, mark)
    }
    return Number(recipes, _SIGNS[before, after], unit, "." in digits or "," in digits) if recipes else None


def _widened(shape: str, narrow: str) -> Number | None:
    """For the full-width digits of East Asian keyboards, which take three bytes each."""
    if not (found := number(narrow)):
        return None

    def stretched(recipe: bytes) -> bytes:
        steps = iter(recipe)
        own = [bytes(islice(steps, _size(letter))) for letter in narrow]
        return b"".join(
            step if wide == letter else step.replace(bytes([COPY]), letter.encode()) + bytes(2)
            for step, wide, letter in zip(own, shape, narrow, strict=True)
        )

    return found._replace(recipes={mark: stretched(recipe) for mark, recipe in found.recipes.items()})


def _accounting_zero(shape: str) -> Number | None:
    """Excel's accounting format shows zero as a currency sign and a dash."""
    bare = shape.translate(_AFFIX)
    if bare.count("-") != 1 or not re.fullmatch(_CURRENCY, bare.strip("-")):
        return None
    return Number(dict.fromkeys(".,", b"0".ljust(_size(shape), b"\0")), 1, bare.strip("-"), False)


def _well_grouped(digits: str, mark: str) -> bool:
    whole, _, fraction = digits.partition(mark)
    if fraction and not fraction.isdigit():
        return False
    if not whole or whole.isdigit():
        return True
    # Threes, or the Indian twos before a last three.
    return bool(re.fullmatch(r"[1-9]\d{0,2}(\D)(?:\d{3}\1)*\d{3}|[1-9]\d?,(?:\d\d,)+\d{3}", whole))


def _step(letter: str, mark: str) -> bytes:
    if letter in (mark, "−"):
        return b"." if letter == mark else b"-\0\0"
    return bytes([COPY]) if letter.isalnum() or letter in "+-" else bytes(_size(letter))


def _size(text: str) -> int:
    return len(text.encode())


_TIME = (
    r"(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" *(?P<meridiem>[ap]m)? ?(?:Z|UTC|GMT)?"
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
def date(shape: str) -> Date | None:
    """The cheap tests come first, so that a file without dates never compiles their patterns."""
    bare, flags = shape.strip(BLANKS), re.ASCII | re.IGNORECASE
    if not 6 <= len(bare) <= 60 or not re.search(r"\d\D+\d", bare):
        return None
    lead = _size(shape[: shape.index(bare)])
    bare = bare.replace("\xa0", "  ").replace("\u202f", "   ")  # As many bytes, so that spans hold.
    patterns: tuple[str, ...] = _IN_FIGURES if max(map(bare.count, "-/.")) > 1 and bare[0].isdigit() else ()
    patterns += _IN_WORDS if any(month in bare.lower() for month in _SHORT_MONTHS) else ()
    time = re.search(_TIME, bare, flags) if patterns and ":" in bare else None
    for pattern in patterns:
        if day := re.fullmatch(pattern, bare[: time.start()] if time else bare, flags):
            found = {part: match for match in filter(None, [day, time]) for part in match.re.groupindex}
            parts = {part: match[part].lower() for part, match in found.items() if match[part]}
            figures = [part for part, text in parts.items() if text.isdigit()]
            return Date(
                {part: (lead + found[part].start(part), lead + found[part].end(part)) for part in figures},
                1 + _SHORT_MONTHS.index(parts["name"][:3]) if "name" in parts else 0,
                ("", "am", "pm").index(parts.get("meridiem", "")),
                {"+": 1, "-": -1, "": 0}[parts.get("zone", "")],
            )
    return None


def number_in(cell: str) -> Number | None:
    """For a few single cells. It takes `0,123` for as ambiguous as `1,123`."""
    return number(cell.translate(_NINES))


def is_figure(cell: str) -> bool:
    """Whether a cell is spelled as a number or a date."""
    return _is_figure(cell.translate(_NINES))


def count_figures(cells: Sequence[str]) -> int:
    """Most of the time of `is_figure` is in setting up the translation, so these share one."""
    shapes = "\n".join(cells).translate(_NINES).split("\n")
    return sum(map(_is_figure, shapes) if len(shapes) == len(cells) else map(is_figure, cells))


@lru_cache(maxsize=4_096)
def _is_figure(shape: str) -> bool:
    return "9" in shape and bool(number(shape) or date(shape))


def is_gap(cell: str) -> bool:
    return cell.lower() in MISSING_NUMBERS

"""This module checks the options of `load`, and records how to read another file in the same way."""

from __future__ import annotations

import codecs
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from mlrlang.data.cells.dates import POSIX_FIRST_YEAR
from mlrlang.data.cells.notation import DATE_ORDERS
from mlrlang.data.cells.parser import Measure
from mlrlang.data.cells.profile import KnownType
from mlrlang.data.column import Kind
from mlrlang.errors import MlrError
from mlrlang.parallel import CORES

LAYOUT = ("sep", "quote", "skip", "header", "sheet", "table", "query")
"""These options say where in a file the table is, which may differ for a new file."""
_KEPT = (*LAYOUT, "encoding", "missing", "bad_rows", "spellings")
"""A `Reading` remembers these options."""
_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "bar": "|"}
_SEPARATORS |= dict.fromkeys(["", "blank", "blanks", "space", "spaces"], " ")
_UNITS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_PIECE_BYTES = 4 << 20
"""A text file is cut into pieces of this size, unless `memory=` asks for smaller ones."""
PREVIEW_ROWS = 1_000
READING_VERSION = 2
"""A model of version 1 learned from times in UTC, POSIX's centuries, Stata's years as dates, single
precision as stored, and levels whose spellings were not merged. New rows are read for it in the same way."""


@dataclass(frozen=True)
class LoadOptions:
    """`LoadOptions` are those of `load`, where None leaves the choice to the file, and some of its own."""

    sep: str | None = None
    quote: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip: int | None = None
    header: bool | None = None
    sheet: str | int | None = None
    table: str | int | None = None
    query: str | None = None
    missing: tuple[str, ...] | None = None
    spellings: str | None = None
    dates: str | None = None
    bad_rows: str | None = None
    memory: int | None = None
    engine: str | None = None
    scheduler: str | None = None

    bindings: tuple[tuple[str, Any], ...] = ()
    """`query` may name these values, as $month."""
    usual_encoding: str | None = None
    """The training file had this encoding, which is taken for a new file that is not UTF-8."""
    version: int = READING_VERSION
    """The file is read like a `Reading` of this version."""
    sample: bytes = b""
    """These bytes, from late in the file, are not UTF-8."""
    preview: bool = False
    """Only the first rows are wanted."""
    transient: bool = False
    """The file is removed once it is loaded, so no later pass can read it."""
    sectioned: bool = False
    """Titles stand among the rows, so the whole file has to be searched for further tables."""
    careful: bool = False
    """Quoted cells hold line ends, so the file cannot be cut at just any."""

    @property
    def legacy(self) -> bool:
        """Say whether the file is read for a model of version 1. See READING_VERSION."""
        return self.version == 1

    @property
    def piece_bytes(self) -> int:
        """Return the size of a piece. Reading one takes several times that, and each core has a few."""
        return min(_PIECE_BYTES, max(512, self.memory // (24 * CORES))) if self.memory else _PIECE_BYTES


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return options in their standard forms, without those that are None."""
    options: dict[str, Any] = {}
    for name, value in given.items():
        if name == "bindings":
            options[name] = tuple(dict(value).items())
            continue
        if name not in _READERS:
            raise MlrError("unknown-option", f"load has no option {name}", f"it has {', '.join(_READERS)}")
        if value is None:
            continue
        reader, takes = _READERS[name]
        try:
            options[name] = reader(value)
        except (TypeError, ValueError, LookupError, AttributeError, OverflowError):
            shown = f'"{value}"' if isinstance(value, str) else repr(value)
            raise MlrError("bad-option", f"{name}= cannot be {shown[:80]}", f"it takes {takes}") from None
    if "scheduler" in options and options.setdefault("engine", "dask") != "dask":
        raise MlrError("bad-option", "scheduler= is for engine=dask", "remove one of them")
    if "table" in options and "query" in options:
        raise MlrError("bad-option", "table= and query= both say what to read", "remove one of them")
    return options


def _require(holds: bool, value: Any) -> Any:
    """Return the value if the condition holds, and raise ValueError otherwise."""
    if not holds:
        raise ValueError(value)
    return value


def _one_of(*choices: Any) -> Any:
    """Make a function that accepts only these choices, in any letter case."""
    return lambda value: choices[choices.index(value.lower() if isinstance(value, str) else value)]


def _separator(value: str) -> str:
    value = _SEPARATORS.get(value.lower(), value)
    return _require(
        len(value) == 1 and value.isascii() and value not in '"\r\n\0' and not value.isalnum(), value
    )


def _whole(value: Any, least: int) -> int:
    return int(_require(not isinstance(value, bool) and least <= value <= 2**53 and value % 1 == 0, value))


def _text(value: Any) -> str:
    return str(_require(isinstance(value, str), value))


def _name_or_number(value: Any) -> str | int:
    return value if isinstance(value, str) else _whole(value, 1)


def _encoding(value: str) -> str:
    "".encode(value)  # Refuses the codecs that are not for text, such as zlib.
    name = codecs.lookup(value).name
    return _require(name not in ("idna", "punycode") and "escape" not in name, name)


def _missing(value: Any) -> tuple[str, ...]:
    words = value if isinstance(value, list | tuple | set | frozenset) else [value]
    return tuple(word.strip() if isinstance(word, str) else f"{word:.17g}" for word in words)


def _bytes(value: Any) -> int:
    """Return the bytes in a size such as 500MB or 2GiB."""
    if not isinstance(value, str):
        return _whole(value, 1)
    if not (found := re.fullmatch(r"([\d.]+) *(?:([KMGT])(I)?B?|B)", value.strip().upper())):
        raise ValueError(value)
    size, unit, binary = found.groups("")
    return _whole(int(float(size) * (1024 ** list(_UNITS).index(unit) if binary else _UNITS[unit])), 1)


_READERS: dict[str, tuple[Any, str]] = {
    "sep": (_separator, 'one character such as ";", or tab or blanks'),
    "quote": (_one_of(True, False), "yes or no"),
    "decimal": (lambda value: {".": ".", ",": ",", "point": ".", "comma": ","}[value], '"." or ","'),
    "encoding": (_encoding, 'a name such as "utf-8", "cp1252", "cp1254" or "shift_jis"'),
    "skip": (lambda value: _whole(value, 0), "a number of lines"),
    "header": (_one_of(True, False), "yes or no"),
    "sheet": (_name_or_number, "a name, or a number from 1"),
    "table": (_name_or_number, "a name, a number from 1, or all"),
    "query": (_text, 'text such as "SELECT * FROM sales"'),
    "spellings": (_one_of("merge", "keep"), "merge or keep"),
    "missing": (_missing, 'text such as c("", "-200")'),
    "dates": (_one_of(*DATE_ORDERS), "dmy, mdy or ymd"),
    "bad_rows": (_one_of("error", "skip"), "error or skip"),
    "memory": (_bytes, 'a size with its unit, such as "500MB" or "2GB"'),
    "engine": (_one_of("local", "dask"), "local or dask"),
    "scheduler": (_text, 'an address such as "tcp://host:8786"'),
}
"""Each option has a function that returns its standard form or raises, and words for what it takes."""


def _measure(unit: str, mark: str, durations: bool, shares: bool) -> Measure:
    """Check a stored `Measure`. Its unit goes into a regular expression, where a backslash would count."""
    _require("\\" not in _text(unit) and len(unit) < 20 and mark in ("", ".", ","), unit)
    return Measure(unit, mark, bool(durations), bool(shares))


@dataclass(frozen=True)
class Reading:
    """A `Reading` says how a table was read, so that new rows for its models can be read in the same way."""

    options: Mapping[str, Any] = field(default_factory=dict)
    decimal: str | None = None
    dates: str | None = None
    columns: Mapping[str, KnownType] = field(default_factory=dict)
    version: int = READING_VERSION

    @classmethod
    def of(cls, record: Any) -> Reading:
        """Check and convert a table's `reading`, which may have come from anyone's model file."""
        try:
            options = checked(dict(record.get("options", {})))
            _require(options.keys() <= set(_KEPT), options)
            marks = checked({"decimal": record.get("decimal"), "dates": record.get("dates")})
            version = _one_of(1, READING_VERSION)(record.get("version", 1 if record else READING_VERSION))
            with_na, as_written = set(record.get("na_is_level", ())), set(record.get("as_written", ()))
            years = {name: _whole(year, 1) for name, year in record.get("first_years", {}).items()}
            _require(max(years.values(), default=0) < 10_000, years)
            measures = {name: _measure(**each) for name, each in record.get("measures", {}).items()}
            columns = {
                _text(name): KnownType(
                    _one_of(*get_args(Kind))(kind),
                    name in with_na,
                    name in as_written,
                    POSIX_FIRST_YEAR if version == 1 else years.get(name),
                    measures.get(name, Measure()),
                )
                for name, kind in record.get("columns", {}).items()
            }
        except (MlrError, TypeError, ValueError, AttributeError, OverflowError):
            message = "the model's record of how its data was read is damaged"
            raise MlrError("damaged-model", message, "fit and save the model again") from None
        return cls(options, marks.get("decimal"), marks.get("dates"), columns, version)

    @property
    def merges_spellings(self) -> bool:
        """Say whether `BERLIN` in new rows is the level `Berlin`."""
        return self.version > 1 and self.options.get("spellings") != "keep"

    def record(self) -> dict[str, Any]:
        """Convert to plain JSON, as a table and a model file hold it."""
        kept = {name: self.options[name] for name in _KEPT if self.options.get(name) is not None}
        columns = self.columns.items()
        record: dict[str, Any] = {
            "version": self.version,
            "options": {name: list(value) if name == "missing" else value for name, value in kept.items()},
            "decimal": self.decimal,
            "dates": self.dates,
            "columns": {name: known.kind for name, known in columns},
            "na_is_level": [name for name, known in columns if known.na_is_level],
            "as_written": [name for name, known in columns if known.as_written],
            "first_years": {name: known.first_year for name, known in columns if known.first_year},
        }
        if measures := {name: known.measure._asdict() for name, known in columns if any(known.measure)}:
            record["measures"] = measures
        return record

    def known_types(self, names: Collection[str]) -> dict[str, KnownType]:
        """Return what each of these columns was, ignoring letter case where no name matches exactly."""
        exact = set(names)
        folded = {name.casefold(): known for name, known in self.columns.items() if name not in exact}
        found = {name: self.columns.get(name) or folded.get(name.casefold()) for name in names}
        return {name: known for name, known in found.items() if known}

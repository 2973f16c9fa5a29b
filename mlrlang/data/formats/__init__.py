"""This package reads and writes files. A format is a module here, and a line in FORMATS.

Its reader has `open_source(path, options)`, which returns a `TableSource`. Its writer, if it has one, has
`write(file, batches, options)`. Neither is imported until a file needs it. `ipc` is a short one to start
from.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mlrlang.errors import MlrError, cause_of

if TYPE_CHECKING:
    from mlrlang.data.options import LoadOptions
    from mlrlang.data.source import TableSource


class Format(NamedTuple):
    """A `Format` says how to recognise a kind of file, and which names and options go with it."""

    title: str
    """`help load` lists it by this name."""
    signature: bytes
    """Its first bytes match this pattern. A file is read by those, since many an .xls is really text."""
    only_read: tuple[str, ...] = ()
    """Names with these endings are taken for data, but are not written."""
    written: tuple[str, ...] = ()
    """Names with these endings are written in this format."""
    writer: str | None = None
    """This module writes it, if the reader's does not."""
    options: tuple[str, ...] = ()
    """It takes these of the options that pick a part of a file."""
    compressible: bool = False


class WriteOptions(NamedTuple):
    """`WriteOptions` tell a writer what it needs to know besides the rows."""

    ending: str
    plain: bool = False
    """Text that looks like a formula is left unguarded."""
    n_rows: int = 0
    """The table has at least so many rows, by which one that is too long can be refused before the work."""


_SHEET = rb"\xd0\xcf\x11\xe0|PK\x03\x04.*?(\[Content_Types\]|_rels/|xl/|docProps/|mimetype|META-INF/)"
_JSON = rb'(\xef\xbb\xbf|\xff\xfe)?((//|#|```)[^\n]*\n)*[\s\0]*(\[[\s\0]*)?(\{[\s\0]*["}]|\[\s*(\]\s*$|\[))'
_R = rb"RD[AX][23]\r?\n|X\n\0\0|A\r?\n[23]\r?\n\d{6}"
_TEXT = "text.read"

FORMATS = {
    _TEXT: Format(
        "delimited text such as CSV (also compressed)",
        b"",
        (".gz",),
        written=(".csv", ".tsv"),
        writer="text.write",
        options=("table",),
        compressible=True,
    ),
    "sheet.read": Format(
        "xlsx, xls, ods",
        _SHEET,
        (".xls", ".ods"),
        written=(".xlsx",),
        writer="sheet.write",
        options=("sheet", "table"),
    ),
    "parquet": Format("Parquet", rb"PAR1[\x00-\x1f]", written=(".parquet",)),
    "ipc": Format("Arrow", rb"ARROW1\0|\xff{4}..\0\0", (".arrow", ".feather")),
    "json": Format("JSON", _JSON, (".jsonl", ".ndjson"), options=("table",), compressible=True),
    "sqlite": Format(
        "SQLite", rb"SQLite format 3\0", (".db", ".sqlite", ".sqlite3"), options=("table", "query")
    ),
    "stata": Format("Stata", rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00", (".dta",)),
    "spss": Format("SPSS", rb"\$FL[23]", (".sav", ".zsav")),
    "sas": Format("SAS", rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB", (".sas7bdat", ".xpt")),
    "r": Format("R", _R, (".rds", ".rda", ".rdata"), options=("table",), compressible=True),
}
"""Each format stands under the module that reads it. A file is in the last whose signature it has."""
WRITERS = {ending: each.writer or reader for reader, each in FORMATS.items() for ending in each.written}
DATA_ENDINGS = tuple(ending for each in FORMATS.values() for ending in (*each.written, *each.only_read))
_SIGNATURE_BYTES = 200
_REFUSALS = {
    "sheet": "is not a spreadsheet",
    "table": "holds only one table",
    "query": "is not an SQLite file",
}
"""This is what to say of a file whose format does not take the option."""


def open_source(path: Path, options: LoadOptions) -> TableSource:
    """Open a file in whichever format it has."""
    try:
        if path.is_dir():
            hint = f'name a file in it, or several with a pattern such as "{path.name}/*.csv"'
            raise MlrError("not-a-file", f"{path} is a folder, not a file", hint)
        if not path.is_file():
            hint = "name a file, or pipe the data in"
            raise MlrError("not-a-file", f"{path} is a device, not a file", hint)
        reader = _reader_of(path)
        for option, reason in _REFUSALS.items():
            if getattr(options, option) is not None and option not in FORMATS[reader].options:
                raise MlrError("bad-option", f"{path.name} {reason}", f"leave out {option}=")
        return import_module(f"{__name__}.{reader}").open_source(path, options)
    except OSError as problem:
        hint = "check that you may read it, and that no other program has it locked"
        raise MlrError("cannot-read", f"cannot read {path}: {cause_of(problem)}", hint) from None


def _reader_of(path: Path) -> str:
    """Name the module that reads a file, from its first bytes as they are or once they are decompressed."""
    from mlrlang.data.formats.compression import compression_of, unpacked

    def matching(start: bytes) -> list[str]:
        return [reader for reader, format in FORMATS.items() if re.match(format.signature, start, re.DOTALL)]

    with path.open("rb") as file:
        readers = matching(file.read(_SIGNATURE_BYTES))
    if readers == [_TEXT] and compression_of(path):
        with closing(unpacked(path, _SIGNATURE_BYTES)) as chunks:
            readers = [reader for reader in matching(next(chunks, b"")) if FORMATS[reader].compressible]
    return readers[-1]


def writer_for(ending: str) -> Callable[..., None]:
    """Return the function that writes files whose names have this ending."""
    return import_module(f"{__name__}.{WRITERS[ending]}").write

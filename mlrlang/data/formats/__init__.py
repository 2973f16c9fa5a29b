"""The file formats. A new one is a module with `open_source`, and a line in SIGNATURES."""

from __future__ import annotations

import re
from importlib import import_module
from pathlib import Path

from mlrlang.data.options import Options
from mlrlang.data.source import Source
from mlrlang.errors import MlrError

# A file goes by its first bytes, since many an .xls is really text. Whatever matches none is text.
SIGNATURES = {
    "parquet": rb"PAR1[\x00-\x1f]",
    "sheet": rb"\xd0\xcf\x11\xe0|PK\x03\x04.*?(\[Content_Types\]|_rels/|xl/|docProps/|mimetype|META-INF/)",
    "stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00",
}
_START = 200


def open_source(path: Path, options: Options) -> Source:
    try:
        if path.is_dir():
            hint = f'name a file in it, or several with a pattern such as "{path.name}/*.csv"'
            raise MlrError("not-a-file", f"{path} is a folder, not a file", hint)
        start = b""
        if path.is_file():  # A pipe can be read only once.
            with path.open("rb") as file:
                start = file.read(_START)
        name = next((name for name, mark in SIGNATURES.items() if re.match(mark, start, re.DOTALL)), "text")
        if name != "sheet" and options.sheet is not None:
            raise MlrError("bad-option", f"{path.name} is not a spreadsheet", "leave out sheet=")
        return import_module(f"{__name__}.{name}").open_source(path, options)
    except OSError as problem:
        cause = (problem.strerror or str(problem)).lower()
        hint = "check that you may read it, and that no other program has it locked"
        raise MlrError("cannot-read", f"cannot read {path}: {cause}", hint) from None

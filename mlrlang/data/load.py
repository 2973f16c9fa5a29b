"""This module goes from a file's name to a table, and says what was found on the way."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from mlrlang.data.assemble import Assembled, assemble
from mlrlang.data.formats import open_source
from mlrlang.data.options import LAYOUT, LoadOptions, Reading, checked
from mlrlang.data.scratch import temporary_folder
from mlrlang.data.source import Reopen, TableSource, too_wide
from mlrlang.data.table import Table
from mlrlang.errors import MlrError, cause_of, closest, did_you_mean
from mlrlang.limits import TABLE_COLUMNS
from mlrlang.result import Note
from mlrlang.wording import counted, listed

EXAMPLES = {
    "deliveries": "ten delivery trips: miles, deliveries, the price of gas, and hours of travel",
    "startups": "synthetic: what 50 startups spent, their city, and their profit",
    "ads": "synthetic: three advertising budgets, and the products sold",
    "stores": "synthetic: three stores over 48 months, with their price, advertising and units sold",
    "wages": "synthetic: 80 workers over 6 years, with their wage, union membership and schooling",
    "plants": "synthetic: 60 plants of two varieties on three feeds, with their weight and vitamin C",
    "cement": "Hald's data: four ingredients of 13 cements, and the heat given off as they set",
}


class Loaded(NamedTuple):
    """`Loaded` holds a table, with the notes from reading it and the line that says what was found."""

    table: Table
    notes: list[Note]
    summary: str


def load(path: str | os.PathLike[str], like: Mapping[str, Any] | None = None, **options: Any) -> Loaded:
    """Read a file, all the files that a pattern matches, or standard input for "-".

    `like` is the `reading` of an earlier table, whose conventions and column types then apply.
    """
    if os.fspath(path) == "-":
        return load_stream(sys.stdin.buffer, like=like, **options)
    given, paths = checked(options), _files(os.fspath(path))
    if paths[0].is_fifo():
        with paths[0].open("rb") as pipe:
            return load_stream(pipe, paths[0].name, like, **options)
    return _loaded(paths, given, like)


def load_stream(
    stream: BinaryIO, name: str = "standard input", like: Mapping[str, Any] | None = None, **options: Any
) -> Loaded:
    """Read the rest of a binary stream, in any format, as `load` would read a file called `name`."""
    given = checked(options)
    try:
        with temporary_folder() as folder:
            with (folder / name).open("wb") as copy:
                shutil.copyfileobj(stream, copy)
            return _loaded([folder / name], {**given, "transient": True}, like)
    except OSError as problem:
        hint = "check that the temporary folder has room, or set TMPDIR"
        raise MlrError("cannot-read", f"cannot read {name}: {cause_of(problem)}", hint) from None


def preview(path: str | os.PathLike[str], like: Mapping[str, Any] | None = None, **options: Any) -> Loaded:
    """Read only the first rows of a file, to learn its columns' names and likely types quickly."""
    given, first = checked(options), _files(os.fspath(path))[0]
    if first.is_fifo():
        raise MlrError("not-a-file", f"{first} is a pipe, which can be read only once", "name a file")
    local = {name: value for name, value in given.items() if name not in ("engine", "scheduler", "memory")}
    return _loaded([first], {**local, "preview": True}, like)


def _loaded(paths: list[Path], given: dict[str, Any], like: Mapping[str, Any] | None) -> Loaded:
    """Read files as one table, and add a note on its mixed columns."""
    table, notes, found = _assembled(paths, given, Reading.of({} if like is None else like))
    faulty = [name for name, field in table.fields.items() if field.kind == "mixed" and field.fault]
    if faulty and like is None and (fault := table.fields[faulty[0]].fault):
        rest = f" {listed(faulty[1:])} {'is' if len(faulty) == 2 else 'are'} mixed too." if faulty[1:] else ""
        notes.append(Note("mixed-column", f"{fault.message}.{rest}", fault.hint))
    if not table.in_memory:
        found.append("read in blocks on Dask" if given.get("engine") == "dask" else "read in blocks")
    origin = paths[0].name if len(paths) == 1 else counted(len(paths), "file")
    return Loaded(table, notes, _summary(table, origin, ", ".join(found)))


def load_example(name: str) -> Loaded:
    """Read one of the EXAMPLES."""
    if name not in EXAMPLES:
        hint = did_you_mean(name, EXAMPLES) or f"the examples are {listed(EXAMPLES)}"
        raise MlrError("unknown-example", f"no example named {name}", hint)
    table, notes, _ = load(Path(__file__).with_name("examples") / f"{name}.csv")
    return Loaded(table, notes, _summary(table, f"the example {name}", EXAMPLES[name]))


def _summary(table: Table, origin: str, found: str) -> str:
    kinds = Counter(field.kind for field in table.fields.values())
    sorts = listed(f"{n:,} mixed" if kind == "mixed" else counted(n, kind) for kind, n in kinds.most_common())
    size = f"{counted(table.n_rows, 'row')} and {counted(len(table.fields), 'column')}"
    return f"Loaded {size} from {origin}{f' ({found})' if found else ''}: {sorts}."


def _assembled(paths: list[Path], given: dict[str, Any], like: Reading) -> Assembled:
    """Open the files and read them, starting again if a late piece shows that one was opened wrongly."""
    kept = {name: value for name, value in like.options.items() if name not in (*LAYOUT, "encoding")}
    usual = like.options.get("encoding", "cp1252" if like.version == 1 else None)
    options = LoadOptions(**{**kept, **given}, usual_encoding=usual, version=like.version)
    remembered = {name: value for name, value in like.options.items() if getattr(options, name) is None}
    own = dict.fromkeys(paths, options)
    sources: dict[Path, TableSource] = {}
    while True:
        try:
            for path in paths:
                sources[path] = sources.get(path) or _opened(path, own[path], like)
            return assemble([sources[path] for path in paths], replace(options, **remembered), like)
        except Reopen as request:
            path, changes = request.args
            path = next(known for known in paths if known.absolute() == path.absolute())
            own[path] = replace(own[path], **changes)
            sources.pop(path, None)


def _opened(path: Path, options: LoadOptions, like: Reading) -> TableSource:
    """Open a file with the training file's layout, unless this file's own finds more of its columns."""
    kept = {
        name: like.options[name] for name in LAYOUT if name in like.options and getattr(options, name) is None
    }
    candidates = []
    if kept:
        with suppress(MlrError):
            candidates.append(open_source(path, replace(options, **kept)))
    if not candidates or len(like.known_types(candidates[0].names)) < len(like.columns):
        candidates.append(open_source(path, options))
    source = max(candidates, key=lambda source: len(like.known_types(source.names)) if kept else 0)
    if len(source.names) > TABLE_COLUMNS:
        raise too_wide(path)
    if not source.names:
        raise MlrError("empty-file", f"{path.name} has no columns", "check how it was written")
    return source


def _files(name: str) -> list[Path]:
    """Return the file of this name, or the files that it matches as a pattern, or raise a helpful error."""
    path = Path(name)
    if "\0" not in name and os.path.exists(name):  # noqa: PTH110  Path.exists raises for a name too long.
        return [path]
    if re.match(r"(.*[/\\])?(https?|s3|gs|ftp):[/\\]", name):
        raise MlrError("missing-file", "load reads files, not web addresses", "download it first")
    if "\0" not in name and re.search(r"[*?[]", name):
        import glob

        # Folders that exist are taken as they are spelled, whatever brackets are in their names.
        base = next((folder for folder in path.parents if os.path.isdir(folder)), Path())  # noqa: PTH112
        found = glob.glob(str(path.relative_to(base)), root_dir=base, recursive=True)  # noqa: PTH207
        files = [base / match for match in sorted(found, key=_natural) if (base / match).is_file()]
        if files := [file for file in files if not _is_bookkeeping(file.relative_to(base))]:
            return files
        raise MlrError(
            "missing-file", f"no file matches {name}", f"check the pattern against {base.absolute()}"
        )
    try:
        near = closest(path.name, [entry.name for entry in path.parent.iterdir()])
        hint = f'did you mean "{near}"?' if near else f"it was looked for in {path.parent.absolute()}"
    except PermissionError:
        raise MlrError("cannot-read", f"cannot read {name}: permission denied", "check its folder") from None
    except (OSError, ValueError):
        hint = f"there is no folder {path.parent}"
    raise MlrError("missing-file", f"no file named {name}", hint)


def _is_bookkeeping(match: Path) -> bool:
    """Tell whether a match is among Spark's markers and unfinished work, or is a lock file of Excel's."""
    in_hidden_folder = any(folder.startswith("_") and "=" not in folder for folder in match.parts[:-1])
    markers = "_SUCCESS", "_metadata", "_common_", "_committed_", "_started_", "~$"
    return in_hidden_folder or match.name.startswith(markers)


def _natural(name: str) -> list[Any]:
    """Make a sort key under which part2 comes before part10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", name))]

"""A text file as UTF-8 that can be read from any position, however it was compressed or encoded."""

from __future__ import annotations

import codecs
import io
import re
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

from mlrlang.data.options import Options
from mlrlang.data.source import Reopen, damaged, require_unchanged, stamp_of
from mlrlang.errors import MlrError, cause_of
from mlrlang.progress import report

_CHUNK = 1 << 20
_HELD_BYTES = 1 << 18
_COMPRESSIONS = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bz2",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"PK\3\4": "zip",
}
_ENCODING_NAMES = {"cp1252": "Windows-1252", "utf_16": "UTF-16", "utf_16_le": "UTF-16", "utf_16_be": "UTF-16"}
_FOREIGN = {
    rb"%PDF": "a PDF document",
    rb"\$FL[23]": "an SPSS file",
    rb"RD[AX]\d|X\n\0\0": "an R data file",
    rb"SQLite format": "an SQLite database",
    rb"ARROW1": "an Arrow file",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": "a web page or XML",
    rb"\s*(\[\s*)?\{\s*\"": "JSON",
}


@dataclass(frozen=True)
class Content:
    """The bytes are in `data`, or else in the file `location`."""

    path: Path
    size: int
    data: bytes | None = field(default=None, repr=False)
    location: Path | None = None
    stamp: tuple[int, int] | None = None
    """For the user's own file, which may change and is not yet known to be UTF-8 throughout."""

    def read(self, start: int, stop: int) -> bytes:
        if self.data is not None:
            return self.data[start:stop]
        assert self.location
        try:
            with self.location.open("rb") as file:
                file.seek(start)
                return file.read(max(0, min(stop, self.size) - start))
        finally:
            self.require_unchanged()

    def require_unchanged(self) -> None:
        if self.location and self.stamp:
            require_unchanged(self.location, self.stamp)

    def line_end(self, position: int) -> int:
        """Just after the first line end from `position` on."""
        step = 4_096
        while data := self.read(position, position + step):
            if (found := data.find(b"\n")) >= 0:
                return position + found + 1
            position, step = position + len(data), min(4 * step, _CHUNK)
        return self.size


def open_content(path: Path, options: Options) -> tuple[Content, list[str]]:
    """Also phrases for what was found."""
    if not (path.is_file() or path.is_fifo()):
        raise MlrError("not-a-file", f"{path} is a device, not a file", "name a file, or pipe the data in")
    with path.open("rb") as file:
        stamp = stamp_of(path)
        compression = _compression(file.peek(10))
        chunks = _unpacked(path, file, compression)
        head = next(chunks, b"")
        encoding = options.encoding or _encoding(path, head, options)
        found = [
            _ENCODING_NAMES.get(name, name) for name in (compression, encoding) if name not in ("", "utf-8")
        ]
        old_mac = b"\r" in head and head.count(b"\r") > head.count(b"\r\n")
        if path.is_file() and not (compression or old_mac) and encoding == "utf-8" and not options.encoding:
            return Content(path, stamp[0], None, path.absolute(), stamp), found
        return _spooled(path, _decoded(path, chain([head], chunks), encoding, options)), found


def _compression(start: bytes) -> str:
    name = next((name for mark, name in _COMPRESSIONS.items() if start.startswith(mark)), "")
    return "" if name == "bz2" and start[4:6] not in (b"1A", b"\x17r") else name


def _unpacked(path: Path, file: Any, compression: str) -> Iterator[bytes]:
    try:
        if compression == "zip":
            file = _only_member(path, file)
        elif compression == "zstd":
            file = import_module("pyarrow").CompressedInputStream(file, "zstd")
        elif compression:
            file = import_module({"gzip": "isal.igzip", "xz": "lzma"}.get(compression, compression)).open(
                file
            )
        yield from iter(partial(file.read, _CHUNK), b"")
    except MlrError:
        raise
    except Exception as problem:  # Each library has several errors of its own.
        if not compression:
            raise
        raise damaged(
            path, "a zip archive or workbook" if compression == "zip" else compression, problem
        ) from None


def _only_member(path: Path, file: Any) -> Any:
    import zipfile

    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.", name)]
    if len(names) != 1:
        raise MlrError(
            "unknown-format", f"{path.name} holds {len(names)} files", "unpack it, and load the one you want"
        )
    return archive.open(names[0])


def _encoding(path: Path, head: bytes, options: Options) -> str:
    for pattern, what in _FOREIGN.items():
        if re.match(pattern, head[:200].removeprefix(codecs.BOM_UTF8)):
            raise _not_a_table(path, f"is {what}")
    marked = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    wide = marked or (0 in head and 10 * head.count(0) > len(head))
    if not wide and not options.sample and is_utf8(head, whole=len(head) < _CHUNK):
        encoding: str | None = "utf-8"
    elif head.startswith(codecs.BOM_UTF8):
        raise undecodable(path, "UTF-8")
    elif options.usual_encoding and not wide and not options.usual_encoding.startswith(("utf", "ascii")):
        encoding = options.usual_encoding
    else:
        from charset_normalizer import from_bytes

        among = ["utf_16", "utf_16_le", "utf_16_be"] if wide else ["cp1252"]
        best = from_bytes(
            options.sample or head, cp_isolation=among, threshold=100, enable_fallback=False
        ).best()
        encoding = best.encoding if best else None
    start = head[:4_096].decode(encoding or ("utf-16" if marked else "latin-1"), "replace")
    if 50 * len(re.findall(r"[\0-\x08\x0e-\x19]", start)) > len(start) + 50:
        raise _not_a_table(path, "is a binary file, not text")
    if not encoding:
        raise undecodable(path, "UTF-8, UTF-16 or Windows-1252")
    return encoding


def is_utf8(data: bytes, whole: bool = True) -> bool:
    try:
        return data.isascii() or codecs.utf_8_decode(data, "strict", whole) is not None
    except UnicodeDecodeError:
        return False


def _not_a_table(path: Path, what: str) -> MlrError:
    hint = "save the table as CSV, xlsx, ods, Parquet or Stata; only text may be compressed"
    return MlrError("unknown-format", f"{path.name} {what}", hint)


def undecodable(path: Path, encoding: str) -> MlrError:
    hint = 'name its encoding, such as encoding="cp1254" or encoding="shift_jis", or check that it is whole'
    return MlrError("bad-encoding", f"{path.name} is not {encoding} text", hint)


def _decoded(path: Path, chunks: Iterator[bytes], encoding: str, options: Options) -> Iterator[bytes]:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    chunk = b""
    try:
        for chunk in chunks:
            yield decoder.decode(chunk).encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError:
        if encoding == "utf-8" and not options.encoding and path.is_file():
            raise Reopen(path, {"sample": chunk or b" "}) from None
        raise undecodable(path, _ENCODING_NAMES.get(encoding, encoding)) from None


def _spooled(path: Path, chunks: Iterator[bytes]) -> Content:
    """In memory while it is small, else in a temporary file that lasts as long as the content."""
    held, size = [], 0
    for chunk in chunks:
        held.append(chunk)
        if (size := size + len(chunk)) > _HELD_BYTES:
            break
    else:
        return Content(path, size, b"".join(held))
    import tempfile

    handle, name = tempfile.mkstemp(prefix="mlrlang-")
    location = Path(name)
    try:
        with open(handle, "wb") as file:  # noqa: PTH123
            for chunk in chain(held, chunks):
                file.write(chunk)
                report(f"Unpacking {path.name}")
        content = Content(path, location.stat().st_size, None, location)
    except BaseException as problem:
        location.unlink()
        if isinstance(problem, OSError):
            message = f"cannot unpack {path.name} into {location.parent}: {cause_of(problem)}"
            raise MlrError("cannot-read", message, "free some space there, or set TMPDIR") from None
        raise
    weakref.finalize(content, location.unlink, missing_ok=True)
    return content

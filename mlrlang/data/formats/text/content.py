"""This module gives a text file as UTF-8, readable from any position, however it was packed or encoded."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import accumulate, chain, islice
from pathlib import Path

from mlrlang.data.formats.compression import CHUNK_BYTES, compression_of, unpacked
from mlrlang.data.formats.layout import HEAD_ROWS
from mlrlang.data.options import PREVIEW_ROWS, LoadOptions
from mlrlang.data.scratch import UnnamedFile
from mlrlang.data.source import Reopen, require_unchanged, stamp_of
from mlrlang.errors import MlrError, cause_of
from mlrlang.progress import report

_HELD_BYTES = 1 << 18
"""Unpacked text of up to this size needs no temporary file."""
ENCODING_NAMES = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "utf-16-le": "UTF-16",
    "utf-16-be": "UTF-16",
    "cp1252": "Windows-1252",
    "cp1251": "Windows-1251",
    "cp1254": "Windows-1254",
    "cp932": "Shift JIS",
    "gb18030": "GB 18030",
    "cp949": "Windows-949",
}
"""These encodings are detected. With more of them, small Western files are mistaken."""
_LATIN = {"cp1252", "cp1254"}
_OTHER_SCRIPT = rb"[\x80-\xff]{3}|\0|^\xff\xfe|^\xfe\xff"
"""Text without such bytes is in Latin letters. Offered other scripts, chardet takes £ or é for Cyrillic."""
_FOREIGN = {
    rb"%PDF": "a PDF document",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": "a web page or XML",
}


@dataclass(frozen=True)
class Content:
    """`Content` is the text of the file `path`, held in `data`, in a temporary `copy`, or in the file."""

    path: Path
    size: int
    data: bytes | None = field(default=None, repr=False)
    copy: UnnamedFile | None = None
    stamp: tuple[int, int] | None = None
    """This is set for the file itself, which may change and is not yet known to be UTF-8 throughout."""

    def read(self, start: int, stop: int) -> bytes:
        """Return the bytes between two positions."""
        if (stop := min(stop, self.size)) <= start:
            return b""
        if self.data is not None:
            return self.data[start:stop]
        if self.copy:
            return bytes(self.copy.view(start, stop))
        try:
            with self.path.open("rb") as file:
                file.seek(start)
                return file.read(stop - start)
        finally:
            self.require_unchanged()

    def require_unchanged(self) -> None:
        """Raise an error if the text is in a file that has changed since it was opened."""
        if self.stamp:
            require_unchanged(self.path, self.stamp)

    def line_end(self, position: int) -> int:
        """Return the position just after the first line end from `position` on."""
        step = 4_096
        while data := self.read(position, position + step):
            if (found := data.find(b"\n")) >= 0:
                return position + found + 1
            position, step = position + len(data), min(4 * step, CHUNK_BYTES)
        return self.size


def open_content(path: Path, options: LoadOptions) -> tuple[Content, str, list[str]]:
    """Return a file's text, its encoding, and phrases for what was found."""
    stamp, compression = stamp_of(path), compression_of(path)
    with closing(unpacked(path)) as chunks:
        head = next(chunks, b"")
        encoding = options.encoding or _encoding(path, head, options)
        found = [
            ENCODING_NAMES.get(name, name) for name in (compression, encoding) if name and name != "utf-8"
        ]
        old_mac = b"\r" in head and head.count(b"\r") > head.count(b"\r\n")
        as_it_is = encoding == "utf-8" and not (compression or old_mac or options.encoding)
        if as_it_is and not (options.transient or options.preview):
            return Content(path.absolute(), stamp[0], stamp=stamp), encoding, found
        text = _decoded(path, chain([head], chunks), encoding, options)
        return _first_lines(path, text) if options.preview else _spooled(path, text), encoding, found


def _encoding(path: Path, head: bytes, options: LoadOptions) -> str:
    """Return a file's encoding: UTF-8 if it can be, else the training file's, else the one detected."""
    for pattern, what in _FOREIGN.items():
        if re.match(pattern, head[:200].removeprefix(codecs.BOM_UTF8)):
            raise _not_a_table(path, f"is {what}")
    one_byte = 0 not in head[:4_096] and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding: str | None
    few_nulls = 10 * head.count(0) <= len(head)  # UTF-16 of Latin letters is valid UTF-8, but half nulls.
    if few_nulls and not options.sample and is_utf8(head, len(head) < CHUNK_BYTES):
        encoding = "utf-8"
    elif head.startswith(codecs.BOM_UTF8):
        raise undecodable(path, "UTF-8")
    elif one_byte and options.usual_encoding and not options.usual_encoding.startswith(("utf", "ascii")):
        encoding = options.usual_encoding
    else:
        encoding = _detected(options.sample or head, one_byte)
    start = head[:4_096].decode(encoding or "latin-1", "replace")
    control_characters = len(re.findall(r"[\0-\x08\x0e-\x19]", start))
    if not encoding or control_characters > 1 + len(start) / 50:
        raise _not_a_table(path, "is a binary file, not text")
    return encoding


def _detected(sample: bytes, one_byte: bool) -> str | None:
    """Ask chardet for the encoding of text that is not UTF-8. With `one_byte`, it is not UTF-16 either."""
    import chardet

    if one_byte:  # Lines of plain numbers say nothing of the encoding, and chardet reads only the start.
        sample = b"\n".join(line for line in sample.splitlines() if not line.isascii())
    candidates = ENCODING_NAMES.keys() - {"utf-8"} if re.search(_OTHER_SCRIPT, sample) else _LATIN
    return chardet.detect(sample, include_encodings=candidates, compat_names=False)["encoding"]


def is_utf8(data: bytes, whole: bool = True) -> bool:
    """Tell whether bytes are UTF-8. Unless they are the `whole`, they may end within a character."""
    try:
        return data.isascii() or codecs.getincrementaldecoder("utf-8")().decode(data, whole) is not None
    except UnicodeDecodeError:
        return False


def _not_a_table(path: Path, what: str) -> MlrError:
    hint = "save it as CSV or another format that help load lists; only text may be compressed"
    return MlrError("unknown-format", f"{path.name} {what}", hint)


def undecodable(path: Path, encoding: str) -> MlrError:
    """Make the error for text that is not in the encoding that it was taken to have."""
    hint = 'name its encoding, such as encoding="cp1254" or encoding="shift_jis", or check that it is whole'
    return MlrError("bad-encoding", f"{path.name} is not {encoding} text", hint)


def _decoded(path: Path, chunks: Iterator[bytes], encoding: str, options: LoadOptions) -> Iterator[bytes]:
    """Convert chunks to UTF-8 with plain line ends."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    chunk = b""
    try:
        for chunk in chunks:
            yield decoder.decode(chunk).encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError:
        if encoding == "utf-8" and not options.encoding:
            raise Reopen(path, {"sample": chunk or b" "}) from None
        raise undecodable(path, ENCODING_NAMES.get(encoding, encoding)) from None


def _spooled(path: Path, chunks: Iterator[bytes]) -> Content:
    """Keep text in memory while it is small, else in a temporary file that lasts as long as the content."""
    held, size = [], 0
    for chunk in chunks:
        held.append(chunk)
        if (size := size + len(chunk)) > _HELD_BYTES:
            break
    else:
        return Content(path, size, b"".join(held))
    try:
        copy = UnnamedFile()
        for chunk in chain(held, chunks):
            copy.append(chunk)
            report(f"Unpacking {path.name}")
    except OSError as problem:
        message = f"cannot unpack {path.name} into the temporary folder: {cause_of(problem)}"
        raise MlrError("cannot-read", message, "free some space there, or set TMPDIR") from None
    return Content(path, copy.size, copy=copy)


def _first_lines(path: Path, chunks: Iterator[bytes]) -> Content:
    """Keep the whole lines of the first chunk, ending where no quote is open if there is such a place."""
    data = next(chunks, b"")
    if any(islice(chunks, 2)) and b"\n" in data:
        lines = data.split(b"\n")[:-1][: PREVIEW_ROWS + HEAD_ROWS]
        closed = [
            at for at, quotes in enumerate(accumulate(line.count(b'"') for line in lines)) if quotes % 2 == 0
        ]
        data = b"\n".join(lines[: closed[-1] + 1] if closed else lines) + b"\n"
    return Content(path, len(data), data)

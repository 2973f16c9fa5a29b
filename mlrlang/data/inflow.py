"""This module reads delimited text that is still arriving through a pipe, as one table after another."""

from __future__ import annotations

import codecs
import io
import os
import select
import time
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

from mlrlang.data.formats.text.dialect import Dialect, find_dialect
from mlrlang.data.load import Loaded, load_stream

_PATIENCE = 0.25
"""A row waits so many seconds for others to join it."""
_HEAD_BYTES, _PART_BYTES = 1 << 16, 4 << 20


class Inflow:
    """An `Inflow` holds what has arrived of a stream, and waits for more."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream, self.held, self.ended = stream, bytearray(), False

    @staticmethod
    def suits(stream: BinaryIO) -> bool:
        """Say whether a stream may keep its reader waiting, on a system that can tell when."""
        return os.name == "posix" and not stream.seekable()

    def read(self, size: int) -> bytes:
        """Read as from the stream itself, for input that is to be taken whole after all."""
        start, self.held = bytes(self.held), bytearray()
        return start or self.stream.read(size)

    def gather(self) -> None:
        """Wait for more input, and take all that comes soon after it."""
        deadline, goal = None, len(self.held) + _PART_BYTES
        while not self.ended and len(self.held) < goal:
            left = deadline and deadline - time.monotonic()
            if left is not None and (left <= 0 or not select.select([self.stream], [], [], left)[0]):
                return
            chunk = os.read(self.stream.fileno(), 1 << 20)
            self.held += chunk
            self.ended, deadline = not chunk, deadline or time.monotonic() + _PATIENCE

    def header(self) -> tuple[Dialect, list[str]]:
        """Wait for the first line. Return the dialect of the lines that have come, and that line's names."""
        while not self.ended and b"\n" not in self.held and len(self.held) < _PART_BYTES:
            self.gather()
        head = self._lines()[: self.held.find(b"\n", _HEAD_BYTES) + 1 or None]
        dialect, rows = find_dialect(head.removeprefix(codecs.BOM_UTF8), quote=True)
        is_one_line = rows and dialect.whole_rows(head[: head.find(b"\n") + 1])
        return dialect, rows[0].cells if is_one_line else []

    def tables(self, like: Mapping[str, Any]) -> Iterator[Loaded]:
        """Yield the rows as they come. A decimal mark or an order of dates holds from when it is found."""
        dialect, _ = self.header()
        header = self._take(self.held.find(b"\n") + 1)
        while True:
            lines = self._take(len(self.held) if self.ended else dialect.whole_rows(self._lines()))
            if lines or self.ended:
                part = load_stream(
                    io.BytesIO(header + lines), like=like, sep=dialect.sep, skip=0, header=True
                )
                like = {**like, **{key: part.table.reading[key] for key in ("decimal", "dates")}}
                yield part
            if self.ended:
                return
            self.gather()

    def _lines(self) -> bytes:
        """Return what has arrived, up to its last line end."""
        return bytes(self.held[: self.held.rfind(b"\n") + 1])

    def _take(self, size: int) -> bytes:
        taken = bytes(self.held[:size])
        del self.held[:size]
        return taken

"""This module prints results to standard output, and errors and progress to standard error."""

from __future__ import annotations

import codecs
import errno
import io
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

from mlrlang import progress
from mlrlang.errors import MlrError
from mlrlang.render import render_error, render_pieces
from mlrlang.result import Result

GREETING = "mlrlang: multiple linear regression. Type help, or: load example deliveries"
STOPPED = "Stopped. What had finished is kept."
_PIPED_WIDTH = 100
_QUIET_SECONDS = 0.4
"""A statement that ends sooner than this shows no progress."""
_TICK_SECONDS = 1.0
"""The line of progress is drawn again this often while the work itself says nothing."""
_WORKING: tuple[str, float | None] = ("working", None)
_LOOKALIKES = {
    "-": "─━−–—",
    "|": "│",
    "+": "┌┐└┘├┤┬┴┼",
    "'": "‘’",
    '"': "“”",
    "x": "×",
    ":": "┊",
    "o": "●•",
    "#": "░▒▓█▁▂▃▄▅▆▇",
    ".": "·┈" + "".join(map(chr, range(0x2801, 0x2900))),  # Plots draw points in Braille.
    " ": "\u2800",
}


def _nearest_ascii(problem: UnicodeError) -> tuple[str, int]:
    """Give a codec the nearest ASCII for a character that it cannot encode."""
    from unicodedata import normalize

    assert isinstance(problem, UnicodeEncodeError)
    sign = problem.object[problem.start]
    plain = next((plain for plain, signs in _LOOKALIKES.items() if sign in signs), "")
    plain = plain or normalize("NFKD", sign).encode("ascii", "ignore").decode()
    return plain[:1] or "?", problem.start + 1


def prepare_streams(format: str) -> None:
    """Set files and pipes to UTF-8. A terminal keeps its encoding, with ASCII for what that lacks."""
    codecs.register_error("nearest-ascii", _nearest_ascii)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, io.StringIO())
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            keeps = format != "json" and (stream.isatty() or os.environ.get("PYTHONIOENCODING"))
            stream.reconfigure(encoding=stream.encoding if keeps else "utf-8", errors="nearest-ascii")


def takes_color(stream: TextIO) -> bool:
    """Say whether a stream is a terminal on which colour is wanted."""
    if not stream.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    # The old Windows console prints colour codes as they are.
    return os.name != "nt" or any(name in os.environ for name in ("WT_SESSION", "TERM", "TERM_PROGRAM"))


def width_of(stream: TextIO) -> int:
    """Return how many characters a line on this stream may have."""
    if (columns := os.environ.get("COLUMNS", "")).isdecimal() and int(columns):
        return int(columns)
    try:
        return os.get_terminal_size(stream.fileno()).columns or _PIPED_WIDTH
    except (OSError, ValueError):
        return _PIPED_WIDTH


class Console:
    """A `Console` prints results and errors in one format. If `quiet`, it prints only a result's notes."""

    def __init__(self, format: str = "text", quiet: bool = False) -> None:
        self.format, self.quiet = format, quiet
        self.aside = False
        """This is true if standard output carries a table, so that all else goes to standard error."""
        self.begun: set[object] = set()
        """On these streams the next result or error needs a blank line before it."""
        self._next_progress = 0.0
        self._progress_width = 0
        self._started, self._latest = 0.0, _WORKING
        self._drawing = threading.RLock()

    def show(self, result: Result) -> None:
        """Print a result."""
        if self.quiet:
            if not result.notes:
                return
            result = Result(notes=result.notes, command=result.command, line=result.line)
        stream = self._stream(is_message=self.quiet)
        pieces = render_pieces(result, self.format, width=width_of(stream), color=takes_color(stream))
        with self._drawing:
            self._write(stream, pieces)

    def _stream(self, is_message: bool) -> TextIO:
        """Choose the stream to print on. In JSON, errors and notes are lines among the results."""
        return sys.stderr if self.aside or (is_message and self.format != "json") else sys.stdout

    def error(self, error: MlrError) -> None:
        """Print an error."""
        if error.__cause__ and os.environ.get("MLRLANG_DEBUG"):
            import traceback

            traceback.print_exception(error.__cause__)
        stream = self._stream(is_message=True)
        width, color = width_of(stream), takes_color(stream)
        text = render_error(
            error, self.format, command=error.command, line=error.line, width=width, color=color
        )
        with self._drawing:
            self._write(stream, [text])

    def _write(self, stream: TextIO, pieces: Iterable[str]) -> None:
        self._clear_progress()
        place = "terminal" if stream.isatty() else stream
        spaced = self.format != "json" and place in self.begun
        written = False
        try:
            for piece in filter(None, pieces):
                stream.write("\n" + piece if spaced and not written else piece)
                written = True
            if written:
                stream.write("\n")
            stream.flush()
        except OSError as problem:
            if os.name == "nt" and problem.errno == errno.EINVAL:  # How Windows reports a closed pipe.
                raise BrokenPipeError from None
            raise
        if written:
            self.begun.add(place)
        self._clear_progress()

    @contextmanager
    def showing_progress(self) -> Iterator[None]:
        """Show a line of progress for long work within this context, if standard error is a terminal."""
        self._clear_progress()
        is_shown, finished = sys.stderr.isatty() and not self.quiet, threading.Event()
        if is_shown:
            threading.Thread(target=self._tick, args=[finished], daemon=True).start()
        try:
            with progress.listening(self._progress if is_shown else None):
                yield
        finally:
            finished.set()
            with self._drawing:
                self._clear_progress()

    def _tick(self, finished: threading.Event) -> None:
        """Count the seconds, so that one long step, or work that reports nothing, is seen to be alive."""
        while not finished.wait(_TICK_SECONDS):
            with self._drawing:
                if not (finished.is_set() or self.aside):
                    self._draw_progress()

    def _progress(self, activity: str, share: float | None) -> None:
        with self._drawing:
            self._latest = activity, share
            self._draw_progress()

    def _draw_progress(self) -> None:
        if (now := time.monotonic()) < self._next_progress:
            return
        from mlrlang.render.terminal import cells, head, padded, visible

        (activity, share), seconds = self._latest, int(now - self._started)
        line = visible(activity) + (f"  ({seconds:,} s)" if seconds else "")
        if share is not None:
            done = round(20 * min(max(share, 0), 1))
            line = f"{'━' * done}{'·' * (20 - done)} {share:4.0%}  {line}"
        line = head(line, width_of(sys.stderr) - 1)
        print("\r" + padded(line, self._progress_width), end="", file=sys.stderr, flush=True)
        self._next_progress, self._progress_width = now + 0.1, max(cells(line), self._progress_width)

    def _clear_progress(self) -> None:
        if self._progress_width:
            width = min(self._progress_width + len("^C"), width_of(sys.stderr) - 1)
            print(f"\r{' ' * width}\r", end="", file=sys.stderr, flush=True)
        self._started, self._latest = time.monotonic(), _WORKING
        self._next_progress, self._progress_width = self._started + _QUIET_SECONDS, 0

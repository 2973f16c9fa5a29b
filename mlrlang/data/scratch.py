"""This module makes temporary files that are removed even if the process is terminated."""

from __future__ import annotations

import mmap
import shutil
import signal
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_temporary: set[Path] = set()


class UnnamedFile:
    """An `UnnamedFile` is a private temporary file, which the system removes however the process ends."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(prefix="mlrlang-", buffering=0)  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.size = 0

    def append(self, data: bytes | memoryview) -> None:
        """Write all the data at the end, or raise OSError."""
        while data:
            written = self.file.write(data)
            data, self.size = data[written:], self.size + written

    def view(self, start: int, stop: int) -> memoryview:
        """Map some bytes into memory. A position in the file would be shared by threads and forks."""
        lead = start % mmap.ALLOCATIONGRANULARITY
        mapped = mmap.mmap(
            self.file.fileno(), lead + stop - start, access=mmap.ACCESS_READ, offset=start - lead
        )
        return memoryview(mapped)[lead:]


@contextmanager
def temporary(path: Path) -> Iterator[Path]:
    """Remove a file or folder when the block ends, or when SIGTERM ends the process first.

    SIGTERM is caught only while the block lasts, and only if the program has left it at its default. The
    process then still dies of that signal. A program with a handler of its own keeps it.
    """
    catches = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    )
    _temporary.add(path)
    if catches:
        signal.signal(signal.SIGTERM, _terminate)
    try:
        yield path
    finally:
        _remove(path)
        _temporary.discard(path)
        if catches and signal.getsignal(signal.SIGTERM) is _terminate:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Make a private folder that lasts as long as the block."""
    with temporary(Path(tempfile.mkdtemp(prefix="mlrlang-"))) as folder:
        yield folder


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _terminate(number: int, _frame: object) -> None:
    """Remove the temporary files, and then die of the signal."""
    for path in list(_temporary):
        _remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)

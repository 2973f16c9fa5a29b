"""This module removes temporary files that have a name, even if the process is terminated."""

from __future__ import annotations

import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_temporary: set[Path] = set()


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

"""This module writes a file so that a failure or an interrupt leaves the old one whole."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from mlrlang.data.scratch import temporary
from mlrlang.errors import MlrError, cause_of

_NO_ROOM = ("the disk is full", "free some space, or write to another disk")
_NOT_ALLOWED = ("permission denied", "write somewhere else, or close the program that has the file open")
_CAUSES = {
    errno.ENOSPC: _NO_ROOM,
    errno.EDQUOT: _NO_ROOM,
    errno.EACCES: _NOT_ALLOWED,
    errno.EPERM: _NOT_ALLOWED,
    errno.EROFS: ("the disk is read-only", "write somewhere else"),
    errno.EISDIR: ("it is a folder", "add a file name"),
    errno.ENOENT: ("its folder does not exist", "create the folder first, or check its spelling"),
    errno.ENOTDIR: ("part of its path is a file, not a folder", "check the path"),
}


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` once the block ends well."""
    if "\0" in os.fspath(path):
        raise MlrError("cannot-write", "a file name cannot hold a null character", "choose another name")
    try:
        with _replacing(Path(path)) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as problem:
        unknown = (cause_of(problem), "write somewhere else")
        cause, hint = _CAUSES.get(problem.errno or 0, unknown)
        raise MlrError("cannot-write", f"cannot write {path}: {cause}", hint) from None


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a draft beside the file, and rename it over the file once it is complete and on the disk."""
    old = path.stat() if path.exists() else None
    if old and stat.S_ISDIR(old.st_mode):
        raise OSError(errno.EISDIR, "")
    if old and not stat.S_ISREG(old.st_mode):
        # A pipe or a device has no contents to keep, and renaming over it would destroy it.
        with path.open("wb") as file:
            yield file
        return
    if old and not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, "")
    target = Path(os.path.realpath(path))  # A link stays a link.
    draft = target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.tmp")
    with temporary(draft):
        with draft.open("xb") as file:
            if old:
                with suppress(OSError):  # Some file systems keep no modes.
                    draft.chmod(stat.S_IMODE(old.st_mode))
            yield file
            if not file.closed:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(target)

"""This module compiles functions with numba, and caches them."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar, cast

from numba import njit, typeof

from mlrlang import progress

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}


def step(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return cast(Function, njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a step by pasting it into its callers."""
    return cast(Function, njit(inline="always")(function))


def entry(function: Function) -> Function:
    """Compile the function that Python calls, and cache it with its steps.

    A cache that is damaged, or cannot be written, costs a compilation and never an error.
    """
    # Numba names the cache after the function, and would miss an edit to a step in another file.
    files = [Path(__file__), *sorted(Path(function.__code__.co_filename).parent.glob("*.py"))]
    source = b"".join(path.read_bytes() for path in files)
    function.__qualname__ += f"_{zlib.crc32(source):08x}"
    ready: list[Callable[..., Any]] = []
    lock = Lock()

    @wraps(function)
    def run(*arguments: Any) -> Any:
        with lock:
            if not ready:
                progress.report("loading compiled code, which takes some seconds on first use")
                ready.append(_compiled(function, tuple(map(typeof, arguments))))
        return ready[0](*arguments)

    return cast(Function, run)


def _compiled(function: Callable[..., Any], signature: tuple[Any, ...]) -> Callable[..., Any]:
    """Compile a function for one signature, through numba's cache if that can be read or written."""
    # A cache can fail in any way that a file or a pickle can. A fault in the function is raised again below.
    with suppress(Exception):
        cached = njit(cache=True, nogil=True, **_OPTIONS)(function)
        try:
            cached.compile(signature)
        except Exception:
            if not cached.signatures:  # It could not be read, so empty it and fill it again.
                cached.recompile()
                cached.compile(signature)
        return cached
    return njit(nogil=True, **_OPTIONS)(function)

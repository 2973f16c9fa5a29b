"""How this package's functions are compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

from mlrlang.stats.subsets.depth.cache import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. Compiled code allocates nothing, so it can do without numba's
# reference counts, which would cost more than the arithmetic on arrays this small.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def step(function: Function) -> Function:
    """For a function that only compiled code calls. It compiles sooner without a wrapper for Python."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return cast(Function, njit(**options)(function))


def inlined(function: Function) -> Function:
    """For a step to be pasted into its caller: one that is tiny, or that returns a node, as no call can."""
    return cast(Function, njit(inline="always")(function))


def entry(function: Function) -> Function:
    """For the function that Python calls, whose cache holds the steps too."""
    # Numba would miss an edit to a step in another file. It names the cache after the function.
    function.__qualname__ += f"_{fingerprint()}"
    try:
        return cast(Function, njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither the install nor the user's cache folder can be written.
        return cast(Function, njit(nogil=True, **_OPTIONS)(function))

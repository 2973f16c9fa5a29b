"""This module loads SciPy's special functions without the wait for `scipy.special` to import.

Its compiled functions load in a few milliseconds. The package around them then wraps them for other array
libraries, and to do so imports all of NumPy, f2py and testing included: about 120 ms of a small script. Going
round it leaves `scipy.special.errstate` broken, so only our own command does so, never a host program.
"""

from __future__ import annotations

import sys
import threading
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any

_PACKAGE = "scipy.special"
_AS_SLOW = "scipy.linalg"
"""From SciPy 1.18 the compiled functions import two compiled modules of this package."""

own_process = False
"""The command line sets this, to say that no other program's code runs here."""


@cache
def special(name: str) -> Any:
    """Return the ufunc `scipy.special.<name>`."""
    # Another thread that imported a package just now would get the empty one below.
    if own_process and _PACKAGE not in sys.modules and threading.active_count() == 1:
        specs = [find_spec(package) for package in (_PACKAGE, _AS_SLOW) if package not in sys.modules]
        empty = {spec.name: module_from_spec(spec) for spec in specs if spec}
        sys.modules.update(empty)
        try:
            with suppress(ImportError, AttributeError):  # The module is private, so SciPy may move it.
                return getattr(import_module(f"{_PACKAGE}._ufuncs"), name)
        finally:
            # Left there, those two would never become attributes of the real package.
            parts = [part for part in sys.modules if _AS_SLOW in empty and part.startswith(f"{_AS_SLOW}.")]
            for module in (*empty, *parts):
                del sys.modules[module]
    return getattr(import_module(_PACKAGE), name)

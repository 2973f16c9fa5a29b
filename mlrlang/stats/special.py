"""SciPy's special functions, without the wait for `scipy.special` to import.

Its compiled functions load in a few milliseconds. The package around them then wraps them for other array
libraries, and to do so imports all of NumPy, f2py and testing included: a third of a small script's time.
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


@cache
def special(name: str) -> Any:
    """The ufunc `scipy.special.<name>`."""
    # Another thread that imported the package just now would get the empty one below.
    if _PACKAGE not in sys.modules and threading.active_count() == 1 and (spec := find_spec(_PACKAGE)):
        sys.modules[_PACKAGE] = module_from_spec(spec)
        try:
            with suppress(ImportError, AttributeError):  # The module is private, so SciPy may move it.
                return getattr(import_module(f"{_PACKAGE}._ufuncs"), name)
        finally:
            del sys.modules[_PACKAGE]
    return getattr(import_module(_PACKAGE), name)

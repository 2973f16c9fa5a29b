"""What can be known of numba's cache without the wait for numba to import."""

from __future__ import annotations

import os
import sys
import zlib
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parent


@cache
def fingerprint() -> str:
    """Of this package's source."""
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sorted(_FOLDER.glob('*.py')))):08x}"


@cache
def is_missing() -> bool:
    """Whether the search has surely not been compiled. Only a cache beside the package can be seen."""
    if os.environ.get("NUMBA_CACHE_DIR") or not os.access(_FOLDER, os.W_OK):
        return False
    major, minor = sys.version_info[:2]
    return not any(_FOLDER.glob(f"__pycache__/*_{fingerprint()}-*.py{major}{minor}*.nbi"))

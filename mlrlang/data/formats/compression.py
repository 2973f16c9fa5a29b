"""This module reads a file that may be compressed, whatever its name says."""

from __future__ import annotations

import re
from collections.abc import Generator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import pyarrow as pa

from mlrlang.data.source import damaged
from mlrlang.errors import MlrError

CHUNK_BYTES = 1 << 20
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh.(1A|\x17r)",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "zip": rb"PK\x03\x04",
}


def compression_of(path: Path) -> str | None:
    """Name a file's compression from its first bytes."""
    with path.open("rb") as file:
        start = file.read(10)
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, start)), None)


def unpacked(path: Path, chunk_bytes: int = CHUNK_BYTES) -> Generator[bytes, None, None]:
    """Yield a file's bytes in chunks, decompressed if they need to be."""
    compression = compression_of(path)
    with path.open("rb") as packed:
        try:
            file = _decompressor(path, packed, compression) if compression else packed
            yield from iter(partial(file.read, chunk_bytes), b"")
        except MlrError:
            raise
        except Exception as problem:  # Each library has several errors of its own.
            if not compression:
                raise
            sort = "a zip archive or workbook" if compression == "zip" else compression
            raise damaged(path, sort, problem) from None


def _decompressor(path: Path, packed: Any, compression: str) -> Any:
    """Open the decompressed contents of a file, or of the only file in a zip archive."""
    if compression == "zstd":
        return pa.CompressedInputStream(packed, "zstd")
    if compression != "zip":
        return import_module("lzma" if compression == "xz" else compression).open(packed)
    import zipfile

    archive = zipfile.ZipFile(packed)
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.", name)]
    if len(names) != 1:
        hint = "unpack it, and load the one you want"
        raise MlrError("unknown-format", f"{path.name} holds {len(names)} files", hint)
    return archive.open(names[0])

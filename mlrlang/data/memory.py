"""This module finds how much memory this process may use."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path, PurePosixPath


def memory_limit(root: Path = Path("/")) -> int:
    """Return the machine's memory in bytes, or the limit of this process's container if that is lower.

    On Linux that is the lowest limit of its control group and of the groups above it.
    """
    import psutil

    limits, groups = [psutil.virtual_memory().total], []
    with suppress(OSError):
        groups = [line.split(":", 2) for line in (root / "proc/self/cgroup").read_text().splitlines()]
    for _, controllers, group in groups:
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, file = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        own = PurePosixPath(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):  # The file may be absent, or say "max".
                limits.append(int((root / "sys/fs/cgroup" / mount / folder / file).read_text()))
    return min(limits)

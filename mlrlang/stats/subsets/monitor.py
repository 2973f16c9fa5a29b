"""This module keeps the deadline of one search, and reports its progress."""

from __future__ import annotations

import time

from mlrlang import progress

_REPORT_SECONDS = 0.2


class OutOfTime(Exception):
    """An `OutOfTime` is raised if the deadline passes before the optimum is proven."""


class Monitor:
    """A `Monitor` counts the branches searched, reports progress, and enforces the deadline."""

    def __init__(self, deadline: float | None, quiet: bool = False) -> None:
        self._deadline, self._quiet = deadline, quiet
        self._reported = time.monotonic()
        self._branches = 0

    def tick(self, branches: int = 0) -> None:
        """Count branches as searched. Call often, from the thread that began the search."""
        self._branches += branches
        now = time.monotonic()
        if self._deadline is not None and now >= self._deadline:
            raise OutOfTime
        if not self._quiet and now - self._reported >= _REPORT_SECONDS:
            self._reported = now
            progress.report(f"best subsets: {self._branches:,} branches searched")

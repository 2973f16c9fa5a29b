"""This module makes one pass over some pieces, on this machine's cores or on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from mlrlang.data.source import ReadTask
from mlrlang.parallel import ordered_map
from mlrlang.progress import report

_MANY_PIECES = 16
"""After a pass over more than this, Arrow is asked to give back the memory that it has freed."""


@dataclass(frozen=True)
class Engine:
    """An `Engine` runs passes, on this machine's threads or on Dask, and gives their answers in order."""

    dask: bool = False
    scheduler: str | None = None

    def run(
        self, activity: str, job: Callable[..., Any], tasks: Sequence[ReadTask]
    ) -> Iterator[tuple[int, Any]]:
        """Yield the task's position and `job(batch, *arguments)`, for each part of each task."""
        if self.dask:
            from mlrlang.data.distributed import run_on_cluster

            answers = run_on_cluster(job, tasks, self.scheduler)
        else:
            # Drawn only as threads come free, since drawing one may decode rows.
            calls = ((at, call) for at, read_task in enumerate(tasks) for call in read_task.calls(job))
            answers = ordered_map(_answered, calls)
        for position, answer in answers:
            if len(tasks) > 1:
                report(activity, position / len(tasks))
            yield position, answer
        if len(tasks) > _MANY_PIECES:
            pa.default_memory_pool().release_unused()  # NumPy cannot use what Arrow's allocator keeps back.


def _answered(numbered: tuple[int, Callable[[], Any]]) -> tuple[int, Any]:
    position, call = numbered
    return position, call()

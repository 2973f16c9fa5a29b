"""This module runs jobs on every core, and keeps their answers in order so that sums repeat exactly."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache, reduce
from itertools import chain, islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

CORES = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)

BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
"""A process that starts with these at 1 has nothing to limit."""

_limiting = threading.Lock()

# glibc returns large arrays to the system as they are freed, until it has seen a still larger one freed
# (see M_MMAP_THRESHOLD in mallopt(3)). Every block would then get fresh pages, which doubles a pass's time.
bytes(16 << 20)


@cache
def _blas_controller() -> Any:
    if all(os.environ.get(name) == "1" for name in BLAS_THREADS):
        return None
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS's own threads from fighting ours. On a busy machine they also stall every small product.

    The limit may be process-wide, and only the thread that set it can lift it. So one caller at a time
    sets it, and any others run under that.
    """
    controller = _blas_controller()
    if controller is None or not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with controller.limit(limits=1):
            yield
    finally:
        _limiting.release()


def ordered_map(
    job: Callable[[Item], Answer], items: Iterable[Item], threads: int = CORES
) -> Iterator[Answer]:
    """Run a job on each item, on threads, and yield the answers in the items' order.

    Only a few answers wait at any time, so memory stays flat.
    """
    rest = iter(items)
    first = list(islice(rest, min(2, threads)))
    items = chain(first, rest)
    if len(first) < 2:
        yield from map(job, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pending: deque[Future[Answer]] = deque()
    with single_threaded_blas():
        pool = ThreadPoolExecutor(threads)
        try:
            for item in items:
                pending.append(pool.submit(copy_context().run, job, item))
                if len(pending) > threads + 1:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def added(answers: Iterable[Sequence[Any]]) -> Sequence[Any]:
    """Add up, place by place, answers that each have several parts."""
    return reduce(lambda total, part: [a + b for a, b in zip(total, part, strict=True)], answers)

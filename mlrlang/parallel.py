"""One job an item on every core, with the answers in order so that sums repeat to the last digit."""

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

_lock = threading.Lock()
_holders = 0
_counts: Sequence[int] = ()


@cache
def _blas_libraries() -> Sequence[Any]:
    if all(os.environ.get(name) == "1" for name in BLAS_THREADS):
        return ()
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS's own threads would fight ours, and on a busy machine they stall every small product.

    The setting is process-wide, so the last user restores it.
    """
    global _holders, _counts
    with _lock:
        libraries = _blas_libraries()
        if not _holders:
            _counts = [library.get_num_threads() for library in libraries]
            for library in libraries:
                library.set_num_threads(1)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            for library, count in zip(libraries, () if _holders else _counts, strict=False):
                library.set_num_threads(count)


def ordered_map(
    job: Callable[[Item], Answer], items: Iterable[Item], threads: int = CORES
) -> Iterator[Answer]:
    """Like `map`. Only a few answers wait at any time, so memory stays flat."""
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
    """The sums, place by place, of answers that each have several parts."""
    return reduce(lambda total, part: [a + b for a, b in zip(total, part, strict=True)], answers)

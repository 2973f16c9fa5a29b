"""This module runs passes on Dask. A task says how to read its rows, so a lost worker's is done again."""

from __future__ import annotations

import atexit
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from mlrlang.data.source import ReadTask, Reopen
from mlrlang.errors import MlrError
from mlrlang.parallel import CORES

try:
    import cloudpickle
    import dask
    import distributed
    from dask.delayed import Delayed
except ImportError:
    raise MlrError("needs-dask", "Dask is not installed", "install mlrlang with its extra, [dask]") from None

_CONNECT_SECONDS = 10
_IDLE_SECONDS = 60
"""A cluster that has no workers is waited on for so long."""

_QUIET = {"distributed.admin.large-graph-warning-threshold": "1TB"}

_lock = threading.Lock()
_clients: dict[str | None, Any] = {}


def run_on_cluster(
    job: Callable[..., Any], tasks: Sequence[ReadTask], scheduler: str | None
) -> Iterator[tuple[int, Any]]:
    """Do what `Engine.run` does, on the cluster at an address or else on a local one."""
    client = _client(scheduler)
    rest, pending = iter(tasks), deque[Any]()
    try:
        batch = max(4, 2 * sum(client.nthreads().values()))
        # Sent once, as a task: scattered data would go down with its worker. Pickled here, so that Dask
        # does not look inside it.
        with dask.config.set(_QUIET):
            shared = client.submit(cloudpickle.loads, cloudpickle.dumps(job), pure=False)
        for position in range(len(tasks)):
            if len(pending) <= batch // 2 + 1 and (more := list(islice(rest, batch))):
                pending += _submitted(client, shared, more)
            outcome = _awaited(client, pending.popleft())
            if isinstance(outcome, Exception):
                raise outcome
            for answer in outcome:
                yield position, answer
    except (OSError, distributed.KilledWorker, distributed.client.FutureCancelledError) as problem:
        raise _lost(problem) from None
    finally:
        pending.clear()  # Dropping a future cancels it.


def _submitted(client: Any, job: Any, tasks: list[ReadTask]) -> list[Any]:
    """Send some tasks to the cluster, and return their futures."""
    delayed = []
    for read_task in tasks:
        piece = read_task.piece
        if not isinstance(piece, Delayed):
            piece = cloudpickle.dumps(piece.for_elsewhere() if hasattr(piece, "for_elsewhere") else piece)
        delayed.append(dask.delayed(_run, pure=False)(job, piece, cloudpickle.dumps(read_task[1:])))
    with dask.config.set(_QUIET):
        return client.compute(delayed)


def _run(job: Callable[..., Any], piece: Any, rest: bytes) -> list[Any] | Exception:
    """Run the job on each part of a piece, on a worker.

    A mistake in the data is returned: if it were raised, the worker would log it as its own failure.
    """
    read_task = ReadTask(
        cloudpickle.loads(piece) if isinstance(piece, bytes) else piece, *cloudpickle.loads(rest)
    )
    try:
        with np.errstate(all="ignore"):  # As in the caller, which checks its results for itself.
            return [call() for call in read_task.calls(job)]
    except (MlrError, Reopen) as problem:
        return problem


def _awaited(client: Any, future: Any) -> Any:
    """Wait for a future's result, for as long as the cluster has workers."""
    last_had_workers = time.monotonic()
    while True:
        try:
            return future.result(timeout=1)
        except TimeoutError:
            if client.status == "running" and client.nthreads():
                last_had_workers = time.monotonic()
            elif time.monotonic() - last_had_workers > _IDLE_SECONDS or client.status == "closed":
                raise _lost("it has no workers") from None


def _lost(cause: object) -> MlrError:
    """Make the error for a cluster that failed during a pass."""
    if isinstance(cause, distributed.KilledWorker):
        cause = "its workers kept dying, perhaps for lack of memory"
    return MlrError(
        "cluster-failed", f"the Dask cluster failed: {cause}", "check its workers, then try again"
    )


def _client(scheduler: str | None) -> Any:
    """Connect once. With no address, use the caller's own client, or else threads in this process."""
    with _lock:
        if scheduler is None:
            try:
                return distributed.get_client()
            except ValueError:
                pass
        if scheduler not in _clients or _clients[scheduler].status != "running":
            _clients[scheduler] = client = _connected(scheduler) if scheduler else _local()
            atexit.register(client.close)
        return _clients[scheduler]


def _local() -> Any:
    """Start a cluster of threads in this process, and return its client."""
    # Processes would import the caller's script again, and the work releases the interpreter's lock anyway.
    cluster = distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=CORES,
        processes=False,
        host="127.0.0.1",
        protocol="tcp://",  # In-process addresses are made by looking up a route to the internet.
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        memory_limit=None,
        silence_logs=logging.CRITICAL,
    )
    atexit.register(cluster.close)
    return distributed.Client(cluster, set_as_default=False)


def _connected(address: str) -> Any:
    """Connect to a scheduler, waiting no longer than Dask is configured to."""
    configured = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    timeout = min(configured, _CONNECT_SECONDS)
    try:
        return distributed.Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError, RuntimeError):
        hint = 'check that it is running, and that the address is like "tcp://host:8786"'
        raise MlrError("cluster-failed", f"no Dask scheduler answers at {address}", hint) from None

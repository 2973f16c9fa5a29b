"""This module lets long jobs say how far they are. Whoever owns the terminal may listen."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float | None], None]

_listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


def report(activity: str, share: float | None = None) -> None:
    """Say what is being done and, if known, the share that is finished. Call from the job's own thread."""
    if listener := _listener.get():
        listener(activity, share)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the reports of the work inside the `with` block to a listener, or to none."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def part(activity: str, done: int, count: int) -> Iterator[None]:
    """Count the work inside the `with` block as the next of `count` equal parts, all on one bar."""
    outer = _listener.get()
    report(activity, done / count)
    with listening(outer and (lambda _, share: outer(activity, (done + (share or 0)) / count))):
        yield

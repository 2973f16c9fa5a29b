"""Timing a process or a call, and the row of the report that compares such timings."""

from __future__ import annotations

import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

PATIENCE = 60
"""Seconds after which a peer is given up on."""


@dataclass(frozen=True)
class Timing:
    who: str
    seconds: float
    answer: float | None = None
    megabytes: float | None = None


@dataclass(frozen=True)
class Comparison:
    job: str
    ours: Timing
    peers: Sequence[Timing]
    target: float | None = 1.0
    tolerance: float = 1e-6

    @property
    def fastest(self) -> Timing | None:
        return min(self.peers, key=lambda peer: peer.seconds, default=None)

    @property
    def ratio(self) -> float:
        return self.fastest.seconds / self.ours.seconds if self.fastest else math.inf

    @property
    def agreement(self) -> str:
        answered = [peer for peer in self.peers if peer.answer is not None]
        if self.ours.answer is None or not answered:
            return ""
        ours = self.ours.answer
        others = [p.who for p in answered if not math.isclose(p.answer or 0, ours, rel_tol=self.tolerance)]
        return f"DIFFERS from {', '.join(others)}" if others else "same"

    def row(self) -> str:
        def shown(timing: Timing) -> str:
            seconds = timing.seconds
            text = f"{seconds * 1e3:.3g} ms" if seconds < 0.1 else f"{seconds:.3g} s"
            text = f"over {PATIENCE} s" if math.isinf(seconds) else text
            return text + (f", {timing.megabytes:,.0f} MB" if timing.megabytes else "")

        peers = "; ".join(f"{peer.who} {shown(peer)}" for peer in sorted(self.peers, key=lambda p: p.seconds))
        ratio = f"{self.ratio:.{1 if self.ratio >= 1 else 2}f}×" if math.isfinite(self.ratio) else ""
        target = f"{self.target:g}×{' missed' * (self.ratio < self.target)}" if self.target and ratio else ""
        return f"| {self.job} | {shown(self.ours)} | {peers} | {ratio} | {target} | {self.agreement} |"


HEADER = "| job | mlrlang | peers | lead | target | answers |\n|---|---|---|---|---|---|"


def run(command: Sequence[str], patience: float = PATIENCE) -> tuple[float, float | None, str]:
    """Seconds from start to exit (infinite past `patience`), peak megabytes where known, and the output."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        timer = threading.Timer(patience, process.kill)
        timer.start()
        megabytes = None
        if hasattr(os, "wait4"):
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        failed, seconds = process.wait(), time.perf_counter() - start
        timer.cancel()
        if seconds >= patience:
            return math.inf, None, ""
        output.seek(0)
        errors.seek(0)
        if failed:
            raise RuntimeError(f"{command} failed:\n{(errors.read() or output.read()).decode()[-2000:]}")
        return seconds, megabytes, output.read().decode()


def best_run(command: Sequence[str], patience: float = PATIENCE) -> tuple[float, float | None, str]:
    """The quickest of five runs, or of as many as start within eight seconds."""
    runs = [run(command, patience)]
    while len(runs) < 5 and sum(seconds for seconds, _, _ in runs) < 8:
        runs.append(run(command, patience))
    return min(runs, key=lambda found: found[0])


def best_call(call: Callable[[], object], prepare: Callable[[], object] = lambda: None) -> float:
    """The seconds of the quickest of at least two calls, repeated for a third of a second after the first."""
    times: list[float] = []
    begun = math.inf
    while len(times) < 2 or time.perf_counter() - begun < 0.3:
        prepare()
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        begun = min(begun, time.perf_counter())
    return min(times)

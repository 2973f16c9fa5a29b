"""Deadlines, interruption, limits, and what is imported."""

import errno
import importlib.util
import itertools
import os
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from mlrlang import progress
from mlrlang.errors import MlrError
from mlrlang.stats.jit import entry
from mlrlang.stats.subsets import OutOfTime, best_subsets

from subsets.cases import centred, regression, singles
from support.sessions import last


def hopeless():
    return centred(*regression(0, 150, rows=170))


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[1],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert not done.stderr
    return done.stdout.strip()


def test_nothing_is_returned_past_the_deadline(either_search):
    with pytest.raises(OutOfTime):
        either_search(hopeless(), singles(150), deadline=time.monotonic() + 0.3)


def test_progress_is_reported_and_an_interrupt_gets_out(either_search):
    def interrupt(activity, share):
        if "branches searched" in activity:
            raise KeyboardInterrupt

    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        either_search(hopeless(), singles(150))


def test_a_search_in_a_fold_leaves_the_count_of_folds_on_show(monkeypatch):
    clock, activities = itertools.count(), []
    monkeypatch.setattr("mlrlang.stats.subsets.monitor.time", SimpleNamespace(monotonic=lambda: next(clock)))
    x, y = regression(0, 4)
    with progress.listening(lambda activity, share: activities.append(activity)):
        last("fit y ~ .; select best folds=3", {**dict(zip("abcd", x.T, strict=True)), "y": y})
    first = activities.index("cross-validating: fold 1 of 3")
    assert any("branches searched" in activity for activity in activities[:first])
    assert not any("branches searched" in activity for activity in activities[first:])


def test_too_many_candidates_are_refused():
    with pytest.raises(MlrError, match="1,000 candidate terms") as refusal:
        best_subsets(np.ones((3, 1001)), singles(1000))
    assert "max=" in refusal.value.hint


def test_a_small_problem_needs_no_numba():
    code = """
import sys
from mlrlang.stats.subsets import best_subsets
from support.sessions import last
from subsets.cases import breadth_first, depth_first, centred, regression, singles
found = best_subsets(centred(*regression(0, 20)), singles(20))
print(len(found.subsets), "numba" in sys.modules)
"""
    assert python(code) == "21 False"


def test_the_compiled_search_reads_only_within_its_arrays():
    # Compiled code checks no index, so here it runs as Python.
    code = """
from subsets.cases import breadth_first, depth_first, centred, regression, singles
data = centred(*regression(0, 9, rows=40))
print(depth_first(data, singles(9)) == breadth_first(data, singles(9)))
"""
    assert python(code, NUMBA_DISABLE_JIT="1") == "True"


def test_a_large_problem_is_solved_where_numba_is_absent(monkeypatch):
    data = centred(*regression(0, 34))
    expected = best_subsets(data, singles(34))
    monkeypatch.setitem(sys.modules, "numba", None)
    monkeypatch.delattr("mlrlang.stats.subsets.depth.driver")
    monkeypatch.delitem(sys.modules, "mlrlang.stats.subsets.depth.driver")
    monkeypatch.setitem(sys.modules, "mlrlang.stats.subsets.depth.kernel", None)
    assert best_subsets(data, singles(34)) == expected


def test_code_compiles_when_it_has_nowhere_to_be_cached():
    assert entry(eval("lambda number: number + 1"))(1) == 2


@pytest.fixture
def fresh(tmp_path):
    """Load a small function again, as a new process would. Its cache is under `tmp_path`."""
    path = tmp_path / "small.py"
    path.write_text("def following(number):\n    return number + 1\n")

    def load():
        spec = importlib.util.spec_from_file_location("small", path)
        sys.modules["small"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return entry(module.following)

    yield load
    del sys.modules["small"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("length", [0, 40])
def test_a_truncated_cache_is_written_again(fresh, tmp_path, suffix, length):
    assert fresh()(1) == 2
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:length])
    assert fresh()(2) == 3
    assert file.stat().st_size > 100


def test_a_full_disk_costs_only_the_cache(fresh, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert fresh()(1) == 2
    assert not list(tmp_path.rglob("*.nbc"))

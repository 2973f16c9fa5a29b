"""Deadlines, interruption, limits, and what is imported."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from mlrlang import progress
from mlrlang.errors import MlrError
from mlrlang.stats.subsets import OutOfTime, best_subsets

from subsets.cases import centred, regression, singles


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
        best_subsets(hopeless(), singles(150), deadline=time.monotonic() + 0.3)


def test_progress_is_reported_and_an_interrupt_gets_out(either_search):
    def interrupt(activity, share):
        if "branches searched" in activity:
            raise KeyboardInterrupt

    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        best_subsets(hopeless(), singles(150))


def test_too_many_candidates_are_refused():
    with pytest.raises(MlrError, match="1,000 candidate terms") as refusal:
        best_subsets(np.ones((3, 1001)), singles(1000))
    assert "max=" in refusal.value.hint


def test_a_small_problem_needs_no_numba():
    code = """
import sys
from mlrlang.stats.subsets import best_subsets
from subsets.cases import centred, regression, singles
found = best_subsets(centred(*regression(0, 20)), singles(20))
print(len(found.subsets), "numba" in sys.modules)
"""
    assert python(code) == "21 False"


def test_the_compiled_search_is_known_to_be_there(use):
    use("depth")
    best_subsets(centred(*regression(0, 20)), singles(20))
    assert python("from mlrlang.stats.subsets.depth import cache; print(cache.is_missing())") == "False"


def test_code_compiles_when_no_cache_can_be_written():
    # Numba has nowhere to cache a function that came from no file, just as for one in a read-only install.
    code = """
from mlrlang.stats.subsets.depth.jit import entry
print(entry(lambda number: number + 1)(1))
"""
    assert python(code) == "2"

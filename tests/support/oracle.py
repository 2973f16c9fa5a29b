"""Expected values from outside: those that R wrote, and public data files. And how near is near enough."""

import json
from pathlib import Path

import numpy as np
import pytest

_TESTS = Path(__file__).parents[1]


def oracle(name):
    """What the R script of this name wrote."""
    return json.loads((_TESTS / "oracle" / f"{name}.json").read_text(encoding="utf-8"))


def public_file(name):
    """A file that is not ours to ship. The test is skipped without it."""
    path = _TESTS.parents[1] / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} is not beside the checkout")
    return path


def close(got, want, tolerance=1e-9):
    """Equal relative to each value, or to the rounding error of the largest. None stands for NaN."""
    want = np.array(want, float)
    largest = np.abs(want[np.isfinite(want)]).max(initial=0)
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * 1e-2 * largest)


def agree(got, want, tolerance=1e-9):
    """Each value to so many digits, however small. None stands for NaN."""
    np.testing.assert_allclose(np.array(got, float), np.array(want, float), rtol=tolerance, atol=0)

"""Fitting straight from columns, for the tests of the layers beneath the commands."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from mlrlang.data.frames import from_frame

from mlrlang.expressions import Dataset
from mlrlang.formula import parse_formula_tree
from mlrlang.model.fit import fit
from mlrlang.model.model import Options
from mlrlang.syntax import parse_expression

R = json.loads((Path(__file__).parent / "oracle" / "fits.json").read_text(encoding="utf-8"))


@cache
def table(name):
    return Dataset(from_frame(R[name]))


def fitted(formula, data, se="classical", **expressions):
    dataset = data if isinstance(data, Dataset) else Dataset(from_frame(data))
    nodes = {name: text and parse_expression(text) for name, text in expressions.items()}
    return fit(dataset, parse_formula_tree(formula), Options(se=se, **nodes))


def close(got, want, tolerance=1e-9):
    """Equal relative to each value, or to the rounding error of the largest. None stands for NaN."""
    want = np.array(want, float)
    largest = np.abs(want[np.isfinite(want)]).max(initial=0)
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * 1e-2 * largest)

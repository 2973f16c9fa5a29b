"""This module decides whether two models describe the same data, and whether one is nested in the other."""

from __future__ import annotations

from collections.abc import Callable
from math import isclose, nan
from typing import NamedTuple

import numpy as np

from mlrlang.analysis.inference.common import most_tested, tester
from mlrlang.data.table import Block
from mlrlang.expressions.steps import plan
from mlrlang.model.model import Model
from mlrlang.parallel import ordered_map
from mlrlang.stats.covariance import selecting
from mlrlang.stats.inference.residuals import WeightedRows

OTHER_ROWS = "was fitted to other rows"
OTHER_METHOD = "was fitted by another method"
_OUTSIDE = 1e-6
"""Rounding error may leave this share of a combination's length outside a span that holds it."""


class Fingerprint(NamedTuple):
    """A `Fingerprint` holds digests of a model's rows, and of their responses and weights."""

    rows: int
    response: int
    weights: int


def fingerprint(model: Model) -> Fingerprint | None:
    """Take a model's fingerprint in one pass over its rows. A saved model has no rows, and gives None."""
    if model.training is None:
        return None
    design, spec = model.training.design, model.spec
    node = design.weights
    columns = [*spec.response_inputs, *(spec.reads[node] if node else ())]

    def task(block: Block) -> list[int]:
        ones = np.ones(len(block))
        weights = spec.evaluator.numbers(node, block) if node else ones
        return [_digest(values, block.rows) for values in (ones, spec.response(block), weights)]

    parts = zip(*design.rows.map(task, list(dict.fromkeys(columns))), strict=True)
    return Fingerprint(*(sum(digests) % 2**64 for digests in parts))


def _digest(values: np.ndarray, rows: np.ndarray) -> int:
    """Hash each value with its row by SplitMix64, and sum the hashes so that blocks may end anywhere."""
    mixed = (values + 0.0).view(np.uint64) + rows.astype(np.uint64) * 0x9E3779B97F4A7C15
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> shift) * factor
    return int((mixed ^ mixed >> 31).sum())


def difference(first: Model, second: Model, prints: tuple[Fingerprint | None, ...]) -> str | None:
    """Say how the second model's data or method differ from the first's, if they do. Weights do not count."""
    if first.method.name != second.method.name:
        return OTHER_METHOD
    one, other = prints
    renamed = first.formula.response != second.formula.response
    if one and other:
        if one.rows != other.rows:
            return "has another response" if renamed else OTHER_ROWS
        return None if one.response == other.response else "has another response"
    if renamed:
        return "has another response"
    same = first.n == second.n and isclose(_total_variation(first), _total_variation(second), rel_tol=1e-10)
    return None if same else "may have been fitted to other rows"


def _total_variation(model: Model) -> float:
    """Return a figure that depends only on the responses fitted, or NaN if the model keeps none."""
    if model.method.is_least_squares:
        return model.solution.tss
    return model.figures.get("null_deviance", nan)


def other_estimation(smaller: Model, larger: Model) -> str | None:
    """Say why two fits by one method are not one estimator with and without some terms, if they are not."""
    if smaller.options.by or larger.options.by:
        return "a fit with by= has its own test against one fit for all groups, in its summary"
    if larger.vcov is None:
        return "this method has no tests, so go by validate"
    for part, words in (
        ("fixed", "fixed effects"),
        ("endogenous", "instruments"),
        ("instruments", "instruments"),
    ):
        if set(getattr(smaller.formula, part)) != set(getattr(larger.formula, part)):
            return f"their {words} differ"
    one, other = smaller.options.settings, larger.options.settings
    differing = [each.name for each in larger.method.options if one.get(each.name) != other.get(each.name)]
    return f"their {min(differing)}= differs" if differing else None


def shares_columns(smaller: Model, larger: Model) -> bool:
    """Say whether the larger has all the smaller's columns, made from the same table in the same way."""
    tables = [model.trained("compare").design.rows.table for model in (smaller, larger)]
    return (
        tables[0] is tables[1]
        and set(smaller.spec.names) <= set(larger.spec.names)
        and set(smaller.formula.offsets) == set(larger.formula.offsets)
        and _steps(smaller, smaller) == _steps(larger, smaller)
    )


def _steps(model: Model, reader: Model) -> list[int]:
    """Identify the steps of a model's table that derive the columns which `reader` reads."""
    return [id(step) for step in plan(model.trained("compare").design.rows.steps, reader.spec.inputs)[0]]


def spans(smaller: Model, larger: Model) -> bool:
    """Say whether the larger can give any fit that the smaller can, as poly(x, 2) can give that of x.

    The rows must be in memory. One random combination of the smaller's orthonormal columns stands for them
    all.
    """
    inverse, random = smaller.solution.inverse, np.random.RandomState(0)
    probe = inverse.factor @ random.standard_normal(inverse.factor.shape[1])
    if inverse.diagonal is not None:
        probe += np.sqrt(inverse.diagonal) * random.standard_normal(len(probe))
    narrow, wide = (_reader(model) for model in (smaller, larger))
    size = larger.trained("compare").design.block_rows
    stretches = [slice(start, start + size) for start in range(0, larger.n, size)]

    def targets(stretch: slice) -> tuple[WeightedRows, np.ndarray]:
        # The residuals differ by the gap between the fits, which holds any gap between the offsets.
        small, large = narrow(stretch), wide(stretch)
        return large, np.array([small.design.combine(probe[None])[0], small.residual - large.residual])

    def products(stretch: slice) -> np.ndarray:
        large, vectors = targets(stretch)
        return large.design.sums(vectors)

    totals = np.asarray(sum(ordered_map(products, stretches)))
    slopes = np.array([larger.solution.inverse.solve(row) for row in totals])

    def outside(stretch: slice) -> np.ndarray:
        large, vectors = targets(stretch)
        return ((vectors - large.design.combine(slopes)) ** 2).sum(axis=1)

    lengths = np.array([smaller.rank, max(smaller.sse, smaller.solution.tss)])
    return bool((np.asarray(sum(ordered_map(outside, stretches))) <= _OUTSIDE**2 * lengths).all())


def _reader(model: Model) -> Callable[[slice], WeightedRows]:
    """Return a function that reads any stretch of a model's rows, weighted and with their residuals."""
    design = model.trained("compare").design
    whole = design.rows.gather(design.columns)
    return lambda stretch: WeightedRows.of(model.solution, *design.read(whole.take(stretch)))


def wald_f(smaller: Model, larger: Model) -> float:
    """Return Wald's F for the larger's further columns, under its own covariance. The rest must be shared."""
    own = set(smaller.spec.names)
    extra = np.flatnonzero([name not in own for name in larger.spec.names])
    if larger.method.is_least_squares:
        return tester(larger, "compare").dropping(extra, extra[:0]).f
    extra = extra[larger.fit.kept[extra]]
    if len(extra) != larger.rank - smaller.rank or len(extra) > most_tested(larger) or not larger.testable:
        return nan
    return larger.covariance.wald(selecting(extra, larger.spec.width), larger.fit.coefficients[extra])

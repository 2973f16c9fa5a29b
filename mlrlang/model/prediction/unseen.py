"""This module predicts for levels that a fit never saw, by the mean over the fitted rows' levels.

Means and variances of a linear predictor add over factors, so `averaged` takes all rows in one pass. Under a
link they do not add, and `averaged_under_link` must part the rows by which of their levels are new.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from mlrlang.data.table import Block
from mlrlang.design.spec import Encoded, Spec
from mlrlang.design.variable import UNSEEN, Variable
from mlrlang.estimators.family import Family
from mlrlang.stats import likelihoods
from mlrlang.stats.matrix import Matrix

Linear = Callable[[Matrix, Block], np.ndarray]
"""It is a linear function of the rows of X, such as `Fit.linear_predictor`."""
Counts = Mapping[Variable, np.ndarray]
"""They count the rows at each level of some factors."""

_ROWS_AT_ONCE = 100_000
_CERTAIN = 10.0
"""In the variance among levels, this stands for a linear predictor that separation has made infinite."""
_SEPARATED = 100.0
"""A shift of this size gives 0 or 1 to every digit, as an infinite one would, and it can still be added."""
_MOST_SHIFTS = 10_000
"""Past so many, shifts within 0.01 of each other are merged, which moves a probability by under 2e-6."""


def averaged(
    spec: Spec, predict: Linear, encoded: Encoded, block: Block, counts: Counts | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and variance of each row's linear predictor over the levels that it might have had.

    The levels are weighted by their `counts`, which unless given are the spec's own.
    """
    unseen_ones = [v for v in spec.used if v.levels and (encoded[v] == UNSEEN).any()]
    if not unseen_ones:
        return _finite(predict(spec.assemble(encoded, len(block)), block)), np.zeros(len(block))
    weights = {v: np.asarray(counts[v] if counts else v.counts, float) for v in unseen_ones}
    # Until its turn comes, the commonest level stands in for one never seen.
    seen = {v: np.where(encoded[v] == UNSEEN, weights[v].argmax(), encoded[v]) for v in unseen_ones}
    variable = unseen_ones[0]
    unseen, levels = np.flatnonzero(encoded[variable] == UNSEEN), np.flatnonzero(weights[variable])
    shares = weights[variable][levels] / weights[variable].sum()
    mean, variance = averaged(spec, predict, {**encoded, variable: seen[variable]}, block, counts)

    if is_additive(spec, variable):
        # A level adds the same to every row, so one row shows what that is.
        row, copies = _at_levels({**encoded, **seen}, block, unseen[:1], variable, levels)
        effects = averaged(spec, predict, row, copies)[0]
        mean[unseen] += shares @ effects - effects[shares.argmax()]
        variance[unseen] += shares @ (effects - shares @ effects) ** 2
        return mean, variance

    first, second = np.zeros((2, len(unseen)))
    for some in _batches(len(levels), len(unseen)):
        found = averaged(spec, predict, *_at_levels(encoded, block, unseen, variable, levels[some]), counts)
        means, variances = (figures.reshape(-1, len(unseen)) for figures in found)
        first += shares[some] @ (means - mean[unseen])
        second += shares[some] @ ((means - mean[unseen]) ** 2 + variances)
    mean[unseen] += first
    variance[unseen] = np.maximum(second - first**2, 0)
    return mean, variance


def averaged_under_link(
    spec: Spec, predict: Linear, family: Family, encoded: Encoded, block: Block
) -> np.ndarray:
    """Return the linear predictor, less any offset, of each row's mean probability or count over the levels.

    The mean of the linear predictor itself would give too low a count, and too sure a probability.
    """
    means = _mean_response(spec, predict, family, encoded, block, _Shifts(np.zeros(1), np.ones(1)))
    with np.errstate(divide="ignore"):
        linear = np.log(means) if family.link == "log" else likelihoods.BINOMIAL.link(np.minimum(means, 1))
    return linear - spec.offset(block)


class _Shifts(NamedTuple):
    """The `_Shifts` are what unknown levels might add to a linear predictor, each with its probability."""

    values: np.ndarray
    shares: np.ndarray

    def plus(self, values: np.ndarray, shares: np.ndarray, family: Family) -> _Shifts:
        """Add the shifts of a further factor, which is taken to be independent of the earlier ones."""
        values, shares = np.add.outer(self.values, values).ravel(), np.outer(self.shares, shares).ravel()
        if family.link == "log":  # Effects multiply a count, so one shift does for all.
            return _Shifts(np.log([shares @ np.exp(values)]), np.ones(1))
        if len(values) <= _MOST_SHIFTS:
            return _Shifts(values, shares)
        bins = np.unique(np.round(values, 2), return_inverse=True)[1]
        totals = np.bincount(bins, shares)
        return _Shifts(np.bincount(bins, shares * values) / totals, totals)

    def mean(self, linear: np.ndarray, family: Family) -> np.ndarray:
        """Return the mean probability or count over the shifts, at each value of the linear predictor."""
        if len(self.values) == 1:
            return family.mean(linear + self.values[0])
        # Multiplying the odds spares an exponential for every pair of a row and a shift.
        with np.errstate(over="ignore"):
            odds_against, ratios = np.exp(-linear), np.exp(-self.values)
            parts = (odds_against[some] for some in _batches(len(linear), len(ratios)))
            return np.concatenate([1 / (1 + np.outer(part, ratios)) @ self.shares for part in parts])


def _mean_response(
    spec: Spec, predict: Linear, family: Family, encoded: Encoded, block: Block, shifts: _Shifts
) -> np.ndarray:
    """Return each row's mean prediction over some shifts and over the levels that it might have had.

    A level at which separation makes the count infinite adds nothing, as in SQL, where that count is NULL.
    """
    variable = next((v for v in (*spec.used, *spec.keys) if v.levels and (encoded[v] == UNSEEN).any()), None)
    if variable is None:
        linear = predict(spec.assemble(encoded, len(block)), block) + spec.offset(block)
        return shifts.mean(linear, family)

    def at_levels(rows: np.ndarray, levels: np.ndarray, shifts: _Shifts) -> np.ndarray:
        copies = _at_levels(encoded, block, rows, variable, levels)
        return _mean_response(spec, predict, family, *copies, shifts).reshape(len(levels), len(rows))

    is_new, means = encoded[variable] == UNSEEN, np.zeros(len(block))
    if not is_new.all():
        known = {other: values[..., ~is_new] for other, values in encoded.items()}
        means[~is_new] = _mean_response(spec, predict, family, known, block.take(~is_new), shifts)
    new, shares = np.flatnonzero(is_new), np.array(variable.counts) / sum(variable.counts)
    levels = np.arange(len(shares))
    if is_additive(spec, variable):
        # A level adds the same to every row, so one row shows what that is, unless it is separated.
        row, copies = _at_levels(with_first_levels(spec, encoded), block, new[:1], variable, levels)
        effects = predict(spec.assemble(row, len(levels)), copies)
        has_infinite_count = family.link == "log" and np.isposinf(effects).any()
        if len(finite := np.flatnonzero(np.isfinite(effects))) and not has_infinite_count:
            moves = np.clip(effects - effects[finite[0]], -_SEPARATED, _SEPARATED)
            means[new] = at_levels(new, finite[:1], shifts.plus(moves, shares, family))[0]
            return means
    always_infinite = np.ones(len(new), bool)
    for some in _batches(len(levels), len(new)):
        found = at_levels(new, levels[some], shifts)
        always_infinite &= np.isinf(found).all(axis=0)
        means[new] += shares[some] @ np.where(np.isinf(found), 0, found)
    means[new[always_infinite]] = np.inf
    return means


def is_additive(spec: Spec, variable: Variable) -> bool:
    """Say whether a variable is in no interaction, and its effect is the same in every group's fit."""
    is_by_group = bool(spec.keys) and not spec.formula.fixed
    return not is_by_group and all(
        len(term.variables) == 1 for term in spec.terms if variable in term.variables
    )


def with_first_levels(spec: Spec, encoded: Encoded) -> Encoded:
    """Return the same rows with each factor's first level in place of those never seen."""
    return {**encoded, **{v: np.maximum(encoded[v], 0) for v in spec.used if v.levels}}


def _at_levels(
    encoded: Encoded, block: Block, rows: np.ndarray, variable: Variable, levels: np.ndarray
) -> tuple[Encoded, Block]:
    """Repeat some rows at each of some levels of a factor."""
    copies = np.tile(rows, len(levels))
    taken = {other: values[..., copies] for other, values in encoded.items()}
    return {**taken, variable: np.repeat(levels, len(rows))}, block.take(copies)


def _batches(count: int, rows_each: int) -> list[slice]:
    """Split so many items, each of which takes `rows_each` rows, into batches small enough to hold."""
    step = max(_ROWS_AT_ONCE // rows_each, 1)
    return [slice(start, start + step) for start in range(0, count, step)]


def _finite(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values, nan=np.nan, posinf=_CERTAIN, neginf=-_CERTAIN)

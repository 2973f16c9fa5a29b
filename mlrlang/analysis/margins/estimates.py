"""This module holds functions of a model's coefficients, and finds their errors by the delta method."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlrlang.estimators import wild
from mlrlang.estimators.base import estimator_of
from mlrlang.model.model import Model
from mlrlang.stats.distributions import t_tests

_CELLS_AT_ONCE = 4_000_000
_ROWS_AT_ONCE = 256
"""Gradients are written out at full width in batches of at most so many numbers and rows."""


@dataclass(frozen=True, eq=False)
class Estimates:
    """`Estimates` are some functions of the coefficients: their `values`, and their `gradient` on `columns`.

    A value is NaN where the function has no meaning to the model, or the rows cannot tell it. Where fixed
    effects stand in for the intercept, the column past the design's last is the mean of the response.
    """

    values: np.ndarray
    gradient: np.ndarray
    columns: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: slice | np.ndarray) -> Estimates:
        """Return some of the functions."""
        return Estimates(self.values[rows], self.gradient[rows], self.columns)

    def differences(self, later: np.ndarray, earlier: np.ndarray) -> Estimates:
        """Return the functions at the positions `later`, less those at the positions `earlier`."""
        varying = (self.gradient != self.gradient[:1]).any(axis=0)
        gradient = self.gradient[:, varying]
        with np.errstate(invalid="ignore"):
            values = self.values[later] - self.values[earlier]
        return Estimates(values, gradient[later] - gradient[earlier], self.columns[varying])

    def spread(self, width: int) -> np.ndarray:
        """Return the gradient on all the design's columns."""
        spread = np.zeros((len(self), width + 1))
        spread[:, self.columns] = self.gradient
        return spread[:, :-1]


def with_average_effect(model: Model, linear: Estimates, unset: Sequence[int]) -> Estimates:
    """Add the average of any fixed effects to some predictions from all the terms.

    The fit passes through the means, so a prediction is the response's mean plus (x - mean of x)'b. Those
    of the terms at the positions `unset` that the effects absorb are part of that average.
    """
    if not (effects := model.fit.effects):
        return linear
    centre = sum(own[:, -1] for own in effects.columns)
    gradient = np.column_stack([linear.spread(model.spec.width) - centre, np.ones(len(linear))])
    for columns in (model.spec.slices[at] for at in unset):
        if not model.fit.kept[columns].any():
            gradient[:, columns] = 0
    values = linear.values + sum(own[-1] for own in effects.estimates)
    return Estimates(values, gradient, np.arange(model.spec.width + 1))


def _batches(groups: Sequence[Estimates], width: int) -> Iterator[np.ndarray]:
    """Yield all the gradients at full width, in batches, since a call of BLAS costs as much for one row."""
    most = max(min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // max(width, 1)), 1)
    batch: list[np.ndarray] = []
    for group in groups:
        for start in range(0, len(group), most):
            batch.append(group.take(slice(start, start + most)).spread(width))
            if sum(map(len, batch)) >= most:
                yield np.vstack(batch)
                batch = []
    if batch:
        yield np.vstack(batch)


def estimable(model: Model, linear: Estimates, unit: float = 1.0) -> Estimates:
    """Blank those of some linear functions that the rows do not determine.

    The test expects differences between rows of the design, so a derivative needs a usual change, `unit`.
    """
    null_space = model.fit.null_space
    known = [null_space.estimable(unit * rows) for rows in _batches([linear], model.spec.width)]
    return replace(linear, values=np.where(np.concatenate([np.ones(0, bool), *known]), linear.values, np.nan))


def standard_errors(model: Model, groups: Sequence[Estimates]) -> list[np.ndarray]:
    """Return the standard errors of each group, with NaN where there is no estimate or no test."""
    if not model.testable:
        return [np.full(len(group), np.nan) for group in groups]
    variances = [model.covariance.of(rows).diagonal() for rows in _batches(groups, model.spec.width)]
    errors = np.sqrt(np.abs(np.concatenate([np.empty(0), *variances])))
    if effects := model.fit.effects:
        rates = np.concatenate([g.gradient[:, g.columns == model.spec.width].sum(axis=1) for g in groups])
        errors = np.hypot(errors, rates * np.sqrt(model.variance / effects.weights[0][:-1].sum()))
    return [
        np.where(np.isfinite(group.values), own, np.nan)
        for group, own in zip(groups, np.split(errors, np.cumsum([len(g) for g in groups])), strict=False)
    ]


def tests_of(model: Model, estimates: Estimates, level: float) -> dict[str, np.ndarray]:
    """Return the columns `estimate se t p lower upper`, with `p_wild` where the clusters are few."""
    (se,) = standard_errors(model, [estimates])
    table = t_tests(estimates.values, se, model.test_df, level)
    if "p_wild" not in model.adjusted_p:
        return table
    ends = {field: table.pop(field) for field in ("lower", "upper")}
    return {**table, "p_wild": wild_p_values(model, [estimates], [se])[0], **ends}


def wild_p_values(
    model: Model, groups: Sequence[Estimates], errors: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Return `p_wild` for each function that has a standard error, if the model's coefficients have it.

    Each takes a bootstrap of its own, so past a limit the largest groups get NaN.
    """
    found = [np.full(len(group), np.nan) for group in groups]
    if "p_wild" not in model.adjusted_p:
        return found
    by_size = sorted(range(len(groups)), key=lambda at: len(groups[at]))
    totals = np.cumsum([len(groups[at]) for at in by_size])
    chosen = [at for at, total in zip(by_size, totals, strict=True) if total <= wild.MOST_COEFFICIENTS]
    if tested := [groups[at].take(errors[at] > 0) for at in chosen]:
        gradients = np.vstack([each.spread(model.spec.width) for each in tested])
        values = np.concatenate([each.values for each in tested])
        fit, design = estimator_of(model.method).resampled(model.fit, model.trained("this").design)
        p = wild.of_combinations(fit, design, model.options, gradients, values)
        for at, own in zip(chosen, np.split(p, np.cumsum(list(map(len, tested)))), strict=False):
            found[at][errors[at] > 0] = own
    return found


def tied_terms(model: Model, linear: Estimates, unit: float = 1.0) -> list[int]:
    """Return the positions of the terms whose exact dependence makes some linear functions inestimable."""
    null_space, spec = model.fit.null_space, model.spec
    violated = np.zeros(len(null_space.vectors), bool)
    for rows in _batches([linear], spec.width):
        violated |= null_space.violations(unit * rows).any(axis=0)
    if not violated.any():
        return []
    gram = model.trained("this").gram
    squares = np.empty(len(gram.shift))
    squares[gram.inner], squares[gram.outer] = gram.cross.diagonal(), gram.diagonal
    parts = np.abs(null_space.vectors[violated]) * np.sqrt(np.abs(squares[:-1]))
    involved = (parts > 1e-6 * parts.max(axis=1, keepdims=True)).any(axis=0)
    return [at for at, columns in enumerate(spec.slices) if involved[columns].any()]

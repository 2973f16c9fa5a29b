"""This module fits least squares with fixed effects, `y ~ x | firm + year`, as fixest::feols does."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.estimators import effects
from mlrlang.estimators.base import Estimator, Fit
from mlrlang.estimators.effects import FixedEffects
from mlrlang.estimators.options import Options
from mlrlang.estimators.within import within
from mlrlang.estimators.within_fit import Regression, WithinFit, regression_fit, within_regression
from mlrlang.stats.matrix import Matrix

_MOST_WORK = 4e9
"""The bootstrap fits an effect as dummies only while rows times columns squared stay below this."""


class FixedEffectsEstimator(Estimator):
    """This estimator fits a formula with fixed effects."""

    def prepare(self, design: Design, options: Options) -> Design:
        """Leave out the singletons."""
        return effects.without_singletons(design, options)

    def fit(self, design: Design, options: Options) -> Fit:
        """Regress the demeaned response on the demeaned terms."""
        return within_regression(design)

    def resampled(self, fit: Fit, design: Design) -> tuple[Fit, Design]:
        """Give the fit with dummies, since the wild bootstrap treats effects as if they were terms."""
        return _with_dummies(design)

    def restored(self, common: Mapping[str, Any], details: Mapping[str, Any]) -> Fit:
        """Rebuild a fit from a model file."""
        plain = details["effects"]
        return WithinFit(**common, effects=plain and FixedEffects.restored(plain, len(common["kept"])))


@dataclass(frozen=True, eq=False, kw_only=True)
class _PartlyAbsorbed(Design):
    """This design absorbs only some of its effects, but its blocks still hold the table's columns for all."""

    all_columns: tuple[str, ...]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.all_columns


def _with_dummies(design: Design) -> tuple[Fit, Design]:
    """Return the fit that the wild bootstrap resamples, and its design.

    Signs that flip whole clusters leave an effect within clusters at rest, but move one that crosses them, as
    years cross states. So those are fitted as dummies, unless they are too large. They then stay absorbed,
    which leaves out only their small part in each resample's residuals.
    """
    spec, width, dummied = design.spec, design.spec.width, []
    for key, is_nested in zip(spec.keys, effects.within_clusters(design), strict=True):
        if not is_nested and design.rows.n_rows * (width + len(key.counts)) ** 2 <= _MOST_WORK:
            dummied.append(key)
            width += len(key.counts)
    absorbed = tuple(key for key in spec.keys if key not in dummied)
    wider = _PartlyAbsorbed.of(replace(design, spec=replace(spec, keys=absorbed)), all_columns=design.columns)

    def read(block: Block, matrix: Matrix) -> np.ndarray:
        codes = (key.encode(spec.evaluator.columns(key.node, block)) for key in dummied)
        dummies = (
            own == np.arange(len(key.counts))[:, None] for key, own in zip(dummied, codes, strict=True)
        )
        columns = matrix.spread()
        return np.vstack([columns[:-1], *dummies, columns[-1]])

    data, each = within(wider, read, width + 1), np.eye(width + 1)
    found = Regression.of(data, each[:-1], each[-1], np.roll(np.arange(width), -spec.width))
    return regression_fit(wider, data, found, np.append(-found.coefficients, 1)), wider


ESTIMATOR = FixedEffectsEstimator()

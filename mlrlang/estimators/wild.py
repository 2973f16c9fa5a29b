"""This module gives `p_wild`, the p-values that keep their size when there are few clusters."""

from __future__ import annotations

import numpy as np

from mlrlang.design.design import Design
from mlrlang.estimators.base import Fit
from mlrlang.estimators.options import Options
from mlrlang.estimators.vcov import Vcov, clusterings
from mlrlang.stats import wild
from mlrlang.stats.covariance import selecting

FEW_CLUSTERS = 30
"""With fewer clusters than this, the coefficients get `p_wild`."""
TOO_FEW_CLUSTERS = 20
"""With fewer than this, a note also warns that the standard errors tend to be too small."""
MOST_COEFFICIENTS = 300
"""Each coefficient takes a bootstrap of its own, and each cluster its own cross-products."""


def applies(vcov: Vcov | None) -> bool:
    """Say whether the errors are clustered by one key that has few groups."""
    return vcov is not None and len(vcov.clusters) == 1 and vcov.clusters[0] < FEW_CLUSTERS


def tested_columns(design: Design) -> np.ndarray:
    """Give the columns that get a bootstrap: all, or else those outside the largest factor, or none."""
    spec = design.spec
    columns = np.arange(spec.width)
    if len(columns) > MOST_COEFFICIENTS:
        widest = max(range(len(spec.terms)), key=lambda at: spec.terms[at].cells)
        columns = np.delete(columns, spec.slices[widest])
    return columns if spec.width - spec.largest_group <= MOST_COEFFICIENTS else columns[:0]


def p_wild(fit: Fit, vcov: Vcov, design: Design, options: Options) -> np.ndarray:
    """Bootstrap each coefficient of a linear fit that has a standard error. The others get NaN."""
    found = np.full(design.spec.width, np.nan)
    columns = tested_columns(design)
    columns = columns[(vcov.covariance.variances() > 0)[columns]]
    picks = selecting(columns, design.spec.width)
    found[columns] = of_combinations(fit, design, options, picks, fit.coefficients[columns])
    return found


def of_combinations(
    fit: Fit, design: Design, options: Options, combinations: np.ndarray, estimates: np.ndarray
) -> np.ndarray:
    """Bootstrap the tests that some functions with these gradients and `estimates` are zero."""
    if not len(estimates):
        return np.empty(0)
    bread, groups = fit.bread, clusterings(design, options)
    assert bread is not None and groups is not None
    blocks = fit.scores(
        design,
        lambda block, scores: wild.by_cluster(bread, scores, groups.of(block, None)[0]),
        also=groups.columns,
    )
    # A fit with fixed effects as dummies has those after the design's own columns.
    padded = np.pad(combinations, [(0, 0), (0, len(fit.coefficients) - combinations.shape[1])])
    return wild.wild_p(bread, blocks, padded, estimates)

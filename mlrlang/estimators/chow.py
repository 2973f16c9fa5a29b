"""This module tests whether the groups of `by=` all have the same coefficients."""

from __future__ import annotations

from math import nan, sqrt

import numpy as np

from mlrlang.estimators.group_errors import GroupErrors
from mlrlang.result import Note
from mlrlang.stats.covariance import invertible
from mlrlang.stats.distributions import f_p
from mlrlang.stats.group_regressions import GroupSolutions

_MOST_BIAS = 0.5
"""Covariances from few rows are noisy, which inflates Wald's statistic.

The test is withheld if it does so by more than this many of the statistic's standard deviations.
"""


def chow_test(
    own: GroupSolutions, whole: np.ndarray, errors: GroupErrors
) -> tuple[dict[str, float], list[Note]]:
    """Give `chow_f` and `chow_p`: Chow's test under classical errors, and otherwise Wald's.

    `own` holds each group's fit, and `whole` is the triangular factor of [X y] over all the groups.
    """
    pooled, sse, total_df = GroupSolutions.of(whole[None]), float(own.sse.sum()), float(np.nansum(errors.df))
    tested, f, notes = int(own.kept.sum() - pooled.kept.sum()), nan, []
    if tested and sse:
        if errors.middles is None:
            f = max(float(pooled.sse[0]) - sse, 0) / tested / (sse / total_df)
        elif cause := _obstacle(own, errors, tested):
            hint = "to test some terms, fit them with their interaction with the key, and type anova"
            notes.append(Note("undefined", f"With these errors there is no Chow test: {cause}.", hint))
        else:
            f = _wald(own, errors.middles, whole[:-1, :-1]) / tested
    return {"chow_f": f, "chow_p": float(f_p(f, tested, total_df))}, notes


def _obstacle(own: GroupSolutions, errors: GroupErrors, tested: int) -> str | None:
    """Say why Wald's test of so many restrictions would not hold, if it would not."""
    assert errors.middles is not None
    if not errors.independent:
        return "clusters lie in several groups"
    is_whole = own.kept.all() and not np.isnan(errors.middles).any()
    if not is_whole or not invertible(np.linalg.eigvalsh(errors.middles)).all():
        return "some group lacks a full covariance"
    # A sandwich of k columns on v degrees of freedom has an inverse about 3 (k + 1) / v too large.
    inflation = 3 * (own.kept.shape[1] + 1) * float(np.mean(1 / errors.df))
    if inflation * sqrt(tested / 2) > _MOST_BIAS:
        return "the groups have too few rows or clusters for it to hold"
    return None


def _wald(own: GroupSolutions, middles: np.ndarray, pooled: np.ndarray) -> float:
    """Return Wald's statistic for the hypothesis that independent groups have the same coefficients.

    It works on the columns that the `pooled` triangular factor makes orthonormal, where all is well scaled.
    """
    roots, estimates = pooled @ own.roots, own.coefficients @ pooled.T
    precisions = np.linalg.inv(roots @ middles @ roots.transpose(0, 2, 1))
    common = np.linalg.solve(precisions.sum(axis=0), np.einsum("gij,gj->i", precisions, estimates))
    gaps = estimates - common
    return float(np.einsum("gi,gij,gj->", gaps, precisions, gaps))

"""This module estimates the covariance of a fit's coefficients, and the degrees of freedom of its tests."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import prod
from typing import Any

import numpy as np

from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.errors import MlrError
from mlrlang.estimators.base import Fit
from mlrlang.estimators.options import Options
from mlrlang.estimators.standard_errors import SANDWICHES, clustered_df, serial_df
from mlrlang.expressions import keys
from mlrlang.parallel import added
from mlrlang.result import Note
from mlrlang.stats import sandwich
from mlrlang.stats.covariance import Covariance
from mlrlang.syntax import unparse
from mlrlang.wording import counted

ROUNDING = 1e-13
"""A robust variance below this share of the classical one is what rounding leaves of zero."""
_MOST_KEYS = 4
"""Each further key of clusters doubles the work."""


@dataclass(frozen=True, eq=False)
class Vcov:
    """A `Vcov` is a covariance of the coefficients.

    Tests under it refer to t and F with `df` degrees of freedom.
    """

    covariance: Covariance
    df: float
    clusters: tuple[int, ...] = ()
    """This is the number of clusters under each key."""
    lags: int | None = None
    """This is the number of lags of HAC errors."""
    notes: Sequence[Note] = ()
    factors: Sequence[float] = ()
    """The meat of each clustering, or that of the rows, was multiplied by these."""
    stored: Mapping[str, Any] | None = None
    """These are the cross-products that a model file gave for it, which only the rows could give again."""


@dataclass(frozen=True, eq=False)
class Clusterings:
    """`Clusterings` groups rows to sum their scores: by keys and their intersections, or by time."""

    of: Callable[[Block, np.ndarray | None], list[np.ndarray]]
    """From a block and its slice of `ranks`, it gives the number of each row's group in each way."""
    columns: Sequence[str] = ()
    """These are the table's columns that `of` reads."""
    ranks: np.ndarray | None = None


def vcov(fit: Fit, design: Design, options: Options) -> Vcov | None:
    """Give the covariance that the options ask for, or None for a method that has none."""
    if fit.bread is None:
        return None
    plain = Vcov(fit.own_covariance(), fit.reference_df())
    if options.cluster:
        counts = _cluster_counts(design, options)
        plain = replace(plain, df=clustered_df(min(counts)), clusters=counts)
    if options.se not in SANDWICHES or fit.exact:
        return plain
    estimate = _heteroskedastic
    if options.cluster:
        estimate = _clustered
    elif options.along_time:
        estimate = _autocorrelated
    found = estimate(fit, fit.bread, design, options, plain)
    if len(found.clusters) > 1 and fit.clips_eigenvalues:
        found = _clipped(found, fit.kept)
    noise = fit.bread.scaled(ROUNDING * fit.dispersion + fit.rounding**2)
    return replace(found, covariance=replace(found.covariance, noise=noise))


def _clipped(found: Vcov, kept: np.ndarray) -> Vcov:
    """Set the negative eigenvalues of a multi-way covariance to zero, as Cameron, Gelbach and Miller do."""
    root, middle = found.covariance.factor[kept], np.asarray(found.covariance.middle)
    if not len(root) or np.linalg.eigvalsh(middle)[0] >= 0:
        return found
    values, vectors = np.linalg.eigh(root @ middle @ root.T)
    rotated = np.linalg.solve(root, vectors)
    covariance = replace(found.covariance, middle=middle - rotated * np.minimum(values, 0) @ rotated.T)
    message = (
        "The multi-way covariance had negative eigenvalues, which were set to 0. Trust its tests little."
    )
    return replace(found, covariance=covariance, notes=[Note("clipped", message, "cluster by one key")])


def _heteroskedastic(fit: Fit, bread: Covariance, design: Design, options: Options, plain: Vcov) -> Vcov:
    """Treat the rows as independent, with variances of their own."""
    kind, n = SANDWICHES[options.se], design.rows.n_rows
    mean = fit.rank / n
    blocks = fit.scores(design, lambda _, scores: sandwich.row_meat(bread, scores, kind.discount, mean))
    meat = sandwich.Meat(*added(blocks))
    correction, notes = kind.factor(n, fit.residual_df), []
    if meat.leverage_one:
        message = f"{counted(meat.leverage_one, 'row')} of leverage 1 added nothing to {options.se}."
        notes.append(Note("leverage-one", message))
    return replace(
        plain, covariance=sandwich.heteroskedastic(bread, meat, correction), notes=notes, factors=[correction]
    )


def _cluster_counts(design: Design, options: Options) -> tuple[int, ...]:
    """Count the clusters under each key, and refuse a key with only one, or too many keys."""
    assert options.cluster is not None
    counts = tuple(len(variable.counts) for variable in design.clusters)
    for key, count in zip(keys.several(options.cluster), counts, strict=True):
        if count < 2:
            message = f"{unparse(key)} is the same in every row used, which makes only one cluster"
            hint = "cluster by a column with many values"
            if options.default_errors:
                hint = "errors are clustered by the index's groups, unless you give se= or type index none"
            raise MlrError("constant", message, hint, key.span)
    if len(counts) > _MOST_KEYS or prod(counts) >= 2**63:
        message = f"errors can be clustered in at most {_MOST_KEYS} ways, with under 2^63 combinations"
        raise MlrError("limit", message, "use fewer keys in cluster=", options.cluster.span)
    return counts


def clusterings(design: Design, options: Options) -> Clusterings | None:
    """Give the groupings of clustered or HAC errors. Under other errors each row stands alone."""
    if options.along_time:
        return Clusterings(
            lambda block, ranks: [block.rows if ranks is None else ranks], (), _time_ranks(design)
        )
    if not options.cluster:
        return None
    spec, variables = design.spec, design.clusters
    counts = [len(variable.counts) for variable in variables]

    def numbers(block: Block, _: np.ndarray | None) -> list[np.ndarray]:
        codes = [variable.encode(spec.evaluator.columns(variable.node, block)) for variable in variables]
        return [
            np.asarray(np.ravel_multi_index([codes[key] for key in way], [counts[key] for key in way]))
            for way in _ways(len(codes))
        ]

    return Clusterings(numbers, [name for variable in variables for name in spec.reads[variable.node]])


def _ways(count: int) -> list[tuple[int, ...]]:
    """List the sets of keys to cluster by: each of so many keys alone, then each pair of them, and so on."""
    return [way for size in range(count) for way in combinations(range(count), size + 1)]


def cluster_factors(fit: Fit, design: Design, options: Options, counts: Sequence[int]) -> list[float]:
    """Return what multiplies the meat of each of the `clusterings`, which have so many clusters.

    That is its small-sample factor, with the sign that inclusion and exclusion give it.
    """
    corrections = fit.cluster_corrections(design, SANDWICHES[options.se], counts)
    ways = _ways(len(design.clusters))
    return [factor if len(way) % 2 else -factor for way, factor in zip(ways, corrections, strict=True)]


def _clustered(fit: Fit, bread: Covariance, design: Design, options: Options, plain: Vcov) -> Vcov:
    """Cluster by each key and each intersection of keys, and combine them by inclusion and exclusion."""
    groups = clusterings(design, options)
    assert groups is not None

    def task(block: Block, scores: sandwich.Scores) -> list[sandwich.ClusterSums]:
        return sandwich.cluster_sums(bread, scores, groups.of(block, None))

    totals = sandwich.gathered(fit.scores(design, task, also=groups.columns))
    counts = [len(total.clusters) for total in totals]
    factors = cluster_factors(fit, design, options, counts)
    return replace(plain, covariance=sandwich.clustered(bread, totals, factors), factors=factors)


def _autocorrelated(fit: Fit, bread: Covariance, design: Design, options: Options, plain: Vcov) -> Vcov:
    """Estimate Newey and West's errors. The scores of one time are summed first, as Driscoll and Kraay do."""
    groups, slopes = clusterings(design, options), summed_slopes(fit.kept, design.spec.formula.intercept)
    assert groups is not None

    def task(block: Block, scores: sandwich.Scores, ranks: np.ndarray | None) -> list[sandwich.ClusterSums]:
        times, series = groups.of(block, ranks), scores.matrix.combine(slopes[None])
        return [
            *sandwich.cluster_sums(bread, scores, times),
            sandwich.summed(series, scores.residuals, times[0]),
        ]

    total, series = sandwich.gathered(fit.scores(design, task, groups.ranks))
    count, n = len(total.clusters), design.rows.n_rows
    lags = sandwich.newey_west_lags(series.sums[0]) if options.lags is None else options.lags
    if not sandwich.allows_lags(count, lags):
        message = f"HAC errors with {counted(lags, 'lag')} need more than the {counted(count, 'time')} fitted"
        raise MlrError("bad-option", message, "give a smaller lags=, or use cluster= or se=HC3")
    factors, df = [SANDWICHES[options.se].factor(n, fit.residual_df)], serial_df(plain.df, n, count)
    return Vcov(sandwich.clustered(bread, [total], factors, lags), df, lags=lags, factors=factors)


def summed_slopes(kept: np.ndarray, intercept: bool) -> np.ndarray:
    """Return the weights that add the scores into the one series from which the lags are chosen.

    They are 1 for each `kept` column, but 0 for an intercept beside others. The last axis is the columns.
    """
    weights = kept.astype(float)
    if intercept:
        weights[..., 0] = ~kept[..., 1:].any(axis=-1)
    return weights


def _time_ranks(design: Design) -> np.ndarray | None:
    """Return the place in time of each row as loaded, or None where the file's order is that of time."""
    index = design.rows.index
    if not index:
        return None
    if index.timeline is None:
        message = "HAC errors go along time, and this table's index has only groups"
        raise MlrError(
            "no-time", message, "add time= to the index, or leave se= out to cluster by the groups"
        )
    if untimed := design.rows.only(index.timeline.ranks < 0).n_rows:
        message = f"HAC errors go along time, which is missing in {counted(untimed, 'row')}"
        raise MlrError(
            "no-time", message, f"leave them out: where !is.na({unparse(index.time)})" if index.time else None
        )
    return index.timeline.ranks

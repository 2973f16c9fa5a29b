"""This module fits least squares within each group, `fit y ~ x by=region`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from math import nan
from typing import Any

import numpy as np

from mlrlang import limits
from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.design.spec import Spec
from mlrlang.errors import MlrError
from mlrlang.estimators import wild
from mlrlang.estimators.base import Estimator, Fit, Uncertainty
from mlrlang.estimators.chow import chow_test
from mlrlang.estimators.effects import key_codes, level_codes
from mlrlang.estimators.group_errors import group_errors
from mlrlang.estimators.options import Options
from mlrlang.estimators.standard_errors import clustered_df
from mlrlang.estimators.vcov import ROUNDING
from mlrlang.result import Note
from mlrlang.stats import group_regressions, triangular
from mlrlang.stats.covariance import Covariance, selecting
from mlrlang.stats.distributions import t_tests
from mlrlang.stats.estimability import NullSpace, in_rounding_units, negligible
from mlrlang.stats.figures import fit_figures
from mlrlang.stats.group_regressions import GroupFits, GroupSolutions, transformed
from mlrlang.stats.matrix import Matrix
from mlrlang.wording import counted, listed


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupedFit(Fit):
    """A `GroupedFit` has a fit for each group.

    It has no coefficients of its own, so those of `Fit` are NaN.
    """

    groups: GroupFits

    def linear_predictor(self, matrix: Matrix, block: Block) -> np.ndarray:
        """Predict each row from its group's fit, or else from the mean of the fits over the fitted rows."""
        return np.einsum("nm,mn->n", self.groups.coefficients[key_codes(matrix)[0]], matrix.spread())

    def estimable_rows(self, matrix: Matrix) -> np.ndarray:
        """Say whether each row has one prediction, whichever columns its group takes as aliased."""
        if self.groups.null is None:
            return np.ones(len(matrix), bool)
        products = transformed(self.groups.null, key_codes(matrix)[0], matrix.spread())
        return np.asarray(negligible(products).all(axis=0))

    def uncertainty(self, matrix: Matrix, covariance: Covariance | None, df: float) -> Uncertainty:
        """Give each row its own group's covariance, dispersion and degrees of freedom."""
        groups, codes = self.groups, key_codes(matrix)[0]
        rotated = transformed(groups.roots, codes, matrix.spread())
        leverage, dispersion = np.einsum("mn,mn->n", rotated, rotated), groups.dispersion[codes]
        of_mean = dispersion * leverage
        if groups.middles is not None:
            of_mean = np.einsum("mn,mn->n", rotated, transformed(groups.middles, codes, rotated))
        return Uncertainty(leverage, of_mean, dispersion, groups.df[codes])

    def coefficient_table(self, spec: Spec, level: float) -> dict[str, Any]:
        """Give the table `groups`, with a row for each coefficient of each group."""
        groups, (key,) = self.groups, spec.keys
        roots, df = groups.roots[:-1], groups.df[:-1, None]
        variances = classical = (roots**2).sum(axis=2) * groups.dispersion[:-1, None]
        if groups.middles is not None:
            variances = (roots @ groups.middles[:-1] * roots).sum(axis=2)
            variances[variances <= ROUNDING * classical] = nan
        estimate = np.where(groups.kept[:-1], groups.coefficients[:-1], nan)
        se = np.where(groups.kept[:-1], np.sqrt(variances), nan)
        return {
            "group": np.repeat(np.array(key.levels, object), spec.width),
            "name": np.tile(np.array(spec.names, object), len(key.counts)),
            **{name: values.ravel() for name, values in t_tests(estimate, se, df, level).items()},
            "n": np.repeat(key.counts, spec.width),
            "r2": np.repeat(groups.r2[:-1], spec.width),
        }

    def table_p_wild(self, design: Design, options: Options) -> np.ndarray | None:
        """Bootstrap each group that has few clusters as if it were fitted alone, unless too many have."""
        groups, width = self.groups, design.spec.width
        if not len(chosen := _bootstrapped(groups.df[:-1], width, options)):
            return None
        has_se = self.coefficient_table(design.spec, options.level)["se"].reshape(-1, width) > 0
        (positions, (codes,)), found = level_codes(design), np.full(has_se.shape, nan)
        for group in chosen:
            mask = design.rows.mask_of(positions[codes == group])
            fit = Fit(
                coefficients=groups.coefficients[group],
                kept=groups.kept[group],
                null_space=NullSpace.none(width),
                residual_df=int(mask.sum() - groups.kept[group].sum()),
                dispersion=groups.dispersion[group],
                figures={},
                bread=Covariance(np.zeros(width), groups.roots[group]),
            )
            alone, tested = replace(design, rows=design.rows.only(mask)), np.flatnonzero(has_se[group])
            picks, estimates = selecting(tested, width), fit.coefficients[tested]
            found[group, tested] = wild.of_combinations(fit, alone, options, picks, estimates)
        return found.ravel()

    def details(self) -> dict[str, Any]:
        """Put every group's fit in the model file."""
        return {each.name: getattr(self.groups, each.name) for each in fields(GroupFits)}


def _bootstrapped(df: np.ndarray, width: int, options: Options) -> np.ndarray:
    """Return the groups that get `p_wild`, from the degrees of freedom of each group's tests."""
    few = np.flatnonzero(df < clustered_df(wild.FEW_CLUSTERS))
    return few if options.cluster and len(few) * width <= wild.MOST_COEFFICIENTS else few[:0]


class ByGroup(Estimator):
    """This estimator fits `by=`."""

    def fit(self, design: Design, options: Options) -> Fit:
        """Fit every group in one pass over the rows, and one more for errors that are not classical."""
        spec, n = design.spec, design.rows.n_rows
        counts, width = np.array(spec.keys[0].counts), spec.width
        _check_size(len(counts), width)
        upper = group_regressions.merged_factors(design.scan(_weighted_rows), len(counts))
        own = GroupSolutions.of(upper)
        whole = triangular.reduce_rows(upper.reshape(-1, width + 1).T)
        rank = int(own.kept.sum())
        if rank == n:
            message = (
                f"no group has more rows than coefficients: {counted(n, 'row')} make {len(counts):,} groups"
            )
            raise MlrError("saturated", message, "use a coarser key in by=, or fewer terms")

        residual_df = np.where(counts > own.kept.sum(axis=1), counts - own.kept.sum(axis=1), nan)
        errors = group_errors(design, options, own, residual_df)
        tss = np.sum(upper[:, int(spec.formula.intercept) :, -1] ** 2, axis=1)
        r2 = np.maximum(1 - own.sse / np.where(tss > 0, tss, nan), 0)
        null = None if own.null is None else _null_columns(design, upper, own.null)
        groups = GroupFits(
            own.coefficients, own.kept, own.roots, null, errors.middles, own.sse / residual_df, errors.df, r2
        )

        sse, total = float(own.sse.sum()), float(np.sum(whole[int(spec.formula.intercept) :, -1] ** 2))
        chow, chow_notes = chow_test(own, whole, errors)
        figures = fit_figures(sse, total, n, rank, spec.formula.intercept, design.log_weights)
        return GroupedFit(
            coefficients=np.full(width, nan),
            kept=np.ones(width, bool),
            null_space=NullSpace.none(width),
            residual_df=n - rank,
            dispersion=sse / (n - rank),
            figures={**figures, "n_groups": len(counts), **chow},
            notes=[*_notes(spec, options, groups, residual_df), *chow_notes],
            groups=_with_unknown(groups, counts / n, sse / (n - rank)),
        )

    def restored(self, common: Mapping[str, Any], details: Mapping[str, Any]) -> Fit:
        """Rebuild a fit from a model file."""
        count, width = len(details["coefficients"]), len(common["kept"])

        def read(name: str, axes: int = 0) -> np.ndarray:
            return np.array(details[name], float).reshape(count, *[width] * axes)

        null, middles = (None if details[name] is None else read(name, 2) for name in ("null", "middles"))
        own = read("coefficients", 1), read("kept", 1) != 0, read("roots", 2)
        groups = GroupFits(*own, null, middles, read("dispersion"), read("df"), read("r2"))
        return GroupedFit(**common, groups=groups)


def _check_size(count: int, width: int) -> None:
    if not width:
        raise MlrError(
            "formula", "by= needs a formula with an intercept or a term", "write y ~ 1 for the means"
        )
    if count * width**2 > limits.GROUP_CELLS:
        message = f"{count:,} groups of {width:,} columns are too many to fit at once"
        hint = f"the limit is {limits.GROUP_CELLS:,} groups times columns squared: fit some groups with where"
        raise MlrError("limit", message, hint)


def _weighted_rows(matrix: Matrix, weights: np.ndarray | None) -> group_regressions.GroupedRows:
    """Condense a block's rows of [X y], each times the root of its weight, within their groups."""
    columns = matrix.spread() if weights is None else matrix.spread() * np.sqrt(weights)
    return group_regressions.condensed(matrix.keys[0], np.ascontiguousarray(columns.T))


def _null_columns(design: Design, upper: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Scale each group's null vectors for tests of estimability, and make them columns as `GroupFits` has."""
    intercept = design.spec.formula.intercept
    lengths = np.linalg.norm(upper[:, int(intercept) :, :-1], axis=1)
    norms = np.linalg.norm(upper[:, :, :-1], axis=1)
    weights = upper[:, 0, 0] ** 2 if intercept else np.array(design.spec.keys[0].counts)
    return in_rounding_units(null, lengths, norms, weights, design.epsilon).transpose(0, 2, 1)


def _with_unknown(groups: GroupFits, shares: np.ndarray, dispersion: float) -> GroupFits:
    """Add the entry for a new group: the mean of the fits, whose covariance is that between them."""
    mean, width = shares @ groups.coefficients, groups.coefficients.shape[1]
    between = triangular.reduce_rows((groups.coefficients - mean).T * np.sqrt(shares)).T
    unknown = {
        "coefficients": mean,
        "kept": np.ones(width, bool),
        "roots": between / np.sqrt(dispersion or 1.0),
        "null": np.zeros((width, width)),
        "middles": dispersion * np.eye(width),
        "dispersion": dispersion,
        "df": len(shares) - 1 or nan,
        "r2": nan,
    }
    given = {name: part for name in unknown if (part := getattr(groups, name)) is not None}
    return replace(groups, **{name: np.concatenate([part, [unknown[name]]]) for name, part in given.items()})


def _notes(spec: Spec, options: Options, groups: GroupFits, residual_df: np.ndarray) -> Iterator[Note]:
    """Yield the notes on groups that have too few rows or clusters, aliased columns or no standard errors."""
    levels = spec.keys[0].levels or ()

    def named(marked: np.ndarray) -> str:
        count = int(marked.sum())
        return (
            f"{counted(count, 'group')} ({listed((levels[at] for at in np.flatnonzero(marked)), 5, count)})"
        )

    saturated = np.isnan(residual_df)
    if saturated.any():
        message = f"No more rows than coefficients in {named(saturated)}, so nothing there can be tested."
        yield Note(
            "saturated", message, f"to leave small groups out: where count(by={spec.keys[0].label}) > 10"
        )
    if (lost := ~groups.kept & ~saturated[:, None]).any():
        which = listed((spec.names[at] for at in np.flatnonzero(lost.any(axis=0))), 5)
        cause = "there it never varies, or other columns hold the same information"
        yield Note("aliased", f"No estimate for {which} in {named(lost.any(axis=1))}: {cause}.")
    if (lone := np.isnan(groups.df) & ~saturated).any():
        message = f"No standard errors in {named(lone)}: too few clusters or times."
        yield Note("undefined", message, "use se=HC3, a finer key in cluster=, or fewer lags=")
    if options.cluster and (few := groups.df < clustered_df(wild.TOO_FEW_CLUSTERS)).any():
        message = (
            f"With under {wild.TOO_FEW_CLUSTERS} clusters in {named(few)}, "
            "the standard errors there tend to be too small."
        )
        hint = "so many groups get no p_wild, and their stars overstate the evidence: fit some with where"
        if len(_bootstrapped(groups.df, spec.width, options)):
            hint = "go by the stars, which follow p_wild"
        yield Note("few-clusters", message, hint)


ESTIMATOR = ByGroup()

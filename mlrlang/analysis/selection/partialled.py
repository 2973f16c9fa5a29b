"""This module runs a search by Wald tests without refitting, for least squares with or without fixed effects.

The candidates are demeaned and factorised once. `stats.search.wald` then tests all the moves that are open in
one pass over the rows, or in none under classical errors. The tests are the same as those of `refit`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from math import nan

import numpy as np

from mlrlang import limits, progress
from mlrlang.analysis.selection.held_blocks import repeated_scan
from mlrlang.analysis.selection.tested_steps import TestedSteps, TestedTerm
from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.estimators import effects
from mlrlang.estimators.standard_errors import SANDWICHES
from mlrlang.estimators.vcov import ROUNDING, cluster_factors, clusterings
from mlrlang.estimators.within import within
from mlrlang.model.model import Model
from mlrlang.stats.aliasing import column_noise
from mlrlang.stats.covariance import wald_statistics
from mlrlang.stats.crossproducts import ABSORB_FROM
from mlrlang.stats.distributions import f_log_p
from mlrlang.stats.figures import fit_figures
from mlrlang.stats.matrix import Matrix
from mlrlang.stats.search.problem import Candidates
from mlrlang.stats.search.qr_update import UpdatedQR
from mlrlang.stats.search.rule import SearchRule
from mlrlang.stats.search.wald import CandidateBlock, Meats, PartialledTerms


def can_partial(model: Model, design: Design, candidates: Candidates) -> bool:
    """Say whether `PartialledSteps` can search a model's candidates, which `design` holds.

    It cannot where one term's covariance depends on the others' scores: through the lags that HAC errors
    choose, or the eigenvalues that are clipped in a multi-way covariance. And a large factor that has over a
    third of the columns is quicker to absorb in each refit than to write out as dummies.
    """
    if not model.method.minimises_squares or model.formula.instruments or model.options.along_time:
        return False
    if candidates.recode or (len(design.clusters) > 1 and model.fit.clips_eigenvalues):
        return False
    spec = design.spec
    absorbable = not spec.keys and spec.largest_group >= ABSORB_FROM
    return spec.width < limits.DENSE_COLUMNS and not (absorbable and 3 * spec.largest_group > spec.width)


class PartialledDesign:
    """A `PartialledDesign` holds all the candidates' columns, less their `shift` and any fixed effects."""

    def __init__(self, design: Design, model: Model, shift: np.ndarray) -> None:
        data = within(design, lambda _, matrix: matrix.shifted(shift).spread(), design.spec.width + 1)
        self.design, self.tss = design, data.tss
        self.factor = data.upper[data.upper.any(axis=1)]
        if design.spec.keys:
            self.noise = data.tolerance * data.norms
        else:
            epsilon = None if design.epsilon is None else np.append(design.epsilon, 0)
            self.noise = column_noise(np.sqrt(data.norms**2 + data.total_weight * shift**2), epsilon)
        groups = clusterings(design, model.options)

        def prepare(block: Block, matrix: Matrix, weights: np.ndarray | None) -> CandidateBlock:
            columns = data.columns(block, matrix)
            if weights is not None:
                columns *= np.sqrt(weights)
            return CandidateBlock(columns, groups.of(block, None) if groups else ())

        if model.options.se in SANDWICHES:
            self.scan = repeated_scan(design, prepare, groups.columns if groups else ())


class PartialledSteps(TestedSteps):
    """`PartialledSteps` update one least-squares fit as terms move, and test them under its own errors."""

    def __init__(
        self, model: Model, candidates: Candidates, rule: SearchRule, data: PartialledDesign
    ) -> None:
        self._data, self._absorbed = data, effects.absorbed_parameters(data.design.spec)
        self._qr = UpdatedQR(data.factor, data.noise)
        self._qr.enter(candidates.model_columns(rule.start(len(candidates))))
        self._after_move: dict[int, tuple[int, float]] = {}
        """This holds the rank and the SSE that the move of each term would lead to, as last weighed."""
        self._small_sample_factors = cache(self._work_out_factors)
        self._cluster_counts: Sequence[int] = ()
        self._moves = 0
        super().__init__(model, candidates, rule)

    def _fit(self, terms: frozenset[int]) -> Mapping[str, float]:
        """Return the figures of the present model, or of one that is a move away and has been weighed."""
        moved = terms ^ self.terms
        rank, sse = self._after_move[min(moved)] if moved else (self._qr.rank, self._qr.sse)
        model, k = self._model, rank + self._absorbed
        if not self._absorbed:  # The steps of ordinary least squares are shown by their SSE.
            return {"sse": sse, "k": k}
        return {**fit_figures(sse, self._data.tss, model.n, k, True, model.log_weights), "k": k}

    def make(self, term: int) -> None:
        """Add the term if it is out, and remove it if it is in."""
        move = self._qr.leave if term in self.terms else self._qr.enter
        move(self._candidates.columns[term])
        super().make(term)
        self._figures(frozenset(self.terms))
        self._moves += 1
        progress.report(f"searching: step {self._moves:,}")

    def _tests(self, movable: list[int], adds: bool) -> list[TestedTerm]:
        qr, n, errors = self._qr, self._model.n, self._model.vcov
        assert errors is not None
        classes = list(self._candidates.by_width(self._candidates.mask(movable)))
        groups = [PartialledTerms(qr, columns, adds) for _, columns in classes]
        tests = []
        for (terms, _), group, meats in zip(classes, groups, self._meats(groups), strict=True):
            k = group.rank + self._absorbed
            f = self._statistics(group, meats, group.sse if adds else np.full(len(k), qr.sse), n - k)
            log_p = f_log_p(f, np.maximum(group.df, 1), errors.df if errors.clusters else n - k)
            for at, term in enumerate(terms.tolist()):
                df = int(group.df[at])
                self._after_move[term] = qr.rank + (df if adds else -df), float(group.sse[at])
                tests.append(TestedTerm(term, df, float(f[at]), float(log_p[at]), int(k[at])))
        return tests

    def _meats(self, groups: Sequence[PartialledTerms]) -> Sequence[np.ndarray | None]:
        """Return each group's (terms, clusterings, width, width) meats, or None under classical errors."""
        options = self._model.options
        if options.se not in SANDWICHES:
            return [None] * len(groups)
        meats = Meats(self._qr, groups, self._data.scan, self._model.n)
        if options.cluster:
            found, self._cluster_counts = meats.clustered()
            return found
        return [own[:, None] for own in meats.independent(SANDWICHES[options.se].discount)]

    def _statistics(
        self, group: PartialledTerms, meats: np.ndarray | None, sse: np.ndarray, residual_df: np.ndarray
    ) -> np.ndarray:
        """Return each term's F from the SSE and the df of its larger model, or NaN where it has no test."""
        testable = (sse > 0) & (residual_df > 0) & (group.df > 0)
        residual_df = np.maximum(residual_df, 1)
        variance = np.where(testable, sse / residual_df, 1.0)
        if meats is None:
            f = np.vecdot(group.effects, group.effects) / variance
        else:
            factors = [self._small_sample_factors(df) for df in residual_df.tolist()]
            identity = np.eye(meats.shape[-1])
            # The padding gets the classical variance, at which it neither adds to a test nor spoils one.
            padding = (variance[:, None] * ~group.is_real)[:, None] * identity
            covariances = np.einsum("tc,tcij->tij", factors, meats) + padding
            noise = (ROUNDING * variance + self._model.fit.rounding**2)[:, None, None] * identity
            f = wald_statistics(group.effects, covariances, noise)
        return np.where(testable, f / np.maximum(group.df, 1), nan)

    def _work_out_factors(self, residual_df: int) -> Sequence[float]:
        """Return what multiplies the meat of each clustering, or of the rows, in a model with so many df."""
        model, kind = self._model, SANDWICHES[self._model.options.se]
        if not model.options.cluster:
            return [kind.factor(model.n, residual_df)]
        fit = replace(model.fit, residual_df=residual_df)
        return cluster_factors(fit, self._data.design, model.options, self._cluster_counts)

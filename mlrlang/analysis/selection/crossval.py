"""This module cross-validates a model together with every choice that went into it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mlrlang import progress
from mlrlang.analysis.selection import request
from mlrlang.analysis.selection.fold_predictors import fold_models, score_folds
from mlrlang.analysis.selection.leave_one_out import leave_one_out
from mlrlang.analysis.selection.pool import span_learners
from mlrlang.analysis.selection.replaying import (
    accuracy_on,
    learns_from_response,
    passing_in_fold,
    refitted,
    suited_holdout,
    where_learns_from_response,
)
from mlrlang.analysis.selection.search import TIME_LIMIT, Search, Selection
from mlrlang.errors import MlrError
from mlrlang.expressions import Rows
from mlrlang.expressions.holdout import FoldAssignment, Holdout, HoldoutKind, assign_folds
from mlrlang.formula import Formula
from mlrlang.model.model import Model, ReplayedStep
from mlrlang.model.prediction.accuracy import Accuracy
from mlrlang.model.prediction.baseline import last_known, passing_where, response_everywhere
from mlrlang.model.prediction.units import Transform
from mlrlang.stats.search.predictor import Predictor


@dataclass(frozen=True)
class CrossValidation:
    """A `CrossValidation` holds the errors of a model's predictions for rows that were held out in turn."""

    holdout: Holdout
    folds: int
    """It is 0 if the rows are too few."""
    rows: int
    """So many rows were held out, apart from those that `where` leaves out."""
    accuracy: Accuracy = field(default_factory=Accuracy)
    failures: Sequence[MlrError] = ()
    """There is one for each fold whose training rows gave no model."""
    outside: Accuracy = field(default_factory=Accuracy)
    """It scores the rows that the model's `where` leaves out."""
    assigned: FoldAssignment | None = None
    """These are the folds, unless the leverages gave each row's error without any."""

    @property
    def description(self) -> str:
        """Say how rows were held out, as in '10-fold cross-validation by whole groups of firm'."""
        units, folds = self.holdout, f"{self.folds:,}-fold"
        if units.kind == "time":
            along = f"along {units.by}" if units.by else "in the order of the rows"
            return f"{folds} validation forward in time, {along}"
        if units.kind == "groups":
            return f"{folds} cross-validation by whole groups of {units.by}"
        return f"{'Leave-one-out' if self.folds == self.rows else folds} cross-validation"

    @property
    def unscored(self) -> int:
        """Count the held-out rows that got no prediction."""
        return self.rows - self.accuracy.n


def cross_validate(
    model: Model,
    history: Sequence[ReplayedStep],
    folds: request.Folds,
    seed: int,
    holdout: HoldoutKind | None = None,
) -> CrossValidation:
    """Score each fitted row by a model made without it, and likewise the rows that `where` leaves out.

    `history` is the model's. The answer is kept, since a plot or a report often asks for it again.
    """
    training, units = model.trained("validate"), suited_holdout(model, holdout)
    asked, known = (folds, seed, units.kind), training.measured.cross_validated
    if known is None or known[0] != asked:
        known = training.measured.cross_validated = asked, _in_folds(model, history, units, folds, seed)
    found: CrossValidation = known[1]
    return found


def _in_folds(
    model: Model, history: Sequence[ReplayedStep], units: Holdout, folds: request.Folds, seed: int
) -> CrossValidation:
    """Cross-validate a model by the quickest route that gives the same scores as refitting every fold."""
    training, rows = model.trained("validate"), _with_outliers(model)
    excluded, outside, redoes_where = _outside_where(model), Accuracy(), where_learns_from_response(model)
    if redoes_where:  # Each fold draws its own line, so the rows beyond the model's are held out in turn too.
        offered = training.lineage.dataset.training
        beyond = offered.full_mask() & ~passing_where(model, offered)
        rows, excluded = replace(rows, mask=rows.full_mask() | beyond), None
    elif excluded is not None and units.kind == "rows":
        outside, excluded = accuracy_on(model, excluded), None  # No fit has seen these rows.

    # Least squares can stand in for its own refits, so long as the response chose no row and no column.
    has_shortcut = model.method.is_least_squares and not (
        len(training.lineage.removed) or learns_from_response(model)
    )
    one_by_one = units.kind == "rows" and rows.n_rows > 1 and (folds == "all" or folds >= rows.n_rows)
    if has_shortcut and one_by_one and not history:
        return CrossValidation(units, model.n, model.n, *leave_one_out(model), outside)

    assigned = assign_folds(rows, units, folds, seed)
    if not assigned.count:
        return CrossValidation(units, 0, 0)
    run = _Run(
        model,
        rows,
        assigned,
        rows.only(assigned.labels != assigned.count).full_mask(),
        excluded,
        outside,
        redoes_where,
    )
    selection = history[0] if len(history) == 1 and isinstance(history[0], Selection) else None
    is_replayable = selection.by_cross_products if selection else not history
    if has_shortcut and is_replayable and not span_learners(training.candidates):
        run.by_cross_products(Search(model, selection) if selection else None)
    else:
        for fold in range(count := assigned.count):
            with progress.part(f"cross-validating: fold {fold + 1:,} of {count:,}", fold, count):
                run.by_refitting(fold, run.inside & assigned.held_out(fold), history)
    return run.result()


def _with_outliers(model: Model) -> Rows:
    """Return the fitted rows together with those that were removed as outliers."""
    training = model.trained("validate")
    rows, removed = training.design.rows, training.lineage.removed
    if rows.mask is None or not len(removed):
        return rows
    mask = rows.mask.copy()
    mask[removed] = True
    return replace(rows, mask=training.lineage.eligible.only(mask).mask)


def _outside_where(model: Model) -> np.ndarray | None:
    """Return a mask of the training rows that the model's `where` leaves out, or None if there are none."""
    lineage = model.trained("validate").lineage
    offered, eligible = lineage.dataset.training, lineage.eligible.mask
    if eligible is None or lineage.eligible.n_rows == offered.n_rows:
        return None
    return offered.only(~eligible).mask


def last_known_in_folds(
    model: Model, folds: FoldAssignment, scored: np.ndarray, transform: Transform | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the response at some `scored` positions, and the naive guess at it from before their folds."""
    training = model.trained("validate")
    mask = training.lineage.eligible.full_mask()
    mask[scored] = True
    known = replace(training.design.rows, mask=mask)
    actual = response_everywhere(model, known, transform)
    return actual[scored], last_known(model, known, actual, folds.holdout, folds.labels)[scored]


@dataclass(eq=False)
class _Run:
    """A `_Run` is one cross-validation in progress, which gathers each fold's scores."""

    model: Model
    rows: Rows
    folds: FoldAssignment
    inside: np.ndarray
    """This mask has the rows that are held out, less those that their fold's own `where` leaves out."""
    excluded: np.ndarray | None
    """It marks the rows outside the model's `where` that the folds' models are to score."""
    outside: Accuracy
    redoes_where: bool
    scores: dict[int, Accuracy] = field(default_factory=lambda: defaultdict(Accuracy))
    failures: list[MlrError] = field(default_factory=list)

    def by_refitting(
        self, fold: int, wanted: np.ndarray, history: Sequence[ReplayedStep], origin: Formula | None = None
    ) -> None:
        """Make the fold's model as the user made theirs, and score the wanted rows with it."""
        rows, excluded, training = self.rows, self.excluded, self.folds.training(fold)
        try:
            if self.redoes_where:
                passing = passing_in_fold(self.model, training)
                rows, excluded = rows.only(passing), wanted & ~passing
                wanted, self.inside[excluded] = wanted & passing, False
            own = refitted(self.model, rows, training, history, origin)
        except MlrError as error:
            self._failed(error)
            return
        self.scores[fold] += accuracy_on(own, wanted)
        if excluded is not None:
            self.outside += accuracy_on(own, excluded & self.folds.held_out(fold))

    def by_cross_products(self, search: Search | None) -> None:
        """Score the folds from their cross-products, and refit one only for rows that those cannot score."""
        predictors, formulas = dict[int, Predictor](), dict[int, Formula]()
        count = self.folds.count
        models = fold_models(self.model, search, self.folds)
        for fold in range(count):
            progress.report(f"cross-validating: fold {fold + 1:,} of {count:,}", fold / count)
            if isinstance(found := next(models), MlrError):
                self._failed(found)
            else:
                predictors[fold], formulas[fold] = found
        design = search.design if search else self.model.trained("validate").design
        self.scores, left = score_folds(design, self.folds, predictors)
        unfinished = left if self.excluded is None else left | self.excluded
        for fold in formulas.keys() & set(np.unique(self.folds.labels[unfinished]).tolist()):
            progress.report(f"cross-validating: refitting fold {fold + 1:,}")
            self.by_refitting(fold, left & self.folds.held_out(fold), (), formulas[fold])

    def _failed(self, error: MlrError) -> None:
        """Record that a fold gave no model. Running out of time ends the whole cross-validation instead."""
        if error.code == TIME_LIMIT:
            raise error
        self.failures.append(error)

    def result(self) -> CrossValidation:
        """Pool the folds' scores, and add those of the naive guess."""
        folds = self.folds
        accuracy = sum(self.scores.values(), Accuracy())
        naive = self._naive_in_time(accuracy) if folds.is_forward else self._naive_of_means(accuracy)
        held_out = int(np.count_nonzero(self.inside))
        accuracy = replace(accuracy, naive_squares=naive)
        return CrossValidation(
            folds.holdout, folds.count, held_out, accuracy, self.failures, self.outside, folds
        )

    def _naive_of_means(self, total: Accuracy) -> float:
        """Return the sum of squared errors from guessing each fold by the mean of the others."""
        squares = 0.0
        for own in (score.actual for score in self.scores.values() if 0 < score.n < total.n):
            from_others = (own.mean - total.actual.mean) * total.n / (total.n - own.n)
            squares += own.squares + own.n * from_others**2
        return squares or np.nan

    def _naive_in_time(self, total: Accuracy) -> float:
        """Return the sum of squared errors from guessing each fold by the last values before it."""
        if not total.n:
            return np.nan
        if total.predictions:
            scored = np.concatenate([positions for positions, _ in total.predictions])
        else:  # There was no room to note the rows, so those that a fold left unscored count too.
            with_scores = [fold for fold, own in self.scores.items() if own.n]
            scored = self.inside & np.isin(self.folds.labels, with_scores)
        actual, naive = last_known_in_folds(self.model, self.folds, scored, None)
        return float(np.nanmean((actual - naive) ** 2) * total.n)

"""This module predicts each row that a model did not see: the test rows if any, and else those of folds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlrlang.analysis.selection.crossval import CrossValidation, cross_validate, last_known_in_folds
from mlrlang.analysis.selection.request import FOLDS, Folds
from mlrlang.analysis.selection.search import restarted
from mlrlang.analysis.selection.split_rows import is_fair, split_in_force, split_rows
from mlrlang.digits import percent
from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset
from mlrlang.expressions.holdout import Holdout, HoldoutKind
from mlrlang.model.model import Model
from mlrlang.model.prediction.accuracy import Accuracy
from mlrlang.model.prediction.baseline import (
    fitted_mean,
    last_known,
    passing_rows,
    response_everywhere,
    table_rows,
)
from mlrlang.model.prediction.predict import all_predictions
from mlrlang.model.prediction.prediction_pass import PredictionRequest
from mlrlang.model.prediction.units import response_transform
from mlrlang.wording import counted

_CLEARLY_LESS = 0.95
"""Another simple guess is mentioned only if it errs by under this share of the naive one."""


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """`HeldOutPredictions` hold arrays with an entry for each held-out row, all on one scale."""

    holdout: Holdout
    description: str
    """It says what the rows are, as in '40 test rows'."""
    positions: np.ndarray
    actual: np.ndarray
    fit: np.ndarray
    naive: np.ndarray
    interval: tuple[np.ndarray, np.ndarray] | None
    """Only the rows of a split have one."""

    @property
    def scores(self) -> dict[str, float]:
        """Return the RMSE and the other scores of these predictions."""
        return Accuracy.of(self.actual, self.fit, naive=self.naive, interval=self.interval).values


def held_out_predictions(
    model: Model,
    current: Dataset | None = None,
    role: str = "test",
    command: str = "plot predictions",
    *,
    holdout: HoldoutKind | None = None,
    folds: Folds = FOLDS,
    seed: int = 0,
) -> HeldOutPredictions:
    """Predict the rows that `validate` scores, or the "validation" rows. `current` is the table now.

    The rows of a split are passed over if another kind of `holdout` is asked for.
    """
    rows = table_rows(model, command)
    if not rows.has_room():
        rows.require_in_memory(command)
    split = split_in_force(model, current)
    if getattr(split, role) and is_fair(model, split, holdout):
        return predictions_of_split(model, current, role, "response", all_rows=True)

    found = cross_validate(model, restarted(model.trained(command).lineage.history), folds, seed, holdout)
    if not found.accuracy.n:
        raise MlrError("no-rows", "these rows are too few to hold any out", "fit more rows")
    return predictions_of_folds(model, found, "response")


def best_simple_guess(model: Model, held: HeldOutPredictions) -> tuple[str, float] | None:
    """Name a simple guess in time that clearly beats the naive one, with its RMSE. Return None if none does.

    The last known value may be weeks old, or a freak, or noise, and then almost any model beats it.
    """
    times, scores = held.holdout.codes, held.scores
    if held.holdout.kind != "time" or times is None:
        return None
    rows = passing_rows(model, "validate")
    actual = response_everywhere(model, rows, response_transform(model))
    guesses = {
        "the value before each row": last_known(model, rows, actual, held.holdout, None)[held.positions]
    }
    earlier = actual[np.isfinite(actual) & (times >= 0) & (times < times[held.positions].min())]
    if len(earlier):
        guesses["the earlier average"] = earlier.mean()
    errors = {
        words: Accuracy.of(held.actual, held.fit, naive=guess).values["naive_rmse"]
        for words, guess in guesses.items()
    }
    best = min(errors, key=errors.__getitem__)
    return (best, errors[best]) if 0 < errors[best] < _CLEARLY_LESS * scores["naive_rmse"] else None


def how_much_better(rmse: float, other: float) -> str:
    """Compare one error with another, as in '18% better', '3% worse' or 'no better'."""
    change = abs(rmse / other - 1) if other else 0
    return f"{percent(change, 0)} {'better' if rmse < other else 'worse'}" if change >= 0.005 else "no better"


def predictions_of_split(
    model: Model, current: Dataset | None, role: str, scale: str, all_rows: bool = False
) -> HeldOutPredictions:
    """Predict the "test" or "validation" rows, on the "response" or the "model" scale.

    Those that the model's `where` leaves out count only with `all_rows`.
    """
    held = split_rows(model, current, role, PredictionRequest(scale=scale, guess=True))
    cells = all_predictions(held.model, held.rows if all_rows else held.inside, held.request)
    positions = cells["row"] - 1
    if held.request.naive is None:
        naive = np.full(len(positions), fitted_mean(held.model, held.request.transform(model)))
    else:
        naive = held.request.naive[positions]
    interval = None if np.isnan(cells["lower"]).all() else (cells["lower"], cells["upper"])
    description = counted(len(positions), f"{role} row")
    return HeldOutPredictions(
        held.holdout, description, positions, cells["actual"], cells["fit"], naive, interval
    )


def predictions_of_folds(model: Model, found: CrossValidation, scale: str) -> HeldOutPredictions:
    """Return the predictions that a cross-validation kept, on the "response" or the "model" scale."""
    transform = PredictionRequest(scale=scale).transform(model)
    positions, fit = (np.concatenate(parts) for parts in zip(*found.accuracy.predictions, strict=True))
    with np.errstate(all="ignore"):
        fit = transform.undo(fit) if transform else fit
    if found.assigned and found.assigned.is_forward:
        actual, naive = last_known_in_folds(model, found.assigned, positions, transform)
    else:
        actual = response_everywhere(model, table_rows(model, "validate"), transform)[positions]
        labels = found.assigned.labels[positions] if found.assigned else np.arange(len(positions))
        sums, counts = np.bincount(labels, actual), np.bincount(labels)
        naive = (sums.sum() - sums[labels]) / np.maximum(counts.sum() - counts[labels], 1)
    return HeldOutPredictions(found.holdout, found.description, positions, actual, fit, naive, None)

"""This module cross-validates least squares row by row, from the leverages of one fit or of a few."""

from __future__ import annotations

import pickle
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlrlang import progress
from mlrlang.analysis.selection.pool import span_learners
from mlrlang.analysis.selection.replaying import accuracy_on, refitted
from mlrlang.data.table import Block
from mlrlang.design.variable import UNSEEN
from mlrlang.errors import MlrError
from mlrlang.expressions.learn import learn
from mlrlang.model.fit import estimate
from mlrlang.model.model import Model
from mlrlang.model.observations import observe
from mlrlang.model.prediction.accuracy import Accuracy
from mlrlang.model.prediction.unseen import averaged, is_additive
from mlrlang.stats.influence import Observations
from mlrlang.stats.matrix import Matrix
from mlrlang.syntax.nodes import Call

_SAFE_LEVERAGE = 0.999
"""Above this, 1 - h may have lost its digits, so the row gets a fit of its own. At most p rows are."""


def leave_one_out(model: Model) -> tuple[Accuracy, list[MlrError]]:
    """Return the leave-one-out scores, and an error for each row without which there is no model.

    A row's error in the fit without it is e / (1 - h), so long as that fit has the same columns. Knots and
    breaks move when a row is left out, but in few distinct ways, and the rows that agree share a fit.
    """
    training = model.trained("validate")
    rows, learners = training.design.rows, span_learners(training.candidates)
    accuracy, failures = Accuracy(), []
    if learners:
        batches = _alike_when_left_out(model, learners)
    else:
        accuracy, extreme = _by_leverage(model, None)
        alone, extreme = _alone_at_their_level(model, extreme)
        accuracy, batches = accuracy + alone, [[row] for row in extreme]

    for done, waiting in enumerate(batches):
        progress.report(f"cross-validating: fit {done + 1:,} of {len(batches):,}", done / len(batches))
        may_share = True
        while waiting:
            held = _mask(model, [waiting.pop()])
            try:
                without = refitted(model, rows, ~held, ())
            except MlrError as error:
                failures.append(error)
                continue
            accuracy += (own := accuracy_on(without, held))
            codes_every_row = own.n and not own.guessed and without.n == model.n - 1
            if waiting and may_share and codes_every_row:
                shared, waiting = _by_leverage(_on_all_rows(without, model), _mask(model, waiting))
                accuracy, may_share = accuracy + shared, False
    n = accuracy.n
    naive = accuracy.actual.squares * (n / (n - 1)) ** 2 if n > 1 else np.nan
    return replace(accuracy, naive_squares=naive), failures


def _mask(model: Model, positions: Sequence[int]) -> np.ndarray:
    return model.trained("validate").design.rows.mask_of(positions)


def _alike_when_left_out(model: Model, learners: Sequence[Call]) -> list[list[int]]:
    """Put rows in one batch if some calls learn the same whichever of them is left out."""
    rows, alike = model.trained("validate").design.rows, defaultdict(list)
    for done, row in enumerate(rows.positions().tolist()):
        progress.report(f"cross-validating: row {done + 1:,} of {model.n:,}", done / model.n)
        try:
            learned = learn(learners, rows.only(~_mask(model, [row]))).learned
            alike[pickle.dumps([learned[call] for call in learners])].append(row)
        except MlrError as error:
            alike[error.message.encode()].append(row)
    return list(alike.values())


def _by_leverage(model: Model, wanted: np.ndarray | None) -> tuple[Accuracy, list[int]]:
    """Score the wanted rows, or all, and return the positions of those whose leverage is too high."""
    keeps = model.trained("validate").design.rows.has_room()

    def task(
        found: Observations, block: Block, _: Matrix, own: np.ndarray | None
    ) -> tuple[Accuracy, list[int]]:
        own = np.ones(len(block), bool) if own is None else own
        safe, actual = found.leverage <= _SAFE_LEVERAGE, found.fitted + found.residual
        errors = found.residual / np.where(own & safe, 1 - found.leverage, np.nan)
        accuracy = Accuracy.of(actual, actual - errors, rows=block.rows if keeps else None)
        return accuracy, block.rows[own & ~safe].tolist()

    accuracies, passed = zip(*observe(model, task, wanted), strict=True)
    return sum(accuracies, Accuracy()), [row for part in passed for row in part]


def _alone_at_their_level(model: Model, positions: list[int]) -> tuple[Accuracy, list[int]]:
    """Score those of some rows that have a level to themselves, and return the others' positions.

    Without such a row the other levels keep their predictions, so their average needs no refit. That holds if
    the factor is in no interaction and no column is aliased.
    """
    spec, predict, n = model.spec, model.fit.linear_predictor, model.n
    factors = [variable for variable in spec.used if variable.levels and is_additive(spec, variable)]
    if not (positions and factors) or model.rank < spec.width:
        return Accuracy(), positions
    design = model.trained("validate").design
    block = design.rows.only(_mask(model, positions)).gather(design.columns)
    encoded = spec.encode(block)
    is_alone = {variable: np.array(variable.counts)[encoded[variable]] == 1 for variable in factors}
    hidden = {variable: np.where(alone, UNSEEN, encoded[variable]) for variable, alone in is_alone.items()}
    own, average = (averaged(spec, predict, each, block)[0] for each in (encoded, {**encoded, **hidden}))
    simple = np.sum(list(is_alone.values()), axis=0) == 1
    fit = np.where(simple, own + (average - own) * n / (n - 1) + spec.offset(block), np.nan)
    accuracy = Accuracy.of(spec.response(block), fit, rows=block.rows)
    return replace(accuracy, guessed=accuracy.n), block.rows[~simple].tolist()


def _on_all_rows(without: Model, model: Model) -> Model:
    """Fit all of a model's rows on the columns that were learned `without` one of them."""
    training, mask = without.trained("validate"), model.trained("validate").design.rows.mask
    design = replace(training.design, rows=replace(training.design.rows, mask=mask))
    return estimate(design, without.options, training.lineage)

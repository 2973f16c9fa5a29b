"""This module makes a model again without some rows, and scores it on those rows.

Everything that read the response is done again too.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from mlrlang.data.table import Block
from mlrlang.expressions import Dataset, Rows
from mlrlang.expressions.conditions import rows_where
from mlrlang.expressions.holdout import Holdout, HoldoutKind, choose_holdout
from mlrlang.expressions.steps import plan
from mlrlang.formula import Formula
from mlrlang.model.fit import replayed
from mlrlang.model.model import Model, ReplayedStep
from mlrlang.model.prediction.accuracy import Accuracy
from mlrlang.model.prediction.baseline import table_rows
from mlrlang.model.prediction.scoring import score
from mlrlang.result import Note
from mlrlang.syntax.nodes import Node


def suited_holdout(model: Model, asked: HoldoutKind | None = None) -> Holdout:
    """Return the holdout that is `asked` for, or else the one that suits a model and its table's index."""
    candidates = model.trained("validate").candidates
    return choose_holdout(table_rows(model, "validate"), candidates.variables, model.options.cluster, asked)


def _response_sources(model: Model) -> tuple[str, ...]:
    """Return the columns as loaded that a model's response is made from."""
    return plan(model.trained("validate").design.rows.steps, model.spec.response_inputs)[1]


def _learn_from_response(model: Model, nodes: Iterable[Node | None]) -> bool:
    sources = model.trained("validate").design.rows.learned_sources([node for node in nodes if node])
    return not sources.isdisjoint(_response_sources(model))


def learns_from_response(model: Model) -> bool:
    """Say whether a candidate term, the weights or `where` hold a figure learned from the response."""
    spec, options = model.trained("validate").candidates, model.options
    return _learn_from_response(
        model, [*spec.variables, *spec.formula.offsets, options.weights, options.where]
    )


def where_learns_from_response(model: Model) -> bool:
    """Say whether `where` holds a figure learned from the response, as `y < quantile(y, 0.95)` does."""
    return _learn_from_response(model, [model.options.where])


def passing_in_fold(model: Model, training: np.ndarray) -> np.ndarray:
    """Return a mask of the rows that pass a model's `where` when it learns from a training mask alone."""
    assert model.options.where is not None
    rows = _relearned(model, training).training
    return rows_where(rows, model.options.where, learn_from=rows.only(training))[0].full_mask()


def filter_notes(model: Model) -> Iterator[Note]:
    """Yield a note for each filter that trimmed the response, since no holdout can bring its rows back."""
    for condition, sources in model.trained("validate").lineage.dataset.learned_filters.items():
        if not set(sources).isdisjoint(_response_sources(model)):
            message = (
                f"filter {condition} dropped rows by their response, held-out ones included, "
                "so these scores flatter: new rows cannot be screened that way."
            )
            hint = "load again, and put the condition in the fit's where, which gives the scores both ways"
            yield Note("filtered-response", message, hint)


def _relearned(model: Model, training: np.ndarray) -> Dataset:
    """Return a model's table with all that it learned from the response learned from a training mask."""
    dataset = model.trained("validate").lineage.dataset
    return dataset.relearned(_response_sources(model), training) if learns_from_response(model) else dataset


def refitted(
    model: Model,
    rows: Rows,
    training: np.ndarray,
    history: Sequence[ReplayedStep],
    origin: Formula | None = None,
) -> Model:
    """Fit the first formula, or `origin`, to those `rows` in a training mask, and replay the `history`."""
    dataset = _relearned(model, training)
    return replayed_on(model, dataset, replace(dataset.rows, mask=rows.only(training).mask), history, origin)


def replayed_on(
    model: Model, dataset: Dataset, rows: Rows, history: Sequence[ReplayedStep], origin: Formula | None = None
) -> Model:
    """Fit the first formula, or `origin`, to rows of another state of the table, and replay `history`."""
    training = model.trained("validate")
    lineage = replace(training.lineage, dataset=dataset, origin=origin or training.lineage.origin)
    return replayed(replace(model, training=replace(training, lineage=lineage)), rows, history)


def accuracy_on(model: Model, mask: np.ndarray) -> Accuracy:
    """Score some rows of a model's table on the model's scale: all that have its inputs and its response."""
    spec, fit, family = model.spec, model.fit, model.family
    rows = replace(model.trained("validate").design.rows, mask=mask)
    keeps = rows.has_room()

    def task(block: Block) -> Accuracy:
        scored = score(spec, fit, family, block, guess=True)
        accuracy = Accuracy.of(
            spec.response(block), family.mean(scored.fit), family, rows=block.rows if keeps else None
        )
        guesses = sum(int(marked.sum()) for code, (marked, _) in scored.doubts.items() if code != "omitted")
        return replace(accuracy, guessed=guesses)

    return sum(rows.map(task, spec.scored_inputs), Accuracy())

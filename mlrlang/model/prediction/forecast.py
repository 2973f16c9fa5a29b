"""This module carries out `predict next=`, which predicts the steps that follow a model's table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlrlang.data.column import Column
from mlrlang.errors import MlrError
from mlrlang.expressions import Rows, names
from mlrlang.expressions.order import TIME
from mlrlang.expressions.steps import plan
from mlrlang.expressions.values import number
from mlrlang.model.model import Model
from mlrlang.model.prediction.baseline import reads_own_past
from mlrlang.model.prediction.ending import ending
from mlrlang.model.prediction.feedback import Feedback
from mlrlang.model.prediction.future import Future, earliest_name
from mlrlang.model.prediction.new_rows import (
    TypedTable,
    lacking_inputs,
    optional_inputs,
    reads_row_numbers,
    typed_table,
)
from mlrlang.model.prediction.predict import predict
from mlrlang.model.prediction.prediction_pass import PredictionRequest
from mlrlang.model.prediction.typed import typical_inputs
from mlrlang.result import Note, Result
from mlrlang.syntax.nodes import Call, Node
from mlrlang.wording import counted, listed, quote_name, unique_names


@dataclass(frozen=True, eq=False)
class Forecast:
    """A `Forecast` holds the rows that follow a table, and their predictions."""

    future: Future
    result: Result


def forecast(
    model: Model, steps: int, given: Rows | None, request: PredictionRequest, typical: bool = False
) -> Forecast:
    """Predict so many steps of each group. Other inputs are `given`, or else may be held `typical`."""
    end = ending(model)
    if end is None:
        hint = "load the data, with more memory= if it is read in blocks, and fit again: update . ~ ."
        raise MlrError("no-rows", "this model does not know where its table ends", hint)
    future, carried = Future.after(end, steps), _numbering_on(model, end)
    keys: dict[str, Column] = {}
    for hidden, column in future.index.items():
        name, made = earliest_name(carried.recipe.steps, hidden)
        carried, keys[name] = _given(carried, name, made), column
    if given:
        future, keys = future.of_groups_in(given, keys)
    columns = {**(future.inputs(model, given, keys) if given else {}), **keys}
    feedback = Feedback.of(carried) if reads_own_past(model) else None
    if feedback:
        carried = _given(carried, feedback.name, feedback.made)
        columns = {
            name: column for name, column in columns.items() if not names.matching(name, [feedback.name])
        }
        columns[feedback.name] = number(np.full(len(future), np.nan))
    held, unknown = _other_inputs(model, carried, columns, typical)
    columns |= {name: column.take(np.zeros(len(future), np.intp)) for name, column in held.items()}

    labels = {label: future.index[hidden] for hidden, label in end["names"].items()}
    if TIME not in future.index:
        labels[unique_names([*model.recipe.columns, "step"])[-1]] = number(future.step + 1)
    typed = given.fields if given and isinstance(given.table, TypedTable) else ()
    shown = [*labels, *(name for name in (*typed, *held) if name in columns), *request.ids]
    columns = {**labels, **columns}
    request = replace(request, ids=list(dict.fromkeys(shown)), numbered=True, scored=False)
    if feedback:
        level = request.level or model.options.level
        columns, widening = feedback.run(carried, future, columns, level, request.guess)
        request = replace(request, widening=widening)
    result = predict(carried, typed_table(columns, len(future)), request)
    cells = result.tables["predictions"].columns
    if feedback and not unknown and set(cells["status"]) == {"omitted"}:
        name = quote_name(feedback.name)
        hint = f"if its last rows only hold plans, move them to a file of inputs, and filter !is.na({name})"
        raise MlrError(
            "missing-input", f"the table ends without the values of {name} that the lags read", hint
        )
    if unknown and np.isnan(cells["fit"][future.step == steps - 1]).all():
        raise _no_values(unknown)
    title = f"{result.title}, for the next {counted(steps, 'step')}"
    return Forecast(
        future, replace(result, title=title, notes=[*result.notes, *_notes(future, bool(feedback))])
    )


def _given(model: Model, name: str, made: int) -> Model:
    """Return the model without the steps, among the first `made`, that derive a column.

    New rows then bring that column as it stood after those steps.
    """
    if not made:
        return model
    recipe = model.recipe
    steps = tuple(step for at, step in enumerate(recipe.steps) if at >= made or step.name != name)
    kinds = {other: kind for other, kind in recipe.kinds.items() if other != name}
    return replace(model, recipe=replace(recipe, steps=steps, kinds=kinds))


def _numbering_on(model: Model, end: Mapping[str, Any]) -> Model:
    """Return the model with `row()` going on from the last row of its table."""
    spec, recipe = model.spec, model.recipe
    nodes = [*spec.right_side, *(step.expression for step in plan(recipe.steps, spec.inputs)[0])]
    if not any(map(reads_row_numbers, nodes)):
        return model
    if end["rows"] is None:
        message = "row() cannot be carried on, as the rows are in groups or not in the order of their time"
        raise MlrError("missing-input", message, "for a trend, put the index's time itself in the formula")
    last, stride = end["rows"]
    onward: dict[Node, Any] = {Call("row"): (last + stride, stride)}
    steps = tuple(replace(step, learned={**step.learned, **onward}) for step in recipe.steps)
    evaluator = replace(spec.evaluator, learned={**spec.evaluator.learned, **onward})
    return replace(model, spec=replace(spec, evaluator=evaluator), recipe=replace(recipe, steps=steps))


def _other_inputs(
    model: Model, carried: Model, columns: Mapping[str, Column], typical: bool
) -> tuple[dict[str, Column], list[str]]:
    """Return a row of typical values of the inputs that nobody gave, and the names still lacking.

    An input may be lacking only if lags alone read it, since the model has kept their last values.
    """
    spelled = [name for name in carried.recipe.columns if names.matching(name, columns)]
    lacking = lacking_inputs(carried, [*columns, *spelled], through_lags=True)
    if typical:
        return typical_inputs(model, lacking), []
    if not optional_inputs(carried, carried.recipe.steps).issuperset(lacking):
        raise _no_values(lacking)
    return {}, lacking


def _no_values(inputs: Sequence[str]) -> MlrError:
    hint = (
        f"type them, as {quote_name(inputs[0])}=VALUE or with c(...) for a value a step; "
        'or name a file, as in predict "plan.csv" next=3; or add others=typical'
    )
    return MlrError(
        "missing-input", f"the forecast needs future values of {listed(map(quote_name, inputs))}", hint
    )


def _notes(future: Future, feeds_back: bool) -> list[Note]:
    notes = []
    if feeds_back and future.steps > 1:
        notes.append(Note("fed-back", "Each step reads the predictions before it, so the intervals widen."))
    if TIME in future.index and len(set(future.index[TIME].values[:: future.steps].tolist())) > 1:
        notes.append(Note("uneven-ends", "The groups end at different times, and each goes on from its own."))
    return notes

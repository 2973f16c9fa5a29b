"""This module holds the `predict` command, which scores rows wherever they come from."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from mlrlang.commands import shapes
from mlrlang.commands.declaration import CommandCall, command
from mlrlang.commands.outline import Outline
from mlrlang.commands.pipes import PIPE
from mlrlang.commands.session import Session
from mlrlang.errors import MlrError
from mlrlang.result import Note, Result
from mlrlang.syntax import options

if TYPE_CHECKING:
    from mlrlang.expressions import Dataset, Rows
    from mlrlang.model.model import Model


_HELD_OUT = ("test", "validation")
SCORES = (
    "accuracy auc bias brier check_loss coverage log_loss mae n_all naive_rmse r2_all rmse_all share_below"
)
"""These name the scores of predictions, beyond those that a model's summary has too."""


def _predict_step(outline: Outline, call: CommandCall) -> None:
    """Check that the rows to predict for exist, and that they hold the model's inputs."""
    (kind, name), model = call.argument, outline.model
    if kind == "name" and not outline.tables:  # In Stata, `predict yhat` makes a column.
        hint = 'predict alone gives the fitted values, and predict "new.csv" scores a file'
        raise MlrError("unknown-name", f"no table is named {name}", hint)
    if outline.purpose == "run":  # Reading a file twice would double the work.
        return
    rows, origin = None, model.table.origin
    if kind == "name":
        rows = outline.named_table(name, call.argument_span).dataset
    elif kind == "file" and not outline.is_to_come(name):
        rows = _file_to_score(outline, call)
    elif (
        kind in _HELD_OUT and model.table.lacks(kind) and outline.current_table and outline.table.lacks(kind)
    ):
        from mlrlang.analysis.selection.split_rows import none_held_out

        raise none_held_out(kind)
    if model.plan and not model.searched:
        from mlrlang.model.prediction.new_rows import conformed
        from mlrlang.model.prediction.typed import typeable, typed_rows

        values, call = call.typed_values(typeable(model.plan), model.plan.recipe.columns)
        _refuse_misplaced_options(call)
        if "next" in call.given:  # A forecast makes some of its own inputs.
            return
        if rows:
            is_own = origin is not None and rows.table is origin.table
            conformed(model.plan, rows.rows, [column.name for column in call["id"]], is_own=is_own)
        elif values and not call["others"]:
            conformed(model.plan, typed_rows(model.plan, values))
    elif model.table.fields is not None:
        # A value may be typed for a column at any stage of its derivation.
        loaded = [*origin.table.fields, *(step.name for step in origin.rows.steps)] if origin else []
        columns = list(dict.fromkeys([*model.table.fields, *model.table.earlier, *loaded]))
        # Only the model can tell a column from an option of its name.
        ambiguous = set(columns) & set(call.command.option_by_name)
        if ambiguous.isdisjoint(clause.key.name for clause in call.clauses):
            call.typed_values(columns, columns)


def _file_to_score(outline: Outline, call: CommandCall) -> Dataset:
    from mlrlang.expressions import Dataset

    plan = outline.model.plan
    try:
        return Dataset(
            outline.session.read_table(call.argument.value, plan.recipe.reading if plan else None).table
        )
    except MlrError as error:
        raise error.at(call.argument_span) from None


def _refuse_misplaced_options(call: CommandCall) -> None:
    """Refuse `others=` and `next=` for rows that they do not suit."""
    kind, ahead = call.argument.kind, call["next"]
    if call["others"] and kind != "fitted" and not ahead:
        hint = "to fill the gaps of a file or a table, use fill before the fit"
        raise MlrError("bad-option", "others= goes with typed values", hint, call.span_of("others"))
    if ahead and kind in _HELD_OUT:
        message = "next= is for rows that follow the whole table"
        raise MlrError(
            "bad-option", message, f"write predict {kind}, or predict next={ahead}", call.span_of("next")
        )


@command(
    "predict",
    group="Prediction",
    summary="predictions with their intervals",
    help="For typed values (x=c(1, 2) gives several rows), a file, the test or validation rows, a named "
    "table, or else the rows fitted. Where the response is there too, the predictions are scored.\n\n"
    "A typed value can be a summary of the fitted rows, such as x=mean(x) or x=quantile(x, c(0.1, 0.9)). "
    "others=typical holds the inputs not given at their median or commonest level.\n\n"
    "next=12 forecasts the steps that follow the table, for each group. It carries on the time, row() and "
    "lags; other inputs are typed, with one value or one a step, or come from a file.\n\n"
    "Give raw data: the model applies its own let, fill and rename steps. A row with a missing input "
    "or an unseen level gets no prediction, and its status says why; but test and validation rows are all "
    "scored. After a log or a power of the response, predictions are in its own units.",
    example="load example deliveries\nfit travelTime ~ miles + deliveries\npredict miles=44, deliveries=1",
    takes=shapes.NewRows(),
    options=[
        options.Share("level", "the confidence level of the intervals, if not the model's"),
        options.Columns("id", "columns to copy into the predictions", ()),
        options.Switch("strict", "whether a row without a prediction is an error", False),
        options.Choice(
            "unseen",
            "the prediction for a level that the fit never saw: missing, or the average over those it did",
            choices=["missing", "average"],
        ),
        options.Whole("next", "how many steps to forecast after the table's last", least=1, most=10_000),
        options.Choice("others", "what becomes of inputs that are not typed", choices=["typical"]),
        options.Choice(
            "scale", "the units after a log or a power", "response", choices=["response", "model"]
        ),
    ],
    needs="model",
    step=_predict_step,
    prints=("predictions",),
    values=f"{SCORES} mape steps",
)
def predict(session: Session, call: CommandCall) -> Result:
    """Predict the rows that a statement names or types."""
    from mlrlang.analysis.selection.split_rows import split_rows
    from mlrlang.model.prediction.forecast import forecast
    from mlrlang.model.prediction.predict import predict
    from mlrlang.model.prediction.prediction_pass import PredictionRequest
    from mlrlang.model.prediction.typed import typeable, typed_rows

    model, kind = session.model, call.argument.kind
    values, call = call.typed_values(typeable(model), model.recipe.columns)
    ids, is_held_out = [name.name for name in call["id"]], kind in _HELD_OUT
    guess = call["unseen"] == "average" or (is_held_out and call["unseen"] is None)
    request = PredictionRequest(call["level"], call["scale"], ids, call["strict"], guess)
    typical, ahead = bool(call["others"]), call["next"]
    _refuse_misplaced_options(call)

    if call.argument == ("file", PIPE) and not ahead:
        from mlrlang.commands.streaming import streamed

        if passed_on := streamed(session, request, call.following):
            return passed_on

    rows: Rows | None
    notes: Sequence[Note] = ()
    if is_held_out and model.training:
        held = split_rows(model, session.current_table, kind, request)
        result, notes = predict(held.model, held.rows, held.request), held.notes
        session.predicted = model, kind
        return replace(result, notes=[*notes, *result.notes])
    if values or (typical and not ahead):
        rows = typed_rows(model, values, typical and not ahead)
        request = request if ahead else replace(request, ids=list(rows.fields), strict=True)
    else:
        rows, notes = _rows(session, call.argument)
    if ahead:
        found = forecast(model, ahead, rows, request, typical)
        result, session.predicted = replace(found.result, values={"steps": ahead}), (model, found)
        notes = [*notes, *_stale(model)]
    else:
        result = predict(model, rows, request)
        session.predicted = (model, (rows, result)) if rows else None
    return replace(result, notes=[*notes, *result.notes])


def _stale(model: Model) -> Iterator[Note]:
    """Yield a note if a split in time kept from the fit the latest rows, which tell most of the next."""
    from mlrlang.model.prediction.ending import lacks_latest_rows

    if lacks_latest_rows(model):
        message = "The model was fitted without the latest rows, which were held out to test it."
        yield Note("stale-fit", message, "to forecast from all the rows: split none; update . ~ .")


def _rows(session: Session, given: shapes.RowSource) -> tuple[Rows | None, Sequence[Note]]:
    """Fetch the rows to predict for, with the notes from reading them. None stands for the fitted rows."""
    from mlrlang.expressions import Dataset

    model = session.model
    match given.kind:
        case "name":
            return session.named_table(given.value).rows, ()
        case "file":
            # A pipe may be of any length, so its rows are scored in blocks from a temporary file.
            limit = {"memory": "32MB"} if given.value == PIPE else {}
            try:
                table, notes, _ = session.read_table(given.value, model.recipe.reading, **limit)
            except MlrError as error:
                if re.search(r"\b(table|sheet|query|sep|skip|bad_rows|encoding)=", error.hint or ""):
                    error.hint = f"{error.hint}. That is an option of load: load it as new, then predict new"
                raise
            return Dataset(table).rows, notes
        case "object":
            from mlrlang.data.frames import load_frame

            table, notes = load_frame(given.value, like=model.recipe.reading)
            return Dataset(table).rows, notes
        case "test" | "validation":
            from mlrlang.analysis.selection.split_rows import none_held_out

            if not (rows := getattr(session.table, given.kind)):
                raise none_held_out(given.kind)
            return rows, ()
    return None, ()

"""This module measures a model's error on rows that neither it nor any choice behind it has seen."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from heapq import nlargest
from itertools import chain, pairwise
from math import isfinite, isnan, sqrt
from typing import Any

import numpy as np

from mlrlang.analysis.selection.crossval import CrossValidation, cross_validate
from mlrlang.analysis.selection.held_out_predictions import (
    HeldOutPredictions,
    best_simple_guess,
    how_much_better,
    predictions_of_folds,
    predictions_of_split,
)
from mlrlang.analysis.selection.replaying import filter_notes
from mlrlang.analysis.selection.request import FOLDS, Folds
from mlrlang.analysis.selection.search import restarted
from mlrlang.analysis.selection.split_rows import SplitRows, is_fair, split_in_force, split_rows
from mlrlang.data.table import Block
from mlrlang.digits import percent, significant
from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset, Rows
from mlrlang.expressions.holdout import Holdout, HoldoutKind
from mlrlang.expressions.keys import grouping
from mlrlang.model.model import Model
from mlrlang.model.prediction import notes as prediction_notes
from mlrlang.model.prediction.accuracy import Accuracy, reported
from mlrlang.model.prediction.baseline import reads_own_past, table_rows
from mlrlang.model.prediction.predict import totals_on
from mlrlang.model.prediction.prediction_pass import PredictionRequest
from mlrlang.model.prediction.scoring import score
from mlrlang.model.prediction.units import Transform, response_transform
from mlrlang.result import Grid, Note, Result
from mlrlang.syntax import label_of, unparse
from mlrlang.wording import counted, listed

_ENOUGH_ROWS = 20
"""Among fewer test rows, one often gives half of the squared error by chance."""
_MUCH_WORSE = 1.3
"""Bad rows are looked for only where the test RMSE is more than this multiple of the fitted one."""
_MOST_BAD_ROWS = 3


def validate(
    model: Model,
    folds: Folds | None = None,
    seed: int = 0,
    current: Dataset | None = None,
    holdout: HoldoutKind | None = None,
) -> Result:
    """Score the test rows if there are any, unless `folds` or another `holdout` are asked for.

    `current` is the table as it is now, whose split may be later than the model.
    """
    lineage, split = model.trained("validate").lineage, split_in_force(model, current)
    if folds is None and split.test and is_fair(model, split, holdout):
        held = split_rows(model, current, "test", PredictionRequest(scale="model", guess=True))
        predictions = partial(predictions_of_split, held.model, None, "test")
        return _with_details(_on_test_rows(held), held.model, held.holdout, predictions)

    found = cross_validate(model, restarted(lineage.history), folds or FOLDS, seed, holdout)
    if not found.folds:
        units = found.holdout
        hint = "fit more rows" if units.kind == "rows" else "to hold out single rows instead: holdout=rows"
        raise MlrError("no-rows", f"cross-validation needs at least two {units.noun}s", hint)
    notes = list(notes_on(found, model))
    if split.test and folds is None and holdout is None:
        kind = found.holdout.kind
        message = (
            f"The test rows were drawn one by one, which would flatter this model, so it goes by {kind}."
        )
        notes.append(Note("shared-holdout", message, f"for test rows that suit it: split holdout={kind}"))
    text = ["Every choice that saw the response was made again inside each fold."] if lineage.history else []
    result = _result(model, found.holdout, found.accuracy, found.outside, found.unscored, text, notes)
    result = replace(result, values={**result.values, "folds": found.folds, "seed": seed})
    result = _with_details(result, model, found.holdout, partial(predictions_of_folds, model, found))
    return _titled(result, "cross-validation", found.description, model)


def _with_details(
    result: Result, model: Model, holdout: Holdout, predictions: Callable[[str], HeldOutPredictions]
) -> Result:
    """Add the figures that need every prediction at once, or a note if there is no room for those.

    `predictions` gives them on the "response" or the "model" scale.
    """
    if not result.values["n"]:
        return result
    transform, in_time, details = response_transform(model), holdout.kind == "time", []
    if transform:
        details.append(f"the errors in the units of {unparse(transform.inner)}")
    if in_time:
        details.append("the comparison with other simple guesses")
    if model.options.by:
        details.append("the scores by group")
    if details and not model.trained("validate").design.rows.has_room():
        verdict = _verdict(model, result.values, None) if in_time else []
        notes = [*result.notes, prediction_notes.left_out_in_blocks(details)]
        return replace(result, text=[*verdict, *result.text], notes=notes)
    if transform or in_time:
        held = predictions("response")
        if in_time:
            result = replace(result, text=[*_verdict(model, result.values, held), *result.text])
        if transform:
            result = replace(result, closing=_in_own_units(transform, held.scores))
    return _with_groups(result, model, predictions("model")) if model.options.by else result


def _with_groups(result: Result, model: Model, held: HeldOutPredictions) -> Result:
    """Add each group's own scores, since one bad fit can hide among good ones."""
    assert model.options.by is not None
    rows = table_rows(model, "validate")
    groups = grouping(rows, model.spec.keys[0].node)
    codes = groups.codes[held.positions]
    order = np.argsort(codes, kind="stable")
    actual, fit = held.actual[order], held.fit[order]
    edges = np.searchsorted(codes[order], np.arange(len(groups.levels) + 1))
    scores = [
        {"group": level, **Accuracy.of(actual[start:stop], fit[start:stop]).values}
        for level, (start, stop) in zip(groups.levels, pairwise(edges), strict=True)
        if start < stop
    ]
    look: dict[str, Any] = {"headings": {"group": label_of(model.options.by)}, "styles": {"group": "data"}}
    grid = Grid.of_rows(["group", "n", "rmse", "mae", "bias", "r2"], scores, most_rows=20, **look)
    return replace(result, tables={"scores": grid})


def _in_own_units(transform: Transform, scores: Mapping[str, float]) -> list[str]:
    """Give the scores in the response's units, where a model that is good at its logarithm may be poor."""
    if not isfinite(scores["rmse"]):
        return []
    rmse, naive, bias = (significant(scores[name]) for name in ("rmse", "naive_rmse", "bias"))
    verdict = how_much_better(scores["rmse"], scores["naive_rmse"])
    return [
        f"In the units of {unparse(transform.inner)}, RMSE is {rmse} against a naive {naive}, "
        f"which is {verdict}, and bias is {bias}."
    ]


def _on_test_rows(held: SplitRows) -> Result:
    """Score the test rows of a split, with notes on those that were guessed or left out."""
    model, totals = held.model, totals_on(held.model, held.rows, held.request)
    inside = held.inside
    unscored, notes = inside.n_rows - totals.accuracy.n, list(held.notes)
    if unscored:
        notes.append(_unscored(unscored, "a missing or undefined value"))
    for code in ("unseen-level", "not-estimable"):
        if code in totals.tallies:
            notes.append(prediction_notes.guessed(model, code, totals.tallies[code]))
    if totals.outside.n:
        notes.append(prediction_notes.outside_where(model, totals.tallies["outside-where"]))
    notes += _few_bad_rows(model, inside, totals.accuracy)
    units = held.holdout
    extent = {"rows": "", "groups": f" in whole groups of {units.by}", "time": ", the latest"}[units.kind]
    result = _result(model, units, totals.accuracy, totals.outside, unscored, [], notes)
    return _titled(result, "test", f"Error on {counted(held.rows.n_rows, 'test row')}{extent}", model)


def against_naive(model: Model, found: CrossValidation) -> list[str]:
    """Write the sentence that sets a model's error in folds of later rows beside that of simple guesses."""
    is_kept = found.accuracy.n and found.accuracy.predictions
    held = predictions_of_folds(model, found, "response") if is_kept else None
    return _verdict(model, found.accuracy.values, held)


def _verdict(model: Model, scores: Mapping[str, Any], held: HeldOutPredictions | None) -> list[str]:
    """Set the error on later rows beside simple guesses: in the response's units, and the hardest first.

    Without the predictions that were `held` out, it has only the `scores` on the model's scale to go by.
    """
    transform = response_transform(model)
    response, guesses = model.formula.response, list[tuple[str, float]]()
    if held and isfinite(held.scores["rmse"]):
        scores = held.scores
        if transform:
            response = unparse(transform.inner)
        if better := best_simple_guess(model, held):
            guesses.append(better)
    rmse, naive = scores["rmse"], scores["naive_rmse"]
    if isnan(rmse) or isnan(naive):
        return []
    one_ahead = reads_own_past(model)
    guesses.append(("the value before each row" if one_ahead else "the last known value", naive))
    verdicts = ", and ".join(
        f"{how_much_better(rmse, error)} than repeating {guess} ({significant(error)})"
        for guess, error in guesses
    )
    rows = "On later rows, one step ahead," if one_ahead else "On later rows"
    subject = f"RMSE of {response}" if transform else "RMSE"
    return [f"{rows} {subject} is {significant(rmse)}: {verdicts}."]


def _few_bad_rows(model: Model, rows: Rows, accuracy: Accuracy) -> Iterator[Note]:
    """Yield a note if a few test rows give most of the error, as a slip of typing in one of them would."""
    n, fitted = accuracy.n, model.figures.get("rmse", np.nan)
    if n < _ENOUGH_ROWS or not accuracy.values["rmse"] > _MUCH_WORSE * fitted or model.fit.exact:
        return
    squares, numbers = 0.0, list[int]()
    for square, number in _largest_errors(model, rows, min(_MOST_BAD_ROWS, 1 + n // 100)):
        squares, numbers = squares + square, [*numbers, number]
        if (share := squares / accuracy.squares) > 0.5:
            rest = significant(sqrt(max(accuracy.squares - squares, 0) / (n - len(numbers))))
            which = f"Rows {listed(numbers)} give" if numbers[1:] else f"Row {number} alone gives"
            message = f"{which} {percent(share, 0)} of the squared error. On the others, RMSE is {rest}."
            hint = f"to look: show where row() %in% c({', '.join(map(str, numbers))})"
            yield Note("few-bad-rows", message, hint)
            return


def _largest_errors(model: Model, rows: Rows, most: int) -> list[tuple[float, int]]:
    """Return the largest squared errors, worst first, each with the number of its row."""
    spec, fit, family = model.spec, model.fit, model.family

    def task(block: Block) -> list[tuple[float, int]]:
        errors = spec.response(block) - family.mean(score(spec, fit, family, block, guess=True).fit)
        squares = np.where(np.isfinite(errors), errors**2, 0)
        return [(float(squares[at]), int(block.rows[at]) + 1) for at in np.argsort(squares)[-most:]]

    blocks = rows.map(task, spec.scored_inputs)
    return nlargest(most, chain.from_iterable(blocks))


def notes_on(found: CrossValidation, model: Model) -> Iterator[Note]:
    """Yield the notes on folds that gave no model, and on rows that were left out or only guessed."""
    if not found.folds:
        message = f"With fewer than two {found.holdout.noun}s there is nothing to hold out, so R² flatters."
        yield Note("not-validated", message, "to hold out single rows instead: holdout=rows")
    if found.failures:
        error = found.failures[0]
        folds = f"{len(found.failures):,} of the {found.folds:,} folds"
        yield Note("fold-failed", f"In {folds} the other rows gave no model: {error.message}.", error.hint)
    if found.unscored and len(found.failures) < found.folds:
        cause = "a term that the other rows leave undefined"
        yield _unscored(found.unscored, "no model for the fold" if found.failures else cause)
    if found.outside.n and model.options.where:
        rows = counted(found.outside.n, "row")
        message = f"{unparse(model.options.where)} leaves out {rows}. The scores marked all include them."
        yield Note("outside-where", message)
    if count := found.accuracy.guessed:
        message = (
            f"{counted(count, 'held-out row')} had a level or a combination that the fold's fit never saw. "
            f"They are scored, with {prediction_notes.averaged_figure(model)} averaged over the levels."
        )
        yield Note("averaged", message)
    yield from filter_notes(model)


def _unscored(count: int, cause: str) -> Note:
    return Note("unscored", f"No prediction for {counted(count, 'held-out row')}, with {cause}.")


def _result(
    model: Model,
    holdout: Holdout,
    accuracy: Accuracy,
    outside: Accuracy,
    unscored: int,
    text: Sequence[str],
    notes: Sequence[Note],
) -> Result:
    """Lay out the scores of held-out rows beside those of the fitted rows."""
    scores, lines = reported(accuracy, outside, model.family, in_time=holdout.kind == "time")
    fitted = {f"fitted_{name}": model.figures[name] for name in ("r2", "rmse") if name in model.figures}
    values = {"holdout": holdout.kind, "n": scores["n"], "unscored": unscored, **scores, **fitted}
    del values["mape"]
    if isnan(scores["coverage"]):
        del values["coverage"]
    lines = [[name for name in line if name not in ("n", "mape")] for line in lines]
    lines += [list(fitted), ["n", "unscored"] if unscored else ["n"]]
    return Result(
        values,
        notes=[*notes, *(note for note in model.notes if note.code == "filled-response")],
        text=text,
        figures=[line for line in lines if line],
        labels={"n": "Rows scored", "fitted_r2": "R² as fitted", "fitted_rmse": "RMSE as fitted"},
    )


def _titled(result: Result, method: str, title: str, model: Model) -> Result:
    title = f"{title}, predicting {model.formula.response}"
    return replace(result, values={"method": method, **result.values}, title=title)

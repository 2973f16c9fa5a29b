"""This module predicts any rows, and gives their table, their scores and notes on the rows to doubt."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from mlrlang.digits import percent_as_typed
from mlrlang.errors import MlrError
from mlrlang.expressions import Rows
from mlrlang.model.model import Model
from mlrlang.model.observations import max_leverage
from mlrlang.model.prediction import notes
from mlrlang.model.prediction.accuracy import reported
from mlrlang.model.prediction.prediction_pass import (
    SHOWN_OF_STREAM,
    STATUSES,
    PredictedBlock,
    PredictionPass,
    PredictionRequest,
    Totals,
)
from mlrlang.model.prediction.scoring import EXAMPLES, Tally
from mlrlang.result import Cells, Grid, Result
from mlrlang.syntax import unparse

_SLACK = 1 + 1e-8
"""A fitted row's leverage may come out this much higher when it is worked out again."""


def totals_on(model: Model, rows: Rows, request: PredictionRequest) -> Totals:
    """Score some new rows without keeping their predictions."""
    parts = PredictionPass.of(model, rows, request).run(request, most=0)
    return sum((part.totals for part in parts), Totals())


def predict(model: Model, given: Rows | None, request: PredictionRequest) -> Result:
    """Predict some rows, or else those fitted.

    Of rows that are read in blocks only the first are kept, and the rest are predicted again when they are
    wanted.
    """
    job = PredictionPass.of(model, given, request)
    new, held = job.new, job.new.rows.table.in_memory
    kept: list[PredictedBlock] = []
    totals, leverages = Totals(), []
    for part in job.run(request, None if held else SHOWN_OF_STREAM):
        if held or sum(len(earlier.status) for earlier in kept) < SHOWN_OF_STREAM:
            kept.append(part)
        totals += part.totals
        leverages.append(part.highest)

    limit, remote = _remote_rows(model, np.concatenate(leverages, axis=1))
    result = _scores_and_notes(model, job, request, totals, remote)

    blocks = [part.table(limit) for part in kept]
    cells = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    absent = [name for name in ("lower", "upper", "mean_lower", "mean_upper") if np.isnan(cells[name]).all()]
    grid = Grid(
        cells,
        stream=None if held else lambda: (part.table(limit) for part in job.run(request)),
        total_rows=None if held else new.rows.n_rows,
        styles=dict.fromkeys(job.id_fields, "data"),
        hidden=absent if remote or totals.tallies.keys() & STATUSES else [*absent, "status"],
        spare=("mean_lower", "mean_upper", "status"),
        footer=_footer(model, job.level, absent),
        headings={} if model.family.tau is None else {"mean_lower": "Lower", "mean_upper": "Upper"},
    )
    return replace(result, tables={"predictions": grid})


def predict_in_turn(
    model: Model, parts: Iterable[Rows], request: PredictionRequest, write: Callable[[Cells], None]
) -> Result:
    """Write the predictions for one part of the rows after another, of which there is at least one.

    The rows are numbered throughout. The result has the scores and notes of all, and no table.
    """
    totals, remote, before = Totals(), Tally(), 0
    for rows in parts:
        job = PredictionPass.of(model, rows, request)
        for part in job.run(request):
            limit, far = _remote_rows(model, part.highest)
            write({**part.table(limit), "row": part.cells["row"] + before})
            tallies = {code: tally.after(before) for code, tally in part.totals.tallies.items()}
            totals += replace(part.totals, tallies=tallies)
            remote += (far or Tally()).after(before)
        before += rows.n_rows
    return _scores_and_notes(model, job, request, totals, remote if remote.count else None)


def _scores_and_notes(
    model: Model, job: PredictionPass, request: PredictionRequest, totals: Totals, remote: Tally | None
) -> Result:
    """Make the result of a prediction, without its table. Under `strict`, a lost row is an error."""
    lost = [code for code in ("omitted", "unseen-level", "not-estimable") if code in totals.tallies]
    doubts = [
        notes.guessed(model, code, totals.tallies[code])
        if request.guess and code != "omitted"
        else notes.unscored(model, code, totals.tallies[code])
        for code in lost
    ]
    for note in doubts if request.strict else ():
        if note.code == "omitted" or not request.guess:
            raise MlrError(note.code, note.message.removesuffix(".").replace("No", "no", 1), note.hint)
    if "outside-where" in totals.tallies:
        doubts.append(notes.outside_where(model, totals.tallies["outside-where"]))
    if "filled" in totals.tallies:
        doubts.append(notes.filled(totals.tallies["filled"]))
    doubts += notes.extrapolation(model, totals.tallies.get("extrapolation"), remote)
    doubts += notes.on_reading(model, job.new, job.transform, bool(job.smearing))
    if job.new.has_time and job.new.has_response and np.ndim(job.naive) == 0 and np.isnan(job.naive):
        doubts.append(notes.left_out_in_blocks(["naive_rmse"]))

    values, figures = reported(totals.accuracy, totals.outside, model.family, in_time=np.ndim(job.naive) > 0)
    if not job.unfitted:
        del values["coverage"]
    response = unparse(job.transform.inner) if job.transform else model.formula.response
    if model.family.link == "logit":
        response = f"the probability of {model.outcome}"
    return Result(
        values if job.new.has_response else {},
        notes=doubts,
        title=f"Predictions of {response}",
        figures=[[name for name in line if name in values] for line in figures] if values["n"] > 1 else (),
        facts={"predicted": str(response), "level": job.level},
    )


def _footer(model: Model, level: float, absent: Sequence[str]) -> str | None:
    """Say what the intervals are for, leaving out those that are `absent`."""
    kinds = {"lower": "for one new row", "mean_lower": "for the mean of many like it"}
    if model.family.tau:
        kinds["mean_lower"] = "for the quantile itself, and not for one new row"
    elif model.family.link == "logit":
        kinds["mean_lower"] = "for the probability"
    elif "lower" in absent:
        kinds["mean_lower"] = "for the mean of many rows like it"
    present = [purpose for name, purpose in kinds.items() if name not in absent]
    return f"{percent_as_typed(level)} intervals: {', and '.join(present)}." if present else None


def _remote_rows(model: Model, highest: np.ndarray) -> tuple[float, Tally | None]:
    """Return the leverage above which a row is further out than any fitted one, and the rows that are."""
    if not highest.size:
        return np.inf, None
    limit = _SLACK * max_leverage(model, highest[0].max() / _SLACK)
    numbers = highest[1, highest[0] > limit].astype(int)
    return limit, Tally(len(numbers), numbers[:EXAMPLES].tolist()) if len(numbers) else None


def all_predictions(model: Model, rows: Rows, request: PredictionRequest) -> Cells:
    """Gather the whole table of predictions, even for rows that are read in blocks."""
    grid = predict(model, rows, request).tables["predictions"]
    blocks = list(grid.blocks())
    return {name: np.concatenate([block[name] for block in blocks]) for name in grid.columns}

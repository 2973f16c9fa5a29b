"""This module makes the pass that predicts and scores some rows, a block at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mlrlang.data.table import Block, MemoryTable
from mlrlang.expressions import Rows
from mlrlang.expressions.holdout import read_beyond_seasons
from mlrlang.expressions.steps import plan, watching
from mlrlang.model.model import Model
from mlrlang.model.prediction.accuracy import Accuracy
from mlrlang.model.prediction.baseline import actual_values, fitted_mean, response_figures
from mlrlang.model.prediction.ending import last_known_of_new_rows
from mlrlang.model.prediction.intervals import Widening, with_intervals
from mlrlang.model.prediction.new_rows import RowsToPredict, conformed
from mlrlang.model.prediction.scoring import Tally, cell_text, score
from mlrlang.model.prediction.smearing import smeared
from mlrlang.model.prediction.units import Transform, response_transform
from mlrlang.result import Cells
from mlrlang.wording import quote_name, unique_names

FIELDS = ("fit", "mean", "lower", "upper", "mean_lower", "mean_upper", "actual", "error", "status")
STATUSES = ("ok", "extrapolation", "outside-where", "not-estimable", "unseen-level", "omitted")
"""A row that several notes concern gets the last."""

SHOWN_OF_STREAM = 100
"""Of rows that are read in blocks, so many are kept for printing."""
_BLOCK_ROWS = 8_192
"""A block holds a dozen figures for each row besides its design, so it is kept short."""
_NO_ROWS = Rows(MemoryTable({}, {}, 0), {})


@dataclass(frozen=True, eq=False)
class PredictionRequest:
    """A `PredictionRequest` says how some rows are to be predicted and scored."""

    level: float | None = None
    scale: str = "response"
    ids: Sequence[str] = ()
    strict: bool = False
    guess: bool = False
    """Rows of new levels and combinations are predicted too, as `score` describes."""
    naive: np.ndarray | None = None
    """It holds the naive guess for each row as loaded, if that is not the mean of the fitted response."""
    inside: np.ndarray | None = None
    """For held-out rows, it marks the rows as loaded that pass the model's `where`."""
    widening: Widening | None = None
    numbered: bool = False
    """`row()` can be taken of the rows, although they are not of the model's own table."""
    scored: bool = True
    """A response among the rows holds actual values. In a forecast it holds predictions."""

    def transform(self, model: Model) -> Transform | None:
        """Return the transform of the model's response that is to be undone, if any is."""
        return response_transform(model) if self.scale == "response" else None


@dataclass(frozen=True, eq=False)
class Totals:
    """`Totals` are the scores of some predicted rows, and the tallies of those that need a note."""

    accuracy: Accuracy = field(default_factory=Accuracy)
    outside: Accuracy = field(default_factory=Accuracy)
    """It scores the rows that the model's `where` leaves out, which `accuracy` does not count."""
    tallies: Mapping[str, Tally] = field(default_factory=dict)
    """There is one for each status that occurs, and "filled" for the rows with a filled input."""

    def __add__(self, other: Totals) -> Totals:
        codes = {**self.tallies, **other.tallies}
        tallies = {code: self.tallies.get(code, Tally()) + other.tallies.get(code, Tally()) for code in codes}
        return Totals(self.accuracy + other.accuracy, self.outside + other.outside, tallies)


@dataclass(frozen=True, eq=False)
class PredictedBlock:
    """A `PredictedBlock` holds one block's predictions and its totals."""

    cells: Cells
    status: np.ndarray
    """It holds each row's place in STATUSES, before the leverages are judged."""
    leverage: np.ndarray
    totals: Totals
    highest: np.ndarray
    """It stacks the leverages and numbers of the rows with no note. Of a stream, it has the highest."""

    def table(self, leverage_limit: float) -> Cells:
        """Return its part of the table of predictions, given the leverage past which a row is remote."""
        is_remote = (self.status == STATUSES.index("ok")) & (self.leverage > leverage_limit)
        status = np.where(is_remote, STATUSES.index("extrapolation"), self.status)
        return {**self.cells, "status": np.array(STATUSES, object)[status]}


@dataclass(frozen=True, eq=False)
class PredictionPass:
    """A `PredictionPass` predicts some rows. Its task holds no table, so that it can go to a worker."""

    model: Model
    new: RowsToPredict
    transform: Transform | None
    level: float
    smearing: Sequence[float] | None
    naive: np.ndarray | float
    unfitted: bool
    before_fills: Mapping[str, str]
    """It maps the copies of new rows' inputs that were taken before a `fill` to those inputs."""

    @classmethod
    def of(cls, model: Model, given: Rows | None, request: PredictionRequest) -> PredictionPass:
        """Prepare the pass over some rows, or else over those fitted."""
        rows = given or model.trained("predict without new rows").design.rows
        is_own = model.training is not None and rows.table is model.training.design.rows.table
        new = conformed(model, rows, request.ids, request.numbered, is_own)
        if not request.scored:
            new = replace(new, has_response=False)
        before_fills: dict[str, str] = {}
        if given is not None:
            fills = {step for step in plan(new.rows.steps, model.spec.inputs)[0] if step.fills_gaps}
            steps, before_fills = watching(new.rows.steps, fills)
            new = replace(new, rows=replace(new.rows, steps=steps), columns=[*new.columns, *before_fills])
        transform = request.transform(model)
        naive: np.ndarray | float | None = request.naive
        if naive is None and not is_own:
            naive = last_known_of_new_rows(model, new, transform)
        if naive is None:
            naive = fitted_mean(model, transform) if new.has_response else np.nan
        return cls(
            replace(model, training=None),
            new,
            transform,
            request.level or model.options.level,
            response_figures(model).get("smearing") if transform and not model.family.tau else None,
            naive,
            unfitted=given is not None,
            before_fills=before_fills,
        )

    @property
    def id_fields(self) -> list[str]:
        """Return the names under which the columns that are copied through stand in the table."""
        return unique_names(["row", *FIELDS, *self.new.ids])[1 + len(FIELDS) :]

    def run(self, request: PredictionRequest, most: int | None = None) -> Iterator[PredictedBlock]:
        """Predict each block in turn. If `most` is given, keep the cells of only so many rows of each."""
        new, ids = self.new, list(self.new.ids.values())
        job = replace(self, new=replace(new, rows=_NO_ROWS), naive=np.nan)
        naive = np.broadcast_to(self.naive, new.rows.table.n_rows)
        guess, widening = request.guess, request.widening
        return new.rows.for_copying(ids, new.columns).map(
            lambda block, naive, inside: job._part(block, guess, widening, naive, inside, most),
            list(dict.fromkeys([*new.columns, *ids])),
            naive,
            request.inside,
            block_rows=_BLOCK_ROWS,
        )

    def _part(
        self,
        block: Block,
        guess: bool,
        widening: Widening | None,
        naive: np.ndarray,
        inside: np.ndarray | None,
        most: int | None,
    ) -> PredictedBlock:
        """Predict and score one block, and mark the rows that need a note."""
        model, spec, node = self.model, self.model.spec, self.model.options.weights
        weights = spec.evaluator.numbers(node, block) if node and self.new.has_weights else None
        widening = widening and Widening(widening.noise[block.rows], widening.of_mean[block.rows])
        scored = score(spec, model.fit, model.family, block, guess)
        figures, leverage = with_intervals(model, scored, self.level, weights, widening)
        accuracy = outside = Accuracy()
        with np.errstate(all="ignore"):
            figures = self._in_units(figures, widening.noise if widening else 1.0)
            if self.new.has_response:
                actual, fit = actual_values(spec, self.transform, block), figures["fit"]
                figures |= {"actual": actual, "error": actual - fit}
                if inside is not None:
                    outside = Accuracy.of(actual[~inside], fit[~inside], model.family)
                    fit = np.where(inside, fit, np.nan)
                interval = figures["lower"], figures["upper"]
                accuracy = Accuracy.of(actual, fit, model.family, naive, interval)

        doubts = dict(scored.doubts)
        if inside is not None:
            doubts["outside-where"] = ~inside, {}
        if self.unfitted:
            doubts["extrapolation"] = _out_of_range(model, block, scored.usable)
        status, tallies = np.zeros(len(block), np.uint8), {}
        for place, code in enumerate(STATUSES):
            if code in doubts and doubts[code][0].any():
                marked, about = doubts[code]
                status[marked], tallies[code] = place, Tally.of(marked, block, about)
        if (filled := self._filled(block, scored.usable)).count:
            tallies["filled"] = filled
        if not self.unfitted:
            leverage = np.full(len(block), np.nan)
        plain = np.flatnonzero((status == 0) & ~np.isnan(leverage))
        if most is not None:
            plain = np.sort(plain[np.argsort(leverage[plain])[-SHOWN_OF_STREAM:]])

        ids = (block.columns[alias].take(slice(most)).as_written().cells() for alias in self.new.ids.values())
        cells = {"row": block.rows + 1, **dict(zip(self.id_fields, ids, strict=True)), **figures}
        return PredictedBlock(
            cells if most is None else {name: values[:most].copy() for name, values in cells.items()},
            status[:most],
            leverage[:most],
            Totals(accuracy, outside, tallies),
            np.array([leverage[plain], block.rows[plain] + 1]),
        )

    def _filled(self, block: Block, usable: np.ndarray) -> Tally:
        """Tally the rows that owe their prediction to a value that `fill` made up."""
        marked, about = np.zeros(len(block), bool), Counter[str]()
        for copy, name in self.before_fills.items():
            gaps = block.columns[copy].missing() & usable
            marked |= gaps
            about[quote_name(name)] += int(np.count_nonzero(gaps))
        return Tally.of(marked, block, +about)

    def _in_units(self, figures: dict[str, np.ndarray], noise: np.ndarray | float) -> dict[str, np.ndarray]:
        """Undo any transform of the response in the predictions and their intervals, and add the mean."""
        if self.transform is None:
            return figures
        undone = {name: self.transform.undo(values) for name, values in figures.items()}
        if not self.transform.rising:
            for low, high in (("lower", "upper"), ("mean_lower", "mean_upper")):
                undone[low], undone[high] = undone[high], undone[low]
        if not self.smearing:
            return undone
        mean = smeared(self.transform, figures["fit"], self.smearing, noise)
        return {"fit": undone["fit"], "mean": mean, **undone}


def _out_of_range(model: Model, block: Block, usable: np.ndarray) -> tuple[np.ndarray, dict[str, int]]:
    """Mark the rows beyond the fitted range of some column, and count them for each such column."""
    outside, about = np.zeros(len(block), bool), {}
    spec = model.spec
    read = set(read_beyond_seasons([*(variable.node for variable in spec.used), *spec.formula.offsets]))
    for name in spec.inputs:
        column = block.columns[name]
        if name in model.ranges and not column.coded and (column.kind != "date" or name in read):
            low, high = model.ranges[name]
            if (beyond := ((column.values < low) | (column.values > high)) & usable).any():
                outside |= beyond
                ends = replace(column, values=np.array([low, high]))
                fitted = f"fitted from {cell_text(ends, 0)} to {cell_text(ends, 1)}"
                about[f"{quote_name(name)} ({fitted})"] = int(beyond.sum())
    return outside, about

"""This module tells a reader how a model did on rows that it had not seen."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import isnan, nan

from mlrlang.analysis.plots.marks import Plot
from mlrlang.analysis.plots.predictions import held_out_plot
from mlrlang.analysis.selection.held_out_predictions import (
    HeldOutPredictions,
    best_simple_guess,
    held_out_predictions,
    how_much_better,
)
from mlrlang.analysis.selection.replaying import filter_notes
from mlrlang.commands.reporting.inquiry import Inquiry
from mlrlang.digits import fixed, percent, significant
from mlrlang.errors import MlrError
from mlrlang.expressions.holdout import choose_holdout
from mlrlang.model.model import Model
from mlrlang.model.prediction.accuracy import Accuracy
from mlrlang.model.prediction.baseline import reads_own_past, table_rows
from mlrlang.model.prediction.units import response_transform
from mlrlang.wording import counted

TEST_ROWS = "the test rows"
_HEAVY_TAILS = 2
"""For normal errors the RMSE is only 1.25 times the mean absolute error, so twice is suspect."""
_LARGE_BIAS = 0.5
"""A bias of this share of the RMSE makes up a quarter of the mean squared error."""
_COVERAGE_SLACK = 0.1
"""Coverage among a few dozen rows varies by chance, so only a larger shortfall is worth a caution."""
_FEW_ROWS = 10
"""Fewer held-out rows than this say nothing about bias or coverage."""


@dataclass(frozen=True, eq=False)
class Trial:
    """A `Trial` holds a model's scores on its test rows, or else across folds."""

    model: Model
    holdout: str
    """This says whether rows, groups or times were held out."""
    description: str
    scores: Mapping[str, float]
    scale: str = ""
    """These words follow an error that is not in the response's own units."""
    predictions: HeldOutPredictions | None = None

    def plots(self) -> Sequence[Plot]:
        """Draw actual against predicted, if the rows are in memory."""
        if not self.predictions:
            return []
        plot, notes = held_out_plot(self.model, self.predictions)
        return [replace(plot, caption=" ".join([plot.caption, *(note.message for note in notes)]))]

    def sentences(self) -> Iterator[str]:
        """Say how it was tried and how it did, by the scores that suit its method."""
        rows = counted(int(self.scores["n"]), "row")
        kinds = {"rows": rows, "groups": f"{rows} of other groups", "time": rows.replace(" ", " later ")}
        yield f"The model was tried on {kinds[self.holdout]} that it had not seen ({self.description})."
        if self.model.family.name == "binomial":
            yield from self._classification()
        elif tau := self.outer_quantile:
            yield f"Its predictions are meant to lie above {percent(tau, 0)} of the actual values."
            yield f"They lay above {percent(self.scores['share_below'], 0)} of them."
        else:
            yield from self._errors()

    def cautions(self) -> Iterator[str]:
        """Say where the scores show that the predictions cannot be taken at their word."""
        scores = self.scores
        rows, spec = table_rows(self.model, "report"), self.model.spec
        suited = choose_holdout(rows, spec.variables, self.model.options.cluster)
        if self.holdout == "rows" and suited.kind != "rows":
            new = "later times" if suited.kind == "time" else "other groups"
            yield f"It was tried on rows picked at random, so on {new} it may do much worse."
        yield from (note.message for note in filter_notes(self.model))
        if self.outer_quantile:
            return
        if any(scores["rmse"] >= error for _, error in self._guesses):
            yield "On new rows it did no better than a simple guess, so do not rely on its predictions."
        if scores["rmse"] > _HEAVY_TAILS * scores["mae"] and self.model.family.name == "gaussian":
            yield "A few very large misses make up most of its error."
        if scores["n"] >= _FEW_ROWS and abs(scores["bias"]) > _LARGE_BIAS * scores["rmse"]:
            side, amount = "low" if scores["bias"] > 0 else "high", significant(abs(scores["bias"]), 3)
            yield f"Its predictions ran too {side}, by {amount}{self.scale} on average."
        if (
            scores["n"] >= _FEW_ROWS
            and scores.get("coverage", nan) < self.model.options.level - _COVERAGE_SLACK
        ):
            yield "Its intervals were too narrow on new rows."

    @property
    def outer_quantile(self) -> float | None:
        """Return the model's quantile unless it is the median. Squared errors say nothing of such a fit."""
        tau = self.model.family.tau
        return None if tau == 0.5 else tau

    @cached_property
    def _guesses(self) -> list[tuple[str, float]]:
        """Name the guesses that need no model, each with its RMSE. The hardest to beat comes first."""
        naive = "always the average"
        if self.holdout == "time":
            naive = "the value before" if reads_own_past(self.model) else "the last known value"
        guesses = [(f"The naive guess, {naive},", self.scores["naive_rmse"])]
        if self.predictions and (better := best_simple_guess(self.model, self.predictions)):
            guesses.insert(0, (f"The best simple guess, {better[0]},", better[1]))
        return guesses

    def _classification(self) -> Iterator[str]:
        scores = self.scores
        yield f"It called {percent(scores['accuracy'], 0)} of them correctly."
        if "commonest" in scores:
            yield f"Always guessing the commoner outcome would get {percent(scores['commonest'], 0)}."
        if not isnan(scores["auc"]):
            yield (
                f"Given one row of each outcome, it ranks the two correctly {percent(scores['auc'], 0)} of "
                "the time, where a coin would manage 50%."
            )

    def _errors(self) -> Iterator[str]:
        scores = self.scores
        rmse = scores["rmse"]
        typical, average = significant(rmse, 3), significant(scores["mae"], 3)
        yield f"Its typical error{self.scale} is {typical} (RMSE), and its average miss is {average}."
        for guess, error in self._guesses:
            if error > 0:
                verdict = how_much_better(rmse, error)
                yield f"{guess} errs by {significant(error, 3)}, so the model does {verdict}."
        if not isnan(scores["r2"]):
            yield f"R² on those rows is {fixed(scores['r2'], 2)}."
        if not isnan(coverage := scores.get("coverage", nan)):
            level = 100 * self.model.options.level
            yield f"Its {level:g}% intervals held {percent(coverage, 0)} of the actual values."


def trial_of(inquiry: Inquiry) -> Trial | None:
    """Try a model as the user's last `validate` did. It gives None for one with no rows, or too few."""
    model, chosen = inquiry.model, {}
    for result in inquiry.asked("validate")[-1:]:
        chosen = {name: result.values[name] for name in ("holdout", "folds", "seed") if name in result.values}
    try:
        held = held_out_predictions(model, inquiry.table, **chosen)
    except MlrError:  # A table read in blocks gives no predictions row by row, but it has their scores.
        validated = inquiry.latest("validate")
        if not validated or not validated.values["n"]:
            return None
        values = validated.values
        scale = f" in {model.outcome}" if response_transform(model) else ""
        return Trial(
            model,
            values["holdout"],
            TEST_ROWS if values["method"] == "test" else values["method"],
            values,
            scale,
        )
    scores = {**held.scores, **Accuracy.of(held.actual, held.fit, model.family).family_scores(model.family)}
    if not scores["n"]:
        return None
    yeses = float((held.actual == 1).sum() / scores["n"])
    scores["commonest"] = max(yeses, 1 - yeses)
    description = TEST_ROWS if held.description.endswith(("test row", "test rows")) else held.description
    return Trial(model, held.holdout.kind, description, scores, predictions=held)

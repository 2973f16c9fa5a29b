"""This module writes the notes on predictions: which rows have none or a doubtful one, and why."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mlrlang.errors import closest
from mlrlang.model.model import Model
from mlrlang.model.prediction.new_rows import RowsToPredict
from mlrlang.model.prediction.scoring import Tally
from mlrlang.model.prediction.units import Transform, response_transform
from mlrlang.result import Note
from mlrlang.syntax import unparse
from mlrlang.wording import either, listed, numbered, quote_name


def _rows(tally: Tally) -> str:
    return numbered("row", tally.numbers, tally.count)


def _about(tally: Tally) -> list[str]:
    """List the causes in a tally, commonest first.

    Ties go by name, since the order in which they were met depends on the blocks.
    """
    return sorted(tally.about, key=lambda name: (-tally.about[name], name))


def unscored(model: Model, code: str, tally: Tally) -> Note:
    """Make the note that says why some rows have no prediction."""
    about = _about(tally)
    if code == "omitted":
        cause = f"missing or undefined {listed(about, 3)}"
        hint = "a fill before the fit is applied to new rows too"
        if any(step.is_lag and step.name in about[0] for step in model.recipe.steps):
            hint = (
                "a lag is missing at a start, or after a hole; for steps that feed each other, predict next="
            )
    elif code == "unseen-level":
        cause = f"the model never saw {listed(about, 3)}"
        hint = f"{_levels_hint(model, about[0])} To average over its levels, add unseen=average"
    else:
        cause = f"the fitted rows hold no such combination as {'; '.join(filter(None, about[:3])) or 'this'}"
        hint = "see the aliased columns in summary; to take their coefficients as 0, add unseen=average"
    return Note(code, f"No prediction for {_rows(tally)}: {cause}.", hint)


def guessed(model: Model, code: str, tally: Tally) -> Note:
    """Make the note that says how some rows were predicted although the fit has no estimate for them."""
    about = _about(tally)
    if code == "unseen-level":
        averages = f"it averages {averaged_figure(model)} over the levels"
        message = f"The model never saw {listed(about, 3)}, so for {_rows(tally)} {averages}."
    else:
        message = f"The fitted rows never had {about[0]}, so for {_rows(tally)} aliased terms count as 0."
    return Note(code, message)


def averaged_figure(model: Model) -> str:
    """Name what is averaged over a factor's levels for a level that the model never saw."""
    if model.family.link != "identity":
        return "the probability" if model.family.link == "logit" else "the expected count"
    return str(model.formula.response) if response_transform(model) else "the prediction"


def _levels_hint(model: Model, stranger: str) -> str:
    """Suggest what was meant by a new level, which is given as `city = "Izmir"`."""
    variables = (*model.spec.used, *model.spec.keys)
    variable = next(v for v in variables if v.levels and stranger.startswith(f'{v.label} = "'))
    levels = variable.levels or ()
    if guess := closest(stranger[len(variable.label) + 4 : -1], levels[:1_000]):
        return f'did you mean "{guess}"?'
    others = [f"one of {len(levels) - 5:,} more"] if len(levels) > 6 else levels[5:]
    return f"{variable.label} can be {either([*levels[:5], *others])}."


def outside_where(model: Model, tally: Tally) -> Note:
    """Make the note on held-out rows that the model's `where` leaves out."""
    assert model.options.where is not None
    message = (
        f"{unparse(model.options.where)} leaves out {_rows(tally)}. The scores marked all include them, "
        "and those are the ones to expect of new rows that nobody has screened."
    )
    return Note("outside-where", message)


def filled(tally: Tally) -> Note:
    """Make the note on rows that were predicted from a value that `fill` made up."""
    message = (
        f"fill made up {listed(_about(tally), 3)} in {_rows(tally)}. "
        "The predictions and their intervals take those values as known."
    )
    return Note("filled", message)


def left_out_in_blocks(figures: Sequence[str]) -> Note:
    """Make the note on figures that a table is too large to give while it is read in blocks."""
    message = (
        f"This leaves out {listed(figures)}: that needs all the rows at once, and they are read in blocks."
    )
    return Note("needs-memory", message, 'load the table with more memory, as in memory="8GB"')


def extrapolation(model: Model, outside: Tally | None, remote: Tally | None) -> Iterator[Note]:
    """Yield a note on the rows `outside` some column's range, and on those in range but `remote`."""
    parts = []
    if outside:
        parts.append(f"Outside the fitted data in {_rows(outside)}: {listed(_about(outside), 3)}.")
    # A mixed column has no fitted range, so nothing is known of its values alone.
    if remote and any(model.recipe.kinds.get(name) == "mixed" for name in model.spec.inputs):
        parts.append(f"In {_rows(remote)} the inputs lie further out than in any fitted row.")
    elif remote:
        parts.append(f"In {_rows(remote)} each value is within range, but no fitted row combines them so.")
    if parts:
        yield Note("extrapolation", " ".join([*parts, "The model may not hold there."]))


def on_reading(
    model: Model, new: RowsToPredict, transform: Transform | None, has_mean: bool
) -> Iterator[Note]:
    """Yield notes on what the figures mean, after a transformed response or without weights."""
    if transform:
        tau = model.family.tau or 0.5
        which = "median" if tau == 0.5 else f"{tau if transform.rising else 1 - tau:g} quantile"
        message = (
            f"Predictions are in the units of {unparse(transform.inner)}, and fit estimates its {which}."
        )
        if has_mean:
            message += " For totals use mean, which is Duan's smearing estimate."
        yield Note("back-transformed", message, f"for {model.formula.response} itself: scale=model")
    weights_set_spread = model.family.link == "identity" and model.family.tau is None
    if (weights := model.options.weights) and not new.has_weights and weights_set_spread:
        needed = listed(map(quote_name, model.spec.reads[weights]))
        hint = f"give {needed} to use each row's own"
        yield Note("unit-weight", "lower and upper are for a row of weight 1.", hint)

"""This module finds the rows that a split holds out, and a model that has seen none of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlrlang.analysis.selection.replaying import filter_notes, replayed_on, suited_holdout
from mlrlang.analysis.selection.search import restarted
from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset, Rows
from mlrlang.expressions.holdout import Holdout, HoldoutKind
from mlrlang.model.fit import eligible_rows
from mlrlang.model.model import Model
from mlrlang.model.prediction.baseline import last_known, passing_rows, response_everywhere, table_rows
from mlrlang.model.prediction.prediction_pass import PredictionRequest
from mlrlang.result import Note
from mlrlang.syntax.nodes import Name


@dataclass(frozen=True, eq=False)
class SplitRows:
    """`SplitRows` are the test or validation rows, with the model and the request that score them."""

    model: Model
    """It is the user's model, or what that becomes when it is made again without these rows."""
    rows: Rows
    holdout: Holdout
    request: PredictionRequest
    notes: Sequence[Note]

    @property
    def inside(self) -> Rows:
        """Return those of the rows that pass the model's `where`."""
        return self.rows if self.request.inside is None else self.rows.only(self.request.inside)


def split_in_force(model: Model, current: Dataset | None) -> Dataset:
    """Return the current table if it has a split of the model's rows, and else the model's own table."""
    own = model.trained("validate").lineage.dataset
    if current is None or current.table is not own.table or current.roles is None:
        return own
    return own if own.roles is not None and np.array_equal(own.roles, current.roles) else current


def is_fair(model: Model, split: Dataset, asked: HoldoutKind | None) -> bool:
    """Say whether a split's rows are the ones to judge a model by, given the holdout that is `asked` for.

    Rows that were drawn one by one for want of knowing better would flatter a model of groups or of time.
    """
    used = split.holdout
    if asked is not None:
        return asked == used.kind
    return used.asked or _better_holdout(model, used) is None


def _better_holdout(model: Model, used: Holdout) -> Holdout | None:
    """Return the groups or the time by which a model should be tested, if a split drew single rows instead.

    A split made before the fit cannot know of the model's clusters, or of the dates that it reads.
    """
    if used.kind != "rows":
        return None
    suited = suited_holdout(model)
    return None if suited.kind == "rows" else suited


def split_rows(model: Model, current: Dataset | None, role: str, request: PredictionRequest) -> SplitRows:
    """Return the "test" or "validation" rows, and make the model again if it or its choices saw them."""
    lineage, split = model.trained("predict").lineage, split_in_force(model, current)
    dataset = (
        lineage.dataset if split is lineage.dataset else lineage.dataset.split(split.roles, split.holdout)
    )
    held: Rows | None = getattr(dataset, role)
    if held is None:
        raise none_held_out(role)
    notes = []
    chosen_on_them = any(seen.mask is None or held.only(seen.mask).n_rows for seen in lineage.chosen_on)
    if dataset is not lineage.dataset or (chosen_on_them and lineage.history):
        model = replayed_on(model, dataset, eligible_rows(dataset, model.options), restarted(lineage.history))
        notes.append(_made_again(model, role))
    elif chosen_on_them:
        message = "The terms or outliers were chosen before the split, so these figures flatter."
        notes.append(Note("chosen-before-split", message, "fit and choose again, or: validate folds=10"))

    everything = table_rows(model, "predict")
    passing = passing_rows(model, "predict")
    rows, naive = replace(everything, mask=held.mask), None
    if dataset.holdout.kind == "time" and dataset.roles is not None:
        actual = response_everywhere(model, passing, request.transform(model))
        naive = last_known(model, passing, actual, dataset.holdout, dataset.roles)
        request = replace(request, ids=request.ids or _index_names(dataset))
    inside = passing.mask if model.options.where else None
    if better := _better_holdout(model, dataset.holdout):
        notes.append(_shared_holdout(better))
    notes += filter_notes(model)
    return SplitRows(model, rows, dataset.holdout, replace(request, naive=naive, inside=inside), notes)


def none_held_out(role: str) -> MlrError:
    """Make the error for asking about test or validation rows where there are none."""
    return MlrError("no-rows", f"no {role} rows are held out", f"hold some out first: split {role}=0.2")


def _index_names(dataset: Dataset) -> list[str]:
    """Return the names of the columns that give a row's group and time."""
    time = dataset.index.time
    return [
        *dataset.group_columns,
        *([time.name] if isinstance(time, Name) and time.name in dataset.fields else []),
    ]


def _made_again(model: Model, role: str) -> Note:
    message = f"The split came later than the model, so it was fitted again without the {role} rows."
    if model.trained("predict").lineage.history:
        message = (
            f"The model had seen the {role} rows, so it was fitted and chosen again without them, "
            f"which gave {model.formula}."
        )
    return Note("refitted", message)


def _shared_holdout(better: Holdout) -> Note:
    lack = f"share their {better.by} with" if better.kind == "groups" else "are no later than"
    hint = f"split holdout={better.kind}, or validate holdout={better.kind}"
    return Note("shared-holdout", f"These rows {lack} the fitted ones, so their scores may flatter.", hint)

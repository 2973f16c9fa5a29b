"""This module fits models again on the rows that they all use, so that their figures compare."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from mlrlang.analysis.selection.search import last_selection, restarted, with_options
from mlrlang.analysis.selection.select import select
from mlrlang.errors import MlrError
from mlrlang.model.fit import on_rows, replayed
from mlrlang.model.model import Model
from mlrlang.result import Note
from mlrlang.wording import counted, listed


def on_common_rows(named: Sequence[tuple[str, Model]]) -> tuple[list[tuple[str, Model]], list[Note]]:
    """Fit each model that has further rows again without them, with the same options."""
    tables = [model.trained("rows=common").design.rows.table for _, model in named]
    for (name, _), table in zip(named, tables, strict=True):
        if table is not tables[0]:
            message = f"{named[0][0]} and {name} were fitted to different tables, so they share no rows"
            raise MlrError("no-rows", message, "load the data once, and fit them both to it")
    models = [model for _, model in named]
    # Without some rows, fixed effects may leave out more as singletons, so this can take several rounds.
    while masks := [
        mask for model in models if (mask := model.trained("compare").design.rows.mask) is not None
    ]:
        shared = reduce(np.logical_and, masks)
        count = int(np.count_nonzero(shared))
        if not count:
            raise MlrError("no-rows", "these models have no row in common", "leave out rows=common")
        if all(model.n == count for model in models):
            break
        models = [model if model.n == count else _again(model, shared) for model in models]

    refitted = [(name, old) for (name, old), new in zip(named, models, strict=True) if new is not old]
    notes = []
    if refitted:
        rows = counted(models[0].n, "row")
        names = listed(name for name, _ in refitted)
        message = f"For this table, the terms of {names} were fitted again on the {rows} that all share."
        notes.append(Note("common-rows", message))
    if searched := [name for name, model in refitted if "p_search" in model.adjusted_p]:
        message = f"The search behind {listed(searched)} was run again there, and may have kept other terms."
        notes.append(Note("searched-again", message))
    return [(name, model) for (name, _), model in zip(named, models, strict=True)], notes


def _again(model: Model, mask: np.ndarray) -> Model:
    """Fit a model again on some rows.

    `p_search` holds only for the rows that were searched, so a model that has it is searched for anew.
    """
    selection = last_selection(model)
    if selection is None or "p_search" not in model.adjusted_p:
        return on_rows(model, mask)
    lineage = model.trained("compare").lineage
    start = replayed(model, lineage.eligible.only(mask), restarted(lineage.history[:-1]))
    chosen, _ = select(with_options(start, selection.options), replace(selection.request, folds=0))
    return replace(chosen, recipe=replace(chosen.recipe, labels=model.recipe.labels))

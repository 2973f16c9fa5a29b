"""This module limits what a stored model tells of its table: the fitted levels, and little of any row."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from mlrlang.errors import MlrError
from mlrlang.expressions.catalog import look_up
from mlrlang.expressions.functions.lookup import is_joined
from mlrlang.expressions.learn import learn
from mlrlang.expressions.steps import Step
from mlrlang.model.model import Model
from mlrlang.model.prediction.ending import ending
from mlrlang.syntax.nodes import Call, Node, walk
from mlrlang.wording import quote_name


def stored_steps(model: Model) -> list[Step]:
    """Return the model's steps, where one that only makes a factor forgets the levels not fitted."""
    steps = list(model.recipe.steps)
    if model.training is None:
        return steps
    rows, dataset = model.training.design.rows, model.training.lineage.dataset
    before = dict(zip(dataset.rows.steps, dataset.before, strict=True))
    for at, step in enumerate(steps):
        if _only_names_levels(step) and not _reads_ranks(model, steps[at + 1 :]):
            fitted = replace(rows, fields=before[step].fields, steps=rows.steps[: rows.steps.index(step)])
            with suppress(MlrError):  # No fitted row has the reference level of relevel().
                steps[at] = replace(step, learned=learn([step.expression], fitted).learned)
    return steps


def _only_names_levels(step: Step) -> bool:
    """Say whether all that a step learned is lists of levels, whose places have no bearing on its result."""
    calls = [call for call in step.learned if isinstance(call, Call)]
    if not calls or step.is_lag or _takes_numbers(step.expression):
        return False
    parameters = {parameter.name for call in calls for parameter, _ in look_up(call).bind(call)}
    return all(look_up(call).names_levels for call in calls) and "labels" not in parameters


def _reads_ranks(model: Model, later: Sequence[Step]) -> bool:
    """Say whether anything may read a level's place among the levels, as as.numeric() does."""
    return any(map(_takes_numbers, [*model.spec.reads, *(step.expression for step in later)]))


def _takes_numbers(expression: Node) -> bool:
    return any(isinstance(node, Call) and node.function == "as.numeric" for node in walk(expression))


def values_held(model: Model) -> list[str]:
    """Name the values of single rows that a model's file holds, which matter to whoever passes it on."""
    end, held = ending(model), []
    if end and end["times"] is not None:
        held.append("each group's last response" if len(end["names"]) > 1 else "the last response")
    for step in model.recipe.steps:
        if step.is_lag:
            held.append(f"the last values that {step.name} reads")
        elif is_joined(step.expression):
            held.append(f"the joined column {quote_name(step.name)}")
    return held

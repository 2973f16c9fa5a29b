"""This module feeds each step of a forecast the predictions before it, and finds how their errors add up."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlrlang import progress
from mlrlang.data.column import Column, Field
from mlrlang.errors import MlrError
from mlrlang.expressions import Rows, names
from mlrlang.expressions.catalog import look_up
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.expressions.steps import Step
from mlrlang.expressions.values import number
from mlrlang.model.model import Model
from mlrlang.model.prediction.future import Future, earliest_name
from mlrlang.model.prediction.intervals import Widening, uncertainty
from mlrlang.model.prediction.new_rows import conformed, typed_table
from mlrlang.model.prediction.scoring import Scored, score
from mlrlang.model.prediction.units import transform_of
from mlrlang.syntax.nodes import Call, Name, Node

_NUDGE = 1e-4
"""The first step is moved by this share of the residual spread, to see how an error carries over."""
_Undo = Callable[[np.ndarray, Callable[[Node, Mapping[Node, Any]], np.ndarray]], np.ndarray]
"""It turns the values that an expression must take into those of its argument, given the present ones."""


@dataclass(frozen=True, eq=False)
class Feedback:
    """A `Feedback` names the column that predictions stand in for, and leads to it from the response."""

    name: str
    made: int
    """The column comes in after so many of the model's steps."""
    undoings: Sequence[_Undo]

    @classmethod
    def of(cls, model: Model) -> Feedback:
        """Follow a model's response back through logarithms, powers and differences, as far as that goes."""
        steps, node = model.recipe.steps, model.formula.response_node
        found, undoings = None, list[_Undo]()
        while node is not None:
            if isinstance(node, Name):
                name, made = earliest_name(steps, node.name)
                found = cls(name, made, tuple(undoings))
                node = steps[made - 1].expression if made else None
                steps = steps[: made - 1]
            elif transform := transform_of(node):
                undoings.append(lambda values, _, undo=transform.undo: undo(values))  # type: ignore[misc]
                node = transform.inner
            elif isinstance(node, Call) and node.function == "diff":
                inner = look_up(node).arguments(node)["x"]
                step = next(step for step in reversed(steps) if step.is_lag and step.expression == node)
                undoings.append(_adding_up(step, inner))
                node = inner
            else:
                break
        if found is None or model.spec.outcomes or model.recipe.kinds.get(found.name, "number") != "number":
            message = f"predictions of {model.formula.response} cannot stand in for its past values"
            hint = "make the response a column of numbers with let, and take the lags of that column"
            raise MlrError("cannot-forecast", message, hint)
        return found

    def run(
        self, model: Model, future: Future, columns: Mapping[str, Column], level: float, guess: bool
    ) -> tuple[dict[str, Column], Widening]:
        """Return the columns with the predictions fed in, and how the errors of earlier steps widen later
        ones.
        """
        values, scores = self._path(model, future, columns, guess, 0.0)
        fits = np.array([model.family.mean(scored.fit) for scored in scores])
        nudge = _NUDGE * (np.sqrt(model.variance) if model.variance > 0 else 1.0)
        nudged = self._path(model, future, columns, guess, nudge)[1]
        echoes = (np.array([model.family.mean(scored.fit) for scored in nudged]) - fits) / nudge
        echoes[0] = 1
        # The coefficients' errors are the same at each step, so their standard deviations add.
        spreads = np.sqrt([uncertainty(model, scored, level)[1] for scored in scores])
        of_mean = [
            (np.abs(echoes[: at + 1]) * spreads[at::-1]).sum(axis=0) ** 2 for at in range(future.steps)
        ]
        widening = Widening(np.cumsum(echoes**2, axis=0).T.ravel(), np.array(of_mean).T.ravel())
        return {**columns, self.name: number(values)}, widening

    def _path(
        self, model: Model, future: Future, columns: Mapping[str, Column], guess: bool, nudge: float
    ) -> tuple[np.ndarray, list[Scored]]:
        """Predict one step after another, with the first off by `nudge`.

        Return the column that was fed back, and each step's predictions.
        """
        values, scores, step = np.full(len(future), np.nan), [], future.step
        for ahead in range(future.steps):
            progress.report(f"forecasting: step {ahead + 1:,} of {future.steps:,}", ahead / future.steps)
            now = step == ahead
            values[now] = 1.0  # Any value will do for working out a difference.
            so_far = typed_table({**columns, self.name: number(values.copy())}, len(future)).only(
                step <= ahead
            )
            rows = conformed(model, so_far, numbered=True).rows.only(now)
            scores.append(score(model.spec, model.fit, model.family, rows.gather(model.spec.inputs), guess))
            with np.errstate(all="ignore"):
                found = model.family.mean(scores[-1].fit) + (0.0 if ahead else nudge)
                for undo in self.undoings:
                    found = undo(found, _reader(rows))
            values[now] = found
        return values, scores


def _adding_up(step: Step, inner: Node) -> _Undo:
    """Return the function that undoes `diff(inner)` by adding the earlier value."""
    return lambda values, present: values + present(inner, step.learned) - present(step.expression, {})


def _reader(rows: Rows) -> Callable[[Node, Mapping[Node, Any]], np.ndarray]:
    """Return a function that evaluates an expression, with what it learned, on some rows."""
    fields = dict.fromkeys([*rows.fields, *(step.name for step in rows.steps)], Field("number"))
    return lambda node, learned: Evaluator(learned).numbers(node, rows.gather(names.inputs([node], fields)))

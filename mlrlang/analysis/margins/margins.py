"""This module works out an estimate for each cell, for `means`, `slopes` and their plots."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from mlrlang import limits
from mlrlang.analysis.margins.averages import Crossed, FittedRows, InputValues, mean_rows
from mlrlang.analysis.margins.backtransform import ResponseScale, mean_response
from mlrlang.analysis.margins.cells import ReferenceGrid, Setting, levels_of
from mlrlang.analysis.margins.estimates import Estimates, estimable, tests_of, tied_terms
from mlrlang.analysis.margins.inputs import Inputs
from mlrlang.analysis.margins.nested import Nest, Refined, nests_of
from mlrlang.analysis.margins.pairs import LevelPairs
from mlrlang.model.model import Model
from mlrlang.model.typical import Distribution, distributions
from mlrlang.result import Grid
from mlrlang.syntax.nodes import Node


@dataclass(frozen=True)
class MarginRequest:
    """A `MarginRequest` holds the options of `means` and `slopes`."""

    by: Node | None = None
    at: Sequence[str] = ()
    average: str = "levels"
    scale: str = "response"
    level: float | None = None
    adjust: str | None = None
    against: str | None = None


@dataclass(frozen=True, eq=False)
class Margins:
    """`Margins` are a model's mean predictions in some cells, or its mean slopes `along` an input."""

    model: Model
    inputs: Inputs
    known: Mapping[Node, Distribution]
    """These are the distributions of the inputs that were named."""
    cells: ReferenceGrid
    request: MarginRequest
    along: Node | None = None

    @cached_property
    def scale(self) -> ResponseScale:
        """Return the scale of the estimates."""
        return ResponseScale.of(self.model, self.request.scale)

    @property
    def level(self) -> float:
        """Return the confidence level of the intervals."""
        return self.request.level or self.model.options.level

    @property
    def by_rows(self) -> bool:
        """Say whether the other inputs run through the fitted rows, rather than a balanced grid."""
        return self.request.average == "rows"

    @cached_property
    def distributions(self) -> Mapping[Node, Distribution]:
        """Return the distribution of every input among the fitted rows."""
        others = [node for node in self.inputs.read_by(self.model.spec) if node not in self.known]
        return {**self.known, **distributions(self.model.trained("means").design, others)}

    @cached_property
    def factors(self) -> dict[Node, Setting]:
        """Return the inputs that are factors in effect, each set to all its levels."""
        levels = {node: levels_of(self.model, found) for node, found in self.distributions.items()}
        return {
            node: Setting(self.distributions[node], own) for node, own in levels.items() if own is not None
        }

    @property
    def level_columns(self) -> InputValues:
        """Return the levels of the `factors`, as columns."""
        return {node: each.input.column(each.values) for node, each in self.factors.items()}

    @property
    def unit(self) -> float:
        """Return a usual change in the input of a slope, which the test of estimability needs."""
        return self.known[self.along].profile.moments.sd if self.along else 1.0

    @cached_property
    def _linear_and_nests(self) -> tuple[Estimates, Sequence[Nest]]:
        """Average the linear predictor.

        If a balanced grid is inestimable, try again within nested factors.
        """
        model, design, cells = self.model, self.model.trained("means").design, self.cells.given
        if self.by_rows:
            only = next((each for each in self.inputs.of_terms if each.node == self.along), None)
            if only and only.shape == "line" and only.node not in cells:
                # The slope is the same at any value of the input itself, so one value spares the rows.
                own = self.known[only.node]
                cells = {**cells, only.node: own.column([own.profile.moments.mean] * len(self.cells))}
            return mean_rows(model, self.inputs, cells, FittedRows(design), only, self.along), ()
        means = {
            node: found.column([found.profile.moments.mean]) for node, found in self.distributions.items()
        }
        background = Crossed({**means, **self.level_columns})
        linear = mean_rows(model, self.inputs, cells, background, along=self.along)
        if np.isnan(estimable(model, linear, self.unit).values).any():
            suspects = {node for at in self.obstacles(linear) for node in self.inputs.of_term(at)}
            nests = nests_of(
                design, {node: own for node, own in self.level_columns.items() if node in suspects}
            )
            size = len(self.cells) * prod(len(nest.weights) for nest in nests) * model.spec.width
            if nests and size <= limits.MARGIN_CELLS:
                refined = Refined.of(cells, nests)
                fine = mean_rows(model, self.inputs, refined.cells, background, along=self.along)
                return refined.averaged(fine), nests
        return linear, ()

    def obstacles(self, linear: Estimates) -> list[int]:
        """Return the positions of the terms that keep some linear functions from being estimated."""
        spec, used = self.model.spec, linear.take(np.isfinite(linear.values))
        touched = np.zeros(spec.width + 1, bool)
        touched[used.columns] = used.gradient.any(axis=0)
        empty = self.model.fit.null_space.empty & touched[:-1]
        lacking = (at for at, columns in enumerate(spec.slices) if empty[columns].any())
        return sorted({*lacking, *tied_terms(self.model, used, self.unit)})

    @property
    def nests(self) -> Sequence[Nest]:
        """Return the nested factors that were averaged within those that hold them."""
        return self._linear_and_nests[1]

    @property
    def linear(self) -> Estimates:
        """Return the estimates on the model's scale, whether or not the rows determine them."""
        return self._linear_and_nests[0]

    @cached_property
    def determined(self) -> Estimates:
        """Return the estimates on the model's scale, missing where the rows do not determine them."""
        return estimable(self.model, self.linear, self.unit)

    @cached_property
    def estimates(self) -> Estimates:
        """Return the estimates on the scale that was asked for."""
        if not (undo := self.scale.undo):
            return self.determined
        if not self.by_rows:
            return undo.of(self.determined)
        rows = FittedRows(self.model.trained("means").design)
        found = mean_response(self.model, self.inputs, self.cells.given, rows, undo, self.along)
        if self.along is None:
            return found
        return replace(found, values=np.where(np.isnan(self.determined.values), np.nan, found.values))

    @cached_property
    def table(self) -> dict[str, np.ndarray]:
        """Return the columns `estimate se t p lower upper`."""
        table = tests_of(self.model, self.estimates, self.level)
        if self.scale.undo and not self.by_rows:
            table["lower"], table["upper"] = self.scale.interval(self.model, self.determined, self.level)
        return table

    def linear_differences(self, pairs: LevelPairs) -> Estimates:
        """Return differences on the model's scale. One may be estimable though neither of its sides is."""
        return estimable(self.model, self.linear.differences(pairs.later, pairs.earlier), self.unit)

    def compared(self, pairs: LevelPairs) -> Grid:
        """Make the table of the differences between pairs of levels."""
        if self.scale.undo:
            return pairs.table(self.model, self.estimates.differences(pairs.later, pairs.earlier), self.level)
        return pairs.table(self.model, self.linear_differences(pairs), self.level)

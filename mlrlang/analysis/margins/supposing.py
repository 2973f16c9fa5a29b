"""This module evaluates the terms of a model, and their derivatives, at supposed values of its inputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mlrlang.analysis.margins.inputs import Inputs, is_constant
from mlrlang.data.column import Column
from mlrlang.data.table import Block
from mlrlang.design.spec import Spec
from mlrlang.design.variable import Variable
from mlrlang.expressions.catalog import HOSTED, look_up
from mlrlang.expressions.derivatives import Derivative, chain_rule, no_derivative
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.expressions.steps import Step
from mlrlang.expressions.values import Value
from mlrlang.stats.matrix import Matrix
from mlrlang.syntax.nodes import Call, Name, Node


@dataclass(frozen=True, eq=False)
class _Supposing(Evaluator):
    """A `_Supposing` evaluator takes the inputs as `given`, and derives the columns that follow them."""

    given: Mapping[Node, Column] = field(default_factory=dict)
    definitions: Mapping[Node, Step] = field(default_factory=dict)
    sample: Block | None = None
    """This has the table's columns and no rows. A learned constant such as mean(x) still asks for them."""

    def value(self, node: Node, block: Block) -> Value:
        if node in self.given:
            return self.given[node]
        if step := self.definitions.get(node):
            return replace(self, learned=step.learned).value(step.expression, block)
        if is_constant(node) and self.sample is not None:
            return Evaluator(self.learned).value(node, self.sample)
        return super().value(node, block)

    def derivative(self, node: Node, along: Node, block: Block) -> Derivative:
        """Return the derivative of an expression by one input, with the others held fixed."""
        if node in self.given or is_constant(node):
            return 1.0 if node == along else None
        if step := self.definitions.get(node):
            return replace(self, learned=step.learned).derivative(step.expression, along, block)
        if isinstance(node, Call) and node.function in HOSTED.get():
            if any(self.derivative(child, along, block) is not None for child in node.children):
                raise no_derivative(node)
            return None

        def arguments(call: Call) -> dict[str, Any]:
            called = look_up(call)
            named = self.arguments(called, call, block)[1]
            return {**named, "learned": self.learned[call]} if called.learn else named

        return chain_rule(
            node,
            lambda operand: self.value(operand, block),
            lambda operand: self.derivative(operand, along, block),
            arguments,
        )


@dataclass(frozen=True, eq=False)
class DesignRows:
    """`DesignRows` are rows of some terms, or of their derivatives: the sum of `matrices`, and the `offset`.

    The offset is NaN in a row that has no meaning to the model, such as one with the logarithm of 0.
    """

    matrices: tuple[Matrix, ...]
    offset: np.ndarray

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the linear predictor of each row."""
        return sum((matrix.combine(coefficients[None])[0] for matrix in self.matrices), self.offset)

    def sums(self, weights: np.ndarray) -> np.ndarray | float:
        """Return the weighted sum of the rows."""
        return sum(matrix.sums(weights[None])[0] for matrix in self.matrices)


class Supposed:
    """`Supposed` rows are `count` rows in which the inputs have the `given` values."""

    def __init__(self, inputs: Inputs, given: Mapping[Node, Column], count: int) -> None:
        own = inputs.spec.evaluator
        definitions: dict[Node, Step] = {Name(step.name): step for step in inputs.steps}
        self._evaluator = _Supposing(own.learned, given, definitions, inputs.sample)
        self.block = Block({}, np.zeros(count, np.intp))

    def rows(self, spec: Spec, along: Node | None = None) -> DesignRows:
        """Return the rows of a spec's terms and offsets, or their derivatives `along` one input."""
        spec, count = replace(spec, evaluator=self._evaluator), len(self.block)
        encoded, offset = spec.encode(self.block), spec.offset(self.block) + np.zeros(count)
        meaningless = _cleared(encoded, count) | ~np.isfinite(offset)
        if along is None:
            return DesignRows((spec.assemble(encoded, count),), np.where(meaningless, np.nan, offset))

        offset = np.zeros(count)
        for node in spec.formula.offsets:
            if (rate := self._derivative(node, along)) is not None:
                offset += rate
        rates = {
            variable: np.broadcast_to(rate, (variable.width, count))
            for variable in spec.used
            if variable.levels is None and (rate := self._derivative(variable.node, along)) is not None
        }
        meaningless |= _cleared(rates, count) | ~np.isfinite(offset)
        matrices = tuple(
            _placed(spec, at, {**encoded, variable: rates[variable]}, count)
            for at, term in enumerate(spec.terms)
            for variable in term.variables
            if variable in rates
        )
        return DesignRows(matrices, np.where(meaningless, np.nan, offset))

    def _derivative(self, node: Node, along: Node) -> Derivative:
        with np.errstate(all="ignore"):
            return self._evaluator.derivative(node, along, self.block)


def _cleared(encoded: dict[Variable, np.ndarray], count: int) -> np.ndarray:
    """Put zeros in place of the values that no model can use, and mark the rows that had any."""
    marked = np.zeros(count, bool)
    for variable, values in encoded.items():
        if (unusable := variable.unusable(values)).any():
            encoded[variable] = np.where(unusable, 0, values)
            marked |= unusable
    return marked


def part_of(spec: Spec, terms: tuple[int, ...] = (), offsets: tuple[Node, ...] = ()) -> Spec:
    """Return the spec of just the terms at these positions, coded as they are, and of these offsets."""
    formula = replace(spec.formula, intercept=False, offsets=offsets)
    return replace(spec, formula=formula, terms=tuple(spec.terms[at] for at in terms), keys=())


def columns_of(spec: Spec, terms: Iterable[int]) -> np.ndarray:
    """Return the positions in the design of the columns of the terms at these positions."""
    return np.concatenate([np.arange(spec.slices[at].start, spec.slices[at].stop) for at in terms])


def _placed(spec: Spec, at: int, encoded: Mapping[Variable, np.ndarray], count: int) -> Matrix:
    """Assemble one term's columns, in their places among those of the whole spec."""
    own, start = part_of(spec, (at,)).assemble(encoded, count), spec.slices[at].start
    groups = tuple(replace(group, at=group.at + start) for group in own.groups)
    return Matrix(spec.width, own.dense, own.at + start, groups)

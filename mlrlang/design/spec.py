"""This module holds the frozen recipe for a design matrix, which is learned once and applied to any rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, product
from math import prod

import numpy as np

from mlrlang import limits
from mlrlang.data.table import Block
from mlrlang.design.coding import contrast_matrix, full_codings
from mlrlang.design.variable import UNSEEN, Variable
from mlrlang.errors import MlrError
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.formula import Formula, Term
from mlrlang.stats.matrix import Group, Matrix
from mlrlang.syntax.nodes import Node

INTERCEPT = "(Intercept)"
DENSE_INDICATORS = 6
"""Up to so many indicators are quicker written out than kept as codes.

Model files centre such columns, so this number may rise but never fall.
"""

Encoded = Mapping[Variable, np.ndarray]


@dataclass(frozen=True, eq=False)
class CodedTerm:
    """A `CodedTerm` is a term with its coding. In its columns, the first variable changes fastest."""

    term: Term
    variables: tuple[Variable, ...]
    full: tuple[bool, ...]
    """It says of each variable whether it is a factor with an indicator for every level."""

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """Count the columns that each of its variables brings."""
        return tuple(variable.columns(full) for variable, full in zip(self.variables, self.full, strict=True))

    @cached_property
    def width(self) -> int:
        """Count its columns in the design."""
        return prod(self.sizes)

    @cached_property
    def indicated(self) -> tuple[bool, ...]:
        """Say of each variable whether its columns are indicators, which need only the row's code."""
        pairs = zip(self.variables, self.full, strict=True)
        return tuple(v.levels is not None and (full or v.contrast == "treatment") for v, full in pairs)

    @cached_property
    def cells(self) -> int:
        """Count the combinations of those of its factors that are coded by indicators."""
        return prod(size for size, indicated in zip(self.sizes, self.indicated, strict=True) if indicated)

    def names(self) -> list[str]:
        """Name its columns in R's order, in which the first variable changes fastest."""
        parts = [variable.names(full) for variable, full in zip(self.variables, self.full, strict=True)]
        return (
            list(parts[0]) if len(parts) == 1 else [":".join(names[::-1]) for names in product(*parts[::-1])]
        )

    @cached_property
    def _offsets(self) -> tuple[np.ndarray, list[int]]:
        """Return how far into the term each cell of indicators starts, and each product of other columns."""
        cells, products, stride = np.zeros(1, np.intp), [0], 1
        for size, indicated in zip(self.sizes, self.indicated, strict=True):
            if indicated:
                cells = (np.arange(size)[:, None] * stride + cells).ravel()
            else:
                products = [at * stride + earlier for at in range(size) for earlier in products]
            stride *= size
        return cells, products

    def groups(self, encoded: Encoded, start: int) -> list[Group]:
        """Build the term's columns from position `start`, in a group for each product of numbers."""
        products: list[np.ndarray | None] = [None]
        codes, stride, inside = np.zeros((), np.intp), 1, np.ones((), bool)
        for variable, full, size, indicated in zip(
            self.variables, self.full, self.sizes, self.indicated, strict=True
        ):
            values = encoded[variable]
            if indicated:
                inside = inside if full else inside & (values > 0)
                codes, stride = codes + (values if full else values - 1) * stride, stride * size
                continue
            if variable.levels is not None:
                values = contrast_matrix(variable.contrast, len(variable.levels)).take(values, axis=1)
            products = [
                column if earlier is None else earlier * column for column in values for earlier in products
            ]
        cells, offsets = self._offsets
        codes = np.where(inside, codes, stride)
        return [
            Group(cells + (start + at), codes, values) for at, values in zip(offsets, products, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class Spec:
    """A `Spec` is the frozen recipe for a design matrix. It codes any rows as the fitted ones were."""

    formula: Formula
    terms: tuple[CodedTerm, ...]
    variables: Mapping[Node, Variable]
    evaluator: Evaluator
    reads: Mapping[Node, tuple[str, ...]]
    """It names the columns that each variable, each offset and the response read."""
    dense_indicators: int = DENSE_INDICATORS
    outcomes: tuple[str, ...] = ()
    """A response that is text has these levels, which count as 0 and 1."""
    keys: tuple[Variable, ...] = ()
    """A prediction needs these factors, which have no columns: fixed effects, or the key of `by=`."""
    every_level: bool = False
    """Every factor has an indicator for each level, as a penalty needs, in place of R's coding."""

    def recoded(self, terms: Iterable[Term]) -> Spec:
        """Return the spec of a formula with these terms, whose variables must all be known here.

        Endogenous terms come first. Fixed effects take the intercept's column, and its part in the coding.
        """
        formula = self.formula.with_terms(dict.fromkeys([*self.formula.endogenous, *terms]))
        has_constant = formula.intercept or bool(formula.fixed)
        if formula.fixed:
            formula = replace(formula, intercept=False)
        factors = {node for node, variable in self.variables.items() if variable.levels is not None}
        if self.every_level:
            codings = [tuple(node in factors for node in term.expressions) for term in formula.terms]
        else:
            codings = full_codings(formula.terms, has_constant, factors)
        coded = (
            CodedTerm(term, tuple(self.variables[node] for node in term.expressions), full)
            for term, full in zip(formula.terms, codings, strict=True)
        )
        return replace(self, formula=formula, terms=tuple(coded))

    @cached_property
    def first_stage(self) -> Spec:
        """Return the spec with the instruments in place of the endogenous terms. A model file lacks them."""
        formula = self.formula
        exogenous = [term for term in formula.terms if term not in formula.endogenous]
        plain = replace(self, formula=replace(formula, endogenous=(), instruments=()))
        return plain.recoded([*exogenous, *formula.instruments])

    @cached_property
    def used(self) -> tuple[Variable, ...]:
        """Return the variables of the terms."""
        return tuple(dict.fromkeys(variable for term in self.terms for variable in term.variables))

    @cached_property
    def right_side(self) -> tuple[Node, ...]:
        """Return the expressions that a prediction evaluates: those of the terms, keys and offsets."""
        return (*(variable.node for variable in (*self.used, *self.keys)), *self.formula.offsets)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """Return the names of the columns that the right side reads."""
        return tuple(dict.fromkeys(name for node in self.right_side for name in self.reads[node]))

    @cached_property
    def response_inputs(self) -> tuple[str, ...]:
        """Return the names of the columns that the response reads."""
        return () if self.formula.response_node is None else self.reads[self.formula.response_node]

    @cached_property
    def scored_inputs(self) -> tuple[str, ...]:
        """Return the columns that it takes to score a prediction: those of both sides."""
        return tuple(dict.fromkeys([*self.inputs, *self.response_inputs]))

    @cached_property
    def slices(self) -> tuple[slice, ...]:
        """Return the positions in X of each term's columns."""
        starts = accumulate((term.width for term in self.terms), initial=int(self.formula.intercept))
        return tuple(
            slice(start, start + term.width) for start, term in zip(starts, self.terms, strict=False)
        )

    @property
    def factor_slices(self) -> list[slice]:
        """Return the positions in X of each main effect that is a factor."""
        return [
            columns
            for term, columns in zip(self.terms, self.slices, strict=True)
            if len(term.variables) == 1 and term.variables[0].levels is not None
        ]

    @property
    def width(self) -> int:
        """Count the columns of X, the intercept's included."""
        return self.slices[-1].stop if self.terms else int(self.formula.intercept)

    @cached_property
    def names(self) -> list[str]:
        """Name each column of X."""
        names = [name for term in self.terms for name in term.names()]
        return [INTERCEPT, *names] if self.formula.intercept else names

    @property
    def largest_group(self) -> int:
        """Return the most indicator columns that any one term has."""
        return max((term.cells for term in self.terms if term.width), default=0)

    def check_size(self, solved: bool = True) -> None:
        """Refuse a design that is too wide. One to be `solved` needs a square matrix, and is held to less."""
        inner = self.width - self.largest_group
        if self.width > limits.DESIGN_COLUMNS:
            beyond = f"the limit is {limits.DESIGN_COLUMNS:,}"
        elif solved and (inner > limits.DENSE_COLUMNS or inner * self.width > limits.SUMMARY_CELLS):
            most = min(limits.DENSE_COLUMNS, limits.SUMMARY_CELLS // self.width)
            beyond = f"{inner:,} lie outside its largest factor, and the limit for those is {most:,}"
        else:
            return
        widest = max(self.terms, key=lambda term: term.width)
        hint = f"the widest term is {widest.term}, with {widest.width:,}: leave it out, or merge levels"
        if all(variable.levels for variable in widest.variables):
            hint += ". As fixed effects, factors of any size fit: y ~ x | firm + worker"
        raise MlrError("limit", f"this design has {self.width:,} columns; {beyond}", hint, widest.term.span)

    def encode(self, block: Block) -> dict[Variable, np.ndarray]:
        """Evaluate each variable and key on a block, as numbers or as codes of levels."""
        return {
            variable: variable.encode(self.evaluator.columns(variable.node, block))
            for variable in (*self.used, *self.keys)
        }

    def offset(self, block: Block) -> np.ndarray | float:
        """Sum the formula's offsets on a block. Without any, it gives 0."""
        return sum(self.evaluator.numbers(node, block) for node in self.formula.offsets)

    def weights(self, node: Node | None, block: Block) -> np.ndarray | None:
        """Evaluate a design's weights on a block, or give None where it has none."""
        return self.evaluator.numbers(node, block) if node else None

    def response(self, block: Block) -> np.ndarray:
        """Evaluate the response as numbers. One of text is NaN at any level but its `outcomes`."""
        node = self.formula.response_node
        assert node is not None
        if not self.outcomes:
            return self.evaluator.numbers(node, block)
        codes = Variable(node, levels=self.outcomes).encode(self.evaluator.columns(node, block))
        return np.where(codes < 0, np.nan, codes)

    def matrix(self, block: Block) -> Matrix:
        """Build [X y] for rows with no missing value or unseen level. y is the response less any offset."""
        response = self.response(block)
        target = response - self.offset(block) if self.formula.offsets else response
        return self.assemble(self.encode(block), len(block), target)

    def assemble(self, encoded: Encoded, count: int, response: np.ndarray | None = None) -> Matrix:
        """Build X, or [X y], from `count` complete rows of encoded variables. A key not given is unknown."""
        dense: dict[int, np.ndarray | float] = {0: 1.0} if self.formula.intercept else {}
        groups = []
        for term, columns in zip(self.terms, self.slices, strict=True):
            if len(term.variables) == 1 and term.variables[0].levels is None:
                dense.update(enumerate(encoded[term.variables[0]], columns.start))
                continue
            for group in term.groups(encoded, columns.start):
                if term.cells > self.dense_indicators:
                    groups.append(group)
                else:
                    dense.update((at, group.times(group.codes == cell)) for cell, at in enumerate(group.at))
        if response is not None:
            dense[self.width] = response
        places, stacked = sorted(dense), np.empty((len(dense), count))
        for row, at in enumerate(places):
            stacked[row] = dense[at]
        keys = tuple(encoded[key] if key in encoded else np.full(count, UNSEEN) for key in self.keys)
        width = self.width if response is None else self.width + 1
        return Matrix(width, stacked, np.array(places, np.intp), tuple(groups), keys)

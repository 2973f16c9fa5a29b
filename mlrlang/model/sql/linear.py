"""This module writes combinations of a design's columns in SQL, with a lookup by level for each factor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from mlrlang.design.coding import contrast_matrix
from mlrlang.design.spec import CodedTerm, Spec
from mlrlang.design.variable import Variable
from mlrlang.model.sql.fragments import Sql, number, total

_NEGLIGIBLE = 1e-7
"""Checks compare a combination with 1 or with 1e-6, and an indicator with less weight than this is noise."""


@dataclass(frozen=True, eq=False)
class SqlDesign:
    """An `SqlDesign` has its variables in SQL: a factor as one expression, and a number as its columns."""

    spec: Spec
    variables: Mapping[Variable, Sequence[Sql]]
    guess: bool = False
    """A new level counts as the average over the fitted rows' levels."""

    def addends(self, coefficients: np.ndarray) -> list[str]:
        """Write the intercept and the terms.

        A missing input, or a new level not guessed, makes its term NULL.
        """
        terms = zip(self.spec.terms, self.spec.slices, strict=True)
        addends = [self._term(term, coefficients[columns]) for term, columns in terms]
        return [number(coefficients[0]), *addends] if self.spec.formula.intercept else addends

    def check(self, weights: np.ndarray, sizes: bool = False) -> str:
        """Write a combination that tests whether a row is estimable, without the terms that have no part in
        it.

        With `sizes`, the columns count by their absolute values.
        """
        addends = [number(weights[0])] if self.spec.formula.intercept and weights[0] else []
        for term, columns in zip(self.spec.terms, self.spec.slices, strict=True):
            has_numbers = any(variable.levels is None for variable in term.variables)
            if np.abs(weights[columns]).max(initial=0) > (0 if has_numbers else _NEGLIGIBLE):
                addends.append(self._term(term, weights[columns], sizes))
        return total(addends)

    def by_key(self, key: Variable, answers: Sequence[str]) -> str:
        """Write a lookup by a factor.

        The `answers` are one for each level, and last the guess for a new one.
        """
        known = dict(zip(key.levels or (), answers[:-1], strict=True))
        return self.variables[key][0].by_level(known, answers[-1] if self.guess else None)

    def _term(self, term: CodedTerm, coefficients: np.ndarray, sizes: bool = False) -> str:
        """Write one term's columns times their coefficients."""
        weights = coefficients.reshape(term.sizes, order="F")
        factors = [at for at, variable in enumerate(term.variables) if variable.levels is not None]
        for axis in factors:
            weights = _by_level(weights, axis, term.variables[axis], term.full[axis], sizes)
        numbers = [self.variables[variable] for variable in term.variables if variable.levels is None]
        products = [
            [f"ABS({column.as_number})" if sizes else column.as_number for column in columns]
            for columns in product(*numbers)
        ]

        def chosen(weights: np.ndarray, factors: Sequence[int]) -> str:
            if factors:
                factor = term.variables[factors[0]]
                each = [*weights, np.average(weights, axis=0, weights=factor.counts)]
                return self.by_key(factor, [chosen(own, factors[1:]) for own in each])
            pairs = zip(weights.ravel(), products, strict=True)
            return total([" * ".join([number(weight), *columns]) for weight, columns in pairs])

        return chosen(np.moveaxis(weights, factors, range(len(factors))), factors)


def _by_level(weights: np.ndarray, axis: int, factor: Variable, full: bool, sizes: bool) -> np.ndarray:
    """Turn the weights of a factor's columns, along one axis, into a weight for each of its levels."""
    if full:
        return weights
    if factor.contrast == "treatment":
        return np.insert(weights, 0, 0.0, axis=axis)
    coding = contrast_matrix(factor.contrast, len(factor.levels or ()))
    return np.moveaxis(np.tensordot(np.abs(coding) if sizes else coding, weights, (0, axis)), 0, axis)

"""This module holds what robust and quantile regression share: orthonormal columns, and a sandwich."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from mlrlang import limits
from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.errors import MlrError
from mlrlang.estimators.iteration import IteratedFit, gathered, holds_blocks
from mlrlang.estimators.options import Options
from mlrlang.stats.covariance import Covariance, invertible
from mlrlang.stats.resistant.orthonormal import Orthonormal
from mlrlang.stats.sandwich import Scores
from mlrlang.stats.solve import Solution, solve
from mlrlang.wording import counted


@dataclass(frozen=True, eq=False, kw_only=True)
class ResistantFit(IteratedFit):
    """A `ResistantFit` has scores that are a bounded function of its residuals."""

    weight_power: ClassVar[float]
    """Each row is multiplied by this power of its weight."""
    middle: np.ndarray | None = None
    """This is the middle of its own covariance, between the factors of the bread."""

    @abstractmethod
    def psi(self, residuals: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
        """Return what multiplies each row of X in the estimating equations."""

    def own_covariance(self) -> Covariance:
        """Return the method's own sandwich, which allows for unequal variances."""
        assert self.bread is not None and self.middle is not None
        return replace(self.bread, middle=self.middle)

    def score_reader(self, design: Design) -> Callable[[Block], Scores]:
        """Score each row by its `psi` times its row of X."""
        read = design.read

        def scores(block: Block) -> Scores:
            matrix, weights = read(block)
            plain = Scores.of_residuals(matrix, None, self.coefficients)
            psi = self.psi(plain.residuals, 1.0 if weights is None else weights)
            return Scores(plain.matrix, psi, None if weights is None else weights ** (2 * self.weight_power))

        return scores


def orthonormal(design: Design, options: Options, power: float) -> tuple[Orthonormal, Solution]:
    """Restate a design on orthonormal columns, with each row times this `power` of its weight.

    The least-squares solution that comes with it says which columns are aliased.
    """
    spec, n, name = design.spec, design.rows.n_rows, f"method={options.method}"
    if spec.width > limits.RESISTANT_COLUMNS:
        widest = max(spec.terms, key=lambda term: term.width)
        message = (
            f"this design has {spec.width:,} columns, and {name} takes {limits.RESISTANT_COLUMNS:,} at most"
        )
        hint = f"the widest term is {widest.term}: leave it out, or merge its levels with lump()"
        raise MlrError("limit", message, hint, widest.term.span)
    solution = solve(
        design.gram(False), design.scan, spec.formula.intercept, spec.factor_slices, False, design.epsilon
    )
    if not solution.rank:
        raise MlrError("formula", f"{name} needs a coefficient to estimate", "add a term, as in y ~ 1")
    if solution.rank >= n:
        sizes = f"{counted(solution.rank, 'coefficient')} for {counted(n, 'row')}"
        hint = "use fewer terms, or method=lasso"
        raise MlrError("too-few-rows", f"{name} needs more rows than coefficients, and has {sizes}", hint)
    problem = Orthonormal.of(design.scan, solution.inverse, power, n, holds_blocks(design, solution.rank))
    return problem, solution


def bread_and_middle(
    problem: Orthonormal, hessian: np.ndarray, meat: np.ndarray
) -> tuple[Covariance, np.ndarray] | tuple[None, None]:
    """Put the sandwich H^-1 M H^-1, of the columns Q, in terms of X. There is none if H is singular."""
    values, vectors = np.linalg.eigh(hessian)
    if not invertible(values):
        return None, None
    root = vectors / np.sqrt(values)
    return replace(problem.inverse, factor=problem.inverse.factor @ root), root.T @ meat @ root


def responses(design: Design) -> tuple[np.ndarray, np.ndarray | None]:
    """Gather the response, less any offset, and the weights of all the fitted rows."""
    spec, node = design.spec, design.weights
    y = gathered(design, lambda block: spec.response(block) - spec.offset(block))
    return y, gathered(design, partial(spec.evaluator.numbers, node)) if node else None

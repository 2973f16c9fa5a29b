"""This module holds what the iterative estimators share: the logistic, Poisson, robust and quantile."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.errors import MlrError
from mlrlang.estimators.base import Fit
from mlrlang.estimators.least_squares import from_cross_products
from mlrlang.estimators.methods import METHODS
from mlrlang.estimators.options import Options
from mlrlang.parallel import single_threaded_blas
from mlrlang.stats.convergence import NotConverged
from mlrlang.stats.matrix import Matrix

_HELD_CELLS = 120_000_000
"""Blocks are kept between passes up to this many numbers, which is about 1 GB."""


@dataclass(frozen=True, eq=False, kw_only=True)
class IteratedFit(Fit):
    """An `IteratedFit` solves estimating equations, so near its estimates it behaves like least squares.

    A subclass gives those equations in its `score_reader`.
    """

    def linearised(self, design: Design, overdispersed: bool = False) -> tuple[Design, Fit] | None:
        """Return the weighted regression of the working response, or None if separation leaves no row."""
        working = self.working_design(design, overdispersed)
        return (working, from_cross_products(working, working.gram())) if working.rows.n_rows else None

    def working_design(self, design: Design, overdispersed: bool) -> Design:
        """Give the weighted regression whose estimates and scores are this fit's."""
        read, coefficients = self.score_reader(design), self.coefficients

        def working(block: Block) -> tuple[np.ndarray, np.ndarray | None]:
            scores = read(block)
            residuals = scores.residuals if scores.weights is None else scores.residuals / scores.weights
            return scores.matrix.times(coefficients) + residuals, scores.weights

        return WorkingDesign.of(design, working=working)


@dataclass(frozen=True, eq=False, kw_only=True)
class WorkingDesign(Design):
    """A `WorkingDesign` has the working response and weights of an iteration in place of the design's own."""

    working: Callable[[Block], tuple[np.ndarray, np.ndarray | None]]
    """It gives the response and the weights of some of the design's rows."""

    @property
    def weighted(self) -> bool:
        """Say that `read` gives weights, as it does even if the user gave none."""
        return True

    @property
    def read(self) -> Callable[[Block], tuple[Matrix, np.ndarray | None]]:
        """Return the function that gives a block's [X y] and weights, where y is the working response."""
        spec, working = self.spec, self.working

        def read(block: Block) -> tuple[Matrix, np.ndarray | None]:
            response, weights = working(block)
            return spec.assemble(spec.encode(block), len(block), response), weights

        return read


def gathered(design: Design, task: Callable[[Block], Any]) -> np.ndarray:
    """Return one number for each fitted row, from a `task` that gives those of a block."""
    return np.concatenate(list(design.rows.map(task, design.columns)))


def holds_blocks(design: Design, columns: int) -> bool:
    """Say whether there is room to keep so many columns of every row from one pass to the next."""
    return design.rows.table.in_memory and design.rows.n_rows * columns <= _HELD_CELLS


@contextmanager
def converging(options: Options) -> Iterator[None]:
    """Run an iteration, and turn its failure to converge into an error for the user."""
    try:
        with single_threaded_blas():
            yield
    except NotConverged as failure:
        message = (
            f"method={options.method} did not converge in {failure.steps:,} steps, so it has no estimates"
        )
        hint = (
            "look for wild values with describe, and for terms that say nearly the same; or use fewer terms"
        )
        if pitfall := METHODS[options.method].pitfall:
            hint += f". {pitfall}"
        raise MlrError("no-convergence", message, hint) from None

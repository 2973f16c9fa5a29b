"""What the estimators that pass over their rows many times share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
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
from mlrlang.parallel import Answer, single_threaded_blas
from mlrlang.stats.convergence import NotConverged
from mlrlang.stats.matrix import Matrix
from mlrlang.stats.sandwich import Scores

_HELD_CELLS = 120_000_000
"""About 1 GB of numbers."""


@dataclass(frozen=True, eq=False, kw_only=True)
class IteratedFit(Fit):
    """A fit that solves estimating equations, and so behaves near its estimates like a least-squares one."""

    @abstractmethod
    def score_reader(self, design: Design) -> Callable[[Block], Scores]:
        """Give the function from some fitted rows to their scores. It holds no table."""

    def scores(
        self,
        design: Design,
        task: Callable[..., Answer],
        *aligned: np.ndarray | None,
        also: Sequence[str] = (),
    ) -> Iterator[Answer]:
        """Run `task(block, scores, *slices)` on each block of the fitted rows."""
        read, columns = self.score_reader(design), tuple(dict.fromkeys([*design.columns, *also]))

        def run(block: Block, *slices: Any) -> Answer:
            return task(block, read(block), *slices)

        return design.rows.map(run, columns, *aligned, block_rows=design.block_rows)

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
            return scores.matrix.combine(coefficients[None])[0] + residuals, scores.weights

        return WorkingDesign.of(design, working=working)


@dataclass(frozen=True, eq=False, kw_only=True)
class WorkingDesign(Design):
    """A design with a working response and working weights in place of its own."""

    working: Callable[[Block], tuple[np.ndarray, np.ndarray | None]]
    """It gives the response and the weights of some of the design's rows."""

    @property
    def weighted(self) -> bool:
        """Working weights are weights too."""
        return True

    @property
    def read(self) -> Callable[[Block], tuple[Matrix, np.ndarray | None]]:
        """Its y is the working response."""
        spec, working = self.spec, self.working

        def read(block: Block) -> tuple[Matrix, np.ndarray | None]:
            response, weights = working(block)
            return spec.assemble(spec.encode(block), len(block), response), weights

        return read


def gathered(design: Design, task: Callable[[Block], Any]) -> np.ndarray:
    """Return one number for each fitted row, from a `task` that gives those of a block."""
    return np.concatenate(list(design.rows.map(task, design.columns)))


def holds_blocks(design: Design, columns: int) -> bool:
    """Whether there is room to keep so many columns of every row from one pass to the next."""
    return design.rows.table.in_memory and design.rows.n_rows * columns <= _HELD_CELLS


@contextmanager
def converging(options: Options) -> Iterator[None]:
    """Run an iteration, whose failure to converge is an error and never an estimate."""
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

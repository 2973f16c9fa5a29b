"""This module defines what every estimator is asked (`Estimator`), and what it gives back (`Fit`)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.design.spec import Spec
from mlrlang.estimators.family import GAUSSIAN, Family
from mlrlang.estimators.methods import Method
from mlrlang.estimators.options import Options
from mlrlang.estimators.standard_errors import Sandwich
from mlrlang.parallel import Answer
from mlrlang.result import Grid, Note
from mlrlang.stats.covariance import Covariance
from mlrlang.stats.crossproducts import CrossProducts
from mlrlang.stats.estimability import NullSpace
from mlrlang.stats.matrix import Matrix
from mlrlang.stats.sandwich import Scores

if TYPE_CHECKING:
    from mlrlang.estimators.effects import FixedEffects
    from mlrlang.stats.group_regressions import GroupFits


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """An `Uncertainty` holds what the intervals of some predictions need.

    Each field has an entry for each row, or one for all rows.
    """

    leverage: np.ndarray
    """This is x'(X'WX)^-1 x, which tells how far a row lies from those fitted."""
    of_mean: np.ndarray
    """This is the variance of the linear predictor."""
    dispersion: np.ndarray | float
    df: np.ndarray | float


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """A `Fit` holds what an estimator made of a design.

    Its methods suit a linear model fitted to the design's own columns. An estimator with more to keep or to
    do has a subclass.
    """

    coefficients: np.ndarray
    """There is one for each column of the design. It is zero where the column is not `kept`, but aliased."""
    kept: np.ndarray
    null_space: NullSpace
    """It says which combinations of the coefficients can be estimated."""
    residual_df: int
    dispersion: float
    """The bread is multiplied by this for classical errors. In least squares it is the residual variance."""
    figures: Mapping[str, float]
    """These are the method's measures of fit, which become the model's values."""
    bread: Covariance | None = None
    """This is (X'WX)^-1 or its counterpart, if the method has standard errors."""
    exact: bool = False
    """This says that the residuals are no more than rounding error, so that nothing can be tested."""
    rounding: float = 0.0
    """This is the length of the rounding error in the vector of residuals, where that is known."""
    notes: Sequence[Note] = ()
    tables: Mapping[str, Grid] = field(default_factory=dict)
    """Its summary has these tables beside the coefficients."""
    effects: FixedEffects | None = None
    """These are the estimated fixed effects, if the formula has any."""
    groups: GroupFits | None = None
    """These are the fits of the groups, under `by=`."""
    directions: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    """Each row is a direction in which separation sends the coefficients, beside any effects."""
    least_move: ClassVar[float] = 0.0
    """A row is separated if a direction moves its linear predictor by more than this."""
    gram: CrossProducts | None = None
    """These are the design's cross-products, if it was solved from them. A model file does not keep them."""
    clips_eigenvalues: ClassVar[bool] = False
    """This says that a multi-way covariance has its negative eigenvalues set to zero, as in fixest."""

    @property
    def rank(self) -> int:
        """Return the number of coefficients that have an estimate."""
        return int(np.count_nonzero(self.kept))

    @property
    def estimates(self) -> np.ndarray:
        """Return the coefficients as they are reported, with NaN for those that have no estimate."""
        return np.where(self.kept, self.coefficients, np.nan)

    def estimable_rows(self, matrix: Matrix) -> np.ndarray:
        """Say whether each row of a block of X has one prediction, whichever columns are aliased."""
        return self.null_space.estimable_rows(matrix)

    def own_covariance(self) -> Covariance:
        """Return the covariance that the method gives when no other is asked for. It needs a `bread`."""
        assert self.bread is not None
        return self.bread.scaled(self.dispersion)

    def linear_predictor(self, matrix: Matrix, block: Block) -> np.ndarray:
        """Predict, without any offset, the rows of a block whose X is `matrix`."""
        return matrix.times(self.coefficients)

    def leverage(self, matrix: Matrix) -> np.ndarray:
        """Give x'(X'WX)^-1 x for each row x of a block of X. It needs a `bread`."""
        assert self.bread is not None
        return self.bread.of_rows(matrix)

    def hat_values(self, matrix: Matrix, weights: np.ndarray | None) -> np.ndarray:
        """Give the diagonal of the hat matrix for a block of the fitted rows."""
        return self.leverage(matrix) if weights is None else self.leverage(matrix) * weights

    def robustness(self, weighted_residuals: np.ndarray) -> np.ndarray:
        """Give the robustness weights of rows with these residuals. Only a robust fit has any below 1."""
        return np.ones(len(weighted_residuals))

    def uncertainty(self, matrix: Matrix, covariance: Covariance | None, df: float) -> Uncertainty:
        """Say how sure the predictions for a block of X are, under a covariance with `df` for its tests."""
        if covariance is None:
            unknown = np.full(len(matrix), np.nan)
            return Uncertainty(unknown, unknown, self.dispersion, np.nan)
        leverage = self.leverage(matrix)
        of_mean = self.dispersion * leverage if covariance.classical else covariance.of_rows(matrix)
        return Uncertainty(leverage, of_mean, self.dispersion, df)

    def row_interval(
        self, linear: np.ndarray, of_mean: np.ndarray, of_row: np.ndarray, critical: np.ndarray, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the ends of the interval for one new row, at each value of the linear predictor; or NaNs.

        `of_mean` is that value's variance, and `of_row` the dispersion over the row's weight. `critical` is
        the half-width, in standard errors, of an interval at `level`. The default takes errors to be normal.
        """
        margin = critical * np.sqrt(of_mean + of_row)
        return linear - margin, linear + margin

    def score_reader(self, design: Design) -> Callable[[Block], Scores]:
        """Return the function that gives the scores of a block of the fitted rows. It holds no table."""
        read, coefficients = design.read, self.coefficients
        return lambda block: Scores.of_residuals(*read(block), coefficients)

    def scores(
        self,
        design: Design,
        task: Callable[..., Answer],
        *aligned: np.ndarray | None,
        also: Sequence[str] = (),
    ) -> Iterator[Answer]:
        """Run `task(block, scores, *slices)` on each block of the fitted rows, for sandwich covariances.

        For `aligned` and `also`, see `Design.map`.
        """
        read, columns = self.score_reader(design), tuple(dict.fromkeys([*design.columns, *also]))

        def run(block: Block, *slices: Any) -> Answer:
            return task(block, read(block), *slices)

        return design.rows.map(run, columns, *aligned, block_rows=design.block_rows)

    def linearised(self, design: Design, overdispersed: bool = False) -> tuple[Design, Fit] | None:
        """Return the least-squares design and fit that stand in for this one in checks and Wald tests.

        A linear fit to the design's own columns stands for itself. None means that no row is left to check.
        With `overdispersed`, the weights allow for any variance beyond the family's.
        """
        return design, self

    def classical_f(self, df: int) -> float | None:
        """Return the method's own overall F under classical errors, or None to use Wald's statistic."""
        return None

    def reference_df(self) -> float:
        """Return the degrees of freedom of tests without clusters. Infinity gives z and chi-squared tests."""
        return self.residual_df

    def cluster_corrections(self, design: Design, kind: Sandwich, counts: Sequence[int]) -> list[float]:
        """Return the small-sample factor of each clustering with so many clusters, as in sandwich::vcovCL."""
        return [kind.of_clusters(design.rows.n_rows, self.residual_df, count) for count in counts]

    def table_p_wild(self, design: Design, options: Options) -> np.ndarray | None:
        """Give `p_wild` for each row of its own `coefficient_table`, if it has one and few clusters."""
        return None

    def coefficient_table(self, spec: Spec, level: float) -> dict[str, Any] | None:
        """Give the columns of the table of coefficients, if it is not one row for each column of X."""
        return None

    def summary_tables(self, spec: Spec) -> Mapping[str, Grid]:
        """Give `tables`, and any that are made from `details`, which a model file then need not repeat."""
        return self.tables

    def remarks(self, spec: Spec) -> list[str]:
        """Give the sentences of its own that go under the coefficients."""
        return []

    def details(self) -> dict[str, Any]:
        """Return what a model file must hold beyond the fields of `Fit`, as plain data and arrays."""
        return {}


class Estimator(ABC):
    """An `Estimator` is a way to fit. It holds no state, so one instance serves every fit."""

    family: Family = GAUSSIAN

    def family_under(self, options: Options) -> Family:
        """Give the family of a fit with these options."""
        return self.family

    def prepare(self, design: Design, options: Options) -> Design:
        """Give the design that is really fitted, if it has another coding or fewer rows."""
        return design

    @abstractmethod
    def fit(self, design: Design, options: Options) -> Fit:
        """Estimate the coefficients. Failure to converge is an MlrError."""

    def fit_from(self, design: Design, options: Options, gram: CrossProducts) -> Fit:
        """Fit a design whose cross-products are at hand. Only least squares has a use for them."""
        return self.fit(design, options)

    def submodels(self, design: Design, options: Options) -> Callable[[np.ndarray], tuple[float, int]]:
        """Give the function from a mask of columns to their fit's deviance and rank. It needs a link."""
        raise NotImplementedError

    def resampled(self, fit: Fit, design: Design) -> tuple[Fit, Design]:
        """Give the linear fit whose residuals the wild bootstrap flips, and its design."""
        return fit, design

    def restored(self, common: Mapping[str, Any], details: Mapping[str, Any]) -> Fit:
        """Rebuild a fit from a model file: the `common` fields of `Fit`, and what `Fit.details` gave."""
        return Fit(**common)


def estimator_of(method: Method) -> Estimator:
    """Give a method's estimator, whose module is imported when it is first wanted."""
    return import_module(f"mlrlang.estimators.{method.module}").ESTIMATOR

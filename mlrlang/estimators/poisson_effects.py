"""This module fits Poisson regression with fixed effects, as fixest::fepois does.

Each of Newton's steps is a within regression.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial, reduce
from math import inf
from typing import Any, NamedTuple

import numpy as np

from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.estimators import effects, glm
from mlrlang.estimators.base import Fit, Uncertainty
from mlrlang.estimators.glm_fit import LinkedFit
from mlrlang.estimators.iteration import WorkingDesign, converging, gathered
from mlrlang.estimators.options import Options
from mlrlang.estimators.poisson import PoissonRegression
from mlrlang.estimators.within_fit import (
    WithinFit,
    within_regression,
)
from mlrlang.parallel import Answer
from mlrlang.result import Note
from mlrlang.stats import separation
from mlrlang.stats.covariance import Covariance
from mlrlang.stats.irls import NewtonStep, Stop, TrialStep, irls, working_residuals
from mlrlang.stats.likelihoods import POISSON
from mlrlang.stats.matrix import Matrix
from mlrlang.wording import counted

_SETTLED = 1e-5
"""The last step may move a linear predictor this far. The covariance is right to about this share."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PoissonEffectsFit(LinkedFit, WithinFit):
    """A `PoissonEffectsFit` is the within regression of the last step, with the figures of the likelihood."""

    least_move = separation.MOVING  # Its one direction is a step of Newton's, and so is not exact.
    working: Design | None = None
    regression: WithinFit | None = None
    """These are the design of the last step's regression, and its own fit. A model file keeps neither."""

    def linearised(self, design: Design, overdispersed: bool = False) -> tuple[Design, Fit]:
        """Return the demeaned form of the last step's regression."""
        assert self.regression is not None and self.working is not None
        return self.regression.linearised(self.working)

    def sides(self, matrix: Matrix) -> np.ndarray:
        """Return -1 for each row whose expected count separation takes to zero, and 0 for the others.

        A row that the direction raises is a combination that the fit cannot estimate, not an infinite count.
        """
        return np.minimum(super().sides(matrix), 0)

    def details(self) -> dict[str, Any]:
        """Add the direction to what a model file holds."""
        return {**super().details(), "direction": self.directions.sum(axis=0)}

    def uncertainty(self, matrix: Matrix, covariance: Covariance | None, df: float) -> Uncertainty:
        """Say how sure some predictions are.

        Under robust errors, the effects' variance allows for overdispersion.
        """
        is_robust = covariance is not None and not covariance.classical
        fit = replace(self, dispersion=self.figures["dispersion"]) if is_robust else self
        return WithinFit.uncertainty(fit, matrix, covariance, df)

    def scores(
        self,
        design: Design,
        task: Callable[..., Answer],
        *aligned: np.ndarray | None,
        also: Sequence[str] = (),
    ) -> Iterator[Answer]:
        """Pass over the scores of the last step's regression, which lacks any separated rows."""
        assert self.working is not None
        return super().scores(self.working, task, *aligned, also=also)


class PoissonEffects(PoissonRegression):
    """This estimator fits `method=poisson` for a formula with fixed effects."""

    def prepare(self, design: Design, options: Options) -> Design:
        """Leave out the rows that the effects fit exactly: singletons, and levels with only zeros."""
        self.check(design, glm.response_tally(self.likelihood, glm.offset_scan(design, hold=False)))
        while True:
            design = effects.without_singletons(design, options)
            (positions, codes), y = effects.level_codes(design), gathered(design, design.spec.response)
            barren = np.any([np.bincount(own, y)[own] == 0 for own in codes], axis=0)
            if barren.all():
                raise glm.constant_response(design, "0")
            if not barren.any():
                return design
            design = effects.without_rows(design, positions[barren], options)

    def fit(self, design: Design, options: Options) -> Fit:
        """Maximise the likelihood, setting aside any rows that the terms separate."""
        spec, n, scan = design.spec, design.rows.n_rows, glm.offset_scan(design, hold=False)
        response = glm.response_tally(self.likelihood, scan)
        with converging(options):
            found, direction = _maximum(design, np.ones(spec.width, bool))
            null = self.problem(design, scan).null_deviance(response.mean, True, bool(spec.formula.offsets))
        last, working = found.last.regression
        limits = np.where(direction != 0, np.copysign(inf, direction), 0)
        kept = last.kept | (direction != 0)
        k = int(kept.sum()) + effects.absorbed_parameters(spec)
        figures = glm.figures(found.deviance, null, last.figures["sse"], response, n, k)
        notes = [*self.check(design, response), *_left_out(design)]
        if separated := n - working.rows.n_rows:
            notes.append(glm.separation_note(design, limits, separated))
        if not kept.all():
            notes += [note for note in last.notes if note.code == "aliased"]
        own = {
            "kept": kept,
            "residual_df": n - k,
            "dispersion": (n - 1) / max(n - k, 1),  # It is fixest's correction of classical errors.
            "figures": {**figures, "singletons": design.singletons},
            "notes": notes,
            "directions": _unless_zero(direction),
        }
        return PoissonEffectsFit(
            **{**{field.name: getattr(last, field.name) for field in fields(last)}, **own},
            limits=limits,
            working=working,
            regression=last,
            excess=self.excess(figures["dispersion"], response),
        )

    def submodels(self, design: Design, options: Options) -> Callable[[np.ndarray], tuple[float, int]]:
        """Give the function from a mask of columns to their fit's deviance and rank, beside the effects."""

        def fit(wanted: np.ndarray) -> tuple[float, int]:
            with converging(options):
                found, direction = _maximum(design, wanted)
            return found.deviance, int(np.count_nonzero(found.last.regression.fit.kept | (direction != 0)))

        return fit

    def restored(self, common: Mapping[str, Any], details: Mapping[str, Any]) -> Fit:
        """Rebuild a fit from a model file."""
        width = len(common["kept"])
        absorbed = effects.FixedEffects.restored(details["effects"], width)
        direction = np.array(details["direction"], float).reshape(width)
        own = LinkedFit.restored_fields(details, width)
        return PoissonEffectsFit(**common, **own, effects=absorbed, directions=_unless_zero(direction))


def _unless_zero(direction: np.ndarray) -> np.ndarray:
    """Return a direction as the one row of `LinkedFit.directions`, or no row if nothing is separated."""
    return direction[None] if direction.any() else np.empty((0, len(direction)))


def _left_out(design: Design) -> list[Note]:
    if not design.singletons:
        return []
    cause = "a level of an effect that has one row, or only zeros, says nothing about the terms"
    return [Note("singletons", f"{counted(design.singletons, 'row')} left out: {cause}.")]


class _Regression(NamedTuple):
    """This holds one step's within regression, and the design with its working response and weights."""

    fit: WithinFit
    design: Design


class _WithinSolver:
    """This is the `WeightedSolver` of the `wanted` columns beside fixed effects.

    Its parameters are the coefficients, followed by every row's linear predictor. It holds a few numbers for
    each row, which is little enough for a table of any size.
    """

    def __init__(self, design: Design, wanted: np.ndarray) -> None:
        spec, node = design.spec, design.weights
        self.design, self.wanted, self.width = design, wanted, spec.width
        self.positions, self.codes = effects.level_codes(design)
        self.y = gathered(design, spec.response)
        self.weights = (
            gathered(design, partial(spec.evaluator.numbers, node)) if node else np.ones(len(self.y))
        )
        self.offset = gathered(design, spec.offset) if spec.formula.offsets else 0.0
        self.free: Sequence[np.ndarray] = ()

    def step(self, start: np.ndarray | None) -> NewtonStep[_Regression]:
        """Regress the working response on the terms and the effects."""
        spec = self.design.spec
        if start is None:
            start, eta = np.zeros(self.width + len(self.y)), POISSON.start(self.y)
        else:
            eta = self._levelled(start[self.width :])
            start = np.append(start[: self.width], eta)
        residuals, variances = working_residuals(POISSON, self.y, eta)
        columns = np.empty((2, self.design.rows.table.n_rows))
        columns[:, self.positions] = eta - self.offset + residuals, variances * self.weights
        working = WorkingDesign.of(self.design, working=lambda block: tuple(columns[:, block.rows]))
        fit = within_regression(working, self.wanted, self.free)
        assert fit.data is not None
        self.free = fit.data.free

        def predict(block: Block) -> np.ndarray:
            return fit.linear_predictor(spec.assemble(spec.encode(block), len(block)), block)

        reached = np.append(fit.coefficients, gathered(self.design, predict) + self.offset)
        return NewtonStep(start, reached - start, _Regression(fit, working), fit.rank)

    def trial(self, start: np.ndarray, move: np.ndarray) -> TrialStep:
        """Say what a step would do to all the rows."""
        return TrialStep.of(POISSON, self.y, self.weights, start[self.width :], move[self.width :])

    def separating(self, move: np.ndarray) -> np.ndarray:
        """Return a step's move of the coefficients, with 0 for those that it all but leaves alone."""
        blocks = self.design.scan(lambda matrix, _: separation.extents(matrix.without_response()))
        direction = move[: self.width]
        return np.where(np.abs(direction) * reduce(np.maximum, blocks) > separation.MOVING, direction, 0)

    def separated(self, move: np.ndarray) -> np.ndarray:
        """Return the positions as loaded of the rows that a separating step takes towards a count of 0."""
        return self.positions[move[self.width :] < -separation.MOVING]

    def _levelled(self, eta: np.ndarray) -> np.ndarray:
        """Scale each level's means to its total, effect by effect. It saves about half of Newton's steps."""
        for own in self.codes:
            actual, fitted = (np.bincount(own, self.weights * part) for part in (self.y, POISSON.mean(eta)))
            eta = eta + np.log(actual / fitted)[own]
        return eta


def _maximum(design: Design, wanted: np.ndarray) -> tuple[Stop[_Regression], np.ndarray]:
    """Fit the `wanted` columns to the rows that they do not separate. Also give the direction that does."""
    direction = np.zeros(design.spec.width)
    while (stop := irls(solver := _WithinSolver(design, wanted), _SETTLED)).direction is not None:
        direction += stop.direction
        design = replace(design, rows=design.rows.without([solver.separated(stop.last.move)]))
    return stop, direction


ESTIMATOR = PoissonEffects()

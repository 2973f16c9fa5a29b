"""Poisson regression with fixed effects, as fixest::fepois. Each of Newton's steps is a within regression."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial, reduce
from math import inf, nan
from typing import Any

import numpy as np

from mlrlang import progress
from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.estimators import effects, glm
from mlrlang.estimators.base import Fit, Uncertainty
from mlrlang.estimators.glm_fit import LinkedFit
from mlrlang.estimators.iteration import WorkingDesign, converging
from mlrlang.estimators.options import Options
from mlrlang.estimators.poisson import PoissonRegression
from mlrlang.estimators.within_fit import (
    WithinFit,
    within_regression,
)
from mlrlang.parallel import Answer
from mlrlang.result import Note
from mlrlang.stats import separation
from mlrlang.stats.convergence import NotConverged
from mlrlang.stats.covariance import Covariance
from mlrlang.stats.glm import MOST_STEPS, SAFE_MOVE, SMALLEST_VARIANCE, Movement
from mlrlang.stats.likelihoods import POISSON
from mlrlang.stats.matrix import Matrix
from mlrlang.wording import counted

_SETTLED = 1e-5
"""The covariance is that before the last step, so it is right to about this share."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PoissonEffectsFit(LinkedFit, WithinFit):
    """The within regression of the last step, with the figures of the likelihood."""

    direction: np.ndarray
    """The way in which separation sends the coefficients, scaled to move the rows concerned by 1 or more."""
    working: Design | None = None
    regression: WithinFit | None = None
    """The design of that regression, and its own fit. A model file keeps neither."""

    def linearised(self, design: Design, overdispersed: bool = False) -> tuple[Design, Fit]:
        """Return the demeaned form of the last step's regression."""
        assert self.regression is not None and self.working is not None
        return self.regression.linearised(self.working)

    def sides(self, matrix: Matrix) -> np.ndarray:
        """Return -1 for each row whose expected count separation takes to zero, and 0 for the others."""
        if not self.effects or not self.direction.any():
            return np.zeros(len(matrix))
        return np.where(self.effects.demeaned(matrix).times(self.direction) < -separation.MOVING, -1.0, 0.0)

    def details(self) -> dict[str, Any]:
        """A model file also holds the direction."""
        return {**super().details(), "direction": self.direction}

    def uncertainty(self, matrix: Matrix, covariance: Covariance | None, df: float) -> Uncertainty:
        """Under robust errors, the variance of the effects allows for overdispersion."""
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
        """They are those of the working regression."""
        assert self.working is not None
        return super().scores(self.working, task, *aligned, also=also)


class PoissonEffects(PoissonRegression):
    """The estimator of `method=poisson` for a formula with fixed effects."""

    def prepare(self, design: Design, options: Options) -> Design:
        """Leave out the rows that the effects fit exactly: singletons, and levels with only zeros."""
        self.check(design, self.response(glm.offset_scan(design, hold=False)))
        while True:
            design = effects.without_singletons(design, options)
            (positions, codes), y = effects.level_codes(design), _gathered(design, design.spec.response)
            barren = np.any([np.bincount(own, y)[own] == 0 for own in codes], axis=0)
            if barren.all():
                raise glm.constant_response(design, "0")
            if not barren.any():
                return design
            design = effects.without_rows(design, positions[barren], options)

    def fit(self, design: Design, options: Options) -> Fit:
        """Maximise the likelihood, setting aside any rows that the terms separate."""
        spec, n, scan = design.spec, design.rows.n_rows, glm.offset_scan(design, hold=False)
        response = self.response(scan)
        with converging(options):
            found, direction = _maximum(design, np.ones(spec.width, bool))
            null = self.problem(design, scan).null_deviance(response.total / response.weight, intercept=True)
        last, limits = found.last, np.where(direction != 0, np.copysign(inf, direction), 0)
        kept = last.kept | (direction != 0)
        k = int(kept.sum()) + effects.absorbed_parameters(spec)
        figures = glm.figures(found.deviance, null, last.figures["sse"], response, n, k)
        notes = [*self.check(design, response), *_left_out(design)]
        if separated := n - found.working.rows.n_rows:
            notes.append(glm.separation_note(design, limits, separated))
        if not kept.all():
            notes += [note for note in last.notes if note.code == "aliased"]
        own = {
            "kept": kept,
            "residual_df": n - k,
            "dispersion": (n - 1) / max(n - k, 1),  # It is fixest's correction of classical errors.
            "figures": {**figures, "singletons": design.singletons},
            "notes": notes,
        }
        return PoissonEffectsFit(
            **{**{field.name: getattr(last, field.name) for field in fields(last)}, **own},
            limits=limits,
            direction=direction,
            working=found.working,
            regression=last,
            excess=self.excess(figures["dispersion"], response),
        )

    def submodels(self, design: Design, options: Options) -> Callable[[np.ndarray], tuple[float, int]]:
        """Every one of them keeps the effects."""

        def fit(wanted: np.ndarray) -> tuple[float, int]:
            with converging(options):
                found, direction = _maximum(design, wanted)
            return found.deviance, int(np.count_nonzero(found.last.kept | (direction != 0)))

        return fit

    def restored(self, common: Mapping[str, Any], details: Mapping[str, Any]) -> Fit:
        """Rebuild a fit from a model file."""
        width = len(common["kept"])
        absorbed = effects.FixedEffects.restored(details["effects"], width)
        direction = np.array(details["direction"], float).reshape(width)
        own = LinkedFit.restored_fields(details, width)
        return PoissonEffectsFit(**common, **own, effects=absorbed, direction=direction)


def _left_out(design: Design) -> list[Note]:
    if not design.singletons:
        return []
    cause = "a level of an effect that has one row, or only zeros, says nothing about the terms"
    return [Note("singletons", f"{counted(design.singletons, 'row')} left out: {cause}.")]


@dataclass(frozen=True, eq=False)
class _NewtonResult:
    """Where Newton's method stopped: at the maximum, or at the positions of some separated rows."""

    last: WithinFit
    working: Design
    deviance: float
    separated: np.ndarray | None = None
    direction: np.ndarray | float = 0.0


@dataclass(frozen=True, eq=False)
class _Counts:
    """What every step needs of the fitted rows, which is little enough to hold for a table of any size."""

    positions: np.ndarray
    codes: Sequence[np.ndarray]
    y: np.ndarray
    weights: np.ndarray | float
    offset: np.ndarray | float

    @classmethod
    def of(cls, design: Design) -> _Counts:
        spec, node = design.spec, design.weights
        return cls(
            *effects.level_codes(design),
            _gathered(design, spec.response),
            _gathered(design, partial(spec.evaluator.numbers, node)) if node else 1.0,
            _gathered(design, spec.offset) if spec.formula.offsets else 0.0,
        )

    def deviance(self, eta: np.ndarray) -> float:
        return float(np.sum(self.weights * POISSON.deviance(self.y, eta)))

    def levelled(self, eta: np.ndarray) -> np.ndarray:
        """Scale each level's means to its total, effect by effect. It saves about half of Newton's steps."""
        for own in self.codes:
            actual, fitted = (np.bincount(own, self.weights * part) for part in (self.y, POISSON.mean(eta)))
            eta = eta + np.log(actual / fitted)[own]
        return eta

    def working_design(self, design: Design, eta: np.ndarray) -> Design:
        residuals, variances = POISSON.moments(self.y, eta)
        variances, columns = np.maximum(variances, SMALLEST_VARIANCE), np.empty((2, design.rows.table.n_rows))
        columns[:, self.positions] = eta - self.offset + residuals / variances, variances * self.weights
        return WorkingDesign.of(design, working=lambda block: tuple(columns[:, block.rows]))


def _gathered(design: Design, task: Callable[[Block], Any]) -> np.ndarray:
    return np.concatenate(list(design.rows.map(task, design.columns)))


def _maximum(design: Design, wanted: np.ndarray) -> tuple[_NewtonResult, np.ndarray]:
    """Fit the `wanted` columns to the rows that they do not separate. Also give the direction that does."""
    direction = np.zeros(design.spec.width)
    while (found := _climb(design, wanted)).separated is not None:
        direction += found.direction
        design = replace(design, rows=design.rows.without([found.separated]))
    return found, direction


def _climb(design: Design, wanted: np.ndarray) -> _NewtonResult:
    """Take Newton's steps until they settle, or until they show some rows to be separated."""
    rows, spec = _Counts.of(design), design.spec

    def regressed(eta: np.ndarray) -> tuple[WithinFit, Design, np.ndarray]:
        working = rows.working_design(design, eta)
        fit = within_regression(working, wanted)

        def predict(block: Block) -> np.ndarray:
            return fit.linear_predictor(spec.assemble(spec.encode(block), len(block)), block)

        return fit, working, _gathered(design, predict) + rows.offset

    last, working, eta = regressed(np.log(rows.y + 0.1 * rows.y.mean()))
    for _ in range(MOST_STEPS):
        progress.report("Maximising the likelihood")
        eta, before = rows.levelled(eta), last.coefficients
        last, working, reached = regressed(eta)
        moves = reached - eta
        movement = Movement.of(POISSON.side(rows.y), eta, moves)
        if movement.largest < _SETTLED:
            return _NewtonResult(last, working, rows.deviance(reached))
        if movement.separates:
            separated = rows.positions[moves < -separation.MOVING]
            return _NewtonResult(
                last, working, nan, separated, _diverging(design, last.coefficients - before)
            )
        while np.abs(moves).max() > SAFE_MOVE and rows.deviance(eta + moves) > rows.deviance(eta):
            moves /= 2
        eta = eta + moves
    raise NotConverged(MOST_STEPS)


def _diverging(design: Design, step: np.ndarray) -> np.ndarray:
    """A step towards separation, with 0 for the coefficients that it all but leaves alone."""
    extents = reduce(np.maximum, design.scan(lambda matrix, _: separation.extents(matrix.without_response())))
    return np.where(np.abs(step) * extents > separation.MOVING, step, 0)


ESTIMATOR = PoissonEffects()

"""This module gives what a model says about each of the rows that it was fitted to."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from mlrlang.data.table import Block
from mlrlang.model.model import Model
from mlrlang.parallel import Answer
from mlrlang.result import Cells, Grid
from mlrlang.stats.influence import Observations
from mlrlang.stats.matrix import Matrix
from mlrlang.wording import unique_names

_FIRST_ROWS = 512
"""So many rows are looked at first, since they mostly hold a leverage that is large enough."""
_MEASURES = ("fitted", "residual", "leverage", "studentized", "cooks")


def observe(
    model: Model,
    task: Callable[..., Answer],
    *aligned: np.ndarray | None,
    leverage: bool = True,
    also: Sequence[str] = (),
    command: str = "this",
) -> Iterator[Answer]:
    """Run `task(observations, block, [X y], *slices)` on each block of the fitted rows. See `Design.map`."""
    design, see = model.trained(command).design, _observer(model, leverage)

    def run(block: Block, matrix: Matrix, weights: np.ndarray | None, *slices: np.ndarray | None) -> Answer:
        return task(see(block, matrix, weights), block, matrix, *slices)

    return design.map(run, *aligned, also=also)


def has_leverages(model: Model) -> bool:
    """Say whether a model's method measures the influence of single rows."""
    return model.method.allows("plot influence", "least-squares")


def _row_variance(model: Model) -> float:
    """Return the variance that squared residuals are judged against.

    Under a link it is 1, or what robust errors make of that.
    """
    if model.family.link == "identity":
        return model.variance
    middle = np.asarray(model.covariance.middle)
    return max(float(np.trace(middle)) / len(middle), 1.0) if middle.ndim and len(middle) else 1.0


def _observer(model: Model, leverage: bool) -> Callable[[Block, Matrix, np.ndarray | None], Observations]:
    """Return the function that observes a block of the fitted rows. Under a link, fitted values are means."""
    spec, fit, family, variance = model.spec, model.fit, model.family, _row_variance(model)
    rank = model.n - fit.residual_df if spec.keys and not model.method.is_least_squares else fit.rank
    measured = leverage and has_leverages(model)

    def see(block: Block, matrix: Matrix, weights: np.ndarray | None) -> Observations:
        rows = matrix.without_response()
        linear = fit.linear_predictor(rows, block)
        eta, hat, deviances = linear + spec.offset(block), np.zeros(len(block) if leverage else 0), None
        if family.link == "identity":
            fitted, residual = eta, np.zeros(len(block)) if fit.exact else matrix.dense[-1] - linear
            if measured:
                hat = fit.hat_values(rows, weights)
        else:
            y, fitted, spread = spec.response(block), family.mean(eta), family.slope(eta)
            prior, residual = 1.0 if weights is None else weights, y - fitted
            weights, deviances = prior / np.maximum(spread, 1e-300), prior * family.deviance(y, fitted)
            if measured:
                hat = fit.leverage(rows) * prior * spread
        hat = np.minimum(hat, 1)
        return Observations(
            block.rows, fitted, residual, weights, hat, rank, fit.residual_df, variance, deviances
        )

    return see


def observations(model: Model, command: str, leverage: bool = True) -> Observations:
    """Return all the fitted rows at once, and keep them with the model for the next command that asks."""
    training = model.trained(command)
    training.design.rows.require_in_memory(command)
    found = training.measured.observations
    if found is None or (leverage and not len(found.leverage)):
        found, *rest = parts = list(observe(model, lambda found, *_: found, leverage=leverage))
        if rest:
            names = [name for name, value in vars(found).items() if isinstance(value, np.ndarray)]
            joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
            found = replace(found, **joined)
        training.measured.observations = found
    return found


def max_leverage(model: Model, enough: float = np.inf) -> float:
    """Return the largest x'(X'WX)^-1 x of the fitted rows. To spare a pass, stop at any that is `enough`."""
    if model.training is None:
        return model.max_leverage or 0.0
    design, measured, fit = model.training.design, model.training.measured, model.fit
    if fit.bread is None:
        return np.inf

    def of_block(matrix: Matrix, _: object) -> float:
        return float(fit.leverage(matrix.without_response()).max(initial=0))

    def lower_bounds() -> Iterator[float]:
        if design.weights is None and model.method.is_least_squares:
            yield model.rank / model.n  # The mean.
        if model.n > _FIRST_ROWS:
            yield of_block(*design.read(design.rows.gather(design.columns, most=_FIRST_ROWS)))
        yield from design.scan(of_block)

    largest = measured.max_leverage
    if not measured.all_leverages_seen and largest < enough:
        for found in lower_bounds():
            if (largest := max(largest, found)) >= enough:
                break
        measured.max_leverage, measured.all_leverages_seen = largest, largest < enough
    return largest


def observations_grid(model: Model) -> Grid:
    """Return the table of the fitted rows, with their numbers, columns and what the model says of them."""
    training = model.trained("export observations")
    design, names = training.design, list(training.design.rows.fields)
    design = replace(design, rows=design.rows.for_copying(names, design.columns))
    model = replace(model, training=replace(training, design=design))
    known = _MEASURES if has_leverages(model) else _MEASURES[:2]
    row, *measures = unique_names([*names, "row", *known])[len(names) :]

    def task(found: Observations, block: Block, _: object) -> Cells:
        said = {field: getattr(found, name) for field, name in zip(measures, known, strict=True)}
        return {row: block.rows + 1, **{name: block.columns[name] for name in names}, **said}

    return Grid(
        {field: [] for field in [row, *names, *measures]},
        stream=lambda: observe(model, task, also=names),
        total_rows=model.n,
        styles=dict.fromkeys(measures, "number"),
        data=True,
    )

"""This module scores the models that a search visits on the validation rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import nan

import numpy as np

from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.errors import MlrError
from mlrlang.model.model import Model
from mlrlang.model.prediction.baseline import passing_where
from mlrlang.stats.descriptive.moments import Moments
from mlrlang.stats.search.predictor import Predictor


class ValidationRows:
    """`ValidationRows` give the SSE of any model of a pool, on the rows that every candidate can code."""

    def __init__(self, model: Model, pool: Design) -> None:
        rows = model.trained("select").lineage.dataset.validation
        if rows is None:
            message = "by=validation needs validation rows, and this model was fitted with none held out"
            hint = "hold some out, as in split test=0.2 validation=0.2, then fit again: update . ~ ."
            raise MlrError("no-validation", message, hint)
        rows = replace(pool.rows, mask=passing_where(model, rows))
        spec, design = pool.spec, replace(pool, weights=None)
        self.offered, self.actual = rows.n_rows, Moments()

        def task(block: Block) -> tuple[np.ndarray, Moments]:
            response = spec.response(block)
            usable = np.isfinite(response) & np.isfinite(spec.offset(block))
            for variable, values in spec.encode(block).items():
                usable &= ~variable.unusable(values)
            return block.rows[~usable], Moments.of(response[usable])

        def unusable() -> Iterator[np.ndarray]:
            for positions, moments in rows.map(task, design.columns):
                self.actual += moments
                yield positions

        self._design = replace(design, rows=rows.without(unusable()))
        if not self.actual.n:
            message = "no validation row can be predicted: each has a missing value or a level new to the fit"
            raise MlrError("no-validation", message, "hold out more, as in split validation=0.3, or use fill")
        self._gram = self._design.gram()

    def __call__(self, predictor: Predictor) -> float:
        """Give the SSE of a model on the validation rows."""
        sse = predictor.sse(self._gram)
        if sse is None:
            sse = float(sum(self._design.scan(lambda matrix, _: (predictor.residuals(matrix) ** 2).sum())))
        return sse

    def r2(self, sse: float) -> float:
        """Return the R² of a model that has this SSE on the validation rows."""
        return 1 - sse / self.actual.squares if self.actual.squares > 0 else nan

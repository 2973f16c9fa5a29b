"""This module fits least squares in every fold from one pass over the rows, and scores it in another."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from mlrlang.analysis.selection.search import Search
from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.design.folded import FoldedDesign
from mlrlang.design.spec import Spec
from mlrlang.design.variable import UNSEEN
from mlrlang.errors import MlrError
from mlrlang.expressions.holdout import FoldAssignment
from mlrlang.formula import Formula
from mlrlang.model.model import Model
from mlrlang.model.prediction.accuracy import Accuracy
from mlrlang.model.prediction.unseen import Counts, averaged
from mlrlang.parallel import added
from mlrlang.stats.estimability import negligible
from mlrlang.stats.matrix import Matrix
from mlrlang.stats.search.folds import FoldProblems
from mlrlang.stats.search.predictor import Predictor
from mlrlang.stats.search.problem import Candidates, search_problem
from mlrlang.stats.search.submodel import Submodel


def fold_models(
    model: Model, search: Search | None, folds: FoldAssignment
) -> Iterator[tuple[Predictor, Formula] | MlrError]:
    """Yield each fold's model and formula: what the search chooses there, or else the model's own terms."""
    training, formula = model.trained("validate"), model.formula
    if search is None:
        one_term = Candidates([range(formula.intercept, model.spec.width)], [[]], formula.intercept)
        whole = search_problem(one_term, training.gram, training.design.scan, training.design.epsilon)
        for problem in FoldProblems(whole, FoldedDesign(training.design, folds)):
            yield Submodel(problem, [0]).predictor(), formula
        return
    for end in search.ends(iter(FoldProblems(search.problem, FoldedDesign(search.design, folds)))):
        if isinstance(end, MlrError):
            yield end
        else:
            yield end.predictor(), formula.with_terms(search.terms[at] for at in sorted(end.terms))


def score_folds(
    design: Design, folds: FoldAssignment, predictors: Mapping[int, Predictor]
) -> tuple[dict[int, Accuracy], np.ndarray]:
    """Return each fold's scores, and a mask of the rows left out because their fold cannot estimate them.

    What such a row gets depends on which coefficients are aliased, and only a real fit can say that.
    """
    design, predictors = _narrowed(design, predictors)
    scorer = _Scorer(design.spec, predictors, design.rows.has_room())
    scores, left = defaultdict[int, Accuracy](Accuracy), np.zeros(design.rows.table.n_rows, bool)
    for fold, (accuracy, positions) in FoldedDesign(design, folds).map(scorer.as_fitted):
        scores[fold] += accuracy
        left[positions] = True
    if left.any() and any(variable.levels for variable in design.spec.used):
        doubtful = FoldedDesign(replace(design, rows=design.rows.only(left.copy())), folds)
        scorer = replace(
            scorer, counts=_training_counts(design, folds, np.unique(folds.labels[left]).tolist())
        )
        for fold, (accuracy, positions) in doubtful.map(scorer.with_new_levels):
            scores[fold] += accuracy
            left[positions] = False
    return scores, left


def _narrowed(design: Design, predictors: Mapping[int, Predictor]) -> tuple[Design, dict[int, Predictor]]:
    """Return the design and predictors without the terms that no fold chose.

    After a wide search, most are.
    """
    spec = design.spec
    read = np.any([np.zeros(spec.width + 1, bool), *(each.reads for each in predictors.values())], axis=0)
    read[-1], read[0] = True, read[0] or spec.formula.intercept
    for columns in spec.slices:
        read[columns] = read[columns].any()
    terms = tuple(term for term, columns in zip(spec.terms, spec.slices, strict=True) if read[columns].any())
    narrow = {fold: each.of_columns(np.flatnonzero(read)) for fold, each in predictors.items()}
    return replace(design, spec=replace(spec, terms=terms)), narrow


def _training_counts(design: Design, folds: FoldAssignment, wanted: list[int]) -> dict[int, list[np.ndarray]]:
    """Count the training rows of some folds at each level of each of the design's factors."""
    spec, size = design.spec, folds.count + 1

    def task(block: Block, labels: np.ndarray) -> list[np.ndarray]:
        cells = (codes * size + labels for variable, codes in spec.encode(block).items() if variable.levels)
        sizes = (len(variable.levels) * size for variable in spec.used if variable.levels)
        return [np.bincount(own, minlength=length) for own, length in zip(cells, sizes, strict=True)]

    totals = added(design.rows.map(task, spec.inputs, folds.labels, block_rows=131_072))
    by_label = [total.reshape(-1, size) for total in totals]
    return {fold: [each[:, folds.training_labels(fold)].sum(axis=1) for each in by_label] for fold in wanted}


@dataclass(frozen=True, eq=False)
class _Scorer:
    """A `_Scorer` scores a fold's rows of a block. It holds no table, so that its tasks can travel."""

    spec: Spec
    predictors: Mapping[int, Predictor]
    keeps_predictions: bool
    counts: Mapping[int, list[np.ndarray]] = field(default_factory=dict)

    def as_fitted(self, fold: int, block: Block, matrix: Matrix, _: object) -> tuple[Accuracy, np.ndarray]:
        """Score the rows that the fold's model can predict, and return the positions of the others too."""
        if fold not in self.predictors:
            return Accuracy(), block.rows[:0]
        errors = self.predictors[fold].errors(matrix)
        return self._accuracy(block, errors), block.rows[np.isnan(errors)]

    def with_new_levels(
        self, fold: int, block: Block, matrix: Matrix, _: object
    ) -> tuple[Accuracy, np.ndarray]:
        """Score rows by the mean over the levels that the fold saw, and return their positions too."""
        spec, predictor, encoded = self.spec, self.predictors[fold], self.spec.encode(block)
        counts: Counts = dict(zip((v for v in spec.used if v.levels), self.counts[fold], strict=True))
        encoded |= {v: np.where(own[encoded[v]] > 0, encoded[v], UNSEEN) for v, own in counts.items()}

        def mean_of(combination: np.ndarray) -> np.ndarray:
            """Return a combination of the columns of [X y] for each row, averaged over its unseen levels."""
            shift = predictor.shift

            def of_x(rows: Matrix, _: Block) -> np.ndarray:
                return rows.shifted(shift).combine(combination[None])[0]

            own = averaged(spec, of_x, encoded, block, counts)[0]
            return own + combination[-1] * (matrix.dense[-1] - shift[-1])

        errors, null_space = mean_of(predictor.residual), predictor.null_space
        for vector in null_space.vectors:
            errors[~negligible(mean_of(vector))] = np.nan
        if null_space.empty.any():
            errors[mean_of(null_space.empty.astype(float)) != 0] = np.nan
        accuracy = self._accuracy(block, errors)
        return replace(accuracy, guessed=accuracy.n), block.rows[~np.isnan(errors)]

    def _accuracy(self, block: Block, errors: np.ndarray) -> Accuracy:
        actual = self.spec.response(block)
        return Accuracy.of(actual, actual - errors, rows=block.rows if self.keeps_predictions else None)

"""This module gives formulas as scikit-learn estimators. It needs the `sklearn` extra."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from mlrlang.api.design import design_matrix
from mlrlang.api.model import fit
from mlrlang.errors import MlrError
from mlrlang.formula import column_names, has_dot, parse_formula_tree
from mlrlang.model.prediction.units import response_transform, transform_of
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Chain, Name, Node
from mlrlang.wording import counted, listed, unique_names


def _column_of(y: Any, columns: Mapping[str, Any]) -> str | None:
    """Return the name of any column of X that is y itself, which the dot must not take for an input."""
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name in columns and np.array_equal(columns[name], y) else None


def _columns(estimator: Any, X: Any, reset: bool) -> dict[str, Any]:
    """Return the columns of X by name. After the fit they must be those fitted, but for the response."""
    fitted = getattr(estimator, "feature_names_in_", None)
    if not hasattr(X, "columns"):
        array = validate_data(estimator, X, reset=reset, ensure_all_finite="allow-nan")
        names = _numbered(array.shape[1]) if reset or fitted is None else fitted
        return dict(zip(names, array.T, strict=True))
    if isinstance(X, pd.DataFrame):
        names, columns = list(X.columns), [column for _, column in X.items()]
    else:
        names = list(getattr(X, "column_names", X.columns))
        columns = [X[name] for name in names]
    responses = getattr(estimator, "responses_", ())
    if (
        reset
        or fitted is None
        or [n for n in names if n not in responses] != [n for n in fitted if n not in responses]
    ):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    if not hasattr(estimator, "feature_names_in_"):
        names = _numbered(len(columns))
    elif not all(isinstance(name, str) for name in names):
        names = estimator.feature_names_in_
    return dict(zip(names, columns, strict=True))


def _numbered(count: int) -> list[str]:
    return [f"x{at}" for at in range(count)]


@contextmanager
def _as_value_error() -> Iterator[None]:
    """Raise our errors as the `ValueError` that scikit-learn expects for bad input."""
    try:
        yield
    except MlrError as error:
        raise ValueError(str(error)) from error


class FormulaTransformer(TransformerMixin, BaseEstimator):
    """A `FormulaTransformer` gives the design matrix of a formula's right side.

    Its levels, knots and means are learned in `fit`. Every row is kept: a term with a missing input is NaN.
    The fitted `spec_` is an `mlrlang.DesignSpec`.
    """

    def __init__(
        self,
        formula: str = "~ .",
        functions: Mapping[str, Callable[..., Any]] | None = None,
        sparse: bool = False,
    ) -> None:
        self.formula = formula
        self.functions = functions
        self.sparse = sparse

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the coding. The dot leaves out the formula's response, which X need not hold."""
        columns = _columns(self, X, reset=True)
        with _as_value_error():
            tree = parse_formula_tree(self.formula)
            self.responses_ = [name.name for name in column_names(tree.response)] if tree.response else []
            named = {name.name for name in column_names(tree.right)}
            inputs = {name: columns[name] for name in columns if name in named or name not in self.responses_}
            right = unparse(replace(tree, response=None))
            self.spec_ = design_matrix(right, inputs, self.functions, sparse=True).spec
        return self

    def transform(self, X: Any) -> Any:
        """Give an array, or a `csr_array` if `sparse`. `set_output` turns the first into a frame."""
        check_is_fitted(self)
        with _as_value_error():
            matrix = self.spec_.transform(_columns(self, X, reset=False), self.sparse)
        return matrix if self.sparse else matrix.to_numpy(copy=True)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Give the names of the design's columns."""
        check_is_fitted(self)
        return np.array(self.spec_.columns, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class _FormulaModel(BaseEstimator):
    """A `_FormulaModel` holds what the regressor and the classifier share."""

    formula: str
    select: str | None
    select_options: Mapping[str, Any] | None

    def _fit(self, X: Any, y: Any, sample_weight: Any, options: Mapping[str, Any]) -> None:
        """Set `model_`. Without `y`, the response is taken from X."""
        columns, tree = _columns(self, X, reset=True), parse_formula_tree(self.formula)
        check_consistent_length(next(iter(columns.values())), y, sample_weight)
        *_, unnamed, weights = unique_names([*columns, "y", "weight"])
        response, right = tree.response or Name(_column_of(y, columns) or unnamed), tree.right
        if y is None and tree.response is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        columns.update(self._target(response, y, columns))
        inputs = {name.name for name in column_names(right)}
        self.responses_ = [name.name for name in column_names(response) if name.name not in inputs]
        if sample_weight is not None:
            columns[weights] = column_or_1d(sample_weight, dtype=float)
            if not columns[weights].any():
                raise ValueError("every sample weight is zero")
            right = Chain((right, Name(weights)), ("-",)) if has_dot(right) else right
            options = {**options, "weights": Name(weights)}
        with _as_value_error():
            self.model_ = fit(replace(tree, response=response, right=right), columns, **options)
            if self.select:  # Whoever calls this does the cross-validation.
                self.model_ = self.model_.select(self.select, **{"folds": 0, **(self.select_options or {})})

    def _target(self, response: Node, y: Any, columns: Mapping[str, Any]) -> dict[str, Any]:
        """Return the column that holds `y`, under the name by which the formula reads it."""
        raise NotImplementedError

    def _predicted(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        columns = _columns(self, X, reset=False)
        inputs = {name: column for name, column in columns.items() if name not in self.responses_}
        with _as_value_error():
            predictions = self.model_.predict(inputs or columns, unseen="average")
        return predictions["fit"].to_numpy(copy=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class FormulaRegressor(RegressorMixin, _FormulaModel):
    """A `FormulaRegressor` fits a formula to the columns of X, which for an array are x0, x1 and so on.

    The formula's response, if it has one, is what `y` is called, and may wrap it: `log(price) ~ .` predicts
    prices. `select` is a method of search, and `select_options` its options. `method` is as for `fit`, and
    `fit_options` holds any other options of that, such as `{"tau": 0.9}`. The fitted `model_` is an
    `mlrlang.Model`.
    """

    def __init__(
        self,
        formula: str = "~ .",
        select: str | None = None,
        select_options: Mapping[str, Any] | None = None,
        method: str = "ols",
        fit_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula = formula
        self.select = select
        self.select_options = select_options
        self.method = method
        self.fit_options = fit_options

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the formula. Without `y`, the response is taken from X."""
        self._fit(X, y, sample_weight, {**(self.fit_options or {}), "method": self.method})
        response = self.model_._model.formula.response_node
        if y is not None and not isinstance(response, Name) and not response_transform(self.model_._model):
            raise _not_undone(response)
        return self

    def _target(self, response: Node, y: Any, columns: Mapping[str, Any]) -> dict[str, Any]:
        if y is None:
            return {}
        transform = transform_of(response)
        if not isinstance(inner := transform.inner if transform else response, Name):
            raise _not_undone(response)
        return {inner.name: column_or_1d(y, dtype=float, warn=True)}

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row.

        A new level gets the average over the fitted ones. A missing input gives NaN, with a warning.
        """
        return self._predicted(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.method == "poisson"
        return tags


def _not_undone(response: Any) -> ValueError:
    return ValueError(
        f"predictions of {unparse(response)} could not be compared with y: only a logarithm or a power of "
        "positive values is undone. Wrap the regressor in a TransformedTargetRegressor instead"
    )


class FormulaClassifier(ClassifierMixin, _FormulaModel):
    """A `FormulaClassifier` fits a logistic regression of two classes, with no penalty.

    The arguments are as for `FormulaRegressor`. The fitted `model_` is of the probability of `classes_[1]`.
    """

    def __init__(
        self,
        formula: str = "~ .",
        select: str | None = None,
        select_options: Mapping[str, Any] | None = None,
        fit_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula = formula
        self.select = select
        self.select_options = select_options
        self.fit_options = fit_options

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the formula.

        Without `y`, the classes are taken from X. Missing inputs are refused, since `predict` must refuse
        them.
        """
        self._fit(X, y, sample_weight, {**(self.fit_options or {}), "method": "logistic"})
        if missing := self.model_._model.trained("fit").design.missing:
            raise ValueError(f"X holds NaN in {listed(map(unparse, missing))}: impute it first")
        return self

    def _target(self, response: Node, y: Any, columns: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(response, Name) or (y is None and response.name not in columns):
            raise ValueError(f"the response must be y or a column of X, and {unparse(response)} is neither")
        y = column_or_1d(columns[response.name] if y is None else y, warn=True)
        check_classification_targets(y)
        if (kind := type_of_target(y, input_name="y")) != "binary":
            raise ValueError(f"Only binary classification is supported. The type of the target is {kind}.")
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("a classifier needs two classes, and y holds only one class")
        return {response.name: codes.astype(float)}

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give each row's probability of each of `classes_`. A missing input gives NaN, with a warning."""
        second = self._predicted(X)
        return np.column_stack([1 - second, second])

    def predict(self, X: Any) -> np.ndarray:
        """Give the likelier class. No class can stand for a row with a missing input, so that is an error."""
        second = self._predicted(X)
        if missing := int(np.isnan(second).sum()):
            raise ValueError(f"no class for {counted(missing, 'row')} with NaN inputs: impute them first")
        return self.classes_[(second > 0.5).astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = False
        return tags

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mlrlang.sklearn import FormulaRegressor

from support.fitting import R
from support.oracle import close

FRAME = pd.DataFrame(R["small"])
X, Y = FRAME[["x", "z", "f", "w"]], FRAME["y"]


@pytest.mark.filterwarnings("ignore::mlrlang.MlrWarning")
@parametrize_with_checks([FormulaRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_grid_search_finds_the_true_formula():
    formulas = ["y ~ w", "y ~ x + z + f", "y ~ x"]
    assert GridSearchCV(FormulaRegressor(), {"formula": formulas}).fit(X, Y).best_params_ == {
        "formula": formulas[1]
    }


def test_selection_in_a_pipeline():
    pipeline = make_pipeline(
        StandardScaler().set_output(transform="pandas"), FormulaRegressor(select="backward")
    )
    assert pipeline.fit(X.drop(columns="f"), Y)[-1].model_.terms == ["x", "z"]


def test_a_wrapped_response_and_weights():
    regressor = FormulaRegressor("log(price) ~ .").fit(X[["x"]], Y, sample_weight=X["w"])
    close(regressor.predict(X), np.exp(np.polyval(np.polyfit(X["x"], np.log(Y), 1, w=X["w"] ** 0.5), X["x"])))


def test_the_dot_leaves_out_the_column_that_y_came_from():
    assert FormulaRegressor().fit(FRAME[["x", "y"]], Y).model_.terms == ["x"]


def test_a_response_that_cannot_be_undone_is_refused():
    with pytest.raises(ValueError, match="could not be compared with y"):
        FormulaRegressor("I(1 / y) ~ x").fit(X, Y)

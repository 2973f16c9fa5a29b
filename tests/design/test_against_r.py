import re

import numpy as np
import pytest

from mlrlang.model.observations import observations
from mlrlang.model.prediction.predict import predict
from mlrlang.model.prediction.prediction_pass import PredictionRequest

from support.fitting import R, fitted, table
from support.oracle import close
from support.sessions import session_on

SMALL = {
    name: np.array(values, None if isinstance(values[0], str | bool) else float)
    for name, values in R["small"].items()
}


def bare(names):
    return [re.sub(r"[\[\] ]", "", name) for name in names]


def check_fit(model, case):
    assert bare(model.spec.names) == bare(case["names"])
    assert model.n == case["n"]
    close(model.coefficients["estimate"], case["estimate"], 1e-7)
    close(model.coefficients["se"], case["se"], 1e-7)
    for name in ("sigma", "r2", "adj_r2", "f", "aic", "bic"):
        close(model.values[name], case[name])


def by_formula(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["formula"])


@by_formula(R["random"])
def test_random_formulas_give_the_same_columns_aliasing_and_estimates(case):
    model = fitted(case["formula"], table("small"))
    check_fit(model, case)
    columns = np.hstack(list(model.training.design.scan(lambda matrix, _: matrix.spread()[:-1])))
    close(columns @ np.sin(np.arange(1, model.n + 1)), case["probe"])


@by_formula([case for case in R["random"] if len(case["names"]) >= 12][::3])
def test_a_large_table_of_the_same_rows_many_times_over_agrees_too(case):
    """So many rows are read in several blocks, and their cross-products are trusted further."""
    copies = 1 + 25_000_000 // (case["n"] * len(case["names"]) ** 2)
    model = fitted(case["formula"], {name: np.tile(values, copies) for name, values in SMALL.items()})
    narrower = np.sqrt((copies * case["n"] - model.rank) / (case["n"] - model.rank))
    close(model.coefficients["estimate"], case["estimate"], 1e-7)
    close(model.coefficients["se"] * narrower, case["se"], 1e-7)
    close(model.values["r2"], case["r2"])


@by_formula(
    [case for case in R["random"] if re.search(r"\bh\b", case["formula"]) and len(case["names"]) < 20][::4]
)
def test_a_factor_of_many_levels_is_aliased_and_estimated_as_plain_columns_would_be(case):
    random = np.random.default_rng(0)
    rows = {name: np.tile(values, 8) for name, values in SMALL.items()}
    rows["h"] = np.char.add("h", random.integers(34, size=len(rows["y"])).astype(str))
    model = fitted(case["formula"], rows)
    *columns, y = np.hstack(list(model.training.design.scan(lambda matrix, _: matrix.spread())))
    basis, kept = np.empty((0, len(y))), []
    for column in columns:
        rest = column - basis @ column @ basis
        rest -= basis @ rest @ basis
        kept.append(np.linalg.norm(rest) > 1e-9 * np.linalg.norm(column))
        if kept[-1]:
            basis = np.vstack([basis, rest / np.linalg.norm(rest)])
    inverse = np.linalg.inv(basis @ np.transpose(columns)[:, kept])
    sigma = np.linalg.norm(y - basis @ y @ basis) / np.sqrt(len(y) - len(basis))
    assert np.isfinite(model.coefficients["estimate"]).tolist() == kept
    close(model.coefficients["estimate"][kept], inverse @ (basis @ y), 1e-7)
    close(model.coefficients["se"][kept], sigma * np.linalg.norm(inverse, axis=1), 1e-7)


@by_formula(R["cuts"])
def test_intervals(case):
    check_fit(fitted(case["formula"], table("small")), case)


@by_formula(R["learned"])
def test_what_was_learned_is_replayed_on_new_rows(case):
    model = fitted(case["formula"], table("small"))
    close(model.coefficients["estimate"], case["estimate"], 1e-8)
    predictions = (
        predict(model, table("fresh").rows, PredictionRequest(level=0.9)).tables["predictions"].columns
    )
    for name in ("fit", "lower", "mean_upper"):
        close(predictions[name], case[name], 1e-8)


@by_formula(R["robust"])
def test_weights_and_influence(case):
    model = fitted(case["formula"], table(case["table"]), weights="w" if case["weighted"] else None)
    check_fit(model, case)
    found = observations(model, "test")
    for name in ("leverage", "cooks", "studentized"):
        close(getattr(found, name)[:8], case[name], 1e-7)


@by_formula(R["robust"])
@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3", "cluster"])
def test_robust_errors(case, kind):
    rows = session_on(R[case["table"]], blocks=True).table
    errors = {"cluster": case["cluster"]} if kind == "cluster" else {"se": kind}
    model = fitted(case["formula"], rows, weights="w" if case["weighted"] else None, **errors)
    want, kept = case["robust"][kind], model.solution.kept
    # sandwich squares the condition number, and with a year in an interaction keeps few digits.
    tolerance = 1e-4 if "year" in case["formula"] else 1e-8
    close(model.coefficients["se"][kept], want["se"], tolerance)
    close(model.covariance.of(kept[None] * 1.0)[0, 0], want["of_sum"], tolerance)
    rows = next(model.training.design.scan(lambda matrix, _: matrix.without_response().take(slice(4))))
    if "year" not in case["formula"]:
        close(np.sqrt(model.covariance.of_rows(rows)), want["of_mean"], tolerance)
    if want["f"] is not None:
        close(model.f, want["f"], tolerance)

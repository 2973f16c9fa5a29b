"""Cross-validation and the bootstrap, against running the script itself on each fold or sample."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from mlrlang.commands.interpreter import run
from mlrlang.commands.session import Session

from support.searching import FORMULAS, some_rows, synthetic
from support.sessions import last, rows_of, session_on


def by_hand(data, script, folds, seed=0):
    y = data["y"]
    predicted = np.full(len(y), np.nan)
    for training, held in KFold(folds, shuffle=True, random_state=seed).split(y):
        session = session_on(some_rows(data, training))
        last(script, session)
        session.tables = {"held": session_on(some_rows(data, held)).table}
        predicted[held] = last("predict held unseen=average", session).tables["predictions"].columns["fit"]
    known = np.isfinite(predicted)
    errors = (y - predicted)[known]
    return {
        "n": known.sum(),
        "unscored": (~known).sum(),
        "rmse": np.sqrt(np.mean(errors**2)),
        "mae": np.abs(errors).mean(),
        "r2": 1 - np.mean(errors**2) / y[known].var(),
    }


def assert_figures(result, expected):
    assert {name: result.values[name] for name in expected} == pytest.approx(expected, rel=1e-8)


SEARCHES = ["backward sl=0.1", "forward by=aic", "stepwise sl=0.2", "best"]
LEARNED = [
    "ns(a, 3) + b + f",
    "cut(a, 3) + b",
    "I(b > median(b)) + a",
    "0 + poly(a, 2) + b",
    "scale(a):b + c",
]


@pytest.mark.parametrize(("seed", "formula"), list(enumerate([*FORMULAS, *LEARNED, "a + b + rare"])))
def test_cross_validation_runs_the_whole_search_in_each_fold(seed, formula):
    data = synthetic(seed)
    fit, select = (
        f"fit y ~ {formula}" + " weights=w" * (seed % 3 == 1),
        f"select {SEARCHES[seed % 4]} adjust=no",
    )
    session = session_on(data)
    assert_figures(last(f"{fit}; validate folds=4 seed={seed}", session), by_hand(data, fit, 4, seed))

    expected = by_hand(data, f"{fit}; {select} folds=0", 4, seed)
    chosen = last(f"select forward size=1 adjust=no; {select} folds=4 seed={seed}", session)
    assert_figures(chosen, {"cv_r2": expected["r2"], "cv_rmse": expected["rmse"]})
    assert_figures(last(f"validate folds=4 seed={seed}", session), expected)


@pytest.mark.parametrize(
    "script",
    [
        "fit y ~ a + b + c + f; outliers remove",
        "fit y ~ a + b + c + f; outliers remove; select backward",
        "fit y ~ a + b + c + f; select backward; outliers remove",
        "fit y ~ a + b + c + f; select backward; update . ~ . + w",
    ],
)
def test_every_choice_is_made_again_and_outliers_are_scored(script):
    data = synthetic(7)
    result = last(f"{script}; validate folds=3", session_on(data))
    assert_figures(result, by_hand(data, script, 3))
    assert result.values["n"] == 70


@pytest.mark.parametrize(
    "script",
    [
        "fit y ~ a + total + b + rare weights=w",
        "fit y ~ a + b; select backward",
        "fit y ~ ns(a, 3) + poly(b, 2) + rare weights=w",
        "fit y ~ cut(a, 3) + I(b > median(b)) + offset(c)",
        "fit y ~ I(a > mean(a)) + b",
    ],
)
def test_leaving_out_each_row(script):
    data = synthetic(1, 25)
    assert_figures(last(f"{script}; validate folds=all", session_on(data)), by_hand(data, script, 25))


def test_folds_are_dealt_over_the_fitted_rows_alone():
    data = synthetic(2)
    data["c"][::7] = np.nan
    used = np.isfinite(data["c"]) & (data["w"] > 0.8)
    expected = by_hand({name: data[name][used] for name in data}, "fit y ~ a + b + c; select backward", 10)
    assert_figures(
        last("fit y ~ a + b + c where w > 0.8; select backward; validate", session_on(data)), expected
    )


def test_one_huge_value_does_not_spoil_the_other_folds():
    data = synthetic(3)
    data["y"] += 3 * data["b"]
    data["c"][5] = 1e13
    script = "fit y ~ a + b + c; select forward size=2"
    assert_figures(last(f"{script}; validate", session_on(data)), by_hand(data, script, 10))


def test_after_a_split_the_test_rows_are_scored_on_the_models_scale():
    data = synthetic(4)
    session = session_on(data)
    expected = last("split test=0.3; fit log(w) ~ a + f; predict test scale=model", session).values
    result = last("validate", session)
    assert result.values["method"] == "test"
    assert_figures(result, {name: expected[name] for name in ("n", "rmse", "mae", "r2")})
    assert last("validate folds=5", session).values["n"] == 49


def test_a_fold_too_small_to_search_is_unscored_with_a_note():
    result = last(
        "fit y ~ a + b + c; select backward; validate", session_on(some_rows(synthetic(0), slice(5)))
    )
    assert (result.values["n"], result.values["unscored"]) == (0, 5)
    assert [note.code for note in result.notes] == ["fold-failed"]


@pytest.mark.parametrize("search", ["backward", "stepwise by=aic", "best"])
@pytest.mark.parametrize("last_term", ["rare", "a:f", "huge"])
def test_shares_are_those_of_searching_each_bootstrap_sample(search, last_term):
    data, script = (
        synthetic(6),
        f"fit y ~ a + b + c + f + {last_term} weights=w; select {search} folds=0 adjust=no",
    )
    data["huge"] = np.where(np.arange(70) == 5, 1e17, data["y"] + 4 * data["w"])
    generator = np.random.RandomState(3)
    picks = [
        last(script, session_on(some_rows(data, generator.randint(70, size=70)))).values["terms"]
        for _ in range(15)
    ]
    for row in rows_of(last(f"{script}; stability samples=15 seed=3", session_on(data)), "terms"):
        assert row["share"] == np.mean([row["term"] in terms for terms in picks])


@pytest.mark.parametrize("method", ["backward", "forward", "stepwise"])
@pytest.mark.parametrize("seed", range(4))
def test_the_range_of_sl_is_where_the_model_stays_the_same(method, seed):
    session = session_on(synthetic(seed))

    def terms(level):
        return last(f"select {method} sl={level!r} folds=0 adjust=no", session).values["terms"]

    last("fit y ~ a + b + c + w + f + g", session)
    chosen, found = terms(0.1), last("stability samples=1", session).values
    low, high = found["sl_low"], found["sl_high"]
    assert low < 0.1 < high
    assert terms(low * 1.000001 or 1e-200) == terms(high * 0.999999) == chosen
    assert low == 0 or terms(low * 0.999999) != chosen
    assert high == 1 or terms(high * 1.000001) != chosen


def test_a_table_read_in_blocks_gives_the_same_figures(tmp_path):
    path = tmp_path / "rows.parquet"
    pd.DataFrame(synthetic(1, 40_000)).to_parquet(path, row_group_size=9_000)
    script = """split test=0.1 validation=0.1; fit y ~ a * f + b + total + w + rare where c > -2
        select backward folds=3; validate; validate folds=3; select forward by=validation folds=0 adjust=no
        fit y ~ ns(a, 2) + b weights=w; select best folds=2; fit y ~ a + f; validate folds=all
        fit y ~ a * f + b + w; select backward sl=0.5 folds=0; stability samples=10"""
    session = Session()
    in_blocks = run(session, f'load "{path}" memory="1MB"; {script}')
    assert not session.table.table.in_memory
    for got, expected in zip(in_blocks, run(Session(), f'load "{path}"; {script}'), strict=True):
        for name in {"cv_r2", "r2", "rmse", "unscored", "same"} & set(expected.values):
            assert got.values[name] == pytest.approx(expected.values[name], rel=1e-10, nan_ok=True)


def test_a_far_off_row_is_scored_when_rows_share_their_knots():
    data, script = synthetic(1, 25), "fit y ~ ns(a, 3) + b"
    data["b"][np.argsort(data["a"])[2]] = 1e9
    expected = by_hand(data, script, 25)
    assert expected["unscored"] == 0
    assert_figures(last(f"{script}; validate folds=all", session_on(data)), expected)


@pytest.mark.parametrize("far", [1e4, 1e9])
def test_a_far_off_row_is_scored_and_so_is_the_only_row_of_a_level(far):
    data, script = synthetic(1, 25), "fit y ~ a + b + rare"
    data["b"][3], data["rare"] = far, np.array(["p", "q"] * 12 + ["alone"], object)
    expected = by_hand(data, script, 25)
    assert expected["unscored"] == 0
    assert_figures(last(f"{script}; validate folds=all", session_on(data)), expected)


def test_a_row_that_alone_gives_a_column_its_spread_is_unscored():
    session = session_on({"y": [1, 2, 3.5, 4], "x": [0, 0, 0, 1]})
    assert last("fit y ~ scale(x); validate folds=all", session).values["unscored"] == 1


@pytest.mark.parametrize(
    ("search", "n"), [("forward", 90), ("stepwise by=bic keep=x3", 400), ("stepwise sl=0.01 max=4", 90)]
)
def test_samples_of_a_wide_design_choose_as_their_own_rows_do(search, n):
    rng = np.random.default_rng(n)
    data = {f"x{at}": rng.normal(at, size=n) for at in range(23)} | {"f": rng.choice(list("pq"), n)}
    data |= {"x5": 2 * data["x0"], "g": rng.choice(list("stu"), n), "w": rng.uniform(0.5, 2, n)}
    data["y"] = data["x0"] * data["x1"] + 0.5 * data["x2"] + 0.5 * (data["g"] == "s") + rng.normal(size=n)
    script = f"fit y ~ (. - w)^2 weights=w; select {search} folds=0 adjust=no"
    generator = np.random.RandomState(0)
    picks = [last(script, some_rows(data, generator.randint(n, size=n))).values["terms"] for _ in range(2)]
    for row in rows_of(last(f"{script}; stability samples=2", data), "terms"):
        assert row["share"] == np.mean([row["term"] in terms for terms in picks])


def test_samples_of_a_wide_design_are_searched_when_all_lack_a_level_of_a_kept_factor():
    rng = np.random.default_rng(0)
    data = {f"x{at}": rng.normal(size=200) for at in range(300)}
    data |= {
        "g": np.array([*"abcdefghijklmno", *["usual"] * 185]),
        "y": 9 * data["x0"] + rng.normal(size=200),
    }
    found = last("fit y ~ .; select forward keep=g max=2 folds=0 adjust=no; stability samples=4", data)
    assert found.values["same"] == 1


@pytest.mark.parametrize("by", ["aic", "p"])
def test_groups_are_drawn_whole_and_only_once_for_a_wald_test(by):
    data = synthetic(3) | {"who": np.arange(70) // 5}
    script, generator, picks = (
        f"fit y ~ a + b + c + w cluster=who; select backward by={by} folds=0",
        np.random.RandomState(0),
        [],
    )
    for _ in range(8):
        drawn = generator.randint(14, size=14)
        rows = (5 * (np.unique(drawn) if by == "p" else drawn)[:, None] + np.arange(5)).ravel()
        picks.append(last(script, some_rows(data, rows)).values["terms"])
    for row in rows_of(last(f"{script}; stability samples=8", data), "terms"):
        assert row["share"] == np.mean([row["term"] in terms for terms in picks])

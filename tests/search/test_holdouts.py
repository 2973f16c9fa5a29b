"""Holding out groups and times, against scikit-learn's splitters and least squares written out."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, GroupShuffleSplit, KFold, TimeSeriesSplit

from mlrlang.api.tables import use_data
from mlrlang.commands.session import Session
from mlrlang.data.frames import from_frame
from mlrlang.data.table import MemoryTable
from mlrlang.design.folded import FoldedDesign
from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset
from mlrlang.expressions.holdout import assign_folds, choose_holdout
from mlrlang.stats.search.folds import FoldCrossProducts

from support.sessions import codes, last, session_on


def panel(seed=0):
    """Synthetic: 13 groups at up to 23 times, in shuffled rows."""
    generator = np.random.RandomState(seed)
    rows = pd.DataFrame([(g, t) for g in range(13) for t in range(23)], columns=["g", "t"])
    rows = rows.sample(frac=0.85, random_state=seed).reset_index(drop=True)
    rows["x"], rows["z"] = generator.normal(size=(2, len(rows)))
    rows["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows["t"], "D")
    rows["f"] = generator.choice(list("abc"), len(rows))
    rows["y"] = (
        rows["x"] + generator.normal(size=13)[rows["g"]] + rows["t"] / 9 + generator.normal(size=len(rows))
    )
    return rows


def by_rows(rows, folds=10):
    return list(KFold(folds, shuffle=True, random_state=0).split(rows))


def by_groups(rows, folds=10):
    return list(GroupKFold(folds, shuffle=True, random_state=0).split(rows, groups=rows["g"]))


def by_time(rows, folds=10):
    times = np.unique(rows["t"])
    splits = TimeSeriesSplit(folds, test_size=max(1, len(times) // (2 * folds))).split(times)
    return [tuple(np.flatnonzero(rows["t"].isin(times[part])) for part in pair) for pair in splits]


def least_squares(training, held, columns=("x",)):
    design = [
        np.column_stack([np.ones(len(rows)), *(rows[name] for name in columns)]) for rows in (training, held)
    ]
    return design[1] @ np.linalg.lstsq(design[0], training["y"], rcond=None)[0]


def scores(rows, splits, predict=least_squares):
    actual = np.concatenate([rows["y"].iloc[held] for _, held in splits])
    errors = actual - np.concatenate(
        [predict(rows.iloc[training], rows.iloc[held]) for training, held in splits]
    )
    return {
        "n": len(errors),
        "rmse": np.sqrt(np.mean(errors**2)),
        "bias": errors.mean(),
        "r2": 1 - np.mean(errors**2) / actual.var(),
    }


def assert_values(result, expected):
    assert {name: result.values[name] for name in expected} == pytest.approx(expected, rel=1e-8)


def by_script(script):
    """Predicts as a user would: by running a script on the training rows alone."""

    def predict(training, held):
        session = session_on(training)
        session.tables = {"held": session_on(held).table}
        return last(f"{script}; predict held unseen=average", session).tables["predictions"].columns["fit"]

    return predict


@pytest.mark.parametrize("blocks", [False, True])
@pytest.mark.parametrize(
    ("script", "holdout", "splitter"),
    [
        ("fit y ~ x", "rows", by_rows),
        ("fit y ~ x cluster=g + t", "groups", by_groups),
        ("index group=g; fit y ~ x", "groups", by_groups),
        ("index group=g time=t; fit y ~ x", "time", by_time),
    ],
)
def test_folds_are_those_of_scikit_learn(script, holdout, splitter, blocks):
    rows = panel()
    for folds in (4, 10):
        result = last(f"{script}; validate folds={folds}", rows, blocks)
        assert result.values["holdout"] == holdout
        assert_values(result, scores(rows, splitter(rows, folds)))


@pytest.mark.parametrize(
    ("script", "holdout"),
    [
        ("fit y ~ x + day", "time"),
        ("let since = as.numeric(day) - 18262; fit y ~ x + since", "time"),
        ("fit y ~ x + factor(weekday(day)) + month(day)", "rows"),
        ("index time=t; index none; fit y ~ x", "rows"),
    ],
)
def test_a_model_that_reads_a_date_for_more_than_its_season_is_validated_in_time(script, holdout):
    assert last(f"{script}; validate", panel()).values["holdout"] == holdout


@pytest.mark.parametrize(("order", "time"), [([], None), (["day"], "day"), (["g", "day"], None)])
@pytest.mark.parametrize("ascending", [True, False])
def test_rows_in_the_order_of_a_date_are_indexed_by_it(order, time, ascending):
    session = Session()
    use_data(session, panel().sort_values(order, ascending=ascending))
    assert last("index", session).values["time"] == time


def test_a_split_holds_out_whole_groups_the_last_times_or_a_condition():
    rows = panel()

    def held(script, role="test"):
        cells = last(f"{script}; fit y ~ x; predict {role}", rows).tables["predictions"].columns
        return (cells["row"] - 1).tolist()

    _, test = next(GroupShuffleSplit(test_size=0.3, random_state=4).split(rows, groups=rows["g"]))
    assert held("index group=g; split test=0.3 seed=4") == test.tolist()
    script = "index group=g time=t; split test=0.2 validation=0.1"
    assert held(script) == rows.index[rows["t"] >= 18].tolist()
    assert held(script, "validation") == rows.index[rows["t"].between(15, 17)].tolist()
    assert held('split where f == "a"') == rows.index[rows["f"] == "a"].tolist()
    assert last("index time=t; split where t > 19", rows).values["holdout"] == "time"
    assert last("index time=t; split where t == 9", rows).values["holdout"] == "rows"


@pytest.mark.parametrize(
    "script",
    [
        "fit y ~ x + z + f se=classical; select backward sl=0.3",
        "let typical = mean(y, by=f); fit y ~ x + typical",
        "fit y ~ x + I(mean(y, by=g) + z)",
        "fit y ~ x + ns(z, 2) + factor(g) se=classical; outliers remove",
        "fit y ~ x * factor(g) + f",
    ],
)
@pytest.mark.parametrize(("index", "splitter"), [("index group=g", by_groups), ("index time=t", by_time)])
def test_whatever_read_the_response_is_done_again_in_each_fold(script, index, splitter):
    rows = panel(1)
    expected = scores(rows, splitter(rows, 3), by_script(script))
    assert_values(last(f"{index}; {script}; validate folds=3", rows), expected)


def test_a_fill_that_learned_from_the_response_learns_again():
    rows, script = panel(2), "fill z with=mean(y, by=f); fit y ~ x + z"
    rows.loc[::3, "z"] = np.nan
    assert_values(
        last(f"{script}; validate folds=3", rows), scores(rows, by_rows(rows, 3), by_script(script))
    )


@pytest.mark.parametrize("choice", ["select backward sl=0.6", "outliers remove", "update . ~ . - z"])
@pytest.mark.parametrize("after", ["", "update . ~ .;"])
def test_a_later_split_makes_the_model_again_without_the_test_rows(choice, after):
    rows, script = panel(3), f"let m = mean(y, by=g); fit y ~ x + z + f + m; {choice}"
    expected = last(f"split test=0.3; {script}; validate", rows).values
    for command in ("validate", "predict test"):
        result = last(f"{script}; split test=0.3; {after} {command}", rows)
        assert_values(result, {name: expected[name] for name in ("n", "rmse", "coverage")})


@pytest.mark.parametrize(
    "formula", ["x + factor(g)", "x * factor(g)", "0 + C(g, sum) + x:f", "factor(g) * f + x"]
)
def test_a_new_level_gets_the_mean_of_the_predictions_weighted_by_rows(formula):
    rows = panel(4)
    session, shares = session_on(rows), rows["g"].value_counts(normalize=True)
    levels = ", ".join(map(str, shares.index))
    each = (
        last(f'fit y ~ {formula}; predict x=2, f="b", g=c({levels})', session).tables["predictions"].columns
    )
    new = last('predict x=2, f="b", g=99 unseen=average', session).tables["predictions"].columns
    assert new["fit"][0] == pytest.approx(shares @ each["fit"])
    assert new["status"].tolist() == ["unseen-level"]
    assert new["upper"] - new["lower"] > (each["upper"] - each["lower"]).min()


def test_a_combination_without_an_estimate_is_named_or_takes_aliased_terms_as_zero():
    session = session_on({"a": list("ppqqpp"), "b": list("uuuuvv"), "y": [1, 3, 5, 7, 10, 12.0]})
    with pytest.raises(MlrError, match='no such combination as a = "q" with b = "v"'):
        last("fit y ~ a * b; predict a=q, b=v", session)
    cells = last("predict a=q, b=v unseen=average", session).tables["predictions"].columns
    assert cells["fit"][0] == pytest.approx(2 + 4 + 9)


@pytest.mark.parametrize(("index", "splitter"), [("index group=g", by_groups), ("index time=t", by_time)])
def test_rows_that_a_where_leaves_out_are_scored_too(index, splitter):
    rows = panel(5)
    expected = scores(
        rows, splitter(rows), lambda training, held: least_squares(training.query("y < 3"), held)
    )
    result = last(f"{index}; fit y ~ x where y < 3; validate", rows)
    assert_values(result, {f"{name}_all": expected[name] for name in ("n", "rmse", "r2")})
    assert result.values["rmse"] < result.values["rmse_all"] and "outside-where" in codes(result)
    chosen = last(f"{index}; fit y ~ x where y < 3; select forward keep=x", rows)
    assert_values(chosen, {"cv_rmse_all": expected["rmse"]})


def test_predict_test_lists_the_rows_that_a_where_leaves_out():
    result = last("split; fit y ~ x where y < 3; predict test", panel())
    cells = result.tables["predictions"].columns
    assert ((cells["status"] == "outside-where") == (cells["actual"] >= 3)).all()
    assert result.values["rmse_all"] == pytest.approx(np.sqrt(np.mean(cells["error"] ** 2)))
    assert result.values["n"] == (cells["actual"] < 3).sum()


def test_the_naive_guess_is_the_training_mean_or_the_last_value_of_the_group():
    rows = panel(6)

    def last_of_group(training, held):
        return held["g"].map(training.sort_values("t").groupby("g")["y"].last())

    def mean(training, held):
        return np.full(len(held), training["y"].mean())

    later = [tuple(np.flatnonzero(mask) for mask in (rows["t"] < 18, rows["t"] >= 18))]
    for script, splits, guess in [
        ("fit y ~ x; validate", by_rows(rows), mean),
        ("fit y ~ x; validate folds=all", by_rows(rows, len(rows)), mean),
        ("index group=g; fit y ~ x; validate", by_groups(rows), mean),
        ("index group=g time=t; fit y ~ x; validate folds=3", by_time(rows, 3), last_of_group),
        ("index group=g time=t; split; fit y ~ x; validate", later, last_of_group),
    ]:
        assert_values(last(script, rows), {"naive_rmse": scores(rows, splits, guess)["rmse"]})


def test_a_model_that_reads_its_own_past_is_set_beside_the_value_before_each_row():
    y = np.random.RandomState(0).normal(size=40).cumsum()
    result = last("index time=row(); split test=0.25; fit y ~ lag(y); validate", {"y": y})
    assert result.values["naive_rmse"] == pytest.approx(np.sqrt(np.mean(np.diff(y)[-10:] ** 2)))


def test_a_logistic_model_is_refitted_and_scored_as_probabilities():
    rows, script = panel(7), "fit y ~ x + f method=logistic"
    rows["y"] = (rows["y"] > 1).astype(float)
    splits = by_rows(rows, 3)
    actual = np.concatenate([rows["y"].iloc[held] for _, held in splits])
    fit = np.concatenate(
        [by_script(script)(rows.iloc[training], rows.iloc[held]) for training, held in splits]
    )
    expected = {
        "log_loss": log_loss(actual, fit),
        "brier": brier_score_loss(actual, fit),
        "auc": roc_auc_score(actual, fit),
        "accuracy": np.mean((fit > 0.5) == actual),
    }
    assert_values(last(f"{script}; validate folds=3", rows), expected)


def test_rows_split_off_by_default_do_not_judge_a_clustered_fit():
    result = last("split; fit y ~ x cluster=g; validate", panel())
    assert (result.values["method"], result.values["holdout"]) == ("cross-validation", "groups")
    assert last("split holdout=rows; fit y ~ x cluster=g; validate", panel()).values["method"] == "test"
    assert "shared-holdout" in codes(last("split; fit y ~ x cluster=g; predict test", panel()))
    assert last("fit y ~ x cluster=g; split", panel()).values["holdout"] == "groups"


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("fit y ~ x; validate holdout=groups", "needs groups"),
        ("index time=f", "must be dates or numbers"),
        ("index group=g + f", "one key"),
        ("index time=I(0 * t); fit y ~ x; validate", "at least two distinct times"),
        ("split where t > -1", "leaves none to fit on"),
        ("split where t > 9 test=0.2", "both where and test="),
    ],
)
def test_mistakes_are_named(script, words):
    with pytest.raises(MlrError, match=words):
        last(script, panel())


@pytest.mark.parametrize(
    "script",
    [
        "fit y ~ x + factor(k)",
        "fit y ~ 0 + factor(k) + f + offset(z) weights=exp(x)",
        "fit y ~ x + factor(k) + factor(t)",
        "fit y ~ x:factor(k) + f",
        "fit y ~ factor(k) + z + f + x; select forward sl=0.9",
    ],
)
@pytest.mark.parametrize(("n", "levels", "folds"), [(70, 60, 3), (22, 11, 22)])
def test_rare_levels_are_averaged_as_fresh_fits_average_them(script, n, levels, folds):
    rows = panel(8)[:n].assign(k=np.random.RandomState(0).randint(levels, size=n))
    expected = scores(rows, by_rows(rows, folds), by_script(script.replace("0.9", "0.9 folds=0")))
    assert_values(last(f"{script}; validate folds={folds}", rows), expected)


@pytest.mark.parametrize("folds", [4, 30])
def test_after_a_log_the_error_is_also_given_in_the_units_of_the_response(folds):
    rows = panel(9)[:30].assign(y=lambda rows: np.exp(rows["y"] / 3))
    rmse = scores(rows, by_rows(rows, folds), by_script("fit log(y) ~ x"))["rmse"]
    assert (
        f"units of y, RMSE is {rmse:.4g} " in last(f"fit log(y) ~ x; validate folds={folds}", rows).closing[0]
    )


@pytest.mark.parametrize(("index", "splitter"), [("index group=g", by_groups), ("index time=t", by_time)])
def test_folds_too_wide_to_hold_give_the_same_figures(index, splitter):
    rows, session = panel(), session_on(panel())
    last(f"{index}; fit y ~ x", session)
    design = session.model.training.design
    folded = FoldedDesign(design, assign_folds(design.rows, choose_holdout(design.rows), 10))
    sums = FoldCrossProducts(folded, n=10**9, inner=10**5, outer=0, intercept=True)  # None could hold these.
    for found, (training, _) in zip(sums.training(), splitter(rows), strict=True):
        columns = rows.assign(one=1.0).iloc[training][["one", "x", "y"]].to_numpy()
        assert found.moved(np.zeros(3)).cross == pytest.approx(columns.T @ columns)


@pytest.mark.parametrize(
    ("index", "splitter"), [("index none", by_rows), ("index group=g", by_groups), ("index time=t", by_time)]
)
@pytest.mark.parametrize(
    "script", ["fit y ~ x where y < quantile(y, 0.8)", "let top = quantile(y, 0.8); fit y ~ x where y < top"]
)
def test_a_where_that_learned_from_the_response_learns_again_in_each_fold(script, index, splitter):
    rows, errors, inside = panel(), [], []
    for training, held in ((rows.iloc[one], rows.iloc[other]) for one, other in splitter(rows)):
        top = training["y"].quantile(0.8)
        errors += [*(held["y"] - least_squares(training[training["y"] < top], held))]
        inside += [*(held["y"] < top)]
    squares = np.square(errors)
    expected = {"n": sum(inside), "rmse": np.sqrt(squares[inside].mean()), "unscored": 0}
    expected |= {"n_all": len(errors), "rmse_all": np.sqrt(squares.mean())}
    assert_values(last(f"{index}; {script}; validate", rows), expected)


@pytest.mark.parametrize("scoring", ["validate", "select forward", "split; validate", "split; predict test"])
def test_scores_say_so_when_a_filter_has_trimmed_the_response(scoring):
    for trimming, is_noted in [
        ("filter y < quantile(y, 0.95)", True),
        ("let u = scale(y); filter abs(u) < 2", True),
        ("filter abs(scale(x)) < 2", False),
        ("filter y <= max(y)", False),
    ]:
        result = last(f"{trimming}; fit y ~ x + z; {scoring}", panel())
        assert ("filtered-response" in codes(result)) == is_noted


@pytest.mark.parametrize(
    "model",
    [
        "I(y > 1) ~ x + f + factor(g) + offset(z) method=logistic",
        "I(y > 1) ~ x * f + factor(g) method=logistic",
        "I(y > 1 | g == 0) ~ x + f + factor(g) method=logistic",
        "floor(exp(y / 2)) ~ x * f + factor(g) + offset(z / 9) method=poisson",
        "floor(exp(y / 2)) ~ x + f | g method=poisson",
    ],
)
def test_under_a_link_a_new_level_gets_the_mean_probability_or_count(model):
    rows = panel()
    session = session_on(rows)
    last(f"fit {model}", session)

    def predicted(f, g):
        session.tables = {"new": session_on({"x": [0.5] * len(f), "z": [1] * len(f), "f": f, "g": g}).table}
        return last("predict new unseen=average", session)

    f, g = (rows[name].value_counts(normalize=True).sort_index() for name in "fg")
    every = predicted(np.repeat(f.index, len(g)), np.tile(g.index, len(f))).tables["predictions"]
    every, result = every.columns["fit"].reshape(len(f), -1), predicted(["a", "new", "new"], [99, 3, 99])
    expected = [every[0] @ g, f @ every[:, 3], f @ every @ g]
    assert result.tables["predictions"].columns["fit"] == pytest.approx(expected, rel=1e-9)
    assert ("averages the probability" if "logistic" in model else "expected count") in result.notes[
        0
    ].message


def test_figures_that_need_every_prediction_are_said_to_be_left_out_of_a_huge_table_in_blocks():
    class InLongBlocks(MemoryTable):
        in_memory = False

    counter = np.arange(2_000_001.0)
    table = from_frame({"x": counter % 7, "g": counter % 2, "y": 1 + counter % 5})
    session = Session(table=Dataset(InLongBlocks(table.columns, table.fields, table.n_rows)))
    result = last("split where row() < 99; fit log(y) ~ x by=g; validate", session)
    (note,) = (note for note in result.notes if note.code == "needs-memory")
    assert "the errors in the units of y and the scores by group" in note.message and "memory=" in note.hint


def test_the_closing_line_is_of_the_test_rows_that_were_asked_for():
    session = session_on(panel().assign(y=lambda rows: np.exp(rows["y"] / 3)))
    rmse = last("split; fit log(y) ~ x cluster=g; predict test", session).values["rmse"]
    assert f"RMSE is {rmse:.4g} " in last("validate holdout=rows", session).closing[0]


def test_new_rows_in_blocks_are_set_beside_the_same_naive_guess_as_in_memory():
    rows = panel()
    session, later = session_on(rows[rows["t"] < 20]), rows[rows["t"] >= 20]
    session.tables = {"later": session_on(later, blocks=True).table}
    latest = rows[rows["t"] < 20].sort_values("t").groupby("g")["y"].last()
    naive = np.sqrt(np.mean((later["y"] - later["g"].map(latest)) ** 2))
    assert_values(last("index group=g time=t; fit y ~ x; predict later", session), {"naive_rmse": naive})


@pytest.mark.parametrize("scoring", ["validate", "select forward", "split; validate"])
def test_the_verdict_in_time_is_in_the_responses_units_and_leads_with_the_hardest_guess(scoring):
    t = np.arange(200.0)
    y = np.exp(t / 100 + np.sin(t / 9))
    (verdict,) = (
        line
        for line in last(f"index time=t; fit log(y) ~ t; {scoring}", {"t": t, "y": y}).text
        if line.startswith("On later rows")
    )
    held = 40 if "split" in scoring else 100
    before = np.sqrt(np.mean(np.diff(y)[-held:] ** 2))
    assert verdict.startswith("On later rows RMSE of y is ")
    assert f"worse than repeating the value before each row ({before:.4g}), and " in verdict

import numpy as np
import pandas as pd
import pytest

import mlrlang
from mlrlang import MlrError

from support import sessions
from support.fitting import R
from support.oracle import close, public_file
from support.sessions import codes

pytestmark = pytest.mark.filterwarnings("ignore::mlrlang.MlrWarning")


def last(script, data=R["small"]):
    return mlrlang.Interpreter(data).run(script)[-1]


def fits(result):
    return result.tables["predictions"]["fit"].to_numpy()


def by_numpy(columns, y, new):
    return np.r_[1, new] @ np.linalg.lstsq(np.column_stack([np.ones(len(y)), *columns]), y)[0]


def test_steps_are_applied_once_to_raw_values_under_either_name():
    v, z, y = (np.array(R["small"][name], float) for name in "vzy")
    middle = np.nanmedian(v)
    want = by_numpy([np.log(np.nan_to_num(v, nan=middle)), z], y, [np.log(middle), 2])
    steps = "fill v with=median; let v = log(v); rename depth = z; drop x; fit y ~ v + depth"
    for typed in ("v=NA, z=2", "v=NA, depth=2", "V=NA, Z=2, x=99"):
        close(fits(last(f"{steps}; predict {typed}")), [want])


def test_a_named_table_gets_only_the_steps_that_it_lacks():
    interpreter = mlrlang.Interpreter(R["small"])
    fitted = fits(interpreter.run("let z = scale(log(z)) as shaped; fit y ~ z; predict")[-1])
    for name in ("data", "shaped"):
        close(fits(interpreter.run(f"predict {name}")[0]), fitted)
    close(fits(interpreter.run("use data; filter row() <= 3 as few; predict few")[-1]), fitted[:3])


@pytest.mark.parametrize("script", ["split test=0.3; STEPS", "STEPS; split test=0.3"])
def test_test_rows_teach_the_steps_nothing(script):
    steps = "fill v with=mean; let c = cut(z, 3); let s = (x - median(x))^2"
    script = script.replace("STEPS", steps) + "; fit y ~ v + c + s + ns(x, 2)"
    held_out = last(f"{script}; predict test").tables["predictions"]["row"] - 1
    spoiled = pd.DataFrame(R["small"])
    spoiled.loc[held_out, ["v", "z", "x", "y"]] = 1e3
    assert last(script, spoiled).tables["coefficients"].equals(last(script).tables["coefficients"])


def test_split_is_scikit_learns_and_none_undoes_it():
    from sklearn.model_selection import train_test_split

    rows = np.flatnonzero(np.array(R["small"]["x"]) > 3) + 1
    result = last("filter x > 3; split test=0.25 validation=0.1 seed=4; fit y ~ x; predict test")
    assert list(result.tables["predictions"]["row"]) == sorted(
        train_test_split(rows, test_size=0.25, random_state=4)[1]
    )
    assert last("split test=0.5; fit y ~ x; split none; update . ~ .").values["n"] == 90


def test_rows_that_cannot_be_scored_keep_their_place():
    new = {"f": ["a", "c", "zebra", None, "c"], "h": ["p", "q", "p", "p", "p"], "z": [1, 1, 1, 1, 0]}
    model = mlrlang.fit("y ~ f * h + log(z)", R["small"])
    predictions = model.predict(new)
    assert list(predictions["fit"].notna()) == [True, False, False, False, False]
    assert {"omitted", "unseen-level", "not-estimable"} <= {note.code for note in predictions.attrs["notes"]}
    with pytest.raises(MlrError, match="no prediction for rows 4 and 5"):
        model.predict(new, strict=True)


def test_an_aliased_column_allows_only_rows_that_obey_it():
    predictions = mlrlang.fit("y ~ x + z + total", R["small"]).predict(
        {"x": [3, 3], "z": [4, 4], "total": [7, 7.001]}
    )
    assert list(predictions["fit"].notna()) == [True, False]


def test_extrapolation_is_noticed_jointly():
    assert "extrapolation" in codes(last("fit y ~ x + total; predict x=2, total=16"))
    assert "extrapolation" not in codes(last("fit y ~ x + total; predict x=5, total=10"))
    assert "extrapolation" not in codes(last("fit y ~ x + total + f; predict data"))


@pytest.mark.parametrize("options", [{}, {"weights": "w"}])
@pytest.mark.parametrize(("gap", "remote"), [(0, False), (0.15, False), (0.99, False), (1.01, True)])
def test_the_remotest_fitted_row_counts_even_if_it_is_the_last(options, gap, remote):
    # Synthetic: a and b differ by at most 0.1, but for the last row's 1.
    random = np.random.default_rng(0)
    a, apart = random.uniform(-5, 5, 2_000), random.uniform(-0.1, 0.1, 2_000)
    a[-1], apart[-1] = 0, 1
    table = {"y": random.normal(size=2_000), "a": a, "b": a + apart, "w": np.full(2_000, 1e4)}
    notes = mlrlang.fit("y ~ a + b", table, **options).predict(a=0, b=gap).attrs["notes"]
    assert ("extrapolation" in {note.code for note in notes}) == remote


@pytest.mark.parametrize(
    ("response", "undo"),
    [
        ("log(y)", np.exp),
        ("sqrt(y)", np.square),
        ("log10(y + 2)", lambda v: 10**v - 2),
        ("log1p(y)", np.expm1),
    ],
)
def test_predictions_are_in_the_responses_own_units(response, undo):
    own, model = (
        last(f"fit {response} ~ x; predict {scale}").tables["predictions"] for scale in ("", "scale=model")
    )
    close(own["upper"], undo(model["upper"]))
    close(own["error"], R["small"]["y"] - undo(model["fit"]))


def test_a_rows_own_weight_sets_its_interval():
    model = mlrlang.fit("y ~ x", R["small"], weights="w")
    for weight, row in ((4, model.predict(x=5, w=4)), (1, model.predict(x=5))):
        squares = (row["upper"] - row["fit"]) ** 2 - (row["mean_upper"] - row["fit"]) ** 2
        close(squares, [(1.98728986483 * model.sigma) ** 2 / weight])  # R: qt(0.975, 88)


def test_an_input_wins_over_an_option_of_its_name():
    data = {"level": [1, 2, 3, 4], "y": [2, 4, 6, 8.5], "code": ["7", "07", "7", "07"]}
    close(fits(last("fit y ~ level; predict level=2.5", data)), [5.125])
    close(fits(last("fit y ~ code; predict code=7", data)), [4])
    with pytest.raises(MlrError, match="neither a column nor an option"):
        last("fit y ~ level; predict level=1, lvl=2", data)
    with pytest.raises(MlrError, match='"high"'):
        last("fit y ~ level; predict level=high", data)


def test_a_saved_search_scores_the_raw_file(tmp_path):
    ames = public_file("teaching/AmesHousing.tsv")
    script = f"""
        load '{ames}'
        fill `Lot Frontage`, `Garage Area`, `Total Bsmt SF` with=median
        fill `Garage Type` with="none"
        let age = `Yr Sold` - `Year Built`
        fit log(SalePrice) ~ log(`Gr Liv Area`) + `Lot Frontage` + `Garage Area` + `Total Bsmt SF` +
            `Garage Type` + age + Neighborhood + `Overall Qual` + `Mo Sold`
        select stepwise folds=0
        save '{tmp_path}/model.json'
        predict
    """
    trained = mlrlang.Interpreter().run(script)[-1]
    scored = mlrlang.Interpreter().run(f"open '{tmp_path}/model.json'; predict '{ames}' id=PID")[-1]
    assert list(scored.tables["predictions"]["PID"]) == list(
        pd.read_csv(ames, sep="\t", dtype={"PID": str})["PID"]
    )
    assert np.array_equal(fits(scored), fits(trained))
    assert scored.values["n"] == len(pd.read_csv(ames, sep="\t", dtype={"PID": str}))


KINDS = pd.DataFrame(
    {
        "y": [1.0, 3, 2, 6, 4, 9, 7, 8],
        "x": [1.0, 4, 2, 9, 3, 5, 8, 6],
        "code": pd.Categorical(["07", "7", "18-25", "07", "7", "18-25", "07", "7"]),
        "flag": [True, False, False, True, True, False, False, True],
        "day": pd.date_range("2024-01-01", periods=8, freq="3D"),
    }
)


@pytest.mark.parametrize(
    ("column", "typed", "row"),
    [("code", "07", 0), ("code", "18-25", 2), ("day", "2024-01-07", 2), ("flag", "yes", 0), ("flag", "0", 1)],
)
def test_values_typed_without_quotes_are_read_as_the_column_holds_them(column, typed, row):
    fit = f"fit y ~ {column}; predict"
    close(fits(last(f"{fit} {column}={typed}", KINDS)), fits(last(fit, KINDS))[[row]])


def test_a_typed_derived_input_is_not_made_again_from_its_source():
    result = last("let root = sqrt(x); fit y ~ root + x; predict root=1, x=9", KINDS)
    close(fits(result), [by_numpy([KINDS["x"] ** 0.5, KINDS["x"]], KINDS["y"], [1, 9])])


def test_a_typed_derived_truth_is_a_number_in_arithmetic():
    fit = "let big = x > 4; fit y ~ I(big * 2); predict"
    close(fits(last(f"{fit} big=TRUE", KINDS)), fits(last(f"{fit} x=9", KINDS)))


def test_new_rows_may_spell_truths_and_dates_otherwise():
    model, design = mlrlang.fit("y ~ flag + day", KINDS), mlrlang.design_matrix("~ flag + day", KINDS)
    other = KINDS.assign(flag=KINDS["flag"].astype(int), day=KINDS["day"].astype(str))
    want = model.predict()["fit"]
    close(model.predict(other)["fit"], want)
    close(model.predict(flag=KINDS["flag"].to_numpy(), day=KINDS["day"])["fit"], want)
    assert design.spec.transform(other).equals(design.X)


def test_a_coding_chosen_in_let_holds():
    estimates = last("let c = C(code, sum); rename d = c; fit y ~ d", KINDS).tables["coefficients"][
        "estimate"
    ]
    close(estimates[0], KINDS.groupby("code", observed=True)["y"].mean().mean())


def test_validate_says_when_a_choice_saw_the_test_rows():
    choose, split = "fit y ~ x + flag; select backward folds=0", "split test=0.25"
    assert "refitted" in codes(last(f"{choose}; {split}; update . ~ .; validate", KINDS))
    assert "chosen-before-split" not in codes(last(f"{split}; {choose}; update . ~ .; validate", KINDS))


@pytest.mark.parametrize(
    "statement",
    [
        "predict day=2024",
        "predict day=c(1, -2)",
        "predict later=20240215",
        "predict numbers",
        "predict truths",
    ],
)
def test_numbers_are_refused_for_a_column_that_held_dates(statement):
    session = sessions.session_on({"day": np.datetime64("2024-01-01") + np.arange(10), "y": np.arange(10.0)})
    given = {"numbers": [45337.0], "truths": [True], "empty": [np.nan]}
    session.tables = {name: sessions.session_on({"day": values}).table for name, values in given.items()}
    sessions.last("let later = day + 1; fit y ~ later", session)
    with pytest.raises(MlrError, match="held dates when the model was fitted, but here it has numbers"):
        sessions.last(statement, session)
    assert codes(sessions.last("predict empty", session)) == ["omitted"]
    for dated in ("day=2024-01-21", "later=2024-01-22", 'later="2024-01-22"', "day=max(day) + 11"):
        result = sessions.last(f"predict {dated}", session)
        assert result.tables["predictions"].columns["fit"] == pytest.approx([20])


@pytest.mark.parametrize("stored", ["", 'save "m.json"; open "m.json";'])
def test_a_note_names_the_new_rows_whose_inputs_were_filled(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new.csv").write_text("x,z,v,f\n4,4,1,a\n,4,1,a\n4,4,,a\n,4,1,\n")
    script = f'fill x, z, v with=median; fill f with="a"; fit y ~ log(x) + z + f; {stored} predict "new.csv"'
    result = last(f"{script} strict=yes")
    assert [note.message.partition(".")[0] for note in result.notes] == [
        "fill made up x and f in rows 2 and 4"
    ]
    assert set(result.tables["predictions"]["status"]) == {"ok"}


@pytest.mark.parametrize("method", ["ols", "robust"])
def test_an_interval_says_when_it_takes_a_row_to_have_weight_one(method):
    x = np.arange(30.0)
    model = mlrlang.fit("y ~ x", {"x": x, "y": x + np.sin(x), "w": 1 + x}, weights="w", method=method)
    assert "unit-weight" in [note.code for note in model.predict(x=3).attrs["notes"]]


def test_a_separated_level_does_not_make_a_new_levels_count_infinite():
    # Level c has a count at x = 1 and none at x = 0, so its slope is infinite.
    counts = {"f": list("aaaabbbbcc"), "x": [0, 1] * 5, "y": [1, 2, 1, 2, 2, 6, 2, 6, 0, 3]}
    model = mlrlang.fit("y ~ x * f", counts, method="poisson")
    found = model.predict({"f": ["new"] * 3, "x": [0, 1, 2]}, unseen="average")["fit"]
    assert list(found) == pytest.approx([0.4 * (1 + 2), 0.4 * (2 + 6) + 0.2 * 3, 0.4 * (4 + 18)])

"""What `fill` and the dot may make up or bring in, and what is added to a prediction."""

import numpy as np
import pandas as pd
import pytest

from mlrlang.errors import MlrError

from support.sessions import codes, last, session_on


def table():
    """Synthetic, with gaps in y and x."""
    generator = np.random.RandomState(0)
    rows = pd.DataFrame(
        {"x": generator.normal(size=40), "z": generator.normal(size=40), "g": list("ab") * 20}
    )
    rows["y"] = np.exp(rows["x"] + generator.normal(size=40) / 2)
    rows.loc[:4, "y"], rows.loc[3:9, "x"] = np.nan, np.nan
    return rows


def predictions(script, rows):
    return last(script, rows).tables["predictions"].columns


@pytest.mark.parametrize("fit", ["fit y ~ x", "let w = log(y); fit w ~ x + I(z * 0)", "fit y ~ lag(y)"])
def test_the_dot_fills_nothing_that_a_response_is_made_from(fit):
    found, expected = (last(f"fill {which} with=median; {fit}", table()) for which in (".", "x"))
    assert found.values["n"] == expected.values["n"] <= 35
    assert found.values["r2"] == pytest.approx(expected.values["r2"])


def test_a_fit_counts_the_filled_values_that_it_uses():
    notes = {note.code: note for note in last("fill . with=median; fit y ~ x + z", table()).notes}
    assert "5 filled values, in x" in notes["filled"].message
    assert "overstates precision" in last("fit y ~ x", table()).notes[0].hint


def test_the_dot_fills_a_column_that_was_complete_in_new_rows():
    rows = table()
    gap, typed = (
        predictions(f"fill . with=median; fit y ~ z; predict z={z}", rows) for z in ("NA", rows["z"].median())
    )
    assert gap["fit"] == pytest.approx(typed["fit"])


def test_a_fill_by_groups_falls_back_on_the_overall_figure():
    rows = table()
    rows.loc[3, "g"] = "alone"
    expected = rows["x"].fillna(rows.groupby("g")["x"].transform("median")).fillna(rows["x"].median())
    found = last("fill x with=median by=g; show x rows=40", rows).tables["rows"].columns["x"]
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize(
    ("name", "is_kept"),
    [("id", False), ("index", False), ("Unnamed: 0", False), ("No", False), ("day", True), ("t", True)],
)
def test_the_dot_leaves_out_a_serial_number_unless_it_may_be_a_time(name, is_kept):
    result = last("fit y ~ .", table()[["y", "z"]].assign(**{name: np.arange(40)}))
    assert len(result.values["terms"]) == 1 + is_kept
    assert ("serial-number" if is_kept else "identifier") in codes(result)


@pytest.mark.parametrize(
    ("response", "forward", "back"),
    [
        ("log(y)", np.log, np.exp),
        ("log10(y + 1)", lambda y: np.log10(y + 1), lambda z: 10**z - 1),
        ("sqrt(y)", np.sqrt, np.square),
        ("I(y^(1/3))", np.cbrt, lambda z: z**3),
    ],
)
def test_the_mean_is_duans_smearing_estimate_also_after_saving(response, forward, back, tmp_path):
    rows = table().dropna()
    slope, intercept = np.polyfit(rows["x"], forward(rows["y"]), 1)
    expected = back(intercept + slope * 0.5 + forward(rows["y"]) - intercept - slope * rows["x"]).mean()
    session = session_on(rows)
    for script in (f"fit {response} ~ x", f'save "{tmp_path}/m.json"; open "{tmp_path}/m.json"'):
        assert predictions(f"{script}; predict x=0.5", session)["mean"][0] == pytest.approx(expected)


def test_typed_summaries_and_typical_values_are_of_the_fitted_rows_and_are_shown():
    rows = table()[:39]
    fitted = rows.dropna()
    script = "let x = x * 10; fit y ~ x + z + g; predict x=c(mean(x), quantile(x, 0.9)) others=typical"
    cells = predictions(script, rows)
    np.testing.assert_allclose(cells["x"], [fitted["x"].mean(), fitted["x"].quantile(0.9)])
    assert cells["z"].tolist() == [fitted["z"].median()] * 2 and cells["g"].tolist() == ["a", "a"]


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x | g", "y ~ x + g | `shop id`"])
def test_a_saved_model_holds_its_factors_and_fixed_effects_typical(formula, tmp_path):
    rows = table().assign(g=list("abbc") * 10, **{"shop id": np.arange(40) % 5 + 7})
    asked = "predict x=1 others=typical"
    fitted = predictions(f'fit {formula}; save "{tmp_path}/m.json"; {asked}', rows)
    opened = predictions(f'open "{tmp_path}/m.json"; {asked}', rows)
    assert opened.keys() == fitted.keys() and opened["fit"] == pytest.approx(fitted["fit"])
    assert opened["g"].tolist() == fitted["g"].tolist()
    if "| g" not in formula:
        assert opened["g"].tolist() == ["b"]


@pytest.mark.parametrize(
    ("asked", "cause"), [("z=0 others=typical", "no typical value of x"), ("x=mean(x), z=0", "no summaries")]
)
def test_a_saved_model_says_which_figures_it_lacks_and_what_to_type(asked, cause, tmp_path):
    rows = table().assign(x=np.arange(40), y=np.cos(np.arange(40)))
    with pytest.raises(MlrError, match=cause) as raised:
        last(f'fit y ~ x + z; save "{tmp_path}/m.json"; open "{tmp_path}/m.json"; predict {asked}', rows)
    assert raised.value.hint.startswith("type x=VALUE (it ran from 0 to 39)")


@pytest.mark.parametrize("blocks", [False, True])
def test_each_row_has_the_status_of_its_note(blocks):
    x = np.arange(40.0)
    session = session_on({"x": x, "z": x + np.sin(x), "g": list("ab") * 20, "y": np.cos(x)})
    new = {"x": [9, np.nan, 9, 99, 2], "z": [9, 9, 9, 99, 38], "g": ["a", "a", "new", "a", "a"]}
    session.tables = {"new": session_on(new, blocks).table}
    grid = last("fit y ~ x + z + g; predict new", session).tables["predictions"]
    statuses = np.concatenate([cells["status"] for cells in grid.blocks()])
    assert statuses.tolist() == ["ok", "omitted", "unseen-level", "extrapolation", "extrapolation"]


@pytest.mark.parametrize(
    "fit", ["let m = mean(y, by=g); fit y ~ x + m", "fit y ~ x + I(mean(log(y), by=g) - sd(z))"]
)
def test_new_rows_need_no_column_that_was_only_summarised(fit):
    bare, full = (predictions(f"{fit}; predict x=1, g=b{more}", table()) for more in ("", ", y=5, z=0"))
    assert bare["fit"] == pytest.approx(full["fit"]) and "actual" not in bare

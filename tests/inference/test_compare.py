"""The table for a paper, and the tests between models of each method."""

import re

import numpy as np
import pytest

from mlrlang.errors import MlrError
from mlrlang.render import render

from support.oracle import close, oracle
from support.sessions import codes, last, rows_of

R = oracle("compare")
DATA = {name: np.array(cells, float) for name, cells in R["data"].items()}


def printed(result):
    """The cells of each labelled row of the estimates, and the words under them."""
    text = render(result, width=400).split("\n\n")[1]
    rows = [re.split(r"\s{2,}", line) for line in text.split("\n")]
    return {row[0]: row[1:] for row in rows}, rows[-1][0]


@pytest.mark.parametrize(
    ("name", "fit"),
    [
        ("logistic", "won ~ {} method=logistic"),
        ("poisson", "count ~ {} method=poisson"),
        ("fixed", "y ~ {} | firm cluster=firm"),
    ],
)
def test_each_method_gets_its_own_test(name, fit):
    result = last(f"fit {fit.format('x')} as a; fit {fit.format('x + z + w')} as b; compare", DATA)
    row = rows_of(result, "models")[1]
    close([row[field] for field in R[name]], list(R[name].values()), 1e-5)
    assert np.isnan(row["f"]) == (name != "fixed")


@pytest.mark.parametrize(
    "other",
    ["method=robust", "method=quantile", "| firm", "| w ~ gappy", "method=lasso lambda=0.1", "by=won"],
)
def test_no_test_is_made_across_estimators(other):
    row = rows_of(last(f"fit y ~ x as a; fit y ~ x + z {other} as b; compare", DATA), "models")[1]
    assert row["p"] is None and row["r2_change"] is None


@pytest.mark.parametrize("blocks", [False, True])
def test_common_rows(blocks):
    result = last("fit y ~ x as a; fit y ~ x + gappy as b; compare rows=common", DATA, blocks)
    row = rows_of(result, "models")[1]
    close([row["f"], row["r2_change"]], list(R["common"].values()))
    close(rows_of(result, "estimates")[1]["estimate"], R["common_slope"])
    assert codes(result) == ["common-rows"]


def test_models_without_a_shared_row_are_refused():
    with pytest.raises(MlrError, match="no row in common"):
        last("fit y ~ x where z > 0 as a; fit y ~ x where z <= 0 as b; compare rows=common", DATA)


def test_the_table_says_how_each_model_was_fitted():
    script = "fit y ~ x cluster=firm as a; fit y ~ x + factor(firm) where z > -1 cluster=firm as b;"
    rows, words = printed(
        last(f"{script} fit y ~ x + z + w | firm cluster=firm as c; compare hide=firm", DATA)
    )
    assert rows["firm effects"] == ["no", "yes", "yes"]
    assert rows["Sample"] == ["all", "z > -1", "all"] and rows["Clusters"] == ["12"] * 3
    assert rows["Within R²"] == [f"{R['within_r2']:.3f}"]
    assert "Errors" not in rows and words.count("clustered by firm") == 1
    assert len({len(cell.rstrip("*").partition(".")[2]) for cell in rows["x"] + rows["z"]}) == 1


def test_each_group_of_a_fit_by_groups_gets_a_column():
    script = "fit y ~ x by=won as g; fit y ~ x where won == 1 as w; compare"
    result = last(script, DATA)
    slopes = {row["model"]: row for row in rows_of(result, "estimates") if row["name"] == "x"}
    assert list(slopes) == ["g: 0", "g: 1", "w"]
    close(*([slopes[name][field] for field in ("estimate", "se", "p")] for name in ("g: 1", "w")))
    rows = printed(result)[0]
    assert rows["Sample"] == ["won = 0", "won = 1", "won == 1"] and rows["Rows"][1] == rows["Rows"][2]


def test_a_sample_is_named_by_its_columns_labels():
    script = 'label won = "Victory"; fit y ~ x as a; fit y ~ x where won == 1 as b; compare'
    assert printed(last(script, DATA))[0]["Sample"] == ["all", "Victory == 1"]


def test_models_in_different_units_each_keep_their_digits():
    rows = printed(last("fit y ~ x as a; fit I(1e6 * y) ~ x as b; fit I(y / 1e4) ~ x as c; compare", DATA))[0]
    a, b, c = (float(cell.rstrip("*").replace(",", "")) for cell in rows["x"])
    assert b / 1e6 == pytest.approx(a, rel=0.01) and c * 1e4 == pytest.approx(a, rel=0.01)
    assert "." not in rows["x"][1]


def test_keep_stars_and_digits():
    result = last(
        "fit y ~ x + z + w as a; fit y ~ z + w as b; compare keep=w + z stars=c(0.9, 1e-9) digits=2", DATA
    )
    rows, words = printed(result)
    assert [name for name in rows if name in ("(Intercept)", "x", "z", "w")] == ["w", "z"]
    assert all(re.fullmatch(r"-?\d\.\d\d\*", cell) for cell in rows["z"])
    assert rows["Other terms"] == ["yes", "no"]
    assert words.endswith("Other terms: x. * p < 0.9, ** p < 1e-09")
    assert "*" not in render(last("fit y ~ x as a; compare stars=no", DATA))


def test_stars_go_by_the_wild_bootstrap():
    """With four clusters it has 16 patterns of signs, so it can give no p below 1/8."""
    result = last("let g = firm %% 4; fit y ~ x cluster=g as a; compare", DATA)
    rows, words = printed(result)
    assert rows_of(result, "estimates")[1]["p"] < 0.05
    assert "*" not in rows["x"][0] and "wild cluster bootstrap" in words

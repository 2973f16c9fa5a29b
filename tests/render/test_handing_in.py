"""What is handed in, from a report's first page to a paper's table, tells nothing that flatters."""

import re
import sqlite3
from contextlib import closing
from html import unescape
from pathlib import Path

import numpy as np
import pytest

import mlrlang

from support.sessions import by_name, codes, last, rows_of

RANDOM = np.random.default_rng(0)
DAYS = np.arange(120.0)
X = RANDOM.normal(size=120)
SERIES = {"day": DAYS, "x": X, "y": 0.3 * DAYS + X + RANDOM.normal(size=120).cumsum(), "shop": DAYS % 12}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def words(path="page.html"):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", Path(path).read_text(encoding="utf-8"))).split())


def first_page(script, columns=SERIES):
    last(f'{script}; report "page.html" steps=no plots=no', columns)
    return words()


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("options", ["holdout=groups", "holdout=rows folds=3 seed=7", "folds=2"])
def test_it_holds_out_what_the_user_did(options):
    script = f"index group=shop time=day; fit y ~ x + day; validate {options}"
    page = first_page(script)
    assert f"typical error is {last(script, SERIES).values['rmse']:.2f}" in page
    assert ("rows picked at random" in page) == ("rows" in options)


def test_a_stale_naive_guess_is_not_the_only_one():
    script = "index time=day; split test=0.25; fit y ~ x + day"
    yesterday = rmse(np.diff(SERIES["y"])[-30:])
    assert f"the value before each row ({yesterday:.3f}), and" in last(f"{script}; validate", SERIES).text[0]
    page = first_page(script)
    assert f"each row, errs by {yesterday:.2f}" in page and "given the actual x." in page


def test_noise_is_set_beside_its_average_as_well_as_its_last_value():
    noise = {**SERIES, "y": np.random.default_rng(1).normal(size=120)}
    average = rmse(noise["y"][90:] - noise["y"][:90].mean())
    result = last("index time=day; split test=0.25; fit y ~ lag(y); validate", noise)
    assert result.values["naive_rmse"] > 1.2 * result.values["rmse"]
    assert f"the earlier average ({average:.4g}), and" in result.text[0]


def test_a_forecast_says_if_the_fit_lacks_the_latest_rows():
    script = "index time=day; split; fit y ~ x"
    assert "stale-fit" in codes(last(f"{script}; predict next=2 x=0", SERIES))
    assert "stale-fit" not in codes(last(f"{script}; split none; update . ~ .; predict next=2 x=0", SERIES))


def test_a_test_from_before_the_refit_is_quoted():
    tested = "index time=day; split test=0.25; fit y ~ x + day; validate"
    line = np.linalg.lstsq(np.column_stack([np.ones(90), X[:90], DAYS[:90]]), SERIES["y"][:90], rcond=None)[0]
    error = rmse(SERIES["y"][90:] - line[0] - line[1] * X[90:] - line[2] * DAYS[90:])
    page = first_page(f"{tested}; split none; update . ~ .")
    assert f"without the test rows, and tried on them. On later rows RMSE is {error:.4g}:" in page
    assert "Before that" not in first_page(f"{tested}; split none; update . ~ . - x")
    assert "Before that" not in first_page(f"{tested}; split none; update . ~ . method=robust")
    assert "Before that" not in first_page(tested)


def test_an_earlier_test_of_a_quantile_is_not_told_by_squared_errors():
    tested = "index time=day; split test=0.25; fit y ~ 1 method=quantile tau=0.75; validate"
    share = np.mean(SERIES["y"][90:] <= np.sort(SERIES["y"][:90])[67])
    page = first_page(f"{tested}; split none; update . ~ .")
    assert f"tried on them. Its predictions lay above {share:.0%} of them." in page


def test_a_quantile_is_tried_by_the_share_that_validate_gives():
    script = "index time=day; split test=0.25; fit y ~ x + day method=quantile tau=0.9; validate"
    share = last(script, SERIES).values["share_below"]
    assert f"They lay above {share:.0%} of them." in first_page(script)


def test_a_group_that_cannot_be_predicted_is_named():
    region = np.repeat(["east", "north", "west"], 40)
    noise = np.random.default_rng(4).normal(size=120)
    columns = {"region": region, "x": X, "y": np.where(region == "west", 0, 5 * X) + noise}
    assert "For west, it predicts next to nothing" in first_page("fit y ~ x by=region", columns)
    assert "The overall score hides" not in first_page("fit y ~ x by=region where region != 'west'", columns)
    with pytest.raises(mlrlang.MlrError, match="from the table scores, for west"):
        last("fit y ~ x by=region; validate; assert min(r2) > 0.5", columns)


def test_a_parameter_counts_in_a_title_and_a_note():
    script = (
        'param month = "<May>"; fit y ~ x; note "$5 in $month."; report "page.html" title="Sales, $month"'
    )
    last(f"{script} plots=no", SERIES)
    assert "Sales, <May>" in words() and "$5 in <May>." in words()


def test_a_latex_table_takes_a_label():
    export = 'fit y ~ x; export coefficients "t.tex"'
    last(f'{export} title="Sales" label="tab:sales_1"', SERIES)
    assert r"\caption{Sales}\label{tab:sales_1}" in Path("t.tex").read_text()
    for options, said in [
        ('label="a"', "needs a .tex file and title="),
        ('title="S" label="a}b"', "only plain"),
    ]:
        with pytest.raises(mlrlang.MlrError, match=said):
            last(f"{export} {options}", SERIES)


def test_an_empty_table_is_not_taken_for_a_wrong_key():
    with closing(sqlite3.connect("shop.db")) as database:
        database.execute("CREATE TABLE sales(day, sold)")
    with pytest.raises(mlrlang.MlrError, match="this table has no rows"):
        last('let z = x as days; load "shop.db"; join days on=day', SERIES)


def test_python_adds_a_note():
    mlrlang.fit("y ~ x", SERIES).note('A "plain" <b>word</b>.').label({"x": "Heat"}).report("page.html")
    assert 'A "plain" <b>word</b>. What was modelled' in words()


def test_a_stored_square_is_not_to_be_dropped():
    columns = {**SERIES, "square": DAYS**2}
    (note,) = last("fit y ~ day + square; explain", columns).notes
    assert note.hint == "update . ~ . - square + I(day^2)"
    assert (
        note.hint
        in by_name(last("fit y ~ day + square; diagnose", columns), "checks")["collinearity"]["advice"]
    )
    columns["square"] = columns["square"][::-1].copy()
    assert not last("fit y ~ day + square; explain", columns).notes


def test_a_typical_unit_has_the_median_effect():
    shop = DAYS % 5
    columns = {
        "x": X,
        "shop": shop,
        "y": X + np.array([3, 1, 50, 2, 4])[shop.astype(int)] + 0.01 * np.sin(DAYS),
    }
    (row,) = rows_of(last("fit y ~ x | shop; predict x=0 others=typical", columns), "predictions")
    assert row["fit"] == pytest.approx(3, abs=0.01)


def test_common_rows_keep_the_allowance_for_a_search():
    columns = {**SERIES, "gappy": np.where(DAYS < 20, np.nan, np.cos(DAYS)), "junk": np.sin(DAYS)}
    search = "fit y ~ x + day + junk + shop{}; select backward sl=0.5 as a"
    alone = by_name(last(search.format(" where day >= 20"), columns), "coefficients")
    table = last(f"{search.format('')}; fit y ~ gappy as b; compare a, b rows=common", columns)
    found = {row["name"]: row["p_search"] for row in rows_of(table, "estimates") if row["model"] == "a"}
    assert found == pytest.approx({name: row["p_search"] for name, row in alone.items()}, nan_ok=True)


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("leveneTest(y ~ shop)", "diagnose"),
        ("unheard(y ~ shop)", "help lists them"),
        ("anova a, b", "compare a, b"),
        ("esttab a b using t.tex", 'compare a, b; export estimates "t.tex"'),
        ("fit y ~ x * factor(shop); means x | shop", "means x by=shop"),
    ],
)
def test_a_hint_keeps_the_meaning(typed, hint):
    with pytest.raises(mlrlang.MlrError) as raised:
        last(typed, SERIES)
    assert hint in raised.value.hint

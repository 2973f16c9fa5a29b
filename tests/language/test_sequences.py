"""Random scripts answer alike in memory, in blocks, from a file and from a pickle, with no internal error."""

import pytest

from mlrlang.commands.check import check
from mlrlang.commands.scripts import Script
from mlrlang.errors import Source

from support.oracle import close
from support.sequences import answer, difference, faults, started, write_tables


@pytest.fixture(autouse=True)
def _in_the_panels_folder(tmp_path, monkeypatch):
    write_tables(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("seed", range(12))
def test_a_random_script_gives_the_same_answers_by_every_route(seed):
    assert not list(faults(seed, ["disk" if seed == 0 else "blocks"]))


@pytest.mark.parametrize(
    "script",
    [
        "index time=t; fit y ~ x; diagnose",
        "fit log(y) ~ x by=region; validate folds=3",
        "index group=firm time=t; split; fit sqrt(y) ~ x by=region; validate",
        "fit y ~ x + kind method=quantile; predict",
    ],
)
def test_what_needs_a_figure_for_each_row_is_the_same_in_blocks(script):
    whole, in_blocks = (answer(started(route), script) for route in ("memory", "blocks"))
    assert "error" not in whole
    assert difference(whole, in_blocks) is None


def test_a_lasso_is_tuned_alike_in_blocks_where_a_fold_aliases_a_rare_levels_columns():
    script = "let x = round(x); fit won ~ x + kind + log(w) + poly(x, 2):kind method=lasso folds=3"
    assert difference(*(answer(started(route), script) for route in ("memory", "blocks"))) is None


@pytest.mark.parametrize(
    ("script", "route"),
    [
        ("fit won ~ region method=logistic; validate folds=2 holdout=time", "blocks"),
        ('fit shade ~ firm method=logistic; predict "later.csv"', "disk"),
    ],
)
def test_rounding_error_does_not_part_equal_probabilities(script, route):
    whole, in_blocks = (answer(started(each), script)["values"] for each in ("memory", route))
    assert (whole["auc"], whole["accuracy"]) == (in_blocks["auc"], in_blocks["accuracy"])


def test_a_robust_fit_with_a_spline_and_a_rare_level_finds_the_same_minimum_from_disk():
    formula = "I(1 / y) ~ kind + kind:flag + bs(x, 4) + ifelse(flag, x, 0) - 1"
    script = f"fill . with=mean; fit {formula} method=robust"
    assert difference(*(answer(started(route), script) for route in ("memory", "disk"))) is None


def test_separation_beside_fixed_effects_leaves_no_held_out_count_unscored():
    script = "split test=0.2 validation=0.2; fit visits ~ x + kind * region | firm method=poisson"
    fitted, scored = (
        answer(started("memory"), script + more)["values"] for more in ("", "; validate folds=2")
    )
    assert scored["n"] == fitted["n"]


def test_the_naive_guess_in_time_is_scored_on_the_rows_that_the_model_is():
    found = answer(started("memory"), "fit y ~ cut(z, 3) + gappy; validate folds=2 holdout=time")
    assert found["values"]["unscored"]
    assert f"the last known value ({found['values']['naive_rmse']:.4g})" in found["text"][0]


def test_a_forecast_along_row_numbers_smears_by_the_fitted_residuals():
    forecast, fitted = (
        answer(started("memory"), f"fit log(y) ~ row(); predict {what}")["tables"]["predictions"][0]
        for what in ("next=1", "")
    )
    close(forecast["mean"] / forecast["fit"], fitted["mean"] / fitted["fit"])


@pytest.mark.parametrize("formula", ["x + kind | firm", "x + kind + region - 1"])
def test_a_search_with_instruments_takes_a_factor_for_exogenous(formula):
    found = answer(started("memory"), f"fit y ~ {formula} | d ~ z; select backward sl=0.999 folds=0")
    assert "kind" in found["values"]["terms"]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("fit y ~ x by=region; explain", "explain needs one fit"),
        ("fit y ~ x by=region; plot effects", "plot effects needs one fit"),
        ("fit y ~ x | kind; explain kind", "it is a fixed effect"),
        ('fit y ~ x; export predictions "p.csv"', "it comes from predict"),
        ('index group=firm; fit y ~ x where firm == "f1"', "index none"),
    ],
)
def test_an_error_speaks_of_what_was_typed(script, words):
    assert words in answer(started("memory"), script)["message"]


@pytest.mark.parametrize(
    "script",
    [
        "fit y ~ x + z method=ridge folds=2; select lasso folds=0; test x; update . ~ . se=HC1",
        "fit y ~ x cluster=firm; split holdout=groups; predict test",
        'fit y ~ 1 | firm; export coefficients "t.tex"; export coefficients "t.html"',
    ],
)
def test_what_runs_also_passes_the_check(script):
    assert "error" not in answer(started("memory"), script)
    assert check([Script(Source(f'load "panel.csv"; {script}'))]) == []

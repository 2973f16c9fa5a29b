"""What follows a fit with fixed effects, instruments or by=, on synthetic panels. Expected values are R's."""

import re

import numpy as np
import pytest

from mlrlang.commands.interpreter import run
from mlrlang.errors import MlrError
from mlrlang.render import render

from support.oracle import close, oracle
from support.panels import panel
from support.sessions import by_name, codes, last, rows_of, session_on

R = oracle("panels")["after"]
ONE_WAY = "fit y ~ x + d + g | a weights=w"
TWO_WAY = "fit y ~ x * g + d | a + t"
NEW = 'predict a=c(0, 3), x=c(101, 102), d=c(20, 21), g=c("p", "r"), w=1'
BOTH_WAYS = pytest.mark.parametrize("blocks", [False, True])


def column(result, table, field):
    return result.tables[table].columns[field]


def reopened(tmp_path):
    return f'save "{tmp_path}/m.json"; open "{tmp_path}/m.json"'


def test_predictions_are_those_of_lm_with_dummies(tmp_path):
    for script in (f"{ONE_WAY}; {NEW}", f"{ONE_WAY}; {reopened(tmp_path)}; {NEW}"):
        result = last(script, panel(1))
        close(
            np.transpose([column(result, "predictions", f) for f in ("fit", "lower", "upper")]),
            R["predictions"],
        )


@BOTH_WAYS
@pytest.mark.parametrize("kind", [1, 2])
def test_anova_is_that_of_lm_with_dummies(kind, blocks):
    rows = by_name(last(f"{TWO_WAY}; anova type={kind}", panel(1), blocks), "anova")
    for field, want in R[f"anova_{kind}"].items():
        close([rows[term][field] for term in ("x", "g", "d", "x:g")], want, 1e-7)


def test_influence_is_that_of_lm_with_dummies(tmp_path):
    last(f'{ONE_WAY}; export observations "{tmp_path}/o.csv"', panel(1))
    rows = last(f'load "{tmp_path}/o.csv"; show rows=8', panel(1))
    for field, want in R["influence"].items():
        close(column(rows, "rows", field), want, 1e-7)


def test_the_effects_can_be_exported():
    rows = rows_of(last(TWO_WAY, panel(1)), "absorbed")
    close([row["estimate"] for row in rows if row["term"] == "t"], R["year_effects"], 1e-7)


@pytest.mark.parametrize("effects", ["a + t", "t"])
def test_the_wild_bootstrap_is_that_of_the_fit_with_dummies(effects):
    dummies = " + ".join(f"factor({key})" for key in effects.split(" + "))
    fits = (f"z2 + z3 | {effects}", f"z2 + z3 + {dummies}")
    absorbed, written = (
        by_name(last(f"fit y ~ {terms} cluster=a", panel(5)), "coefficients") for terms in fits
    )
    assert 0.01 < written["z3"]["p_wild"] == absorbed["z3"]["p_wild"]


def test_levels_that_no_rows_link_get_no_prediction():
    data = {"a": [1, 1, 2, 2, 3, 3, 4, 4] * 2, "b": [1, 2, 1, 2, 3, 4, 3, 4] * 2, "x": np.arange(16) ** 2 % 7}
    data["y"] = data["x"] + np.sin(np.arange(16))
    assert codes(last("fit y ~ x | a + b; predict x=1, a=1, b=2", data)) == []
    with pytest.raises(MlrError, match="a = 1 with b = 3"):
        last("fit y ~ x | a + b; predict x=1, a=1, b=3", data)


def test_an_unseen_level_gets_the_average_effect_and_a_wider_interval():
    data = {"a": [1, 1, 1, 2, 2], "y": [-0.1, 0, 0.1, 9.9, 10.1]}
    result = last("fit y ~ 1 | a; predict a=c(1, 7) unseen=average", data)
    close(column(result, "predictions", "fit"), [0, 4])
    known, unknown = column(result, "predictions", "upper") - column(result, "predictions", "fit")
    assert known < 1 and unknown > 10


def test_a_term_that_only_differs_from_another_by_effects_is_aliased():
    script = "let twin = 1e6 + x + sin(a) + cos(b) + t; fit y ~ x + twin + d | a + b + t"
    got, want = (
        by_name(last(each, panel(3)), "coefficients") for each in (script, "fit y ~ x + d | a + b + t")
    )
    assert np.isnan(got["twin"]["estimate"])
    close([got[name]["se"] for name in "xd"], [want[name]["se"] for name in "xd"], 1e-6)


def serial_panel(rho):
    random = np.random.default_rng(2)
    errors = random.normal(size=(400, 5))
    for t in range(1, 5):
        errors[:, t] += rho * errors[:, t - 1]
    unit, time, x, order = *np.divmod(np.arange(2000), 5), random.normal(size=2000), random.permutation(2000)
    return {"id": unit[order], "t": time[order], "x": x[order], "y": (x + unit % 7 + errors.ravel())[order]}


@pytest.mark.parametrize(("rho", "is_sound"), [(0, True), (0.8, False)])
def test_diagnose_follows_the_index_and_allows_for_the_effects(rho, is_sound):
    result = last("index group=id time=t; fit y ~ x | id se=classical; diagnose", serial_panel(rho))
    check = by_name(result, "checks")["independence"]
    assert (check["verdict"] == "ok") == is_sound
    assert check["p"] > 0.05 if is_sound else check["next"] == "update . ~ . cluster=id"


def test_weak_instruments_are_told_and_their_set_is_unbounded():
    result = last("fit y ~ x | d ~ z3", panel(2))
    assert {"weak-instruments", "unbounded-set"} <= set(codes(result))
    assert (result.values["ar_lower"], result.values["ar_upper"]) == (-np.inf, np.inf)


def test_a_search_keeps_the_endogenous_terms():
    chosen = last("fit y ~ x + w | a | e ~ z3; select backward sl=1e-30", panel(2))
    assert chosen.values["formula"] == "y ~ 1 | a | e ~ z3"
    assert "fold-failed" not in codes(chosen)


def test_the_hint_for_a_large_factor_gives_the_same_slope():
    session = session_on(serial_panel(0))
    written = last("fit y ~ x + factor(id)", session)
    (hint,) = (note.hint for note in written.notes if note.code == "large-factor")
    absorbed = last(hint, session)
    assert absorbed.values["formula"] == "y ~ x | id"
    close(by_name(absorbed, "coefficients")["x"]["se"], by_name(written, "coefficients")["x"]["se"])


@BOTH_WAYS
@pytest.mark.parametrize("errors", ["se=classical", "se=HC1", "se=HC3", "cluster=t"])
def test_each_group_has_the_errors_of_its_own_fit(errors, blocks):
    result = last(f"fit y ~ x + d by=g weights=w {errors}", panel(1), blocks)
    close(column(result, "groups", "se"), R["by_group"][errors.partition("=")[2]], 1e-8)
    if errors == "se=classical":
        close(result.values["chow_f"], R["chow_f"])


@pytest.mark.parametrize("errors", ["", "se=HC2", "se=HAC"])
def test_rows_go_to_their_groups_fit(errors, tmp_path):
    fit, new = f"fit y ~ x + I(r == 1) + g {errors}", 'predict x=101, r=2, g="q", t=3'
    got = last(f"{fit} by=t; {reopened(tmp_path)}; {new}", panel(6))
    want = last(f"{fit} where t == 3; {new}", panel(6))
    for field in ("fit", "lower", "mean_upper"):
        close(column(got, "predictions", field), column(want, "predictions", field))


@BOTH_WAYS
@pytest.mark.parametrize("index", ["none", "group=id time=t"])
@pytest.mark.parametrize("errors", ["se=HAC", "se=HAC lags=2", "se=HC0 cluster=t"])
def test_a_group_has_the_errors_of_a_fit_to_it_alone(errors, index, blocks):
    session = session_on(serial_panel(0), blocks)
    grouped = last(f"index {index}; let odd = id %% 2; fit y ~ x by=odd {errors}", session)
    alone = last(f"fit y ~ x where odd == 1 {errors}", session)
    for field in ("se", "upper", *(["p_wild"] if "cluster" in errors else [])):
        close(column(grouped, "groups", field)[2:], column(alone, "coefficients", field))


def test_groups_with_few_clusters_are_starred_by_the_bootstrap(tmp_path):
    session = session_on(serial_panel(0))
    result = last("let odd = id %% 2; fit y ~ x by=odd cluster=t as m", session)
    assert "few-clusters" in codes(result) and max(column(result, "groups", "p")) < 0.001
    assert min(column(result, "groups", "p_wild")) == 2 / 2**5
    for script in ("summary", "compare m, m", f"{reopened(tmp_path)}; summary"):
        shown = render(last(script, session))
        assert "wild cluster bootstrap" in " ".join(shown.split()) and not re.search(r"\d\*", shown)
    many = last("fit y ~ x by=id cluster=t", serial_panel(0))
    assert "get no p_wild" in next(note.hint for note in many.notes if note.code == "few-clusters")


def test_groups_are_validated_like_the_fit_with_interactions():
    grouped, crossed = (last(f"fit y ~ {terms}; validate", panel(6)) for terms in ("x by=g", "x * g"))
    close(grouped.values["rmse"], crossed.values["rmse"])


def test_the_robust_chow_test_is_walds():
    chow = last("fit y ~ x by=g se=HC0", panel(6)).values["chow_f"]
    close(chow, last("fit y ~ x * g se=HC0; test g, x:g", panel(6)).values["f"], 1e-7)


def test_there_is_no_robust_chow_test_of_many_small_groups():
    result = last("fit y ~ x by=t:g se=HC1", panel(6))
    assert np.isnan(result.values["chow_p"]) and "undefined" in codes(result)


def test_a_group_that_is_too_small_or_lacks_a_level_spoils_no_other():
    data = {"g": list("aaaabbbc"), "x": [1, 2, 3, 4, 5, 5, 5, 1], "y": [2, 4, 6, 9, 1, 2, 3, 7]}
    result = last("fit y ~ x by=g", data)
    close(column(result, "groups", "estimate"), [-0.5, 2.3, 2, None, 7, None])
    assert codes(result) == ["saturated", "aliased"]
    with pytest.raises(MlrError, match='g = "b" with x = 6'):
        last('fit y ~ x by=g; predict x=6, g="b"', data)


@pytest.mark.parametrize(
    ("statement", "code", "said"),
    [
        ("fit y ~ x | firm", "unknown-column", "firm"),
        ("fit y ~ x | w", "absorbed", "every row exactly"),
        ("fit y ~ fixed | a", "absorbed", "absorb every term"),
        ("fit fixed ~ x | a", "absorbed", "all of the response"),
        ("fit y ~ x | d + e ~ z1", "too-few-instruments", "1 usable one for 2"),
        ("fit y ~ x | a | d ~ fixed", "too-few-instruments", "fixed"),
        ("fit y ~ x | a | fixed ~ z1", "absorbed", "nothing is left of fixed"),
        ("fit y ~ x | a se=HC3", "bad-option", "se=HC1"),
        ("fit y ~ x by=a - b", "bad-key", "no key"),
        ("fit y ~ x by=w", "saturated", "coarser key"),
        ("fit y ~ x | a by=g", "wrong-method", "where"),
    ],
)
def test_a_fit_that_cannot_be_made_says_why_and_loses_nothing(statement, code, said):
    session = session_on(panel(1))
    run(session, "fit y ~ x")
    before = session.model
    with pytest.raises(MlrError) as caught:
        run(session, statement)
    assert (caught.value.code, session.model) == (code, before)
    assert said in str(caught.value)


def test_effects_that_do_not_converge_give_no_estimate():
    random = np.random.default_rng(0)
    data = {name: random.integers(1_200, size=4_000) for name in "abxy"}
    data["w"] = 10 ** random.uniform(-20, 20, 4_000)
    with pytest.raises(MlrError, match="did not converge"):
        last("fit y ~ x | a + b weights=w", data)

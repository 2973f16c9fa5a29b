"""What explain says. The tables are made so that the true effects are known exactly."""

import numpy as np
import pytest

from mlrlang.errors import MlrError
from mlrlang.render import render

from support.exploring import TABLE, last
from support.oracle import agree
from support.sessions import by_name, codes, rows_of, session_on

RANDOM = np.random.default_rng(0)
X = np.repeat(np.arange(1.0, 12), 4)
G = np.resize(["old", "old", "new", "new"], 44)
NOISE = np.resize([0.5, -0.5], 44)
"""It cancels within every combination of X and G, so the estimates are the true values."""


def said(formula, y, **more):
    result = last(f"fit {formula}; explain", {"y": y, "x": X, "g": G, **more})
    return " ".join(result.text[1:])


def test_a_sentence_has_the_effect_its_interval_and_the_condition():
    # The margin is qt(0.975, 41) * sqrt(11 / 41 / 440) = 0.0499.
    text = said("y ~ x + g", 2 * X - 3 * (G == "old") + NOISE)
    assert (
        "Where x is 1 higher, the others held fixed, y is on average 2.000 higher "
        "(95% interval: 1.950 to 2.050)." in text
    )
    assert "Where g is old rather than new, the others held fixed, y is on average 3.00 lower" in text


def test_it_speaks_of_association_and_of_the_errors_used():
    (closing,) = last("fit y ~ x se=HC3 level=0.9; explain").closing
    assert "do not show cause" in closing and "HC3" in closing
    assert "90% interval" in last("fit y ~ x level=0.9; explain").text[1]


def test_an_only_input_has_no_others_to_hold_fixed():
    assert "held fixed" not in said("y ~ x", X + NOISE)


def test_an_interval_across_zero_is_not_given_a_direction():
    text = said("y ~ x", 0.01 * X + NOISE)
    assert "lower to" in text and text.endswith("So the direction is unclear.")


def test_logs_become_percentages():
    assert "Where x is 10% higher, y is typically 21.0% higher" in said(
        "log(y) ~ log(x)", X**2 * np.exp(NOISE / 2)
    )
    assert "y is typically 50.0% lower" in said("log2(y) ~ x", 0.5**X * np.exp(NOISE / 2))
    assert "y + 1 is typically 100" in said("log1p(y) ~ x", 2**X * np.exp(NOISE / 2) - 1)


def test_another_transformation_stays_on_its_own_scale():
    assert "sqrt(y) is on average 2.0" in said("sqrt(y) ~ x", (2 * X + NOISE) ** 2)


def test_a_logical_response_is_in_percentage_points():
    assert "the chance of y > 0 is 50 percentage points higher" in said("I(y > 0) ~ g", NOISE + (G == "old"))


def test_an_interaction_is_told_at_stated_values():
    result = last("fit y ~ x * g; explain", {"y": X * np.where(G == "old", 3, -1) + NOISE, "x": X, "g": G})
    text = " ".join(result.text)
    assert "1.000 lower when g is new" in text and "3.000 higher when g is old" in text
    assert "8.00 higher when x is 2" in text and "40.00 higher when x is 10" in text
    assert np.isnan(result.tables["shares"].columns["standardised"]).all()


def test_a_curve_is_told_between_stated_values():
    text = said("y ~ poly(x, 2)", (X - 6) ** 2 + NOISE)
    assert (
        "16.00 lower where x is 6 rather than 2" in text
        and "16.00 higher where x is 10 rather than 6" in text
    )


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (X * 20_000, "x is 100,000 higher"),
        (X / 500, "x is 0.01 higher"),
        (X % 2, "x is 1 rather than 0"),
        (np.maximum(X - 9, 0), "x is 1 higher"),
        (np.datetime64("2020-01-01") + (X * 200).astype(int), "x is 365 days later"),
    ],
)
def test_steps_suit_the_units(x, words):
    assert words in said("y ~ x", X + NOISE, x=x)


@pytest.mark.parametrize(
    ("right", "inputs"),
    [
        ("log(x / z)", {"x/z": "10% higher"}),
        ("log(x / z) + log(z)", {"x": "10% higher", "z": "10% higher"}),
        ("I(x / z) + I((x / z)^2)", {"x/z": " against "}),
        ("cut(x, c(0, 20, 99))", {"x": "(20,99] against (0,20]"}),
        ("x + factor(x %% 2)", {"x": "10 higher", "x%%2": "1 against 0"}),
        ("I(x - mean(z)) + row()", {"x": "10 higher", "row()": "100 higher"}),
        ("log(year(as.Date(x * 99))) + I(-z)", {"year(as.Date(x * 99))": "1% higher", "z": "1 higher"}),
    ],
)
def test_the_inputs_are_what_can_change_on_its_own(right, inputs):
    found = by_name(last(f"fit y ~ {right}; explain"), "effects")
    assert list(found) == list(inputs)
    assert all(words in found[name]["change"] and not found[name]["at"] for name, words in inputs.items())


@pytest.mark.parametrize(
    ("derived", "inline"),
    [
        ("let x2 = (x - mean(x))^2; fit y ~ x + x2", "fit y ~ x + I(x^2)"),
        ("let both = x * z; fit y ~ x + z + both", "fit y ~ x * z"),
        (
            "let lx = log(x); let lx2 = lx^2; let lx3 = lx2 * lx; fit y ~ lx + lx3",
            "let lx = log(x); fit y ~ lx + I(lx^3)",
        ),
        ("let high = x > 30; fit y ~ x + high", "fit y ~ x + I(x > 30)"),
        ("let ratio = x / z; fit y ~ ratio + z", "let ratio = x / z; let z = z + 0; fit y ~ ratio + z"),
    ],
)
def test_a_derived_column_follows_the_inputs_that_fix_it(derived, inline):
    first, second = (last(f"{script}; explain").tables["effects"].columns for script in (derived, inline))
    assert [first[field] for field in ("input", "change", "at")] == [
        second[field] for field in ("input", "change", "at")
    ]
    agree(first["upper"], second["upper"])


def test_inputs_that_move_together_are_given_no_effect_of_their_own():
    result = last("fit y ~ x + z + total + v; explain")
    effects, shares = by_name(result, "effects"), by_name(result, "shares")
    assert [name for name in effects if np.isnan(effects[name]["estimate"])] == ["x", "z", "total"]
    assert np.isnan(shares["x"]["standardised"]) and np.isfinite(shares["v"]["standardised"])
    assert "The data cannot separate x from z and total" in " ".join(result.text)
    assert last(f"fit y ~ x + z + total + v; {result.notes[0].hint.partition(': ')[2]}").values["terms"] == [
        "x",
        "z",
        "v",
    ]


def test_an_empty_cell_is_left_out():
    result = last('fit y ~ f * g where f != "c" | g != "Up"; explain')
    blank = [(row["change"], row["at"]) for row in rows_of(result, "effects") if np.isnan(row["estimate"])]
    assert sorted(blank) == [("c against a", "g at Up"), ("down against Up", "f at c")]
    assert codes(result) == ["not-estimable"]


def test_an_exact_fit_and_a_constant_input():
    result = last("fit y ~ x + c; explain", {"y": 2 * X, "x": X, "c": np.full(44, 0.1)})
    assert result.text[1].endswith("y is on average 2.00 higher.") and "nothing about c" in result.text[2]
    agree(result.tables["shares"].columns["r2"][0], 1)


def test_a_chosen_model_is_said_to_flatter():
    assert codes(last("fit y ~ x + z + v; select backward folds=0; explain")) == ["selected"]


def test_a_thousand_levels_take_one_paragraph():
    site = np.arange(5_000) % 1_000
    x = RANDOM.normal(size=5_000)
    columns = {"y": 2 * x + site / 10, "x": x, "site": [f"site{at:03}" for at in site]}
    result = last("fit y ~ x + site; explain", columns)
    assert result.text[1].startswith("Where x is") and "6 of the 999 other levels" in result.text[2]
    assert "run from the same (site000) to 99.9 higher (site999)" in result.text[2]
    assert len(render(result, "text").splitlines()) < 30


def test_among_many_levels_a_rare_first_one_is_not_the_baseline():
    site = ["a", *["b"] * 19, *np.resize(list("cdefgh"), 24)]
    text = said("y ~ site", np.array([ord(name) for name in site], float), site=site)
    assert "where site is b," in text and "from 1.00 lower (a) to 6.00 higher (h)" in text
    assert "where site is a," in said('y ~ relevel(site, ref="a")', X + NOISE, site=site)


def test_eighty_terms_are_cut_to_the_weightiest_and_sampled_with_a_seed():
    x = RANDOM.normal(size=(80, 600))
    columns = {
        "y": 5 * x[70] + x.sum(axis=0) / 9 + RANDOM.normal(size=600),
        **{f"x{at}": x[at] for at in range(80)},
    }
    first, again, other = (last(f"fit y ~ .; explain seed={seed}", columns) for seed in (0, 0, 1))
    assert (
        first.text[1].startswith("Where x70 ")
        and len(first.text) == 12
        and len(first.tables["effects"]) == 80
    )
    assert render(first, "json") == render(again, "json") != render(other, "json")
    assert "random orders (seed=0)" in first.tables["shares"].printed.footer
    assert [text.split()[1] for text in last("fit y ~ .; explain x3, X70", columns).text[1:]] == ["x70", "x3"]


def test_shares_add_up_on_a_nearly_singular_design():
    x = np.linspace(3, 9, 80)
    powers = " + ".join(f"I(x^{power})" for power in range(1, 11))
    result = last(f"fit y ~ {powers}; explain", {"y": np.sin(3 * x) + RANDOM.normal(size=80) / 9, "x": x})
    agree(result.tables["shares"].columns["r2"].sum(), result.values["r2"], 1e-6)


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("fit y ~ 1; explain", "no-terms"),
        ("fit y ~ x; explain z", "unknown-term"),
        ("fit y ~ x; explain zz", "unknown-column"),
    ],
)
def test_mistakes_are_named(script, code):
    with pytest.raises(MlrError) as caught:
        last(script, TABLE)
    assert caught.value.code == code and caught.value.hint


@pytest.mark.parametrize("seed", range(6))
def test_equal_shares_print_in_the_order_of_the_formula(seed):
    a, c, noise = np.random.default_rng(seed).normal(size=(3, 50))
    text = render(last("fit y ~ a + b + c; explain", {"a": a, "b": 3 * a, "c": c, "y": a + noise}))
    assert text.rindex("\na ") < text.rindex("\nb ")


def test_the_peaks_of_a_cycle_are_named():
    hour = np.repeat(np.arange(24), 4)
    rush = 50 * np.exp(-((hour - 8) ** 2) / 2) + 80 * np.exp(-((hour - 18) ** 2) / 8)
    text = last("fit y ~ factor(hour); explain", {"hour": hour, "y": rush + np.resize(NOISE, 96)}).text[1]
    assert "for hour 8 " in text and "for hour 18 " in text and "allowing for 23 comparisons" in text


def test_among_many_levels_of_noise_none_is_called_clear():
    clear = 0
    for seed in range(20):
        data = {
            "y": np.random.default_rng(seed).normal(size=200),
            "g": np.resize(list("abcdefghijklmnopqrst"), 200),
        }
        clear += "None of these directions is clear" not in last("fit y ~ g; explain", data).text[1]
    assert clear <= 2


def test_after_a_search_it_goes_by_p_search():
    noise = np.random.default_rng(1).normal(size=(31, 80))
    data = {"y": noise[0], **{f"x{at}": noise[at] for at in range(1, 31)}}
    result = last("fit y ~ .; select forward folds=0; explain", data)
    table = last("fit y ~ .; select forward folds=0", data).tables["coefficients"].columns
    agree(result.tables["effects"].columns["p_adjusted"], table["p_search"][1:])
    assert "But allowing for the search that chose the terms, the direction is unclear" in result.text[1]


def test_links_are_told_as_odds_and_rates():
    # The odds are 1 to 1 and 3 to 1, and the rates 2 and 6 for each unit of t.
    won = {"won": [*["yes", "no"] * 4, *["yes", "yes", "yes", "no"] * 2], "g": np.repeat(["a", "b"], 8)}
    assert (
        "the odds of won being yes are 200% higher"
        in last("fit won ~ g method=logistic; explain", won).text[1]
    )
    calls = {"n": [1, 3, 11, 13], "t": [1, 1, 2, 2], "g": list("aabb")}
    text = last("fit n ~ g + offset(log(t)) method=poisson; explain", calls).text[1]
    assert "the rate of n is 200% higher" in text


def test_the_dummies_of_the_index_come_last():
    result = last("index group=f; fit y ~ f + v + u se=classical; explain")
    assert result.text[-1].startswith("Compared with rows where f")


def test_labels_are_spoken():
    text = last('label x = "Dose", y = "Growth"; fit y ~ x; explain').text[1]
    assert text.startswith("Where Dose is") and "Growth is on average" in text


@pytest.mark.parametrize(
    "right", ["x * z", "z:x + x + z + I(x^2) + I(x^3)", "x + z + I(x * z)", "x + z + xz"]
)
def test_variables_are_standardised_before_they_are_multiplied(right):
    got = last(f"let xz = x * z; fit y ~ {right}; explain").tables["standardised"].columns
    scaled = (
        last(f"filter !is.na(y); let x = scale(x), z = scale(z), y = scale(y), xz = x * z; fit y ~ {right}")
        .tables["coefficients"]
        .columns
    )
    for field in ("estimate", "lower"):
        agree(got[field], scaled[field][1:], 1e-8)


@pytest.mark.parametrize("formula", ["x * g", "x * z", "f * g", "g + x:g"])
def test_an_interaction_that_is_not_clear_is_said_to_be_so_with_the_p_of_its_test(formula):
    x, z, noise = np.random.RandomState(0).normal(size=(3, 60))
    table = {"x": x, "z": 1e4 * z, "g": list("ab") * 30, "f": list("uvw") * 20, "y": x + noise}
    p = last(f"fit y ~ {formula.replace('g + x:g', 'x * g')}; anova", table).tables["anova"].columns["p"][-2]
    paragraphs = last(f"fit y ~ {formula}; explain", table).text[1:]
    assert len(paragraphs) == 2 and all(f"(p = {p:.4f})" in each for each in paragraphs)
    table["y"] = noise + 5 * (np.arange(60) % 2) * (x + np.arange(60) % 3) + 5 * x * z
    assert "no clear sign" not in " ".join(last("fit y ~ x * z; explain", table).text)


def test_a_lag_is_told_in_words_and_a_lag_of_a_logarithm_in_percent():
    y = np.exp(np.random.RandomState(0).normal(size=80).cumsum() / 5)
    session = session_on({"y": y, "x": np.sin(np.arange(80))})
    slope = (
        last("fit log(y) ~ lag(log(y)) + lag(x, 7)", session).tables["coefficients"].columns["estimate"][1]
    )
    result = last("explain", session)
    assert result.text[1].startswith("Where the previous y is 10% higher")
    assert result.text[2].startswith("Where x 7 steps before is 1 higher")
    assert result.tables["effects"].columns["estimate"][0] == pytest.approx(100 * (1.1**slope - 1))


@pytest.mark.parametrize("formula", ["x * z * g", "x * h"])
def test_an_interaction_is_not_denied_from_comparisons_that_miss_it(formula):
    x, z, noise = np.random.RandomState(0).normal(size=(3, 580))
    h = np.repeat(np.arange(60), [10] * 50 + [8] * 10)
    rare = h >= 50
    y = noise + 5 * x * rare * (z if "z" in formula else 1)
    table = {"x": x, "z": z, "g": np.where(rare, "b", "a"), "h": np.char.add("h", h.astype(str)), "y": y}
    assert last(f"fit y ~ {formula}; anova", table).tables["anova"].columns["p"][-2] < 1e-20
    assert "no clear sign" not in " ".join(last(f"fit y ~ {formula}; explain x", table).text)

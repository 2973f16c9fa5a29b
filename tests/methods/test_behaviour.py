"""Separation, ties, refusals and advice under the other methods, on seeded synthetic tables."""

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.stats import nbinom, norm

from mlrlang.errors import MlrError
from mlrlang.stats.likelihoods import count_quantile

from support.oracle import close, oracle
from support.sessions import by_name, codes, last, rows_of, session_on

TABLE = {name: np.array(column) for name, column in oracle("methods")["tables"]["large"].items()}
FITS = [
    "yes ~ x * f method=logistic",
    'ifelse(yes == 1 | f == "c", "won", "lost") ~ x + f method=logistic',
    "count ~ x + f + offset(log(t)) method=poisson",
    "count ~ x + f | k method=poisson",
    "y ~ x + f method=robust weights=w",
    "I(1/y) ~ x + f method=quantile tau=0.8",
]


def column(result, field, table="coefficients"):
    return np.array(result.tables[table].columns[field], float)


def separated_rows(design, sides):
    """By linear programming: the rows that some direction fits better, with no row fitted worse."""
    bounded, width = sides != 0, design.shape[1]
    count = bounded.sum()
    found = linprog(
        np.r_[np.zeros(width), -np.ones(count)],
        np.c_[-sides[bounded, None] * design[bounded], np.eye(count)],
        np.zeros(count),
        np.c_[design[~bounded], np.zeros((len(design) - count, count))],
        np.zeros(len(design) - count),
        [(None, None)] * width + [(0, 1)] * count,
    )
    rows = np.zeros(len(design), bool)
    rows[bounded] = found.x[width:] > 0.5
    return rows


@pytest.mark.parametrize("method", ["logistic", "poisson"])
def test_separation_is_what_a_linear_programme_finds(method):
    seen = set()
    for seed in range(30):
        random = np.random.default_rng(seed)
        x, g = random.integers(0, 5, 24) * 1.0, np.arange(24) % 4
        eta = x - 2.5 - (g == 0)
        y = random.poisson(np.exp(eta / 2)) if method == "poisson" else 1 * (random.logistic(size=24) < eta)
        design = np.column_stack([x, x * (g == 1), *(g == level for level in range(4))])
        wanted = separated_rows(design, np.where(y == 0, -1, int(method == "logistic")))
        session = session_on({"y": y, "x": x, "g": g})
        result = last(f"fit y ~ x + I(x * (g == 1)) + factor(g) method={method}", session)
        fitted = column(last("predict", session), "fit", "predictions")
        assert list(fitted == y) == list(wanted) or method == "poisson"
        assert list((fitted == 0) & (y == 0)) == list(wanted & (y == 0))
        assert ("separation" in codes(result)) == np.isinf(column(result, "estimate")).any() == wanted.any()
        close(design.T @ fitted, design.T @ y, 1e-8)  # The likelihood equations.
        seen.add(bool(wanted.any()))
    assert seen == {False, True}


@pytest.mark.parametrize("blocks", [False, True])
@pytest.mark.parametrize(("level", "infinite"), [("c", [0, 0, 0, 1]), ("a", [1, 0, -1, -1])])
def test_the_finite_estimates_are_those_of_the_other_rows(level, infinite, blocks):
    table = {**TABLE, "yes": np.where(TABLE["f"] == level, 1, TABLE["yes"])}
    whole = last("fit yes ~ x + f method=logistic", table, blocks)
    rest = last(f'fit yes ~ x + f where f != "{level}" method=logistic', table)
    estimates = column(whole, "estimate")
    assert list(np.sign(estimates) * np.isinf(estimates)) == infinite
    assert np.isnan(column(whole, "p")[np.isinf(estimates)]).all()
    for field in ("estimate", "se"):
        close(column(whole, field)[1], column(rest, field)[1], 1e-8)
    close(whole.values["deviance"], rest.values["deviance"])


def test_a_far_row_on_the_right_side_is_no_separation():
    table = {"x": np.append(TABLE["x"], 1e9), "yes": np.append(TABLE["yes"], 1)}
    result, without = (last("fit yes ~ x method=logistic", each) for each in (table, TABLE))
    assert not codes(result)
    for field in ("estimate", "se"):
        close(column(result, field), column(without, field), 1e-8)


def test_separation_beside_fixed_effects():
    table = {**TABLE, "count": np.where(TABLE["f"] == "c", 0, TABLE["count"])}
    whole = last("fit count ~ x + f | e method=poisson", table)
    rest = last('fit count ~ x + f | e where f != "c" method=poisson', table)
    assert codes(whole) == ["separation"]
    close(column(whole, "estimate"), [*column(rest, "estimate"), -np.inf], 1e-8)
    close(column(whole, "se")[:2], column(rest, "se"), 1e-5)
    fitted = column(last("fit count ~ x + f | e method=poisson; predict", table), "fit", "predictions")
    assert list(fitted == 0) == list(TABLE["f"] == "c")


def test_no_convergence_is_an_error():
    random = np.random.default_rng(0)
    table = {"x": random.normal(size=50), "days": random.uniform(0, 1_000, 50), "y": random.poisson(3, 50)}
    with pytest.raises(MlrError, match=r"method=poisson did not converge.*needs its logarithm"):
        last("fit y ~ x + offset(days) method=poisson", table)


@pytest.mark.parametrize("method", ["robust", "quantile"])
@pytest.mark.parametrize("shares", [(1 / 3, 1 / 3, 1 / 3), (0.49, 0.49, 0.02)])
def test_tied_responses_give_one_fit_however_the_rows_are_cut(method, shares):
    random = np.random.default_rng(3)
    table = {"x": random.normal(size=2_100), "g": random.choice(list("abcd"), 2_100)}
    table["y"] = random.choice(3, 2_100, p=shares)
    whole, cut = (last(f"fit y ~ x + g method={method}", table, blocks) for blocks in (False, True))
    np.testing.assert_allclose(column(cut, "estimate"), column(whole, "estimate"), atol=1e-7)


def test_a_robust_fit_to_yes_or_no_is_refused():
    with pytest.raises(MlrError, match=r"yes has only two values.*method=logistic"):
        last("fit yes ~ x method=robust", TABLE)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("f ~ x method=logistic", r'has 3: a, b and c.*I\(f == "c"\)'),
        ("count ~ x method=logistic", "needs a response of 0 or 1.*method=poisson"),
        ("I(x > -99) ~ z method=logistic", "one class"),
        ("I(count - 1) ~ x method=poisson", "falls to -1"),
        ("f ~ x method=poisson", "is text"),
        ('ifelse(yes == 1, "y", "n") ~ x', "add method=logistic"),
        ("y ~ x tau=0.9", "method=quantile"),
        ("y ~ x method=quantile tau=90", "tau=0.9"),
        ("y ~ x method=robust se=HC3", "leave se= out"),
        ("y ~ x where row() < 3 method=robust", "more rows than coefficients"),
        ("yes ~ x | id method=logistic", "takes no fixed effects"),
        ("yes ~ x method=logistic; boxcox", "no meaning for method=logistic"),
        ("y ~ x method=quantile; outliers", "method=robust; outliers"),
        ("y ~ x method=robust; outliers remove", "already gives"),
    ],
)
def test_refusals_say_what_to_type(statement, message):
    with pytest.raises(MlrError, match=message):
        last(f"fit {statement}", TABLE)


@pytest.mark.parametrize("fit", FITS)
def test_a_saved_model_says_the_same(fit, tmp_path):
    session, file = session_on({**TABLE, "k": TABLE["e"]}), (tmp_path / "model.json").as_posix()
    last(f"fit {fit}", session)
    values = 'x=c(2, 6), f=c("a", "c")'
    if "offset" in fit:
        values += ", t=2"
    if "| k" in fit:
        values += ', k="B"'
    asked = ["summary", "test x", f"predict {values}"]
    before = [last(statement, session) for statement in asked]
    last(f'save "{file}"; open "{file}"', session)
    for first, again in zip(before, (last(statement, session) for statement in asked), strict=True):
        np.testing.assert_equal(again.values, first.values)
        for name, grid in first.tables.items():
            np.testing.assert_equal(dict(again.tables[name].columns), dict(grid.columns))


def long_table(n=210_000):
    random = np.random.default_rng(2)
    x, g = random.normal(size=n), np.minimum(random.geometric(0.5, n), 9)
    return random, x, g, np.column_stack([x, *(g == level for level in range(1, 10))])


@pytest.mark.parametrize("method", ["logistic", "poisson"])
def test_a_long_table_solves_the_likelihood_equations(method):
    random, x, g, design = long_table()
    y = 1 * (random.logistic(size=len(x)) < x) if method == "logistic" else random.poisson(np.exp(x / 2))
    result = last(f"fit y ~ 0 + x + factor(g) method={method} se=classical", {"x": x, "g": g, "y": y})
    odds = np.exp(design @ column(result, "estimate"))
    mean, variance = (odds, odds) if method == "poisson" else (odds / (1 + odds), odds / (1 + odds) ** 2)
    close(design.T @ mean, design.T @ y, 1e-10)
    close(column(result, "se") ** 2, np.linalg.inv(design.T * variance @ design).diagonal(), 1e-5)


@pytest.mark.parametrize("tau", [0.5, 0.97])
def test_a_long_quantile_fit_is_optimal(tau):
    random, x, g, design = long_table(30_001)
    y = x + np.exp(x / 2) * random.standard_cauchy(len(x))
    result = last(f"fit y ~ 0 + x + factor(g) method=quantile tau={tau}", {"x": x, "g": g, "y": y})
    residuals = y - design @ column(result, "estimate")
    on = np.abs(residuals) < 1e-9
    # Zero is a subgradient if the rows on the fit can balance the others with shares from tau - 1 to tau.
    pull = design[~on].T @ (tau - (residuals[~on] < 0))
    assert linprog(np.zeros(on.sum()), A_eq=design[on].T, b_eq=-pull, bounds=(tau - 1, tau)).success


def test_a_robust_fit_of_many_rows_survives_a_third_of_them_being_wrong():
    random, x, g, _ = long_table(12_000)
    y = 2 * x + random.normal(size=len(x))
    g, x[:4_000], y[:4_000] = np.append(np.minimum(g[1:], 1), 2), x[:4_000] + 12, y[:4_000] - 40
    session = session_on({"x": x, "g": g, "y": y})
    assert column(last("fit y ~ x + factor(g) method=robust", session), "estimate")[1] == pytest.approx(
        2, 0.03
    )
    assert list(column(last("outliers", session), "row", "outliers")) == list(range(1, 4_001))


@pytest.mark.parametrize("rows", [200, 20_000])
@pytest.mark.parametrize("method", ["quantile tau=0.3", "robust"])
def test_ties_give_exact_zeros_and_no_tests(method, rows):
    random = np.random.default_rng(0)
    table = {"x": random.normal(size=rows), "y": random.poisson(0.3, rows)}
    result = last(f"fit y ~ x method={method}", table)
    assert list(column(result, "estimate")) == [0, 0]
    assert "p" not in result.tables["coefficients"].columns


def test_a_median_between_two_rows_says_so():
    result = last("fit y ~ 1 method=quantile", {"y": [1.0, 2, 4, 9, 11, 20]})
    assert 4 <= column(result, "estimate")[0] <= 9
    assert "not-unique" in codes(result)


def test_a_level_of_one_row_leaves_a_quantile_its_other_errors():
    table = {**TABLE, "f": np.append("d", TABLE["f"][1:])}
    fits = (last(f"fit y ~ x + f {where} method=quantile", table) for where in ("", "where row() > 1"))
    close(*(column(result, "se")[1] for result in fits), 0.05)


def test_quantile_predictions_are_scored_by_the_check_loss():
    result = last("fit y ~ x method=quantile tau=0.8; predict", TABLE)
    errors = column(result, "error", "predictions")
    close(result.values["check_loss"], np.maximum(0.8 * errors, -0.2 * errors).mean())
    assert result.values["share_below"] == pytest.approx(0.8, abs=0.005)
    assert np.isnan(column(result, "lower", "predictions")).all()


@pytest.mark.parametrize("excess", [1e-6, 0.1, 1])
def test_count_intervals_cover(excess):
    mean = np.geomspace(1e-3, 1e5, 200)
    lower, upper = (count_quantile(mean, excess, z) for z in norm.ppf([0.025, 0.975]))
    counts = nbinom(1 / excess, 1 / (1 + excess * mean))
    assert (counts.cdf(upper) - counts.cdf(lower - 1) > 0.94).all()
    close(upper[mean > 100], counts.ppf(0.975)[mean > 100], 0.02)


@pytest.mark.parametrize(
    "response",
    ["I(y^2)", "I(1/y)", "I(-1/sqrt(y))", "I((y^0.4 - 1)/0.4)", "I((y + 1)^(1/3))", "I(3 - y^-2)", "I(y^3)"],
)
def test_predictions_undo_any_power(response):
    y = np.linspace(1, 3, 9)
    result = last(f"let x = {response} + (row() %% 2) / 1e6; fit {response} ~ x; predict", {"y": y})
    for row, actual in zip(rows_of(result, "predictions"), y, strict=True):
        assert row["lower"] < row["fit"] < row["upper"]
        assert row["fit"] == pytest.approx(actual, 1e-4)


def test_a_square_of_negative_values_is_not_undone():
    result = last("fit I(y^2) ~ x; predict", {"y": [-3.0, -1, 2, 3], "x": [9.1, 1, 4, 8.9]})
    assert list(column(result, "actual", "predictions")) == [9, 1, 4, 9]


def test_anova_of_each_type_is_a_difference_of_deviances():
    def deviance(right):
        return last(f"fit count ~ {right} method=poisson", TABLE).values["deviance"]

    first, third = (
        by_name(last(f"fit count ~ x * f method=poisson; anova type={kind}", TABLE), "anova")
        for kind in (1, 3)
    )
    close(first["x"]["chisq"], deviance("1") - deviance("x"))
    contrasts = 'f + I(x * ((f == "a") - (f == "c"))) + I(x * ((f == "b") - (f == "c")))'
    close(third["x"]["chisq"], deviance(contrasts) - deviance("x * f"))


@pytest.mark.parametrize("fit", ["y ~ x + f method=robust", "yes ~ x + f method=logistic cluster=id"])
def test_anova_without_a_likelihood_is_walds_test(fit):
    session = session_on(TABLE)
    close(by_name(last(f"fit {fit}; anova", session), "anova")["f"]["p"], last("test f", session).values["p"])


def test_least_squares_on_yes_or_no_mentions_logistic():
    assert "binary-response" in codes(last("fit yes ~ x weights=w", TABLE))
    assert "binary-response" not in codes(last("fit share ~ x", TABLE))


def faulty(fault):
    random, n = np.random.default_rng(4), 400
    x, errors = random.uniform(0, 3, n), random.normal(size=n)
    responses = {
        "binary": 1 * (random.logistic(size=n) < 4 * x - 6),
        "log-normal": np.exp(1 + 0.1 * x + errors),
        "heavy tails": x + random.standard_t(3, n),
        "counts": random.negative_binomial(1, 1 / (1 + np.exp(x - 1))),
        "curved odds": 1 * (random.logistic(size=n) < 3 * (x - 1.5) ** 2 - 2),
    }
    return {"x": x, "y": responses[fault]}


@pytest.mark.parametrize(
    ("fault", "options", "check", "remedy"),
    [
        ("binary", "", "linearity", "update . ~ . method=logistic"),
        ("log-normal", "", "normality", "update log(y) ~ ."),
        ("heavy tails", "", "normality", "update . ~ . method=robust"),
        ("counts", "", "normality", "update . ~ . method=poisson"),
        ("counts", "method=poisson se=classical", "variance", "update . ~ . se=HC0"),
        ("curved odds", "method=logistic", "linearity", "update . ~ . + I(x^2)"),
    ],
)
def test_a_failed_check_ends_in_the_statement_that_mends_it(fault, options, check, remedy):
    session = session_on(faulty(fault))
    found = by_name(last(f"fit y ~ x {options}; diagnose", session), "checks")[check]
    assert (found["verdict"] in ("warn", "fail"), found["next"]) == (True, remedy)
    assert by_name(last(f"{remedy}; diagnose", session), "checks")[check]["verdict"] in ("ok", "untested")


def test_overdispersion_sets_off_few_other_checks():
    alarms = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        x = random.normal(size=1_000)
        table = {"x": x, "y": random.negative_binomial(1, 1 / (1 + np.exp(1 + x)))}
        found = rows_of(last("fit y ~ x method=poisson; diagnose", table), "checks")
        alarms += any(check["verdict"] in ("warn", "fail") for check in found)
    assert alarms <= 5


@pytest.mark.parametrize("kind", [2, 3])
def test_fixed_effects_have_the_likelihood_ratios_of_their_dummies(kind):
    absorbed, written = (
        by_name(last(f"fit count ~ {right} method=poisson; anova type={kind}", TABLE), "anova")
        for right in ("x * f + z | e", "x * f + z + e")
    )
    for term, row in absorbed.items():
        close([row["chisq"], row["p_robust"]], [written[term]["chisq"], written[term]["p_robust"]], 1e-3)


def test_the_overall_test_beside_fixed_effects_is_of_the_terms_alone():
    result = last("fit count ~ x | id method=poisson se=classical", TABLE)
    close(result.values["chisq"], column(result, "t")[0] ** 2)


@pytest.mark.parametrize("method", ["robust", "quantile tau=0.7"])
def test_clusters_see_through_copies_of_rows(method):
    once = last(f"fit y ~ x + z weights=w method={method}", TABLE)
    copies = {name: np.tile(values, 3) for name, values in {**TABLE, "id": np.arange(600)}.items()}
    thrice = last(f"fit y ~ x + z weights=w cluster=id method={method}", copies)
    close(column(thrice, "se"), column(once, "se"), 0.2)

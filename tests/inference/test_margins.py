"""What `means` and `slopes` accept, refuse and say, on seeded synthetic data."""

import numpy as np
import pytest
from scipy.stats import studentized_range

import mlrlang
from mlrlang.analysis.plots.marks import Boxes, Intervals, Line, Points
from mlrlang.errors import MlrError
from mlrlang.render import render
from mlrlang.stats.inference.multiplicity import tukey

from support.oracle import agree, close, oracle
from support.sessions import codes, last, session_on

PLAIN, GAPPED = (oracle("margins")["tables"][at] for at in (2, 1))
X = np.array(PLAIN["x"])


def column(script, table, field="estimate", data=PLAIN):
    return last(script, data).tables[table].columns[field]


@pytest.mark.parametrize(
    "term",
    [
        *["log(x, 3)", "log1p(x)", "log10(x) + log2(x + z)", "abs(x - 4.321)", "sin(x):cos(x * z / 50)"],
        *[
            "I(z^(x / 9) - -x)",
            "I(x / (1 + x^2))",
            "scale(x):standardize(x^2)",
            "center(x^2)",
            "I(x - mean(x))",
        ],
        *[
            "pmax(x - 4.321, 0) + pmin(x, z / 4.321)",
            "ifelse(m == 1, x^2, -x)",
            "poly(x, 4)",
            "poly(x, 3, raw=TRUE)",
        ],
        *["ns(log(x), 4)", "bs(x, df=5, degree=2, intercept=TRUE)", "x + offset(x^2 / 9)", "derived + z"],
    ],
)
def test_a_slope_is_the_limit_of_the_change_in_the_predictions(term):
    session = session_on(PLAIN)
    last(f"let half = x / 2; let derived = sqrt(half) * w; fit log(y) ~ f + {term}", session)
    (slope,) = last("slopes x", session).tables["slopes"].columns["estimate"]
    model = mlrlang.Model(session, last("summary", session))
    above, below = (model.predict({**PLAIN, "x": X + step})["fit"].mean() for step in (1e-6, -1e-6))
    agree(slope, (above - below) / 2e-6, 1e-5)


def test_a_slope_keeps_its_digits_far_from_zero():
    data = {**PLAIN, "x": X + 1e9}
    agree(
        column("fit y ~ poly(x, 2); slopes x", "slopes", data=data),
        column("fit y ~ x + I(x^2); slopes x", "slopes"),
        1e-6,
    )


def test_the_slope_along_a_logarithm_is_an_elasticity():
    want = column("fit log(y) ~ log(x) + f", "coefficients")[1]
    agree(column("fit log(y) ~ log(x) + f; slopes log(x) scale=model", "slopes"), [want])


@pytest.mark.parametrize(
    "right", ["C(f, sum) * g + x", "0 + g:f + scale(x)", 'relevel(f, ref="a") * C(g, poly) + x']
)
def test_means_do_not_depend_on_the_coding(right):
    for field in ("estimate", "p"):
        agree(
            column(f"fit y ~ {right}; means f", "pairs", field),
            column("fit y ~ f * g + x; means f", "pairs", field),
        )


def test_levels_groups_and_contrasts_are_labelled():
    tables = last("fit y ~ h * factor(k) + x; means k by=h:x at=c(2, 3.5) against=5", PLAIN).tables
    assert tables["means"].columns["level"][:4] == ["2", "5", "11", "2"]
    assert tables["means"].columns["by"][::3] == ["p:2", "q:2", "r:2", "p:3.5", "q:3.5", "r:3.5"]
    assert tables["pairs"].columns["contrast"][:2] == ["2 - 5", "11 - 5"]
    assert column("fit y ~ x * m; slopes x by=m", "slopes", "by") == [0, 1]


def test_a_mean_over_an_empty_cell_is_missing_with_the_reason():
    result = last("fit y ~ f * h + x; means f", GAPPED)
    assert np.isnan(result.tables["means"].columns["estimate"]).tolist() == [False, False, True, False]
    assert (
        result.notes[0].message == "The mean for c cannot be estimated: no fitted row has f = c with h = q."
    )
    mended = f"fit y ~ f * h + x; {result.notes[0].hint.partition(': ')[2]}; means f"
    assert np.isfinite(column(mended, "means", data=GAPPED)).all()


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_an_aliased_number_has_no_slope_in_any_units(unit):
    data = {**PLAIN, "x": X * unit, "total": X + np.array(PLAIN["z"])}
    result = last("fit log(y) ~ x + z + total; slopes x", data)
    assert np.isnan(result.tables["slopes"].columns["estimate"]).all()
    assert "cannot separate x, z and total" in result.notes[0].message


def test_a_variance_that_is_only_rounding_gives_no_test():
    session = session_on(PLAIN)
    last("fit y ~ f cluster=f", session)
    means = last("means f", session)
    assert np.isnan(means.tables["pairs"].columns["p"]).all() and "undefined" in codes(means)
    assert np.isnan(last("test f[b] = 0", session).values["p"])
    assert np.isnan(last("anova", session).tables["anova"].columns["p"]).all()
    assert np.isnan(last("explain", session).tables["effects"].columns["p_adjusted"]).all()


@pytest.mark.parametrize("effects", ["", "| h"])
def test_with_few_clusters_a_slope_has_the_wild_p_of_its_coefficient(effects):
    fit = f"let few = firm %% 9; fit y ~ z{{}} {effects} cluster=few"
    got = column(f"{fit.format(' * g')}; slopes z by=g", "slopes", "p_wild")
    table = last(fit.format(":g + g"), PLAIN).tables["coefficients"].columns
    agree(got, table["p_wild"][-2:])


def test_terms_that_fixed_effects_absorb_leave_the_means_of_others():
    fit = "let big = firm > 20; fit y ~ f + x {} | firm; means f"
    agree(column(fit.format("+ big"), "means"), column(fit.format(""), "means"))


@pytest.mark.parametrize(
    ("statement", "table"), [("slopes x by=g", "slopes"), ("means g average=rows", "means")]
)
@pytest.mark.parametrize("fit", ["log(y) ~ x * g {}", "count ~ x * g {} method=poisson se=classical"])
def test_undone_averages_under_fixed_effects_are_those_with_dummies(fit, statement, table):
    absorbed, written = (
        last(f"fit {fit.format(effects)}; {statement}", PLAIN).tables[table].columns
        for effects in ("| h + f", "+ h + f")
    )
    agree(absorbed["estimate"], written["estimate"], 1e-6)
    agree(absorbed["se"], written["se"], 0.03)  # Only the mean of the effects counts as uncertain.


def test_ten_factors_need_no_grid():
    random = np.random.default_rng(0)
    data = {f"f{at}": random.choice(list("abcdefghij"), 2_000) for at in range(10)}
    result = last("fit y ~ .; means f0", {**data, "y": random.normal(size=2_000)})
    assert np.isfinite(result.tables["pairs"].columns["p"]).sum() == 45


def test_too_many_pairs_are_left_out_and_against_still_works():
    data = {"y": np.sin(np.arange(600)), "site": np.resize([f"s{at}" for at in range(150)], 600)}
    assert codes(last("fit y ~ site; means site", data)) == ["many-pairs"]
    assert len(column("fit y ~ site; means site against=s7", "pairs", data=data)) == 149


@pytest.mark.parametrize(("means", "df"), [(3, 1), (4, 7), (30, 53), (6, np.inf)])
def test_tukey_is_the_studentized_range(means, df):
    t = np.array([0.3, 2, 4.5])
    agree(tukey(means).p(t, df), studentized_range.sf(t * 2**0.5, means, df), 1e-6)


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("fit y ~ x * z; slopes x by=z at=99", "extrapolation"),
        ("fit y ~ x + f; slopes x by=f", "no-interaction"),
        ("fit y ~ x + I(x > 5); slopes x", "jumps"),
        ("fit log(y) ~ f; means f", "back-transformed"),
        ("fit y ~ log(x) + f; means f by=x at=-1", "not-estimable"),
        ("fit y ~ f + x + w; select backward folds=0; slopes x", "selected"),
        ('let won = won * (f != "d"); fit won ~ f method=logistic; means f', "not-estimable"),
    ],
)
def test_notes(script, code):
    result = last(script, PLAIN)
    assert code in codes(result) and render(result, "text") and render(result, "json")


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("fit y ~ f; means g", "update . ~ . + g"),
        ("fit y ~ f; means f by=f", "named twice"),
        ("fit y ~ f; means f against=e", "its levels are a, b, c and d"),
        ("fit y ~ f + x; means f by=x at=high", "takes numbers"),
        ("fit y ~ f + x; means f by=x*2", "no key"),
        ("fit y ~ factor(k); slopes k", "means k"),
        ("fit y ~ x; slopes x against=a", "add by="),
        ("let x2 = x^2; fit y ~ x + x2; slopes x2", "it follows x"),
        ("fit y ~ x + log(x); slopes log(x)", "its inputs are x"),
        ("fit y ~ x | firm; means firm", "factor(firm)"),
        ("fit y ~ x + f method=lasso; means f", "standard errors"),
        ("fit y ~ x + f by=g; means f", "by=none"),
        ("fit y ~ x; plot slopes", "plot slopes x by=z"),
        ("fit y ~ x; plot effects by=f", "only for plot means or slopes"),
        ("fit y ~ f + factor(firm); plot means f, firm", "room for 6"),
        ("plot box f ~ g", "not a number"),
    ],
)
def test_mistakes_say_what_to_do(script, said):
    with pytest.raises(MlrError) as caught:
        last(script, PLAIN)
    assert said in str(caught.value)


def test_from_python():
    model = mlrlang.fit("y ~ x * z + f", PLAIN)
    assert list(model.means("f", against="b").tables["pairs"]["contrast"]) == ["a - b", "c - b", "d - b"]
    assert list(model.slopes("x", by="z", at=[-1, 20]).tables["slopes"]["by"]) == [-1, 20]
    with pytest.raises(MlrError, match="no known derivative"):
        mlrlang.fit("y ~ twice(x)", PLAIN, functions={"twice": lambda x: 2 * x}).slopes("x")


def marks(script, kind, panel=0, data=PLAIN, blocks=False):
    return [
        mark for mark in last(script, data, blocks).plots[0].panels[panel].marks if isinstance(mark, kind)
    ]


def test_the_plots_draw_the_tables():
    fit = "fit won ~ f * g + x * z method=logistic"
    drawn = marks(f"{fit}; plot means f, g", Intervals)
    close(np.concatenate([mark.upper for mark in drawn]), column(f"{fit}; means f, g", "means", "upper"))
    (line,) = marks(f"{fit}; plot slopes x by=z", Line)
    close(
        line.lower[[0, -1]],
        column(f"{fit}; slopes x by=z at=c({line.x[0]}, {line.x[-1]})", "slopes", "lower"),
    )


@pytest.mark.parametrize("blocks", [False, True])
def test_a_box_has_quartiles_whiskers_and_outliers(blocks):
    data = {"y": [*range(1, 10), 40, *range(30)], "g": [*"a" * 10, *"b" * 30]}
    (boxes,), (points,) = (marks("plot box y ~ g", kind, 0, data, blocks) for kind in (Boxes, Points))
    assert boxes.x[:, 0].tolist() == [1, 3.25, 5.5, 7.75, 9]
    assert (points.x.tolist(), points.y.tolist()) == ([40], [0])


def test_effects_are_drawn_only_where_such_rows_exist():
    random = np.random.default_rng(0)
    since = random.uniform(0, 60, 400).round()
    data = {"since": since, "service": (since * random.random(400)).round(), "y": random.normal(size=400)}
    early, *_ = marks("fit y ~ service * since; plot effects service", Line, data=data)
    (alone,) = marks("fit y ~ service + since; plot effects service", Line, data=data)
    assert early.x[-1] < 20 and alone.x[-1] < 45 < data["service"].max()


def test_effects_are_drawn_beside_an_aliased_term():
    data = {**PLAIN, "total": X + np.array(PLAIN["z"])}
    (line,) = marks("fit y ~ w + x + z + total; plot effects w", Line, data=data)
    assert np.isfinite(line.upper).all()


@pytest.mark.parametrize("by", ["f", "x"])
def test_the_statement_offered_for_one_slope_lets_the_slope_differ(by):
    x, noise = np.random.RandomState(0).normal(size=(2, 60))
    session = session_on({"x": x, "f": np.arange(60) % 3, "y": x + noise})
    (note,) = last(f"fit y ~ x + factor(f); slopes x by={by}", session).notes
    slopes = last(f"{note.hint.partition(': ')[2]}; slopes x by={by}", session).tables["slopes"].columns
    assert len(set(slopes["estimate"])) == 3
    assert session.model.rank == {"f": 6, "x": 5}[by]


def test_pairs_have_cohens_d_where_the_errors_have_one_standard_deviation():
    table = {"g": list("aaabbb"), "y": [1, 3, 5, 4, 6, 8], "w": [1, 2, 3] * 2}
    assert column("fit y ~ g; means g", "pairs", "d", table) == pytest.approx([3 / 2])
    for fit in ("y ~ g weights=w", "log(y) ~ g", "y ~ g method=poisson"):
        assert "d" not in last(f"fit {fit}; means g", table).tables["pairs"].columns

import numpy as np
import pytest

import mlrlang
from mlrlang import MlrError

pytestmark = pytest.mark.filterwarnings("ignore::mlrlang.MlrWarning")
NA = np.nan
DATA = {
    "x": [1.0, -4.0, NA, 9.0],
    "t": ["b", "A", None, "a"],
    "flag": [True, False, True, False],
    "day": np.array(["2024-02-29", "1969-12-31", "NaT", "2025-01-05"], "datetime64[D]"),
}


def derived(expression):
    results = mlrlang.Interpreter(DATA).run(f"let v = {expression}; show")
    return [None if cell is None or cell != cell else cell for cell in results[-1].tables["rows"]["v"]]


@pytest.mark.parametrize(
    ("expression", "want"),
    [
        ("-2^2 + x %% 3", [-3, -2, None, -4]),
        ("x > 0 & flag", [True, False, None, False]),
        ("x > 0 | flag", [True, False, True, True]),
        ("x > 0 & !flag", [False, False, False, True]),
        ('t == "a"', [False, False, None, True]),
        ('t < "a"', [False, True, None, False]),
        ('t %in% c("a", "b")', [True, False, False, True]),
        ("x %in% c(1, NA)", [True, False, True, False]),
        ("lower(t)", ["b", "a", None, "a"]),
        ('ifelse(x > 0, "up", NA)', ["up", None, None, "up"]),
        ("ifelse(x > 0, sqrt(x), 0)", [1, 0, None, 3]),
        ("x - mean(x)", [-1, -6, None, 7]),
        ("x - median(abs(x - median(x)))", [-4, -9, None, 4]),
        ("round(0.15, 1) + round(2.5)", [2.1] * 4),
        ("year(day) * 100 + month(day)", [202402, 196912, None, 202501]),
        ("weekday(day)", [4, 3, None, 7]),
        ('day >= "2024-02-29"', [True, False, None, True]),
        ('day - as.Date("2024-02-28")', [1, -19782, None, 312]),
        ("as.numeric(factor(x))", [2, 1, None, 3]),
        ('as.numeric(factor(t, levels=c("b", "a")))', [1, None, None, 2]),
        ("as.numeric(cut(x, c(-5, 0, 5)))", [2, 1, None, None]),
        ("cut(x, c(-5, 0, 5), labels=FALSE)", [2, 1, None, None]),
        ("cut(x, c(0, 1234.5), dig.lab=5)", ["(0,1234.5]", None, None, "(0,1234.5]"]),
        ('factor(x, labels=c("low", "mid", "high"))', ["mid", "low", None, "high"]),
        ('factor(x, levels=c(9, 1), labels=c("high", "low"))', ["low", None, None, "high"]),
        ("row() * pmax(x, 2, na.rm=TRUE)", [2, 4, 6, 36]),
    ],
)
def test_values(expression, want):
    assert derived(expression) == want


@pytest.mark.parametrize(
    ("statement", "code", "marked"),
    [
        ("let v = t + 1", "wrong-type", "t + 1"),
        ("let v = lg(x)", "unknown-function", "lg(x)"),
        ("let v = log()", "bad-argument", "log()"),
        ("let v = log(x, bse=2)", "bad-argument", "2"),
        ("let v = poly(x, 2)", "wrong-type", "poly(x, 2)"),
        ("let v = year(x)", "wrong-type", "year(x)"),
        ("filter x", "wrong-type", "x"),
        ("filter x == NA", "wrong-type", "x == NA"),
        ("filter x > 100", "no-rows", "x > 100"),
        ('filter day > "soon"', "wrong-type", 'day > "soon"'),
        ("fit x ~ poly(day, 1e9)", "limit", "poly(day, 1e9)"),
        ("fit x ~ poly(day, 3)", "bad-argument", "poly(day, 3)"),
        ("fit x ~ poly(day, x)", "wrong-type", "x"),
        ('fit x ~ relevel(t, ref="c")', "unknown-level", 'relevel(t, ref="c")'),
        ("fit x ~ C(t, summ)", "bad-argument", "C(t, summ)"),
        ("fit day ~ sqrt(x)", "undefined-value", "sqrt(x)"),
        ("fit day ~ I(sqrt(x) > 1)", "undefined-value", "I(sqrt(x) > 1)"),
        ("fit day ~ I(1 / (x - 1))", "undefined-value", "I(1 / (x - 1))"),
        ("fit day ~ I(x * 1e200)", "out-of-range", "I(x * 1e200)"),
        ("fit day ~ flag weights=x", "bad-weights", "x"),
        ("fit t ~ x", "text-response", "t"),
        ("fit x ~ t where flag", "constant", "t"),
        ("fill t with=median", "wrong-type", "t"),
        ("rename x = t", "duplicate-column", "x"),
    ],
)
def test_mistakes_mark_their_cause(statement, code, marked):
    with pytest.raises(MlrError) as raised:
        mlrlang.Interpreter(DATA).run(statement)
    assert (raised.value.code, raised.value.span.text) == (code, marked)
    assert raised.value.hint


def test_an_undefined_value_names_its_rows_unless_they_are_left_out():
    interpreter = mlrlang.Interpreter({"x": [1, 0, 2, -1, 5, 3], "y": [1, 2, 4, None, 3, 7]})
    with pytest.raises(MlrError, match=r"log\(x\) is infinite or undefined in row 2\b"):
        interpreter.run("fit y ~ log(x)")
    assert interpreter.run("fit y ~ scale(log(x)) where x != 0")[0].values["n"] == 4


def test_a_cross_of_large_factors_is_refused():
    levels = [f"l{at % 300}" for at in range(600)]
    with pytest.raises(MlrError, match="8,100,000,000 columns"):
        mlrlang.fit("y ~ a * b * c * d", {"y": np.arange(600.0), **dict.fromkeys("abcd", levels)})


def test_the_dot_says_what_it_left_out_and_what_it_doubts():
    random = np.random.default_rng(0)
    data = {
        "y": random.normal(size=20),
        "name": [f"n{at}" for at in range(20)],
        "site": ["north"] * 20,
        "remarks": [None] * 20,
        "order": np.arange(1, 21),
        "street": [f"s{at % 9}" for at in range(20)],
    }
    model = mlrlang.fit("y ~ .", data)
    assert model.terms == ["order", "street"]
    assert {"identifier", "empty", "constant", "serial-number", "many-levels"} <= {
        note.code for note in model.notes
    }


def test_infinity_is_a_level_even_if_only_the_last_block_has_it():
    x = np.r_[np.arange(140_000) % 2, np.inf]
    model = mlrlang.fit("y ~ factor(x)", {"x": x, "y": np.sin(np.arange(len(x)))})
    assert list(model.coefficients.index) == ["(Intercept)", "factor(x)[1]", "factor(x)[Inf]"]


@pytest.mark.parametrize(
    "expression",
    ["day > 2024-02-29", "day - 2024-2-1", "1/2/2024 <= day", "ifelse(is.na(day), 2024-01-01, day)"],
)
def test_a_date_without_quotes_is_not_taken_for_arithmetic(expression):
    with pytest.raises(MlrError, match="is arithmetic and not a date"):
        derived(expression)

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlrlang.commands.declaration import commands
from mlrlang.commands.interpreter import parse_script
from mlrlang.commands.parsing import python_call
from mlrlang.commands.session import Session
from mlrlang.errors import MlrError, Source
from mlrlang.render import render_error
from mlrlang.syntax import unparse


def parsed(text):
    (call,) = parse_script(Session(), Source(text)).calls
    return call


def refused(text):
    with pytest.raises(MlrError) as caught:
        parse_script(Session(), Source(text))
    return caught.value


def test_no_word_is_reserved():
    call = parsed("fit where ~ as + fit + se where where > as weights=1/level se=hc3 as as")
    assert unparse(call.argument) == "where ~ as + fit + se"
    assert unparse(call.where) == "where > as"
    assert unparse(call["weights"]) == "1/level"
    assert (call["se"], call["level"], call.label) == ("HC3", 0.95, "as")


def test_values_of_options():
    call = parsed('load "d.csv" missing=c("", -200) encoding=utf-8, header=FALSE')
    assert call.given == {"missing": ("", "-200"), "encoding": "utf-8", "header": False}
    assert parsed("outliers rule=4 / n")["rule"] == "4/n"
    assert parsed("validate folds=all")["folds"] == "all"
    call = parsed("select mixed keep=a + b:c size=3")
    assert (call.argument, unparse(call["keep"]), call["size"]) == ("stepwise", "~ a + b:c", 3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(Intercept) = 2*(a + b)", [("`(Intercept)`", "2 * (a + b)")]),
        ("x:city[New York] = poly(x, 2)[1]", [("`x:city[New York]`", "`poly(x, 2)[1]`")]),
        ("R&D Spend - 1stFlr == 1e-3", [("`R&D Spend` - `1stFlr`", "0.001")]),
        ("I(a - b), cut(x, 2)[(0,5]] = `a-b`", [("`I(a - b)`", "0"), ("`cut(x, 2)[(0,5]]`", "`a-b`")]),
        ("a = b = 0", [("a", "0"), ("b", "0")]),
        ("level = 1, sea level = 2 level=0.9", [("level", "1"), ("`sea level`", "2")]),
    ],
)
def test_coefficients_are_typed_as_printed(text, expected):
    assert [tuple(map(unparse, sides)) for sides in parsed(f"test {text}").argument] == expected


def test_an_input_wins_over_an_option():
    call = parsed("predict level=3, X=1, unused=2 level=0.9")
    values, call = call.typed_values(["level", "x"], ["level", "x", "unused"])
    assert {name: unparse(node) for name, node in values.items()} == {"level": "3", "x": "1"}
    assert call.given == {"level": 0.9}
    with pytest.raises(MlrError, match="did you mean miles"):
        parsed("predict mils=1").typed_values(["miles"])


def test_python_values_get_the_same_checks():
    import numpy as np

    call = python_call("select", ["backward"], {"sl": np.float64(0.1), "keep": ["a", "b:c"], "size": None})
    assert (call["sl"], unparse(call["keep"]), call["size"]) == (0.1, "~ a + b:c", None)
    assert unparse(python_call("fit", ["y ~ x"], {"where": "x > 1"}).where) == "x > 1"
    assert len(python_call("test", [["a = 0", "city[X] = b"]], {}).argument) == 2
    for options in ({"sl": 5}, {"sl": float("nan")}, {"size": True}, {"keep": object()}, {"slstay": 0.1}):
        with pytest.raises(MlrError):
            python_call("select", ["backward"], options)


def test_an_error_as_it_prints():
    with pytest.raises(MlrError) as caught:
        parse_script(Session(), Source("show\nselect backward sl=5", "trips.mlr"))
    assert render_error(caught.value).splitlines() == [
        "error: sl= takes a number between 0 and 1, not 5",
        " --> trips.mlr:2:20",
        "  |",
        "2 | select backward sl=5",
        "  |                    ^",
        "  = for 5% write sl=0.05",
    ]


@pytest.mark.parametrize(
    ("text", "marked", "message", "hint"),
    [
        ("fti y ~ x", "fti", "no command fti", "did you mean fit?"),
        ("fit y x z", "x", "has no ~", "y ~ x + z"),
        ("fit y ~", "~", "nothing follows ~", "name the inputs"),
        ("fit y ~ Lot Area", "Lot Area", "nothing joins", "`Lot Area`"),
        ("fit y ~ 1stFlr", "1stFlr", "nothing joins", "`1stFlr`"),
        ("fit y ~ a, b", ",", "a comma", "join terms with +"),
        ("fit y ~ log(a + b\nshow", "(", "never closed", "missing )"),
        ("fit y ~ a)", ")", "closes nothing", "missing ("),
        ("fit y ~ `a b\nfit y ~ `c`", "`", "never closed", "another `"),
        ("fit y ~ a − b", "−", "cannot be used", "plain hyphen"),
        ("fit d$y ~ x", "$", "cannot be used", "column alone"),
        ("fit y ~ Temp°C", "°", "cannot be used", "`Temp°C`"),
        ("fit y ~ x where a = 1", "=", "cannot be used", "=="),
        ("fit y ~ x where a > 1 && b", "&&", "not an operator", "write &"),
        ("fit y ~ x where a > 1 and b", "and", "not an operator", "write &"),
        ("fit y ~ x where 1 < x < 5", "<", "chained", "&"),
        ("fit y ~ x wieghts=w", "wieghts", "no option wieghts", "weights"),
        ("fit y ~ x se=HC9", "HC9", "classical, HC0", "se="),
        ("fit y ~ x level=0.9 level=0.8", "level=0.8", "twice", "remove"),
        ("fit y ~ x as", "as", "needs a name", "as first"),
        ("fit y ~ a\n+ b", "+", "no command +", "end that line with the +"),
        ('filter city = "Izmir"', 'city = "Izmir"', "==", 'city == "Izmir"'),
        ("load data/my-file.csv", "data/my-file.csv", "in quotes", '"data/my-file.csv"'),
        ("load deliveries", "deliveries", "in quotes", "load example deliveries"),
        ("load “d.csv”", "“", "cannot be used", "straight quote"),
        ('load "d.csv', '"', "never closed", 'another "'),
        ('load "d.csv" sep=;', "=", "value is missing", 'sep=";"'),
        ('load "d.csv" memory=500 MB', "500 MB", "more than one word", '"500 MB"'),
        ("select", "select", "method is missing", "backward|forward"),
        ("select backwards", "backwards", "no method", "did you mean backward?"),
        ("describe a b", "a b", "nothing joins", "a comma"),
        ("summary as m", "as m", "does not take as", "table or a model"),
        ("keep x where x > 1", "where x > 1", "does not take where", "filter"),
        ("fit y ~ x where x > 10,000", "10,000", "cannot hold a comma", "10000"),
        ("plot profit", "profit", "no kind of plot", "plot histogram profit"),
        ("plot residual", "residual", "no kind of plot", "did you mean residuals?"),
        ("profit", "profit", "no command", "help lists them"),
        ("fit y ~ c.x##i.g", "##", "not an operator", "fit y ~ x*factor(g)"),
        ("fit y ~ x se=robust", "robust", "HC3", "se=HC1 for Stata's"),
    ],
)
def test_errors_teach(text, marked, message, hint):
    error = refused(text)
    assert error.span.text == marked
    assert message in error.message
    assert hint in error.hint


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("m <- lm(y ~ x + poly(z, 2), data=d)", "fit y ~ x + poly(z, 2) as m"),
        ("summary(lm(y ~ log(x), d))", "fit y ~ log(x)"),
        ("lm(y ~ x, data = d, weights = w, subset = x > 0)", "fit y ~ x where x > 0 weights=w"),
        ("m = smf.ols('y ~ x', data=d).fit()", "fit y ~ x as m"),
        ("summary(m)", "use m; summary"),
        ("anova(m1, m2)", "compare m1, m2"),
        ('d <- read.csv("d.csv")', 'load "d.csv" as d'),
        ("d$z <- log(d$x)", "let z = log(x)"),
        ("step(m)", "select backward by=aic"),
        ("library(car)", "there are no packages: help lists it all"),
        ("y ~ a + b", "fit y ~ a + b"),
        ("?fit", "help fit"),
        ("regress y x", "fit y ~ x"),
        ("reg y c.x##i.g z if x > 0, robust", "fit y ~ x*factor(g) + z where x > 0 se=HC1"),
        ("reg y x, vce(cluster firm)", "fit y ~ x cluster=firm"),
        ("fit y ~ x, robust", "fit y ~ x se=HC1"),
        ("gen z = x^2", "let z = x^2"),
        ("drop if x < 0", "filter x >= 0 | is.na(x)"),
        ("proc reg data=d", "fit y ~ a + b"),
        (
            "model y = a b / selection=stepwise sle=0.1 slstay=.2",
            "y ~ a + b; select stepwise enter=0.1 stay=.2",
        ),
        ("select backward slstay=0.1", "stay="),
        ("slstay=0.1", "select backward stay=0.1"),
        ("select selection=backward", "select backward"),
        ("m1 <- fit y ~ x", "fit y ~ x as m1"),
        ('fit "y ~ x"', "fit y ~ x"),
        ("let z <- x / 2", "let z = x / 2"),
        ("rename old to new", "rename new = old"),
        ("screen y", "screen y ~ ."),
        ("screen log(y) above=0.9", "screen log(y) ~ . above=0.9"),
        ("fit `sale price` where x > 0", "fit `sale price` ~ . where x > 0"),
        ("index firm", "index group=firm, or index time=firm; index none undoes an index"),
        ("index firm, year", "index group=firm:year, or if year is the time: index group=firm time=year"),
        ("index firm plant year", "index group=firm:plant time=year"),
        ("index c(firm, year)", "index group=firm time=year"),
        ("index firm time=year", "index group=firm time=year"),
        ("index group=firm, plant time=year", "index group=firm:plant time=year"),
        ("update + x", "update . ~ . + x"),
        ("split 80/20", "split test=0.2"),
        ("split train=0.7", "split test=0.3"),
        ("split test=25%", "split test=0.25"),
        ("select backward 0.1", "select backward sl=0.1"),
        ("summarize a b, detail", "describe a, b"),
        ("cor(d$a, d$b)", "correlate a, b"),
        ("plot(x, y)", "plot y ~ x"),
        ("scatter y x", "plot y ~ x"),
        ("hist x", "plot histogram x"),
        ("anova m1", "use m1; anova"),
        ("import delimited using d.csv, clear", 'load "d.csv"'),
        ("fit y ~ x data=d", "makes another table current"),
    ],
)
def test_other_languages_are_translated(text, hint):
    assert refused(text).hint.endswith(hint)


OPTIONS = sorted({f"{name}=" for found in commands().values() for name in found.option_by_name})
PIECES = [
    *"~+-*/^:,=()[]`\"'.;#\n!&|<$\0é−",
    "%in%",
    "==",
    "where",
    "as",
    "x",
    "y",
    "c(",
    "1",
    "0.5",
    "1e400",
]
soup = st.lists(st.sampled_from(PIECES) | st.sampled_from(OPTIONS) | st.sampled_from(["x", " "]), max_size=10)
statements = st.builds(
    lambda word, gap, parts: f"{word} {gap.join(parts)}",
    st.sampled_from([*commands(), "m", "reg", "model"]),
    st.sampled_from(["", " "]),
    soup,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=1_200)
@given(statements | st.text(max_size=20))
def test_any_text_parses_or_is_explained(text):
    try:
        parse_script(Session(), Source(text))
    except MlrError as error:
        assert error.hint
        assert 0 <= error.span.start <= error.span.end <= len(text)
        assert render_error(error).startswith("error: ")

"""`export model`: on synthetic rows, real databases give what `predict` gives, or like it give nothing."""

import csv

import numpy as np
import pytest

import mlrlang
from mlrlang.commands.interpreter import run
from mlrlang.commands.session import Session
from mlrlang.errors import MlrError

from support.databases import ENGINES, connected, create, quoted
from support.oracle import agree

ODD = 'it\'s "odd"; --'
"""The name of a column. Its levels try to end a literal, a comment and a statement."""
LEVELS = ["O'Neil", "a\\", "x'); DROP TABLE data; --", "v1", "50% /* $1 :x ?", "two\nlines"]
TYPES = {
    "id": "INTEGER",
    **dict.fromkeys(["x", "z", "gappy"], "DOUBLE PRECISION"),
    **dict.fromkeys(["k", "firm", "v1"], "INTEGER"),
    **dict.fromkeys(["f", "g", "town", ODD], "TEXT"),
    "b": "BOOLEAN",
    "day": "DATE",
    "moment": "TIMESTAMP",
}


def synthetic(seed, n, new):
    """New rows reach past the fitted ones, and have gaps and levels of their own."""
    random = np.random.default_rng(seed)

    def levels(known, *strangers):
        return random.choice(np.array([*known, *known, *(strangers if new else ())], object), n)

    seconds = random.integers(0, 4 * 365 * 86_400, n) * (40 if new else 1) - (3e9 if new else 0)
    moments = np.datetime64("1999-01-01T00:00:00") + seconds.astype(int)
    columns = {
        "id": np.arange(n),
        "x": random.uniform(*((-2, 12) if new else (0.5, 9)), n).round(2),
        "z": random.normal(0, 2, n).round(1),
        "gappy": np.where(random.random(n) < 0.2, None, random.normal(size=n)),
        "k": levels([2, 5, 11], 7),
        "firm": levels(range(1, 41), 99, 100),
        "v1": random.integers(-5, 6, n),
        "f": levels(list("abcd"), "e"),
        "g": levels(["Up", "down"]),
        "town": levels(["İzmir", "IZMIR", "Çorum", "çorum", "МОСКВА", "Москва"], "Van"),
        ODD: levels(LEVELS, "'"),
        "b": random.random(n) < 0.5,
        "day": moments.astype("datetime64[D]").astype(str),
        "moment": np.char.replace(moments.astype(str), "T", " "),
    }
    if new:
        return {
            name: np.where((random.random(n) < 0.02) & (name != "id"), None, own)
            for name, own in columns.items()
        }
    eta = columns["x"] / 5 - 1 + (columns["f"] == "b") + columns["z"] / 4
    columns["y"] = np.exp(1 + eta / 2 + random.normal(size=n) / 3)
    columns["won"] = (random.random(n) < 1 / (1 + np.exp(-eta))).astype(int)
    columns["count"] = random.poisson(np.exp(1 + eta / 2))
    return columns


def rows_of(columns):
    return list(zip(*(own.tolist() for own in columns.values()), strict=True))


def write(path, columns):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *rows_of(columns)])


NEW = synthetic(1, 150, new=True)
NUMBERS = [
    "x", "z", "v1", "gappy", "log(x)", "log(x, 3)", "log1p(x)", "sqrt(x)", "exp(z/3)", "I(x^2)",
    "I(x^-1.5)", "I(x^z)", "I(1/x)", "I(v1/k)", "I(v1 %% 3)", "abs(z)", "I(sin(x) - cos(-z))",
    "floor(log10(10^v1))", "ceiling(log2(x))", "round(x, 1)", "round(5 * v1, -1)", "pmin(x, 5, k)",
    "pmax(gappy, z, na.rm=TRUE)", "center(x)", "scale(z)", "standardize(x)", "I(x - mean(x))",
    "mean(x, by=f)", "count(by=f:g)", "ifelse(b & z > 0 | !(x < 3), x, -z)", "poly(x, 4)",
    "poly(z, 2, raw=TRUE)", "ns(x, df=4)", "bs(x, df=6)", "bs(z, knots=c(0, 0), degree=2)", "day", "moment",
    "year(day)", 'I(day - "2001-02-03")', "as.numeric(cut(x, 3))", "as.numeric(factor(k))",
]  # fmt: skip
FACTORS = [
    "f", "g", "b", f"`{ODD}`", "factor(k)", "C(f, sum)", "C(k, poly)", 'relevel(f, ref="c")', "lower(town)",
    'factor(f, levels=c("b", "a", "c"), labels=c("B", "A", "A"))', "factor(k, levels=c(11, 2))",
    "lump(firm, 9)", "lump(f, 70)", "interaction(g, b)", "cut(x, 3)",
    "cut(z, c(-Inf, 0, 1, Inf), right=FALSE)", "is.na(gappy)",
    "cut(x, quantile(x, c(0, 0.5, 1)), include.lowest=TRUE)", "factor(month(day))",
    "factor(weekday(moment))", 'I(f == "a")', 'I(f %in% c("b", "e", NA))', "I(k %in% c(2, 7))",
    'I(day >= "2001-01-01")', "I(x > median(x))", 'ifelse(z > 0, f, "low")', 'I(factor(k) != "5")',
]  # fmt: skip
RESPONSES = [
    "y ~ {}", "log(y) ~ {}", "log10(y + 1) ~ 0 + {}", "sqrt(y) ~ {} weights=k", "I(1/y) ~ {}",
    "I(y^3) ~ {}", "won ~ {} method=logistic", "count ~ {} + offset(log(k)) method=poisson",
    "y ~ {} | firm + g", "y ~ {} by=g",
]  # fmt: skip


def random_models():
    """Every number and every factor comes up, alone or in an interaction."""
    random = np.random.default_rng(2)
    factors = np.resize(random.permutation(FACTORS), len(NUMBERS))
    for at, (number, factor) in enumerate(zip(NUMBERS, factors, strict=True)):
        yield "fit " + RESPONSES[at % len(RESPONSES)].format(f"{number} {random.choice(['+', '*'])} {factor}")


SCRIPTS = [
    *random_models(),
    "fit y ~ 1",
    "fit y ~ x + town",
    "let x = x * 2; let r = x / k; rename w = z; let big = r > 2; fit y ~ r * big + w + x",
    'fill gappy with=median by=f; fill f with="none"; fill x, day with=mean; fill b with=FALSE; '
    "fit y ~ gappy + f + x + day + b",
    "let c = cut(x, 4); let n = as.numeric(c); fit y ~ n + c:z",
    'fit y ~ f * g * x where f != "c" | g != "Up"',
    'fit y ~ f * g where f != "a" | g != "Up"',
    "let total = ifelse(id < 75, x + z, x); fit y ~ x + z + total where id < 75",
    'let won = won * (f != "d"); fit won ~ f + x method=logistic',
    "let size = firm %% 4 + (id < 20); fit y ~ x + size | firm where id >= 20",
    'fit y ~ x | firm + f where (firm < 20) == (f %in% c("a", "b"))',
    "fit y ~ x | f:g | z ~ v1 + k",
    "fit count ~ x | firm method=poisson",
    'let count = count * (f != "d"); fit count ~ x + f | g method=poisson',
    'let size = ifelse(g == "Up", 3 + (id < 20), z); fit y ~ x + size by=g where id >= 20',
    "fit y ~ x + z + f + factor(k) method=lasso",
    "fit y ~ x + f method=quantile",
    "fit y ~ x + f method=robust",
    'summarise m = mean(z), big = mean(x) > 4.7 by=f:k as s; load "fit.csv"; '
    "join s on=c(f, k); fit y ~ m + big",
    'fit y ~ ns(x, 3) + f; save "m.json"; open "m.json"',
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sql")
    write(folder / "fit.csv", synthetic(0, 300, new=False))
    write(folder / "new.csv", NEW)
    return folder


@pytest.fixture(scope="module", params=ENGINES)
def database(request):
    with connected(request.param) as connection:
        create(connection, "data", TYPES, rows_of(NEW))
        as_text = [tuple("" if cell is None else f" {cell} " for cell in row) for row in rows_of(NEW)]
        create(connection, ODD, dict.fromkeys(TYPES, "TEXT"), as_text)
        yield connection


@pytest.fixture(scope="module")
def exported(folder):
    """A script's query and predictions, worked out once for all the databases."""
    known = {}

    def export(script, options=""):
        if (script, options) not in known:
            with pytest.MonkeyPatch.context() as patch:
                patch.chdir(folder)
                whole = f'load "fit.csv"; index none; {script}; export model "m.sql" {options}; '
                whole += f'predict "new.csv" {options if "unseen" in options else ""}'
                predictions = run(Session(), whole)[-1].tables["predictions"].columns["fit"]
            known[script, options] = (folder / "m.sql").read_text(encoding="utf-8"), predictions
        return known[script, options]

    return export


def assert_predicts(database, query, want):
    rows = sorted(database.execute(query).fetchall(), key=lambda row: int(row[0]))
    assert len(rows[0]) == len(TYPES) + 1 and np.isfinite(want).any()
    got = np.array([row[-1] for row in rows], float)
    want = np.where(np.isfinite(want), want, np.nan)
    np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-10 * np.nanmedian(np.abs(want)))


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_query_predicts_as_predict_does(database, exported, script):
    assert_predicts(database, *exported(script))


@pytest.mark.parametrize(
    "formula",
    [
        "log(y) ~ f * x + factor(k) * town",
        "y ~ x + C(f, sum):factor(k) + b",
        "y ~ x + f + factor(k) method=lasso",
        "won ~ x * f + factor(k) method=logistic",
        'I(won | f == "a") ~ x + f method=logistic',
        "count ~ x + f | firm method=poisson",
        "y ~ x + f | firm + town",
        "count ~ x | firm method=poisson",
        "y ~ x + factor(k) by=f",
        'y ~ f * g where f != "a" | g != "Up"',
    ],
)
def test_new_levels_can_be_averaged_as_predict_does(database, exported, formula):
    query, want = exported(f"fit {formula}", "unseen=average")
    assert np.isnan(want).sum() < np.isnan(exported(f"fit {formula}")[1]).sum()
    assert_predicts(database, query, want)


def test_a_table_of_text_with_an_odd_name_is_read_as_a_file_would_be(database, exported):
    query, want = exported(f"fit y ~ x + factor(k) + b + `{ODD}` + moment", f"table=`{ODD}`")
    assert quoted(ODD) in query
    assert_predicts(database, query, want)


def test_a_column_that_the_table_lacks_is_an_error_and_never_text(database, exported):
    create(database, "narrow", {"id": "INTEGER"}, [(1,)])
    with pytest.raises(Exception, match=r"(?i)column"):
        database.execute(exported("fit y ~ f", "table=narrow")[0])


@pytest.mark.parametrize(
    ("script", "code", "named"),
    [
        ('fit y ~ lag(x); export model "m.sql"', "not-in-sql", "lag(x)"),
        ('let t = row(); fit y ~ t; export model "m.sql"', "not-in-sql", "row()"),
        ('fit y ~ I(f < "c"); export model "m.sql"', "not-in-sql", "<"),
        ('fit y ~ x; export model "m.csv"', "unknown-format", ".sql"),
        ('fit y ~ x; export coefficients "m.sql"', "unknown-format", "export model"),
        ('fit y ~ x; export data "m.csv" table=t', "bad-option", "export model"),
        ('fit y ~ x; save "m.sql"', "unknown-format", 'export model "m.sql"'),
    ],
)
def test_what_cannot_be_written_is_refused_by_name(folder, tmp_path, monkeypatch, script, code, named):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(MlrError) as caught:
        run(Session(), f'load "{folder.as_posix()}/fit.csv"; {script}')
    assert caught.value.code == code and named in str(caught.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore::mlrlang.MlrWarning")
def test_a_model_of_a_frame_keeps_its_levels_and_a_file_its_missing_codes(database, tmp_path):
    columns = {
        "y": [1.0, 2, 4, 3, 7, 5, 9],
        "x": [1, -99, 3, 5, 2, 8, 4],
        "g": ["NA", "b", "NA", "?", "b", "?", "b"],
    }
    write(tmp_path / "d.csv", {name: np.array(own) for name, own in columns.items()})
    create(
        database, "small", {"x": "INTEGER", "g": "TEXT"}, list(zip(columns["x"], columns["g"], strict=True))
    )
    coded = mlrlang.Interpreter()
    script = f'load "{tmp_path.as_posix()}/d.csv" missing=c("-99", "?"); fill x with=0; fit y ~ x + g'
    coded.run(f'{script}; save "{tmp_path.as_posix()}/m.json"')
    for model, rows in [
        (mlrlang.fit("y ~ x + g", columns), columns),
        (mlrlang.load_model(tmp_path / "m.json"), tmp_path / "d.csv"),
    ]:
        model.export("model", tmp_path / "m.sql", table="small")
        got = {x: fit for x, _, fit in database.execute((tmp_path / "m.sql").read_text()).fetchall()}
        agree([got[x] for x in columns["x"]], model.predict(rows)["fit"])

"""On any small table, each command gives a result that prints, or an error that it foresaw."""

import numpy as np
import pytest

from mlrlang.errors import MlrError
from mlrlang.render import render

from support.sessions import last, session_on

PIECES = [
    *"abcd" * 4,
    *(
        "log(a)",
        "poly(b, 2)",
        "ns(c, 2)",
        "factor(d)",
        "scale(a)",
        "I(a/b)",
        "I(c > 0)",
        "is.na(b)",
        "month(d)",
    ),
    *("C(a, sum)", "cut(b, 2)", "offset(c)", "ifelse(is.na(b), 0, b)", "I(a == a)", "pmax(c, 1)", "I(d^2)"),
]


def column(random, n):
    makers = [
        lambda: random.normal(size=n),
        lambda: random.lognormal(size=n) * 10.0 ** random.integers(-12, 12),
        lambda: 1e9 + random.integers(0, 5, n),
        lambda: random.integers(0, 3, n).astype(float),
        lambda: np.where(random.random(n) < 0.3, np.nan, random.uniform(1, 9, n)),
        lambda: random.choice([0.1, np.nan, np.inf, 1e300][: random.integers(1, 5)], n),
        lambda: np.full(n, np.nan),
        lambda: random.random(n) < 0.5,
        lambda: np.datetime64("2020-01-01T00", "h") + random.integers(0, 999, n) * random.choice([1, 24]),
        lambda: random.choice(np.array(["u", "v", None, "w", "<b>"], object)[: random.integers(1, 6)], n),
        lambda: np.array([f"id{at % 25}" for at in range(n)], object),
    ]
    return makers[random.integers(len(makers))]()


def outcome(statement, session):
    try:
        result = last(statement, session)
    except MlrError as error:
        if error.code == "internal":
            raise AssertionError(statement) from error.__cause__
        return None
    for format in ("text", "json", "markdown"):
        assert " nan" not in render(result, format), statement
    return result


@pytest.mark.parametrize("seed", range(150))
def test_no_table_breaks_a_command(seed):
    random = np.random.default_rng(seed)
    n = random.choice([1, 2, 3, 8, 40, 40, 90, 90])
    y = random.lognormal(size=n) if seed % 5 else column(random, n)
    session = session_on({"y": y, **{name: column(random, n) for name in "abcd"}}, blocks=seed % 2)
    if seed % 25 == 0:
        outcome("filter row() < 0", session)
    assert outcome("describe", session) and outcome("table a", session) and outcome("table b, c", session)
    outcome("correlate", session)
    outcome("correlate a method=spearman", session)

    if seed % 3 == 0:
        outcome(f"let d = {random.choice(['a * b', 'a^2', 'c > 0', 'b - mean(a)', 'factor(a)'])}", session)
    for _ in range(4):
        pieces = random.choice(PIECES, random.integers(1, 4))
        right = pieces[0] + "".join(random.choice([" + ", " + ", " * ", ":"]) + piece for piece in pieces[1:])
        formula = f"{random.choice(['y', 'log(y)'])} ~ {random.choice([right, right, right + ' - 1', '.'])}"
        if screened := outcome(f"screen {formula}", session):
            assert outcome(screened.closing[-2], session), formula
        fitted = outcome(f"fit {formula} se={random.choice(['classical', 'HC1'])}", session)
        if fitted and (explained := outcome("explain", session)):
            total = explained.tables["shares"].columns["r2"].sum()
            assert np.isnan(total) or total == pytest.approx(fitted.values["r2"], abs=1e-5), formula

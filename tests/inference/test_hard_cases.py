"""Degenerate models, ill-conditioned designs, huge factors and tables read in blocks."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.special import fdtr, fdtrc

from mlrlang.errors import MlrError
from mlrlang.render import render
from mlrlang.stats.inference.serial import _smaller_tail

from support.exact import exact_sse
from support.oracle import agree, close
from support.sessions import InBlocks, by_name, codes, last, session_in_blocks_of, session_on

COMMANDS = [
    *(f"anova type={kind}" for kind in (1, 2, 3)),
    "vif",
    "diagnose",
    "diagnose order=z",
    *(f"outliers rule={rule}" for rule in ("mean", "4/n", "studentized")),
    "compare",
    "outliers remove",
]


def synthetic(n, units=4, seed=0):
    random = np.random.RandomState(seed)
    x, z, unit = random.standard_normal(n), random.standard_normal(n), random.randint(units, size=n)
    return {
        "y": x + np.sin(unit) + random.standard_normal(n),
        "x": x + unit % 3,
        "z": z,
        "w": random.uniform(1, 3, n),
        "f": [f"f{code}" for code in random.randint(3, size=n)],
        "unit": [f"u{code:04}" for code in unit],
        "one": np.ones(n),
        "zero": np.zeros(n),
    }


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 12])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 0",
        "y ~ 1",
        "y ~ x",
        "y ~ 0 + zero",
        "y ~ 0 + one weights=w",
        "y ~ x + z + one + zero se=HC3",
        "one ~ x",
        "zero ~ x",
        "I(2*x) ~ x + z se=HC1",
        "y ~ x + I(row() == 1) se=HC2",
        "y ~ x * f cluster=I(row() %% 2)",
        "I((-1)^row()) ~ 1",
    ],
)
def test_degenerate_models_give_results(n, formula):
    session = session_on(synthetic(n))
    try:
        last(
            f"fit {formula.split()[0] if formula[0] != 'I' else 'y'} ~ 0 as empty; fit {formula} as m",
            session,
        )
    except MlrError as error:
        assert error.code == "constant"
        return
    for statement in COMMANDS:
        try:
            result = last(statement, session)
        except MlrError as error:
            assert (statement, error.code) == ("outliers remove", "constant"), error.__cause__
            continue
        assert "nan" not in render(result, "text")
        assert "NaN" not in render(result, "json")


@pytest.mark.parametrize(
    ("script", "code"), [("fit y ~ x + z", "saturated"), ("fit I(2*x) ~ x", "exact-fit")]
)
def test_without_residuals_there_are_no_tests(script, code):
    session = session_on(synthetic(3))
    last(script, session)
    anova, test, diagnose, outliers = (last(s, session) for s in ("anova", "test x", "diagnose", "outliers"))
    assert all(code in codes(result) for result in (anova, test, diagnose, outliers))
    assert by_name(anova, "anova")["x"]["ss"] > 0
    assert np.isnan([by_name(anova, "anova")["x"]["f"], test.values["f"], test.values["se"]]).all()
    assert by_name(diagnose, "checks")["normality"]["verdict"] == "untested"
    assert not len(outliers.tables["outliers"])


def test_an_ill_conditioned_polynomial_keeps_its_digits():
    x = np.arange(60.0, 100.0)
    y = np.round(1000 * np.sin(x / 7)) + np.random.RandomState(0).randint(50, size=40)
    powers = [x**degree for degree in range(8)]  # Exact, and their cross-products have a condition past 1e18.
    session = session_on({"y": y, **{f"x{degree}": powers[degree] for degree in range(1, 8)}})
    last("fit y ~ .", session)
    others = [powers[:degree] + powers[degree + 1 :] for degree in range(1, 8)]
    sequence = [exact_sse(powers[:count], y) for count in range(1, 9)]

    def column(statement, field):
        return last(statement, session).tables[statement.split()[0]].columns[field][:7]

    agree(column("anova type=1", "ss"), [a - b for a, b in pairwise(sequence)], 1e-5)
    agree(column("anova", "ss"), [exact_sse(rest, y) - sequence[-1] for rest in others], 1e-6)
    vifs = [
        exact_sse(powers[:1], own) / exact_sse(rest, own)
        for own, rest in zip(powers[1:], others, strict=True)
    ]
    agree(column("vif", "gvif"), vifs, 1e-6)
    joint = (sequence[2] - sequence[-1]) / 5 / (sequence[-1] / 32)
    agree(last("test x3, x4, x5, x6, x7", session).values["f"], joint, 1e-6)


@pytest.mark.parametrize("formula", ["y ~ x * f + z", "y ~ x + z + I(x + z) + f"])
def test_the_units_of_the_columns_do_not_matter(formula):
    plain = synthetic(80)
    plain["x"], plain["z"] = np.round(plain["x"] * 64), np.round(plain["z"] * 64)
    moved = {
        **plain,
        "x": (plain["x"] + 2.0**27) * 2.0**-40,
        "z": plain["z"] * 2.0**-40,
        "y": plain["y"] * 1e30,
    }
    for statement, table, field in [
        ("anova", "anova", "p"),
        ("anova type=1", "anova", "p"),
        ("diagnose", "checks", "p"),
    ]:
        got, want = (
            last(f"fit {formula}; {statement}", each).tables[table].columns[field] for each in (moved, plain)
        )
        close(got, want, 1e-5)


@pytest.mark.parametrize("df", [(1, 1), (1, 97), (97, 1), (3, 2), (50, 48)])
@pytest.mark.parametrize("f", [1e-4, 0.5, 1, 1.1, 30, 1e4])
def test_the_exact_tail_of_a_quadratic_form_against_the_f_distribution(df, f):
    weights = np.repeat([1 / df[0], -f / df[1]], df)
    agree(_smaller_tail(weights), min(fdtr(*df, f), fdtrc(*df, f)))


def test_a_factor_of_thousands_of_levels_against_refits():
    session = session_on(synthetic(30_000, units=5_000))
    sse = {
        right: last(f"fit y ~ {right}", session).values["sse"]
        for right in ("1", "x", "x + unit", "x + f", "unit + f", "x + unit + f")
    }
    full, levels = sse["x + unit + f"], len(session.table.levels("unit"))
    first, second, third = (by_name(last(f"anova type={kind}", session), "anova") for kind in (1, 2, 3))
    steps = [sse["1"] - sse["x"], sse["x"] - sse["x + unit"], sse["x + unit"] - full]
    agree([first[term]["ss"] for term in ("x", "unit", "f")], steps, 1e-8)
    for table in (second, third):
        assert table["unit"]["df"] == levels - 1
        agree([table["x"]["ss"], table["unit"]["ss"]], [sse["unit + f"] - full, sse["x + f"] - full])
    inflation = by_name(last("vif", session), "vif")["x"]["gvif"]
    assert by_name(last("diagnose", session), "checks")["independence"]["verdict"] == "ok"
    agree(inflation, 1 / (1 - last("fit x ~ unit + f", session).values["r2"]))

    robust = last("fit y ~ x + unit + f cluster=unit; anova", session)
    assert by_name(robust, "anova")["x"]["f"] > 0
    assert np.isnan(by_name(robust, "anova")["unit"]["f"])
    assert "undefined" in codes(robust)


@pytest.mark.parametrize(
    "script", ["x * f + z weights=w where z < 1", "x + unit se=HC1 where row() %% 70 > 28"]
)
@pytest.mark.parametrize("n", [90, 700])
def test_blocks_give_the_same_results(script, n):
    columns = synthetic(n, units=130 if n > 100 else 5)
    sessions = [session_on(columns, blocks) for blocks in (False, True)]
    for session in sessions:
        last(f"fit y ~ x {script[script.index(' we' if 'weights' in script else ' se') :]} as a", session)
        last(f"fit y ~ {script} as b", session)
    for statement in COMMANDS:
        whole, blocked = (last(statement, session) for session in sessions)
        assert codes(whole) == codes(blocked)
        for name, grid in whole.tables.items():
            for field, cells in grid.columns.items():
                if any(isinstance(cell, str) for cell in cells):
                    assert list(blocked.tables[name].columns[field]) == list(cells)
                else:
                    close(np.array(blocked.tables[name].columns[field], float), cells, 1e-8)


def test_tasks_can_be_sent_to_other_processes_without_the_table(monkeypatch):
    import cloudpickle

    session, local = session_on(synthetic(700, units=130), blocks=True), InBlocks.map
    last("fit y ~ x as a; fit I(y + x^2) ~ x + unit + z weights=w as b", session)

    def remote(table, task, *given, **named):
        sent = cloudpickle.dumps(task)
        assert b"InBlocks" not in sent
        answers = local(table, cloudpickle.loads(sent), *given, **named)
        return (cloudpickle.loads(cloudpickle.dumps(answer)) for answer in answers)

    monkeypatch.setattr(InBlocks, "map", remote)
    for statement in COMMANDS:
        if "order" not in statement:
            assert last(statement, session).tables


def test_a_table_too_large_to_sort_is_never_checked_in_the_wrong_order():
    def diagnosed(t):
        table = {"t": t, "x": t % 7, "y": np.sin(t / 10)}
        return last("index time=t; fit y ~ x; diagnose", session_in_blocks_of(100_000, table))

    times = np.arange(1_400_000)
    with pytest.raises(MlrError, match="another order than the file's"):
        diagnosed(np.roll(times, 1))
    checks = by_name(diagnosed(times), "checks")
    assert checks["independence"]["statistic"] < 0.1  # Neighbours on a slow wave are nearly equal.


def test_reset_and_breusch_pagan_under_fixed_effects_are_those_of_the_regressions_with_dummies():
    random = np.random.RandomState(0)
    g, (x, z, noise) = np.repeat(np.arange(12), 5), random.normal(size=(3, 60))
    y = g + x + z + x**2 / 3 + noise * np.exp(z / 2)
    checks = by_name(last("fit y ~ x + z | g; diagnose", {"g": g, "x": x, "z": z, "y": y}), "checks")

    def left(response, *columns):
        design = np.column_stack(columns)
        return response - design @ np.linalg.lstsq(design, response)[0]

    design = np.column_stack([x, z, np.eye(12)[g]])
    part, plain = design[:, :2] @ np.linalg.lstsq(design, y)[0][:2], left(y, design)
    wider = left(y, design, part**2, part**3)
    assert checks["linearity"]["statistic"] == pytest.approx((plain @ plain / (wider @ wider) - 1) * 44 / 2)
    squares = plain**2 / (1 - (np.linalg.qr(design)[0] ** 2).sum(axis=1))
    r2 = 1 - left(squares, np.ones(60), x, z).var() / squares.var()
    assert checks["variance"]["statistic"] == pytest.approx(60 * r2)


@pytest.mark.parametrize("statement", ["test x", "anova"])
@pytest.mark.parametrize(
    ("fit", "code"), [("fit y ~ x cluster=g", "few-clusters"), ("fit y ~ x + z; select backward", "selected")]
)
def test_tests_say_when_their_p_values_are_too_small(statement, fit, code):
    x, z, noise = np.random.RandomState(0).normal(size=(3, 40))
    table = {"x": x, "z": z, "g": np.arange(40) % 5, "y": 2 * x + noise}
    (note,) = last(f"{fit}; {statement}", table).notes
    assert note.code == code and "p-values" in note.message
    assert not last(f"fit y ~ x; {statement}", table).notes


def test_a_sound_model_with_instruments_is_offered_only_plots_that_it_has():
    z, u, v = np.random.RandomState(1).normal(size=(3, 200))
    session = session_on({"z": z, "d": z + v, "y": z + v + u})
    offered = last("fit y ~ 1 | d ~ z; diagnose", session).closing
    assert offered[0].startswith("Nothing calls for a change")
    assert last(offered[1], session).plots


def test_an_order_leaves_out_the_rows_that_separation_predicts_perfectly():
    x, noise = np.random.RandomState(0).normal(size=(2, 60))
    g = np.where(np.arange(60) < 8, "sure", "open")
    table = {"x": x, "g": g, "t": np.arange(60)[::-1], "y": (x + noise > 0) | (g == "sure")}
    whole, rest = (
        by_name(last(f"fit {fit} method=logistic; diagnose order=t", table), "checks")["independence"]
        for fit in ("y ~ x + g", 'y ~ x where g == "open"')
    )
    assert whole["statistic"] == pytest.approx(rest["statistic"])

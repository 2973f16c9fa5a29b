"""describe, table, correlate and screen on awkward tables."""

import numpy as np
import pytest

from mlrlang.commands.session import Session
from mlrlang.data.column import Column, Field
from mlrlang.data.frames import from_frame
from mlrlang.data.table import MemoryTable
from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset
from mlrlang.render import render

from support.exploring import TABLE, last
from support.oracle import agree
from support.sessions import InBlocks, by_name, codes, rows_of, session_in_blocks_of, session_on

N = 60
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=N)


def awkward():
    table = from_frame(
        {
            "y": X + RANDOM.normal(size=N),
            "x": X,
            "same": np.full(N, 0.1),
            "nothing": np.full(N, np.nan),
            "one": ["a"] * N,
            "name": [f"row {at}" for at in range(N)],
            "day": np.datetime64("2024-01-01") + np.arange(N)[::-1] * 3,
            "flag": RANDOM.random(N) < 0.3,
            "R&D spend": np.where(np.arange(N) < 50, np.nan, X),
        }
    )
    stray = MlrError("mixed-column", 'hp has "n.k." in row 3', "use as.numeric(hp)")
    hp = Column("mixed", np.arange(N) % 3, ("1", "2", "n.k."), np.array([1, 2, np.nan]))
    fields = {**table.fields, "hp": Field("mixed", fault=stray)}
    return Session(table=Dataset(MemoryTable({**table.columns, "hp": hp}, fields, N)))


def error_of(script, columns=TABLE):
    with pytest.raises(MlrError) as caught:
        last(script, columns)
    return caught.value


def printed_fit(result, width=80):
    """The suggested statement, as someone would copy it from the screen."""
    return render(result, "text", width=width).partition("Suggested:\n\n")[2].partition("\n\n")[0]


def test_describe_takes_every_kind_of_column():
    result = last("describe", awkward())
    found = by_name(result, "columns")
    assert [row["type"] for row in found.values()].count("number") == 5
    assert (found["same"]["sd"], found["same"]["q3"], found["nothing"]["missing"]) == (0, 0.1, N)
    assert by_name(result, "factors")["name"]["commonest"] == "all differ"
    assert str(by_name(result, "dates")["day"]["min"]) == "2024-01-01"
    assert codes(result) == ["empty", "constant", "mixed-column"]
    assert "n.k." in result.notes[-1].message


def test_describe_counts_infinite_values_as_r_does():
    # R: x <- c(-Inf, 1, 2, 3, 4, NA); quantile(x, na.rm = TRUE); mean(x, na.rm = TRUE)
    result = last("describe", {"x": np.array([-np.inf, 1, 2, 3, 4, np.nan])})
    (row,) = rows_of(result, "columns")
    assert [row[field] for field in ["n", "mean", "min", "q1", "median", "q3", "max"]] == [
        5,
        -np.inf,
        -np.inf,
        1,
        2,
        3,
        4,
    ]
    assert codes(result) == ["infinite"]


def test_describe_shares_its_passes_between_columns():
    columns = {f"x{at}": RANDOM.lognormal(size=300) for at in range(20)}
    session = session_on(columns, blocks=True)
    found = last("describe", session).tables["columns"].columns
    agree(found["q3"], [np.quantile(column, 0.75) for column in columns.values()])
    assert isinstance(session.table.table, InBlocks) and session.table.table.passes <= 3


def test_describe_finds_the_quartiles_of_more_values_than_it_can_sort():
    random = np.random.default_rng(1)
    columns = {f"x{at}": random.lognormal(size=220_000).round(at % 5) for at in range(20)}
    for column in columns.values():
        column[::1_000] = np.nan
    session = session_in_blocks_of(100_000, columns)
    found = last("describe", session).tables["columns"].columns
    assert session.table.table.passes <= 3  # The columns share the passes that make histograms too.
    quartiles = [np.nanquantile(column, [0.25, 0.5, 0.75]) for column in columns.values()]
    agree(np.transpose([found["q1"], found["median"], found["q3"]]), quartiles)


def test_a_table_notes_missing_values_and_leaves_out_absent_levels():
    result = last('filter f != "b"; table f, g')
    assert set(result.tables["counts"].columns["level"]) == {"a", "c"}
    assert result.values["n"] + result.values["missing"] == sum(level != "b" for level in TABLE["f"])
    assert codes(last("table g")) == ["omitted"]


def test_a_table_counts_dates_logicals_infinities_and_mixed_columns():
    assert rows_of(last("table hp", awkward()), "counts")[2]["count"] == 20
    assert rows_of(last("table day", awkward()), "counts")[0]["level"] == "2024-01-01"
    assert list(by_name(last("table is.na(`R&D spend`)", awkward()), "counts")) == ["FALSE", "TRUE"]
    counts = (
        last("table x", {"x": np.array([np.inf, 1, 1, -np.inf, np.inf])}).tables["counts"].columns["count"]
    )
    assert counts.tolist() == [1, 2, 2]


@pytest.mark.parametrize("blocks", [False, True])
def test_a_cross_table_of_thousands_of_levels_lists_the_filled_cells(blocks):
    a = np.arange(3_000) % 1_500
    result = last("table a, b", {"a": a, "b": a % 750}, blocks)
    rows = rows_of(result, "counts")
    assert len(rows) == 1_500 and all(
        row["count"] == 2 and int(row["level"]) % 750 == int(row["by"]) for row in rows
    )
    assert len(render(result, "text").splitlines()) < 120


def test_levels_named_like_the_margins_stay_apart_from_them():
    printed = last("table a, b", {"a": ["x", "x", "y"], "b": ["Total", "u", "u"]}).tables["counts"].printed
    assert [list(cells) for cells in printed.columns.values()][1:] == [[1, 0, 1], [1, 1, 2], [2, 1, 3]]


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_correlate_says_which_pairs_have_no_correlation(method):
    result = last(f"correlate method={method}", awkward())
    pairs = {(row["a"], row["b"]): row for row in rows_of(result, "pairs")}
    assert (pairs["x", "R&D spend"]["n"], pairs["x", "R&D spend"]["r"]) == (10, 1)
    assert np.isnan(pairs["y", "same"]["r"]) and pairs["y", "nothing"]["n"] == 0
    assert codes(result) == ["left-out", "omitted", "undefined"]
    assert "nothing (no values); same (only one value)" in result.notes[-1].message


def test_a_column_that_is_constant_only_where_its_partner_is_present():
    result = last("correlate", {"a": np.array([0.1, 0.1, 0.1, 0.1, 7]), "b": np.array([1, 2, 4, 3, np.nan])})
    assert np.isnan(rows_of(result, "pairs")[0]["r"]) and "a with b" in result.notes[-1].message


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_correlations_do_not_depend_on_the_units(size):
    other = X + np.cos(np.arange(N))
    agree(
        last("correlate", {"a": X * size, "b": other}).tables["pairs"].columns["r"],
        [np.corrcoef(X, other)[0, 1]],
    )


def test_one_column_is_set_against_all_the_others():
    assert set(last("correlate y").tables["pairs"].columns["a"]) == {"y"}


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("correlate x, one", "wrong-type"),
        ("correlate x, hp", "mixed-column"),
        ("describe yy", "unknown-column"),
        ("table x, y, flag", "bad-argument"),
        ("screen y ~ x + hp", "mixed-column"),
        ("screen one ~ x", "text-response"),
        ("screen same ~ x", "constant"),
        ("screen nothing ~ x", "no-rows"),
        ("screen y ~ 1", "formula"),
        ("screen ~ x", "formula"),
        ("screen y ~ sqrt(x)", "undefined-value"),
        ("screen y ~ log(same - 0.1)", "undefined-value"),
        ("screen y ~ . above=80", "bad-option"),
    ],
)
def test_mistakes_are_named(script, code):
    error = error_of(script, awkward())
    assert error.code == code and error.hint


def test_screen_leaves_out_what_cannot_be_fitted_and_says_why():
    session = awkward()
    result = last("screen y ~ .", session)
    assert result.values["suggested"] == "y ~ x + day + flag"
    assert {row["term"]: row["reason"] for row in rows_of(result, "left_out")} == {
        "same": "never varies",
        "nothing": "has no values",
        "one": "never varies",
        "`R&D spend`": "missing in 50 of 60 rows",
    }
    assert {"identifier", "left-out", "omitted"} <= set(codes(result))
    assert last(printed_fit(result), session).values["n"] == N


def test_the_weaker_of_each_redundant_pair_is_dropped_with_its_interactions():
    result = last("screen y ~ u * b + x + v")
    assert [(row["a"], row["b"], row["drop"]) for row in rows_of(result, "redundant")] == [("u", "x", "u")]
    assert result.values["suggested"] == "y ~ b + x + v"
    assert last("screen y ~ u + x above=0.99").values["suggested"] == "y ~ u + x"


def test_the_pieces_of_a_curve_both_stay_but_a_copy_goes():
    assert last("screen y ~ x + I(x^2)").values["suggested"] == "y ~ x + I(x^2)"
    assert last("screen y ~ x + I(-x/3)").values["suggested"] == "y ~ x"


def test_an_input_that_gives_the_response_exactly_is_pointed_out():
    result = last("screen y ~ x", {"y": 3 * X + 1, "x": X})
    (row,) = rows_of(result, "inputs")
    assert (row["sse"], row["r"], row["slope"]) == (0, 1, pytest.approx(3)) and np.isnan(row["p"])
    assert "exact-fit" in codes(result)


def test_a_nearly_exact_input_keeps_the_digits_of_its_sse():
    # The residuals 1e-7 * (1, -1, -1, 1) are orthogonal to x, so the SSE is 4e-14.
    x = np.arange(4.0)
    (row,) = rows_of(last("screen y ~ x", {"y": x + 1e-7 * np.array([1, -1, -1, 1]), "x": x}), "inputs")
    agree(row["sse"], 4e-14, 1e-7)


def test_a_serial_number_goes_unless_it_carries_a_trend():
    noise = np.resize([1.0, -1, -1, 1], N)
    assert last("screen y ~ .", {"y": noise, "Id": np.arange(N)}).values["suggested"] == "y ~ 1"
    result = last("screen y ~ .", {"y": noise + np.arange(N), "Id": np.arange(N)})
    assert result.values["suggested"] == "y ~ Id" and "serial-number" in codes(result)


@pytest.mark.parametrize(
    "statement",
    [
        "screen y ~ .",
        "screen log(y) ~ 0 + (x > 30) + f * z + offset(v) where k != 2 weights=w + 1",
        "screen y ~ g:x + poly(z, 2)",
    ],
)
def test_the_suggestion_runs_as_printed(statement):
    result = last(statement)
    fit = last(printed_fit(result, width=40))
    assert (fit.values["formula"], fit.values["n"]) == (result.values["suggested"], result.values["complete"])


def test_hundreds_of_gappy_columns_still_leave_half_of_the_rows():
    values = RANDOM.normal(size=(300, 400))
    values[RANDOM.random(values.shape) < 0.03] = np.nan
    columns = {"y": RANDOM.normal(size=400), **{f"a b {at}": column for at, column in enumerate(values)}}
    result = last("screen y ~ .", columns)
    assert len(result.tables["inputs"]) == 300 and len(render(result, "text").splitlines()) < 90
    assert last(printed_fit(result), columns).values["n"] >= 200


@pytest.mark.parametrize("statement", ["screen y ~ scale(x) + z + f + cut(u, 3)", "correlate y, x, z"])
def test_held_out_rows_are_not_looked_at(statement):
    held = np.random.RandomState(0).permutation(241)[:49]
    changed = {name: np.array(TABLE[name], float) for name in "yxu"}
    for values in changed.values():
        values[held] = RANDOM.normal(500, 100, 49)
    first, second = (last(f"split test=0.2; {statement}", table) for table in (TABLE, TABLE | changed))
    assert render(first, "json") == render(second, "json")
    assert "training rows" in first.title


def test_describe_and_table_cover_the_whole_table_after_a_split():
    assert by_name(last("split test=0.2; describe"), "columns")["x"]["n"] == 241
    assert last("split test=0.2; table f").values["n"] == 241

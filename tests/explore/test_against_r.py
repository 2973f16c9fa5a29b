"""Every figure against R (tests/oracle/explore.R), in memory and in blocks."""

from itertools import combinations

import numpy as np
import pytest

from mlrlang.errors import MlrError

from support.exploring import R, last
from support.oracle import agree
from support.sessions import by_name, rows_of

DESCRIBED = ("n", "missing", "mean", "sd", "min", "q1", "median", "q3", "max")
SCREENED = ("r", "slope", "intercept", "sse", "r2", "p", "df", "n")
either_way = pytest.mark.parametrize("blocks", [False, True], ids=["whole", "blocks"])


def by_statement(cases):
    return pytest.mark.parametrize("case", cases, ids=[case["statement"] for case in cases])


@either_way
def test_describe(blocks):
    found = by_name(last("describe", blocks=blocks), "columns")
    for name, want in R["described"].items():
        agree([found[name][field] for field in DESCRIBED], want, 1e-12)
    assert (found["g"]["type"], found["g"]["levels"], found["g"]["missing"]) == ("factor", 2, 2)
    assert (found["b"]["type"], found["b"]["mean"]) == ("logical", pytest.approx(np.mean(R["table"]["b"])))


@either_way
@pytest.mark.parametrize("arguments", R["tables"])
def test_table(arguments, blocks):
    found = last(f"table {arguments}", blocks=blocks).tables["counts"].columns
    want = R["tables"][arguments]
    assert {field: found[field].tolist() for field in want} == want


@pytest.mark.parametrize(("method", "blocks"), [("pearson", False), ("pearson", True), ("spearman", False)])
def test_correlate(method, blocks):
    found = rows_of(last(f"correlate {', '.join(R['numbers'])} method={method}", blocks=blocks), "pairs")
    assert [(row["a"], row["b"]) for row in found] == list(combinations(R["numbers"], 2))
    agree([[row["n"], row["r"], row["p"]] for row in found], R["correlations"][method])


@pytest.mark.parametrize("case", R["untied"], ids=lambda case: len(case["y"]))
def test_spearman_without_ties_has_the_exact_or_series_p_value(case):
    columns = {"x": np.arange(len(case["y"])), "y": case["y"]}
    (row,) = rows_of(last("correlate method=spearman", columns), "pairs")
    agree([row["n"], row["r"], row["p"]], case["test"])


def test_ranks_need_the_table_in_memory():
    with pytest.raises(MlrError) as caught:
        last("correlate x, z method=spearman", blocks=True)
    assert caught.value.code == "needs-memory"


@either_way
@pytest.mark.parametrize("case", R["screened"], ids=["plain", "weighted", "log"])
def test_screen(case, blocks):
    weights = "weights=w" * case["weighted"]
    result = last(f"screen {case['response']} ~ {' + '.join(R['terms_alone'])} {weights}", blocks=blocks)
    found = rows_of(result, "inputs")
    assert [row["term"] for row in found] == R["terms_alone"]
    agree([[row[field] for field in SCREENED] for row in found], case["inputs"])
    pairs = {f"{row['a']} {row['b']}": row["r"] for row in rows_of(result, "redundant")}
    agree([pairs.pop(name) for name in case["redundant"]], list(case["redundant"].values()))
    assert set(pairs) <= {"v log(v)"}


@either_way
@by_statement(R["explained"])
def test_effects(case, blocks):
    result = last(f"{case['statement']}; explain", blocks=blocks)
    found = {(row["input"], row["change"], row["at"]): row for row in rows_of(result, "effects")}
    for want in case["effects"]:
        row = found[want["input"], want["change"], want["at"]]
        agree([row["estimate"], row["lower"], row["upper"], row["p"]], want["figures"], 1e-8)


@either_way
@by_statement(R["lmg"])
def test_shares_and_standardised_coefficients(case, blocks):
    result = last(f"{case['statement']}; explain", blocks=blocks)
    shares = result.tables["shares"].columns
    assert result.values["orderings"] is None
    agree(shares["r2"], case["r2"], 1e-8)
    agree([shares["r2"].sum(), shares["share"].sum()], [result.values["r2"], 1])
    agree(result.tables["standardised"].columns["estimate"], case["standardised"], 1e-8)


@by_statement(R["lmg"])
def test_sampled_shares_approach_the_exact_ones(case):
    samples = 400 if "site" in case["statement"] else 6_000
    result = last(f"{case['statement']}; explain samples={samples}")
    shares = result.tables["shares"]
    assert result.values["orderings"] == samples
    assert f"{samples:,} random orders" in shares.printed.footer
    assert shares.columns["r2_se"].max() < 0.4 / samples**0.5
    assert (np.abs(shares.columns["r2"] - case["r2"]) < 4 * shares.columns["r2_se"] + 1e-9).all()
    agree(shares.columns["r2"].sum(), result.values["r2"], 1e-8)

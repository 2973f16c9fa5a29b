"""Summaries by group, joins and sorting, against pandas and exact arithmetic on synthetic rows."""

import numpy as np
import pandas as pd
import pytest

from mlrlang.commands.interpreter import run
from mlrlang.errors import MlrError

from support.oracle import close
from support.sessions import by_name, codes, last, rows_of, session_on

BOTH_WAYS = pytest.mark.parametrize("blocks", [False, True])
IN_PANDAS = {"mean": "mean", "sd": "std", "median": "median", "min": "min", "max": "max", "sum": "sum"}


def sales():
    random = np.random.default_rng(3)
    frame = pd.DataFrame(
        {
            "store": random.choice([3, 8, 11, 10**12, 40], 200),
            "region": random.choice(["west", "east"], 200),
            "x": 1e6 + random.normal(size=200),
            "y": random.normal(size=200),
        }
    )
    frame.loc[::17, "x"] = np.nan
    return frame


def shown(script, data, blocks=False):
    return last(f"{script}; show rows=1000", data, blocks).tables["rows"].columns


def refusal(script, data):
    with pytest.raises(MlrError) as caught:
        last(script, data)
    return caught.value


@BOTH_WAYS
@pytest.mark.parametrize("name", IN_PANDAS)
def test_a_summary_by_group(name, blocks):
    frame = sales()
    groups = frame.groupby(["store", "region"]).x
    close(shown(f"let s = {name}(x, by=store:region)", frame, blocks)["s"], groups.transform(IN_PANDAS[name]))
    table = shown(f"summarise s = {name}(x) by=c(store, region)", frame, blocks)
    want = groups.agg(IN_PANDAS[name])
    close(table["s"], want)
    assert list(zip(table["store"], table["region"], strict=True)) == list(want.index)


def test_quantiles_of_groups_in_blocks():
    got = shown("summarise q = quantile(y, 0.37) by=store", sales(), blocks=True)["q"]
    close(got, sales().groupby("store").y.quantile(0.37))


def test_quantiles_of_a_group_too_large_to_sort_between_small_ones():
    sizes = [5, 70, 4_100_000, 1, 30]
    y = np.random.default_rng(0).normal(size=sum(sizes))
    got = shown("summarise q = quantile(y, 0.37) by=g", {"g": np.repeat(np.arange(5), sizes), "y": y})["q"]
    close(got, [np.quantile(own, 0.37) for own in np.split(y, np.cumsum(sizes)[:-1])])


def test_summaries_combine_and_nest_within_groups():
    data = {"g": ["a", "a", "a", "b", "b", None], "x": [1, 2, 9, 5, np.nan, 100]}
    script = "summarise n = count(), k = count(x), above = count(x > mean(x)), each = sum(x) / n by=g"
    table = shown(script, data)
    assert [list(table[name]) for name in ("n", "k", "above", "each")] == [[3, 2], [3, 1], [1, 0], [4, 2.5]]
    assert codes(last(script, data)) == ["omitted"]
    assert list(shown("summarise total = sum(x)", data)["total"]) == [117]
    assert "mean(x)" in refusal("summarise z = x + 1 by=g", data).hint


def test_what_groups_taught_is_saved_and_a_new_group_gets_the_overall_figure(tmp_path):
    data = {"g": list("aabbbc"), "x": [1, 3, 4, 6, 8, 14], "y": [2, 2, 6, 6, 6, 14]}
    script = f'let m = mean(x, by=g); fit y ~ m; save "{tmp_path}/m.json"; open "{tmp_path}/m.json"'
    predicted = last(f'{script}; predict x=0, g=c("c", "a", "new")', data)
    close(predicted.tables["predictions"].columns["fit"], [14, 2, 6])


def test_rare_and_new_levels_are_lumped():
    data = {"g": list("aaabbbcd"), "y": [1, 2, 3, 5, 6, 7, 10, 20]}
    predicted = last('fit y ~ lump(g, 3); predict g=c("b", "c", "new")', data)
    close(predicted.tables["predictions"].columns["fit"], [6, 15, 15])


@BOTH_WAYS
def test_describe_by_group_where(blocks):
    frame = sales()
    rows = rows_of(last("describe x, region by=store where y > -1", frame, blocks), "columns")
    want = frame[frame.y > -1].groupby("store").x.describe()
    for ours, theirs in {"n": "count", "mean": "mean", "sd": "std", "q1": "25%", "max": "max"}.items():
        close([row[ours] for row in rows if row["name"] == "x"], want[theirs])
    assert [row["by"] for row in rows[:5]] == ["3", "8", "11", "40", "1000000000000"]
    assert [row["levels"] for row in rows[5:]] == [2] * 5


def test_table_and_correlate_take_where():
    frame = sales()
    chosen = frame[frame.y > 0]
    counts = by_name(last("table region where y > 0", frame), "counts")
    assert counts["west"]["count"] == (chosen.region == "west").sum()
    close(last("correlate x, y where y > 0", frame).tables["pairs"].columns["r"], [chosen.x.corr(chosen.y)])


def with_named(data, other, blocks=False):
    session = session_on(data, blocks)
    session.tables = {"other": session_on(other).table}
    return session


@BOTH_WAYS
def test_a_join_is_a_left_merge(blocks):
    frame = sales()
    other = frame.groupby(["region", "store"], as_index=False).y.max().iloc[::-1].iloc[1:]
    other["size"] = np.where(other.y > 1.8, "large", "small")
    want = frame.merge(other, how="left", on=["store", "region"], suffixes=("", "_other"))
    session = with_named(frame, other, blocks)
    joined = last("join other on=c(store, region)", session)
    assert joined.values["unmatched"] == want["size"].isna().sum() > 0
    assert codes(joined) == ["unmatched", "renamed"]
    table = last("show rows=1000", session).tables["rows"].columns
    close(table["y_other"], want.y_other)
    assert list(table["size"]) == [None if pd.isna(size) else size for size in want["size"]]


def test_a_joined_column_survives_a_split_and_is_looked_up_for_new_rows(tmp_path):
    other = {"id": ["01", "02", "03", "x"], "z": [10, 20, 50, 0]}
    data = {"id": [1, 2] * 10, "y": [21, 41] * 10}
    script = f'join other on=id; split; fit y ~ z; save "{tmp_path}/m.json"; open "{tmp_path}/m.json"'
    predicted = last(f"{script}; predict id=c(3, 1)", with_named(data, other))
    close(predicted.tables["predictions"].columns["fit"], [101, 21])


@pytest.mark.parametrize(
    ("statement", "code", "said"),
    [
        ("join other on=id", "repeated-key", "id is 7 in rows 2 and 3"),
        ("join other on=y", "unknown-column", "in other"),
        ("join other on=k", "no-match", "here has a and b"),
        ("join other", "bad-option", "on=id"),
    ],
)
def test_a_wrong_key_is_named_and_nothing_is_lost(statement, code, said):
    session = with_named({"id": [1, 7], "k": ["a", "b"], "y": [1, 2]}, {"id": [1, 7, 7], "k": list("ABC")})
    before = session.table
    with pytest.raises(MlrError) as caught:
        run(session, statement)
    assert (caught.value.code, session.table) == (code, before)
    assert said in str(caught.value)


def test_sorted_rows_keep_their_numbers(tmp_path):
    frame = sales()
    want = frame[frame.y > 0].sort_values(["region", "x"], ascending=[False, True], kind="stable")
    script = "sort x; filter y > 0; sort -region"
    assert list(shown(script, frame)["row"]) == list(want.index + 1)
    last(f'{script}; export data "{tmp_path}/d.csv"', frame)
    close(pd.read_csv(tmp_path / "d.csv").y, want.y)
    assert refusal("sort x", session_on(frame, blocks=True)).code == "needs-memory"


def test_keys_that_differ_only_as_text_are_kept_apart(tmp_path):
    (tmp_path / "a.csv").write_text("code,x\n1.1,1\n1.10,2\n1.2,3\n")
    (tmp_path / "b.csv").write_text("code,z\n1.1,10\n1.2,30\n")
    script = f'load "{tmp_path}/b.csv" as other; load "{tmp_path}/a.csv"; join other on=code'
    close(shown(script, {"x": [1]})["z"], [10, None, 30])


def test_lags_can_be_looked_at():
    frame = sales()
    close(last("correlate y, lag(y)", frame).tables["pairs"].columns["r"], [frame.y.autocorr()])


def test_joining_a_tables_own_summary_is_warned_of():
    script = "keep store, y as d; summarise m = mean(y) by=store as s; use d; join s on=store"
    assert codes(last(script, sales())) == ["joined-summary"]

"""Tables from Python's own containers."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from mlrlang.data.cells.levels import MANY_LEVELS
from mlrlang.data.frames import from_frame
from mlrlang.errors import MlrError

from support.loading import columns_of, state_of

GIVEN = {
    "x": [1.5, None, 3],
    "n": [1, 2, None],
    "g": ["b", None, "a"],
    "code": ["2", "10", "2"],
    "flag": [True, None, False],
    "day": [dt.date(2020, 1, 2), None, dt.date(1969, 12, 31)],
}
MAKERS = {
    "dict": dict,
    "pandas": lambda given: pd.DataFrame(given, index=list("zzy")),
    "objects": lambda given: pd.DataFrame(given, dtype=object),
    "nullable": lambda given: pd.DataFrame(given).convert_dtypes(),
    "pandas on Arrow": lambda given: pa.table(given).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "lazy polars": pl.LazyFrame,
    "Arrow": pa.table,
    "sliced Arrow": lambda given: pa.concat_tables([pa.table(given)] * 4).combine_chunks().slice(9),
    "dict of series": lambda given: {name: pl.Series(cells, strict=False) for name, cells in given.items()},
}


@pytest.mark.parametrize("maker", MAKERS)
def test_every_container_gives_the_same_table(maker):
    frame = MAKERS[maker]({**GIVEN, "x": [1.5, None, 3.0]})
    table = from_frame(frame)
    assert columns_of(table) == {**GIVEN, "day": ["2020-01-02", None, "1969-12-31"]}
    assert state_of(table) == state_of(from_frame(GIVEN))
    assert [field.kind for field in table.fields.values()] == [
        *["number"] * 2,
        *["factor"] * 2,
        "logical",
        "date",
    ]


def levels(values):
    return from_frame({"v": values}).sample(["v"]).columns["v"].levels


def test_categories_keep_their_order():
    assert levels(pd.Categorical(["a", "c"], ["c", "b", "a"])) == ("c", "b", "a")
    assert levels(pd.Categorical([10.0, 4.0])) == ("4", "10")
    assert levels(pd.cut([1, 15], [0, 9, 20])) == ("(0, 9]", "(9, 20]")
    assert levels(pl.Series(["a", "c"], dtype=pl.Enum(["c", "a"]))) == ("c", "a")
    assert levels(pl.Series(["c", "a"], dtype=pl.Categorical)) == ("a", "c")
    assert levels(pa.table(pd.DataFrame({"v": pd.Categorical(["a"], ["c", "a"], ordered=True)}))["v"]) == (
        "c",
        "a",
    )


def test_it_is_a_snapshot():
    x = np.array([1.0, 2.0])
    frame = pd.DataFrame({"x": x, "g": pd.Categorical(["a", "b"]), "n": pd.array([1.0, 2.0])}, copy=False)
    tables = [from_frame(frame), from_frame({"x": x}), from_frame(pa.table({"x": x}))]
    x[0] = 9
    frame.iloc[0] = [9, "b", 9]
    assert columns_of(tables[0]) == {"x": [1, 2], "g": ["a", "b"], "n": [1, 2]}
    assert columns_of(tables[1]) == columns_of(tables[2]) == {"x": [1, 2]}


def test_columns_that_cannot_be_used_fail_only_when_they_are():
    frame = pd.DataFrame(
        [[1, [2], 1j, "130", 1, 5, 6], [2, [3], 2j, "8o", "two", 7, 8], [3, [], 0j, "95", 3, 9, 0]]
    )
    frame.columns = [0, "lists", "complex", "stray", "blend", "twice", "twice"]
    faults = {name: field.fault and field.fault.code for name, field in from_frame(frame).fields.items()}
    assert faults == {
        "0": None,
        "lists": "wrong-type",
        "complex": "wrong-type",
        "stray": "mixed-column",
        "blend": "mixed-column",
        "twice": "duplicate-column",
        "twice.2": None,
    }


def test_times():
    times = pd.to_datetime(["2020-01-02 03:00", None]).tz_localize("Etc/GMT-3")
    frame = pd.DataFrame(
        {"t": times, "span": pd.to_timedelta(["36h", None]), "m": pd.PeriodIndex(["2020-02", None], freq="M")}
    )
    assert columns_of(from_frame(frame)) == {
        "t": ["2020-01-02T03:00:00", None],
        "span": [1.5, None],
        "m": ["2020-02-01", None],
    }


def test_very_many_levels():
    ids = [f"id{n}" for n in range(MANY_LEVELS + 1)]
    table = from_frame({"id": ids})
    assert table.fields["id"].identifier
    found = table.sample(["id"]).columns["id"].levels
    assert (list(found), found[-1], hash(found)) == (sorted(ids), max(ids), hash(found))
    assert columns_of(table) == {"id": ids}


@pytest.mark.parametrize(
    "frame", [[1, 2], np.eye(2), pd.Series([1]), {"x": 1}, {"x": "ab"}, {"x": [1], "y": [1, 2]}]
)
def test_what_is_not_a_table(frame):
    with pytest.raises(MlrError) as caught:
        from_frame(frame)
    assert caught.value.code == "bad-data"


def test_a_pandas_index_that_came_through_arrow_is_no_column():
    table = pa.Table.from_pandas(pd.DataFrame({"x": [1, 5, 2]}, index=[4, 1, 9]))
    assert list(from_frame(table).fields) == ["x"]


def test_columns_whose_names_differ_only_in_case_keep_their_own_types():
    table = from_frame({"X": [1.5, 2.5], "x": ["a", "b"], "ID": [1, 2], "id": ["01", "02"]})
    kinds = {name: field.kind for name, field in table.fields.items()}
    assert kinds == {"X": "number", "x": "factor", "ID": "number", "id": "factor"}

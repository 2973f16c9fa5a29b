"""Tables read in blocks, here and on a cluster, give what tables in memory give."""

import gzip
import os
import pickle
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlrlang
from mlrlang import progress
from mlrlang.data.frames import from_frame
from mlrlang.data.load import load
from mlrlang.data.write import write_table
from mlrlang.errors import MlrError

from support.loading import Read, columns_of, refusal, state_of

N = 3_000
SCRIPT = """
describe
table g, flag
let z = log(w) + x / sd(x)
fill gappy with=median
filter x > -2
split test=0.2
fit y ~ x + z + g + gappy + late + flag + day weights=w se=HC3
anova
validate
predict test
fit y ~ x * g + z + late cluster=h
select backward
split none
fit y ~ poly(x, 2) + g + late + gappy
validate folds=3
select best folds=0
predict id=g
export predictions "{out}"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A level, a gap and a decimal each turn up first in the last rows."""
    folder, rng = tmp_path_factory.mktemp("blocks"), np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=N),
            "w": rng.uniform(1, 2, N),
            "g": [*rng.choice(["b", "c", "d"], N - 20), *["a"] * 20],
            "h": rng.integers(0, 40, N),
            "gappy": [*rng.normal(size=N - 3), None, 1, None],
            "late": [*rng.integers(0, 9, N - 1), 2.5],
            "flag": rng.random(N) < 0.3,
            "day": pd.to_datetime(rng.integers(18_000, 19_000, N), unit="D"),
        }
    )
    frame["y"] = frame["x"] + (frame["g"] == "c") + rng.normal(size=N)
    frame.to_csv(folder / "d.csv", index=False, float_format="%.17g")
    frame.to_parquet(folder / "d.parquet", row_group_size=1_100)
    for part, start in enumerate(range(0, N, 1_000)):
        frame[start : start + 1_000].to_csv(folder / f"part{part}.csv.gz", index=False, float_format="%.17g")
    return folder


def run(folder, loading, data=None):
    out = folder / "out.csv"
    results = mlrlang.Interpreter(data=data).run(loading + SCRIPT.format(out=out))
    return results[bool(loading) :], pd.read_csv(out)


@pytest.fixture(scope="module")
def in_memory(folder):
    return run(folder, f"load '{folder / 'd.csv'}'")


def agree(got, want):
    for mine, theirs in zip(got[0], want[0], strict=True):
        for name, value in theirs.values.items():
            close = (
                pytest.approx(value, rel=1e-10, abs=1e-12, nan_ok=True) if isinstance(value, float) else value
            )
            assert mine.values[name] == close, name
        assert [note.code for note in mine.notes] == [note.code for note in theirs.notes]
        for name, table in theirs.tables.items():
            pd.testing.assert_frame_equal(mine.tables[name], table, rtol=1e-10, atol=1e-11)
    pd.testing.assert_frame_equal(got[1], want[1], rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize("name", ["d.csv", "d.parquet", "part*.csv.gz"])
def test_commands_in_blocks(folder, in_memory, name):
    assert not load(folder / name, memory="150KB").table.in_memory
    agree(run(folder, f"load '{folder / name}' memory='150KB'"), in_memory)


LATE = {
    "level": "7;8;new;01/02/2020",
    "decimal point": "7.5;8;a;01/02/2020",
    "decimal comma": "7,5;8;a;01/02/2020",
    "stray": "7;8o;a;01/02/2020",
    "code": "7;08;a;01/02/2020",
    "month first": "7;8;a;01/13/2020",
    "short row": "7;8",
    "accent": "7;8;é;01/02/2020",
    "line end in quotes": "\n".join(['7;8;"' + "long\n" * 300 + '";01/02/2020'] * 9),
    "total": "Total;8;;",
}


@pytest.mark.parametrize("what", LATE)
def test_what_turns_up_only_in_the_last_block(tmp_path, what):
    text = "x;n;g;d\n1.234;8;a;01/02/2020\n" + "1.234;8;b;03/04/2020\n" * 300 + LATE[what] + "\n"
    whole, blocks = (Read(tmp_path, text.encode("cp1252"), **options) for options in ({}, {"memory": "1KB"}))
    assert len(blocks.table.pieces) > 5
    assert (state_of(blocks.table), blocks.notes) == (state_of(whole.table), whole.notes)
    assert whole.columns["x"][0] == {"decimal point": 1.234, "decimal comma": "1.234"}.get(what, 1234)
    assert whole.columns["d"][0] == ("2020-01-02" if what == "month first" else "2020-02-01")
    assert whole.kinds["n"] == {"stray": "mixed", "code": "factor"}.get(what, "number")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_past_what_is_held_of_the_start(tmp_path, pack):
    text = "x,g\n" + f"1,{'a' * 200}\n" * 6_000 + "2,é\n"
    read = Read(tmp_path, pack(text.encode("cp1252")))
    assert read.columns["g"][-1] == "é"
    assert "line 6003 " in refusal(tmp_path, pack(f"{text}3,b,c\n".encode()), memory="90KB").message


def test_words_past_their_share_of_memory(tmp_path):
    text = "id,g,x\n" + "".join(
        f"{'é' * (n % 2)}id{n:040},{f'g{n // 50}' if n % 50 else ''},{n % 99 if n != 9_000 else 'oops'}\n"
        for n in range(101_000)
    )
    blocks = Read(tmp_path, text, memory="2MB").table
    assert not blocks.in_memory
    assert state_of(blocks) == state_of(Read(tmp_path, text).table)


def test_codes_are_copied_without_gathering_them(tmp_path):
    codes = [f"id{n:050000}" for n in range(100)]
    path = tmp_path / "d.csv"
    path.write_text("id,x,y\n" + "".join(f"{code},{n % 7},{n % 11}\n" for n, code in enumerate(codes)))
    script = f"""load '{path}' memory='1KB'; rename key = id; filter x > 0; show rows=9
        fit y ~ .; predict id=key; export predictions '{tmp_path}/p.csv'; export data '{tmp_path}/e.csv'
        export observations '{tmp_path}/o.csv'"""
    interpreter, activities = mlrlang.Interpreter(), set()
    with progress.listening(lambda activity, share: activities.add(activity)):
        shown = interpreter.run(script)[3].tables["rows"]
        assert "Reading the levels of id" not in activities
        interpreter.run("describe key")
        assert "Reading the levels of id" in activities
    kept = [code for n, code in enumerate(codes) if n % 7]
    assert list(shown["key"]) == kept[:9]
    assert [list(pd.read_csv(tmp_path / f"{name}.csv")["key"]) for name in "peo"] == [kept] * 3


def test_describe_passes_over_countless_levels_unless_asked(tmp_path):
    lines = (f"{n % 2},{f'id{n:0120000}' if n % 5 else ''},g{n % 30}\n" for n in range(150))
    interpreter, path = mlrlang.Interpreter(), tmp_path / "d.csv"
    path.write_text("x,id,g\n" + "".join(lines))
    interpreter.run(f"load '{path}' memory='1KB'")
    plain = interpreter.run("rename key = id; filter x > 0; describe")[-1]
    table = plain.tables["columns"].set_index("name")
    assert list(table.index) == ["x", "key", "g"]
    assert (table.loc["key", "n"], table.loc["key", "missing"], table.loc["g", "levels"]) == (60, 15, 15)
    assert pd.isna(table.loc["key", "levels"]) and "many-levels" in {note.code for note in plain.notes}
    assert interpreter.run("describe key")[0].tables["columns"]["levels"][0] == 60


@pytest.mark.parametrize("name", ["big.csv", "d.parquet"])
def test_a_file_that_changes_between_passes(folder, tmp_path, name):
    path = tmp_path / name
    path.write_bytes(b"x,y\n" + b"1,2\n" * 300_000 if name == "big.csv" else (folder / name).read_bytes())
    table = load(path, memory="2MB" if name == "big.csv" else "100KB").table
    os.utime(path, (0, 0))
    with pytest.raises(MlrError, match="has changed"):
        list(table.map(len, ["x"]))
    path.unlink()
    with pytest.raises(MlrError, match="no longer"):
        list(table.map(len, ["x"]))


def test_passes_report_progress(folder):
    table, shares = load(folder / "d.csv", memory="150KB").table, []
    with progress.listening(lambda activity, share: shares.append(share)):
        assert sum(table.map(len, [], block_rows=7)) == N
    assert len(shares) > 5
    assert shares == sorted(shares)


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs=50,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def address(cluster):
    from mlrlang.data.distributed import _clients

    yield cluster.scheduler_address
    _clients.pop(cluster.scheduler_address).close()


def test_commands_on_a_cluster(folder, in_memory, address):
    agree(run(folder, f"load '{folder / 'part*.csv.gz'}' engine=dask scheduler='{address}'"), in_memory)


def test_mistakes_on_a_cluster(tmp_path, address):
    assert "line 4 " in refusal(tmp_path, "x,y\n1,2\n2,4\n3,5,5\n", scheduler=address).message


def test_a_worker_lost_during_a_fit(folder, address, tmp_path, monkeypatch):
    from mlrlang.data.blocks import BlockTable

    flag, real_map, passes = str(tmp_path / "lost"), BlockTable.map, []

    def perilous_map(table, task, *arguments, **options):
        passes.append(late := len(passes) == 1)

        def perilous(block, *slices):
            if late and block.rows[0] > N / 2 and not Path(flag).exists():
                Path(flag).touch()
                os._exit(1)
            return task(block, *slices)

        return real_map(table, perilous, *arguments, **options)

    monkeypatch.setattr(BlockTable, "map", perilous_map)
    script = f"load '{folder / 'd.parquet'}' {{}}; fit y ~ x + g se=HC3"
    got, want = (mlrlang.Interpreter().run(script.format(how))[-1] for how in (f"scheduler='{address}'", ""))
    assert Path(flag).exists()
    pd.testing.assert_frame_equal(got.tables["coefficients"], want.tables["coefficients"], rtol=1e-10)


@pytest.fixture
def own_cluster():
    """Stops the one that mlrlang starts, whose threads would draw random numbers during later tests."""
    yield
    from mlrlang.data.distributed import _clients

    client = _clients.pop(None)
    cluster = client.cluster
    client.close()
    cluster.close()


def test_a_dask_dataframe(folder, own_cluster):
    frames = pytest.importorskip("dask.dataframe")
    frame = pd.read_parquet(folder / "d.parquet")
    lazy = frames.from_pandas(frame, npartitions=3)
    assert state_of(from_frame(lazy))[:4] == state_of(from_frame(frame))[:4]
    got, want = (mlrlang.fit("y ~ . - h", data[data["x"] > 0], se="HC1") for data in (lazy, frame))
    pd.testing.assert_frame_equal(got.coefficients, want.coefficients, rtol=1e-10)


def test_a_scheduler_that_does_not_answer(folder):
    pytest.importorskip("distributed")
    import dask

    with dask.config.set({"distributed.comm.timeouts.connect": "200ms"}), socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert refusal(folder, None, scheduler=address).code == "cluster-failed"


@pytest.mark.parametrize("options", [{}, {"missing": ["-200"]}])
@pytest.mark.parametrize("numbers", [["-200", "7", "8"] * 100, ["7"] * 300, ["7.25"] * 300])
def test_the_first_number_among_dates_is_named_in_blocks(tmp_path, numbers, options):
    text = "day,y\n" + "".join(f"{cell},1\n" for cell in numbers + ["2020-01-31"] * 400)
    row = 2 if options and numbers[0] == "-200" else 1
    for memory in None, "1KB":
        assert f'row {row} has "{numbers[row - 1]}"' in Read(tmp_path, text, memory=memory, **options).fault(
            "day"
        )


def test_a_kind_judged_from_the_first_words_ignores_where_blocks_end(tmp_path):
    cells = [*map(str, range(300)), *(f"{n} kg" for n in range(400))]
    text = "x,y\n" + "".join(f"{cell},1\n" for cell in cells)
    whole = state_of(Read(tmp_path, text).table)
    assert state_of(Read(tmp_path, text, memory="1KB").table) == whole
    held_in_pieces = Read(tmp_path, text, memory="20KB").table
    assert held_in_pieces.in_memory
    assert state_of(held_in_pieces) == whole


def test_a_table_in_blocks_that_includes_a_sheet_pickles(tmp_path):
    write_table(tmp_path / "a.xlsx", [{"x": np.array([1.5, np.nan, 3]), "y": np.arange(3.0)}])
    (tmp_path / "b.csv").write_text("x,y\n4,5\n6,7\n")
    table = pickle.loads(pickle.dumps(load(tmp_path / "*", memory=1).table))
    assert not table.in_memory
    assert columns_of(table) == {"x": [1.5, None, 3, 4, 6], "y": [0, 1, 2, 5, 7]}

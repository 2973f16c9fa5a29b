"""Files that other tools misread in silence: each is read as meant, or the cause is named."""

import datetime as dt
import io
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet

from mlrlang.data.cells.precision import number_column
from mlrlang.data.frames import from_frame
from mlrlang.data.load import load_stream
from mlrlang.data.memory import memory_limit
from mlrlang.data.write import write_table
from mlrlang.errors import MlrError

from support.loading import Read, columns_of, refusal

OF_THE_RELEASE = {"options": {}, "columns": {"v": "date"}}


def column(folder, cells, sep="\t", **options):
    return Read(
        folder, f"n{sep}v\n" + "".join(f'{n}{sep}"{cell}"\n' for n, cell in enumerate(cells)), **options
    )


def sheet(folder, rows):
    with xlsxwriter.Workbook(folder / "d.xlsx") as book:
        page, span = book.add_worksheet(), book.add_format({"num_format": "[h]:mm"})
        for at, row in enumerate(rows):
            for place, cell in enumerate(row):
                page.write(at, place, cell, span if isinstance(cell, dt.timedelta) else None)
    return folder, None, "d.xlsx"


def test_a_zone_moves_no_date(tmp_path):
    text = "2024-01-01 00:00+05:30"
    frame = pd.DataFrame({"v": pd.to_datetime([text])})
    frame.to_parquet(tmp_path / "d.parquet")
    zoned = pl.DataFrame({"v": [dt.datetime(2024, 1, 1)]}).select(
        pl.col("v").dt.replace_time_zone("Asia/Kolkata")
    )
    for like, day in (None, "2024-01-01"), (OF_THE_RELEASE, "2023-12-31T18:30:00"):
        frames = frame, zoned, pa.table(frame), {"v": [dt.datetime.fromisoformat(text)]}
        tables = [
            column(tmp_path, [text], like=like).table,
            Read(tmp_path, None, "d.parquet", like=like).table,
        ]
        assert {columns_of(table)["v"][0] for table in tables + [from_frame(f, like) for f in frames]} == {
            day
        }


@pytest.mark.parametrize(
    "years", [[1939, 1955, 1985], [1955, 1980, 1999, 2004], [1998, 2003], [2015, 2045], [1950], [2049]]
)
def test_years_of_two_digits_form_one_run(tmp_path, years):
    read = column(tmp_path, [f"14/03/{year % 100:02}" for year in years])
    assert (read.columns["v"], read.codes) == ([f"{year}-03-14" for year in years], ["assumed"])
    assert column(tmp_path, ["14/03/55"], like=OF_THE_RELEASE).columns["v"] == ["2055-03-14"]


def test_single_precision_is_the_shortest_decimal():
    rng = np.random.default_rng(0)
    values = np.float32(
        [0.3, 0, -1e-9, np.inf, *(rng.normal(size=3_000) * 10.0 ** rng.integers(-8, 6, 3_000))]
    )
    assert number_column(values).values.tolist() == [float(str(value)) for value in values]
    assert columns_of(from_frame({"x": values[:1]}, OF_THE_RELEASE)) == {"x": [float(values[0])]}
    assert number_column(np.float16([0.3])).values.tolist() == [0.3]


@pytest.mark.parametrize("options", [{}, {"memory": "10B"}])
def test_parquet_of_pandas_and_spark(tmp_path, options):
    frame = pd.DataFrame(
        {"cyl": pd.Categorical([10, 4]), "month": pd.period_range("2020-01", periods=2, freq="M")}
    )
    frame.set_axis(pd.Index([7, 9], name="cust")).to_parquet(tmp_path / "d.parquet")
    read = Read(tmp_path, None, "d.parquet", **options)
    assert read.columns == {"cyl": ["10", "4"], "month": ["2020-01-01", "2020-02-01"], "cust": [7, 9]}
    assert read.table.sample(["cyl"]).columns["cyl"].levels == ("4", "10")
    assert read.table.fields["cust"].identifier
    (tmp_path / "out/_temporary/0").mkdir(parents=True)
    for name in ("out/part.parquet", "out/_temporary/0/part.parquet"):
        table = pa.table([[dt.datetime(9999, 12, 31)], [1], [2], [3]], ["end", "a.b", "a", "a"])
        parquet.write_table(table, tmp_path / name, use_deprecated_int96_timestamps=True, store_schema=False)
    spark = Read(tmp_path, None, "out/**/*.parquet", **options)
    assert spark.columns == {"end": ["9999-12-31"], "a.b": [1], "a": [2], "a.2": [3]}


def test_percentages_and_durations_in_a_sheet(tmp_path):
    hours = [dt.timedelta(hours=count) for count in (6, 36, 12)]
    read = Read(*sheet(tmp_path, [["rate", "took"], *zip([0.1, 0.2, "30%"], hours, strict=True)]))
    assert '"30%"' in read.fault("rate")
    assert read.columns["took"] == [0.25, 1.5, 0.5]
    spans = column(tmp_path, ["6:00:00", "36:00:00", "1 days 12:00:00", "0:00:43.2", "NA"]).table
    assert spans.sample(["v"]).columns["v"].numbers.tolist() == pytest.approx([0.0005, 1.5, 1.5, 0.25])
    assert column(tmp_path, [f"{hour}:00:00" for hour in range(24)]).kinds["v"] == "factor"
    assert column(tmp_path, ["0.1", "0.2", "30%"]).kinds["v"] == "mixed"
    assert column(tmp_path, ["10", "20", "30%"]).columns["v"] == [10, 20, 30]


TABLES = {
    "titles": (["Monthly", "x,y", "1,2", "3,4", "5,6", "", "Annual", "x,y", "7,8"], "xy"),
    "only the second has a title": (
        ["x,y", "1,2", "3,4", "5,6", " Annual: January-December", "x,y", "7,8"],
        "xy",
    ),
    "other columns": (["Monthly", "x,y", "1,2", "3,4", "5,6", "", "Annual", "", "p,q", "7,8", "End"], "pq"),
    "far down": (["Monthly", "x,y", *["1,2", "3,4", "5,6"] * 200, "", "Annual", "x,y", "7,8"], "xy"),
}


@pytest.mark.parametrize("way", TABLES)
@pytest.mark.parametrize("form", ["text", "blocks", "sheet"])
def test_tables_under_their_own_titles_are_not_joined(tmp_path, way, form):
    lines, (first, second) = TABLES[way]
    file, options = (tmp_path, "\n".join(lines)), {"memory": "1KB"} if form == "blocks" else {}
    if form == "sheet":
        file = sheet(tmp_path, [[int(c) if c.isdigit() else c for c in line.split(",")] for line in lines])
    error = refusal(*file, **options)
    assert (error.code, "Annual" in error.message, "table=1" in error.hint) == ("several-tables", True, True)
    assert set(Read(*file, table=1, **options).columns["x"]) == {1, 3, 5}
    assert Read(*file, table=2, **options).columns == {first: [7], second: [8]}
    if first == "x":
        assert Read(*file, table="all", **options).columns["x"][-2:] == [5, 7]
    assert refusal(*file, table=3).code == "unknown-table"


@pytest.mark.parametrize(
    "between", [[], [""], ["Sales"], ["Sales page 2"], ["Source: the office", "", "Sales"]]
)
def test_a_header_repeated_with_no_new_title_joins(tmp_path, between):
    text = "\n".join(["Sales", "x,y", "1,2", "3,4", *between, "x,y", "5,6"])
    assert Read(tmp_path, text).columns == {"x": [1, 3, 5], "y": [2, 4, 6]}


def test_details_above_a_table_are_no_table(tmp_path):
    text = "Station,Oslo\nHeight,94\nNorth,59\nEast,10\n\nDaily\nx,y,z\n" + "1,2,3\n" * 40
    assert list(Read(tmp_path, text).columns) == ["x", "y", "z"]


IDS = ",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in range(3))


@pytest.mark.parametrize(
    ("top", "names"),
    [
        (["g,x,y", "Which town?,How far?,How long?", IDS], "g|x|y"),
        (["g,x,y", "Which town?,How far?,How long?"], "g|x|y"),
        (["# Made by us, today", "#", "# g,x,y"], "g|x|y"),
        (["# Readings", "#g,x,y", "# -----", ""], "g|x|y"),
        (["# one,two,three", "# four,five,six", "g,x,y"], "g|x|y"),
        ([",2022,2022", "g,Q1,Q2"], "g|2022 Q1|2022 Q2"),
        (["Sales", "", "g,2022,", ",Q1,Q2"], "g|2022 Q1|2022 Q2"),
        ([",2021,2022", "g,Q4,Q1"], "g|2021 Q4|2022 Q1"),
        ([",Sales,Sales", "g,2021,2022"], "g|Sales 2021|Sales 2022"),
        ([",men,women", "g,pay,pay"], "g|men pay|women pay"),
        (["g,x,y", ",-,-"], "g|x|y"),
        (["g,2021,2022", ",EUR,EUR"], "g|2021|2022"),
    ],
)
def test_headers_of_several_lines(tmp_path, top, names):
    read = Read(tmp_path, "\n".join([*top, "a,1.5,2", "b,3,4", "a,5,6", "b,7,8"]))
    assert read.columns == dict(
        zip(names.split("|"), [list("abab"), [1.5, 3, 5, 7], [2, 4, 6, 8]], strict=True)
    )


@pytest.mark.parametrize("top", ["# Readings\nx y", "#x y", "# x y", "# Readings\n\n#x y"])
def test_one_comment_above_columns_parted_by_blanks(tmp_path, top):
    assert Read(tmp_path, f"{top}\n1 2\n3 4\n").columns == {"x": [1, 3], "y": [2, 4]}


def test_comments_and_headers_among_the_rows(tmp_path):
    read = Read(tmp_path, "2022,2022\nQ1,Q2\n1,2\n# reset, 12\n3,4\n2022,2022\nQ1,Q2\n5,6\n")
    assert read.columns == {"2022 Q1": [1, 3, 5], "2022 Q2": [2, 4, 6]}


@pytest.mark.parametrize("flags", [["", "", " b"], ["", " p", " e", " bp"], [" p", " e"]])
def test_numbers_with_flags(tmp_path, flags):
    read = column(tmp_path, [":", *(f"{n}.5{flags[n % len(flags)]}" for n in range(24)), ": c"])
    cells = next(read.table.map(lambda block: block.columns["v"], ["v"]))
    assert (read.kinds["v"], read.table.fields["v"].missing) == ("mixed", 2)
    assert cells.numbers[cells.values[1:-1]].tolist() == [n + 0.5 for n in range(24)]


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["berlin", "BERLIN", "Berlin.", "Berlin"], ["Berlin"]),
        (["new york", "New York", "new york"], ["new york"]),
        (["yes", "Yes", "NO", "No", "no."], ["No", "Yes"]),
        (["İzmir", "İZMİR", "izmir"], ["İzmir"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["AABB", "AaBb", "aabb"], ["AABB", "AaBb", "aabb"]),
    ],
)
def test_spellings_of_one_word(tmp_path, cells, levels):
    read = column(tmp_path, cells)
    assert sorted(set(read.columns["v"])) == levels
    assert read.codes == ["similar-levels" if cells == levels else "merged-levels"]
    assert column(tmp_path, cells, spellings="keep").columns["v"] == cells


@pytest.mark.parametrize(
    ("codes", "suspect"),
    [([-200] * 3, True), ([9999] * 2, True), ([998, 999, 999], True), ([9999], False), ([99] * 3, False)],
)
def test_a_code_far_from_the_rest(tmp_path, codes, suspect):
    read = column(tmp_path, [*range(18, 91), *codes])
    assert read.codes == (["suspect-code"] if suspect else [])
    assert not suspect or f'"{codes[-1]}")' in read.notes[0].hint
    assert column(tmp_path, [*range(18, 91), *codes], missing=codes).codes == []


def test_a_spreadsheets_dates_that_lost_their_format(tmp_path):
    read = Read(tmp_path, "start date,income\n45306,45306\n45342,45342\n")
    assert [note.hint for note in read.notes] == ["if so: let `start date` = as.Date(`start date` - 25569)"]


def test_doubtful_marks(tmp_path):
    assert column(tmp_path, ["1", "1,3", "2"], ",").codes == ["assumed"]
    assert '"2.125"' in column(tmp_path, ["1,5", "2.125", "3,4"]).fault("v")
    assert column(tmp_path, ["1,5", "2.125", "3,4"], decimal=",").columns["v"] == [1.5, 2125, 3.4]
    assert column(tmp_path, ["850,5", "2.125"]).columns["v"] == [850.5, 2125]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["Москва", "Казань", "Самара"]),
        ("cp1254", ["Muğla", "Şanlıurfa", "İzmir"]),
        ("cp1252", ["Zürich", "Genève", "Málaga"]),
        ("cp1254", ["Kadın", "Erkek"]),
        ("cp1251", ["да", "нет"]),
        ("cp1252", ["à", "è"]),
        ("cp1252", ["m²", "m³"]),
        ("cp1252", ["Þórshöfn", "Garður"]),
        ("cp1252", ["café", "tea", "milk"]),
        ("cp1252", ["£5 note", "20°C", "5 µm"]),
        ("cp932", ["東京都", "大阪府", "さいたま市"]),
    ],
)
def test_encodings(tmp_path, encoding, words):
    text = "n,v\n" + "".join(f"{n},{word}\n" for n, word in enumerate(words * 2))
    assert Read(tmp_path, text.encode(encoding)).columns["v"] == words * 2


@pytest.mark.parametrize("price", ["£{}.50", "€{}.50", "{}.50\xa0€"])
def test_prices_as_a_western_spreadsheet_saves_them(tmp_path, price):
    text = "n,v\n" + "".join(f"{n},{price.format(n)}\n" for n in range(24))
    assert Read(tmp_path, text.encode("cp1252")).columns["v"] == [n + 0.5 for n in range(24)]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ([0.1, 0.2, "30%"], [0.1, 0.2, 0.3]),
        ([0.9, 1.1, "130%"], [0.9, 1.1, 1.3]),
        ([10, 20, "30%"], [10, 20, 30]),
    ],
)
def test_a_percentage_typed_as_text_takes_the_scale_of_its_column(tmp_path, cells, numbers):
    read = Read(*sheet(tmp_path, [["rate", "n"], *zip(cells, range(3), strict=True)]))
    rate = read.table.sample(["rate"]).columns["rate"]
    assert rate.kind == "mixed"
    assert sorted(rate.numbers) == numbers


@pytest.mark.parametrize(
    ("cells", "code", "numbers"),
    [(["30%", -99, "10%"], -99, [30, None, 10]), ([0.3, "-99%", 0.1], "-99%", [0.3, None, 0.1])],
)
def test_a_code_for_missing_on_another_scale_leaves_a_column_of_numbers(tmp_path, cells, code, numbers):
    read = Read(*sheet(tmp_path, [["rate", "n"], *zip(cells, range(3), strict=True)]), missing=code)
    assert read.columns["rate"] == numbers


def test_a_named_zone_keeps_the_local_time(tmp_path):
    cells = ["2024-01-01 23:00:00 EST", "2024-07-01 00:30:00 CEST", "7/2/2024 1:00 PM PDT"]
    assert column(tmp_path, cells, dates="mdy").columns["v"] == [
        "2024-01-01T23:00:00",
        "2024-07-01T00:30:00",
        "2024-07-02T13:00:00",
    ]


def test_times_of_day_in_parquet_are_spelled_as_in_text(tmp_path):
    pd.DataFrame({"at": [dt.time(6), dt.time(12, 30)]}).to_parquet(tmp_path / "t.parquet")
    assert Read(tmp_path, None, "t.parquet").columns["at"] == ["06:00:00", "12:30:00"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
@pytest.mark.parametrize("lead", ["", "a"])
def test_an_emoji_that_straddles_any_sample(tmp_path, encoding, lead):
    text = f"n,v\n1,{lead}\n" + f"1,{'😀' * 3}b\n" * 60_000
    assert Read(tmp_path, text.encode(encoding)).table.n_rows == 60_001


def test_a_flipped_bit_is_found(tmp_path):
    for ending in ("xlsx", "parquet"):
        write_table(tmp_path / f"d.{ending}", [{"x": np.array([1.5, 1234.5678])}])
    stored = io.BytesIO()
    with zipfile.ZipFile(tmp_path / "d.xlsx") as book, zipfile.ZipFile(stored, "w") as copy:
        for name in book.namelist():
            copy.writestr(name, book.read(name))
    assert refusal(tmp_path, stored.getvalue().replace(b"1234.5", b"1235.5")).code == "damaged-file"
    pages = (tmp_path / "d.parquet").read_bytes()
    value = np.float64(1234.5678).tobytes()
    assert refusal(tmp_path, pages.replace(value, b"\1" + value[1:])).code == "damaged-file"


def test_the_limits_of_a_sheet(tmp_path):
    with pytest.raises(MlrError, match="at most 1,048,575 rows"):
        write_table(tmp_path / "d.xlsx", iter(pytest.fail, None), n_rows=2**20)
    with xlsxwriter.Workbook(tmp_path / "d.xlsx") as book:
        page = book.add_worksheet()
        page.write(0, 0, "x")
        page.write(1_000_000, 16_000, 1)
    assert refusal(tmp_path, None, "d.xlsx").code == "limit"
    cell, row = '<table:table-cell office:value-type="float" office:value="1"/>', "table:table-row"
    far = f'<table:table-cell table:number-columns-repeated="1000"/>{cell}'
    rows = f'<{row}>{cell}</{row}><{row} table:number-rows-repeated="900000">{far}</{row}>'
    with zipfile.ZipFile(tmp_path / "d.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="S">{rows}</table:table>')
    assert refusal(tmp_path, None, "d.ods").code == "limit"


def test_series_are_paired_by_their_index():
    x, y = pd.Series([1, 2, 3], list("abc")), pd.Series([30, 10], list("ca"))
    assert columns_of(from_frame({"x": x, "y": y})) == {"x": [1, 2, 3], "y": [10, None, 30]}
    with pytest.raises(MlrError, match="z has none"):
        from_frame({"x": x, "y": y, "z": [1, 2, 3]})


@pytest.mark.parametrize("holder", [list, np.array, pd.Series, pd.array, pl.Series, pa.array])
@pytest.mark.parametrize("first", [2**53, -(2**60)])
def test_large_keys_do_not_merge(holder, first):
    keys = [first, first + 1, 5]
    assert columns_of(from_frame({"id": holder(keys)})) == {"id": list(map(str, keys))}


def test_integers_of_128_bits():
    assert columns_of(from_frame(pl.DataFrame({"n": pl.Series([1, 2], dtype=pl.Int128)}))) == {"n": [1, 2]}


@pytest.mark.parametrize(
    ("groups", "file"),
    [("0::/pod/job\n", "pod/memory.max"), ("4:memory:/job\n", "memory/memory.limit_in_bytes")],
)
def test_a_containers_limit_counts(tmp_path, groups, file):
    for name, text in (
        ("proc/self/cgroup", groups),
        (f"sys/fs/cgroup/{file}", "5000\n"),
        ("sys/fs/cgroup/memory.max", "max"),
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory_limit(tmp_path) == 5000


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_a_stream_in_any_format(tmp_path, ending):
    write_table(tmp_path / f"d.{ending}", [{"x": np.arange(50.0)}])
    table = load_stream(io.BytesIO((tmp_path / f"d.{ending}").read_bytes()), memory="10B").table
    assert columns_of(table) == {"x": list(range(50))}


@pytest.mark.skipif(sys.platform == "win32", reason="signals")
def test_termination_leaves_nothing_behind(tmp_path):
    script = """
import gzip, pathlib, signal, tempfile
from mlrlang.data.load import load
from mlrlang.data.write import write_table
tempfile.tempdir = "."
def blocks():
    yield {"x": [1.0]}
    signal.raise_signal(signal.SIGTERM)
heard = []
signal.signal(signal.SIGTERM, lambda *_: heard.append(1))
write_table("whole.csv", blocks())
assert heard
signal.signal(signal.SIGTERM, signal.SIG_DFL)
pathlib.Path("d.gz").write_bytes(gzip.compress(b"x,y\\n" + b"1,2\\n" * 100_000))
table = load("d.gz", memory="1KB").table
write_table("half.xlsx", blocks())
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (-signal.SIGTERM, "")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["d.gz", "whole.csv"]

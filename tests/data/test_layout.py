"""Text files as people save them: separators, encodings, titles, gaps and rows that do not fit."""

import bz2
import gzip
import io
import lzma
import os
import zipfile

import pyarrow as pa
import pytest

from mlrlang.data.load import EXAMPLES, load, load_example
from mlrlang.errors import MlrError

from support.loading import Read, refusal

CLEAN = "size,town,rent\n41.5,Gävle,610\n63,Umeå,855.25\n28,Gävle,402\n77.75,Umeå,1204\n"
TABLE = {
    "size": [41.5, 63, 28, 77.75],
    "town": ["Gävle", "Umeå", "Gävle", "Umeå"],
    "rent": [610, 855.25, 402, 1204],
}
HEADER, *ROWS = CLEAN.splitlines()


def lines(*rows):
    return "\n".join(rows) + "\n"


def zipped(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return buffer.getvalue()


SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "blanks": " " + CLEAN.replace(",", "  \t ").replace("Umeå", '"Umeå"').replace("\n", " \n  "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "ctrl-z": CLEAN + "\x1a",
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-le"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ä", "a\u0308", 1),
    "all quoted": lines(*('"' + row.replace(",", '","') + '"' for row in CLEAN.splitlines())),
    "blanks around cells": CLEAN.replace(",", " , "),
    "blanks before quotes": CLEAN.replace(",", ", ").replace("Umeå", '"Umeå"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on data": lines(HEADER, *(f"{row}," for row in ROWS)),
    "trailing separator on the header": lines(f"{HEADER},", *ROWS),
    "trailing separator on one row": lines(HEADER, ROWS[0], f"{ROWS[1]},,", *ROWS[2:]),
    "empty columns": lines(*(f",{row.replace(',', ',,', 1)},," for row in CLEAN.splitlines())),
    "empty rows": lines("", HEADER, ROWS[0], "", ",,", "  ", " , ,", *ROWS[1:], ",,,,", ""),
    "repeated header": lines(HEADER, *ROWS[:2], HEADER, *ROWS[2:]),
    "repeated header in capitals": lines(HEADER, *ROWS[:2], HEADER.upper().replace(",", " , "), *ROWS[2:]),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "numpy's header": "# " + CLEAN,
    "gzip": gzip.compress(CLEAN.encode("cp1252")),
    "bz2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped("rents.csv", "__MACOSX/._rents.csv"),
}


@pytest.mark.parametrize("way", SAME)
def test_reads_like_a_clean_file(tmp_path, way):
    read = Read(tmp_path, SAME[way])
    assert (read.columns, read.notes) == (TABLE, [])


SKIPPED = {
    "title": (["Rents", "", HEADER, *ROWS], "line 1"),
    "padded title": (["Rents in the north,,", ",,", HEADER, *ROWS], "line 1"),
    "title with commas": (["Rents, by town, 2024", HEADER, *ROWS], "line 1"),
    "details": (["# Exported: 2024-01-31", "Rows:,4", "Author:,Office", HEADER, *ROWS], "lines 1, 2 and 3"),
    "long preamble": ([*["Some words"] * 70, HEADER, *ROWS], "65 more"),
    "group names": (["Flat,,Money", HEADER, *ROWS], "line 1"),
    "units": ([HEADER, "m2,,SEK", *ROWS], "line 2"),
    "section": ([HEADER, *ROWS[:2], "Later flats", *ROWS[2:]], "line 4"),
    "padded section": ([HEADER, *ROWS[:2], "Later,,", *ROWS[2:]], "line 4"),
    "footer": ([HEADER, *ROWS, "", "Source: a survey, in spring"], "line 7"),
    "footer as wide as a row": ([HEADER, *ROWS, "Source: a survey, in spring, by post"], "line 6"),
    "total": ([HEADER, *ROWS, "Total,,3071.25"], "line 6"),
    "total under text": ([HEADER, *ROWS, ",Total,3071.25", "", "The end"], "line 8"),
}


@pytest.mark.parametrize("way", SKIPPED)
def test_lines_of_text_are_skipped_with_a_note(tmp_path, way):
    rows, where = SKIPPED[way]
    read = Read(tmp_path, lines(*rows))
    assert read.columns == TABLE
    assert set(read.codes) == {"skipped-lines"}
    assert where in read.notes[0].message


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("x\n1,5\n2,25\n7\n", {"x": [1.5, 2.25, 7]}),
        ("town\nNew York\nOslo\nSan Jose\n", {"town": ["New York", "Oslo", "San Jose"]}),
        ("town\nNew York\nSan Jose\n", {"town": ["New York", "San Jose"]}),
        ("home town\nOslo\nRome\nOslo\n", {"home town": ["Oslo", "Rome", "Oslo"]}),
        ("day\n3 Jan 2020\n4 Feb 2020\n", {"day": ["2020-01-03", "2020-02-04"]}),
        ('x\n1\n""\n3\n', {"x": [1, None, 3]}),
        ("a,b\nx,y\nz,w\n", {"a": ["x", "z"], "b": ["y", "w"]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a,b", {"a": [], "b": []}),
        ("a,b\n1,2", {"a": [1], "b": [2]}),
        ("name,x\nAnn,\nBo,2\nCy Li,\n", {"name": ["Ann", "Bo", "Cy Li"], "x": [None, 2, None]}),
        (
            "name,x,y\nAnn,,\nBo,2,3\nCy,4,5\n",
            {"name": ["Ann", "Bo", "Cy"], "x": [None, 2, 4], "y": [None, 3, 5]},
        ),
        ("land,2019,2020\nA,1.5,2\nB,3,4\n", {"land": ["A", "B"], "2019": [1.5, 3], "2020": [2, 4]}),
        ("0,1\n1.5,2\n3,4\n", {"0": [1.5, 3], "1": [2, 4]}),
        (
            'a,b\n1,"two\nlines, ""quoted"""\n2,5" nail\n',
            {"a": [1, 2], "b": ['two\nlines, "quoted"', '5" nail']},
        ),
        ('"a\nb",c\n1,2\n', {"a b": [1], "c": [2]}),
        ("a,,c\n1,2,3\n4,5,6\n", {"a": [1, 4], "V2": [2, 5], "c": [3, 6]}),
        ("a,tags\n1,x;y\n2,z;w\n", {"a": [1, 2], "tags": ["x;y", "z;w"]}),
        ("a;b, c\n1;x, y\n2;z, w\n", {"a": [1, 2], "b, c": ["x, y", "z, w"]}),
        ("a b\tc\nNew York\t1\nSan Jose\t2\n", {"a b": ["New York", "San Jose"], "c": [1, 2]}),
        ("kind,x\nTotal,1\nPart,2\nTotal,3\n", {"kind": ["Total", "Part", "Total"], "x": [1, 2, 3]}),
        ("name,x\nAnn,absent\nBo,2\nCy,3\n", {"name": ["Ann", "Bo", "Cy"], "x": ["absent", "2", "3"]}),
        ("#,x\n1,5\n2,6\n", {"#": [1, 2], "x": [5, 6]}),
        ("colour,x\n#ff0000,5\n#00ff00,6\n", {"colour": ["#ff0000", "#00ff00"], "x": [5, 6]}),
    ],
)
def test_small_and_odd_tables(tmp_path, text, columns):
    read = Read(tmp_path, text)
    assert read.columns == columns
    assert "skipped-lines" not in read.codes


@pytest.mark.parametrize("header", [",x,y", "x,y", '"","x","y"'])
def test_row_labels(tmp_path, header):
    read = Read(tmp_path, lines(header, "7,1,2", "8,3,4"))
    assert read.columns == {"row_label": [7, 8], "x": [1, 3], "y": [2, 4]}
    assert read.table.fields["row_label"].identifier


def test_a_file_without_a_header(tmp_path):
    read = Read(tmp_path, lines(*ROWS))
    assert list(read.columns.values()) == list(TABLE.values())
    assert (list(read.columns), read.codes) == (["V1", "V2", "V3"], ["assumed"])
    assert Read(tmp_path, lines(*ROWS), header=False).notes == []
    assert list(Read(tmp_path, lines(*ROWS), header=True).columns) == ["41.5", "Gävle", "610"]


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("land,2019,2020,2021", ["land", "2019", "2020", "2021"]),
        ("Report,final\nland,2019,2020,2021", ["land", "2019", "2020", "2021"]),
        ("dose,2.5,5,10", ["dose", "2.5", "5", "10"]),
        ("land,2020-01-01,2020-02-01,2020-03-01", ["land", "2020-01-01", "2020-02-01", "2020-03-01"]),
        ("Cy,7,2,9", ["V1", "V2", "V3", "V4"]),
    ],
)
def test_a_first_row_of_numbers_gets_a_note(tmp_path, top, names):
    read = Read(tmp_path, lines(top, "Ann,5,1,8", "Bo,3,4,2"))
    assert (list(read.columns), read.codes[0]) == (names, "assumed")


def test_total_as_the_last_category_is_data(tmp_path):
    assert Read(tmp_path, lines("sex,x", *["Female,1"] * 300, *["Total,2"] * 300)).table.n_rows == 600


def test_options_overrule_the_file(tmp_path):
    assert Read(tmp_path, "a,b\n1,2\n" + CLEAN, skip=2).columns == TABLE
    assert Read(tmp_path, CLEAN.replace(",", "~"), sep="~").columns == TABLE
    assert Read(tmp_path, "il,x\nMuğla,1\n".encode("cp1254"), encoding="cp1254").columns["il"] == ["Muğla"]
    assert Read(tmp_path, 'a\tb\n"x\t1\ny"\t2\n', quote=False).columns["a"] == ['"x', 'y"']


def test_short_rows_end_in_missing_values(tmp_path):
    read = Read(tmp_path, lines(HEADER, ROWS[0], "63,Umeå", "28", ROWS[3], ROWS[3]))
    assert read.columns["rent"] == [610, None, None, 1204, 1204]
    assert read.table.fields["town"].missing == 1
    assert read.codes == ["short-rows"]
    assert "lines 3 and 4" in read.notes[0].message


@pytest.mark.parametrize("row", ["63,Umeå,855,25", "Umeå,855", "63,855", "63,Umeå,,1", "63,Umeå, north,"])
def test_a_row_that_does_not_fit(tmp_path, row):
    text = lines("Rents", HEADER, '41.5,"Gäv\nle",610', "", row, *ROWS)
    assert "line 6 " in refusal(tmp_path, text).message
    read = Read(tmp_path, text, bad_rows="skip")
    assert read.table.n_rows == 5
    assert "line 6" in read.notes[read.codes.index("bad-rows")].message


def test_a_shifted_row_is_not_hidden_by_trailing_separators(tmp_path):
    for header in ("x,y", "x,y,"):
        assert "line 3 " in refusal(tmp_path, lines(header, "1,2,", "3,5,5,", "4,8,", "5,9,")).message
    assert "line 3 " in refusal(tmp_path, lines("x,y", "1,2,", "3,5,5", "4,8,", "5,9,")).message


def test_unquoted_decimal_commas_are_not_row_labels(tmp_path):
    assert "line 2 " in refusal(tmp_path, lines("x,y", "1,5,2", "1,7,3", "2,5,4")).message


@pytest.mark.parametrize("later", ["Umeå", '"Umeå', '"'])
def test_a_stray_quote_swallows_no_rows(tmp_path, later):
    opening = '"' if later == '"' else '"Gävle'
    error = refusal(tmp_path, lines(HEADER, *ROWS, f"1,{opening},2", *ROWS, f"3,{later},4", *ROWS))
    assert "line 6 " in error.message
    assert "quote" in error.message


def test_a_shared_name_is_a_fault_of_that_column_only(tmp_path):
    read = Read(tmp_path, "x,y,x\n1,2,3\n")
    assert "columns 1 and 3" in read.fault("x")
    assert read.table.fields["y"].fault is None
    assert read.columns["x.2"] == [3]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\r\n,,\n", "empty"),
        (bytes(range(256)) * 9, "binary"),
        (b"\0" * 999, "binary"),
        (b"%PDF-1.7\n", "PDF"),
        (b"<!DOCTYPE html><p>Not found", "web page"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (zipped("a.csv")[:-30], "cut short"),
        (zipped("a.csv", "b.csv"), "2 files"),
        (b"1," * 300_000, "100,000 columns"),
        (b"PAR1\x15\x04", "cut short"),
        (b"<stata_dta><header>", "cut short"),
        (CLEAN.encode("utf-16")[:-1], "UTF-16"),
        (b"first name,x\n".replace(b",", b" ") + b"Ann 1\nBo 2\n", "names"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_table_is_named(tmp_path, content, cause):
    assert cause in refusal(tmp_path, content).message


def test_missing_files_and_folders(tmp_path):
    (tmp_path / "rents.csv").write_text(CLEAN, encoding="utf-8")
    assert "rents.csv" in refusal(tmp_path, None, "rent.csv").hint
    assert "folder" in refusal(tmp_path.parent, None, tmp_path.name).message
    assert "no file matches" in refusal(tmp_path, None, "*.tsv").message
    assert refusal(tmp_path, None, "x" * 5000).code == "missing-file"


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() == 0, reason="needs a user who can be refused")
def test_an_unreadable_file(tmp_path):
    (tmp_path / "d.csv").touch(0)
    assert "permission denied" in refusal(tmp_path, None).message


@pytest.mark.parametrize(
    "option",
    [
        {"sep": "ab"},
        {"decimal": ";"},
        {"encoding": "zlib"},
        {"encoding": "nonesuch"},
        {"skip": -1},
        {"memory": "lots"},
        {"memory": "500"},
        {"dates": "dym"},
        {"sheet": 2},
        {"engine": "local", "scheduler": "tcp://127.0.0.1:1"},
    ],
)
def test_bad_options(tmp_path, option):
    assert refusal(tmp_path, CLEAN, **option).code == "bad-option"


def test_many_files_are_one_table(tmp_path):
    folder = tmp_path / "sales [old]"
    folder.mkdir()
    (folder / "part10.csv").write_text("g;x\nb;3,5\n", encoding="utf-8")
    (folder / "part2.csv").write_text('x,g\n"1,234",a\n', encoding="utf-8")
    read = Read(folder, None, "part*.csv")
    assert read.columns == {"x": [1.234, 3.5], "g": ["a", "b"]}
    (folder / "part11.csv").write_text("x,h\n1,a\n", encoding="utf-8")
    assert "part11.csv" in refusal(folder, None, "part*.csv").message


def test_examples():
    for name in EXAMPLES:
        table, notes, _ = load_example(name)
        assert table.n_rows >= 10
        assert not notes
    with pytest.raises(MlrError, match="deliveries"):
        load_example("delivery")
    with pytest.raises(MlrError, match="no option"):
        load("d.csv", delimiter=",")


@pytest.mark.parametrize(
    ("text", "values", "assumed"),
    [
        ("x\n1,5\n2,3\n3,7\n", [1.5, 2.3, 3.7], True),
        ('"x"\n1,5\n2,3\n', [1.5, 2.3], True),
        ("Rain, by day\n\nx\n1,5\n2,3\n", [1.5, 2.3], True),
        ("x\n1 250\n2 300\n", [1250, 2300], True),
        ("x\n1,5\nNA\n4,5\nNA\n", [1.5, None, 4.5, None], False),
        ("x\n1,5\n2\n3,1\n", [1.5, 2, 3.1], False),
        ("x\n7\n1,5\n8\n", [7, 1.5, 8], False),
        ("x\n1 Jan 2020\n2 Jan 2020\n", ["2020-01-01", "2020-01-02"], False),
    ],
)
def test_one_column_whose_values_hold_a_separator(tmp_path, text, values, assumed):
    read = Read(tmp_path, text)
    assert (read.columns, "assumed" in read.codes) == ({"x": values}, assumed)


def test_two_columns_of_whole_numbers_under_a_title(tmp_path):
    assert Read(tmp_path, "Counts\na,b\n" + "1,5\n2,3\n" * 9).columns == {"a": [1, 2] * 9, "b": [5, 3] * 9}


@pytest.mark.parametrize("sep", [" ", ","])
def test_a_long_count_is_a_column_of_its_own_unless_the_steps_are_even(tmp_path, sep):
    values = [100 + n * 37 for n in range(12)]
    read = Read(tmp_path, "x\n" + "".join(f"{n}{sep}{value}\n" for n, value in enumerate(values, 1)))
    assert list(read.columns.values()) == [list(range(1, 13)), values]
    read = Read(tmp_path, "x\n" + "".join(f"{n},5\n" for n in range(1, 13)))
    assert read.columns == {"x": [n + 0.5 for n in range(1, 13)]}


@pytest.mark.parametrize("blank", ["\N{NO-BREAK SPACE}", "\N{NARROW NO-BREAK SPACE}"])
@pytest.mark.parametrize("level", ["a", "é", "東"])
def test_a_row_of_unbreakable_blanks_is_empty_whatever_its_neighbours(tmp_path, blank, level):
    read = Read(tmp_path, f"x,g\n1,{level}\n2,b\n{blank},{blank}\n3,b\n4,{level}\n")
    assert list(read.columns["x"]) == [1, 2, 3, 4]


def test_a_comment_above_a_lone_column_with_a_unit_is_not_its_header(tmp_path):
    cells = ["43 kg", "40 kg", "41 kg"]
    assert Read(tmp_path, "\n".join(["# from scale", "weight", *cells])).columns == {"weight": cells}

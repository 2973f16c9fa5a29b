"""What a column is, and what its cells mean."""

import json
from math import inf

import numpy as np
import pytest

from mlrlang.data import arrow
from mlrlang.data.cells.numbers import read_by_pattern, read_numbers

from support.loading import Read, refusal


def column(folder, cells, sep="\t", **options):
    text = "".join(f'{n}{sep}"{cell}"\n' for n, cell in enumerate(cells))
    return Read(folder, f"n{sep}v\n{text}", **options)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "+2", "-3.5", ".5", "4.", "1e3", "2.5E-2", "-Inf"], [1, 2, -3.5, 0.5, 4, 1000, 0.025, -inf]),
        (["1,234.5", "12,345,678", "1,23,456", "7"], [1234.5, 12345678, 123456, 7]),
        (["1.234,5", "12.345.678", "0,25", "1,5E+03"], [1234.5, 12345678, 0.25, 1500]),
        (["1 234,5", "1\xa0234\xa0567", "9\u202f000"], [1234.5, 1234567, 9000]),
        (["1'234.5", "12’000"], [1234.5, 12000]),
        (["$1,250.50 ", "-$3", "$-4", "($5.25)", "$ (6)", " $ -  "], [1250.5, -3, -4, -5.25, -6, 0]),
        (["12,50 €", "1.000,00 €", "€3"], [12.5, 1000, 3]),
        (["EUR 1.5", "2 EUR"], [1.5, 2]),
        (["Rs.100", "Rs. 2.5"], [100, 2.5]),
        (["(12)", "−12", "12-", "1e−2"], [-12, -12, -12, 0.01]),
        (["8.9%", "10 %", "%3"], [8.9, 10, 3]),
        (["0,123", "1,456"], [0.123, 1.456]),
        (["１２．５", "－３", "￥４"], [12.5, -3, 4]),
        (["01", "02", "10"], [1, 2, 10]),
        (["007", "12"], [7, 12]),
        (["$0.30000000000000004", "$9,007,199,254,740,993"], [0.30000000000000004, 9007199254740992]),
    ],
)
def test_numbers(tmp_path, cells, values):
    read = column(tmp_path, cells)
    assert (read.columns["v"], read.kinds["v"], read.notes) == (values, "number", [])


def test_any_column_settles_the_decimal_mark(tmp_path):
    read = Read(tmp_path, "a\tb\n1,234\t2,5\n1.000\t3\n")
    assert (read.columns["a"], read.notes) == ([1.234, 1000], [])
    read = Read(tmp_path, "a;b\n1,234;2.5\n1.000;3\n")
    assert (read.columns["a"], read.notes) == ([1234, 1], [])


@pytest.mark.parametrize(
    ("sep", "cell", "value"), [(",", "1,234", 1234), (";", "1,234", 1.234), (";", "1.234", 1234)]
)
def test_an_unsettled_mark_is_noted(tmp_path, sep, cell, value):
    read = column(tmp_path, [cell, "7"], sep)
    assert (read.columns["v"][0], read.codes) == (value, ["assumed"])
    assert "In v," in read.notes[0].message
    other = read.notes[0].hint.split('"')[1]
    read = column(tmp_path, [cell, "7"], sep, decimal=other)
    assert (read.columns["v"][0], read.notes) == (1234 if value < 2 else 1.234, [])


def test_the_other_mark_is_never_read_as_thousands(tmp_path):
    read = column(tmp_path, ["1.5", "2.5", "5,5", "3.5"])
    assert 'row 3 has "5,5"' in read.fault("v")
    read = Read(tmp_path, 'a,b,c\n1.5,2.5,"1,2"\n2.5,3.5,"3,4"\n')
    assert read.kinds["c"] == "mixed"
    assert 'decimal=","' in read.fault("c")


def test_missing_among_numbers_and_among_text(tmp_path):
    gaps = ["", "NA", "N/A", "#N/A", "NaN", "null", "None", "?", "*", ".", "-", "#DIV/0!"]
    read = column(tmp_path, ["1", *gaps])
    assert (read.columns["v"], read.codes) == ([1, *[None] * 12], ["missing-codes"])
    assert read.table.fields["v"].missing == 12
    read = column(tmp_path, ["tile", *gaps])
    assert read.columns["v"] == ["tile", None, None, None, None, *gaps[4:]]
    assert read.table.fields["v"].missing == 4


def test_na_among_codes_is_a_code(tmp_path):
    assert column(tmp_path, ["EU", "NA", "", "AS"]).columns["v"] == ["EU", "NA", None, "AS"]
    assert column(tmp_path, ["EU", "NA", "Asia"]).columns["v"] == ["EU", None, "Asia"]
    assert column(tmp_path, ["NA", "NA"]).kinds["v"] == "number"


def test_missing_replaces_the_usual_words(tmp_path):
    assert column(tmp_path, ["-200,0", "1,5", "-200", ""], missing=["-200"]).columns["v"] == [
        None,
        1.5,
        None,
        None,
    ]
    assert column(tmp_path, ["NA", "tile", "x9", ""], missing=("", "x9")).columns["v"] == [
        "NA",
        "tile",
        None,
        None,
    ]
    assert column(tmp_path, ["1", "2", "?"], missing="").kinds["v"] == "mixed"
    read = column(tmp_path, ["a", "-9.0", "b", "c"], missing=-9)
    assert (read.columns["v"], read.table.fields["v"].missing) == (["a", None, "b", "c"], 1)
    assert column(tmp_path, ["2020-01-02", "9999-12-31"], missing="9999-12-31").columns["v"] == [
        "2020-01-02",
        None,
    ]


def test_a_stray_cell_makes_a_mixed_column(tmp_path):
    read = column(tmp_path, ["1.5", "?", "8o", "3", "4"])
    assert read.kinds["v"] == "mixed"
    assert all(words in read.fault("v") for words in ('row 3 has "8o"', "as.numeric(v)", "factor(v)"))
    sample = read.table.sample(["v"]).columns["v"]
    assert (sample.levels, sample.numbers[:3].tolist()) == (("1.5", "3", "4", "8o"), [1.5, 3, 4])


@pytest.mark.parametrize(
    "cells",
    [
        ["$1", "€2", "$3"],
        [*["refused"] * 30, *map(str, range(20))],
        [f"{n} kg" for n in range(20)],
        ["2020-01-02", "2020-02-30", "2020-03-04"],
        ["13/01/2020", "01/13/2020", "02/02/2020"],
    ],
)
def test_measurements_never_become_a_factor(tmp_path, cells):
    read = column(tmp_path, cells)
    assert read.kinds["v"] == "mixed"
    assert read.table.fields["v"].fault


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "07", "7"],
        ["12345678901234567890", "12345678901234567891"],
        ["12345678901234567", "22345678901234567"],
        ["36 months", "60 months"] * 4,
        ["1st", "2nd", "3rd"],
        ["1.2.3", "1.10.11"],
        ["10:30", "11:45"],
        ["1-2", "3-5"],
        ["T", "F"],
        ["ınf", "İnf"],
        ["None", "None"],
    ],
)
def test_what_stays_text(tmp_path, cells):
    read = column(tmp_path, cells)
    assert (read.kinds["v"], read.columns["v"]) == ("factor", cells)


def test_levels(tmp_path):
    read = column(tmp_path, ["b", " b ", "B", "é", "a"])
    assert read.table.sample(["v"]).columns["v"].levels == ("B", "a", "b", "é")
    assert read.codes == ["similar-levels"]
    assert not read.table.fields["v"].identifier
    assert column(tmp_path, ["a", "", "b"]).table.fields["v"].identifier


@pytest.mark.parametrize("twin", ["Oslo.", "Ｏｓｌｏ"])
def test_levels_spelled_almost_alike(tmp_path, twin):
    assert column(tmp_path, ["Oslo", twin, "Oslo"]).columns["v"] == ["Oslo"] * 3
    assert column(tmp_path, ["Oslo", twin, "Oslo"], spellings="keep").codes == ["similar-levels"]
    assert column(tmp_path, ["Oslo", "Öslo", "Oslo"]).codes == []


def test_logicals(tmp_path):
    assert column(tmp_path, ["TRUE", "false", "", "True"]).columns["v"] == [True, False, None, True]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.1.2024", "31.01.24", "1-31-24"),
        *("31 Jan 2024", "31-JAN-24", "31jan2024", "January 31, 2024", "Wed, 31st January 2024"),
        *(
            "2024-01-31T00:00:00Z",
            "2024-01-31 00:00:00+05:30",
            "2024-01-31T00:00-0400",
            "1/31/2024 12:00\u202fAM",
        ),
    ],
)
def test_dates(tmp_path, cell):
    read = column(tmp_path, [cell, "NA", cell])
    assert (read.columns["v"], read.notes) == (["2024-01-31", None, "2024-01-31"], [])


def test_times_of_day_and_old_years(tmp_path):
    assert column(tmp_path, ["12/31/69 6:30:01.5 PM"]).columns["v"] == ["1969-12-31T18:30:01.500"]


def test_the_order_of_day_and_month(tmp_path):
    read = column(tmp_path, ["03/04/2020", "05/06/2020"])
    assert (read.columns["v"][0], read.codes) == ("2020-03-04", ["assumed"])
    assert "dates=dmy" in read.notes[0].hint
    assert column(tmp_path, ["03/04/2020"], dates="dmy").columns["v"] == ["2020-04-03"]
    assert column(tmp_path, ["20/04/03"], dates="ymd").columns["v"] == ["2020-04-03"]
    assert column(tmp_path, ["03.04.2020"]).columns["v"] == ["2020-04-03"]
    assert column(tmp_path, ["01/02/2020", "01/03/2020"]).columns["v"] == ["2020-02-01", "2020-03-01"]
    read = Read(tmp_path, "a,b\n03/04/2020,25/04/2020\n")
    assert (read.columns["a"], read.notes) == (["2020-04-03"], [])


def test_year_first_does_not_silently_settle_a_date_that_ends_in_its_year(tmp_path):
    read = Read(tmp_path, "a,b,c\n24/01/02,25/02/2024,NA\n05/01/05,25/03/2024,01/02/2024\n", dates="ymd")
    assert (read.columns["a"][0], read.columns["c"][1]) == ("2024-01-02", "2024-02-01")
    [note] = read.notes
    assert note.message.startswith('In c, dates such as "01/02/2024" end in their year, so dates=ymd')
    assert "dates=mdy" in note.hint


def test_a_new_file_is_read_like_the_first(tmp_path):
    first = (
        "x;code;day;region;gone;flag;z\n1,5;07;25/12/2020;NA;2020-01-01;TRUE;1\n2;7;26/12/2020;EU;;FALSE;2\n"
    )
    like = json.loads(json.dumps(Read(tmp_path, first).table.reading))
    read = Read(tmp_path, 'X,code,day,region,gone,flag,z\n"1,234",07,03/04/2021,NA,,,oops\n', like=like)
    assert list(read.columns.values()) == [[1.234], ["07"], ["2021-04-03"], ["NA"], [None], [None], ["oops"]]
    assert list(read.kinds.values()) == ["number", "factor", "date", "factor", "date", "logical", "mixed"]
    assert read.notes == []
    settled = Read(tmp_path, "x,day\n1.25,12/25/2021\n", like=like)
    assert settled.columns == {"x": [1.25], "day": ["2021-12-25"]}


def test_options_are_kept_where_they_still_suit(tmp_path):
    text = "a~b\n1~2\nx~g\n-9~Muğla\n"
    like = Read(tmp_path, text.encode("cp1254"), skip=2, sep="~", missing=-9, encoding="cp1254").table.reading
    for again in (text.encode("cp1254"), text, "x,g\n-9,Muğla\n"):
        assert Read(tmp_path, again, like=like).columns == {"x": [None], "g": ["Muğla"]}


@pytest.mark.parametrize(
    "like",
    [
        [],
        {"options": {"scheduler": "tcp://127.0.0.1:1"}},
        {"options": {"sep": 5}},
        {"options": {"missing": [[]]}},
        {"decimal": {}},
        {"columns": {"x": "matrix"}},
        {"columns": ["x"]},
        {"na_is_level": [[]]},
        {"measures": {"x": {"unit": "\\E(", "mark": "", "durations": False, "shares": False}}},
    ],
)
def test_a_damaged_reading(tmp_path, like):
    assert refusal(tmp_path, "x,y\n1,2\n", like=like).code == "damaged-model"


PLAIN = {
    "whole": ["7", "-12", "+300", "NA"],
    "padded": ["007", "12", ""],
    "codes": ["1.1", "1.10", "2", "3.125"],
    "ambiguous": ["1.234", "-12.500", "7"],
    "shown late": ["1.234", "0.125", "1234.567"],
    "exponent": ["1.2e3", "5e-1"],
}


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("what", PLAIN)
def test_plain_numbers_read_as_they_do_by_their_patterns(what, mark):
    text = arrow.strings([cell.replace(".", mark) for cell in PLAIN[what]])
    (values, traits), (by_pattern, pattern_traits) = read_numbers(text, mark), read_by_pattern(text, mark)
    expected = [float(cell) if cell not in ("", "NA") else np.nan for cell in PLAIN[what]]
    np.testing.assert_array_equal([values, by_pattern], [expected, expected])

    def sure(each):
        widths = None if each.not_whole else (min(each.widths), max(each.widths), each.zero_padded)
        codes = None if each.not_code else (each.decimals, each.trailing_zero)
        return each.shows_mark, each.shows_mark or each.ambiguous, widths, codes

    assert sure(traits) == sure(pattern_traits)


@pytest.mark.parametrize("sep", "\t;|")
def test_units_after_decimal_commas_do_not_make_blanks_the_separator(tmp_path, sep):
    read = Read(tmp_path, f"x{sep}y\n" + "".join(f"{n},5 kg{sep}{n}\n" for n in range(30)))
    assert (read.kinds, read.columns["x"][1]) == ({"x": "mixed", "y": "number"}, "1,5 kg")


def test_flagged_numbers_show_the_decimal_mark_however_they_repeat(tmp_path):
    read = Read(tmp_path, "x\ty\n" + "12,5 p\t1\n" * 30 + "7\t2\n")
    assert read.kinds["x"] == "mixed"
    assert sorted(read.table.sample(["x"]).columns["x"].numbers) == [7, 12.5]


@pytest.mark.parametrize("stray", ["", "NA", "2020-02-30", "2020-01-05T24:00:00", "31 Jan 2020", "12"])
def test_iso_dates_the_quick_way_are_those_of_the_general_way(tmp_path, stray):
    text = f"d,x\n1969-12-31 23:59:59,1\n2020-02-29,2\n{stray},3\n1600-03-01T01:02:03,4\n"
    quick = Read(tmp_path, text)
    general = Read(tmp_path, text, missing=["", "NA"])  # With markers of its own, Arrow is not tried.
    assert (quick.columns, quick.notes) == (general.columns, general.notes)
    assert quick.columns["d"][1] == "2020-02-29"


@pytest.mark.parametrize(
    ("other", "kind"), [("1,234,567.50 EUR", "mixed"), ("31 January 2020", "mixed"), ("#N/A", "factor")]
)
def test_long_words_hide_no_numbers_dates_or_gaps(tmp_path, other, kind):
    rows = [f"some words of row {n};1" for n in range(300)] + [f"{other};1"] * 400
    field = Read(tmp_path, "\n".join(["g;x", *rows]), header=True, skip=0).table.fields["g"]
    assert (field.kind, field.missing) == (kind, 400 * (kind == "factor"))

"""A model reads new rows as it read its training rows, by every route."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pytest

import mlrlang

TOWNS = ["Berlin", "berlin ", "Oslo", "BERLIN", " Oslo", "Berlin.", "Berlin", "NA", "Oslo", "oslo"]


def run(folder, script, **files):
    for name, text in files.items():
        (folder / f"{name}.csv").write_text(text, encoding="utf-8")
    return mlrlang.Interpreter().run(script.replace('"./', f'"{folder.as_posix()}/'))[-1]


def fitted(result):
    return result.tables["predictions"]["fit"].tolist()


@pytest.fixture
def messy(tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        f"{town},{n % 28 + 1}/02/2020,${n * n % 17}.50,{rng.normal():.3f}" for n, town in enumerate(TOWNS * 4)
    ]
    (tmp_path / "d.csv").write_text("\n".join(["town,day,price,y", *rows]))
    return tmp_path / "d.csv"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "read", [pd.read_csv, pl.read_csv, pyarrow.csv.read_csv, lambda path: pd.read_csv(path).to_dict("list")]
)
def test_a_file_and_a_frame_of_it_give_one_answer(messy, read):
    from_file, from_frame = (mlrlang.fit("y ~ .", data) for data in (messy, read(messy)))
    pd.testing.assert_frame_equal(from_frame.coefficients, from_file.coefficients)
    expected = from_file.predict(messy)["fit"].to_numpy()
    assert np.isnan(expected).sum() == 4
    np.testing.assert_array_equal(from_file.predict(read(messy))["fit"].to_numpy(), expected)


TRAINING = "town,y\nBerlin,1\nBerlin,3\nOslo,10\nOslo,12\n"
NEW = "town\nBERLIN\nBERLIN\noslo.\nOslo\n"


@pytest.mark.parametrize("fit", ["fit y ~ town", 'let north = town == "Oslo"; fit y ~ north'])
def test_new_rows_take_the_spellings_of_the_model(tmp_path, fit):
    script = f'load "./d.csv"; {fit}; save "./m.json"; open "./m.json"; predict "./new.csv"'
    assert fitted(run(tmp_path, script, d=TRAINING, new=NEW)) == pytest.approx([2, 2, 11, 11])


def test_spellings_that_were_kept_stay_apart(tmp_path):
    result = run(
        tmp_path, 'load "./d.csv" spellings=keep; fit y ~ town; predict "./new.csv"', d=TRAINING, new=NEW
    )
    assert fitted(result) == pytest.approx([np.nan, np.nan, np.nan, 11], nan_ok=True)


@pytest.mark.parametrize("memory", ["1GB", "10B"])
@pytest.mark.parametrize("rows", ['"./new.csv"', "code=c(1.10, 1.2)"])
def test_codes_that_are_one_number_stay_apart(tmp_path, rows, memory):
    codes = "code,y\n1.1,1\n1.1,3\n1.10,10\n1.10,12\n1.2,5\n1.2,7\n"
    script = f'load "./d.csv" memory="{memory}"; fit y ~ factor(code); save "./m.json"; open "./m.json"'
    result = run(tmp_path, f"{script}; predict {rows}", d=codes, new="code\n1.10\n1.2\n")
    assert fitted(result) == pytest.approx([11, 6])


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize(
    "keys",
    [
        ["0526301100", "0007", "12"],
        ["007", "012", "1234"],
        ["1.1", "1.10", "2.5"],
        ["9007199254740993", "4", "5"],
    ],
)
def test_keys_come_back_as_written(tmp_path, keys, ending):
    text = "key,y\n" + "".join(f"{key},{y}\n" for y, key in enumerate(keys))
    script = f'load "./d.csv"; export data "./e.{ending}"; load "./e.{ending}"; fit y ~ key; predict id=key'
    assert run(tmp_path, script, d=text).tables["predictions"]["key"].tolist() == keys


def test_years_of_two_digits_keep_the_century_of_the_training_file(tmp_path):
    born = "born,y\n13/03/39,0\n13/03/59,20\n13/03/79,40\n"
    result = run(
        tmp_path, 'load "./d.csv"; fit y ~ born; predict "./new.csv"', d=born, new="born\n13/03/44\n"
    )
    assert fitted(result) == pytest.approx([5], abs=0.01)


def test_dates_are_refused_where_the_model_had_numbers():
    model = mlrlang.fit("y ~ year", {"year": [2020, 2021, 2022, 2023], "y": [1, 3, 2, 5]})
    with pytest.raises(mlrlang.MlrError, match="here it has dates"):
        model.predict({"year": ["2024-01-01", "2025-01-01"]})


def test_a_far_value_with_a_unit_is_not_said_to_be_within_range():
    model = mlrlang.fit("y ~ as.numeric(x)", {"x": [f"{n} kg" for n in range(30)], "y": np.sin(range(30))})
    with warnings.catch_warnings(action="ignore"):
        (note,) = model.predict({"x": ["900 kg"]}).attrs["notes"]
    assert note.code == "extrapolation"
    assert "further out than in any fitted row" in note.message


@pytest.mark.parametrize(
    ("lines", "expected"),
    [("3 kg", [3]), ("1 kg\n2 kg\n3 kg", [1, 2, 3]), ("76,8 kg\n64,4 kg", [76.8, 64.4])],
)
def test_new_rows_may_be_a_lone_column_with_a_unit(tmp_path, lines, expected):
    (tmp_path / "train.csv").write_text("x;y\n" + "".join(f"{n},5 kg;{n},5\n" for n in range(80)))
    (tmp_path / "new.csv").write_text(f"x\n{lines}\n")
    with warnings.catch_warnings(action="ignore"):
        predictions = mlrlang.fit("y ~ as.numeric(x)", tmp_path / "train.csv").predict(tmp_path / "new.csv")
    np.testing.assert_allclose(predictions["fit"], expected)


@pytest.mark.parametrize(
    ("cell", "value", "new", "expected"),
    [
        (lambda n: f"{n} kg", lambda n: n, ["3 kg", "5", "7 lb"], [3, 5, np.nan]),
        (lambda n: f"{n},5 kg", lambda n: n + 0.5, ["1,250 kg", "4 kg"], [1.25, 4]),
        (lambda n: f"{n}:00:36", lambda n: (n + 0.01) / 24, ["12:00:00", "36:00:00"], [0.5, 1.5]),
        (lambda n: "3%" if n == 3 else n / 100, lambda n: n / 100, ["20%", "10%"], [0.2, 0.1]),
    ],
)
def test_as_numeric_reads_new_rows_as_it_read_the_training_rows(tmp_path, cell, value, new, expected):
    train, rows, model = (tmp_path / name for name in ("train.csv", "new.csv", "m.json"))
    train.write_text("x\ty\n" + "".join(f"{cell(n)}\t{value(n) + e}\n" for n in range(30) for e in (-1, 1)))
    rows.write_text("x\tn\n" + "".join(f"{text}\t1\n" for text in new))
    script = f"load '{train}'; fit y ~ as.numeric(x); save '{model}'; open '{model}'; predict '{rows}'"
    with warnings.catch_warnings(action="ignore"):
        predictions = mlrlang.Interpreter().run(script)[-1].tables["predictions"]
    np.testing.assert_allclose(predictions["fit"], expected)

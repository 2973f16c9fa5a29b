import pickle
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import mlrlang
from mlrlang import MlrError, MlrWarning
from mlrlang.commands.declaration import commands

from support.fitting import R
from support.oracle import close
from support.processes import imported_by

CASE = next(case for case in R["robust"] if case["formula"] == "y ~ x + z + f")


@pytest.fixture
def frame():
    return pd.DataFrame(R["small"], index=[f"r{at // 2}" for at in range(90)])


def test_parsing_loads_no_numeric_library():
    loaded = imported_by("import mlrlang; mlrlang.parse_formula('log(y) ~ a*b - a')")
    assert not loaded & {"numpy", "scipy", "pandas", "pyarrow"}


@pytest.mark.parametrize(
    "kind",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype({"f": "category"}),
        lambda frame: frame.astype({"f": object}),
        lambda frame: pl.DataFrame(R["small"], strict=False),
        lambda frame: pa.table(R["small"]),
        lambda frame: R["small"],
    ],
)
def test_every_kind_of_table_gives_rs_fit(kind, frame, capsys):
    model = mlrlang.fit(CASE["formula"], kind(frame))
    assert list(model.coefficients.index) == ["(Intercept)", "x", "z", "f[b]", "f[c]"]
    close(model.coefficients["estimate"], CASE["estimate"])
    close(model.r2, CASE["r2"])
    assert capsys.readouterr() == ("", "")


def test_a_path_is_loaded_and_guarded(frame, tmp_path):
    frame.to_csv(tmp_path / "d.csv", index=False)
    model = mlrlang.fit(CASE["formula"], tmp_path / "d.csv")
    close(model.aic, CASE["aic"])
    with pytest.raises(MlrError, match="loaded as data"):
        model.save(tmp_path / "d.csv")


def test_neither_side_can_change_the_other(frame):
    before = frame.copy()
    model = mlrlang.fit(CASE["formula"], frame)
    model.select("backward").predict(frame)
    design = mlrlang.design_matrix("y ~ x", frame)
    design.X.iloc[:] = design.y.iloc[:] = 0
    assert frame.equals(before)
    frame.loc[:, "x"] = 0.0
    for handed_out in (model.coefficients, model.tables["coefficients"]):
        handed_out.loc[:, "estimate"] = 0.0
    close(model.update(". ~ .").coefficients["estimate"], CASE["estimate"])
    close(model.coefficients["estimate"], CASE["estimate"])


def test_dropped_rows_warn_at_the_callers_line_and_indexes_follow(frame):
    with pytest.warns(MlrWarning, match=r"2 rows of 90 left out, for missing values in v") as caught:
        model = mlrlang.fit("y ~ v", frame)
    assert caught[0].filename == __file__
    assert model.predict().index.equals(frame.dropna(subset="v").index)
    with pytest.warns(MlrWarning, match="rows 51 and 84"):
        assert model.predict(frame[::-1]).index.equals(frame.index[::-1])


def test_every_command_on_a_model_is_a_method(frame):
    on_models = {found.name for found in commands().values() if found.needs == "model"}
    model = mlrlang.fit("y ~ x + z", frame)
    assert all(getattr(model, name).__doc__ for name in on_models)
    assert len(str(model.explain("x"))) < len(str(model.explain()))


def test_methods_take_their_commands_options(frame):
    model = mlrlang.fit("y ~ x + z + f + w", frame, where="k > 0", se="HC1")
    assert "w" in model.select("backward", sl=1e-9, keep="w").terms
    close(model.test("w = 0").values["f"], model.coefficients.loc["w", "t"] ** 2)
    assert model.outliers("remove").n == 90 - len(model.outliers().tables["outliers"])
    assert list(model.update(". ~ . - w").compare(model).tables["models"]["k"]) == [5, 6]
    assert "<table" in model._repr_html_()
    with pytest.raises(MlrError, match=r"sl=0\.05"):
        model.select("backward", sl=5)


def test_a_model_pickles(frame):
    model = mlrlang.fit("y ~ poly(x, 2) + f + z", frame).select("backward")
    assert pickle.loads(pickle.dumps(model)).predict(frame).equals(model.predict(frame))


def test_design_matrix_replays_its_coding(frame):
    with pytest.warns(MlrWarning):
        design = mlrlang.design_matrix("y ~ scale(x) + g + x:e", frame)
    complete = frame.dropna(subset="g")
    assert design.X.index.equals(complete.index) and design.y.equals(complete["y"])
    assert design.assign == ["(Intercept)", "scale(x)", "g", *["x:e"] * 9]
    close(design.X["scale(x)"], (complete["x"] - complete["x"].mean()) / complete["x"].std())
    close(design.X["x:e[C]"], complete["x"] * (complete["e"] == "C"))

    replayed = pickle.loads(pickle.dumps(design.spec)).transform(frame[:13].rename(columns=str.upper))
    close(replayed.drop(columns="g[down]").iloc[:11], design.X.drop(columns="g[down]").iloc[:11])
    assert list(replayed.columns[replayed.iloc[11].isna()]) == ["g[down]"]
    with pytest.raises(MlrError, match="sideways"):
        design.spec.transform(frame.assign(g="sideways"))


def test_a_host_brings_its_own_functions(frame):
    functions = {
        "rank": lambda x: x.argsort().argsort(),
        "waves": lambda x, k: np.c_[np.sin(k * x), np.cos(k * x)],
    }
    design = mlrlang.design_matrix("~ 0 + rank(z + x) + waves(x, k=2)", frame, functions=functions)
    assert design.y is None
    assert sorted(design.X["rank(z + x)"]) == list(range(90))
    close(design.X.iloc[:, 2], np.cos(2 * frame["x"]))


def test_the_shrinkage_example_pulls_each_group_towards_the_mean():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "shrinkage.py"))
    model = example["Mixed"]("y ~ random(g)", pd.DataFrame({"y": [1, 3, 7, 9], "g": list("aabb")}), ratio=2)
    # Two rows against a ratio of 2 leave half of each group's distance, 3, from the mean, 5.
    close(model.predict(pd.DataFrame({"g": ["a", "b", "new"]})), [3.5, 6.5, 5])


@pytest.mark.parametrize("sparse", [False, True])
def test_an_unseen_level_can_be_zero_or_missing(sparse):
    design = mlrlang.design_matrix(
        "0 + g + g:x + z", {"g": list("abab"), "x": [1, 2, 3, 5], "z": [1, 0, 0, 2]}
    )
    new = {"g": ["b", "c"], "x": [4, 4], "z": [7, 7]}

    def coded(unseen):
        matrix = design.spec.transform(new, sparse, unseen)
        return matrix.toarray() if sparse else matrix.to_numpy()

    assert design.columns == ["g[a]", "g[b]", "z", "g[a]:x", "g[b]:x"]
    assert coded("zero").tolist() == [[0, 1, 7, 0, 4], [0, 0, 7, 0, 0]]
    assert np.isnan(coded("missing")[:, [0, 2, 3]]).tolist() == [[False] * 3, [True, False, True]]


def test_threads_share_a_model_and_an_interpreter(frame):
    large = pd.concat([frame] * 500)
    model, interpreter = mlrlang.fit(CASE["formula"], large), mlrlang.Interpreter(large)

    def job(at):
        fresh = interpreter.run(f"fit y ~ I(x * {at + 1}) + z + f; summary")[-1].tables["coefficients"]
        return fresh["estimate"][1] * (at + 1), model.select("forward", folds=0).coefficients["estimate"]["x"]

    with ThreadPoolExecutor(4) as pool:
        close(list(pool.map(job, range(8))), np.full((8, 2), CASE["estimate"][1]))


@pytest.mark.parametrize(
    "statement",
    [
        'load "d.csv"',
        'load "*.csv"',
        'predict "d.csv"',
        'source "s.mlr"',
        'open "m.json"',
        'save "new.json"',
        'export data "new.csv"',
        'export coefficients "new.md"',
        'report "new.html"',
        'plot qq to="new.png"',
        'history "new.mlr"',
    ],
)
def test_without_files_no_statement_reaches_one(statement, frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mlrlang.Interpreter(frame).run('fit y ~ x; save "m.json"; export data "d.csv"; history "s.mlr"')
    before = set(tmp_path.iterdir())
    interpreter = mlrlang.Interpreter(frame, files=False)
    with pytest.raises(MlrError) as raised:
        interpreter.run(f"fit y ~ x; {statement}")
    assert raised.value.code == "files-off"
    with pytest.raises(MlrError):
        interpreter.model.save("new.json")
    assert set(tmp_path.iterdir()) == before


def test_a_notebook_runs_in_a_real_kernel():
    import nbformat
    from nbclient import NotebookClient

    cells = [
        "%load_ext mlrlang\nimport mlrlang\ntrips = {'x': [1, 2, 3, 4], 'y': [2, 4, 5, 9]}",
        "%%mlr trips\nfit y ~ x",
        "mlrlang.fit('y ~ x', trips)",
        "%%mlr\nfit y ~ xx",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    NotebookClient(notebook, timeout=120, allow_errors=True).execute()
    for cell in notebook.cells[1:3]:
        assert "2.2 x" in cell.outputs[0]["data"]["text/html"]
    assert "did you mean x?" in notebook.cells[3].outputs[0]["text"]

"""What users stored must open whole: model files and pickles of version 0.1, and those of today.

`released/` holds what 0.1 wrote from synthetic rows, with the predictions that it then made.
"""

import json
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlrlang
from mlrlang import MlrError

from support.oracle import close, oracle

pytestmark = pytest.mark.filterwarnings("ignore::mlrlang.MlrWarning")
RELEASED = Path(__file__).with_name("released")
EXPECTED = json.loads((RELEASED / "expected.json").read_text())
ROWS = pd.read_csv(RELEASED / "rows.csv")
PANEL = pd.DataFrame(oracle("covariances")["table"])


@pytest.mark.parametrize("name", ["prepared", "clustered", "chosen", "either"])
def test_a_model_file_of_version_1_predicts_as_it_did(name, tmp_path):
    model = mlrlang.load_model(RELEASED / f"{name}.json")
    model.save(tmp_path / "again.json")
    for opened in (model, mlrlang.load_model(tmp_path / "again.json")):
        close(opened.predict(RELEASED / "rows.csv")[["fit", "lower", "upper"]][:12], EXPECTED[name], 1e-12)


def test_a_bare_or_and_an_arithmetic_cluster_keep_their_meaning():
    assert mlrlang.load_model(RELEASED / "either.json").formula == "y ~ I(a | b)"
    clustered = mlrlang.load_model(RELEASED / "clustered.json")
    close(clustered.update(". ~ .", ROWS).coefficients["se"], clustered.coefficients["se"])


@pytest.mark.parametrize("again", [False, True], ids=["converted", "pickled again"])
def test_pickles_of_version_0_1_open_whole(again):
    stored, want = mlrlang.load_pickle(RELEASED / "objects.pickle"), EXPECTED["pickled"]
    stored = pickle.loads(pickle.dumps(stored)) if again else stored
    close(stored["model"].predict(ROWS.dropna())["fit"][:5], want["model"], 1e-12)
    close(stored["model"].outliers().values["threshold"], want["cooks"])
    close(stored["opened"].predict(ROWS)["fit"][:12], np.array(EXPECTED["prepared"])[:, 0], 1e-12)
    close(stored["spec"].transform(ROWS.dropna())[: len(want["spec"])], want["spec"], 1e-12)
    regressor = stored["regressor"]
    close(regressor.predict(ROWS.dropna()[regressor.feature_names_in_])[:5], want["regressor"], 1e-12)


def test_a_converted_model_still_answers_as_r_does():
    stored = mlrlang.load_pickle(RELEASED / "small.pickle")
    close(
        stored["spec"].transform({"x": [2], "z": [3], "f": ["b"]}).iloc[0], [1, -0.890389124367988, 3, 1, 0]
    )
    model = stored["model"]
    close(model.predict(x=2, f="b")["fit"], [3.73952879581152])
    close(model.anova(type=1).tables["anova"]["f"][:2], [0.175169061071821, 4.706182605767253])
    close(model.outliers().values["threshold"], 0.359803018504405)
    assert model.validate().values["n"] == 12
    assert "f" in set(model.stability(samples=5).tables["terms"]["term"])
    assert "steps" in model.tables


def answers(model):
    found = [model.result.render("json"), model.predict(PANEL[:20]).to_json(double_precision=10)]
    for ask in ("summary", "anova", "explain", "diagnose", "outliers", "validate"):
        try:
            found.append(getattr(model, ask)().render())
        except MlrError as error:
            assert error.code != "internal", error.__cause__
            found.append(error.message)
    return found


@pytest.mark.parametrize(
    "script",
    [
        "let c = x - mean(x, by=g); fill . with=median; split; fit y ~ c + poly(z, 2) + g where w > 0.6",
        "fit y ~ x + z + g cluster=state; select backward; outliers remove; update . ~ . + w",
        "index time=t; sort g; split test=0.1; fit y ~ lag(y) + x se=HAC",
        "index group=firm; fit y ~ x + z | firm + month",
        "fit y ~ w | g | x ~ z",
        "fit y ~ x by=g",
        "fit y ~ x + z + g method=lasso",
        "fit y ~ x + g method=robust",
        "fit y ~ x method=quantile tau=0.3",
        "fit I(y > 2) ~ x + g method=logistic",
        "fit round(abs(y)) ~ x | state method=poisson",
    ],
)
def test_a_pickle_is_plain_data_and_gives_the_same_answers(script):
    interpreter = mlrlang.Interpreter(PANEL)
    interpreter.run(script)
    pickled = pickle.dumps(interpreter.model, protocol=3)
    assert [name for code, name, _ in pickletools.genops(pickled) if code.name == "GLOBAL"] == [
        "mlrlang restore"
    ]
    assert answers(pickle.loads(pickled)) == answers(interpreter.model)


def test_a_fit_calls_the_hosts_functions_on_whole_columns(tmp_path):
    rows = np.arange(40_000.0)
    table = {"x": rows % 977, "y": np.sin(rows) + rows % 977}
    model = mlrlang.fit("y ~ ranked(x)", table, functions={"ranked": np.argsort}, where="abs(x) >= 0")
    close(model.coefficients["estimate"][::-1], np.polyfit(np.argsort(table["x"]), table["y"], 1))
    again = pickle.loads(pickle.dumps(model)).update(". ~ . + x")
    close(again.predict(table)["fit"], table["y"] - again.residuals)
    with pytest.raises(MlrError, match="holds no code"):
        model.save(tmp_path / "m.json")


def test_load_pickle_reads_a_design_matrix_of_today(tmp_path):
    made = mlrlang.design_matrix("y ~ x", {"x": [1, None, 4], "y": [1, 3, 4]})
    (path := tmp_path / "design.pickle").write_bytes(pickle.dumps(made))
    again = mlrlang.load_pickle(path)
    assert list(again.rows) == [0, 2] and again.X.equals(made.X) and again.notes == made.notes


def test_a_pickle_opens_though_its_method_refuses_to_fit_the_response_again():
    x, y = np.random.default_rng(0).normal(size=(2, 40))
    model = mlrlang.fit("y ~ x", {"x": x, "y": y}, method="robust")
    opened = pickle.loads(pickle.dumps(model).replace(y.tobytes(), np.sign(y).tobytes()))
    assert opened.predict(x=1).equals(model.predict(x=1))
    with pytest.raises(mlrlang.MlrError, match="rows"):
        opened.diagnose()

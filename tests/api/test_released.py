"""What version 0.1 pickled: a design spec, and a model chosen by `select`, of twelve synthetic rows."""

import pickle
from pathlib import Path

import pytest

from support.oracle import close


@pytest.fixture
def stored():
    return pickle.loads(Path(__file__).with_name("version-0.1.pickle").read_bytes())


def test_a_pickled_spec_still_codes_new_rows(stored):
    row = stored["spec"].transform({"x": [2], "z": [3], "f": ["b"]}).iloc[0]
    close(row, [1, -0.890389124367988, 3, 1, 0])  # R's scale(x).


def test_a_pickled_model_still_answers_as_r_does(stored):
    model = stored["model"]
    close(model.predict(x=2, f="b")["fit"], [3.73952879581152])
    close(model.anova(type=1).tables["anova"]["f"][:2], [0.175169061071821, 4.706182605767253])
    close(model.outliers().values["threshold"], 0.359803018504405)
    assert model.validate().values["n"] == 12
    assert "f" in set(model.stability(samples=5).tables["terms"]["term"])

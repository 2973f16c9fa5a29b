import pytest

from mlrlang.stats.subsets import search


@pytest.fixture
def use(monkeypatch):
    """Send every problem to one search, whatever its size."""

    def choose(name):
        terms = {"breadth": 1000, "depth": -1}[name]
        for setting, value in {
            "_SMALL": terms,
            "_MIDDLING": terms,
            "_EVERY_CELLS": 0,
            "_FEW_TERMS": 0,
            "_SPLIT_COST": 0,
            "_PATIENCE": 1e9,
        }.items():
            monkeypatch.setattr(search, setting, value)

    return choose


@pytest.fixture(params=["breadth", "depth"])
def either_search(request, use):
    use(request.param)

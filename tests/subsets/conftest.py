import pytest

from mlrlang.stats.subsets import search


@pytest.fixture
def use(monkeypatch):
    """Send every problem to one search, whatever its size."""

    def choose(name):
        for setting in ("_SMALL", "_MIDDLING", "_LARGE"):
            monkeypatch.setattr(search, setting, {"breadth": 1000, "depth": -1}[name])
        for setting in ("_EVERY_CELLS", "_FEW_TERMS", "_SPLIT_COST"):
            monkeypatch.setattr(search, setting, 0)

    return choose


@pytest.fixture(params=["breadth", "depth"])
def either_search(request, use):
    use(request.param)

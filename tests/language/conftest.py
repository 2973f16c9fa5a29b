import pytest


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("COLUMNS", "NO_COLOR", "PYTHONIOENCODING", "MLRLANG_DEBUG"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MLRLANG_HISTORY", str(tmp_path / ".history"))

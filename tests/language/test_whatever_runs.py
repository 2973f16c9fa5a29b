"""A script that runs must pass --check and the editor's check, which must foresee its columns and tables."""

import re
import tomllib
from pathlib import Path

import pytest

from mlrlang.commands.check import check
from mlrlang.commands.declaration import commands
from mlrlang.commands.interpreter import run
from mlrlang.commands.manual import distinct_commands
from mlrlang.commands.outline import MODEL_TABLES, MODEL_VALUES
from mlrlang.commands.scripts import Script
from mlrlang.commands.session import Session
from mlrlang.editors.document import errors_in, outline_at
from mlrlang.errors import MlrError, Source

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if page.name != "commands.md"]


def assert_passes(text):
    script = Script(Source(text))
    assert not [str(error) for error in check([script])], text
    assert not [str(error) for error in errors_in(text)], text


def assert_result_is_declared(result):
    command = commands()[result.command]
    usual = (
        ["columns"]
        if command.makes == "table"
        else MODEL_TABLES
        if "model" in (command.needs, command.makes)
        else []
    )
    if not command.harmless:
        assert set(result.tables) <= {*command.prints, *usual}, f"{command.name} must declare prints="
    if command.is_analysis:
        declared = f"{command.values} rows columns {MODEL_VALUES}".split()
        assert set(result.values) <= set(declared), f"{command.name} must declare values="


@pytest.mark.parametrize("command", distinct_commands(), ids=lambda command: command.name)
def test_the_example_of_each_command(command):
    assert_passes(command.example)
    assert not list(Path().iterdir())
    results = run(session := Session(), command.example)
    assert command.name in [result.command for result in results]
    for result in results:
        assert_result_is_declared(result)
    if session.current_table:
        foreseen = outline_at(command.example + "\n", len(command.example) + 1)[0].table.fields
        assert foreseen is None or set(foreseen) == set(session.table.fields)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_in_the_docs(page):
    """That they run is tested with the docs. Only those that read a file which Python wrote are left out."""
    for text in re.findall(r"^```mlr\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M):
        if not any(error.code in ("missing-file", "cannot-read") for error in check([Script(Source(text))])):
            assert_passes(text)


@pytest.mark.parametrize("suite", sorted(SHARED.glob("cases/*.toml")), ids=lambda suite: suite.stem)
def test_the_acceptance_cases(suite):
    cases = tomllib.loads(suite.read_text(encoding="utf-8"))["case"]
    Path("data").symlink_to(SHARED / "data")
    for case in cases:
        for name, text in case.get("files", {}).items():
            Path(name).write_bytes(text.encode(case.get("encoding", "utf-8")))
        try:
            assert_passes(case["script"])
        except AssertionError:
            with pytest.raises(MlrError):
                run(Session(), case["script"])

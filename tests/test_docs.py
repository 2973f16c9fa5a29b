"""Every example in the docs runs, the output that they quote is real, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

import mlrlang

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def fences(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def words(text):
    return " ".join(text.replace("─", "").split())


@pytest.mark.filterwarnings("ignore::mlrlang.MlrWarning")
@pytest.mark.parametrize(
    "page",
    # The command reference is generated, and the tests of `help` run its examples.
    [page for page in PAGES if {"mlr", "python"} & dict(fences(page)).keys() and page.name != "commands.md"],
    ids=lambda page: page.name,
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed, names = None, {}
    for kind, body in fences(page):
        if kind == "python":
            exec(body, names)
        elif kind == "mlr":
            printed = words("\n".join(result.render(width=80) for result in mlrlang.Interpreter().run(body)))
        elif kind == "text" and printed and "error:" not in body:
            for paragraph in body.split("\n\n"):
                assert words(paragraph) in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text(encoding="utf-8"))
    assert not [target for target in targets if not (page.parent / target).exists()]

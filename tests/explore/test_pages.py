"""The output quoted in the tutorial and the page on exploring is what their scripts print."""

import re
from pathlib import Path

import pytest

from mlrlang.commands.interpreter import run
from mlrlang.commands.session import Session
from mlrlang.render import render

DOCS = Path(__file__).parents[2] / "docs"


def words(text):
    return " ".join(text.replace("─", "").split())


@pytest.mark.parametrize("page", ["tutorial.md", "exploring.md"])
def test_quoted_output_is_real(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed, compared = "", 0
    for kind, body in re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.S):
        if kind == "mlr":
            printed = words("\n".join(render(result, "text") for result in run(Session(), body)))
        elif not body.startswith("error:"):
            for paragraph in body.split("\n\n"):
                assert words(paragraph) in printed
                compared += 1
    assert compared

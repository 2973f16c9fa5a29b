"""One declaration must be all that a new command needs, in every interface."""

from pathlib import Path

import pytest

import mlrlang
from mlrlang.commands import declaration
from mlrlang.commands.check import check
from mlrlang.commands.interpreter import run
from mlrlang.commands.outline import Outline
from mlrlang.commands.reference import page
from mlrlang.commands.scripts import Script
from mlrlang.commands.session import Session
from mlrlang.errors import Source
from mlrlang.repl.completion import suggestions
from mlrlang.result import Grid, Result
from mlrlang.syntax.options import Whole

SCRIPT = 'load example cement; fit y ~ x1; tally times=2; assert tallied == 26; export tallies "t.csv"'


@pytest.fixture
def tally():
    declaration.commands.cache_clear()

    @declaration.command(
        "tally",
        group="Checks",
        summary="count the fitted rows some times over",
        example=SCRIPT,
        options=[Whole("times", "how many times to count them", 1)],
        needs="model",
        prints=("tallies",),
        values="tallied",
    )
    def body(session, call):
        count = session.model.n * call["times"]
        return Result({"tallied": count}, {"tallies": Grid({"count": [count]})}, text=["They were tallied."])

    yield
    del declaration._declared["tally"]
    declaration.commands.cache_clear()


def test_one_declaration_reaches_every_interface(tally):
    assert not check([Script(Source(SCRIPT))])
    run(session := Session(), SCRIPT + '; report "r.html" plots=no')
    assert Path("t.csv").read_text().split() == ["count", "26"]
    assert "They were tallied." in Path("r.html").read_text(encoding="utf-8")
    assert [found.text for found in suggestions(Outline(session), "tally t")] == ["times="]
    assert "### tally" in page()

    model = mlrlang.fit("y ~ x", {"x": [1, 2, 4], "y": [1, 3, 4]})
    assert model.tally(times=3).values == {"tallied": 9}
    assert "tally" in dir(model) and "how many times" in model.tally.__doc__

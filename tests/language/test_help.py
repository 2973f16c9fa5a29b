from pathlib import Path

import pytest

from mlrlang.commands import reference
from mlrlang.commands.check import check
from mlrlang.commands.declaration import commands
from mlrlang.commands.interpreter import run
from mlrlang.commands.manual import topic_names
from mlrlang.commands.scripts import Script
from mlrlang.commands.session import Session
from mlrlang.commands.topics import topics
from mlrlang.errors import MlrError, Source
from mlrlang.render import render
from mlrlang.render.vocabulary import LABELS

EXAMPLES = {
    f"{section} {topic.names[0]}": topic.example for section, found in topics().items() for topic in found
}


def shown(script):
    return render(run(Session(), script)[-1], width=80)


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_of_each_topic_passes_the_check_and_runs(name):
    assert check([Script(Source(EXAMPLES[name]))]) == []
    assert not list(Path().iterdir())
    results = run(Session(), EXAMPLES[name])
    assert results
    # --check knows from the declarations the values that an assertion may name.
    names = {value for result in results if commands()[result.command].is_analysis for value in result.values}
    every = " & ".join(["TRUE", *(f"is.na({value})" for value in names)])
    assert check([Script(Source(f"load example cement; fit y ~ x1; assert {every}"))]) == []


def test_every_topic_has_a_page_that_fits():
    for name in set(topic_names()) - {";"}:
        page = shown(f"help {name}")
        assert "Example" in page or name in ("functions", "operators", "statistics", "guides", "examples")
        assert "…" not in page


def test_every_statistic_that_is_printed_has_help():
    assert set(LABELS) - set(topic_names()) <= {"name"}


def test_other_ways_to_ask():
    assert shown("help LOG()") == shown("help log") != shown("help C") != shown("help c")
    assert shown("help select backward") == shown("help select")
    assert "select" in shown("help enter")
    assert "must stay" in shown("help keep=")
    for asked, hint in (("selct", "help select"), ("lm", "fit y ~")):
        with pytest.raises(MlrError, match=hint):
            shown(f"help {asked}")


def test_aic_as_other_packages_print_it():
    """R 4.2's AIC, BIC and extractAIC, and statsmodels 0.15, for y ~ x1 + x2 on Hald's data."""
    grid = run(Session(), "load example cement; fit y ~ x1 + x2; help aic")[-1].tables["conventions"].columns
    found = {package: scores for package, *scores in zip(*grid.values(), strict=True)}
    assert found["mlrlang, R's AIC()"] == pytest.approx([64.31239276, 66.57219019])
    assert found["R's step()"] == pytest.approx([25.41999090, 27.11483897])
    assert found["statsmodels"] == pytest.approx([62.31239276, 64.00724083])


def test_the_command_reference_is_current():
    written = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")
    assert written == reference.page(), "run python -m mlrlang.commands.reference docs/commands.md"


@pytest.mark.parametrize("method", ["quantile", "robust", "ridge", "poisson"])
def test_aic_is_explained_without_figures_after_other_methods(method):
    page = run(Session(), f"load example cement; fit x1 ~ x2 + y method={method}; help aic")[-1]
    assert page.text and not page.tables

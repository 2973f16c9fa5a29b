"""The `report` command."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from mlrlang import progress
from mlrlang.commands.declaration import Call, command, commands
from mlrlang.commands.files import ending
from mlrlang.commands.options import Switch, Text
from mlrlang.commands.session import Session
from mlrlang.commands.shapes import File
from mlrlang.errors import MlrError
from mlrlang.result import Result, counted
from mlrlang.syntax import label_of

if TYPE_CHECKING:
    from mlrlang.model.model import Model

_HEADINGS = {"Exploring": "A first look", "Models": "Model"}
"""By group of commands, where the group's name will not do."""
_CLOSING_PLOTS = ("effects", "residuals", "qq", "influence")


def _target(session: Session, call: Call) -> Path:
    ending(call.argument, (".html", ".htm"), "report", call.argument_span)
    return session.file(call.argument, "write", call["replace"])


@command(
    "report",
    group="Output",
    summary="write everything run so far as one web page",
    help="""The page opens with the current model in brief, gives each statement with its result, and ends
with plots of that model. It needs no other file, and a browser prints it or saves it as PDF.""",
    takes=File("file.html"),
    options=[
        Text("title", "the page's heading"),
        Switch("plots", "whether to end with plots of the current model", True),
    ],
    writes=True,
    check=_target,
    example='load example deliveries\nfit travelTime ~ .; select backward\nreport "deliveries.html"',
)
def report(session: Session, call: Call) -> Result:
    from mlrlang.data.atomic import atomic
    from mlrlang.render.html import report_html

    path, model = _target(session, call), session.current_model
    chapters = _chapters(session.results)
    count = sum(len(results) for _, results in chapters)
    if not chapters and model is None:
        raise MlrError("nothing-to-report", "nothing has been run yet", "load a table and fit a model first")
    if model and call["plots"] and (plots := _closing_plots(model, session.results)):
        chapters.append(("Plots of the final model", plots))
    title = call["title"] or (
        f"Regression of {label_of(model.formula.response_node)}" if model else "A look at the data"
    )
    brief = Result(model.values, title="The final model") if model else None
    progress.report("Writing the report")
    page = report_html(title, brief, chapters)
    with atomic(path) as file:
        file.write(page.encode())
    text = f"Wrote {call.argument}, with {counted(count, 'statement')}."
    return Result({"file": call.argument, "statements": count}, text=[text], figures=())


def _chapters(results: Sequence[Result]) -> list[tuple[str, list[Result]]]:
    """A new one starts when the group of commands changes. A plot or a `use` stays with what came before."""
    chapters: list[tuple[str, list[Result]]] = []
    for result in results:
        group = commands()[result.command].group
        follows = group in ("Output", "Session")
        if follows and result.command not in ("plot", "use", "open"):
            continue
        heading = "Data" if follows else _HEADINGS.get(group, group)
        if not chapters or (heading != chapters[-1][0] and not follows):
            chapters.append((heading, []))
        chapters[-1][1].append(replace(result, text=()) if result.command == "plot" else result)
    headings = [heading for heading, _ in chapters]
    return [
        (heading + ", continued" * (heading in headings[:position]), members)
        for position, (heading, members) in enumerate(chapters)
    ]


def _closing_plots(model: Model, results: Sequence[Result]) -> list[Result]:
    """Those that the model allows and the user has not already drawn."""
    from mlrlang.model.plots.kinds import of_model

    since = takewhile(
        lambda result: "equation" not in result.values and result.command != "use", reversed(results)
    )
    drawn = {result.values["kind"] for result in since if result.command == "plot"}
    plots = []
    for kind in _CLOSING_PLOTS:
        if kind not in drawn:
            with suppress(MlrError):  # An opened model has no rows, and an exact fit no residuals.
                plot, notes = of_model(model, kind)
                plots.append(Result(plots=[plot], notes=[replace(note, hint=None) for note in notes]))
    return plots

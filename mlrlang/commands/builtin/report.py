"""This module holds the `report` command."""

from __future__ import annotations

from pathlib import Path

from mlrlang import progress
from mlrlang.commands.declaration import CommandCall, command
from mlrlang.commands.files import ending
from mlrlang.commands.outline import Outline
from mlrlang.commands.session import Session
from mlrlang.commands.shapes import File
from mlrlang.result import Result
from mlrlang.syntax.options import Option, Switch
from mlrlang.wording import counted


def _target(session: Session | Outline, call: CommandCall) -> tuple[Path, str]:
    suffix = ending(call.argument, (".html", ".htm", ".docx"), "report", call.argument_span)
    return session.file(call.argument, "write", call["replace"]), suffix


@command(
    "report",
    group="Output",
    summary="write up the current model for a reader, as a web page or for Word",
    help="""The first page says what was modelled, how well it predicts new rows beside the naive guess, what
matters most, and what to be careful of. It holds rows out as your last validate did, and ends with your last
predict next=. The statements that led to the model follow, each with its result, and then plots of it.
Models that it did not come from are left out.

An .html page needs no other file, and a browser prints it or saves it as PDF. A .docx file opens in Word.""",
    takes=File("file.html"),
    options=[
        Option("title", "the report's heading"),
        Switch("plots", "whether to add plots of the current model", True),
        Switch("all", "whether to keep false starts and repeated statements too", False),
        Switch("steps", "whether anything follows the first page", True),
    ],
    writes=True,
    step=_target,
    example='load example deliveries\nfit travelTime ~ .; select backward\nreport "deliveries.html"',
)
def report(session: Session, call: CommandCall) -> Result:
    """Writes a page for a reader about the current model, and then the steps behind it."""
    from mlrlang.commands.reporting.composing import composed
    from mlrlang.data.atomic import atomic
    from mlrlang.render.documents import report_document

    path, suffix = _target(session, call)
    made = composed(session, call["title"], plots=call["plots"], steps=call["steps"], everything=call["all"])
    progress.report("Writing the report")
    content = report_document(made.report, suffix)
    with atomic(path) as file:
        file.write(content)
    steps = f", with {counted(made.statements, 'statement')}" if made.statements else ""
    text = f"Wrote {call.argument}{steps}."
    if made.left_out:
        text += f" {made.left_out} For everything, add all=yes."
    return Result({"file": call.argument, "statements": made.statements}, text=[text], figures=())

"""These commands give scripts that run unattended their parameters, and the checks that stop them."""

from __future__ import annotations

from typing import Any

from mlrlang.commands import assertions, shapes
from mlrlang.commands.declaration import CommandCall, command
from mlrlang.commands.outline import Outline
from mlrlang.commands.session import Session
from mlrlang.errors import MlrError
from mlrlang.result import Result
from mlrlang.syntax import quote_text


@command(
    "param",
    group="Session",
    summary="declare a parameter, which the command line can set",
    help="After param limit = 0.5, $limit stands for 0.5, unless the script was started as "
    "mlrlang job.mlr limit=0.6. A parameter without a default must be given so.\n\n"
    "A value is one number, text or column's name, of the same kind as its default. It never becomes more "
    'script. Inside quotes it counts only in a file\'s name, as in "sales_$month.csv", in a title '
    "or a note, and in query=, "
    "where SQLite takes it as one value.",
    example='param input = rd, least = 1000, town = "Hatay"\nload example startups\n'
    "fit profit ~ $input where $input > $least & city != $town",
    takes=shapes.Declarations(),
)
def param(session: Session, call: CommandCall) -> Result:
    """Keep the parameters for later scripts. This one's were put in their places when it was parsed."""
    session.parameters = session.parameters.declaring(call.argument)
    values: dict[str, Any] = {}
    said = []
    for name, default in call.argument:
        kind, value = session.parameters.value(name, default)
        values[name.name] = float(value) if kind == "number" else value
        origin = "as given" if name.name in session.parameters.given else "by default"
        said.append(f"${name.name} is {quote_text(value) if kind == 'text' else value}, {origin}.")
    return Result(values, text=[" ".join(said)], figures=())


def _check_names(outline: Outline, call: CommandCall) -> None:
    if outline.purpose != "run":  # Running knows the values themselves.
        assertions.check_names(outline, call.argument)


class _OnValues(shapes.Condition):
    offers = ("values",)


@command(
    "assert",
    group="Session",
    summary="stop the script unless a condition on the figures holds",
    help="The names are those of the last result's values, such as rmse after validate or rows after load, "
    "and then those of the current model. export values writes them all.\n\n"
    "A summary ranges over a column of the last result's table, of the model's, or else of the data: "
    "min(r2) is the worst group's after a fit with by=, and count(is.na(price)) counts gaps.\n\n"
    "If the condition is false, or a figure in it is missing, the error gives the figures and mlrlang exits "
    "with status 3.",
    example="load example startups\nassert rows >= 50\nfit profit ~ .\nselect backward\n"
    'assert "rd" %in% terms\nvalidate\nassert r2 > 0.8 & rmse < 20000',
    takes=_OnValues(),
    step=_check_names,
)
def assert_condition(session: Session, call: CommandCall) -> Result:
    """Test the condition on the figures so far."""
    try:
        return assertions.asserted(session, call.argument)
    except MlrError as error:
        raise error.at(call.argument_span) from None

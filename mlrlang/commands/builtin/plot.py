"""This module holds the `plot` command."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from mlrlang.commands.builtin import margins
from mlrlang.commands.declaration import CommandCall, command
from mlrlang.commands.files import ending
from mlrlang.commands.outline import Outline
from mlrlang.commands.session import Session
from mlrlang.commands.shapes import PlotKind
from mlrlang.errors import MlrError
from mlrlang.result import Note, Result
from mlrlang.syntax.nodes import Tilde
from mlrlang.syntax.options import Option, Path, Whole
from mlrlang.wording import either

if TYPE_CHECKING:
    from mlrlang.analysis.plots.marks import Drawn

OF_TABLE = ("pairs", "histogram", "box")
OF_MODEL = (
    "predictions",
    "means",
    "slopes",
    "residuals",
    "qq",
    "influence",
    "effects",
    "coefficients",
    "selection",
    "path",
)
_KINDS_WITH = {
    "by": ("means", "slopes"),
    "at": ("means", "slopes"),
    "average": ("means",),
    "scale": ("means", "slopes", "effects"),
    "level": ("means", "slopes", "effects"),
}
"""For each option of adjusted predictions, these are the plots that take it."""
_ARGUMENTS = {
    "means": (2, "plot means g, h"),
    "slopes": (1, "plot slopes x by=z"),
    "box": (1, "plot box y ~ g"),
}
"""For the plots that need arguments, these give the most that they take and how they are written."""
IMAGES = (".png", ".svg", ".pdf")


class _Kind(PlotKind):
    takes_where = True
    usage = f"{PlotKind.usage} [where CONDITION]"


def _step(outline: Outline, call: CommandCall) -> None:
    """Refuse arguments and options that do not suit the kind of plot."""
    kind, nodes = call.argument
    if call["to"] is not None:
        ending(call["to"], IMAGES, "plot", call.span_of("to"))
    if nodes and kind in ("predictions", "qq", "influence", "coefficients", "selection", "path"):
        raise MlrError("bad-argument", f"plot {kind} takes no columns", f"write plot {kind}", nodes[0].span)
    if call.where and kind in OF_MODEL:
        message = f"plot {kind} draws the model, whose rows are settled"
        raise MlrError("bad-argument", message, "put the where on the fit", call.where.span)
    if nodes and isinstance(nodes[0], Tilde) and kind not in ("formula", "box"):
        raise MlrError("bad-argument", f"plot {kind} takes no formula", "name columns instead", nodes[0].span)
    if kind in _ARGUMENTS and not 1 <= len(nodes) <= _ARGUMENTS[kind][0]:
        message = f"plot {kind} has too {'many' if nodes else 'few'} arguments"
        raise MlrError("bad-argument", message, f"write {_ARGUMENTS[kind][1]}", call.argument_span)
    for name, kinds in _KINDS_WITH.items():
        if name in call.given and kind not in kinds:
            raise MlrError(
                "bad-option", f"{name}= is only for plot {either(kinds)}", "leave it out", call.span_of(name)
            )
    if call["bins"] and kind != "histogram":
        raise MlrError("bad-option", "bins= is only for histograms", "leave it out", call.span_of("bins"))
    if call["to"] is not None:
        outline.file(call["to"], "write", call["replace"])


@command(
    "plot",
    group="Output",
    summary="draw the table or the model, in the terminal or to a file",
    help="""Of the table: `y ~ a + b` draws y against each term, and `y ~ a:g` a line for each level of g.
`pairs` draws each column against each other, and `histogram` a column's distribution.
`box y ~ g` draws y's quartiles in each level of g.

Of the model: `residuals` (against the fitted values, or the columns named), `qq` and `influence` check it.
`effects` shows how the prediction moves with each input, `coefficients` the estimates with their intervals,
`selection` the scores along the last search, and `path` the effect of a penalty.
`means g, h` joins the adjusted means of g with a line for
each level of h, and `slopes x by=z` shows how x's slope changes with z.

`predictions` draws the last predict of this model; without one, the rows that validate holds out. Where there
is a time it shows actual and predicted values along it, and otherwise the one against the other.""",
    takes=_Kind((*OF_TABLE, *OF_MODEL), {"hist": "histogram"}),
    options=[
        Path("to", "a .png, .svg or .pdf file to draw to"),
        Option("title", "the words above the plot"),
        Whole("bins", "the number of bars in a histogram", least=1, most=1000),
        margins.BY,
        margins.AT,
        margins.AVERAGE,
        margins.SCALE,
        margins.LEVEL,
    ],
    writes=True,
    step=_step,
    example='load example ads\nplot sold ~ instagram\nfit sold ~ .\nplot residuals\nplot qq to="qq.png"',
)
def plot(session: Session, call: CommandCall) -> Result:
    """Draw a plot into the result, or to a file."""
    from mlrlang.render.labels import Labels

    drawn, notes = _drawn(session, call)
    drawn = Labels(session.column_labels(call.argument[0] in OF_MODEL)).plot(drawn)
    drawn = replace(drawn, title=call["title"] or drawn.title)
    values = {"kind": call.argument[0], "file": call["to"]}
    if call["to"] is None:
        return Result(values, notes=notes, plots=[drawn], figures=())

    from mlrlang.data.atomic import atomic
    from mlrlang.render.figure import plot_image

    image, lettered = plot_image(drawn, ending(call["to"], IMAGES, "plot")[1:])
    with atomic(session.file(call["to"], "write", call["replace"])) as file:
        file.write(image)
    if not lettered:
        message = "Some letters show as boxes, because no font that has them was found."
        notes = [*notes, Note("missing-font", message, "draw to an .svg file, or install the Noto fonts")]
    return Result(values, {}, notes, [f"Wrote {call['to']}."], [replace(drawn, filed=True)], figures=())


def _drawn(session: Session, call: CommandCall) -> Drawn:
    from mlrlang.analysis.plots import kinds

    kind, nodes = call.argument
    if kind == "predictions":
        from mlrlang.analysis.plots.predictions import predictions_plot

        of, last = session.predicted or (None, None)
        return predictions_plot(session.model, session.current_table, last if of is session.model else None)
    if kind == "selection":
        return kinds.of_search(session.current_model, [*session.results, *session.printed().values()])
    if kind in ("effects", "means", "slopes"):
        return kinds.of_margins(session.model, kind, nodes, margins.request_of(call))
    if kind in OF_MODEL:
        return kinds.of_model(session.model, kind, nodes)
    return kinds.of_table(session.table, kind, nodes, call.where, session.current_model, call["bins"])

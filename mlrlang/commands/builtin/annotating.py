"""These commands add the author's own words to tables, plots and reports."""

from __future__ import annotations

from collections.abc import Sequence

from mlrlang.commands import shapes
from mlrlang.commands.declaration import CommandCall, command
from mlrlang.commands.outline import Outline
from mlrlang.commands.session import Session
from mlrlang.errors import MlrError
from mlrlang.result import Result
from mlrlang.syntax import quote_text, unparse
from mlrlang.syntax.nodes import Name, Node, Text
from mlrlang.wording import listed, quote_name


class _Labels(shapes.Assignments):
    """`_Labels` takes `a = "words", b = ...`, and gives pairs of a name and its text."""

    def __init__(self) -> None:
        super().__init__()
        self.usage = 'NAME = "label"'

    def read(self, arguments: Sequence[Node]) -> tuple[tuple[Name, Node], ...]:
        pairs = super().read(arguments)
        for name, words in pairs:
            if not isinstance(words, Text):
                hint = f"write label {quote_name(name.name)} = {quote_text(unparse(words))}"
                raise MlrError("bad-argument", "a label goes in quotes", hint, words.span)
        return pairs


def _check_names(outline: Outline, call: CommandCall) -> None:
    """Refuse a label for a column that the current table lacks."""
    from mlrlang.expressions.names import column_named

    if outline.current_table is None and outline.current_model:
        return
    if (fields := outline.table.fields) is not None:
        for name, _ in call.argument:
            column_named(name.name, fields, name.span)


@command(
    "label",
    group="Data",
    summary="give columns the names that readers see",
    help="Plots, compare, reports and exported documents show a column's label in place of its name. You "
    "still type the name, and JSON and data files keep it. Models already fitted take the label too, and "
    'save stores it. An empty label, "", takes it off.',
    example='load example deliveries\nlabel miles = "Distance (miles)", gas = "Price of fuel"\n'
    "fit travelTime ~ miles + gas",
    takes=_Labels(),
    step=_check_names,
    values="labels",
)
def label(session: Session, call: CommandCall) -> Result:
    """Labels columns of the current table, and of every model that was fitted to them."""
    from mlrlang.expressions.names import column_named

    model = session.current_model
    columns = (
        dict.fromkeys(model.recipe.known) if model and not session.current_table else session.table.fields
    )
    labels = {
        column_named(name.name, columns, name.span): " ".join(words.value.split())
        for name, words in call.argument
    }
    session.label(labels)
    return Result({"labels": labels}, text=[f"Labelled {listed(labels)}."], figures=())


@command(
    "note",
    group="Output",
    summary="put a paragraph of your own in the report",
    help="A note stands in the report where it stands among the statements. Those at the very start of a "
    "script, or just before report, go on its first page.",
    example='load example cement\nfit y ~ x1 + x2\nnote "Two ingredients are enough."\nreport "cement.html"',
    takes=shapes.Quoted(),
)
def note(session: Session, call: CommandCall) -> Result:
    """Gives the text back as a result, where `report` finds it."""
    return Result(text=[" ".join(part.split()) for part in call.argument.split("\n\n") if part.strip()])

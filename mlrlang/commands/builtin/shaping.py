"""These commands show or change the current table."""

from __future__ import annotations

from dataclasses import replace

from mlrlang.commands import mentions, shapes
from mlrlang.commands.declaration import CommandCall, command
from mlrlang.commands.outline import Outline
from mlrlang.commands.session import Session
from mlrlang.errors import MlrError
from mlrlang.result import Note, Result
from mlrlang.syntax import options

ROWS = options.Whole("rows", "how many rows to show", 10, least=1)
CHANGES_TABLE = {"group": "Data", "needs": "table", "makes": "table"}


@command(
    "show",
    group="Data",
    summary="the first rows of the table",
    help="Name columns to see only those. To look a row up by its number, write show where row() == 7.",
    example='load example startups\nshow rows=5\nshow rd, profit where city == "Hatay"',
    takes=shapes.Names(where=True),
    options=[ROWS],
    needs="table",
    prints=("rows",),
)
def show(session: Session, call: CommandCall) -> Result:
    """Give the first rows of the current table."""
    from mlrlang.analysis.tables import views

    return views.show(session.table, call["rows"], call.argument, call.where)


def _let_step(outline: Outline, call: CommandCall) -> None:
    """Add a column for each name, of the type that its expression has."""
    fields = outline.table.fields
    if fields is not None:
        for name, expression in call.argument:
            fields = {**fields, name.name: mentions.field_of(expression, outline, fields)}
    outline.table = outline.table.with_fields(fields)


@command(
    "let",
    summary="derive a column",
    help="A model that uses the column derives it again for new rows. Means and the like are learned from "
    "the training rows only. For the functions, type help functions.",
    example="load example startups\nlet spend = rd + administration + marketing\nfit profit ~ spend",
    takes=shapes.Assignments(),
    step=_let_step,
    **CHANGES_TABLE,
)
def let(session: Session, call: CommandCall) -> Result:
    """Derive columns one after another, so that each may use those before it."""
    from mlrlang.analysis.tables import shaping

    text: list[str] = []
    notes: list[Note] = []
    for name, expression in call.argument:
        session.table, result = shaping.let(session.table, name.name, expression)
        text += result.text
        notes += result.notes
    return replace(result, text=text, notes=notes)


@command(
    "filter",
    summary="keep the rows where a condition holds",
    help="Rows keep their numbers. To leave rows out of one fit only, use fit ... where.",
    example='load example startups\nfilter rd > 0 & city != "Hatay"',
    takes=shapes.Condition(),
    **CHANGES_TABLE,
)
def filter_rows(session: Session, call: CommandCall) -> Result:
    """Keep the current table's rows where a condition holds."""
    from mlrlang.analysis.tables import shaping

    session.table, result = shaping.filter_rows(session.table, call.argument)
    return result


def _columns_step(outline: Outline, call: CommandCall) -> None:
    """Leave in the outline the columns that `keep` or `drop` would."""
    from mlrlang.expressions import names

    fields, left = outline.table.fields, names.kept if call.command.name == "keep" else names.dropped
    outline.table = outline.table.with_fields(fields and left(fields, call.argument))


@command(
    "keep",
    summary="keep only some columns",
    example="load example startups\nkeep profit, rd, city",
    takes=shapes.Names(1),
    step=_columns_step,
    **CHANGES_TABLE,
)
def keep(session: Session, call: CommandCall) -> Result:
    """Keep only some of the current table's columns."""
    from mlrlang.analysis.tables import shaping

    session.table, result = shaping.keep(session.table, call.argument)
    return result


@command(
    "drop",
    summary="remove columns",
    example="load example startups\ndrop administration",
    takes=shapes.Names(1),
    step=_columns_step,
    **CHANGES_TABLE,
)
def drop(session: Session, call: CommandCall) -> Result:
    """Remove some of the current table's columns."""
    from mlrlang.analysis.tables import shaping

    session.table, result = shaping.drop(session.table, call.argument)
    return result


def _rename_step(outline: Outline, call: CommandCall) -> None:
    """Rename columns in the outline, where they keep their places and types."""
    from mlrlang.expressions import names

    for new, old in call.argument:
        if (fields := outline.table.fields) is not None:
            fields = names.renamed(fields, new.name, names.to_rename(new, old, fields))
        outline.table = outline.table.with_fields(fields)


@command(
    "rename",
    summary="give a column a new name",
    help="The new name comes first. New rows may use either name.",
    example="load example startups\nrename research = rd",
    takes=shapes.Assignments(names=True),
    step=_rename_step,
    **CHANGES_TABLE,
)
def rename(session: Session, call: CommandCall) -> Result:
    """Give some of the current table's columns new names."""
    from mlrlang.analysis.tables import shaping

    session.table, result = shaping.rename(session.table, call.argument)
    return result


def _fill_step(outline: Outline, call: CommandCall) -> None:
    """Refuse a `fill` that gives no value for the gaps."""
    if call["with"] is None:
        hint = 'add with=median, with=mean, with=0 or with="none"'
        raise MlrError("bad-option", "fill needs a value for the gaps", hint)
    outline.table = outline.table.with_fields(outline.table.fields)


@command(
    "fill",
    summary="replace missing values",
    help="A mean or median is learned from the training rows only. A model that uses the column fills the "
    "gaps of new rows with the same value.\n\n"
    "A dot means every column that suits the value: text for text, else numbers. A fit's response is filled "
    "only if it is named. Filled values count as if observed, so a fit that uses them looks too precise.",
    example="load example startups\nlet rd = ifelse(rd < 5000, NA, rd)\nfill . with=median",
    takes=shapes.Names(1, dot=True),
    options=[
        options.Value("with", "what goes in the gaps", choices=["median", "mean"]),
        options.Expression("by", "the groups within which the mean or median is taken"),
        options.Columns("except", "columns to leave as they are", ()),
    ],
    step=_fill_step,
    **CHANGES_TABLE,
)
def fill(session: Session, call: CommandCall) -> Result:
    """Fill the gaps in some of the current table's columns."""
    from mlrlang.analysis.tables.filling import fill

    session.table, result = fill(session.table, call.argument, call["with"], call["except"], call["by"])
    return result

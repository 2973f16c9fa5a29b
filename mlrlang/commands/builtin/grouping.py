"""These commands summarise, order and join tables."""

from __future__ import annotations

from mlrlang.commands import shapes
from mlrlang.commands.builtin.shaping import CHANGES_TABLE
from mlrlang.commands.declaration import CommandCall, command
from mlrlang.commands.outline import Outline, TableOutline, as_spelled
from mlrlang.commands.session import Session
from mlrlang.result import Result
from mlrlang.syntax import label_of, options
from mlrlang.syntax.keys import parts, several


def _summarise_step(outline: Outline, call: CommandCall) -> None:
    """Outline the new table, which holds the keys and the summaries."""
    fields = outline.table.fields or {}
    keys = [part for key in several(call["by"]) for part in parts(key)] if call["by"] else []
    names = [*(as_spelled(label_of(key), fields) for key in keys), *(name.name for name, _ in call.argument)]
    outline.table = TableOutline(dict.fromkeys(names))


@command(
    "summarise",
    aliases=["summarize"],
    summary="make a table with a row for each group",
    help="The new table holds the keys, in order, and a column for each expression. An expression is made "
    "of the summaries mean, sd, median, min, max, quantile, sum and count, which leave missing values out, "
    "and of the columns before it.\n\n"
    "It takes the place of the current table. To come back to that, name it when you load it, with as.",
    example="load example startups\n"
    "summarise n = count(), total = sum(profit), each = total / n by=city\nshow",
    takes=shapes.Assignments(),
    options=[options.Expression("by", "the key that makes the groups, or several as c(a, b)")],
    step=_summarise_step,
    **CHANGES_TABLE,
)
def summarise(session: Session, call: CommandCall) -> Result:
    """Replace the current table by one with a row for each group."""
    from mlrlang.analysis.tables.summarise import summarise

    table = session.table.with_lags(*(expression for _, expression in call.argument))
    session.table, result = summarise(table, call.argument, call["by"])
    return result


@command(
    "sort",
    summary="put the rows in order",
    help="By the first column, then by the next among ties. A minus sign puts the largest first, for text "
    "too. Missing values come last. Rows keep their numbers. show and export data follow the order, and "
    "so do lag() and cumsum() where the index has no time.",
    example="load example startups\nsort city, -profit\nshow",
    takes=shapes.Expressions(1),
    **CHANGES_TABLE,
)
def sort(session: Session, call: CommandCall) -> Result:
    """Put the current table's rows in order."""
    from mlrlang.analysis.tables.sort import sort

    session.table, result = sort(session.table, call.argument)
    return result


def _join_step(outline: Outline, call: CommandCall) -> None:
    """Add the other table's columns to the outline, but for its keys."""
    from mlrlang.analysis.tables.join import added_names

    fields, other = outline.table.fields, outline.named_table(call.argument, call.argument_span).fields
    if fields is None or other is None:
        outline.table = outline.table.with_fields(None)
        return
    keys = {as_spelled(key.name, other) for key in call["to"] or call["on"]}
    brought = {name: field for name, field in other.items() if name not in keys}
    added = dict(zip(added_names(fields, brought, call.argument), brought.values(), strict=True))
    outline.table = outline.table.with_fields({**fields, **added})


@command(
    "join",
    summary="add the columns of another table, matched by a key",
    help="Each row gets the columns of the row with the same key in the named table, or gaps if there is "
    "none. A key that repeats in that table is an error, so a join never adds rows. A model that uses "
    "a joined column keeps its values, and looks them up for new rows.",
    example="load example startups as firms\nsummarise usual = median(rd) by=city as cities\n"
    "use firms\njoin cities on=city\nfit profit ~ rd + usual",
    takes=shapes.Word("NAME", offers=["tables"]),
    options=[
        options.Columns("on", "the key that matches the rows", ()),
        options.OtherColumns("to", "the key in the named table, if it has another name there", ()),
    ],
    step=_join_step,
    values="matched unmatched",
    **CHANGES_TABLE,
)
def join(session: Session, call: CommandCall) -> Result:
    """Add a named table's columns to the current one."""
    from mlrlang.analysis.tables.join import join

    other = session.named_table(call.argument, call.argument_span)
    session.table, result = join(session.table, other, call.argument, call["on"], call["to"])
    return result

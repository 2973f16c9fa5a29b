"""These commands concern the session itself."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from mlrlang.commands.declaration import CommandCall, command
from mlrlang.commands.outline import Outline
from mlrlang.commands.scripts import Script, read_script
from mlrlang.commands.session import Session
from mlrlang.commands.shapes import File, RawText, Word
from mlrlang.errors import MlrError
from mlrlang.result import Grid, Result
from mlrlang.syntax import quote_text
from mlrlang.wording import counted


def _use_step(outline: Outline, call: CommandCall) -> None:
    """Make a named table or model current in the outline, and answer Stata's `use "file.dta"`."""
    name = call.argument
    if name.endswith((".dta", ".csv")) and name not in outline.tables:
        hint = f"a file is read with load {quote_text(name)}"
        raise MlrError("unknown-name", "use takes the name of a table or model", hint, call.argument_span)
    outline.use(name, call.argument_span)


@command(
    "use",
    group="Session",
    summary="make a named table or model current again",
    help="A name stands for the table or model as it was when `as` named it.",
    takes=Word("NAME", offers=("tables", "models")),
    example="load example cement\nfit y ~ x1 as small\nfit y ~ . as full\nuse small\nsummary",
    step=_use_step,
    values="name n",
)
def use(session: Session, call: CommandCall) -> Result:
    """Make a named table or model current. Its step has already looked the name up."""
    name = call.argument
    session.use(name)
    if name in session.tables:
        table = session.table
        values = {"name": name, "rows": table.n_rows, "columns": len(table.fields)}
        return Result(values, text=[f"The current table is {name}: {table.size}."], figures=())
    from mlrlang.model.summary import brief_formula

    model = session.model
    values = {"name": name, "formula": str(model.formula), "n": model.n}
    return Result(values, text=[f"The current model is {name}: {brief_formula(model)}"], figures=())


@command(
    "list",
    group="Session",
    summary="the named tables and models",
    example="load example cement as cement\nfit y ~ x1 + x2 as two\nlist",
    prints=("tables", "models"),
)
def list_names(session: Session, call: CommandCall) -> Result:
    """List the named tables and models, and the current ones if they have no name."""
    table, model = session.current_table, session.current_model
    tables = [
        {"name": name, "rows": found.n_rows, "columns": len(found.fields), "current": found is table}
        for name, found in _with_current(session.tables, table)
    ]
    models = [
        {"name": name, "formula": str(found.formula), "n": found.n, "current": found is model}
        for name, found in _with_current(session.models, model)
    ]
    grids = {
        "tables": Grid.of_rows(["name", "rows", "columns", "current"], tables, "Tables"),
        "models": Grid.of_rows(["name", "formula", "n", "current"], models, "Models"),
    }
    return Result(tables=grids, text=[] if tables or models else ["There are no tables or models yet."])


def _with_current(named: Mapping[str, Any], current: Any) -> list[tuple[str, Any]]:
    unnamed = current is not None and all(found is not current for found in named.values())
    return [*named.items(), ("(unnamed)", current)] if unnamed else list(named.items())


@command(
    "source",
    group="Session",
    summary="run a script",
    help="Names of files in the script are relative to its own folder. If any of its statements fails, the "
    "tables and models are as they were before source.",
    takes=File("file.mlr"),
    example='load example cement\nfit y ~ x1\nhistory "steps.mlr"\nsource "steps.mlr"',
    harmless=True,
)
def source(session: Session, call: CommandCall) -> Script:
    """Read a script, which the interpreter then runs."""
    return read_script(session.file(call.argument))


@command(
    "history",
    group="Session",
    summary="the statements that worked, as a script",
    help="Given a file's name, it writes them there.",
    takes=File("file.mlr", optional=True),
    writes=True,
    example="load example cement\nfit y ~ x1\nhistory",
)
def history(session: Session, call: CommandCall) -> Result:
    """Give the statements that worked, or write them to a file."""
    script = "".join(f"{statement}\n" for statement in session.history)
    values = {"statements": list(session.history)}
    if call.argument is None:
        return Result(values, text=[script or "No statement has been run yet."], figures=())
    from mlrlang.data.atomic import atomic

    with atomic(session.file(call.argument, "write", call["replace"])) as file:
        file.write(script.encode("utf-8", "replace"))
    said = f"Wrote {counted(len(session.history), 'statement')} to {call.argument}."
    return Result(values, text=[said], figures=())


@command(
    "help",
    group="Session",
    summary="explain a command, function, operator or statistic",
    help="Alone, it lists the commands. help functions, help operators and help statistics list the rest.",
    takes=RawText("TOPIC"),
    example="help select\nhelp ~\nhelp aic",
    harmless=True,
)
def show_help(session: Session, call: CommandCall) -> Result:
    """Give a page of help."""
    from mlrlang.commands.manual import help_on

    try:
        return help_on(call.argument, session.current_model)
    except MlrError as error:
        raise error.at(call.argument_span) from None


@command(
    "quit",
    aliases=("exit",),
    group="Session",
    summary="leave the REPL, or end a script early",
    example="quit",
)
def quit_session(session: Session, call: CommandCall) -> Result:
    """Tell the interpreter to run no more statements."""
    session.finished = True
    return Result()

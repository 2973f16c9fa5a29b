"""This module holds the `export` command."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mlrlang.commands.assertions import last_result
from mlrlang.commands.declaration import CommandCall, command, commands
from mlrlang.commands.files import ending
from mlrlang.commands.outline import Outline
from mlrlang.commands.pipes import PIPE
from mlrlang.commands.session import Session
from mlrlang.commands.shapes import WordAndFile
from mlrlang.data.formats import FORMATS, WRITERS
from mlrlang.errors import MlrError, closest
from mlrlang.result import Grid, Note, Result
from mlrlang.syntax import quote_text
from mlrlang.syntax.options import Choice, Option, Switch, Whole
from mlrlang.wording import counted, either, listed

DOCUMENTS = (".md", ".tex", ".docx", ".html")
SQL = ".sql"
_DATA_FORMATS = listed([suffix.lstrip(".") for suffix in WRITERS], len(WRITERS))


def _target(session: Session | Outline, call: CommandCall) -> tuple[Path, str]:
    """Return the path to write and its format, and refuse options that do not suit that format."""
    name = call.argument[1]
    for option, holds in (("digits", "every digit"), ("title", "only the table")):
        if call[option] is not None and not name.lower().endswith(DOCUMENTS):
            message = f"a data file holds {holds}, so {option}= is only for documents"
            hint = f"leave it out, or end the name in {either(DOCUMENTS)}"
            raise MlrError("bad-option", message, hint, call.span_of(option))
    if call["label"] is not None:
        _check_label(call)
    is_sql = name.lower().endswith(SQL)
    is_model = call.argument[0] == "model" and (is_sql or "model" not in session.tables)
    if not is_model and name.lower().endswith(FORMATS["sqlite"].only_read):
        hint = 'to score rows inside it, export model "model.sql"; or write a .csv file and import that'
        raise MlrError("unknown-format", "a database can only be read", hint, call.argument_span)
    for option in ("table", "unseen"):
        if call[option] is not None and not is_model:
            hint = 'it goes with export model "model.sql"'
            raise MlrError("bad-option", f"{option}= is only for SQL", hint, call.span_of(option))
    if is_sql and not is_model:
        hint = f"write export model {quote_text(name)}, or end the name in .csv"
        raise MlrError("unknown-format", "only the model is written as SQL", hint, call.argument_span)
    if name == PIPE:
        return Path(name), SQL if is_model else ".csv"
    if is_model:
        return session.file(name, "write", call["replace"]), ending(name, [SQL], "export model")
    return session.file(name, "write", call["replace"]), ending(name, [*WRITERS, *DOCUMENTS], "export")


def _check_label(call: CommandCall) -> None:
    """Refuse a LaTeX label that would label nothing, or that TeX could read as more than a name."""
    if not call.argument[1].lower().endswith(".tex") or not call["title"]:
        message = "label= names a LaTeX table's caption, so it needs a .tex file and title="
        hint = 'as in export estimates "wages.tex" title="Wages" label="tab:wages"'
        raise MlrError("bad-option", message, hint, call.span_of("label"))
    if not re.fullmatch(r"[\w:.-]+", call["label"], re.ASCII):
        message = "a label may hold only plain letters, digits and : . - _"
        raise MlrError("bad-option", message, 'as in label="tab:wages"', call.span_of("label"))


def _step(outline: Outline, call: CommandCall) -> None:
    """Check the file's name and the options, and that some earlier statement prints the table."""
    _target(outline, call)
    what = call.argument[0]
    if outline.purpose == "run" or outline.to_print is None:  # Running knows which tables were printed.
        return
    known = [*call.command.takes.choices, *outline.printed, *outline.tables]
    of_command = commands()[what].prints if what in commands() else ()
    if what not in known and set(of_command).isdisjoint(outline.printed):
        raise _not_printed(what, known, call)


@command(
    "export",
    group="Output",
    summary="write the data, the fitted rows or a printed table to a file",
    help=f"""`data` is the current table. `observations` is the rows fitted, each with its fitted value,
residual, leverage and Cook's distance. `values` is the last result's figures, as one row. Any other name is
the table that was last printed under it, such as `coefficients`, `steps`, `predictions` or `estimates`. A
command's name stands for the first table that it printed, as in `export describe`.

The file's ending picks the format. {_DATA_FORMATS} hold every digit; md, tex, docx and html hold
the table as it prints, fitted to a page. The file "-" is CSV on standard output.

`export model "model.sql"` writes a SELECT that adds the model's predictions to a table of raw columns, as
`fit`. It runs in SQLite, DuckDB and PostgreSQL.""",
    takes=WordAndFile(suggestions=("data", "observations", "values", "model")),
    options=[
        Switch("plain", "whether CSV text that starts with = + - or @ goes without a leading '", False),
        Whole("digits", "the decimals of the numbers in a document", least=0, most=8),
        Option("title", "the caption above a table in a document"),
        Option("label", "the name by which a LaTeX paper refers to that caption"),
        Option("table", "the table that a model's SQL reads, if not data"),
        Choice("unseen", "what a model's SQL predicts for a new level", choices=["missing", "average"]),
    ],
    writes=True,
    example='load example cement\nfit y ~ x1 + x2\nexport coefficients "table.tex"\nexport data "d.csv"',
    step=_step,
)
def export(session: Session, call: CommandCall) -> Result:
    """Writes a table to a file, as data or as a document."""
    what, name = call.argument
    path, suffix = _target(session, call)
    if suffix == SQL:
        return _write_sql(session, path, name, call["table"] or "data", call["unseen"] == "average")
    if (count := session.pipes.passed_on) is not None:
        text = f"Wrote {counted(count, 'row')} of {what} to {name}."
        return Result({"table": what, "file": name, "rows": count}, text=[text], figures=())
    what = _first_table_of(session, what)
    grid, origin = _table(session, what, call)
    notes = []
    if name == PIPE:
        from mlrlang.data.write import write_stream

        write_stream(pipe := session.pipes.take_output(), grid.blocks(), suffix, call["plain"])
        pipe.flush()
    elif suffix in DOCUMENTS:
        grid = replace(grid, decimals=call["digits"])
        notes = _write_document(session, path, suffix, what, grid, origin or Result(), call)
    else:
        from mlrlang.data.write import write_table

        write_table(path, grid.blocks(), plain=call["plain"], n_rows=len(grid))
    source = f", from the last {origin.command}," if origin else ""
    text = f"Wrote {counted(len(grid), 'row')} of {what}{source} to {name}."
    return Result({"table": what, "file": name, "rows": len(grid)}, notes=notes, text=[text], figures=())


def _write_sql(session: Session, path: Path, name: str, table: str, guess: bool) -> Result:
    from mlrlang.data.atomic import atomic
    from mlrlang.model.sql.query import model_sql

    query = model_sql(session.model, table, guess).encode()
    if name == PIPE:
        (pipe := session.pipes.take_output()).write(query)
        pipe.flush()
    else:
        with atomic(path) as file:
            file.write(query)
    text = f"Wrote a SELECT to {name} that adds the predictions to the table {table}, as fit."
    spec = session.model.spec
    if not guess and (spec.keys or any(variable.levels for variable in spec.used)):
        text += " A new level gives NULL; for the average over the levels, add unseen=average."
    return Result({"table": table, "file": name}, text=[text], figures=())


def _first_table_of(session: Session, word: str) -> str:
    """Return the first table that a command of this name last showed. Any other word stays as it is."""
    printed = session.printed()
    own = {name: result for name, result in printed.items() if result.command == word}
    if not own or word in printed or word in session.tables:
        return word
    last = list(own.values())[-1]
    names = [
        name for name, result in own.items() if (result.statement, result.line) == (last.statement, last.line)
    ]
    return next(
        (name for name in names if own[name].tables[name].shown and len(own[name].tables[name])), names[0]
    )


def _table(session: Session, what: str, call: CommandCall) -> tuple[Grid, Result | None]:
    """Find the table to write, with the result that it came from if it was printed."""
    from mlrlang.analysis.tables.views import data_grid
    from mlrlang.model.observations import observations_grid
    from mlrlang.model.summary import summary

    if what == "data":
        return data_grid(session.table), None
    if what == "values":
        return _last_values(session)
    if what == "coefficients" and session.model.options.by:
        what = "groups"
    if what == "observations":
        return observations_grid(session.model), None
    if result := session.printed().get(what):
        return result.tables[what], result
    if what in session.tables:
        return data_grid(session.tables[what]), None
    if session.current_model or what == "coefficients":
        result = replace(summary(session.model), command="summary")
        if what in result.tables:
            return result.tables[what], result
    raise _unknown_table(session, what, call)


def _last_values(session: Session) -> tuple[Grid, Result]:
    result = last_result(session)
    if result is None or not result.values:
        message = f"the last {result.command} gave no values" if result else "there is no result yet"
        raise MlrError("no-values", message, "export values follows a statement such as fit or validate")
    return Grid({name: [value] for name, value in result.values.items()}), result


def _unknown_table(session: Session, what: str, call: CommandCall) -> MlrError:
    """Make the error for a table that this session cannot export."""
    if stale := [result for result in session.results if what in result.tables]:
        message = f"the last table of {what} is another model's"
        hint = f"get it for the current model first: {stale[-1].statement or stale[-1].command}"
        return MlrError("unknown-table", message, hint, call.argument_span)
    known = ["data", "observations", *session.printed(), *session.tables]
    for name, result in reversed(session.printed().items()):
        if (result.tables[name].title or "").lower() == what.lower():
            return _not_printed(what, known, call, titled=name)
    return _not_printed(what, known, call)


def _not_printed(what: str, known: Sequence[str], call: CommandCall, titled: str | None = None) -> MlrError:
    """Make the error for a table that is not among those `known`. `titled` is one with that heading."""
    printers = [name for name, each in commands().items() if what in each.prints]
    if what in ("residuals", "fitted", "leverage", "cooks"):
        hint = "they are among the observations: export observations " + quote_text(call.argument[1])
    elif printers and not titled:
        hint = f"it comes from {either(printers)}, so run that first"
    elif near := titled or closest(what, known):
        hint = f"did you mean {near}?"
    else:
        hint = f"run the command that prints it first, or export {either(dict.fromkeys(known))}"
    return MlrError("unknown-table", f"no table named {what} has been printed", hint, call.argument_span)


def _write_document(
    session: Session, path: Path, suffix: str, what: str, grid: Grid, origin: Result, call: CommandCall
) -> list[Note]:
    """Write a table as it prints, and return any note on letters that LaTeX cannot set."""
    from mlrlang.data.atomic import atomic
    from mlrlang.data.column import Column
    from mlrlang.render import documents
    from mlrlang.render.latex_letters import beyond_pdflatex
    from mlrlang.render.sheet import sheet_of
    from mlrlang.render.terminal import visible

    documents.check_size(what, len(grid) * len(grid.columns), suffix)
    blocks = [{n: c.cells() if isinstance(c, Column) else c for n, c in b.items()} for b in grid.blocks()]
    whole = replace(
        origin,
        tables={what: replace(grid, stream=lambda: iter(blocks))},
        column_labels={**origin.column_labels, **session.column_labels()},
    )
    sheet = sheet_of(what, whole, whole=True)
    title = call["title"]
    if title or suffix == ".tex":  # Without title=, the paper that inputs it gives it a caption.
        sheet = replace(sheet, title=title and visible(title), label=call["label"])
    content = documents.table_document(sheet, suffix)
    with atomic(path) as file:
        file.write(content)
    if suffix == ".tex" and beyond_pdflatex(content.decode()):
        message = "pdflatex has no font for some of these letters, and prints their code numbers."
        return [Note("missing-font", message, "compile with lualatex and a font that has them, or use label")]
    return []

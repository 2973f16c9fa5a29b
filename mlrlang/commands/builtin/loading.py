"""This module holds the `load` command."""

from __future__ import annotations

from dataclasses import replace

from mlrlang.commands.declaration import CommandCall, command
from mlrlang.commands.session import Session
from mlrlang.commands.shapes import FileOrExample
from mlrlang.data.formats import FORMATS
from mlrlang.errors import MlrError
from mlrlang.result import Result
from mlrlang.syntax.options import Choice, Option, Scalar, Switch, Texts, Whole
from mlrlang.wording import listed

_FORMAT_TITLES = listed([format.title for format in FORMATS.values()], len(FORMATS))


@command(
    "load",
    group="Data",
    summary="read a table from a file, or one of the examples",
    help=f"""Reads {_FORMAT_TITLES} files.
A pattern such as "sales/*.parquet" reads many files as one table,
and "-" reads standard input. The examples are deliveries, startups, ads, stores, wages, plants and cement.

The separator, encoding, header, decimal mark and order of dates are found from the file, so options are
rarely needed. A note tells of each line that was skipped and each choice that had to be assumed.

Data that would not fit in memory= is read in blocks on each pass, with the same results.""",
    takes=FileOrExample(),
    makes="table",
    options=[
        Option("sep", 'what separates the cells, such as ";"', choices=["tab", "blanks"]),
        Option("decimal", 'the decimal mark, "." or ","', choices=["point", "comma"]),
        Option("encoding", 'the encoding of the text, such as "cp1254"'),
        Whole("skip", "how many lines stand above the table", least=0),
        Switch("header", "whether the first row holds the names"),
        Switch("quote", "whether double quotes enclose cells"),
        Scalar("sheet", "the name of the sheet, or its number from 1"),
        Scalar("table", "which of several tables: its name, its number from 1, or all to join them"),
        Option("query", 'for SQLite, what to read, such as "SELECT * FROM sales"'),
        Choice(
            "spellings",
            "whether berlin, BERLIN and Berlin. are one level",
            "merge",
            choices=["merge", "keep"],
        ),
        Texts("missing", 'the cells that mean missing, in place of the usual ones, such as c("", "-200")'),
        Choice("dates", "the order of day, month and year", choices=["dmy", "mdy", "ymd"]),
        Choice(
            "bad_rows", "what a row that does not fit the header leads to", "error", choices=["error", "skip"]
        ),
        Option(
            "memory", 'the most that the table may take, such as "500MB"; half of what there is by default'
        ),
        Choice("engine", "what runs the passes over the rows", "local", choices=["local", "dask"]),
        Option("scheduler", 'the address of a Dask scheduler, such as "tcp://host:8786"'),
    ],
    example='load example startups\nexport data "startups.csv"\nload "startups.csv" as again',
)
def load(session: Session, call: CommandCall) -> Result:
    """Make a file, standard input or an example the current table."""
    from mlrlang.analysis.tables.holding import automatic_index
    from mlrlang.analysis.tables.views import overview
    from mlrlang.data import load as loading
    from mlrlang.data.options import checked
    from mlrlang.expressions import Dataset

    sort, name = call.argument
    for option, value in call.given.items():
        try:
            if sort == "example":
                raise MlrError("bad-option", "an example takes no options", f"remove {option}=")
            checked({option: value})
        except MlrError as error:
            raise error.at(call.span_of(option)) from None
    if sort == "example":
        table, notes, summary = loading.load_example(name)
    else:
        table, notes, summary = session.read_table(name, **call.given)
    session.table = Dataset.loaded(table)
    return replace(overview(session.table), text=[summary, *automatic_index(session.table)], notes=notes)

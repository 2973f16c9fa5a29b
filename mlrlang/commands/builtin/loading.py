"""The command that reads a table."""

from __future__ import annotations

from dataclasses import replace

from mlrlang.commands import shapes
from mlrlang.commands.declaration import Call, command
from mlrlang.commands.session import Session
from mlrlang.result import Result


@command(
    "load",
    group="Data",
    summary="read a table from a file, or take a shipped example",
    example="load example deliveries",
    takes=shapes.FileOrExample(),
    makes="table",
)
def load(session: Session, call: Call) -> Result:
    from mlrlang.data.load import load, load_example
    from mlrlang.expressions import Dataset
    from mlrlang.model.tables import overview

    kind, name = call.argument
    loaded = load_example(name) if kind == "example" else load(session.file(name, "data"), **call.given)
    session.table = Dataset(loaded.table)
    return replace(overview(session.table), text=[f"Loaded {loaded.summary}."], notes=loaded.notes)

"""These commands say how rows hang together, and hold some of them out."""

from __future__ import annotations

from dataclasses import replace

from mlrlang.commands import shapes
from mlrlang.commands.declaration import CommandCall, command
from mlrlang.commands.outline import Outline
from mlrlang.commands.session import Session
from mlrlang.errors import MlrError
from mlrlang.result import Result
from mlrlang.syntax import options

HOLDOUT = options.Choice(
    "holdout",
    "what is held out: single rows, whole groups or later times; by default what suits the index and model",
    choices=["rows", "groups", "time"],
)


def _refuse_options_with_none(call: CommandCall, example: str) -> None:
    if call.argument and (call.given or call.where):
        name = call.command.name
        raise MlrError("bad-option", f"{name} none takes no options", f"write {name} none, or {example}")


@command(
    "index",
    group="Data",
    summary="say how the rows hang together: in groups, along time, or both",
    help="With a time, split, validate and select test models on later rows, and lag() goes along it. With "
    "groups alone they hold out whole groups. Errors are clustered by the groups, unless se= or cluster= "
    "says otherwise.\n\n"
    "load indexes by time when the rows are in the order of a date column. index none undoes any index, and "
    "index alone shows it.",
    example="load example stores\nindex group=store time=month\nfit sold ~ lag(sold) + price\nvalidate",
    takes=shapes.Word("WORD", ["none"], optional=True),
    options=[
        options.Expression("group", "the key of the groups, such as customer or firm:year"),
        options.Expression("time", "each row's time, as a date or a number"),
    ],
    needs="table",
    makes="table",
    values="group groups step time times",
)
def index(session: Session, call: CommandCall) -> Result:
    """Set, undo or show the current table's index."""
    from mlrlang.analysis.tables import holding

    _refuse_options_with_none(call, "index group=customer time=day")
    if not (call.argument or call.given):
        return holding.describe_index(session.table)
    session.table, result = holding.index(session.table, call["group"], call["time"])
    return result


class _NoneOrWhere(shapes.Word):
    takes_where = True

    def __init__(self) -> None:
        super().__init__("WORD", ["none"], optional=True)
        self.usage = "[none | where CONDITION]"


def _split_step(outline: Outline, call: CommandCall) -> None:
    """Refuse options that conflict, and record that rows may now be held out."""
    _refuse_options_with_none(call, "split test=0.2")
    if call.where and call["test"] is not None:
        raise MlrError("bad-option", "both where and test= choose the test rows", "give only one of the two")
    outline.table = replace(outline.table, dataset=None, split_since=True)


@command(
    "split",
    group="Data",
    summary="hold out rows for testing or validation",
    help="Later fits use the rest. With no share, it is test=0.2. split where makes the rows that meet a "
    "condition the test rows, and split none undoes any split.\n\n"
    "If the table is indexed by time, the test rows are the latest, with the validation rows just before "
    "them. If it has groups, they are whole groups. Otherwise they are those of scikit-learn's "
    "train_test_split with the same seed.",
    example="load example startups\nsplit test=0.2\nfit profit ~ rd + marketing\npredict test",
    takes=_NoneOrWhere(),
    options=[
        options.Real("test", "the share of rows, groups or times for the final test", least=0, most=1),
        options.Real("validation", "the share for choosing between models", least=0, most=1),
        HOLDOUT,
        options.SEED,
    ],
    needs="table",
    makes="table",
    step=_split_step,
    values="holdout test train validation",
)
def split(session: Session, call: CommandCall) -> Result:
    """Hold out some of the current table's rows, or none."""
    from mlrlang.analysis.tables import holding

    test, validation = call["test"], call["validation"]
    if not (call.argument or call.where) and test is None and validation is None:
        test = 0.2
    session.table, result = holding.split(
        session.table,
        test or 0,
        validation or 0,
        call["seed"],
        call["holdout"],
        call.where,
        session.current_model,
    )
    return result

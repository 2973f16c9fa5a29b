"""These commands look at a table before the fit, and put the fit into words."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlrlang.commands import shapes
from mlrlang.commands.declaration import CommandCall, command
from mlrlang.commands.outline import Outline
from mlrlang.commands.session import Session
from mlrlang.formula import expand
from mlrlang.result import Result
from mlrlang.syntax import options
from mlrlang.syntax.nodes import Node

if TYPE_CHECKING:
    from mlrlang.estimators.options import Options
    from mlrlang.expressions import Dataset


def _chosen(session: Session, call: CommandCall) -> Dataset:
    """Return the current table's rows that meet a call's `where`, with any lags that it reads."""
    table = session.table.with_lags(*call.argument)
    return table.matching(call.where)[0] if call.where else table


def _resolved(session: Session, call: CommandCall) -> list[Node]:
    """Return a call's expressions, with each column spelled as the table spells it."""
    from mlrlang.expressions.names import resolve

    return [resolve(node, session.table.fields) for node in call.argument]


@command(
    "describe",
    group="Exploring",
    summary="say what each column holds",
    help="The type, count and missing values of every column, or of those named. Numbers and dates get "
    "their quartiles, and text its commonest levels. Expressions work too, as in describe log(price).",
    example="load example startups\ndescribe\ndescribe profit by=city where rd > 0",
    takes=shapes.Expressions(where=True),
    options=[options.Expression("by", "a key, to describe each of its groups")],
    needs="table",
    prints=("columns", "numbers", "dates", "factors"),
    values="groups",
)
def describe(session: Session, call: CommandCall) -> Result:
    """Describe some columns of the current table, or all."""
    from mlrlang.analysis.explore.by_group import describe_by
    from mlrlang.analysis.explore.describe import describe

    if call["by"]:
        return describe_by(_chosen(session, call), _resolved(session, call), call["by"])
    return describe(_chosen(session, call), _resolved(session, call))


@command(
    "table",
    group="Exploring",
    summary="count the rows at each value, or cross two columns",
    help="Rows with a missing value are not counted; table is.na(x) counts those. Group a number into "
    "bands with cut().",
    example="load example startups\ntable city\ntable city, profit > 100000",
    takes=shapes.Expressions(1, 2, where=True),
    needs="table",
    prints=("counts",),
    values="missing n",
)
def table(session: Session, call: CommandCall) -> Result:
    """Count the current table's rows by one or two columns."""
    from mlrlang.analysis.explore.frequencies import table

    return table(_chosen(session, call), _resolved(session, call))


@command(
    "correlate",
    group="Exploring",
    summary="give the correlation of each two columns, with its p-value",
    help="With no names it takes every column of numbers. With one, it sets that against all the others. "
    "Each pair uses the rows where both have a value. After a split, only the training rows are "
    "looked at.",
    example="load example ads\ncorrelate\ncorrelate sold method=spearman",
    takes=shapes.Expressions(where=True),
    options=[
        options.Choice(
            "method",
            "whether values or their ranks are correlated",
            "pearson",
            choices=["pearson", "spearman"],
        )
    ],
    needs="table",
    prints=("pairs", "matrix", "p_values"),
    values="method n",
)
def correlate(session: Session, call: CommandCall) -> Result:
    """Correlate some columns of the current table, or all."""
    from mlrlang.analysis.explore.correlate import correlate

    return correlate(_chosen(session, call), _resolved(session, call), call["method"])


def _fit_options(call: CommandCall) -> Options:
    from mlrlang.estimators.options import Options

    return Options(where=call.where, weights=call["weights"])


def _screen_step(outline: Outline, call: CommandCall) -> None:
    from mlrlang.analysis.explore.screen import bound_inputs

    if dataset := outline.table.dataset:
        bound_inputs(dataset, call.argument, _fit_options(call))
    else:
        expand(call.argument)


@command(
    "screen",
    group="Exploring",
    summary="look at each input before a fit, and suggest a formula",
    help="Fits the response on each term alone, lists the inputs that duplicate each other, counts what is "
    "missing and checks the 5(p + 2) rule for the number of rows. After a split, only the training "
    "rows are looked at.\n\n"
    "From each redundant pair the suggestion drops the input that is less correlated with the "
    "response. It also drops inputs that never vary, that are mostly missing, or that have too many "
    "levels for the rows. It keeps inputs that are weak alone, since they may matter beside the "
    "others.",
    example="load example deliveries\nscreen travelTime ~ .",
    takes=shapes.ModelFormula(where=True),
    options=[
        options.Real("above", "the correlation past which two inputs are redundant", 0.8, least=0, most=1),
        options.Expression("weights", "each row's weight, as in fit"),
    ],
    needs="table",
    step=_screen_step,
    prints=("inputs", "redundant", "left_out"),
    values="complete n predictors rows_wanted suggested",
)
def screen(session: Session, call: CommandCall) -> Result:
    """Look at each term of a formula alone, on the current table."""
    from mlrlang.analysis.explore.screen import screen

    return screen(session.table, call.argument, _fit_options(call), call["above"])


@command(
    "explain",
    group="Inference",
    summary="say in plain words what the model found",
    help="Each input's effect in a sentence with its interval, the others held fixed. A logged response is "
    "spoken of in percentages, a curve between stated values, and an interaction at stated values of "
    "the other input. Name columns to hear about those alone. A logistic model is spoken of in odds, and a "
    "Poisson model in rates. All the intervals of one input hold together.\n\n"
    "After least squares, the table gives each term's share of R² (LMG) and its standardised coefficient. "
    "With many terms the shares are estimated from random orders of entry. export effects and "
    "export standardised write the full figures.",
    example="load example startups\nfit log(profit) ~ rd + marketing + city\nexplain",
    takes=shapes.Names(),
    options=[
        options.Whole("top", "the number of inputs that get a sentence", 10, least=1),
        options.Whole("samples", "the number of random orders for the shares of R²", least=4, most=100_000),
        options.SEED,
    ],
    needs="model",
    requires=("rows",),
    prints=("effects", "shares", "standardised"),
    values="orderings",
)
def explain(session: Session, call: CommandCall) -> Result:
    """Put the current model into words."""
    from mlrlang.analysis.explain.explain import explain

    return explain(session.model, call.argument, call["top"], call["samples"], call["seed"])

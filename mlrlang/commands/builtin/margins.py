"""These commands ask which groups differ, and how a slope changes."""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING

from mlrlang.commands import shapes
from mlrlang.commands.declaration import CommandCall, command
from mlrlang.commands.session import Session
from mlrlang.result import Result
from mlrlang.syntax import options

if TYPE_CHECKING:
    from mlrlang.analysis.margins.margins import MarginRequest

BY = options.Expression("by", "the input, or several crossed with :, within whose values to work")
AT = options.Texts("at", "the values at which to take a number, or the levels to keep", ())
AVERAGE = options.Choice(
    "average", "what the other inputs run through in means", "levels", choices=["levels", "rows"]
)
SCALE = options.Choice(
    "scale", "the units after a link or a transformed response", "response", choices=["response", "model"]
)
LEVEL = options.Share("level", "the confidence level of the intervals, if not the model's")
_PAIRS = [
    options.Choice(
        "adjust",
        "how the differences allow for their number, if not by tukey, or dunnett after against=",
        choices=["tukey", "dunnett", "holm", "bonferroni", "none"],
    ),
    options.Option("against", "the one level with which the others are compared"),
]


def request_of(call: CommandCall) -> MarginRequest:
    """Gather those of a call's options that concern means and slopes."""
    from mlrlang.analysis.margins.margins import MarginRequest

    return MarginRequest(
        **{each.name: call[each.name] for each in fields(MarginRequest) if each.name in call.given}
    )


@command(
    "means",
    group="Inference",
    summary="adjusted means of a factor's levels, and which of them differ",
    help="Each mean holds the numbers at their means, and weights the levels of other factors alike, as R's "
    "emmeans does. average=rows averages the predictions for the fitted rows instead. With two factors there "
    "is a mean for each combination; by= compares within each value of another input. A number is taken at "
    "its mean and one standard deviation either side, or at=.\n\n"
    "The differences are later level less earlier, and their tests allow for their number. Everything uses "
    "the model's own standard errors. A mean that the data cannot tell is missing, with the reason.",
    example="load example startups\nfit profit ~ rd * city + marketing\nmeans city\n"
    'means city by=rd at=c(50000, 100000) against="Hatay"',
    takes=shapes.Expressions(1, 2),
    options=[BY, AT, *_PAIRS, AVERAGE, SCALE, LEVEL],
    needs="model",
    requires=("rows", "covariance"),
    prints=("means", "pairs"),
    values="adjust df",
)
def means(session: Session, call: CommandCall) -> Result:
    """Give the adjusted means."""
    from mlrlang.analysis.margins.means import means

    return means(session.model, call.argument, request_of(call))


@command(
    "slopes",
    group="Inference",
    summary="a number's average slope, and how it changes with another input",
    help="The slope is the exact derivative of the prediction, through every term that reads the number, "
    "averaged over the fitted rows. by= sets another input to each of its levels in turn; a number goes to "
    "its mean and one standard deviation either side, or at=. at= alone gives the slope of a curve at "
    "those points.\n\n"
    "For a numeric by= it also gives the Johnson-Neyman range: where the slope's sign is clear.",
    example="load example startups\nfit profit ~ rd * city + rd * marketing\nslopes rd\nslopes rd by=city\n"
    "slopes rd by=marketing",
    takes=shapes.Expressions(1, 1),
    options=[BY, AT, *_PAIRS, SCALE, LEVEL],
    needs="model",
    requires=("rows", "covariance"),
    prints=("slopes", "pairs"),
    values="adjust df jn_lower jn_upper",
)
def slopes(session: Session, call: CommandCall) -> Result:
    """Give the average slopes."""
    from mlrlang.analysis.margins.slopes import slopes

    return slopes(session.model, call.argument[0], request_of(call))

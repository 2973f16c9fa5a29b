"""These commands check a model against its rows."""

from __future__ import annotations

from mlrlang.commands import shapes
from mlrlang.commands.declaration import CommandCall, command
from mlrlang.commands.session import Session
from mlrlang.result import Result
from mlrlang.syntax import options


@command(
    "vif",
    group="Checks",
    summary="how far each term's variance is inflated by the others",
    help="For a term of one column this is the usual VIF, 1 / (1 - R²) of that column on the others. Above 5 "
    "its effect is hard to tell from theirs. A factor gets one generalised figure, which does not depend on "
    "its coding.",
    example="load example ads\nfit sold ~ .\nvif",
    needs="model",
    requires=("rows", "least-squares"),
    prints=("vif",),
)
def vif(session: Session, call: CommandCall) -> Result:
    """Give the variance inflation of each of the current model's terms."""
    from mlrlang.analysis.inference.vif import vif

    return vif(session.model)


@command(
    "diagnose",
    group="Checks",
    summary="a verdict on each assumption, and what to type next",
    help="It checks linearity (RESET), constant variance (Breusch-Pagan), normality (Shapiro-Wilk, or "
    "Jarque-Bera past 5,000 rows), independence (Durbin-Watson), collinearity, influence and the number of "
    "rows. A test warns when p < 0.01 and the departure is large enough to matter, so many rows do not fail "
    "everything.\n\n"
    "Independence is tested in file order, where it can only warn. Give order= to say that an order is that "
    "of time or place; order=row() is the file's.\n\n"
    "Non-normal errors matter less for prediction than for tests in a small sample. An omitted variable "
    "cannot be tested for.\n\n"
    "Each failed check ends in a statement that mends it. Under another method it checks what applies, with "
    "overdispersion and separation for Poisson and logistic regression.",
    example="load example ads\nfit sold ~ .\ndiagnose",
    options=[options.Expression("order", "the time or place by which rows follow each other")],
    needs="model",
    requires=("rows", "least-squares"),
    prints=("checks",),
)
def diagnose(session: Session, call: CommandCall) -> Result:
    """Check the current model's assumptions."""
    from mlrlang.analysis.inference.diagnose import diagnose

    return diagnose(session.model, call["order"], session.current_table)


@command(
    "outliers",
    group="Checks",
    summary="the rows that pull on the fit, or the fit without them",
    help="rule=mean takes rows whose Cook's distance is over 3 times its mean, rule=4/n those over 4/n, and "
    "rule=studentized those whose studentized residual is beyond 3 either way. Even in sound data the first "
    "two pick about one row in twelve and one in twenty.\n\n"
    "outliers remove fits again without them, and shows what moved. They stay out in update and select. "
    "validate repeats the removal inside each fold, and still scores every row.\n\n"
    "After method=robust it lists the rows that the fit weighed down.",
    example="load example ads\nfit sold ~ instagram + google\noutliers\noutliers remove",
    takes=shapes.Word("ACTION", ["remove"], optional=True),
    options=[
        options.Choice("rule", "what makes a row an outlier", "mean", choices=["mean", "4/n", "studentized"]),
        options.Real("above", "a threshold to use in place of the rule's", least=0),
    ],
    needs="model",
    requires=("rows", "least-squares"),
    makes="model",
    prints=("outliers", "moved"),
    values="count threshold",
)
def outliers(session: Session, call: CommandCall) -> Result:
    """List the current model's outliers, or fit it again without them."""
    from mlrlang.analysis.inference.outliers import OutlierRule, outliers, remove_outliers

    rule = OutlierRule(call["rule"], call["above"])
    if not call.argument:
        return outliers(session.model, rule)
    session.model, result = remove_outliers(session.model, rule)
    return result


@command(
    "boxcox",
    group="Checks",
    summary="the power of the response that suits the model best",
    help="It gives the power with the highest profile likelihood, its interval, and the update for the "
    "nearest simple power: 0 is the logarithm, 0.5 the square root and 1 no change. The response must be "
    "above 0. Predictions undo whichever power is fitted.",
    example="load example ads\nfit sold ~ .\nboxcox",
    options=[options.Share("level", "the confidence level of the interval, if not the model's")],
    needs="model",
    requires=("rows", "least-squares"),
    values="lower power update upper",
)
def boxcox(session: Session, call: CommandCall) -> Result:
    """Find the power of the response that suits the current model."""
    from mlrlang.analysis.inference.boxcox import boxcox

    return boxcox(session.model, call["level"])

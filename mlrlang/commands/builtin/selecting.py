"""These commands choose terms, and check the choice."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from mlrlang.commands import shapes
from mlrlang.commands.builtin.predicting import SCORES
from mlrlang.commands.builtin.splitting import HOLDOUT
from mlrlang.commands.declaration import CommandCall, command
from mlrlang.commands.outline import Outline
from mlrlang.commands.session import Session
from mlrlang.estimators.methods import LAMBDA, METHODS
from mlrlang.result import Result
from mlrlang.syntax import options

if TYPE_CHECKING:
    from mlrlang.analysis.selection.request import SelectOptions

_SELECT = """\
The candidates are the terms that the current model's fit or update was given, so methods can be tried one \
after another. The chosen model becomes current.

backward starts from all the terms and removes the least useful. forward starts from none and adds the most \
useful; it works with more candidates than rows. stepwise tries removals before each entry. best proves \
which subset is best, and lists the best of each size. lasso keeps the terms to which a lasso gives a \
coefficient, and fits them by least squares.

Whole terms move: a factor's dummies go together, and an interaction is never in without its parts.

A search flatters the model that it picks, so its R² and p-values look better than they are. Trust the \
cross-validated R², for which the whole search is run again inside each fold, and p_search, the p-value that \
allows for the search.

With se= or cluster=, a search by p moves by Wald tests under those errors. Logistic and Poisson models move \
by likelihood ratios."""

_VALIDATE = """\
After a split, the error on the test rows. Otherwise, or with folds=, cross-validation. Whatever read the \
response is done again without the rows held out: select, outliers remove, a tuned penalty, or a let that \
learned from it.

If the table is indexed by time, or the model reads a date, each fold is predicted from earlier rows, and \
the error stands beside that of repeating the last value. Groups and clusters are held out whole.

The figures are on the model's scale and unweighted. Every held-out row that has its inputs is scored: a \
level that the fit never saw gets the mean prediction over the levels."""

_STABILITY = """\
Runs the last select again on bootstrap samples of the rows, and gives the share of them in which each term \
is chosen. Also gives the range of sl that leads to the same model, and what the other methods choose."""


def _request(call: CommandCall) -> SelectOptions:
    from mlrlang.analysis.selection.request import SelectOptions

    given = {"penalty" if name == "lambda" else name: value for name, value in call.given.items()}
    request = SelectOptions(call.argument, **given)
    request.check()
    return request


def _select_step(outline: Outline, call: CommandCall) -> None:
    """Check the options, and record that any term may now be gone. A lasso's choice has no penalty."""
    _request(call)
    model = replace(outline.model, searched=True)
    if call.argument == "lasso" and model.method and model.method.module == "penalised":
        model = replace(model, method=METHODS["ols"], plan=None)
    outline.model = model


@command(
    "select",
    group="Models",
    summary="choose terms by a search, and cross-validate the search",
    help=_SELECT,
    example="load example cement\nfit y ~ .\nselect backward sl=0.05\nselect best by=cp",
    takes=shapes.Word(
        "METHOD",
        ["backward", "forward", "stepwise", "best", "lasso"],
        aliases={"mixed": "stepwise", "bidirectional": "stepwise", "exhaustive": "best"},
    ),
    needs="model",
    requires=("rows",),
    makes="model",
    options=[
        options.Choice(
            "by",
            "what the search goes by: p unless given, or bic for best",
            choices=["p", "aic", "bic", "adjr2", "cp", "validation"],
        ),
        options.Share("sl", "the significance level to enter and to stay", 0.05),
        options.Share("enter", "the p-value below which a term enters"),
        options.Share("stay", "the p-value above which a term leaves"),
        options.Whole("size", "the exact number of terms to end with", least=0),
        options.Whole("max", "the most terms to end with", least=0),
        options.Terms("keep", "what must stay in the model"),
        options.Choice("start", "the terms that stepwise starts from", "none", choices=["none", "full"]),
        options.Whole("top", "how many subsets of each size best lists", 1, least=1, most=1_000),
        options.Switch(
            "sizes",
            "whether best lists every size; no is quicker, and the default among dozens of factors",
            True,
        ),
        LAMBDA,
        options.Switch("adjust", "p_search: yes insists on it however slow, and no skips it"),
        options.Real("seconds", "how long best may take before it gives up", 300, least=0.001),
        options.Whole(
            "folds", "the folds that cross-validate the search; 0 skips that", 10, least=0, choices=["all"]
        ),
        HOLDOUT,
        options.SEED,
    ],
    step=_select_step,
    prints=("steps", "subsets"),
    values="cp cv_naive_rmse cv_r2 cv_r2_all cv_rmse cv_rmse_all holdout validation_r2",
)
def select(session: Session, call: CommandCall) -> Result:
    """Search among the current model's terms, and make the chosen model current."""
    from mlrlang.analysis.selection.select import select

    session.model, result = select(session.model, _request(call))
    return result


@command(
    "validate",
    group="Prediction",
    summary="the model's error on rows that it has not seen",
    help=_VALIDATE,
    example="load example startups\nfit profit ~ .\nselect backward\nvalidate",
    needs="model",
    requires=("rows",),
    options=[
        options.Whole(
            "folds", "the number of folds; all leaves out one row at a time", 10, least=2, choices=["all"]
        ),
        HOLDOUT,
        options.SEED,
    ],
    prints=("scores",),
    values=f"{SCORES} fitted_r2 fitted_rmse folds holdout method seed unscored",
)
def validate(session: Session, call: CommandCall) -> Result:
    """Score the current model on rows that it has not seen."""
    from mlrlang.analysis.selection.validate import validate

    return validate(
        session.model, call.given.get("folds"), call["seed"], session.current_table, call["holdout"]
    )


@command(
    "stability",
    group="Checks",
    summary="how fragile the last select is",
    help=_STABILITY,
    example="load example cement\nfit y ~ .\nselect stepwise sl=0.15\nstability",
    needs="model",
    requires=("rows",),
    options=[
        options.Whole("samples", "the number of bootstrap samples", 200, least=1, most=1_000_000),
        options.SEED,
    ],
    prints=("terms", "methods"),
    values="same samples sl_high sl_low",
)
def stability(session: Session, call: CommandCall) -> Result:
    """Run the last search again on bootstrap samples."""
    from mlrlang.analysis.selection.stability import stability

    return stability(session.model, call["samples"], call["seed"])

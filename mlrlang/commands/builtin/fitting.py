"""These commands make a model, show it and store it."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from mlrlang import formula as algebra
from mlrlang.commands import mentions, shapes
from mlrlang.commands.builtin.shaping import ROWS
from mlrlang.commands.declaration import CommandCall, command
from mlrlang.commands.outline import ModelOutline, Outline, TableOutline, as_spelled
from mlrlang.commands.session import Session
from mlrlang.data.formats import DATA_ENDINGS
from mlrlang.errors import MlrError
from mlrlang.estimators import methods
from mlrlang.result import Result
from mlrlang.syntax import options, quote_text
from mlrlang.syntax.nodes import Name, Node, Tilde, rewrite
from mlrlang.wording import counted, listed

if TYPE_CHECKING:
    from mlrlang.design.spec import Spec
    from mlrlang.estimators.options import Options
    from mlrlang.expressions import Dataset
    from mlrlang.model.model import Recipe


class _Groups(options.Value):
    """`_Groups` takes a key, or the word none, which must not be checked as a column."""

    def takes(self) -> str:
        return "a key or none"

    def read(self, node: Node) -> Node:
        return options.Expression.read(self, node)


_OPTIONS = [
    options.Choice("method", "the way to fit", "ols", choices=methods.NAMES),
    options.Expression("weights", "each row's weight, in inverse proportion to its variance"),
    _Groups("by", "a key, to make a fit for each of its groups; none undoes it in an update"),
    options.Choice("se", "the kind of standard errors", "classical", choices=methods.ERRORS),
    options.Expression("cluster", "the groups within which errors may be correlated; a + b for two ways"),
    options.Whole("lags", "how many steps apart HAC errors may be correlated; chosen unless given", least=0),
    options.Share("level", "the confidence level of intervals", 0.95),
    *methods.OWN_OPTIONS.values(),
]


class _Unsolved(NamedTuple):
    """An `_Unsolved` holds as much of a model as `predict` needs to check its rows."""

    spec: Spec
    options: Options
    recipe: Recipe


def _fit_step(outline: Outline, call: CommandCall) -> None:
    """Expand the formula of a `fit` or an `update`. A rehearsal also learns its design."""
    table, tree = outline.table, call.argument
    former = outline.model if call.command.needs == "model" else None
    if table.fields is None or (former and former.formula is None):
        algebra.expand(tree)
        outline.model = ModelOutline(None, table)
        return
    known = {*table.fields, *(former.formula.variables if former and former.formula else ())}
    tree = tree.map(lambda part: rewrite(part, lambda leaf: _respelled(leaf, known)))
    if former and former.formula:
        kept = former.formula
        if former.searched:  # The search may have dropped just those terms whose columns have since gone.
            kept = kept.with_terms(term for term in kept.terms if _reads_only(term.node, table.fields))
        tree = algebra.update(kept, tree).tree
    searched = bool(former and former.searched)
    formula = algebra.expand(
        tree, [name for name, field in table.fields.items() if not (field and field.identifier)]
    )
    for node in [formula.response_node, *(node for term in formula.terms for node in term.expressions)]:
        if node and not isinstance(node, Name):
            mentions.field_of(node, outline, table.fields)
    method = _method(call, formula, table, former.method if former else None)
    plan = None
    if outline.purpose == "rehearse" and table.dataset and (former is None or former.plan):
        plan = _planned(table.dataset, tree, call, former.plan.options if former and former.plan else None)
    elif outline.purpose != "run" and not method.text_response and isinstance(formula.response_node, Name):
        from mlrlang.design.design import text_response

        if (field := table.fields.get(formula.response_node.name)) and field.kind == "factor":
            raise text_response(formula.response_node)
    outline.model = ModelOutline(formula, table, plan, method, searched=searched)


def _method(
    call: CommandCall, formula: algebra.Formula, table: TableOutline, former: methods.Method | None
) -> methods.Method:
    """Find the method that a call asks for. What an `update` does not mention stays as in the `former`."""
    name = call.given.get("method", former.name if former else call["method"])
    grouped = bool(former and former.grouped)
    if by := call.given.get("by"):
        grouped = by != Name("none")
        if grouped and (mistake := next(mentions.mistakes(by, table.fields), None)):
            raise mistake
    return methods.METHODS[
        methods.estimator_name(name, bool(formula.fixed), bool(formula.instruments), grouped)
    ]


def _reads_only(node: Node, columns: Collection[str]) -> bool:
    return not any(mentions.mistakes(node, columns))


def _respelled(leaf: Node, columns: Collection[str]) -> Node:
    if not isinstance(leaf, Name) or leaf.name in columns:
        return leaf
    return Name(as_spelled(leaf.name, columns), span=leaf.span)


def _planned(dataset: Dataset, tree: Tilde, call: CommandCall, former: Options | None) -> _Unsolved:
    """Learn a model's design from the real rows, without solving for its coefficients."""
    from mlrlang.estimators.options import Options
    from mlrlang.model.fit import asked_design, eligible_rows, prepare, recipe_for

    bound, options = prepare(dataset, tree, (former or Options()).changed(call.where, call.given))
    design, _ = asked_design(bound, eligible_rows(dataset, options), options)
    return _Unsolved(design.spec, options, recipe_for(dataset, design))


@command(
    "fit",
    group="Models",
    summary="fit a model, by least squares or another method",
    help="The response stands left of the ~ and the terms right of it; help ~ gives the rules. Text "
    "columns are dummy coded, and rows with a missing value are left out. After a split, only the "
    "training rows are used.\n\n"
    "se=HC3 gives errors that hold when the variance is not constant. With cluster= they are HC1, on "
    "one degree of freedom fewer than there are clusters, and under 30 clusters p_wild is the p-value to "
    "trust. se=HAC gives Newey-West errors, for rows that follow one another in time.\n\n"
    "Fixed effects follow a bar, as in y ~ x | firm + year, and instruments another: y ~ x | firm | d ~ z. "
    "by= makes a fit for each group, and tests whether one would do.\n\n"
    "method=logistic is for a response that is yes or no, and method=poisson for counts, with any exposure "
    "as offset(log(days)). method=robust gives wild rows no weight, and method=quantile fits the median, or "
    "the quantile tau=.\n\n"
    "method=lasso, ridge and elastic shrink the coefficients, which suits many or collinear terms, and more "
    "columns than rows. The penalty is tuned by cross-validation, and plot path shows it.",
    example="load example deliveries\nfit travelTime ~ miles + deliveries + gas",
    takes=shapes.ModelFormula(where=True),
    options=_OPTIONS,
    needs="table",
    makes="model",
    step=_fit_step,
)
def fit(session: Session, call: CommandCall) -> Result:
    """Fit a formula to the current table, and make that the current model."""
    from mlrlang.estimators.options import Options
    from mlrlang.model.fit import fit

    session.model = fit(session.table, call.argument, Options().changed(call.where, call.given))
    return summary(session, call)


@command(
    "update",
    group="Models",
    summary="edit the current formula and fit it again",
    help="A dot stands for the same side of the current formula. The fit is on the current table, with the "
    "same options unless others are given, and without the outliers that were removed.",
    example="load example deliveries\nfit travelTime ~ miles + deliveries + gas\nupdate . ~ . - gas",
    takes=shapes.ModelFormula(where=True),
    options=_OPTIONS,
    needs="model",
    makes="model",
    step=_fit_step,
)
def update(session: Session, call: CommandCall) -> Result:
    """Fit the current model again, with its formula or options changed."""
    from mlrlang.model.fit import update

    changed = session.model.options.changed(call.where, call.given)
    session.model = update(session.model, session.table, call.argument, changed)
    return summary(session, call)


@command(
    "summary",
    group="Models",
    summary="print the current model again",
    help="Large factors are printed after the other terms, and in a long table they are left out.",
    example="load example cement\nfit y ~ x1 + x2\nsummary",
    options=[options.Switch("all", "whether to print every coefficient, in the formula's order", False)],
    needs="model",
)
def summary(session: Session, call: CommandCall) -> Result:
    """Give the current model's summary."""
    from mlrlang.model.summary import summary

    return summary(session.model, whole=call.given.get("all", False))


@command(
    "design",
    group="Models",
    summary="the first rows of the design matrix, and how factors are coded",
    example="load example startups\nfit profit ~ rd * city\ndesign rows=5",
    options=[ROWS],
    needs="model",
    prints=("design", "coding"),
)
def design(session: Session, call: CommandCall) -> Result:
    """Give the first rows of the current model's design matrix."""
    from mlrlang.model.summary import design

    return design(session.model, call["rows"])


def _save_step(outline: Outline, call: CommandCall) -> None:
    """Refuse the name of a data file or of SQL, which `export` writes."""
    outline.file(call.argument, "write", call["replace"])
    if call.argument.lower().endswith(DATA_ENDINGS):  # In Stata, save writes the data.
        hint = 'write save "model.json"; for the table, export data "data.csv"'
        raise MlrError(
            "unknown-format", "save stores a model, and this names a data file", hint, call.argument_span
        )
    if call.argument.lower().endswith(".sql"):
        hint = f"for a query that predicts: export model {quote_text(call.argument)}"
        raise MlrError("unknown-format", "save writes JSON, and this names SQL", hint, call.argument_span)


@command(
    "save",
    group="Output",
    summary="store the current model",
    help="The file is plain JSON, with no code. It keeps the let, fill and rename steps that the model "
    "needs. Of single rows it holds only what joins, lags and an index in time need, and save says so.",
    example='load example cement\nfit y ~ x1 + x2\nsave "model.json"',
    takes=shapes.File("model.json"),
    needs="model",
    writes=True,
    step=_save_step,
)
def save(session: Session, call: CommandCall) -> Result:
    """Write the current model to a file."""
    from mlrlang.model import storage
    from mlrlang.model.disclosure import values_held

    path = session.file(call.argument, "write", call["replace"])
    storage.save(session.model, path)
    text = f"Saved the model to {call.argument}."
    training = session.model.training
    if training and (dataset := training.lineage.dataset).roles is not None:
        count = counted(dataset.rows.n_rows - dataset.training.n_rows, "row")
        text += f" It was fitted without {count} held out; to use all, first: split none; update . ~ ."
    if held := values_held(session.model):
        text += f" To predict new rows, it holds {listed(held, 6)}."
    return Result({"file": call.argument}, text=[text], figures=())


@command(
    "open",
    group="Output",
    summary="read a stored model",
    help="It then gives summary, test and predict, to the last digit. Commands that need the fitted rows "
    "do not work.",
    example='load example cement\nfit y ~ x1 + x2\nsave "model.json"\nopen "model.json"\npredict x1=7, x2=40',
    takes=shapes.File("model.json"),
    makes="model",
    harmless=True,
)
def open_model(session: Session, call: CommandCall) -> Result:
    """Make the model in a file the current one."""
    from mlrlang.model import storage
    from mlrlang.model.summary import opened

    session.model = storage.load(session.file(call.argument))
    return opened(session.model, call.argument)

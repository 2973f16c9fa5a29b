"""This module goes from a kind of plot and its arguments as typed to what is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from mlrlang.analysis.margins.cells import named_inputs
from mlrlang.analysis.margins.inputs import inputs_of
from mlrlang.analysis.margins.margins import MarginRequest
from mlrlang.analysis.plots import boxes, coefficients, columns, effects, margins, residuals
from mlrlang.analysis.plots.marks import MOST_PANELS, Drawn
from mlrlang.analysis.plots.selection import selection_plot
from mlrlang.design.binding import bind
from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset, Rows, names
from mlrlang.expressions.conditions import rows_where
from mlrlang.result import Note, Result
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Name, Node, Text, Tilde
from mlrlang.wording import counted

if TYPE_CHECKING:
    from mlrlang.model.model import Model

Item = TypeVar("Item")

PAIRED, MOST_PAIRED = 6, 8
"""`plot pairs` draws so many columns when it chooses them, and so many when they are named."""


def of_table(
    dataset: Dataset,
    kind: str,
    nodes: Sequence[Node],
    where: Node | None,
    model: Model | None,
    bins: int | None,
) -> Drawn:
    """Draw a formula, box, pairs or histogram. Where no columns are named, the model's are preferred."""
    dataset = dataset.with_lags(*nodes)
    rows = rows_where(dataset.rows, names.resolve(where, dataset.fields))[0] if where else dataset.rows
    if not rows.n_rows:
        raise MlrError(
            "no-rows", "there are no rows to plot", "check any where or filter", where.span if where else None
        )
    if nodes and isinstance(nodes[0], Tilde):
        return _of_formula(rows, nodes[0], kind)
    named = _resolved(nodes, rows)
    if kind == "box":
        return boxes.box_plot(rows, named[0], [])
    if kind == "histogram":
        shown, notes = _first(named or _numeric(rows, None), MOST_PANELS, "column", "plot histogram a, b")
        plot, more = columns.histogram_plot(rows, shown, bins)
        return plot, [*notes, *more]
    shown, notes = _first(
        named or _numeric(rows, model), MOST_PAIRED if named else PAIRED, "column", "plot pairs a, b, c"
    )
    if len(shown) < 2:
        raise MlrError("cannot-plot", "pairs needs at least two columns", "name them: plot pairs a, b")
    plot, more = columns.pairs_plot(rows, shown)
    return plot, [*notes, *more]


def of_model(model: Model, kind: str, nodes: Sequence[Node] = ()) -> Drawn:
    """Draw the coefficients, the path of a penalty, or one of the checks of the residuals."""
    if kind == "path":
        from mlrlang.analysis.plots.path import model_path
        from mlrlang.analysis.selection.search import last_selection

        chosen = last_selection(model)
        if chosen and chosen.request.method == "lasso":
            return of_search(model, ())
        return model_path(model), []
    if kind == "coefficients":
        return coefficients.coefficient_plot(model)
    rows = model.trained(f"plot {kind}").design.rows
    if kind == "qq":
        return residuals.qq_plot(model)
    if kind == "influence":
        return residuals.influence_plot(model)
    named = _resolved(nodes, rows)
    if not named:
        return residuals.residual_plot(model), []
    shown, notes = _first(named, MOST_PANELS, "column", "plot residuals a, b")
    plot, more = residuals.residuals_against(model, shown)
    return plot, [*notes, *more]


def of_search(model: Model | None, results: Sequence[Result]) -> Drawn:
    """Draw the search that chose the model, or else the last one among `results`."""
    from mlrlang.analysis.selection.search import last_selection

    own = model and last_selection(model)
    search = (own and own.result) or next(
        (result for result in reversed(results) if result.command == "select"), None
    )
    if search is None:
        raise MlrError("no-selection", "no select has been run", "run one first, such as: select backward")
    if "path" in search.tables:
        from mlrlang.analysis.plots.path import path_plot

        return path_plot(search.tables["path"], search.values["lambda"]), []
    return selection_plot(search), []


def _resolved(nodes: Sequence[Node], rows: Rows) -> list[Node]:
    """Resolve typed expressions among the columns, without repeats. Text in quotes names a column."""
    spelled = (Name(node.value, span=node.span) if isinstance(node, Text) else node for node in nodes)
    return list(dict.fromkeys(names.resolve(node, rows.fields) for node in spelled))


def _first(items: Sequence[Item], most: int, noun: str, statement: str) -> tuple[Sequence[Item], list[Note]]:
    """Keep the first few items, with a note if any are left out."""
    if len(items) <= most:
        return items, []
    message = f"The first {most} of {counted(len(items), noun)} are drawn."
    return items[:most], [Note("many-panels", message, f"to choose others: {statement}")]


def _numeric(rows: Rows, model: Model | None) -> list[Node]:
    """Choose the numeric columns to draw: those of the model if it has several, and else the table's."""
    usable = [
        name
        for name, field in rows.fields.items()
        if field.kind == "number"
        and not (field.identifier or field.fault)
        and field.missing < rows.table.n_rows
    ]
    modelled = [name for name in model.formula.variables if name in usable] if model else []
    if not usable:
        raise MlrError("cannot-plot", "the table has no numeric columns", "name the columns to draw")
    return [Name(name) for name in (modelled if len(modelled) > 1 else usable)]


def _of_formula(rows: Rows, tree: Tilde, kind: str) -> Drawn:
    if part := tree.fixed or tree.first_stage:
        hint = f"for a line a level, write {unparse(tree.right)}:{unparse(tree.fixed or Name('g'))}"
        raise MlrError("cannot-plot", "a plot's formula has no | part", hint, part.span)
    formula = bind(tree, rows.fields).formula
    if formula.response_node is None or not formula.terms:
        hint = "write plot y ~ x, or for one column plot histogram x"
        raise MlrError("cannot-plot", "a plot's formula needs a column on each side", hint, tree.span)
    terms, notes = _first(formula.terms, MOST_PANELS, "term", "plot y ~ a + b")
    draw = boxes.box_plot if kind == "box" else columns.scatter_plot
    plot, more = draw(rows, formula.response_node, [term.expressions for term in terms])
    return plot, [*notes, *more]


def _effects(model: Model, named: Sequence[Node], request: MarginRequest) -> Drawn:
    if model.method.grouped:
        model.require("plot effects", "covariance")
    if named:
        inputs, nodes = named_inputs(model, named, "plot effects")
    else:
        rows, nodes = model.trained("plot effects").design.rows, []
        inputs = inputs_of(model.spec, rows, list(map(Name, model.spec.inputs)))
    if not inputs.of_terms:
        raise MlrError(
            "cannot-plot", "the model has no inputs, so it has no effects", "fit some inputs first"
        )
    by_node = {each.node: each for each in inputs.of_terms}
    if fixed := [node for node in nodes if node not in by_node]:
        message = f"{unparse(fixed[0])} has no effect of its own among the model's terms"
        raise MlrError("cannot-plot", message, "leave it out")
    wanted = [by_node[node] for node in dict.fromkeys(nodes)] or inputs.of_terms
    shown, notes = _first(wanted, MOST_PANELS, "input", "plot effects a, b")
    level = request.level or model.options.level
    return effects.effect_plot(model, inputs, shown, request.scale, level), notes


def of_margins(model: Model, kind: str, nodes: Sequence[Node], request: MarginRequest) -> Drawn:
    """Draw what the model predicts. `kind` is effects, means or slopes."""
    named = _resolved(nodes, model.trained(f"plot {kind}").design.rows)
    if kind == "effects":
        return _effects(model, named, request)
    model.require(f"plot {kind}", "covariance")
    if kind == "means":
        return margins.means_plot(model, named, request)
    return margins.slopes_plot(model, named[0], request)

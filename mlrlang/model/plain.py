"""This module turns a model into plain data, and back. docs/model-file.md gives the schema."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, get_args

import numpy as np

from mlrlang.data.column import Kind
from mlrlang.design.spec import Spec
from mlrlang.design.variable import Variable
from mlrlang.estimators.base import Fit, estimator_of
from mlrlang.estimators.methods import METHODS
from mlrlang.estimators.options import Options
from mlrlang.expressions import keys
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.expressions.functions.factors import contrast_named
from mlrlang.expressions.learn import learning_calls
from mlrlang.expressions.steps import Step
from mlrlang.expressions.values import hashed
from mlrlang.formula import parse_formula
from mlrlang.model import plain_covariance
from mlrlang.model.disclosure import stored_steps
from mlrlang.model.model import Model, Recipe
from mlrlang.model.observations import max_leverage
from mlrlang.model.plain_covariance import array, compact
from mlrlang.model.prediction.baseline import response_figures
from mlrlang.model.prediction.ending import ending, lacks_latest_rows
from mlrlang.model.prediction.units import transform_of
from mlrlang.result import Grid, Note
from mlrlang.stats.estimability import NullSpace
from mlrlang.syntax import parse_expression, unparse
from mlrlang.syntax.nodes import Node

_EXPRESSIONS = ("where", "weights", "cluster", "by")


def _by_text(by_node: Mapping[Node, Any]) -> dict[str, Any]:
    return {unparse(node): value for node, value in by_node.items()}


def _by_node(by_text: Mapping[str, Any]) -> dict[Node, Any]:
    if not all(
        isinstance(value, int | float | Mapping | list | tuple | np.ndarray) for value in by_text.values()
    ):
        raise ValueError("what it holds of an expression cannot be")
    return {parse_expression(text): value for text, value in by_text.items()}


def to_plain(model: Model) -> dict[str, Any]:
    """Describe a model in mappings, lists, arrays, numbers and text."""
    spec, fit, options, recipe = model.spec, model.fit, model.options, model.recipe
    ranged = (
        (*spec.inputs, *spec.response_inputs) if transform_of(spec.formula.response_node) else spec.inputs
    )
    expressions = {name: node and unparse(node) for name in _EXPRESSIONS for node in [getattr(options, name)]}
    return {
        "formula": str(model.formula),
        "estimator": {"name": model.estimator, "settings": options.settings, "details": fit.details()},
        "options": {
            **expressions,
            **{name: getattr(options, name) for name in ("se", "lags", "level", "default_errors")},
        },
        "fit": {
            **{name: getattr(model, name) for name in ("n", "omitted", "log_weights", "f", "scores")},
            **{name: getattr(fit, name) for name in ("residual_df", "dispersion", "exact", "figures")},
            "tables": {name: _plain_table(grid) for name, grid in fit.tables.items()},
        },
        "coefficients": {
            "names": spec.names,
            "estimates": fit.coefficients,
            "kept": fit.kept,
            "adjusted_p": model.adjusted_p,
        },
        "notes": [asdict(note) for note in model.notes],
        "table": {
            "reading": recipe.reading,
            "kinds": recipe.kinds,
            "known": recipe.known,
            "labels": recipe.labels,
        },
        "steps": [plain_step(step) for step in stored_steps(model)],
        "design": plain_design(spec, options.weights),
        "support": {
            "ranges": {name: ends for name, ends in model.ranges.items() if name in ranged},
            "max_leverage": max_leverage(model),
            "baseline": {
                **response_figures(model),
                "ending": ending(model),
                "lacks_latest_rows": lacks_latest_rows(model),
            },
            "centre": fit.null_space.shift,
            "null": compact(_without_rounding(fit.null_space.vectors, spec)),
            "empty": fit.null_space.empty,
        },
        **plain_covariance.written(model),
    }


def plain_step(step: Step) -> dict[str, Any]:
    """Describe how a column is derived, and what that learned."""
    expression, learned = unparse(step.expression), _by_text(step.learned)
    return {"name": step.name, "expression": expression, "inputs": step.inputs, "learned": learned}


def plain_design(spec: Spec, weights: Node | None = None) -> dict[str, Any]:
    """Describe what a spec's terms and the weights read and learned. Clusters and instruments stay out."""
    variables = (*spec.used, *spec.keys)
    nodes = [*(v.node for v in variables), *spec.formula.offsets, spec.formula.response_node, weights]
    return {
        "variables": _by_text(
            {
                v.node: {"width": v.width, "levels": v.levels, "counts": v.counts, "contrast": v.contrast}
                for v in variables
            }
        ),
        "reads": _by_text({node: spec.reads[node] for node in nodes if node}),
        "learned": _by_text(
            {call: spec.evaluator.learned[call] for call in learning_calls(filter(None, nodes))}
        ),
        "outcomes": spec.outcomes,
        "every_level": spec.every_level,
    }


def _without_rounding(null: np.ndarray, spec: Spec) -> np.ndarray:
    """Put zeros in null vectors where a dummy's entry is too small ever to make a row inestimable."""
    dummies = np.zeros(spec.width, bool)
    for columns in spec.factor_slices:
        dummies[columns] = True
    return np.where(dummies & (np.abs(null) < 1e-4), 0.0, null)


def _plain_table(grid: Grid) -> dict[str, Any]:
    return {"columns": grid.columns, "title": grid.title, "shown": grid.shown, "footer": grid.footer}


def from_plain(saved: Mapping[str, Any]) -> Model:
    """Rebuild the model that `to_plain` described. What cannot be one raises a built-in error."""
    spec = read_spec(saved["formula"], saved["design"], saved["options"]["by"])
    fit, support, table = saved["fit"], saved["support"], saved["table"]
    width, kept = spec.width, np.array(saved["coefficients"]["kept"], bool)
    if spec.names != saved["coefficients"]["names"] or kept.shape != (width,):
        raise ValueError("its coefficients do not fit its formula")
    if fit["omitted"] < 0 or fit["n"] < (1 if spec.every_level else kept.sum()):
        raise ValueError("its counts of rows cannot be")
    if not set(table["kinds"].values()) <= set(get_args(Kind)) or not 0 < saved["options"]["level"] < 1:
        raise ValueError("it holds a column type or a level that cannot be")
    estimator, options = saved["estimator"], saved["options"]
    if estimator["name"] not in METHODS:
        raise ValueError(f"it names an unknown estimator, {estimator['name']}")
    found = _read_fit(saved, kept)
    tested = width * len(spec.keys[0].counts) if options["by"] else width
    where, weights, cluster, by = (options[name] and parse_expression(options[name]) for name in _EXPRESSIONS)
    steps = (
        Step(
            str(step["name"]),
            parse_expression(step["expression"]),
            tuple(map(str, step["inputs"])),
            _by_node(step["learned"]),
        )
        for step in saved["steps"]
    )
    return Model(
        spec=spec,
        options=Options(
            where=where,
            weights=weights,
            cluster=cluster,
            by=by,
            se=str(options["se"]),
            lags=options["lags"] and int(options["lags"]),
            level=float(options["level"]),
            method=METHODS[estimator["name"]].name,
            settings=dict(estimator["settings"]),
            default_errors=bool(options["default_errors"]),
        ),
        estimator=estimator["name"],
        fit=found,
        vcov=plain_covariance.read_vcov(saved, found.bread) if found.bread else None,
        n=int(fit["n"]),
        omitted=int(fit["omitted"]),
        log_weights=float(fit["log_weights"]),
        f=float(fit["f"]),
        ranges={name: (float(low), float(high)) for name, (low, high) in support["ranges"].items()},
        recipe=Recipe(
            dict(table["reading"]),
            table["kinds"],
            tuple(steps),
            tuple(map(str, table["known"])),
            {name: str(label) for name, label in table["labels"].items()},
        ),
        notes=tuple(
            Note(str(note["code"]), str(note["message"]), note["hint"] and str(note["hint"]))
            for note in saved["notes"]
        ),
        training=None,
        max_leverage=float(support["max_leverage"]),
        baseline=_read_baseline(support["baseline"]),
        scores={name: float(value) for name, value in fit["scores"].items()},
        known_p={name: array(p, tested) for name, p in saved["coefficients"]["adjusted_p"].items()},
    )


def _read_fit(saved: Mapping[str, Any], kept: np.ndarray) -> Fit:
    fit, support, width = saved["fit"], saved["support"], len(kept)
    null, empty = array(support["null"], -1, width), array(support["empty"], width) != 0
    common = {
        "coefficients": array(saved["coefficients"]["estimates"], width),
        "kept": kept,
        "null_space": NullSpace(array(support["centre"], width), null, empty),
        "residual_df": int(fit["residual_df"]),
        "dispersion": float(fit["dispersion"]),
        "figures": {name: _number(value) for name, value in fit["figures"].items()},
        "bread": saved["bread"] and plain_covariance.read_bread(saved, kept),
        "exact": bool(fit["exact"]),
        "tables": {name: _read_table(table) for name, table in fit["tables"].items()},
    }
    method = METHODS[saved["estimator"]["name"]]
    return estimator_of(method).restored(common, saved["estimator"]["details"])


def _number(value: Any) -> float:
    """Read a figure. A count stays whole."""
    return value if isinstance(value, int) else float(value)


def _read_baseline(saved: Mapping[str, Any]) -> dict[str, Any]:
    baseline: dict[str, Any] = {name: float(saved[name]) for name in ("mean", "own_mean") if name in saved}
    baseline["lacks_latest_rows"] = bool(saved.get("lacks_latest_rows"))
    if "smearing" in saved:
        baseline["smearing"] = [*map(float, saved["smearing"])]
    if end := saved.get("ending"):
        baseline["ending"] = {
            "last": end["last"],
            "names": {hidden: str(label) for hidden, label in end["names"].items()},
            "times": None if end["times"] is None else array(end["times"], -1),
            "rows": None if end["rows"] is None else array(end["rows"], 2).astype(int).tolist(),
        }
    return baseline


def _read_table(table: Mapping[str, Any]) -> Grid:
    columns = {
        name: [*map(str if name == "term" else _number, cells)] for name, cells in table["columns"].items()
    }
    if len(set(map(len, columns.values()))) != 1:
        raise ValueError("the columns of a table differ in length")
    title, footer = (None if table[name] is None else str(table[name]) for name in ("title", "footer"))
    return Grid(columns, title, shown=bool(table["shown"]), footer=footer)


def read_spec(text: str, design: Mapping[str, Any], by: str | None = None) -> Spec:
    """Rebuild the spec of a formula from what `plain_design` gave. `by` is the key of a fit by groups."""
    formula = parse_formula(text)
    variables = {
        node: Variable(
            node,
            int(variable["width"]),
            None if variable["levels"] is None else hashed(map(str, variable["levels"])),
            tuple(map(int, variable["counts"])),
            contrast_named(variable["contrast"]),
        )
        for node, variable in _by_node(design["variables"]).items()
    }
    if any(len(variable.levels or ()) != len(variable.counts) for variable in variables.values()):
        raise ValueError("a factor's levels do not fit their counts")
    reads = {node: tuple(map(str, columns)) for node, columns in _by_node(design["reads"]).items()}
    spec = Spec(formula, (), variables, Evaluator(_by_node(design["learned"])), reads)
    keyed = [parse_expression(by)] if by else [term.node for term in formula.fixed]
    spec = replace(spec, keys=tuple(replace(variables[keys.as_factor(key)], is_key=True) for key in keyed))
    spec = replace(spec, every_level=bool(design.get("every_level")))
    spec = replace(spec, outcomes=tuple(map(str, design["outcomes"]))).recoded(formula.terms)
    spec.check_size(solved=False)
    return spec

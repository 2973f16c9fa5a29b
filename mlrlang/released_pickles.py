"""This module reads the pickles that version 0.1 wrote, which name its internal classes.

Those classes are read as bare namespaces, and each model or spec is rebuilt from them as it is met.
"""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Mapping
from dataclasses import asdict, fields, replace
from functools import partial
from math import nan
from pathlib import Path
from typing import Any

import numpy as np

from mlrlang import result as core
from mlrlang.analysis.inference.outliers import OutlierRule
from mlrlang.analysis.selection.request import SelectOptions
from mlrlang.analysis.selection.search import Selection
from mlrlang.api.design import DesignMatrix, DesignSpec
from mlrlang.api.model import Model
from mlrlang.api.result import Result
from mlrlang.commands.session import Session
from mlrlang.data.column import Column, Field
from mlrlang.data.frames import load_frame
from mlrlang.data.table import MemoryTable
from mlrlang.design.spec import Spec
from mlrlang.design.variable import Variable
from mlrlang.errors import Source, Span
from mlrlang.estimators.options import Options
from mlrlang.expressions import Dataset, Rows
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.expressions.steps import Step
from mlrlang.formula import Formula, Term
from mlrlang.model import plain
from mlrlang.model.fit import Update, with_rows
from mlrlang.model.model import Lineage, ReplayedStep
from mlrlang.model.upgrade import from_version_1, protected
from mlrlang.syntax import nodes, unparse


def load_pickle(path: str | os.PathLike[str]) -> Any:
    """Read a pickle of any version, converting the models and design specs of 0.1 wherever it holds them.

    Like `pickle.load` it can run code, so give it only files that you trust.
    """
    with Path(path).open("rb") as file:
        return _Unpickler(file).load()


class _Old:
    """An `_Old` is an object of a class of 0.1. It turns into today's object if its class has a `convert`."""

    class_name = ""
    convert: Callable[[Any], Any] | None = None

    def __new__(cls, *_: Any) -> _Old:
        return object.__new__(cls)

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        if self.class_name == "Column":  # It had slots, so its state is a bare list.
            state = dict(zip(("kind", "values", "levels", "numbers"), state, strict=True))
        vars(self).update(state if isinstance(state, dict) else {})
        if convert := type(self).convert:
            new = convert(self)
            self.__dict__ = vars(new)
            self.__class__ = type(new)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        path = f"{module}.{name}"
        if path == "builtins.getattr":
            return _method
        is_current = path not in _CONVERTERS and module in ("mlrlang.sklearn", "mlrlang.errors")
        if is_current or not module.startswith("mlrlang."):
            return super().find_class(module, name)
        return type(name, (_Old,), {"class_name": name, "convert": _CONVERTERS.get(path)})


def _method(owner: Any, name: str) -> Any:
    """Look up a pickled bound method. Those of old objects are never called, so a stand-in does for them."""
    return _Old if isinstance(owner, _Old) else getattr(owner, name)


def _alike(kind: type) -> Callable[[Any], Any]:
    """Make the converter for a dataclass that has since only gained fields."""
    return lambda old: kind(
        **{each.name: vars(old)[each.name] for each in fields(kind) if each.name in vars(old)}
    )


def _formula(old: Any) -> Formula:
    response = old.response_node and protected(old.response_node)
    return Formula(
        response, old.terms, old.intercept, old.offsets, old.unexpanded and protected(old.unexpanded)
    )


def _rows(old: Any) -> Rows:
    """Convert rows. Those of one table must go on sharing it, so the old table keeps the new one."""
    table = old.table
    if table.class_name == "MemoryTable" and "converted" not in vars(table):
        entries = table.columns if isinstance(table.columns, dict) else table.columns.entries
        columns = {name: _column(name, entry, table.reading) for name, entry in entries.items()}
        table.converted = MemoryTable(columns, table.fields, table.n_rows, table.reading)
    return Rows(vars(table).get("converted", table), old.fields, old.steps, old.mask)


def _column(name: str, old: Any, reading: Mapping[str, Any]) -> Column:
    if not isinstance(old, partial):
        levels = old.levels.words.to_pylist() if hasattr(old.levels, "words") else old.levels
        return Column(old.kind, old.values, tuple(levels), old.numbers)
    # A column of very many distinct words was left as text until its first use.
    _, parts, values = old.args
    cells, is_text = np.full(len(values), None), np.zeros(len(values), bool)
    for start, part in parts.items():
        rows = slice(start, start + len(part.codes))
        cells[rows], is_text[rows] = np.array([*part.words.to_pylist(), None], object)[part.codes], True
    column = load_frame({name: cells}, reading)[0].columns[name]  # type: ignore[attr-defined]
    return column if column.coded else replace(column, values=np.where(is_text, column.values, values))


def _dataset(old: Any) -> Dataset | None:
    """Convert a table, or return None for one read in blocks, whose files a pickle does not hold."""
    if old is None or not isinstance(old.rows.table, MemoryTable):
        return None
    dataset, rows = Dataset(old.rows.table), old.rows
    known = {**{step.name: Field("number") for step in rows.steps}, **rows.table.fields, **rows.fields}
    dataset.rows, dataset.roles = replace(rows, index=replace(dataset.index, rows=rows)), old.roles
    dataset.before = tuple(
        replace(dataset.rows, fields=known, steps=rows.steps[:at], mask=mask)
        for at, mask in enumerate(old._masks)
    )
    return dataset


def _spec(old: Any) -> Spec:
    variables = {
        protected(node): Variable(protected(node), each.width, each.levels, each.counts, each.contrast)
        for node, each in old.variables.items()
    }
    reads = {**old.reads, **{protected(node): columns for node, columns in old.reads.items()}}
    return Spec(old.formula, (), variables, Evaluator(old.evaluator.learned), reads).recoded(
        old.formula.terms
    )


def _as_version_1(old: Any) -> dict[str, Any]:
    """Describe a model as the model file of its time did."""
    spec, solution, options, recipe = _spec(old.spec), old.solution, old.options, old.recipe
    typed = {name: getattr(options, name) for name in ("where", "weights", "cluster")}
    covariance = vars(old.covariance)
    return {
        "formula": str(spec.formula),
        "options": {**vars(options), **{name: node and unparse(node) for name, node in typed.items()}},
        "fit": {**vars(old), "sse": solution.sse, "tss": solution.tss, "exact": solution.exact},
        "coefficients": {"names": spec.names, "estimates": solution.coefficients, "kept": solution.kept},
        "notes": [asdict(note) for note in old.notes],
        "table": vars(recipe),
        "steps": [plain.plain_step(step) for step in recipe.steps],
        "design": plain.plain_design(spec, options.weights),
        "support": {
            "ranges": old.ranges,
            "reach": nan if old.reach is None else old.reach,
            "null": solution.null,
            "empty": solution.empty,
        },
        "inverse": vars(solution.inverse),
        "covariance": {
            name: part if part is None or isinstance(part, float) else part.tolist()
            for name, part in covariance.items()
        },
    }


def _decision(old: Any, options: Options) -> ReplayedStep:
    if old.class_name == "Selection":  # Searches then went by the classical F test, whatever the errors.
        return Selection(old.request, old.terms, "f", options)
    if old.class_name == "Rule":
        return OutlierRule(old.name, old.above)
    return Update(nodes.Tilde(old.tree.response and protected(old.tree.response), protected(old.tree.right)))


def _model(old: Any) -> Model:
    model, training = plain.from_plain(from_version_1(_as_version_1(old._model))), old._model.training
    table = _dataset(old._table)
    if training and (dataset := _dataset(training.lineage.dataset)):
        former = training.lineage
        history = tuple(_decision(each, model.options) for each in former.history)
        eligible = replace(dataset.rows, mask=former.eligible.mask)
        lineage = Lineage(dataset, eligible, former.origin, history, former.removed, former.chosen_on)
        model = with_rows(model, lineage, training.candidates.formula)
    session = Session(table, model, old._files)
    session.loaded = old._loaded
    return Model(session, old.result._result, old._index)


def _regressor(old: Any) -> Any:
    """Convert a regressor, which has since gained parameters and a record of the response's column."""
    from mlrlang.sklearn import FormulaRegressor

    regressor: Any = FormulaRegressor()
    if "model_" in vars(old):
        regressor.responses_ = list(old.model_._model.spec.response_inputs)
    vars(regressor).update(vars(old))
    return regressor


def _design_matrix(old: Any) -> DesignMatrix:
    """Convert a design matrix. It lacked its rows' positions, so the labels of its index stand in."""
    if "rows" in vars(old):  # A later version wrote it.
        return DesignMatrix(**vars(old))
    return DesignMatrix(**vars(old), rows=old.X.index.to_numpy())


_NODES = (nodes.Number, nodes.Text, nodes.Name, nodes.Dot, nodes.Unary, nodes.Chain, nodes.Call, nodes.Tilde)
_CONVERTERS: Mapping[str, Callable[[Any], Any]] = {
    **{f"mlrlang.syntax.nodes.{kind.__name__}": _alike(kind) for kind in _NODES},
    **{f"mlrlang.result.{kind.__name__}": _alike(kind) for kind in (core.Note, core.Grid, core.Result)},
    "mlrlang.errors.Source": _alike(Source),
    "mlrlang.errors.Span": _alike(Span),
    "mlrlang.formula.terms.Term": lambda old: Term(tuple(map(protected, old.expressions))),
    "mlrlang.formula.terms.Formula": _formula,
    "mlrlang.data.column.Field": _alike(Field),
    "mlrlang.expressions.rows.Step": _alike(Step),
    "mlrlang.expressions.rows.Rows": _rows,
    "mlrlang.model.selection.request.Request": _alike(SelectOptions),
    "mlrlang.api.result.Result": lambda old: Result(old._result),
    "mlrlang.sklearn.FormulaRegressor": _regressor,
    "mlrlang.api.model.Model": _model,
    "mlrlang.api.design.DesignSpec": lambda old: DesignSpec(
        _spec(old._spec), {"columns": old._kinds}, False, old._spec.evaluator.host
    ),
    "mlrlang.api.design.DesignMatrix": _design_matrix,
}

"""This module makes new rows from values that were typed."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from mlrlang.data.column import Column, Field, Kind
from mlrlang.digits import datum
from mlrlang.errors import MlrError
from mlrlang.expressions import Rows, names
from mlrlang.expressions.evaluate import CONSTANTS, Evaluator
from mlrlang.expressions.functions.rowwise import as_numeric
from mlrlang.expressions.learn import learn, learning_calls
from mlrlang.expressions.order import is_hidden
from mlrlang.expressions.values import LOGICAL_LEVELS, Constants, as_constants, factor_of, label, read_date
from mlrlang.formula import column_names
from mlrlang.model.model import Model
from mlrlang.model.prediction.adapting import kind_in_fit, no_rows, numbers_for_dates
from mlrlang.model.prediction.new_rows import Planned, lacking_inputs, typed_table
from mlrlang.model.typical import typical_values
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Call, Name, Node, Text
from mlrlang.wording import listed, quote_name


def typeable(model: Planned) -> list[str]:
    """List the columns that a prediction can use, at any stage of their derivation."""
    spec, weights = model.spec, model.options.weights
    final = [*spec.inputs, *(spec.reads[weights] if weights else ()), *spec.response_inputs]
    earlier = (name for step in model.recipe.steps for name in step.inputs if not is_hidden(name))
    return list(dict.fromkeys([*final, *earlier]))


def typed_rows(model: Planned, values: Mapping[str, Node], typical: bool = False) -> Rows:
    """Make one row of typed values, or several where some are lists. Other inputs can be held `typical`."""
    given = {name: _constants(model, name, node) for name, node in values.items()}
    count = max(map(len, given.values()), default=1)
    columns = {}
    for name, constants in given.items():
        try:
            if len(constants) not in (1, count):
                message = f"{quote_name(name)} has {len(constants)} values where another has {count}"
                raise MlrError("bad-argument", message, "give each input one value, or one for every row")
            columns[name] = _typed_column(
                constants * (count // len(constants)), kind_in_fit(model.recipe, name)
            )
            if _is_kept_as_written(model, name) and columns[name].coded:
                columns[name] = replace(as_numeric(columns[name]), written=columns[name])
        except MlrError as error:
            raise error.at(values[name].span) from None
    if typical:
        held = typical_inputs(model, lacking_inputs(model, columns))
        columns |= {name: column.take(np.zeros(count, np.intp)) for name, column in held.items()}
    return typed_table(columns, count)


def typical_inputs(model: Planned, inputs: list[str]) -> dict[str, Column]:
    """Return one row with the median or the commonest level of some inputs, among the fitted rows."""
    assert isinstance(model, Model)
    levels = {name: _typical_level(model, name) for name in inputs}
    if model.training is None and (numbers := [name for name in inputs if levels[name] is None]):
        figure = f"typical value of {listed(map(quote_name, numbers))}"
        raise _not_saved(model, "others=typical", figure, numbers[0])
    typical: dict[str, Column] = {}
    for name, level in levels.items():
        if level is None:
            design = model.trained("others=typical").design
            typical |= typical_values(replace(design, rows=_as_typed(design.rows, name)), [name])
        elif model.recipe.kinds[name] == "number":
            typical[name] = Column("number", np.array([float(level)]))
        else:
            typical[name] = factor_of([level])
    return typical


def _typical_level(model: Model, name: str) -> str | None:
    """Return the level at which to hold a column, if the model can tell that without its rows.

    A text column has its commonest. The median of some ids is anybody's, so a fixed effect has the level of
    the median effect.
    """
    kind = model.recipe.kinds.get(name)
    if kind not in ("factor", "number") or any(step.name == name for step in model.recipe.steps):
        return None
    effects = model.fit.summary_tables(model.spec).get("absorbed")
    if effects and (own := np.flatnonzero(effects.columns["term"] == quote_name(name))).size:
        return effects.columns["level"][own[np.argsort(effects.columns["estimate"][own])[own.size // 2]]]
    variable = model.spec.variables.get(Name(name))
    return variable.levels[np.argmax(variable.counts)] if variable and variable.levels else None


def _not_saved(model: Model, asked: str, figure: str, name: str) -> MlrError:
    """Refuse a figure of the fitted rows that a model file does not keep, and say what to type for `name`."""
    hint = f"type {quote_name(name)}=VALUE"
    if name in model.ranges and model.recipe.kinds.get(name) == "number":
        hint += " (it ran from {} to {})".format(*map(datum, model.ranges[name]))
    message = f"{asked} needs the fitted rows, since a saved model keeps no {figure}"
    return MlrError("no-rows", message, f"{hint}; or load the data, then fit it again with: update . ~ .")


def _as_typed(rows: Rows, name: str) -> Rows:
    """Return the fitted rows with a column as a typed value stands in for it: as loaded, if it was."""
    if name not in rows.table.fields:
        return replace(
            rows, fields={**dict.fromkeys((step.name for step in rows.steps), Field("number")), **rows.fields}
        )
    steps = tuple(step for step in rows.steps if step.name != name)
    return replace(rows, fields={**rows.fields, name: rows.table.fields[name]}, steps=steps)


def _spellings(model: Planned, name: str) -> Callable[[str], bool]:
    """Return a test of whether unquoted text, like 07, 18-25 or 2024-12-31, is a value of a column."""
    if kind_in_fit(model.recipe, name) == "date":
        return lambda text: bool(re.fullmatch(r"\d+([-/]\d+){2}", text))
    if _is_kept_as_written(model, name):
        return lambda text: bool(re.fullmatch(r"[\d.]+", text))
    spec = model.spec
    is_text = model.recipe.kinds.get(name) != "number"
    readers = [
        variable for variable in (*spec.used, *spec.keys) if is_text and name in spec.reads[variable.node]
    ]
    return lambda text: any(text in (variable.levels or ()) for variable in readers)


def _is_kept_as_written(model: Planned, name: str) -> bool:
    """Say whether a column's numbers were told apart by their text, as 1.1 and 1.10."""
    return name in model.recipe.reading.get("as_written", ())


def _constants(model: Planned, name: str, node: Node) -> Constants:
    """Return the values typed for a column. A bare word is a level, as if it were in quotes."""
    if isinstance(node, Call) and node.function == "c" and node.arguments:
        return tuple(constant for item in node.arguments for constant in _constants(model, name, item))
    if node.span and not isinstance(node, Text) and _spellings(model, name)(node.span.text):
        return (node.span.text,)
    if isinstance(node, Name) and node.name not in ("NA", "pi"):
        return (node.name,)
    if any(learning_calls([node])):
        return _summary_of_fitted_rows(model, name, node)
    if any(column.name not in CONSTANTS for column in column_names(node)):
        hint = "put text in quotes; for a figure from the fitted rows, write mean(x) or quantile(x, 0.9)"
        raise MlrError("bad-argument", "a typed value must be a number or text", hint, node.span)
    value = Evaluator().value(names.with_every_digit(node), no_rows({}))
    if isinstance(value, Column) and value.kind == "number" and kind_in_fit(model.recipe, name) == "date":
        raise numbers_for_dates(name).at(node.span)
    return as_constants(value)


def _summary_of_fitted_rows(model: Planned, name: str, node: Node) -> Constants:
    """Evaluate `mean(x)` or the like on the fitted rows. A model that is only planned gives NaN."""
    if not isinstance(model, Model):
        return (np.nan,)
    if model.training is None:
        raise _not_saved(model, unparse(node), "summaries of its columns", name).at(node.span)
    rows = _as_typed(model.training.design.rows, name)
    node = names.resolve(node, rows.fields)
    try:
        return as_constants(learn([node], rows).value(node, rows.sample(names.inputs([node], rows.fields))))
    except MlrError as error:
        raise error.at(node.span) from None


def _typed_column(constants: Constants, kind: Kind | None) -> Column:
    if kind == "date":
        return Column(
            "date", np.array([read_date(day) if isinstance(day, str) else day for day in constants])
        )
    if kind is None and set(constants) <= set(LOGICAL_LEVELS):
        return Column("logical", np.array([value == "TRUE" for value in constants], float))
    if kind != "factor" and not any(isinstance(value, str) for value in constants):
        return Column("number", np.array(constants, float))
    return factor_of([label(value) if value == value else None for value in constants])

"""This module writes the whole query, from the raw columns to the prediction in the response's units."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import e, log
from typing import Any

import numpy as np

from mlrlang.data.column import Column
from mlrlang.data.options import Reading
from mlrlang.data.table import Block
from mlrlang.design.variable import Variable
from mlrlang.expressions.catalog import HOSTED
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.expressions.steps import plan
from mlrlang.model.model import Model
from mlrlang.model.prediction.adapting import no_rows
from mlrlang.model.prediction.spellings import usual_respellings
from mlrlang.model.prediction.units import Transform, response_transform
from mlrlang.model.sql import arithmetic
from mlrlang.model.sql.fragments import (
    Sql,
    Stages,
    cases,
    double,
    identifier,
    inexpressible,
    number,
    total,
    where,
)
from mlrlang.model.sql.linear import SqlDesign
from mlrlang.model.sql.reading import SOURCE, raw_column, respelled_column
from mlrlang.model.sql.translate import AS_COLUMN, Translator
from mlrlang.stats.estimability import LINKED
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Call, Text, walk

_MOST_STAGED = 1_600
"""PostgreSQL has room for 1,664 columns in a row, and SQLite for 2,000."""


def model_sql(model: Model, table: str, guess: bool = False) -> str:
    """Write a SELECT of all a table's columns and `fit`. A dot in the table's name follows its schema.

    To `guess` is to do as `predict unseen=average` does.
    """
    stages = Stages()
    translator = _after_steps(model, stages)
    variables = {
        variable: [replace(column, sql=stages.name(column.sql)) for column in translator.basis(variable.node)]
        for variable in (*model.spec.used, *model.spec.keys)
    }
    shares = []
    if guess and model.family.link != "identity":
        for factor in (variable for variable in model.spec.used if variable.levels):
            variables[factor], share = _at_every_level(factor, variables[factor][0], stages)
            shares.append(share)
    columns = SqlDesign(model.spec, variables, guess)
    offsets = [translator.column(node).as_number for node in model.formula.offsets]
    linear = stages.name(double(total([*_addends(model, columns), *offsets], "\n        ")))
    fit = _on_response_scale(model, linear, stages)
    if not guess and (checks := list(_estimability(model, columns))):
        fit = where("\n    AND ".join(checks), fit)
    fit = _with_separation(model, columns, linear, fit)
    if shares:
        fit = f"SUM({' * '.join([*shares, f'({fit})'])})"

    what = " ".join("".join(letter if letter.isprintable() else " " for letter in str(model.formula)).split())
    null = "an input is missing, a level is new, or the fitted rows cannot tell"
    if guess:
        null = "an input is missing. A new level gets the mean prediction over the levels"
    return (
        f"-- {model.method.title}: {what}\n"
        f"-- fit is NULL where {null}.\n"
        f"SELECT {SOURCE}.*, (\n{_staged(stages, fit)}\n) AS fit\n"
        f"FROM {'.'.join(map(identifier, table.split('.')))} AS {SOURCE}\n"
    )


def _after_steps(model: Model, stages: Stages) -> Translator:
    """Return a translator for the model's own expressions, on the columns that its steps leave."""
    spec, recipe = model.spec, model.recipe
    steps, sources = plan(recipe.steps, spec.inputs)
    nodes = [node for tree in (*spec.right_side, *(step.expression for step in steps)) for node in walk(tree)]
    for step in steps:
        if step.is_lag:
            raise inexpressible(f"{step.name}, which reads other rows", AS_COLUMN)
    for node in nodes:
        if isinstance(node, Call) and node.function in HOSTED.get():
            raise inexpressible(f"{unparse(node)}, which is a Python function", AS_COLUMN)

    levels = [variable.levels for variable in (*spec.used, *spec.keys)]
    learned = [spec.evaluator.learned, *(step.learned for step in steps)]
    letters = set(
        "".join(_texts([levels, learned, [node.value for node in nodes if isinstance(node, Text)]]))
    )
    columns = {name: raw_column(name, recipe.kinds[name], recipe.reading, stages) for name in sources}
    factors = [name for name in sources if recipe.kinds[name] == "factor"]
    for name, changes in usual_respellings(spec, factors, steps, Reading.of(recipe.reading).merges_spellings):
        columns[name] = respelled_column(columns[name], changes, stages)
    empty = dict(no_rows({name: own.kind for name, own in columns.items()}).columns)

    def translator(evaluator: Evaluator) -> Translator:
        return Translator(dict(columns), Block(dict(empty), np.arange(0)), evaluator, stages, letters)

    for step in steps:
        before = translator(Evaluator(step.learned))
        found = before.column(step.expression)
        columns[step.name] = replace(found, sql=stages.name(found.sql))
        empty[step.name] = before.evaluator.column(step.expression, before.sample)
    return translator(spec.evaluator)


def _at_every_level(factor: Variable, x: Sql, stages: Stages) -> tuple[list[Sql], str]:
    """Repeat a row that has a new level at each of a factor's levels. Return the level, and its weight."""
    levels, places = factor.levels or (), [str(at) for at in range(len(factor.counts))]
    own = stages.name(x.by_level(dict(zip(levels, places, strict=True)), "-1"))
    level = Sql(
        stages.each_of(len(levels), own), "factor", places, Column("factor", np.arange(len(levels)), levels)
    )
    shares = map(number, np.array(factor.counts) / sum(factor.counts))
    return [level], cases([(f"{own} < 0", level.by_level(dict(zip(levels, shares, strict=True))))], number(1))


def _texts(held: Any) -> Iterator[str]:
    """Yield all the text in some nested lists and mappings."""
    if isinstance(held, str):
        yield held
    elif isinstance(held, Mapping | list | tuple):
        for part in held.values() if isinstance(held, Mapping) else held:
            yield from _texts(part)


def _addends(model: Model, columns: SqlDesign) -> list[str]:
    """Write the parts of the linear predictor, but for any offsets."""
    fit, keys = model.fit, model.spec.keys
    if fit.groups:
        return [columns.by_key(keys[0], [total(columns.addends(own)) for own in fit.groups.coefficients])]
    addends = columns.addends(fit.coefficients)
    if fit.effects:
        estimates = [own.copy() for own in fit.effects.estimates]
        if model.family.link == "log":  # A new level gets the mean count, and not the mean of its logarithm.
            for key, own in zip(keys, estimates, strict=True):
                own[-1] += np.log(np.average(np.exp(own[:-1] - own[-1]), weights=key.counts))
        addends += _of_effects(columns, estimates)
    return addends


def _of_effects(columns: SqlDesign, by_level: Any) -> list[str]:
    """Write a lookup for each fixed effect, given an array of its values by level."""
    pairs = zip(columns.spec.keys, by_level, strict=True)
    return [columns.by_key(key, list(map(number, own))) for key, own in pairs]


def _estimability(model: Model, columns: SqlDesign) -> Iterator[str]:
    """Yield the conditions under which a row has one prediction, as in `Fit.estimable_rows`."""
    fit, null_space = model.fit, model.fit.null_space
    if fit.groups:
        if fit.groups.null is not None:
            conditions = [
                " AND ".join(f"ABS({columns.check(vector)}) < 1" for vector in vectors.T if vector.any())
                or "TRUE"
                for vectors in fit.groups.null
            ]
            yield columns.by_key(model.spec.keys[0], conditions)
        return
    effects = fit.effects
    if effects and any(np.abs(own).max() > 0 for own in effects.free):
        yield f"ABS({total(_of_effects(columns, effects.free))}) < {number(LINKED)}"
    for vector in null_space.vectors:
        addends = [columns.check(vector), number(-null_space.shift @ vector)]
        if effects:
            addends += _of_effects(columns, [-vector @ own for own in effects.columns])
        yield f"ABS({total(addends)}) < 1"
    if null_space.empty.any():
        yield f"{columns.check(null_space.empty.astype(float), sizes=True)} = 0"


def _with_separation(model: Model, columns: SqlDesign, linear: str, fit: str) -> str:
    """Wrap a prediction so that a row along a separating direction is predicted with certainty."""
    if not len(model.fit.directions):
        return fit
    lowest, highest = model.family.mean(np.array([-np.inf, np.inf]))
    effects, least_move, branches = model.fit.effects, model.fit.least_move, []
    for direction in model.fit.directions:
        addends = columns.addends(direction)
        if effects:
            addends += _of_effects(columns, [-direction @ own for own in effects.columns])
        moves = total(addends)
        branches.append((f"{moves} < {number(-least_move)}", number(lowest)))
        if not effects:  # See `PoissonEffectsFit.sides`.
            raised = number(highest if highest < np.inf else np.nan)
            branches.append((f"{moves} > {number(least_move)}", raised))
    return where(f"{linear} IS NOT NULL", cases(branches, fit))


def _on_response_scale(model: Model, linear: str, stages: Stages) -> str:
    """Undo the link, or any transform of the response."""
    if model.family.link == "logit":
        small = stages.name(arithmetic.exponential(f"(-ABS({linear}))", stages))
        return cases([(f"{linear} < 0", f"{small} / (1 + {small})")], f"1 / (1 + {small})")
    if model.family.link == "log":
        return arithmetic.exponential(linear, stages)
    transform = response_transform(model)
    return _undone(transform, linear, stages) if transform else linear


def _undone(transform: Transform, linear: str, stages: Stages) -> str:
    """Write in SQL what `Transform.undo` does."""
    if transform.base is not None:
        inner = arithmetic.exponential(
            linear if transform.base == e else f"({linear} * {number(log(transform.base))})", stages
        )
    else:
        powered = stages.name(f"(({linear} - {number(transform.shift)}) / {number(transform.scale)})")
        root = arithmetic.power(f"ABS({powered})", 1 / transform.power, stages)
        beyond = f"-{root}" if transform.signed else number(0 if transform.power > 0 else np.nan)
        inner = cases([(f"{powered} < 0", beyond)], root)
    return f"{inner} - {number(transform.added)}" if transform.added else inner


def _staged(stages: Stages, result: str) -> str:
    """Write the subquery that works out one row's values, a layer at a time.

    Unless the layers are materialised, SQLite and PostgreSQL copy each value's expression into all its uses.
    """
    layers = stages.layers(result)
    if (count := sum(map(len, layers))) > _MOST_STAGED:
        raise inexpressible(
            f"the {count:,} values that this model works out for each row", "use fewer inputs"
        )
    steps = list(stages.tables.values())
    for at, layer in enumerate(layers, 1):
        items = ",\n".join(f"      {sql} AS {name}" for name, sql in layer)
        joins = "".join(f"\n    {stages.joins[name]}" for name, _ in layer if name in stages.joins)
        select = (
            f"SELECT step{at - 1}.*,\n{items}\n    FROM step{at - 1}{joins}" if at > 1 else f"SELECT\n{items}"
        )
        steps.append(f"step{at} AS MATERIALIZED (\n    {select}\n  )")
    return f"  WITH {', '.join(steps)}\n  SELECT {double(result)}\n  FROM step{len(layers)}"

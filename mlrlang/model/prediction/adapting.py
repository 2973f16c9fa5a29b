"""This module gives the columns of new rows the names, kinds and spellings that they had in a fit."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence

import numpy as np

from mlrlang.data.column import Column, Kind
from mlrlang.data.options import Reading
from mlrlang.data.table import Block
from mlrlang.design.spec import Spec
from mlrlang.errors import MlrError
from mlrlang.expressions import Rows, names
from mlrlang.expressions.steps import Step, derive, plan
from mlrlang.expressions.values import read_number
from mlrlang.model.model import Recipe
from mlrlang.model.prediction.spellings import respelling_steps
from mlrlang.syntax.nodes import Call, Chain, Name, Node, Number, Text
from mlrlang.wording import quote_name

TRUE_WORDS, FALSE_WORDS = ("true", "t", "yes", "1"), ("false", "f", "no", "0")


def as_fitted(
    rows: Rows,
    kinds: Mapping[str, Kind | None],
    spec: Spec,
    reading: Reading,
    later: Sequence[Step] = (),
) -> Rows:
    """Give some columns their `kinds`, and spell their levels as a spec and its `later` steps do."""
    rows = with_kinds(rows, kinds, needed=plan(later, spec.inputs)[1])
    factors = [name for name, kind in kinds.items() if kind == "factor"]
    return rows.after(respelling_steps(spec, rows, factors, later, reading.merges_spellings))


def with_kinds(rows: Rows, kinds: Mapping[str, Kind | None], needed: Container[str]) -> Rows:
    """Give some columns these very names and kinds. A kind of None leaves the column's own.

    A value that does not suit its kind is an error in a column that is `needed`, and otherwise missing.
    """
    steps = [_converting(rows, name, kind, name in needed) for name, kind in kinds.items()]
    return rows.after(step for step in steps if step)


def kind_in_fit(recipe: Recipe, name: str) -> Kind | None:
    """Return the kind that a column was loaded as. Of a derived one, say only whether it held dates."""
    steps, sources = plan(recipe.steps, [name])
    if name in recipe.kinds or any(step.is_lag for step in steps) or not recipe.kinds.keys() >= {*sources}:
        return recipe.kinds.get(name)
    made = derive(no_rows({source: recipe.kinds[source] for source in sources}), steps, [name])
    return "date" if made.columns[name].kind == "date" else None


def no_rows(kinds: Mapping[str, Kind]) -> Block:
    """Make a block of no rows, on which an expression shows the kind of its value."""
    columns = {
        name: Column(kind, np.empty(0, np.intp if kind in ("factor", "mixed") else float))
        for name, kind in kinds.items()
    }
    return Block(columns, np.empty(0, np.intp))


def numbers_for_dates(name: str) -> MlrError:
    """Make the error for numbers in place of dates, which would pass for days since 1970."""
    message = f"{quote_name(name)} held dates when the model was fitted, but here it has numbers"
    hint = 'write dates as "2024-12-31"; as.Date() reads a number as days since 1970'
    return MlrError("wrong-type", message, hint)


def _converting(rows: Rows, name: str, kind: Kind | None, strict: bool) -> Step | None:
    """Return the step that gives a column a name and a kind, or None if it has them already."""
    actual = names.column_named(name, rows.fields)
    fault = rows.fields[actual].fault
    if actual == name and not fault and kind in (None, rows.fields[actual].kind):
        return None
    column = rows.sample([actual]).columns[actual]
    if fault and (column.kind != "mixed" or (strict and kind not in ("factor", "mixed"))):
        is_stray_text = column.kind == "mixed" and kind == "number"
        raise MlrError(fault.code, fault.message, _stray_text_hint(actual) if is_stray_text else fault.hint)
    if strict:
        _refuse_other_kind(rows, name, actual, kind, column)
    node: Node = Name(actual)
    if kind == "factor" and column.kind != "factor":
        node = Call("as.factor", (node,))
    elif kind == "date" and column.kind != "date":
        node = Call("as.Date", (node,))
    elif kind == "logical" and column.kind != "logical":
        node = _as_logical(node, column.coded)
    elif kind == "number" and column.coded:
        node = Call("as.numeric", (node,))
    return None if node == Name(name) else Step(name, node, (actual,), {node: ()})


def _refuse_other_kind(rows: Rows, name: str, actual: str, kind: Kind | None, sample: Column) -> None:
    """Raise an error if the column `actual` has a value that the fit's column `name` could not have had."""
    held_numbers = f"{quote_name(name)} held numbers when the model was fitted"
    if kind == "number" and sample.kind == "date":
        hint = "give the same kind of number, such as the year"
        raise MlrError("wrong-type", f"{held_numbers}, but here it has dates", hint)
    if kind == "date" and sample.kind in ("number", "logical"):
        are_empty = rows.map(lambda block: block.columns[actual].missing().all(), [actual])
        if not all(are_empty):
            raise numbers_for_dates(name)
    for word in sample.levels:
        if kind == "number" and np.isnan(read_number(word)):
            message = f'{held_numbers}, but here it has "{word}"'
            raise MlrError("wrong-type", message, _stray_text_hint(actual))
        if kind == "logical" and word.lower() not in TRUE_WORDS + FALSE_WORDS:
            message = f'{quote_name(name)} held TRUE and FALSE in the fit, but here it has "{word}"'
            raise MlrError("wrong-type", message, "correct the value, or leave it empty")


def _stray_text_hint(name: str) -> str:
    quoted = quote_name(name)
    return (
        "correct the value, or leave it empty. To take such cells for missing, load the rows, then: "
        f"let {quoted} = as.numeric({quoted}) as new; predict new"
    )


def _as_logical(column: Node, coded: bool) -> Node:
    """Write the expression that reads 1 and 0, or words such as yes and no. Anything else is missing."""
    source = Call("lower", (column,)) if coded else column

    def among(number: float, *words: str) -> Node:
        spellings = tuple(map(Text, words)) if coded else (Number(number),)
        return Chain((source, Call("c", spellings)), ("%in%",))

    true, false = among(1, *TRUE_WORDS), among(0, *FALSE_WORDS)
    return Call("ifelse", (Chain((true, false), ("|",)), true, Name("NA")))

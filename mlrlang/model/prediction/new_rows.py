"""Bringing new rows to the state of a model's training table: its names, kinds and derived columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from mlrlang.data.column import Field, Kind
from mlrlang.data.options import Reading
from mlrlang.data.table import MemoryTable
from mlrlang.design.spec import Spec
from mlrlang.errors import MlrError, closest
from mlrlang.expressions import Rows, names
from mlrlang.expressions.catalog import look_up
from mlrlang.expressions.functions.lookup import is_joined
from mlrlang.expressions.lags import on_new_rows
from mlrlang.expressions.learn import learning_calls
from mlrlang.expressions.order import TIME, is_hidden
from mlrlang.expressions.steps import Step, columns_read, plan
from mlrlang.expressions.values import read_number
from mlrlang.model.model import Options, Recipe
from mlrlang.model.prediction.spellings import respelling_steps
from mlrlang.syntax.nodes import Call, Chain, Name, Node, Number, Text, walk
from mlrlang.wording import listed, quote_name

_TRUE, _FALSE = ("true", "t", "yes", "1"), ("false", "f", "no", "0")


class Planned(Protocol):
    """As much of a model as is known before it is solved."""

    @property
    def spec(self) -> Spec:
        """The recipe for its design."""

    @property
    def options(self) -> Options:
        """How it is to be fitted."""

    @property
    def recipe(self) -> Recipe:
        """How its columns come from a file."""


class TypedTable(MemoryTable):
    """Values that were typed for this very model, so that a derived one is meant as it stands."""


@dataclass(frozen=True, eq=False)
class RowsToPredict:
    """Rows that have the columns which a model reads, under the names that it knows."""

    rows: Rows
    has_response: bool
    has_weights: bool
    has_time: bool
    """Whether they have the hidden columns of an index with a time."""
    ids: Mapping[str, str]
    """The columns to copy through, and the names under which `rows` has them."""


def conformed(
    model: Planned, given: Rows, ids: Sequence[str] = (), numbered: bool = False, is_own: bool = False
) -> RowsToPredict:
    """Bring rows to the model's state. They may have been through some of its steps, and each is taken once.

    Unless they are `numbered` as the model's rows are, `row()` cannot be taken of them. Lags go on from the
    last of the model's rows, unless the given ones are of its very table: `is_own`.
    """
    spec, weights = model.spec, model.options.weights
    own, pending = _shared_steps(given.steps, model.recipe.steps, is_own)
    numbered |= is_own
    available = {
        **given.table.fields,
        **dict.fromkeys((step.name for step in own), Field("number")),
        **given.fields,
    }
    pending = _still_to_take(model, pending, available, isinstance(given.table, TypedTable), numbered)

    def lacking(wanted: Iterable[str]) -> list[str]:
        return [name for name in plan(pending, wanted)[1] if not names.matching(name, available)]

    if not numbered:
        twins = [step for step in own if step in model.recipe.steps]
        _refuse_row_numbers(spec, plan([*twins, *pending], spec.inputs)[0])
    optional = optional_inputs(model, pending) if lacking(spec.inputs) else set()
    gaps = [name for name in lacking(spec.inputs) if name in optional]
    if absent := [name for name in lacking(spec.inputs) if name not in gaps]:
        raise _missing_inputs(model, absent, available, isinstance(given.table, TypedTable))
    has_response = not lacking(spec.response_inputs)
    has_weights = weights is not None and not lacking(spec.reads[weights])
    wanted = list(spec.inputs)
    if has_response:
        wanted += spec.response_inputs
    if weights and has_weights:
        wanted += spec.reads[weights]
    hidden = [step.name for step in model.recipe.steps if is_hidden(step.name)]
    has_time = TIME in hidden and not lacking(hidden)
    empty = [_empty_column(name, model.recipe.kinds.get(name)) for name in gaps]
    steps, sources = plan([*empty, *pending], [*wanted, *hidden] if has_time else wanted)

    copied = [names.column_named(name, given.fields) for name in ids]
    aliases = {name: f"\0{name}" for name in copied}
    copies = (Step(aliases[name], Name(name), (name,), {}) for name in copied)
    rows = Rows(given.table, available, (*own, *copies), given.mask)
    derived = {step.name for step in own}
    needed = set(plan(pending, spec.inputs)[1])
    adapters = [
        adapter(rows, name, None if name in derived else model.recipe.kinds.get(name), name in needed)
        for name in sources
    ]
    rows = replace(rows, steps=(*rows.steps, *filter(None, adapters)))
    factors = [name for name in sources if model.recipe.kinds.get(name) == "factor"]
    merge = Reading.of(model.recipe.reading).merges_spellings
    rows = replace(rows, steps=(*rows.steps, *respelling_steps(spec, rows, factors, steps, merge)))
    for step in steps:
        taken = on_new_rows(step, rows, follow=not is_own) if step.is_lag else step
        rows = replace(rows, steps=(*rows.steps, taken))
    return RowsToPredict(rows, has_response, has_weights, has_time, aliases)


def _shared_steps(
    given: Sequence[Step], recipe: Sequence[Step], is_own: bool
) -> tuple[list[Step], list[Step]]:
    """The steps that new rows have taken, as the model learned them if it has them too; and its others."""
    own, pending = [], list(recipe)
    for step in given:
        twin = next((s for s in pending if (s.name, s.expression) == (step.name, step.expression)), None)
        own.append(step if twin is None or step.is_lag or is_joined(step.expression) else twin)
        if twin and (is_own or not step.is_lag):
            pending.remove(twin)
    return own, pending


def _still_to_take(
    model: Planned, steps: Sequence[Step], available: Collection[str], typed: bool, numbered: bool
) -> list[Step]:
    """The steps whose columns are not given ready-made."""
    if typed:
        made = Counter(step.name for step in steps)
        given = {name for name in available if made[name] == 1 and name not in model.recipe.kinds}
        steps = [step for step in steps if step.name not in given]
    return [step for at, step in enumerate(steps) if not _ready_made(model, steps, at, available, numbered)]


def _ready_made(
    model: Planned, steps: Sequence[Step], at: int, available: Collection[str], numbered: bool
) -> bool:
    """Whether a step's column is given where it cannot be made, and so is taken as it stands."""
    name = steps[at].name
    if not names.matching(name, available):
        return False
    making, sources = plan(steps[: at + 1], [name])
    if not numbered and name not in sources and any(reads_row_numbers(step.expression) for step in making):
        return True
    if name in model.recipe.kinds:
        return False
    if is_joined(steps[at].expression):
        return True  # The rows may be of units that the joined table never had.
    makeable = all(names.matching(source, available) for source in sources)
    return not makeable and all(step.name != name for step in steps[:at])


def lacking_inputs(model: Planned, typed: Collection[str], through_lags: bool = False) -> list[str]:
    """The columns that a prediction needs beside some typed ones.

    A lag or a row count is a column of its own, unless it is to be worked out `through_lags`.
    """
    steps = list(model.recipe.steps)
    if not through_lags:
        steps = [step for step in steps if not (step.is_lag or reads_row_numbers(step.expression))]
    steps = _still_to_take(model, steps, typed, typed=True, numbered=False)
    unneeded = {*typed, *(() if through_lags else optional_inputs(model, steps))}
    return [name for name in plan(steps, model.spec.inputs)[1] if name not in unneeded]


def optional_inputs(model: Planned, steps: Sequence[Step]) -> set[str]:
    """The columns that new rows can do without: those only summarised, and those that only lags read.

    The model has kept the summaries, and the lagged values for as long as they last.
    """
    spec = model.spec
    each_row = [
        replace(
            step,
            inputs=tuple(
                filter(is_hidden, step.inputs)
                if step.is_lag
                else _read_in_each_row(step.expression, step.inputs)
            ),
        )
        for step in steps
    ]
    nodes = [*(variable.node for variable in (*spec.used, *spec.keys)), *spec.formula.offsets]
    wanted = [name for node in nodes for name in _read_in_each_row(node, spec.reads[node])]
    return set(plan(steps, spec.inputs)[1]) - set(plan(each_row, wanted)[1])


def _read_in_each_row(expression: Node, inputs: Sequence[str]) -> list[str]:
    """An expression's inputs, less those that it only summarises, as `y` in `mean(y, by=g)`."""
    summarised = [
        argument
        for call in learning_calls([expression])
        if look_up(call).summarises
        for parameter, argument in look_up(call).bind(call)
        if parameter.name == "x"
    ]
    others = Counter(columns_read([expression])) - Counter(columns_read(summarised))
    return [name for name in inputs if name in others or not summarised]


def _empty_column(name: str, kind: Kind | None) -> Step:
    gap = Call({"factor": "as.factor", "date": "as.Date"}.get(kind or "", "as.numeric"), (Name("NA"),))
    return Step(name, gap, (), {gap: ()} if kind == "factor" else {})


def reads_row_numbers(expression: Node) -> bool:
    """Whether an expression calls `row()`."""
    return any(isinstance(node, Call) and node.function == "row" for node in walk(expression))


def _refuse_row_numbers(spec: Spec, steps: Sequence[Step]) -> None:
    """New rows are numbered from 1 again, which would send a trend back to its start."""
    onward = "for the rows that follow, predict next=12"
    for step in steps:
        if reads_row_numbers(step.expression):
            name = quote_name(step.name)
            message = f"{name} was made from row(), which would start again at 1 in new rows"
            raise MlrError("missing-input", message, f"give the new rows a column {name}; or {onward}")
    for node in [*(variable.node for variable in spec.used), *spec.formula.offsets]:
        if reads_row_numbers(node):
            hint = f"{onward}; or let t = row(), fit on t, and give the new rows a column t"
            raise MlrError(
                "missing-input", "the model reads row(), which would start again at 1 in new rows", hint
            )


def _missing_inputs(
    model: Planned, absent: Sequence[str], available: Collection[str], typed: bool
) -> MlrError:
    needed = plan(model.recipe.steps, model.spec.inputs)[1]
    hint = f"the model needs {listed(map(quote_name, needed), 12)}"
    if guess := closest(absent[0], available):
        hint = f"is it {quote_name(guess)}?"
    elif any(step.is_lag for step in model.recipe.steps):
        hint += "; for the steps that follow its rows, predict next=1"
    elif typed:
        hint += "; to hold those not given at typical values, add others=typical"
    return MlrError("missing-input", f"no value for {listed(map(quote_name, absent))}", hint)


def adapter(rows: Rows, name: str, kind: Kind | None, strict: bool) -> Step | None:
    """A step that gives a column the name and kind that it had in training, if it has others."""
    actual = names.column_named(name, rows.fields)
    fault = rows.fields[actual].fault
    if actual == name and not fault and kind in (None, rows.fields[actual].kind):
        return None
    column = rows.sample([actual]).columns[actual]
    if fault and (column.kind != "mixed" or (strict and kind not in ("factor", "mixed"))):
        is_stray_text = column.kind == "mixed" and kind == "number"
        raise MlrError(fault.code, fault.message, _stray_text_hint(actual) if is_stray_text else fault.hint)
    if strict and kind == "number" and column.kind == "date":
        message = f"{quote_name(name)} held numbers when the model was fitted, but here it has dates"
        raise MlrError("wrong-type", message, "give the same kind of number, such as the year")
    node: Node = Name(actual)
    if kind == "factor" and column.kind != "factor":
        node = Call("as.factor", (node,))
    elif kind == "date" and column.coded:
        node = Call("as.Date", (node,))
    elif kind == "logical" and column.kind != "logical":
        if strict and (word := next((w for w in column.levels if w.lower() not in _TRUE + _FALSE), None)):
            message = f'{quote_name(name)} held TRUE and FALSE in the fit, but here it has "{word}"'
            raise MlrError("wrong-type", message, "correct the value, or leave it empty")
        return _as_logical(name, Name(actual), column.coded)
    elif kind == "number" and column.coded:
        if strict and (
            word := next((level for level in column.levels if np.isnan(read_number(level))), None)
        ):
            message = f'{quote_name(name)} held numbers when the model was fitted, but here it has "{word}"'
            raise MlrError("wrong-type", message, _stray_text_hint(actual))
        node = Call("as.numeric", (node,))
    return None if node == Name(name) else Step(name, node, (actual,), {node: ()})


def _stray_text_hint(name: str) -> str:
    quoted = quote_name(name)
    return (
        "correct the value, or leave it empty. To take such cells for missing, load the rows, then: "
        f"let {quoted} = as.numeric({quoted}) as new; predict new"
    )


def _as_logical(name: str, column: Name, coded: bool) -> Step:
    """From 1 and 0, or words such as yes and no. Anything else is missing."""
    source = Call("lower", (column,)) if coded else column

    def among(number: float, *words: str) -> Node:
        spellings = tuple(map(Text, words)) if coded else (Number(number),)
        return Chain((source, Call("c", spellings)), ("%in%",))

    true, false = among(1, *_TRUE), among(0, *_FALSE)
    return Step(name, Call("ifelse", (Chain((true, false), ("|",)), true, Name("NA"))), (column.name,), {})

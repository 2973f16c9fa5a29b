"""This module brings new rows to the state of a model's table, by taking the steps that they lack."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from mlrlang.data.column import Column, Field, Kind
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
from mlrlang.model.model import Options, Recipe
from mlrlang.model.prediction.adapting import as_fitted, kind_in_fit
from mlrlang.syntax.nodes import Call, Name, Node, walk
from mlrlang.wording import listed, quote_name


class Planned(Protocol):
    """A `Planned` model is as much of one as is known before it is solved."""

    @property
    def spec(self) -> Spec:
        """Return the recipe for its design."""

    @property
    def options(self) -> Options:
        """Return the options that it is to be fitted with."""

    @property
    def recipe(self) -> Recipe:
        """Return the way from a file to its columns."""


class TypedTable(MemoryTable):
    """A `TypedTable` holds values that were typed for one model, so a derived one is meant as it stands."""


def typed_table(columns: Mapping[str, Column], count: int) -> Rows:
    """Return the rows of a `TypedTable` that has these columns, each of `count` values."""
    fields = {name: Field(column.kind) for name, column in columns.items()}
    return Rows(TypedTable(columns, fields, count), fields)


@dataclass(frozen=True, eq=False)
class RowsToPredict:
    """`RowsToPredict` have the columns that a model reads, under the names that it knows."""

    rows: Rows
    columns: Sequence[str]
    """These are the model's inputs, with those of the response and the weights if the rows have them."""
    has_response: bool
    has_weights: bool
    has_time: bool
    """The rows have the hidden columns of an index with a time."""
    ids: Mapping[str, str]
    """It maps the columns to copy through to the names under which `rows` has them."""


def conformed(
    model: Planned, given: Rows, ids: Sequence[str] = (), numbered: bool = False, is_own: bool = False
) -> RowsToPredict:
    """Bring rows to the model's state. They may have been through some of its steps, and each is taken once.

    Unless they are `numbered` as the model's rows are, `row()` cannot be taken of them. Lags go on from the
    last of the model's rows, unless the given ones are of its very table: `is_own`.
    """
    spec, weights = model.spec, model.options.weights
    own, pending = _shared_steps(given.steps, model.recipe.steps, is_own)
    numbered, is_typed = numbered or is_own, isinstance(given.table, TypedTable)
    available = {
        **given.table.fields,
        **dict.fromkeys((step.name for step in own), Field("number")),
        **given.fields,
    }
    pending = _still_to_take(model, pending, available, is_typed, numbered)

    def lacking(wanted: Iterable[str]) -> list[str]:
        return [name for name in plan(pending, wanted)[1] if not names.matching(name, available)]

    if not numbered:
        twins = [step for step in own if step in model.recipe.steps]
        _refuse_row_numbers(spec, plan([*twins, *pending], spec.inputs)[0])
    optional = optional_inputs(model, pending) if lacking(spec.inputs) else set()
    gaps = [name for name in lacking(spec.inputs) if name in optional]
    if absent := [name for name in lacking(spec.inputs) if name not in gaps]:
        raise _missing_inputs(model, absent, available, is_typed)
    has_response = not lacking(spec.response_inputs)
    has_weights = weights is not None and not lacking(spec.reads[weights])
    wanted = list(spec.scored_inputs if has_response else spec.inputs)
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
    kinds = {name: None if name in derived else kind_in_fit(model.recipe, name) for name in sources}
    rows = as_fitted(rows, kinds, spec, Reading.of(model.recipe.reading), steps)
    for step in steps:
        rows = rows.after([on_new_rows(step, rows, follow=not is_own) if step.is_lag else step])
    return RowsToPredict(rows, wanted, has_response, has_weights, has_time, aliases)


def _shared_steps(
    given: Sequence[Step], recipe: Sequence[Step], is_own: bool
) -> tuple[list[Step], list[Step]]:
    """Return the steps that new rows have taken, and those of the model's that they have not.

    A step that both have keeps what the model learned, unless it is a lag or a join.
    """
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
    """Return the steps whose columns the rows do not bring ready-made."""
    if typed:
        made = Counter(step.name for step in steps)
        given = {name for name in available if made[name] == 1 and name not in model.recipe.kinds}
        steps = [step for step in steps if step.name not in given]
    return [step for at, step in enumerate(steps) if not _ready_made(model, steps, at, available, numbered)]


def _ready_made(
    model: Planned, steps: Sequence[Step], at: int, available: Collection[str], numbered: bool
) -> bool:
    """Say whether the rows bring a step's column and it cannot be made, so that it is taken as it stands."""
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
    """Return the columns that a prediction needs beside some typed ones.

    A lag or a row count is a column of its own, unless it is to be worked out `through_lags`.
    """
    steps = list(model.recipe.steps)
    if not through_lags:
        steps = [step for step in steps if not (step.is_lag or reads_row_numbers(step.expression))]
    steps = _still_to_take(model, steps, typed, typed=True, numbered=False)
    unneeded = {*typed, *(() if through_lags else optional_inputs(model, steps))}
    return [name for name in plan(steps, model.spec.inputs)[1] if name not in unneeded]


def optional_inputs(model: Planned, steps: Sequence[Step]) -> set[str]:
    """Return the columns that new rows can do without, since only summaries or lags read them.

    The model has kept the summaries, and the lagged values for as long as they last.
    """
    spec = model.spec

    def row_by_row(step: Step) -> Step:
        if step.is_lag:
            return replace(step, inputs=tuple(filter(is_hidden, step.inputs)))
        return replace(step, inputs=tuple(_read_in_each_row(step.expression, step.inputs)))

    each_row = [row_by_row(step) for step in steps]
    wanted = [name for node in spec.right_side for name in _read_in_each_row(node, spec.reads[node])]
    return set(plan(steps, spec.inputs)[1]) - set(plan(each_row, wanted)[1])


def _read_in_each_row(expression: Node, inputs: Sequence[str]) -> list[str]:
    """Return an expression's inputs, less those that it only summarises, as `y` in `mean(y, by=g)`."""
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
    """Return a step that makes a column of some kind with every value missing."""
    gap = Call({"factor": "as.factor", "date": "as.Date"}.get(kind or "", "as.numeric"), (Name("NA"),))
    return Step(name, gap, (), {gap: ()} if kind == "factor" else {})


def reads_row_numbers(expression: Node) -> bool:
    """Say whether an expression calls `row()`."""
    return any(isinstance(node, Call) and node.function == "row" for node in walk(expression))


def _refuse_row_numbers(spec: Spec, steps: Sequence[Step]) -> None:
    """Refuse a model that reads `row()`, which in new rows would send a trend back to its start."""
    onward = "for the rows that follow, predict next=12"
    for step in steps:
        if reads_row_numbers(step.expression):
            name = quote_name(step.name)
            message = f"{name} was made from row(), which would start again at 1 in new rows"
            raise MlrError("missing-input", message, f"give the new rows a column {name}; or {onward}")
    if any(map(reads_row_numbers, spec.right_side)):
        message = "the model reads row(), which would start again at 1 in new rows"
        hint = f"{onward}; or let t = row(), fit on t, and give the new rows a column t"
        raise MlrError("missing-input", message, hint)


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

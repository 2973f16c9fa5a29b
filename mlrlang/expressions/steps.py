"""This module holds the steps by which columns are derived from those that were loaded."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from mlrlang.data.column import Column
from mlrlang.data.table import Block
from mlrlang.expressions.catalog import is_lag, look_up
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.expressions.learn import learning_calls
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Call, Name, Node, walk


@dataclass(frozen=True, eq=False)
class Step:
    """A `Step` is `name = expression`, on the columns `inputs` as earlier steps left them."""

    name: str
    expression: Node
    inputs: tuple[str, ...]
    learned: Mapping[Node, Any]
    fills: Literal["named", "dot"] | None = None
    """If `fill` made the step, this says whether its column was named or came in by the dot."""
    column: Column | None = None
    """No block can work out a lag alone, so its step holds its values for all the rows as loaded."""

    @property
    def is_lag(self) -> bool:
        """Say whether it makes the hidden column of a call that reads other rows, such as `lag(x)`."""
        return (
            is_lag(self.expression) and self.name == unparse(self.expression) and self.name not in self.inputs
        )

    @property
    def fills_gaps(self) -> bool:
        """Say whether it only replaces its column's missing values. A model file does not keep `fills`."""
        match self.expression:
            case Call("ifelse", (Call("is.na", (Name(tested),)), _, Name(kept))):
                return self.name == tested == kept
        return False


def watching(steps: Sequence[Step], watched: Container[Step]) -> tuple[tuple[Step, ...], dict[str, str]]:
    """Put before each watched step one that copies its column. Also map the copies' names to the columns'."""
    extended, copies = list[Step](), dict[str, str]()
    for step in steps:
        if step in watched:
            copy = f"\0before step {len(extended)}"
            copies[copy] = step.name
            extended.append(Step(copy, Name(step.name), (step.name,), {}))
        extended.append(step)
    return tuple(extended), copies


def plan(steps: Sequence[Step], wanted: Iterable[str]) -> tuple[tuple[Step, ...], tuple[str, ...]]:
    """Return the steps that the wanted columns need, and the loaded columns that those start from."""
    needed, used = dict.fromkeys(wanted), []
    for step in reversed(steps):
        if not needed:
            break
        if step.name in needed:
            del needed[step.name]
            needed.update(dict.fromkeys(step.inputs))
            used.append(step)
    return tuple(reversed(used)), tuple(needed)


def columns_read(expressions: Iterable[Node]) -> list[str]:
    """List the names in some expressions, with those of the hidden columns that their lags stand for."""
    found = []
    for node in expressions:
        if isinstance(node, Name):
            found.append(node.name)
        else:
            found += [unparse(node)] if is_lag(node) else columns_read(node.children)
    return found


def learned_sources(steps: Sequence[Step], expression: Node) -> set[str]:
    """Return the loaded columns from which an expression that follows some steps learns a figure."""
    lagged = [argument for node in walk(expression) if is_lag(node) for argument in node.children]
    calls = (call for call in learning_calls([expression, *lagged]) if not look_up(call).names_levels)
    return set(plan(steps, (node.name for call in calls for node in walk(call) if isinstance(node, Name)))[1])


def derive(block: Block, steps: Iterable[Step], wanted: Iterable[str]) -> Block:
    """Take some steps on a block of loaded columns, and give the wanted columns."""
    columns = dict(block.columns)
    for step in steps:
        if step.column is not None:
            columns[step.name] = step.column.take(block.rows)
            continue
        if step.fills and columns[step.name].kind == "number" and not columns[step.name].missing().any():
            continue  # After `fill .` most columns have a step and no gap, and a fit passes over them often.
        given = Block({name: columns[name] for name in step.inputs}, block.rows)
        columns[step.name] = Evaluator(step.learned).column(step.expression, given)
    return Block({name: columns[name] for name in wanted}, block.rows)

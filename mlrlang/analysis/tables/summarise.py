"""This module makes a new table with one row for each group of the old one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mlrlang.analysis.tables.groups import groups_by, ungrouped_note
from mlrlang.analysis.tables.holding import automatic_index
from mlrlang.analysis.tables.views import Change, overview
from mlrlang.data.column import Column, Field
from mlrlang.data.table import Block, MemoryTable, Table
from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset, Rows, keys, names
from mlrlang.expressions.catalog import look_up, operands
from mlrlang.expressions.evaluate import CONSTANTS
from mlrlang.expressions.functions import summaries
from mlrlang.expressions.learn import learn
from mlrlang.parallel import Answer
from mlrlang.result import Note
from mlrlang.stats.descriptive.grouped import GROUPED_BLOCK_ROWS, GroupStatistics
from mlrlang.syntax import label_of, unparse
from mlrlang.syntax.nodes import Call, Name, Node, map_children, walk
from mlrlang.wording import counted, quote_name


class Summarised(MemoryTable):
    """A `Summarised` is a table that `summarise` made.

    It keeps its source's fields, by which `join` can recognise the source without keeping its rows alive.
    """

    def __init__(self, columns: Mapping[str, Column], n_rows: int, source: Table) -> None:
        fields = {name: Field(column.kind, int(column.missing().sum())) for name, column in columns.items()}
        super().__init__(columns, fields, n_rows)
        self.source_fields = source.fields


def summarise(dataset: Dataset, pairs: Sequence[tuple[Name, Node]], by: Node | None) -> Change:
    """Make a table with a row for each group, and a column for each named expression.

    An expression may use summaries of the group's rows, its keys, and the columns before it.
    """
    rows = dataset.rows
    if by is None:
        codes, n_groups, columns = np.zeros(rows.table.n_rows, np.int32), 1, {}
    else:
        by, groups = groups_by(dataset, by)
        codes, n_groups = groups.codes, len(groups.levels)
        columns = _key_columns(rows, by, groups)

    keyed, figures = set(columns), dict[str, Column]()

    def worked_out(call: Call) -> Node:
        """Put a summary's value for each group in `figures`, and return the name that it has there."""
        if "by" in dict(call.keywords):
            hint = "put by= after the last summary, outside its brackets: summarise m = mean(x) by=g"
            raise MlrError("bad-argument", f"{unparse(call)} has groups of its own", hint, call.span)
        within = _within_groups(names.resolve(call, dataset.fields), by)
        figures[unparse(call)] = _summary(within, rows, codes, n_groups)
        return Name(unparse(call), span=call.span)

    for name, expression in pairs:
        if name.name in columns:
            message = f"the new table would have two columns named {quote_name(name.name)}"
            raise MlrError("duplicate-column", message, "give this one another name", name.span)
        figures.clear()
        outline = with_summaries(expression, worked_out)
        columns[name.name] = _combined(outline, {**columns, **figures}, dataset, n_groups)

    labels = {name: label for name, label in dataset.labels.items() if name in keyed}
    summary = Dataset.loaded(Summarised(columns, n_groups, dataset.table)).labelled(labels)
    lost = rows.n_rows - int(np.count_nonzero(codes >= 0)) if by else 0
    notes = [ungrouped_note(by, lost)] if by and lost else []
    if dataset.roles is not None:
        message = "The summaries include the held-out rows, and the new table has no split."
        notes.append(Note("split-undone", message, "to hold out some of its rows: split"))
    said = f"Summarised {counted(rows.n_rows - lost, 'row')} into {summary.size}."
    return summary, overview(summary, [said, *automatic_index(summary)], notes)


def _key_columns(rows: Rows, key: Node, groups: keys.Grouping) -> dict[str, Column]:
    """Return each part of the key as a column of its own type, with a row for each group."""
    examples = np.empty(len(groups.levels) + 1, np.intp)
    examples[groups.codes] = np.arange(len(groups.codes))
    chosen = np.zeros(len(groups.codes), bool)
    chosen[examples[:-1]] = True
    parts = keys.parts(key)
    block = rows.only(chosen).gather(names.inputs([keys.as_factor(key)], rows.fields))
    block = block.take(np.argsort(groups.codes[block.rows]))
    evaluator = learn(parts, rows)
    return {label_of(part): evaluator.column(part, block) for part in parts}


def with_summaries(node: Node, change: Callable[[Call], Node]) -> Node:
    """Return the expression with `change` applied to each summary that is inside no other."""
    if isinstance(node, Call) and look_up(node).summarises:
        return change(node)
    return map_children(node, lambda child: with_summaries(child, change))


def _within_groups(call: Node, key: Node | None) -> Call:
    """Return the call with the summaries among its arguments taken by group, as in `sum(x > mean(x))`."""

    def grouped(inner: Call) -> Node:
        inner = _within_groups(inner, key)
        if key is None or "by" in dict(inner.keywords):
            return inner
        return replace(inner, keywords=(*inner.keywords, ("by", key)))

    changed = map_children(call, lambda argument: with_summaries(argument, grouped))
    assert isinstance(changed, Call)
    return changed


def _summary(call: Call, rows: Rows, codes: np.ndarray, n_groups: int) -> Column:
    """Return the value of one summary, such as `mean(x)`, for each group."""
    name, inputs = call.function, names.inputs([call], rows.fields)
    evaluator = learn(operands(call), rows)

    def scan(task: Callable[[np.ndarray, np.ndarray], Answer]) -> Iterator[Answer]:
        def run(block: Block, codes: np.ndarray) -> Answer:
            with np.errstate(all="ignore"):
                x = summaries.summarised(name, evaluator.arguments(look_up(call), call, block)[1])
            x = np.broadcast_to(x, codes.shape)
            usable = ~np.isnan(x) & (codes >= 0)
            return task(x, codes) if usable.all() else task(x[usable], codes[usable])

        return rows.map(run, inputs, codes, block_rows=GROUPED_BLOCK_ROWS)

    try:
        arguments = evaluator.arguments(look_up(call), call, rows.sample(inputs))[1]
        figures = summaries.of_groups(name, GroupStatistics(scan, n_groups), arguments)
    except MlrError as error:
        raise error.at(call.span) from None
    return Column(summaries.kind_of(name, arguments.get("x")), figures)


def _combined(outline: Node, known: Mapping[str, Column], dataset: Dataset, n_groups: int) -> Column:
    """Evaluate an expression in the `known` columns, which have a row for each group."""
    for call in walk(outline):
        if isinstance(call, Call):
            look_up(call)  # An unknown function, such as first(), is the real mistake.
    for node in walk(outline):
        if not isinstance(node, Name) or names.matching(node.name, [*known, *CONSTANTS]):
            continue
        if names.matching(node.name, dataset.fields):
            column = quote_name(node.name)
            message = f"{column} has a value for each row, not for each group"
            hint = f"put it inside a summary, such as mean({column}) or sum({column}), or add it to by="
            raise MlrError("bad-argument", message, hint, node.span)
    table = Summarised(known, n_groups, dataset.table)
    rows = Rows(table, table.fields)
    outline = names.resolve(outline, table.fields)
    return learn([outline], rows).column(outline, rows.gather(list(table.fields)))

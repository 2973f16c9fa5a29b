"""This module holds a table as the user has shaped it: its derived columns, filters, index and split."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from mlrlang.data.column import Field, Kind
from mlrlang.data.table import Block, Table
from mlrlang.errors import MlrError
from mlrlang.expressions import keys, names
from mlrlang.expressions.catalog import is_lag
from mlrlang.expressions.conditions import rows_where
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.expressions.functions.lookup import is_joined
from mlrlang.expressions.holdout import TEST, TRAINING, VALIDATION, Holdout
from mlrlang.expressions.index import Index, date_in_order
from mlrlang.expressions.lags import lag_calls, lag_step, with_lags
from mlrlang.expressions.learn import learn
from mlrlang.expressions.order import TIME, group_column
from mlrlang.expressions.readable import LONG_BLOCK_ROWS
from mlrlang.expressions.rows import Rows
from mlrlang.expressions.steps import Step, learned_sources, plan, watching
from mlrlang.expressions.values import level_hint
from mlrlang.formula import column_names
from mlrlang.result import Note
from mlrlang.syntax import quote_text, unparse
from mlrlang.syntax.nodes import Call, Chain, Name, Node, Text, rewrite, walk
from mlrlang.wording import counted, quote_name


class Dataset:
    """A `Dataset` is the user's table.

    It is immutable: each change gives a new one that shares the loaded table.
    """

    def __init__(self, table: Table) -> None:
        rows = Rows(table, table.fields)
        self.rows = replace(rows, index=Index(rows))
        self.roles: np.ndarray | None = None
        """After a split, it holds TRAINING, VALIDATION or TEST for each row as loaded."""
        self.holdout = Holdout()
        """It says which units the split held out whole."""
        self.before: tuple[Rows, ...] = ()
        """It holds the rows as each step found them, from which the step can learn again."""
        self.learned_filters: Mapping[str, tuple[str, ...]] = {}
        """Each filter that dropped rows by a learned figure is here, with the loaded columns behind that."""

    @classmethod
    def loaded(cls, table: Table) -> Dataset:
        """Return a table as the user first gets it: indexed by a date, if its rows are in that order."""
        dataset = cls(table)
        date = date_in_order(dataset.rows)
        return dataset if date is None else dataset.indexed(None, Name(date))

    @property
    def table(self) -> Table:
        """Return the rows and columns as they were loaded."""
        return self.rows.table

    @property
    def fields(self) -> Mapping[str, Field]:
        """Return the columns that it now has."""
        return self.rows.fields

    @property
    def index(self) -> Index:
        """Return its index, which says what groups and time its rows have."""
        assert self.rows.index is not None
        return self.rows.index

    @property
    def n_rows(self) -> int:
        """Count the rows that it now has, held-out ones included."""
        return self.rows.n_rows

    @property
    def size(self) -> str:
        """Count its rows and columns in words, for a message."""
        return f"{counted(self.n_rows, 'row')}, {counted(len(self.fields), 'column')}"

    @property
    def training(self) -> Rows:
        """Return the rows that no split holds out."""
        return self._training(self.rows)

    @property
    def validation(self) -> Rows | None:
        """Return the rows held out for choosing between models, if there are any."""
        return self._held_out(VALIDATION)

    @property
    def test(self) -> Rows | None:
        """Return the rows held out for the final test, if there are any."""
        return self._held_out(TEST)

    def levels(self, name: str) -> Sequence[str]:
        """Return the levels of a text column."""
        return self.rows.sample([name]).columns[name].levels

    def let(self, name: str, expression: Node) -> tuple[Dataset, int]:
        """Derive a column by a resolved expression.

        Also return its number of infinite or undefined values.
        """
        lagged = self.with_lags(expression)
        step = lagged.step(name, expression)
        field, undefined = lagged.looked_over(step)
        changed = lagged.after(step, field).keep({**self.fields, name: field})
        changed.rows.checkpoint.advance(changed.table, changed.rows.steps)
        return changed, undefined

    def with_lags(self, *expressions: Node) -> Dataset:
        """Add the hidden columns that some expressions' lags need. They show until `keep` drops them."""
        calls = [names.resolve(call, self.fields) for call in lag_calls(expressions)]
        rows = with_lags(self.rows, calls, self.training.mask) if calls else self.rows
        return self._with(rows=rows, before=(*self.before, *(rows for _ in rows.steps[len(self.before) :])))

    def step(self, name: str, expression: Node) -> Step:
        """Return the step that derives a column by a resolved expression, learned from the training rows."""
        return _learned_step(name, expression, self.rows, self.training)

    def after(self, step: Step, field: Field) -> Dataset:
        """Take a step, whose column `field` describes. A column that is only filled keeps its label."""
        if step.fills and step.name in self.fields:
            field = replace(field, label=self.fields[step.name].label)
        changed, group = self._stepped(step, {**self.fields, step.name: field}), self.index.group
        return changed._grouped(group) if step.name in self.group_columns else changed

    def looked_over(self, step: Step) -> tuple[Field, int]:
        """Describe the column that a step would make, and count its infinite or undefined values."""
        evaluator, expression = Evaluator(step.learned), step.expression

        def counts(block: Block) -> tuple[Kind, int, int]:
            column = evaluator.column(expression, block)
            absent = column.missing() if column.coded else ~np.isfinite(column.values)
            if not np.count_nonzero(absent):
                return column.kind, 0, 0
            undefined = absent & ~evaluator.missing(expression, block)
            return column.kind, int(column.missing().sum()), int(undefined.sum())

        kinds, missing, undefined = zip(
            *self.rows.map(counts, step.inputs, block_rows=LONG_BLOCK_ROWS), strict=True
        )
        return Field(kinds[0], sum(missing)), sum(undefined)

    def filter(self, condition: Node) -> tuple[Dataset, int]:
        """Keep the rows where a resolved condition holds. Also return the number for which it is missing."""
        rows, unknown = rows_where(self.rows, condition, learn_from=self.training)
        filters = dict(self.learned_filters)
        if rows.n_rows < self.n_rows and (sources := self.rows.learned_sources([condition])):
            filters[unparse(condition)] = tuple(sorted(sources))
        return self._with(rows=rows, learned_filters=filters)._reindexed(), unknown

    def matching(self, condition: Node) -> tuple[Dataset, int]:
        """Resolve a condition as it was typed and `filter` by it, refusing one that no row meets."""
        condition = names.resolve(condition, self.fields)
        changed, unknown = self.filter(condition)
        if not changed.n_rows:
            raise self.unmet(condition, self.n_rows)
        return changed, unknown

    def unmet(self, condition: Node, rows: int) -> MlrError:
        """Make the error for a condition that none of so many rows meets."""
        message = f"{unparse(condition)} holds for none of the {counted(rows, 'row')}"
        slips = (f"{note.message[:-1]}; {note.hint}" for note in self.absent_levels(condition))
        return MlrError(
            "no-rows", message, next(slips, "describe shows each column's range and levels"), condition.span
        )

    def absent_levels(self, condition: Node) -> Iterator[Note]:
        """Yield a note for each text that a resolved condition compares with a factor without that level."""
        for node in walk(condition):
            match node:
                case Chain((Name(name), other), ("==" | "!=" | "%in%",)) if name in self.fields:
                    levels = self.levels(name) if self.fields[name].kind == "factor" else ()
                    texts = other.children if isinstance(other, Call) and other.function == "c" else [other]
                    for text in texts:
                        if levels and isinstance(text, Text) and text.value not in levels:
                            message = f"{quote_name(name)} is never {quote_text(text.value)}."
                            yield Note("unknown-level", message, level_hint(text.value, levels))

    def keep(self, columns: Iterable[str]) -> Dataset:
        """Keep only these columns, in this order."""
        return self._with(rows=replace(self.rows, fields={name: self.fields[name] for name in columns}))

    def rename(self, new: str, old: str) -> Dataset:
        """Give a column another name, in the index too."""
        fields = names.renamed(self.fields, new, old)
        group, time = (
            node and rewrite(node, lambda leaf: Name(new) if leaf == Name(old) else leaf)
            for node in (self.index.group, self.index.time)
        )
        return self._stepped(Step(new, Name(old), (old,), {}), fields)._reindexed(group=group, time=time)

    def indexed(self, group: Node | None, time: Node | None) -> Dataset:
        """Index the rows by a resolved key for their groups and a resolved expression for their time."""
        timed = self._hidden(TIME, time) if time else self
        return timed._reindexed(time=time)._grouped(group)

    def sorted(self, order: np.ndarray) -> Dataset:
        """Put the rows in another order, which is given as the positions of all the rows as loaded."""
        return self._reindexed(order=order)

    @property
    def group_columns(self) -> tuple[str, ...]:
        """Return the names of the columns that the index's key reads."""
        return names.inputs(keys.parts(self.index.group), self.fields) if self.index.group else ()

    def split(self, roles: np.ndarray | None, holdout: Holdout | None = None) -> Dataset:
        """Hold out some rows, or none. The steps learn again, from the rows left for training."""
        changed = self._with(roles=roles, holdout=holdout or Holdout())
        return changed._redone(
            lambda step, _: any(not is_lag(call) for call in step.learned), changed._training
        )

    def relearned(self, sources: Collection[str], mask: np.ndarray) -> Dataset:
        """Learn again, from the rows of a mask, whatever the steps learned from certain loaded columns."""
        return self._redone(
            lambda step, earlier: not learned_sources(earlier, step.expression).isdisjoint(sources),
            lambda rows: self._training(rows).only(mask),
        )

    def unfilled(self, response: Node | None) -> Dataset:
        """Undo what `fill .` did to the columns that a resolved response is made from."""
        behind, sources = plan(
            self.rows.steps, [name.name for name in column_names(response)] if response else ()
        )
        undone = {step for step in behind if step.fills == "dot"}
        if not undone:
            return self
        pairs = list(zip(self.rows.steps, self.before, strict=True))
        gappy = {step.name: before.fields[step.name] for step, before in pairs[::-1] if step in undone}
        gappy = {name: field for name, field in gappy.items() if field.missing}
        fields = {
            name: replace(field, missing=gappy[name].missing) if name in gappy else field
            for name, field in self.fields.items()
        }
        changed = self._with(
            rows=replace(
                self.rows, fields=fields, steps=tuple(step for step, _ in pairs if step not in undone)
            ),
            before=tuple(before for step, before in pairs if step not in undone),
        )

        def read_them(step: Step, earlier: Sequence[Step]) -> bool:
            return bool(gappy and step.learned) and not set(plan(earlier, step.inputs)[1]).isdisjoint(sources)

        return changed._redone(read_them, self._training)

    def filled(self, rows: Rows, columns: Sequence[str]) -> Counter[str]:
        """Count by column the values that `fill` made up in some rows, on the way to certain columns."""
        behind, pairs = set(plan(rows.steps, columns)[0]), zip(self.rows.steps, self.before, strict=True)
        fills = {step for step, before in pairs if step.fills and before.fields[step.name].missing}
        steps, watched = watching(self.rows.steps, fills & behind)
        if not watched:
            return Counter()

        def task(block: Block) -> Counter[str]:
            gaps = Counter[str]()
            for alias, name in watched.items():
                gaps[name] += int(block.columns[alias].missing().sum())
            return gaps

        return sum(replace(rows, steps=steps).map(task, list(watched)), Counter())

    def _redone(
        self, wanted: Callable[[Step, Sequence[Step]], bool], among: Callable[[Rows], Rows]
    ) -> Dataset:
        """Learn the wanted steps again, each from those of the rows that it first saw which `among` picks."""
        steps: list[Step] = []
        redone: set[Step] = set()
        for step, before in zip(self.rows.steps, self.before, strict=True):
            is_stale = step.is_lag and not redone.isdisjoint(plan(steps, step.inputs)[0])
            if not (is_stale or wanted(step, steps)) or is_joined(step.expression):
                steps.append(step)
                continue
            rows = replace(before, steps=tuple(steps))
            if isinstance(step.expression, Call) and step.is_lag:
                steps.append(lag_step(step.expression, among(rows)))
            else:
                again = _learned_step(step.name, step.expression, rows, among(rows))
                steps.append(replace(again, fills=step.fills))
            redone.add(steps[-1])
        return self._with(rows=replace(self.rows, steps=tuple(steps)))

    def _grouped(self, key: Node | None) -> Dataset:
        """Index the rows by a key, with a hidden column for each of its parts."""
        changed = self
        for at, part in enumerate(keys.parts(key) if key else ()):
            changed = changed._hidden(group_column(at), part)
        return changed._reindexed(group=key)

    def _hidden(self, name: str, expression: Node) -> Dataset:
        """Derive a column that the user does not see."""
        return self._stepped(self.step(name, expression), self.fields)

    def _reindexed(self, **changes: Any) -> Dataset:
        """Make the index afresh for the present rows, with some of its fields changed."""
        index = replace(self.index, rows=replace(self.rows, index=None), **changes)
        return self._with(rows=replace(self.rows, index=index))

    def _stepped(self, step: Step, fields: Mapping[str, Field]) -> Dataset:
        rows = replace(self.rows.after([step]), fields=fields)
        return self._with(rows=rows, before=(*self.before, self.rows))

    def _training(self, rows: Rows) -> Rows:
        return rows if self.roles is None else rows.only(self.roles == TRAINING)

    def _held_out(self, role: int) -> Rows | None:
        rows = None if self.roles is None else self.rows.only(self.roles == role)
        return rows if rows and rows.n_rows else None

    @property
    def labels(self) -> dict[str, str]:
        """Return the labels of the columns that have one."""
        return {name: field.label for name, field in self.fields.items() if field.label}

    def labelled(self, labels: Mapping[str, str]) -> Dataset:
        """Give some columns labels. An empty one takes a label off."""
        changed = {name: replace(self.fields[name], label=label or None) for name, label in labels.items()}
        return self._with(rows=replace(self.rows, fields={**self.fields, **changed}))

    def _with(self, **changes: Any) -> Dataset:
        changed = copy(self)
        vars(changed).update(changes)
        return changed


def _learned_step(name: str, expression: Node, rows: Rows, learn_from: Rows) -> Step:
    inputs = names.inputs([expression], rows.fields)
    return Step(name, expression, inputs, learn([expression], learn_from, levels_from=rows).learned)

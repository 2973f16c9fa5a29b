"""A loaded table as the user has since shaped it: derived columns, filters and the split."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from math import ceil
from typing import Any

import numpy as np

from mlrlang.data.column import Field, Kind
from mlrlang.data.table import Block, Table
from mlrlang.errors import MlrError, closest
from mlrlang.expressions import names
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.expressions.learn import learn
from mlrlang.expressions.rows import Rows, Step
from mlrlang.result import Note
from mlrlang.syntax import quote_text, unparse
from mlrlang.syntax.nodes import Call, Chain, Name, Node, Text, walk
from mlrlang.wording import counted, listed, quote_name

TRAINING, VALIDATION, TEST = range(3)
_drawing = threading.Lock()


class Dataset:
    """Immutable: each change gives a new one that shares the loaded table."""

    def __init__(self, table: Table) -> None:
        self.rows = Rows(table, table.fields)
        self.roles: np.ndarray | None = None
        """After a split, TRAINING, VALIDATION or TEST for each row as loaded."""
        self._masks: tuple[np.ndarray | None, ...] = ()
        """The rows that each step saw, for learning it again after a split."""

    @property
    def table(self) -> Table:
        return self.rows.table

    @property
    def fields(self) -> Mapping[str, Field]:
        return self.rows.fields

    @property
    def n_rows(self) -> int:
        return self.rows.n_rows

    @property
    def size(self) -> str:
        return f"{counted(self.n_rows, 'row')}, {counted(len(self.fields), 'column')}"

    @property
    def training(self) -> Rows:
        return self._training(self.rows)

    @property
    def validation(self) -> Rows | None:
        return self._held_out(VALIDATION)

    @property
    def test(self) -> Rows | None:
        return self._held_out(TEST)

    def levels(self, name: str) -> Sequence[str]:
        return self.rows.sample([name]).columns[name].levels

    def let(self, name: str, expression: Node) -> tuple[Dataset, int]:
        """With a column derived by a resolved expression; also its number of infinite or undefined values."""
        step = self.step(name, expression)
        field, undefined = self.looked_over(step)
        return self.after(step, field), undefined

    def step(self, name: str, expression: Node) -> Step:
        return self._step(name, expression, self.rows)

    def after(self, step: Step, field: Field) -> Dataset:
        return self._stepped(step, {**self.fields, step.name: field})

    def looked_over(self, step: Step) -> tuple[Field, int]:
        """The column that a step would make, and its number of infinite or undefined values."""
        evaluator, expression = Evaluator(step.learned), step.expression

        def counts(block: Block) -> tuple[Kind, int, int]:
            column = evaluator.column(expression, block)
            absent = column.missing() if column.coded else ~np.isfinite(column.values)
            if not np.count_nonzero(absent):
                return column.kind, 0, 0
            undefined = absent & ~evaluator.missing(expression, block)
            return column.kind, int(column.missing().sum()), int(undefined.sum())

        kinds, missing, undefined = zip(*self.rows.map(counts, step.inputs, block_rows=131_072), strict=True)
        return Field(kinds[0], sum(missing)), sum(undefined)

    def filter(self, condition: Node) -> tuple[Dataset, int]:
        """With the rows where a resolved condition holds; also the number for which it is missing."""
        rows, unknown = self.rows.where(condition, learn_from=self.training)
        return self._with(rows=rows), unknown

    def matching(self, condition: Node) -> tuple[Dataset, int]:
        """As `filter`, for a condition as typed that some row must meet."""
        condition = names.resolve(condition, self.fields)
        changed, unknown = self.filter(condition)
        if not changed.n_rows:
            raise self.unmet(condition, self.n_rows)
        return changed, unknown

    def unmet(self, condition: Node, rows: int) -> MlrError:
        message = f"{unparse(condition)} holds for none of the {counted(rows, 'row')}"
        slips = (f"{note.message[:-1]}; {note.hint}" for note in self.absent_levels(condition))
        return MlrError(
            "no-rows", message, next(slips, "describe shows each column's range and levels"), condition.span
        )

    def absent_levels(self, condition: Node) -> Iterator[Note]:
        """A note for each text that a resolved condition compares with a factor that has no such level."""
        for node in walk(condition):
            match node:
                case Chain((Name(name), other), ("==" | "!=" | "%in%",)) if name in self.fields:
                    levels = self.levels(name) if self.fields[name].kind == "factor" else ()
                    texts = other.children if isinstance(other, Call) and other.function == "c" else [other]
                    for text in texts:
                        if levels and isinstance(text, Text) and text.value not in levels:
                            yield _absent_level(name, text.value, levels)

    def keep(self, columns: Iterable[str]) -> Dataset:
        return self._with(rows=replace(self.rows, fields={name: self.fields[name] for name in columns}))

    def rename(self, new: str, old: str) -> Dataset:
        fields = {new if name == old else name: field for name, field in self.fields.items()}
        return self._stepped(Step(new, Name(old), (old,), {}), fields)

    def split(self, test: float = 0.0, validation: float = 0.0, seed: int = 0) -> Dataset:
        """With the rows held out that scikit-learn's train_test_split picks. Shares of 0 undo it."""
        roles = None
        if test or validation:
            tests, validations = ceil(test * self.n_rows), ceil(validation * self.n_rows)
            if tests + validations >= self.n_rows:
                message = f"this split leaves none of the {counted(self.n_rows, 'row')} to fit on"
                raise MlrError("no-rows", message, "hold out smaller shares, such as test=0.2")
            order = shuffled(self.n_rows, seed)
            drawn = np.full(self.n_rows, TRAINING, np.uint8)
            drawn[order[:tests]], drawn[order[tests : tests + validations]] = TEST, VALIDATION
            del order
            roles = drawn
            if self.rows.mask is not None:
                roles = np.full(self.table.n_rows, TRAINING, np.uint8)
                roles[self.rows.mask] = drawn
        return self._with(roles=roles)._relearned()

    def _relearned(self) -> Dataset:
        """Steps taken before the split saw rows that are now held out, or missed rows that no longer are."""
        steps: list[Step] = []
        for step, mask in zip(self.rows.steps, self._masks, strict=True):
            # The step's columns passed their checks when it was first taken.
            then = Rows(self.table, dict.fromkeys(step.inputs, Field("number")), tuple(steps), mask)
            steps.append(self._step(step.name, step.expression, then) if step.learned else step)
        return self._with(rows=replace(self.rows, steps=tuple(steps)))

    def _step(self, name: str, expression: Node, rows: Rows) -> Step:
        inputs = names.inputs([expression], rows.fields)
        return Step(
            name, expression, inputs, learn([expression], self._training(rows), levels_from=rows).learned
        )

    def _stepped(self, step: Step, fields: Mapping[str, Field]) -> Dataset:
        rows = Rows(self.table, fields, (*self.rows.steps, step), self.rows.mask)
        return self._with(rows=rows, _masks=(*self._masks, rows.mask))

    def _training(self, rows: Rows) -> Rows:
        return rows if self.roles is None else rows.only(self.roles == TRAINING)

    def _held_out(self, role: int) -> Rows | None:
        rows = None if self.roles is None else self.rows.only(self.roles == role)
        return rows if rows and rows.n_rows else None

    def _with(self, **changes: Any) -> Dataset:
        changed = object.__new__(Dataset)
        vars(changed).update(vars(self), **changes)
        return changed


def _absent_level(name: str, typed: str, levels: Sequence[str]) -> Note:
    near = closest(typed, levels[:1_000])
    hint = f"did you mean {quote_text(near)}?" if near else f"its levels are {listed(levels, 8)}"
    return Note("unknown-level", f"{quote_name(name)} is never {quote_text(typed)}.", hint)


def shuffled(count: int, seed: int) -> np.ndarray:
    """`RandomState(seed).permutation(count)`, in half the memory."""
    order = np.arange(count, dtype=np.int32 if count < 2**31 else np.int64)
    with _drawing:
        _random().seed(seed)
        _random().shuffle(order)
    return order


@cache
def _random() -> np.random.RandomState:
    """Making one takes fifty times as long as seeding it again."""
    return np.random.RandomState(0)

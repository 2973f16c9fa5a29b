"""This module evaluates several expressions on the same rows, and summarises each in one pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isfinite

import numpy as np

from mlrlang.data.column import Column, Kind
from mlrlang.expressions import Rows, names
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.expressions.lags import with_lags
from mlrlang.expressions.learn import learn
from mlrlang.expressions.values import as_factor
from mlrlang.parallel import Answer
from mlrlang.stats.descriptive.moments import Moments
from mlrlang.stats.descriptive.order import Bracket, order_statistics
from mlrlang.syntax.nodes import Name, Node


@dataclass(frozen=True, eq=False)
class ExpressionColumns:
    """`ExpressionColumns` are resolved expressions that each give one column of the same rows."""

    rows: Rows
    nodes: Sequence[Node]
    evaluator: Evaluator

    @classmethod
    def learned(cls, rows: Rows, nodes: Sequence[Node]) -> ExpressionColumns:
        """Learn what the expressions need from these rows."""
        rows = with_lags(rows, nodes)
        return cls(rows, nodes, learn(nodes, rows))

    def only(self, places: Sequence[int]) -> ExpressionColumns:
        """Keep the expressions at some positions."""
        return replace(self, nodes=[self.nodes[at] for at in places])

    @cached_property
    def columns(self) -> list[str]:
        """List the columns that are read.

        One that is named on its own may be looked at even where it may not be computed with.
        """
        fields = self.rows.fields
        plain = [node.name for node in self.nodes if isinstance(node, Name) and node.name in fields]
        computed = [node for node in self.nodes if not isinstance(node, Name)]
        return list(dict.fromkeys([*plain, *names.inputs(computed, fields)]))

    def sample(self) -> list[Column]:
        """Evaluate each expression on no rows, which still shows its kind and levels."""
        block = self.rows.sample(self.columns)
        return [self.evaluator.column(node, block) for node in self.nodes]

    def map(self, task: Callable[[list[Column]], Answer], block_rows: int = 65_536) -> Iterator[Answer]:
        """Run `task(columns)` on each block, with a column for each expression."""
        nodes, evaluator = self.nodes, self.evaluator
        return self.rows.map(
            lambda block: task([evaluator.column(node, block) for node in nodes]),
            self.columns,
            block_rows=block_rows,
        )


@dataclass(frozen=True, eq=False)
class Profile:
    """A `Profile` holds what one pass shows of an expression: its moments, or its rows at each level."""

    kind: Kind
    n: int
    """It counts the values that are not missing."""
    moments: Moments = field(default_factory=Moments)
    """They are those of the finite values."""
    infinite: tuple[int, int] = (0, 0)
    """It counts the values that are minus infinity, and those that are plus infinity."""
    whole: bool = True
    levels: Sequence[str] = ()
    counts: np.ndarray | None = None
    """For text and logicals, it counts the rows at each level."""

    @cached_property
    def present(self) -> np.ndarray:
        """Return the codes of the levels that occur."""
        return np.flatnonzero(() if self.counts is None else self.counts)

    @property
    def constant(self) -> bool:
        """Say whether it has just one value."""
        if self.counts is not None:
            return len(self.present) == 1
        return self.moments.low == self.moments.high and not any(self.infinite)

    def commonest(self, most: int) -> np.ndarray:
        """Return the codes of at most so many levels, the commonest first."""
        assert self.counts is not None
        return np.argsort(-self.counts, kind="stable")[: min(most, len(self.present))]


def profiles(expressions: ExpressionColumns) -> list[Profile]:
    """Profile all the expressions in one pass."""
    tallies = [_Tally(column) for column in expressions.sample()]
    for parts in expressions.map(lambda columns: [_BlockProfile.of(column) for column in columns]):
        for tally, part in zip(tallies, parts, strict=True):
            tally.add(part)
    return [tally.profile() for tally in tallies]


def ranked(
    expressions: ExpressionColumns, known: Sequence[Profile], ranks: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Return each numeric expression's values at some ranks, from 0, among those that are not missing."""
    finite = [own - profile.infinite[0] for own, profile in zip(ranks, known, strict=True)]
    brackets = [
        Bracket(at, own.clip(0, moments.n - 1), moments.n, moments.low, moments.high)
        for at, (own, moments) in enumerate(zip(finite, (profile.moments for profile in known), strict=True))
    ]
    found = order_statistics(
        lambda task: expressions.map(lambda block: task([c.values for c in block])), brackets
    )
    return [
        np.where(own < 0, -np.inf, np.where(own < profile.moments.n, values, np.inf))
        if any(profile.infinite)
        else values
        for own, profile, values in zip(finite, known, found, strict=True)
    ]


@dataclass(eq=False)
class _BlockProfile:
    """A `_BlockProfile` holds what one block shows of a column."""

    moments: Moments = field(default_factory=Moments)
    infinite: tuple[int, int] = (0, 0)
    whole: bool = True
    counts: tuple[np.ndarray, np.ndarray] | None = None
    """These are some codes of levels, with -1 for missing, and the number of rows that have each."""

    @classmethod
    def of(cls, column: Column) -> _BlockProfile:
        """Profile a block's column."""
        found, values = cls(), column.values
        if not column.coded:
            with np.errstate(all="ignore"):
                moments = Moments.of(values)
                if not (isfinite(moments.low) and isfinite(moments.high)):
                    found.infinite = int((values == -np.inf).sum()), int((values == np.inf).sum())
                    values = values[np.isfinite(values)]
                    moments = Moments.of(values)
            found.moments = moments
            if moments.n:
                found.whole = not (moments.low % 1 or moments.high % 1 or (np.rint(values) != values).any())
        if column.coded or column.kind == "logical":
            codes = as_factor(column).values
            if len(column.levels) > len(codes):
                found.counts = np.unique(codes, return_counts=True)
            else:
                every = np.bincount(codes + np.intp(1))
                found.counts = np.arange(len(every)) - 1, every
        return found


class _Tally:
    """A `_Tally` adds up what the blocks show of one column."""

    def __init__(self, sample: Column) -> None:
        self.kind, self.levels = sample.kind, as_factor(sample).levels
        self.moments, self.infinite, self.whole = Moments(), np.zeros(2, np.int64), True
        self.counts = np.zeros(len(self.levels) + 1, np.int64)  # Missing values land in the last.

    def add(self, block: _BlockProfile) -> None:
        self.moments += block.moments
        self.infinite += block.infinite
        self.whole &= block.whole
        if block.counts:
            codes, counts = block.counts
            self.counts[codes] += counts

    def profile(self) -> Profile:
        if self.kind in ("number", "date"):
            below, above = self.infinite.tolist()
            return Profile(
                self.kind, self.moments.n + below + above, self.moments, (below, above), self.whole
            )
        counts = self.counts[:-1]
        return Profile(self.kind, int(counts.sum()), self.moments, levels=self.levels, counts=counts)

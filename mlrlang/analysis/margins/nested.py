"""This module averages over factors whose levels each occur with one level of another, as classes in schools.

Crossing them would ask for classes in schools that they are not in. As in emmeans, each is averaged within
the level that holds it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise, permutations

import numpy as np

from mlrlang.analysis.margins.averages import InputValues, count_of, crossed_with
from mlrlang.analysis.margins.estimates import Estimates
from mlrlang.data.column import Column
from mlrlang.design.design import Design
from mlrlang.expressions.profile import ExpressionColumns
from mlrlang.expressions.values import places
from mlrlang.syntax.nodes import Node


def combinations_seen(
    design: Design, levels: InputValues, groups: Sequence[Sequence[Node]]
) -> list[np.ndarray]:
    """Return, for each group of inputs, the combinations in the fitted rows, as (inputs, combinations).

    They are given as positions among each input's `levels`.
    """
    nodes = list(dict.fromkeys(node for group in groups for node in group))
    shapes = [[len(levels[node].values) for node in group] for group in groups]

    def task(columns: list[Column]) -> list[np.ndarray]:
        at = {node: _positions(column, levels[node]) for node, column in zip(nodes, columns, strict=True)}
        return [
            np.unique(np.ravel_multi_index([at[node] for node in group], shape))
            for group, shape in zip(groups, shapes, strict=True)
        ]

    blocks = list(ExpressionColumns(design.rows, nodes, design.spec.evaluator).map(task)) if groups else []
    return [
        np.array(np.unravel_index(reduce(np.union1d, (block[at] for block in blocks)), shape))
        for at, shape in enumerate(shapes)
    ]


def _positions(column: Column, levels: Column) -> np.ndarray:
    """Return the position of each of a column's values among its `levels`."""
    values = places(column.levels, levels.levels)[column.values] if column.coded else column.values
    return np.searchsorted(levels.values, values).clip(max=len(levels.values) - 1)


@dataclass(frozen=True, eq=False)
class Nest:
    """A `Nest` is a factor and those that hold it, from the inside out, with a row for each inner level."""

    columns: Mapping[Node, Column]
    weights: np.ndarray
    """The levels of each factor count alike within the level that holds them."""


def nests_of(design: Design, levels: InputValues) -> list[Nest]:
    """Find the chains of nested factors among the inputs that have `levels`."""
    sizes = {node: len(column.values) for node, column in levels.items()}
    pairs = [(inner, outer) for inner, outer in permutations(levels, 2) if sizes[inner] > sizes[outer] > 1]
    holders: dict[Node, dict[Node, np.ndarray]] = {}
    for (inner, outer), seen in zip(pairs, combinations_seen(design, levels, pairs), strict=True):
        if seen.shape[1] == sizes[inner]:
            holders.setdefault(inner, {})[outer] = seen[1]
    nests, taken = [], set[Node]()
    for inner in sorted(holders, key=lambda node: -sizes[node]):
        chain = {inner: np.arange(sizes[inner])}
        chain |= sorted(holders[inner].items(), key=lambda item: -sizes[item[0]])
        if taken.isdisjoint(chain):
            taken.update(chain)
            nests.append(Nest({node: levels[node].take(at) for node, at in chain.items()}, _weights(chain)))
    return nests


def _weights(chain: Mapping[Node, np.ndarray]) -> np.ndarray:
    """Weight the innermost levels of a chain so that each factor's count alike within the next one's."""
    codes = list(chain.values())
    weights = np.ones(len(codes[0]))
    for inner, outer in pairwise(codes):
        weights /= np.bincount(np.unique([inner, outer], axis=1)[1])[outer]
    return weights


@dataclass(frozen=True, eq=False)
class Refined:
    """`Refined` cells are split by the levels of nested factors, with the weights that average them back."""

    cells: InputValues
    owners: np.ndarray
    weights: np.ndarray
    count: int
    """This is the number of original cells, and `owners` says to which of them each split cell belongs."""

    @classmethod
    def of(cls, cells: InputValues, nests: Sequence[Nest]) -> Refined:
        """Split each cell by the innermost levels that it can hold."""
        count = count_of(cells)
        owners, weights = np.arange(count), np.ones(count)
        for nest in nests:
            size, every = len(nest.weights), np.arange(len(owners))
            possible = np.ones((len(owners), size), bool)
            for node in nest.columns.keys() & cells.keys():
                possible &= cells[node].values[:, None] == nest.columns[node].values
            kept = np.flatnonzero(possible)
            cells = {n: each.take(kept) for n, each in crossed_with(cells, every, nest.columns, size).items()}
            owners, weights = owners[kept // size], weights[kept // size] * nest.weights[kept % size]
        return cls(cells, owners, weights, count)

    def averaged(self, fine: Estimates) -> Estimates:
        """Average the estimates of the split cells into the original ones.

        One that holds no level is missing.
        """
        totals = np.bincount(self.owners, self.weights, self.count)
        shares = self.weights / totals[self.owners]
        gradient = np.zeros((self.count, len(fine.columns)))
        np.add.at(gradient, self.owners, shares[:, None] * fine.gradient)
        values = np.bincount(self.owners, shares * fine.values, self.count)
        return Estimates(np.where(totals > 0, values, np.nan), gradient, fine.columns)

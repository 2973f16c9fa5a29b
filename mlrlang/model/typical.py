"""This module finds the low, typical and high values of a model's inputs among the fitted rows."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import isclose

import numpy as np

from mlrlang.data.column import Column
from mlrlang.design.design import Design
from mlrlang.expressions.profile import ExpressionColumns, Profile, profiles, ranked
from mlrlang.syntax.nodes import Name, Node

_SHARES = np.array([0.1, 0.5, 0.9])


@dataclass(frozen=True, eq=False)
class Distribution:
    """A `Distribution` describes an expression on the fitted rows.

    Its values are numbers, or codes of levels.
    """

    node: Node
    profile: Profile
    quantiles: Sequence[float] = ()
    """These are a number's 10th, 50th and 90th percentiles, if asked for. Each is a value that occurs."""

    @property
    def has_levels(self) -> bool:
        """Say whether it is a factor or a logical, rather than a number or a date."""
        return self.profile.counts is not None

    @property
    def typical(self) -> float:
        """Return the commonest level, or the median.

        The median is a value that occurs, so it suits factor(x).
        """
        if self.has_levels and self.profile.n:
            return int(self.profile.commonest(1)[0])
        return self.quantiles[1] if self.quantiles else np.nan

    @property
    def two_valued(self) -> bool:
        """Say whether it is a number with just two values.

        Only those reach the largest variance of a range.
        """
        found = self.profile.moments
        largest = found.n * (found.mean - found.low) * (found.high - found.mean)
        return found.low < found.high and isclose(found.squares, largest, rel_tol=1e-11)

    def column(self, values: Sequence[float] | np.ndarray) -> Column:
        """Return some of its values, as the column that the expression would give."""
        kind = self.profile.kind
        if kind in ("factor", "mixed"):
            return Column("factor", np.nan_to_num(values, nan=-1).astype(np.intp), self.profile.levels)
        return Column(kind, np.array(values, float))


def distributions(
    design: Design, nodes: Sequence[Node], with_quantiles: Collection[Node] = ()
) -> dict[Node, Distribution]:
    """Describe some expressions of a design. Quantiles cost further passes, so only those named get them."""
    if not nodes:
        return {}
    expressions = ExpressionColumns(design.rows, nodes, design.spec.evaluator)
    known = profiles(expressions)
    found = {node: Distribution(node, profile) for node, profile in zip(nodes, known, strict=True)}
    numeric = [
        at
        for at, node in enumerate(nodes)
        if node in with_quantiles and known[at].counts is None and known[at].moments.n
    ]
    ranks = [np.rint(_SHARES * (known[at].n - 1)).astype(np.int64) for at in numeric]
    values = ranked(expressions.only(numeric), [known[at] for at in numeric], ranks)
    for at, quantiles in zip(numeric, values, strict=True):
        moments = known[at].moments
        found[nodes[at]] = Distribution(
            nodes[at], known[at], np.clip(quantiles, moments.low, moments.high).tolist()
        )
    return found


def typical_values(design: Design, columns: Sequence[str]) -> dict[str, Column]:
    """Return one row that holds each column's median, or its commonest level, among the fitted rows."""
    nodes = [Name(name) for name in columns]
    found = distributions(design, nodes, set(nodes))
    return {node.name: found[node].column([found[node].typical]) for node in nodes}

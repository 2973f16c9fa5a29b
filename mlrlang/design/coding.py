"""This module codes the factors of each term as R does, and gives its contrast matrices."""

from __future__ import annotations

from collections.abc import Container, Sequence
from functools import lru_cache

import numpy as np

from mlrlang.formula import Term
from mlrlang.syntax.nodes import Node


def full_codings(terms: Sequence[Term], intercept: bool, factors: Container[Node]) -> list[tuple[bool, ...]]:
    """Say of each expression of each term whether it is a factor with an indicator for every level.

    A factor gets contrasts instead when the rest of its term lies within an earlier term. Without an
    intercept, the very first factor stands in for it.
    """
    holders: dict[Node, set[int]] = {}
    codings, lacking = [], not intercept
    for place, term in enumerate(terms):
        coding = []
        for node in term.expressions:
            full = False
            if node in factors:
                rest = [holders.get(other, set()) for other in term.expressions if other is not node]
                full, lacking = lacking or (bool(rest) and not set.intersection(*rest)), False
            coding.append(full)
        for node in term.expressions:
            holders.setdefault(node, set()).add(place)
        codings.append(tuple(coding))
    return codings


def contrast_labels(contrast: str, levels: Sequence[str]) -> Sequence[str]:
    """Name the columns of a factor under a contrast, as R does."""
    if contrast == "treatment":
        return levels[1:]
    numbers = range(1, len(levels))
    if contrast == "poly":
        return [{1: ".L", 2: ".Q", 3: ".C"}.get(degree, f"^{degree}") for degree in numbers]
    return [str(number) for number in numbers]


@lru_cache(maxsize=16)
def contrast_matrix(contrast: str, count: int) -> np.ndarray:
    """Give sum, helmert, diff or poly contrasts, as (columns, levels)."""
    columns = np.arange(1, count)
    if contrast == "sum":
        return np.column_stack([np.eye(count - 1), -np.ones(count - 1)])
    if contrast == "helmert":
        return np.eye(count - 1, count, 1) * columns[:, None] - np.tri(count - 1, count)
    if contrast == "diff":
        return columns[:, None] / count - np.tri(count - 1, count)
    scores = np.arange(count) - (count - 1) / 2
    basis = np.empty((count, count))
    basis[0] = count**-0.5
    for degree in columns:
        raised = scores * basis[degree - 1]
        for _ in range(2):
            raised -= basis[:degree] @ raised @ basis[:degree]
        basis[degree] = raised / np.linalg.norm(raised)
    return basis[1:]

"""Undoing a logarithm or square root of the response."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlrlang.syntax.nodes import Call, Chain, Node, Number

_BASES = {"log": np.e, "log1p": np.e, "log2": 2.0, "log10": 10.0}


@dataclass(frozen=True)
class Transform:
    """The response is log(inner + added) to a `base`, or, without a base, its square root."""

    inner: Node
    base: float | None
    added: float

    def undo(self, values: np.ndarray) -> np.ndarray:
        if self.base is None:
            return np.maximum(values, 0) ** 2 - self.added
        return (np.exp(values) if self.base == np.e else self.base**values) - self.added


def transform_of(node: Node | None) -> Transform | None:
    while isinstance(node, Call) and node.function == "I":
        node = node.children[0]
    if not isinstance(node, Call) or node.function not in (*_BASES, "sqrt") or not node.arguments:
        return None
    inner, *rest = node.children
    base, added = _BASES.get(node.function), float(node.function == "log1p")
    if rest:
        if not isinstance(rest[0], Number) or rest[0].value <= 1:
            return None
        base = rest[0].value
    match inner:
        case Chain((other, Number(value)) | (Number(value), other), ("+",)):
            inner, added = other, added + value
    return Transform(inner, base, added)

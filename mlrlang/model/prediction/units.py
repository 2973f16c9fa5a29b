"""This module undoes a logarithm or a power of the response, so that predictions come in its own units."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import e, isfinite

import numpy as np

from mlrlang.model.model import Model
from mlrlang.syntax.nodes import Call, Chain, Name, Node, Number, Unary

_BASES = {"log": e, "log1p": e, "log2": 2.0, "log10": 10.0}


@dataclass(frozen=True)
class Transform:
    """A `Transform` is log(inner + added) to a `base`, or else scale * (inner + added)^power + shift."""

    inner: Node
    base: float | None
    added: float = 0.0
    power: float = 0.0
    scale: float = 1.0
    shift: float = 0.0

    @property
    def rising(self) -> bool:
        """Say whether it keeps the order of values. If not, undoing it swaps the ends of an interval."""
        return self.base is not None or self.power * self.scale > 0

    @property
    def signed(self) -> bool:
        """Say whether it is a positive odd power, which keeps the sign of negative values."""
        return self.power > 0 and self.power % 2 == 1

    def undo(self, values: np.ndarray) -> np.ndarray:
        """Return the inner values.

        Past the end of a power's range they are 0, or infinite for a negative power.
        """
        if self.base is not None:
            return (np.exp(values) if self.base == e else self.base**values) - self.added
        powered = (np.asarray(values) - self.shift) / self.scale
        if self.signed:
            return np.sign(powered) * np.abs(powered) ** (1 / self.power) - self.added
        with np.errstate(divide="ignore"):
            return np.abs(np.maximum(powered, 0)) ** (1 / self.power) - self.added

    def slope(self, values: np.ndarray) -> np.ndarray:
        """Return the derivative of `undo` at some values."""
        inner = self.undo(values) + self.added
        if self.base is not None:
            return inner * np.log(self.base)
        with np.errstate(divide="ignore"):
            return np.abs(inner) ** (1 - self.power) / (self.power * self.scale)


def response_transform(model: Model) -> Transform | None:
    """Return the transform that a model's predictions can undo, if its response has one."""
    transform = transform_of(model.formula.response_node)
    if transform is None or model.family.link != "identity":
        return None
    if transform.base is None and transform.power % 1 == 0 and not transform.signed:
        # A square or a reciprocal also takes negative values, and then it cannot be undone.
        ends = model.ranges.get(transform.inner.name) if isinstance(transform.inner, Name) else None
        if not ends or ends[0] + transform.added < 0:
            return None
    return transform


def transform_of(node: Node | None) -> Transform | None:
    """Read a response as a logarithm or a power, such as `log(y + 1)`, `I(1/y)` or `I((y^0.4 - 1)/0.4)`."""
    if node is None:
        return None
    found = _logarithm(_bare(node)) or _power(node)
    if found is None or found.power == 1:
        return None
    match _bare(found.inner):
        case Chain((other, Number(value)) | (Number(value), other), ("+",)):
            return replace(found, inner=other, added=found.added + value)
    return found


def _bare(node: Node) -> Node:
    """Strip any `I()` from around an expression."""
    while isinstance(node, Call) and node.function == "I" and node.children:
        node = node.children[0]
    return node


def _logarithm(node: Node) -> Transform | None:
    if not isinstance(node, Call) or node.function not in _BASES or not node.arguments:
        return None
    inner, *rest = node.children
    base = _constant(rest[0]) if rest else _BASES[node.function]
    return Transform(inner, base, float(node.function == "log1p")) if base and base > 1 else None


def _power(node: Node) -> Transform | None:
    """Read an expression as a power, with a scale and a shift.

    Any expression is its own first power, so None means a power that is 0 or not finite.
    """
    node = _bare(node)
    found: Transform | None = Transform(node, None, power=1.0)
    match node:
        case Call("sqrt", (inner,)):
            found = _raised(inner, 0.5)
        case Chain((inner, exponent), ("^",)) if (power := _constant(exponent)) is not None:
            found = _raised(inner, power)
        case Unary("-", operand):
            found = _stretched(_power(operand), -1.0, 0.0)
        case Chain(operands, operators) if operators[-1] in ("+", "-", "*", "/"):
            left = operands[0] if len(operands) == 2 else Chain(operands[:-1], operators[:-1])
            found = _combined(left, operators[-1], operands[-1]) or found
    return found if found and found.power and isfinite(found.power) else None


def _raised(inner: Node, power: float) -> Transform:
    """Read `inner ^ power`, multiplying the exponents where that loses no sign."""
    below = _power(inner)
    if below and below.power % 1 and (below.scale, below.shift) == (1, 0):  # As in 1/sqrt(y).
        return replace(below, power=below.power * power)
    if below and power == -1 and below.power != 1 and not below.shift:  # As in 1/y^2.
        return replace(below, power=-below.power, scale=1 / below.scale)
    return Transform(inner, None, power=power)


def _combined(left: Node, operator: str, right: Node) -> Transform | None:
    """Read arithmetic between a constant and a power. Return None if neither side is a constant."""
    if (value := _constant(right)) is not None:
        if operator in ("+", "-"):
            return _stretched(_power(left), 1.0, value if operator == "+" else -value)
        return _stretched(_power(left), value if operator == "*" else value and 1 / value, 0.0)
    if (value := _constant(left)) is None:
        return None
    if operator in ("+", "-"):
        return _stretched(_power(right), 1.0 if operator == "+" else -1.0, value)
    return _stretched(_power(right) if operator == "*" else _raised(right, -1.0), value, 0.0)


def _stretched(found: Transform | None, scale: float, shift: float) -> Transform | None:
    """Multiply a transform by `scale` and add `shift`."""
    if found is None or not scale:
        return None
    return replace(found, scale=found.scale * scale, shift=found.shift * scale + shift)


def _constant(node: Node) -> float | None:
    """Return the value of a number, with any sign, or of a fraction. Any other expression gives None."""
    match node:
        case Number(value):
            return value
        case Unary("-", operand) if (inner := _constant(operand)) is not None:
            return -inner
        case Chain((above, Number(below)), ("/",)) if below and (inner := _constant(above)) is not None:
            return inner / below
    return None

"""This module differentiates expressions exactly, by the chain rule on the syntax tree."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mlrlang.errors import MlrError
from mlrlang.expressions import operators
from mlrlang.expressions.catalog import look_up
from mlrlang.expressions.values import Value, as_numbers
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Call, Chain, Node, Unary

Derivative = np.ndarray | float | None
"""It has an entry for each row, or is (columns, rows) for a basis. None stands for a derivative of zero."""


def chain_rule(
    node: Node,
    value: Callable[[Node], Value],
    derivative: Callable[[Node], Derivative],
    arguments: Callable[[Call], dict[str, Any]],
) -> Derivative:
    """Differentiate one operation, given the `value` and `derivative` of its operands.

    `arguments` gives what a call's function would be called with.
    """
    match node:
        case Unary("-" | "+", operand):
            return _times(-1.0 if node.operator == "-" else 1.0, derivative(operand))
        case Chain(operands, signs) if signs[0] in operators.ARITHMETIC:
            left, moving = value(operands[0]), derivative(operands[0])
            for sign, operand in zip(signs, operands[1:], strict=True):
                right = value(operand)
                moving = _arithmetic(sign, left, moving, right, derivative(operand))
                left = operators.binary(sign, left, right)
            return moving
        case Call():
            return _call(node, value, derivative, arguments)
    return None


def _times(factor: Any, derivative: Derivative) -> Derivative:
    return None if derivative is None else factor * derivative


def _sum(first: Derivative, second: Derivative) -> Derivative:
    if first is None or second is None:
        return second if first is None else first
    return first + second


def _arithmetic(
    sign: str, left: Value, of_left: Derivative, right: Value, of_right: Derivative
) -> Derivative:
    """Differentiate one operator, given the value and the derivative of each side."""
    if sign in ("+", "-"):
        return _sum(of_left, _times(-1.0 if sign == "-" else 1.0, of_right))
    if sign not in operators.ARITHMETIC or (of_left is None and of_right is None):
        return None
    a, b = as_numbers(left), as_numbers(right)
    if sign == "*":
        return _sum(_times(b, of_left), _times(a, of_right))
    if sign == "/":
        return _sum(_times(1 / b, of_left), _times(-a / b**2, of_right))
    if sign == "%%":
        return _sum(of_left, _times(-np.floor(a / b), of_right))
    return _sum(_times(b * a ** (b - 1), of_left), None if of_right is None else a**b * np.log(a) * of_right)


def _call(
    node: Call,
    value: Callable[[Node], Value],
    derivative: Callable[[Node], Derivative],
    arguments: Callable[[Call], dict[str, Any]],
) -> Derivative:
    """Differentiate a call by the derivative that its function declares.

    A function that chooses among its arguments has the derivative of the one chosen.
    """
    called = look_up(node)
    if called.shape == "steps":
        return None
    bound = [
        (p.name, operand) for p, operand in called.bind(node) if p.kind in ("Numbers", "Column", "Value")
    ]
    moving = [derivative(operand) for _, operand in bound]
    if all(each is None for each in moving):
        return None
    rates = [0.0 if each is None else each for each in moving]
    if called.name == "ifelse":
        rate = {name: each for (name, _), each in zip(bound, rates, strict=True)}
        return np.where(as_numbers(value(dict(bound)["test"])) != 0, rate["yes"], rate["no"])
    if called.name in ("pmin", "pmax"):
        # At a tie the derivative is the mean of the two one-sided ones.
        chosen = [as_numbers(value(operand)) == as_numbers(value(node)) for _, operand in bound]
        return sum(np.where(at, rate, 0) for at, rate in zip(chosen, rates, strict=True)) / sum(chosen)
    if called.derivative is None:
        raise no_derivative(node)
    inner = next(each for each in moving if each is not None)
    return _times(called.derivative(**arguments(node)), inner)


def no_derivative(node: Node) -> MlrError:
    """Make the error for a call that cannot be differentiated."""
    hint = "compare means at chosen values instead, as in: means x at=c(1, 2)"
    return MlrError("no-derivative", f"{unparse(node)} has no known derivative", hint, node.span)

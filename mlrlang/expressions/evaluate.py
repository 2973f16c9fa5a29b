"""This module evaluates an expression on a block of rows.

Only declared functions run: nothing reaches `eval`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlrlang.data.column import Column
from mlrlang.data.table import Block
from mlrlang.errors import MlrError
from mlrlang.expressions import operators
from mlrlang.expressions.catalog import WORDS, Function, Parameter, look_up, operands
from mlrlang.expressions.values import (
    Basis,
    Value,
    as_column,
    as_constants,
    as_numbers,
    logical,
    number,
    text,
)
from mlrlang.formula import terms
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Call, Chain, Name, Node, Number, Text, Unary

CONSTANTS = {
    name: number(value) if isinstance(value, float) else logical(bool(value), missing=value is None)
    for name, value in terms.CONSTANTS.items()
}
_SWITCHES = {"TRUE": True, "T": True, "YES": True, "FALSE": False, "F": False, "NO": False}
_BARE_DATE = re.compile(r"(?<![\w.])(\d{4}([-/])\d\d?\2\d\d?|\d\d?([-/])\d\d?\3\d{2,4})(?![\w.])")
_QUOTED = re.compile(r"""(["'`]).*?\1""")


@dataclass(frozen=True, eq=False)
class Evaluator:
    """An `Evaluator` evaluates expressions with what their calls have learned from data."""

    learned: Mapping[Node, Any] = field(default_factory=dict)

    def columns(self, node: Node, block: Block) -> Column | Basis:
        """Evaluate an expression to a column or a basis, with a value for every row of the block."""
        if isinstance(node, Name) and node.name in block.columns:
            return block.columns[node.name]
        with np.errstate(all="ignore"):
            value = self.value(node, block)
        if isinstance(value, Basis) and value.values.shape[1] == len(block):
            return value
        column = _at(node, as_column, value)
        if column.values.ndim:
            return column
        return Column(column.kind, np.full(len(block), column.values), column.levels)

    def column(self, node: Node, block: Block) -> Column:
        """Evaluate an expression that must give one column."""
        return _at(node, as_column, self.columns(node, block))

    def numbers(self, node: Node, block: Block) -> np.ndarray:
        """Evaluate an expression that must give one column of numbers."""
        return _at(node, as_numbers, self.columns(node, block))

    def value(self, node: Node, block: Block) -> Value:
        """Evaluate an expression, whose value may be one for all rows, or a list."""
        match node:
            case Name(name=name):
                return block.columns[name] if name in block.columns else CONSTANTS[name]
            case Number(value=value):
                return number(value)
            case Text(value=words):
                return text(words)
            case Unary(operator=sign, operand=operand):
                return _at(operand, operators.unary, sign, self.value(operand, block))
            case Chain(operands=(first, *rest), operators=signs):
                result = self.value(first, block)
                for sign, operand in zip(signs, rest, strict=True):
                    other = self.value(operand, block)
                    _refuse_bare_date(node, (result, other))
                    result = _at(node, operators.binary, sign, result, other)
                return result
            case Call():
                called = look_up(node)
                if called.along:
                    return block.columns[lag_column(node, block.columns)]
                given, named = self.arguments(called, node, block)
                if called.learn or ("learned" in called.accepts and node in self.learned):
                    named["learned"] = self.learned[node]
                _refuse_bare_date(node, named.values())
                return _at(node, called.body, *given, **named)
        hint = "name the columns that you mean"
        raise MlrError("misplaced-dot", "a dot stands for terms, and has no value here", hint, node.span)

    def arguments(self, called: Function, call: Call, block: Block) -> tuple[list[Any], dict[str, Any]]:
        """Evaluate a call's arguments, by position and by name, as the function's body takes them."""
        given, named = [], {}
        for parameter, node in called.evaluated(call):
            if parameter.kind in WORDS:
                value = _at(node, _word, parameter, node)
            else:
                value = _at(node, _converted, parameter, self.value(node, block))
            if parameter.gathers:
                given.append(value)
            else:
                named[parameter.name] = value
        if "rows" in called.accepts:
            named["rows"] = block.rows
        return given, named

    def missing(self, node: Node, block: Block) -> np.ndarray:
        """Mark the rows where the value is missing because data are.

        Any other NaN is undefined, like sqrt(-1).
        """
        if _is_list(node):
            return np.zeros(len(block), bool)
        value = self.columns(node, block)
        absent = np.isnan(value.values).any(axis=0) if isinstance(value, Basis) else value.missing()
        if not node.children or not absent.any():
            return absent
        if isinstance(node, Call):
            called = look_up(node)
            if called.may_be_missing:
                return absent
            if called.name == "ifelse":
                part = called.arguments(node)
                chosen = self.numbers(part["test"], block) != 0
                branch = np.where(chosen, self.missing(part["yes"], block), self.missing(part["no"], block))
                return absent & (self.missing(part["test"], block) | branch)
        return absent & np.logical_or.reduce([self.missing(operand, block) for operand in operands(node)])


def lag_column(call: Call, columns: Container[str]) -> str:
    """Return the name of the hidden column of a call such as `lag(x)`, which must be among `columns`."""
    if (name := unparse(call)) not in columns:
        hint = f"make a column of it first: let z = {name}"
        raise MlrError("misplaced-lag", f"{call.function}() cannot be taken here", hint, call.span)
    return name


def _refuse_bare_date(node: Node, values: Iterable[Any]) -> None:
    """Refuse an unquoted 2024-12-31 beside a date, where it would be a subtraction."""
    dated = any(isinstance(value, Column) and value.kind == "date" for value in values)
    if dated and node.span and (found := _BARE_DATE.search(_QUOTED.sub("", node.span.text))):
        message = f"without quotes, {found[0]} is arithmetic and not a date"
        raise MlrError("wrong-type", message, 'write dates as "2024-12-31"', node.span)


def _is_list(node: Node) -> bool:
    if not isinstance(node, Call):
        return False
    return node.function == "c" or (node.function == "quantile" and "by" not in dict(node.keywords))


def _at(node: Node, action: Callable[..., Any], /, *given: Any, **named: Any) -> Any:
    """Call `action`, and point any error that it raises at a node."""
    try:
        return action(*given, **named)
    except MlrError as error:
        raise error.at(node.span) from None


def _word(parameter: Parameter, node: Node) -> bool | str:
    """Read an argument that is a bare word, or TRUE or FALSE."""
    word = node.name if isinstance(node, Name) else node.value if isinstance(node, Text) else None
    if word is not None and parameter.kind == "Word":
        return word
    if parameter.kind == "bool" and (word or "").upper() in _SWITCHES:
        return _SWITCHES[(word or "").upper()]
    wanted = "TRUE or FALSE" if parameter.kind == "bool" else "a word"
    name = parameter.name.replace("_", ".")
    hint = "type help and the function's name"
    if name == "na.rm":
        hint = "for groups, write by=, as in mean(x, by=g); for the larger of two columns, pmax(a, b)"
    raise MlrError("bad-argument", f"{name} must be {wanted}", hint)


def _converted(parameter: Parameter, value: Value) -> Any:
    """Convert an argument's value to the kind that its parameter takes."""
    match parameter.kind:
        case "Value":
            return value
        case "Numbers":
            return as_numbers(value)
        case "Column" | "Key":
            return as_column(value)
        case "Constants":
            return as_constants(value)
    constants, whole = as_constants(value), parameter.kind == "int"
    only = constants[0] if len(constants) == 1 else ""
    if isinstance(only, str) or not np.isfinite(only) or (whole and only % 1):
        message = f"{parameter.name} must be one {'whole number' if whole else 'number'}"
        raise MlrError("bad-argument", message, "type help and the function's name")
    return int(only) if whole else only

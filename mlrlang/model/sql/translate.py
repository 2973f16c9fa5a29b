"""This module translates an expression of the language into SQL, with what its calls learned written in."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from math import e
from typing import Any

import numpy as np

from mlrlang.data.column import Column
from mlrlang.data.table import Block
from mlrlang.expressions import operators
from mlrlang.expressions.catalog import look_up
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.expressions.functions.lookup import JOINED
from mlrlang.expressions.values import Value, as_constants, label
from mlrlang.model.sql import arithmetic, bases, dates, factors
from mlrlang.model.sql.fragments import NO_TEXT, Sql, Stages, cases, double, inexpressible, number, text
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Call, Chain, Name, Node, Unary

_SIGNS = {"==": "=", "!=": "<>", "&": "AND", "|": "OR"}
_SAME_IN_SQL = {"abs": "ABS", "sin": "SIN", "cos": "COS", "floor": "FLOOR", "ceiling": "CEIL"}
_LOG_BASES = {"log": e, "log2": 2.0, "log10": 10.0}
AS_COLUMN = "work it out as a column of the table first, and fit on that column"


@dataclass(frozen=True, eq=False)
class Translator:
    """A `Translator` translates expressions over some columns that are in SQL already."""

    columns: Mapping[str, Sql]
    sample: Block
    """It has those columns and no rows. Evaluating on it gives kinds, and the values of constants."""
    evaluator: Evaluator
    stages: Stages
    letters: Collection[str]
    """These are the letters of all the text that the model knows."""

    def column(self, node: Node) -> Sql:
        """Translate an expression that gives one column."""
        return self.basis(node)[0]

    def basis(self, node: Node) -> list[Sql]:
        """Translate an expression into its columns, of which a polynomial or a spline has several."""
        if isinstance(node, Name) and node.name in self.columns:
            return [self.columns[node.name]]
        value = self._value(node)
        if isinstance(value, Column) and not value.values.ndim:
            return [_constant(value)]
        match node:
            case Unary("!", operand):
                return [Sql(f"(NOT {self.column(operand).as_condition})", "logical")]
            case Unary(sign, operand):
                return [Sql(f"({sign}{self.column(operand).as_number})")]
            case Chain():
                assert isinstance(value, Column)
                return [replace(self._chain(node), kind=value.kind)]
            case Call("I"):
                return self.basis(node.children[0])
        assert isinstance(node, Call)
        found = self._call(node)
        if isinstance(found, Sql):
            return [found]
        kind = value.kind if isinstance(value, Column) else "number"
        return [Sql(found, kind)] if isinstance(found, str) else [Sql(self.stages.name(sql)) for sql in found]

    def _value(self, node: Node) -> Value:
        with np.errstate(all="ignore"):
            return self.evaluator.value(node, self.sample)

    def _fixed(self, node: Node) -> float | str | None:
        """Return the value of an expression that is the same in every row, or else None."""
        value = self._value(node)
        return as_constants(value)[0] if isinstance(value, Column) and not value.values.ndim else None

    def _chain(self, node: Chain) -> Sql:
        left_node, found = node.operands[0], self.column(node.operands[0])
        for count, (sign, right_node) in enumerate(zip(node.operators, node.operands[1:], strict=True), 1):
            if sign == "%in%":
                found = self._among(found, left_node, right_node)
            elif sign in ("&", "|"):
                found = Sql(
                    f"({found.as_condition} {_SIGNS[sign]} {self.column(right_node).as_condition})", "logical"
                )
            else:
                right = self._beside(right_node, left_node, sign) or self.column(right_node)
                found = self._binary(
                    sign, self._beside(left_node, right_node, sign) or found, right, right_node
                )
            left_node = Chain(node.operands[: count + 1], node.operators[:count])
            if count % 8 == 0:  # SQLite's parser has room for only so many open brackets.
                found = replace(found, sql=self.stages.name(found.sql))
        return found

    def _beside(self, node: Node, other: Node, sign: str) -> Sql | None:
        """Translate a constant as the other operand would hold it, if one is text and the other is not."""
        fixed, column = self._fixed(node), self._value(other)
        if fixed is None or not isinstance(column, Column) or isinstance(fixed, str) == column.coded:
            return None
        if column.coded and not column.values.ndim:
            return None
        return _literal(operators.as_held_by(fixed, column))

    def _binary(self, sign: str, left: Sql, right: Sql, right_node: Node) -> Sql:
        if left.coded:
            if sign not in ("==", "!="):
                raise inexpressible(
                    f"{sign} between texts, which each database orders its own way",
                    "list the levels with %in%",
                )
            return Sql(f"({left.as_text} {_SIGNS[sign]} {right.as_text})", "logical")
        a, b = left.as_number, right.as_number
        if sign in operators.COMPARISONS:
            return Sql(f"({a} {_SIGNS.get(sign, sign)} {b})", "logical")
        if sign == "/":
            return Sql(arithmetic.quotient(a, b))
        if sign == "%%":
            return Sql(arithmetic.remainder(a, b, self.stages))
        if sign == "^":
            fixed = self._fixed(right_node)
            return Sql(arithmetic.power(a, fixed if isinstance(fixed, float) else b, self.stages))
        return Sql(f"({a} {sign} {b})")

    def _among(self, x: Sql, node: Node, listing: Node) -> Sql:
        """Translate `%in%`, under which a missing value matches only a listed NA."""
        column, constants = self._value(node), as_constants(self._value(listing))
        assert isinstance(column, Column)
        present = [_literal(operators.as_held_by(each, column)).sql for each in constants if each == each]
        subject = x.as_text if x.coded else x.as_number
        listed = f"{subject} IN ({', '.join(present)})" if present else f"{subject} <> {subject}"
        return Sql(f"COALESCE({listed}, {'TRUE' if len(present) < len(constants) else 'FALSE'})", "logical")

    def _call(self, node: Call) -> Sql | str | list[str]:
        """Translate a call, or refuse one that SQL cannot express."""
        called, stages = look_up(node), self.stages
        name, learned = called.name, self.evaluator.learned.get(node, {})
        nodes = [
            (p.name, each) for p, each in called.evaluated(node) if p.kind in ("Numbers", "Column", "Key")
        ]
        if called.summarises:
            return factors.of_group(self._staged(dict(nodes)["by"]), learned)
        if name == "ifelse":
            return self._ifelse(node, **dict(nodes))
        operands = [self._staged(each) for _, each in nodes]
        with np.errstate(all="ignore"):
            given = self.evaluator.arguments(called, node, self.sample)[1]
        if name == JOINED:
            return factors.joined(operands[2:], learned, stages)
        if name == "interaction":
            return factors.crossed(called, operands, learned, stages)
        if name in ("pmin", "pmax"):
            values = [operand.as_number for operand in operands]
            return arithmetic.extreme(
                "<" if name == "pmin" else ">", values, given.get("na_rm", False), stages
            )
        if len(operands) == 1:
            general = self._of_any_kind(node, operands[0], given, learned)
            if found := general or self._of_number(name, operands[0].as_number, given, learned):
                return found
        raise inexpressible(unparse(node), AS_COLUMN).at(node.span)

    def _staged(self, node: Node) -> Sql:
        """Translate an expression, and give it a name unless it is a constant."""
        found = self.column(node)
        return found if self._fixed(node) is not None else replace(found, sql=self.stages.name(found.sql))

    def _of_any_kind(self, node: Call, x: Sql, given: Mapping[str, Any], learned: Any) -> Sql | str | None:
        """Translate a function whose one argument may be of any kind. Return None for any other."""
        called, stages = look_up(node), self.stages
        match called.name:
            case "factor" | "as.factor" | "C" | "relevel":
                return factors.recoded(called, x, given, learned, stages)
            case "cut":
                return factors.cut(called, x.as_number, given, learned, stages)
            case "lump":
                return factors.lumped(x, learned)
            case "lower":
                return factors.lowered(x, self.letters, stages)
            case "is.na":
                return f"({x.sql} IS NULL)"
            case "as.numeric":
                return factors.as_numeric(x, stages)
            case "as.Date":
                return dates.from_text(stages.name(x.as_text), stages) if x.coded else x.as_number
        return None

    def _of_number(self, name: str, x: str, given: Mapping[str, Any], learned: Any) -> str | list[str] | None:
        """Translate a function of one number. Return None for any other."""
        stages = self.stages
        if name in _SAME_IN_SQL:
            return f"{_SAME_IN_SQL[name]}({x})"
        if name in _LOG_BASES:
            return arithmetic.logarithm(x, given.get("base") or _LOG_BASES[name], stages)
        match name:
            case "offset":
                return x
            case "log1p":
                return arithmetic.logarithm(f"(1 + {x})", e, stages)
            case "exp":
                return arithmetic.exponential(x, stages)
            case "sqrt":
                return arithmetic.square_root(x, stages)
            case "round":
                return arithmetic.rounded(x, given.get("digits", 0), stages)
            case "center":
                return f"({x} - {number(learned)})"
            case "scale" | "standardize":
                return f"(({x} - {number(learned[0])}) / {number(learned[1])})"
            case "year" | "month" | "weekday":
                return dates.part_of_date(name, x, stages)
            case "poly":
                return bases.polynomial(x, given, learned, stages)
            case "ns" | "bs":
                return bases.spline(name, x, given, learned, stages)
        return None

    def _ifelse(self, node: Call, test: Node, yes: Node, no: Node) -> str:
        result = self._value(node)
        assert isinstance(result, Column)

        def side(branch: Node) -> str:
            fixed = self._fixed(branch)
            if result.coded and isinstance(fixed, float):
                return NO_TEXT if np.isnan(fixed) else text(label(fixed))
            if result.kind == "logical":
                return self.column(branch).as_condition
            found = self._staged(branch)
            return found.as_text if result.coded else found.as_number

        if test == Call("is.na", (no,)):  # As `fill` writes it.
            chosen = f"COALESCE({side(no)}, {side(yes)})"
        else:
            chosen = cases([("TRUE", side(yes)), ("FALSE", side(no))], subject=self.column(test).as_condition)
        return chosen if result.coded or result.kind == "logical" else double(chosen)


def _literal(value: float | str) -> Sql:
    return Sql(text(value), "factor") if isinstance(value, str) else Sql(number(value))


def _constant(value: Column) -> Sql:
    if value.coded:
        return Sql(NO_TEXT, "factor") if value.missing() else _literal(as_constants(value)[0])
    if value.kind == "logical":
        return Sql(f"({number(float(value.values))} <> 0)", "logical")
    return Sql(number(float(value.values)), value.kind)

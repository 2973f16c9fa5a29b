"""This module reads the parts of Stata's statements: terms, options and conditions.

In Stata's conditions a missing value is the largest of all.
"""

from __future__ import annotations

import re
from collections.abc import Container
from typing import NamedTuple

from mlrlang.commands.phrasebook.reply import Reply, split_outside_brackets
from mlrlang.errors import MlrError
from mlrlang.expressions.elsewhere import from_stata
from mlrlang.formula import column_names
from mlrlang.syntax import parse_expression, unparse
from mlrlang.syntax.nodes import COMPARISONS, Call, Chain, Dot, Name, Node, Number, Text, Unary, rewrite

MISSING_IS_LARGE = (
    "in Stata a missing value is larger than any number, and here a comparison with it is missing"
)
_ONLY_PRINT = "noheader notable nolog beta or irr eform first baselevels detail d clear replace"
"""These options change only what is printed, so a translation loses nothing without them."""
_RESPELLED = {
    r"~=": "!=",
    r"\bln\(": "log(",
    r"\bceil\(": "ceiling(",
    r"\bcond\(": "ifelse(",
    r"\b(?:mi|missing)\(": "is.na(",
    r"\b(min|max)\(": r"p\1(",
    r"\bsum\(": "cumsum(",
    r"\binlist\((\w+), ?([^()]*)\)": r"(\1 %in% c(\2))",
    r"\binrange\((\w+), ?([^(),]+), ?([^(),]+)\)": r"(\1 >= \2 & \1 <= \3)",
    r"\b(\w+)\[_n ?- ?(\d+)\]": r"lag(\1, \2)",
    r"\b(\w+)\[_n ?\+ ?(\d+)\]": r"lead(\1, \2)",
    r"\b_n\b": "row()",
    r"\b_N\b": "count()",
}


class Parts(NamedTuple):
    """`Parts` holds those of `arguments [if condition] [in rows] [weights] [, options]`."""

    arguments: str
    condition: str | None
    rows: str | None
    weights: tuple[str, str] | None
    options: dict[str, str]
    """These map each option to what is in the brackets after it, if anything."""

    @classmethod
    def of(cls, text: str) -> Parts:
        """Split what follows a command's word into its parts."""
        main, *rest = (
            split_outside_brackets(" " + text, ",") if text.strip()[:1] not in "," else ["", text.strip(", ")]
        )
        weights = re.search(r"\[(\w+) ?= ?([^\]]+)\]", main)
        rows = re.search(r"\bin (\d+)/(\d+)", main)
        for found in filter(None, (weights, rows)):
            main = main.replace(found[0], "")
        arguments, _, test = f" {main}".partition(" if ")
        options = (option.partition("(") for option in split_outside_brackets(" ".join(rest), " "))
        return cls(
            arguments.strip(),
            test.strip() or None,
            rows and f"row() >= {rows[1]} & row() <= {rows[2]}",
            weights and (weights[1], weights[2]),
            {name: inside.removesuffix(")").strip() for name, _, inside in options},
        )

    def reply(self, start: str, present: list[str] | None = None) -> Reply:
        """Start a reply that chooses the same rows. The columns `present` have no gaps in rows that count."""
        where = self.condition and condition(self.condition, present=present or ())
        return Reply(start, f"({where}) & {self.rows}" if where and self.rows else where or self.rows)

    def take(self, name: str, least: int) -> str | None:
        """Remove the option that abbreviates `name` to at least so many letters, and gives its contents."""
        found = next(
            (typed for typed in self.options if len(typed) >= least and name.startswith(typed)), None
        )
        return None if found is None else self.options.pop(found)

    def finish(self, reply: Reply, weighted: bool = False) -> Reply:
        """Return the reply, with every option that was not taken listed as lost."""
        left = (f"{name}({inside})" if inside else name for name, inside in self.options.items())
        reply.lost += [option for option in left if option not in _ONLY_PRINT.split()]
        if self.weights and not weighted:
            reply.lost.append("[{}={}]".format(*self.weights))
        return reply


def term(text: str) -> str:
    """Translate one word of a list of variables.

    Beside # a bare name is a factor, and `L(1/2).x` is two terms.
    """
    if found := re.fullmatch(r"([LFlf])\((\d\d?)/(\d\d?)\)\.(\w+)", text):
        steps = range(int(found[2]), int(found[3]) + 1)
        return " + ".join(from_stata(f"{found[1]}{step}.{found[4]}") if step else found[4] for step in steps)
    if found := re.fullmatch(r"c\.(\w+)(##?)c\.\1", text):  # In a formula, x:x is only x.
        return f"{found[1]} + I({found[1]}^2)" if found[2] == "##" else f"I({found[1]}^2)"
    if len(set(variables := re.split("#+", text))) < len(variables):
        raise MlrError("syntax", "a variable is crossed with itself")

    def variable(found: re.Match[str]) -> str:
        return from_stata(f"i.{found[0]}" if "#" in text and "." not in found[0] else found[0])

    return re.sub(r"[\w.]+", variable, text).replace("##", "*").replace("#", ":")


def expression(text: str) -> Node:
    """Parse one of Stata's expressions into a tree with our functions in it, or raise an error."""
    for theirs, ours in _RESPELLED.items():
        text = re.sub(theirs, ours, text)
    return rewrite(parse_expression(text), _unprefixed)


def _unprefixed(leaf: Node) -> Node:
    return parse_expression(from_stata(leaf.name)) if isinstance(leaf, Name) and "." in leaf.name else leaf


def condition(
    text: str, negated: bool = False, present: Container[str] = (), never_missing: bool = False
) -> str:
    """Write a condition that picks the rows that Stata's does, or the others if it is `negated`.

    The columns `present` have no gaps in rows that count. It may be missing for a row that it does not pick,
    unless it is to be `never_missing`.
    """

    def picking(node: Node, negated: bool) -> Node:
        if isinstance(node, Unary) and node.operator == "!":
            return picking(node.operand, not negated)
        if isinstance(node, Chain) and node.operators[0] in ("&", "|"):
            sign = {"&": "|", "|": "&"}[node.operators[0]] if negated else node.operators[0]
            return Chain(
                tuple(picking(part, negated) for part in node.operands), (sign,) * len(node.operators)
            )
        test, sides = _test(node)
        test = _not(test) if negated else test
        sides = [
            (side, holds) for side, holds in sides if any(n.name not in present for n in column_names(side))
        ]
        if not sides:
            return test
        if len(sides) == 2:
            return _with_gaps_as_infinite(test)
        holds, is_missing = sides[0][1], Call("is.na", (sides[0][0],))
        if holds != negated:
            return Chain((test, is_missing), ("|",))
        return Chain((test, _not(is_missing)), ("&",)) if never_missing else test

    return unparse(picking(expression(text), negated))


def _with_gaps_as_infinite(test: Node) -> Node:
    """Rewrite a comparison of two columns so that a missing value counts as infinite."""
    assert isinstance(test, Chain)
    filled = (Call("ifelse", (Call("is.na", (side,)), Name("Inf"), side)) for side in test.operands)
    return Chain(tuple(filled), test.operators)


def _test(node: Node) -> tuple[Node, list[tuple[Node, bool]]]:
    """Return one test, and each side with whether Stata's test holds if that side alone is missing."""
    if isinstance(node, Call) and node.function == "is.na":
        tests = tuple(Call("is.na", (argument,)) for argument in node.arguments)
        return (Chain(tests, ("|",) * (len(tests) - 1)) if tests[1:] else node), []
    if isinstance(node, Chain) and node.operators[0] == "%in%":
        return node, [(node.operands[0], False)]
    if not (isinstance(node, Chain) and node.operators[0] in COMPARISONS):
        node = Chain((node, Number(0.0)), ("!=",))
    (left, right), sign = node.operands, node.operators[0]
    if right in (Dot(), Text("")):
        return (Call("is.na", (left,)) if sign in ("==", ">=") else _not(Call("is.na", (left,)))), []
    return node, [(left, sign in (">", ">=", "!=")), (right, sign in ("<", "<=", "!="))]


def _not(node: Node) -> Node:
    if isinstance(node, Unary) and node.operator == "!":
        return node.operand
    if isinstance(node, Chain) and node.operators[0] in COMPARISONS:
        opposite = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
        return Chain(node.operands, (opposite[node.operators[0]],))
    return Unary("!", node)

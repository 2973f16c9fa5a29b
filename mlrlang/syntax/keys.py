"""This module reads keys. A key is a column or a call, or several crossed with `:` or `^`."""

from __future__ import annotations

from mlrlang.errors import MlrError
from mlrlang.syntax.nodes import Call, Chain, Name, Node
from mlrlang.syntax.printing import unparse


def several(node: Node) -> tuple[Node, ...]:
    """Return the distinct keys that `a + b:c` or `c(a, b)` lists, and refuse arithmetic."""
    is_sum = isinstance(node, Chain) and set(node.operators) == {"+"}
    is_list = isinstance(node, Call) and node.function == "c" and bool(node.children)
    if is_sum or is_list:
        return tuple(dict.fromkeys(key for child in node.children for key in several(child)))
    parts(node)
    return (node,)


def parts(key: Node) -> tuple[Node, ...]:
    """Return the columns and calls that one key crosses, and refuse anything else."""
    if isinstance(key, Name) or (isinstance(key, Call) and key.function != "c"):
        return (key,)
    if isinstance(key, Chain) and set(key.operators) <= {":", "^"}:
        return tuple(dict.fromkeys(part for operand in key.operands for part in parts(operand)))
    text = unparse(key)
    hint = f"to group by its value, write I({text})"
    if len(key.children) > 1 and all(isinstance(child, Name | Call) for child in key.children):
        hint = f"for a group of each combination, write {':'.join(map(unparse, key.children))}; {hint}"
    raise MlrError("bad-key", f"{text} is no key: groups come from a column or a call", hint, key.span)


def as_factor(key: Node) -> Node:
    """Return an expression for a key's groups as a factor, to be learned and evaluated like any other."""
    factors = tuple(Call("as.factor", (part,), span=part.span) for part in parts(key))
    return factors[0] if len(factors) == 1 else Call("interaction", factors, span=key.span)


def crossed(node: Node) -> Node:
    """Return the one key that crosses all those listed, which is what `by=a + b` means."""
    crossing = tuple(dict.fromkeys(part for key in several(node) for part in parts(key)))
    if len(crossing) == 1:
        return crossing[0]
    return Chain(crossing, (":",) * (len(crossing) - 1), span=node.span)


def of_factor(factor: Node) -> Node:
    """Return the key from which `as_factor` made an expression."""
    if not isinstance(factor, Call) or factor.function != "interaction":
        return factor.children[0]
    return Chain(tuple(map(of_factor, factor.arguments)), (":",) * (len(factor.arguments) - 1))

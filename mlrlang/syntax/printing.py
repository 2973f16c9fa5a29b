"""This module writes nodes as text, spaced as R prints them and with only the brackets that they need."""

from __future__ import annotations

from mlrlang.syntax.nodes import Call, Chain, Dot, Name, Node, Number, Text, Tilde, Unary
from mlrlang.wording import quote_name

_LEVELS = ("=", "|", "&", "!", "== != < <= > >=", "+ -", "* /", "%% %in%", ":", "sign", "^", "atom")
_PRECEDENCE = {operator: rank for rank, level in enumerate(_LEVELS) for operator in level.split()}
_TIGHT = frozenset(["/", "^", ":", "%%"])


def quote_text(text: str) -> str:
    """Put text in quotes, as a script must spell it."""
    if '"' in text and "'" not in text:
        return f"'{text}'"
    return '"' + text.replace('"', '""') + '"'


def unparse(node: Node, backticks: bool = True) -> str:
    """Write text that parses back to an equal node. Without backticks it is for reading only."""
    spell = quote_name if backticks else str
    match node:
        case Name(name):
            return spell(name)
        case Number(value):
            return repr(float(value)).removesuffix(".0")
        case Text(value):
            return quote_text(value)
        case Dot():
            return "."
        case Call(function, arguments, keywords):
            parts = [unparse(argument, backticks) for argument in arguments]
            parts += [f"{spell(key)} = {unparse(value, backticks)}" for key, value in keywords]
            return f"{spell(function)}({', '.join(parts)})"
        case Unary(operator, operand):
            return operator + _bracketed(operand, _precedence(node), backticks)
        case Chain((base, exponent), ("^",)):
            left = _bracketed(base, _PRECEDENCE["atom"], backticks)
            return f"{left}^{_bracketed(exponent, _PRECEDENCE['sign'], backticks)}"
        case Chain(operands, operators):
            least = _precedence(node) + 1
            parts = [_bracketed(operands[0], least, backticks)]
            for operator, operand in zip(operators, operands[1:], strict=True):
                parts += [operator if operator in _TIGHT else f" {operator} "]
                parts += [_bracketed(operand, least, backticks)]
            return "".join(parts)
        case Tilde(response, right, fixed, first_stage):
            left = "" if response is None else _bracketed(response, _PRECEDENCE["&"], backticks) + " "
            parts = [
                _bracketed(part, _PRECEDENCE["&"], backticks) for part in (right, fixed, first_stage) if part
            ]
            return f"{left}~ {' | '.join(parts)}"
    raise TypeError(f"cannot print {node!r}")


def _precedence(node: Node) -> int:
    match node:
        case Chain(operators=operators):
            return _PRECEDENCE[operators[0]]
        case Unary("!"):
            return _PRECEDENCE["!"]
        case Unary():
            return _PRECEDENCE["sign"]
        case Number(value) if value < 0:
            return _PRECEDENCE["sign"]
    return _PRECEDENCE["atom"]


def _bracketed(node: Node, least: int, backticks: bool) -> str:
    """Write an operand, in brackets if it binds less tightly than the precedence `least`."""
    text = unparse(node, backticks)
    return text if _precedence(node) >= least else f"({text})"


def label_of(node: Node | None) -> str:
    """Write an expression as a heading or a sentence shows it."""
    return unparse(node, backticks=False) if node else ""

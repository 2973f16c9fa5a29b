"""The grammar at work: a pattern for its terminals, and a loop that follows its LALR tables."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

from mlrlang.syntax.builders import Builders

if TYPE_CHECKING:
    from mlrlang.syntax.tokens import Token

_BUILDERS = Builders()


class Unexpected(Exception):
    """No rule can take this token."""

    def __init__(self, token: Token) -> None:
        self.token = token


@cache
def _tables() -> dict[str, Any]:
    from mlrlang.syntax import tables

    return tables.load()


@cache
def terminals() -> re.Pattern[str]:
    """One named group for each terminal. Some group matches at every position of any text."""
    return re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _tables()["terminals"].items()))


def run(start: str, tokens: Iterable[Token]) -> Any:
    """What the builders make of the tokens, the last of which is of type $END."""
    tables = _tables()
    actions, rules = tables["states"], tables["rules"]
    first, last = tables["starts"][start]
    states, values = [first], list[Any]()
    for token in tokens:
        while (action := actions[states[-1]].get(token.type)) is not None and action < 0:
            rule = rules[~action]
            size = len(rule["parts"])
            values[-size:] = [_reduced(rule, values[-size:])]
            del states[-size:]
            states.append(actions[states[-1]][rule["name"]])
            if token.type == "$END" and states[-1] == last:
                return values[-1]
        if action is None:
            break
        states.append(action)
        values.append(token)
    raise Unexpected(token)


def _reduced(rule: dict[str, Any], values: list[Any]) -> Any:
    parts: list[Any] = []
    for role, value in zip(rule["parts"], values, strict=True):
        if role == "keep":
            parts.append(value)
        elif role == "splice" and parts:
            parts += value
        elif role == "splice":
            parts = value  # Growing the same list keeps a long sum linear.
    if builder := getattr(_BUILDERS, rule["builder"], None):
        return builder(parts)
    return parts if rule["name"].startswith("_") else parts[0]

"""The grammar at work: a pattern for its terminals, and a loop that follows its LALR tables."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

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


class _Rule(NamedTuple):
    name: str
    roles: Sequence[str]
    """For each part: keep it, splice in its own parts, or drop it."""
    build: Callable[[list[Any]], Any]
    passes_on: bool
    """Whether it only renames its one part, as every level of precedence does to a lone operand."""


@cache
def _rules() -> list[_Rule]:
    return [
        _Rule(
            rule["name"],
            rule["parts"],
            getattr(_BUILDERS, rule["builder"], _same if rule["name"].startswith("_") else itemgetter(0)),
            rule["parts"] == ["keep"] and rule["builder"] in ("chain", "equation", "atom", "signed"),
        )
        for rule in _tables()["rules"]
    ]


def _same(parts: list[Any]) -> list[Any]:
    return parts


def run(start: str, tokens: Iterable[Token]) -> Any:
    """What the builders make of the tokens, the last of which is of type $END."""
    tables, rules = _tables(), _rules()
    actions = tables["states"]
    first, last = tables["starts"][start]
    states = [first]
    values: list[Any] = []
    for token in tokens:
        kind = token.type
        while (action := actions[states[-1]].get(kind)) is not None and action < 0:
            name, roles, build, passes_on = rules[~action]
            if not passes_on:
                size = len(roles)
                values[-size:] = [build(_parts(roles, values[-size:]))]
                del states[len(states) - size + 1 :]
            states[-1] = actions[states[-2]][name]
            if kind == "$END" and states[-1] == last:
                return values[-1]
        if action is None:
            break
        states.append(action)
        values.append(token)
    raise Unexpected(token)


def _parts(roles: Sequence[str], values: list[Any]) -> list[Any]:
    parts: list[Any] = []
    for at, role in enumerate(roles):
        if role == "keep":
            parts.append(values[at])
        elif role == "splice" and parts:
            parts += values[at]
        elif role == "splice":
            parts = values[at]  # Growing the same list keeps a long sum linear.
    return parts

"""This module translates SAS's statements."""

from __future__ import annotations

import re

from mlrlang.commands.phrasebook.reply import Pattern, Reply
from mlrlang.commands.phrasebook.words import word_hint

_SEARCHES = {
    "forward": ("forward", {"enter": "0.5"}),
    "backward": ("backward", {"stay": "0.1"}),
    "stepwise": ("stepwise", {"enter": "0.15", "stay": "0.15"}),
    "adjrsq": ("best", {"by": "adjr2"}),
    "cp": ("best", {"by": "cp"}),
}
"""For each value of SELECTION=, these give our method and its options under PROC REG's defaults."""
_LEVELS = {"sle": "enter", "slentry": "enter", "sls": "stay", "slstay": "stay"}
_ONLY_PRINT = "vif tol clb cli clm stb r p influence spec dw ss1 ss2 ss3 solution details collin"
"""These options change only what is printed, so a translation loses nothing without them."""
_PROCEDURES = {
    "means": "describe",
    "summary": "summarise total = sum(x) by=g",
    "sort": "sort a, -b",
    "glm": "fit y ~ a + factor(g)",
}


def _model(found: re.Match[str]) -> Reply:
    terms = re.sub(r" ?([*|]) ?", r"\1", found["inputs"]).split()
    terms = [_term(term) for term in terms]
    rest = re.sub(r" ?= ?", "=", (found["rest"] or "").lower())
    given = dict(option.partition("=")[::2] for option in rest.split())
    reply = Reply(f"fit {found['y']} ~ {' + '.join(terms)}")
    if given.pop("noint", None) is not None:
        reply.start += " - 1"
    if {"hcc", "white", "acov"} & set(given):
        reply.options["se"] = f"HC{given.pop('hccmethod', 0)}"
        given = {name: value for name, value in given.items() if name not in ("hcc", "white", "acov")}
    if given.get("selection") in _SEARCHES:
        method, options = _SEARCHES[given.pop("selection")]
        typed = {_LEVELS[name]: given.pop(name) for name in list(given) if _LEVELS.get(name) in options}
        reply.then = " ".join([f"select {method}", *map("=".join, (options | typed).items())])
    reply.lost = [
        f"{name}={value}".rstrip("=") for name, value in given.items() if name not in _ONLY_PRINT.split()
    ]
    return reply


def _term(term: str) -> str:
    """Translate a term. In SAS x*x is a square, a*b an interaction alone, and a|b both with theirs."""
    factors = term.split("*")
    if len(factors) > len(set(factors)):
        powers = {name: factors.count(name) for name in factors}
        return ":".join(name if power == 1 else f"I({name}^{power})" for name, power in powers.items())
    return term.replace("*", ":").replace("|", "*")


def _procedure(found: re.Match[str]) -> str:
    name = found[1].lower()
    if name in _PROCEDURES:
        return f"that is done with: {_PROCEDURES[name]}"
    return word_hint(name) or "there are no procedures: help lists the commands"


PATTERNS: list[Pattern] = [
    (r"(?i:model) (?P<y>[\w.]+) ?= ?(?P<inputs>[\w.*| ]+)(?:/(?P<rest>.*))?", _model),
    (r"(?i:proc) (\w+).*", _procedure),
    (r"(?i:class) (\w+).*", lambda found: f"text is a factor already; for numbers write factor({found[1]})"),
    (r"(?i:(sl(?:stay|s|entry|e)) ?= ?([\d.]+))", lambda found: Reply(
        f"select {'backward stay' if found[1][2] in 'sS' else 'forward enter'}={found[2]}"
    )),
]  # fmt: skip

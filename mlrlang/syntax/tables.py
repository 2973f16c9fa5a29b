"""Lark's LALR tables for the grammar, as plain JSON.

Importing Lark and analysing the grammar take as long as importing NumPy, so the tables are kept beside the
grammar, with its checksum. Run this module to write them again.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any
from zlib import crc32

_PACKAGE = Path(__file__).parent.parent
_FOLDER = _PACKAGE / "grammar" if (_PACKAGE / "grammar").is_dir() else _PACKAGE.parent / "grammar"
GRAMMAR = _FOLDER / "mlrlang.lark"
TABLES = _FOLDER / "tables.json"
STARTS = ("statement", "formula", "expression")


def load() -> dict[str, Any]:
    grammar = GRAMMAR.read_text(encoding="utf-8")
    kept = json.loads(TABLES.read_bytes())
    return kept if kept["checksum"] == crc32(grammar.encode()) else build(grammar)


def build(grammar: str) -> dict[str, Any]:
    """In `states`, an action from 0 up is the state to shift to, and ~n reduces by rule n."""
    from lark import Lark
    from lark.parsers.lalr_analysis import Shift

    lark: Any = Lark(grammar, parser="lalr", lexer="basic", start=list(STARTS))
    table = lark.parse_interactive("", start=STARTS[0]).parser_state.parse_conf.parse_table
    rules = sorted(
        lark.rules, key=lambda rule: (str(rule.origin.name), [part.name for part in rule.expansion])
    )
    # Lark numbers its states differently on each run. Here they are numbered as they are reached.
    reached = [table.start_states[start] for start in STARTS]
    states = []
    for state in reached:
        actions = {}
        for symbol, (action, target) in sorted(table.states[state].items()):
            if action is Shift and target not in reached:
                reached.append(target)
            actions[str(symbol)] = reached.index(target) if action is Shift else ~rules.index(target)
        states.append(actions)
    terminals = sorted(lark.terminals, key=lambda terminal: (-terminal.priority, terminal.name))
    return {
        "checksum": crc32(grammar.encode()),
        "terminals": {terminal.name: terminal.pattern.to_regexp() for terminal in terminals},
        "starts": {start: [at, reached.index(table.end_states[start])] for at, start in enumerate(STARTS)},
        "rules": [
            {
                "name": str(rule.origin.name),
                "builder": str(rule.alias or rule.origin.name),
                "parts": [_role(symbol) for symbol in rule.expansion],
            }
            for rule in rules
        ],
        "states": states,
    }


def _role(symbol: Any) -> str:
    """As in Lark's own trees: punctuation is dropped, and a rule named _so gives its parts to its parent."""
    if symbol.is_term:
        return "drop" if symbol.filter_out else "keep"
    return "splice" if symbol.name.startswith("_") else "keep"


if __name__ == "__main__":
    TABLES.write_bytes(
        json.dumps(build(GRAMMAR.read_text(encoding="utf-8")), separators=(",", ":")).encode() + b"\n"
    )

"""This module writes the manual's table of which commands work after which method of fitting."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from mlrlang.commands.manual import distinct_commands
from mlrlang.estimators.methods import METHODS, Method, Need

_ASKED_AS_THEY_RUN: Mapping[str, Mapping[str, Sequence[Need]]] = {
    "select": {"select backward": ("rows", "covariance"), "select best": ("rows", "least-squares")},
    "stability": {"stability": ("rows", "covariance")},
    "outliers": {"outliers remove": ("rows", "least-squares")},
    "plot": {"plot qq": ("rows", "least-squares"), "plot influence": ("rows", "least-squares")},
}
"""These statements need more than their commands declare. A test runs every cell of the table."""


def statements() -> dict[str, Sequence[Need]]:
    """Give each statement that not every model can answer, with what it needs."""
    found: dict[str, Sequence[Need]] = {}
    for command in distinct_commands():
        if command.requires and command.name != "select":
            found[command.name] = command.requires
        found.update(_ASKED_AS_THEY_RUN.get(command.name, {}))
    return found


def works(method: Method, statement: str, needs: Sequence[Need]) -> bool:
    """Say whether a statement works on a model of this method that still has its rows."""
    if statement == "explain" and method.grouped:
        return False
    return all(method.allows(statement, need) for need in needs)


def lines() -> Iterator[str]:
    """Give the table as Markdown. Methods that agree share a row, and statements a column."""
    columns: dict[tuple[bool, ...], list[str]] = {}
    for statement, needs in statements().items():
        opened = "rows" not in needs
        cells = (*(works(method, statement, needs) for method in METHODS.values()), opened)
        columns.setdefault(cells, []).append(f"`{statement}`")
    order = sorted(columns, key=sum, reverse=True)
    rows: dict[tuple[str, ...], list[str]] = {}
    for place, method in enumerate(METHODS.values()):
        marks = (_mark(cells[place]) for cells in order)
        rows.setdefault((*marks, _errors(method)), []).append(_typed(method))
    rows[(*(_mark(cells[-1]) for cells in order), "")] = ["a model from `open`, at most"]

    yield f"| after | {' | '.join(', '.join(columns[cells]) for cells in order)} | standard errors |"
    yield "|---" * (len(order) + 2) + "|"
    for row, names in rows.items():
        yield f"| {', '.join(names)} | {' | '.join(row)} |"


def _mark(allowed: bool) -> str:
    return "yes" if allowed else "–"


def _typed(method: Method) -> str:
    """Show what is typed in a `fit` to get a method."""
    words = [] if method.name == "ols" else [f"method={method.name}"]
    if method.fixed_effects:
        words.insert(0, "\\| firm")
    if method.instruments:
        words.append("\\| d ~ z")
    if method.grouped:
        words.append("by=g")
    return f"`{' '.join(words)}`" if words else "least squares"


def _errors(method: Method) -> str:
    if not method.clustered:
        return "none"
    return ", ".join([*method.errors, "clustered"])

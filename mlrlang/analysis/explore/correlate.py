"""This module reports the correlation of each two columns, on the rows where both have a value."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset, names
from mlrlang.expressions.profile import ExpressionColumns, Profile, profiles
from mlrlang.result import Grid, Note, Result
from mlrlang.stats.descriptive.pairs import CACHED_ROWS, PairBlock, correlation_p, pearson
from mlrlang.stats.descriptive.ranks import spearman
from mlrlang.syntax import label_of, unparse
from mlrlang.syntax.nodes import Name, Node
from mlrlang.wording import counted, listed, quote_name, unique_names

_MOST_IN_MATRIX = 12
"""Up to so many columns print as a matrix. Of more, the strongest pairs are printed."""
_STRONGEST_PAIRS = 20
_MOST_COLUMNS = 3_000


def correlate(dataset: Dataset, nodes: Sequence[Node] = (), method: str = "pearson") -> Result:
    """Correlate the resolved expressions with each other.

    One alone is correlated with every numeric column, and with none given all of those are paired.
    Correlations guide the choice of inputs, so rows that a split holds out are not looked at.
    """
    rows, one_with_all = dataset.training, len(set(nodes)) == 1
    expressions, notes = _chosen_columns(dataset, list(dict.fromkeys(nodes)))
    nodes, known = expressions.nodes, profiles(expressions)
    n, r, p = _spearman(expressions) if method == "spearman" else _pearson(expressions, known)
    labels = np.array([label_of(node) for node in nodes], object)
    a, b = np.triu_indices(len(nodes), 1)
    if one_with_all:
        a, b = a[a == 0], b[a == 0]
    pairs = Grid({"a": labels[a], "b": labels[b], "n": n[a, b], "r": r[a, b], "p": p[a, b]})

    fewest, most = int(n[a, b].min()), int(n[a, b].max())
    if fewest < rows.n_rows:
        between = f"{fewest:,} to {most:,}" if fewest < most else f"{most:,}"
        message = f"Each pair uses the rows where both have a value: {between} of {rows.n_rows:,}."
        notes.append(Note("omitted", message))
    notes += _undefined_notes(nodes, known, method, a[np.isnan(r[a, b])], b[np.isnan(r[a, b])])
    if one_with_all or len(nodes) > _MOST_IN_MATRIX:
        tables = {
            "pairs": replace(pairs, printed=_strongest_first(pairs, one_with_all)),
            "matrix": _matrix_table(labels, r, "ratio", shown=False),
        }
    else:
        tables = {
            "pairs": replace(pairs, shown=False),
            "matrix": _matrix_table(labels, r, "ratio"),
            "p_values": _matrix_table(labels, p, "p", "p-values"),
        }
    used = counted(rows.n_rows, "row" if dataset.roles is None else "training row")
    return Result(
        {"method": method, "n": rows.n_rows},
        tables,
        notes,
        title=f"{method.capitalize()} correlations: {used}",
        figures=(),
    )


def _chosen_columns(dataset: Dataset, nodes: list[Node]) -> tuple[ExpressionColumns, list[Note]]:
    """Return the columns to correlate, with a note on any that were left out."""
    fields, notes = dataset.fields, []
    names.inputs([node for node in nodes if isinstance(node, Name)], fields)
    for node, column in zip(nodes, ExpressionColumns.learned(dataset.training, nodes).sample(), strict=True):
        if column.coded:
            text = unparse(node)
            hint = (
                f"count it with table {text}, or see how well it predicts a column y with screen y ~ {text}"
            )
            raise MlrError("wrong-type", f"{text} is text, and a correlation needs numbers", hint, node.span)
    if len(nodes) < 2:
        usable = {name: f for name, f in fields.items() if f.kind != "factor" and not f.identifier}
        if faulty := [quote_name(name) for name, field in usable.items() if field.fault]:
            message = f"Left out: {listed(faulty)}, which cannot be used as read."
            notes.append(Note("left-out", message, f"to see why: describe {faulty[0]}"))
        nodes = list(
            dict.fromkeys([*nodes, *(Name(name) for name, field in usable.items() if not field.fault)])
        )
    if len(nodes) < 2:
        message = (
            f"a correlation needs two columns of numbers, and there is {'only one' if nodes else 'none'}"
        )
        raise MlrError("wrong-type", message, "describe shows each column's type")
    if len(nodes) > _MOST_COLUMNS:
        message = f"{len(nodes):,} columns are too many to correlate at once; the limit is {_MOST_COLUMNS:,}"
        raise MlrError("limit", message, "name those that you want, as in correlate a, b, c")
    return ExpressionColumns.learned(dataset.training, nodes), notes


def _pearson(
    expressions: ExpressionColumns, known: Sequence[Profile]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return n, r and p as square arrays. A column with an infinite value has no correlations."""
    infinite = [any(profile.infinite) for profile in known]

    def as_block(columns: Sequence[np.ndarray]) -> PairBlock:
        # Their correlations are undefined, but their rows still count.
        return PairBlock([np.sign(x) if bad else x for x, bad in zip(columns, infinite, strict=True)])

    moments = [
        replace(profile.moments, n=profile.n, mean=0.0, low=-1.0, high=1.0) if bad else profile.moments
        for profile, bad in zip(known, infinite, strict=True)
    ]
    found = pearson(
        lambda task: expressions.map(
            lambda block: task(as_block([column.values for column in block])), CACHED_ROWS
        ),
        moments,
        expressions.rows.n_rows,
    )
    r = np.where(np.logical_or.outer(infinite, infinite), np.nan, found.r)
    return found.n, r, correlation_p(r, found.n)


def _spearman(expressions: ExpressionColumns) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    expressions.rows.require_in_memory("correlate method=spearman")
    block = expressions.rows.gather(expressions.columns)
    return spearman([expressions.evaluator.numbers(node, block) for node in expressions.nodes])


def _undefined_notes(
    nodes: Sequence[Node], known: Sequence[Profile], method: str, a: np.ndarray, b: np.ndarray
) -> Iterator[Note]:
    """Explain why the pairs of columns at `a` and `b` have no correlation."""
    causes = {
        "no values": [not profile.n for profile in known],
        "only one value": [profile.constant for profile in known],
        "infinite values": [any(profile.infinite) and method == "pearson" for profile in known],
    }
    parts = [
        f"{listed(unparse(node) for node, marked in zip(nodes, marks, strict=True) if marked)} ({cause})"
        for cause, marks in causes.items()
        if any(marks)
    ]
    blamed = np.any(list(causes.values()), axis=0)
    if len(rest := np.flatnonzero(~blamed[a] & ~blamed[b])):
        couples = listed(
            (f"{unparse(nodes[a[at]])} with {unparse(nodes[b[at]])}" for at in rest), 3, len(rest)
        )
        parts.append(f"{couples} (one does not vary on the rows that they share)")
    if parts:
        yield Note("undefined", f"No correlation for {'; '.join(parts)}.")


def _matrix_table(
    labels: np.ndarray, cells: np.ndarray, style: str, title: str | None = None, shown: bool = True
) -> Grid:
    """Return a square table of some figure, which prints as the triangle under its diagonal."""
    *names, corner = unique_names([*labels, "name"])
    look: dict[str, Any] = {"data": True, "styles": dict.fromkeys(names, style), "headings": {corner: ""}}
    grid = Grid({corner: labels, **dict(zip(names, cells, strict=True))}, title, shown=shown, **look)
    if len(labels) > _MOST_IN_MATRIX:
        return grid
    lower = {name: [""] * at + cells[at, at + 1 :].tolist() for at, name in enumerate(names[:-1])}
    return replace(grid, printed=Grid({corner: labels[1:], **lower}, title, **look))


def _strongest_first(pairs: Grid, one_with_all: bool) -> Grid:
    """Return the table of pairs as it is printed, with the largest correlations first."""
    order = np.argsort(-np.abs(pairs.columns["r"]), kind="stable")
    footer = "The strongest come first."
    return Grid(
        {name: cells[order] for name, cells in pairs.columns.items()},
        headings={"a": "Column", "b": "With"},
        most_rows=None if one_with_all else _STRONGEST_PAIRS,
        footer=footer if one_with_all else f'{footer} export matrix "matrix.csv" writes them as a square.',
    )

"""This module reports what each column holds, for `describe`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import inf, nan
from typing import Any

import numpy as np

from mlrlang.analysis.tables.views import missing_counts
from mlrlang.data.column import Column
from mlrlang.expressions import Dataset
from mlrlang.expressions.profile import ExpressionColumns, Profile, profiles, ranked
from mlrlang.result import WHOLE_ROWS, Grid, Note, Result
from mlrlang.stats.descriptive.order import interpolated, quantile_ranks
from mlrlang.syntax import label_of, unparse
from mlrlang.syntax.nodes import Name, Node
from mlrlang.wording import counted, listed, quote_name

QUARTILES = (0, 0.25, 0.5, 0.75, 1)
SPREAD = ("min", "q1", "median", "q3", "max")
_FIELDS = ("name", "type", "n", "missing", "mean", "sd", *SPREAD, "levels")
COMMONEST = 3
"""So many of a factor's commonest levels are named."""
_LEVEL_CHARACTERS = 24


def describe(dataset: Dataset, nodes: Sequence[Node] = ()) -> Result:
    """Describe some resolved expressions, or every column.

    Held-out rows count, since each column is seen alone.
    """
    countless = [] if nodes else list(filter(dataset.rows.has_countless_levels, dataset.fields))
    wanted = list(dict.fromkeys(nodes)) or [Name(name) for name in dataset.fields]
    nodes = [node for node in wanted if not (isinstance(node, Name) and node.name in countless)]
    expressions = ExpressionColumns.learned(dataset.rows, nodes)
    known = profiles(expressions)
    rows = [_row(node, profile, dataset.n_rows) for node, profile in zip(nodes, known, strict=True)]
    numeric = [at for at, profile in enumerate(known) if profile.counts is None and profile.n]
    ranks = [quantile_ranks(known[at].n, QUARTILES) for at in numeric]
    for at, values in zip(
        numeric, ranked(expressions.only(numeric), [known[at] for at in numeric], ranks), strict=True
    ):
        rows[at].update(zip(SPREAD, interpolated(values, known[at].n, QUARTILES).tolist(), strict=True))
    for name, missing in missing_counts(dataset, countless).items():
        row = {
            "name": name,
            "type": dataset.fields[name].kind,
            "n": dataset.n_rows - missing,
            "missing": missing,
        }
        rows.insert(wanted.index(Name(name)), {**row, "levels": None, "commonest": "not counted"})

    tables = tables_of(rows)
    gaps = sum(row["missing"] for row in rows)
    heading = [counted(dataset.n_rows, "row"), counted(len(rows), "column")]
    heading.append(counted(gaps, "missing value") if gaps else "no missing values")
    if dataset.roles is not None:
        heading.append("held-out rows included")
    return Result(
        {"rows": dataset.n_rows, "columns": len(rows)},
        tables,
        [*_notes(dataset, nodes, known), *_uncounted(countless)],
        title=", ".join(heading),
        figures=(),
    )


def tables_of(rows: Sequence[dict[str, Any]], key: str | None = None) -> dict[str, Grid]:
    """Return the table `columns` for programs, and a table to print for each type. `key` heads any groups."""
    numbers = [row for row in rows if row["type"] == "number"]
    dates = [_as_dates(row) for row in rows if row["type"] == "date"]
    factors = [row for row in rows if "levels" in row]
    tables = {
        "numbers": _table(["n", "missing", "mean", "sd", *SPREAD], numbers, key),
        "dates": _table(["n", "missing", *SPREAD], dates, key),
        "factors": _table(["type", "n", "missing", "levels", "commonest"], factors, key),
    }
    tables = {name: grid for name, grid in tables.items() if len(grid)}
    fields = _FIELDS if key is None else ("name", "by", *_FIELDS[1:])
    alone = next(iter(tables.values())) if len(tables) == 1 else None
    return {"columns": Grid.of_rows(fields, rows, shown=False, printed=alone), **tables}


def _table(fields: Sequence[str], rows: Sequence[dict[str, Any]], key: str | None) -> Grid:
    """Return the printed table of one type. Without groups, n is hidden, as the missing values imply it."""
    hidden = [] if any(row["missing"] for row in rows) else ["missing"]
    headings = {
        name: "SD" if name == "sd" else name.capitalize()
        for name in fields
        if name in ("mean", "sd", *SPREAD)
    }
    styles = dict.fromkeys(headings, "brief")
    if key is None:
        hidden.append("n")
    else:
        fields, headings = ["by", *fields], {**headings, "by": key}
    return Grid.of_rows(
        ["name", *fields], rows, hidden=hidden, headings=headings, styles=styles, most_rows=WHOLE_ROWS
    )


def _row(node: Node, profile: Profile, rows: int) -> dict[str, Any]:
    """Return a column's row of figures, still without its quartiles."""
    row: dict[str, Any] = {
        "name": label_of(node),
        "type": profile.kind,
        "n": profile.n,
        "missing": rows - profile.n,
    }
    below, above = profile.infinite
    if below and above:
        row["mean"] = nan
    elif below or above:
        row["mean"] = inf if above else -inf
    else:
        row |= {"mean": profile.moments.mean, "sd": profile.moments.sd}
    if profile.counts is not None:
        distinct = len(profile.present)
        first = profile.commonest(COMMONEST)
        commonest = commonest_levels([profile.levels[at] for at in first], profile.counts[first], distinct)
        row |= {
            "levels": distinct,
            "commonest": "all differ" if distinct == profile.n > COMMONEST else commonest,
        }
    return row


def commonest_levels(levels: Sequence[str], counts: np.ndarray, distinct: int) -> str:
    """Spell out the commonest of so many `distinct` levels, each with its count."""
    text = ", ".join(f"{_shortened(level)} ({count:,})" for level, count in zip(levels, counts, strict=True))
    return f"{text}, …" if distinct > len(levels) else text


def _shortened(level: str) -> str:
    return level if len(level) <= _LEVEL_CHARACTERS else level[: _LEVEL_CHARACTERS - 1] + "…"


def _as_dates(row: dict[str, Any]) -> dict[str, Any]:
    """Return a date column's row with its quartiles written as dates."""
    days = np.array([row.get(name, nan) for name in SPREAD])
    if not np.isfinite(days).all():
        return row
    cells = Column("date", days if days[0] % 1 or days[-1] % 1 else np.floor(days)).cells()
    return row | dict(zip(SPREAD, cells, strict=True))


def _uncounted(names: Sequence[str]) -> Iterator[Note]:
    if quoted := list(map(quote_name, names)):
        message = f"The levels of {listed(quoted)} are too many to count within memory=."
        yield Note("many-levels", message, f"to count them all the same: describe {quoted[0]}")


def _notes(dataset: Dataset, nodes: Sequence[Node], known: Sequence[Profile]) -> Iterator[Note]:
    pairs = list(zip(nodes, known, strict=True))
    if not dataset.n_rows:
        return
    if empty := [unparse(node) for node, profile in pairs if not profile.n]:
        yield Note("empty", f"No values at all in {listed(empty)}.")
    if same := [unparse(node) for node, profile in pairs if profile.constant]:
        yield Note("constant", f"Only one value in {listed(same)}.")
    if infinite := [unparse(node) for node, profile in pairs if any(profile.infinite)]:
        message = f"Infinite values in {listed(infinite)}, which a fit will refuse."
        yield Note("infinite", message, f"to leave those rows out: filter abs({infinite[0]}) < Inf")
    fields = {node.name: dataset.fields.get(node.name) for node in nodes if isinstance(node, Name)}
    if faults := {name: field.fault for name, field in fields.items() if field and field.fault}:
        (_, first), *others = faults.items()
        more = (
            f" {listed(quote_name(name) for name, _ in others)} cannot be used as read either."
            if others
            else ""
        )
        yield Note(first.code, f"{first.message}.{more}", first.hint)

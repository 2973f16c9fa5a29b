"""This module ties a typed formula to a table, by resolving its names and choosing the columns of its dot."""

from __future__ import annotations

import re
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mlrlang.data.column import Field
from mlrlang.design.design import Design, learn_design
from mlrlang.design.variable import Variable
from mlrlang.errors import MlrError
from mlrlang.expressions import Rows, names
from mlrlang.formula import Formula, Tilde, column_names, expand, has_dot
from mlrlang.result import Note
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Name, Node
from mlrlang.wording import counted, listed, quote_name

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|serial))$|[a-z]I[dD]$|^[A-Z]ID$")
_KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|serial))$|[a-z]I[dD]$|^[A-Z]ID$")
_COUNTER_NAME = re.compile(
    r"(?i)index|idx|row(_?(name|num|number|no)s?)?|no\.?|nr|#|unnamed: \d+|\.\.\.\d+|level_0"
)
"""A serial number under either of these names is no time. One called day, t or order may be."""
FEW_ROWS = 5
"""A factor with fewer rows a level than this flatters a fit."""


@dataclass(frozen=True, eq=False)
class Bound:
    """A `Bound` formula has its names matched to a table's columns, and its dot expanded."""

    formula: Formula
    tree: Tilde
    dotted: tuple[str, ...] = ()
    """These columns came in by the dot alone."""
    notes: tuple[Note, ...] = ()


def resolved(tree: Tilde, fields: Collection[str]) -> Tilde:
    """Spell each column in a formula as the table does."""
    return tree.map(lambda part: names.resolve(part, fields))


def bind(tree: Tilde, fields: Mapping[str, Field], unwanted: Container[str] = ()) -> Bound:
    """Resolve and expand a formula without reading a row.

    The dot leaves out identifiers and those `unwanted`.
    """
    tree = resolved(tree, fields)
    if not has_dot(tree):
        return Bound(expand(tree), tree)
    named = {name.name for name in column_names(tree)}
    labels = [name for name, field in fields.items() if field.identifier]
    dot = [name for name, field in fields.items() if not field.identifier and name not in unwanted]
    left_out = [quote_name(name) for name in labels if name not in named]
    message = f"The dot leaves out {listed(left_out)}: row labels, or text that differs in every row."
    notes = (Note("identifier", message),) if left_out else ()
    return Bound(expand(tree, dot), tree, tuple(name for name in dot if name not in named), notes)


def design_for(
    bound: Bound,
    rows: Rows,
    weights: Node | None = None,
    cluster: Node | None = None,
    text_response: bool = False,
    solved: bool = True,
    by: Node | None = None,
) -> tuple[Design, list[Note]]:
    """Learn the design that a user asked for, with notes on what the dot brought in or left out."""
    notes, constants, serials = list(bound.notes), list[str](), list[str]()
    if empty := [name for name in bound.dotted if 0 < rows.table.n_rows == rows.fields[name].missing]:
        notes.append(
            Note("empty", f"The dot leaves out {listed(map(quote_name, empty))}: empty in every row.")
        )
        bound = bind(bound.tree, rows.fields, empty)
    while True:
        design = learn_design(bound.formula, rows, weights, cluster, text_response, solved, by)
        single = [variable for variable in design.spec.used if variable.levels and len(variable.levels) == 1]
        counters = _row_labels(design, bound.dotted)
        if not (single or counters):
            break
        serials += counters
        for variable in single:
            if not (isinstance(variable.node, Name) and variable.node.name in bound.dotted):
                raise _one_level(variable)
            constants.append(variable.node.name)
        bound = bind(bound.tree, rows.fields, [*empty, *constants, *serials])
    if serials:
        named = " + ".join(map(quote_name, serials))
        message = f"The dot leaves out {listed(map(quote_name, serials))}: a serial number is no measurement."
        notes.append(Note("identifier", message, f"to use it all the same: update . ~ . + {named}"))
    if constants:
        message = f"The dot leaves out {listed(map(quote_name, constants))}: the same in every row used."
        notes.append(Note("constant", message))
    return design, [*notes, *_doubts(design, bound.dotted)] if bound.dotted else notes


def _row_labels(design: Design, dotted: Sequence[str]) -> list[str]:
    """List the columns of a dot that are serial numbers, and are named as labels rather than as times."""
    rows, found = design.rows, []
    for name in dotted:
        if name not in design.ranges or (rows.index is not None and rows.index.time == Name(name)):
            continue
        low, high = design.ranges[name]
        counts_rows = _COUNTER_NAME.fullmatch(name) and high - low <= 1.1 * rows.table.n_rows
        if (counts_rows or _KEY_NAME.search(name)) and _is_serial(name, rows, low, high):
            found.append(name)
    return found


def _one_level(variable: Variable) -> MlrError:
    text, level = unparse(variable.node), (variable.levels or "?")[0]
    message = f'{text} is "{level}" in every row used, so it explains nothing'
    return MlrError("constant", message, "leave it out of the formula", variable.node.span)


def _doubts(design: Design, dotted: Sequence[str]) -> Iterator[Note]:
    """Yield notes on columns of a dot that look like serial numbers, or that have too many levels."""
    variables = {name: variable for name in dotted if (variable := design.spec.variables.get(Name(name)))}
    ranges = {name: design.ranges[name] for name in variables if name in design.ranges}
    if serials := serial_numbers(design.rows, ranges):
        yield serial_note(serials, _leaving_out(serials))
    n = design.rows.n_rows
    thin = {
        quote_name(name): len(variable.levels)
        for name, variable in variables.items()
        if variable.levels and len(variable.levels) > max(n / FEW_ROWS, 3)
    }
    if thin:
        sizes = listed(f"{name} has {counted(count, 'level')}" for name, count in thin.items())
        message = f"{sizes} for {counted(n, 'row')}: with so few rows a level, the fit flatters itself."
        yield Note("many-levels", message, _leaving_out(list(thin)))


def _leaving_out(columns: Sequence[str]) -> str:
    return f"to leave {'it' if len(columns) == 1 else 'them'} out: update . ~ . - {' - '.join(columns)}"


def serial_numbers(rows: Rows, ranges: Mapping[str, tuple[float, float]]) -> list[str]:
    """List, as they must be typed, those of the columns with these ranges that look like serial numbers."""
    return [quote_name(name) for name, (low, high) in ranges.items() if _is_serial(name, rows, low, high)]


def serial_note(serials: Sequence[str], hint: str) -> Note:
    """Make the note on columns that look like serial numbers."""
    verdict = "looks like a serial number, not a measurement"
    if len(serials) > 1:
        verdict = "look like serial numbers, not measurements"
    return Note("serial-number", f"{listed(serials)} {verdict}.", hint)


def _is_serial(name: str, rows: Rows, low: float, high: float) -> bool:
    """Say whether a column has whole numbers, and is named like an id or counts the rows with few gaps."""
    if rows.fields[name].kind != "number" or low % 1 or high % 1 or high - low + 1 < 0.9 * rows.n_rows:
        return False
    if _ID_NAME.search(name):
        return True
    if rows.n_rows < 10 or high - low > 1.1 * rows.table.n_rows:
        return False
    steps = rows.map(lambda block: int(np.count_nonzero(np.diff(block.columns[name].values) >= 1)), [name])
    return sum(steps) >= 0.98 * (rows.n_rows - 1)

"""This module evaluates `assert` on the last result's values, the model's, and summaries of columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import isnan, nan
from numbers import Real
from typing import TYPE_CHECKING, Any

from mlrlang.commands.declaration import commands
from mlrlang.commands.outline import MODEL_VALUES, Outline
from mlrlang.commands.session import Session
from mlrlang.errors import MlrError, closest
from mlrlang.formula import column_names
from mlrlang.result import Grid, Result
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Call, Name, Node, rewrite
from mlrlang.syntax.values import to_node
from mlrlang.wording import listed

if TYPE_CHECKING:
    from mlrlang.expressions import Dataset

Sourced = tuple[str, Any]
"""This pairs the words for where a figure came from with its value."""


def last_result(session: Session) -> Result | None:
    """Find the last result of a statement about a table or a model."""
    return next(
        (result for result in reversed(session.results) if commands()[result.command].is_analysis), None
    )


def known_values(session: Session) -> dict[str, Sourced]:
    """Collect the values that `assert` can name, with their sources. The last result's hide the model's."""
    last, model = last_result(session), session.current_model
    sources: dict[str, Mapping[str, Any]] = {"the model": model.values if model else {}}
    if last:
        sources[last.command] = last.values
    return {name: (source, value) for source, values in sources.items() for name, value in values.items()}


def asserted(session: Session, condition: Node) -> Result:
    """Evaluate a condition with each figure in the place of its name. It is an error if it does not hold."""
    from mlrlang.analysis.tables.summarise import with_summaries

    known, used = known_values(session), dict[str, Sourced]()

    def worked_out(call: Call) -> Node:
        if found := _summary(session, call, known):
            known[unparse(call)] = found
            return Name(unparse(call))
        return call

    in_figures = with_summaries(condition, worked_out)
    for name in _names_in(in_figures):
        if name.name not in known:
            columns = session.current_table.fields if session.current_table else ()
            raise _unknown_value(name, list(known), name.name in columns)
        used[name.name] = known[name.name]
    values = {name: value for name, (_, value) in used.items()}
    figures = listed(
        (f"{name} is {_shown(value)} (from {source})" for name, (source, value) in used.items()), 20
    )
    figures = f": {figures}" if figures else ""
    if not _holds(rewrite(in_figures, lambda leaf: _filled(leaf, values))):
        message = f"{unparse(condition)} does not hold{figures}"
        raise MlrError("assertion-failed", message, "the statements after it were not run")
    return Result(values, text=[f"{unparse(condition)} holds{figures}."], figures=())


def check_names(outline: Outline, condition: Node) -> None:
    """Refuse, without running a script, the names that no statement so far could have given a value."""
    from mlrlang.analysis.tables.summarise import with_summaries

    of_models, possible = MODEL_VALUES.split(), ["columns", "rows", *known_values(outline.session)]
    for command in commands().values():
        (of_models if command.needs == "model" else possible).extend(command.values.split())
    if outline.current_model:
        possible += of_models
    columns = (outline.table.fields or ()) if outline.current_table else ()
    for name in _names_in(with_summaries(condition, lambda _: Name("NA"))):
        if name.name in possible:
            continue
        if name.name in of_models:
            raise _unknown_value(name, [], name.name in columns)
        error = _unknown_value(name, possible, name.name in columns)
        if name.name not in columns and not closest(name.name, possible):
            error.hint = 'export values "-" lists those of the statement before it'
        raise error


def _names_in(condition: Node) -> list[Name]:
    """List the names in a condition, but for constants such as TRUE."""
    from mlrlang.expressions.evaluate import CONSTANTS

    return [name for name in column_names(condition) if name.name not in CONSTANTS]


def _unknown_value(name: Name, known: Sequence[str], is_column: bool) -> MlrError:
    """Make the error for a name that is not among those `known`."""
    if is_column:
        hint = f"test a column by a summary, as in assert count(is.na({unparse(name)})) == 0"
    elif near := closest(name.name, known):
        hint = f"did you mean {near}?"
    elif known:
        hint = f"the last result and the model have {listed(known, 30)}"
    else:
        hint = "put it after the statement whose figures it tests"
    return MlrError("unknown-value", f"there is no value named {name.name}", hint, name.span)


def _summary(session: Session, call: Call, known: Mapping[str, Sourced]) -> Sourced | None:
    """Work out a summary such as `min(r2)` on the first table that has its columns, if any has."""
    from mlrlang.analysis.tables.summarise import summarise

    names, table = list(dict.fromkeys(name.name for name in _names_in(call))), session.current_table
    for source, grid in _grids(session, names) if names else ():
        if set(names) <= set(grid.columns):
            table = _columns_of(grid, names)
            # A group without a figure must not slip through a gate on the worst one.
            is_bare = call.function != "count" and isinstance(call.children[0], Name)
            if is_bare and table.fields[names[0]].missing:
                return source, nan
            if is_bare and call.function in ("min", "max"):
                source += _where_extreme(grid, names[0], call.function)
            break
    else:
        source = "the data"
        if table is None or not set(names) <= set(table.fields):
            _refuse_single_figures(call, [name for name in names if name in known], known)
            return None
    rows = summarise(table, [(Name("value"), call)], None)[0].rows
    return source, rows.gather(["value"]).columns["value"].cells().tolist()[0]


def _where_extreme(grid: Grid, field: str, function: str) -> str:
    """Name the group that has a table's "min" or "max" of a field, if its rows are of groups."""
    if "group" not in grid.columns or grid.stream or not len(grid):
        return ""
    extreme = min if function == "min" else max
    row = extreme(range(len(grid)), key=grid.columns[field].__getitem__)
    return f", for {grid.columns['group'][row]}"


def _grids(session: Session, names: Sequence[str]) -> Iterator[tuple[str, Grid]]:
    """Yield the last result's tables, then the model's unless the last result has values of these names."""
    from mlrlang.model.summary import summary

    last, printed = last_result(session), session.printed()
    for title in last.tables if last else ():
        if title in printed:
            yield f"the table {title}", printed[title].tables[title]
    if session.current_model and not (last and set(names) & set(last.values)):
        for title, grid in summary(session.model).tables.items():
            yield f"the table {title}", grid


def _columns_of(grid: Grid, names: Sequence[str]) -> Dataset:
    """Make a table from some columns of a result's grid."""
    import numpy as np

    from mlrlang.data.column import Column
    from mlrlang.data.frames import from_frame
    from mlrlang.expressions import Dataset

    parts: dict[str, list[Any]] = {name: [] for name in names}
    for block in grid.blocks():
        for name in names:
            parts[name].append(block[name].cells() if isinstance(block[name], Column) else block[name])
    return Dataset.loaded(from_frame({name: np.concatenate(cells) for name, cells in parts.items()}))


def _refuse_single_figures(call: Call, names: Sequence[str], known: Mapping[str, Sourced]) -> None:
    """Refuse a summary of a value that is one figure, such as `min(rmse)` with no groups."""
    for name in names:
        source, value = known[name]
        if not isinstance(value, list | tuple):
            message = f"{name} is one figure (from {source}), so {call.function}() has nothing to range over"
            raise MlrError("bad-argument", message, f"test {name} itself", call.span)


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, Real) and isnan(value))


def _shown(value: Any) -> str:
    if _is_missing(value):
        return "missing"
    if isinstance(value, list | tuple):
        return f"c({', '.join(map(_shown, value))})"
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def _filled(leaf: Node, values: dict[str, Any]) -> Node:
    """Replace a figure's name by its value. A missing one becomes the empty column that `_holds` has."""
    if not isinstance(leaf, Name) or leaf.name not in values:
        return leaf
    value = values[leaf.name]
    if _is_missing(value) or (isinstance(value, list) and not value):
        return Name("missing")
    return to_node(value)


def _holds(condition: Node) -> bool:
    """Evaluate a condition as `filter` would, on a table whose one cell, `missing`, is missing."""
    from mlrlang.data.frames import from_frame
    from mlrlang.expressions import Dataset
    from mlrlang.expressions.conditions import rows_where

    return bool(rows_where(Dataset(from_frame({"missing": [nan]})).rows, condition)[0].n_rows)

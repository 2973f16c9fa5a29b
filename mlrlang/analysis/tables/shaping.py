"""This module changes a table's columns and rows, for `let`, `filter`, `keep`, `drop` and `rename`."""

from __future__ import annotations

from collections.abc import Sequence

from mlrlang.analysis.tables.views import Change, overview
from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset, names
from mlrlang.result import Note
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Name, Node
from mlrlang.wording import counted, listed, quote_name


def let(dataset: Dataset, name: str, expression: Node) -> Change:
    """Add or replace a column, and note any values that are undefined."""
    expression = names.resolve(expression, dataset.fields)
    if name not in dataset.fields and len(twins := names.matching(name, dataset.fields)) == 1:
        # `let price = log(price)` replaces a column Price, since that is what the name means there.
        name = twins[0] if twins[0] in names.inputs([expression], dataset.fields) else name
    changed, count = dataset.let(name, expression)
    field, notes = changed.fields[name], list(dataset.absent_levels(expression))
    if count:
        message = f"{unparse(expression)} is infinite or undefined in {counted(count, 'row')}."
        notes.append(Note("undefined", message, "logarithms need values above 0, and nothing divides by 0"))
    gaps = f", missing in {counted(field.missing, 'row')}" if field.missing else ""
    verb = "Replaced" if name in dataset.fields else "Added"
    return _said(changed, f"{verb} {quote_name(name)}: {field.kind}{gaps}.", notes)


def filter_rows(dataset: Dataset, condition: Node) -> Change:
    """Keep the rows where a condition holds."""
    changed, unknown = dataset.matching(condition)
    message = f"{counted(unknown, 'row')} dropped because the condition is missing there."
    notes = [Note("omitted", message, "to keep them, add: | is.na(...)")] if unknown else []
    notes += dataset.absent_levels(names.resolve(condition, dataset.fields))
    return _said(changed, f"Kept {changed.n_rows:,} of {counted(dataset.n_rows, 'row')}.", notes)


def keep(dataset: Dataset, columns: Sequence[Name]) -> Change:
    """Keep only some columns. Those that hold the index's groups must be among them."""
    kept = names.kept(dataset.fields, columns)
    for name in dataset.group_columns:
        if name not in kept:
            hint = f"keep it, and write y ~ . - {quote_name(name)}; or first undo the index: index none"
            raise MlrError("indexed-column", f"{quote_name(name)} holds the groups of the index", hint)
    changed = dataset.keep(kept)
    return _said(changed, f"Now {changed.size}.")


def drop(dataset: Dataset, columns: Sequence[Name]) -> Change:
    """Remove some columns, but never all."""
    return keep(dataset, [Name(name) for name in names.dropped(dataset.fields, columns)])


def rename(dataset: Dataset, pairs: Sequence[tuple[Name, Name]]) -> Change:
    """Give columns new names. In each pair the new name comes first."""
    said = []
    for new, old in pairs:
        former = names.to_rename(new, old, dataset.fields)
        dataset = dataset.rename(new.name, former)
        said.append(f"{quote_name(former)} is now {quote_name(new.name)}")
    return _said(dataset, f"{listed(said)}.")


def columns_named(dataset: Dataset, columns: Sequence[Name]) -> dict[str, Name]:
    """Return the columns that some typed names mean, each with its name as it was typed."""
    return {names.column_named(name.name, dataset.fields, name.span): name for name in columns}


def _said(dataset: Dataset, sentence: str, notes: Sequence[Note] = ()) -> Change:
    return dataset, overview(dataset, [sentence], notes)

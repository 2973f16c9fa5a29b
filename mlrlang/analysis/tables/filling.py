"""This module replaces missing values for `fill`, in the table and in the new rows that a model is given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isnan

from mlrlang.analysis.tables.shaping import columns_named
from mlrlang.analysis.tables.views import Change, missing_counts, overview
from mlrlang.data.column import Column
from mlrlang.digits import datum_or_text
from mlrlang.errors import MlrError
from mlrlang.expressions import Dataset, names
from mlrlang.expressions.evaluate import CONSTANTS, Evaluator
from mlrlang.expressions.steps import Step, plan
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Call, Name, Node, Text
from mlrlang.wording import counted, listed, quote_name

_SUMMARIES = (Name("mean"), Name("median"))


def fill(
    dataset: Dataset, columns: Sequence[Name], value: Node, but: Sequence[Name] = (), by: Node | None = None
) -> Change:
    """Fill some columns, or with none named all that suit the value. `by` learns a summary within groups.

    A step is recorded even where nothing is missing now, since new rows may have gaps.
    """
    if by and value not in _SUMMARIES:
        raise MlrError("bad-option", "by= goes with a summary", "write with=median or with=mean", by.span)
    by = by and names.resolve(by, dataset.fields)
    spared = columns_named(dataset, but)
    chosen = columns_named(dataset, columns or _columns_of_dot(dataset, value, by))
    chosen = {name: typed for name, typed in chosen.items() if name not in spared}
    if not chosen:
        hint = 'numbers take with=median or with=0, and text takes with="none"'
        raise MlrError(
            "no-columns", f"no column is of a kind that {unparse(value)} could fill", hint, value.span
        )
    missing, fillers, visible = missing_counts(dataset, chosen), {}, list(dataset.fields)
    for name, typed in chosen.items():
        column, field = Name(name, span=typed.span), dataset.fields[name]
        filler = _filler(column, field.kind, value, dataset)
        if by and isinstance(filler, Call):
            filler = _coalesce(replace(filler, keywords=(("by", by),)), filler)
        dataset = dataset.with_lags(filler)
        step = dataset.step(name, replace(_coalesce(column, filler), span=value.span))
        step = replace(step, fills="named" if columns else "dot")
        cell = _one_value(dataset, step, filler)
        fillers[name] = f"its {unparse(value)} by {unparse(by)}" if by else _spelled(cell, filler)
        if field.kind == "number" and isinstance(cell, float) and not isnan(cell):
            field = replace(field, missing=0)
        else:
            field = replace(dataset.looked_over(step)[0], label=field.label)
        dataset = dataset.after(step, field).keep(visible)
    said = _filled_sentence(fillers, missing)
    if not columns and any(missing.values()):
        said += " A fit leaves the gaps of its own response unfilled."
    return dataset, overview(dataset, [said])


def _coalesce(first: Node, second: Node) -> Call:
    """Return an expression that is `first`, or `second` wherever `first` is missing."""
    return Call("ifelse", (Call("is.na", (first,)), second, first))


def _one_value(dataset: Dataset, step: Step, filler: Node) -> object:
    """Return the number or date that a filler gives every row, or None if it is anything else."""
    found = Evaluator(step.learned).value(filler, dataset.rows.sample(step.inputs))
    if isinstance(found, Column) and not found.values.ndim and not found.coded:
        return Column(found.kind, found.values[None]).cells().tolist()[0]
    return None


def _spelled(cell: object, filler: Node) -> str:
    return unparse(filler) if cell is None else datum_or_text(cell)


def _is_bare_level(value: Node, dataset: Dataset) -> bool:
    """Say whether a value is a word without quotes that can only be a level, as in `with=none`."""
    if not isinstance(value, Name) or value in _SUMMARIES:
        return False
    return value.name not in (*dataset.fields, *CONSTANTS)


def _columns_of_dot(dataset: Dataset, value: Node, by: Node | None) -> list[Name]:
    """Return the columns that suit a value. Identifiers, groups and times are never made up."""
    kind = "factor" if isinstance(value, Text) or _is_bare_level(value, dataset) else "number"
    keys = {*plan(dataset.rows.steps, dataset.index.columns)[1], *dataset.group_columns}
    keys.update(names.inputs([by], dataset.fields) if by else ())
    return [
        Name(name)
        for name, field in dataset.fields.items()
        if field.kind == kind
        and not (field.fault or field.identifier or name in keys)
        and not (value in _SUMMARIES and field.missing >= dataset.n_rows)
    ]


def _filled_sentence(fillers: Mapping[str, str], missing: Mapping[str, int]) -> str:
    """Say which columns were filled with what."""
    gappy = sorted((name for name in fillers if missing[name]), key=lambda name: -missing[name])
    if not gappy:
        return f"No gaps now in {listed(map(quote_name, fillers))}. Those of new rows will be filled."
    if len(gappy) > 1 and len({fillers[name] for name in gappy}) == 1:
        where = listed((f"{quote_name(name)} ({missing[name]:,})" for name in gappy), 8)
        return f"Filled {sum(missing[name] for name in gappy):,} gaps with {fillers[gappy[0]]}, in {where}."
    said = [f"{counted(missing[name], 'gap')} in {quote_name(name)} with {fillers[name]}" for name in gappy]
    if len(said) > 5:
        said[5:] = [f"those of {counted(len(said) - 5, 'more column')}"]
    return f"Filled {listed(said, 6)}."


def _filler(column: Name, kind: str, value: Node, dataset: Dataset) -> Node:
    """Return the expression that goes in a column's gaps, or refuse a value that does not suit the column."""
    quoted = quote_name(column.name)
    if isinstance(value, Name) and value in _SUMMARIES:
        if kind in ("factor", "logical"):
            level = "FALSE" if kind == "logical" else '"none"'
            hint = f"fill it with a level: fill {quoted} with={level}"
            raise MlrError(
                "wrong-type", f"{quoted} is not numeric, so it has no {value.name}", hint, column.span
            )
        return Call(value.name, (column,), span=value.span)
    if value == Name("mode") and "mode" not in dataset.fields:
        hint = f"table {quoted} shows the commonest value; fill with that"
        raise MlrError("bad-option", "with= takes a value, median or mean, not mode", hint, value.span)
    if isinstance(value, Name) and kind == "factor" and _is_bare_level(value, dataset):
        return Text(value.name, span=value.span)
    if isinstance(value, Text) and kind == "date":
        return Call("as.Date", (value,), span=value.span)
    if isinstance(value, Text) and kind in ("number", "logical"):
        hint = f"fill it with a number, mean or median: fill {quoted} with=median"
        raise MlrError(
            "wrong-type", f"{quoted} holds numbers, and cannot be filled with text", hint, value.span
        )
    return names.resolve(value, dataset.fields)

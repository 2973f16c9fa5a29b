"""This module applies the value labels of Stata, SPSS, SAS and R. A label never changes a value."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mlrlang.data.cells.extremes import lies_far_outside
from mlrlang.data.cells.raw import as_text
from mlrlang.data.column import Column, Field, Kind
from mlrlang.errors import MlrError
from mlrlang.wording import quote_name


def with_value_labels(
    name: str, column: Column, field: Field, labels: Mapping[float, str], known: Kind | None
) -> tuple[Column, Field]:
    """Make numbers a factor if all have labels, or mixed if labelled ones lie far outside the rest.

    `known` is the kind that the column had in the training file, which it then keeps.
    """
    present = ~column.missing()
    values, places = np.unique(column.values[present], return_inverse=True)
    labelled = np.isin(values, list(labels))
    rest = values[~labelled]
    far = np.zeros(len(values), bool)
    if len(rest) > 1:
        far[labelled] = [lies_far_outside(value, rest[0], rest[-1]) for value in values[labelled].tolist()]
    if known in ("factor", "mixed"):
        kind = known
    elif far.any():
        kind = "mixed"
    elif labelled.any() and labelled.all() and not known:
        kind = "factor"
    else:
        return column, field
    digits = as_text(Column("number", values)).to_pylist()
    names = [
        labels.get(value, "").strip() or text for value, text in zip(values.tolist(), digits, strict=True)
    ]
    uses = Counter(names)
    levels = tuple(n if uses[n] == 1 or n == d else f"{n} ({d})" for n, d in zip(names, digits, strict=True))
    codes = np.full(len(present), -1, np.int32)
    codes[present] = places
    if kind == "factor":
        return Column(kind, codes, levels, values), replace(field, kind=kind)
    fault = None
    if far.any():
        row, quoted = int(np.argmax(np.append(far, False)[codes])), quote_name(name)
        code, label = digits[codes[row]], names[codes[row]]
        message = f'{quoted} holds numbers, but row {row + 1} has "{label}", the label of the code {code}'
        hint = f"use as.numeric({quoted}), which makes such cells missing, or factor({quoted}) for categories"
        fault = MlrError("mixed-column", message, hint)
    return Column(kind, codes, levels, np.where(far, np.nan, values)), replace(field, kind=kind, fault=fault)


def joined_labels(name: str, by_file: list[Mapping[float, str]]) -> dict[float, str]:
    """Join a column's value labels from several files, which must agree."""
    joined: dict[float, str] = {}
    for labels in by_file:
        for value, label in labels.items():
            if joined.setdefault(value, label) != label:
                message = f'{name} = {value:g} means "{joined[value]}" in one file and "{label}" in another'
                raise MlrError("different-columns", message, "narrow the pattern to files that agree")
    return joined

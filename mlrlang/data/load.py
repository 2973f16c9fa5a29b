"""A file's name to a table, with what was found on the way."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mlrlang.data.column import Column, Field
from mlrlang.data.table import MemoryTable, Table
from mlrlang.errors import MlrError, closest
from mlrlang.result import Note, counted, listed

EXAMPLES = {
    "deliveries": "ten delivery trips: miles, deliveries, the price of gas, and hours of travel",
    "startups": "synthetic: what 50 startups spent, their city, and their profit",
    "ads": "synthetic: three advertising budgets, and the products sold",
    "cement": "Hald's data: four ingredients of 13 cements, and the heat given off as they set",
}


class Loaded(NamedTuple):
    table: Table
    notes: list[Note]
    summary: str


def load(path: str | os.PathLike[str], **options: Any) -> Loaded:
    import pyarrow as pa
    from pyarrow import csv

    from mlrlang.data import arrow

    if not Path(path).is_file():
        raise MlrError("missing-file", f"no file named {path}", "check the name and its folder")
    parse = csv.ParseOptions(delimiter="\t" if str(path).endswith(".tsv") else ",")
    convert = csv.ConvertOptions(null_values=["", "NA"], strings_can_be_null=True)
    read = csv.read_csv(path, parse_options=parse, convert_options=convert)
    columns, fields = {}, {}
    for name, chunks in zip(read.column_names, read.columns, strict=True):
        array = arrow.whole(chunks)
        if pa.types.is_string(array.type):
            coded = arrow.call("dictionary_encode", array)
            levels, order = np.unique(np.array(coded.dictionary.to_pylist(), object), return_inverse=True)
            column = Column("factor", np.append(order, -1)[arrow.to_numpy(coded.indices, -1)], tuple(levels))
        else:
            kind: Any = "logical" if pa.types.is_boolean(array.type) else "number"
            column = Column(kind, arrow.to_numpy(arrow.cast(array, pa.float64(), safe=False)))
        columns[name or "row_label"] = column
        distinct = 1 < len(column.levels) == len(array) - array.null_count
        fields[name or "row_label"] = Field(column.kind, array.null_count, distinct or not name)
    summary = f"{counted(read.num_rows, 'row')} and {counted(len(columns), 'column')} from {Path(path).name}"
    return Loaded(MemoryTable(columns, fields, read.num_rows), [], summary)


def load_example(name: str) -> Loaded:
    if name not in EXAMPLES:
        near = closest(name, EXAMPLES)
        hint = f"did you mean {near}?" if near else f"the examples are {listed(EXAMPLES)}"
        raise MlrError("unknown-example", f"no example named {name}", hint)
    table, notes, _ = load(Path(__file__).with_name("examples") / f"{name}.csv")
    size = f"{counted(table.n_rows, 'row')} and {counted(len(table.fields), 'column')}"
    return Loaded(table, notes, f"{size} from the example {name} ({EXAMPLES[name]})")

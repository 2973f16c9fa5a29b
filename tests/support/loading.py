"""Loading small files made on the spot, and seeing a table as plain lists."""

from pathlib import Path

import numpy as np
import pytest

from mlrlang.data.load import load
from mlrlang.errors import MlrError


def columns_of(table):
    """Dates as ISO text, and None for what is missing."""
    names = list(table.fields)
    found = {name: [] for name in names}
    for block in table.map(lambda block: block, names):
        for name, column in block.columns.items():
            cells = column.cells()
            cells = (
                [str(cell).removesuffix("T00:00:00") for cell in cells]
                if column.kind == "date"
                else cells.tolist()
            )
            found[name] += [
                None if gone else cell for cell, gone in zip(cells, column.missing(), strict=True)
            ]
    return found


def state_of(table):
    """All that a model could learn from a table."""
    sample = table.sample(list(table.fields)).columns
    fields = {
        name: (field.kind, field.missing, field.identifier, str(field.fault), list(sample[name].levels))
        for name, field in table.fields.items()
    }
    numbers = {name: np.array2string(c.numbers) for name, c in sample.items() if c.numbers is not None}
    return table.n_rows, fields, numbers, columns_of(table), table.reading


class Read:
    def __init__(self, folder, content, name="d.csv", **options):
        self.path = Path(folder) / name
        if content is not None:
            self.path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.table, self.notes, self.summary = load(self.path, **options)
        self.columns = columns_of(self.table)
        self.kinds = {name: field.kind for name, field in self.table.fields.items()}
        self.codes = [note.code for note in self.notes]

    def fault(self, name):
        return str(self.table.fields[name].fault)


def refusal(folder, content, name="d.csv", **options):
    with pytest.raises(MlrError) as caught:
        Read(folder, content, name, **options)
    assert caught.value.hint
    return caught.value

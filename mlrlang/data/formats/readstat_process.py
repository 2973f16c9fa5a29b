"""This module runs ReadStat in a process of its own, since it is in C and a damaged file can crash it.

Its arguments are pyreadstat's function, the file, and their options as JSON. It writes a pickled list with a
dict for each column. With `text_only`, the columns of numbers are described but left empty.
"""

from __future__ import annotations

import json
import pickle
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyreadstat


def _columns(
    function: str, path: str, catalog: str | None = None, text_only: bool = False, **options: Any
) -> Iterator[dict[str, Any]]:
    with Path(path).open("rb") as file:
        read = partial(
            getattr(pyreadstat, function), output_format="dict", disable_datetime_conversion=True, **options
        )
        values, metadata = read(file, metadataonly=text_only)
        text = [name for name in values if metadata.readstat_variable_types[name] == "string"]
        if text_only and text:
            file.seek(0)
            values |= read(file, usecols=text)[0]
    label_sets = pyreadstat.read_sas7bcat(catalog, output_format="dict")[1] if catalog else metadata
    for name in list(values):
        cells, stored_as = values.pop(name), metadata.readstat_variable_types[name]
        labels = label_sets.value_labels.get(metadata.variable_to_label.get(name), {})
        if stored_as != "string":
            cells = np.array(cells, "f4" if stored_as == "float" else "f8")
        yield {
            "name": name,
            "cells": cells,
            "format": metadata.original_variable_types[name] or "",
            "label": metadata.column_names_to_labels.get(name),
            "value_labels": {float(code): text for code, text in labels.items() if not isinstance(code, str)},
        }


if __name__ == "__main__":
    pickle.dump(list(_columns(sys.argv[1], sys.argv[2], **json.loads(sys.argv[3]))), sys.stdout.buffer)

"""This module has what Stata, SPSS and SAS files share: the library ReadStat, and their labels."""

from __future__ import annotations

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mlrlang.data.cells.from_python import from_objects
from mlrlang.data.cells.precision import number_column
from mlrlang.data.cells.raw import RawCells
from mlrlang.data.column import Column
from mlrlang.data.options import PREVIEW_ROWS, LoadOptions
from mlrlang.data.source import TableSource, damaged
from mlrlang.errors import MlrError

Variable = dict[str, Any]
"""A variable has a "name", "cells", a display "format", a "label" and "value_labels"."""


def read_variables(
    function: str,
    path: Path,
    sort: str,
    options: LoadOptions,
    catalog: Path | None = None,
    text_only: bool = False,
) -> list[Variable]:
    """Read a file with one of pyreadstat's functions, which makes declared missing codes missing.

    `sort` names the format in errors. `catalog` is the file in which SAS keeps value labels. With
    `text_only`, the variables of numbers get no cells.
    """
    named = {
        "catalog": catalog and str(catalog),
        "text_only": text_only,
        "encoding": options.encoding,
        "row_limit": PREVIEW_ROWS if options.preview else 0,
    }
    command = [sys.executable, "-P", "-m", f"{__name__}_process", function, str(path), json.dumps(named)]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=environment)
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        if "Unicode" in last_line or "encoding" in last_line:
            hint = 'name its encoding, such as encoding="cp1252", or check that it is whole'
            raise MlrError("bad-encoding", f"the text in {path.name} cannot be decoded", hint)
        raise damaged(path, sort, last_line.partition(": ")[2] or "its reader stopped")
    return list(pickle.loads(done.stdout))


def source_of(
    variables: list[Variable],
    path: Path,
    sort: str,
    dated: Callable[[np.ndarray, str], Column | None],
    options: LoadOptions,
) -> TableSource:
    """Make the source. `dated` converts numbers whose display format is one for dates or durations."""
    if len(lengths := {len(variable["cells"]) for variable in variables}) > 1:
        raise damaged(path, sort, "its columns differ in length")
    columns, value_labels = list[RawCells | None](), {}
    for place, variable in enumerate(variables):
        if isinstance(cells := variable["cells"], list):
            columns.append(from_objects([cell or "" for cell in cells], "text"))
            continue
        numbers = number_column(cells, options.legacy)
        columns.append(dated(numbers.values, variable["format"]) or numbers)
        if columns[-1] is numbers and variable["value_labels"]:
            value_labels[place] = variable["value_labels"]
    names = [variable["name"] for variable in variables]
    labels = {place: variable["label"] for place, variable in enumerate(variables) if variable["label"]}
    n_rows = max(lengths, default=0)
    return TableSource.held(names, columns, n_rows, path, labels=labels, value_labels=value_labels)


def days_since(epoch: str, ticks: np.ndarray, ticks_a_day: int) -> Column:
    """Convert counts of days, seconds or milliseconds since some date to dates."""
    return Column("date", (ticks + float(np.datetime64(epoch, "D").astype(int)) * ticks_a_day) / ticks_a_day)

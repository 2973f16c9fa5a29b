"""What Stata, SPSS and SAS files share: the library ReadStat, variable labels and value labels."""

from __future__ import annotations

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from mlrlang.data.cells.from_python import from_objects
from mlrlang.data.cells.precision import number_column
from mlrlang.data.cells.raw import RawCells
from mlrlang.data.column import Column
from mlrlang.data.options import PREVIEW_ROWS, LoadOptions
from mlrlang.data.source import TableSource, damaged
from mlrlang.errors import MlrError


def read_with(
    function: str,
    path: Path,
    sort: str,
    dated: Callable[[np.ndarray, str], Column | None],
    options: LoadOptions,
    catalog: Path | None = None,
    read_numbers: Callable[[list[int]], list[np.ndarray]] | None = None,
) -> TableSource:
    """Read a file with one of pyreadstat's functions, which makes declared missing codes missing.

    `dated` converts a column's numbers if its display format is one for dates or durations. `catalog` is
    the file in which SAS keeps value labels. `read_numbers` is a quicker reader of the numbers in the columns
    at some positions.
    """
    named = {
        "catalog": catalog and str(catalog),
        "text_only": read_numbers is not None,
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
    variables = pickle.loads(done.stdout)
    if read_numbers:
        places = [at for at, variable in enumerate(variables) if not isinstance(variable["cells"], list)]
        for place, cells in zip(places, read_numbers(places), strict=True):
            variables[place]["cells"] = cells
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

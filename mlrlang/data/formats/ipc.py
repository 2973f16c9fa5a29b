"""This module reads Arrow's IPC files and streams, which are also called Feather."""

from __future__ import annotations

from itertools import islice
from pathlib import Path

import pyarrow as pa

from mlrlang.data.cells.from_arrow import ArrowColumns
from mlrlang.data.options import PREVIEW_ROWS, LoadOptions
from mlrlang.data.source import TableSource, damaged


def open_source(path: Path, options: LoadOptions) -> TableSource:
    """Read the file whole."""
    try:
        with pa.OSFile(str(path)) as file:
            is_file = file.read_at(6, 0) == b"ARROW1"
            file.seek(0)
            if is_file:
                reader = pa.ipc.open_file(file)
                batches = map(reader.get_batch, range(reader.num_record_batches))
            else:
                batches = reader = pa.ipc.open_stream(file)
            table = pa.Table.from_batches(islice(batches, 1 if options.preview else None), reader.schema)
        table = table.slice(0, PREVIEW_ROWS) if options.preview else table
        table.validate(full=True)
        columns = ArrowColumns(table.schema, legacy=options.legacy)
        cells = [columns.cells(place, array) for place, array in enumerate(table.columns)]
        names, unreadable = columns.names(), columns.unreadable()
    except (pa.ArrowException, OSError, UnicodeError) as problem:
        raise damaged(path, "an Arrow file", problem) from None
    return TableSource.held(names, cells, table.num_rows, path, unreadable=unreadable, index=columns.index)

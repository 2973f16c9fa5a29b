"""This module writes a result or an error as one line of JSON, with every row and every digit."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

from mlrlang.errors import MlrError
from mlrlang.render.cells import plain
from mlrlang.result import Cells, Estimate, Grid, Result

ROWS_A_PIECE = 8_192


def _value(cell: Any) -> Any:
    cell = plain(cell)
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else "Inf" if cell > 0 else "-Inf"
    if isinstance(cell, Estimate):
        return _value(cell._asdict())
    if isinstance(cell, Mapping):
        return {str(name): _value(item) for name, item in cell.items()}
    if isinstance(cell, list | tuple):
        return [_value(item) for item in cell]
    if isinstance(cell, date):
        return cell.isoformat()
    return cell if cell is None or isinstance(cell, int | str) else str(cell)


def _json(value: Any) -> str:
    # All ASCII, so it survives any console's encoding and holds no control characters.
    return json.dumps(_value(value))


def result_json(result: Result) -> Iterator[str]:
    """Yield a result as one line of JSON, in pieces, so that a long table need not be held."""
    yield (
        _json({"command": result.command, "line": result.line, "values": result.values})[:-1]
        + ', "tables": {'
    )
    for position, (name, grid) in enumerate(result.tables.items()):
        yield f"{', ' if position else ''}{_json(name)}: ["
        for number, rows in enumerate(_pieces(grid)):
            if number:
                yield ", "
            yield rows
        yield "]"
    notes = [
        {name: value for name, value in vars(note).items() if value is not None} for note in result.notes
    ]
    extras = {"text": [*result.text, *result.closing], "plots": [plot.title for plot in result.plots]}
    yield "}, " + _json({"notes": notes, **{name: items for name, items in extras.items() if items}})[1:]


def _pieces(grid: Grid) -> Iterator[str]:
    for block in grid.blocks():
        for start in range(0, len(next(iter(block.values()), ())), ROWS_A_PIECE):
            yield _rows({name: column[start : start + ROWS_A_PIECE] for name, column in block.items()})


def _rows(block: Cells) -> str:
    """Write a block's rows as JSON objects with commas between them, working a column at a time."""
    count, stride = len(next(iter(block.values()))), 2 * len(block)
    parts = [b""] * (count * stride)
    for position, (name, column) in enumerate(block.items()):
        parts[2 * position :: stride] = [f"{', ' if position else '}, {'}{_json(name)}: ".encode()] * count
        parts[2 * position + 1 :: stride] = _column(column)
    return b"".join(parts)[3:].decode() + "}"


def _column(column: Any) -> list[bytes]:
    """Write each cell as JSON. orjson writes an array of doubles many times faster than `repr` does."""
    if hasattr(column, "dtype") and column.dtype.kind in "fiub":
        import numpy as np
        import orjson

        array = np.ascontiguousarray(column, float if column.dtype.kind == "f" else None)
        texts = orjson.dumps(array, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
        for row in np.flatnonzero(np.isinf(array)).tolist():
            texts[row] = _json(array[row]).encode()
        return texts
    cells = column.tolist() if hasattr(column, "tolist") else column
    if set(map(type, cells)) <= {str, bool, int, type(None)}:
        # JSON has no raw line break within a value.
        return json.dumps(cells, separators=("\n", ":")).encode()[1:-1].split(b"\n")
    return [_json(cell).encode() for cell in cells]


def error_json(error: MlrError, command: str | None, line: int | None) -> str:
    """Write the line of a statement that failed."""
    fields = {name: getattr(error, name) for name in ("code", "message", "hint", "line", "column")}
    if error.span and error.span.source.name:
        fields["file"] = error.span.source.name
    return _json({"command": command, "line": line or error.line, "error": fields})

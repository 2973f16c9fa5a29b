"""This module reads data frames from R's rds and RData files. Nothing in them is evaluated."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
from rdata.parser import CharFlags, RData, RObject, RObjectType, parse_data

from mlrlang.data import arrow
from mlrlang.data.cells.from_arrow import from_arrow
from mlrlang.data.cells.from_python import from_objects
from mlrlang.data.cells.raw import RawCells, as_categories
from mlrlang.data.column import ROW_LABEL, Column
from mlrlang.data.formats.choosing import chosen_table
from mlrlang.data.formats.compression import unpacked
from mlrlang.data.options import LoadOptions
from mlrlang.data.source import TableSource, damaged
from mlrlang.errors import MlrError

_NUMERIC = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL)
_IN_A_DAY = {"secs": 86_400, "mins": 1_440, "hours": 24, "days": 1, "weeks": 1 / 7}


def open_source(path: Path, options: LoadOptions) -> TableSource:
    """Read the file whole, and convert the data frame that it is, or one that it holds."""
    data = b"".join(unpacked(path))
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = parse_data(data, extension=".rda" if data.startswith(b"RD") else ".rds")
            return _Converter(parsed).source(path, options)
    except MlrError:
        raise
    except Exception as problem:  # A damaged file fails in whatever way its bytes lead to.
        raise damaged(path, "an R file", problem) from None


class _Converter:
    """A `_Converter` converts R's vectors with their attributes, most of which rdata's own would drop."""

    def __init__(self, parsed: RData) -> None:
        self.parsed = parsed

    def source(self, path: Path, options: LoadOptions) -> TableSource:
        """Convert the data frame that the file is, or the one in it that `table=` picks."""
        top = self.parsed.object
        members = {path.stem: top} if self._is_frame(top) else dict(self._members(top))
        frames = {name: member for name, member in members.items() if self._is_frame(member)}
        if not frames:
            hint = "in R, save a data frame: saveRDS(as.data.frame(x), file)"
            raise MlrError("unknown-format", f"{path.name} holds no data frame", hint)
        chosen = list(frames)[chosen_table(path, list(frames), options.table)]
        frame = frames[chosen]
        row_names = self._attributes(frame)["row.names"]
        vectors = list(self._members(frame))
        if row_names.info.type is RObjectType.STR:
            vectors.insert(0, (ROW_LABEL, row_names))
        # Numbered rows are stored as NA and their count.
        compact = row_names.info.type is RObjectType.INT and np.ma.is_masked(row_names.value)
        n_rows = abs(int(row_names.value[1])) if compact else len(row_names.value)
        columns, labels, value_labels = [], {}, {}
        for place, (_, vector) in enumerate(vectors):
            columns.append(self._cells(vector) if len(vector.value) == n_rows else None)
            labels[place] = next(iter(self._attribute_text(vector, "label")), None)
            if (codes := self._attributes(vector).get("labels")) and codes.info.type in _NUMERIC:
                pairs = zip(_numbers(codes).tolist(), self._attribute_text(codes, "names"), strict=True)
                value_labels[place] = {code: text for code, text in pairs if text and code == code}
        return TableSource.held(
            [name for name, _ in vectors],
            columns,
            n_rows,
            path,
            found=[] if frame is top else [f'table "{chosen}"'],
            labels={place: text for place, text in labels.items() if text},
            value_labels=value_labels,
        )

    def _cells(self, vector: RObject) -> RawCells | None:
        """Convert a column by its class. Return None for one such as a list."""
        classes, attributes = self._attribute_text(vector, "class"), self._attributes(vector)
        if vector.info.type is RObjectType.STR:
            missing = self._attribute_text(vector, "na_values")
            return from_objects([None if cell in missing else cell for cell in self._text(vector)], "text")
        if vector.info.type not in _NUMERIC:
            return None
        if "integer64" in classes:  # Its bits are kept in doubles, with the lowest integer for NA.
            integers = np.asarray(vector.value, float).view(np.int64)
            return from_arrow(arrow.from_numpy(integers, integers == np.iinfo(np.int64).min))
        values = _numbers(vector)
        if "factor" in classes:
            levels = from_objects(self._attribute_text(vector, "levels") or [""], "text")
            assert levels is not None
            return as_categories(levels, np.nan_to_num(values).astype(np.intp) - 1)
        if "POSIXct" in classes:
            zone = next(iter(self._attribute_text(vector, "tzone")), None) or None
            ticks = np.round(np.nan_to_num(values, posinf=0, neginf=0) * 1_000).astype(np.int64)
            return from_arrow(arrow.from_numpy(ticks, ~np.isfinite(values), pa.timestamp("ms", zone)))
        if "difftime" in classes:  # R picks the unit by the values, so two files of one kind may differ.
            return Column("number", values / _IN_A_DAY[self._attribute_text(vector, "units")[0] or "days"])
        if "na_values" in attributes:
            values[np.isin(values, _numbers(attributes["na_values"]))] = np.nan
        if "na_range" in attributes:
            low, high = _numbers(attributes["na_range"])
            values[(values >= low) & (values <= high)] = np.nan
        if vector.info.type is RObjectType.LGL:
            return Column("logical", values)
        return Column("date" if "Date" in classes else "number", values)

    def _is_frame(self, member: RObject) -> bool:
        return member.info.type is RObjectType.VEC and "data.frame" in self._attribute_text(member, "class")

    def _members(self, holder: RObject | None) -> Iterator[tuple[str, RObject]]:
        """Yield the names and values in a list, or in the pair list that holds attributes or a workspace."""
        if holder and holder.info.type is RObjectType.VEC:
            names = self._attribute_text(holder, "names") or map(str, range(1, len(holder.value) + 1))
            yield from zip((name or "" for name in names), holder.value, strict=True)
        while holder and holder.info.type is RObjectType.LIST:
            yield self._name(holder.tag) if holder.tag else "", holder.value[0]
            holder = holder.value[1]

    def _attributes(self, vector: RObject) -> dict[str, RObject]:
        return dict(self._members(vector.attributes))

    def _attribute_text(self, vector: RObject, name: str) -> list[str | None]:
        found = self._attributes(vector).get(name)
        return self._text(found) if found and found.info.type is RObjectType.STR else []

    def _text(self, vector: RObject) -> list[str | None]:
        return [_decoded(cell, self.parsed.extra.encoding) for cell in vector.value]

    def _name(self, symbol: RObject) -> str:
        return _decoded((symbol.referenced_object or symbol).value, self.parsed.extra.encoding) or ""


def _decoded(cell: RObject, native: str | None) -> str | None:
    """Return an R string, which is marked as Latin-1 or UTF-8, or else is in the file's `native` encoding."""
    return None if cell.value is None else str(cell.value.decode(_encoding(cell.info.gp, native), "replace"))


@cache
def _encoding(flags: int, native: str | None) -> str:
    if flags & CharFlags.LATIN1:
        return "cp1252"
    return "utf-8" if flags & CharFlags.UTF8 or not native or native == "ANSI_X3.4-1968" else native


def _numbers(vector: RObject) -> np.ndarray:
    """Return a vector as doubles, with NaN for NA."""
    with np.errstate(invalid="ignore"):  # R's NA is a signalling NaN, which adding makes a quiet one.
        return np.ma.filled(vector.value.astype(float), np.nan) + 0.0

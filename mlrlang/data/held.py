"""The columns of a table that fits in memory, from what its survey kept."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from mlrlang.data.cells.levels import MANY
from mlrlang.data.cells.plan import Plan
from mlrlang.data.cells.raw import Words
from mlrlang.data.column import Column
from mlrlang.data.survey import Survey


def held_columns(survey: Survey, plans: Mapping[str, Plan]) -> Mapping[str, Column]:
    values = survey.values()
    columns = _Columns()
    for name, plan in plans.items():
        parts = survey.words[name]
        make = partial(
            _filled_in, plan, parts, np.empty(survey.n_rows, np.int32) if plan.coded else values[name]
        )
        columns.entries[name] = make if sum(len(part.words) for part in parts.values()) > MANY else make()
    return columns


def _filled_in(plan: Plan, parts: Mapping[int, Words], values: np.ndarray) -> Column:
    """The column, once the parts that were held as words are written into `values`."""
    if parts:
        meanings, start = plan.of_words(pa.concat_arrays([part.words for part in parts.values()])), 0
        for row, part in parts.items():
            own = np.append(meanings[start : start + len(part.words)], meanings[-1])
            values[row : row + len(part.codes)] = own.take(part.codes)
            start += len(part.words)
    return replace(plan.empty(), values=values)


class _Columns(Mapping[str, Column]):
    """A column of very many words is not sorted and coded unless it is used."""

    def __init__(self) -> None:
        self.entries: dict[str, Column | Callable[[], Column]] = {}

    def __getitem__(self, name: str) -> Column:
        entry = self.entries[name]
        if not isinstance(entry, Column):
            entry = self.entries[name] = entry()
        return entry

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

"""Stata's dta files, through pandas. Value labels become levels, in the order of their values."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlrlang.data import arrow
from mlrlang.data.cells.python import raw_of
from mlrlang.data.cells.raw import Raw, Text, Words, spelled
from mlrlang.data.column import Column
from mlrlang.data.options import Options
from mlrlang.data.source import Batch, HeldPiece, Source, damaged


def open_source(path: Path, options: Options) -> Source:
    try:
        with pd.read_stata(path, convert_categoricals=False, iterator=True, compression=None) as reader:
            frame, labels = reader.read(), reader.value_labels()
            sets = reader._lbllist  # Which set of labels each column uses has no public name.
    except Exception as problem:  # A damaged file fails in whatever way its bytes lead to.
        raise damaged(path, "a Stata file", problem) from None
    columns = [_column(frame.iloc[:, at], labels.get(sets[at], {})) for at in range(frame.shape[1])]
    return Source(list(map(str, frame.columns)), [HeldPiece(Batch(columns, len(frame)))], len(frame), path)


def _column(values: Any, labels: dict[int, str]) -> Raw:
    raw = raw_of(values, declared=False)
    assert raw is not None
    if not isinstance(raw, Column) or not labels or raw.kind != "number":
        return raw
    present = ~raw.missing()
    numbers, places = np.unique(raw.values[present], return_inverse=True)
    if not any(number in labels for number in numbers.tolist()):
        return raw
    bare = spelled(Column("number", numbers)).to_pylist()
    words, merged = arrow.encoded(
        arrow.strings([labels.get(n, text) for n, text in zip(numbers.tolist(), bare, strict=True)])
    )
    codes = np.full(len(present), -1, np.int32)
    codes[present] = merged[places]
    # A few labels among numbers, such as 99 for "refused", make a mixed column rather than a factor.
    if 2 * np.isin(raw.values[present], list(labels)).sum() < present.sum():
        return Text(arrow.take(words, codes))
    return Words(words, codes, declared=True, ordered=True)

"""This module finds in one pass which rows can be used, which levels they hold, and what ails the others."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite, isnan

import numpy as np

from mlrlang.data.column import Column
from mlrlang.data.table import Block
from mlrlang.errors import MlrError
from mlrlang.expressions import Rows
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.expressions.values import Basis, as_factor
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Call, Name, Node
from mlrlang.wording import numbered

_LARGEST = 1e150
"""Squares of larger numbers, or of numbers below its inverse, leave the range of a double."""


@dataclass
class Survey:
    """A `Survey` holds findings that add over blocks. Expressions go by their place in the list surveyed."""

    missing: Counter[int] = field(default_factory=Counter)
    zero_weights: int = 0
    log_weights: float = 0.0
    faults: dict[tuple[int, str], tuple[int, list[int]]] = field(default_factory=dict)
    """For each expression and fault, it holds the number of rows and the numbers of the first."""
    widths: dict[int, int] = field(default_factory=dict)
    levels: dict[int, Sequence[str]] = field(default_factory=dict)
    counts: dict[int, np.ndarray] = field(default_factory=dict)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)

    def add(self, other: Survey) -> None:
        """Include what another block showed."""
        if not self.widths and not self.levels:
            self.widths, self.levels = other.widths, other.levels
        self.missing += other.missing
        self.zero_weights += other.zero_weights
        self.log_weights += other.log_weights
        for key, (count, numbers) in other.faults.items():
            so_far, first = self.faults.get(key, (0, []))
            self.faults[key] = so_far + count, (first + numbers)[:5]
        for place, counts in other.counts.items():
            self.counts[place] = self.counts.get(place, 0) + counts
        for name, (low, high) in other.ranges.items():
            lowest, highest = self.ranges.get(name, (low, high))
            self.ranges[name] = min(low, lowest), max(high, highest)

    def raise_faults(self, nodes: Sequence[Node]) -> None:
        """Refuse the design if one of its expressions has a value that no fit can use."""
        for (place, fault), (count, numbers) in sorted(self.faults.items()):
            text = unparse(nodes[place])
            message = f"{text} is {fault} in {numbered('row', numbers, count)}"
            code, hint = _ADVICE[fault]
            match nodes[place]:
                case Call("log" | "log2" | "log10", (Name() as name,)) if code == "undefined-value":
                    column = unparse(name)
                    hint = f"log needs values above 0: add where {column} > 0, or try log1p({column})"
            raise MlrError(code, message, hint, nodes[place].span)


_ADVICE = {
    "infinite or undefined": (
        "undefined-value",
        "log needs values above 0, and nothing divides by 0: leave those rows out with where, or try log1p()",
    ),
    "negative": ("bad-weights", "weights must be 0 or more"),
    "too large to square": ("out-of-range", "change its units with let, or leave those rows out with where"),
    "too small to square": ("out-of-range", "change its units with let"),
}


def survey(
    nodes: Sequence[Node],
    columns: Sequence[str],
    rows: Rows,
    evaluator: Evaluator,
    weights: int | None,
    size: int,
) -> tuple[Survey, Rows]:
    """Return the findings, and the rows in which every node has a value.

    `weights` is the place of that node.
    """
    total = Survey()

    def dropped(blocks: Iterable[tuple[Survey, np.ndarray]]) -> Iterator[np.ndarray]:
        for found, positions in blocks:
            total.add(found)
            yield positions

    blocks = rows.map(lambda block: _survey_block(nodes, block, evaluator, weights), columns, block_rows=size)
    return total, rows.without(dropped(blocks))


def _extremes(values: np.ndarray) -> tuple[float, float]:
    return float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))


def _survey_block(
    nodes: Sequence[Node], block: Block, evaluator: Evaluator, weights: int | None
) -> tuple[Survey, np.ndarray]:
    """Return one block's findings, and the positions of its rows that cannot be used."""
    found = Survey()
    numbers: dict[int, np.ndarray] = {}
    codes: dict[int, np.ndarray] = {}
    for place, node in enumerate(nodes):
        value = evaluator.columns(node, block)
        if isinstance(value, Column) and value.kind not in ("number", "date") and place != weights:
            factor = as_factor(value)
            found.levels[place], codes[place] = factor.levels, factor.values
        else:
            found.widths[place] = len(value.values) if isinstance(value, Basis) else 1
            numbers[place] = value.values

    extremes = {place: _extremes(values) for place, values in numbers.items()}
    doubtful = [place for place, (low, _) in extremes.items() if isnan(low)]
    doubtful += [place for place, values in codes.items() if values.min(initial=0) < 0]
    unusable = np.zeros(len(block), bool)
    for place in doubtful:
        missing = evaluator.missing(nodes[place], block)
        found.missing[place] = int(np.count_nonzero(missing))
        unusable |= missing
    if weights is not None:
        weightless = (numbers[weights] == 0) & ~unusable
        found.zero_weights = int(np.count_nonzero(weightless))
        unusable |= weightless

    dropped = block.rows[unusable]
    used = np.flatnonzero(~unusable) if len(dropped) else slice(None)
    if len(dropped):
        numbers = {place: values[..., used] for place, values in numbers.items()}
        extremes = {place: _extremes(values) for place, values in numbers.items()}
    if len(dropped) == len(block):
        return found, dropped

    for place, values in codes.items():
        counts = np.bincount(values[used] + 1, minlength=len(found.levels[place]) + 1)
        found.counts[place] = counts[1:]
        if counts[0]:
            _record(found, place, "infinite or undefined", values[used] < 0, block.rows[used])
    for place, values in numbers.items():
        for fault, faulty in _faults(values, *extremes[place], place == weights).items():
            _record(found, place, fault, faulty, block.rows[used])
    if weights is not None and not found.faults:
        found.log_weights = float(np.log(numbers[weights]).sum())
    found.ranges = {node.name: extremes[at] for at in numbers if isinstance(node := nodes[at], Name)}
    for name, column in block.columns.items():
        if column.kind in ("number", "date") and name not in found.ranges:
            values = column.values[used]
            found.ranges[name] = _extremes(values[np.isfinite(values)])
    return found, dropped


def _faults(values: np.ndarray, low: float, high: float, are_weights: bool) -> Mapping[str, np.ndarray]:
    """Name what makes some numbers unfit for use, if anything does, and mark the rows concerned."""
    largest = max(-low, high)
    if not (isfinite(low) and isfinite(high)):
        return {"infinite or undefined": ~np.isfinite(values)}
    if are_weights and low < 0:
        return {"negative": values < 0}
    if largest > _LARGEST:
        return {"too large to square": np.abs(values) > _LARGEST}
    return {"too small to square": values != 0} if 0 < largest < 1 / _LARGEST else {}


def _record(found: Survey, place: int, fault: str, faulty: np.ndarray, positions: np.ndarray) -> None:
    numbers = positions[np.atleast_2d(faulty).any(axis=0)] + 1
    found.faults[place, fault] = len(numbers), numbers[:5].tolist()

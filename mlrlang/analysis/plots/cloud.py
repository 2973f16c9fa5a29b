"""This module reduces rows, a block at a time, to the points, density, bars or trend of a picture."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from mlrlang.analysis.plots.marks import Bars, Density, Line, Mark, Points
from mlrlang.parallel import added
from mlrlang.stats.descriptive.moments import Moments

VariableScan = Callable[[Callable[[Sequence[np.ndarray]], Any]], Iterator[Any]]
"""It yields `task(arrays)` for each block of some variables' rows. What is not finite is not drawn."""

BLOCK_ROWS = 131_072
"""This is more than usual, since each block makes a grid of its own and does little else."""
MOST_POINTS = 10_000
"""More rows than this are drawn as a density."""
GOLDEN_STRIDE = (math.sqrt(5) - 1) / 2
_FINEST = 1e-300
"""A narrower range would overflow when it is divided into cells."""
FEW_VALUES = 30
"""Whole numbers in no wider a range get a bar each."""
LONELY = 2
"""A cell of a density with no more rows than this is drawn as a point, so that outliers stand out."""
_DENSITY_KEY = "Darker shading means more rows; rows that lie apart are drawn as points."


def finite(*arrays: np.ndarray) -> Sequence[np.ndarray]:
    """Keep the rows in which all the arrays are finite."""
    good = reduce(np.logical_and, map(np.isfinite, arrays))
    return arrays if good.all() else [array[good] for array in arrays]


@dataclass(frozen=True, eq=False)
class Extent:
    """An `Extent` is a variable's moments and range, and whether its values are whole.

    Those of blocks add.
    """

    moments: Moments
    whole: bool

    @classmethod
    def of(cls, values: np.ndarray) -> Extent:
        """Measure the finite values of one block."""
        (values,) = finite(values)
        return cls(Moments.of(values), bool((values == np.rint(values)).all()))

    def __add__(self, other: Extent) -> Extent:
        return Extent(self.moments + other.moments, self.whole and other.whole)

    @property
    def flat(self) -> bool:
        """Say whether the values are too close together for a grid to be laid between them."""
        return self.moments.high - self.moments.low <= max(1e-12 * abs(self.moments.low), _FINEST)

    def edges(self, cells: int) -> np.ndarray:
        """Lay about so many cells over the range. Whole numbers are shared evenly, to avoid stripes."""
        low, high = (self.moments.low, self.moments.high) if self.moments.n else (0.0, 0.0)
        if self.whole and max(-low, high) < 2**48:
            step = math.ceil((high - low + 1) / cells)
            return low - 0.5 + step * np.arange(math.ceil((high - low + 1) / step) + 1)
        margin = max(abs(low) / 100 or 0.5, _FINEST) if self.flat else 0.0
        return np.linspace(low - margin, high + margin, cells + 1)


def extents(scan: VariableScan) -> Sequence[Extent]:
    """Measure each variable, in one pass."""
    return added(scan(lambda arrays: [Extent.of(values) for values in arrays]))


def evenly(rows: np.ndarray, stride: float = GOLDEN_STRIDE) -> np.ndarray:
    """Give each row's position a number from 0 to 1, whatever its block.

    Multiples of an irrational number spread evenly, and fall into step with no hour or weekday.
    """
    multiples = rows * stride
    return multiples - np.floor(multiples)


def _cells(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return the cell of each value, among evenly spaced edges."""
    count = len(edges) - 1
    places = values - edges[0]
    places *= count / (edges[-1] - edges[0])
    return places.clip(0, count - 1, out=places).astype(np.intp)


@dataclass(frozen=True, eq=False)
class Cloud:
    """A `Cloud` is one variable against another.

    `sums` has the count, Σx and Σy in each column of its grid.
    """

    marks: Sequence[Mark]
    sums: np.ndarray

    @property
    def dense(self) -> bool:
        """Say whether there were too many rows to draw one by one."""
        return len(self.marks) > 1

    def trend(self, span: float = 0.75) -> list[Line]:
        """Smooth the columns' means by Cleveland's local linear regression, if there are enough rows."""
        counts, *totals = self.sums[:, self.sums[0] > 0]
        if len(counts) < 4 or counts.sum() < 10:
            return []
        x, y = totals / counts
        # Beyond the outermost few rows a smoother only follows them.
        ends = np.searchsorted(counts.cumsum(), np.array([0.001, 0.999]) * counts.sum())
        at = np.linspace(x[ends[0]], x[ends[1]], 60)
        gaps = x - at[:, None]
        order = np.argsort(np.abs(gaps), axis=1)
        last = np.maximum((counts[order].cumsum(axis=1) < span * counts.sum()).sum(axis=1), 3)
        reach = np.abs(gaps[np.arange(len(at)), order[np.arange(len(at)), last]])
        gaps = gaps / reach[:, None]
        weights = counts * np.clip(1 - np.abs(gaps) ** 3, 0, None) ** 3
        with np.errstate(all="ignore"):
            weights /= weights.sum(axis=1, keepdims=True)
            centre = (weights * gaps).sum(axis=1)
            gaps -= centre[:, None]
            slope = (weights * gaps) @ y / ((weights * gaps**2).sum(axis=1) + 1e-9)
        return [Line(at, weights @ y - slope * centre)]


def clouds(
    scan: VariableScan, known: Sequence[Extent], pairs: Sequence[tuple[int, int]], cells: int = 160
) -> list[Cloud]:
    """Reduce each pair of variables, given by their positions with x first, in one pass."""
    grids = [(known[x].edges(cells), known[y].edges(cells * 3 // 4)) for x, y in pairs]
    few = [min(known[x].moments.n, known[y].moments.n) <= MOST_POINTS for x, y in pairs]

    def task(arrays: Sequence[np.ndarray]) -> list[Any]:
        found: list[Any] = []
        for (first, second), (across, up), keep in zip(pairs, grids, few, strict=True):
            x, y = finite(arrays[first], arrays[second])
            shape = (len(across) - 1, len(up) - 1)
            cell = _cells(x, across) * shape[1] + _cells(y, up)
            sums = np.array([np.bincount(cell, values, math.prod(shape)) for values in (None, x, y)], float)
            found += [sums.reshape(3, *shape), [np.array([x, y])] if keep else []]
        return found

    totals = added(scan(task))
    made = []
    for sums, points, (across, up) in zip(totals[::2], totals[1::2], grids, strict=True):
        if points:
            marks: list[Mark] = [Points(*np.concatenate(points, axis=1))]
        else:
            lonely = (sums[0] > 0) & (sums[0] <= LONELY)
            marks = [
                Density(across, up, np.where(lonely, 0, sums[0])),
                Points(*sums[1:, lonely] / sums[0, lonely]),
            ]
        made.append(Cloud(marks, sums.sum(axis=2)))
    return made


def captioned(words: str, drawn: Sequence[Cloud]) -> str:
    """Add the key to the shading to a caption, if any of the clouds is shaded."""
    return f"{words} {_DENSITY_KEY}".strip() if any(cloud.dense for cloud in drawn) else words


def histograms(scan: VariableScan, known: Sequence[Extent], bins: int | None = None) -> list[Bars]:
    """Count each variable into bars, in one pass. A bar holds its left edge, and the last one both."""
    edges = [_bar_edges(extent, bins) for extent in known]
    counts = added(
        scan(lambda arrays: [np.histogram(finite(x)[0], at)[0] for x, at in zip(arrays, edges, strict=True)])
    )
    return list(map(Bars, edges, counts))


def _bar_edges(extent: Extent, bins: int | None) -> np.ndarray:
    """Return the edges of so many even `bins`, or else round ones for about as many as Rice's rule gives."""
    if bins:
        return Extent(extent.moments, whole=False).edges(bins)
    n, low, high = extent.moments.n, extent.moments.low, extent.moments.high
    wanted = min(60, max(5, math.ceil(2 * n ** (1 / 3))))
    if not n or extent.flat or (extent.whole and high - low < max(wanted, FEW_VALUES)):
        return extent.edges(max(wanted, FEW_VALUES))
    rough = (high - low) / wanted
    power = 10.0 ** math.floor(math.log10(rough))
    step = min((power * size for size in (1, 2, 5, 10)), key=lambda step: abs(math.log(step / rough)))
    counts = np.arange(math.floor(low / step), math.ceil(high / step) + 1, dtype=float)
    # Dividing by a whole number gives the doubles that typed decimals have; multiplying by 0.1 does not.
    edges = counts * step if step >= 1 else counts / round(1 / step, 0)
    edges[0], edges[-1] = min(edges[0], low), max(edges[-1], high)
    return edges

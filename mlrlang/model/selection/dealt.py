"""A design's rows, dealt into folds or drawn into bootstrap samples."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.expressions import Rows
from mlrlang.parallel import Answer
from mlrlang.stats.matrix import Matrix, Scan

_BLOCK_CELLS = 1_500_000


def aligned(rows: Rows, values: np.ndarray) -> np.ndarray:
    """A value for each of `rows`, spread over all the rows as loaded."""
    if rows.mask is None:
        return values
    everywhere = np.zeros(len(rows.mask), values.dtype)
    everywhere[rows.mask] = values
    return everywhere


@dataclass(eq=False)
class DealtDesign:
    design: Design
    labels: np.ndarray
    """Each row's fold, for all the rows as loaded."""
    count: int

    def map(
        self, task: Callable[[int, Block, Matrix, np.ndarray | None], Answer]
    ) -> Iterator[tuple[int, Answer]]:
        """One pass: each fold and `task(fold, block, [X y], weights)`, for its rows in each block."""
        design = self.design

        def run(block: Block, labels: np.ndarray) -> list[tuple[int, Answer]]:
            block, sizes = block.take(np.argsort(labels, kind="stable")), np.bincount(labels)
            ends, answers = np.cumsum(sizes), []
            for fold in np.flatnonzero(sizes).tolist():
                part = block.take(slice(ends[fold] - sizes[fold], ends[fold]))
                answers.append((fold, task(fold, part, *design.read(part))))
            return answers

        # Long blocks, so that each fold's share of one is still worth a task.
        longest = _BLOCK_CELLS // max(len(design.columns), 1), -(-design.rows.table.n_rows // 2)
        size = max(design.block_rows, min(self.count * design.block_rows, *longest))
        return chain.from_iterable(design.rows.map(run, design.columns, self.labels, block_rows=size))

    def scan(
        self, task: Callable[[int, Matrix, np.ndarray | None], Answer], /
    ) -> Iterator[tuple[int, Answer]]:
        return self.map(lambda fold, _, matrix, weights: task(fold, matrix, weights))

    def without(self, fold: int) -> Scan:
        return lambda task: replace(self.design, rows=self.design.rows.only(self.labels != fold)).scan(task)


def drawn(design: Design, counts: np.ndarray) -> Scan:
    """Passes over a sample that holds each row so many times, which is to multiply its weight."""
    counts = aligned(design.rows, counts)
    sample = replace(design, rows=design.rows.only(counts > 0))

    def scan(task: Callable[[Matrix, np.ndarray | None], Answer]) -> Iterator[Answer]:
        return sample.scan(
            lambda matrix, weights, times: task(matrix, times * (1.0 if weights is None else weights)), counts
        )

    return scan

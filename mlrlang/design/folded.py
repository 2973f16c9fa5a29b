"""This module reads a design's rows by the folds of a cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np

from mlrlang.data.table import Block
from mlrlang.design.design import Design
from mlrlang.expressions.holdout import FoldAssignment
from mlrlang.parallel import Answer
from mlrlang.stats.matrix import Matrix, Scan

_BLOCK_CELLS = 1_500_000


@dataclass(frozen=True, eq=False)
class FoldedDesign:
    """A `FoldedDesign` passes over a design's rows by fold, as `stats.search.folds.FoldedRows` asks."""

    design: Design
    folds: FoldAssignment

    @property
    def count(self) -> int:
        """Return the number of folds."""
        return self.folds.count

    @property
    def is_forward(self) -> bool:
        """Say whether each fold is predicted from earlier rows only."""
        return self.folds.is_forward

    def training_labels(self, fold: int) -> list[int]:
        """Return the labels of the rows that a fold's model is fitted to."""
        return self.folds.training_labels(fold)

    def map(
        self, task: Callable[[int, Block, Matrix, np.ndarray | None], Answer]
    ) -> Iterator[tuple[int, Answer]]:
        """Make one pass, giving each label with `task(label, block, [X y], weights)` for each block."""
        return self._by_label(lambda label, block, rows, *read: task(label, block.take(rows), *read))

    def scan(
        self, task: Callable[[int, Matrix, np.ndarray | None], Answer], /
    ) -> Iterator[tuple[int, Answer]]:
        """Make one pass, giving each label with `task(label, [X y], weights)` for its rows in each block."""
        return self._by_label(lambda label, _, __, *read: task(label, *read))

    def _by_label(self, task: Callable[..., Answer]) -> Iterator[tuple[int, Answer]]:
        """Read each block once, and part its rows by label.

        Reading one fold's share of a block would cost as much as reading the whole.
        """
        design, read = self.design, self.design.read

        def run(block: Block, labels: np.ndarray) -> list[tuple[int, Answer]]:
            (matrix, weights), order, answers = read(block), np.argsort(labels, kind="stable"), []
            matrix, ends = matrix.take(order), np.bincount(labels).cumsum().tolist()
            for label, (start, stop) in enumerate(pairwise([0, *ends])):
                if len(rows := order[start:stop]):
                    own = None if weights is None else weights[rows]
                    answers.append((label, task(label, block, rows, matrix.take(slice(start, stop)), own)))
            return answers

        # Long blocks, so that each fold's share of one is still worth a task.
        longest = _BLOCK_CELLS // max(len(design.columns), 1), -(-design.rows.table.n_rows // 2)
        size = max(design.block_rows, min(self.count * design.block_rows, *longest))
        return chain.from_iterable(design.rows.map(run, design.columns, self.folds.labels, block_rows=size))

    def among(self, labels: Sequence[int]) -> Scan:
        """Return a function that passes over the rows that have some labels."""
        return replace(self.design, rows=self.design.rows.only(np.isin(self.folds.labels, labels))).scan

"""Which rows go to which fold or bootstrap sample, in about a byte a row."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

_CHUNK = 1 << 20


def fold_labels(order: np.ndarray, folds: int) -> np.ndarray:
    """Each row's fold, as scikit-learn's KFold deals out rows that have been shuffled into this order."""
    n = len(order)
    size, larger = divmod(n, folds)
    ends = np.cumsum(size + (np.arange(folds) < larger))
    labels = np.empty(n, np.min_scalar_type(folds))
    for start in range(0, n, _CHUNK):  # Indexing widens the positions, so not all at once.
        places = np.arange(start, min(start + _CHUNK, n))
        labels[order[places]] = np.searchsorted(ends, places, side="right")
    return labels


def bootstrap_counts(n: int, samples: int, seed: int) -> Iterator[np.ndarray]:
    """For each sample, how often each row comes up in RandomState(seed).randint(n, size=n), drawn in turn."""
    generator = np.random.RandomState(seed)
    for _ in range(samples):
        counts = np.zeros(n, np.uint8)
        for start in range(0, n, _CHUNK):
            np.add.at(counts, generator.randint(n, size=min(_CHUNK, n - start)), np.uint8(1))
        yield counts

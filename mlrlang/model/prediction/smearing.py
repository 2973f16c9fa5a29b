"""This module gives Duan's smearing estimate of the mean of a response that was transformed.

That is the mean of a prediction undone after adding each residual to it in turn.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import comb

import numpy as np

from mlrlang.model.prediction.units import Transform

_HIGHEST_ROOT = 10


def _root(transform: Transform) -> int:
    """Return 2 for a square root, 3 for a cube root and so on, and 0 for any other power."""
    root = round(1 / transform.power)
    return root if 1 < root <= _HIGHEST_ROOT and abs(root * transform.power - 1) < 1e-9 else 0


def smearing_terms(transform: Transform, residuals: np.ndarray) -> np.ndarray:
    """Return the functions of the residuals, as (terms, rows), whose means `smeared` needs."""
    if transform.base is not None:
        return transform.base ** residuals[None]
    return (residuals / transform.scale) ** np.arange(1, _root(transform) + 1)[:, None]


def smeared(
    transform: Transform, fit: np.ndarray, means: Sequence[float], noise: np.ndarray | float
) -> np.ndarray:
    """Return the mean response at predictions on the model's scale.

    Their errors have `noise` times the variance of the residuals.
    """
    if transform.base is not None:
        return (transform.undo(fit) + transform.added) * means[0] ** noise - transform.added
    root, centre = len(means), (fit - transform.shift) / transform.scale
    terms = (
        comb(root, j) * centre ** (root - j) * noise ** (j / 2) * mean for j, mean in enumerate([1, *means])
    )
    return sum(terms, np.zeros_like(fit)) - transform.added

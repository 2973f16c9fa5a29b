"""This module computes Fox and Monette's generalised variance inflation factors (GVIF)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import nan

import numpy as np

from mlrlang.stats import triangular
from mlrlang.stats.crossproducts import CrossProducts
from mlrlang.stats.inference.hypotheses import inner_only
from mlrlang.stats.matrix import Scan
from mlrlang.stats.solve import System


def log_gvifs(
    gram: CrossProducts,
    scan: Scan,
    factor: np.ndarray,
    kept: np.ndarray,
    terms: Sequence[np.ndarray],
    intercept: bool,
) -> Iterator[float]:
    """Yield the log GVIF of each term's columns among those `kept`, given their inverse triangular `factor`.

    GVIF = det(V) det(C), for the term's blocks of the inverse and of the centred cross-products. It is the
    same for a term as for all the others together, which stand in for one that is absorbed.
    """
    inner = inner_only(gram, kept)
    alone = System(gram, scan, inner).factorise().inverse.factor if len(gram.outer) else factor
    centred = triangular.invert(alone[inner])[intercept:].T
    place = np.cumsum(inner) - 1
    for columns in terms:
        present = columns[kept[columns]]
        if not len(present):
            yield nan
            continue
        if not inner[present].all():
            present = np.setdiff1d(np.flatnonzero(inner)[intercept:], columns)
        yield max(_log_gram(factor[present]) + _log_gram(centred[place[present]]), 0.0)


def _log_gram(rows: np.ndarray) -> float:
    """Return log det(A A') for the matrix A of these rows, without forming A A'."""
    return 2 * float(np.log(np.abs(triangular.reduce_rows(rows).diagonal())).sum())

"""This module turns the bread and the covariance of a model into plain data, and back.

They are written out in factors, unless several large factors make their sparse cross-products far smaller.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from mlrlang.data.table import Block
from mlrlang.estimators.standard_errors import SANDWICHES
from mlrlang.estimators.vcov import Vcov, clusterings
from mlrlang.model.model import Model
from mlrlang.stats.covariance import Covariance
from mlrlang.stats.sandwich import Scores, adjusted_residuals

_MANY_NUMBERS = 250_000
"""Factors with fewer numbers than this make a file of a few megabytes at most."""
_MOST_CLUSTERS = 500_000_000
"""A file that numbers a cluster beyond this is damaged, and reading it would exhaust the memory."""
_AGREEMENT = 1e-9
"""Cross-products lose digits to collinear columns. They stand in only if the variances keep this many."""


def array(values: Any, *shape: int) -> np.ndarray:
    """Read an array of floats that must have the shape, in which -1 stands for any size."""
    if isinstance(values, Mapping):
        return _from_entries(values, *shape[1:]).toarray()
    if np.size(values):
        return np.array(values, float).reshape(shape)
    return np.empty([max(size, 0) for size in shape])


def compact(matrix: np.ndarray) -> Any:
    """Give a matrix in the form that `array` reads, by its entries if it is large and mostly zero."""
    if matrix.size > _MANY_NUMBERS and np.count_nonzero(matrix) < matrix.size / 4:
        return _entries(matrix)
    return matrix


def written(model: Model) -> dict[str, Any]:
    """Give the sections `bread` and `covariance` of a model file."""
    bread, vcov = model.fit.bread, model.vcov
    if bread is None or vcov is None:
        return {"bread": None, "covariance": None}
    if vcov.stored is not None:
        return dict(vcov.stored)
    covariance = vcov.covariance
    tests = {
        "df": vcov.df,
        "clusters": vcov.clusters,
        "lags": vcov.lags,
        "noise": covariance.noise and covariance.noise.middle,
    }
    indicators = sum(term.width for term in model.spec.terms if term.cells > 1) - model.spec.largest_group
    is_sparse = bread.factor.size > _MANY_NUMBERS and indicators > bread.factor.shape[1] / 2
    if is_sparse and model.training and model.method.is_least_squares:
        sections = _as_cross_products(model, bread, vcov, tests)
        with suppress(np.linalg.LinAlgError):
            rebuilt = read_vcov(sections, read_bread(sections, model.fit.kept)).covariance
            if np.allclose(rebuilt.variances(), covariance.variances(), _AGREEMENT, 0, equal_nan=True):
                return sections
    parts = {name: getattr(covariance, name) for name in ("middle", "diagonal", "border")}
    return {
        "bread": {"centre": bread.shift, "root": bread.factor, "diagonal": bread.diagonal},
        "covariance": {**tests, **parts, **_between_levels(covariance)},
    }


def _between_levels(covariance: Covariance) -> dict[str, Any]:
    """Give E C E' multiplied out, unless that is far larger. `links` can hold a residual for every row."""
    links, block = covariance.links, covariance.block
    if links is None and block is None:
        return {"links": None, "block": None}
    from scipy.sparse import eye_array, triu

    if links is not None:
        sizes = np.bincount(links[:, 1].astype(np.intp)).astype(float)
        cells = min(len(np.unique(links[:, 0])) ** 2, sizes @ sizes * (2 * covariance.lags + 1))
        if cells > max(_MANY_NUMBERS / 4, 4 * len(links)):
            return {"links": links, "block": None}
        block = covariance.linked_part(eye_array(len(covariance.shift), format="csr"))
    return {"links": None, "block": _entries(triu(block))}


def read_bread(saved: Mapping[str, Any], kept: np.ndarray) -> Covariance:
    """Rebuild the bread of a model that has one."""
    bread, width = saved["bread"], len(kept)
    centre = array(bread["centre"], width)
    if "cross_products" not in bread:
        return Covariance(
            centre, array(bread["root"], width, -1), diagonal=_optional(bread["diagonal"], width)
        )
    from mlrlang.stats import sparse

    return sparse.bread_from(
        _symmetric(bread["cross_products"], width), centre, kept, array(bread["apart"], width) != 0
    )


def read_vcov(saved: Mapping[str, Any], bread: Covariance) -> Vcov:
    """Rebuild the covariance around its bread."""
    given, (width, inner) = saved["covariance"], bread.factor.shape
    lags, stored = int(given["lags"] or 0), None
    if "cross_products" in saved["bread"]:
        covariance = _from_meat(given, bread, lags)
        stored = {name: saved[name] for name in ("bread", "covariance")}
    else:
        middle = given["middle"]
        covariance = replace(
            bread,
            middle=array(middle, inner, inner) if np.ndim(middle) else float(middle),
            diagonal=_optional(given["diagonal"], width),
            border=_optional(given["border"], width, inner),
            links=_links(given["links"], width),
            block=None if given["block"] is None else _symmetric(given["block"], width),
            lags=lags,
        )
    if given["noise"] is not None:
        covariance = replace(covariance, noise=bread.scaled(float(given["noise"])))
    df, clusters = float(given["df"]), tuple(map(int, given["clusters"]))
    return Vcov(covariance, int(df) if df % 1 == 0 else df, clusters, given["lags"], stored=stored)


def _optional(values: Any, *shape: int) -> np.ndarray | None:
    return None if values is None else array(values, *shape)


def _links(values: Any, width: int) -> np.ndarray | None:
    links = _optional(values, -1, 4)
    if links is not None and not ((links[:, :2] >= 0) & (links[:, :2] < [width, _MOST_CLUSTERS])).all():
        raise ValueError("its covariance links a column or a cluster that cannot be")
    return links


def _as_cross_products(
    model: Model, bread: Covariance, vcov: Vcov, tests: Mapping[str, Any]
) -> dict[str, Any]:
    """Pass over the rows for X'WX, and for the meat if the errors are robust."""
    from scipy.sparse import coo_array, csr_array, diags_array, triu

    from mlrlang.stats.sparse import as_sparse

    design, fit, mean_leverage = model.trained("save").design, model.fit, model.rank / model.n
    is_classical = vcov.covariance.classical
    discount = None if is_classical else SANDWICHES[model.options.se].discount
    groups = None if is_classical else clusterings(design, model.options)

    def task(block: Block, scores: Scores, ranks: np.ndarray | None) -> tuple[Any, list[Any]]:
        rows = as_sparse(scores.matrix.shifted(bread.shift))
        gram = rows.T @ (rows if scores.weights is None else diags_array(scores.weights) @ rows)
        if is_classical:
            return gram, []
        rows = diags_array(adjusted_residuals(bread, scores, discount, mean_leverage)[0]) @ rows
        if groups is None:
            return gram, [rows.T @ rows]
        entries = coo_array(rows)
        return gram, [
            (numbers[entries.row], entries.col, entries.data) for numbers in groups.of(block, ranks)
        ]

    blocks = fit.scores(design, task, groups.ranks if groups else None, also=groups.columns if groups else ())
    grams, meats = zip(*blocks, strict=True)
    meat: dict[str, Any] = {"dispersion": fit.dispersion}
    if groups:
        meat = {"factors": vcov.factors, "scores": []}
        for parts in zip(*meats, strict=True):
            numbers, columns, values = map(np.concatenate, zip(*parts, strict=True))
            present, places = np.unique(numbers, return_inverse=True)
            meat["scores"].append(
                _entries(csr_array((values, (places, columns)), (len(present), len(bread.shift))))
            )
    elif not is_classical:
        meat = {"meat": _entries(triu(vcov.factors[0] * sum(own for (own,) in meats)))}
    apart = np.zeros(len(bread.shift), bool) if bread.diagonal is None else bread.diagonal != 0
    return {
        "bread": {"centre": bread.shift, "cross_products": _entries(triu(sum(grams))), "apart": apart},
        "covariance": {**tests, **meat},
    }


def _from_meat(given: Mapping[str, Any], bread: Covariance, lags: int) -> Covariance:
    """Rebuild a covariance from what `_as_cross_products` wrote of its meat."""
    from mlrlang.stats import sparse

    width = len(bread.shift)
    if "scores" in given:
        scores = [_from_entries(own, width) for own in given["scores"]]
        return sparse.clustered(bread, scores, array(given["factors"], len(scores)).tolist(), lags)
    if "meat" in given:
        return sparse.heteroskedastic(bread, _symmetric(given["meat"], width))
    return bread.scaled(float(given["dispersion"]))


def _entries(matrix: Any) -> dict[str, Any]:
    """Describe a sparse matrix by the count of each row's entries, and their columns and values."""
    from scipy.sparse import csr_array

    rows = csr_array(matrix)
    return {"counts": np.diff(rows.indptr), "columns": rows.indices, "values": rows.data}


def _from_entries(entries: Mapping[str, Any], width: int) -> Any:
    from scipy.sparse import csr_array

    counts, columns = np.array(entries["counts"], np.int64), np.array(entries["columns"], np.int64)
    if (counts < 0).any() or counts.sum(dtype=float) != len(columns):
        raise ValueError("the counts of a sparse matrix do not fit its entries")
    rows = np.repeat(np.arange(len(counts)), counts)
    return csr_array((np.array(entries["values"], float), (rows, columns)), (len(counts), width))


def _symmetric(upper: Mapping[str, Any], width: int) -> Any:
    """Rebuild a symmetric sparse matrix from the entries of its upper triangle."""
    from scipy.sparse import csr_array, triu

    matrix = _from_entries(upper, width)
    return csr_array(matrix + triu(matrix, 1).T)

"""This module writes what a paper's table says of each model below its estimates, and in its footnote."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import isnan, nan
from string import ascii_lowercase
from typing import Any

from mlrlang.analysis.inference.common import robust_errors
from mlrlang.analysis.inference.paper_columns import Specification, labelled
from mlrlang.digits import significant
from mlrlang.model.model import Model
from mlrlang.wording import listed

PaperRow = tuple[str, list[Any]]
"""A row is a label, and a cell for each model."""

WIDEST_CELL = 16
"""Longer words go to the footnote, so that no column is stretched."""
_FIGURES = {
    "r2": "R²",
    "adj_r2": "Adj. R²",
    "within_r2": "Within R²",
    "robust_r2": "Robust R²",
    "deviance_explained": "Pseudo R²",
    "pseudo_r2": "Pseudo R²",
    "sigma": "Sigma",
    "deviance": "Deviance",
    "lambda": "Lambda",
    "nonzero": "Non-zero",
}
_ADJUSTMENTS = {
    "p_wild": "go by the wild cluster bootstrap",
    "p_search": "allow for the search that chose the terms",
}


class Facts:
    """`Facts` describe some models.

    What all share is said once in the footnote, and what differs gets a row.
    """

    def __init__(self, columns: Sequence[Specification]) -> None:
        self._columns = columns
        self._marked: dict[str, str] = {}

    def differences(self) -> Iterator[PaperRow]:
        """Yield a row for each way in which the models were fitted differently."""
        for label, (describe, absent, _) in _ASPECTS.items():
            words = list(map(describe, self._columns))
            if len(set(words)) > 1:
                if label == "Errors" and all(keys := list(map(_cluster_keys, self._columns))):
                    label, words = "Clustered by", keys
                yield label, [self._cell(word or absent) for word in words]

    def figures(self) -> Iterator[PaperRow]:
        """Yield the counts and the measures of fit that any of the models has."""
        models = [column.model for column in self._columns]
        yield "Rows", [column.n for column in self._columns]
        if any(model.clusters for model in models):
            yield "Clusters", list(map(_clusters, models))
        figures = {label: [nan] * len(models) for label in _FIGURES.values()}
        for place, column in enumerate(self._columns):
            for name in _FIGURES.keys() & column.figures.keys():
                figures[_FIGURES[name]][place] = column.figures[name]
        figures["First-stage F"] = list(map(_first_stage_f, models))
        for label, cells in figures.items():
            if not all(map(isnan, cells)):
                yield label, [None if isnan(cell) else cell for cell in cells]

    def remarks(self, starred: bool) -> Iterator[str]:
        """Yield the footnote's sentences. Call it after `differences`, whose marks it explains."""
        errors = set(map(_errors, self._columns))
        if errors != {"none"}:
            kind = errors.pop() if len(errors) == 1 else None
            yield f"Standard errors in brackets ({kind})." if kind else "Standard errors in brackets."
        for describe, _, sentence in _ASPECTS.values():
            words = set(map(describe, self._columns))
            if len(words) == 1 and (word := words.pop()) and word != "Least squares" and sentence:
                yield sentence.format(word)
        yield from (f"{mark} {words}." for words, mark in self._marked.items())
        for field, adjustment in _ADJUSTMENTS.items():
            names = [column.name for column in self._columns if field in column.coefficients]
            if names and starred:
                which = "Stars" if len(names) == len(self._columns) else f"The stars of {listed(names)}"
                yield f"{which} {adjustment}."

    def _cell(self, words: str) -> str:
        """Return the words if they fit a cell, and else a mark such as [a] that the footnote will explain."""
        if len(words) <= WIDEST_CELL or (
            words not in self._marked and len(self._marked) == len(ascii_lowercase)
        ):
            return words
        if words not in self._marked:
            self._marked[words] = f"[{ascii_lowercase[len(self._marked)]}]"
        return self._marked[words]


def _response(column: Specification) -> str:
    model = column.model
    return model.outcome if model.spec.outcomes else str(labelled(model.formula.response_node, model))


def _method(column: Specification) -> str:
    if "tau" in column.figures:
        return f"Quantile {significant(column.figures['tau'])}"
    return column.model.method.short_title


def _instruments(column: Specification) -> str | None:
    formula, labels = column.model.formula, column.model.recipe.labels
    sides = (
        listed((labels.get(str(term), term) for term in terms), 12)
        for terms in (formula.instruments, formula.endogenous)
    )
    return " for ".join(sides) if formula.instruments else None


def _errors(column: Specification) -> str | None:
    if "se" not in column.coefficients:
        return "none"
    return f"clustered by {keys}" if (keys := _cluster_keys(column)) else robust_errors(column.model)


def _cluster_keys(column: Specification) -> str | None:
    return labelled(column.model.options.cluster, column.model)


def _clusters(model: Model) -> Any:
    counts = model.vcov.clusters if model.vcov else ()
    return " × ".join(f"{count:,}" for count in counts) if len(counts) > 1 else model.clusters


def _first_stage_f(model: Model) -> float:
    """Return the first stage's F, which is the weakest where several terms are instrumented."""
    table = model.fit.tables.get("first_stage")
    return float(min(table.columns["f"], default=nan)) if table else nan


_ASPECTS: dict[str, tuple[Callable[[Specification], str | None], str, str]] = {
    "Response": (_response, "", "Response: {}."),
    "Method": (_method, "", "Method: {}."),
    "Instruments": (_instruments, "none", "Instruments: {}."),
    "Sample": (lambda column: column.sample, "all", "Rows where {}."),
    "Weights": (
        lambda column: labelled(column.model.options.weights, column.model),
        "none",
        "Weights: {}.",
    ),
    "Errors": (_errors, "classical", ""),
}
"""Each label has a way to describe a model, the cell of one without it, and the sentence if all agree."""

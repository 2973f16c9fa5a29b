"""This module tabulates the models that a search passed through, with the figures of each."""

from __future__ import annotations

from collections.abc import Sequence
from math import exp, isnan, nan
from typing import Any

from mlrlang.analysis.selection.search import Search
from mlrlang.result import Grid
from mlrlang.stats.figures import fit_figures
from mlrlang.stats.search.best import SubsetRanking
from mlrlang.stats.search.stepwise import StepwisePath

_FIGURES = (
    "k",
    "deviance",
    "sse",
    "sigma",
    "r2",
    "adj_r2",
    "robust_r2",
    "pseudo_r2",
    "cp",
    "aic",
    "bic",
    "validation_r2",
)
_SPARE = ("sse", "k", "sigma", "df", "cp", "r2", "aic", "adj_r2", "bic")
"""These columns give way on a narrow screen, in this order."""
_SPELLED_OUT = 8
"""Past so many terms, a list of them for each subset is a wall of names."""


def least_squares_figures(search: Search, k: int, sse: float, validation: float = nan) -> dict[str, float]:
    """Return the figures of a least-squares submodel from its rank, its SSE and that on validation rows."""
    model = search.model
    figures = fit_figures(sse, model.solution.tss, model.n, k, model.formula.intercept, model.log_weights)
    if search.validation:
        figures["validation_r2"] = search.validation.r2(validation)
    return {**figures, "k": k, "cp": sse / search.mse + 2 * k - model.n}


def steps_table(search: Search, path: StepwisePath) -> Grid:
    """Return a row for each move of a stepwise search."""
    tested = search.tested_figures(path)
    statistic = "chisq" if search.selection.test == "likelihood-ratio" else "f"
    rows = []
    for number, step in enumerate(path.steps):
        move = step.move
        if tested and not search.is_least_squares:
            figures = tested[number]
        else:
            sse = tested[number]["sse"] if tested else move.sse
            figures = least_squares_figures(search, move.k, sse, step.validation_sse)
        rows.append({
            **figures,
            "step": number + 1,
            "action": "add" if move.adds else "remove",
            "term": str(search.terms[move.term]),
            "df": move.df,
            statistic: step.f * move.df if statistic == "chisq" else step.f,
            "p": nan if isnan(step.f) else exp(step.log_p),
        })  # fmt: skip
    remarks = [_test_remark(search)]
    if any(step.move.aliased for step in path.steps):
        remarks.append("A term with no test is aliased: the others already hold all that it says.")
    fields = ("step", "action", "term", "df", statistic, "p", *_fields(search))
    return Grid.of_rows(fields, rows, footer=" ".join(remarks).strip() or None, **_look(search))


def _test_remark(search: Search) -> str:
    """Return the footnote that says which errors the tests of the steps use, if that is in doubt."""
    options, test = search.model.options, search.selection.test
    robust = bool(options.cluster) or options.se != "classical"
    if test == "wald":
        return "Each F is a Wald test under the model's standard errors." if robust else ""
    if test == "likelihood-ratio" and robust:
        return (
            "The tests are likelihood ratios, which do not allow for overdispersion. For Wald tests under "
            f"the model's standard errors, first: update . ~ . se={options.se}"
        )
    return "These F tests are classical, unlike the model's standard errors." if robust else ""


def subsets_table(search: Search, ranking: SubsetRanking) -> Grid:
    """Return a row for each of the best subsets of each size."""
    names = [str(term) for term in search.terms]
    rows: list[dict[str, Any]] = [
        {
            "size": len(terms),
            "terms": [names[term] for term in terms],
            **least_squares_figures(search, k, sse, held),
        }
        for terms, k, sse, held in ranking.subsets
        if terms
    ]
    fields, remarks, printed = ("size", "terms", *_fields(search)), [], rows
    if rows and rows[-1]["size"] > _SPELLED_OUT:
        remarks.append("Terms are given as changes to the row above.")
        printed = [
            {**row, "terms": _changes(rows[at - 1]["terms"] if at else (), row["terms"])}
            for at, row in enumerate(rows)
        ]
    if ranking.terms and all(set(subset.terms) != ranking.terms for subset in ranking.subsets):
        remarks.append(
            "Each row has the lowest SSE of its size. The chosen model is not among them, as the score "
            "also charges for each of a factor's dummies."
        )
    view = Grid.of_rows(fields, printed, footer=" ".join(remarks) or None, **_look(search))
    return Grid.of_rows(fields, rows, printed=view)


def _fields(search: Search) -> list[str]:
    """Return the names of the figures that the search's tables have."""
    known = {"k", *search.model.fit.figures}
    if search.is_least_squares:
        known.add("cp")
    if search.validation:
        known.add("validation_r2")
    return [name for name in _FIGURES if name in known]


def _look(search: Search) -> dict[str, Any]:
    """Return the options that lay out either table."""
    wanted = "adj_r2" if search.rule.by == "adjr2" else search.rule.by
    return {
        "spare": [name for name in _SPARE if name != wanted and name in ("df", *_fields(search))],
        "headings": {"validation_r2": "Validation R²"},
        "styles": {"validation_r2": "ratio"},
    }


def _changes(before: Sequence[str], after: Sequence[str]) -> str:
    """Write a list of terms as changes to another, as in '+ a - b'."""
    added = (f"+ {term}" for term in after if term not in before)
    return " ".join([*added, *(f"- {term}" for term in before if term not in after)])

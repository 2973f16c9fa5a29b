"""This module makes the table of estimates for a paper, with a column for each model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isnan, nan
from typing import Any

import numpy as np

from mlrlang.analysis.inference.common import terms_with_intercept
from mlrlang.analysis.inference.paper_columns import Specification, specifications
from mlrlang.analysis.inference.paper_facts import Facts, PaperRow
from mlrlang.errors import MlrError, did_you_mean
from mlrlang.formula import Term, Tilde, expand
from mlrlang.model.model import Model
from mlrlang.result import WHOLE_ROWS, Estimate, Grid
from mlrlang.syntax import label_of
from mlrlang.syntax.nodes import Call, Node
from mlrlang.wording import listed, unique_names

MOST_LISTED = 50
"""A term with more coefficients than this prints as one row without being asked to."""

TermKey = frozenset[str]
"""This identifies a term, whatever the order of its factors. The intercept's is empty."""


@dataclass(frozen=True)
class PaperOptions:
    """`PaperOptions` are what the user asked of the table."""

    hide: Tilde | None = None
    keep: Tilde | None = None
    stars: Sequence[float] = (0.05, 0.01, 0.001)
    digits: int | None = None


def estimates(named: Sequence[tuple[str, Model]], layout: PaperOptions) -> Grid:
    """Set models side by side. Programs get a row for each model and coefficient that is not left out."""
    columns = [column for name, model in named for column in specifications(name, model)]
    models = [column.model for column in columns]
    # A term is given in full, folded into one row of yes and no, or counted among the others.
    terms = {_key(term): term for model in models for term, _ in _terms(model)}
    hidden = set(_matching(models, layout.hide)) if layout.hide else set()
    wanted = dict.fromkeys(_matching(models, layout.keep)) if layout.keep else sorted(terms, key=len)
    given = [key for key in wanted if key not in hidden]
    wide = {_key(each.term) for model in models for each in model.spec.terms if each.width > MOST_LISTED}
    folded = hidden if layout.keep else hidden | wide
    others = [term for key, term in terms.items() if key and key not in given and key not in folded]

    facts = Facts(columns)
    coefficients = list(_coefficient_rows(columns, [key for key in given if key not in folded]))
    effects = list(_effect_rows(models, [term for key, term in terms.items() if key in folded], others))
    blocks = [coefficients, [*effects, *facts.differences()], list(facts.figures())]
    rows = [row for block in blocks for row in block]
    remarks = [*facts.remarks(bool(layout.stars))]
    if others:
        labels = column_labels(models)
        names = (label_of(term.node) for term in others)
        remarks.append(f"Other terms: {listed((labels.get(name, name) for name in names), 12)}.")
    headings = unique_names(["", *(column.name for column in columns)])
    transposed = zip(*([label, *cells] for label, cells in rows), strict=True)
    printed = Grid(
        dict(zip(headings, map(list, transposed), strict=True)),
        data=True,
        rules=sorted({len(coefficients), len(rows) - len(blocks[-1])} - {0}),
        most_rows=len(rows),
        footer=" ".join(remarks) or None,
        stars=layout.stars if any("p" in column.coefficients for column in columns) else (),
        decimals=layout.digits,
    )
    abridged = None
    if len(coefficients) > WHOLE_ROWS and not layout.keep:
        left_out = f"Not shown: {len(coefficients):,} coefficients. To see some, add keep=a + b; for all, "
        abridged = Grid(
            {name: cells[len(coefficients) :] for name, cells in printed.columns.items()},
            data=True,
            footer=left_out + 'export estimates "estimates.html"',
            stars=(),
        )
    return Grid(_tidy(columns, set(given)), printed=printed, abridged=abridged)


def column_labels(models: Sequence[Model]) -> dict[str, str]:
    """Gather what readers call the models' columns. Where they disagree, the first model's label stands."""
    return {name: label for model in reversed(models) for name, label in model.recipe.labels.items()}


def _key(term: Term) -> TermKey:
    return frozenset(term.factors)


def _terms(model: Model) -> list[tuple[Term, slice]]:
    return [(each.term, columns) for each, columns in terms_with_intercept(model.spec)]


def _tidy(columns: Sequence[Specification], keys: set[TermKey]) -> dict[str, list[Any]]:
    """Return the table for programs, with a row for each model and each coefficient of the terms `keys`."""
    adjusted = dict.fromkeys(field for column in columns for field in column.model.adjusted_p)
    tidy: dict[str, list[Any]] = {field: [] for field in ("name", "model", "estimate", "se", "p", *adjusted)}
    for column in columns:
        width = column.model.spec.width
        table, blank = {**column.coefficients, "model": [column.name] * width}, np.full(width, nan)
        for term, rows in _terms(column.model):
            if _key(term) in keys:
                for field, cells in tidy.items():
                    cells += list(table.get(field, blank)[rows])
    return tidy


def _coefficient_rows(columns: Sequence[Specification], keys: Sequence[TermKey]) -> Iterator[PaperRow]:
    rows: dict[TermKey, dict[str, list[Any]]] = {key: {} for key in keys}
    for place, column in enumerate(columns):
        table, lost = column.coefficients, "absorbed" if column.model.formula.fixed else "aliased"
        for term, span in _terms(column.model):
            if (cells := rows.get(_key(term))) is None:
                continue
            for at in range(span.start, span.stop):
                value, se = table["estimate"][at], table["se"][at] if "se" in table else None
                row = cells.setdefault(table["name"][at], [None] * len(columns))
                row[place] = lost if isnan(value) else Estimate(value, se, column.honest_p[at])
    for cells in rows.values():
        yield from cells.items()


def _effect_rows(
    models: Sequence[Model], folded: Sequence[Term], others: Sequence[Term]
) -> Iterator[PaperRow]:
    """Yield a row of yes and no for each fixed effect and folded term, and one for any `others`.

    `| year` and a folded `factor(year)` share a row.
    """
    absorbed = {_effect(term): term for model in models for term in model.formula.fixed}
    held = [
        {_effect(term) for term in model.formula.fixed}
        | {_effect(term) for term, _ in _terms(model) if term in folded or _has_only_factors(model, term)}
        for model in models
    ]
    for effect, term in ({_effect(term): term for term in folded} | absorbed).items():
        label = f"{label_of(term.node)} effects" if effect in absorbed else label_of(term.node)
        yield label, ["yes" if effect in own else "no" for own in held]
    if others:
        keys = set(map(_key, others))
        counts = [sum(_key(term) in keys for term, _ in _terms(model)) for model in models]
        alike = set(counts) <= {0, len(keys)}
        yield "Other terms", ["yes" if count else "no" for count in counts] if alike else counts


def _has_only_factors(model: Model, term: Term) -> bool:
    return any(each.term == term and all(v.levels for v in each.variables) for each in model.spec.terms)


def _effect(term: Term) -> frozenset[Node]:
    """Identify a term whether or not its columns are wrapped in factor()."""
    return frozenset(
        node.arguments[0] if isinstance(node, Call) and node.function == "factor" and node.arguments else node
        for node in term.expressions
    )


def _matching(models: Sequence[Model], named: Tilde) -> Iterator[TermKey]:
    """Yield each term that holds what is named, be that a variable or a column which a variable reads."""
    words = {
        _key(term): {
            word.casefold() for node in term.expressions for word in (label_of(node), *model.spec.reads[node])
        }
        for model in models
        for term, _ in _terms(model)
    }
    absorbed = {str(term) for model in models for term in model.formula.fixed}
    for term in expand(named).terms:
        wanted = {label_of(node).casefold() for node in term.expressions}
        found = [key for key, held in words.items() if wanted <= held]
        if not found and str(term) not in absorbed:
            known = list(dict.fromkeys(str(each.term) for model in models for each in model.spec.terms))
            hint = did_you_mean(str(term), known) or f"their terms are {listed(known, 8) or 'none'}"
            raise MlrError("unknown-term", f"none of these models has a term {term}", hint, term.span)
        yield from found

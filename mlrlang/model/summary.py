"""This module gives a model's summary, and its design matrix, as results."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import isfinite, isinf

import numpy as np

from mlrlang.design.variable import Variable
from mlrlang.model.model import Model
from mlrlang.result import Grid, Result
from mlrlang.syntax import unparse
from mlrlang.wording import counted, listed, quote_name, unique_names

_CONTRASTS = {
    "sum": "each level but the last against the mean of the levels",
    "diff": "each level against the one before it",
    "helmert": "each level against the mean of those before it",
    "poly": "linear, quadratic and higher trends over the levels",
}
_OF_ALL = {"r2": "R² of all", "n_groups": "Groups", "n": "Rows"}
_RATIOS = {"logit": "Odds ratio", "log": "Rate ratio"}
MOST_ROWS = 40
"""A longer table of coefficients folds its largest factors."""
LARGE_FACTOR = 5
"""A factor term with more coefficients than this is printed after the other terms."""


def summary(model: Model, whole: bool = False) -> Result:
    """Give a model's coefficients and figures. Unless `whole`, large factors make way for other terms."""
    values, width = dict(model.values), model.spec.width
    if isfinite(model.test_df) and model.test_df != model.residual_df:
        values["df_test"] = int(model.test_df)
    if model.options.by:
        from mlrlang.model.group_summary import groups_grid

        df = "df_test" if "df_test" in values else "df_residual"
        tables = {"groups": groups_grid(model, " ".join(_remarks(model)), whole)}
        figures = [("r2", "adj_r2", "sigma"), ("chow_f", "chow_p", df), ("n_groups", "n")]
        return Result(values, tables, model.notes, title=title_of(model), figures=figures, labels=_OF_ALL)
    grid = Grid(
        model.coefficients,
        footer=" ".join(_remarks(model)) or None,
        headings={"t": "z" if isinf(model.test_df) else "t", "ratio": _RATIOS.get(model.family.link, "")},
        styles={"ratio": "brief"},
        most_rows=width if whole else None,
    )
    if not whole:
        grid = replace(grid, abridged=_abridged(model, grid))
    return Result(
        values,
        {"coefficients": grid, **model.fit.summary_tables(model.spec)},
        model.notes,
        title=title_of(model),
    )


def opened(model: Model, file: str) -> Result:
    """Say in two sentences what was read from a model file. Programs get the whole summary."""
    whole = summary(model)
    inputs = listed(map(quote_name, model.spec.inputs), 8)
    text = f"Opened {file}, fitted to {counted(model.n, 'row')}."
    if inputs:
        text += f" It predicts from {inputs}."
    hidden = {name: replace(grid, shown=False) for name, grid in whole.tables.items()}
    return replace(whole, tables=hidden, text=[f"{text} For its coefficients: summary"], figures=())


def brief_formula(model: Model) -> str:
    """Give a model's formula, or its number of terms if the formula is long."""
    formula = str(model.formula)
    if len(formula) > 200:
        return f"{model.formula.response} on {counted(len(model.formula.terms), 'term')}"
    return formula


def title_of(model: Model) -> str:
    """Name a model by its method and its formula."""
    formula = brief_formula(model)
    if model.options.by:
        return f"Least squares for each {unparse(model.options.by)}: {formula}"
    return f"{model.method.title}: {formula}"


def _remarks(model: Model) -> Iterator[str]:
    """Yield the sentences that go under the coefficients, on the rows, the weights and the errors."""
    options = model.options
    yield from model.fit.remarks(model.spec)
    if options.where:
        yield f"Rows where {unparse(options.where)}."
    if options.weights:
        yield f"Weighted by {unparse(options.weights)}."
    if options.cluster and model.vcov:
        counts = listed(f"{count:,}" for count in model.vcov.clusters)
        yield f"Standard errors clustered by {unparse(options.cluster)} ({counts} clusters)."
    elif options.cluster:
        yield f"Standard errors clustered by {unparse(options.cluster)}."
    elif model.vcov and model.vcov.lags is not None:
        # Where rows share a time, the tests count times and not rows.
        authors = "Driscoll-Kraay" if model.test_df < model.residual_df else "Newey-West"
        yield f"{authors} standard errors, with {counted(model.vcov.lags, 'lag')}."
    elif options.se != "classical":
        yield f"Robust standard errors ({options.se})."


def _abridged(model: Model, grid: Grid) -> Grid | None:
    """Return the coefficients to print in their order, or None if that is the whole table as it stands."""
    width = model.spec.width
    kept = np.ones(width, bool)
    if "nonzero" in model.figures and width > MOST_ROWS:
        kept = model.fit.coefficients != 0
    rows, folded = _large_factors_last(model, kept)
    zeros, parts = int((~kept).sum()), []
    if zeros:
        parts.append(f"{counted(zeros, 'coefficient')} that the penalty set to zero")
    if folded:
        parts.append(f"{counted(width - zeros - len(rows), 'coefficient')} of {listed(folded, 12)}")
    rest = ", and ".join(parts)
    if rows == list(range(width)):
        return None
    footer = grid.footer
    if len(rows) < width:
        footer = f"{footer or ''} Not shown: {rest}. For all of them: summary all=yes".strip()
    columns = {field: [cells[row] for row in rows] for field, cells in grid.columns.items()}
    return replace(grid, columns=columns, footer=footer)


def _large_factors_last(model: Model, kept: np.ndarray) -> tuple[list[int], list[str]]:
    """Order the kept coefficients. While they are too many, leave out and name the largest factor."""
    spec = model.spec
    factors = {
        str(term.term): (columns.start + np.flatnonzero(kept[columns])).tolist()
        for term, columns in zip(spec.terms, spec.slices, strict=True)
        if kept[columns].sum() > 1 and any(variable.levels for variable in term.variables)
    }
    by_size = sorted(factors, key=lambda name: len(factors[name]))
    if len(by_size) == len(spec.terms):  # With nothing but factors, the smallest is what the model is about.
        by_size = by_size[1:]
    folded, left = set[str](), int(kept.sum())
    while by_size and left > MOST_ROWS:
        folded.add(name := by_size.pop())
        left -= len(factors[name])
    moved = [name for name, rows in factors.items() if name in folded or len(rows) > LARGE_FACTOR]
    elsewhere = {row for name in moved for row in factors[name]}
    rows = [row for row in np.flatnonzero(kept).tolist() if row not in elsewhere]
    rows += [row for name in moved if name not in folded for row in factors[name]]
    return rows, [f"{name} ({len(factors[name]):,})" for name in factors if name in folded]


def design(model: Model, rows: int) -> Result:
    """Give the first rows of the design matrix, and the coding of each factor."""
    spec, fitted = model.spec, model.trained("design").design
    block = fitted.rows.gather(spec.inputs, most=rows)
    columns = [block.rows + 1, *spec.assemble(spec.encode(block), len(block)).spread()]
    matrix = dict(zip(unique_names(["row", *spec.names]), columns, strict=True))
    coding = [
        {
            "term": str(term.term),
            "factor": variable.label,
            "levels": len(variable.levels),
            "coding": _coding(variable, full),
        }
        for term in spec.terms
        for variable, full in zip(term.variables, term.full, strict=True)
        if variable.levels
    ]
    return Result(
        {"rows": model.n, "columns": spec.width},
        {
            "design": Grid(matrix, data=True, most_rows=rows),
            "coding": Grid.of_rows(["term", "factor", "levels", "coding"], coding),
        },
        title=f"Design matrix: {counted(model.n, 'row')}, {counted(spec.width, 'column')}",
        figures=(),
    )


def _coding(variable: Variable, full: bool) -> str:
    levels = variable.levels or ()
    if full:
        return "a dummy for every level"
    if variable.contrast == "treatment":
        return f"{listed(levels[1:], 3)} against {levels[0]}"
    return f"{variable.contrast}: {_CONTRASTS[variable.contrast]}"

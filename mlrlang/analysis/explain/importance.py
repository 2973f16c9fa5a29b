"""This module measures how much each term matters, and so which inputs to speak of first."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlrlang.analysis.explain.effects import MOST_LEVELS, InputEffects
from mlrlang.analysis.margins.inputs import uncoded
from mlrlang.analysis.selection.pool import pool_of
from mlrlang.digits import fixed
from mlrlang.expressions import keys
from mlrlang.model.model import Model
from mlrlang.result import Grid
from mlrlang.stats.inference.shares import Shares, lmg
from mlrlang.stats.search.problem import search_problem
from mlrlang.syntax.nodes import walk

_SHOWN_TERMS = 20


def shares_of(model: Model, seed: int, orders: int | None) -> Shares:
    """Find the LMG shares of R². Each subset of the terms spans what R would fit for it alone."""
    training, spec = model.trained("explain"), model.spec
    if not model.solution.tss:
        return Shares(np.full(len(spec.terms), np.nan))
    pool = pool_of(spec)
    design, candidates = replace(training.design, spec=pool.spec), pool.candidates
    if candidates.recode:
        # As in x:z + x:f, R's coding of a subset can span more than the whole. Shares would not add up.
        columns = [range(columns.start, columns.stop) for columns in spec.slices]
        design, candidates = (
            training.design,
            replace(candidates, columns=columns, linked=frozenset(), recode=None),
        )
    summary = training.gram if design.spec is spec else design.gram()
    return lmg(search_problem(candidates, summary, design.scan, design.epsilon), seed, orders)


def weights_without_shares(model: Model, standardised: Grid) -> np.ndarray:
    """Weigh each term where there is no R² to share: by its squared t values, or else by its sizes."""
    start = int(model.formula.intercept)
    sizes = model.coefficients["t"][start:] if model.testable else standardised.columns["estimate"]
    squares = np.nan_to_num(sizes, posinf=0, neginf=0) ** 2
    return np.array(
        [squares[columns.start - start : columns.stop - start].sum() for columns in model.spec.slices]
    )


def ranked(model: Model, effects: Sequence[InputEffects], weights: np.ndarray) -> list[InputEffects]:
    """Order the inputs by their weight, with those of no clear direction after the rest, and controls last.

    Instrumented inputs lead, since the model was fitted for their sake.
    A control is a factor that only stands for the units or the periods: a key of the index or the clusters,
    or one with very many levels. Its share is large, and nobody fitted the model to hear of it.
    """
    index, cluster = model.trained("explain").design.rows.index, model.options.cluster
    named = [index.group, index.time] if index else []
    if cluster:
        named += keys.several(cluster)
    units = {uncoded(part) for key in named if key for part in walk(key)}

    instrumented = {part for term in model.formula.endogenous for part in walk(term.node)}

    def is_control(each: InputEffects) -> bool:
        levels = len(each.scale.profile.present)
        return levels > MOST_LEVELS or (levels > 2 and uncoded(each.input.node) in units)

    def rank(each: InputEffects) -> tuple[bool, bool, bool, float]:
        is_clear = (each.p_adjusted < 1 - model.options.level).any()
        weight = weights[list(each.input.terms)].sum().round(12)
        return each.input.node not in instrumented, is_control(each), not is_clear, -weight

    return sorted(effects, key=rank)


def shares_grid(
    model: Model, shares: Shares, standardised: Grid, effects: Sequence[InputEffects], seed: int
) -> Grid:
    """Make the table `shares`, which prints with the largest first."""
    spec, start = model.spec, int(model.formula.intercept)
    # A coefficient that is part of an interaction, a curve or an aliased set means nothing read alone.
    entangled = {
        at
        for each in effects
        if len(each.input.terms) > 1 or each.settings[0] or each.tied_to
        for at in each.input.terms
    }
    betas = [
        standardised.columns["estimate"][columns.start - start]
        if term.width == 1 and at not in entangled
        else np.nan
        for at, (term, columns) in enumerate(zip(spec.terms, spec.slices, strict=True))
    ]
    total = shares.r2.sum()
    columns = {
        "term": np.array([str(term.term) for term in spec.terms], object),
        "r2": shares.r2,
        "share": shares.r2 / (total if total > 1e-15 else np.nan),
        "standardised": np.array(betas),
    }
    remarks = [
        "A share is what the term adds to R², averaged over the orders in which the terms could enter (LMG)."
    ]
    if shares.se is not None:
        error = 100 * shares.se.max() / (total or 1)
        remarks.append(
            f"They are estimated from {shares.orders:,} random orders (seed={seed}), with standard errors "
            f"of at most {fixed(max(error, 0.01), 2)} percentage points."
        )
    if not (blank := np.isnan(betas)).all():
        remarks.append("A standardised coefficient counts both term and response in standard deviations.")
    order = np.argsort(-shares.r2.round(12), kind="stable")
    printed = {field: cells[order] for field, cells in columns.items()}
    printed["standardised"] = np.where(blank[order], "", printed["standardised"].astype(object))
    view = Grid(
        printed,
        headings={"r2": "Part of R²", "standardised": "Standardised"},
        styles={"standardised": "ratio"},
        hidden=["standardised"] if blank.all() else [],
        most_rows=_SHOWN_TERMS,
        footer=" ".join(remarks),
    )
    return Grid({**columns, "r2_se": np.zeros(len(betas)) if shares.se is None else shares.se}, printed=view)

"""This module finds how far the other terms inflate the variance of each, for `vif` and `diagnose`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlrlang.analysis.inference.common import term_columns
from mlrlang.model.fit import estimate
from mlrlang.model.linearised import linearised
from mlrlang.model.model import Model, Options
from mlrlang.result import Grid, Note, Result
from mlrlang.stats.inference.inflation import log_gvifs
from mlrlang.stats.solve import System
from mlrlang.wording import listed


@dataclass(frozen=True, eq=False)
class Inflation:
    """An `Inflation` has an entry for each term.

    Only estimated columns count, and a term with none has NaN.
    """

    df: np.ndarray
    log_gvif: np.ndarray

    @property
    def per_column(self) -> np.ndarray:
        """Return GVIF^(1/df), which compares with an ordinary VIF whatever the term's size."""
        return np.exp(self.log_gvif / np.maximum(self.df, 1))


def inflation(model: Model, command: str, among: Sequence[int] | None = None) -> Inflation:
    """Find the inflation in the model as fitted, or as if it had only the terms at the positions `among`."""
    training, intercept, terms = model.trained(command), model.formula.intercept, term_columns(model)
    summary, scan = training.gram, training.design.scan
    factor, kept = model.solution.inverse.factor, model.solution.kept
    if among is not None:
        wanted = np.isin(
            np.arange(len(kept)), np.concatenate([np.arange(intercept), *(terms[at] for at in among)])
        )
        found = System(summary, scan, wanted & kept).factorise()
        factor, kept = found.inverse.factor, found.kept
    return Inflation(
        np.array([kept[columns].sum() for columns in terms], int),
        np.fromiter(log_gvifs(summary, scan, factor, kept, terms, intercept), float),
    )


def inflation_of_inputs(model: Model) -> Inflation:
    """Find the inflation that the data cause, without what the formula does.

    Powers, interactions and a factor in place of the intercept inflate variances and do no harm.
    """
    training, spec = model.trained("diagnose"), model.spec
    if not (spec.formula.intercept or spec.formula.fixed) and any(all(term.full) for term in spec.terms):
        spec = replace(spec, formula=replace(spec.formula, intercept=True)).recoded(spec.formula.terms)
        model = estimate(replace(training.design, spec=spec), Options(), training.lineage)
    return inflation(model, "diagnose", _distinct_terms(model))


def _distinct_terms(model: Model) -> list[int]:
    """Return the positions of the estimated terms that read a column which no earlier term reads."""
    seen: set[str] = set()
    distinct = []
    for at, (term, columns) in enumerate(zip(model.formula.terms, model.spec.slices, strict=True)):
        reads = {name for node in term.expressions for name in model.spec.reads[node] or [""]}
        if not reads <= seen and model.solution.kept[columns].any():
            distinct.append(at)
            seen |= reads
    return distinct


def vif(model: Model) -> Result:
    """Give each term's inflation. Under a link, rows count by their working weights, as in car::vif."""
    model = linearised(model, "vif")
    found, names = inflation(model, "vif"), [str(term) for term in model.formula.terms]
    with np.errstate(over="ignore"):
        cells = {"term": names, "df": found.df, "gvif": np.exp(found.log_gvif)}
    plain = all(df == 1 for df in found.df)
    footer = "The last column is GVIF^(1/(2 df)). Past 2.2 it matches a VIF of 5, and past 3.2 one of 10."
    if plain:
        footer = "Past 5 or 10, a term's effect is hard to tell from the others'. The last column is √VIF."
    grid = Grid(
        {**cells, "se_factor": np.sqrt(found.per_column)},
        headings={"se_factor": "Errors widened by", **({"gvif": "VIF"} if plain else {})},
        hidden=["df"] if plain else (),
        styles={"se_factor": "score"},
        footer=footer,
    )
    notes = []
    if model.rank < model.spec.width:
        aliased = np.flatnonzero(~model.solution.kept)
        which = listed((model.spec.names[column] for column in aliased), total=len(aliased))
        message = f"These figures leave out {which}, which other columns determine exactly."
        notes.append(Note("aliased", message))
    if names and not (model.formula.intercept or model.formula.fixed):
        message = "Without an intercept the columns are not centred, so a mean far from 0 inflates these too."
        notes.append(Note("no-intercept", message))
    text = [] if names else ["This model has no terms to inflate each other."]
    return Result({}, {"vif": grid}, notes, text, title="Variance inflation")

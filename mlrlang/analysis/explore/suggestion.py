"""This module decides which terms `screen` would leave out, and why. What is left is sure to fit."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np

from mlrlang.analysis.explore.simple_regressions import SimpleRegression
from mlrlang.data.table import Block
from mlrlang.design.design import Design, learn_design
from mlrlang.errors import MlrError
from mlrlang.expressions import Rows, names
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.formula import Formula, Term
from mlrlang.wording import counted

_CHANCE = 0.05
"""A serial number is left out if its p-value is above this. Otherwise it may be a clock, such as a year."""


@dataclass(frozen=True)
class Redundancy:
    """A `Redundancy` names two inputs that say much the same, and the one to drop, if either."""

    a: Term
    b: Term
    r: float
    drop: Term | None


@dataclass(frozen=True, eq=False)
class SuggestedDesign:
    """A `SuggestedDesign` holds the design that `screen` suggests, and why some inputs are not in it."""

    design: Design
    redundant: list[Redundancy]
    left_out: dict[Term, str]
    """This gives the reason for each term that is left out."""
    gappy: list[Term]
    """These terms are left out only for their gaps, so filling would bring them back."""


def suggest(
    formula: Formula,
    base: Design,
    inputs: Sequence[SimpleRegression],
    r: np.ndarray,
    above: float,
    evaluator: Evaluator,
    serials: Container[str],
) -> SuggestedDesign:
    """Leave out the inputs that are unusable, or whose correlation `r` with a better one is too high."""
    rows = base.rows
    left_out = {alone.term: reason for alone in inputs if (reason := _unusable(alone, rows.n_rows))}
    left_out |= {
        alone.term: "looks like a serial number"
        for alone in inputs
        if str(alone.term) in serials and alone.p > _CHANCE
    }
    gappy = [alone.term for alone in inputs if alone.df and 2 * alone.n < rows.n_rows]
    redundant = _redundant(inputs, r, above, left_out, rows)
    for pair in redundant:
        if pair.drop:
            other = pair.b if pair.drop is pair.a else pair.a
            left_out.setdefault(pair.drop, f"duplicates {other}")

    def remaining() -> list[SimpleRegression]:
        """Leave out the interactions of whatever is left out, and return the inputs that remain."""
        gone = [(term, set(term.expressions)) for term in left_out]
        for term in (term for term in formula.terms if len(term.expressions) > 1):
            if part := next((part for part, nodes in gone if nodes < set(term.expressions)), None):
                left_out.setdefault(term, f"contains {part}")
        return [alone for alone in inputs if alone.term not in left_out]

    for alone in _too_costly(remaining(), rows, evaluator):
        left_out[alone.term] = (
            f"its {rows.n_rows - alone.n:,} gaps, with the others', cost over half the rows"
        )
        gappy.append(alone.term)
    while True:
        kept = remaining()
        try:
            design = learn_design(formula.with_terms(alone.term for alone in kept), rows, base.weights)
        except MlrError as error:
            if error.code != "limit" or not kept:
                raise
            left_out[max(kept, key=lambda alone: alone.df).term] = "too many columns to fit beside the others"
            continue
        single = [
            term.term
            for term in design.spec.terms
            if any(v.levels and len(v.levels) < 2 for v in term.variables)
        ]
        if not single:
            return SuggestedDesign(design, redundant, left_out, gappy)
        left_out.update(dict.fromkeys(single, "has one level in the rows where the others have values"))


def _unusable(alone: SimpleRegression, rows: int) -> str | None:
    """Return the reason why an input cannot be used whatever the others are, if there is one."""
    if not alone.n:
        return "has no values"
    if 2 * alone.n < rows:
        return f"missing in {rows - alone.n:,} of {rows:,} rows"
    if not alone.df:
        return "never varies"
    if alone.too_many_levels:
        return f"{alone.df + 1:,} levels are too many for {counted(alone.n, 'row')}"
    return None


def _redundant(
    inputs: Sequence[SimpleRegression], r: np.ndarray, above: float, unusable: dict[Term, str], rows: Rows
) -> list[Redundancy]:
    """Return the pairs of inputs that are correlated past `above`, the closest first.

    Of two that go equally well with the response, the later is dropped.
    """
    usable = np.array([alone.term not in unusable for alone in inputs], bool)
    close = np.triu((np.abs(r) > above) | (np.abs(r) > 1 - 1e-14), 1) & np.outer(usable, usable)
    places = np.argwhere(close)[np.argsort(-np.abs(r[close]).round(14), kind="stable")].tolist()
    reads = [set(names.inputs(alone.term.expressions, rows.fields)) for alone in inputs]
    found = []
    for a, b in places:
        first, second = inputs[a], inputs[b]
        weaker = first if first.strength < second.strength - 1e-12 else second
        # x and I(x^2) go together by construction, and are there to make one curve.
        curve = reads[a] == reads[b] and abs(r[a, b]) < 1 - 1e-12
        found.append(Redundancy(first.term, second.term, float(r[a, b]), None if curve else weaker.term))
    return found


def _too_costly(
    inputs: Sequence[SimpleRegression], rows: Rows, evaluator: Evaluator
) -> list[SimpleRegression]:
    """Return the inputs with the most gaps, as few as must go for half of the rows to be complete."""
    gappy = sorted((alone for alone in inputs if alone.n < rows.n_rows), key=lambda alone: -alone.n)
    if 2 * sum(rows.n_rows - alone.n for alone in gappy) <= rows.n_rows:
        return []
    nodes = [alone.term.expressions for alone in gappy]

    def complete(block: Block) -> np.ndarray:
        lost, counts = np.zeros(len(block), bool), []
        for expressions in nodes:
            for node in expressions:
                lost |= evaluator.missing(node, block)
            counts.append(len(block) - np.count_nonzero(lost))
        return np.array(counts)

    counts = np.asarray(sum(rows.map(complete, names.inputs([n for own in nodes for n in own], rows.fields))))
    return gappy[np.count_nonzero(2 * counts >= rows.n_rows) :]

"""This module predicts one block of rows, and finds the reason for each that it cannot predict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from mlrlang.data import arrow
from mlrlang.data.column import Column
from mlrlang.data.table import Block
from mlrlang.design.spec import Encoded, Spec
from mlrlang.design.variable import MISSING, UNSEEN, Variable
from mlrlang.digits import datum_or_text
from mlrlang.estimators.base import Fit
from mlrlang.estimators.family import Family
from mlrlang.expressions.functions.factors import as_factor
from mlrlang.expressions.values import as_column
from mlrlang.model.prediction.unseen import averaged, averaged_under_link, with_first_levels
from mlrlang.stats.matrix import Matrix
from mlrlang.syntax import quote_text, unparse
from mlrlang.wording import listed

EXAMPLES = 5
"""A note names at most so many rows."""


@dataclass
class Tally:
    """A `Tally` counts the rows that a note concerns, and keeps their first numbers and their causes."""

    count: int = 0
    numbers: list[int] = field(default_factory=list)
    about: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, marked: np.ndarray, block: Block, about: Mapping[str, int] | None = None) -> Tally:
        """Count the marked rows of a block."""
        positions = block.rows[marked]
        return cls(len(positions), (positions[:EXAMPLES] + 1).tolist(), Counter(about))

    def after(self, rows: int) -> Tally:
        """Number the same rows as if so many others came before them."""
        return Tally(self.count, [number + rows for number in self.numbers], self.about)

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.count + other.count, (self.numbers + other.numbers)[:EXAMPLES], self.about + other.about
        )


@dataclass(frozen=True, eq=False)
class Scored:
    """A `Scored` holds the linear predictor of a block's rows."""

    fit: np.ndarray
    """It has an entry for every row, which is NaN unless the row is `usable`."""
    usable: np.ndarray
    matrix: Matrix
    """It is X for the usable rows, with a factor's first level in place of one never seen."""
    doubts: dict[str, tuple[np.ndarray, Mapping[str, int]]]
    """For omitted, unseen-level and not-estimable, it marks the rows and counts them by cause."""
    between: np.ndarray | None = None
    """It holds the variance among the levels that were averaged for each row, if any were."""


def score(spec: Spec, fitted: Fit, family: Family, block: Block, guess: bool = False) -> Scored:
    """Predict a block's rows on the scale of the linear predictor.

    To `guess` is to average over a factor's levels for a new one, and to take aliased coefficients as 0.
    """
    encoded, offset = spec.encode(block), spec.offset(block)
    doubts = _gaps_and_new_levels(spec, encoded, offset, block)
    usable = np.ones(len(block), bool)
    for code, (marked, _) in doubts.items():
        if code == "omitted" or not guess:
            usable &= ~marked
    if not usable.all():
        encoded = {variable: values[..., usable] for variable, values in encoded.items()}
    rows = block if usable.all() else block.take(usable)
    new = np.flatnonzero(doubts["unseen-level"][0][usable]) if "unseen-level" in doubts else np.empty(0, int)
    matrix = spec.assemble(with_first_levels(spec, encoded) if len(new) else encoded, len(rows))
    fit, estimable, between = fitted.linear_predictor(matrix, rows), fitted.estimable_rows(matrix), None
    if len(new):
        between, strangers = np.zeros(len(block)), rows.take(new)
        own = {variable: values[..., new] for variable, values in encoded.items()}
        fit[new], between[np.flatnonzero(usable)[new]] = averaged(
            spec, fitted.linear_predictor, own, strangers
        )
        if family.link != "identity":
            fit[new] = averaged_under_link(spec, fitted.linear_predictor, family, own, strangers)
        estimable[new] = True
    if not estimable.all():
        ambiguous = spread(~estimable, usable) == 1
        examples = np.flatnonzero(~estimable)[:EXAMPLES]
        doubts["not-estimable"] = (
            ambiguous,
            Counter(_combination(spec, fitted, matrix.take(at), rows.take(at)) for at in examples[:, None]),
        )
        if not guess:
            usable, matrix, fit = usable & ~ambiguous, matrix.take(estimable), fit[estimable]
    fit = spread(fit, usable)
    return Scored(fit + offset if spec.formula.offsets else fit, usable, matrix, doubts, between)


def _gaps_and_new_levels(
    spec: Spec, encoded: Encoded, offset: np.ndarray | float, block: Block
) -> dict[str, tuple[np.ndarray, Mapping[str, int]]]:
    """Mark the rows with a missing input and those with a new level, and count them by cause."""
    gaps = {
        variable.label if variable in spec.keys else unparse(variable.node): gap
        for variable, values in encoded.items()
        if (gap := values == MISSING if variable.levels is not None else variable.unusable(values)).any()
    }
    if spec.formula.offsets and (gap := ~np.isfinite(offset)).any():
        gaps[" + ".join(map(unparse, spec.formula.offsets))] = gap
    missing, unseen = np.zeros((2, len(block)), bool)
    for gap in gaps.values():
        missing |= gap
    strangers: Counter[str] = Counter()
    for variable, values in encoded.items():
        if variable.levels is not None and (strange := (values == UNSEEN) & ~missing).any():
            unseen |= strange
            strangers.update(unseen_levels(spec, variable, block.take(strange)))
    found: dict[str, tuple[np.ndarray, Mapping[str, int]]] = {
        "omitted": (missing, {text: int(gap.sum()) for text, gap in gaps.items()}),
        "unseen-level": (unseen, strangers),
    }
    return {code: doubt for code, doubt in found.items() if doubt[1]}


def unseen_levels(spec: Spec, variable: Variable, block: Block) -> dict[str, int]:
    """Count the rows at some levels, named as `city = "Izmir"`, in a block where all are unseen."""
    column = as_factor(as_column(spec.evaluator.columns(variable.node, block)), learned=())
    codes, counts = (found[:100].tolist() for found in np.unique(column.values, return_counts=True))
    return {
        f'{variable.label} = "{column.levels[code]}"': count
        for code, count in zip(codes, counts, strict=True)
    }


def _combination(spec: Spec, fitted: Fit, matrix: Matrix, row: Block) -> str:
    """Name the values that leave a row without an estimate, as in `city = "Izmir" with size = "large"`."""
    null = fitted.null_space
    involved = null.empty & (matrix.spread()[:, 0] != 0)
    if not involved.any() and len(null.vectors):
        # A vector's entries are in the units of their columns, so each is weighed by its column's spread.
        vector = null.vectors[np.abs(matrix.shifted(null.shift).combine(null.vectors)[:, 0]).argmax()]
        sizes = np.abs(vector) * (1 + np.abs(null.shift))
        involved = sizes > 1e-8 * sizes.max()
    elif spec.keys and not spec.formula.fixed:  # The row's own group lacks an estimate of some term.
        involved = np.ones(spec.width, bool)
    terms = [term for term, columns in zip(spec.terms, spec.slices, strict=True) if involved[columns].any()]
    variables = [*spec.keys, *(variable for term in terms for variable in term.variables)]
    values = []
    for name in dict.fromkeys(name for v in variables for name in spec.reads[v.node]):
        column = row.columns[name]
        shown = cell_text(column, 0)
        values.append(f"{name} = {quote_text(shown) if column.coded and not column.missing()[0] else shown}")
    return " with ".join(filter(None, [*values[:1], listed(values[1:], 3)]))


def cell_text(column: Column, row: int) -> str:
    """Write one value of a column for a message."""
    return datum_or_text(column.take([row]).cells().tolist()[0])


def spread(values: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Put the usable rows' values in their places, with NaN for the other rows."""
    return values if len(values) == len(usable) else arrow.spread(values, usable, len(usable))

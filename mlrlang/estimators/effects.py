"""This module holds what estimators with fixed effects share: rows, degrees of freedom and predictions.

The conventions are those of the R package fixest.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from mlrlang.data.table import Block
from mlrlang.design.design import Design, learn_design
from mlrlang.design.spec import Spec
from mlrlang.design.variable import Variable
from mlrlang.errors import MlrError
from mlrlang.estimators.options import Options
from mlrlang.expressions import keys
from mlrlang.formula import Term
from mlrlang.result import Grid, Note
from mlrlang.stats import absorption, estimability
from mlrlang.stats.absorption import Effects
from mlrlang.stats.matrix import Matrix
from mlrlang.wording import counted, listed


def _levels(design: Design, factors: Sequence[Variable]) -> Iterator[list[np.ndarray]]:
    """Yield, for each block of the fitted rows, their positions as loaded and their level of each factor."""
    spec = design.spec

    def task(block: Block) -> list[np.ndarray]:
        codes = (factor.encode(spec.evaluator.columns(factor.node, block)) for factor in factors)
        return [block.rows, *(own.astype(np.int32) for own in codes)]

    columns = list(dict.fromkeys(name for factor in factors for name in spec.reads[factor.node]))
    return design.rows.map(task, columns, block_rows=design.block_rows)


def level_codes(design: Design) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the positions as loaded of the fitted rows, and their levels of each fixed effect."""
    positions, *codes = map(np.concatenate, zip(*_levels(design, design.spec.keys), strict=True))
    return positions, codes


def without_rows(design: Design, positions: np.ndarray, options: Options) -> Design:
    """Learn the design again without the rows at some positions as loaded, which count as singletons."""
    spec, rows = design.spec, design.rows.without([positions])
    # A search may yet want the variables that the terms do not now use.
    formula = spec.formula.with_terms(Term((node,)) for node in spec.variables)
    again = learn_design(formula, rows, design.weights, options.cluster)
    return replace(
        again,
        spec=again.spec.recoded(spec.formula.terms),
        missing=design.missing,
        zero_weights=design.zero_weights,
        singletons=design.singletons + len(positions),
    )


def without_singletons(design: Design, options: Options) -> Design:
    """Leave out the rows that an effect fits exactly. Counting them would make the errors look smaller."""
    if not any(1 in key.counts for key in design.spec.keys):
        return design
    positions, codes = level_codes(design)
    lone = absorption.singletons(codes)
    if len(lone) == len(positions):
        formula = design.spec.formula
        finest = max(zip(design.spec.keys, formula.fixed, strict=True), key=lambda pair: len(pair[0].counts))
        message = (
            f"the fixed effects fit every row exactly, which leaves nothing to estimate from: "
            f"{finest[1]} has {counted(len(finest[0].counts), 'level')} for {counted(len(lone), 'row')}"
        )
        hint = "an effect needs several rows at each level: leave it out, or use a coarser key"
        raise MlrError("absorbed", message, hint, finest[1].span)
    return without_rows(design, positions[lone], options)


def singleton_notes(design: Design) -> list[Note]:
    """Return the note on the rows that `without_singletons` left out, if there are any."""
    if not design.singletons:
        return []
    cause = "a row that is alone in its level of an effect says nothing about the terms"
    return [Note("singletons", f"{counted(design.singletons, 'singleton row')} left out: {cause}.")]


def absorbed_parameters(spec: Spec) -> int:
    """Count the parameters of the effects: their levels, less a reference for each effect but the first."""
    return sum(len(key.counts) - 1 for key in spec.keys) + 1 if spec.keys else 0


def nested_parameters(design: Design) -> int:
    """Count the `absorbed_parameters` of effects within clusters, which cost clustered errors nothing."""
    spec, clusters = design.spec, {variable.node for variable in design.clusters}
    nested = [
        key.node in clusters or any(keys.as_factor(part) in clusters for part in keys.parts(term.node))
        for key, term in zip(spec.keys, spec.formula.fixed, strict=True)
    ]
    # fixest looks at the rows only if some key of the clusters is not itself an effect.
    if not all(nested) and not clusters <= {key.node for key in spec.keys}:
        nested = list(np.logical_or(nested, within_clusters(design)))
    return sum(len(key.counts) - 1 for key, inside in zip(spec.keys, nested, strict=True) if inside)


def within_clusters(design: Design) -> list[bool]:
    """Say for each effect whether every level of it lies in one cluster, under some key of `cluster=`."""
    spec = design.spec
    homes = [np.full((len(design.clusters), len(key.counts)), -1) for key in spec.keys]
    inside = np.ones((len(spec.keys), len(design.clusters)), bool)
    for _, *codes in _levels(design, [*spec.keys, *design.clusters]):
        levels, clusters = codes[: len(spec.keys)], codes[len(spec.keys) :]
        for effect, way in np.argwhere(inside):
            home, own = homes[effect][way], levels[effect]
            homeless = home[own] < 0
            home[own[homeless]] = clusters[way][homeless]
            inside[effect, way] = (home[own] == clusters[way]).all()
    return [bool(ways.any()) for ways in inside]


@dataclass(frozen=True, eq=False)
class FixedEffects:
    """`FixedEffects` holds what predictions need of the estimated effects.

    Each field has an array for each effect, with the levels on its last axis. One more entry follows the
    levels, for a level that is unknown. It is their average over the fitted rows.
    """

    estimates: Sequence[np.ndarray]
    columns: Sequence[np.ndarray]
    """This is the part of each column of X that the effects explain, as (columns, levels)."""
    weights: Sequence[np.ndarray]
    """This is the total weight of each level's rows."""
    free: Sequence[np.ndarray]
    """This is a random null vector: the estimates can move along it without changing any fitted value."""

    @classmethod
    def of(
        cls,
        spec: Spec,
        estimates: Sequence[np.ndarray],
        columns: Effects,
        weights: Sequence[np.ndarray],
        free: Sequence[np.ndarray],
    ) -> FixedEffects:
        """Build the effects from arrays with an entry for each level.

        The first effect takes the constant, and each other effect's first level is 0.
        """
        constant = sum(own[0] for own in estimates[1:])
        estimates = [estimates[0] + constant, *(own - own[0] for own in estimates[1:])]
        shares = [np.array(key.counts) / sum(key.counts) for key in spec.keys]

        def extended(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
            pairs = zip(arrays, shares, strict=True)
            return [np.concatenate([own, (own @ share)[..., None]], axis=-1) for own, share in pairs]

        return cls(
            extended(estimates),
            extended(columns),
            extended(weights),
            extended([own.round(7) for own in free]),
        )

    @classmethod
    def restored(cls, plain: Mapping[str, Any], width: int) -> FixedEffects:
        """Rebuild what `plain` described, for a design of so many columns."""
        sizes = [len(own) for own in plain["estimates"]]

        def read(name: str, *rows: int) -> list[np.ndarray]:
            pairs = zip(plain[name], sizes, strict=True)
            return [np.array(own, float).reshape(*rows, size) for own, size in pairs]

        return cls(read("estimates"), read("columns", width), read("weights"), read("free"))

    def plain(self) -> dict[str, Any]:
        """Describe the effects for a model file."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def total(self, matrix: Matrix) -> np.ndarray:
        """Return the sum of the effects in each row of a block of X."""
        return _summed(self.estimates, matrix)

    def demeaned(self, matrix: Matrix) -> Matrix:
        """Return a block of X less what the effects explain.

        The coefficients' covariance is of these columns.
        """
        rest = absorption.remove(matrix.spread(), self.columns, key_codes(matrix))
        return Matrix.of(rest)

    def linked(self, matrix: Matrix) -> np.ndarray:
        """Say whether the fitted rows connect each row's levels, so that their effects' sum is known."""
        return estimability.linked(_summed(self.free, matrix))

    def leverage(self, matrix: Matrix) -> np.ndarray:
        """Return the variance of each row's sum of effects, in units of the dispersion.

        It is exact for one effect and for balanced panels. Otherwise it is right on average over the rows.
        """
        inverses = [np.append(1 / own[:-1], 0) for own in self.weights]
        overlap = (len(inverses) - 1) / self.weights[0][:-1].sum()
        return np.maximum(_summed(inverses, matrix) - overlap, 0)

    def hat_values(self, matrix: Matrix, weights: np.ndarray | None) -> np.ndarray:
        """Return the effects' part of each fitted row's leverage.

        It is exact for one, and for a balanced two.
        """
        own = 1.0 if weights is None else weights
        shares = (own / totals.take(codes) for totals, codes in zip(self.weights, matrix.keys, strict=True))
        return 1 - np.prod([1 - share for share in shares], axis=0)

    def unknown_variance(self, matrix: Matrix) -> np.ndarray:
        """Return for each row the variance between the levels of those effects whose level it lacks."""
        variance = np.zeros(len(matrix))
        for own, weights, codes in zip(self.estimates, self.weights, matrix.keys, strict=True):
            if (codes < 0).any():
                variance[codes < 0] += np.average((own[:-1] - own[-1]) ** 2, weights=weights[:-1])
        return variance

    def table(self, spec: Spec) -> Grid:
        """Return the table `absorbed`, with a row for each level of each effect."""
        names = np.array([str(term) for term in spec.formula.fixed], object)
        columns = {
            "term": np.repeat(names, [len(key.counts) for key in spec.keys]),
            "level": [level for key in spec.keys for level in key.levels or ()],
            "estimate": np.concatenate([own[:-1] for own in self.estimates]),
        }
        return Grid(columns, shown=False)


def described(spec: Spec) -> str:
    """Return the sentence that names a design's effects and counts their levels."""
    pairs = zip(spec.formula.fixed, spec.keys, strict=True)
    sizes = (f"{term} ({counted(len(key.counts), 'level')})" for term, key in pairs)
    return f"Fixed effects of {listed(sizes, 8)}."


def key_codes(matrix: Matrix) -> list[np.ndarray]:
    """Return each row's level of each key. An unknown level is -1, which picks an array's last entry."""
    return [np.maximum(codes, -1) for codes in matrix.keys]


def _summed(by_level: Sequence[np.ndarray], matrix: Matrix) -> np.ndarray:
    """Add up, for each row of a block, the entries that its levels have in an array for each effect."""
    return np.sum([own.take(codes) for own, codes in zip(by_level, key_codes(matrix), strict=True)], axis=0)

"""This module fits the response on each term alone, and finds how closely each two terms go together.

Terms of one column or one factor share their passes. The others, and any for which sums of squares would
lose digits, are fitted one by one.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import copysign, nan, sqrt

import numpy as np

from mlrlang import progress
from mlrlang.data.column import Column
from mlrlang.design.binding import FEW_ROWS
from mlrlang.design.design import Design, learn_design
from mlrlang.errors import MlrError
from mlrlang.expressions import names
from mlrlang.expressions.evaluate import Evaluator
from mlrlang.expressions.profile import ExpressionColumns, Profile, profiles
from mlrlang.formula import Term
from mlrlang.stats.descriptive.moments import Moments
from mlrlang.stats.descriptive.pairs import (
    CACHED_ROWS,
    FactorAssociations,
    PairBlock,
    PairScan,
    PairwiseMoments,
    factor_associations,
    pearson,
)
from mlrlang.stats.distributions import f_p
from mlrlang.stats.solve import solve
from mlrlang.syntax.nodes import Chain, Name, Node

_MANY_LEVELS = 20
"""A factor with no more levels than this never has too many for its rows."""
_MOST_R2 = 1 - 1e-4
"""Above this R², the SSE is too small a difference to take from sums of squares."""


@dataclass(frozen=True)
class SimpleRegression:
    """A `SimpleRegression` is the fit of the response on one term and an intercept."""

    term: Term
    n: int
    df: int = 0
    explained: float = nan
    """This is the sum of squares that the term accounts for."""
    sse: float = nan
    slope: float = nan
    intercept: float = nan
    profile: Profile | None = None

    @property
    def r(self) -> float:
        """Return the correlation with the response.

        For several columns it is the root of R², with no sign.
        """
        return copysign(sqrt(self.r2), -1 if self.slope < 0 else 1)

    @property
    def p(self) -> float:
        """Return the p-value of the term's F test."""
        residual_df = self.n - 1 - self.df
        if not (self.sse > 0 and residual_df > 0):
            return nan
        return float(f_p(self.explained / self.df / (self.sse / residual_df), self.df, residual_df))

    @property
    def r2(self) -> float:
        """Return the share of the response's variation that the term accounts for."""
        return self.explained / (self.explained + self.sse) if self.explained or self.sse else nan

    @property
    def strength(self) -> float:
        """Return R² less what further columns add by chance, to compare a factor fairly with a number."""
        return self.r2 - (1 - self.r2) * (self.df - 1) / max(self.n - 1 - self.df, 1) if self.df else -np.inf

    @property
    def too_many_levels(self) -> bool:
        """Say whether the term is a factor of so many levels that it would fit any response."""
        return bool(self.profile and _has_too_many_levels(self.profile))


def simple_regressions(
    base: Design, terms: Sequence[Term], evaluator: Evaluator
) -> tuple[list[SimpleRegression], np.ndarray]:
    """Return the fit on each term alone, and the terms' correlations, with NaN where there is none.

    `base` is the design of the response on an intercept. `evaluator` knows the terms' expressions.
    """
    single = _SingleColumnTerms.of(base, terms, evaluator)
    found: dict[int, SimpleRegression] = {}
    numbers: list[int] = []
    factors: list[int] = []
    many_levels: list[int] = []
    for at, profile in single.profile_of.items():
        # The gaps of an expression may be undefined values, as of sqrt(-1).
        doubtful = not isinstance(terms[at].node, Name) and profile.n < base.rows.n_rows
        if doubtful or not _can_square(profile):
            _fit_by_solver(base, terms[at])  # This raises the error that a fit would.
        if not profile.n or profile.constant:
            found[at] = SimpleRegression(terms[at], profile.n)
        elif _has_too_many_levels(profile):
            many_levels.append(at)
        elif len(profile.present) > 2:
            factors.append(at)
        else:
            numbers.append(at)

    r = np.full((len(terms), len(terms)), nan)
    pairs = pearson(*single.scan(numbers, []), base.rows.n_rows)
    r[np.ix_(numbers, numbers)] = np.where(pairs.n > 2, pairs.r, nan)[:-1, :-1]
    found |= _fits_on_numbers(terms, numbers, pairs)
    if factors:
        levels = single.associations(numbers, factors)
        r[np.ix_(factors, factors)] = levels.cramers_v
        r[np.ix_(factors, numbers)] = np.sqrt(levels.explained[:, :-1])
        r[np.ix_(numbers, factors)] = r[np.ix_(factors, numbers)].T
        found |= _fits_on_factors(terms, factors, levels, single.profile_of)
    if many_levels:
        found |= _fits_on_factors(terms, many_levels, single.associations([], many_levels), single.profile_of)
    for at, term in enumerate(terms):
        if at not in found:
            progress.report("Screening", at / len(terms))
            found[at] = _fit_by_solver(base, term)
    return [replace(found[at], profile=single.profile_of.get(at)) for at in range(len(terms))], r


@dataclass(frozen=True, eq=False)
class _SingleColumnTerms:
    """A `_SingleColumnTerms` holds the terms that are one number or one factor, which share their passes.

    They are keyed by their positions among all the terms. The `target` is the response less any offset.
    """

    base: Design
    evaluator: Evaluator
    nodes: Mapping[int, Node]
    profile_of: Mapping[int, Profile]
    target: Node
    target_moments: Moments

    @classmethod
    def of(cls, base: Design, terms: Sequence[Term], evaluator: Evaluator) -> _SingleColumnTerms:
        rows, formula, response = base.rows, base.spec.formula, base.spec.formula.response_node
        assert response is not None
        single = {at: term.node for at, term in enumerate(terms) if len(term.expressions) == 1}
        sample = rows.sample(names.inputs(single.values(), rows.fields))
        nodes = {
            at: node for at, node in single.items() if isinstance(evaluator.columns(node, sample), Column)
        }
        target = response
        if formula.offsets:
            target = Chain((response, *formula.offsets), ("-",) * len(formula.offsets))
        evaluator = Evaluator({**evaluator.learned, **base.spec.evaluator.learned})
        *known, last = profiles(ExpressionColumns(rows, [*nodes.values(), target], evaluator))
        if last.constant:
            message = f"{formula.response} is the same in every row, so no input can go with it"
            raise MlrError("constant", message, "put another column left of the ~", response.span)
        return cls(base, evaluator, nodes, dict(zip(nodes, known, strict=True)), target, last.moments)

    def scan(self, numbers: Sequence[int], factors: Sequence[int]) -> tuple[PairScan, list[Moments]]:
        """Return a pass over some terms and the target, with the moments of those that it gives as numbers.

        The target is the last of the numbers. A factor of two levels may be among them, and is coded 0 and 1.
        """
        weights, count = self.base.weights, len(numbers) + 1
        nodes = [*(self.nodes[at] for at in numbers), self.target, *(self.nodes[at] for at in factors)]
        expressions = ExpressionColumns(
            self.base.rows, [*nodes, weights] if weights else nodes, self.evaluator
        )
        moments, dummies = [*(self.profile_of[at].moments for at in numbers), self.target_moments], {}
        for place, profile in enumerate(self.profile_of[at] for at in numbers):
            if profile.kind == "factor":
                dummies[place] = np.full(len(profile.levels) + 1, nan)
                dummies[place][profile.present] = 0, 1
                # The mean is only a centre for the sums, so the commoner value will do.
                commoner = float(profile.commonest(1)[0] > profile.present[0])
                moments[place] = Moments(profile.n, mean=commoner, low=0, high=1)

        def block(columns: Sequence[Column]) -> PairBlock:
            values = [column.values for column in columns]
            return PairBlock(
                [dummies[at][x] if at in dummies else x for at, x in enumerate(values[:count])],
                values[count : count + len(factors)],
                values[-1] if weights else None,
            )

        return lambda task: expressions.map(lambda columns: task(block(columns)), CACHED_ROWS), moments

    def associations(self, numbers: Sequence[int], factors: Sequence[int]) -> FactorAssociations:
        levels = [len(self.profile_of[at].levels) for at in factors]
        return factor_associations(*self.scan(numbers, factors), self.base.rows.n_rows, levels)


def _fits_on_numbers(
    terms: Sequence[Term], numbers: Sequence[int], pairs: PairwiseMoments
) -> dict[int, SimpleRegression]:
    """Return the fit on each number, unless it is too nearly exact to be taken from the correlation."""
    found = {}
    for column, at in enumerate(numbers):
        r, length = float(pairs.r[column, -1]), pairs.lengths[-1, column]
        if r**2 < _MOST_R2:
            slope = r * length / pairs.lengths[column, -1]
            intercept = pairs.means[-1, column] - slope * pairs.means[column, -1]
            explained, sse = (r * length) ** 2, (1 - r**2) * length**2
            found[at] = SimpleRegression(
                terms[at], int(pairs.n[column, -1]), 1, explained, sse, slope, intercept
            )
    return found


def _fits_on_factors(
    terms: Sequence[Term],
    factors: Sequence[int],
    levels: FactorAssociations,
    profile_of: Mapping[int, Profile],
) -> dict[int, SimpleRegression]:
    """Return the fit on each factor, unless it is too nearly exact to be taken from the levels' means."""
    return {
        at: SimpleRegression(
            terms[at], profile_of[at].n, len(profile_of[at].present) - 1, r2 * length**2, (1 - r2) * length**2
        )
        for at, r2, length in zip(factors, levels.explained[:, -1], levels.lengths[:, -1], strict=True)
        if r2 < _MOST_R2
    }


def _has_too_many_levels(profile: Profile) -> bool:
    return len(profile.present) > max(profile.n / FEW_ROWS, _MANY_LEVELS)


def _can_square(profile: Profile) -> bool:
    """Say whether a column's values can be squared and summed without overflow or underflow."""
    largest = max(-profile.moments.low, profile.moments.high)
    return not any(profile.infinite) and (largest <= 0 or 1e-140 < largest < 1e140)


def _fit_by_solver(base: Design, term: Term) -> SimpleRegression:
    """Fit the response on one term as `fit` would, with a pass of its own."""
    try:
        design = learn_design(base.spec.formula.with_terms([term]), base.rows, base.weights)
    except MlrError as error:
        if error.code != "no-rows":
            raise
        return SimpleRegression(term, 0)
    solution, n = solve(design.gram(), design.scan, True), design.rows.n_rows
    if solution.rank < 2:
        return SimpleRegression(term, n)
    intercept, slope = solution.coefficients.tolist() if design.spec.width == 2 else (nan, nan)
    return SimpleRegression(
        term, n, solution.rank - 1, max(solution.tss - solution.sse, 0.0), solution.sse, slope, intercept
    )

"""Each term as the only predictor of the response, and how closely each two inputs go together.

Terms of one column or one factor share their passes. The others, and any for which sums of squares would
lose digits, are fitted one by one.
"""

from __future__ import annotations

from collections.abc import Sequence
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
from mlrlang.formula import Term
from mlrlang.model.explore.profile import Expressions, Profile, profiles
from mlrlang.stats.moments import Moments
from mlrlang.stats.pairs import Sample, Samples, grouped, pearson
from mlrlang.stats.solve import solve
from mlrlang.syntax.nodes import Chain, Name

_MANY_LEVELS = 20
_SHARP = 1 - 1e-4
"""Above this R², the SSE is too small a difference to take from sums of squares."""


@dataclass(frozen=True)
class Alone:
    term: Term
    n: int
    df: int = 0
    r2: float = nan
    sse: float = nan
    slope: float = nan
    intercept: float = nan
    profile: Profile | None = None

    @property
    def r(self) -> float:
        """For several columns, the multiple correlation, which has no sign."""
        return copysign(sqrt(self.r2), -1 if self.slope < 0 else 1)

    @property
    def strength(self) -> float:
        """R², less what further columns would add by chance, so that a factor compares fairly with a number."""
        return self.r2 - (1 - self.r2) * (self.df - 1) / max(self.n - 1 - self.df, 1) if self.df else -np.inf

    @property
    def thin(self) -> bool:
        """Whether it is a factor of so many levels that it fits anything."""
        return bool(self.profile and _is_thin(self.profile))


def look(base: Design, terms: Sequence[Term], evaluator: Evaluator) -> tuple[list[Alone], np.ndarray]:
    """Each term alone, and the square of their correlations, with NaN where there is none to give.

    `base` is the design of the response on an intercept. `evaluator` knows the terms' expressions.
    """
    rows, formula = base.rows, base.spec.formula
    assert formula.response_node
    sample = rows.sample(names.inputs([node for term in terms for node in term.expressions], rows.fields))
    simple = [
        at
        for at, term in enumerate(terms)
        if len(term.expressions) == 1 and isinstance(evaluator.columns(term.expressions[0], sample), Column)
    ]
    operands = (formula.response_node, *formula.offsets)
    target = Chain(operands, ("-",) * len(formula.offsets)) if formula.offsets else operands[0]
    nodes = [*(terms[at].expressions[0] for at in simple), target]
    both = Evaluator({**evaluator.learned, **base.spec.evaluator.learned})
    expressions = Expressions(rows, nodes + [base.weights] * bool(base.weights), both)  # type: ignore[operator]
    known = profiles(replace(expressions, nodes=nodes))
    if known[-1].constant:
        message = f"{formula.response} is the same in every row, so no input can go with it"
        raise MlrError("constant", message, "put another column left of the ~", formula.response_node.span)

    found: dict[int, Alone] = {}
    numbers, factors, thin = [], [], []
    for place, (at, profile) in enumerate(zip(simple, known, strict=False)):
        doubtful = not isinstance(nodes[place], Name) and profile.n < rows.n_rows  # It may be sqrt(-1).
        if doubtful or not _can_square(profile):
            _fitted(base, terms[at])  # Raises the error that a fit would.
        if not profile.n or profile.constant:
            found[at] = Alone(terms[at], profile.n)
        else:
            (thin if _is_thin(profile) else factors if len(profile.present) > 2 else numbers).append(place)

    r = np.full((len(terms), len(terms)), nan)
    scan, moments = _samples(expressions, known, [*numbers, len(simple)], [])
    pairs, these = pearson(scan, moments, rows.n_rows), [simple[place] for place in numbers]
    r[np.ix_(these, these)] = np.where(pairs.n > 2, pairs.r, nan)[:-1, :-1]
    for column, at in enumerate(these):
        own = float(pairs.r[column, -1])
        if own**2 < _SHARP:
            slope = own * pairs.lengths[-1, column] / pairs.lengths[column, -1]
            intercept = pairs.means[-1, column] - slope * pairs.means[column, -1]
            sse = (1 - own**2) * pairs.lengths[-1, column] ** 2
            found[at] = Alone(terms[at], int(pairs.n[column, -1]), 1, own**2, sse, slope, intercept)

    for group, beside in ((factors, numbers), (thin, [])):
        if not group:
            continue
        scan, moments = _samples(expressions, known, [*beside, len(simple)], group)
        levels = grouped(scan, moments, rows.n_rows, [len(known[place].levels) for place in group])
        those = [simple[place] for place in group]
        if group is factors:
            r[np.ix_(those, those)], r[np.ix_(those, these)] = (
                levels.cramers_v,
                np.sqrt(levels.explained[:, :-1]),
            )
            r[np.ix_(these, those)] = r[np.ix_(those, these)].T
        for place, r2, length in zip(group, levels.explained[:, -1], levels.lengths[:, -1], strict=True):
            if r2 < _SHARP:
                df = len(known[place].present) - 1
                found[simple[place]] = Alone(
                    terms[simple[place]], known[place].n, df, r2, (1 - r2) * length**2
                )

    for at, term in enumerate(terms):
        if at not in found:
            progress.report("Screening", at / len(terms))
            found[at] = _fitted(base, term)
    for at, profile in zip(simple, known, strict=False):
        found[at] = replace(found[at], profile=profile)
    return [found[at] for at in range(len(terms))], r


def _is_thin(profile: Profile) -> bool:
    return len(profile.present) > max(profile.n / FEW_ROWS, _MANY_LEVELS)


def _can_square(profile: Profile) -> bool:
    largest = max(-profile.moments.low, profile.moments.high)
    return not any(profile.infinite) and (largest <= 0 or 1e-140 < largest < 1e140)


def _samples(
    expressions: Expressions, known: Sequence[Profile], numbers: Sequence[int], factors: Sequence[int]
) -> tuple[Samples, list[Moments]]:
    """A pass over some expressions as numbers and others as codes. Text of two levels is 1 at the second."""
    weighted = len(expressions.nodes) > len(known)
    chosen = expressions.only([*numbers, *factors, *[len(known)] * weighted])
    dummies = {}
    moments = [known[at].moments for at in numbers]
    for place, profile in enumerate(known[at] for at in numbers):
        if profile.kind == "factor":
            assert profile.counts is not None
            dummies[place] = np.full(len(profile.levels) + 1, nan)
            dummies[place][profile.present] = 0, 1
            moments[place] = Moments(profile.n, profile.counts[profile.present[1]] / profile.n, nan, 0, 1)

    def sample(columns: Sequence[Column]) -> Sample:
        values = [column.values for column in columns]
        return Sample(
            [dummies[at][x] if at in dummies else x for at, x in enumerate(values[: len(numbers)])],
            values[len(numbers) : len(numbers) + len(factors)],
            values[-1] if weighted else None,
        )

    return lambda task: chosen.map(lambda columns: task(sample(columns)), 16_384), moments


def _fitted(base: Design, term: Term) -> Alone:
    try:
        design = learn_design(base.spec.formula.with_terms([term]), base.rows, base.weights)
    except MlrError as error:
        if error.code != "no-rows":
            raise
        return Alone(term, 0)
    solution, n = solve(design.summary(), design.scan, True), design.rows.n_rows
    if solution.rank < 2:
        return Alone(term, n)
    r2 = max(1 - solution.sse / solution.tss, 0.0) if solution.tss else nan
    intercept, slope = solution.coefficients.tolist() if design.spec.width == 2 else (nan, nan)
    return Alone(term, n, solution.rank - 1, r2, solution.sse, slope, intercept)

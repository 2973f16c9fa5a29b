"""What `diagnose` judges under fixed effects or instruments, and along the groups of an index."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from math import isnan, nan, sqrt
from operator import add

import numpy as np

from mlrlang.analysis.inference import verdicts
from mlrlang.analysis.inference.common import robust_errors
from mlrlang.analysis.inference.evidence import Evidence, Extreme, Order, outlier_test
from mlrlang.analysis.inference.verdicts import CORRELATION, GRADES, HINT_P, Check, grade_of, untested
from mlrlang.data.table import Block
from mlrlang.digits import fixed
from mlrlang.estimators.instruments import WEAK_F
from mlrlang.estimators.within import within
from mlrlang.estimators.within_fit import Regression
from mlrlang.expressions import keys
from mlrlang.model.model import Model
from mlrlang.model.observations import has_leverages, observe
from mlrlang.model.prediction.scoring import Tally
from mlrlang.stats import triangular
from mlrlang.stats.distributions import f_p
from mlrlang.stats.inference.normality import SHAPIRO_ROWS, ShapeMoments, jarque_bera, shapiro_wilk
from mlrlang.stats.inference.panel_serial import MANY_GROUPS, neighbour_test
from mlrlang.stats.inference.residuals import Departure
from mlrlang.stats.influence import Observations
from mlrlang.stats.matrix import Matrix
from mlrlang.syntax import unparse
from mlrlang.syntax.nodes import Node


def panel_evidence(model: Model) -> Evidence:
    """For a `testable` model with fixed effects or instruments. Independence is left to `independence`."""
    n, measured = model.n, has_leverages(model)

    def task(found: Observations, block: Block, matrix: Matrix) -> tuple[object, ...]:
        # Rows in small groups have smaller residuals, which standardising undoes.
        scaled = np.nan_to_num(found.standardized)
        columns = np.vstack([np.ones(len(block)), matrix.without_response().spread(), scaled**2])
        return (
            triangular.reduce_rows(columns),
            ShapeMoments.sums(scaled),
            scaled if n <= SHAPIRO_ROWS else scaled[:0],
            Extreme.of(found.cooks, found.rows) if measured else Extreme(),
            Extreme.of(np.abs(found.studentized), found.rows),
            Tally.of(found.leverage_one, block),
        )

    factors, moments, residuals, cooks, studentized, alone = zip(*observe(model, task), strict=True)
    shape, normality, lone = ShapeMoments.of(reduce(add, moments)), Departure(), reduce(add, alone)
    if model.residual_df > 1 and not isnan(shape.skewness):
        normality = Departure(
            *(shapiro_wilk(np.concatenate(residuals)) if n <= SHAPIRO_ROWS else jarque_bera(shape, n))
        )
    return Evidence(
        Departure() if model.formula.instruments else _reset(model),
        _breusch_pagan(triangular.merge(factors), n),
        normality,
        shape,
        Departure(),
        max(cooks),
        outlier_test(model, max(studentized), n - lone.count),
        max(studentized).row,
        lone,
    )


def _reset(model: Model) -> Departure:
    """Ramsey's test of the square and cube of the terms' part of the fit, with the effects held."""
    training, coefficients, width = model.trained("diagnose"), model.fit.coefficients, model.spec.width
    if not model.rank:
        return Departure()
    sums = training.design.scan(lambda matrix, _: matrix.without_response().combine(coefficients[None]).sum())
    centre = float(sum(sums)) / model.n

    def read(_: Block, matrix: Matrix) -> np.ndarray:
        columns = matrix.spread()
        part = coefficients @ columns[:-1] - centre
        return np.vstack([columns[:-1], part**2, part**2 * part, columns[-1]])

    data, each = within(training.design, read, width + 3), np.eye(width + 3)
    plain, wider = (Regression.of(data, each[:count], each[-1]) for count in (width, width + 2))
    df = wider.rank - plain.rank
    if df < 1 or model.residual_df <= df or not wider.sse:
        return Departure()
    gain, variance = max(plain.sse - wider.sse, 0), wider.sse / (model.residual_df - df)
    f = gain / df / variance
    return Departure(f, float(f_p(f, df, model.residual_df - df)), max(gain - df * variance, 0) / plain.sse)


def _breusch_pagan(upper: np.ndarray, n: int) -> Departure:
    """Koenker's test, from the factor of a constant, the terms and the squared residuals."""
    _, rotated = triangular.from_factor(upper)
    df, total = len(rotated) - 1, float(upper[1:, -1] @ upper[1:, -1])
    if df < 1 or total <= 1e-14 * n:
        return Departure()
    statistic = n * float(rotated[1:] @ rotated[1:]) / total
    mean = abs(rotated[0]) / sqrt(n)
    size = sqrt(max(statistic - df, 0) * total) / n / mean
    return Departure(statistic, float(f_p(statistic / df, df, np.inf)), size)


def _group_key(model: Model) -> Node | None:
    """The key within whose groups rows follow each other: the index's, or the effect with most levels."""
    index = model.trained("diagnose").design.rows.index
    if index and index.group:
        return index.group
    pairs = zip(model.formula.fixed, model.spec.keys, strict=False)
    finest = max(pairs, key=lambda pair: len(pair[1].counts), default=None)
    return finest[0].node if finest else None


def _neighbours(model: Model, key: Node | None, order: Order | None) -> tuple[Departure, int]:
    rows = model.trained("diagnose").design.rows
    index, (residuals, weights) = rows.index, np.ones((2, rows.table.n_rows))
    assert index is not None
    for found in observe(model, lambda found, *_: found, leverage=False):
        residuals[found.rows] = found.weighted_residual
        if found.weights is not None:
            weights[found.rows] = found.weights
    positions = rows.positions()[order.places] if order else index.ordered(rows)
    groups = index.groups or (keys.grouping(rows, key) if key else None)
    codes = groups.codes if groups else np.zeros(len(residuals), np.int32)
    positions = positions[codes[positions] >= 0]
    return neighbour_test(residuals[positions], weights[positions], codes[positions])


def independence(model: Model, order: Order | None) -> Check:
    """Judge whether each row's error is like the one before it in its group, in order of time if known."""
    index, key = model.trained("diagnose").design.rows.index, _group_key(model)
    time = index.time if index else None
    along = order.node if order else time
    found, count = _neighbours(model, key, order)
    if isnan(found.p):
        return untested("too few rows in each group", "plot residuals")

    where = f"in order of {unparse(along)}" if along else "in file order"
    if key:
        where = f"within {unparse(key)}, {where}"
    if not (grade := grade_of(abs(found.size), CORRELATION, found.p)):
        return verdicts.passed(
            found, "correlation", f"{where}, neighbouring errors look unrelated", "plot residuals"
        )
    finding = f"neighbours {'are alike' if found.size > 0 else 'alternate'}"
    meaning = f"Neighbouring residuals {where} are correlated (about {fixed(found.size, 2)}). "
    cluster = model.options.cluster
    if model.options.se == "HAC" or (cluster and (not key or key in keys.several(cluster))):
        meaning += f"The standard errors ({robust_errors(model)}) allow for that."
        return Check(
            "ok" if cluster and key else "warn",
            f"{finding}; errors allow for it",
            meaning,
            "plot residuals",
            *found,
        )
    if cluster:
        meaning += f"The errors ({robust_errors(model)}) allow for that if neighbours share a cluster."
        return Check("warn", finding, meaning, "plot residuals", *found)
    if key and (count >= MANY_GROUPS or not time):
        meaning += "The standard errors are then off, unless they are clustered by the groups."
        return Check(GRADES[grade], finding, meaning, f"update . ~ . cluster={unparse(key)}", *found)
    meaning += "The standard errors are then off, unless they allow for the order of time."
    return Check(GRADES[grade] if along else "warn", finding, meaning, "update . ~ . se=HAC", *found)


def instrument_checks(model: Model) -> dict[str, Check]:
    """Judge whether the instruments are strong, and as far as can be tested, whether they are valid."""
    table = model.fit.tables["first_stage"].columns
    strengths, sargan = np.array(table["f"], float), model.figures["sargan_p"]
    strength = untested("these errors give no first-stage test")
    if not np.isnan(strengths).all():
        weakest = int(np.nanargmin(strengths))
        f, term = float(strengths[weakest]), table["term"][weakest]
        strength = Check(
            "ok", "the instruments are strong", f"They move {term} clearly.", "summary", f, nan, f
        )
        if f < WEAK_F:
            meaning = (
                f"The instruments say little about {term}, so the estimates lean towards those of "
                "least squares, and their tests do not hold. Go by the Anderson-Rubin set, "
                "or find stronger instruments."
            )
            strength = replace(strength, verdict="fail", finding="the instruments are weak", meaning=meaning)
    validity = untested("no instrument to spare")
    if sargan >= HINT_P:
        meaning = "The instruments agree with each other, though all could be wrong in the same way."
        validity = Check("ok", "the instruments agree", meaning, "summary", p=sargan)
    elif sargan < HINT_P:
        meaning = "The instruments disagree, so one may affect the response directly. Try each alone."
        validity = Check("warn", "the instruments disagree", meaning, "summary", p=sargan)
    return {
        "linearity": untested("RESET needs exogenous terms", "plot residuals"),
        "influence": untested("not measured with instruments", "plot residuals"),
        "strength": strength,
        "validity": validity,
    }

"""This module says what each check's figures mean for a model, and what to type next.

A test counts only if it is both significant and large. Otherwise enough rows would fail any model.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import inf, isnan, nan

import numpy as np

from mlrlang.analysis.inference import remedies
from mlrlang.analysis.inference.common import robust_errors, term_columns
from mlrlang.analysis.inference.evidence import Evidence
from mlrlang.analysis.inference.remedies import Remedy
from mlrlang.analysis.inference.squares import stored_square
from mlrlang.analysis.inference.vif import inflation, inflation_of_inputs
from mlrlang.digits import fixed, percent
from mlrlang.model.fit_notes import rows_wanted
from mlrlang.model.model import Model
from mlrlang.stats.inference.residuals import Departure, curvature_t
from mlrlang.syntax.nodes import Call
from mlrlang.wording import counted, listed

WARN_P, FAIL_P = 0.01, 0.001
"""Five checks have a p-value, so at 0.05 each a sound model would be warned about one time in five."""
HINT_P = 0.05

# The sizes from which to warn, and to fail.
CURVE_SHARE = 0.01, 0.1
VARIANCE_VARIATION = 0.2, 0.5
SKEWNESS = 0.5, 1.0
KURTOSIS = 1.0, 3.0
CORRELATION = 0.1, 0.3
VIF = 5.0, 10.0
COOKS = 0.5, 1.0
OUTLIER_SHARE = 0.1
AMPLE_DF = 100
"""From so many residual degrees of freedom, estimates are near enough normal whatever the errors are."""

GRADES = ("ok", "warn", "fail")
_FEWEST_TO_TUNE = 10
"""With fewer rows, the lasso is not offered, since cross-validation could not choose its penalty."""
_UPPER_BOUND = "update . ~ . method=quantile tau=0.95"
_NORMALITY_MATTERS = "Non-normal errors matter less for prediction than for tests in a small sample"


@dataclass(frozen=True)
class Check:
    """A `Check` is one row of the table of `diagnose`."""

    verdict: str
    finding: str
    """The table shows these few words."""
    meaning: str
    """This says what was found and what follows from it, to any reader."""
    next: str
    """This is the statement to type next, which must run as it stands."""
    statistic: float = nan
    p: float = nan
    size: float = nan
    remedy: str = ""
    """This tells the model's author what to do about it, and a report leaves it out."""

    @property
    def advice(self) -> str:
        """Return the meaning, followed by any remedy."""
        return f"{self.meaning} {self.remedy}".rstrip()


def grade_of(size: float, bounds: tuple[float, float], p: float = 0.0) -> int:
    """Return a departure's position in `GRADES`. It must be both large and significant to count."""
    return sum(size >= bound and p < level for bound, level in zip(bounds, (WARN_P, FAIL_P), strict=True))


def passed(found: Departure, fault: str, comfort: str, statement: str) -> Check:
    """Return the check of a departure that is not both significant and large."""
    if found.p < WARN_P:
        return Check(
            "ok", "real, but too slight to matter", f"The {fault} is real, but slight.", statement, *found
        )
    if found.p < HINT_P:
        meaning = f"There is a hint of {fault}, which chance alone often gives."
        return Check("ok", f"a hint of {fault}", meaning, statement, *found)
    return Check("ok", f"no sign of {fault}", f"No sign of {fault}: {comfort}.", statement, *found)


def untested(reason: str, statement: str = "summary", statistic: float = nan) -> Check:
    """Return a check that could not be made, or does not apply."""
    return Check("untested", reason, f"Not tested: {reason}.", statement, statistic)


def linearity(model: Model, evidence: Evidence) -> Check:
    """Judge whether the residuals follow a curve."""
    found = evidence.linearity
    if isnan(found.p):
        return untested(
            "too few rows" if model.residual_df < 3 else "the fit has no line to bend", "plot residuals"
        )
    if not (grade := grade_of(found.size, CURVE_SHARE, found.p)):
        return passed(found, "curvature", "the formula follows the mean", "plot residuals")
    meaning = (
        f"The residuals follow a curve that holds {percent(found.size, 0)} of their variance, so predictions "
        "run too high in some ranges and too low in others, and the slopes are only averages."
    )
    remedy = remedies.for_yes_or_no(model)
    if not remedy and (bent := _most_bent(model)):
        meaning += f" It bends most along {bent}."
        remedy = Remedy("", f"update . ~ . + I({bent}^2)")
    if not remedy and evidence.cooks.value >= COOKS[0] and (remedy := remedies.for_wild_rows(model)):
        meaning += " No one input stands out, so a few rows may be the cause."
    reason, statement = remedy or remedies.for_scale(model) or remedies.for_curve(model)
    return Check(GRADES[grade], "the residuals follow a curve", meaning, statement, *found, reason)


def _most_bent(model: Model) -> str | None:
    """Name the plain numeric term whose square would add most to the fit, if any would add clearly."""
    numeric = {
        columns.start: str(term.term)
        for term, columns in zip(model.spec.terms, model.spec.slices, strict=True)
        for variable in term.variables[:1]
        if len(term.variables) == 1 and term.width == 1 and variable.levels is None
        if not (isinstance(variable.node, Call) and variable.node.function == "I")
    }
    if not numeric:
        return None
    scan = model.trained("diagnose").design.scan
    scores = np.abs(curvature_t(model.solution, model.n, scan, np.array(list(numeric))))
    return list(numeric.values())[scores.argmax()] if scores.max() > 2 else None


def variance(model: Model, evidence: Evidence) -> Check:
    """Judge whether the spread of the errors changes with the inputs."""
    found = evidence.variance
    if isnan(found.p):
        return untested("no spread to compare", "plot residuals")
    if not (grade := grade_of(found.size, VARIANCE_VARIATION, found.p)):
        return passed(found, "unequal spread", "the usual standard errors hold", "plot residuals")
    meaning = "The spread of the errors changes with the inputs"
    meaning += ", in a way that the weights do not undo." if model.options.weights else "."
    remedy = remedies.for_yes_or_no(model)
    if errors := robust_errors(model):
        meaning += f" The standard errors ({errors}) allow for that, but prediction intervals do not."
        bound = Remedy("A quantile fit gives a bound that follows the spread.", _UPPER_BOUND)
        if not model.asked_method.is_least_squares:
            bound = Remedy("The plot shows where they are too narrow.", "plot residuals")
        reason, statement = remedy or remedies.for_scale(model) or bound
        return Check("warn", "unequal spread; errors allow for it", meaning, statement, *found, reason)
    if not remedy:
        meaning += (
            " The estimates stand, but their standard errors and p-values are off unless they are robust."
        )
        remedy = Remedy("", f"update . ~ . se={'HC3' if model.asked_method.is_least_squares else 'HC1'}")
    reason, statement = remedy
    return Check(GRADES[grade], "the spread is unequal", meaning, statement, *found, reason)


def normality(model: Model, evidence: Evidence) -> Check:
    """Judge the skewness and the tails of the residuals."""
    skewness, kurtosis, p = evidence.shape.skewness, evidence.shape.kurtosis, evidence.normality.p
    if isnan(p):
        return untested("too few distinct residuals", "plot residuals")
    # Skew brings kurtosis with it, so the tails are the fault only where they are heavier than that.
    skewed = abs(skewness) >= SKEWNESS[0] and kurtosis < 4 * skewness**2 + KURTOSIS[1]
    found = evidence.normality._replace(size=skewness if skewed else kurtosis)
    if not (grade := max(grade_of(abs(skewness), SKEWNESS, p), grade_of(abs(kurtosis), KURTOSIS, p))):
        comfort = passed(found, "non-normality", "t and F tests can be read as they stand", "plot qq")
        return replace(comfort, meaning=f"{comfort.meaning} {_NORMALITY_MATTERS}.")
    if skewed:
        fault = f"skewed to the {'right' if skewness > 0 else 'left'}"
    else:
        fault = "heavy-tailed" if kurtosis > 0 else "light-tailed"
    meaning = (
        f"The residuals are {fault} (skewness {fixed(skewness, 2)}, excess kurtosis {fixed(kurtosis, 2)}). "
    )
    meaning += _NORMALITY_MATTERS
    if model.residual_df >= AMPLE_DF:
        grade = 1
        meaning += f". With {model.n:,} rows the tests hold, though intervals for single rows are rough."
    else:
        meaning += ", such as this one."
    remedy = remedies.for_yes_or_no(model)
    if skewed:
        median = remedies.by_method("quantile", "A fit of the median assumes nothing about their shape.")
        if not model.asked_method.is_least_squares:
            median = Remedy("The plot shows which rows make it so.", "plot qq")
        remedy = remedy or (remedies.for_scale(model) if skewness > 0 else None) or median
    elif kurtosis > 0:
        remedy = remedy or remedies.for_wild_rows(model) or Remedy("The plot shows how far out.", "plot qq")
    reason, statement = remedy or ("Light tails do no harm.", "plot qq")
    return Check(GRADES[grade], f"residuals are {fault}", meaning, statement, *found, reason)


def collinearity(model: Model) -> Check:
    """Judge whether the terms' effects can be told apart."""
    found, solution, terms = inflation(model, "diagnose"), model.solution, model.formula.terms
    aliased = ~solution.kept & ~solution.null_space.empty
    if aliased.any():
        touched = [at for at, columns in enumerate(term_columns(model)) if aliased[columns].any()]
        spent = [str(terms[at]) for at in touched if not found.df[at]]
        which = listed(spent) or f"part of {listed(terms[at] for at in touched)}"
        meaning = (
            f"Other columns determine {which} exactly, so their coefficients carry that effect too. "
            "Predictions are unharmed."
        )
        statement = f"update . ~ . - {' - '.join(spent[:5])}" if spent else "anova"
        return Check(
            "fail" if spent else "warn", "some columns are aliased", meaning, statement, inf, size=inf
        )
    if not found.df.any():
        return untested("there are no terms")
    largest = size = float(np.nanmax(found.per_column))
    if largest >= VIF[0]:
        found = inflation_of_inputs(model)
        size = float(np.nanmax(found.per_column))
    if grade := grade_of(size, VIF):
        if square := stored_square(model):
            meaning = f"{square.message} Written in the formula, the square is known for what it is."
            return Check(
                "warn", "one input is another's square", meaning, str(square.hint), largest, size=size
            )
        worst = [terms[at] for at in np.argsort(-found.per_column) if found.per_column[at] >= VIF[0]]
        meaning = (
            f"Other inputs say much the same as {listed(worst, 3)}, which widens standard errors up to "
            f"{fixed(size**0.5, 1)} times: such effects are hard to tell apart. Predictions for rows like "
            "these are unharmed."
        )
        reason, statement = f"Without {worst[0]}, the others carry its effect.", f"update . ~ . - {worst[0]}"
        if model.asked_method.is_least_squares:
            reason, statement = remedies.by_method(
                "ridge", "vif lists them; ridge regression steadies them all."
            )
        return Check(GRADES[grade], "inputs overlap", meaning, statement, largest, nan, size, reason)
    if largest >= VIF[0]:
        meaning = "The overlap comes only from the formula, as between x and its square, and does no harm."
        return Check("ok", "only from how terms are built", meaning, "vif", largest, size=size)
    meaning = "The inputs differ enough for their effects to be told apart."
    return Check("ok", "effects can be told apart", meaning, "vif", largest, size=size)


def influence(model: Model, evidence: Evidence) -> Check:
    """Judge whether the fit rests on single rows."""
    cooks, outlier, alone = evidence.cooks, evidence.outlier, evidence.leverage_one
    if not cooks.row or model.residual_df < 2:
        return untested("too few rows" if model.rank else "there are no coefficients")
    figures = cooks.value, nan, cooks.value
    without = Remedy("outliers lists such rows.", f"outliers remove above={COOKS[0]:g}")
    if grade := grade_of(cooks.value, COOKS):
        meaning = (
            f"Row {cooks.row} pulls hard on the fit (Cook's distance {fixed(cooks.value, 2)}), so the "
            "conclusions may rest on it. Check it for an error."
        )
        reason, statement = remedies.for_wild_rows(model) or without
        return Check(GRADES[grade], f"row {cooks.row} pulls on the fit", meaning, statement, *figures, reason)
    if outlier.p < WARN_P and outlier.size >= OUTLIER_SHARE and (remedy := remedies.for_wild_rows(model)):
        meaning = (
            f"Row {evidence.outlier_row} lies {fixed(outlier.statistic, 1)} standard deviations from the "
            f"fit, and alone makes {percent(outlier.size, 0)} of the squared error. Check it for an error. "
            f"{remedy.reason}"
        )
        finding = f"row {evidence.outlier_row} lies far out"
        return Check("warn", finding, meaning, remedy.statement, *figures)
    if alone.count:
        meaning = f"Some coefficient rests wholly on row {alone.numbers[0]}, so nothing can check it."
        return Check(
            "warn", f"{counted(alone.count, 'row')} of leverage 1", meaning, "plot influence", *figures
        )
    return Check("ok", "no row dominates", "No single row moves the fit much.", "plot influence", *figures)


def size(model: Model) -> Check:
    """Judge whether there are enough rows for the predictors."""
    predictors = model.rank - model.formula.intercept
    wanted = rows_wanted(predictors)
    ratio, finding = model.n / wanted, f"{counted(model.n, 'row')}; {wanted:,} wanted"
    rule = f"A rule of thumb asks for {wanted:,} rows for {counted(predictors, 'predictor')}"
    if ratio >= 1:
        return Check("ok", finding, f"{rule}, and there are {model.n:,}.", "validate", ratio, size=ratio)
    meaning = (
        f"{rule}. With {model.n:,}, the fit follows noise, R² flatters it, and the other checks see little."
    )
    reason, statement = "", "validate"
    if model.residual_df <= 1:
        statement = "select forward" if predictors else "summary"
    if predictors > 1 and model.n >= _FEWEST_TO_TUNE and model.asked_method.is_least_squares:
        reason, statement = remedies.by_method(
            "lasso", "The lasso shrinks the estimates as far as the rows ask."
        )
    return replace(too_few(ratio, finding, meaning, statement), remedy=reason)


def too_few(ratio: float, finding: str, meaning: str, statement: str) -> Check:
    """Return the check of a model that has only this `ratio` of the rows which a rule of thumb asks for."""
    return Check("fail" if ratio < 0.5 else "warn", finding, meaning, statement, ratio, size=ratio)
